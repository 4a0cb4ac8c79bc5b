//! Leases, which stand for the file lock that shows a plan's process to be alive.
//!
//! No two clocks are ever compared. A holder times its own lease, from before it sent the renewal. Everyone else
//! compares two times that the store gave. If they misjudge, the holder still finds their record before its next write.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use uuid::Uuid;

use super::Team;
use super::log_state::{Plans, Run};
use super::record::{Item, LeaseChange, LeaseTerms, Record, RunId};
use super::replica::{Line, Replica};
use crate::fleet::elapsed;
use crate::jsonl::open_private;
use crate::plan::{GuardId, Intent, Plan, PlanId};

pub(super) const LEASE: Duration = Duration::from_secs(60);
/// A store gives its time in whole seconds, so no time scale makes a lease shorter.
const MIN_LEASE: Duration = Duration::from_secs(1);
const RENEWALS_IN_A_LEASE: u32 = 4;

/// A reading of both clocks, because the monotonic one stops while a laptop sleeps.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// What a plan does while the bucket cannot be reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutagePolicy {
    /// It sends nothing.
    Wait,
    /// A rollback, or a plan that overrides `team-unreachable`, goes on.
    Continue,
    /// A cancel goes on, and does not even wait to find out.
    Urgent,
}

/// A plan that this process is running.
pub struct OwnRun {
    pub id: RunId,
    pub plan: PlanId,
    pub policy: OutagePolicy,
    duration: Duration,
    state: Mutex<RunState>,
}

struct RunState {
    renewed: Moment,
    has_begun: bool,
    is_lost: bool,
    /// It has gone on through an outage, so a late renewal does not mean that it was suspended.
    is_exempt: bool,
}

/// Keeps a plan's lease renewed. Dropping it releases the lease.
pub struct HeldLease {
    team: Arc<Team>,
    run: Arc<OwnRun>,
    /// It shows this machine's other processes at once when this one has been killed.
    _lock: File,
}

/// Where the process of a run is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Here,
    Elsewhere,
    Gone,
}

impl OwnRun {
    pub fn has_begun(&self) -> bool {
        self.state.lock().has_begun
    }

    pub fn note_begun(&self) {
        self.state.lock().has_begun = true;
    }

    /// A lease that is lost stays lost.
    pub fn is_lost(&self) -> bool {
        let mut state = self.state.lock();
        state.is_lost |= self.policy == OutagePolicy::Wait && state.has_begun && self.is_overdue(&state);
        state.is_lost
    }

    pub fn may_send(&self) -> bool {
        !self.is_lost() && !self.is_overdue(&self.state.lock())
    }

    fn is_overdue(&self, state: &RunState) -> bool {
        !state.is_exempt && state.renewed.elapsed() >= self.duration
    }

    pub fn note_outage(&self) {
        self.state.lock().is_exempt |= self.policy != OutagePolicy::Wait;
    }

    /// Gives the lease up if the log shows that it has gone to another run, or has expired.
    pub fn check_against(&self, plans: &Plans) {
        let mut state = self.state.lock();
        let ours = plans.runs.get(&self.plan).filter(|run| run.id == self.id);
        let is_kept = ours.is_some_and(|run| run.renewed_at.is_some() || state.is_exempt);
        state.is_lost |= state.has_begun && !is_kept;
    }

    /// Returns how long it is until a renewal is due, unless the run needs none.
    pub fn renewal_due_in(&self) -> Option<Duration> {
        let is_active = self.has_begun() && !self.is_lost();
        is_active.then(|| {
            (self.duration / RENEWALS_IN_A_LEASE).saturating_sub(self.state.lock().renewed.elapsed())
        })
    }
}

