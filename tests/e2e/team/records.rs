//! What is in the bucket: damage, expiry, growth, and a journal from before the team.

use serde_json::{Value, json};

use super::{OUTDATED, ROLL, ci, objects, plans, team};
use crate::support::{TOKEN, When, World};

const AGAIN: &str = "roll web --include-current --batch 1 --yes";

fn put_next_record(world: &World, text: &str, padding: usize) {
    let newest = objects(world).into_keys().find(|key| key.starts_with("team/log/")).unwrap();
    let countdown: u64 = newest.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
    let put = json!({ "key": format!("team/log/{}.json", countdown - 1), "text": text, "padding": padding });
    world.bucket().mutate("bucket", json!({ "put": put }));
}

fn journal(machine: &World) -> Vec<Value> {
    machine.run("journal -n 1000000 -o json").success().json()["entries"].as_array().unwrap().clone()
}

#[test]
#[ignore = "slow"]
fn a_corrupt_an_oversized_and_a_newer_record_are_skipped_and_counted() {
    let world = team(OUTDATED);
    ci(&world).run(ROLL).success();
    let id = "00000000-0000-4000-8000-000000000000";
    let newer_entry =
        json!({ "id": id, "plan": "p-1", "entry": { "version": 1, "event": "from-the-future" } });
    put_next_record(&world, "{\"version\":1,\"ite", 0);
    put_next_record(&world, &json!({ "version": 2, "id": id }).to_string(), 0);
    put_next_record(&world, &json!({ "version": 1, "id": id, "items": [newer_entry] }).to_string(), 0);
    // An editor's byte-order mark and line ends are no damage.
    put_next_record(&world, &format!("\u{feff}{{\r\n\"version\": 1,\r\n\"id\": \"{id}\"\r\n}}\r\n"), 0);
    put_next_record(&world, &json!({ "version": 1, "id": id }).to_string(), 17 << 20);
    world.bucket().mutate("bucket", json!({ "put": { "key": "team/log/0-notes.txt", "text": "hello" } }));

    let laptop = world.machine("laptop");
    assert_eq!(laptop.run("journal -o json").success().json()["unreadable"], 4);
    laptop.run("doctor").success().stdout_has("4 records");
    laptop.run(AGAIN).success();
    assert_eq!(plans(&world.machine("third")).len(), 2);
}

#[test]
#[ignore = "slow"]
fn a_damaged_checkpoint_is_rebuilt_and_an_expired_log_loses_no_state() {
    let world = team(OUTDATED);
    let ci = ci(&world);
    ci.run(ROLL).success();
    world.bucket().mutate("bucket", json!({ "put": { "key": "team/checkpoint-v1.json", "text": "{" } }));
    assert_eq!(plans(&world.machine("laptop")).len(), 1);
    world.machine("laptop").run(AGAIN).success();

    world.bucket().mutate("bucket", json!({ "delete": "team/log/" }));
    assert_eq!(plans(&ci).len(), 2);
    ci.run(AGAIN).success();
    let listed = world.machine("third").run("plans -o json").json();
    assert_eq!((listed["plans"].as_array().unwrap().len(), &listed["team"]["unreadable"]), (3, &json!(0)));
}

#[test]
#[ignore = "slow"]
fn what_a_killed_process_left_is_in_a_checkpoint_before_the_log_expires() {
    let (world, _ci, running) = super::pacing();
    running.kill();
    world.bucket().mutate("bucket", json!({ "clock_offset": 2 * 24 * 3600 }));
    world.machine("laptop").run("plans").success();
    world.bucket().mutate("bucket", json!({ "delete": "team/log/" }));
    assert_eq!(plans(&world.machine("third"))[0]["state"], "interrupted");
}

#[test]
#[ignore = "slow"]
fn a_long_log_is_archived_in_order_and_costs_a_new_machine_no_more_requests() {
    let world = team(&OUTDATED.replace("size = 4", "size = 20"));
    let (ci, bucket) = (ci(&world), world.bucket());
    let requests_to_start = || {
        let laptop = world.machine("laptop");
        laptop.configure_team("time_scale = 0.1");
        let count = || bucket.counters()["bucket"]["requests"].as_u64().unwrap();
        let before = count();
        laptop.run("plans").success();
        count() - before
    };
    ci.run(ROLL).success();
    let at_first = requests_to_start();
    for _ in 0..4 {
        ci.run(AGAIN).success();
    }
    assert!(objects(&world).keys().any(|key| key.starts_with("team/history/")));
    assert!(requests_to_start() <= at_first + 1);
    let local = std::fs::read_to_string(ci.state_dir().join("journal.jsonl")).unwrap();
    let local: Vec<Value> = local.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(journal(&world.machine("third")), local);
}

