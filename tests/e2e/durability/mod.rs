//! Nothing is lost when the terminal dies: the journal, locks, `resume` and `restore`.

mod damage;
mod deploy_kills;
mod drift;
mod journal;
mod kills;
mod locks;
mod random;
mod released;
mod resume;
mod stored;
mod temporary_changes;

use serde_json::Value;

use crate::support::{Effect, Output, When, World};

/// Four outdated instances in Manual mode, so that `roll web --batch 1` is four paced batches.
const OUTDATED: &str = r#"
    speed = 500
    [[azure.set]]
    name = "web"
    size = 4
    image = "2.0.0"
    previous = "1.0.0"
    batch_time = "5s"
"#;

/// Kills the command while the simulator holds that request.
fn kill_at(world: &World, when: When, hold: Effect, command: &str) -> Output {
    let gate = world.fault(when, hold);
    let mut running = world.spawn(command);
    crate::support::eventually("the request is held", || gate.hits() > 0 || !running.is_running());
    assert!(gate.hits() > 0, "it ended first\n{}", running.finish());
    let output = running.kill();
    gate.discard();
    output
}

fn kill_before_write(world: &World, nth: u64, command: &str) {
    kill_at(world, When::write().nth(nth), Effect::HoldBefore, command);
}

fn plan_id(world: &World) -> String {
    events(world, "planned")[0]["plan"].as_str().unwrap().to_owned()
}

fn entries(world: &World) -> Vec<Value> {
    let text = std::fs::read_to_string(world.state_dir().join("journal.jsonl")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn events(world: &World, name: &str) -> Vec<Value> {
    entries(world).into_iter().filter(|entry| entry["event"] == name).collect()
}

/// How often each of `web`'s instances has been replaced.
fn replacements(world: &World) -> Vec<u64> {
    let state = world.state();
    let instances = state["azure"]["sets"]["web"]["instances"].as_array().unwrap();
    instances.iter().map(|instance| instance["replaced"].as_u64().unwrap()).collect()
}
