//! `wait` and `status --check` as gates in CI.

use serde_json::json;

use super::{API, ROLLING, fleet, rolling};
use crate::support::{Effect, Signal, When, World, eventually};

#[test]
fn with_nothing_to_know_the_deploy_by_it_passes_and_warns() {
    let output = fleet().run("wait 'web-*'").success().says("saw no rollout of web-a, web-b");
    assert_eq!(output.stdout.lines().count(), 2, "a line a change: {output}");
}

#[test]
fn a_reference_holds_it_until_the_deploy_has_been_and_gone() {
    let world = fleet();
    let gate = world.spawn("wait api=api-2 -o json");
    gate.wait_for("api-2 to be its saved target");
    world.run("repoint api=api-2 --yes").success();
    gate.wait_for("\"phase\":\"pending\"");
    world.run("roll api --yes").success();

    let lines = gate.finish().success().never_says("saw no rollout").json_lines();
    let [.., settled, result] = lines.as_slice() else { panic!("{lines:?}") };
    assert_eq!((&settled["phase"], &settled["members"]["on_target"]), (&json!("settled"), &json!(2)));
    assert_eq!((&result["event"], &result["outcome"]), (&json!("result"), &json!("settled")));
    assert!(lines.iter().all(|line| line["version"] == 1));
}

#[test]
fn yesterday_s_failure_fails_only_a_wait_that_awaits_nothing() {
    let failed = "name = 'web'\nmode = 'rolling'\nimage = '2.0.0'\nprevious = '1.0.0'\nbad = ['2.0.0']\nupgrade = 'faulted'";
    let world = World::new(&format!("[[azure.set]]\n{failed}\nupgraded = 1"));
    world.run("wait web").exits(3).says("web is failed");
    world.run("wait web=2.0.0").exits(3);

    let gates = [world.spawn("wait web --to 1.0.0"), world.spawn("wait web --new")];
    for gate in &gates {
        gate.wait_for("waiting for");
    }
    world.run("rollback web --yes").success();
    for gate in gates {
        gate.finish().success();
    }
}

#[test]
fn a_cancel_from_elsewhere_fails_it() {
    let world = rolling();
    let gate = world.spawn("wait web=web-2");
    gate.wait_for("rolling");
    world.run("cancel web --yes").success();
    gate.finish().exits(3).says("web is halted");
}

#[test]
fn a_timeout_names_each_group_and_what_it_was_waiting_for() {
    let world = fleet();
    world.run("repoint api=api-2 --yes").success();
    // A loaded machine may not have read both in the first second.
    let tries = [1, 4, 12, 40].iter().map(|s| world.run(&format!("wait api web-a=web-a-2 --timeout {s}s")));
    let mut timed_out = tries.map(|output| output.exits(4));
    timed_out
        .find(|output| output.stdout.lines().count() == 2)
        .unwrap()
        .says("api is pending")
        .says("waiting for its members")
        .says("waiting for web-a-2 to be its saved target");
}

#[test]
fn a_cloud_that_cannot_be_read_keeps_it_waiting() {
    let world = fleet();
    let outage = world.fault(When::any(), Effect::FORBIDDEN);
    let mut gate = world.spawn(&format!("wait {API}"));
    gate.wait_for("api  unknown  ");
    assert!(gate.is_running());
    outage.clear();
    gate.finish().success().says("api  settled");
}

#[test]
fn a_group_that_does_not_exist_is_a_usage_error() {
    fleet().run(&format!("wait {API}x")).exits(2);
}

#[test]
fn a_signal_ends_it() {
    let world = rolling();
    let gate = world.spawn("wait web");
    gate.wait_for("rolling").signal(Signal::TERM);
    gate.finish().exits(130);
}

#[test]
fn status_check_sees_a_stall_across_separate_runs() {
    let world = World::new(ROLLING);
    world.configure("stall_after = '1000h'");
    world.run("status --check").success().says("rolling");
    world.configure("stall_after = '30s'\ntime_scale = 1000");
    eventually("the stall is seen", || world.run("status --check").code == Some(3));
    world.run("status").success().says("stalled");
    world.run("wait web").exits(3).says("web is stalled");
}
