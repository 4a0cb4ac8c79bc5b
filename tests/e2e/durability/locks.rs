use super::{OUTDATED, events, replacements};
use crate::support::{Effect, Running, Signal, When, World, eventually};

/// A paced roll that has sent its first batch, which takes hours.
fn pacing() -> (World, Running) {
    let world = World::new(&OUTDATED.replace("5s", "10h")).without_stalls();
    let running = world.spawn("roll web --batch 1 --yes");
    world.wait_for_requests(When::write(), 1);
    (world, running)
}

#[test]
#[ignore = "slow"]
fn a_second_rolltop_sees_a_paced_roll_cannot_start_another_and_can_cancel_it() {
    let (world, running) = pacing();
    assert_eq!(world.group("web")["phase"], "rolling");
    world.run("roll web --yes").refused_by("busy");
    world.run("repoint web --to 1.0.0 --yes").refused_by("busy");
    world.run("cancel web --yes --read-only").refused_by("read-only");

    world.run("cancel web --yes").success();
    running.finish().exits(3).says("cancel");
    assert_eq!(world.writes().len(), 1);
    assert_eq!(world.group("web")["phase"], "halted");
    world.run("status").never_says("rolltop resume");
    world.run("ack web").success();
    assert_eq!(world.group("web")["phase"], "pending");
}

#[test]
fn a_lock_ends_with_its_process() {
    let (world, running) = pacing();
    running.kill();
    assert_eq!(world.group("web")["phase"], "halted");
    world.run("repoint web --to 1.0.0 --dry-run").never_says("busy");
}

#[test]
fn a_queued_roll_waits_for_another_rolltop_and_replaces_nobody_twice() {
    let world = World::new(OUTDATED).without_stalls();
    let gate = world.fault(When::write().nth(2), Effect::HoldBefore);
    let first = world.spawn("roll web --batch 1 --yes");
    gate.wait_for_hits(1);
    let second = world.spawn("roll web --batch 2 --queue --yes");
    second.wait_for("queued behind");
    gate.clear();
    first.finish().success();
    second.finish().success();
    assert_eq!((replacements(&world), world.writes().len()), (vec![1; 4], 4));
}

#[test]
fn a_rollback_takes_over_from_a_paced_roll() {
    let world = World::new(&format!("{OUTDATED}\nbad = ['2.0.0']")).without_stalls();
    let running = world.spawn("roll web --batch 1 --yes");
    world.wait_for_requests(When::write(), 1);
    world.run("rollback web --to 1.0.0 --yes").success().stderr_has("on-call");
    running.finish().exits(3).says("rollback");
    let web = world.group("web");
    assert_eq!((web["phase"].as_str(), web["members"]["healthy"].as_u64()), (Some("settled"), Some(4)));
}

#[test]
fn of_rolls_that_start_together_one_runs_at_a_time() {
    for (flag, loser) in [("", 5), ("--queue", 0)] {
        let world = World::new(OUTDATED).without_stalls();
        // Both are past their last check before either can take the lock.
        world.write("state/journal.lock", "");
        let lock = std::fs::File::open(world.state_dir().join("journal.lock")).unwrap();
        lock.lock().unwrap();
        let gate = world.fault(When::write(), Effect::HoldBefore);
        let mut both = [(); 2].map(|()| world.spawn(&format!("roll web --batch 1 --yes {flag}")));
        let claims = || std::fs::read_dir(world.state_dir().join("running")).map_or(0, Iterator::count);
        eventually("both wait for the journal", || claims() == 2);
        lock.unlock().unwrap();
        eventually("one gives way", || {
            both.iter_mut().any(|one| !one.is_running() || one.so_far().stderr.contains("queued behind"))
        });
        gate.clear();
        let mut codes = both.map(|running| running.finish().code);
        codes.sort();
        assert_eq!((codes, world.writes().len()), ([Some(0), Some(loser)], 4));
    }
}

#[test]
fn a_cancel_also_stops_the_rollout_that_a_write_on_the_wire_begins() {
    let world =
        World::new("azure.set = [{ name = 'web', mode = 'rolling', batch_time = '50h' }]").without_stalls();
    let gate = world.fault(When::write().nth(1), Effect::HoldBefore);
    let running = world.spawn("repoint web --to 2.0.0 --roll --yes");
    gate.wait_for_hits(1);
    let cancel = world.spawn("cancel web --yes");
    cancel.wait_for("is stopping");
    gate.clear();
    running.finish().exits(3);
    world.wait_for_requests(When::write().path("/cancel"), 1);
    world.mutate("azure", serde_json::json!({ "set": "web", "action": "release" }));
    cancel.finish().success();
    assert_eq!(events(&world, "stop-requested").len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_suspended_roll_is_stalled_and_a_rollback_takes_over_from_it() {
    let world = World::new(&format!("{OUTDATED}\nbad = ['2.0.0']")).without_stalls();
    let running = world.command("roll web --batch 1 --yes").spawn_in_own_group();
    eventually("the write is answered", || !events(&world, "answered").is_empty());
    eventually("the instance is sick", || world.group("web")["members"]["unhealthy"] == 1);
    running.signal(Signal::STOP);
    world.configure("stall_after = '10m'");
    eventually("it is stalled", || world.group("web")["phase"] == "stalled");
    eventually("its process is named", || world.run("resume --yes").code == Some(3));

    world.configure("stall_after = '100h'");
    world.run("rollback web --to 1.0.0 --yes").success();
    let writes = world.writes().len();
    running.signal(Signal::CONT);
    running.finish().exits(3);
    assert_eq!((world.writes().len(), &world.group("web")["phase"]), (writes, &"settled".into()));
}
