//! Deploys in waves: started from the form or by another process, then paused, promoted, stopped and rolled back.

use serde_json::Value;

use super::*;

/// Each cloud has a group with a good new release and a bad one. No deploy names `other`.
const FOUR_CLOUDS: &str = r#"
azure.set = [{ name = "az-web", size = 3, batch_time = "2s", versions = ["1.0.0", "2.0.0", "3.0.0"], bad = ["3.0.0"] }]
gcp.group = [{ name = "gc-web", size = 3, boot = "2s" }, { name = "other", size = 1 }]
gcp.template = [{ name = "gc-web-2" }]
aws.group = [{ name = "aw-web", size = 2, boot = "2s", warmup = 1 }]
spot.cluster = [{ name = "prod", batch_time = "2s", groups = [{ name = "oc-web", nodes = 2, image = "ami-0a1b2c3d" }] }]
"#;
const GROUPS: [&str; 4] = ["az-web", "gc-web", "aw-web", "oc-web"];
const THREE_GROUPS: &str = r#"
gcp.group = [
  { name = "web-a", size = 2, template = "web-1", boot = "2s" },
  { name = "web-b", size = 2, template = "web-1", boot = "2s" },
  { name = "web-c", size = 2, template = "web-1", boot = "2s" },
]
gcp.template = [{ name = "web-2" }, { name = "web-3", boots = "unhealthy" }]
"#;

fn targets(world: &World) -> Vec<Value> {
    let status = world.run("status -o json");
    GROUPS.iter().chain(&["other"]).map(|name| status.group(name)["target"].clone()).collect()
}

fn last_plan(world: &World) -> Value {
    world.run("plans -o json").json()["plans"][0].take()
}

/// Deploys to the four clouds with a canary, three waves, a bake and a check, which logs each wave that it passes.
fn deploy(world: &World, azure_version: &str) -> Terminal {
    let terminal = world.terminal("");
    terminal.wait_for("6 settled");
    mark(&terminal, &GROUPS);
    terminal.send("D").wait_for("▸1 az-web").wait_for_row(&["1.0.0", "(current)"]);
    terminal
        .send(&format!("{azure_version}\r"))
        .wait_for("▸2 gc-web")
        .wait_for_row(&["gc-web-1", "(current)"]);
    terminal.send("gc-web-2\r2\rami-0e5f6a7b").wait_for_row(&["▸4 oc-web", "ami-0e5f6a7b"]);
    go_to_option(&terminal, "canary");
    terminal.send("1\t1,1,rest\t20s\t").paste("echo $ROLLTOP_WAVE >> checked").send(key::ENTER);
    terminal.wait_for("4 groups in 4 waves").wait_for_row(&["verify ", "echo $ROLLTOP_WAVE >> checked"]);
    world.assert_no_writes();
    confirm_count(&terminal, 4);
    terminal.wait_for("Wave 1, canary").wait_for("Wave 4");
    terminal
}

fn confirm_count(terminal: &Terminal, count: usize) {
    terminal.wait_for(&format!("Type {count} ")).send(&count.to_string());
    terminal.wait_for(&format!("to confirm: {count}")).send(key::ENTER);
}

#[test]
#[ignore = "slow"]
fn a_bad_image_stops_at_the_canary_and_only_that_group_is_rolled_back() {
    let world = World::new(FOUR_CLOUDS);
    let before = targets(&world);
    let terminal = deploy(&world, "3.0.0");
    terminal.wait_for("Failed at the canary").wait_for_row(&["not begun", "gc-web"]);
    assert_eq!((last_plan(&world)["wave"].as_u64(), world.path("checked").exists()), (Some(1), false));
    let versions = world.state()["azure"]["sets"]["az-web"]["instances"].to_string();
    assert_eq!(versions.matches("3.0.0").count(), 1, "{versions}");

    terminal.wait_for("U roll back 1 changed group").send("U");
    type_name(&terminal, "az-web");
    terminal.wait_for_row(&["╭ rollback of plan", DONE]);
    assert_eq!(targets(&world), before);
    assert_eq!(world.group("az-web")["phase"], "settled");
    assert!(world.writes().iter().all(|write| write.path.contains("az-web")));
}

