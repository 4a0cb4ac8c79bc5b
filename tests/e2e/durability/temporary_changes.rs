use serde_json::json;

use super::{kill_at, replacements};
use crate::support::{Effect, When, World, eventually};

const AUTOMATIC: &str = "speed = 500\nazure.set = [{ name = 'web', size = 2, mode = 'automatic' }]";
/// Its writes: Manual mode with the image, two batches, and Automatic mode again.
const PACED: &str = "repoint web --to 2.0.0 --roll --paced --batch 1 --yes";

fn mode(world: &World) -> String {
    world.state()["azure"]["sets"]["web"]["mode"].as_str().unwrap().to_lowercase()
}

fn unrestored(world: &World) -> usize {
    world.run("handover -o json").success().json()["unrestored"].as_array().unwrap().len()
}

/// A world in which `web` is left in Manual mode, with one instance still to roll.
fn left_in_manual_mode() -> World {
    let world = World::new(AUTOMATIC).without_stalls();
    kill_at(&world, When::write().path("manualupgrade").nth(2), Effect::HoldBefore, PACED);
    world.run("resume --discard").success();
    assert_eq!((mode(&world).as_str(), unrestored(&world)), ("manual", 1));
    world
}

#[test]
#[ignore = "slow"]
fn a_killed_plans_temporary_change_is_shown_until_it_is_restored() {
    let world = left_in_manual_mode();
    world.run("status").stderr_has("upgrade mode").stderr_has("rolltop restore");
    // Automatic mode would take the outdated instance down unguarded.
    world.run("restore --yes").refused_by("starts-rollout");
    world.run("roll web --yes").success();
    world.run("restore web --yes").success();
    assert_eq!(
        (mode(&world).as_str(), replacements(&world), unrestored(&world)),
        ("automatic", vec![1, 1], 0)
    );
}

#[test]
fn a_temporary_change_can_be_kept() {
    let world = left_in_manual_mode();
    let writes = world.writes().len();
    world.run("restore --keep").success();
    world.run("restore --yes").success();
    assert_eq!((world.writes().len(), unrestored(&world)), (writes, 0));
}

#[test]
fn a_setting_that_someone_else_put_back_needs_no_write() {
    let world = left_in_manual_mode();
    world.mutate("azure", json!({ "set": "web", "action": "mode", "to": "automatic" }));
    eventually("Azure has moved the last instance", || world.group("web")["phase"] == "settled");
    let writes = world.writes().len();
    eventually("it is no longer shown", || unrestored(&world) == 0);
    world.run("restore --yes").success();
    assert_eq!(world.writes().len(), writes);
}

#[test]
fn a_rejected_write_leaves_no_temporary_change() {
    let world = World::new(AUTOMATIC).without_stalls();
    world.fault(When::write(), Effect::FORBIDDEN);
    world.run(PACED).exits(1);
    assert_eq!((world.writes().len(), unrestored(&world)), (1, 0));
}

#[test]
fn no_wait_names_the_temporary_change_that_it_leaves() {
    let world = World::new("gcp.group = [{ name = 'web', to = 'web-2', boot = '50h' }]").without_stalls();
    world.run("roll web --batch 1 --no-wait --yes").success().says("rolltop restore");
    world.run("restore --yes").refused_by("busy");
}

#[test]
fn a_kill_while_tidying_up_after_a_failure_does_not_let_resume_start_the_rest() {
    let world = World::new(
        r#"
        speed = 500
        gcp.template = [{ name = "web-2" }, { name = "api-2" }]
        gcp.group = [{ name = "web", boot = "50h" }, { name = "api" }]
        "#,
    )
    .without_stalls();
    let groups = || world.state()["gcp"]["groups"].clone();
    let before = groups();
    let running = world.spawn("repoint web=web-2 api=api-2 --roll --batch 2 --yes");
    running.wait_for("VMs updated");
    let tidying = world.fault(When::write(), Effect::HoldBefore);
    world.mutate("gcp", json!({ "group": "web", "patch": { "updatePolicy": { "type": "OPPORTUNISTIC" } } }));
    tidying.wait_for_hits(1);
    running.kill();
    tidying.discard();

    world.run("resume --yes").exits(3);
    world.run("restore --yes").success();
    assert_eq!((&groups()["api"], &groups()["web"]["policy"]), (&before["api"], &before["web"]["policy"]));
}
