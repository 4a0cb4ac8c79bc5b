//! Tests that a plan succeeds only when a fresh read proves it.

use serde_json::{Value, json};

use crate::support::{Effect, Signal, When, World, eventually};

/// Release 3.0.0 never gets healthy.
fn scale_sets(sets: &[&str]) -> World {
    let common = "versions = ['1.0.0', '2.0.0', '3.0.0'], bad = ['3.0.0'], batch_time = '5s'";
    let sets: Vec<_> = sets.iter().map(|set| format!("{{ {set}, {common} }}")).collect();
    World::new(&format!("speed = 500\nazure.set = [{}]", sets.join(", ")))
}

fn image(world: &World, set: &str) -> String {
    world.state()["azure"]["sets"][set]["image"].as_str().unwrap().to_owned()
}

fn outcomes(report: &Value) -> Vec<String> {
    let groups = report["turns"].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut outcomes: Vec<_> = groups
        .map(|group| format!("{} {}", text(&group["subjects"][0]["name"]), text(&group["outcome"])))
        .collect();
    outcomes.sort();
    outcomes
}

#[test]
#[ignore = "slow"]
fn a_failed_deploy_fails_again_and_reaches_no_further_group() {
    let world = scale_sets(&["name = 'web-a', size = 1", "name = 'web-b', size = 1"]);
    world.run("repoint web-a web-b --to 3.0.0 --roll --yes").exits(3);
    let writes = world.writes().len();
    for retry in ["web-a web-b", "web-b web-a", "web-a web-b --parallel 2", "web-a --no-wait"] {
        world.run(&format!("repoint {retry} --to 3.0.0 --roll --yes")).exits(3);
    }
    world.run("roll web-a --yes").exits(3);
    world.run("rollback web-a --to 3.0.0 --yes").exits(3);
    assert_eq!((world.writes().len(), image(&world, "web-b")), (writes, "1.0.0".into()));

    world.run("rollback web-a --yes").success();
    world.run("roll web-a web-b --yes").success();
    world.run("status --check").success();
}

#[test]
fn a_group_that_becomes_unhealthy_while_a_later_one_rolls_fails_the_plan() {
    let world = scale_sets(&["name = 'web-a', size = 1", "name = 'web-b', size = 1"]).without_stalls();
    let gate = world.fault(When::write().path("/web-b"), Effect::HoldBefore);
    let deploy = world.spawn("repoint web-a web-b --to 2.0.0 --roll --yes -o json");
    gate.wait_for_hits(1);
    world.mutate("azure", json!({ "set": "web-a", "action": "sicken", "instances": [0] }));
    gate.clear();
    assert_eq!(outcomes(&deploy.finish().exits(3).json()), ["web-a trouble", "web-b done"]);
}

#[test]
fn no_further_group_starts_while_a_running_one_has_an_unhealthy_new_member() {
    let world =
        scale_sets(&["name = 'bad', size = 2", "name = 'quick', size = 1", "name = 'next', size = 1"])
            .without_stalls();
    let gate = world.fault(When::write().path("/quick"), Effect::HoldBefore);
    let deploy = world.spawn("repoint bad=3.0.0 quick=2.0.0 next=2.0.0 --roll --parallel 2 --yes");
    eventually("the new instance is unhealthy", || world.group("bad")["members"]["unhealthy"] == 1);
    gate.clear();
    deploy.wait_for("next  waiting: ");
    assert!(deploy.so_far().stderr.lines().any(|line| line.contains("waiting: ") && line.contains("bad")));
    world.run("cancel bad --yes").success();
    deploy.finish().exits(3);
    assert_eq!((image(&world, "quick"), image(&world, "next")), ("2.0.0".into(), "1.0.0".into()));
}

#[test]
#[ignore = "slow"]
fn resuming_a_plan_that_had_failed_reports_every_group_and_fails() {
    let world = scale_sets(&["name = 'web-a', size = 1", "name = 'web-b', size = 1", "name = 'web-c'"])
        .without_stalls();
    let gate = world.fault(When::write().path("/web-b/manualupgrade"), Effect::HoldAfter);
    let held_write = world.fault(When::write().path("/web-a"), Effect::HoldBefore);
    let deploy = world.spawn("repoint 'web-*' --to 2.0.0 --roll --parallel 2 --yes --confirm 3");
    gate.wait_for_hits(1);
    held_write.wait_for_hits(1);
    world.mutate("azure", json!({ "set": "web-a", "action": "withdraw", "version": "2.0.0" }));
    held_write.clear();
    eventually("web-a has ended", || world.run("journal -o json").stdout.contains("turn-ended"));
    deploy.signal(Signal::TERM);
    deploy.finish().exits(130);
    gate.clear();

    let resumed = world.run("resume --yes -o json");
    assert!(matches!(resumed.code, Some(1 | 3)), "{resumed}");
    assert_eq!(outcomes(&resumed.json()), ["web-a failed", "web-b done", "web-c not-started"]);
    assert_eq!(world.run("handover -o json").json()["done"][0]["outcome"], "failed");
}

#[test]
fn a_rollback_returns_to_the_last_deployed_release_even_after_a_denied_rollback() {
    let world = scale_sets(&["name = 'web', size = 2"]);
    world.run("repoint web --to 2.0.0 --roll --yes").success();
    let denial = world.fault(When::write(), Effect::FORBIDDEN);
    world.run("rollback web --yes").exits(1);
    denial.clear();
    world.mutate("azure", json!({ "set": "web", "action": "repoint", "to": "3.0.0" }));
    world.run("rollback web --yes").success();
    assert_eq!(image(&world, "web"), "2.0.0");
}

