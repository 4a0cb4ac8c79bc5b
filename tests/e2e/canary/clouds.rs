//! A canary in each kind of group: held, promoted, rolled back, failing and refused.

use serde_json::{Value, json};

use super::{assert_runs, newest_plan, service, share};
use crate::support::{Effect, When, World, eventually};

/// A group called `web` with five members, and its old, new and broken releases.
struct Kind {
    scenario: String,
    old: &'static str,
    new: &'static str,
    bad: &'static str,
}

impl Kind {
    fn azure(keys: &str) -> Self {
        let set = "name = 'web', size = 5, batch_time = '5s', bad = ['3.0.0']";
        Self {
            scenario: format!("azure.set = [{{ {set}, {keys} }}]"),
            old: "1.0.0",
            new: "2.0.0",
            bad: "3.0.0",
        }
    }

    fn gcp(keys: &str) -> Self {
        let scenario = format!(
            "gcp.group = [{{ name = 'web', size = 5, boot = '5s', initial_delay = '20s', {keys} }}]
             gcp.template = [{{ name = 'web-2' }}, {{ name = 'web-3', boots = 'unhealthy' }}]"
        );
        Self { scenario, old: "web-1", new: "web-2", bad: "web-3" }
    }

    fn aws(keys: &str) -> Self {
        let scenario = format!("aws.group = [{{ name = 'web', size = 5, bad = [3], {keys} }}]");
        Self { scenario, old: "1", new: "2", bad: "3" }
    }

    fn ocean() -> Self {
        let groups = "[{ name = 'web', nodes = 5, image = 'ami-11111111' }, { name = 'api', nodes = 2 }]";
        let scenario = format!(
            "spot.bad_images = ['ami-33333333']
             spot.cluster = [{{ name = 'prod', batch_time = '5s', groups = {groups} }}]"
        );
        Self { scenario, old: "ami-11111111", new: "ami-22222222", bad: "ami-33333333" }
    }

    fn world(&self) -> World {
        World::new(&format!("speed = 500\n{}", self.scenario)).without_stalls()
    }

    /// Holds a canary of 25%, which is two members, with no rolltop left running.
    fn held(&self) -> World {
        let world = self.world();
        let command = format!("repoint web --to {} --roll --canary 25% --hold --detach --yes", self.new);
        world.run(&command).success().stderr_has("scale-out");
        // Long enough for any rollout of the cloud's own to have begun.
        world.http("POST", "/_sim/clock", json!({ "pause_after": "2m" }));
        world.http("POST", "/_sim/clock", json!({}));
        assert_eq!(share(&world, "web", self.new), (2, 5));
        assert_eq!(service(&world, "web")["rolling"], false);
        let web = world.run("status web --check -o json").success().group("web");
        assert_eq!(web["hold"], "awaiting-promotion");
        world
    }

    fn is_promoted(&self) -> World {
        let world = self.held();
        world.run("promote --yes").success();
        assert_runs(&world, "web", self.new);
        assert_eq!(world.group("web")["phase"], "settled");
        assert_nothing_to_restore(&world);
        world
    }

    fn is_rolled_back(&self) -> World {
        let world = self.held();
        let held = newest_plan(&world)["id"].clone();
        world.run("rollback web --yes").success();
        assert_runs(&world, "web", self.old);
        assert_nothing_to_restore(&world);
        let plans = world.run("plans -o json").success().json();
        assert_eq!(
            plans["plans"].as_array().unwrap().iter().find(|it| it["id"] == held).unwrap()["state"],
            "stopped"
        );
        world
    }

    fn stops_a_bad_release(&self) {
        let world = self.world();
        world.configure("stall_after = '3m'");
        world.run(&format!("repoint web --to {} --roll --canary 1 --yes", self.bad)).exits(3);
        assert!(share(&world, "web", self.old).0 >= 4, "{}", service(&world, "web"));
        world.configure("stall_after = '1000h'");
        world.run("rollback web --yes").success();
        assert_runs(&world, "web", self.old);
        assert_nothing_to_restore(&world);
    }
}

#[track_caller]
fn assert_nothing_to_restore(world: &World) {
    assert_eq!(world.run("restore --dry-run -o json").success().json()["steps"], json!([]));
}

fn mode(world: &World) -> String {
    world.state()["azure"]["sets"]["web"]["mode"].as_str().unwrap().to_lowercase()
}

#[test]
fn a_rolling_scale_set_is_manual_until_its_canary_is_promoted() {
    let world = Kind::azure("mode = 'rolling'").is_promoted();
    assert_eq!(mode(&world), "rolling");
    let instances = world.state()["azure"]["sets"]["web"]["instances"].clone();
    assert!(instances.as_array().unwrap().iter().all(|it| it["replaced"] == 1), "{instances}");
}

#[test]
#[ignore = "slow"]
fn every_other_kind_of_scale_set_holds_a_canary() {
    for (keys, wanted) in [
        ("mode = 'manual'", "manual"),
        ("mode = 'automatic'", "automatic"),
        ("orchestration = 'flexible'", "manual"),
    ] {
        assert_eq!(mode(&Kind::azure(keys).is_promoted()), wanted);
    }
}

