//! Azure scale sets and AKS node pools, through the binary's commands.

mod simulator;

use serde_json::Value;

use crate::support::World;

const SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000001";

fn id(resource_group: &str, resource: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{resource_group}/providers/{resource}")
}

fn url(resource_group: &str, resource: &str) -> String {
    format!("{}?api-version=2024-11-01", id(resource_group, resource))
}

fn set_url(resource_group: &str, name: &str, rest: &str) -> String {
    url(resource_group, &format!("Microsoft.Compute/virtualMachineScaleSets/{name}{rest}"))
}

/// The truth about a scale set; `null` once it is gone.
fn set(world: &World, name: &str) -> Value {
    world.state()["azure"]["sets"][name].take()
}

fn each_instance(group: &Value, field: &str) -> Vec<Value> {
    group["instances"].as_array().unwrap().iter().map(|instance| instance[field].clone()).collect()
}

fn versions(world: &World, name: &str) -> Vec<Value> {
    each_instance(&set(world, name), "version")
}
