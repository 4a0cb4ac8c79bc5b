//! Instances that pass the set's own check, and what their load balancer says of them.

use super::*;

#[test]
#[ignore = "slow"]
fn an_instance_that_gets_no_traffic_is_not_healthy() {
    let world = frozen(&[
        ("down", "health = 'extension', probe_fails = [1]"),
        ("flex", "orchestration = 'flexible', probe_fails = [1]"),
        ("drained", "health = 'extension', admin_down = [1]"),
        ("fine", "health = 'extension'"),
    ]);
    world.run("status").success();
    assert!(
        world.requests(When::any().path("Microsoft.Network")).is_empty(),
        "a settled set costs no request"
    );

    let show = |name: &str| world.run(&format!("show {name} -o json")).success().json();
    world.fault(When::read().path("operationResults").times(1), Effect::canned(202, ""));
    for name in ["down", "flex"] {
        let group = show(name);
        assert_eq!(
            (&group["phase"], &group["member_list"][1]["health"]),
            (&json!("degraded"), &json!("unhealthy"))
        );
        assert!(
            group["findings"][0]["evidence"].to_string().contains("Down_Probe_HttpStatusCodeError"),
            "{group}"
        );
    }
    for (name, health) in [("drained", "unknown"), ("fine", "healthy")] {
        let group = show(name);
        assert_eq!(
            (&group["phase"], &group["member_list"][1]["health"]),
            (&json!("settled"), &json!(health))
        );
    }
    world.fault(When::read().path("/health?"), Effect::FORBIDDEN);
    world.run("show down").success().says("settled").says("unverified");
    world.assert_no_writes();
}

#[test]
fn a_paced_roll_stops_at_an_image_that_the_load_balancer_rejects() {
    let world =
        web("size = 3, health = 'extension', versions = ['2.0.0', '3.0.0'], probe_fails_on = ['2.0.0']");
    world.configure("stall_after = '5m'");
    world.run("repoint web --to 2.0.0 --roll --yes").exits(3).says("Down_Probe_HttpStatusCodeError");
    assert_eq!(versions(&world, "web"), ["2.0.0", "1.0.0", "1.0.0"]);
    world.configure("stall_after = '1000h'");
    world.run("repoint web --to 3.0.0 --roll --yes").success();
}
