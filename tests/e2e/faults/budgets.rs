//! Polling leaves the clouds' rate limits to production, and to a cancel.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{AWS, AZURE, CLOUDS, GCP, SPOT, world, world_at};
use crate::support::{Effect, When, World, eventually};

/// Limits so low, and so many rollouts, that polling on time would overrun them.
pub const CROWDED: &str = "
    speed = 300
    azure.generate = { sets = 80, members = 1, rolling = 80, batch_time = '100h' }
    gcp = { quota_per_minute = 1500, generate = { groups = 4, members = 2, rolling = 4, boot = '100h' } }
    aws.generate = { groups = 20, size = 4, rolling = 20 }
    spot.rate_limit = 30
    spot.generate = { groups = 8, groups_per_cluster = 1, nodes = 2, rolling = 8, batch_time = '100h' }";

#[track_caller]
pub fn assert_never_throttled(world: &World) {
    for (cloud, counters) in world.counters().as_object().unwrap() {
        assert_eq!(counters["throttled"], 0, "{cloud}");
    }
}

/// Makes Azure say that others have used up the bucket that lists and instance lists share.
fn drain_azure(world: &World) {
    const BUCKET: &str = "HighCostGetVMScaleSetSubscriptionMaximum;";
    world.fault(When::read().cloud(AZURE.name), Effect::replace(BUCKET, &format!("{BUCKET}0,Before;")));
}

fn last_request(world: &World) -> u64 {
    world.requests(When::any()).last().map_or(0, |request| request.number)
}

#[test]
#[ignore = "slow"]
fn waiting_on_more_rollouts_than_the_limits_allow_is_never_throttled() {
    let world = World::new(CROWDED);
    world.configure("stall_after = '1000h'");
    let _wait = world.spawn("wait '*'");
    world.wait_for_requests(SPOT.member_reads(), 70);
    assert_never_throttled(&world);
}

#[test]
fn processes_that_poll_one_account_share_its_budget() {
    let mut world = World::new("gcp.group = [{ name = 'web' }]");
    let console = world.terminal("");
    console.wait_for("web");
    eventually("the console has registered", || world.state_dir().join("polling").exists());

    world.edit_sources(|source| {
        source.insert("name".into(), "renamed".into());
    });
    let log = world.path("rolltop.log");
    world.set_env("ROLLTOP_LOG", &log);
    let is_shared = || std::fs::read_to_string(&log).unwrap().contains("processes=2");
    world.run("roll web --include-current --dry-run").success();
    assert!(!is_shared(), "a plan has its whole budget");
    eventually("status counts the console", || world.run("status").code == Some(0) && is_shared());

    world.set_env("ROLLTOP_STATE_DIR", world.write("not-a-folder", ""));
    world.run("status").success();
}

#[test]
#[ignore = "slow"]
fn status_of_more_sets_than_a_bucket_allows_is_never_throttled() {
    let world = World::new("speed = 10\nazure.generate = { sets = 150, members = 1 }");
    world.run("status").success().says("150 settled");
    assert_never_throttled(&world);
}

#[test]
#[ignore = "slow"]
fn the_console_reads_accounts_round_robin() {
    let world = World::new("speed = 1\nazure.generate = { sets = 1000, members = 1, subscriptions = 10 }");
    let _console = world.terminal("");
    let reads = world.wait_for_requests(When::read().path("/virtualMachineScaleSets/vmss-"), 400);
    let subscriptions: BTreeSet<_> = reads.iter().map(|read| read.path.split('/').nth(2)).collect();
    assert_eq!(subscriptions.len(), 10);
}

#[test]
fn five_hundred_idle_instance_groups_cost_one_request() {
    let world = World::new("gcp.generate = { groups = 500, members = 1 }");
    world.run("status").success().says("500 settled");
    assert_eq!(world.counters()["gcp"]["requests"], 1);
}

#[test]
#[ignore = "slow"]
fn a_throttled_read_respects_retry_after() {
    let retry_after = |status| {
        let headers = BTreeMap::from([("retry-after".to_owned(), "30".to_owned())]);
        Effect::Canned { status, body: "{}".into(), headers }
    };
    let world = world();
    // Google and AWS name no time, and Ocean has a header of its own.
    for (cloud, reply, seconds) in [
        (AZURE, retry_after(429), 30),
        (AZURE, retry_after(503), 30),
        (GCP, Effect::THROTTLED, 5),
        (SPOT, Effect::THROTTLED, 10),
        (AWS, Effect::THROTTLED, 5),
    ] {
        let members = cloud.member_reads().after(last_request(&world));
        world.fault(members.clone().times(1), reply);
        world.run(&format!("status {}", cloud.rolling)).success();
        let calls = world.requests(members);
        let pause = calls[1].at.duration_since(calls[0].at);
        assert!(pause * 100 >= SignedDuration::from_secs(seconds), "{calls:#?}");
    }
}

#[test]
fn reads_wait_when_other_clients_have_drained_the_bucket() {
    let world = world_at(1000);
    drain_azure(&world);
    world.run("status").success();
    let list = world.requests(When::read().path("/virtualMachineScaleSets?"));
    let members = world.requests(AZURE.member_reads());
    // Half of the bucket takes a minute and a half to come back.
    assert!(members[0].at.duration_since(list[0].at) * 1000 >= SignedDuration::from_secs(90));
}

#[test]
fn a_cancel_does_not_wait_for_a_drained_bucket() {
    let world = world_at(1);
    drain_azure(&world);
    let _cancel = world.spawn(&format!("cancel {} --yes", AZURE.rolling));
    world.wait_for_requests(When::write(), 1);
}

#[test]
#[ignore = "slow"]
fn a_group_named_by_its_id_is_read_without_its_neighbours() {
    let world = world();
    for cloud in CLOUDS {
        let id = world.group(cloud.rolling)["id"].as_str().unwrap().to_owned();
        let idle = world.group(cloud.idle);
        let neighbour = idle["parent"].as_str().unwrap_or(cloud.idle);
        let seen = last_request(&world);
        world.spawn(&format!("wait {id}")).wait_for("rolling");
        for request in world.requests(When::any().after(seen)) {
            let is_list = cloud.paged_list.is_some_and(|list| {
                !list.path.is_empty() && format!("{}?", request.path).contains(list.path)
            });
            assert!(
                !is_list && !request.path.contains(neighbour) && !request.body.contains(neighbour),
                "{request:?}"
            );
        }
    }
}
