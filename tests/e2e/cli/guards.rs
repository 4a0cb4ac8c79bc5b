//! Tests that each guard refuses before any write, and that only some can be overridden.

use serde_json::json;

use super::{API, ROLLING, fleet, rolling, template_of};
use crate::support::{Effect, When, World};

const GUARDED: &str = r#"
[azure]
set = [
  { name = "automatic", mode = "automatic", image = "2.0.0", previous = "1.0.0", upgraded = 0 },
  { name = "eager", mode = "rolling" },
  { name = "aks-nodes", owner = "aks" },
]

[[gcp.group]]
name = "blind"
health_check = false

[[gcp.group]]
name = "pair"
size = 2

[[gcp.template]]
name = "good"
"#;

#[test]
#[ignore = "slow"]
fn each_guard_refuses_by_its_id_and_says_whether_it_can_be_overridden() {
    let world = World::new(&format!("{GUARDED}{ROLLING}"));
    let cases = [
        ("repoint web=good --roll", "busy", false),
        ("roll automatic", "unsupported", false),
        ("repoint eager=2.0.0", "starts-rollout", false),
        ("repoint aks-nodes=2.0.0", "owned", true),
        ("repoint pair=good --roll --paced --batch 100%", "capacity", true),
        ("repoint blind=good --roll", "no-health-signal", true),
    ];
    for (command, guard, is_overridable) in cases {
        let refused = world.run(&format!("{command} --yes -o json")).refused_by(guard);
        let guards = &refused.json()["guards"];
        assert_eq!((&guards[0]["id"], &guards[0]["overridable"]), (&json!(guard), &json!(is_overridable)));
        let overridden = world.run(&format!("{command} --override {guard} --reason why --dry-run"));
        overridden.exits(if is_overridable { 0 } else { 2 });
    }
    world.assert_no_writes();
}

#[test]
fn a_refusal_names_the_flag_that_avoids_it() {
    let world = World::new(&format!("{GUARDED}{ROLLING}"));
    for (command, guard, flag) in [
        ("repoint web=good --roll", "busy", "--queue"),
        ("repoint eager=2.0.0", "starts-rollout", "--roll"),
        ("repoint pair=good --roll --paced --batch 100%", "capacity", "--batch"),
    ] {
        let output = world.run(&format!("{command} --dry-run -o json")).refused_by(guard).stderr_has(flag);
        assert!(output.json()["guards"][0]["message"].as_str().unwrap().contains(flag), "{output}");
    }
}

#[test]
fn one_refused_group_blocks_the_whole_plan() {
    let world = World::new(GUARDED);
    world
        .run("repoint pair blind --to good --roll --yes")
        .refused_by("no-health-signal")
        .stderr_has(": blind");
    world.assert_no_writes();
}

#[test]
fn a_group_that_cannot_be_read_is_not_written() {
    let world = fleet();
    world.fault(When::read().path("listManagedInstances"), Effect::FORBIDDEN);
    let roll = "repoint api=good --roll --yes";
    world.run(roll).refused_by("unreadable").never_says("--override");
    world.run(&format!("{roll} --override unreadable --reason why")).exits(5);
    world.assert_no_writes();
}

#[test]
fn a_queued_roll_writes_only_when_the_rollout_ahead_has_ended() {
    let world = World::new(&format!("{ROLLING}\n[[gcp.template]]\nname = 'good'")).without_stalls();
    let queued = world.spawn("repoint web=good --roll --queue --yes");
    queued.wait_for("waiting: ");
    world.assert_no_writes();
    world.mutate("gcp", json!({ "group": "web", "boot": "1s" }));
    queued.finish().success();
    assert_eq!(template_of(&world, "web"), "good");
}

#[test]
fn a_cancel_goes_on_past_a_group_that_fails() {
    let world = World::new(&format!("{}{ROLLING}", ROLLING.replace("web", "api"))).without_stalls();
    world.fault(When::write().path("/api"), Effect::FORBIDDEN);
    world.run("cancel '*' --yes").exits(1).stdout_has("1 done").stdout_has("1 failed");
    assert_eq!(world.group("web")["phase"], "halted");
}

#[test]
fn only_a_cancel_can_be_sent_without_the_journal() {
    let world = rolling();
    world.write("state", "a file where the folder should be");
    world.run("rollback web --to web-1 --yes").exits(1);
    world.run("cancel web --yes").exits(1).stderr_has("--without-journal");
    world.assert_no_writes();
    world.run("cancel web --yes --without-journal").success();
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn a_filtered_source_shows_and_writes_only_matching_groups() {
    let world = World::new(&format!(
        "{}\n[[spot.cluster]]\nname = 'prod'\ngroups = [{{ name = 'nodes' }}]\n[[spot.cluster]]\nname = 'test'",
        super::FLEET.replace("name = \"web-b\",", "name = \"web-b\", location = \"us-east1-b\","),
    ));
    let clean = std::fs::read_to_string(world.config_path()).unwrap();
    let cases = [
        ("clusters = 'PROD'", vec!["nodes", "prod"]),
        ("regions = 'us-east1'", vec!["web-b"]),
        ("names = ['web-*']", vec!["web-a", "web-b"]),
    ];
    for (filter, expected) in cases {
        world.write("config.toml", &clean);
        world.configure(filter);
        let status = world.run("status -o json").success().json();
        let names: Vec<_> = status["groups"].as_array().unwrap().iter().map(|group| &group["name"]).collect();
        assert_eq!(names, expected, "{filter}");
    }
    world.run("repoint api=good --yes").exits(2).stderr_has("api");
    world.run(&format!("repoint {API}=good --yes")).refused_by("read-only").stderr_has("api");
    world.assert_no_writes();
}

#[test]
fn an_id_cannot_bypass_a_read_only_source_through_a_relaxed_one() {
    let world = fleet();
    world.configure("names = 'web-*'\nguard = 'relaxed'");
    world.edit_config(|config| {
        let sources = config["source"].as_array_mut().unwrap();
        let mut strict = sources[0].as_table().unwrap().clone();
        strict.extend("name = 'strict'\nnames = 'api'\nguard = 'read-only'".parse::<toml::Table>().unwrap());
        sources.push(strict.into());
    });
    world.run(&format!("repoint {API}=good --yes")).refused_by("read-only").stderr_has("strict (read-only)");
    world.assert_no_writes();
}
