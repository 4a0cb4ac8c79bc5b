//! Each built-in incident can be fixed with a paste, a key and a confirmation.

use serde_json::json;

use super::*;

/// Opens the console, pastes the scenario's error, and opens the plan for its fix.
fn fix(name: &str, prepare: impl FnOnce(&World)) -> (World, Terminal) {
    let file = format!("{}/assets/scenarios/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    let scenario: toml::Table = std::fs::read_to_string(file).unwrap().parse().unwrap();
    let world = World::built_in(name).without_stalls();
    prepare(&world);
    let terminal = world.terminal("");
    terminal
        .wait_for("Groups")
        .paste(scenario["error"].as_str().unwrap())
        .wait_for("Explain")
        .wait_for("F fix");
    terminal.send("F").wait_for("Plan:");
    (world, terminal)
}

#[test]
#[ignore = "slow"]
fn blocked_destroy() {
    let (world, terminal) = fix("blocked-destroy", |_| ());
    terminal.wait_for(CONFIRM_PROMPT).send("y").wait_for(DONE).wait_for_row(&["│ result ", "is halted"]);
    assert_eq!(writes(&world), ["POST cancel"]);

    terminal.send(":delete\r");
    type_name(&terminal, "web-vmss");
    terminal.wait_for_row(&["delete web-vmss", DONE]);
    assert_eq!(writes(&world), ["POST cancel", "DELETE web-vmss"]);
}

#[test]
#[ignore = "slow"]
fn image_update_refused() {
    let (world, terminal) = fix("image-update-refused", |_| ());
    terminal.wait_for("a URN (publisher:offer:sku:version)").send("Canonical:ubuntu:24_04-lts:latest\r");
    type_name(&terminal, "web-vmss");
    terminal.wait_for(DONE).wait_for("│ result ").wait_for_no("F fix");
    let set = world.state()["azure"]["sets"]["web-vmss"].take();
    assert_eq!(writes(&world), ["PATCH web-vmss"; 2]);
    assert_eq!(
        (&set["auto_os_upgrade"], &set["instances"][0]["version"]),
        (&json!(true), &json!("24.04.202602010"))
    );
}

#[test]
fn marked_for_deletion() {
    let (world, terminal) = fix("marked-for-deletion", |_| ());
    type_name(&terminal, "app-0-vm");
    terminal.wait_for(DONE).wait_for_no("F fix");
    assert_eq!(writes(&world), ["DELETE app-0-vm", "PUT app-0-nic"]);
}

#[test]
fn template_in_use() {
    let (world, terminal) = fix("template-in-use", |_| ());
    terminal.wait_for(CONFIRM_PROMPT).send("y").wait_for(DONE).wait_for("is free");
    assert_eq!(
        writes(&world),
        ["POST instanceTemplates", "PATCH worker-mig", "PATCH worker-edge", "PATCH worker-batch"]
    );
}

#[test]
fn two_rolls() {
    let (world, terminal) = fix("two-rolls", |world| world.mutate("spot", json!({ "batch_time": "1000h" })));
    type_name(&terminal, "stateless");
    terminal.wait_for("waiting ");
    world.assert_no_writes();
    world.mutate("spot", json!({ "batch_time": "1s" }));
    terminal.wait_for(DONE);
    assert_eq!(writes(&world), ["POST roll"]);
    assert_eq!(world.writes()[0].json()["roll"]["launchSpecIds"], json!(["ols-11111111"]));
}

#[test]
fn the_demo_describes_the_incident_and_offers_its_error() {
    let world = World::empty();
    let terminal = world.terminal("demo --scenario template-in-use");
    terminal.wait_for("SIMULATED").wait_for("Pulumi").send("e").wait_for("Explain");
    terminal.send(key::ENTER).wait_for("F fix").wait_for("worker-edge");
    assert!(!world.state_dir().exists());
}
