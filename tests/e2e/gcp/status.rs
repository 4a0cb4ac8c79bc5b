//! What `status` and `show` report about instance groups, and which requests they need.

use serde_json::json;

use super::*;
use crate::support::{Effect, When};

#[test]
fn five_hundred_stable_groups_come_from_the_list_alone() {
    let world = World::new("gcp.generate = { groups = 500, members = 3 }");
    world.run("status --check").success();
    assert_eq!(world.requests(When::any()).len(), 1);

    let status = world.run("status -o json").success().json();
    let groups = status["groups"].as_array().unwrap();
    assert_eq!(groups.len(), 500);
    assert!(groups.iter().all(|group| group["phase"] == "settled" && group["members"]["healthy"].is_null()));
    assert_eq!(world.requests(When::any()).len(), 3, "JSON has labels, which take one list of templates");
}

#[test]
fn a_rolling_group_has_the_common_json_fields() {
    let group = real_time_web(MID_ROLLOUT).group("web");
    assert_eq!(group["id"], "projects/demo/zones/us-central1-a/instanceGroupManagers/web");
    assert_eq!(group["kind"], "instance-group");
    assert_eq!(group["phase"], "rolling");
    assert_eq!(group["target"], "projects/demo/global/instanceTemplates/web-2");
    assert_eq!(group["progress"], 0.25);
    let counts =
        ["total", "on_target", "healthy", "in_flight", "failed"].map(|count| group["members"][count].clone());
    assert_eq!(counts, [5, 1, 4, 1, 0]);
}

#[test]
fn an_empty_group_and_one_with_standby_vms_are_settled() {
    for keys in ["size = 0", "stopped = 2"] {
        real_time_web(keys).run("show web").success().says("settled");
    }
}

#[test]
fn unhealthy_vms_that_are_never_repaired_show_although_the_group_is_stable() {
    let world = real_time_web("unhealthy = 1");
    mutate_web(&world, json!({ "crash": 1 }));
    let group = world.run("status -o json").group("web");
    assert_eq!((&group["phase"], &group["members"]["failed"]), (&json!("degraded"), &json!(2)));
    assert_eq!(finding_ids(&group), ["health-check-failing", "gcp-vm-not-running"]);
}

#[test]
fn a_group_is_found_by_its_url_without_a_list() {
    let world = real_time_web(MID_ROLLOUT);
    world.run(&format!("status https://www.googleapis.com{WEB}")).success().says("rolling");
    assert!(world.requests(When::read().path("aggregated")).is_empty());
}

#[test]
fn one_malformed_group_is_unknown_and_the_others_are_listed() {
    let world = World::new(r#"gcp.group = [{ name = "web", size = 7 }, { name = "api" }]"#);
    world.fault(When::read(), Effect::replace(r#""targetSize":7"#, r#""targetSize":"seven""#));
    let status = world.run("status -o json").exits(6);
    assert_eq!(status.group("web")["phase"], "unknown");
    assert_eq!(status.group("api")["phase"], "settled");
}

#[test]
fn a_mock_with_only_the_main_calls_can_be_watched_and_rolled() {
    let pool = r#"gcp.pool = [{ name = "general" }]"#;
    let world = World::new(&format!("gcp.serves = 'main-calls'\n{pool}\n{}", scenario(r#"boot = "4s""#)));
    assert_eq!(world.run("status -o json").success().json()["sources"][0]["ok"], true);
    world.run("repoint web --to web-2 --roll --paced --batch 2 --yes").success();
    world.run("show web").success().says("settled");
    assert_eq!(templates(&world, "web"), ["web-2"; 4]);
}

#[test]
fn a_missing_permission_is_named() {
    let world = real_time_web("size = 1");
    world.fault(When::any(), Effect::FORBIDDEN);
    world.run("status").exits(6).says("grant compute.instanceGroupManagers.list").says("project demo");
}

#[test]
fn without_the_operations_a_last_batch_is_told_from_autoscaling() {
    for (autoscaled, phase) in [(false, "rolling"), (true, "pending")] {
        let keys = "to = 'web-2', policy = 'proactive', updated = 3, boot = '10h', max_surge = 0";
        let world = real_time_web(&format!("{keys}, autoscaled = {autoscaled}"));
        world.fault(When::read().path("/operations"), Effect::FORBIDDEN);
        let verifying = Effect::replace(r#""currentAction":"CREATING""#, r#""currentAction":"VERIFYING""#);
        world.fault(When::read().path("listManagedInstances"), verifying);
        assert_eq!(world.group("web")["phase"], phase);
    }
}

#[test]
fn a_list_does_not_clear_a_group_that_was_last_seen_unhealthy() {
    let world = web("size = 2");
    let phase = || world.run("status -o json").group("web")["phase"].clone();
    let unhealthy = world.fault(When::read(), Effect::replace("\"HEALTHY\"", "\"UNHEALTHY\""));
    assert_eq!([world.group("web")["phase"].clone(), phase()], ["degraded"; 2]);
    unhealthy.clear();
    assert_eq!(phase(), "settled");
    let reads = || world.requests(When::read().path("listManagedInstances")).len();
    let before = reads();
    assert_eq!((phase(), reads()), ("settled".into(), before));
}
