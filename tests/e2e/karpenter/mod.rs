//! Tests Karpenter NodePools as groups.

mod repoint;
mod roll;
mod status;

use serde_json::{Value, json};

use crate::support::{Effect, When, World, eventually, finding_ids};

const NEW: &str = "al2023@v20260801";
const OLD: &str = "al2023@v20260701";
/// A drift that lasts as long as any test, because no replacement gets to register.
const SLOW_DRIFT: &str = "was = 'ami-0old', boot = '100h'";

/// A cluster with one NodePool, `general`, whose class selects [`NEW`].
fn general(pool: &str, cluster: &str) -> World {
    cluster_with(&format!("node_pools = [{{ {pool} }}]\n{cluster}"))
}

fn cluster_with(keys: &str) -> World {
    World::new(&format!("speed = 500\n[[kubernetes.cluster]]\nname = 'prod'\n{keys}")).without_stalls()
}

fn karpenter(world: &World) -> Value {
    world.state()["kubernetes"]["clusters"]["prod"]["karpenter"].take()
}

fn spec(world: &World) -> Value {
    karpenter(world)["node_pools"]["general"]["spec"].take()
}

fn patch_pool(world: &World, patch: Value) {
    world.mutate("kubernetes", json!({ "action": "patch-node-pool", "name": "general", "patch": patch }));
}

fn set_budgets(world: &World, budgets: Value) {
    patch_pool(world, json!({ "spec": { "disruption": { "budgets": budgets } } }));
}

fn pause_budget() -> Value {
    json!({ "nodes": "0", "reasons": ["Drifted"] })
}

/// A pool that rolltop has paused before any of its nodes was replaced.
fn paused(cluster: &str) -> World {
    let world = general("was = 'ami-0old', budgets = [{ nodes = '0' }]", cluster);
    world.run("cancel general --yes").success();
    set_budgets(&world, json!([{ "nodes": "2" }, pause_budget()]));
    world
}