#[test]
#[ignore = "slow"]
fn rolling_a_held_scale_set_back_restores_its_mode() {
    for wanted in ["manual", "rolling", "automatic"] {
        assert_eq!(mode(&Kind::azure(&format!("mode = '{wanted}'")).is_rolled_back()), wanted);
    }
}

#[test]
fn a_canary_that_could_not_save_its_image_restores_the_mode() {
    let world = Kind::azure("mode = 'automatic'").world();
    world.fault(When::write().body("2.0.0"), Effect::FORBIDDEN);
    world.run("repoint web --to 2.0.0 --roll --canary 1 --yes").exits(1);
    assert_eq!(mode(&world), "automatic");
}

#[test]
fn a_proactive_instance_group_holds_a_canary() {
    let world = Kind::gcp("policy = 'proactive'").is_promoted();
    assert_eq!(world.state()["gcp"]["groups"]["web"]["policy"]["type"], "PROACTIVE");
}

#[test]
#[ignore = "slow"]
fn every_other_kind_of_instance_group_holds_a_canary() {
    for keys in ["location = 'us-central1'", "stateful = true", "flexible = true"] {
        Kind::gcp(keys).is_promoted();
    }
    Kind::gcp("policy = 'proactive'").is_rolled_back();
}

#[test]
#[ignore = "slow"]
fn a_canary_as_large_as_its_group_still_restores_the_settings() {
    for kind in
        [Kind::gcp("policy = 'proactive'"), Kind::azure("mode = 'rolling'"), Kind::aws(""), Kind::ocean()]
    {
        let world = kind.world();
        world.run(&format!("repoint web --to {} --roll --canary 9 --yes", kind.new)).success();
        assert_runs(&world, "web", kind.new);
        assert_nothing_to_restore(&world);
    }
}

#[test]
#[ignore = "slow"]
fn a_canary_can_change_one_of_an_instance_groups_two_versions() {
    let world = Kind::gcp("canary = { template = 'trial', size = 2 }").world();
    world.run("repoint web --from web-1 --to web-2 --roll --canary 1 --hold --detach --yes").success();
    assert_eq!(share(&world, "web", "web-2"), (1, 5));
    world.run("promote --yes").success();
    assert_eq!((share(&world, "web", "web-2").0, share(&world, "web", "trial").0), (3, 2));
}

#[test]
fn an_auto_scaling_group_holds_a_canary_with_no_refresh() {
    let world = Kind::aws("").is_promoted();
    assert_eq!(world.requests(When::write().body("StartInstanceRefresh")).len(), 1);
}

#[test]
#[ignore = "slow"]
fn every_other_kind_of_auto_scaling_group_holds_a_canary() {
    for keys in ["mixed = ['m5.large', 'm6i.large']", "version = '$Default'", "parameter_image = true"] {
        Kind::aws(keys).is_promoted();
    }
    Kind::aws("").is_rolled_back();
}

/// The nodes that each of Ocean's rolls was asked to replace.
fn rolled_nodes(world: &World) -> Vec<Vec<Value>> {
    let rolls = world.requests(When::write().path("/roll"));
    rolls.iter().map(|it| it.json()["roll"]["instanceIds"].as_array().cloned().unwrap_or_default()).collect()
}

#[test]
fn ocean_replaces_each_node_once() {
    let world = Kind::ocean().is_promoted();
    assert_eq!(rolled_nodes(&world).iter().map(Vec::len).collect::<Vec<_>>(), [2, 3]);
}

#[test]
#[ignore = "slow"]
fn ocean_rolls_back_only_the_canarys_nodes() {
    let world = Kind::ocean().is_rolled_back();
    assert_eq!(rolled_nodes(&world).iter().map(Vec::len).collect::<Vec<_>>(), [2, 2]);
}

#[test]
#[ignore = "slow"]
fn a_plain_roll_on_ocean_takes_a_canary_of_each_group() {
    for (targets, sizes) in [("web api", [2, 5]), ("prod", [1, 6])] {
        let world = Kind::ocean().world();
        world.run(&format!("roll {targets} --canary 1 --yes")).success();
        assert_eq!(rolled_nodes(&world).iter().map(Vec::len).collect::<Vec<_>>(), sizes);
    }
}

#[test]
#[ignore = "slow"]
fn a_plain_roll_takes_a_canary_of_the_outdated_members() {
    let kinds = [
        Kind::azure("image = '2.0.0', previous = '1.0.0', mode = 'rolling', upgrade = 'cancelled'"),
        Kind::gcp("to = 'web-2'"),
        Kind::aws("version = '2', running = 1"),
    ];
    for kind in kinds {
        let world = kind.world();
        world.run("roll web --canary 2 --batch 1 --hold --detach --yes").success();
        assert_eq!(share(&world, "web", kind.new), (2, 5));
        world.run("promote --yes").success();
        assert_runs(&world, "web", kind.new);
    }
}

#[test]
#[ignore = "slow"]
fn a_bad_release_stops_at_the_canary_in_every_cloud() {
    for kind in
        [Kind::azure("mode = 'rolling'"), Kind::gcp("policy = 'proactive'"), Kind::aws(""), Kind::ocean()]
    {
        kind.stops_a_bad_release();
    }
}

