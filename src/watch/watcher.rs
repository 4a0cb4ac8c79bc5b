//! Runs the polling loop, and provides the handle that controls it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::intervals::{Now, times};
use super::poller::{CallResult, ChangeLevel, Poller};
use super::{Snapshot, WatchTargets};
use crate::fleet::{RowKey, elapsed};
use crate::source::Source;
use crate::state::State;

const FRESHNESS_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A longer gap between two iterations of the loop means that the machine slept or the process was stopped.
const MAX_LOOP_GAP: Duration = Duration::from_secs(5);

// A snapshot costs CPU in proportion to its rows, both to build and to draw, so a large fleet publishes less
// often. Each of these is the minimum time between two snapshots for one `ChangeLevel`.
const FOCUSED_PUBLISH_DELAY: ScaledDelay = ScaledDelay {
    base: Duration::from_millis(10),
    per_row: Duration::from_micros(20),
    max: Duration::from_millis(510),
};
const NOTABLE_PUBLISH_DELAY: ScaledDelay = ScaledDelay {
    base: Duration::from_millis(10),
    per_row: Duration::from_micros(90),
    max: Duration::from_millis(1690),
};
const ROUTINE_PUBLISH_DELAY: ScaledDelay = ScaledDelay {
    base: Duration::from_millis(50),
    per_row: Duration::from_micros(500),
    max: Duration::from_millis(10_050),
};
/// The request rate changes even when no group does, so snapshots never stop altogether.
const UNCHANGED_PUBLISH_DELAY: Duration = Duration::from_secs(10);
/// A change in the journal only shows in the next snapshot, so a large fleet also checks for one less often.
const STATE_SYNC_DELAY: ScaledDelay = ScaledDelay {
    base: Duration::from_millis(250),
    per_row: Duration::from_micros(75),
    max: Duration::from_secs(1),
};

/// A delay that grows with the size of the fleet.
struct ScaledDelay {
    base: Duration,
    per_row: Duration,
    max: Duration,
}

impl ScaledDelay {
    fn for_rows(&self, rows: usize) -> Duration {
        (self.base + times(self.per_row, rows)).min(self.max)
    }
}

/// A handle to the polling loop. No method blocks, and polling stops when the last clone is dropped.
#[derive(Clone)]
pub struct Watcher {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    inbox: Arc<Inbox>,
    _stop: Arc<DropGuard>,
}

#[derive(Default)]
struct Inbox {
    requests: Mutex<Requests>,
    notify: Notify,
}

/// What the operator has asked for. This is shared state and not a channel, so repeated requests merge.
#[derive(Default)]
struct Requests {
    focus: Option<RowKey>,
    refresh: HashSet<RowKey>,
    refresh_all: bool,
}

impl Requests {
    /// Takes the refresh requests. The focus stays, because it applies until it is changed.
    fn take(&mut self) -> Self {
        let focus = self.focus.clone();
        std::mem::replace(self, Self { focus, ..Self::default() })
    }
}

impl Watcher {
    pub fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.clone()
    }

    /// The focused row is read at once and then often, with its members and events.
    pub fn set_focus(&self, row: Option<RowKey>) {
        self.request(|requests| requests.focus = row);
    }

    pub fn refresh(&self, row: &RowKey) {
        self.request(|requests| {
            requests.refresh.insert(row.clone());
        });
    }

    pub fn refresh_all(&self) {
        self.request(|requests| requests.refresh_all = true);
    }

    fn request(&self, update: impl FnOnce(&mut Requests)) {
        update(&mut self.inbox.requests.lock());
        self.inbox.notify.notify_one();
    }
}

/// Starts polling in the background. The first snapshot has no rows, and shows every source as loading.
pub fn start(sources: Vec<Source>, state: Arc<State>, targets: WatchTargets) -> Watcher {
    let now = Now::read();
    let new_poller = |source| Poller::new(source, &targets, now);
    let pollers = sources.into_iter().filter_map(new_poller).collect();
    let (sender, snapshots) = watch::channel(Arc::default());
    let inbox = Arc::new(Inbox::default());
    let mut poll_loop =
        PollLoop { pollers, state, inbox: Arc::clone(&inbox), sender, published_at: now.instant };
    poll_loop.publish(now);
    let stop = CancellationToken::new();
    tokio::spawn(stop.clone().run_until_cancelled_owned(poll_loop.run()));
    Watcher { snapshots, inbox, _stop: Arc::new(stop.drop_guard()) }
}

struct PollLoop {
    pollers: Vec<Poller>,
    state: Arc<State>,
    inbox: Arc<Inbox>,
    sender: watch::Sender<Arc<Snapshot>>,
    published_at: Instant,
}

