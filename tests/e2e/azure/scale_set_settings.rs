//! Scale sets with production settings. Each guard is also tested on a healthy set.

use super::*;

const DEPLOY: &str = "repoint web --to 2.0.0 --roll --yes";

#[test]
#[ignore = "slow"]
fn automatic_repairs_do_not_let_a_bad_image_through() {
    for action in ["replace", "reimage"] {
        let repairs = format!("size = 4, repairs = '1s', repair_action = '{action}'");
        let world = web(&format!("{repairs}, bad = ['2.0.0']"));
        world.configure("stall_after = '1m'");
        world.run(DEPLOY).exits(3);
        assert_eq!(writes(&world), ["PATCH web", "POST manualupgrade 0"], "{action}");
        // It is refused as `changed` if a repair comes between showing the plan and running it.
        assert!(matches!(world.run(DEPLOY).code, Some(3 | 5)), "{action}");
        assert_eq!(fewest_serving(&world, "web"), 3, "{action}");
        web(&repairs).run(DEPLOY).success();
    }
}

#[test]
fn a_batch_passes_once_the_replacement_of_its_instance_is_healthy() {
    let world = web(&format!("{SAVED}, size = 2, repairs = '1s'"));
    let make_unhealthy =
        || world.mutate("azure", json!({ "set": "web", "action": "sicken", "instances": [0] }));
    during_first_write(&world, "roll web --yes", make_unhealthy).success();
    assert_eq!(instance_fields(&set(&world, "web"), "id"), [1, 2]);
}

#[test]
fn a_surge_is_planned_as_if_there_were_no_quota_for_it() {
    let world = web("mode = 'rolling', size = 4, max_surge = true");
    for (flags, down, warns) in [("", 1, false), ("--batch 100%", 4, true)] {
        let plan =
            world.run(&format!("repoint web --to 2.0.0 --roll {flags} --dry-run -o json")).success().json();
        assert_eq!(plan["disruption"][0]["down_at_once"], down);
        assert_eq!(plan["warnings"].to_string().contains("quota"), warns);
    }
    world.run(&format!("{DEPLOY} --batch 100%")).success().says("4 of 4");
    assert_eq!(fewest_serving(&world, "web"), 4);

    let world = web("mode = 'rolling', size = 4, max_surge = true, surge_quota = false");
    world.run(DEPLOY).success().says("8 of 8");
    assert_eq!(fewest_serving(&world, "web"), 3);
}

#[test]
fn overprovisioning_and_a_disabled_os_rollback_are_shown_and_survive_a_roll() {
    let keys = "image = 'latest', size = 2, auto_os_upgrade = true";
    let settings = |world: &World| {
        let facts = world.run("show web -o json").success().json()["facts"].take();
        ["overprovisioning", "automatic OS rollback"].map(|name| facts[name].clone())
    };
    let world = web(&format!("{keys}, overprovision = true, disable_automatic_rollback = true"));
    assert!(warnings(&world, "roll web --upgrade os").contains("disableAutomaticRollback"));
    world.run("repoint web --to 1.0.0 --roll --yes").success();
    assert_eq!(settings(&world), ["on", "off"]);

    let world = web(keys);
    assert!(!warnings(&world, "roll web --upgrade os").contains("disableAutomaticRollback"));
    assert_eq!(settings(&world), [Value::Null, Value::Null]);
}

#[test]
fn a_surge_to_a_bad_image_takes_no_instance_down() {
    let world = web("mode = 'rolling', size = 4, max_surge = true, bad = ['2.0.0']");
    world.run(DEPLOY).exits(3);
    world.run("rollback web --yes").success();
    assert_eq!(set(&world, "web")["image"], "1.0.0");
    assert_eq!(fewest_serving(&world, "web"), 4);
}

#[test]
fn a_resent_model_spells_its_image_as_it_was_read() {
    let image = "/CommunityGalleries/shop/Images/web/Versions/latest";
    let world = web(&format!("mode = 'rolling', size = 2, image = '{image}', previous = '1.0.0'"));
    world.run("roll web --yes").success();
    let sent = world.writes()[0].json();
    let reference = &sent["properties"]["virtualMachineProfile"]["storageProfile"]["imageReference"];
    assert_eq!(reference, &json!({ "communityGalleryImageId": image }));
}

#[test]
fn a_plan_says_that_only_a_reimage_runs_new_custom_data() {
    let world = web("size = 2");
    assert!(!warnings(&world, "repoint web --to 2.0.0 --roll").contains("reimage"));
    mutate(&world, "web", "custom-data");
    assert!(warnings(&world, "roll web").contains("az vmss reimage"));
    world.run("roll web --yes").success();
    assert_eq!(writes(&world), ["POST manualupgrade 0", "POST manualupgrade 1"]);
    assert_eq!(instance_fields(&set(&world, "web"), "ran_custom_data"), [false; 2]);
}

