//! Every guard refuses by its id before any write, and gives way only where it may.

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
fn each_guard_refuses_by_its_id_and_says_whether_it_gives_way() {
    let world = World::new(&format!("{GUARDED}{ROLLING}"));
    let cases = [
        ("repoint web=good --roll", "busy", false),
        ("roll automatic", "unsupported", false),
        ("repoint eager=2.0.0", "starts-rollout", false),
        ("repoint aks-nodes=2.0.0", "owned", true),
        ("repoint pair=good --roll --paced --batch 100%", "capacity", true),
        ("repoint blind=good --roll", "no-health-signal", true),
    ];
    for (command, guard, gives_way) in cases {
        let refusal = world.run(&format!("{command} --yes -o json")).exits(5).says(&format!("  {guard}: "));
        let guards = &refusal.json()["guards"];
        assert_eq!((&guards[0]["id"], &guards[0]["overridable"]), (&json!(guard), &json!(gives_way)));
        let overridden = world.run(&format!("{command} --override {guard} --reason why --dry-run"));
        overridden.exits(if gives_way { 0 } else { 2 });
    }
    world.assert_no_writes();
}

#[test]
fn one_refused_group_holds_back_all_of_them() {
    let world = World::new(GUARDED);
    world.run("repoint pair blind --to good --roll --yes").exits(5).says("no-health-signal: blind");
    world.assert_no_writes();
}

#[test]
fn a_group_that_cannot_be_read_is_not_written() {
    let world = fleet();
    world.fault(When::read().path("listManagedInstances"), Effect::FORBIDDEN);
    let roll = "repoint api=good --roll --yes";
    world.run(roll).exits(5).says("unreadable: ").never_says("--override");
    world.run(&format!("{roll} --override unreadable --reason why")).exits(5);
    world.assert_no_writes();
}

#[test]
fn a_queued_roll_writes_only_when_the_rollout_ahead_has_ended() {
    let world = World::new(&format!("{ROLLING}\n[[gcp.template]]\nname = 'good'"));
    world.configure("stall_after = '1000h'");
    let queued = world.spawn("repoint web=good --roll --queue --yes");
    queued.wait_for("waiting: ");
    world.assert_no_writes();
    world.meddle("gcp", json!({ "group": "web", "boot": "1s" }));
    queued.finish().success();
    assert_eq!(template_of(&world, "web"), "good");
}

#[test]
fn a_cancel_goes_on_past_a_group_that_fails() {
    let world = World::new(&format!("{}{ROLLING}", ROLLING.replace("web", "api")));
    world.configure("stall_after = '1000h'");
    world.fault(When::write().path("/api"), Effect::FORBIDDEN);
    world.run("cancel '*' --yes").exits(1).says("1 done, 1 failed, 0 not started");
    assert_eq!(world.group("web")["phase"], "halted");
}

#[test]
fn only_a_cancel_can_be_sent_without_the_journal() {
    let world = rolling();
    world.write("state", "a file where the folder should be");
    world.run("rollback web --to web-1 --yes").exits(1);
    world.run("cancel web --yes").exits(1).says("--without-journal");
    world.assert_no_writes();
    world.run("cancel web --yes --without-journal").success();
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn a_narrowed_source_shows_and_writes_only_what_it_covers() {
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
    for (narrowing, expected) in cases {
        world.write("config.toml", &clean);
        world.configure(narrowing);
        let status = world.run("status -o json").success().json();
        let names: Vec<_> = status["groups"].as_array().unwrap().iter().map(|group| &group["name"]).collect();
        assert_eq!(names, expected, "{narrowing}");
    }
    world.run("repoint api=good --yes").exits(2).says("no group matches");
    world.run(&format!("repoint {API}=good --yes")).exits(5).says("narrowed to leave api out");
    world.assert_no_writes();
}

#[test]
fn an_id_does_not_get_past_a_read_only_source_by_way_of_a_laxer_one() {
    let world = fleet();
    world.configure("names = 'web-*'\nguard = 'relaxed'");
    world.edit_config(|config| {
        let sources = config["source"].as_array_mut().unwrap();
        let mut strict = sources[0].as_table().unwrap().clone();
        strict.extend("name = 'strict'\nnames = 'api'\nguard = 'read-only'".parse::<toml::Table>().unwrap());
        sources.push(strict.into());
    });
    world.run(&format!("repoint {API}=good --yes")).exits(5).says("strict (read-only)");
    world.assert_no_writes();
}
