//! Behaviour of Compute's API that is easy to get wrong.

use serde_json::json;

use super::*;
use crate::support::{Effect, When};

#[test]
fn a_done_operation_can_have_failed() {
    let world = web("size = 2");
    world
        .mutate("gcp", json!({ "fail_next_operation": { "code": "QUOTA_EXCEEDED", "message": "No room." } }));
    world.run("repoint web --to web-2 --yes").exits(1).says("QUOTA_EXCEEDED");
}

#[test]
fn reached_is_not_finished_and_unstable_is_not_rolling() {
    let last_batch =
        real_time_web(r#"to = "web-2", policy = "proactive", updated = 3, boot = "10h", max_surge = 0"#);
    assert_eq!(group_state(&last_batch, "web")["reached"], true);
    assert_eq!(last_batch.group("web")["phase"], "rolling");

    let scaling = real_time_web(r#"policy = "proactive", boot = "10h""#);
    scaling.mutate("gcp", json!({ "group": "web", "size": 6 }));
    assert_eq!(scaling.group("web")["phase"], "pending");

    let from_nothing = real_time_web(r#"size = 0, boot = "10h""#);
    from_nothing.mutate("gcp", json!({ "group": "web", "size": 2 }));
    assert_eq!(from_nothing.group("web")["phase"], "pending");
}

#[test]
fn a_rolling_restart_starts_with_no_progress() {
    let world = real_time_web(r#"boot = "10h""#);
    let restart = json!({ "updatePolicy": { "type": "PROACTIVE" }, "versions": [{ "name": "0/now", "instanceTemplate": link("web-1") }] });
    world.http("PATCH", WEB, restart);
    let group = world.group("web");
    assert_eq!(
        (&group["phase"], &group["progress"], &group["members"]["on_target"]),
        (&json!("rolling"), &json!(0.0), &json!(0))
    );
}

#[test]
fn a_canary_has_no_top_level_template_and_may_come_first() {
    for first in [true, false] {
        let world = real_time_web(&format!("canary = {{ template = 'web-2', size = 1, first = {first} }}"));
        let group = world.group("web");
        assert_eq!(
            (&group["phase"], &group["target"]),
            (&json!("settled"), &json!("projects/demo/global/instanceTemplates/web-2"))
        );
        world.run("show web").stdout_has("canary 1");
    }
}

#[test]
fn repointing_a_proactive_group_replaces_no_vm_and_proactive_stays_off() {
    let world = web(r#"policy = "proactive""#);
    world.run("repoint web --to web-2 --yes").success();
    assert_eq!(world.writes()[0].json()["updatePolicy"], json!({ "type": "OPPORTUNISTIC" }));
    world.run("restore web --yes").refused_by("starts-rollout").stderr_has("`rolltop rollback web` if");
    world.run("rollback web --dry-run").success();
    assert_eq!(writes(&world), ["PATCH web"]);
    assert_eq!(templates(&world, "web"), ["web-1"; 4]);
    world.run("roll web --paced --batch 2 --yes").success();
    let after = group_state(&world, "web");
    assert_eq!((&after["policy"]["type"], &after["replaced"]), (&json!("PROACTIVE"), &json!(4)));
}

#[test]
fn every_version_is_sent_with_its_name_and_size() {
    let world = web(r#"version_name = "main", canary = { template = "web-bad", size = 1 }"#);
    world.run("repoint web --to web-2 --yes").exits(2).says("--from");
    world.run("repoint web --from web-bad --to web-2 --roll --yes").success();
    let versions = json!([
        { "name": "main", "instanceTemplate": link("web-1") },
        { "name": "canary", "instanceTemplate": link("web-2"), "targetSize": { "fixed": 1 } },
    ]);
    assert_eq!(world.writes()[0].json()["versions"], versions);
    assert_eq!(templates(&world, "web"), ["web-1", "web-1", "web-1", "web-2"]);
}

#[test]
fn stopping_reverts_nothing_and_says_so() {
    let world = web(MID_ROLLOUT);
    let plan = world.run("cancel web --dry-run -o json").success().json();
    assert!(plan["warnings"].to_string().contains("rollback"), "{plan}");
    assert!(plan["leaves"].to_string().contains("web-2"), "{plan}");
    world.run("cancel web --yes").success();
    assert_eq!(group_state(&world, "web")["versions"][0]["template"], "web-2");
}

#[test]
fn a_template_copy_keeps_unknown_fields() {
    let world = web("size = 1");
    let mut properties = world.state()["gcp"]["templates"]["web-1"].clone();
    properties["futureField"] = json!({ "depth": [1, 2] });
    world.http(
        "POST",
        &format!("{PROJECT}/global/instanceTemplates"),
        json!({ "name": "rich", "properties": properties }),
    );
    world.mutate("gcp", json!({ "group": "web", "template": "rich" }));
    world.run("recover template/rich --yes").success();
    let copy = group_state(&world, "web")["versions"][0]["template"].clone();
    assert_eq!(world.state()["gcp"]["templates"][copy.as_str().unwrap()], properties);
    for output_only in [r#""kind""#, r#""index""#, "nic0"] {
        assert!(!world.writes()[1].body.contains(output_only), "{output_only}");
    }
}

#[test]
fn templates_are_compared_by_identity() {
    let world = web("size = 1");
    let id =
        world.http("GET", &format!("{PROJECT}/global/instanceTemplates/web-1"), json!(null)).json()["id"]
            .clone();
    let beta =
        "https://compute.googleapis.com/compute/beta/projects/demo/global/instanceTemplates/web-1?uniqueId=1";
    for spelling in [beta, "global/instanceTemplates/web-1", id.as_str().unwrap()] {
        world.run(&format!("repoint web --to '{spelling}' --yes")).success();
    }
    world.assert_no_writes();

    let same_names = World::new(
        "gcp.template = [{ name = 'base', region = 'us-central1' }, { name = 'base' }]
        gcp.group = [{ name = 'web', template = 'base' }]",
    );
    same_names
        .run("repoint web --to base --yes")
        .exits(2)
        .stderr_has("global/instanceTemplates/base")
        .stderr_has("us-central1/instanceTemplates/base");
    same_names.run("recover projects/demo/global/instanceTemplates/base --yes").success();
    same_names.assert_no_writes();
}

#[test]
fn the_in_use_error_comes_in_two_forms() {
    for form in ["in-operation", "at-once"] {
        let world = World::new(&format!(
            "speed = 1000\ngcp.in_use_error = '{form}'\ngcp.template = [{{ name = 'old', held_by = 'zones/us-east1-b/reservations/spare' }}]"
        ));
        world.run("delete template/old --yes --confirm old").exits(1).says("reservations/spare");
        let ids: std::collections::HashSet<_> = world.writes().into_iter().map(|write| write.query).collect();
        assert!(ids.len() > 1, "{form}: it is tried again, under a new requestId");
    }
}

#[test]
fn a_403_may_be_throttling() {
    let world = web(MID_ROLLOUT);
    world.fault(When::read().nth(1), Effect::THROTTLED);
    world.fault(When::write().nth(1), Effect::THROTTLED);
    world.run("cancel web --yes").success().never_says("permission denied");
    assert_eq!(group_state(&world, "web")["policy"]["type"], "OPPORTUNISTIC");
}

#[test]
fn lists_are_paged_and_an_unreachable_zone_is_not_empty() {
    let world = World::new(
        "gcp.page_size = 2
        gcp.group = [{ name = 'a', to = 'a-2', paginated = true, size = 5 }, { name = 'b' }, { name = 'c' }, { name = 'd', location = 'us-east1-b' }]",
    );
    let status = world.run("status -o json").success();
    assert_eq!(
        (status.json()["groups"].as_array().unwrap().len(), &status.group("a")["members"]["total"]),
        (4, &json!(5))
    );
    world.mutate("gcp", json!({ "unreachable": ["us-east1-b"] }));
    let status = world.run("status -o json").exits(6).says("us-east1-b");
    assert_eq!(status.group("b")["phase"], "settled");
}

#[test]
fn omitted_fields_and_new_values_are_no_error() {
    assert_eq!(World::new("[gcp]").run("status -o json").success().json()["groups"], json!([]));
    let world = real_time_web(&format!("{MID_ROLLOUT}, health_check = false"));
    world.fault(When::read().path("listManagedInstances"), Effect::replace(r#""CREATING""#, r#""HATCHING""#));
    let group = world.group("web");
    assert_eq!(
        (&group["phase"], &group["members"]["healthy"], &group["members"]["in_flight"]),
        (&json!("rolling"), &json!(null), &json!(1))
    );
}

#[test]
#[ignore = "slow"]
fn update_limits_are_valid_and_are_restored() {
    let percent = "size = 10, patch = { updatePolicy = { maxSurge = { percent = 30 } } }";
    let restarts = "patch = { updatePolicy = { minimalAction = 'RESTART' } }";
    for (keys, surge, unavailable) in [
        ("location = 'us-central1', size = 6", 3, 0),
        ("stateful = true", 0, 1),
        (percent, 2, 0),
        (restarts, 0, 1),
    ] {
        let world = web(&format!("to = 'web-2', {keys}"));
        let policy = group_state(&world, "web")["policy"].clone();
        let roll = world.run("roll web --batch 20% --yes").success();
        assert_eq!(format!("{roll}").contains("3 zones"), surge == 3, "rounding up is said: {roll}");
        let sent = world.writes()[0].json()["updatePolicy"].clone();
        assert_eq!(
            (&sent["maxSurge"]["fixed"], &sent["maxUnavailable"]["fixed"]),
            (&json!(surge), &json!(unavailable))
        );
        assert_eq!(group_state(&world, "web")["policy"], policy);
    }
}

#[test]
fn owned_groups_are_guarded_and_batches_name_their_vms() {
    for (name, template) in
        [("gke-main-pool-1a2b-grp", "t"), ("dataproc-etl-w", "t"), ("plain", "gke-labelled")]
    {
        let world = World::new(&format!("gcp.group = [{{ name = '{name}', to = '{template}' }}]"));
        world.run(&format!("roll {name} --yes")).refused_by("owned");
        world.assert_no_writes();
    }
    let world = web("to = 'web-2', size = 2");
    world.run("roll web --paced --batch 1 --yes").success();
    assert!(
        world
            .writes()
            .iter()
            .map(|write| write.json())
            .all(|body| body["allInstances"].is_null() && body["instances"][1].is_null())
    );
}
