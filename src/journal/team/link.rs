//! The thread that polls the bucket, renews leases and uploads. It also knows whether the bucket answers.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};

use super::lease::OutagePolicy;
use super::pull::Cursor;
use super::{SyncError, Team};
use crate::text::Text;

const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(5);
/// This applies while the process runs a plan, and for a while after it has sent a message and may expect an answer.
const ACTIVE_POLL_INTERVAL: Duration = Duration::from_secs(1);
const ACTIVE_AFTER_MESSAGE: Duration = Duration::from_secs(30);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// Changed histories wait this long for a record to share, so that a busy fleet does not fill the log.
const HISTORY_INTERVAL: Duration = Duration::from_secs(30);
/// A read this recent is not repeated.
const FRESH: Duration = Duration::from_millis(500);
/// All that a cancel waits for a round of calls, however often it asks.
const BRIEF_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Until the bucket has answered or failed, unless a cancel is under way.
    Usual,
    /// Even a cancel waits, because nothing but the bucket can stop the rollout.
    Full,
}

/// While one of these lives, nothing waits long for the bucket.
pub struct Hurry(Arc<Team>);

pub struct Link {
    state: Mutex<LinkState>,
    changed: Condvar,
    thread: Once,
}

/// The thread works in rounds. A caller asks for one, and waits until the counters have reached it.
#[derive(Default)]
struct LinkState {
    requested: u64,
    read: u64,
    finished: u64,
    /// Since when the bucket has kept the present round, or a request for one, waiting.
    busy_since: Option<Instant>,
    /// The store's time at which the log was last known to have no more records, and the same moment here.
    read_at: Option<(Timestamp, Instant)>,
    read_error: Option<Text>,
    write_error: Option<Text>,
    message_sent_at: Option<Instant>,
    histories_sent_at: Option<Instant>,
    hurries: usize,
    has_run_a_deploy: bool,
}

impl Default for Link {
    fn default() -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), thread: Once::new() }
    }
}

impl Link {
    pub fn read_at(&self) -> Option<Timestamp> {
        self.state.lock().read_at.map(|(at, _)| at)
    }

    pub fn error(&self) -> Option<Text> {
        let state = self.state.lock();
        state.read_error.clone().or_else(|| state.write_error.clone())
    }

    pub fn note_message_sent(&self) {
        self.state.lock().message_sent_at = Some(Instant::now());
    }

    pub fn note_begun(&self, policy: OutagePolicy) {
        self.state.lock().has_run_a_deploy |= policy == OutagePolicy::Wait;
    }

    fn update(&self, change: impl FnOnce(&mut LinkState)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}

impl Drop for Hurry {
    fn drop(&mut self) {
        self.0.link.update(|state| state.hurries -= 1);
    }
}

impl Team {
    /// Why the bucket cannot be reached, if the last call to it failed.
    pub fn error(&self) -> Option<Text> {
        self.link.error()
    }

    pub fn hurry(self: &Arc<Self>) -> Hurry {
        self.link.update(|state| state.hurries += 1);
        Hurry(Arc::clone(self))
    }

    /// Asks for a round, and returns its number.
    pub(super) fn request_sync(self: &Arc<Self>) -> u64 {
        self.link.thread.call_once(|| {
            let team = Arc::clone(self);
            if let Err(error) = std::thread::Builder::new().name("team".into()).spawn(move || team.run()) {
                self.note_read(Err(&error.into()));
            }
        });
        let mut state = self.link.state.lock();
        state.requested += 1;
        state.busy_since.get_or_insert_with(Instant::now);
        self.link.changed.notify_all();
        state.requested
    }

    /// Waits until the bucket has been read once.
    pub(super) fn wait_for_first_read(self: &Arc<Self>) {
        if !self.is_in_use() {
            self.request_sync();
        }
        self.wait(Patience::Usual, |state| state.read > 0);
    }

    /// Reads the bucket now, unless that was just done.
    pub fn refresh(self: &Arc<Self>, patience: Patience) {
        let (is_first, is_fresh) = {
            let state = self.link.state.lock();
            let is_fresh = state.read_at.is_some_and(|(_, at)| at.elapsed() < self.scale.real(FRESH));
            (state.requested > 0 && state.read == 0, state.read > 0 && is_fresh)
        };
        if !is_fresh {
            let round = if is_first { 1 } else { self.request_sync() };
            self.wait(patience, |state| state.read >= round);
        }
    }

    /// Uploads what is queued, unless the bucket is known to be unreachable.
    pub fn upload(self: &Arc<Self>, patience: Patience) {
        let round = self.request_sync();
        self.wait(patience, |state| state.finished >= round || state.write_error.is_some());
    }

    /// Whether this process has asked for the bucket at all.
    pub fn is_in_use(&self) -> bool {
        self.link.state.lock().requested > 0
    }

    /// Uploads what is left, before the process ends. Returns whether there was anything, and the bucket answered.
    pub fn finish(self: &Arc<Self>) -> bool {
        self.link.update(|state| state.histories_sent_at = None);
        let has_items = !self.replica.lock().contents.queued.is_empty();
        let has_work = has_items || self.has_histories_to_upload();
        if has_work {
            let (round, mut state) = (self.request_sync(), self.link.state.lock());
            // A CI job's folder is about to be thrown away, so the end of its plan is worth one more try.
            if state.has_run_a_deploy {
                self.link.changed.wait_while(&mut state, |state| state.finished < round);
            }
        }
        let (round, has_answered) = {
            let state = self.link.state.lock();
            (state.requested, state.read_at.is_some())
        };
        // A cancel has been sent by now, so only a bucket that never answered is not worth waiting for.
        self.wait(if has_answered { Patience::Full } else { Patience::Usual }, |state| {
            state.finished >= round || state.write_error.is_some()
        });
        has_work && self.error().is_none()
    }

