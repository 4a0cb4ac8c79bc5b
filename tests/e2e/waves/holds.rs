//! Holds: they outlive their process, keep their groups, and end only by `promote`.

use serde_json::json;

use super::{DEPLOY, fleet, holds, plan_id, sicken, summary, updated, wait_for_state};
use crate::support::{Effect, When, World, eventually};

/// A canary of one instance of `a`, with no process.
fn held() -> World {
    let world = fleet();
    world
        .run(&format!("{DEPLOY} --canary 1 --waves 1 --hold --detach"))
        .success()
        .stderr_has("rolltop promote");
    world
}

#[test]
fn a_detached_hold_keeps_its_groups_until_each_promote() {
    let world = held();
    let held = "awaiting-promotion";
    assert_eq!(holds(&world), ["pending", "settled", "settled"].map(|phase| format!("{phase} {held}")));
    world.run("status --check").success().never_says("resume");
    world.run("roll a --yes").refused_by("busy");
    world.run("resume --yes").success().stderr_has("rolltop promote");
    assert_eq!(summary(&world), "awaiting-promotion 1/3: started waiting waiting");
    assert_eq!(updated(&world), [1, 0, 0]);

    world.run("promote").exits(5);
    assert_eq!(world.run("promote --yes -o json").success().json()["held_after_wave"], 2);
    assert_eq!(updated(&world), [2, 0, 0]);
    world.run("repoint a --to 1.0.0 --yes").refused_by("busy");
    world.run("promote --yes").success();
    assert_eq!((summary(&world).as_str(), updated(&world)), ("done 3/3: done done done", [2, 2, 2]));
    assert_eq!(holds(&world), ["settled -"; 3]);
}

#[test]
fn a_canary_that_sickens_while_held_fails_the_promote() {
    let world = held();
    let writes = world.writes().len();
    sicken(&world, "a");
    world.run("promote --yes").exits(3).stderr_has("rollback --plan");
    assert_eq!(
        (summary(&world).as_str(), world.writes().len()),
        ("failed 1/3: failed waiting waiting", writes)
    );
}

#[test]
fn a_promote_does_not_undo_a_revert_made_while_held() {
    let world = held();
    let writes = world.writes().len();
    world.mutate("azure", json!({ "set": "a", "action": "repoint", "to": "1.0.0" }));
    world.run("promote --yes").exits(3);
    assert_eq!(world.writes().len(), writes);
}

#[test]
fn a_cancel_of_any_group_stops_a_held_plan() {
    let world = held();
    let id = plan_id(&world);
    world.run("cancel c --yes").success();
    assert_eq!(world.run(&format!("plans {id} -o json")).json()["plans"][0]["state"], "stopped");
    world.run("promote --yes").exits(2);
    assert_eq!((holds(&world)[0].as_str(), updated(&world)), ("pending -", [1, 0, 0]));
}

#[test]
fn a_rollback_of_a_finished_group_stops_the_process_that_waits() {
    let world = fleet();
    let deploy = world.spawn(&format!("{DEPLOY} --waves 1 --hold"));
    wait_for_state(&world, "awaiting-promotion");
    let id = plan_id(&world);
    world.run("rollback a --batch 1 --yes").success();
    deploy.finish().exits(3);
    assert_eq!(world.run(&format!("plans {id} -o json")).json()["plans"][0]["state"], "stopped");
    assert_eq!(updated(&world), [0, 0, 0]);
}

#[test]
#[ignore = "slow"]
fn two_promotes_at_once_start_one_wave() {
    for has_process in [true, false] {
        let world = fleet();
        let deploy = world.spawn(&format!("{DEPLOY} --waves 1,1 --hold"));
        wait_for_state(&world, "awaiting-promotion 1/3");
        let deploy = has_process.then_some(deploy);
        // The wave is kept from ending, so that a slow promote cannot arrive at the next hold.
        let write = world.fault(When::write(), Effect::HoldBefore);
        let mut promotes = [world.spawn("promote --yes"), world.spawn("promote --yes")];
        write.wait_for_hits(1);
        let still_running = usize::from(!has_process);
        eventually("a promote has lost", || {
            promotes.iter_mut().map(|it| usize::from(it.is_running())).sum::<usize>() == still_running
        });
        write.clear();
        let codes = promotes.map(|promote| promote.finish().code);
        assert!(codes.contains(&Some(0)), "{codes:?}");
        wait_for_state(&world, "awaiting-promotion 2/3");
        assert_eq!((updated(&world), world.writes().len()), ([2, 2, 0], 6));
        drop(deploy);
    }
}

#[test]
#[ignore = "slow"]
fn a_promote_on_a_terminal_asks_only_for_y() {
    let world = fleet();
    let deploy = world.spawn(&format!("{DEPLOY} --waves 2 --hold"));
    wait_for_state(&world, "awaiting-promotion");
    let mut terminal = world.terminal("promote");
    terminal.wait_for("[y/N]").send("y");
    assert_eq!(terminal.finish(), 0);
    deploy.finish().success();
    assert_eq!(updated(&world), [2, 2, 2]);
}

#[test]
fn a_held_canary_is_not_reported_as_forgotten() {
    let scenario = "speed = 500
        gcp.group = [{ name = 'web', size = 2, boot = '5s', policy = 'proactive' }]
        gcp.template = [{ name = 'web-2' }]";
    let world = World::new(scenario).without_stalls();
    let deploy = "repoint web --to web-2 --roll --batch 1 --canary 1 --hold --detach --yes";
    world.run(deploy).success();
    let findings = || world.run("status web -o json").success().group("web")["findings"].clone();
    assert_eq!(findings(), json!([]));
    world.run("handover").success().never_says("rolltop restore");
    world.run("cancel web --yes").success();
    assert_eq!(findings()[0]["id"], "gcp-saved-not-rolling");
    world.run("status web").stderr_has("rolltop restore");
}

#[test]
fn a_canary_that_waits_for_its_check_is_queued_and_not_reported_as_forgotten() {
    let scenario = "speed = 500
        gcp.group = [{ name = 'web', size = 2, boot = '5s' }]
        gcp.template = [{ name = 'web-2' }]";
    let world = World::new(scenario).without_stalls();
    let (began, gate) = (world.path("began"), world.path("gate"));
    let check = format!(": > {}; until [ -e {} ]; do /bin/sleep 0.05; done", began.display(), gate.display());
    let deploy =
        world.spawn(&format!("repoint web --to web-2 --roll --batch 1 --canary 1 --verify '{check}' --yes"));
    eventually("the check", || began.exists());
    let group = world.run("status web -o json").success().group("web");
    assert_eq!((&group["hold"], &group["findings"]), (&json!("queued"), &json!([])));
    world.write("gate", "");
    deploy.finish().success();
}
