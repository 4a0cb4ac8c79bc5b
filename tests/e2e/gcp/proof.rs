//! Success is reported only with evidence, and a healthy group raises no alarm.

use serde_json::json;

use super::pools::{POOL, UPGRADING, pool, upgrades};
use super::*;
use crate::support::{Effect, When, eventually};

const PACED: &str = "--roll --paced --batch 1 --yes";

/// Runs `command` until its nth write is held, and kills it there.
fn kill_at_write(world: &World, nth: u64, hold: Effect, command: &str) {
    let gate = world.fault(When::write().nth(nth), hold);
    let running = world.spawn(command);
    gate.wait_for_hits(1);
    running.kill();
    gate.discard();
}

#[test]
#[ignore = "slow"]
fn a_paced_retry_replaces_the_unhealthy_vm_again_and_no_healthy_one() {
    for keys in ["stateful = false", "stateful = true"] {
        let world = web(&format!("initial_delay = '1s', {keys}"));
        for attempt in 1..=3 {
            world.run(&format!("repoint web --to web-bad {PACED}")).exits(3);
            assert_eq!(world.requests(When::write().path("applyUpdates")).len(), attempt, "{keys}");
        }
        world.run("status --check").exits(3);
        world.run("roll web --yes").refused_by("unhealthy-target");
        assert_eq!(serving(&world, "web"), (3, 3));
        world.run("rollback web --yes").success();
        assert_eq!(serving(&world, "web"), (4, 3));
    }
}

#[test]
fn a_paced_retry_goes_on_once_the_unhealthy_vm_has_recovered() {
    let world = web("size = 2, patch = { updatePolicy = { minimalAction = 'REFRESH' } }");
    mutate_web(&world, json!({ "template": "web-2" }));
    mutate_web(&world, json!({ "size": 3 }));
    eventually("the new VM serves", || serving(&world, "web").0 == 3);
    mutate_web(&world, json!({ "unhealthy": 1 }));
    world.run("roll web --paced --batch 1 --yes").success();
    assert_eq!(world.writes()[0].json()["minimalAction"], "REPLACE");
    assert_eq!((world.writes().len(), serving(&world, "web")), (3, (3, 2)));
}

#[test]
fn a_paced_roll_waits_for_a_first_new_vm_that_is_still_starting() {
    let world = web("to = 'web-bad', boot = '10h', initial_delay = '1s'");
    mutate_web(&world, json!({ "size": 5 }));
    let roll = world.spawn("roll web --paced --batch 1 --yes");
    roll.wait_for("0 of 5");
    mutate_web(&world, json!({ "boot": "2s" }));
    roll.finish().exits(3);
    world.assert_no_writes();
}

#[test]
fn a_failed_deploy_fails_again_with_nothing_left_to_update() {
    let world = web("size = 1, initial_delay = '1s'");
    world.run(&format!("repoint web --to web-bad {PACED}")).exits(3);
    world.run(&format!("repoint web --to web-bad {PACED}")).exits(3);
    world.run("roll web --yes").exits(3);
    assert_eq!(world.requests(When::write().path("applyUpdates")).len(), 1);
}

#[test]
fn a_rollback_goes_to_the_release_that_rolltop_deployed() {
    let world = web("size = 2, initial_delay = '1s'");
    world.run("repoint web --to web-2 --roll --batch 2 --yes").success();
    mutate_web(&world, json!({ "template": "web-bad" }));
    world.run("rollback web --yes").success();
    assert_eq!(
        (templates(&world, "web"), &group_state(&world, "web")["replaced"]),
        (vec!["web-2".to_owned(); 2], &json!(2))
    );
}

#[test]
fn resume_fails_if_the_template_was_changed_back() {
    let world = web("size = 1");
    kill_at_write(&world, 2, Effect::HoldBefore, "repoint web --to web-2 --roll --yes");
    mutate_web(&world, json!({ "template": "web-1" }));
    world.run("resume --yes").exits(3);
}

#[test]
fn resume_does_not_repeat_a_patch_that_someone_has_undone() {
    for hides_operations in [false, true] {
        let world = web("size = 1");
        kill_at_write(&world, 1, Effect::HoldAfter, "repoint web --to web-2 --yes");
        mutate_web(&world, json!({ "template": "web-1" }));
        let in_flight = || {
            let operations =
                world.http("GET", &format!("{PROJECT}/zones/us-central1-a/operations"), json!(null));
            operations.text().contains("RUNNING")
        };
        eventually("the operations end", || !in_flight());
        if hides_operations {
            world.fault(When::read().path("/operations?"), Effect::FORBIDDEN);
        }
        world.run("resume --yes").refused_by("in-doubt");
        assert_eq!(world.writes().len(), 1);
        world.run("resume --yes --override in-doubt --reason agreed").success();
        assert_eq!(group_state(&world, "web")["versions"][0]["template"], "web-2");
    }
}

