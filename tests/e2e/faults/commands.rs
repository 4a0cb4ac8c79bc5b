//! Runs commands under each fault. `status` prints what it has, says what is wrong, and exits 6.

use std::collections::HashSet;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::{AZURE, CLOUDS, GCP, SPOT, Status, outages, world, world_at};
use crate::support::{Effect, Response, Server, When, World, eventually};

#[test]
#[ignore = "slow"]
fn a_cloud_that_is_down_is_named_and_the_others_are_printed() {
    let world = world();
    for cloud in CLOUDS {
        let fault = world.fault(When::any().cloud(cloud.name), Effect::SERVER_ERROR);
        Status::of(&world).assert_incomplete(cloud, "server error");
        fault.clear();
    }
}

#[test]
fn each_kind_of_outage_is_reported_with_its_cause() {
    let world = world_at(1000);
    for (effect, cause) in outages() {
        let fault = world.fault(When::any(), effect);
        Status::of(&world).assert_all_incomplete(cause);
        fault.clear();
    }
}

#[test]
#[ignore = "slow"]
fn a_group_whose_members_cannot_be_read_is_unknown_and_not_gone() {
    let world = world_at(1000);
    for (effect, cause) in outages() {
        let faults = CLOUDS.map(|cloud| world.fault(cloud.member_reads(), effect.clone()));
        let status = Status::of(&world);
        status.assert_all_incomplete(cause);
        assert_eq!(CLOUDS.map(|cloud| status.phase(cloud.rolling)), CLOUDS.map(|_| Some("unknown")));
        for fault in faults {
            fault.clear();
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_transient_error_is_retried() {
    let world = world();
    let transient =
        [Effect::UNAUTHORIZED, Effect::THROTTLED, Effect::SERVER_ERROR, Effect::Truncate, Effect::Reset];
    for effect in transient {
        let faults = CLOUDS.map(|cloud| world.fault(cloud.member_reads().times(1), effect.clone()));
        Status::of(&world).assert_complete();
        assert_eq!(faults.map(|fault| fault.hits()), CLOUDS.map(|_| 1));
    }
}

#[test]
fn a_reply_that_never_begins_or_never_ends_times_out() {
    let world = world();
    world.configure("call_timeout = '1s'");
    world.fault(When::any().cloud(AZURE.name), Effect::Hang);
    world.fault(When::any(), Effect::Trickle);
    Status::of(&world).assert_all_incomplete("timed out");
}

#[test]
#[ignore = "slow"]
fn a_reply_past_the_size_limit_is_refused() {
    let world = world();
    world.fault(SPOT.member_reads().times(1), Effect::Flood);
    Status::of(&world).assert_incomplete(SPOT, "256 MiB");
}

#[test]
#[ignore = "slow"]
fn the_size_limit_applies_after_decompression() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    // Each flushed block of spaces after the first compresses identically, so one can be repeated.
    let mut lengths = [0; 2];
    for length in &mut lengths {
        encoder.write_all(&vec![b' '; 1 << 20]).and_then(|()| encoder.flush()).unwrap();
        *length = encoder.get_ref().len();
    }
    let compressed = encoder.get_ref();
    let bomb = [&compressed[..], &compressed[lengths[0]..].repeat(300)].concat();
    let server =
        Server::start(move |_| Response::new(200, bomb.clone()).with_header("content-encoding", "gzip"));
    let world = world();
    world.edit_sources(|source| {
        if source["cloud"].as_str() == Some(GCP.name) {
            source["endpoint"] = server.address().into();
        }
    });
    Status::of(&world).assert_incomplete(GCP, "256 MiB");
}

#[test]
fn one_forbidden_subscription_does_not_hide_the_others() {
    let world = World::new("azure.set = [{ name = 'open' }, { name = 'shut', subscription = 2 }]");
    let id = world.group("shut")["id"].as_str().unwrap().to_owned();
    let subscription = id.split('/').nth(2).unwrap();
    world.fault(When::any().path(subscription), Effect::FORBIDDEN);
    let status = Status::of(&world);
    assert_eq!((status.phase("open"), status.phase("shut")), (Some("settled"), None));
    status.output.exits(6).says(subscription).says("permission denied");
}

#[test]
fn an_unreachable_zone_is_a_gap_and_not_an_empty_zone() {
    let world = world();
    world.mutate(GCP.name, json!({ "unreachable": ["us-central1-a"] }));
    Status::of(&world).assert_incomplete(GCP, "us-central1-a");
}

#[test]
fn an_account_whose_reads_all_fail_opens_the_circuit_breaker() {
    let world = World::new("azure.generate = { sets = 200, members = 1 }");
    let reads = When::any().path("/virtualMachineScaleSets/");
    world.fault(reads.clone(), Effect::SERVER_ERROR);
    let status = Status::of(&world);
    assert_eq!(status.phase("vmss-00199"), Some("unknown"));
    status.output.exits(6);
    let requests = world.requests(reads);
    let sets: HashSet<_> = requests.iter().filter_map(|read| read.path.split('/').nth(8)).collect();
    assert!(sets.len() < 50, "{} sets were tried", sets.len());
}

#[test]
fn a_source_that_does_not_answer_opens_the_circuit_breaker() {
    let world = World::new("gcp.generate = { groups = 120, projects = 120, members = 1 }");
    world.fault(When::any(), Effect::Reset);
    world.run("status").exits(6).says("no reply").never_says("0 groups");
    let requests = world.requests(When::any());
    let projects: HashSet<_> = requests.iter().map(|read| &read.path).collect();
    assert!(projects.len() < 80, "{} projects were tried", projects.len());
}

#[test]
fn a_slow_status_shows_its_progress_on_a_terminal() {
    let world = world();
    let hold = world.fault(AZURE.member_reads(), Effect::HoldBefore);
    let mut terminal = world.terminal("status");
    terminal.wait_for_row(&[" of ", " read"]);
    hold.clear();
    assert_eq!(terminal.finish(), 0);
    terminal.wait_for_row(&[AZURE.rolling, "rolling"]).wait_for_no(" read");
}

#[test]
#[ignore = "slow"]
fn wait_survives_every_outage_and_never_reports_success() {
    let world = world_at(1000);
    let mut waits = CLOUDS.map(|cloud| world.spawn(&format!("wait {}", cloud.rolling)));
    for wait in &waits {
        wait.wait_for("rolling");
    }
    for (effect, _) in outages() {
        let faults = CLOUDS.map(|cloud| world.fault(When::any().cloud(cloud.name), effect.clone()));
        for fault in faults {
            fault.wait_for_hits(12);
            fault.clear();
        }
    }
    for (cloud, wait) in CLOUDS.into_iter().zip(&mut waits) {
        wait.wait_for("unknown");
        eventually("the rollout shows again", || {
            let printed = wait.so_far().stdout;
            printed
                .lines()
                .rfind(|line| line.contains(cloud.rolling))
                .is_some_and(|last| !last.contains("unknown"))
        });
        let printed = wait.so_far();
        assert!(wait.is_running() && !printed.stdout.contains("settled"), "{printed}");
    }
}

#[test]
fn escape_sequences_in_names_and_messages_stay_text() {
    const ESCAPES: &str = r"\u001b[2J\u001b]52;c;eA==\u0007\u009b1m";
    let is_plain = |text: &str| !text.contains(|c: char| c.is_control() && c != '\n');
    let world = world();
    let names = world.fault(When::read(), Effect::replace("-calm\"", &format!("-calm{ESCAPES}\"")));
    let table = world.run("status").says("gc-calm");
    assert!(is_plain(&table.stdout) && is_plain(&table.stderr), "{table:?}");
    names.clear();

    let error = format!(r#"{{ "code": "Bad{ESCAPES}", "message": "no{ESCAPES} way" }}"#);
    let reply = format!(r#"{{ "error": {error}, "response": {{ "errors": [{error}] }} }}"#);
    world.fault(When::read(), Effect::canned(400, reply));
    let table = world.run("status").exits(6).says(" way");
    assert!(is_plain(&table.stdout) && is_plain(&table.stderr), "{table:?}");
}

#[test]
#[ignore = "slow"]
fn wait_does_not_succeed_for_a_group_deleted_during_its_rollout() {
    for cloud in CLOUDS {
        let world = world();
        let wait = world.spawn(&format!("wait {}", cloud.rolling));
        wait.wait_for("rolling");
        cloud.delete_rolling_group(&world);
        wait.wait_for("unknown").wait_for("not found").so_far().never_says("settled");
    }
}
