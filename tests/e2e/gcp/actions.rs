//! Cancelling, rolling, repointing and rolling back instance groups.

use serde_json::json;

use super::*;
use crate::support::{Effect, When, eventually};

#[test]
fn cancel_sends_the_stop_alone_and_leaves_the_group_halted() {
    let world = web(MID_ROLLOUT);
    world.run("cancel web --yes").success();
    let writes = world.writes();
    assert_eq!(writes.len(), 1);
    assert_eq!(writes[0].json(), json!({ "updatePolicy": { "type": "OPPORTUNISTIC" } }));
    assert!(writes[0].query.contains("requestId="));
    assert_eq!(world.group("web")["phase"], "halted");
    world.run("cancel web --yes").success();
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn cancel_of_a_group_that_cannot_be_read_needs_an_override() {
    let world = web(MID_ROLLOUT);
    world.fault(When::read().path("instanceGroupManagers"), Effect::FORBIDDEN);
    let cancel = format!("cancel {} --yes", WEB.trim_start_matches("/compute/v1/"));
    world.run(&cancel).refused_by("unreadable");
    world.assert_no_writes();
    world.run(&format!("{cancel} --override unreadable --reason outage")).success();
    assert_eq!(group_state(&world, "web")["policy"]["type"], "OPPORTUNISTIC");
}

#[test]
fn cancel_does_not_claim_to_stop_another_tool_that_updates_vms_by_name() {
    let world = web(r#"to = "web-2", boot = "10h""#);
    let vms = world.http("POST", &format!("{WEB}/listManagedInstances"), json!(null)).json();
    let first = json!({ "instances": [vms["managedInstances"][0]["instance"]] });
    world.http("POST", &format!("{WEB}/applyUpdatesToInstances"), first);
    world.run("cancel web --yes").exits(3).says("deploy-bot@example.com");
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn cancel_stops_another_rolltops_paced_roll_without_a_write() {
    let world = web(r#"to = "web-2", boot = "10h""#);
    world.configure("time_scale = 10");
    let roll = world.spawn("roll web --paced --batch 1 --yes");
    world.wait_for_requests(When::write(), 1);
    world.run("cancel web --yes").success();
    roll.finish().exits(3);
    world.run("cancel web --yes").success();
    assert_eq!((world.writes().len(), &world.group("web")["phase"]), (1, &json!("halted")));
}

#[test]
fn a_paced_roll_updates_only_the_canarys_share() {
    let world = web("size = 4");
    let versions = json!([{ "instanceTemplate": link("web-1") }, { "instanceTemplate": link("web-2"), "targetSize": { "percent": 50 } }]);
    world.http("PATCH", WEB, json!({ "versions": versions }));
    world.run("roll web --paced --batch 1 --yes").success();
    assert_eq!(templates(&world, "web"), ["web-1", "web-1", "web-2", "web-2"]);
}

#[test]
fn a_roll_by_the_platform_surges_and_restores_the_policy() {
    let world = web(r#"to = "web-2""#);
    let policy = group_state(&world, "web")["policy"].clone();
    world.run("roll web --batch 2 --yes").success();
    let asked = json!({ "type": "PROACTIVE", "maxSurge": { "fixed": 2 }, "maxUnavailable": { "fixed": 0 } });
    assert_eq!(world.writes()[0].json()["updatePolicy"], asked);
    let after = group_state(&world, "web");
    assert_eq!(
        (&after["replaced"], &after["fewest_serving"], &after["policy"]),
        (&json!(4), &json!(4), &policy)
    );
    assert_eq!(world.group("web")["phase"], "settled");
}

#[test]
fn a_roll_with_nothing_outdated_writes_nothing() {
    for keys in ["size = 4", r#"size = 0, to = "web-2""#] {
        let world = web(keys);
        world.run("roll web --yes").success();
        world.assert_no_writes();
    }
}

#[test]
#[ignore = "slow"]
fn include_current_replaces_each_vm_once_by_either_pace() {
    for (keys, pace) in [("size = 4", ""), ("size = 4", "--paced"), ("stateful = true", "--paced")] {
        let world = web(keys);
        world.run(&format!("roll web --include-current --batch 2 {pace} --yes")).success();
        let after = group_state(&world, "web");
        assert!(
            after["members"].as_array().unwrap().iter().all(|vm| vm["replaced"] == 1),
            "{keys} {pace}: {after}"
        );
    }
}

#[test]
fn a_paced_roll_takes_the_unhealthy_first_and_waits_between_batches() {
    let world = web(r#"to = "web-2", unhealthy = 1"#);
    let unhealthy =
        world.http("POST", &format!("{WEB}/listManagedInstances"), json!(null)).json()["managedInstances"][3]
            .clone();
    world.run("roll web --paced --batch 1 --yes").success();
    assert_eq!(writes(&world), ["POST applyUpdatesToInstances"; 4]);
    assert_eq!(world.writes()[0].json()["instances"], json!([unhealthy["instance"]]));
    assert_eq!(group_state(&world, "web")["fewest_serving"], 3);
}

#[test]
fn a_paced_roll_onto_a_bad_template_stops_after_its_first_batch() {
    let world = web(r#"initial_delay = "1s""#);
    world.run("repoint web --to web-bad --roll --paced --batch 1 --yes").exits(3).stderr_has("new VM");
    assert_eq!(templates(&world, "web"), ["web-bad", "web-1", "web-1", "web-1"]);
    assert_eq!(world.group("web")["phase"], "failed");
    world.run("rollback web --yes").success();
    assert_eq!(templates(&world, "web"), ["web-1"; 4]);
    assert_eq!(world.group("web")["phase"], "settled");
}

#[test]
fn a_paced_roll_stops_when_someone_else_steps_in() {
    for change in
        [json!({ "template": "web-bad" }), json!({ "patch": { "updatePolicy": { "type": "PROACTIVE" } } })]
    {
        let world = web(r#"to = "web-2", boot = "10h""#);
        let roll = world.spawn("roll web --paced --batch 1 --yes");
        world.wait_for_requests(When::write(), 1);
        mutate_web(&world, change);
        roll.finish().exits(3);
        assert_eq!(world.writes().len(), 1);
    }
}

#[test]
fn a_roll_that_never_gets_a_healthy_vm_says_so_and_exits_3() {
    let world = web(r#"initial_delay = "1s""#);
    world.run("repoint web --to web-bad --roll --yes").exits(3).stderr_has("new VM");
    assert_eq!(group_state(&world, "web")["fewest_serving"], 4);

    let finding = &world.group("web")["findings"][0];
    assert!(finding["remedy"].as_str().unwrap().contains("web-1"), "{finding}");
}

#[test]
fn guards_refuse_before_any_write() {
    for (keys, command, guard) in [
        (r#"to = "web-2""#, "roll web --paced --batch 3", "capacity"),
        (r#"to = "web-2", stateful = true"#, "roll web --batch 100%", "capacity"),
        (r#"to = "web-2", health_check = false"#, "roll web", "no-health-signal"),
        (MID_ROLLOUT, "repoint web --to web-1", "busy"),
        (MID_ROLLOUT, "roll web", "busy"),
        ("size = 1", "delete web --confirm web", "unsupported"),
    ] {
        let world = web(keys);
        world.run(&format!("{command} --yes")).refused_by(guard);
        world.assert_no_writes();
    }
}

#[test]
fn a_missing_or_incompatible_template_is_refused() {
    let world = World::new(
        r#"gcp.group = [{ name = "web" }]
        gcp.template = [{ name = "far", region = "asia-east1" }, { name = "apart", network = "other" }]"#,
    );
    world.run("repoint web --to web-0 --yes").exits(2).stderr_has("web-1");
    world.run("repoint web --to 'no such thing' --yes").exits(2);
    world.run("repoint web --to regions/asia-east1/instanceTemplates/far --yes").exits(5).says("asia-east1");
    world.run("repoint web --to apart --yes").exits(5).says("network");
    world.assert_no_writes();
}

#[test]
fn a_dry_run_shows_the_request_that_is_then_sent() {
    let world = web("size = 2");
    let plan = world.run("repoint web --to web-2 --dry-run -o json").success().json();
    world.assert_no_writes();
    world.run("repoint web --to web-2 --yes").success();
    assert_eq!(plan["steps"][0]["body"], world.writes()[0].json());
    assert!(plan["steps"][0]["body"]["fingerprint"].is_string());
}

#[test]
fn a_stale_fingerprint_is_retried_only_if_the_plan_is_still_valid() {
    for (change, exit, template) in
        [(json!({ "size": 5 }), 0, "web-2"), (json!({ "template": "web-bad" }), 5, "web-bad")]
    {
        let world = web("size = 4");
        let hold = world.fault(When::write().nth(1), Effect::HoldBefore);
        let repoint = world.spawn("repoint web --to web-2 --yes");
        hold.wait_for_hits(1);
        mutate_web(&world, change);
        hold.clear();
        repoint.finish().exits(exit);
        assert_eq!(world.writes()[0].status, Some(412));
        assert_eq!(group_state(&world, "web")["versions"][0]["template"], template);
    }
}

#[test]
fn a_write_whose_reply_is_lost_is_not_sent_twice() {
    let world = web("size = 2");
    world.fault(When::write(), Effect::DropReply);
    world.run("repoint web --to web-2 --roll --paced --batch 1 --yes").success();
    assert_eq!(writes(&world), ["PATCH web", "POST applyUpdatesToInstances", "POST applyUpdatesToInstances"]);
    assert_eq!(group_state(&world, "web")["replaced"], 2);
}

#[test]
fn rollback_restores_the_versions_name_and_replaces_only_the_bad_vms() {
    let world = web(r#"version_name = "primary", to = "web-bad", policy = "proactive", max_surge = 0"#);
    world.run("rollback web --yes").success().says("web-1");
    assert_eq!(
        world.writes()[0].json()["versions"],
        json!([{ "name": "primary", "instanceTemplate": link("web-1") }])
    );
    let after = group_state(&world, "web");
    let untouched = after["members"].as_array().unwrap().iter().filter(|vm| vm["replaced"] == 0).count();
    assert_eq!((untouched, &after["policy"]["type"]), (3, &json!("PROACTIVE")));
    let sent = world.writes().len();
    world.run("rollback web --yes").success();
    assert_eq!(world.writes().len(), sent);
}

#[test]
fn rollback_of_a_canary_leaves_one_version() {
    let world = web(r#"canary = { template = "web-bad", size = 1, first = true }, policy = "proactive""#);
    world.run("rollback web --yes").success();
    assert_eq!(templates(&world, "web"), ["web-1"; 4]);
    assert_eq!(group_state(&world, "web")["replaced"], 1);
}

#[test]
fn rollback_asks_when_the_good_template_is_gone() {
    let world = web(MID_ROLLOUT);
    world.mutate("gcp", json!({ "delete_template": "web-1" }));
    world.run("rollback web --yes").exits(2).says("--to");
    world.assert_no_writes();
}

#[test]
fn temporary_policy_changes_are_restored_once_the_roll_has_ended() {
    let world = web(r#"to = "web-2", boot = "10h""#);
    let policy = group_state(&world, "web")["policy"].clone();
    world.run("roll web --batch 2 --no-wait --yes").success();
    world.run("restore web --yes").refused_by("busy");
    world.mutate("gcp", json!({ "group": "web", "boot": "2s" }));
    eventually("the roll ends", || group_state(&world, "web")["reached"] == true);
    world.run("restore web --yes").success();
    assert_eq!(group_state(&world, "web")["policy"], policy);
}

#[test]
fn a_from_that_names_no_version_changes_nothing() {
    let world = web("size = 2");
    world.run("repoint web --from web-bad --to web-2 --roll --yes").exits(2).stderr_has("web-1");
    world.run("repoint web --from web-bad --to web-1 --yes").success();
    world.assert_no_writes();
    world.run("repoint web --from web-1 --to web-2 --yes").success();
    assert_eq!(writes(&world), ["PATCH web"]);
}
