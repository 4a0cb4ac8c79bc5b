//! Tests Ocean on ECS, GKE and AKS.

use serde_json::json;

use super::*;

const IMAGES: &str = "https://www.googleapis.com/compute/v1/projects/demo/global/images";

fn flavour(name: &str, image: &str, keys: &str) -> World {
    let groups = "groups = [{ name = 'web', nodes = 4 }, { name = 'api', nodes = 2 }]";
    ocean(&format!("flavour = '{name}'\nimage = '{image}'\n{groups}\n{keys}"))
}

fn each_flavour(keys: &str) -> [World; 3] {
    [
        flavour("ecs", "ami-1", keys),
        flavour("gke", &format!("{IMAGES}/node-1"), keys),
        flavour("aks", "1.31.2", keys),
    ]
}

#[test]
#[ignore = "slow"]
fn each_is_watched_stopped_and_rolled_again() {
    for world in each_flavour(WEB_ROLLING) {
        let status = world.run("status -o json").success();
        assert_eq!([&status.group("web")["phase"], &status.group("api")["phase"]], ["rolling", "settled"]);
        assert_ne!(status.group("web")["location"], "");
        world.run("cancel api --yes").success();
        world.run("cancel web --yes").success();
        assert_eq!(world.group("web")["phase"], "halted");
        finish_roll(&world);
        world.run(&format!("roll {} --yes", status.group("web")["id"].as_str().unwrap())).success();
        assert_eq!(writes(&world), ["stop", "roll"]);
        assert_eq!(cluster_state(&world)["groups"]["web"]["replaced"], json!([1, 1, 1, 1]));
        world.run("status --check").success();
    }
}

#[test]
fn ecs_and_gke_are_repointed_and_rolled_back_node_by_node() {
    let old = format!("{IMAGES}/node-1");
    for (world, old, new, body, key) in [
        (flavour("ecs", "ami-1", ""), "ami-1", "ami-2", json!({ "imageId": "ami-2" }), "instanceIds"),
        (
            flavour("gke", &old, ""),
            old.as_str(),
            "node-2",
            json!({ "sourceImage": format!("{IMAGES}/node-2") }),
            "instanceNames",
        ),
    ] {
        world.run(&format!("repoint web --to {new} --yes")).success();
        assert_eq!(last_body(&world), json!({ "launchSpec": body }));
        world.mutate("spot", json!({ "group": "web", "add_nodes": 2 }));
        world.run("rollback web --yes").success();
        assert_eq!(last_body(&world)["roll"][key].as_array().unwrap().len(), 2);
        assert_eq!(images(&world, "web"), json!({ old: 6 }));
    }
}

#[test]
fn aks_has_no_image_to_repoint_or_go_back_to() {
    let world = flavour("aks", "1.31.2", "");
    world.run("repoint web --to 1.32.0 --yes").refused_by("unsupported");
    world.run("rollback web --yes").refused_by("unsupported");
    world.run("rollback web --to 1.30.0 --yes").refused_by("unsupported");
    world.assert_no_writes();
}

#[test]
fn a_partly_completed_aks_roll_is_not_settled() {
    let world = ocean("flavour = 'aks'\ngroups = [{ name = 'web', budgeted = 1 }]");
    world.run("roll web --yes").exits(3).stderr_has("PARTLY_COMPLETED");
    assert_eq!(world.group("web")["phase"], "halted");
}

#[test]
fn the_scenario_has_a_problem_on_each_flavour() {
    let world = World::built_in_at("ocean-flavours", 1);
    let status = world.run("status -o json").success();
    let phases = ["gke-batch", "aks-web", "ecs-workers"].map(|name| status.group(name)["phase"].clone());
    assert_eq!(phases, ["stalled", "rolling", "failed"]);
}
