//! Connects the state folder to the team's bucket, and checks that bucket for `doctor`.

use std::sync::Arc;

use serde::Serialize;

use super::{Check, CheckStatus, Engine, EngineOptions};
use crate::bucket::Bucket;
use crate::clouds;
use crate::http::{self, ErrorKind};
use crate::journal::{Hurry, SyncError, Team, TeamStatus};
use crate::state::State;
use crate::text::{Text, counted};

/// The checks of the team's bucket.
#[derive(Serialize)]
pub struct TeamReport {
    pub url: Text,
    pub ok: bool,
    pub checks: Vec<Check>,
}

pub(super) fn open_state(options: &EngineOptions) -> State {
    let Some(config) = &options.team else { return State::at(&options.state_dir) };
    let bucket = Bucket::new(config, clouds::storage_login(config));
    State::shared(&options.state_dir, Team::new(config, bucket, &options.state_dir, options.read_only))
}

impl Engine {
    /// Returns `None` without a team.
    pub fn team_status(&self) -> Option<TeamStatus> {
        self.state.journal.team_status()
    }

    /// While the returned value lives, nothing waits long for the team's bucket.
    pub fn hurry(&self) -> Option<Hurry> {
        self.state.hurry()
    }

    /// Uploads what the team has yet to get, before the process ends. This blocks.
    pub fn close(&self) {
        self.state.close();
    }

    /// Returns `None` without a team. It writes only the object with which it tests conditional writes.
    pub async fn check_team(&self) -> Option<TeamReport> {
        let (team, is_read_only) = (Arc::clone(self.state.journal.team()?), self.is_read_only);
        let url = team.url().clone();
        let checked = self.state.on_disk(move |state| {
            let read = team.check_read();
            let can_write = read.is_ok() && !is_read_only;
            let mut checks = vec![check("read the log", read)];
            checks.extend(can_write.then(|| check("conditional writes", team.check_conditional_writes())));
            state.catch_up().ok();
            Ok(checks)
        });
        let mut checks = checked.await.unwrap_or_else(|error| vec![failed("read the log", &error, None)]);
        let limited = |what: String| Check { health: CheckStatus::Limited, ..check(&what, Ok(())) };
        if is_read_only {
            checks.push(limited("conditional writes are not checked under --read-only".into()));
        }
        if let Some(count) = self.team_status().map(|status| status.unreadable).filter(|count| *count > 0) {
            checks.push(limited(format!(
                "skipped {}: damaged, too large or of a later release",
                counted(count, "record")
            )));
        }
        Some(TeamReport { url, ok: checks.iter().all(|check| check.health != CheckStatus::Failed), checks })
    }
}

fn check(what: &str, outcome: Result<(), SyncError>) -> Check {
    match outcome {
        Ok(()) => Check::of(None, what, Ok(())),
        Err(SyncError::Bucket(error)) => Check::of(None, what, Err(with_fix(error))),
        Err(error @ SyncError::Disk(_)) => {
            failed(what, &error, Some("set ROLLTOP_STATE_DIR to a writable folder"))
        }
        Err(error) => failed(what, &error, None),
    }
}

fn failed(what: &str, error: &dyn std::error::Error, fix: Option<&str>) -> Check {
    let (error, fix) = (Some(Text::of(error)), fix.map(Text::from));
    Check { health: CheckStatus::Failed, error, fix, ..Check::of(None, what, Ok(())) }
}

/// The usual fixes speak of a source.
fn with_fix(error: http::Error) -> http::Error {
    match error.kind {
        _ if error.fix.is_some() => error,
        ErrorKind::Forbidden => {
            error.with_fix("let this identity list, read and write the objects under the prefix")
        }
        ErrorKind::NotFound => error.with_fix("create the bucket, or correct the team's `url`"),
        ErrorKind::Rejected | ErrorKind::Conflict | ErrorKind::ForeignLink => error.with_fix(
            "check the team's `url`, `region` and `endpoint`, and that the store has conditional writes",
        ),
        _ => error,
    }
}
