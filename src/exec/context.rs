//! What all the groups of a running plan share: the journal, the channel to the front end, and the ways to stop.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::abort::Abort;
use super::at_risk::RunningGroups;
use super::writer::WritableSource;
use super::{DeployUpdate, Executor, Update};
use crate::fleet::SourceName;
use crate::journal::{self, Alive, Event, Journal};
use crate::plan::{Confirmed, GuardId, Outcome, Plan, PlanId, Violation};
use crate::state::State;
use crate::text::Text;

/// How often a waiting plan checks the journal for a stop request from another plan.
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How often a plan looks at what those checks have read, for a pause, a resume or a promotion.
pub const MESSAGE_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// One of the journal's `append` methods, each of which has its own condition.
type Append = fn(&Journal, &PlanId, Event) -> Result<(), journal::Error>;

pub struct Context {
    confirmed: Confirmed,
    sources: Arc<[WritableSource]>,
    pub state: Arc<State>,
    updates: mpsc::UnboundedSender<Update>,
    pub interrupt: CancellationToken,
    status: Mutex<RunStatus>,
    pub running: RunningGroups,
}

/// What has happened so far in this run of the plan.
#[derive(Clone, Copy, Default)]
pub struct RunStatus {
    writes_sent: u32,
    writes_rejected: u32,
    /// The journal contains the plan, so `resume` can find it.
    pub is_journalled: bool,
    pub journal_failed: bool,
    /// A group has failed, so no further group starts.
    pub is_failing: bool,
    /// The front end has been told of a pause, and not yet of its end.
    is_paused: bool,
}

impl RunStatus {
    /// Whether any write had, or may have had, an effect.
    pub fn has_written(self) -> bool {
        self.writes_sent > self.writes_rejected
    }
}

/// Which requests to stop end a piece of work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopPolicy {
    /// An interrupt, or a stop request from a cancel or a rollback.
    AnyStop,
    /// Only an interrupt. A plan that was cancelled still restores its temporary changes.
    InterruptOnly,
}

impl Context {
    pub fn new(
        confirmed: Confirmed,
        Executor { sources, state }: Executor,
        updates: mpsc::UnboundedSender<Update>,
        interrupt: CancellationToken,
    ) -> Self {
        Self {
            confirmed,
            sources,
            state,
            updates,
            interrupt,
            status: Mutex::default(),
            running: RunningGroups::default(),
        }
    }

    pub fn plan(&self) -> &Plan {
        self.confirmed.plan()
    }

    pub fn journal(&self) -> &Journal {
        &self.state.journal
    }

    pub fn source(&self, name: &SourceName) -> Result<&WritableSource, Abort> {
        let source = self.sources.iter().find(|it| it.source.name() == name);
        source.ok_or_else(|| Violation::new(GuardId::Unreadable, format!("there is no source {name}")).into())
    }

    pub fn status(&self) -> RunStatus {
        *self.status.lock()
    }

    pub fn note_write_sent(&self) {
        self.status.lock().writes_sent += 1;
    }

    pub fn note_write_rejected(&self) {
        self.status.lock().writes_rejected += 1;
    }

    pub fn note_failure(&self) {
        self.status.lock().is_failing = !self.plan().intent.policy().continues_after_failure;
    }

    pub fn send_update(&self, update: Update) {
        // The plan runs to its end even if the front end has stopped listening.
        self.updates.send(update).ok();
    }

    pub fn report(&self, update: DeployUpdate) {
        self.send_update(Update::Deploy(update));
    }

    /// Journals the plan and takes its locks. Returns `None` for a cancel that goes ahead without the journal.
    pub async fn begin(&self) -> Result<Option<Alive>, Abort> {
        let plan = self.plan().clone();
        let alive = self.on_disk(move |state| state.begin(&plan)).await?;
        self.status.lock().is_journalled = alive.is_some();
        Ok(alive)
    }

