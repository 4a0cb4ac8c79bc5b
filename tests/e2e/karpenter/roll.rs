//! Tests pausing a drift with `cancel`, and resuming it with `roll`.

use super::*;

#[test]
fn cancel_adds_one_budget_that_any_rolltop_knows() {
    let world = general(SLOW_DRIFT, "");
    let mut expected = spec(&world);
    world.run("cancel general --yes").success();
    let elsewhere = |command| world.command(command).env("ROLLTOP_STATE_DIR", world.path("other")).output();
    elsewhere("cancel general --yes").success();
    assert_eq!(elsewhere("status -o json").group("general")["phase"], "halted");
    elsewhere("wait general").exits(3);

    expected["disruption"]["budgets"].as_array_mut().unwrap().push(pause_budget());
    assert_eq!(spec(&world), expected);
    let writes = world.writes();
    assert!(writes.len() == 1 && writes[0].json()["metadata"]["resourceVersion"].is_string(), "{writes:?}");
    assert!(
        world.requests(When::any().path("/pods").after(0)).iter().all(|read| read.number > writes[0].number)
    );
}

#[test]
fn with_no_drift_there_is_nothing_to_cancel_or_roll() {
    let world = general("", "");
    world.run("cancel general --yes").success();
    world.run("roll general --yes").success();
    world.assert_no_writes();
}

#[test]
fn roll_removes_only_the_pause_and_follows_the_drift_to_its_end() {
    let world = general("was = 'ami-0old', budgets = [{ nodes = '0' }]", "");
    world.run("cancel general --yes").success();
    let for_consolidation = json!({ "nodes": "0", "reasons": ["Empty", "Underutilized"] });
    set_budgets(&world, json!([{ "nodes": "2" }, pause_budget(), for_consolidation]));
    world.run("roll general --yes").success();
    let pool = &karpenter(&world)["node_pools"]["general"];
    assert_eq!(pool["spec"]["disruption"]["budgets"], json!([{ "nodes": "2" }, for_consolidation]));
    assert_eq!((&pool["annotations"], &pool["launched"]), (&json!([]), &json!(3)));
    assert_eq!(world.group("general")["phase"], "settled");
}

#[test]
#[ignore = "slow"]
fn someone_elses_budget_of_zero_is_never_removed() {
    let world = general("was = 'ami-0old', budgets = [{ nodes = '0', reasons = ['Drifted'] }]", "");
    world.run("roll general --yes").refused_by("unsupported");
    world.run("cancel general --yes").success();
    world.run("roll general --yes").refused_by("unsupported");
    // An apply of the manifest removes rolltop's budget and leaves its annotation.
    set_budgets(&world, json!([pause_budget()]));
    assert_eq!(finding_ids(&world.group("general")), ["karpenter-budget-blocks"]);
    assert_eq!(world.group("general")["phase"], "pending");
    world.run("roll general --yes").refused_by("unsupported");
    assert_eq!(world.writes().len(), 1);

    set_budgets(&world, json!([{ "nodes": "0", "schedule": "* * * * *", "duration": "1h" }]));
    world.run("roll general --dry-run").success().says("scheduled budget");
}

#[test]
fn a_change_between_the_read_and_the_write_is_kept_and_fails_nothing() {
    let edit = json!({ "spec": { "limits": { "cpu": 7 }, "disruption": { "budgets": [{ "nodes": "3" }] } } });
    for (patch, cpu, first_budget) in [(edit, 7, "3"), (json!({}), 1000, "10%")] {
        let world = general(SLOW_DRIFT, "");
        let held = world.fault(When::write().nth(1), Effect::HoldBefore);
        let cancel = world.spawn("cancel general --yes");
        held.wait_for_hits(1);
        patch_pool(&world, patch);
        held.clear();
        cancel.finish().success();
        assert_eq!(world.writes().iter().map(|write| write.status.unwrap()).collect::<Vec<_>>(), [409, 200]);
        let spec = spec(&world);
        assert_eq!(spec["limits"]["cpu"], cpu);
        assert_eq!(spec["disruption"]["budgets"], json!([{ "nodes": first_budget }, pause_budget()]));
    }
}