#[test]
fn a_journal_from_before_the_team_is_uploaded_once_even_from_a_copy() {
    let world = World::new(OUTDATED).without_stalls();
    let gate = world.fault(When::write().nth(2), crate::support::Effect::HoldAfter);
    let running = world.spawn(ROLL);
    gate.wait_for_hits(1);
    running.kill();
    gate.discard();
    let before = journal(&world);

    let world = world.with_team();
    let (copy, laptop) = (world.machine("copy"), world.machine("laptop"));
    copy.write("state/journal.jsonl", std::fs::read(world.state_dir().join("journal.jsonl")).unwrap());
    world.run("plans").success();
    assert_eq!(journal(&laptop), before);
    laptop.run("resume --yes").success();
    assert_eq!(super::replacements(&world, "web"), [1; 4]);

    for machine in [&copy, &world] {
        machine.run("plans").success().never_says("rolltop resume");
    }
    let objects = objects(&world);
    let segments = objects.iter().filter(|(key, _)| key.starts_with("team/history/"));
    assert_eq!(segments.map(|(_, text)| text.lines().count()).sum::<usize>(), before.len());
    assert!(!objects.values().any(|text| text.contains(TOKEN)));
}

#[test]
#[ignore = "slow"]
fn one_state_folder_keeps_two_teams_apart() {
    let world = team(OUTDATED);
    world.run(ROLL).success();
    let other = |command| world.command(command).env("ROLLTOP_TEAM_URL", "s3://rolltop-sim/other").output();
    assert_eq!(other("journal -o json").json()["entries"], json!([]));
    assert_eq!(other("plans -o json").json()["plans"], json!([]));
}

/// Edits the log's record that has an entry of this kind, and removes the checkpoint so that it is read.
fn edit_record(world: &World, event: &str, edit: impl FnOnce(&mut Value)) {
    let wanted = format!(r#""event":"{event}""#);
    let (key, text) = objects(world)
        .into_iter()
        .find(|(key, text)| key.starts_with("team/log/") && text.contains(&wanted))
        .unwrap();
    let mut record: Value = serde_json::from_str(&text).unwrap();
    edit(&mut record);
    world.bucket().mutate("bucket", json!({ "put": { "key": key, "text": record.to_string() } }));
    world.bucket().mutate("bucket", json!({ "delete": "team/checkpoint" }));
}

#[test]
#[ignore = "slow"]
fn edited_steps_that_leave_the_request_or_hide_a_batch_are_not_resumed() {
    for (set, complaint) in [("victim", "not part of the request"), ("web", "does more than it says")] {
        let world = team(&format!("{OUTDATED}\n[[azure.set]]\nname = 'victim'"));
        let gate = world.fault(When::write().nth(1), crate::support::Effect::HoldAfter);
        let ci = super::with_short_leases(ci(&world));
        let running = ci.spawn(ROLL);
        gate.wait_for_hits(1);
        running.kill();
        gate.discard();
        edit_record(&world, "turn-began", |record| {
            let steps = record["items"].as_array_mut().unwrap().iter_mut();
            for step in steps.filter_map(|item| item.pointer_mut("/entry/steps")?.as_array_mut()).flatten() {
                let (parent, _) = step["resource"].as_str().unwrap().rsplit_once('/').unwrap();
                step["resource"] = format!("{parent}/{set}").into();
                step.as_object_mut().unwrap().remove("disrupts");
            }
        });
        let laptop = world.machine("laptop");
        super::wait_for_state(&laptop, "interrupted");
        laptop.run("resume --yes").refused_by("changed").says(complaint);
        assert_eq!(world.writes().len(), 1);
    }
}

#[test]
#[ignore = "slow"]
fn a_live_plan_keeps_its_group_even_if_its_first_record_is_unreadable() {
    let (world, _ci, running) = super::pacing();
    edit_record(&world, "planned", |record| record["version"] = json!(2));
    let laptop = world.machine("laptop");
    assert_eq!(plans(&laptop)[0]["state"], "running");
    laptop.run(ROLL).refused_by("busy");
    running.kill();
}
