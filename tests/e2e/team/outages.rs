//! The bucket is down before, during and after a plan.

use serde_json::json;

use super::{OUTDATED, ROLL, ci, logged, pacing, plans, replacements, team, with_short_leases};
use crate::support::{Effect, Fault, When, World};

const ROLLING: &str = "azure.set = [{ name = 'web', mode = 'rolling', batch_time = '50h' }]";

fn outage(world: &World) -> Fault {
    world.bucket().fault(When::any(), Effect::Canned { status: 503, body: String::new(), headers: [].into() })
}

#[test]
#[ignore = "slow"]
fn while_the_bucket_is_down_reads_go_on_and_a_plan_needs_an_override() {
    let world = team(OUTDATED);
    let (laptop, down) = (world.machine("laptop"), outage(&world));
    laptop.run("status").success().stderr_has("unreachable");
    laptop.run(ROLL).refused_by("team-unreachable");
    // A job that cannot see the plan must not pass for one that had nothing to do.
    for command in ["resume --yes", "promote --yes", "pause"] {
        laptop.run(command).refused_by("team-unreachable");
    }
    world.assert_no_writes();
    laptop
        .run(&format!("{ROLL} --override team-unreachable --reason 'the store is down'"))
        .success()
        .says("lacks");

    down.clear();
    for _ in 0..2 {
        laptop.run("plans").never_says("unreachable").never_says("lacks");
    }
    assert_eq!(["planned", "sending", "ended"].map(|event| logged(&world, event).len()), [1, 4, 1]);
    assert_eq!(plans(&world.machine("third"))[0]["state"], "done");
}

#[test]
#[ignore = "slow"]
fn a_cancel_does_not_wait_for_a_bucket_that_hangs() {
    let world = team(ROLLING);
    let laptop = world.machine("laptop");
    ci(&world).run("repoint web --to 2.0.0 --roll --no-wait --yes").success();
    let hang = world.bucket().fault(When::any(), Effect::HoldBefore);
    let cancel = laptop.spawn("cancel web --yes");
    world.wait_for_requests(When::write().path("/cancel"), 1);
    // It went out before the first call to the bucket had failed.
    cancel.wait_for("has not answered yet");
    world.mutate("azure", json!({ "set": "web", "action": "release" }));
    cancel.finish().success();
    hang.discard();
    laptop.run("journal").success();
    assert_eq!(logged(&world, "sending").len(), 2);
}

#[test]
#[ignore = "slow"]
fn a_cancel_waits_for_a_slow_bucket_when_only_that_can_stop_the_roll() {
    let (world, _ci, running) = pacing();
    world.bucket().fault(When::read().path("list-type"), Effect::Delay { millis: 1500 });
    world.machine("laptop").run("cancel web --yes").success();
    running.finish().exits(3);
}

#[test]
#[ignore = "slow"]
fn a_cancel_that_cannot_reach_the_machine_that_paces_the_roll_says_so_and_arrives_later() {
    let (world, _ci, running) = pacing();
    let laptop = world.machine("laptop");
    laptop.run("plans").success();
    // Only a process that is starting lists the log.
    let down = world.bucket().fault(When::read().path("list-type"), Effect::SERVER_ERROR);
    laptop.run("cancel web --yes").exits(3).says("cannot be told to stop");
    down.clear();
    laptop.run("plans").success();
    running.finish().exits(3).says("cancel");
}

#[test]
#[ignore = "slow"]
fn a_cancel_on_the_same_machine_needs_no_bucket() {
    let (world, ci, running) = pacing();
    outage(&world);
    ci.run("cancel web --yes").success();
    running.finish().exits(3).says("cancel");
}

#[test]
#[ignore = "slow"]
fn a_rollback_only_warns_and_stops_the_other_plan_once_the_bucket_is_back() {
    let world = team(&format!("{OUTDATED}\nbad = ['2.0.0']"));
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    ci.configure_team("time_scale = 1");
    let running = ci.spawn(ROLL);
    super::wait_for_entry(&world, "answered");
    laptop.run("plans").success();
    running.kill();
    let down = outage(&world);
    laptop.run("rollback web --to 1.0.0 --yes").success().says("team-unreachable");
    down.clear();
    laptop.run("plans").success();
    let states: Vec<_> = plans(&world.machine("third")).iter().map(|plan| plan["state"].clone()).collect();
    assert_eq!(states, ["done", "stopped"]);
}

