//! Tests boot logs, the load balancer's reasons, the checks before a write, and root causes.

use super::*;

fn finding<'a>(group: &'a Value, field: &str) -> &'a Value {
    &group["findings"][0][field]
}

#[test]
fn the_boot_log_is_the_console_output() {
    let world = World::new(
        r#"
        aws.pool = [{ boot_log = "one\n\u001b[2Jtwo\n" }]
        aws.group = [{ name = "web", unhealthy = 1, mixed = ["t2.small"] }, { name = "silent", unhealthy = 1, boot_log = "" }]
        "#,
    );
    world.run("logs web").success().stdout_has("scripts-user");
    let node = instances(&world, "workers").remove(0);
    let log = world.run(&format!("logs workers {node} -o json")).success().json();
    assert_eq!((&log["member"], &log["lines"]), (&json!(node), &json!(["one", "two"])));
    let asks_for_latest = |it: &Received| form(it).contains_key("Latest");
    let requests: Vec<_> = world.requests(action("GetConsoleOutput")).iter().map(asks_for_latest).collect();
    assert_eq!(requests, [true, false, true]);
    assert_eq!(world.run("logs silent -o json").success().json()["lines"], json!([]));
    world.fault(action("GetConsoleOutput"), Effect::FORBIDDEN);
    world.run("logs web").exits(1).says("ec2:GetConsoleOutput");
}

#[test]
fn the_load_balancer_is_asked_even_if_auto_scaling_ignores_it() {
    let world = World::new(
        r#"
        speed = 1
        aws.group = [
          { name = "checked", unhealthy = 1 },
          { name = "one", ec2_health_check = true, unhealthy = 1 },
          { name = "all", ec2_health_check = true, bad = [1] },
          { name = "starting", ec2_health_check = true, bad = [1], age = "2m" },
          { name = "sound", ec2_health_check = true },
        ]"#,
    );
    let ignored = "aws-load-balancer-check-ignored";
    let cases = [
        ("checked", "degraded", vec!["health-check-failing"]),
        ("one", "settled", vec![ignored]),
        ("all", "degraded", vec![ignored]),
        ("starting", "settled", vec![]),
        ("sound", "settled", vec![]),
    ];
    let status = world.run("status -o json");
    for (name, phase, ids) in cases {
        let group = status.group(name);
        assert_eq!(
            has_evidence(&group, "Health checks failed (Target.FailedHealthChecks)"),
            !ids.is_empty(),
            "{name}"
        );
        assert_eq!((&group["phase"], finding_ids(&group)), (&json!(phase), ids), "{name}");
    }
}

#[test]
#[ignore = "slow"]
fn a_version_that_cannot_launch_is_refused_before_the_write() {
    let world = World::new(
        r#"
        aws.pool = [{ custom_ami = true, missing_image = [2] }]
        aws.group = [{ name = "web", versions = 5, missing_image = [2], oversized_image = [3], wrong_architecture = [4] }]
        "#,
    );
    let deploy = |target: &str| world.run(&format!("repoint {target} --roll --yes"));
    deploy("web --to 2").refused_by("will-fail").says("ami-");
    deploy("web --to 3").refused_by("will-fail").says("64 GiB").says("20 GiB");
    deploy("web --to 4").refused_by("will-fail").says("arm64").says("m6i.large");
    deploy("workers --to 2").refused_by("will-fail");
    for healthy in ["web --to 5", "workers --to 3"] {
        assert!(!plan(&world, &format!("repoint {healthy} --roll")).to_string().contains("its image"));
    }
    for command in ["repoint web --to 3", "rollback web --to 3"] {
        assert!(plan(&world, command)["warnings"].to_string().contains("64 GiB"), "{command}");
    }
    world.fault(action("DescribeImages"), Effect::FORBIDDEN);
    assert!(plan(&world, "repoint web --to 3 --roll")["notes"].to_string().contains("ec2:DescribeImages"));
    world.assert_no_writes();
}

#[test]
fn a_live_finding_names_the_root_cause_and_offers_only_a_rollback_that_helps() {
    let world = World::new(
        r#"
        speed = 1
        aws.pool = [
          { name = "addresses", issue = "InsufficientFreeAddresses" },
          { name = "limit", issue = "AsgInstanceLaunchFailures", issue_message = "Could not launch On-Demand Instances. VcpuLimitExceeded" },
          { name = "internal", issue = "Unknown" },
        ]
        aws.group = [
          { name = "stock", unlaunchable = [2], launch_error = "We currently do not have sufficient m6i.large capacity in the Availability Zone you requested (us-east-1a).", refresh = { to = 2, began = "20m" } },
          { name = "disk", oversized_image = [2], refresh = { to = 2, began = "20m" } },
          { name = "odd", unlaunchable = [2], launch_error = "Code 7.", refresh = { to = 2, began = "20m" } },
          { name = "stuck", bad = [2], refresh = { to = 2, began = "20m" } },
          { name = "paused", suspended = ["InstanceRefresh"], refresh = { to = 2 } },
          { name = "cancelled", refresh = { to = 2, began = "9m", checkpoints = [50, 100], cancelled_after = "5m" } },
        ]"#,
    );
    let cases = [
        ("addresses", "network", false),
        ("limit", "quota", false),
        ("internal", "conflict", false),
        ("stock", "capacity", false),
        ("disk", "image", true),
        ("odd", "bootstrap", true),
        ("stuck", "health", true),
        ("paused", "conflict", false),
        ("cancelled", "stopped", true),
    ];
    let status = world.run("status -o json");
    for (name, family, offers_rollback) in cases {
        let group = status.group(name);
        assert_eq!(finding(&group, "family"), family, "{group:#}");
        assert_eq!(group["findings"].to_string().contains("last good"), offers_rollback, "{group:#}");
    }
}