impl PollLoop {
    async fn run(mut self) {
        // A group's phase depends on its history, so that is loaded before the first poll.
        sync_state(Arc::clone(&self.state), Duration::ZERO).await;
        let mut state_sync = Box::pin(self.next_state_sync());
        let mut calls = JoinSet::new();
        let mut now = Now::read();
        let mut freshness_due = now.instant + FRESHNESS_CHECK_INTERVAL;
        self.publish(now);
        loop {
            let pollers = self.pollers.iter_mut().enumerate();
            let next_call =
                pollers.filter_map(|(index, poller)| poller.dispatch(index, &mut calls, now)).min();
            let wake_at = [next_call, self.publish_due()].into_iter().flatten().fold(freshness_due, Ord::min);
            let mut finished = None;
            let mut journal_changed = false;
            tokio::select! {
                Some(call) = calls.join_next() => finished = Some(call),
                changed = &mut state_sync => {
                    journal_changed = changed;
                    state_sync.set(self.next_state_sync());
                }
                () = self.inbox.notify.notified() => {}
                () = tokio::time::sleep_until(wake_at) => {}
            }

            let before = std::mem::replace(&mut now, Now::read());
            let clock_jumped =
                elapsed(before.wall, now.wall).max(elapsed(now.wall, before.wall)) > MAX_LOOP_GAP;
            if clock_jumped || now.instant >= freshness_due {
                for poller in &mut self.pollers {
                    poller.update_freshness(now);
                }
                freshness_due = now.instant + FRESHNESS_CHECK_INTERVAL;
            }
            for call in finished.into_iter().chain(std::iter::from_fn(|| calls.try_join_next())) {
                self.apply_result(call, now);
            }
            if journal_changed {
                for poller in &mut self.pollers {
                    poller.reevaluate(now);
                }
            }
            let mut requests = self.inbox.requests.lock().take();
            requests.refresh_all |= clock_jumped;
            self.apply_requests(&requests, now);
            if self.publish_due().is_some_and(|due| due <= now.instant) {
                self.publish(now);
            }
        }
    }

    fn apply_result(&mut self, call: Result<(usize, CallResult), JoinError>, now: Now) {
        match call {
            Ok((index, result)) => {
                if let Some(poller) = self.pollers.get_mut(index) {
                    poller.apply_result(result, now);
                }
            }
            Err(error) if error.is_cancelled() => {}
            // Logging is enough here, because the call's rows go stale and so cannot look healthy.
            Err(error) => tracing::error!(%error, "a poll panicked"),
        }
    }

    fn apply_requests(&mut self, requests: &Requests, now: Now) {
        for poller in &mut self.pollers {
            let source = poller.source_name().clone();
            let focus = requests.focus.as_ref().filter(|key| key.source == source);
            poller.set_focus(focus.map(|key| &key.id), now);
            for key in requests.refresh.iter().filter(|key| key.source == source) {
                poller.refresh(&key.id, now);
            }
            if requests.refresh_all {
                poller.refresh_all(now);
            }
        }
    }

    fn row_count(&self) -> usize {
        self.sender.borrow().rows.len()
    }

    fn next_state_sync(&self) -> impl Future<Output = bool> + use<> {
        sync_state(Arc::clone(&self.state), STATE_SYNC_DELAY.for_rows(self.row_count()))
    }

    fn publish_due(&self) -> Option<Instant> {
        let rows = self.row_count();
        let delay = match self.pollers.iter().map(Poller::change_level).max()? {
            ChangeLevel::Focused => FOCUSED_PUBLISH_DELAY.for_rows(rows),
            ChangeLevel::Notable => NOTABLE_PUBLISH_DELAY.for_rows(rows),
            ChangeLevel::Routine => ROUTINE_PUBLISH_DELAY.for_rows(rows),
            ChangeLevel::Unchanged => UNCHANGED_PUBLISH_DELAY,
        };
        Some(self.published_at + delay)
    }

    fn publish(&mut self, now: Now) {
        let mut rows = Vec::with_capacity(self.row_count());
        let sources = self.pollers.iter_mut().map(|poller| poller.publish(&mut rows)).collect();
        for poller in &mut self.pollers {
            poller.fleet_rows = rows.len();
        }
        self.sender.send_replace(Arc::new(Snapshot { sources, rows, outstanding: self.state.outstanding() }));
        self.published_at = now.instant;
    }
}

/// After `delay`, saves the group history and reloads the journal. Returns whether the journal has changed.
async fn sync_state(state: Arc<State>, delay: Duration) -> bool {
    tokio::time::sleep(delay).await;
    let sync = move || {
        // Watching must work with a read-only state folder, so a failure is only logged.
        if let Err(error) = state.flush() {
            tracing::debug!(%error, "cannot save the group history");
        }
        state.refresh()
    };
    tokio::task::spawn_blocking(sync).await.unwrap_or_else(|error| {
        tracing::error!(%error, "cannot reload the journal");
        false
    })
}
