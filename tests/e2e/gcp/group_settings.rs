//! Instance groups with the settings that production gives them.

use serde_json::json;

use super::*;
use crate::support::{Effect, When, eventually};

#[test]
fn a_rollback_does_not_count_standby_vms_as_broken() {
    let world = web("suspended = 4, stopped = 2");
    world.run("show web").success().says("6 stopped or suspended");
    world.run("rollback web --to web-2 --yes").success();
    assert_eq!(world.writes()[0].json()["updatePolicy"]["maxUnavailable"], json!({ "fixed": 0 }));
    assert_eq!((serving(&world, "web"), templates(&world, "web")), ((4, 4), vec!["web-2".to_owned(); 10]));
}

#[test]
fn outdated_standby_vms_keep_a_group_pending_and_are_updated_last() {
    let world = web("size = 2, suspended = 3, to = 'web-2', updated = 2");
    assert_eq!(world.group("web")["phase"], "pending");
    world.run("roll web --paced --yes").success();
    assert_eq!((world.writes().len(), serving(&world, "web")), (1, (2, 2)));

    world.run("rollback web --to web-1 --paced --yes").success();
    let batches = world.requests(When::write().path("applyUpdates"));
    let sizes: Vec<_> =
        batches.iter().map(|batch| batch.json()["instances"].as_array().unwrap().len()).collect();
    assert_eq!((sizes, serving(&world, "web")), (vec![3, 1, 1, 3], (2, 1)));
    assert_eq!(templates(&world, "web"), ["web-1"; 5]);
}

#[test]
fn a_group_whose_vms_are_all_in_standby_says_that_it_is_not_serving() {
    real_time_web("size = 0, stopped = 2").run("show web").success().says("not serving");
}

#[test]
fn a_group_with_instance_flexibility_is_paced() {
    let world = web("size = 2, flexible = true");
    world.run("repoint web --to web-2 --roll --yes").success();
    world.run("rollback web --yes").success();
    assert!(world.writes().iter().all(|write| !write.body.contains("PROACTIVE")));
    assert_eq!((templates(&world, "web"), serving(&world, "web")), (vec!["web-1".to_owned(); 2], (2, 1)));

    let disks = json!({ "instanceSelections": { "arm": { "disks": [{ "boot": true }] } } });
    mutate_web(&world, json!({ "patch": { "instanceFlexibilityPolicy": disks } }));
    world.run("repoint web --to web-2 --dry-run").success().says("instanceFlexibilityPolicy");
}

#[test]
#[ignore = "slow"]
fn a_paced_roll_tells_the_autoscaler_and_the_autohealer_from_another_operator() {
    let manual_update: fn(&World) = |world| {
        let vms = world.http("POST", &format!("{WEB}/listManagedInstances"), json!(null)).json();
        let last = vms["managedInstances"].as_array().unwrap().last().unwrap()["instance"].clone();
        world.http("POST", &format!("{WEB}/applyUpdatesToInstances"), json!({ "instances": [last] }));
    };
    let repair: fn(&World) = |world| mutate_web(world, json!({ "repair": 1 }));
    let scale: fn(&World) = |world| {
        for size in [5, 4] {
            mutate_web(world, json!({ "size": size }));
        }
    };
    for (keys, change, exit) in [
        ("update_on_repair = true", repair, 0),
        ("autoscaled = true", scale, 0),
        ("autoscaled = true", manual_update, 3),
    ] {
        let world = web(&format!("to = 'web-2', boot = '10h', {keys}"));
        let roll = world.spawn("roll web --paced --batch 1 --yes");
        roll.wait_for("0 of 4");
        change(&world);
        mutate_web(&world, json!({ "boot": "2s" }));
        roll.finish().exits(exit);
    }
    real_time_web("update_on_repair = true")
        .run("repoint web --to web-2 --dry-run")
        .success()
        .says("repaired");
}

#[test]
fn a_vm_that_answers_with_errors_while_it_starts_is_warming_up() {
    let world = World::new(
        "gcp.template = [
            { name = 'proxied', starts_in = '50m', while_starting = 'errors' },
            { name = 'bad', boots = 'unhealthy' },
        ]
        gcp.group = [
            { name = 'grown', template = 'proxied', size = 6, boot = '2s', initial_delay = '1h' },
            { name = 'woken', template = 'proxied', size = 0, boot = '2s', initial_delay = '1h' },
            { name = 'unproven', to = 'bad', size = 6, boot = '2s', initial_delay = '1h' },
            { name = 'left', template = 'bad', size = 1, repairs = false, began = '2h' },
        ]",
    );
    for (group, size) in [("grown", 7), ("woken", 1), ("unproven", 7)] {
        world.mutate("gcp", json!({ "group": group, "size": size }));
    }
    let vms = WEB.replace("/web", "/unproven/listManagedInstances");
    eventually("the new VMs answer", || world.http("POST", &vms, json!(null)).text().contains("UNHEALTHY"));
    let phases = || {
        let status = world.run("status -o json");
        ["grown", "woken", "unproven", "left"].map(|name| status.group(name)["phase"].clone())
    };
    assert_eq!(phases(), ["pending", "pending", "degraded", "degraded"]);
    world.fault(When::read().path("/operations"), Effect::FORBIDDEN);
    assert_eq!(phases(), ["pending", "degraded", "degraded", "degraded"]);
}

