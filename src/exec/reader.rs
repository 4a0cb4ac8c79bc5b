//! The reads and sleeps of one group's plan. They retry transient errors, and end when the plan is stopped.

use std::time::Duration;

use tokio::time::Instant;

use super::Update;
use super::abort::Abort;
use super::context::{Context, StopPolicy};
use crate::clouds::PlanError;
use crate::fleet::{Group, ResourceId};
use crate::http::ErrorKind;
use crate::plan::{GuardId, Outcome, SelectedBy, Violation};
use crate::source::Source;
use crate::text::Text;

/// After this many failed reads in a row, the plan is paused.
const MAX_READ_ATTEMPTS: u32 = 5;
/// The delay before a retry is this, times the number of attempts so far.
pub const RETRY_DELAY: Duration = Duration::from_secs(3);
/// If more groups than this are watched at once, they are read only as often as idle ones.
const MAX_CLOSELY_WATCHED: usize = 20;

pub struct GroupReader<'a> {
    pub context: &'a Context,
    pub source: &'a Source,
    /// The group's position in the plan's report.
    pub position: usize,
    pub title: Text,
}

impl GroupReader<'_> {
    /// Reads groups that were planned together, with the rest of their unit.
    pub async fn read_groups(&self, ids: &[ResourceId]) -> Result<Vec<Group>, Abort> {
        self.retry_read(StopPolicy::AnyStop, || async { Ok(self.source.read_together(ids).await?) }).await
    }

    /// Retries a read through transient errors and an expired login. If they last, the plan is paused.
    pub async fn retry_read<T, F>(&self, policy: StopPolicy, read: impl Fn() -> F) -> Result<T, Abort>
    where
        F: Future<Output = Result<T, PlanError>>,
    {
        let (began, mut attempts) = (Instant::now(), 0);
        loop {
            let error = match self.context.unless_stopped(policy, read()).await? {
                Ok(value) => return Ok(value),
                Err(PlanError::Read(error)) if error.is_transient() || error.kind == ErrorKind::SignedOut => {
                    error
                }
                Err(PlanError::Read(error)) if error.kind == ErrorKind::NotFound => {
                    return Err(
                        Violation::new(GuardId::Changed, format!("{} is gone: {error}", self.title)).into()
                    );
                }
                Err(PlanError::Read(error)) => return Err(self.unreadable(Text::of(error))),
                Err(error) => return Err(error.into()),
            };
            attempts += 1;
            // The operator can sign in again, and throttling ends, so these two are retried for longer.
            let is_worth_waiting = matches!(error.kind, ErrorKind::SignedOut | ErrorKind::Throttled)
                && began.elapsed() <= self.stall_timeout(Duration::ZERO);
            if attempts >= MAX_READ_ATTEMPTS && !is_worth_waiting {
                return Err(self.unreadable(Text::of(error)));
            }
            if attempts == 1 {
                self.report_waiting(format!("paused: {error}"));
            }
            self.sleep(policy, RETRY_DELAY * attempts.min(MAX_READ_ATTEMPTS)).await?;
        }
    }

    /// Before the first write, a failed read is a refusal. After it, the plan is paused so that it can be resumed.
    fn unreadable(&self, why: Text) -> Abort {
        if self.context.status().has_written() || self.context.plan().selection == SelectedBy::Resumed {
            Abort::new(Outcome::Unfinished, why)
        } else {
            Violation::new(GuardId::Unreadable, why).into()
        }
    }

    /// How long `nominal` takes on the wall clock, given the source's time scale.
    pub fn real(&self, nominal: Duration) -> Duration {
        self.source.config.timing.scale.real(nominal)
    }

    /// How long something may make no progress, before the time scale is applied.
    pub fn stall_limit(&self, grace: Duration) -> Duration {
        self.source.config.timing.stall_after.saturating_add(grace)
    }

    /// The same limit on the wall clock.
    pub fn stall_timeout(&self, grace: Duration) -> Duration {
        self.real(self.stall_limit(grace))
    }

    /// How often a rolling group is read.
    pub fn poll_interval(&self) -> Duration {
        self.source.cloud.poll_intervals().0
    }

    /// How often a group that is done is read for its health, when `count` groups are.
    pub fn watch_interval(&self, count: usize) -> Duration {
        let (rolling, idle) = self.source.cloud.poll_intervals();
        if count <= MAX_CLOSELY_WATCHED { rolling } else { idle }
    }

    pub async fn sleep(&self, policy: StopPolicy, nominal: Duration) -> Result<(), Abort> {
        self.context.unless_stopped(policy, tokio::time::sleep(self.real(nominal))).await?;
        // A sleep can be shorter than the interval at which stop requests are polled.
        if policy == StopPolicy::AnyStop {
            self.context.poll_stop().await?;
        }
        Ok(())
    }

    pub fn report_waiting(&self, why: impl Into<Text>) {
        self.context.send_update(Update::Waiting { position: self.position, why: why.into() });
    }
}

/// Reports what a group is waiting for, but only when that changes.
#[derive(Default)]
pub struct WaitReporter(Option<Text>);

impl WaitReporter {
    pub fn report(&mut self, reader: &GroupReader<'_>, why: impl Into<Text>) {
        let why = why.into();
        if self.0.as_ref() != Some(&why) {
            reader.report_waiting(&why);
            self.0 = Some(why);
        }
    }

    pub fn has_reported(&self) -> bool {
        self.0.is_some()
    }
}
