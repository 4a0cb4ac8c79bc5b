//! Tests EKS managed node groups.

use super::*;

const DRAIN_FAILED: &str = r#"drain_blocked = true, update = { to = 2, began = "20m" }"#;
const UPDATING: &str = r#"boot = "10h", update = { to = 2, began = "1m" }"#;

fn rows(world: &World) -> Vec<Value> {
    world.run("status -o json").json()["groups"].as_array().unwrap().clone()
}

#[test]
fn a_node_group_and_its_auto_scaling_group_are_one_row() {
    let rows = rows(&workers(""));
    let [row] = rows.as_slice() else { panic!("{rows:?}") };
    assert_eq!([&row["name"], &row["kind"], &row["owner"]], ["workers", "node-pool", "eks"]);
    assert_eq!(row["parent"], "arn:aws:eks:us-east-1:123456789012:cluster/prod");
}

#[test]
fn without_eks_permissions_the_auto_scaling_group_is_shown_and_guarded() {
    let world = workers("");
    world.fault(When::any().path("/clusters"), Effect::FORBIDDEN);
    world.run("status").success().says("grant eks:ListClusters");
    let row = rows(&world).remove(0);
    assert_eq!([&row["kind"], &row["owner"], &row["phase"]], ["auto-scaling-group", "eks", "settled"]);
    world.run(&format!("repoint {} --to 6 --yes", row["name"])).refused_by("owned");
    world.run(&format!("cancel {} --yes", row["name"])).refused_by("owned").says("eks");
    world.assert_no_writes();
}

#[test]
fn without_auto_scaling_permissions_the_node_group_is_still_shown() {
    let world = workers(DRAIN_FAILED);
    world.fault(action("DescribeAutoScalingGroups"), Effect::FORBIDDEN);
    let pool = world.run("status -o json").exits(6).group("workers");
    assert_eq!((&pool["phase"], &pool["members"]["total"]), (&json!("failed"), &Value::Null));
}

#[test]
fn a_running_update_shows_its_progress_and_cannot_be_cancelled() {
    let world = World::new(
        r#"speed = 1
        aws.pool = [{ size = 4, boot = "5m", update = { to = 2, began = "11m" } }]"#,
    );
    let pool = world.group("workers");
    assert_eq!(
        (&pool["phase"], &pool["target"], &pool["progress"]),
        (&json!("rolling"), &json!("2"), &json!(0.5))
    );
    assert_eq!(finding_ids(&pool), ["pool-operation-in-progress"]);
    world.run("cancel workers --yes").refused_by("unsupported");
    world
        .run("rollback workers --yes")
        .refused_by("busy")
        .never_says("cancel it")
        .never_says("--queue")
        .never_says("rolltop cancel");
    world.assert_no_writes();
}

#[test]
fn what_eks_cannot_do_safely_is_refused() {
    let world = workers("max_unavailable = 2, minimal = true");
    world.run("cancel workers --yes").success();
    assert_eq!(plan(&world, "roll workers")["steps"], json!([]));
    world.run("roll workers --yes").success();
    world.run("repoint workers --to 2 --yes").refused_by("starts-rollout");
    world
        .run("repoint workers --to 2 --roll --batch 1 --yes")
        .refused_by("unsupported")
        .stderr_has("update-nodegroup-config");
    world.run("repoint workers --to 2 --roll --yes").refused_by("capacity");
    world
        .run("rollback workers --to 1.32.1-20250101 --yes")
        .refused_by("unsupported")
        .stderr_has("earlier release");
    world.assert_no_writes();
}

#[test]
fn a_pool_with_no_template_goes_to_a_release_and_never_to_another_kubernetes() {
    let world = workers("versions = 0");
    world.run("repoint workers --to 2 --roll --yes").exits(2).says("AMI release");
    world
        .run("repoint workers --to 1.33.9-20260120 --roll --yes")
        .refused_by("unsupported")
        .stderr_has("Kubernetes 1.32");
    world
        .run("repoint workers --to 1.32.3-20251001 --roll --yes")
        .refused_by("unsupported")
        .stderr_has("earlier release");
    world.assert_no_writes();
    world.run("repoint workers --to 1.32.9-20260120 --roll --yes").success().says("release_version");
    world.run("wait workers=1.32.9-20260120").success();
    assert_eq!(node_group_state(&world)["kubernetes"], "1.32");
}

#[test]
fn a_blocked_drain_is_retried_to_the_same_target_without_force() {
    let world = workers(DRAIN_FAILED);
    let pool = world.group("workers");
    assert_eq!((&pool["phase"], finding_ids(&pool)), (&json!("failed"), vec!["pool-drain-blocked"]));
    mutate(&world, json!({ "group": "workers", "lift_budgets": true }));
    let error = "Error: waiting for EKS Node Group (prod:workers) version update: PodEvictionFailure";
    world.command("recover --from-error - --yes").stdin(error.replace("prod", "stage")).output();
    world.assert_no_writes();
    world.command("recover --from-error - --yes").stdin(error).output().success();
    let sent = world.writes()[0].json();
    assert_eq!((&sent["force"], &sent["launchTemplate"]["version"]), (&json!(false), &json!("2")));
    let pool = world.group("workers");
    assert_eq!((&pool["phase"], finding_ids(&pool).len()), (&json!("settled"), 0));
}

