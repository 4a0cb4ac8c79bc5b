//! Exit 0 and `settled` need evidence, and a healthy group still gets them.

use super::*;

const RELEASES: &str = "size = 4, versions = ['1.0.0', '2.0.0', '3.0.0'], bad = ['3.0.0']";

#[test]
fn a_healthy_group_of_every_kind_passes_wait() {
    let world = fast(
        "azure.set = [
            { name = 'uniform' },
            { name = 'no-probe', health = 'none', mode = 'automatic' },
            { name = 'flexible', orchestration = 'flexible', mode = 'rolling' },
            { name = 'spares', orchestration = 'flexible', standby = 1, attached = ['windows'] },
        ]
        azure.pool = [{ name = 'apps' }, { name = 'plain', plain_vms = true }]",
    );
    world.run("wait uniform no-probe flexible spares --to 1.0.0").success();
    world.run("wait apps plain --to 202601.05.0").success();
    assert_eq!(world.group("no-probe")["unverified"], json!(["health"]));
}

#[test]
fn missing_instances_degrade_a_set_and_scaling_does_not() {
    let world = World::new(
        "speed = 1
        azure.set = [{ name = 'out' }, { name = 'in' }, { name = 'short', missing = 2 }, { name = 'off', size = 1, stopped = [0] }]
        azure.pool = [{ name = 'apps' }, { name = 'busy', state = 'scaling' }]",
    );
    for (name, to) in [("out", 7), ("in", 2), ("apps", 5)] {
        world.mutate("azure", json!({ "set": name, "action": "scale", "to": to }));
    }
    let status = world.run("status -o json");
    let phases = ["out", "in", "short", "off", "apps", "busy"].map(|name| status.group(name)["phase"].take());
    assert_eq!(phases, ["pending", "settled", "degraded", "degraded", "pending", "pending"]);
}

#[test]
fn an_unknown_enum_value_is_never_settled() {
    let world = fast("azure.set = [{ name = 'web', size = 1 }]\nazure.pool = [{ name = 'apps', size = 1 }]");
    for (name, from, to) in [
        ("web", "\"Succeeded\"", "\"Migrating\""),
        ("web", "HealthState/healthy", "HealthState/draining"),
        ("web", "PowerState/running", "PowerState/paused"),
        ("web", "\"Uniform\"", "\"Hybrid\""),
        ("web", "\"Manual\"", "\"Phased\""),
        ("apps", "\"Running\"", "\"Hibernated\""),
    ] {
        let fault = world.fault(When::read(), Effect::replace(from, to));
        assert_eq!(world.group(name)["phase"], "unknown", "{to}");
        fault.clear();
    }
}

#[test]
#[ignore = "slow"]
fn a_retry_takes_no_healthy_instance_down_and_a_rollback_goes_one_release_back() {
    for (keys, retry_code) in
        [("mode = 'manual'", 3), ("mode = 'rolling'", 5), ("orchestration = 'flexible'", 3)]
    {
        let world = web(&format!("{RELEASES}, {keys}"));
        world.run("repoint web --to 2.0.0 --roll --yes").success();
        world.configure("stall_after = '1m'");
        world.run("repoint web --to 3.0.0 --roll --yes").exits(3);
        let first = writes(&world);
        world.run("repoint web --to 3.0.0 --roll --yes").exits(retry_code);
        let again = if retry_code == 3 { &first[first.len() - 1..] } else { &[] };
        assert_eq!(&writes(&world)[first.len()..], again, "{keys}");
        assert_eq!(fewest_serving(&world, "web"), 3, "{keys}");
        world.run("status --check").exits(3);

        world.configure("stall_after = '10h'");
        world.run("rollback web --yes").success();
        assert_eq!(versions(&world, "web"), ["2.0.0"; 4], "{keys}");
    }
}

#[test]
fn a_retry_goes_on_once_the_unhealthy_instance_has_recovered() {
    let world = web(&format!("{SAVED}, size = 3, upgraded = 1, extension_failed = [0]"));
    world.run("roll web --yes").success();
    assert_eq!(writes(&world), ["POST manualupgrade 0", "POST manualupgrade 1", "POST manualupgrade 2"]);
}

#[test]
fn a_retry_waits_for_an_instance_that_is_still_starting() {
    let world = web(&format!("{SAVED}, warm_up = '1000h'"));
    world.configure("stall_after = '1m'");
    world.run("roll web --yes").exits(3);
    let first = writes(&world);
    world.run("roll web --yes").exits(3);
    assert_eq!(writes(&world), first);
}

