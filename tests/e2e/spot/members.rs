//! Tests `roll --member` and `logs`, which are about single nodes.

use serde_json::json;

use super::*;
use crate::support::{Effect, When};

/// The ids of the group's nodes, with the unhealthy ones first.
fn nodes(world: &World, group: &str) -> Vec<String> {
    let mut members = show(world, group)["member_list"].as_array().unwrap().clone();
    members.sort_by_key(|member| member["health"] != "unhealthy");
    members.iter().map(|member| member["id"].as_str().unwrap().to_owned()).collect()
}

fn show(world: &World, group: &str) -> Value {
    world.run(&format!("show {group} -o json")).success().json()
}

fn roll(world: &World, group: &str, node: &str) -> Output {
    world.run(&format!("roll {group} --member {node} --yes"))
}

fn replaced(world: &World) -> Value {
    cluster_state(world)["groups"]["web"]["replaced"].clone()
}

#[test]
#[ignore = "slow"]
fn each_flavour_replaces_only_the_named_node_and_says_where_its_boot_log_is() {
    for (flavour, key, command) in [
        ("aws", "/roll/instanceIds", "get-console-output --instance-id NODE --region us-"),
        ("gke", "/roll/instanceNames", "get-serial-port-output NODE --zone "),
        ("aks", "/nodeNames", "/resourceGroups/MC_prod-rg_prod_"),
    ] {
        let world = ocean(&format!("flavour = '{flavour}'\ngroups = [{{ name = 'web', unhealthy = 2 }}]"));
        let node = nodes(&world, "web").remove(0);
        world.run(&format!("logs web {node}")).exits(1).stderr_has(&command.replace("NODE", &node));

        world.fault(When::write(), Effect::DropReply);
        roll(&world, "web", &node).success();
        assert_eq!(writes(&world), ["roll"], "{flavour}");
        assert_eq!(last_body(&world).pointer(key), Some(&json!([node])), "{flavour}");
        assert_eq!(replaced(&world), json!([0, 0, 0, 1]), "{flavour}");
        assert_eq!(world.group("web")["phase"], "degraded", "{flavour}");
    }
}

#[test]
#[ignore = "slow"]
fn the_other_nodes_stay_outdated_and_a_bad_image_fails_the_roll() {
    let world = ocean("");
    let old = nodes(&world, "web");
    world.run("repoint web --to ami-2 --yes").success();
    // The cluster's row has every node.
    roll(&world, "prod", &old[0]).success();
    assert_eq!(images(&world, "web"), json!({ "ami-1": 3, "ami-2": 1 }));
    let web = world.group("web");
    assert_eq!((&web["phase"], finding_ids(&web)), (&json!("pending"), vec!["spot-saved-not-rolling"]));

    world.run("repoint web --to ami-bad --yes").success();
    roll(&world, "web", &old[1]).exits(3);
    let web = world.group("web");
    assert_eq!((&web["phase"], finding_ids(&web)[0]), (&json!("failed"), "spot-nodes-not-registering"));
    roll(&world, "web", &old[2]).refused_by("unhealthy-target");
    roll(&world, "api", &old[2]).exits(2);

    // The failed node has no pods, so Ocean removes it and launches nothing.
    roll(&world, "web", &nodes(&world, "web")[0]).success();
    assert_eq!(images(&world, "web"), json!({ "ami-1": 3, "ami-2": 1 }));
    assert_eq!(world.group("web")["phase"], "failed");
}

#[test]
fn an_earlier_stopped_roll_or_unrolled_edit_is_still_reported() {
    let world = ocean(
        "groups = [{ name = 'web' }, { name = 'api', changed = '10m' }]
        rolls = [{ groups = ['web'], began = '1h', batch_time = '10m', stopped_after = '5m' }]",
    );
    for group in ["web", "api"] {
        roll(&world, group, &nodes(&world, group)[0]).success();
    }
    let status = world.run("status -o json").success();
    assert_eq!([&status.group("web")["phase"], &status.group("prod")["phase"]], ["halted", "halted"]);
    assert_eq!(finding_ids(&status.group("api")), ["spot-saved-not-rolling"]);
}

#[test]
fn a_node_that_stays_is_a_failure_until_it_is_replaced() {
    let world = ocean("groups = [{ name = 'web', nodes = 1, budgeted = 1 }]");
    let node = nodes(&world, "web").remove(0);
    let errors = json!([{ "code": "CLUSTER_HAS_NO_ACTIVE_INSTANCES", "message": "No active instances" }]);
    let refusal =
        world.fault(When::write(), Effect::canned(400, json!({ "response": { "errors": errors } })));
    roll(&world, "web", &node).exits(1);
    refusal.clear();

    roll(&world, "web", &node).exits(3);
    assert_eq!(world.group("web")["phase"], "halted");
    world.mutate("spot", json!({ "lift_budgets": true }));
    roll(&world, "web", &node).success();
    assert_eq!((&world.group("web")["phase"], replaced(&world)), (&json!("settled"), json!([1])));
}