#[test]
fn a_percentage_is_restored_only_once_the_group_is_large_enough() {
    let limits = "{ targetSize = 6, updatePolicy = { maxSurge = { percent = 30 } } }";
    let world = web(&format!("location = 'us-central1', size = 10, patch = {limits}"));
    let roll = "repoint web --to web-2 --roll";
    let plan = world.run(&format!("{roll} --dry-run -o json")).success().json();
    assert!(plan["warnings"].to_string().contains("percentage"), "{plan}");
    world.run(&format!("{roll} --yes")).success();
    world.run("restore web --yes").exits(5);
    assert!(world.writes().iter().all(|write| write.status == Some(200)));
    mutate_web(&world, json!({ "size": 10 }));
    world.run("restore web --yes").success();
    assert_eq!(group_state(&world, "web")["policy"]["maxSurge"], json!({ "percent": 30 }));
}

#[test]
fn an_update_that_needs_more_than_the_group_allows_is_refused() {
    let cap = "{ minimalAction = 'RESTART', mostDisruptiveAllowedAction = 'RESTART' }";
    let world = web(&format!("size = 2, patch = {{ updatePolicy = {cap} }}"));
    for command in ["roll web --include-current", "repoint web --to web-2 --roll"] {
        for pace in ["", "--paced"] {
            world.run(&format!("{command} {pace} --yes")).refused_by("unsupported").says("RESTART");
        }
    }
    world.assert_no_writes();

    let mut properties = world.state()["gcp"]["templates"]["web-1"].clone();
    properties["machineType"] = json!("n2-standard-8");
    let larger = json!({ "name": "larger", "properties": properties });
    world.http("POST", &format!("{PROJECT}/global/instanceTemplates"), larger);
    world.run("repoint web --to larger --roll --yes").success();
    assert_eq!(
        (templates(&world, "web"), &group_state(&world, "web")["replaced"]),
        (vec!["larger".to_owned(); 2], &json!(0))
    );
}

#[test]
fn a_group_level_error_is_degraded_although_no_vm_shows_it() {
    let world = real_time_web("size = 2");
    let stockout = json!({ "error": { "errors": [{ "code": "ZONE_RESOURCE_POOL_EXHAUSTED" }] } });
    for (field, value, phase) in [
        ("bulkInstanceOperation", json!({ "inProgress": true, "lastProgressCheck": stockout }), "degraded"),
        ("bulkInstanceOperation", json!({ "inProgress": true }), "pending"),
        ("bulkInstanceOperation", json!({ "inProgress": false, "lastProgressCheck": stockout }), "settled"),
        ("appliedAcceleratorTopologies", json!([{ "state": "ACTIVE_DEGRADED" }]), "degraded"),
        ("appliedAcceleratorTopologies", json!([{ "state": "ACTIVE" }]), "settled"),
    ] {
        let added = format!(r#""{field}":{value},"isStable""#);
        let fault = world.fault(When::read(), Effect::replace(r#""isStable""#, &added));
        assert_eq!(world.run("status -o json").group("web")["phase"], phase, "{added}");
        fault.clear();
    }
}

#[test]
fn a_healthy_vm_that_waits_out_the_minimum_ready_time_is_no_stall() {
    let rolling = "to = 'web-2', policy = 'proactive', began = '30m'";
    for (keys, phase) in [("min_ready = '45m'", "rolling"), ("boot = '45m'", "stalled")] {
        assert_eq!(real_time_web(&format!("{rolling}, {keys}")).group("web")["phase"], phase);
    }
}

#[test]
fn flapping_vms_fail_the_check_until_the_group_changes() {
    let world = World::new(
        "speed = 1
        gcp.template = [{ name = 'leaky', fails_after = '10m' }]
        gcp.group = [
            { name = 'web', template = 'leaky', size = 2, boot = '2s', began = '45m' },
            { name = 'once', template = 'leaky', size = 2, boot = '2s', began = '15m' },
        ]",
    );
    let status = world.run("status web once --check -o json").exits(3);
    let web = status.group("web");
    assert_eq!((&web["members"]["healthy"], finding_ids(&web)), (&json!(2), vec!["gcp-autoheal-loop"]));
    assert_eq!(status.group("once")["phase"], "settled");
    mutate_web(&world, json!({ "patch": { "description": "fixed" } }));
    world.run("status web --check").success();
}

#[test]
fn a_default_batch_stays_within_the_limits_that_the_owner_set() {
    let world = World::new(
        "speed = 1
        gcp.group = [
            { name = 'plain', size = 20, to = 'new' },
            { name = 'quorum', size = 20, to = 'new', stateful = true },
            { name = 'tight', size = 20, to = 'new', max_surge = 2, max_unavailable = 3 },
        ]",
    );
    let plan = |arguments: &str| world.run(&format!("roll {arguments} --dry-run -o json")).success().json();
    for (arguments, limits, warns) in [
        ("plain", [4, 0], false),
        ("quorum", [0, 1], false),
        ("quorum --batch 3", [0, 3], true),
        ("tight", [2, 0], false),
    ] {
        let plan = plan(arguments);
        let policy = &plan["steps"][0]["body"]["updatePolicy"];
        assert_eq!(
            ["maxSurge", "maxUnavailable"].map(|limit| policy[limit]["fixed"].clone()),
            limits,
            "{arguments}"
        );
        assert_eq!(plan["warnings"].to_string().contains("update policy"), warns, "{arguments}");
    }
    assert_eq!(plan("tight --paced")["steps"][0]["body"]["instances"].as_array().unwrap().len(), 3);
}

#[test]
fn a_plan_warns_where_an_update_may_not_bring_what_the_template_says() {
    let world = real_time_web("to = 'web-2', patch = { updatePolicy = { minimalAction = 'REFRESH' } }");
    let warnings = |flags| {
        world.run(&format!("roll web {flags} --dry-run -o json")).success().json()["warnings"].to_string()
    };
    assert!(warnings("").contains("startup script"));
    assert_eq!(warnings("--include-current"), "[]");
    world.fault(When::read(), Effect::replace("images/web-2", "images/family/web"));
    assert!(warnings("--include-current").contains("family web"));
}
