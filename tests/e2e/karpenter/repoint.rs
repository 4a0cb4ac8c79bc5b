//! Tests `repoint --roll` and `rollback`, which change a pool's class.

use super::*;

fn class(world: &World) -> Value {
    karpenter(world)["classes"]["default"].take()
}

#[test]
fn an_id_keeps_the_family_of_the_alias_and_a_rollback_returns_to_the_alias() {
    let world = general("size = 2", "");
    let (mut expected, pool) = (class(&world), spec(&world));
    world.run("repoint general --to ami-0new --yes").refused_by("starts-rollout");
    world.run("repoint general --to bottlerocket@v1.44.0 --roll --yes").refused_by("unsupported");
    world.run("repoint general --to ubuntu --roll --yes").exits(2);
    world.assert_no_writes();

    world.run("repoint general --to ami-0new --roll --yes").success();
    expected["amiFamily"] = json!("AL2023");
    let alias = std::mem::replace(&mut expected["amiSelectorTerms"], json!([{ "id": "ami-0new" }]));
    assert_eq!(class(&world), expected);
    world.run("repoint general --to ami-0new --roll --yes").success();
    assert_eq!(world.writes().len(), 1);

    world.run("rollback general --yes").success();
    assert_eq!((&class(&world)["amiSelectorTerms"], spec(&world)), (&alias, pool));
    assert_eq!(karpenter(&world)["node_pools"]["general"]["launched"], 4);
}

#[test]
fn a_rollback_of_a_paused_drift_launches_nothing_of_the_image_that_it_leaves() {
    let world = paused("");
    world.run("rollback general --yes").success();
    assert_eq!(class(&world)["amiSelectorTerms"], json!([{ "id": "ami-0old" }]));
    assert_eq!(spec(&world)["disruption"]["budgets"], json!([{ "nodes": "2" }]));
    assert_eq!(karpenter(&world)["node_pools"]["general"]["launched"], 0);
    assert_eq!(world.group("general")["phase"], "settled");
}

#[test]
#[ignore = "slow"]
fn an_ami_that_does_not_exist_fails_the_roll_at_once() {
    let world = general("", "missing_images = ['ami-0typo']");
    world.run("repoint general --to ami-0typo --roll --yes").exits(3).says("AMINotFound");
    assert_eq!(world.group("general")["phase"], "degraded");
    world.run("recover general --yes").success();
    assert_eq!(world.group("general")["target"], NEW);
}

#[test]
#[ignore = "slow"]
fn a_shared_class_is_repointed_only_with_all_of_its_pools() {
    let world = cluster_with(
        "node_pools = [{ size = 1 }, { name = 'batch', size = 1 }, { name = 'own', class = 'own', size = 1 }]",
    );
    world
        .run(&format!("repoint general own --to {OLD} --roll --yes"))
        .refused_by("shared-class")
        .says("batch");
    world.run("repoint general=ami-0a batch=ami-0b --roll --yes").exits(2);
    world.assert_no_writes();

    world.run(&format!("repoint general batch --to {OLD} --roll --yes")).success();
    assert_eq!(world.writes().len(), 1);
    let status = world.run("status -o json");
    let of = |name| (status.group(name)["target"].take(), status.group(name)["phase"].take());
    assert_eq!(
        [of("general"), of("batch")],
        [(json!(OLD), json!("settled")), (json!(OLD), json!("settled"))]
    );
    assert_eq!(of("own").0, NEW);

    world.run("rollback batch general --yes").success();
    world.run("repoint general --to ami-0a --roll --yes --override shared-class --reason both").success();
    eventually("batch has followed", || world.group("batch")["phase"] == "settled");
    assert_eq!(world.group("batch")["target"], "ami-0a");
}

#[test]
fn an_ami_that_someone_else_sets_meanwhile_is_not_overwritten() {
    let world = general("", "");
    let held = world.fault(When::write().nth(1), Effect::HoldBefore);
    let repoint = world.spawn("repoint general --to ami-0mine --roll --yes");
    held.wait_for_hits(1);
    let terms = json!([{ "alias": OLD }]);
    let patch = json!({ "spec": { "amiSelectorTerms": terms } });
    world.mutate("kubernetes", json!({ "action": "patch-class", "name": "default", "patch": patch }));
    held.clear();
    repoint.finish().exits(5).says("changed");
    assert_eq!(class(&world)["amiSelectorTerms"], terms);
}

#[test]
fn a_class_whose_provider_chooses_the_image_cannot_be_repointed() {
    let world = general("", "classes = [{ kind = 'auto-mode' }]");
    world.run("repoint general --to ami-0new --roll --yes").refused_by("unsupported");
    world.run("rollback general --yes").refused_by("unsupported");
}

#[test]
#[ignore = "slow"]
fn someone_elses_budget_of_zero_does_not_keep_a_class_from_going_back() {
    for (updated, code) in [(0, 0), (1, 3)] {
        let world =
            general(&format!("was = 'ami-0old', updated = {updated}, budgets = [{{ nodes = '0' }}]"), "");
        world.run("rollback general --yes").exits(code);
        assert_eq!(class(&world)["amiSelectorTerms"], json!([{ "id": "ami-0old" }]));
    }
}

#[test]
#[ignore = "slow"]
fn pools_that_share_a_class_are_one_step_of_a_deploy() {
    let world = cluster_with(
        "node_pools = [{ name = 'first', class = 'own', size = 1 }, { size = 1 }, { name = 'batch', size = 1 }]",
    );
    world
        .run(&format!("repoint first general batch --to {OLD} --roll --waves 1,rest --bake 30s --yes"))
        .success();
    assert_eq!(world.writes().len(), 2);
    world.run("rollback --plan last --yes").success();
    let status = world.run("status -o json");
    for name in ["first", "general", "batch"] {
        assert_eq!(
            json!([status.group(name)["target"], status.group(name)["phase"]]),
            json!([NEW, "settled"])
        );
    }
}