#[test]
fn a_secret_in_an_operations_error_is_neither_printed_nor_journalled() {
    let world = web("size = 1");
    let message = "password=hunter2 Authorization: Bearer abcdefghijklmnop1";
    world.mutate("gcp", json!({ "fail_next_operation": { "code": "INVALID_USAGE", "message": message } }));
    for (command, exit) in [("repoint web --to web-2 --yes", 1), ("journal -o json", 0), ("show web", 0)] {
        world
            .run(command)
            .exits(exit)
            .says("INVALID_USAGE")
            .never_says("hunter2")
            .never_says("abcdefghijklmnop1");
    }
    let world = pool("to = '1.34.1', upgrade = 'nodes-not-joining'");
    world.fault(When::read(), Effect::replace("may be unhealthy", message));
    world.run("show general -o json").says("have registered").never_says("hunter2");
}

#[test]
fn the_clouds_times_tell_a_stuck_rollout_from_a_long_one_in_a_fresh_state_folder() {
    let scenario = "speed = 1
        gcp.group = [
            { name = 'stuck', to = 'stuck-2', policy = 'proactive', updated = 2, began = '5h', boot = '100h' },
            { name = 'long', to = 'long-2', policy = 'proactive', size = 90, max_unavailable = 0, began = '5h', boot = '4m' },
        ]
        gcp.pool = [
            { name = 'stuck-pool', to = '1.34.1', updated = 1, began = '5h', upgrade = 'drain-blocked' },
            { name = 'long-pool', cluster = 'other', to = '1.34.1', size = 90, began = '5h' },
        ]";
    let world = World::new(scenario);
    let status = world.run("status --check -o json").exits(3);
    assert_eq!(
        ["stuck", "long", "stuck-pool", "long-pool"].map(|name| status.group(name)["phase"].clone()),
        ["stalled", "rolling", "stalled", "rolling"]
    );
    world.run("status long long-pool --check").success();

    let without_operations = World::new(scenario);
    without_operations.fault(When::read().path("/zones/us-central1-a/operations"), Effect::FORBIDDEN);
    without_operations.run("status stuck --check").exits(6);
}

#[test]
fn a_check_fails_just_after_a_roll_has_given_up() {
    let world = web("initial_delay = '1s'");
    world.run("repoint web --to web-bad --roll --yes").exits(3);
    world.run("status --check").exits(3);
    world.run("repoint web --to web-bad --roll --yes").exits(5);
    assert_eq!(serving(&world, "web"), (4, 4));
}

#[test]
#[ignore = "slow"]
fn a_paced_plan_for_ten_thousand_vms_has_a_step_for_each() {
    let world = real_time_web("size = 10000");
    let plan =
        world.run("repoint web --to web-2 --roll --paced --batch 1 --dry-run -o json").success().json();
    assert_eq!(plan["steps"].as_array().unwrap().len(), 10_001);
}

#[test]
#[ignore = "slow"]
fn a_canary_passes_at_its_size_and_either_version_can_be_changed() {
    let world = web("canary = { template = 'web-0', size = 1 }");
    world.run("wait web=web-0").success().says("1 of 4").says("web-0").says("canary");
    world.run("wait web=web-0 --full --timeout 1s").exits(4);
    world.run(&format!("repoint web --from web-1 --to web-2 {PACED}")).success();
    world.run("repoint web --from web-0 --to web-1 --roll --yes").success();
    assert_eq!(templates(&world, "web"), ["web-2", "web-2", "web-2", "web-1"]);
    world.run("recover template/web-1 --yes").success();
    let copy = group_state(&world, "web")["versions"][1]["template"].clone();
    world.run(&format!("wait web={copy}")).success().says("1 of 4");
}

#[test]
fn a_change_of_the_canary_is_judged_by_the_canarys_vms_alone() {
    let world = web("unhealthy = 1, initial_delay = '1s', canary = { template = 'web-0', size = 1 }");
    world.run("repoint web --from web-0 --to web-2 --roll --yes").success();
    world.run("status --check").exits(3);
}

#[test]
fn a_healthy_group_of_each_kind_passes_and_says_what_is_unverified() {
    let world = World::new(
        "gcp.group = [{ name = 'web' }, { name = 'bare', health_check = false }]
        gcp.pool = [{ name = 'general', version = '1.33.5' }]",
    );
    world.run("wait web=web-1 bare=bare-1 general=1.33.5").success();
    assert_eq!(
        ["web", "bare", "general"].map(|name| world.group(name)["unverified"].clone()),
        [json!([]), json!(["health"]), json!(["health"])]
    );
}