impl Team {
    /// Prepares a run. The lease is taken by the plan's first entry.
    pub fn start_run(self: &Arc<Self>, plan: &Plan) -> io::Result<HeldLease> {
        let policy = match plan.intent {
            Intent::Cancel => OutagePolicy::Urgent,
            Intent::Rollback(_) => OutagePolicy::Continue,
            _ if plan.options.overrides.contains(&GuardId::TeamUnreachable) => OutagePolicy::Continue,
            _ => OutagePolicy::Wait,
        };
        let is_exempt = policy == OutagePolicy::Urgent;
        let state =
            Mutex::new(RunState { renewed: Moment::now(), has_begun: false, is_lost: false, is_exempt });
        let duration = self.scale.real(LEASE).max(MIN_LEASE);
        let run = Arc::new(OwnRun { id: Uuid::new_v4(), plan: plan.id.clone(), policy, duration, state });
        let lock = open_private(&self.lock_path(run.id), OpenOptions::new().write(true))?;
        lock.lock()?;
        self.runs.lock().push(Arc::clone(&run));
        Ok(HeldLease { team: Arc::clone(self), run, _lock: lock })
    }

    pub(super) fn own_runs(&self) -> Vec<Arc<OwnRun>> {
        self.runs.lock().clone()
    }

    pub(super) fn own_run(&self, plan: &PlanId) -> Option<Arc<OwnRun>> {
        self.runs.lock().iter().find(|run| run.plan == *plan).cloned()
    }

    pub(super) fn terms_of(&self, run: &OwnRun) -> LeaseTerms {
        LeaseTerms {
            millis: run.duration.as_millis().try_into().unwrap_or(u64::MAX),
            origin: self.origin.clone(),
        }
    }

    fn lock_path(&self, run: RunId) -> PathBuf {
        self.folder.join("running").join(run.to_string())
    }

    pub(super) fn presence(&self, run: &Run) -> Presence {
        let Some(renewed_at) = run.renewed_at else { return Presence::Gone };
        // A lease ages only while the bucket is read. An outage here says nothing about the holder.
        let has_lapsed =
            self.link.read_at().is_some_and(|now| elapsed(renewed_at, now) > run.terms.duration());
        match File::open(self.lock_path(run.id)).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => Presence::Here,
            Ok(Ok(())) => Presence::Gone,
            _ if has_lapsed => Presence::Gone,
            _ => Presence::Elsewhere,
        }
    }

    /// Every record renews its writer's leases, and expires those that have lapsed.
    pub(super) fn add_leases(&self, replica: &Replica, record: &mut Record) {
        let plans = &replica.contents.log.plans;
        let is_due = self.own_runs().iter().any(|run| run.renewal_due_in() == Some(Duration::ZERO));
        for own in self.own_runs().iter().filter(|own| own.has_begun()) {
            let is_queued = |item: &Item| item.run == Some(own.id) && item.lease.is_some();
            if !replica.contents.queued.iter().any(is_queued) {
                own.check_against(plans);
            }
            if !own.is_lost() && (is_due || !record.items.is_empty()) {
                record.renewed.push(own.id);
            }
        }
        let held = plans.runs.values().filter(|run| run.renewed_at.is_some());
        record.expired = held.filter(|run| self.presence(run) == Presence::Gone).map(|run| run.id).collect();
    }

    /// Records that a record of this process, which was sent at `sent_at`, is in the log.
    pub(super) fn note_leases(&self, record: &Record, sent_at: Moment) {
        for own in self.own_runs() {
            let is_taken = record.items.iter().any(|item| item.run == Some(own.id) && item.lease.is_some());
            if is_taken || record.renewed.contains(&own.id) {
                let mut state = own.state.lock();
                state.is_lost |= state.has_begun && own.is_overdue(&state);
                state.renewed = sent_at;
            }
        }
        for run in &record.expired {
            // There is a file only if the process was killed on this machine.
            let _ = fs::remove_file(self.lock_path(*run));
        }
    }
}

impl Drop for HeldLease {
    fn drop(&mut self) {
        let Self { team, run, .. } = self;
        team.runs.lock().retain(|other| other.id != run.id);
        if run.has_begun() {
            let release =
                Item { lease: Some(LeaseChange::Release), ..Item::new(run.plan.clone(), Some(run.id)) };
            let queued =
                team.replica.lock().lock().and_then(|it| it.append(vec![Line::Queued(Box::new(release))]));
            if let Err(error) = queued {
                tracing::warn!(%error, "the lease was not released, and is left to lapse");
                return;
            }
            team.request_sync();
        }
        let _ = fs::remove_file(team.lock_path(run.id));
    }
}
