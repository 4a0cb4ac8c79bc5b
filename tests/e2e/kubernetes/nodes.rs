//! Members are joined to their Nodes, which count as evidence.

use super::*;
use crate::support::eventually;

#[test]
fn in_each_cloud_a_member_is_only_as_healthy_as_its_node() {
    for pools in [EKS, AKS, GKE, OCEAN] {
        let world = world(pools, "cordoned = ['workers/2']");
        let group = show(&world);
        assert_eq!(group["cluster_error"], Value::Null, "{pools}");
        assert_eq!((&group["phase"], &group["blockers"]), (&json!("settled"), &json!([])), "{group}");
        assert_eq!((&group["members"]["healthy"], &group["findings"]), (&json!(3), &json!([])), "{group}");
        let nodes: Vec<_> = group["member_list"].as_array().unwrap().iter().map(|it| &it["node"]).collect();
        assert!(nodes.iter().all(|node| node["ready"] == true && node["kubelet"].is_string()), "{group}");
        assert_eq!(nodes.iter().filter(|node| node["cordoned"] == true).count(), 1);

        world
            .mutate("kubernetes", json!({ "action": "set-node", "node": "workers/0", "state": "not-ready" }));
        world.mutate("kubernetes", json!({ "action": "set-node", "node": "workers/1", "state": "absent" }));
        let group = world.run("status workers --check -o json").exits(3).group("workers");
        assert_eq!(
            (&group["phase"], &group["members"]["healthy"]),
            (&json!("degraded"), &json!(1)),
            "{group}"
        );
        assert_eq!(finding_ids(&group), ["k8s-node-not-joined", "k8s-node-not-ready"], "{pools}");
    }
}

#[test]
fn a_roll_is_not_proven_until_its_new_nodes_are_ready() {
    let world = world(EKS, "");
    let fault = world.fault(cluster_call().path("/nodes"), Effect::replace(r#""True""#, r#""False""#));
    world.run(&format!("{EKS_ROLL} --no-wait")).success();
    eventually("the update has ended", || show(&world)["rollout"]["state"] == "completed");
    let group = show(&world);
    assert_eq!((&group["phase"], &group["members"]["starting"]), (&json!("pending"), &json!(3)), "{group}");
    assert_eq!(group["findings"], json!([]));
    fault.clear();
    world.run("wait workers=2").success();
}

#[test]
fn an_idle_pool_costs_one_narrowed_list_of_nodes() {
    let world = world(EKS, STUCK_LEDGER);
    world.run("status --check").success();
    let calls = world.requests(cluster_call());
    let [call] = calls.as_slice() else { panic!("{calls:?}") };
    assert!(call.path.ends_with("/nodes") && call.query.contains("nodegroup%3Dworkers"), "{call:?}");
}