#[test]
#[ignore = "slow"]
fn a_rollback_of_several_groups_skips_those_that_the_deploy_never_reached() {
    let world =
        scale_sets(&["name = 'web-a', size = 1", "name = 'web-b', size = 1", "name = 'web-c', size = 1"]);
    world.run("repoint web-c --to 2.0.0 --roll --yes").success();
    world.run("repoint web-a=2.0.0 web-b=3.0.0 web-c=3.0.0 --roll --yes").exits(3);
    for _ in 0..2 {
        let report = world.run("rollback 'web-*' --yes --confirm 3 -o json").success().json();
        assert_eq!(outcomes(&report), ["web-a done", "web-b done"]);
        assert_eq!(report["left_alone"][0]["name"], "web-c");
        assert_eq!(["web-a", "web-b", "web-c"].map(|set| image(&world, set)), ["1.0.0", "1.0.0", "2.0.0"]);
    }
}

#[test]
fn no_wait_starts_no_more_groups_than_parallel_allows() {
    let world = scale_sets(&["name = 'web-a', mode = 'rolling'", "name = 'web-b', mode = 'rolling'"]);
    let deploy = "repoint web-a web-b --to 2.0.0 --roll --no-wait --yes";
    world.run(deploy).exits(2).stderr_has("--parallel 2");
    world.assert_no_writes();
    world.run(&format!("{deploy} --parallel 2")).success();
}

#[test]
fn a_stall_that_a_roll_found_is_kept_for_the_next_check() {
    let world = World::new("speed = 500\ngcp.group = [{ name = 'web', to = 'web-2', boot = '1000h' }]");
    world.configure("stall_after = '10s'\ntime_scale = 1000");
    world.run("roll web --yes").exits(3);
    let world = world.without_stalls();
    assert_eq!(world.run("status --check -o json").exits(3).group("web")["phase"], "stalled");
}

#[test]
fn a_group_with_no_health_signal_passes_marked_unverified() {
    let world = scale_sets(&["name = 'blind', size = 1, health = 'none'", "name = 'web', size = 1"]);
    let report = world.run("repoint blind web --to 2.0.0 --roll --yes -o json").success().json();
    let unverified = |index: usize| report["turns"][index]["unverified"].clone();
    assert_eq!((unverified(0), unverified(1)), (json!(["health"]), json!([])));
    world.run("wait blind=2.0.0").success().stdout_has("unverified");
    let status = world.run("status --check -o json").success();
    assert_eq!(
        (&status.group("blind")["unverified"], &status.group("web")["unverified"]),
        (&json!(["health"]), &json!([]))
    );
}

#[test]
fn a_wrong_confirm_refuses_even_where_none_is_needed() {
    let world = scale_sets(&["name = 'web-a', size = 1", "name = 'web-b', size = 1"]);
    world.configure("guard = 'relaxed'");
    for flags in ["--to 2.0.0 --roll --yes", "--to 2.0.0 --yes", "--to 2.0.0 --dry-run", "--to 1.0.0 --yes"] {
        world.run(&format!("repoint 'web-*' {flags} --confirm 12")).exits(5);
    }
    world.run("repoint web-a --to 2.0.0 --yes --confirm web-b").exits(5);
    world.assert_no_writes();
    world.run("repoint web-a --to 2.0.0 --yes --confirm web-a").success();
    world.run("repoint 'web-*' --to 2.0.0 --yes --confirm 2").success();
}

#[test]
fn the_narrower_of_two_sources_decides_whether_a_group_may_be_changed() {
    let world = scale_sets(&["name = 'web', size = 1", "name = 'api', size = 1"]);
    let id = world.group("web")["id"].as_str().unwrap().to_owned();
    world.edit_config(|config| {
        let sources = config["source"].as_array_mut().unwrap();
        let mut narrow = sources[0].as_table().unwrap().clone();
        narrow
            .extend("name = 'frozen'\nguard = 'read-only'\nnames = ['web']".parse::<toml::Table>().unwrap());
        sources[0].as_table_mut().unwrap().insert("guard".into(), "relaxed".into());
        sources.push(narrow.into());
    });
    for target in ["web", "'*'", &id, "web --source azure"] {
        world.run(&format!("repoint {target} --to 2.0.0 --yes")).refused_by("read-only");
    }
    world.assert_no_writes();
    world.run("repoint api --source azure --to 2.0.0 --yes").success();
}

#[test]
fn an_argument_that_is_both_a_name_and_a_pair_is_an_error() {
    let world = World::new("aws.group = [{ name = 'web', size = 1 }, { name = 'web=2', size = 1 }]");
    world.run("repoint web=2 --to 2 --yes").exits(2);
    world.run("wait web=2").exits(2);
    world.assert_no_writes();
    world.run("repoint 'web?2' --to 2 --dry-run").success();
}

#[test]
fn a_release_that_only_wait_saw_succeed_is_where_a_rollback_goes() {
    let world = scale_sets(&["name = 'web', size = 1, mode = 'automatic'"]);
    world.run("status").success();
    world.mutate("azure", json!({ "set": "web", "action": "repoint", "to": "2.0.0" }));
    world.run("wait web=2.0.0").success();
    world.mutate("azure", json!({ "set": "web", "action": "repoint", "to": "3.0.0" }));
    let plan = world.run("rollback web --dry-run -o json").json();
    assert!(plan["steps"].to_string().contains("versions/2.0.0"), "{plan}");
}
