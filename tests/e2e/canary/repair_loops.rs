//! A canary that serves between two repairs has not passed. A loop of the old version must not hold up its fix.

use serde_json::json;

use super::{assert_runs, share};
use crate::support::{Effect, When, World, eventually, finding_ids};

fn gcp(template: &str) -> World {
    let scenario = format!(
        "speed = 200
        gcp.template = [{{ name = 'leaky', fails_after = '10m' }}, {{ name = 'good' }}]
        gcp.group = [{{ name = 'web', template = '{template}', size = 3, boot = '2s', initial_delay = '20s' }}]"
    );
    World::new(&scenario).without_stalls()
}

/// Stops the simulator's clock at a moment when the group is in a loop and every member is healthy.
fn pause_between_repairs(world: &World, finding: &str) {
    let is_between = || {
        let web = world.group("web");
        finding_ids(&web).contains(&finding) && web["members"]["healthy"] == 3
    };
    eventually("the group is between two repairs", || {
        world.http("POST", "/_sim/clock", json!({}));
        is_between() && {
            world.http("POST", "/_sim/clock", json!({ "pause_after": "0s" }));
            is_between()
        }
    });
}

#[test]
#[ignore = "slow"]
fn a_canary_in_an_autohealing_loop_is_not_promoted() {
    let world = gcp("good");
    world.run("repoint web --to leaky --roll --canary 1 --hold --detach --yes").success();
    pause_between_repairs(&world, "gcp-autoheal-loop");
    let earlier = world.writes().len();
    world.run("promote --yes").exits(3).stderr_has("repair loop");
    assert_eq!((world.writes().len(), share(&world, "web", "leaky")), (earlier, (1, 3)));
}

#[test]
#[ignore = "slow"]
fn an_autohealing_loop_of_the_old_vms_does_not_fail_their_fix() {
    let world = gcp("leaky");
    eventually("the group loops", || finding_ids(&world.group("web")).contains(&"gcp-autoheal-loop"));
    world.run("repoint web --to good --roll --canary 1 --hold --detach --yes").success();
    eventually("the rest loops", || finding_ids(&world.group("web")).contains(&"gcp-autoheal-loop"));
    world.run("resume --yes").success();
    world.run("promote --yes").success();
    assert_runs(&world, "web", "good");
}

fn target_health() -> When {
    When::any().body("DescribeTargetHealth")
}

fn aws(keys: &str) -> World {
    let group = "name = 'web', size = 3, grace = 0, replace_unhealthy = true, unhealthy_after = '10m'";
    World::new(&format!("speed = 100\naws.group = [{{ {group}, {keys} }}]")).without_stalls()
}

#[test]
#[ignore = "slow"]
fn a_canary_in_a_replacement_loop_is_not_promoted() {
    let world = aws("bad = [2]");
    // Each bad instance passes its health check until it fails.
    world.fault(target_health(), Effect::replace(">initial<", ">healthy<"));
    world.run("repoint web --to 2 --roll --canary 1 --hold --detach --yes").success();
    pause_between_repairs(&world, "aws-replacement-loop");
    let earlier = world.writes().len();
    world.run("promote --yes").exits(3).stderr_has("repair loop");
    assert_eq!(world.writes().len(), earlier);
}

#[test]
#[ignore = "slow"]
fn a_replacement_loop_of_the_old_version_does_not_fail_its_fix() {
    let world = aws("bad = [1], age = '62m'");
    world.fault(target_health(), Effect::replace(">initial<", ">healthy<"));
    assert!(finding_ids(&world.group("web")).contains(&"aws-replacement-loop"));
    world.run("repoint web --to 2 --roll --canary 1 --hold --detach --yes").success();
    world.run("promote --dry-run").success();
    eventually("the loop has replaced the rest", || share(&world, "web", "2") == (3, 3));
    world.run("promote --yes").success();
    assert_runs(&world, "web", "2");
}

#[test]
#[ignore = "slow"]
fn an_instance_that_fails_and_leaves_during_a_read_is_not_healthy() {
    let world = aws("bad = [1], age = '5m'");
    let gate = world.fault(target_health(), Effect::HoldBefore);
    let status = world.spawn("status web -o json");
    gate.wait_for_hits(1);
    world.http("POST", "/_sim/clock", json!({ "pause_after": "6m" }));
    gate.clear();
    let web = status.finish().success().group("web");
    assert!(web["phase"] != "settled" && web["members"]["healthy"] == 0, "{web}");
}
