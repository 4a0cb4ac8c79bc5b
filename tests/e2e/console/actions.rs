//! Cancel, roll and repoint, on each cloud.

use serde_json::json;

use super::*;

fn azure(keys: &str) -> World {
    World::new(&format!("azure.set = [{{ name = 'web', size = 4, batch_time = '2s', {keys} }}]"))
        .without_stalls()
}

fn ocean(web: &str, cluster: &str) -> World {
    let groups = format!(
        "groups = [{{ name = 'web', id = 'ols-1', nodes = 4, {web} }}, {{ name = 'db', nodes = 2 }}]"
    );
    World::new(&format!("[[spot.cluster]]\nname = 'prod'\nbatch_time = '1s'\n{groups}\n{cluster}"))
        .without_stalls()
}

fn cancel(world: &World) {
    let terminal = open_on_web(world, "", "rolling");
    terminal.send("X").wait_for("Plan: cancel web").wait_for(CONFIRM_PROMPT);
    world.assert_no_writes();
    terminal.send("y").wait_for(DONE).wait_for_row(&["▸", "halted", "web "]);
}

/// Rolls `web` in batches of two.
fn roll(world: &World, phase: &str) {
    let terminal = open_on_web(world, "", phase);
    terminal.send("R").wait_for("Plan: roll web").wait_for("Type web").send("\t2\r").wait_for("in 2 batches");
    world.assert_no_writes();
    type_name(&terminal, "web");
    terminal.wait_for(DONE).wait_for_row(&["▸", "settled", "web "]);
}

fn confirm_repoint(terminal: &Terminal, world: &World, from: &str, to: &str) {
    terminal.wait_for_row(&[&format!("{from} → {to}")]).wait_for(CONFIRM_PROMPT);
    world.assert_no_writes();
    terminal.send("y").wait_for(DONE).wait_for_row(&["▸", "pending", "web ", to]);
}

#[test]
fn azure_cancel() {
    let world =
        azure("mode = 'rolling', image = '2.0.0', previous = '1.0.0', upgraded = 1, upgrade = 'held'");
    cancel(&world);
    assert_eq!(writes(&world), ["POST cancel"]);
}

#[test]
fn azure_roll() {
    let world = azure("image = '2.0.0', previous = '1.0.0'");
    roll(&world, "pending");
    let batches: Vec<_> = world.writes().iter().map(|write| write.json()["instanceIds"].clone()).collect();
    assert_eq!(writes(&world), ["POST manualupgrade"; 2]);
    assert_eq!(batches, [json!(["0", "1"]), json!(["2", "3"])]);
}

#[test]
fn azure_repoint_to_a_version_chosen_from_the_list() {
    let world = azure("data_disks = 2");
    let before = world.state()["azure"]["sets"]["web"].take();
    let terminal = open_on_web(&world, "", "settled");
    terminal
        .send("P")
        .wait_for_row(&["1.0.0", "(current)"])
        .send(key::DOWN)
        .wait_for("▸ 2.0.0")
        .send(key::ENTER);
    confirm_repoint(&terminal, &world, "1.0.0", "2.0.0");
    assert_eq!(writes(&world), ["PATCH web"]);
    assert!(world.writes()[0].body.contains("/versions/2.0.0"));
    let after = world.state()["azure"]["sets"]["web"].take();
    assert_eq!((&after["data_disks"], &after["probe"]), (&before["data_disks"], &before["probe"]));
}

#[test]
fn gcp_cancel() {
    let world = World::new(ROLLING).without_stalls();
    cancel(&world);
    assert_eq!(writes(&world), ["PATCH web"]);
    assert_eq!(world.writes()[0].json(), json!({ "updatePolicy": { "type": "OPPORTUNISTIC" } }));
}

#[test]
#[ignore = "slow"]
fn gcp_roll() {
    let world = World::new(PENDING).without_stalls();
    roll(&world, "pending");
    let policy = json!({ "type": "PROACTIVE", "maxSurge": { "fixed": 2 }, "maxUnavailable": { "fixed": 0 } });
    assert_eq!(writes(&world), ["PATCH web"; 3]);
    assert_eq!(world.writes()[0].json()["updatePolicy"], policy);
}

#[test]
fn gcp_repoint() {
    let world = World::new(
        "gcp.group = [{ name = 'web', policy = 'proactive' }]\ngcp.template = [{ name = 'web-2' }]",
    );
    let terminal = open_on_web(&world, "", "settled");
    terminal.send("P").wait_for("web-2").send("web-2\r");
    confirm_repoint(&terminal, &world, "web-1", "web-2");
    assert_eq!(writes(&world), ["PATCH web"]);
    assert_eq!(world.writes()[0].json()["updatePolicy"]["type"], "OPPORTUNISTIC");
    assert_eq!(world.state()["gcp"]["groups"]["web"]["replaced"], 0);
}

#[test]
fn ocean_cancel() {
    let world =
        ocean("image = 'ami-1'", "rolls = [{ groups = ['web'], began = '1s', batch_time = '1000h' }]");
    cancel(&world);
    let bodies: Vec<_> = world.writes().iter().map(|write| write.json()).collect();
    assert_eq!(bodies, [json!({ "roll": { "status": "STOPPED" } })]);
}

#[test]
fn ocean_roll() {
    let world = ocean("image = 'ami-1'", "");
    roll(&world, "settled");
    let asked = world.writes()[0].json()["roll"].take();
    assert_eq!(writes(&world), ["POST roll"]);
    assert_eq!((&asked["launchSpecIds"], &asked["batchSizePercentage"]), (&json!(["ols-1"]), &json!(50)));
}

#[test]
fn ocean_repoint_to_a_pasted_image() {
    let world = ocean("image = 'ami-0a1b2c3d'", "");
    let terminal = open_on_web(&world, "", "settled");
    terminal.send("P").wait_for("Plan: repoint web").paste(" ami-0e5f6a7b\n").send(key::ENTER);
    confirm_repoint(&terminal, &world, "ami-0a1b2c3d", "ami-0e5f6a7b");
    assert_eq!(writes(&world), ["PUT ols-1"]);
    assert_eq!(world.writes()[0].json(), json!({ "launchSpec": { "imageId": "ami-0e5f6a7b" } }));
}
