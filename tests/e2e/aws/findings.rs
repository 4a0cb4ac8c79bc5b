//! Tests findings, their fixes, and pasted errors.

use super::*;

#[test]
fn a_rollback_to_the_same_version_is_recovered() {
    let world = World::built_in_at("stuck-refresh", 400);
    assert_eq!(finding_ids(&world.group("orders")), ["aws-rollback-to-same-version"]);
    world.run("recover orders --yes").success();
    assert_eq!(writes(&world), ["CancelInstanceRefresh", "UpdateAutoScalingGroup", "StartInstanceRefresh"]);
    assert_eq!(world.state()["aws"]["groups"]["orders"]["instances"], json!({ "6": 10 }));
}

#[test]
#[ignore = "slow"]
fn a_refused_refresh_request_leads_to_the_fix_that_the_group_has() {
    let world = World::built_in_at("stuck-refresh", 20);
    for code in ["InstanceRefreshInProgress", "IrreversibleInstanceRefresh", "ActiveInstanceRefreshNotFound"]
    {
        let named = format!("Error: Auto Scaling Group (orders): {code}");
        for (target, error) in [("", named.as_str()), ("orders", code)] {
            let command = format!("recover {target} --from-error - --dry-run");
            world.command(&command).stdin(error).output().success().says("CancelInstanceRefresh");
        }
    }
    world.assert_no_writes();
}

