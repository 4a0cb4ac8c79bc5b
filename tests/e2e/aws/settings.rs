//! Tests groups with production settings, such as warm pools, maintenance policies and lifecycle hooks.

use super::*;

fn start_request(world: &World) -> BTreeMap<String, String> {
    form(world.requests(action("StartInstanceRefresh")).last().unwrap())
}

#[test]
#[ignore = "slow"]
fn where_a_refresh_may_name_no_version_the_group_is_repointed_first() {
    for keys in ["parameter_image = true", "requirements = true"] {
        let world = web(&format!("size = 2, {keys}"));
        let deploy = plan(&world, "repoint web --to 2 --roll");
        assert!(
            rules_out_native_rollback(&deploy)
                && warns_of(&deploy, "every instance")
                && warns_of(&deploy, "v2")
        );
        world.run("repoint web --to 2 --roll --batch 2 --yes").success();
        world.run("rollback web --batch 2 --yes").success();
        assert_eq!(writes(&world), ["UpdateAutoScalingGroup", "StartInstanceRefresh"].repeat(2));
        let sent = start_request(&world);
        assert!(
            sent["Preferences.SkipMatching"] == "false" && !sent.keys().any(|key| key.starts_with("Desired"))
        );
        assert_eq!(group_state(&world)["instances"], json!({ "1": 2 }));
    }
}

#[test]
fn a_changed_parameter_is_outdated_and_rollback_leaves_it_to_the_operator() {
    let world = web("size = 2, parameter_image = true, bad_images = [3]");
    mutate(&world, json!({ "parameter": 2 }));
    let group = world.group("web");
    assert_eq!((&group["phase"], finding_ids(&group)), (&json!("pending"), vec!["aws-saved-not-rolling"]));
    world.run("rollback web --to 1 --yes").refused_by("unsupported").stderr_has("/images/web");
    world.assert_no_writes();
    world.run("roll web --batch 2 --yes").success();
    world.run("rollback web --to 1 --yes").refused_by("unsupported");
    assert_eq!(world.group("web")["members"]["on_target"], 2);

    world.fault(action("DescribeInstances"), Effect::FORBIDDEN);
    let group = world.group("web");
    assert_eq!((&group["members"]["on_target"], &group["unverified"]), (&Value::Null, &json!(["version"])));
}

