//! Locks between machines: races, and holders that are killed, frozen or wrong about the time.

use serde_json::json;

use super::{
    JOB_URL, OUTDATED, ROLL, ci, logged, pacing, plans, replacements, team, wait_for_entry, wait_for_state,
    with_short_leases,
};
use crate::support::{Effect, Running, Signal, When, World, eventually};

#[test]
fn another_machine_sees_a_paced_roll_cannot_start_another_and_can_cancel_it() {
    let (world, _ci, running) = pacing();
    let laptop = world.machine("laptop");
    assert_eq!(laptop.group("web")["phase"], "rolling");
    laptop.run("roll web --yes").refused_by("busy").says("ci on ci").says(JOB_URL);
    laptop.run("plans").stdout_has("ci on ci").stdout_has(JOB_URL);
    laptop.run("cancel web --yes").success();
    running.finish().exits(3).says("laptop's cancel");
    assert_eq!((world.writes().len(), &laptop.group("web")["phase"]), (1, &json!("halted")));
}

#[test]
#[ignore = "slow"]
fn of_ten_machines_that_race_for_a_group_exactly_one_writes() {
    let world = team(OUTDATED);
    world.configure_team("time_scale = 1");
    let machines: Vec<_> = (0..10).map(|number| world.machine(&format!("runner-{number}"))).collect();
    // All have passed every check before any can take the lease.
    let start = world.bucket().fault(When::write().path("probe"), Effect::HoldBefore);
    let gate = world.fault(When::write(), Effect::HoldBefore);
    let mut racing: Vec<_> = machines.iter().map(|machine| machine.spawn(ROLL)).collect();
    // A request to the bucket times out, so a slow machine must not be waited for too long.
    let began = std::time::Instant::now();
    eventually("they wait for the bucket", || {
        start.hits() == 10 || start.hits() > 1 && began.elapsed().as_secs() > 2
    });
    start.clear();
    eventually("nine give way", || {
        racing.iter_mut().map(Running::is_running).filter(|runs| *runs).count() == 1
    });
    gate.clear();
    let (won, lost): (Vec<_>, Vec<_>) =
        racing.into_iter().map(Running::finish).partition(|it| it.code == Some(0));
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|output| drop(output.refused_by("busy")));
    assert_eq!((replacements(&world, "web"), world.writes().len()), (vec![1; 4], 4));
    assert_eq!(logged(&world, "planned").len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_killed_holder_keeps_its_group_until_its_lease_lapses() {
    let world = team(OUTDATED);
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    ci.configure_team("time_scale = 1");
    let gate = world.fault(When::write().nth(2), Effect::HoldBefore);
    let running = ci.spawn(ROLL);
    gate.wait_for_hits(1);
    running.kill();
    gate.discard();
    let id = plans(&laptop)[0]["id"].as_str().unwrap().to_owned();
    laptop.run(ROLL).refused_by("busy");
    laptop.run(&format!("resume {id} --yes")).exits(2).says("lease");

    world.bucket().mutate("bucket", json!({ "clock_offset": 61 }));
    assert_eq!(plans(&laptop)[0]["state"], "interrupted");
    laptop.run("resume --yes").success();
    assert_eq!(replacements(&world, "web"), [1; 4]);
}

/// Suspends a roll after its first write.
fn frozen(world: &World, holder: &World) -> Running {
    let gate = world.fault(When::write().nth(1), Effect::HoldAfter);
    let running = holder.command(ROLL).spawn_in_own_group();
    gate.wait_for_hits(1);
    running.signal(Signal::STOP);
    gate.clear();
    running
}

#[test]
#[ignore = "slow"]
fn a_holder_that_wakes_after_its_lease_sends_nothing_more() {
    for is_resumed_meanwhile in [false, true] {
        let world = team(OUTDATED);
        let (ci, laptop) = (with_short_leases(ci(&world)), world.machine("laptop"));
        let running = frozen(&world, &ci);
        wait_for_state(&laptop, "interrupted");
        if is_resumed_meanwhile {
            laptop.run("resume --yes").success();
        }
        let writes = world.writes().len();
        running.signal(Signal::CONT);
        running.finish().exits(1).says("lease");
        assert_eq!(world.writes().len(), writes);
        laptop.run("resume --yes").success();
        assert_eq!((replacements(&world, "web"), &plans(&ci)[0]["state"]), (vec![1; 4], &json!("done")));
    }
}

#[test]
#[ignore = "slow"]
fn a_holder_that_is_frozen_between_the_record_and_the_write_does_not_send_it() {
    let world = team(OUTDATED);
    let ci = with_short_leases(ci(&world));
    let gate = world.bucket().fault(When::write().body(r#""event":"sending""#), Effect::HoldAfter);
    let running = ci.command(ROLL).spawn_in_own_group();
    gate.wait_for_hits(1);
    running.signal(Signal::STOP);
    gate.clear();
    wait_for_state(&world.machine("laptop"), "interrupted");
    running.signal(Signal::CONT);
    running.finish().exits(1);
    world.assert_no_writes();
}

#[test]
#[ignore = "slow"]
fn a_rollback_takes_over_from_a_frozen_holder_without_waiting_for_its_lease() {
    let world = team(&format!("{OUTDATED}\nbad = ['2.0.0']"));
    let ci = ci(&world);
    ci.configure_team("time_scale = 1");
    let running = ci.command(ROLL).spawn_in_own_group();
    wait_for_entry(&world, "answered");
    running.signal(Signal::STOP);
    world.machine("laptop").run("rollback web --to 1.0.0 --yes").success().says("took over");
    let writes = world.writes().len();
    running.signal(Signal::CONT);
    running.finish().exits(3);
    assert_eq!(world.writes().len(), writes);
}

#[test]
#[ignore = "slow"]
fn a_lease_holds_and_lapses_alike_when_the_machines_clocks_are_ten_minutes_out() {
    for offset in [600, -600] {
        let world = team(&OUTDATED.replace("5s", "10h"));
        world.bucket().mutate("bucket", json!({ "clock_offset": offset }));
        let (ci, laptop) = (with_short_leases(ci(&world)), world.machine("laptop"));
        let running = ci.spawn(ROLL);
        // That is more renewals than one lease lasts.
        world.bucket().wait_for_requests(When::write().body("renewed"), 9);
        laptop.run(ROLL).refused_by("busy");
        running.kill();
        wait_for_state(&laptop, "interrupted");
    }
}

#[test]
#[ignore = "slow"]
fn a_holder_whose_lease_is_wrongly_thought_lapsed_still_sends_nothing_more() {
    let world = team(OUTDATED);
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    ci.configure_team("time_scale = 1");
    let running = frozen(&world, &ci);
    // By its own clock, the holder has most of a minute left.
    world.bucket().mutate("bucket", json!({ "clock_offset": 600 }));
    let gate = world.fault(When::write().nth(2), Effect::HoldAfter);
    let resumed = laptop.spawn("resume --yes");
    gate.wait_for_hits(1);
    running.signal(Signal::CONT);
    running.finish().exits(1).says("lease");
    gate.clear();
    resumed.finish().success();
    assert_eq!((replacements(&world, "web"), world.writes().len()), (vec![1; 4], 4));
}

#[test]
fn a_lost_reply_to_any_conditional_write_changes_nothing() {
    let world = team(OUTDATED);
    let lost = world.bucket().fault(When::write().path("/log/"), Effect::DropReply);
    ci(&world).run(ROLL).success().never_says("lacks");
    assert!(lost.hits() > 4);
    let counts = ["planned", "sending", "step-ended", "ended"].map(|event| logged(&world, event).len());
    assert_eq!((counts[0], counts[1], counts[3], world.writes().len()), (1, 4, 1, 4), "{counts:?}");
}