    /// A bucket that is known to be unreachable is not waited for. The thread keeps trying it.
    fn wait(&self, patience: Patience, is_done: impl Fn(&LinkState) -> bool) {
        let is_cancelling = self.is_cancelling();
        let mut state = self.link.state.lock();
        while !is_done(&state) && state.read_error.is_none() {
            if patience == Patience::Full || state.hurries == 0 && !is_cancelling {
                self.link.changed.wait(&mut state);
            } else {
                let deadline = state.busy_since.unwrap_or_else(Instant::now) + BRIEF_WAIT;
                if self.link.changed.wait_until(&mut state, deadline).timed_out() {
                    return;
                }
            }
        }
    }

    pub(super) fn is_cancelling(&self) -> bool {
        self.own_runs().iter().any(|run| run.policy == OutagePolicy::Urgent)
    }

    /// Whether a cancel has given up waiting, so that the bucket has neither answered nor failed.
    pub(super) fn is_overdue(&self) -> bool {
        let (is_cancelling, state) = (self.is_cancelling(), self.link.state.lock());
        (is_cancelling || state.hurries > 0)
            && state.read < state.requested
            && state.busy_since.is_some_and(|since| since.elapsed() >= BRIEF_WAIT)
    }

    pub(super) fn note_read(&self, outcome: Result<Timestamp, &SyncError>) {
        if outcome.is_err() {
            self.own_runs().iter().for_each(|run| run.note_outage());
        }
        self.link.update(|state| {
            state.read_error = outcome.err().map(Text::of);
            state.read_at = outcome.ok().map(|at| (at, Instant::now())).or(state.read_at);
        });
    }

    /// Creating a record proves that no other came before it.
    pub(super) fn note_written(&self, stored_at: Timestamp) {
        self.link.update(|state| state.write_error = None);
        self.note_read(Ok(stored_at));
    }

    pub(super) fn note_write_failed(&self, error: &SyncError) {
        self.own_runs().iter().for_each(|run| run.note_outage());
        self.link.update(|state| state.write_error = Some(Text::of(error)));
    }

    fn run(&self) {
        loop {
            let round = self.next_round();
            let mut cursor = self.cursor.lock();
            if let Err(error) = self.sync(&mut cursor, round) {
                tracing::warn!(%error, "the team's bucket is out of step");
            }
            drop(cursor);
            self.link.update(|state| {
                (state.read, state.finished) = (round, round);
                state.busy_since = (state.requested > round).then(Instant::now);
            });
        }
    }

    /// Sleeps until a round is requested or due.
    fn next_round(&self) -> u64 {
        let runs = self.own_runs();
        let renewal = runs.iter().filter_map(|run| run.renewal_due_in()).min();
        let mut state = self.link.state.lock();
        let is_active =
            !runs.is_empty() || state.message_sent_at.is_some_and(|at| at.elapsed() < ACTIVE_AFTER_MESSAGE);
        let poll = self.scale.real(if is_active { ACTIVE_POLL_INTERVAL } else { IDLE_POLL_INTERVAL });
        // A renewal that has failed is tried again at the pace of the polls.
        let renewal = renewal.filter(|_| state.read_error.is_none() && state.write_error.is_none());
        let delay = renewal.map_or(poll, |renewal| renewal.min(poll)).max(MIN_POLL_INTERVAL);
        self.link.changed.wait_while_for(&mut state, |state| state.requested == state.finished, delay);
        state.busy_since.get_or_insert_with(Instant::now);
        state.requested
    }

    fn sync(&self, cursor: &mut Cursor, round: u64) -> Result<(), SyncError> {
        let must_write = || {
            let has_items = !self.replica.lock().contents.queued.is_empty();
            has_items || self.own_runs().iter().any(|run| run.renewal_due_in() == Some(Duration::ZERO))
        };
        // An append reads whatever it has missed, so it needs no poll of its own.
        let appends_at_once = must_write() && !cursor.needs_listing() && self.link.error().is_none();
        if !appends_at_once {
            self.pull(cursor)?;
            if !self.is_read_only && !std::mem::replace(&mut cursor.has_imported, true) {
                // Queries include the local journal until this has worked, and the next process tries again.
                self.import(cursor)
                    .unwrap_or_else(|error| tracing::warn!(%error, "the journal was not imported"));
            }
            self.link.update(|state| state.read = round);
        }
        if must_write() {
            while must_write() {
                self.push_waiting(cursor).inspect_err(|error| self.note_write_failed(error))?;
                if self.replica.lock().contents.queued.is_empty() {
                    break;
                }
            }
        } else {
            self.link.update(|state| state.write_error = None);
        }
        let sent_at = self.link.state.lock().histories_sent_at;
        if sent_at.is_none_or(|at| at.elapsed() >= self.scale.real(HISTORY_INTERVAL)) {
            // A login that may only read fails here, which is no outage.
            while self.has_histories_to_upload() {
                self.link.update(|state| state.histories_sent_at = Some(Instant::now()));
                self.push_waiting(cursor)?;
            }
        }
        if std::mem::take(&mut cursor.is_checkpoint_due) && !self.is_read_only {
            self.archive(cursor)?;
            cursor.is_checkpoint_due = false;
            self.write_checkpoint()?;
        }
        Ok(())
    }
}