    /// Runs disk work. Returns `None` if it failed and this plan may go ahead without the journal.
    pub async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> Result<T, journal::Error> + Send + 'static,
    ) -> Result<Option<T>, Abort> {
        match self.state.on_disk(work).await {
            Ok(value) => Ok(Some(value)),
            Err(journal::Error::Io { .. }) if self.may_skip_journal() => Ok(None),
            Err(error @ journal::Error::Io { .. }) => {
                let mut status = self.status.lock();
                status.journal_failed = true;
                Err(Abort {
                    outcome: if status.is_journalled { Outcome::Unfinished } else { Outcome::Failed },
                    ..error.into()
                })
            }
            Err(error) => Err(error.into()),
        }
    }

    fn may_skip_journal(&self) -> bool {
        self.plan().options.without_journal && self.plan().intent.policy().may_skip_journal
    }

    pub async fn record(&self, event: Event) -> Result<(), Abort> {
        self.record_with(Journal::append, event).await.map(drop)
    }

    /// Returns false if `append` refused the entry because the plan is paused.
    pub async fn record_with(&self, append: Append, event: Event) -> Result<bool, Abort> {
        // A journal that failed once could make the cancel wait for a timeout at every entry.
        if self.may_skip_journal() && !self.status().is_journalled {
            return Ok(true);
        }
        let plan = self.plan().id.clone();
        let recorded = self.on_disk(move |state| match append(&state.journal, &plan, event) {
            Err(journal::Error::Paused(_)) => Ok(false),
            result => result.map(|()| true),
        });
        Ok(recorded.await?.unwrap_or(true))
    }

    /// Records something that has already happened. Stopping would not undo it, so a failure is only logged.
    pub async fn try_record(&self, event: Event) {
        if let Err(abort) = self.record(event).await {
            tracing::warn!(%abort.message, "an outcome could not be journalled");
        }
    }

    /// Fails if the plan has been interrupted or told to stop, or if the journal cannot be read.
    pub async fn check_not_stopped(&self) -> Result<(), Abort> {
        if self.interrupt.is_cancelled() {
            return Err(Abort::interrupted());
        }
        self.on_disk(State::catch_up).await?;
        match self.journal().stop_request(&self.plan().id) {
            Some((by, _)) => Err(journal::Error::Stopped(by).into()),
            None => Ok(self.journal().check_lease(&self.plan().id)?),
        }
    }

    /// Fails only if the plan must stop. Nothing is about to be sent, so an unreadable journal does not matter yet.
    pub async fn poll_stop(&self) -> Result<(), Abort> {
        match self.check_not_stopped().await {
            Err(abort) if matches!(abort.outcome, Outcome::Stopped | Outcome::Interrupted) => Err(abort),
            _ => Ok(self.journal().check_lease(&self.plan().id)?),
        }
    }

    fn paused_by(&self) -> Option<Text> {
        self.journal().message_state(&self.plan().id)?.paused_by
    }

    /// Whether an operator has asked to end the present bake or hold.
    pub fn is_promoted(&self) -> bool {
        self.journal().message_state(&self.plan().id).is_some_and(|state| state.promoted_by.is_some())
    }

    /// Waits for as long as the plan is paused, and returns whether it was. Earlier reads are then out of date.
    pub async fn wait_while_paused(&self) -> Result<bool, Abort> {
        let Some(by) = self.paused_by() else { return Ok(false) };
        if !std::mem::replace(&mut self.status.lock().is_paused, true) {
            self.report(DeployUpdate::Paused { by });
        }
        self.wait_until(|| self.paused_by().is_none()).await?;
        if std::mem::take(&mut self.status.lock().is_paused) {
            self.report(DeployUpdate::Resumed);
        }
        Ok(true)
    }

    /// Waits, with no time limit, for something that a message in the journal brings about.
    pub async fn wait_until(&self, has_happened: impl Fn() -> bool) -> Result<(), Abort> {
        let wait = async {
            while !has_happened() {
                tokio::time::sleep(MESSAGE_POLL_INTERVAL).await;
            }
        };
        self.unless_stopped(StopPolicy::AnyStop, wait).await
    }

    /// Runs work that is safe to drop at any point, such as a read or a sleep, and drops it if the plan must stop.
    pub async fn unless_stopped<T>(
        &self,
        policy: StopPolicy,
        work: impl Future<Output = T>,
    ) -> Result<T, Abort> {
        let stop_requested = async {
            loop {
                tokio::time::sleep(STOP_POLL_INTERVAL).await;
                if let Err(abort) = self.poll_stop().await {
                    return abort;
                }
            }
        };
        tokio::select! {
            biased;
            () = self.interrupt.cancelled() => Err(Abort::interrupted()),
            value = work => Ok(value),
            abort = stop_requested, if policy == StopPolicy::AnyStop => Err(abort),
        }
    }
}