#[test]
#[ignore = "slow"]
fn a_roll_ends_in_trouble_when_its_drift_is_paused_or_stalls() {
    let world = general(SLOW_DRIFT, "");
    let roll = world.spawn("roll general --yes");
    roll.wait_for("drifted nodes left");
    world.command("cancel general --yes").env("ROLLTOP_STATE_DIR", world.path("other")).output().success();
    roll.finish().exits(3).says("paused");

    world.configure("stall_after = '1m'\ntime_scale = 5000");
    world.run("roll general --yes").exits(3).says("stalled");
    assert_eq!(world.group("general")["phase"], "stalled");
}

#[test]
#[ignore = "slow"]
fn a_roll_that_a_pod_would_hold_for_ever_is_refused_until_its_budget_is_fixed() {
    let world = paused("workloads = [{ name = 'db' }]\nbudgets = [{ name = 'db', min_available = 2 }]");
    world.run("roll general --yes").refused_by("drain-blocked").says("default/db-");
    world.mutate(
        "kubernetes",
        json!({ "action": "set-budget", "budget": { "name": "db", "min_available": 1 } }),
    );
    world.run("roll general --yes").success();
}

#[test]
fn a_refused_canary_gives_its_reason_and_no_empty_plan() {
    let world = paused("");
    for flag in ["--yes", "--dry-run"] {
        let refusal = world.run(&format!("roll general --canary 1 {flag}")).refused_by("unsupported");
        refusal.says("drifts at once").never_says("Plan: ").never_says("replaces no");
    }
}

#[test]
fn options_that_karpenter_cannot_honour_are_refused() {
    let world = paused("");
    for option in ["--canary 1", "--paced", "--include-current", "--ignore-pdb", "--batch 1"] {
        world.run(&format!("roll general {option} --yes")).refused_by("unsupported");
    }
    world.run("roll general --batch 2 --dry-run").success();
    assert_eq!(world.writes().len(), 1);
}

#[test]
#[ignore = "slow"]
fn cancel_pauses_with_a_warning_if_the_claims_or_the_class_cannot_be_read() {
    for (path, effect) in [
        ("/nodeclaims", Effect::FORBIDDEN),
        ("/nodeclaims", Effect::Hang),
        ("/ec2nodeclasses", Effect::SERVER_ERROR),
    ] {
        let world = general(SLOW_DRIFT, "");
        world.fault(When::any().path(path), effect);
        world.run("cancel general --yes").success().says("cannot be read");
        assert_eq!(spec(&world)["disruption"]["budgets"][1], pause_budget(), "{path}");
    }
}

#[test]
#[ignore = "slow"]
fn a_freeze_that_looks_like_a_pause_which_a_sync_removed_is_kept() {
    let world = general(SLOW_DRIFT, "");
    world.run("cancel general --yes").success();
    for cpu in [7, 8] {
        patch_pool(&world, json!({ "spec": { "limits": { "cpu": cpu } } }));
    }
    assert_eq!(world.group("general")["phase"], "halted");

    set_budgets(&world, json!([{ "nodes": "10%" }]));
    set_budgets(&world, json!([{ "nodes": "10%" }, pause_budget()]));
    let group = world.group("general");
    assert_eq!(group["phase"], "pending");
    assert_eq!(finding_ids(&group), ["karpenter-budget-blocks"]);
    world.run("roll general --yes").refused_by("unsupported").says("/spec/disruption/budgets/1");
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn a_budget_only_warns_if_the_pool_deletes_pods_at_a_deadline() {
    let world = general(
        &format!("{SLOW_DRIFT}, grace_period = '1h'"),
        "workloads = [{ name = 'db' }]\nbudgets = [{ name = 'db', min_available = 2 }]",
    );
    world.run("roll general --dry-run").success().says("terminationGracePeriod");
}
