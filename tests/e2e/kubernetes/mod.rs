//! Tests looking inside the clusters of EKS, AKS, GKE and Ocean groups. Each pool is called `workers`.

mod contexts;
mod drains;
mod nodes;
mod outages;

use serde_json::{Value, json};

use crate::support::{Effect, When, World, finding_ids};

const EKS: &str = "aws.pool = [{ name = 'workers' }]";
const AKS: &str = "azure.pool = [{ name = 'workers', cluster = 'prod' }]";
const GKE: &str = "gcp.pool = [{ name = 'workers', cluster = 'prod' }]";
const OCEAN: &str = "spot.cluster = [{ name = 'prod', groups = [{ name = 'workers', nodes = 3 }] }]";

const EKS_ROLL: &str = "repoint workers --to 2 --roll --yes";
/// A budget that can never let its one pod go.
const STUCK_LEDGER: &str = r#"
workloads = [{ name = "ledger", namespace = "bank", kind = "stateful-set", replicas = 1, pool = "workers" }]
budgets = [{ name = "ledger", namespace = "bank", min_available = 1 }]"#;

/// `cluster` has the keys of the cluster `prod`.
fn world(pools: &str, cluster: &str) -> World {
    World::new(&format!("{pools}\n[[kubernetes.cluster]]\nname = 'prod'\n{cluster}")).without_stalls()
}

fn show(world: &World) -> Value {
    world.run("show workers -o json").success().json()
}

fn cluster_call() -> When {
    When::any().cloud("kubernetes")
}

fn cluster_error(group: &Value) -> &str {
    group["cluster_error"].as_str().unwrap_or_else(|| panic!("no cluster_error in {group}"))
}

/// Replaces the kubeconfig. The context `any name` leads to the cluster and runs the plugin `ours`. The current
/// context has the cluster's name, but another server, and runs the plugin `theirs`.
fn use_plugins(world: &World) {
    let written = std::fs::read_to_string(world.path("config.kubeconfig")).unwrap();
    let server = written.split('"').find(|word| word.starts_with("http://")).unwrap();
    let entry = |name, server, plugin| {
        let exec = json!({ "apiVersion": "client.authentication.k8s.io/v1", "command": plugin });
        json!({
            "name": name,
            "cluster": { "server": server },
            "user": { "exec": exec },
            "context": { "cluster": name, "user": name },
        })
    };
    let entries = [entry("prod", world.address(), "theirs"), entry("any name", server, "ours")];
    let kubeconfig =
        json!({ "current-context": "prod", "clusters": entries, "users": entries, "contexts": entries });
    world.write("config.kubeconfig", kubeconfig.to_string());
}
