//! Tests `rollback --plan`.

use serde_json::{Value, json};

use super::{assert_runs, newest_plan, share};
use crate::support::{Effect, When, World, eventually};

const FLEET: &str = r#"
speed = 500
gcp.group = [
  { name = "a", size = 2, template = "app-1", boot = "5s" },
  { name = "b", size = 2, template = "own-1", boot = "5s" },
  { name = "c", size = 2, template = "app-1", boot = "5s" },
]
gcp.template = [{ name = "app-2" }, { name = "app-3" }]
"#;

fn fleet() -> World {
    World::new(FLEET).without_stalls()
}

fn deployed(groups: &str) -> (World, String) {
    let world = fleet();
    world.run(&format!("repoint {groups} --to app-2 --roll --parallel 3 --yes")).success();
    let id = newest_plan(&world)["id"].as_str().unwrap().to_owned();
    (world, id)
}

fn state_of(world: &World, plan: &Value) -> Value {
    let id = plan["id"].as_str().unwrap();
    world.run(&format!("plans {id} -o json")).success().json()["plans"][0]["state"].clone()
}

/// The groups that were written to after that many writes, in order.
fn written_since(world: &World, earlier: usize) -> Vec<String> {
    let group = |path: &str| Some(path.split_once("instanceGroupManagers/")?.1.split('/').next()?.to_owned());
    let mut groups: Vec<_> = world.writes().iter().skip(earlier).filter_map(|it| group(&it.path)).collect();
    groups.dedup();
    groups
}

#[test]
#[ignore = "slow"]
fn each_group_goes_back_to_its_own_target_last_first_and_no_further() {
    let world = fleet();
    world.run("repoint c --to app-3 --yes").success();
    world.run("repoint a b --to app-2 --roll --yes").success();
    let earlier = world.writes().len();
    world.run("rollback --plan last").exits(5);
    world.run("rollback --plan last --read-only --yes").refused_by("read-only");
    world.run("rollback --plan last --dry-run").success();
    assert_eq!(world.writes().len(), earlier);

    world.run("rollback --plan last --yes").success();
    assert_eq!(written_since(&world, earlier), ["b", "a"]);
    assert_runs(&world, "a", "app-1");
    assert_runs(&world, "b", "own-1");
    assert_eq!(world.run("rollback --plan last --yes -o json").success().json()["wrote"], false);
}

#[test]
fn a_group_with_a_third_target_is_named_and_left_alone() {
    let (world, id) = deployed("a b");
    world.mutate("gcp", json!({ "group": "b", "template": "app-3" }));
    let earlier = world.writes().len();
    for _ in 0..2 {
        world.run(&format!("rollback --plan {id} --yes")).exits(3).stderr_has("b: ").stderr_has("app-3");
        assert_eq!(written_since(&world, earlier), ["a"]);
    }
    assert_runs(&world, "a", "app-1");
}

#[test]
#[ignore = "slow"]
fn what_no_longer_exists_does_not_hold_up_the_other_groups() {
    let (world, _) = deployed("a b c");
    world.mutate("gcp", json!({ "delete_template": "own-1" }));
    world.mutate("gcp", json!({ "group": "c", "delete": true }));
    world.run("rollback --plan last --yes").exits(3).stderr_has("own-1").stderr_has("c: ");
    assert_runs(&world, "a", "app-1");
    assert_runs(&world, "b", "app-2");
}

#[test]
fn a_held_plan_is_stopped_and_its_later_waves_are_not_touched() {
    let world = fleet();
    world.run("repoint a b --to app-2 --roll --waves 1,rest --canary 1 --hold --detach --yes").success();
    let held = newest_plan(&world);
    world.run("rollback --plan last --yes").success();
    assert_eq!(state_of(&world, &held), "stopped");
    assert_eq!(written_since(&world, 0), ["a"]);
    assert_runs(&world, "a", "app-1");
    world.run("promote --yes").exits(2);
}

#[test]
fn a_plan_that_repointed_nothing_is_only_stopped() {
    let world = fleet();
    world.run("roll a --include-current --canary 1 --hold --detach --yes").success();
    let (held, earlier) = (newest_plan(&world), world.writes().len());
    let command = format!("rollback --plan {}", held["id"].as_str().unwrap());
    world.run("rollback --plan last --yes").exits(2);
    world.run(&command).exits(5);
    world.run(&format!("{command} --read-only --yes")).refused_by("read-only");
    assert_eq!(state_of(&world, &held), "awaiting-promotion");
    world.run(&format!("{command} --yes")).success();
    assert_eq!((state_of(&world, &held), world.writes().len()), ("stopped".into(), earlier));
}

