//! Tests `rollback` on Auto Scaling groups.

use super::*;

#[test]
fn rollback_uses_rollback_instance_refresh_where_allowed() {
    let world = web(STUCK);
    world.run("rollback web --yes").success().says("v1");
    world.run("rollback web --yes").success();
    assert_eq!(writes(&world), ["RollbackInstanceRefresh"]);
    assert_eq!(
        (&group_state(&world)["instances"], &world.group("web")["phase"]),
        (&json!({ "1": 4 }), &json!("settled"))
    );
}

#[test]
#[ignore = "slow"]
fn rollback_cancels_and_refreshes_where_auto_scaling_cannot_roll_back() {
    for keys in [r#"version = "$Default""#, "parameter_image = true"] {
        let world = web(&format!("{keys}, {STUCK}"));
        world.run("rollback web --yes").success();
        let sent = writes(&world);
        assert_eq!([&sent[0], sent.last().unwrap()], ["CancelInstanceRefresh", "StartInstanceRefresh"]);
        assert_eq!(
            (&group_state(&world)["instances"], &group_state(&world)["version"]),
            (&json!({ "1": 4 }), &json!("1"))
        );
    }
}

#[test]
fn rollback_of_a_finished_refresh_goes_to_the_version_last_seen_settled() {
    let world = web("");
    world.run("rollback web --yes").exits(2).says("--to");
    world.run("repoint web --to 2 --roll --batch 100% --yes").success();
    world.run("rollback web --batch 100% --yes").success();
    world.run("rollback web --yes").success();
    assert_eq!(writes(&world), ["StartInstanceRefresh", "UpdateAutoScalingGroup", "StartInstanceRefresh"]);
    assert_eq!(group_state(&world)["instances"], json!({ "1": 4 }));
}

#[test]
fn a_repeated_rollback_of_a_parameter_image_replaces_nothing() {
    let world = web(&format!("parameter_image = true, {STUCK}"));
    world.run("rollback web --yes").success();
    let sent = writes(&world);
    world.run("rollback web --yes").success();
    assert_eq!(writes(&world), sent);
    let again = plan(&world, "rollback web --include-current");
    assert_eq!(again["steps"][0]["body"]["Action"], "StartInstanceRefresh");
}

#[test]
#[ignore = "slow"]
fn a_bad_deploy_fails_twice_and_rolls_back_to_the_release_before_it() {
    let world = web(r#"size = 6, bad = [3], boot = "20s""#);
    world.configure(r#"stall_after = "2m""#);
    world.run("repoint web --to 2 --roll --batch 100% --yes").success();
    world.run("repoint web --to 3 --roll --yes").exits(3);
    assert_eq!(world.run("status --check -o json").exits(3).group("web")["phase"], "stalled");
    world.run("repoint web --to 3 --roll --yes").exits(5);
    world.run("rollback web --yes").success();
    world.run("wait web=3").exits(3);
    world.run("wait web=2").success();
    let after = group_state(&world);
    assert_eq!((&after["instances"], capacity_range(&after)[0]), (&json!({ "2": 6 }), 6));
}

#[test]
fn rollback_returns_to_the_last_successful_roll() {
    let world = web("size = 1");
    world.run(DEPLOY).success();
    mutate(&world, json!({ "version": "3" }));
    world.run("rollback web --yes").success();
    assert_eq!(
        (&group_state(&world)["version"], &group_state(&world)["instances"]),
        (&json!("2"), &json!({ "2": 1 }))
    );
}

#[test]
fn a_rollback_that_must_skip_every_bad_instance_exits_3() {
    let world = web("size = 2, protect_new = true");
    assert!(warns_of(&plan(&world, "repoint web --to 2 --roll"), "scale-in"));
    world.run(DEPLOY).success();
    world.run("rollback web --yes").exits(3).stderr_has("Skips 2");

    let running = web(
        r#"protect_new = true, refresh = { to = 2, began = "9m", checkpoints = [50, 100], protected = "Ignore" }"#,
    );
    running.run("rollback web --batch 1 --yes").exits(3).stderr_has("Skips 2");
}

#[test]
fn a_cancel_and_a_rollback_need_none_of_the_optional_reads() {
    let keys = r#"size = 10, warm = 1, terminate_first = true, unlaunchable = [2], launch_hook = "5s", refresh = { to = 2, began = "5m" }"#;
    for command in ["cancel web --yes", "rollback web --yes"] {
        let world = web(keys);
        let arn = world.group("web")["id"].as_str().unwrap().to_owned();
        for read in ["ScalingActivities", "WarmPool", "LifecycleHooks", "TargetHealth"] {
            world.fault(action(&format!("Describe{read}")), Effect::FORBIDDEN);
        }
        world.run(&command.replace("web", &arn)).success();
        assert_eq!(world.writes().len(), 1);
    }
}

#[test]
#[ignore = "slow"]
fn a_falling_percentage_counts_as_rollback_progress() {
    let world = web(r#"size = 10, boot = "15s", refresh = { to = 2, began = "10m", bake = 3600 }"#);
    // The whole rollback takes longer than this, and each batch much less.
    world.configure(r#"stall_after = "2m""#);
    world.run("rollback web --yes").success();
    assert_eq!(group_state(&world)["refreshes"], json!(["RollbackSuccessful"]));
}
