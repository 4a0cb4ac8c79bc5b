//! Tests plans that cover several groups.

use serde_json::{Value, json};

use super::{fleet, template_of};
use crate::support::{Effect, When, World};

#[test]
fn groups_roll_one_at_a_time_and_the_first_failure_stops_the_rest() {
    let world = fleet();
    world.fault(When::write().path("/web-a"), Effect::FORBIDDEN);
    let output = world.run("repoint api=api-2 web-a web-b --to good --roll --yes").exits(1);
    let summary: Vec<_> = output.stdout.lines().collect();
    assert!(summary[0].starts_with("done") && summary[0].contains("api"), "{output}");
    assert!(summary[1].starts_with("failed") && summary[1].contains("web-a"), "{output}");
    assert_eq!(summary[2..], ["not started  web-b", "1 done, 1 failed, 1 not started"]);
    assert_eq!(
        ["api", "web-a", "web-b"].map(|group| template_of(&world, group)),
        ["api-2", "web-a-1", "web-b-1"]
    );
}

#[test]
fn a_batch_that_never_gets_healthy_exits_3() {
    let world = fleet();
    world.configure(super::STALL_QUICKLY);
    let report =
        world.run("repoint 'web-*' --to bad --roll --paced --yes --confirm 2 -o json").exits(3).json();
    let outcomes: Vec<_> =
        report["turns"].as_array().unwrap().iter().map(|group| &group["outcome"]).collect();
    assert_eq!(outcomes, ["trouble", "not-started"]);
    assert_eq!(template_of(&world, "web-b"), "web-b-1");

    world.run("wait web-a").exits(3).stdout_has("web-a  failed");
    assert_eq!(world.run("ack web-a --dry-run -o json").success().json()["acknowledged"], json!([]));
    assert_eq!(world.group("web-a")["phase"], "failed");
    world.run("ack web-a --reason seen").success();
    assert_ne!(world.group("web-a")["phase"], "failed");
}

#[test]
fn parallel_limits_how_many_groups_run_at_once() {
    let world = fleet();
    let held = world.fault(When::write(), Effect::HoldBefore);
    let roll = world.spawn("repoint '*' --to good --roll --parallel 2 --yes --confirm 3");
    held.wait_for_hits(2);
    assert!(world.requests(When::write().path("/web-b")).is_empty());
    held.clear();
    roll.finish().success().stdout_has("3 done");
}

#[test]
fn a_long_plan_ends_with_every_name_and_the_warnings() {
    let names = ["web-a", "web-b", "web-c", "web-d", "web-e"];
    let groups = names.map(|name| format!("{{ name = '{name}', size = 1 }}")).join(", ");
    let world = World::new(&format!("[gcp]\ngroup = [{groups}]\ntemplate = [{{ name = 'good' }}]"));
    world.configure("min_healthy = 0");
    let output = world.run("repoint 'web-*' --to good --roll --paced").exits(5);
    let (details, overview) = output.stderr.split_once("5 groups").unwrap();
    assert!(names.iter().all(|name| details.contains(&format!("{name}: {name}-1 -> good"))), "{output}");
    assert!(overview.contains(&names.join(", ")) && overview.contains("rolltop resume"), "{output}");
    world.assert_no_writes();
}

#[test]
fn nothing_to_do_is_success_and_needs_no_confirmation() {
    let world = fleet();
    for command in ["cancel '*'", "roll api", "repoint api=api-1", "recover api", "resume", "restore"] {
        world.run(command).success();
        assert_eq!(world.run(&format!("{command} -o json")).success().json()["wrote"], false, "{command}");
    }
    world.assert_no_writes();
}

#[test]
fn recovering_a_rollout_that_was_only_stopped_names_the_choices() {
    let world = super::rolling();
    world.run("cancel web --yes").success();
    world.run("recover web --yes").success().stdout_has("halted").stdout_has("`rolltop roll`");
    assert_eq!(world.writes().len(), 1);
}

#[test]
#[ignore = "slow"]
fn the_forty_group_deploy_goes_from_repoint_to_wait() {
    let world = World::built_in_at("deploy", 200).without_stalls();
    let groups = |world: &World| {
        let mut groups = world.run("status -o json").success().json()["groups"].as_array().unwrap().clone();
        groups.retain(|group| group["kind"] != "ocean-cluster");
        groups
    };
    let release = |group: &Value| match group["cloud"].as_str().unwrap() {
        "azure" => "2.0.0".to_owned(),
        "gcp" => format!("{}-2", group["name"].as_str().unwrap()),
        "spot" => "ami-0e5f6a7b".to_owned(),
        _ => "2".to_owned(),
    };
    let before = groups(&world);
    assert!(before.len() >= 40);
    let pairs: String =
        before.iter().map(|g| format!(" {}={}", g["id"].as_str().unwrap(), release(g))).collect();

    let mut gate = world.spawn(&format!("wait{pairs}"));
    gate.wait_for("waiting for");
    assert!(gate.is_running());
    let summary = format!("{} done", before.len());
    world.run(&format!("repoint{pairs} --roll --parallel 40 --yes")).success().stdout_has(&summary);
    gate.finish().success();

    for group in groups(&world) {
        assert_eq!(group["phase"], "settled", "{group}");
        assert!(group["target"].as_str().unwrap().ends_with(&release(&group)), "{group}");
    }
    assert_eq!(world.requests(When::write().cloud("spot").path("/roll")).len(), 3, "one roll a cluster");
}

#[test]
fn groups_share_one_lookup_of_their_template_and_the_check_before_a_write_makes_its_own() {
    let world = fleet();
    let lookups = || world.requests(When::read().path("/global/instanceTemplates/good")).len();
    world.run("repoint '*' --to good --roll --dry-run").success();
    assert_eq!(lookups(), 1);
    let held = world.fault(When::write(), Effect::HoldBefore);
    let _deploy = world.spawn("repoint '*' --to good --roll --yes --confirm 3");
    held.wait_for_hits(1);
    assert_eq!(lookups(), 3);
}
