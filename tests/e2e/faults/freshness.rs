//! The console notices a member that fails in an idle group, within a third of each rate limit.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::budgets::assert_never_throttled;
use crate::support::{Effect, Received, When, World};

/// The cursor stays on the first row, which is read often. This group takes that place.
const SELECTED: &str = "gcp.group = [{ name = 'busy', to = 'busy-2', policy = 'proactive', boot = '1000h' }]";

/// The median time between these requests, in simulated seconds. A busy machine delays only some of them.
fn median_gap(requests: &[Received], speed: f64) -> f64 {
    let gaps = requests.windows(2).map(|pair| pair[1].at.duration_since(pair[0].at));
    let mut gaps: Vec<_> = gaps.collect();
    gaps.sort();
    gaps[gaps.len() / 2].as_secs_f64() * speed
}

#[test]
#[ignore = "slow"]
fn a_member_that_fails_in_an_idle_group_is_noticed_in_every_cloud() {
    let world = World::new(&format!(
        "speed = 40
        {SELECTED}
        gcp.generate = {{ groups = 1, members = 4 }}
        azure.set = [{{ name = 'az-calm' }}]
        spot.cluster = [{{ name = 'prod', groups = [{{ name = 'oc-calm' }}] }}]
        aws.group = [{{ name = 'aw-calm' }}, {{ name = 'aw-ec2', ec2_health_check = true }}]"
    ))
    .without_stalls();
    let terminal = world.command("").terminal(160, 60);
    terminal.wait_for("6 settled").send("g").wait_for_row(&["▸", "busy"]);
    for reads in [
        When::read().path("/az-calm/virtualMachines"),
        When::read().path("/api-mig-00000/listManagedInstances"),
        When::read().cloud("spot").path("/nodes"),
        When::read().body("DescribeInstanceRefreshes&Version=2011-01-01&AutoScalingGroupName=aw-calm"),
    ] {
        let gap = median_gap(&world.wait_for_requests(reads, 6), 40.0);
        assert!(gap < 45.0, "{gap} s");
    }

    let changes = [
        ("azure", json!({ "group": "az-calm", "action": "sicken", "instances": [0, 1] })),
        ("gcp", json!({ "group": "api-mig-00000", "unhealthy": 1 })),
        ("spot", json!({ "group": "oc-calm", "unhealthy": 1 })),
        ("aws", json!({ "group": "aw-calm", "unhealthy": 1 })),
        ("aws", json!({ "group": "aw-ec2", "unhealthy": 4 })),
    ];
    let began = Timestamp::now();
    for (cloud, change) in &changes {
        world.mutate(cloud, change.clone());
    }
    for (_, change) in &changes {
        terminal.wait_for_row(&["degraded", change["group"].as_str().unwrap()]);
    }
    // This leaves room for a busy machine, and is still less than any cache's lifetime.
    assert!(Timestamp::now() < began + Duration::from_secs(300) / 40);
    assert_never_throttled(&world);
}

#[test]
fn a_login_that_cannot_read_members_sees_the_list_as_unverified() {
    let world =
        World::new(&format!("{SELECTED}\ngcp.generate = {{ groups = 1, members = 4 }}")).without_stalls();
    let terminal = world.command("").terminal(160, 60);
    terminal.wait_for("1 rolling").wait_for("1 settled").send("g").wait_for_row(&["▸", "busy"]);
    terminal.wait_for_no("unverified");
    let denial = world.fault(When::read().path("/api-mig-00000/listManagedInstances"), Effect::FORBIDDEN);
    denial.wait_for_hits(4);
    terminal.wait_for("1 settled (1 unverified)");
    denial.clear();
    terminal.wait_for_no("unverified");
}

#[test]
#[ignore = "slow"]
fn three_consoles_share_a_third_of_a_subscriptions_quota_and_mark_old_rows() {
    const SPEED: f64 = 30.0;
    let world = World::new(&format!("speed = {SPEED}\nazure.generate = {{ sets = 200, members = 1 }}"));
    let consoles = [(); 3].map(|()| world.terminal(""));
    // The first 540 are the burst, which is spent soon after.
    let reads = world.wait_for_requests(When::read().path("/virtualMachines?"), 1800);
    let sustained = &reads[1000..];
    let seconds = sustained.last().unwrap().at.duration_since(sustained[0].at).as_secs_f64() * SPEED;
    let per_minute = sustained.len() as f64 / seconds * 60.0;
    assert!(per_minute < 360.0 / 3.0 * 1.05, "{per_minute} a minute");
    for console in &consoles {
        console.wait_for("200 settled (").wait_for("unverified");
    }
    assert_never_throttled(&world);
}