#[test]
fn force_needs_an_override() {
    let world = workers(DRAIN_FAILED);
    world.run("roll workers --ignore-pdb --yes").refused_by("disruption-budget");
    world.assert_no_writes();
    world.run("roll workers --ignore-pdb --override disruption-budget --reason agreed --yes").success();
    assert_eq!(node_group_state(&world)["updates"][1], json!({ "status": "Successful", "force": true }));
}

#[test]
fn rollback_goes_to_the_earlier_template_version() {
    let world = workers(DRAIN_FAILED);
    mutate(&world, json!({ "group": "workers", "lift_budgets": true }));
    world.run("rollback workers --yes").success();
    world.run("rollback workers --yes").success();
    let after = node_group_state(&world);
    assert_eq!((&after["version"], &after["outdated"], world.writes().len()), (&json!(1), &json!(0), 1));
}

#[test]
fn an_update_that_eks_has_undone_fails_its_gate_and_leaves_the_pool_settled() {
    let world = workers(r#"bad = [2], update = { to = 2, began = "20m" }"#);
    let pool = world.group("workers");
    assert_eq!((&pool["phase"], finding_ids(&pool)), (&json!("settled"), vec!["pool-nodes-not-joining"]));
    world.run("wait workers=2").exits(3);
    world.run("wait workers=1").success();
    world.run("rollback workers --yes").success();
    world.assert_no_writes();
}

#[test]
fn a_failed_update_that_has_replaced_every_node_stays_failed_until_it_is_rolled_back() {
    let world = workers(r#"size = 1, minimal = true, bad = [2], update = { to = 2, began = "20m" }"#);
    // This simulates EKS leaving the Auto Scaling group on the failed update's copy of the template.
    mutate(&world, json!({ "group": "workers", "version": "8" }));
    world.run("status --check").exits(3);
    world.run("rollback workers --yes").success();
    assert_eq!(node_group_state(&world)["service"]["members"][0]["state"], "serving");
}

#[test]
fn a_retry_terminates_no_more_nodes_for_a_build_that_did_not_join() {
    let world = workers(r#"size = 4, minimal = true, bad = [2], update = { to = 2, began = "20m" }"#);
    world.run("repoint workers --to 2 --roll --yes").refused_by("unhealthy-target");
    world.assert_no_writes();
    world.run("repoint workers --to 3 --roll --yes").success();
}

#[test]
#[ignore = "slow"]
fn an_update_that_leaves_nodes_outdated_after_another_operators_change_exits_3() {
    // On version 1 the old nodes match their Auto Scaling group again, and only EKS's health issue tells.
    for version in ["3", "1"] {
        let world = workers(r#"boot = "10h""#);
        let roll = world.spawn("repoint workers --to 2 --roll --yes");
        roll.wait_for("old node");
        mutate(&world, json!({ "group": "workers", "version": version, "boot": "2s" }));
        roll.finish().exits(3);
        world.run("status --check").exits(3);
    }
}

#[test]
#[ignore = "slow"]
fn a_check_fails_just_after_an_update_has_stalled() {
    let world = World::new("speed = 1000\naws.pool = [{ boot = '100h' }]");
    world.run("repoint workers --to 2 --roll --yes").exits(3);
    assert_eq!(world.run("status --check -o json").exits(3).group("workers")["phase"], "stalled");
}

#[test]
fn a_failed_list_of_node_groups_leaves_the_source_incomplete() {
    let world = workers(DRAIN_FAILED);
    for path in ["/node-groups", "/clusters"] {
        let fault = world.fault(When::any().path(path), Effect::SERVER_ERROR);
        world.run("status --check").exits(6);
        fault.clear();
    }
}

#[test]
fn the_phase_of_a_node_group_follows_its_status_and_size() {
    let world = workers(r#"boot = "10h""#);
    for (status, phase) in [("UPDATING", "pending"), ("DELETING", "pending"), ("DORMANT", "unknown")] {
        let fault = world.fault(When::read(), Effect::replace("ACTIVE", status));
        assert_eq!(world.group("workers")["phase"], phase, "{status}");
        fault.clear();
    }
    // An autoscaler has scaled the Auto Scaling group in, and the node group's desired size is stale.
    let fault = world.fault(
        When::read().path("/node-groups/"),
        Effect::replace(r#""desiredSize":3"#, r#""desiredSize":5"#),
    );
    assert_eq!(world.group("workers")["phase"], "settled");
    fault.clear();
    mutate(&world, json!({ "group": "workers", "size": 5 }));
    assert_eq!(world.group("workers")["phase"], "pending");
    mutate(&world, json!({ "group": "workers", "size": 6, "suspended": ["Launch"] }));
    assert_eq!(world.group("workers")["phase"], "degraded");
    world.run("repoint workers --to 2 --roll --yes").exits(5).says("resume-processes");
}

#[test]
fn an_update_that_fails_while_it_is_followed_exits_3() {
    let world = World::new("speed = 2000\naws.pool = [{ bad = [2] }]");
    world.configure("time_scale = 100");
    world.run("repoint workers --to 2 --roll --yes").exits(3).says("NodeCreationFailure");
}

#[test]
fn a_health_issue_is_degraded() {
    let world = workers(r#"issue = "Ec2LaunchTemplateVersionMismatch""#);
    world.run("status --check").exits(3).says("degraded");
    world.run("show workers").says("Ec2LaunchTemplateVersionMismatch");
}

#[test]
fn a_queued_update_follows_the_running_one() {
    let world = workers(UPDATING);
    let roll = world.spawn("repoint workers --to 3 --roll --queue --yes");
    roll.wait_for("queued");
    mutate(&world, json!({ "group": "workers", "boot": "2s" }));
    roll.finish().success();
    assert_eq!((&node_group_state(&world)["version"], world.writes().len()), (&json!(3), 1));
}

#[test]
fn neither_a_lost_reply_nor_a_kill_makes_a_second_update() {
    let world = workers("");
    let lost = world.fault(When::write(), Effect::DropReply);
    world.run("repoint workers --to 2 --roll --yes").success();
    lost.clear();
    let held = world.fault(When::write(), Effect::HoldAfter);
    let roll = world.spawn("repoint workers --to 3 --roll --yes");
    held.wait_for_hits(1);
    roll.kill();
    held.discard();
    world.run("resume --yes").success();
    assert_eq!((&node_group_state(&world)["version"], world.writes().len()), (&json!(3), 2));
}

#[test]
fn the_target_line_names_a_release_that_changes_under_the_same_template() {
    let plan = workers("").run("repoint workers --to 1.32.10-20260220 --roll --dry-run").success();
    plan.says("1.32.3-20251104 -> ").never_says("v1 -> v1");
}

#[test]
fn a_bottlerocket_release_is_not_taken_for_a_kubernetes_version() {
    let world = workers("versions = 0");
    world.fault(
        When::read().path("/node-groups/"),
        Effect::replace(r#""amiType":""#, r#""amiType":"BOTTLEROCKET_"#),
    );
    world.run("repoint workers --to 1.52.0-0a1b2c3d --roll --dry-run").success();
    world
        .run("repoint workers --to 1.31.0-0a1b2c3d --roll --dry-run")
        .refused_by("unsupported")
        .stderr_has("earlier release");
}

#[test]
fn spare_nodes_are_not_counted_as_replaced() {
    let plan = workers(UPDATING).run("rollback workers --dry-run -o json").exits(5).json();
    assert_eq!([&plan["disruption"][0]["replaced"], &plan["disruption"][0]["size"]], [3, 3]);
}

#[test]
fn an_update_that_succeeds_and_leaves_nodes_unhealthy_exits_3() {
    let world = workers("");
    let held = world.fault(When::write(), Effect::HoldAfter);
    let roll = world.spawn("repoint workers --to 2 --roll --yes");
    held.wait_for_hits(1);
    world.fault(action("DescribeAutoScalingGroups"), Effect::replace(">Healthy<", ">Unhealthy<"));
    held.clear();
    roll.finish().exits(3).says("3 unhealthy");
}

#[test]
fn an_update_pins_kubernetes_and_the_release_unless_the_ami_is_custom() {
    let world = workers("");
    let before = node_group_state(&world);
    world.run("repoint workers --to 2 --roll --yes").success().says("Kubernetes").says("1.32.");
    let after = node_group_state(&world);
    assert_eq!(
        (&after["kubernetes"], &after["release"], &after["version"]),
        (&before["kubernetes"], &before["release"], &json!(2))
    );

    let custom = workers("custom_ami = true");
    custom.run("repoint workers --to 2 --roll --yes").success();
    let sent = custom.writes()[0].json();
    assert_eq!((sent.get("version"), sent.get("releaseVersion")), (None, None));
}

#[test]
fn nodes_are_compared_with_the_eks_copy_of_the_template() {
    let pool = workers("").group("workers");
    assert_eq!(
        (&pool["phase"], &pool["target"], &pool["members"]["on_target"]),
        (&json!("settled"), &json!("1"), &json!(3))
    );
}

#[test]
fn updates_are_listed_by_node_group_and_ended_ones_are_cached() {
    let world = workers(r#"update = { to = 2, began = "1h" }"#);
    world.run("wait workers").success();
    let asked = world.requests(When::any().path("/updates"));
    assert!(
        asked.len() > 2 && asked.iter().all(|request| request.query == "nodegroupName=workers"),
        "{asked:?}"
    );
    assert_eq!(world.requests(When::any().path("/updates/")).len(), 1);
}
