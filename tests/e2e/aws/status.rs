//! Tests the phase and progress that `status` and `wait` report.

use super::*;

#[test]
fn a_late_wait_fails_after_a_cancel_and_after_a_failure() {
    for history in [CANCELLED, r#"bad = [2], refresh = { to = 2, began = "2h", auto_rollback = true }"#] {
        web(history).run("wait web=2").exits(3);
    }
}

#[test]
fn a_healthy_group_of_every_kind_passes_a_wait() {
    let world = World::new(
        r#"aws.pool = [{ name = "pool" }, { name = "release", versions = 0 }]
        aws.group = [
            { name = "plain" }, { name = "empty", size = 0 }, { name = "unchecked", load_balanced = false },
            { name = "parameter", parameter_image = true }, { name = "requirements", requirements = true },
            { name = "weighted", mixed = ["m6i.large"], weight = 4 }, { name = "warm", warm = 2, standby = 1 },
            { name = "classic", classic = true }, { name = "legacy", launch_configuration = true },
        ]"#,
    );
    let groups = "plain empty unchecked parameter requirements weighted warm classic pool";
    let targets = "legacy=legacy-launch-configuration release=1.32.3-20251104";
    world.run(&format!("wait {groups} {targets} --to 1")).success();
    assert_eq!(world.group("unchecked")["unverified"], json!(["health"]));
    assert_eq!(world.group("parameter")["unverified"], json!([]));
}

#[test]
fn scaling_passes_the_check_unless_launches_are_blocked() {
    let world = web(r#"size = 0, boot = "10h""#);
    mutate(&world, json!({ "size": 2 }));
    eventually("it has launched", || group_state(&world)["launched"] == 2);
    assert_eq!(world.group("web")["phase"], "pending");
    mutate(&world, json!({ "size": 1, "boot": "1s" }));
    eventually("it is settled", || {
        world.run("status --check -o json").success().group("web")["phase"] == "settled"
    });
    mutate(&world, json!({ "size": 2, "suspended": ["Launch"] }));
    assert_eq!(world.group("web")["phase"], "degraded");
}

#[test]
fn an_unknown_enum_value_is_never_settled() {
    let world = web("");
    for (word, unknown) in [(">InService<", ">Resting<"), (">Healthy<", ">Peaky<")] {
        let fault = world.fault(action("DescribeAutoScalingGroups"), Effect::replace(word, unknown));
        assert_eq!(world.group("web")["phase"], "unknown", "{unknown}");
        fault.clear();
    }
    world.fault(action("DescribeTargetHealth"), Effect::replace(">healthy<", ">peaky<"));
    assert_eq!(world.group("web")["unverified"], json!(["health"]));
}

#[test]
fn a_fresh_state_folder_tells_a_stalled_refresh_from_a_long_one() {
    let cases = [
        (r#"size = 20, boot = "8m", refresh = { to = 2, began = "1h" }"#, 0),
        (r#"refresh = { to = 2 }"#, 0),
        (r#"bad = [2], refresh = { to = 2, began = "40m" }"#, 3),
        (r#"bad = [2], boot = "4m", replace_unhealthy = true, refresh = { to = 2, began = "40m" }"#, 3),
    ];
    for (keys, code) in cases {
        slow_web(keys).run("status --check").exits(code);
    }
}

#[test]
fn checkpoints_baking_and_warm_up_are_not_stalls() {
    let waits = [
        (r#"refresh = { to = 2, began = "40m", checkpoints = [50, 100] }"#, "rolling"),
        (r#"refresh = { to = 2, began = "40m", bake = 3600 }"#, "rolling"),
        (r#"warmup = 3000, refresh = { to = 2, began = "40m" }"#, "rolling"),
        (
            r#"bad = [2], refresh = { to = 2, began = "40m", checkpoints = [50, 100], bake = 3600 }"#,
            "stalled",
        ),
    ];
    for (keys, phase) in waits {
        assert_eq!(slow_web(keys).group("web")["phase"], phase, "{keys}");
    }
}

#[test]
fn an_unknown_refresh_status_is_unknown_and_busy() {
    let world = web(STUCK);
    world.fault(When::read(), Effect::replace("InProgress", "Marinating"));
    assert_eq!(world.group("web")["phase"], "unknown");
    world.run("repoint web --to 3 --yes").refused_by("busy");
    assert_eq!(plan(&world, "cancel web")["steps"][0]["body"]["Action"], "CancelInstanceRefresh");
}

#[test]
fn a_refresh_is_shown_even_when_every_instance_is_healthy() {
    let group = slow_web(r#"protected = 4, refresh = { to = 2, began = "1m" }"#).group("web");
    assert_eq!(
        (&group["phase"], &group["target"], &group["members"]["on_target"]),
        (&json!("rolling"), &json!("2"), &json!(0))
    );
}

#[test]
fn progress_is_the_percentage_of_the_refresh() {
    let group = slow_web(r#"refresh = { to = 2, began = "9m", checkpoints = [50, 100] }"#).group("web");
    assert_eq!((&group["progress"], &group["members"]["healthy"]), (&json!(0.5), &json!(4)));
}

#[test]
#[ignore = "slow"]
fn unknown_values_are_null() {
    assert_eq!(web("load_balanced = false").group("web")["members"]["healthy"], Value::Null);
    let world = web(r#"version = "$Latest", running = 1"#);
    let denied = world.fault(action("DescribeLaunchTemplateVersions"), Effect::FORBIDDEN);
    let status = world.run("status -o json").exits(6).says("DescribeLaunchTemplateVersions");
    assert_eq!(status.group("web")["phase"], "unknown");
    assert_ne!(world.run("wait web --timeout 1s").code, Some(0));
    world.run("cancel web --yes").success();
    world.run("roll web --yes").refused_by("unreadable");
    denied.clear();
    world.fault(action("DescribeLaunchTemplateVersions"), Effect::SERVER_ERROR);
    assert_eq!(world.group("web")["phase"], "unknown");
}

#[test]
fn a_group_with_no_instance_in_service_is_degraded() {
    let world = web("");
    world.fault(When::read(), Effect::replace("InService", "Pending:Wait"));
    let group = world.run("status --check -o json").exits(3).group("web");
    assert!(group["phase"] == "degraded" && has_evidence(&group, "Pending:Wait"), "{group}");
}
