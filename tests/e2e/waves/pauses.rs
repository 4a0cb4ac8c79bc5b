//! `pause`, and `resume` of a plan that is still running.

use super::{DEPLOY, fleet, holds, summary, updated, wait_for_state};
use crate::support::{Effect, When, World};

#[test]
fn a_pause_waits_for_the_write_in_flight_and_no_batch_follows_it() {
    let world = fleet();
    let first_batch = world.fault(When::write().path("/manualupgrade").nth(1), Effect::HoldBefore);
    let deploy = world.spawn(DEPLOY);
    first_batch.wait_for_hits(1);
    let mut pause = world.spawn("pause");
    wait_for_state(&world, "paused");
    assert!(pause.is_running());
    first_batch.clear();
    pause.finish().success();
    deploy.wait_for("paused by");
    assert_eq!(
        (summary(&world).as_str(), updated(&world)),
        ("paused 1/1: started waiting waiting", [1, 0, 0])
    );
    assert_eq!(holds(&world), ["rolling paused", "settled paused", "settled paused"]);

    world.run("promote --yes").exits(2);
    world.run("resume").exits(5);
    world.run("resume --yes").success();
    deploy.finish().success();
    assert_eq!(updated(&world), [2, 2, 2]);
}

#[test]
fn a_pause_says_that_the_clouds_rollout_goes_on_and_a_cancel_ends_it() {
    let scenario = "gcp.group = [{ name = 'web', size = 2, boot = '100h', to = 'web-2' }]
                    gcp.template = [{ name = 'web-2' }]";
    let world = World::new(scenario).without_stalls();
    let roll = world.spawn("roll web --batch 1 --yes");
    world.wait_for_requests(When::write(), 1);
    world.run("pause").success().stdout_has("goes on");
    world.run("cancel web --yes").success();
    roll.finish().exits(3);
}
