//! Flexible sets, whose instances are ordinary VMs that do not report whether they match the model.

use super::*;

const FIRST: &str = "POST manualupgrade web_9e3779b1";
const SECOND: &str = "POST manualupgrade web_3c6ef362";

fn flexible(keys: &str) -> World {
    web(&format!("orchestration = 'flexible', size = 2, {keys}"))
}

#[test]
fn attached_vms_are_shown_and_left_alone() {
    let world = flexible("attached = ['windows', 'linux']");
    let attached = versions(&world, "web").split_off(2);
    world.run("rollback web --yes").exits(2);
    assert_eq!(world.group("web")["phase"], "settled");
    world.run("show web").success().says("web_attached2, web_attached3");
    world.run("repoint web --to 2.0.0 --roll --yes").success().says("web_attached2");
    assert_eq!(writes(&world), ["PATCH web", FIRST, SECOND]);
    assert_eq!(versions(&world, "web")[2..], attached);
}

#[test]
fn a_protected_member_is_skipped_whichever_read_shows_it() {
    for keys in ["protection_in = 'member'", "protection_in = 'list'", "mode = 'rolling'"] {
        let world = flexible(&format!("protected = [0], {keys}"));
        world.run("repoint web --to 2.0.0 --roll --yes").success().says("web_9e3779b1");
        assert_eq!(versions(&world, "web"), ["1.0.0", "2.0.0"], "{keys}");
    }
}

#[test]
fn a_member_that_is_protected_during_the_roll_is_skipped() {
    let world = flexible(SAVED);
    let protect = || {
        let policy = json!({ "properties": { "protectionPolicy": { "protectFromScaleSetActions": true } } });
        world.http("PUT", &set_url("web-rg", "web", "/virtualMachines/web_3c6ef362"), policy);
    };
    during_first_write(&world, "roll web --yes", protect).success();
    assert_eq!(versions(&world, "web"), ["2.0.0", "1.0.0"]);
}

#[test]
#[ignore = "slow"]
fn denied_reads_of_protection_and_health_do_not_block_a_rollback() {
    for status in [403, 404, 501] {
        let world = flexible(&format!("{SAVED}, upgraded = 1, lists_health = false"));
        let refusal = json!({ "error": { "code": "Refused", "message": "No." } });
        for path in ["/web/virtualMachines", "/instanceView?", "managedClusters"] {
            world.fault(When::read().path(path), Effect::canned(status, &refusal));
        }
        assert_eq!(world.group("web")["unverified"], json!(["health"]), "{status}");
        let rollback = world.run("rollback web --yes").success();
        assert_eq!(rollback.stderr.contains("protected"), status == 403, "{rollback}");
        assert_eq!(versions(&world, "web"), ["1.0.0"; 2]);
    }
}

#[test]
fn standby_vms_do_not_count_as_serving() {
    let world = flexible(&format!("{SAVED}, standby = 4"));
    world.run("roll web --batch 2 --yes").refused_by("capacity");
    let shown = world.run("show web -o json").json();
    assert_eq!(shown["facts"]["standby pool"].as_str().unwrap().matches('4').count(), 2);
    assert!(warnings(&world, "roll web").contains("standby"));
    assert!(!warnings(&world, "repoint web --to 1.0.0 --roll").contains("standby"));
    world.run("roll web --yes").success();
    assert_eq!(
        (writes(&world), fewest_serving(&world, "web")),
        (vec![FIRST.into(), SECOND.into()], json!(1))
    );
}

#[test]
#[ignore = "slow"]
fn vms_are_rolled_after_a_change_other_than_the_image() {
    for (keys, on_target) in [
        ("renews_tag = true", json!(2)),
        ("renews_tag = false", Value::Null),
        ("renews_tag = false, mode = 'rolling'", Value::Null),
    ] {
        let world = flexible(&format!("previous = '1.0.0', {keys}"));
        assert_eq!(world.group("web")["phase"], "pending", "{keys}");
        world.run("roll web --yes").success();
        assert_eq!(instance_fields(&set(&world, "web"), "current"), [true; 2], "{keys}");
        let (group, sent) = (world.group("web"), world.writes().len());
        assert_eq!(
            (&group["phase"], &group["members"]["on_target"]),
            (&json!("settled"), &on_target),
            "{keys}"
        );
        world.run("roll web --yes").success();
        assert_eq!(world.writes().len(), sent, "{keys}");
    }
    let world = flexible("previous = '1.0.0', mode = 'rolling', upgraded = 1, upgrade = 'cancelled'");
    world.run("status --check").exits(3).says("halted");
}

#[test]
fn a_member_that_a_roll_skipped_is_still_due_once_it_is_unprotected() {
    let world = flexible("previous = '1.0.0', protected = [1]");
    world.run("roll web --yes").success();
    world.http("PUT", &set_url("web-rg", "web", "/virtualMachines/web_3c6ef362"), json!({}));
    assert_eq!(world.group("web")["phase"], "pending");
    world.run("roll web --yes").success();
    assert_eq!(writes(&world).last().unwrap(), SECOND);
}

#[test]
fn health_that_the_list_leaves_out_is_read_from_each_vm() {
    assert_eq!(flexible("lists_health = false, unhealthy = [0, 1]").group("web")["phase"], "degraded");
    let world = flexible("lists_health = false");
    world.run("repoint web --to 2.0.0 --roll --yes").success();
    assert_eq!(world.group("web")["members"]["healthy"], 2);
}
