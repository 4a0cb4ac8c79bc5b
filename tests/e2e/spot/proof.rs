//! Nodes report no image, so success needs proof from their age.

use serde_json::json;

use super::*;
use crate::support::{Effect, When};

/// `web` was given `ami-2` ten minutes ago, and all its nodes still run `ami-1`.
const SAVED: &str = r#"groups = [{ name = "web", id = "ols-1", was = "ami-1", image = "ami-2" }]"#;

fn delete_state_dir(world: &World) {
    std::fs::remove_dir_all(world.state_dir()).unwrap();
}

fn phase_and_unverified(world: &World, group: &str) -> Value {
    let group = world.group(group);
    json!([group["phase"], group["unverified"]])
}

/// Edits `web` without changing its image.
fn edit(world: &World) {
    let change = json!({ "launchSpec": { "tags": [] } });
    assert_eq!(world.http("PUT", "/ocean/aws/k8s/launchSpec/ols-1", change).status, 200);
}

#[test]
#[ignore = "slow"]
fn a_saved_image_does_not_pass_wait_until_every_node_is_newer() {
    let world = ocean(SAVED);
    assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", ["version"]]));
    world.run("wait web=ami-2 --timeout 1s").exits(4);
    world.run("wait web=ami-2 --allow-unverified").success();

    world.mutate("spot", json!({ "group": "web", "add_nodes": 4, "remove_nodes": 3 }));
    assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", ["version"]]));
    world.mutate("spot", json!({ "group": "web", "remove_nodes": 1 }));
    assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", []]));
    world.run("wait web=ami-2").success();
}

#[test]
fn a_roll_is_proof_in_any_state_folder_and_a_later_edit_does_not_undo_what_was_proved() {
    let world = ocean(SAVED);
    world.run("roll web --yes").success();
    delete_state_dir(&world);
    assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", []]));
    edit(&world);
    world.run("wait web=ami-2").success();
    delete_state_dir(&world);
    assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", ["version"]]));
}

#[test]
fn a_group_that_inherits_is_proved_against_the_clusters_last_edit_too() {
    let world = ocean("");
    world.mutate("spot", json!({ "image": "ami-2" }));
    assert_eq!(phase_and_unverified(&world, "db"), json!(["settled", ["version"]]));
    assert_eq!(phase_and_unverified(&world, "prod"), json!(["settled", ["version"]]));
    world.run("wait web=ami-1").success();
    world.run("roll db --yes").success();
    world.run("wait db=ami-2 prod=ami-2").success();
}

#[test]
#[ignore = "slow"]
fn a_bad_deploy_fails_its_retry_is_refused_and_its_rollback_is_proved() {
    let world = ocean("");
    world.run("repoint web --to ami-2 --roll --yes").success();
    world.run("repoint web --to ami-bad --roll --yes").exits(3);
    world.run("repoint web --to ami-bad --roll --yes").refused_by("unhealthy-target");
    world.run("roll prod --yes").refused_by("unhealthy-target");
    assert_eq!(images(&world, "web"), json!({ "ami-2": 4, "ami-bad": 1 }));

    // Saving another image in between does not hide which image the failed node has.
    world.run("repoint web --to ami-3 --yes").success();
    world.run("repoint web --to ami-bad --roll --yes").refused_by("unhealthy-target");

    world.run("rollback web --yes").success();
    assert_eq!(images(&world, "web"), json!({ "ami-2": 4 }));
    world.run("wait web=ami-2").success();
    assert_eq!(cluster_state(&world)["groups"]["web"]["service"]["fewest_serving"], 4);
}