#[test]
#[ignore = "slow"]
fn a_deploy_to_four_clouds_runs_every_wave_and_is_rolled_back_whole() {
    let world = World::new(FOUR_CLOUDS).without_stalls();
    let before = targets(&world);
    let terminal = deploy(&world, "2.0.0");
    terminal.wait_for_row(&["Wave 2", "✔ bake 20s", "✔ verify"]).wait_for("Done: 4 groups.");
    terminal.send("g").wait_for("the canary of az-web was rolled");
    assert_eq!(std::fs::read_to_string(world.path("checked")).unwrap(), "1\n2\n3\n4\n");
    let changed: Vec<_> = targets(&world).iter().zip(&before).map(|(now, before)| now != before).collect();
    assert_eq!(changed, [true, true, true, true, false]);

    terminal.wait_for("U roll back 4 changed groups").send("U");
    confirm_count(&terminal, 4);
    terminal.wait_for_row(&["╭ rollback of plan", DONE]);
    assert_eq!(targets(&world), before);
    assert!(world.writes().iter().all(|write| !write.path.contains("other")));
}

#[test]
#[ignore = "slow"]
fn a_deploy_of_another_process_is_shown_paused_resumed_promoted_and_stopped() {
    let world = World::new(THREE_GROUPS).without_stalls();
    let deploy =
        world.spawn("repoint web-a web-b web-c --to web-2 --roll --waves 1,1,1 --bake 900h --hold --yes");
    let terminal = world.command("").terminal(100, 30);
    terminal.wait_for_row(&["◔ baking", "repoint web-a", "wave 1 of 3", "p open"]);
    terminal.wait_for_row(&["◔ baking", "web-c"]).send("p").wait_for("Plans").send(key::ENTER);
    terminal.wait_for_row(&["Baking wave 1 of 3", " left"]).wait_for_row(&["waiting", "web-b", "→ web-2"]);

    let answer = |key: &str, question: &str, state: &str| {
        terminal.send(key).wait_for(question).wait_for(CONFIRM_PROMPT).send("y").wait_for(state);
    };
    answer("Z", "Pause plan", "‖ paused");
    assert_eq!(last_plan(&world)["state"], "paused");
    answer("C", "Resume plan", "Baking wave 1");
    answer("W", "early?", "Holding after wave 1");
    assert!(world.writes().iter().all(|write| write.path.contains("web-a")));
    answer("W", "Start wave 2 of 3 (web-b)", "Baking wave 2");
    answer("X", "Stops all of", "■ stopped");
    deploy.finish().exits(3);
    assert!(world.writes().iter().all(|write| !write.path.contains("web-c")));

    terminal.send("l").wait_for("Journal of plan").send("G").wait_for_row(&["planned", "repoint web-a"]);
}

#[test]
#[ignore = "slow"]
fn a_hold_with_no_process_is_promoted_here() {
    let world = World::new(THREE_GROUPS).without_stalls();
    world.run("repoint web-a web-b --to web-2 --roll --waves 1,1 --hold --detach --yes").success();
    let terminal = world.terminal("");
    terminal.wait_for_row(&["‖ awaiting promotion", "wave 1 of 2"]);
    terminal
        .wait_for_row(&["‖ held", "web-b", "gets web-2 in wave 2"])
        .send("/web-b\r")
        .wait_for("W promote")
        .send("W");
    type_name(&terminal, "web-b");
    terminal.wait_for("Done: 2 groups.");
    assert_eq!(last_plan(&world)["state"], "done");
}

#[test]
#[ignore = "slow"]
fn the_header_shows_another_processs_plan_its_queue_and_its_failure() {
    let world = World::new(&THREE_GROUPS.replace("boot = \"2s\"", "boot = \"1000h\"")).without_stalls();
    let deploy = world.spawn("repoint web-a web-b web-c --to web-3 --roll --yes");
    let terminal = world.terminal("");
    terminal.wait_for_row(&["▶ running", "repoint web-a, web-b, web-c → web-3 by on-call", "0 of 3"]);
    terminal
        .wait_for_row(&["◌ queued", "web-c", "gets web-3 in its turn"])
        .wait_for_row(&["rolling", "web-a"]);
    drop(deploy.kill());

    let world = World::new(&format!("speed = 400\n{THREE_GROUPS}"));
    world.configure("stall_after = '1m'");
    let terminal = world.terminal("");
    terminal.wait_for("3 settled");
    world.run("repoint web-a web-b web-c --to web-3 --roll --yes").exits(3);
    terminal
        .wait_for_row(&["✖ failed", "→ web-3", "did not become healthy", "p open"])
        .send("t")
        .wait_for("1 of 3");

    // A rollback of all three leaves alone those that the deploy never reached.
    terminal.send(key::ESC).wait_for_no("problems only").send("m").wait_for("3 marked").send("U");
    terminal.wait_for("Plan: rollback web-a ").wait_for_row(&["Not rolled back", "web-b, web-c"]);
}
