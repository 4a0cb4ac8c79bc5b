//! AKS node pools, and the scale sets under them.

use super::*;

const NODES: &str = "aks-apps-37531762-vmss";
const NEWEST: &str = "202602.10.0";

fn apps_and_web(keys: &str) -> World {
    fast(&format!("azure.pool = [{{ name = 'apps', {keys} }}]\nazure.set = [{{ name = 'web' }}]"))
}

#[test]
fn a_pool_and_its_set_are_one_row_with_progress_from_the_set() {
    let status = apps_and_web("state = 'held', upgraded = 1")
        .run("status -o json")
        .success()
        .never_says(&format!("\"{NODES}\""));
    assert_eq!(status.json()["groups"].as_array().unwrap().len(), 2);
    let group = status.group("apps");
    assert_eq!([&group["kind"], &group["owner"], &group["phase"]], ["node-pool", "aks", "rolling"]);
    assert_eq!(group["parent"], id("main-rg", "Microsoft.ContainerService/managedClusters/main"));
    assert_eq!((&group["members"]["total"], &group["members"]["on_target"]), (&json!(4), &json!(2)));
}

#[test]
fn without_aks_its_sets_stay_visible_and_guarded() {
    for (path, effect) in [
        ("ContainerService", Effect::FORBIDDEN),
        ("ContainerService", not_found()),
        ("agentPools", Effect::FORBIDDEN),
    ] {
        let world = apps_and_web("state = 'canceled'");
        world.fault(When::read().path(path), effect);
        let status = world.run("status -o json").success();
        assert_eq!([&status.group(NODES)["owner"], &status.group(NODES)["phase"]], ["aks", "pending"]);
        assert_eq!(status.group("web")["phase"], "settled");
        world.run(&format!("roll {NODES} --yes")).refused_by("owned");
        world.run(&format!("cancel {NODES} --yes")).refused_by("owned");
        world.assert_no_writes();
    }
}

#[test]
fn a_pool_whose_nodes_cannot_be_read_has_no_counts() {
    let world = apps("state = 'failed'");
    world.fault(When::read().path(NODES), Effect::FORBIDDEN);
    let group = world.group("apps");
    assert_eq!((&group["phase"], &group["members"]["healthy"]), (&json!("failed"), &Value::Null));
}

#[test]
fn cancel_aborts_the_upgrade_and_names_it() {
    let world = apps("state = 'held'");
    world.run("cancel apps --yes").success().says("UpgradingNodeImageVersion");
    assert_eq!(
        (writes(&world), &pool(&world, "apps")["state"]),
        (vec!["POST abort".into()], &json!("Canceled"))
    );
    assert_eq!(world.group("apps")["phase"], "halted");
}

#[test]
fn cancel_leaves_an_operation_that_is_no_rollout_alone() {
    let world = apps("state = 'scaling'");
    world.run("cancel apps --yes").success().says("Scaling");
    world.run("roll apps --yes").refused_by("busy");
    world.assert_no_writes();
}

#[test]
fn azures_own_upgrade_of_the_nodes_is_cancelled_on_their_set() {
    let world = apps("size = 2");
    mutate(&world, "apps", "start-upgrade");
    let pasted = r#"Error: deleting Kubernetes Cluster "main" (Resource Group "main-rg"): Code="OperationNotAllowed" Message="VMSS updates are not allowed while there is a Rolling Upgrade in progress.""#;
    recover(&world, pasted, "").success();
    assert_eq!(writes(&world), ["POST cancel"]);
    assert!(world.writes()[0].path.contains(NODES));
}

#[test]
fn a_roll_is_a_node_image_upgrade() {
    let world = apps("size = 2");
    world.run("roll apps --yes").success().says(NEWEST);
    assert_eq!(instance_fields(&pool(&world, "apps"), "version"), [NEWEST; 2]);
    assert_eq!(world.group("apps")["phase"], "settled");
    world.run("roll apps --yes").success();
    assert_eq!(writes(&world), ["POST upgradeNodeImageVersion"]);
}

#[test]
fn what_aks_has_no_call_for_is_unsupported() {
    let world = apps("state = 'canceled'");
    for command in [
        "rollback apps",
        "roll apps --paced",
        "repoint apps --to 202601.05.0 --roll",
        "delete apps --confirm apps",
    ] {
        world.run(&format!("{command} --yes")).refused_by("unsupported");
    }
    world.assert_no_writes();
    apps("size = 1").run("rollback apps --yes").refused_by("unsupported");
}

#[test]
fn a_blocked_drain_fails_the_pool_until_it_is_reconciled() {
    let world = apps("drain_blocked = true, size = 2");
    assert_eq!(finding_ids(&world.group("apps")), [""; 0]);
    world.run("roll apps --yes").exits(3).says("Pod Disruption Budget");
    let group = world.group("apps");
    assert_eq!(
        (&group["phase"], finding_ids(&group)),
        (&json!("failed"), vec!["pool-drain-blocked", "pool-failed-after-drain"])
    );

    mutate(&world, "apps", "unblock-drain");
    world.run("recover apps --yes").success();
    assert_eq!(writes(&world), ["POST upgradeNodeImageVersion", "PUT apps"]);
    assert_eq!(instance_fields(&pool(&world, "apps"), "version"), [NEWEST; 2]);
}

#[test]
fn an_aborted_pool_with_surge_nodes_has_not_failed() {
    assert_eq!(finding_ids(&apps("state = 'canceled'").group("apps")), ["rollout-stopped"]);
}

#[test]
fn a_pasted_operation_in_progress_is_checked_against_the_pool() {
    let world = apps("state = 'held'");
    let address = url("main-rg", "Microsoft.ContainerService/managedClusters/main/agentPools/apps");
    let pasted = format!("Error: PUT {address}: {}", world.http("PUT", &address, json!({})).text());
    assert_eq!(explained(&world, &pasted)["id"], "pool-operation-in-progress");
    recover(&world, &pasted, "").exits(5);
    recover(&apps("size = 1"), &pasted, "").success();
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn a_roll_to_an_image_that_aks_does_not_name_says_so() {
    for effect in [Effect::FORBIDDEN, not_found()] {
        let world = apps("size = 2");
        world.fault(When::read().path("upgradeProfiles"), effect);
        world.run("roll apps --yes").success().says("unknown");
        assert_eq!(instance_fields(&pool(&world, "apps"), "version"), [NEWEST; 2]);
    }
}

#[test]
fn events_for_a_pools_scale_set_are_those_of_the_pool() {
    let world = apps_and_web("state = 'failed'");
    let events = world.spawn(&format!("events {NODES} -o json"));
    events.wait_for(r#""name":"apps""#);
}
