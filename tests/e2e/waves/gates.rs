//! Bakes and verify commands: what fails them, and what starts them again.

use super::{DEPLOY, fleet, holds, plan, plan_id, sicken, summary, updated, wait_for_state};
use crate::support::{Effect, Signal, When, eventually};

#[test]
fn a_failing_command_fails_the_plan_and_so_does_its_retry() {
    let world = fleet();
    let command = format!("{DEPLOY} --waves 1 --verify 'echo slow >&2; exit 7'");
    let output = world.run(&command).exits(3).stderr_has("slow\n");
    assert!(output.stderr.trim_end().ends_with(&format!("rollback --plan {}", plan_id(&world))), "{output}");
    assert_eq!(summary(&world), "failed 1/2: done waiting waiting");
    // There is nothing left to update here, and the command must still be asked.
    world.run("repoint a --to 2.0.0 --roll --verify 'exit 7' --yes").exits(3);
    assert_eq!(updated(&world), [2, 0, 0]);
}

#[test]
fn a_bake_fails_on_a_member_of_an_earlier_wave_and_promote_ends_only_one() {
    let world = fleet();
    let deploy =
        world.spawn(&format!("{DEPLOY} --waves 1,1 --bake 1000h --verify 'echo $ROLLTOP_WAVE >> seen'"));
    wait_for_state(&world, "baking 1/3");
    assert_eq!(holds(&world), ["settled baking", "settled baking", "settled baking"]);
    world.run("promote").exits(5);
    world.run("promote --yes --read-only").refused_by("read-only");
    world.run("promote --yes --confirm 7").exits(5);
    world.run("promote --dry-run").success();
    assert_eq!(summary(&world), "baking 1/3: done waiting waiting");
    world.run("promote --yes").success();
    wait_for_state(&world, "baking 2/3");
    sicken(&world, "a");
    deploy.finish().exits(3).stderr_has("rollback --plan");
    assert_eq!((summary(&world).as_str(), updated(&world)), ("failed 2/3: failed done waiting", [2, 2, 0]));
    assert_eq!(std::fs::read_to_string(world.path("seen")).unwrap(), "1\n");
}

#[test]
fn harm_in_the_middle_of_a_wave_stops_its_next_batch_or_group() {
    for (batch, state, moved) in [(1, "started", 1), (2, "done", 2)] {
        let world = fleet();
        let write = world.fault(When::write().path("/b/manualupgrade").nth(batch), Effect::HoldBefore);
        let deploy = world.spawn(&format!("{DEPLOY} --waves 1"));
        write.wait_for_hits(1);
        assert_eq!(holds(&world), ["settled -", "rolling -", "settled queued"]);
        sicken(&world, "a");
        write.clear();
        deploy.finish().exits(3);
        assert_eq!(summary(&world), format!("failed 2/2: failed {state} waiting"));
        assert_eq!(updated(&world), [2, moved, 0]);
    }
}

#[test]
fn an_interrupted_command_is_killed_and_runs_again_on_resume() {
    let world = fleet();
    let script = "echo $$ >> seen; [ -e pass ] || exec /bin/sleep 60";
    let runs = || std::fs::read_to_string(world.path("seen")).unwrap_or_default();
    let deploy = world.command("repoint a --to 2.0.0 --roll --batch 1 --yes --verify").arg(script).spawn();
    eventually("the command runs", || runs().ends_with('\n'));
    deploy.signal(Signal::TERM);
    deploy.finish().exits(130).stderr_has("rolltop resume");
    let pid = rustix::process::Pid::from_raw(runs().trim().parse().unwrap()).unwrap();
    let is_zombie = || {
        std::fs::read_to_string(format!("/proc/{}/stat", runs().trim())).is_ok_and(|it| it.contains(") Z"))
    };
    eventually("the command has ended", || rustix::process::test_kill_process(pid).is_err() || is_zombie());
    assert_eq!(summary(&world), "interrupted 1/1: done");
    world.write("pass", "");
    world.run("resume --yes").success();
    assert_eq!((summary(&world).as_str(), runs().lines().count()), ("done 1/1: done", 2));
}

#[test]
#[ignore = "slow"]
fn a_killed_bake_starts_again_and_can_be_promoted_with_no_process() {
    let world = fleet();
    let deploy = world.spawn(&format!("{DEPLOY} --waves 1 --bake 1000h"));
    wait_for_state(&world, "baking 1/2");
    deploy.kill();
    assert_eq!(summary(&world), "interrupted 1/2: done waiting waiting");
    let resumed = world.spawn("resume --yes");
    wait_for_state(&world, "baking 1/2");
    resumed.kill();
    let promoted = world.spawn("promote --yes");
    wait_for_state(&world, "baking 2/2");
    assert_eq!(plan(&world)["gate"], "bake");
    world.run("promote --yes").success();
    promoted.finish().success();
    assert_eq!(updated(&world), [2, 2, 2]);
}

#[test]
fn a_canary_that_fails_its_command_stays_failed_until_a_retry_proves_it() {
    let world = fleet();
    let deploy = |check| format!("{DEPLOY} --canary 1 --waves 1 --hold --detach --verify {check}");
    world.run(&deploy("false")).exits(3);
    assert_eq!(holds(&world), ["failed -", "settled -", "settled -"]);
    world.run("status --check").exits(3);
    world.run(&deploy("true")).success();
    assert_eq!((holds(&world)[0].as_str(), updated(&world)), ("pending awaiting-promotion", [1, 0, 0]));
}
