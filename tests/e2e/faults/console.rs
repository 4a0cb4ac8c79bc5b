//! The console under faults: it keeps running, shows nothing falsely green or gone, and recovers unaided.

use std::collections::BTreeMap;

use serde_json::json;

use super::budgets::{CROWDED, assert_never_throttled};
use super::{AZURE, CLOUDS, Cloud, GCP, SPOT, outages, world, world_at};
use crate::support::{Effect, Signal, Terminal, When, World, eventually};

#[track_caller]
fn shows_real_phases(terminal: &Terminal, cloud: Cloud) {
    terminal.wait_for_row(&[cloud.rolling, "rolling"]).wait_for_row(&[cloud.idle, "settled"]);
}

#[track_caller]
fn shows_unknown(terminal: &Terminal, cloud: Cloud) {
    terminal.wait_for_row(&[cloud.rolling, "unknown"]).wait_for_row(&[cloud.idle, "unknown"]);
}

/// A stale row also names its last phase, so recovery is told by the end of `unknown`.
#[track_caller]
fn recovers(terminal: &Terminal) {
    terminal.wait_for_no("unknown");
    for cloud in CLOUDS {
        shows_real_phases(terminal, cloud);
    }
}

#[test]
#[ignore = "slow"]
fn rows_turn_unknown_in_an_outage_and_come_back_after_it() {
    let world = world_at(500);
    let terminal = world.terminal("");
    for cloud in CLOUDS {
        shows_real_phases(&terminal, cloud);
    }
    for (effect, cause) in outages() {
        let fault = world.fault(When::any(), effect);
        for cloud in CLOUDS {
            shows_unknown(&terminal, cloud);
        }
        terminal.wait_for(cause);
        fault.clear();
        recovers(&terminal);
    }
    world.assert_no_writes();
}

#[test]
#[ignore = "slow"]
fn a_login_that_expires_is_named_and_leaves_the_other_sources_live() {
    let world = world();
    let terminal = world.terminal("");
    for cloud in CLOUDS {
        shows_real_phases(&terminal, cloud);
        let fault = world.fault(When::any().cloud(cloud.name), Effect::UNAUTHORIZED);
        shows_unknown(&terminal, cloud);
        terminal.wait_until("that it is signed out", |screen| screen.to_lowercase().contains("signed out"));
        for other in CLOUDS.into_iter().filter(|other| *other != cloud) {
            let polls = other.member_reads();
            world.wait_for_requests(polls.clone(), world.requests(polls).len() + 1);
        }
        fault.clear();
        recovers(&terminal);
    }
}

#[test]
fn groups_on_a_page_that_fails_or_in_a_zone_that_is_down_are_unknown_and_not_gone() {
    let world = world();
    let terminal = world.terminal("");
    shows_real_phases(&terminal, GCP);
    let later_pages =
        When::read().path("instanceGroupManagers?prettyPrint=false&returnPartialSuccess=true&pageToken");
    let fault = world.fault(later_pages, Effect::SERVER_ERROR);
    // The group's own reads would show that it is still there.
    let reads = world.fault(When::read().path("/instanceGroupManagers/gc-calm"), Effect::SERVER_ERROR);
    terminal.wait_for_row(&[GCP.idle, "unknown"]);
    reads.clear();
    fault.clear();
    recovers(&terminal);

    world.mutate(GCP.name, json!({ "unreachable": ["us-central1-a"] }));
    shows_unknown(&terminal, GCP);
    world.mutate(GCP.name, json!({ "unreachable": [] }));
    recovers(&terminal);
}

#[test]
#[ignore = "slow"]
fn a_group_deleted_during_its_rollout_leaves_a_notice() {
    for cloud in CLOUDS {
        let world = world();
        let terminal = world.terminal("");
        shows_real_phases(&terminal, cloud);
        cloud.delete_rolling_group(&world);
        terminal.wait_for(&format!("{} was deleted", cloud.rolling));
    }
}

