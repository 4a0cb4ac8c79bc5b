//! `stored.jsonl` is a journal in format 1, with every event in it and plans left unfinished on every cloud.
//! Every later release must read it. Never change its lines: if these tests fail, the format has been broken.

use serde_json::Value;

use super::entries;
use crate::support::World;

fn stored(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/e2e/durability/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Whether `now` has all that `then` had. It may have more.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn every_field_is_still_read_even_among_lines_from_the_future() {
    let world = World::empty();
    world.write("state/journal.jsonl", stored("stored.jsonl"));
    let then = entries(&world);
    let head = r#""at":"2030-01-01T00:00:00Z","plan":"p-0","operator":"o""#;
    let future = format!("{{\"version\":1,{head},\"event\":\"new\"}}\n{{\"version\":2,{head}}}\n");
    let with_new_fields = stored("stored.jsonl").replace(r#"{"version":1,"#, r#"{"version":1,"new":[1],"#);
    world.write("state/journal.jsonl", future + &with_new_fields);

    let document = world.run("journal -o json").success().json();
    let now = document["entries"].as_array().unwrap();
    assert_eq!((now.len(), &document["unreadable"]), (then.len(), &2.into()));
    for (now, then) in now.iter().zip(&then) {
        assert!(keeps(now, then), "{then}\nis now\n{now}");
    }
}

#[test]
#[ignore = "slow"]
fn its_unfinished_plans_can_still_be_finished() {
    let world = World::new(&stored("stored.toml")).without_stalls();
    world.write("state/journal.jsonl", stored("stored.jsonl"));
    let agenda = || world.run("handover -o json").success().json();
    let unfinished = agenda()["unfinished"].as_array().unwrap().clone();
    assert_eq!(unfinished.len(), 7);
    for plan in &unfinished {
        let [id, name] = [&plan["id"], &plan["remaining"][0]].map(|text| text.as_str().unwrap());
        world.run(&format!("resume {id} --yes --confirm {name}")).success();
    }
    assert_eq!(["unfinished", "unrestored"].map(|list| agenda()[list].to_string()), ["[]", "[]"]);

    let state = world.state();
    for (path, expected) in [
        ("/azure/sets/automatic/instances/1/version", "2.0.0"),
        ("/azure/sets/rolling/instances/1/version", "2.0.0"),
        ("/gcp/groups/platform/members/1/template", "new"),
        ("/gcp/groups/paced/members/1/template", "new"),
        ("/spot/clusters/main/groups/nodes/image", "ami-22222222"),
        ("/aws/groups/asg/version", "2"),
    ] {
        assert_eq!(state.pointer(path), Some(&expected.into()), "{path} of {state:#}");
    }
    assert!(state["azure"]["sets"]["doomed"].is_null() && state["gcp"]["templates"]["holder-1"].is_null());
}