#[test]
fn a_rollback_to_another_version_is_only_followed() {
    let world = web(r#"boot = "10h", refresh = { to = 2, began = "1m", rolled_back_after = "30s" }"#);
    let group = world.group("web");
    assert_eq!(
        (&group["phase"], &group["target"], finding_ids(&group).len()),
        (&json!("rolling"), &json!("1"), 0)
    );
    let rollback = world.spawn("rollback web --yes");
    rollback.wait_for("RollbackInProgress");
    mutate(&world, json!({ "boot": "2s" }));
    rollback.finish().success();
    world.assert_no_writes();
}

#[test]
fn protected_instances_are_reported_only_when_no_others_remain() {
    let cases = [
        (r#"refresh = { to = 2, began = "30m" }"#, "stalled", true),
        (r#"refresh = { to = 2, began = "2h" }"#, "failed", true),
        (r#"refresh = { to = 2, began = "30m", protected = "Ignore" }"#, "pending", true),
        (r#"boot = "10h", refresh = { to = 2, began = "1m" }"#, "rolling", false),
        (r#"refresh = { to = 2, began = "30m", protected = "Refresh" }"#, "settled", false),
    ];
    for (keys, phase, is_blamed) in cases {
        let group = slow_web(&format!("protected = 1, {keys}")).group("web");
        let expected = Vec::from_iter(is_blamed.then_some("aws-protected-instances"));
        assert_eq!((&group["phase"], finding_ids(&group)), (&json!(phase), expected), "{keys}");
    }
}

#[test]
fn a_version_published_under_latest_is_saved_and_not_rolling() {
    let world = World::new(
        r#"aws.group = [{ name = "web", version = "$Latest" }, { name = "pinned", version = "$Default" }]"#,
    );
    assert_eq!(world.group("web")["phase"], "settled");
    for group in ["web", "pinned"] {
        mutate(&world, json!({ "group": group, "publish": true }));
    }
    assert_eq!(finding_ids(&world.group("web")), ["aws-saved-not-rolling"]);
    assert_eq!(finding_ids(&world.group("pinned")).len(), 0);
    world.run("recover web --yes").success();
    assert_eq!(group_state(&world)["instances"], json!({ "4": 4 }));
}

#[test]
fn a_group_that_cannot_launch_is_degraded_and_one_that_is_scaling_out_is_not() {
    let world = web("unlaunchable = [1]");
    mutate(&world, json!({ "size": 5 }));
    eventually("it is degraded", || world.group("web")["phase"] == "degraded");
    assert!(has_evidence(&world.group("web"), LAUNCH_ERROR));

    let sound = web(r#"boot = "10h""#);
    mutate(&sound, json!({ "size": 5 }));
    assert_eq!(sound.group("web")["phase"], "pending");
}

#[test]
fn other_causes_of_a_stuck_refresh_are_reported() {
    assert!(has_evidence(&slow_web(STUCK).group("web"), "unhealthy: i-"));
    slow_web(r#"suspended = ["InstanceRefresh"], refresh = { to = 2 }"#)
        .run("show web")
        .says("--scaling-processes InstanceRefresh");
    let hooked = slow_web(r#"boot = "10h", refresh = { to = 2, began = "30m" }"#);
    hooked.run("show web").never_says("lifecycle hook");
    hooked.fault(When::read(), Effect::replace(">Pending<", ">Pending:Wait<"));
    hooked.run("show web").says("lifecycle hook");
}

#[test]
fn pasted_errors_are_recognised_with_no_config() {
    let errors = [
        (
            "Error: waiting for EKS Node Group (prod:workers) version update (1): unexpected state 'Failed', wanted target 'Successful'. last error: ip-10-0-1-17.ec2.internal: PodEvictionFailure: Reached max retries while trying to evict pods from nodes in node group workers",
            "pool-drain-blocked",
            json!(["prod", "workers"]),
        ),
        (
            "NodeCreationFailure: Couldn't proceed with upgrade process as new nodes are not joining node group blue_1. Resource IDs: [blue_1]",
            "pool-nodes-not-joining",
            json!(["blue_1"]),
        ),
        (
            "Error: updating EKS Node Group (prod:workers) version: operation error EKS: UpdateNodegroupVersion, https response error StatusCode: 409, ResourceInUseException: Nodegroup cannot be updated",
            "pool-operation-in-progress",
            json!(["prod", "workers"]),
        ),
        (
            "Error: waiting for EKS Node Group (prod:workers) version update (1): timeout while waiting for state to become 'Successful' (last state: 'InProgress', timeout: 1h0m0s)",
            "pool-operation-in-progress",
            json!(["prod", "workers"]),
        ),
        (
            r#"{"AutoScalingGroupName": "web", "StatusReason": "Waiting for remaining instances to be available. For example: i-0123456789abcdef0 is protected."}"#,
            "aws-protected-instances",
            json!(["web", "i-0123456789abcdef0"]),
        ),
        (
            "Error: starting Auto Scaling Group (web) instance refresh: InstanceRefreshInProgress: An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.",
            "aws-refresh-in-progress",
            json!(["web"]),
        ),
        (
            "An error occurred (ActiveInstanceRefreshNotFound) when calling the CancelInstanceRefresh operation: No in progress or pending Instance Refresh found for Auto Scaling group web-2",
            "nothing-to-cancel",
            json!(["web-2"]),
        ),
        (
            "Error: creating EKS Node Group (prod:workers): ResourceInUseException: NodeGroup already exists",
            "already-exists",
            json!(["prod", "workers"]),
        ),
    ];
    let world = World::empty();
    for (error, id, resources) in errors {
        let explained = world.command("explain -o json").stdin(error).output().success().json();
        assert_eq!(
            (finding_ids(&explained), &explained["findings"][0]["resources"]),
            (vec![id], &resources),
            "{error}"
        );
    }
}

#[test]
fn a_pasted_instance_leads_to_its_group_while_it_is_protected() {
    let world = slow_web(r#"protected = 1, refresh = { to = 2, began = "30m" }"#);
    let reason = world.group("web")["findings"][0]["evidence"][1].as_str().unwrap().to_owned();
    world.command("explain").stdin(&reason).output().success().says("1 protected");
    world.fault(When::read(), Effect::replace("ScaleIn>true", "ScaleIn>false"));
    world.command("explain").stdin(&reason).output().success().says("web").never_says("1 protected");
}

#[test]
fn no_rollback_is_offered_for_launch_failures_from_before_the_refresh() {
    let world = web(
        r#"size = 10, terminate_first = true, unlaunchable = [2], version = "2", running = 1, refresh = { began = "2h" }"#,
    );
    let offers_rollback = || world.group("web")["findings"].to_string().contains("last good");
    assert!(offers_rollback());
    mutate(&world, json!({ "suspended": ["Launch"], "refresh": { "to": 3 } }));
    assert!(!offers_rollback());
}

#[test]
fn secrets_in_activity_messages_are_redacted() {
    let world = slow_web(r#"unlaunchable = [2], refresh = { to = 2, began = "20m" }"#);
    world.fault(When::read(), Effect::replace("does not exist.", "password=hunter2"));
    world.run("show web -o json").stdout_has("image id").never_says("hunter2");
}