#[test]
fn scaling_is_not_degraded_but_a_missing_vm_is() {
    let world = real_time_web("boot = '10h', stopped = 1");
    let phase = || world.group("web")["phase"].clone();
    mutate_web(&world, json!({ "size": 6 }));
    assert_eq!(phase(), "pending");
    mutate_web(&world, json!({ "size": 4 }));
    let scaling_in = world.fault(When::read(), Effect::replace(r#""targetSize":4"#, r#""targetSize":3"#));
    assert_eq!(phase(), "settled");
    scaling_in.clear();
    let short = world.fault(When::read(), Effect::replace(r#""targetSize":4"#, r#""targetSize":5"#));
    assert_eq!(phase(), "degraded");
    short.clear();
    mutate_web(&world, json!({ "crash": 1 }));
    assert_eq!(world.run("status --check -o json").exits(3).group("web")["members"]["failed"], 1);
}

#[test]
fn a_value_that_rolltop_does_not_know_is_never_settled() {
    let world = World::new("gcp.group = [{ name = 'web' }]\ngcp.pool = [{ name = 'general' }]");
    for (group, field, value) in [
        ("web", "instanceStatus", "RUNNING"),
        ("web", "targetStatus", "RUNNING"),
        ("web", "detailedHealthState", "HEALTHY"),
        ("general", "status", "RUNNING"),
        ("general", "instanceStatus", "RUNNING"),
    ] {
        let renamed =
            Effect::replace(&format!(r#""{field}":"{value}""#), &format!(r#""{field}":"HATCHING""#));
        let fault = world.fault(When::read(), renamed);
        assert_eq!(world.group(group)["phase"], "unknown", "{group} {field}");
        fault.clear();
    }
}

#[test]
#[ignore = "slow"]
fn no_finding_offers_to_stop_a_rollback_that_is_going_well() {
    let world = World::new(
        "speed = 1
        gcp.template = [{ name = 'bad', boots = 'unhealthy' }, { name = 'scarce', boots = 'stockout' }]
        gcp.group = [
            { name = 'a', template = 'bad', began = '20m', initial_delay = '1s', stateful = true },
            { name = 'b', template = 'scarce', began = '5m' },
        ]",
    );
    for (group, good) in [("a", "good-a"), ("b", "good-b")] {
        let mut properties = world.state()["gcp"]["templates"]["bad"].clone();
        properties["disks"][0]["initializeParams"]["sourceImage"] = good.into();
        world.http(
            "POST",
            &format!("{PROJECT}/global/instanceTemplates"),
            json!({ "name": good, "properties": properties }),
        );
        world.run(&format!("rollback {group} --to {good} --no-wait --yes")).success();
        let row = world.group(group);
        assert_eq!((&row["phase"], finding_ids(&row)), (&json!("rolling"), vec![]), "{row}");
    }
}

#[test]
fn a_failure_to_list_pools_is_incomplete_unless_they_are_closed_to_this_login() {
    let world = pool("to = '1.34.1', updated = 4, upgrade = 'nodes-not-joining'");
    for (effect, exit) in [(Effect::SERVER_ERROR, 6), (Effect::FORBIDDEN, 0)] {
        let fault = world.fault(When::read().path("/clusters"), effect);
        world.run("status --check").exits(exit);
        fault.clear();
    }
}

#[test]
fn a_pool_is_not_taken_for_upgraded_because_its_nodes_agree_with_their_group() {
    let world = pool("blue_green = false");
    let upgrade = |status: &str, error: Value| {
        let metrics = [("NODES_TOTAL", "4"), ("NODES_DONE", "0")]
            .map(|(name, n)| json!({ "name": name, "intValue": n }));
        let progress = if error.is_null() { json!(null) } else { json!({ "metrics": metrics }) };
        let operation = json!({
            "name": "operation-1", "operationType": "UPGRADE_NODES", "targetLink": POOL,
            "status": status, "error": error, "progress": progress,
        });
        world.fault(
            When::read().path("/operations"),
            Effect::canned(200, json!({ "operations": [operation] })),
        )
    };
    let running = upgrade("RUNNING", json!(null));
    let row = world.group("general");
    assert_eq!((&row["progress"], &row["members"]["on_target"]), (&json!(0.0), &json!(0)));
    running.clear();
    upgrade("DONE", json!({ "code": 10 }));
    assert_eq!(world.group("general")["phase"], "halted");
}

#[test]
fn a_resumed_rollback_does_not_take_someones_retry_for_its_own() {
    let world = pool(&format!("{}, upgrade = 'cancelled'", UPGRADING.replace("10h", "5s")));
    kill_at_write(&world, 1, Effect::HoldBefore, "rollback general --yes");
    world.http("PUT", POOL, json!({ "nodeVersion": "1.34.1" }));
    world.run("resume --yes").exits(3);
    assert_eq!(upgrades(&world)[1]["direction"], "forward");
}
