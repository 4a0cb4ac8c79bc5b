//! The test harness. A [`World`] is an empty home folder and a simulator, in which tests run the built binary.

mod control;
mod json;
mod process;
mod server;
mod team;
mod terminal;
mod world;

use std::time::{Duration, Instant};

pub use control::{Effect, Fault, Received, When};
pub use json::finding_ids;
pub use process::{Output, Run, Running, Signal};
pub use server::{Response, Server};
pub use team::IN_A_BUCKET;
pub use terminal::{Terminal, key};
pub use world::{TOKEN, World};

/// How long any wait lasts before its test fails. A passing test never waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Waits until `condition` is true.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(|| condition().then_some(())).is_some(), "timed out waiting until {what}");
}

fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < WAIT_TIMEOUT {
        if let Some(found) = attempt() {
            return Some(found);
        }
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
    None
}