#[test]
fn an_unhealthy_node_elsewhere_in_the_cluster_does_not_block_a_roll() {
    let world = ocean(r#"groups = [{ name = "web", image = "ami-1", unhealthy = 1 }, { name = "db" }]"#);
    world.run("repoint prod --to ami-2 --roll --yes").success();
    assert_eq!(images(&world, "db"), json!({ "ami-2": 4 }));
}

#[test]
fn the_nodes_that_a_rollback_keeps_are_proved_only_if_they_were_before() {
    let world = ocean(SAVED);
    world.run("repoint web --to ami-bad --roll --yes").exits(3);
    world.run("rollback web --yes").success();
    assert_eq!(images(&world, "web"), json!({ "ami-1": 4 }));
    assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", ["version"]]));
}

#[test]
fn a_rollback_goes_to_the_release_that_ran_and_not_to_one_that_was_only_saved() {
    let world = ocean("");
    world.run("repoint web --to ami-2 --roll --yes").success();
    for image in ["ami-3", "ami-4"] {
        world.mutate("spot", json!({ "group": "web", "image": image }));
        assert_eq!(world.group("web")["phase"], "pending");
    }
    world.run("rollback web --yes").success();
    assert_eq!(cluster_state(&world)["groups"]["web"]["image"], "ami-2");
    assert_eq!(statuses(&world), ["COMPLETED"]);

    // No image was ever seen healthy, so the nodes' ages decide.
    let world = ocean(r#"groups = [{ name = "web", image = "ami-1", unhealthy = 1 }]"#);
    world.run("repoint web --to ami-2 --yes").success();
    world.run("repoint web --to ami-3 --yes").success();
    assert_eq!(
        dry_run(&world, "rollback web")["steps"][0]["body"],
        json!({ "launchSpec": { "imageId": "ami-1" } })
    );
}

#[test]
fn a_repoint_that_is_undone_in_mid_roll_between_two_reads_is_not_settled() {
    let world = ocean("");
    world.run("status").success();
    let roll = json!({ "groups": ["web"], "batch": 50, "hangs_after": 1 });
    world.mutate("spot", json!({ "group": "web", "image": "ami-2", "roll": roll }));
    eventually("a batch is done", || images(&world, "web") == json!({ "ami-1": 2, "ami-2": 2 }));
    world.mutate("spot", json!({ "group": "web", "image": "ami-1" }));
    finish_roll(&world);
    assert_eq!(world.group("web")["phase"], "pending");
    delete_state_dir(&world);
    let web = world.group("web");
    assert_eq!((&web["phase"], finding_ids(&web)), (&json!("pending"), vec!["spot-saved-not-rolling"]));
    world.run("recover web --yes").success();
    world.run("wait web=ami-1").success();
}

#[test]
#[ignore = "slow"]
fn a_rollback_with_no_node_to_replace_clears_the_halted_phase() {
    let edited = r#"groups = [{ name = "web", image = "ami-1", changed = "1h" }]"#;
    for (groups, unverified) in [(GROUPS, json!([])), (edited, json!(["version"]))] {
        let world = ocean(&format!("batch_time = '1000h'\n{groups}"));
        world.run("repoint web --to ami-2 --roll --no-wait --yes").success();
        world.run("cancel web --yes").success();
        assert_eq!(world.group("web")["phase"], "halted");
        world.run("rollback web --yes").success();
        assert_eq!(statuses(&world), ["STOPPED"]);
        assert_eq!(phase_and_unverified(&world, "web"), json!(["settled", unverified]));
        world.run("status --check").success();
    }
}

#[test]
fn an_acknowledged_roll_that_changed_no_image_leaves_the_group_proved() {
    let world = ocean(WEB_ROLLING);
    world.run("cancel web --yes").success();
    world.run("wait web=ami-1").exits(3);
    world.run("ack web").success();
    world.run("wait web=ami-1").success();
}

#[test]
fn resume_does_not_undo_an_edit_made_since_the_crash() {
    let world = ocean("");
    let held = world.fault(When::write().nth(1), Effect::HoldAfter);
    let run = world.spawn("repoint web --to ami-2 --roll --yes");
    held.wait_for_hits(1);
    run.kill();
    held.discard();
    world.mutate("spot", json!({ "group": "web", "image": "ami-1" }));
    world.run("resume --yes").refused_by("in-doubt");
    assert_eq!(writes(&world), ["repoint ols-1"]);
}

#[test]
fn a_status_that_rolltop_does_not_know_is_never_healthy_or_replaced() {
    let world = ocean("");
    let fault = world.fault(When::read().path("/nodes"), Effect::replace("Registered", "Quarantined"));
    let status = world.run("status -o json");
    assert_eq!([&status.group("web")["phase"], &status.group("prod")["phase"]], ["unknown", "unknown"]);
    fault.clear();

    let world = ocean(r#"groups = [{ name = "web", budgeted = 1 }]"#);
    world.fault(When::read().path("/roll"), Effect::replace("NOT_REPLACED_DUE_TO_PDB", "DEFERRED"));
    world.run("roll web --yes").exits(3);
    assert_eq!(world.group("web")["phase"], "halted");
}
