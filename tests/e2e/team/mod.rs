//! Machines that share nothing but a bucket.

mod deploy;
mod leases;
mod outages;
mod records;
mod setup;
mod sharing;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{IN_A_BUCKET, Running, When, World, eventually};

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

const ROLL: &str = "roll web --batch 1 --yes";
const JOB_URL: &str = "https://ci.example/jobs/7";

/// A world that only serves. Its machines do the work.
fn team(scenario: &str) -> World {
    World::new(scenario).without_stalls().with_team()
}

fn ci(world: &World) -> World {
    let mut ci = world.machine("ci");
    ci.set_env("CI_JOB_URL", JOB_URL);
    ci
}

/// Makes the leases that this machine takes last three seconds.
fn with_short_leases(machine: World) -> World {
    machine.configure_team("time_scale = 20");
    machine
}

/// A paced roll on `ci` that has sent its first batch, which takes hours.
fn pacing() -> (World, World, Running) {
    let world = team(&OUTDATED.replace("5s", "10h"));
    let ci = ci(&world);
    let running = ci.spawn(ROLL);
    wait_for_entry(&world, "answered");
    (world, ci, running)
}

fn wait_for_entry(world: &World, event: &str) {
    world.bucket().wait_for_requests(When::write().body(&format!(r#""event":"{event}""#)), 1);
}

fn plans(machine: &World) -> Vec<Value> {
    machine.run("plans -o json").success().json()["plans"].as_array().unwrap().clone()
}

#[track_caller]
fn wait_for_state(machine: &World, state: &str) {
    eventually(state, || plans(machine).first().is_some_and(|plan| plan["state"] == state));
}

fn objects(world: &World) -> BTreeMap<String, String> {
    serde_json::from_value(world.bucket().state()["bucket"].clone()).unwrap()
}

/// The entries of one kind in the bucket's log, read without rolltop so that none is hidden as a duplicate.
fn logged(world: &World, event: &str) -> Vec<Value> {
    let records = objects(world).into_iter().rev().filter(|(key, _)| key.starts_with("team/log/"));
    let records = records.filter_map(|(_, text)| serde_json::from_str::<Value>(&text).ok());
    let items = records.flat_map(|record| record["items"].as_array().cloned().unwrap_or_default());
    items.map(|item| item["entry"].clone()).filter(|entry| entry["event"] == event).collect()
}

/// How often each of a set's instances has been replaced.
fn replacements(world: &World, set: &str) -> Vec<u64> {
    let state = world.state();
    let instances = state["azure"]["sets"][set]["instances"].as_array().unwrap();
    instances.iter().map(|instance| instance["replaced"].as_u64().unwrap()).collect()
}

#[test]
#[ignore = "slow"]
fn the_lock_stop_resume_and_hold_tests_pass_against_a_bucket_too() {
    let modules =
        ["durability::locks::", "durability::resume::", "durability::temporary_changes::", "waves::"];
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(modules)
        .args(["--include-ignored", "--test-threads", "2"])
        .env(IN_A_BUCKET, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}");
    assert!(modules.iter().all(|module| report.contains(module)), "{report}");
}