#[test]
#[ignore = "slow"]
fn a_scale_out_during_the_hold_boots_what_the_plan_said() {
    for (kind, cloud, scale_out) in [
        (Kind::azure("mode = 'rolling'"), "azure", json!({ "set": "web", "action": "scale", "to": 6 })),
        (Kind::gcp("policy = 'proactive'"), "gcp", json!({ "group": "web", "size": 6 })),
        (Kind::aws(""), "aws", json!({ "group": "web", "size": 6 })),
        (Kind::ocean(), "spot", json!({ "group": "web", "add_nodes": 1 })),
    ] {
        let world = kind.held();
        world.mutate(cloud, scale_out);
        eventually("it has scaled out", || share(&world, "web", kind.new) == (3, 6));
        world.run("promote --yes").success();
        assert_runs(&world, "web", kind.new);
    }
}

#[test]
#[ignore = "slow"]
fn another_machine_promotes_or_rolls_back_a_canary_and_restores_its_settings() {
    for kind in [Kind::azure("mode = 'automatic'"), Kind::gcp("policy = 'proactive'"), Kind::ocean()] {
        for (command, release) in [("promote --yes", kind.new), ("rollback --plan last --yes", kind.old)] {
            let world = kind.world().with_team();
            let settings = || {
                let state = world.state();
                [&state["azure"]["sets"]["web"]["mode"], &state["gcp"]["groups"]["web"]["policy"]]
                    .map(Value::clone)
            };
            let before = settings();
            let deploy = format!("repoint web --to {} --roll --canary 2 --hold --detach --yes", kind.new);
            world.machine("first").run(&deploy).success();
            world.machine("second").run(command).success();
            assert_runs(&world, "web", release);
            assert_eq!(settings(), before);
            assert!(rolled_nodes(&world).iter().all(|nodes| (2..=3).contains(&nodes.len())), "{command}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_canary_that_no_longer_exists_is_not_promoted() {
    let world = Kind::ocean().held();
    let earlier = world.writes().len();
    world.mutate("spot", json!({ "group": "web", "remove_nodes": 5 }));
    world.run("promote --yes").exits(3);
    assert_eq!(world.writes().len(), earlier);
}

#[test]
#[ignore = "slow"]
fn a_retry_keeps_its_canary_and_is_undone_to_before_the_first_attempt_in_every_cloud() {
    for kind in kinds() {
        let world = kind.world();
        let deploy = format!("repoint web --to {} --roll --canary 1 --verify false --yes", kind.new);
        for _ in 0..2 {
            let failed = world.run(&deploy).exits(3).stderr_has("verify");
            let id = newest_plan(&world)["id"].as_str().unwrap().to_owned();
            failed.stderr_has(&format!("rollback --plan {id}"));
            assert_eq!(share(&world, "web", kind.new), (1, 5), "{}", kind.scenario);
        }
        world.run("rollback --plan last --yes").success();
        assert_runs(&world, "web", kind.old);
        assert_nothing_to_restore(&world);
    }
}

#[test]
#[ignore = "slow"]
fn a_retry_fills_its_canary_and_can_finish_in_every_cloud() {
    for kind in kinds() {
        let world = kind.world();
        let deploy = format!("repoint web --to {} --roll --yes", kind.new);
        world.run(&format!("{deploy} --canary 1 --verify false")).exits(3);
        world.run(&format!("{deploy} --canary 2 --hold --detach")).success();
        assert_eq!(share(&world, "web", kind.new), (2, 5), "{}", kind.scenario);
        world.run("promote --yes").success();
        assert_runs(&world, "web", kind.new);
        assert_nothing_to_restore(&world);
    }
}

#[test]
#[ignore = "slow"]
fn wait_passes_on_a_held_canary_unless_it_must_be_full() {
    for kind in kinds() {
        let (world, wait) = (kind.held(), format!("wait web={}", kind.new));
        world.run(&wait).success().stdout_has(&format!("2 of 5 on {} (canary)", kind.new));
        world.run(&format!("{wait} --full --timeout 3s")).exits(4);
    }
}

fn kinds() -> [Kind; 4] {
    [Kind::azure("mode = 'rolling'"), Kind::gcp("policy = 'proactive'"), Kind::aws(""), Kind::ocean()]
}

#[test]
fn a_canary_is_refused_where_nothing_can_stop_there() {
    let world = World::new(
        "azure.pool = [{ name = 'aks' }]
         azure.set = [{ name = 'patched', image = 'latest', previous = '1.0.0' }]
         gcp.pool = [{ name = 'gke' }]
         aws.pool = [{ name = 'eks' }]
         aws.group = [{ name = 'warm', warm = 2 }]",
    );
    for command in [
        "roll aks",
        "roll gke",
        "repoint eks --to 2 --roll",
        "roll patched --upgrade os",
        "repoint warm --to 2 --roll",
    ] {
        world.run(&format!("{command} --canary 1 --yes")).refused_by("unsupported");
    }
    world.assert_no_writes();
}
