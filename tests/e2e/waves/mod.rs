//! Deploys in waves: their order, their gates, and the messages that reach them from other terminals.

mod gates;
mod holds;
mod order;
mod pauses;

use serde_json::{Value, json};

use crate::support::{World, eventually};

pub const DEPLOY: &str = "repoint a b c --to 2.0.0 --roll --batch 1 --yes";

/// Three scale sets of two instances, which rolltop paces. `3.0.0` never gets healthy.
pub fn fleet() -> World {
    let set =
        |name| format!("[[azure.set]]\nname = '{name}'\nsize = 2\nbatch_time = '5s'\nbad = ['3.0.0']\n");
    World::new(&format!("speed = 500\n{}", ["a", "b", "c"].map(set).concat())).without_stalls()
}

/// How many instances of each set run `2.0.0`.
pub fn updated(world: &World) -> [usize; 3] {
    let state = world.state();
    ["a", "b", "c"].map(|name| {
        let instances = state["azure"]["sets"][name]["instances"].as_array().unwrap();
        instances.iter().filter(|instance| instance["version"] == "2.0.0").count()
    })
}

fn sicken(world: &World, set: &str) {
    world.mutate("azure", json!({ "set": set, "action": "sicken", "instances": [0] }));
}

#[track_caller]
pub fn plan(world: &World) -> Value {
    world.run("plans -o json").success().json()["plans"][0].clone()
}

fn plan_id(world: &World) -> String {
    plan(world)["id"].as_str().unwrap().to_owned()
}

/// The newest plan's state, its wave, and the state of each group, as in `baking 1/2: done waiting`.
#[track_caller]
pub fn summary(world: &World) -> String {
    let plan = plan(world);
    let groups = plan["groups"].as_array().into_iter().flatten();
    let states: Vec<_> = groups.map(|group| group["state"].as_str().unwrap()).collect();
    let state = plan["state"].as_str().unwrap_or("none");
    format!("{state} {}/{}: {}", plan["wave"], plan["waves"], states.join(" "))
}

#[track_caller]
pub fn wait_for_state(world: &World, start: &str) {
    eventually(start, || summary(world).starts_with(start));
}

/// Each group's phase and hold, by name.
fn holds(world: &World) -> [String; 3] {
    let status = world.run("status -o json").success();
    ["a", "b", "c"].map(|name| {
        let group = status.group(name);
        format!("{} {}", group["phase"].as_str().unwrap(), group["hold"].as_str().unwrap_or("-"))
    })
}