#[test]
#[ignore = "slow"]
fn a_running_plan_is_stopped_first() {
    let world = fleet();
    world.mutate("gcp", json!({ "group": "b", "boot": "1000h" }));
    let deploy = world.spawn("repoint a b c --to app-2 --roll --paced --batch 1 --yes");
    world.wait_for_requests(When::write().path("/b/applyUpdates"), 1);
    world.mutate("gcp", json!({ "group": "b", "boot": "5s" }));
    world.run("rollback --plan last --yes").success();
    deploy.finish().exits(3);
    for (group, template) in [("a", "app-1"), ("b", "own-1"), ("c", "app-1")] {
        assert_runs(&world, group, template);
    }
}

#[test]
#[ignore = "slow"]
fn a_group_that_the_plan_reaches_while_the_rollback_is_planned_goes_back_too() {
    let world = fleet();
    let deploy = world.spawn("repoint a b --to app-2 --roll --waves 1,rest --hold --yes");
    eventually("it is held", || newest_plan(&world)["state"] == "awaiting-promotion");
    // Only the rollback reads the old template of `a` now.
    let planning = world.fault(When::read().path("/instanceTemplates/app-1").times(1), Effect::HoldBefore);
    let rollback = world.spawn("rollback --plan last --yes");
    planning.wait_for_hits(1);
    world.run("promote --yes").success();
    deploy.finish().success();
    planning.clear();
    rollback.finish().success();
    assert_runs(&world, "a", "app-1");
    assert_runs(&world, "b", "own-1");
}

#[test]
#[ignore = "slow"]
fn an_interrupted_plan_cannot_be_resumed_after_its_rollback() {
    let world = fleet();
    let gate = world.fault(When::write().path("/b"), Effect::HoldBefore);
    let deploy = world.spawn("repoint a b c --to app-2 --roll --yes");
    gate.wait_for_hits(1);
    deploy.kill();
    gate.discard();
    world.run("rollback --plan last --yes").success();
    assert_eq!(world.run("resume --yes -o json").success().json()["wrote"], false);
    for (group, template) in [("a", "app-1"), ("b", "own-1"), ("c", "app-1")] {
        assert_runs(&world, group, template);
    }
}

#[test]
#[ignore = "slow"]
fn only_the_changed_one_of_two_versions_goes_back() {
    let world = World::new(&FLEET.replace(
        "name = \"a\", size = 2",
        "name = 'a', size = 4, canary = { template = 'trial', size = 1 }",
    ));
    world.run("repoint a --from trial --to app-2 --roll --yes").success();
    world.run("rollback --plan last --yes").success();
    assert_eq!((share(&world, "a", "trial"), share(&world, "a", "app-1")), ((1, 4), (3, 4)));

    world.run("repoint a --from app-1 --to app-3 --yes").success();
    let earlier = world.writes().len();
    world.run("rollback --plan last --yes").exits(3).stderr_has("--from");
    assert_eq!(world.writes().len(), earlier);
}

#[test]
#[ignore = "slow"]
fn an_ocean_cluster_takes_the_groups_that_inherit_its_image_back_with_it() {
    let groups = "[{ name = 'web', nodes = 2 }, { name = 'own', nodes = 2, image = 'ami-99999999' }]";
    let world = World::new(&format!(
        "speed = 500\nspot.cluster = [{{ name = 'prod', image = 'ami-11111111', batch_time = '5s', groups = {groups} }}]"
    ));
    world.run("repoint prod --to ami-22222222 --roll --canary 1 --hold --detach --yes").success();
    assert_eq!(share(&world, "web", "ami-22222222"), (1, 2));
    world.run("rollback --plan last --yes").success();
    assert_runs(&world, "web", "ami-11111111");
    assert_runs(&world, "own", "ami-99999999");
}

#[test]
#[ignore = "slow"]
fn a_node_group_goes_back_and_a_source_that_is_left_out_is_named() {
    let world = World::new(&format!("{FLEET}\naws.pool = [{{ name = 'nodes', size = 2 }}]")).without_stalls();
    let before = world.group("nodes")["target"].clone();
    world.run("repoint nodes=2 a=app-2 --roll --yes").success();
    let earlier = world.writes().len();
    world.fault(When::any().cloud("gcp"), Effect::SERVER_ERROR);
    world.run("rollback --plan last --yes").exits(6).stderr_has("--source");
    assert_eq!(world.writes().len(), earlier);
    world.run("rollback --plan last --source prod-aws --yes").exits(3).stderr_has("a: ");
    assert_eq!(world.run("status nodes --source prod-aws -o json").group("nodes")["target"], before);
}

#[test]
fn bad_usage_is_refused_before_any_write() {
    let world = fleet();
    for (arguments, names) in [
        ("--plan last", "plan"),
        ("--plan p-00000000", "p-00000000"),
        ("--plan ''", "--plan"),
        ("--plan last a", "--plan"),
        ("--plan last --to app-1", "--to"),
        ("", "TARGET"),
    ] {
        world.run(&format!("rollback {arguments} --yes")).exits(2).stderr_has(names);
    }
    world.assert_no_writes();
}
