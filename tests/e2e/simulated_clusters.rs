//! Tests the simulator's Kubernetes API servers, without rolltop's client.

use serde_json::{Value, json};

use crate::support::{World, eventually};

fn names(list: &Value) -> Vec<&str> {
    list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn lists_are_paged_and_selected() {
    let world = World::new(
        "[[aws.pool]]
         [[kubernetes.cluster]]
         name = 'prod'
         workloads = [{ name = 'db', kind = 'stateful-set', replicas = 4, pending = 1 }]
         generate = { nodes = 5 }",
    );
    let get = |target: &str| world.kubernetes("prod", "GET", target);
    let nodes = get("/api/v1/nodes?labelSelector=eks.amazonaws.com/nodegroup+in+(workers,other)").json();
    assert_eq!(names(&nodes).len(), 3);
    assert!(nodes["items"][0]["spec"]["providerID"].as_str().unwrap().starts_with("aws:///us-east-1"));
    let on_node = get(&format!("/api/v1/pods?fieldSelector=spec.nodeName={}", names(&nodes)[0])).json();
    assert_eq!(names(&on_node).len(), 1);
    assert_eq!(names(&get("/api/v1/pods?fieldSelector=status.phase=Pending").json()), ["db-3"]);

    let first = get("/api/v1/pods?limit=3").json();
    let token = first["metadata"]["continue"].as_str().unwrap();
    let rest = get(&format!("/api/v1/pods?limit=3&continue={token}")).json();
    assert_eq!((names(&first), names(&rest)), (vec!["db-0", "db-1", "db-2"], vec!["db-3"]));
    assert!(rest["metadata"]["continue"].is_null());

    assert_eq!(get("/api/v1/nodes?fieldSelector=spec.providerID=x").status, 400);
    assert_eq!(get("/apis/karpenter.sh/v1/nodepools").text(), "404 page not found\n");
    world.mutate("kubernetes", json!({ "action": "forbid", "resources": ["pods"] }));
    assert_eq!(get("/api/v1/pods").json()["reason"], "Forbidden");
}

#[test]
#[ignore = "slow"]
fn a_budget_holds_each_rollout_until_it_is_deleted() {
    for (pool, service) in [
        ("[[aws.pool]]\nupdate = { to = 2 }", "/aws/pools/workers"),
        (
            "[[azure.pool]]\nname = 'workers'\ncluster = 'prod'\nstate = 'upgrading'\nbatch_time = '5s'",
            "/azure/pools/workers",
        ),
        (
            "[[gcp.pool]]\nname = 'workers'\ncluster = 'prod'\nto = '1.34.1-gke.1'\nnode_time = '5s'",
            "/gcp/pools/workers",
        ),
        (
            "node_pools = [{ name = 'workers', was = 'ami-0old', boot = '2s', drain = '2s' }]",
            "/kubernetes/clusters/prod/karpenter/node_pools/workers",
        ),
    ] {
        let world = World::new(&format!(
            "[[kubernetes.cluster]]
             name = 'prod'
             workloads = [{{ name = 'db', kind = 'stateful-set', replicas = 1 }}]
             budgets = [{{ name = 'db', min_available = 1 }}]
             {pool}"
        ));
        let outdated = || {
            let state = world.state();
            let members = state.pointer(&format!("{service}/service/members")).expect(service);
            members.as_array().unwrap().iter().filter(|member| member["outdated"] == true).count()
        };
        world.http("POST", "/_sim/clock", json!({ "pause_after": "60s" }));
        assert!(outdated() > 0, "{service}");
        world.mutate("kubernetes", json!({ "action": "delete-budget", "name": "db" }));
        world.http("POST", "/_sim/clock", json!({}));
        eventually(service, || outdated() == 0);
        eventually("the pod has moved to a node that stays", || {
            let pod = world.kubernetes("prod", "GET", "/api/v1/namespaces/default/pods/db-0").json();
            let nodes = world.kubernetes("prod", "GET", "/api/v1/nodes").json();
            pod["spec"]["nodeName"].as_str().is_some_and(|node| names(&nodes).contains(&node))
        });
    }
}
