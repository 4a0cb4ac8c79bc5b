//! Tests listing and reading groups: paging, throttling, permissions and the number of calls.

use super::*;
use crate::support::key;

#[test]
#[ignore = "slow"]
fn a_full_refresh_costs_three_calls_per_group_and_is_not_throttled() {
    let world = World::new("speed = 40\naws.generate = { groups = 60, size = 1 }");
    assert_eq!(world.run("status -o json").success().json()["groups"].as_array().unwrap().len(), 60);
    assert_eq!(world.requests(When::any().body("Version=2011-01-01")).len(), 3 + 3 * 60);
    assert_eq!(world.counters()["aws"]["throttled"], 0);
}

#[test]
fn an_unchanged_group_is_read_with_two_calls() {
    let world = web("");
    world.run("wait web").success();
    let count = |name| world.requests(action(name)).len();
    assert!(count("DescribeInstanceRefreshes") > 1);
    assert_eq!([count("DescribeScalingActivities"), count("DescribeTargetHealth")], [1, 1]);
}

#[test]
fn every_region_and_every_page_is_listed() {
    let world = World::new(
        r#"[aws]
        page_size = 2
        generate = { groups = 5, size = 1 }
        group = [{ name = "a&b <c>", region = "eu-west-1" }]
        pool = [{ name = "a" }, { name = "b" }, { name = "c" }, { name = "d", cluster = "other" }]"#,
    );
    let status = world.run("status --check -o json").success();
    assert_eq!(status.json()["groups"].as_array().unwrap().len(), 10);
    assert_eq!(status.group("a&b <c>")["location"], "eu-west-1");
}

#[test]
fn a_page_or_a_region_that_fails_leaves_the_source_incomplete() {
    let world = World::new("aws = { page_size = 2, generate = { groups = 3, size = 1 } }");
    let fault = world.fault(When::any().body("NextToken"), Effect::SERVER_ERROR);
    assert_eq!(world.run("status -o json").exits(6).json()["groups"].as_array().unwrap().len(), 2);
    fault.clear();
    world.configure(r#"regions = ["us-east-1", "s3.example"]"#);
    world.run("status").exits(6).says("s3.example").says("asg-00002");
}

#[test]
fn a_malformed_reply_makes_the_group_unknown() {
    for effect in [
        Effect::Truncate,
        Effect::Html { status: 200 },
        Effect::canned(200, "<a><b/></a>"),
        Effect::FORBIDDEN,
    ] {
        let world = web(STUCK);
        world.fault(action("DescribeInstanceRefreshes"), effect);
        assert_eq!(world.run("status -o json").exits(6).group("web")["phase"], "unknown");
    }
}

#[test]
fn throttling_is_detected_by_its_code_and_retried() {
    let world = World::new(r#"aws = { group = [{ version = "$Latest" }], pool = [{}] }"#);
    let calls = [
        action("DescribeInstanceRefreshes"),
        action("DescribeLaunchTemplateVersions"),
        When::any().path("/updates"),
    ];
    let faults = calls.map(|call| world.fault(call.nth(1), Effect::THROTTLED));
    world.run("status --check").success();
    assert_eq!(faults.map(|fault| fault.hits()), [1; 3]);
}

#[test]
fn an_arn_never_matches_another_group_with_the_same_name() {
    let world = World::new(r#"aws.group = [{ name = "web" }, { name = "api" }]"#);
    let arn = world.group("web")["id"].as_str().unwrap().to_owned();
    let last = world.requests(When::any()).last().unwrap().number;
    world.run(&format!("show {arn}")).success().says("web");
    assert!(
        world
            .requests(action("DescribeAutoScalingGroups").after(last))
            .iter()
            .all(|it| it.body.contains("member.1=web"))
    );
    for other in
        [arn.replace("123456789012", "999999999999"), arn.replace("autoScalingGroup:", "autoScalingGroup:0")]
    {
        world.run(&format!("repoint {other} --to 2 --yes")).exits(2);
    }
    world.assert_no_writes();
}

#[test]
fn show_links_to_the_web_console() {
    web("").run("show web").success().says("console.aws.amazon.com/ec2/home?region=us-east-1#");
    workers("").run("show workers").success().says("#/clusters/prod/nodegroups/workers");
}

#[test]
fn the_console_compares_two_versions_and_redacts_user_data() {
    let world = web(r#"version = "2", running = 1"#);
    let console = world.terminal("watch web");
    console
        .wait_for_row(&["pending", "web"])
        .send(key::ENTER)
        .wait_for("Timeline")
        .send("\t\t\t")
        .wait_for("imageId: ami-");
    assert!(!console.raw().contains("IyEv"));
}

#[test]
fn doctor_names_each_missing_permission() {
    let world = web("");
    world.run("doctor").success().says("assumed-role/deploy/deploy-bot");
    world.fault(When::any().path("/clusters"), Effect::FORBIDDEN);
    world.run("status").success().never_says("EKS");
    world.run("doctor").success().says("grant eks:ListClusters");
    world.fault(action("DescribeInstanceRefreshes"), Effect::FORBIDDEN);
    assert_ne!(world.run("doctor").says("grant autoscaling:DescribeInstanceRefreshes").code, Some(0));
}

#[test]
fn the_demo_has_aws_rows_and_still_fits_a_screen() {
    let status = World::built_in_at("demo", 20).run("status -o json").success();
    assert!(status.json()["groups"].as_array().unwrap().len() <= 40);
    assert_eq!(
        [&status.group("batch-workers")["phase"], &status.group("payments")["phase"]],
        ["pending", "failed"]
    );
}

#[test]
fn a_failed_read_of_a_template_version_is_not_cached() {
    let world = web("parameter_image = true");
    world.fault(action("DescribeLaunchTemplateVersions").nth(1), Effect::FORBIDDEN);
    world.run("wait web").success();
    assert!(world.requests(action("DescribeLaunchTemplateVersions")).len() > 1);
}
