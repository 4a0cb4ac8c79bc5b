//! Tests the cases in which an instance that Auto Scaling reports as `Healthy` does not serve.

use super::*;

const LOOP: &str = r#"size = 2, grace = 0, age = "62m", replace_unhealthy = true, unhealthy_after = "5m""#;

#[test]
fn a_replacement_loop_fails_the_check() {
    let world = slow_web(&format!("{LOOP}, bad = [1]"));
    world.fault(action("DescribeTargetHealth"), Effect::FORBIDDEN);
    let status = world.run("status --check -o json").exits(3);
    assert_eq!(finding_ids(&status.group("web")), ["aws-replacement-loop"]);
    status.stdout_has("ELB").stdout_has(" 0 s").stdout_has(" replacements ");
    slow_web(LOOP).run("status --check").success();
}

#[test]
fn a_replacement_loop_ends_with_a_roll_to_a_good_version() {
    let world = web(&format!("{LOOP}, bad = [1]"));
    world.run("roll web --yes").exits(3);
    world.run("repoint web --to 2 --roll --yes").success();
    assert_eq!(finding_ids(&world.group("web")).len(), 0);
}

#[test]
fn replacing_every_instance_once_is_not_a_loop() {
    let world = web(r#"version = "2", running = 1, bad = [1], replace_unhealthy = true, age = "1m""#);
    world.run("wait web=2").success();
}

#[test]
fn in_the_grace_period_only_the_load_balancer_can_show_health() {
    for balancer in ["classic = false", "classic = true"] {
        let young = format!(r#"size = 3, version = "2", grace = 900, age = "20s", {balancer}"#);
        let world = slow_web(&format!("{young}, bad = [2]"));
        let group = world.group("web");
        assert_eq!((&group["phase"], &group["members"]["healthy"]), (&json!("pending"), &json!(0)));
        assert_eq!(finding_ids(&group), ["aws-health-check-grace-period"]);
        web(&young).run("wait web=2").success();
    }
}

#[test]
#[ignore = "slow"]
fn if_the_load_balancer_cannot_be_asked_the_grace_period_is_waited_out() {
    let world = web(r#"size = 1, grace = 900, age = "20s""#);
    world.fault(action("DescribeTargetHealth"), Effect::FORBIDDEN);
    world.run("wait web=1 --timeout 2s").exits(4).says("900 s");
    world.run("doctor").says("grant elasticloadbalancing:DescribeTargetHealth");
    world.fault(action("DescribeScalingActivities"), Effect::FORBIDDEN);
    assert_eq!(world.group("web")["unverified"], json!(["health"]));
}

#[test]
fn a_refresh_waits_for_the_grace_period_and_so_proves_its_instances() {
    let world = web("size = 1, grace = 60, warmup = 0");
    world.fault(action("DescribeTargetHealth"), Effect::FORBIDDEN);
    world.run("repoint web --to 2 --roll --yes").success();
    assert_eq!(form(&world.writes()[0])["Preferences.InstanceWarmup"], "60");
}

#[test]
fn a_roll_is_refused_while_new_instances_would_get_no_traffic_or_no_check() {
    let world = web(r#"suspended = ["AddToLoadBalancer"]"#);
    for command in ["repoint web --to 2 --roll --yes", "rollback web --to 2 --yes"] {
        world.run(command).refused_by("unsupported").says("--scaling-processes AddToLoadBalancer");
    }
    world.run("show web").says("AddToLoadBalancer");
    mutate(&world, json!({ "suspended": ["HealthCheck"] }));
    world.run("repoint web --to 2 --roll --yes").refused_by("no-health-signal").says("resume-processes");
    assert_eq!(world.group("web")["unverified"], json!(["health"]));
    world.assert_no_writes();
    mutate(&world, json!({ "suspended": ["AZRebalance", "ScheduledActions"] }));
    world.run("repoint web --to 2 --roll --batch 100% --yes").success();
}

#[test]
fn the_advice_resumes_all_that_a_safe_roll_needs() {
    let needed =
        ["Launch", "Terminate", "InstanceRefresh", "AddToLoadBalancer", "HealthCheck", "ReplaceUnhealthy"];
    let world = web(&format!("suspended = {:?}", [&needed[..], &["AlarmNotification"]].concat()));
    let advice = format!("--scaling-processes {}`", needed.join(" "));
    world.run("repoint web --to 2 --roll --yes").refused_by("unsupported").stderr_has(&advice);
}

#[test]
fn instances_that_were_never_registered_are_unhealthy_even_after_the_process_is_resumed() {
    let world = web(r#"size = 2, boot = "10h""#);
    let roll = world.spawn("repoint web --to 2 --roll --yes");
    roll.wait_for("InProgress");
    mutate(&world, json!({ "suspended": ["AddToLoadBalancer"] }));
    roll.finish().exits(3).says("AddToLoadBalancer");
    mutate(&world, json!({ "boot": "1s" }));
    eventually("the refresh has ended", || group_state(&world)["refreshes"] == json!(["Successful"]));
    mutate(&world, json!({ "suspended": [] }));
    world.run("status --check").exits(3);
    world.run("show web").says("not registered");
}

#[test]
fn a_load_balancer_check_with_no_load_balancer_is_no_health_signal() {
    let world = web("load_balanced = false");
    world.fault(When::read(), Effect::replace("<HealthCheckType>EC2", "<HealthCheckType>ELB"));
    world.run("repoint web --to 2 --roll --yes").refused_by("no-health-signal");
}