#[test]
#[ignore = "slow"]
fn after_sleep_old_rows_are_unknown_until_they_are_read_again() {
    let world = world();
    let terminal = world.terminal("");
    for cloud in CLOUDS {
        shows_real_phases(&terminal, cloud);
    }
    terminal.signal(Signal::STOP);
    let hold = world.fault(When::any(), Effect::HoldBefore);
    // The sleep is the fault: longer than three polls and the time allowed for a call.
    std::thread::sleep(std::time::Duration::from_secs(6));
    terminal.signal(Signal::CONT);
    for cloud in CLOUDS {
        shows_unknown(&terminal, cloud);
    }
    hold.clear();
    recovers(&terminal);
}

#[test]
#[ignore = "slow"]
fn a_cancel_does_not_wait_behind_polls_that_hang() {
    for cloud in CLOUDS {
        let world = world();
        world.configure("call_timeout = '1h'");
        let terminal = world.terminal(&format!("watch {}", cloud.rolling));
        terminal.wait_for_row(&[cloud.rolling, "rolling"]);
        let stuck = world.fault(cloud.member_reads().times(1), Effect::HoldBefore);
        stuck.wait_for_hits(1);
        terminal.send("X").wait_for("y confirm").send("y");
        world.wait_for_requests(When::write(), 1);
    }
}

#[test]
#[ignore = "slow"]
fn holding_down_refresh_is_never_throttled() {
    let world = World::new(CROWDED);
    let terminal = world.terminal("");
    terminal.wait_for("vmss-");
    eventually("every limit would have been reached", || {
        terminal.send("r");
        world.requests(SPOT.member_reads()).len() > 70
    });
    assert_never_throttled(&world);
}

#[test]
fn refreshes_asked_for_during_a_read_collapse_into_one() {
    let world = world_at(1);
    let terminal = world.terminal("");
    recovers(&terminal);
    let hold = world.fault(When::read().path("/virtualMachineScaleSets?"), Effect::HoldBefore);
    terminal.send("r");
    hold.wait_for_hits(1);
    terminal.send("rrrrrrrr?").wait_for("Help");
    assert_eq!(hold.hits(), 1);
}

#[test]
fn the_header_shows_each_sources_request_rate_and_throttling() {
    let world = world_at(1);
    let an_hour = BTreeMap::from([("retry-after".to_owned(), "3600".to_owned())]);
    let reply = Effect::Canned { status: 429, body: "{}".into(), headers: an_hour };
    world.fault(When::any().cloud(AZURE.name), reply);
    let terminal = world.terminal("");
    terminal.wait_for_row(&["azure", "THROTTLED", "1/min 1 throttled", "gcp"]);
    shows_real_phases(&terminal, GCP);
}

#[test]
#[ignore = "slow"]
fn replies_that_hang_or_never_end_time_out_and_are_retried() {
    let world = world();
    world.configure("call_timeout = '1s'");
    let terminal = world.terminal("");
    recovers(&terminal);
    let faults =
        [world.fault(When::any().cloud(AZURE.name), Effect::Hang), world.fault(When::any(), Effect::Trickle)];
    for cloud in CLOUDS {
        terminal.wait_for_row(&[cloud.rolling, "unknown"]);
    }
    terminal.wait_for("no reply");
    for fault in faults {
        fault.clear();
    }
    recovers(&terminal);
}

#[test]
fn escape_sequences_from_a_cloud_never_reach_the_terminal() {
    let world = world();
    world.fault(When::read(), Effect::replace("-calm\"", r#"-calm\u001b]52;c;eA==\u0007\u009b1m""#));
    let terminal = world.terminal("");
    terminal.wait_for("gc-calm").wait_for("oc-calm");
    assert!(!terminal.raw().contains("\x1b]52") && !terminal.raw().contains('\u{9b}'));
}