#[test]
#[ignore = "slow"]
fn the_health_extensions_grace_period_is_no_stall() {
    let slow = "size = 2, health = 'extension', warm_up = '3m', grace_period = '4h'";
    for mode in ["manual", "rolling"] {
        let world = web(&format!("{slow}, mode = '{mode}'"));
        world.configure("stall_after = '10s'");
        world.run(DEPLOY).success();
    }
    let world = frozen(&[("web", &format!("{slow}, {HELD}, began = '1h'"))]);
    world.run("status --check").success();

    let world = web("size = 2, health = 'extension', grace_period = '1m', bad = ['2.0.0']");
    world.configure("stall_after = '10s'");
    world.run(DEPLOY).exits(3);
    assert_eq!(versions(&world, "web"), ["2.0.0", "1.0.0"]);
}

#[test]
fn instances_on_different_versions_of_latest_are_shown_and_rolled() {
    let world =
        web("image = 'latest', size = 4, versions = [], builds = ['1.4.0', '1.4.0', '1.4.0', '1.7.0']");
    let group = world.group("web");
    assert_eq!((&group["phase"], finding_ids(&group)), (&json!("pending"), vec!["az-mixed-builds"]));
    assert_eq!(world.run("show web -o json").json()["facts"]["versions of latest"], "3 on 1.4.0, 1 on 1.7.0");
    world.run("roll web --paced --yes").refused_by("unsupported").says("--paced");
    world.run("repoint web --to latest --roll --yes").success();
    assert_eq!(versions(&world, "web"), ["1.7.0"; 4]);
    world.run("repoint web --to latest --roll --yes").success();
    assert_eq!(writes(&world), ["POST osRollingUpgrade"]);

    world.mutate("azure", json!({ "set": "web", "action": "publish", "version": "1.8.0" }));
    assert_eq!(world.group("web")["phase"], "settled");
    world.run("repoint web --to latest --roll --yes").success();
    assert_eq!(versions(&world, "web"), ["1.8.0"; 4]);
}

#[test]
fn an_evicted_spot_instance_degrades_its_set() {
    let world = frozen(&[
        ("evicted", "spot = true, stopped = [1]"),
        ("flexible", "spot = true, stopped = [1], orchestration = 'flexible'"),
        ("whole", "spot = true"),
    ]);
    let status = world.run("status -o json");
    let phases = ["evicted", "flexible", "whole"].map(|name| status.group(name)["phase"].take());
    assert_eq!(phases, ["degraded", "degraded", "settled"]);
}

#[test]
fn a_demand_for_mfa_is_not_retried_and_its_claims_are_printed_whole() {
    let world = fast(&format!("azure = {{ needs_mfa = true, set = [{{ name = 'web', {HELD} }}] }}"));
    let claims = "eyJhY2Nlc3NfdG9rZW4iOnsiYWNycyI6eyJlc3NlbnRpYWwiOnRydWUsInZhbHVlcyI6WyJwMSJdfX19";
    world.run("cancel web --yes").exits(1).says(&format!("az login --claims-challenge {claims}"));
    assert_eq!(writes(&world), ["POST cancel"]);
}

#[test]
fn the_advice_on_a_linked_resource_names_the_missing_action() {
    let advice = "with Microsoft.Compute/galleries/images/versions/read on /subscriptions/";
    web("image_denied = true").run(DEPLOY).exits(1).says(advice).never_says("with Microsoft.Compute/virtual");
}

#[test]
fn a_refused_batch_size_suggests_pacing() {
    let world = web("mode = 'rolling', caps_batch_at_max_unhealthy = true");
    world.run(&format!("{DEPLOY} --batch 2")).exits(1).stderr_has("paced");
    let policy = &world.writes()[0].json()["properties"]["upgradePolicy"]["rollingUpgradePolicy"];
    assert_eq!(policy["maxUnhealthyInstancePercent"], 20);
    assert_eq!(versions(&world, "web"), ["1.0.0"; 5]);
    world.run(&format!("{DEPLOY} --batch 2 --paced")).success();
    assert_eq!(versions(&world, "web"), ["2.0.0"; 5]);

    web("mode = 'rolling', caps_batch_at_max_unhealthy = true, max_unhealthy = 40")
        .run(&format!("{DEPLOY} --batch 2"))
        .success();
}