#[test]
fn an_unhealthy_set_fails_even_with_nothing_to_update() {
    let world = web("size = 2, unhealthy = [1]");
    for command in ["roll web", "repoint web --to 1.0.0 --roll", "rollback web --to 1.0.0"] {
        world.run(&format!("{command} --yes")).exits(3);
    }
    world.assert_no_writes();
}

#[test]
fn a_roll_that_skips_every_instance_that_is_due_fails() {
    let world = web(&format!("{SAVED}, size = 2, upgraded = 1, protected = [1]"));
    world.run("roll web --yes").exits(3).says("web_1");
    world.assert_no_writes();
}

#[test]
fn a_rollback_does_not_wait_for_an_instance_that_was_unhealthy_on_the_good_image() {
    let world = web(&format!("{SAVED}, size = 3, upgraded = 2, unhealthy = [2]"));
    world.run("rollback web --to 1.0.0 --yes").exits(3);
    assert_eq!(versions(&world, "web"), ["1.0.0"; 3]);
}

#[test]
fn resume_does_not_undo_a_rollback_made_since_the_crash() {
    for mode in ["manual", "rolling"] {
        let world = web(&format!("size = 2, mode = '{mode}'"));
        let first = world.fault(When::write().nth(1), Effect::HoldAfter);
        let deploy = world.spawn("repoint web --to 2.0.0 --roll --yes");
        first.wait_for_hits(1);
        deploy.kill();
        first.discard();
        let rollback = world.command("rollback web --to 1.0.0 --yes");
        rollback.env("ROLLTOP_STATE_DIR", world.path("elsewhere")).output().success();
        world.run("resume --yes").refused_by("in-doubt");
        assert_eq!(set(&world, "web")["image"], "1.0.0", "{mode}");
    }
}

#[test]
fn a_fresh_state_folder_tells_a_stall_from_a_long_rollout() {
    let long = format!("{SAVED}, mode = 'rolling', upgraded = 2, began = '5h'");
    let world = World::new(&format!(
        "speed = 1
        azure.set = [
            {{ name = 'stuck', {long}, upgrade = 'held' }},
            {{ name = 'slow', {long}, upgrade = 'rolling' }},
            {{ name = 'automatic', {SAVED}, mode = 'automatic', updating = [0] }},
        ]
        azure.pool = [
            {{ name = 'draining', state = 'held', upgraded = 1, began = '5h' }},
            {{ name = 'apps', state = 'upgrading', upgraded = 1, began = '5h' }},
        ]"
    ));
    world.run("status stuck --check").exits(3);
    world.run("status slow automatic apps --check").success();
    // AKS gives no start time, and an upgrade that was resumed a moment ago would look the same.
    world.run("status draining --check").exits(6);
}

#[test]
#[ignore = "slow"]
fn a_running_rollback_or_deploy_has_no_fix_on_offer() {
    for (keys, command, message) in [
        (FAULTED.to_owned() + ", batch_percent = 40", "rollback web", "rolling back to 1.0.0"),
        (
            FAULTED.to_owned() + ", batch_percent = 40, orchestration = 'flexible'",
            "rollback web",
            "rolling back to 1.0.0",
        ),
        ("mode = 'rolling', size = 1".into(), "repoint web --to 2.0.0 --roll", "rolling to 2.0.0"),
    ] {
        let world = web(&format!("{keys}, batch_time = '1000h'"));
        let run = world.spawn(&format!("{command} --yes"));
        run.wait_for("0 of ");
        eventually("the image is known to have changed", || {
            world.run("show web -o json").success().to_string().contains(message)
        });
        assert_eq!(finding_ids(&world.group("web")), [""; 0], "{keys}");
    }
    assert_eq!(finding_ids(&built_in("blocked-destroy").group("web-vmss")), ["az-upgrade-blocks-write"]);
}

#[test]
fn a_secret_in_a_failed_operation_is_neither_shown_nor_journalled() {
    let world = web(SAVED);
    let error = json!({ "code": "VMExtensionProvisioningError", "message": "password=hunter2" });
    world.fault(
        When::read().path("/operations/"),
        Effect::canned(200, json!({ "status": "Failed", "error": error })),
    );
    world.run("roll web --yes").exits(1).never_says("hunter2");
    world.run("journal -o json").success().never_says("hunter2");
}

#[test]
fn a_list_that_fails_hides_no_pool_behind_exit_0() {
    let world = fast("azure.pool = [{ name = 'apps', plain_vms = true, state = 'failed' }]");
    for (path, effect) in [
        ("managedClusters?", Effect::SERVER_ERROR),
        ("agentPools", Effect::SERVER_ERROR),
        ("agentPools", Effect::FORBIDDEN),
    ] {
        let fault = world.fault(When::read().path(path), effect);
        world.run("status --check").exits(6);
        fault.clear();
    }
}