#[test]
#[ignore = "slow"]
fn a_refresh_stays_within_the_maintenance_policy() {
    for (policy, range) in [("[90, 100]", [9, 10]), ("[100, 100]", [10, 11]), ("[100, 110]", [10, 11])] {
        let world = web(&format!(r#"size = 10, boot = "1s", warmup = 0, maintenance = {policy}"#));
        assert!(warns_of(&plan(&world, "repoint web --to 2 --roll --batch 3"), "maintenance policy"));
        world.run("repoint web --to 2 --roll --yes").success().never_says("exceeds");
        assert_eq!(capacity_range(&group_state(&world)), range, "{policy}");
    }
}

#[test]
fn an_outdated_warm_pool_is_shown_and_refreshed() {
    let world = World::new(
        r#"aws = { page_size = 1, group = [{ name = "web", size = 2, version = "2", warm = 2, warm_running = 1 }] }"#,
    );
    let group = world.group("web");
    assert_eq!((&group["phase"], &group["members"]["total"]), (&json!("pending"), &json!(2)));
    world.run("show web").says("warm pool").says("2 outdated");
    world.run("roll web --yes").success().stderr_has("2 outdated").stderr_has("warm pool");
    assert_eq!((&group_state(&world)["warm"], &group_state(&world)["launched"]), (&json!([2, 2]), &json!(0)));
    world.run("roll web --yes").success();
    assert_eq!(writes(&world), ["StartInstanceRefresh"]);
}

#[test]
#[ignore = "slow"]
fn a_rollback_empties_the_warm_pool_of_the_bad_version_even_if_it_cannot_be_read() {
    for fault in [None, Some(Effect::FORBIDDEN), Some(Effect::SERVER_ERROR)] {
        let world = web(r#"version = "2", running = 1, warm = 2, warm_running = 2"#);
        if let Some(fault) = fault {
            world.fault(action("DescribeWarmPool"), fault);
        }
        world.run("rollback web --to 1 --yes").success().says("warm pool");
        assert_eq!(start_request(&world)["Preferences.SkipMatching"], "true");
        assert_eq!(group_state(&world)["warm"], json!([1, 1]));
        world.run("wait web=1").success();
    }
}

#[test]
fn an_optional_read_that_a_proxy_refuses_leaves_its_fact_unverified() {
    let world = web("warm = 1, grace = 0");
    for read in ["DescribeWarmPool", "DescribeScalingActivities", "DescribeTargetHealth"] {
        world.fault(action(read), Effect::Html { status: 403 });
    }
    let group = world.run("status --check -o json").success().group("web");
    assert_eq!(group["unverified"], json!(["health", "version"]));
}

#[test]
#[ignore = "slow"]
fn time_in_a_lifecycle_hook_is_not_a_stall() {
    let launch = r#"size = 1, launch_hook = "6m""#;
    for (keys, is_denied) in [(launch, false), (launch, true), (r#"size = 2, terminate_hook = "6m""#, false)]
    {
        let world =
            World::new(&format!("speed = 300\naws.group = [{{ name = 'web', warmup = 60, {keys} }}]"));
        world.configure(r#"stall_after = "3m""#);
        if is_denied {
            world.fault(action("DescribeLifecycleHooks"), Effect::FORBIDDEN);
        }
        let name = if is_denied {
            "lifecycle hook"
        } else if keys == launch {
            "hook install"
        } else {
            "hook drain"
        };
        world.run("repoint web --to 2 --roll --yes").success().says(name);
    }
}

#[test]
fn a_hook_extends_the_stall_limit_only_while_it_holds_an_instance() {
    let cases = [
        (r#"launch_hook = "50m", refresh = { to = 2, began = "40m" }"#, "rolling"),
        (r#"launch_hook = "35m", warmup = 600, refresh = { to = 2, began = "40m" }"#, "rolling"),
        (r#"launch_hook = "5m", bad = [2], refresh = { to = 2, began = "40m" }"#, "stalled"),
    ];
    for (keys, phase) in cases {
        assert_eq!(slow_web(keys).group("web")["phase"], phase, "{keys}");
    }
}

#[test]
fn heartbeats_and_connection_draining_are_not_stalls() {
    let cases = [
        ("heartbeats", "launch_hook = '3h', hook_timeout = 300, hook_heartbeats = true", "2h", "rolling"),
        (
            "hook-ended",
            "launch_hook = '20m', hook_timeout = 300, hook_heartbeats = true, bad = [2]",
            "50m",
            "stalled",
        ),
        ("draining", "deregistration_delay = '50m'", "40m", "rolling"),
        ("classic", "deregistration_delay = '50m', classic = true", "40m", "rolling"),
        ("shutting-down", "deregistration_delay = '40m'", "40m10s", "rolling"),
        ("draining-then-hook", "deregistration_delay = '50m', terminate_hook = '50m'", "90m", "rolling"),
        ("drained", "deregistration_delay = '5m', bad = [2]", "40m", "stalled"),
    ];
    let groups = cases.map(|(name, keys, began, _)| {
        format!("{{ name = '{name}', size = 2, {keys}, refresh = {{ to = 2, began = '{began}' }} }}")
    });
    let world = World::new(&format!("speed = 1\naws.group = [{}]", groups.join(", ")));
    let status = world.run("status -o json");
    for (name, _, _, phase) in cases {
        assert_eq!(status.group(name)["phase"], phase, "{name}");
    }
    // The global timeout is 100 times five minutes.
    world.run("show heartbeats").says("8h");

    world.fault(action("DescribeScalingActivities"), Effect::FORBIDDEN);
    assert_eq!(world.group("draining")["phase"], "rolling");
}

#[test]
fn other_services_that_change_the_group_are_shown() {
    let world = World::new(
        r#"aws.group = [
            { name = "beanstalk", tags = { "elasticbeanstalk:environment-name" = "shop" } },
            { name = "nodes", tags = { "kubernetes.io/cluster/prod" = "owned" } },
        ]"#,
    );
    world.run("repoint beanstalk --to 2 --yes").refused_by("owned").says("elastic-beanstalk");
    assert!(warns_of(&plan(&world, "repoint nodes --to 2 --roll"), "Kubernetes"));
    let lifetime = "<MaxInstanceLifetime>604800</MaxInstanceLifetime><MinSize>";
    world.fault(action("DescribeAutoScalingGroups"), Effect::replace("<MinSize>", lifetime));
    assert!(warns_of(&plan(&world, "repoint nodes --to 2"), "7d"));
}

#[test]
fn a_region_of_the_european_sovereign_cloud_is_read() {
    assert_eq!(web(r#"region = "eusc-de-east-1""#).group("web")["phase"], "settled");
}
