//! Tests `roll --member`.

use super::*;

const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";

fn roll(group: &str, members: &[String]) -> String {
    format!("roll {group} --yes --member {}", members.join(" --member "))
}

#[test]
fn only_the_named_instances_are_replaced_whatever_the_others_run() {
    let world = web(r#"size = 6, version = "2", running = 1, unhealthy = 1, deregistration_delay = "1h""#);
    let before = instances(&world, "web");
    world.run(&roll("web", &before[1..3])).success();
    let state = group_state(&world);
    assert_eq!((&state["instances"], &state["refreshes"]), (&json!({ "1": 4, "2": 2 }), &json!([])));
    assert_eq!(capacity_range(&state), [4, 6]);
    for (write, id) in world.writes().iter().zip(&before[1..3]) {
        let form = form(write);
        assert_eq!((&form["InstanceId"], &*form["ShouldDecrementDesiredCapacity"]), (id, "false"));
    }
    world.run(&format!("{} --batch 2", roll("web", &before[3..5]))).success();
    assert_eq!(writes(&world), [TERMINATE; 3]);
    assert_eq!(group_state(&world)["instances"], json!({ "1": 2, "2": 4 }));
}

#[test]
#[ignore = "slow"]
fn an_instance_on_target_is_replaced_once_despite_a_lost_reply_or_a_kill() {
    let world = web(r#"unhealthy = 1, suspended = ["InstanceRefresh"]"#);
    let before = instances(&world, "web");
    let lost = world.fault(When::write(), Effect::DropReply);
    world.run(&roll("web", &before[..1])).success();
    lost.clear();
    assert_eq!(world.group("web")["phase"], "settled");

    let held = world.fault(When::write(), Effect::HoldAfter);
    let killed = world.spawn(&roll("web", &before[1..3]));
    held.wait_for_hits(1);
    killed.kill();
    held.discard();
    world.run("resume --yes").success();
    assert_eq!((world.writes().len(), &group_state(&world)["launched"]), (3, &json!(3)));
    assert_eq!(instances(&world, "web")[0], before[3]);
}

#[test]
fn an_unhealthy_replacement_stops_the_roll() {
    let world = web(r#"version = "2", running = 1, bad = [2]"#);
    let before = instances(&world, "web");
    world.run(&roll("web", &before[..2])).exits(3).says("Target.FailedHealthChecks");
    world.run(&roll("web", &before[1..2])).refused_by("unhealthy-target");
    assert_eq!(writes(&world), [TERMINATE]);
}

#[test]
fn an_instance_is_not_terminated_unless_it_can_be_replaced() {
    let world = World::new(
        r#"
        aws.pool = [{}]
        aws.group = [
          { name = "suspended", suspended = ["Launch"] },
          { name = "warm", version = "2", warm = 1, warm_running = 1 },
          { name = "no-image", version = "2", running = 1, missing_image = [2] },
        ]"#,
    );
    let cases = [
        ("suspended", "unsupported"),
        ("warm", "will-fail"),
        ("no-image", "will-fail"),
        ("workers", "unsupported"),
    ];
    for (group, guard) in cases {
        world.run(&roll(group, &instances(&world, group)[..1])).refused_by(guard);
    }
    world.assert_no_writes();
}
