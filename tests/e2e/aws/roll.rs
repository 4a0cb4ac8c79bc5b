//! Tests `roll` and `repoint --roll` on Auto Scaling groups, and retries after a failure.

use super::*;

#[test]
fn a_roll_skips_protected_and_standby_instances_and_names_them() {
    let world = web("protected = 1, standby = 1");
    world.run("repoint web --to 2 --roll --batch 3 --yes").success().stderr_has("Skips 2");
    assert_eq!(group_state(&world)["instances"], json!({ "1": 2, "2": 3 }));
}

#[test]
fn a_roll_replaces_every_instance_when_skip_matching_is_unavailable() {
    for (keys, flag) in [("parameter_image = true", ""), ("launch_configuration = true", "--include-current")]
    {
        let world = web(keys);
        world.run(&format!("roll web --batch 100% {flag} --yes")).success();
        assert_eq!(
            (&*form(&world.writes()[0])["Preferences.SkipMatching"], &group_state(&world)["launched"]),
            ("false", &json!(4))
        );
    }
}

#[test]
fn guards_refuse_before_any_write() {
    let refusals = [
        (STUCK, "", "busy", "web"),
        ("load_balanced = false", "", "no-health-signal", "web"),
        ("terminate_first = true", "--batch 3", "capacity", "web"),
        (r#"suspended = ["Launch"]"#, "", "unsupported", "resume-processes"),
        (r#"operator = "ecs.amazonaws.com""#, "", "unsupported", "ecs.amazonaws.com"),
    ];
    for (keys, flags, guard, detail) in refusals {
        let world = web(keys);
        world.run(&format!("repoint web --to 3 --roll {flags} --yes")).refused_by(guard).stderr_has(detail);
        world.assert_no_writes();
    }
}

#[test]
fn a_queued_roll_waits_for_the_running_refresh() {
    let world = web(r#"boot = "10h", refresh = { to = 2 }"#);
    let roll = world.spawn("repoint web --to 3 --roll --queue --batch 100% --yes");
    roll.wait_for("queued");
    world.assert_no_writes();
    mutate(&world, json!({ "boot": "2s" }));
    roll.finish().success();
    assert_eq!(
        (&group_state(&world)["refreshes"], &group_state(&world)["version"]),
        (&json!(["Successful", "Successful"]), &json!("3"))
    );
}

#[test]
fn a_roll_that_is_cancelled_elsewhere_exits_3() {
    let world = web(r#"boot = "10h""#);
    let roll = world.spawn("repoint web --to 2 --roll --yes");
    roll.wait_for("InProgress");
    mutate(&world, json!({ "cancel": true }));
    roll.finish().exits(3).says("Cancel");
}

#[test]
fn a_roll_that_cannot_launch_stalls_and_says_why() {
    let world = web("unlaunchable = [2]");
    world.configure(r#"stall_after = "40s""#);
    world.run("repoint web --to 2 --roll --yes").exits(3).says("stalled").says(LAUNCH_ERROR);
}

#[test]
fn a_group_too_small_to_terminate_first_gets_a_warning() {
    let plan_for =
        |size| plan(&web(&format!("size = {size}, terminate_first = true")), "repoint web --to 2 --roll");
    let (small, large) = (plan_for(1), plan_for(10));
    assert_eq!((healthy_percentages(&small), warns_of(&small, "maintenance policy")), (["100", "100"], true));
    assert_eq!((healthy_percentages(&large), warns_of(&large, "maintenance policy")), (["90", "100"], false));
}

#[test]
fn an_unhealthy_group_fails_even_with_nothing_to_update() {
    let world = web(r#"version = "2", bad = [2]"#);
    for command in [DEPLOY, "roll web --yes", "rollback web --to 2 --yes"] {
        world.run(command).exits(3);
    }
    world.assert_no_writes();
}

#[test]
#[ignore = "slow"]
fn a_retry_of_a_failed_version_is_refused_if_it_terminates_first() {
    let histories = [
        // In order: the bad instances remain; Auto Scaling replaced them after a failure, or after a cancel; it
        // rolled back; they never launched.
        r#"bad = [2], refresh = { to = 2, began = "2h" }"#,
        r#"bad = [2], boot = "5m", replace_unhealthy = true, refresh = { to = 2, began = "2h" }"#,
        r#"bad = [2], boot = "5m", replace_unhealthy = true, refresh = { to = 2, began = "2h", cancelled_after = "2m" }"#,
        r#"bad = [2], refresh = { to = 2, began = "2h", auto_rollback = true }"#,
        r#"unlaunchable = [2], version = "2", running = 1, refresh = { began = "2h" }"#,
    ];
    for history in histories {
        let world = web(&format!("size = 10, terminate_first = true, {history}"));
        world.run(DEPLOY).refused_by("unhealthy-target");
        world.run("repoint web --to 3 --roll --dry-run").success();
        world.assert_no_writes();
    }
}

#[test]
fn a_retry_is_allowed_if_the_version_was_not_at_fault_or_it_launches_first() {
    let histories = [
        &format!("terminate_first = true, {CANCELLED}"),
        r#"terminate_first = true, protected = 1, refresh = { to = 2, began = "3h" }"#,
        r#"bad = [2], refresh = { to = 2, began = "2h", auto_rollback = true }"#,
    ];
    for history in histories {
        web(&format!("size = 10, {history}")).run("repoint web --to 2 --roll --dry-run").success();
    }
}

#[test]
fn a_version_that_was_rolled_back_under_alarms_is_not_sent_again_without_them() {
    let world =
        web(r#"bad = [2], refresh = { to = 2, began = "2h", auto_rollback = true, alarms = ["errors"] }"#);
    world.run(DEPLOY).refused_by("unhealthy-target");
}

#[test]
fn a_start_that_gets_a_server_error_is_not_retried() {
    let world = web("");
    world.fault(When::write(), Effect::SERVER_ERROR);
    world.run("repoint web --to 2 --roll --yes").exits(1);
    assert_eq!(writes(&world), ["StartInstanceRefresh"]);
}

#[test]
fn a_roll_sends_a_numbered_version_and_says_whether_it_can_be_rolled_back() {
    let world = web("");
    assert!(!rules_out_native_rollback(&plan(&world, "repoint web --to '$Latest' --roll")));
    world.run("repoint web --to '$Latest' --roll --no-wait --yes").success();
    assert_eq!(writes(&world), ["StartInstanceRefresh"]);
    assert_eq!(form(&world.writes()[0])["DesiredConfiguration.LaunchTemplate.Version"], "3");
    assert!(rules_out_native_rollback(&plan(&web(r#"version = "$Latest", running = 1"#), "roll web")));
}

#[test]
fn every_refresh_preference_is_sent() {
    let plan = web("warmup = 90").run("repoint web --to 2 --roll --dry-run -o json").success().json();
    let mut body = plan["steps"][0]["body"].as_object().unwrap().clone();
    body.retain(|name, _| name.starts_with("Preferences.") || name == "Strategy");
    let expected = json!({
        "Strategy": "Rolling", "Preferences.MinHealthyPercentage": "100", "Preferences.MaxHealthyPercentage": "120",
        "Preferences.InstanceWarmup": "90", "Preferences.BakeTime": "0", "Preferences.SkipMatching": "true",
        "Preferences.AutoRollback": "false", "Preferences.ScaleInProtectedInstances": "Ignore",
        "Preferences.StandbyInstances": "Ignore",
    });
    assert_eq!(Value::from(body), expected);
}

#[test]
fn a_single_heavily_weighted_instance_launches_first_with_a_warning() {
    let world = web(r#"size = 1, mixed = ["m6i.large"], weight = 4"#);
    assert!(warns_of(&plan(&world, "repoint web --to 2 --roll"), "desired capacity"));
    world.run("repoint web --to 2 --roll --yes").success();
    let sent = form(&world.writes()[0]);
    assert_eq!(
        [&sent["Preferences.MinHealthyPercentage"], &sent["Preferences.MaxHealthyPercentage"]],
        ["100", "120"]
    );
}

#[test]
fn an_empty_group_is_settled_and_only_repointed() {
    let world = web("size = 0, load_balanced = false");
    let group = world.group("web");
    assert_eq!((&group["phase"], &group["members"]["total"]), (&json!("settled"), &json!(0)));
    world.run("repoint web --to 2 --roll --yes").success();
    assert_eq!(writes(&world), ["UpdateAutoScalingGroup"]);
}

fn healthy_percentages(plan: &Value) -> [&str; 2] {
    ["Min", "Max"].map(|limit| {
        plan["steps"][0]["body"][format!("Preferences.{limit}HealthyPercentage")].as_str().unwrap()
    })
}
