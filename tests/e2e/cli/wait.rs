//! Tests `wait` and `status --check` as gates in CI.

use serde_json::json;

use super::{API, fleet, rolling};
use crate::support::{Effect, Signal, When, World, eventually};

#[test]
fn without_a_reference_it_passes_and_warns() {
    let output = fleet().run("wait 'web-*'").success().stderr_has("warning: ").stderr_has("web-a, web-b");
    assert_eq!(output.stdout.lines().count(), 2, "one line for each change: {output}");
}

#[test]
fn with_a_reference_it_waits_until_the_deploy_has_finished() {
    let world = fleet();
    let gate = world.spawn("wait api=api-2 -o json");
    gate.wait_for("\"waiting_for\":\"");
    world.run("repoint api=api-2 --yes").success();
    gate.wait_for("\"phase\":\"pending\"");
    world.run("roll api --yes").success();

    let lines = gate.finish().success().never_says("warning: ").json_lines();
    let [.., settled, result] = lines.as_slice() else { panic!("{lines:?}") };
    assert_eq!((&settled["phase"], &settled["members"]["on_target"]), (&json!("settled"), &json!(2)));
    assert_eq!((&result["event"], &result["outcome"]), (&json!("result"), &json!("settled")));
    assert!(lines.iter().all(|line| line["version"] == 1));
}

#[test]
#[ignore = "slow"]
fn an_old_failure_is_ignored_when_waiting_for_a_new_deploy() {
    let failed = "name = 'web'\nmode = 'rolling'\nimage = '2.0.0'\nprevious = '1.0.0'\nbad = ['2.0.0']\nupgrade = 'faulted'";
    let world = World::new(&format!("[[azure.set]]\n{failed}\nupgraded = 1"));
    world.run("wait web").exits(3).stdout_has("web  failed");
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
    gate.finish().exits(3).stdout_has("web  halted");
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
        .stderr_has("  api ")
        .stderr_has("pending")
        .stderr_has("  web-a ")
        .stderr_has("web-a-2");
}

#[test]
fn a_cloud_that_cannot_be_read_keeps_it_waiting() {
    let world = fleet();
    let outage = world.fault(When::any(), Effect::FORBIDDEN);
    let mut gate = world.spawn(&format!("wait {API}"));
    gate.wait_for("api  unknown  ");
    assert!(gate.is_running());
    outage.clear();
    gate.finish().success().stdout_has("api  settled");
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
    let world = rolling();
    world.run("status --check").success().stdout_has("rolling");
    world.configure(super::STALL_QUICKLY);
    eventually("the stall is seen", || world.run("status --check").code == Some(3));
    world.run("status").success().stdout_has("stalled");
    world.run("wait web").exits(3).stdout_has("web  stalled");
}
