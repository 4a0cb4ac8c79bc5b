//! A cluster that cannot be read changes no phase and no exit code, and delays no cancel.

use super::*;

#[test]
fn a_failed_read_is_a_cluster_error_and_a_plans_warning() {
    let world = world(EKS, STUCK_LEDGER);
    let faults = [
        ("/nodes", Effect::UNAUTHORIZED),
        ("/nodes", Effect::Reset),
        ("/nodes", Effect::canned(200, "{}")),
        ("/nodes", Effect::Redirect { origin: world.address().into() }),
        ("/pods", Effect::Truncate),
        ("/poddisruptionbudgets", Effect::FORBIDDEN),
    ];
    for (path, effect) in faults {
        let fault = world.fault(cluster_call().path(path), effect);
        let group = show(&world);
        assert!(cluster_error(&group).starts_with("context prod: "), "{group}");
        assert_eq!((&group["phase"], &group["blockers"]), (&json!("settled"), &Value::Null), "{group}");
        assert_eq!(group["member_list"][0]["node"].is_null(), path == "/nodes");
        fault.clear();
    }
    world.fault(cluster_call(), Effect::FORBIDDEN);
    let plan = world.run(&format!("{EKS_ROLL} --dry-run -o json")).success().json();
    assert!(plan["warnings"].to_string().contains("permission denied"), "{plan}");
    world.run("doctor").success().says("permission denied");
}

#[test]
fn an_expired_page_token_starts_the_list_again() {
    let world = world(EKS, "page_size = 2");
    let expired = json!({ "kind": "Status", "message": "too old", "reason": "Expired", "code": 410 });
    let fault = world.fault(cluster_call().path("continue=").nth(1), Effect::canned(410, expired));
    assert_eq!((&show(&world)["cluster_error"], fault.hits()), (&Value::Null, 1));
}

#[test]
fn a_cancel_never_contacts_the_cluster() {
    let aks = "azure.pool = [{ name = 'workers', cluster = 'prod', state = 'held' }]";
    let ocean = "spot.cluster = [{ name = 'prod', batch_time = '1000h', groups = [{ name = 'workers' }], rolls = [{ groups = ['workers'], began = '1m' }] }]";
    for pools in [aks, ocean] {
        let world = world(pools, "");
        world.fault(cluster_call(), Effect::Hang);
        world.run("cancel workers --yes").success();
        assert_eq!((world.writes().len(), world.requests(cluster_call()).len()), (1, 0), "{pools}");
    }
}

#[test]
#[ignore = "slow"]
fn a_roll_and_a_wait_succeed_while_the_cluster_hangs() {
    let world = world(EKS, "");
    // This is longer than a row may usually go without a read.
    world.configure("call_timeout = '7s'");
    let waiting = world.spawn("wait workers=2 -o json");
    world.wait_for_requests(cluster_call(), 2);
    world.fault(cluster_call(), Effect::Hang);
    world.run(EKS_ROLL).success().says("was not read");
    let lines = waiting.finish().success().json_lines();
    assert!(lines.iter().all(|line| line["phase"] != "unknown"), "{lines:?}");
}

#[test]
#[ignore = "slow"]
fn a_node_that_was_not_ready_stays_so_until_nodes_are_read_again() {
    for pools in [EKS, AKS, GKE, OCEAN] {
        let world = world(pools, "not_ready = ['workers/0']");
        let set_ready = json!({ "action": "set-node", "node": "workers/0", "state": "ready" });
        let mut waiting = world.spawn("wait workers");
        waiting.wait_for("degraded");
        let fault = world.fault(cluster_call().path("/nodes"), Effect::FORBIDDEN);
        fault.wait_for_hits(4);
        assert!(waiting.is_running(), "{pools}");
        world.mutate("kubernetes", set_ready);
        fault.clear();
        waiting.finish().success();
    }
}
