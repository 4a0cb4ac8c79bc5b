//! What one machine learns or decides, as another sees it.

use serde_json::json;

use super::{JOB_URL, OUTDATED, ROLL, ci, pacing, team};
use crate::support::{Effect, When};

#[test]
fn a_machine_rolls_back_to_the_target_that_only_another_saw_healthy() {
    let world = team("speed = 500\nazure.set = [{ name = 'web', size = 2, batch_time = '5s' }]");
    let deployer = world.machine("terraform");
    deployer.edit_config(|config| drop(config.remove("team")));
    ci(&world).run("status").success();
    deployer.run("repoint web --to 2.0.0 --roll --yes").success();

    world.machine("laptop").run("rollback web --yes").success().says("seen settled");
    assert_eq!(world.state()["azure"]["sets"]["web"]["image"], "1.0.0");
}

#[test]
#[ignore = "slow"]
fn an_acknowledgement_reaches_every_machine_also_after_an_outage() {
    let (world, ci, running) = pacing();
    ci.run("cancel web --yes").success();
    running.finish().exits(3);
    let laptop = world.machine("laptop");
    assert_eq!(laptop.group("web")["phase"], "halted");
    let down = world.bucket().fault(When::any(), Effect::SERVER_ERROR);
    laptop.run("ack web").success();
    down.clear();
    laptop.run("plans").success();
    assert_eq!([ci, world.machine("third")].map(|it| it.group("web")["phase"].clone()), ["pending"; 2]);
}

#[test]
#[ignore = "slow"]
fn a_temporary_change_is_restored_from_a_machine_that_names_its_sources_differently() {
    let world =
        team("speed = 500\nazure.set = [{ name = 'web', size = 2, mode = 'rolling', batch_time = '5s' }]");
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    laptop.edit_sources(|source| drop(source.insert("name".into(), "my-own-name".into())));
    let gate = world.fault(When::write().path("manualupgrade").nth(2), Effect::HoldAfter);
    let running = ci.spawn("repoint web --to 2.0.0 --roll --paced --batch 1 --yes");
    gate.wait_for_hits(1);
    running.kill();
    gate.discard();
    ci.run("resume --discard").success();

    laptop.run("wait web").stderr_has("not yet restored");
    laptop.run("restore --yes").success();
    assert_eq!(world.state()["azure"]["sets"]["web"]["mode"].as_str().unwrap().to_lowercase(), "rolling");
    ci.run("status").never_says("not yet restored");
}

#[test]
#[ignore = "slow"]
fn the_handover_and_the_timeline_cover_the_whole_team() {
    let world = team(OUTDATED);
    ci(&world).run(ROLL).success();
    let laptop = world.machine("laptop");
    let done = &laptop.run("handover -o json").success().json()["done"][0];
    assert_eq!([&done["machine"], &done["job_url"], &done["outcome"]], ["ci", JOB_URL, "done"]);
    let timeline = laptop.run("timeline web -o json").success().json();
    assert!(timeline["events"].as_array().unwrap().iter().any(|event| event["actor"] == json!("ci")));

    world.bucket().fault(When::any(), Effect::SERVER_ERROR);
    laptop.run("handover").stdout_has("may be missing");
    laptop.run("timeline web").exits(6);
}

#[test]
#[ignore = "slow"]
fn the_console_shows_who_holds_a_group_and_when_the_bucket_is_down() {
    let (world, _ci, _running) = pacing();
    let laptop = world.machine("laptop");
    let console = laptop.terminal("");
    console.wait_for("web");
    console.send("\r");
    console.wait_for("ci on ci");
    console.wait_for(JOB_URL);
    world.bucket().fault(When::any(), Effect::SERVER_ERROR);
    console.wait_for("UNREACHABLE");
}
