//! What follows a deploy that failed, and a deploy whose first wave is empty.

use super::{assert_runs, newest_plan};
use crate::support::World;

fn fleet() -> World {
    World::new(
        "speed = 500
        gcp.group = [
          { name = 'g0', size = 0, template = 'web-1' },
          { name = 'g1', size = 2, template = 'web-1', boot = '5s', policy = 'proactive' },
          { name = 'g2', size = 2, template = 'web-1', boot = '5s' },
        ]
        gcp.template = [{ name = 'web-9' }]",
    )
    .without_stalls()
}

const DEPLOY: &str = "repoint g1 g2 --to web-9 --roll --canary 1 --waves 1,rest --yes --confirm 2";

#[test]
#[ignore = "slow"]
fn undoing_a_retry_also_reverts_what_the_first_attempt_saved() {
    let world = fleet();
    world.run(&format!("{DEPLOY} --verify false")).exits(3);
    world.command(DEPLOY).arg("--verify").arg("test $ROLLTOP_WAVE != 3").output().exits(3);
    assert_runs(&world, "g2", "web-9");
    world.run("rollback --plan last --yes").success();
    assert_runs(&world, "g1", "web-1");
    assert_runs(&world, "g2", "web-1");
}

#[test]
#[ignore = "slow"]
fn repeating_a_deploy_that_finished_inherits_nothing() {
    let world = fleet();
    world.run(DEPLOY).success();
    world.run(&format!("{DEPLOY} --verify false")).exits(3).never_says("--plan");
}

#[test]
#[ignore = "slow"]
fn after_a_failed_canary_the_messages_lead_to_its_rollback() {
    let world = fleet();
    world.run(&format!("{DEPLOY} --verify false")).exits(3);
    let undo = format!("rollback --plan {}", newest_plan(&world)["id"].as_str().unwrap());
    world.run("wait g2").stderr_has("not yet restored").stderr_has(&undo);
    world.run(&format!("{undo} --yes")).success().stdout_has("never changed").never_says("not rolled back");
    world.run("wait g2").never_says("not yet restored");
}

#[test]
fn a_first_wave_with_no_instances_is_refused() {
    let world = fleet();
    for flags in ["--canary 1 --waves 1,rest", "--waves 1,rest"] {
        let deploy =
            |groups: &str| world.run(&format!("repoint {groups} --to web-9 --roll {flags} --dry-run"));
        deploy("g0 g2").exits(5).says("unsupported").says("first");
        deploy("g2 g0").success();
    }
    world.run("repoint g0 g2 --to web-9 --roll --canary 1 --dry-run").success();
    world
        .run("repoint g0 g2 --to web-9 --roll --canary 1 --waves 1,rest --yes --confirm 2")
        .refused_by("unsupported");
    world.assert_no_writes();
}
