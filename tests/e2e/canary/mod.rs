//! Tests canaries in each cloud, and undoing a deploy, against what the simulated groups really run.

mod clouds;
mod four_clouds;
mod pipelines;
mod repair_loops;
mod retries;
mod undo;

use serde_json::Value;

use crate::support::World;

/// A group's real state in whichever cloud has it.
#[track_caller]
pub fn service(world: &World, name: &str) -> Value {
    let state = world.state();
    let mut clusters = state["spot"]["clusters"].as_object().into_iter().flatten();
    let in_ocean = clusters.find_map(|(_, cluster)| cluster["groups"].get(name));
    let elsewhere = [&state["azure"]["sets"], &state["gcp"]["groups"], &state["aws"]["groups"]];
    let group = elsewhere.into_iter().find_map(|groups| groups.get(name)).or(in_ocean);
    group.unwrap_or_else(|| panic!("no group {name} in {state}"))["service"].clone()
}

/// How many of a group's members run a version that ends in `release`, and how many members it has.
#[track_caller]
fn share(world: &World, name: &str, release: &str) -> (usize, usize) {
    let service = service(world, name);
    let mut members = service["members"].as_array().unwrap().clone();
    members.retain(|member| member["state"] != "leaving");
    (members.iter().filter(|it| it["version"].as_str().unwrap().ends_with(release)).count(), members.len())
}

/// Asserts that the group is saved as `release`, and that every member serves it.
#[track_caller]
fn assert_runs(world: &World, name: &str, release: &str) {
    let (service, (on_it, total)) = (service(world, name), share(world, name, release));
    let mut states = service["members"].as_array().unwrap().iter().map(|member| &member["state"]);
    assert!(service["target"].as_str().unwrap().ends_with(release), "{name}: {service}");
    assert!(total > 0 && on_it == total && service["rolling"] == false, "{name}: {service}");
    assert!(states.all(|state| state == "serving" || state == "leaving"), "{name}: {service}");
}

/// The newest plan in `plans -o json`.
#[track_caller]
fn newest_plan(world: &World) -> Value {
    world.run("plans -o json").success().json()["plans"][0].clone()
}