#[test]
#[ignore = "slow"]
fn a_plan_waits_out_a_short_outage_and_stops_in_a_long_one() {
    for is_long in [false, true] {
        let world = team(OUTDATED);
        let ci = if is_long { with_short_leases(ci(&world)) } else { ci(&world) };
        let gate = world.fault(When::write().nth(1), Effect::HoldAfter);
        let running = ci.spawn(ROLL);
        gate.wait_for_hits(1);
        let down = outage(&world);
        gate.clear();
        running.wait_for("paused until");
        let running = if is_long {
            running.finish().exits(1).says("lease").says("rolltop resume");
            None
        } else {
            Some(running)
        };
        assert_eq!(world.writes().len(), 1);
        down.clear();
        running.unwrap_or_else(|| ci.spawn("resume --yes")).finish().success();
        assert_eq!((replacements(&world, "web"), world.writes().len()), (vec![1; 4], 4));
        assert_eq!((logged(&world, "answered").len(), &plans(&world)[0]["state"]), (4, &json!("done")));
    }
}

#[test]
#[ignore = "slow"]
fn an_end_whose_upload_got_no_reply_is_not_uploaded_twice() {
    let world = team(OUTDATED);
    let ci = ci(&world);
    let stored = world.bucket().fault(When::write().body(r#""event":"ended""#), Effect::HoldAfter);
    let running = ci.spawn(ROLL);
    stored.wait_for_hits(1);
    let down = outage(&world);
    stored.discard();
    running.finish().success().says("lacks");
    down.clear();
    // Others move the log on so far that this machine starts again from the checkpoint.
    for _ in 0..3 {
        world.machine("laptop").run("roll web --include-current --batch 1 --yes").success();
    }
    ci.run("plans").success().never_says("lacks");
    assert_eq!(logged(&world, "ended").len(), 4);
}

#[test]
#[ignore = "slow"]
fn what_a_replaced_run_uploads_late_does_not_move_the_plan_back() {
    let world = team(OUTDATED);
    let (ci, laptop) = (with_short_leases(ci(&world)), world.machine("laptop"));
    let gate = world.fault(When::write().nth(1), Effect::HoldAfter);
    let running = ci.spawn(ROLL);
    gate.wait_for_hits(1);
    let down = outage(&world);
    gate.clear();
    running.finish().exits(1);
    down.clear();

    super::wait_for_state(&laptop, "interrupted");
    let gate = world.fault(When::write().nth(2), Effect::HoldAfter);
    let resumed = laptop.spawn("resume --yes");
    gate.wait_for_hits(1);
    resumed.kill();
    gate.discard();
    ci.run("plans").success().never_says("lacks");
    laptop.run("resume --yes").success();
    assert_eq!((replacements(&world, "web"), world.writes().len()), (vec![1; 4], 4));
}

#[test]
#[ignore = "slow"]
fn a_rollback_that_may_not_write_to_the_bucket_names_the_plan_that_it_cannot_stop() {
    let (world, _ci, running) = pacing();
    world.bucket().fault(When::write().body("laptop"), Effect::canned(403, ""));
    let laptop = world.machine("laptop");
    let rollback = laptop.spawn("rollback web --to 1.0.0 --yes");
    rollback.wait_for("cannot be told to stop");
    rollback.kill();
    running.kill();
}

#[test]
#[ignore = "slow"]
fn a_console_does_not_show_another_machines_plan_as_current_while_the_bucket_is_down() {
    let (world, _ci, _running) = pacing();
    let laptop = world.machine("laptop");
    let terminal = laptop.terminal("");
    terminal.wait_for("roll web");
    let down = outage(&world);
    terminal.wait_for("as last read");
    down.clear();
    terminal.wait_for_no("as last read").wait_for("roll web");
}
