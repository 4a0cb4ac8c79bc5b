//! `released/` is a state folder that release 0.1.0 wrote. Every later release must open it, resume its plans and
//! restore its settings. Never change its files: if these tests fail, an upgrade would break a user's folder.
//!
//! The `-open` groups have unfinished plans, and the `-changed` ones have temporary changes whose plans are over.
//! The `-good` ones were seen healthy on their first target. `az-back` was rolled back from 3.0.0 to 2.0.0, and
//! the failure of `az-acked` was acknowledged. A long roll of `filler` made the release write its checkpoint.

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::Value;

use super::entries;
use crate::support::World;

const FILES: [&str; 3] = ["journal.jsonl", "memory.jsonl", "checkpoint.json"];

fn released(name: &str) -> String {
    let path = format!("{}/tests/e2e/durability/released/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

/// The simulator's past is relative to today, so the folder's times are shifted to end a minute ago. Each keeps
/// its length, which keeps the checkpoint's offset into the journal valid.
fn upgraded() -> World {
    let world = World::new(&released("scenario.toml")).without_stalls();
    let time = Regex::new(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d").unwrap();
    let second = |text: &str| format!("{text}Z").parse::<Timestamp>().unwrap().as_second();
    let last = time.find_iter(&released("journal.jsonl")).map(|at| second(at.as_str())).max().unwrap();
    let shift = Timestamp::now().as_second() - 60 - last;
    let shifted =
        |at: &Captures| Timestamp::from_second(second(&at[0]) + shift).unwrap().strftime("%FT%T").to_string();
    for name in FILES {
        world.write(&format!("state/{name}"), time.replace_all(&released(name), shifted).as_bytes());
    }
    world
}

/// The groups that have an unfinished plan, and those with a setting to restore.
fn open_work(world: &World) -> [Vec<String>; 2] {
    let handover = world.run("handover -o json").success().json();
    [("unfinished", "/remaining/0"), ("unrestored", "/temporary/group_name")].map(|(list, name)| {
        let items = handover[list].as_array().unwrap().iter();
        let mut names: Vec<_> =
            items.map(|item| item.pointer(name).unwrap().as_str().unwrap().to_owned()).collect();
        names.sort();
        names.dedup();
        names
    })
}

#[track_caller]
fn assert_state(world: &World, expected: &[(&str, Value)]) {
    let state = world.state();
    for (path, value) in expected {
        assert_eq!(state.pointer(path), Some(value), "{path} of {state:#}");
    }
}

#[test]
fn it_opens_whole_with_or_without_its_checkpoint() {
    let world = upgraded();
    let journal = world.run("journal -n 1000 -o json").success().json();
    assert_eq!(journal["entries"].as_array().unwrap().len(), released("journal.jsonl").lines().count());
    assert_eq!(journal["unreadable"], 0);

    let expected = [
        ["aws-open", "az-open", "gcp-open", "spot-open"],
        ["az-changed", "az-open", "gcp-changed", "gcp-open"],
    ];
    assert_eq!(open_work(&world), expected);
    std::fs::remove_file(world.state_dir().join("checkpoint.json")).unwrap();
    assert_eq!(open_work(&world), expected);

    assert_eq!(world.group("az-open")["phase"], "halted");
    assert_eq!(world.group("az-acked")["phase"], "pending");
    // The acknowledgement is all that keeps the failure from showing.
    std::fs::remove_file(world.state_dir().join("memory.jsonl")).unwrap();
    assert_eq!(world.group("az-acked")["phase"], "failed");
}

#[test]
fn its_plans_resume_and_its_settings_are_restored() {
    let world = upgraded();
    for entry in entries(&world).iter().filter(|entry| entry["event"] == "planned") {
        if entry["title"].as_str().unwrap().ends_with("-open") {
            world.run(&format!("resume {} --yes", entry["plan"].as_str().unwrap())).success();
        }
    }
    assert_eq!(open_work(&world), [vec![], vec!["az-changed", "gcp-changed"]]);
    world.run("restore --yes").success();
    assert!(open_work(&world).iter().all(Vec::is_empty));

    assert_state(
        &world,
        &[
            ("/azure/sets/az-open/instances/0/replaced", 0.into()),
            ("/azure/sets/az-open/instances/1/version", "2.0.0".into()),
            ("/azure/sets/az-open/mode", "Automatic".into()),
            ("/azure/sets/az-changed/mode", "Automatic".into()),
            ("/gcp/groups/gcp-open/members/1/template", "new".into()),
            ("/gcp/groups/gcp-open/policy/type", "OPPORTUNISTIC".into()),
            ("/gcp/groups/gcp-changed/policy/type", "OPPORTUNISTIC".into()),
            ("/gcp/groups/gcp-changed/policy/maxSurge/fixed", 1.into()),
            ("/spot/clusters/one/groups/spot-open/nodes/ami-22222222", 2.into()),
            ("/aws/groups/aws-open/instances/2", 2.into()),
        ],
    );
}

#[test]
fn a_rollback_uses_what_it_remembers() {
    let world = upgraded();
    // Repeating the earlier rollback goes no further back.
    world.run("rollback az-back --yes").success();
    world.assert_no_writes();

    for group in ["az-good", "gcp-good", "spot-good", "aws-good"] {
        world.run(&format!("rollback {group} --yes")).success();
    }
    assert_state(
        &world,
        &[
            ("/azure/sets/az-good/instances/1/version", "1.0.0".into()),
            ("/gcp/groups/gcp-good/members/1/template", "gcp-good-1".into()),
            ("/spot/clusters/two/groups/spot-good/image", "ami-11111111".into()),
            ("/aws/groups/aws-good/instances/1", 2.into()),
        ],
    );
}

#[test]
fn its_plans_are_listed_as_one_wave_each() {
    let world = upgraded();
    let plans = world.run("plans -o json").success().json()["plans"].as_array().unwrap().clone();
    let interrupted = plans.iter().filter(|plan| plan["state"] == "interrupted").count();
    assert_eq!(interrupted, open_work(&world)[0].len());
    assert!(plans.iter().any(|plan| plan["state"] == "done"));
    assert!(plans.iter().all(|plan| plan["wave"] == 1 && plan["waves"] == 1));
}
