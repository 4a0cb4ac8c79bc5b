//! The journal is the durable record of every plan and write. Locks, resumable plans and unrestored settings all
//! follow from it.
//!
//! Any number of rolltop processes may share one journal, through its folder or, with `team`, through a bucket.
//! Methods that touch the disk or the bucket block.

mod append;
mod deploy_record;
mod entry;
mod follower;
mod group_record;
mod index;
mod liveness;
mod messages;
mod open_plan;
mod origin;
mod outstanding;
mod plan_status;
mod retry;
mod rotation;
mod salvage;
mod tail;
mod team;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub use deploy_record::{BAKE_REPORTS, BakeProgress, DeployRecord};
pub use entry::{Event, JournalEntry, StepOutcome, StopCause, StoredGroupPlan};
use follower::{Changes, JournalFollower};
pub use group_record::{Deploy, GroupRecord, TargetRecord};
pub use index::PendingRestore;
pub use liveness::{Alive, Process};
pub use messages::Message;
pub use open_plan::{Damage, GroupPlanProgress, GroupPlanState, Holder, OpenPlan};
pub use origin::Origin;
pub use outstanding::{Outstanding, PlanSummary};
pub use plan_status::{GroupState, GroupStatus, PlanState, PlanStatus};
pub use salvage::unknown_source;
pub use tail::JournalTail;
pub use team::{Hurry, Patience, SharedUpdate, SyncError, Team, TeamStatus};

use crate::fleet::{PlanHistory, ResourceId};
use crate::plan::{GroupPlan, Intent, PlanId};
use crate::text::Text;

const FILE_NAME: &str = "journal.jsonl";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the journal at {} cannot be used: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{holder} is running {title} (plan {plan}); wait for it, or cancel it first")]
    Locked { plan: PlanId, title: Text, holder: Text },
    #[error("plan {plan} ({title}) is awaiting promotion; run `rolltop promote {plan}`, or cancel it first")]
    Held { plan: PlanId, title: Text },
    #[error("paused by {0}")]
    Paused(Text),
    #[error("stopped by {0}")]
    Stopped(Text),
    #[error("another rolltop process has resumed plan {0} meanwhile; see `rolltop plans {0}`")]
    NotResumable(PlanId),
    #[error("the team's bucket {url} cannot be used ({why})")]
    TeamUnreachable { url: Text, why: Text },
    #[error("the lease of plan {0} was not renewed in time, so nothing more was sent from here")]
    LeaseLost(PlanId),
}

pub struct Journal {
    folder: PathBuf,
    operator: Text,
    /// This lock is held during disk work, so that the work is done once and in order.
    follower: Mutex<JournalFollower>,
    /// This lock is never held during disk work, so that queries are always quick.
    view: Mutex<View>,
    team: Option<Arc<Team>>,
}

/// The copy of the journal's state that queries use, and the processes that are running its open plans.
#[derive(Default)]
struct View {
    index: index::JournalIndex,
    alive: HashMap<PlanId, Process>,
    /// Whether anything has changed since [`Journal::take_changed`] was last called.
    changed: bool,
    shared: team::SharedView,
}

/// A group of an unfinished plan that a later plan's write makes stale.
pub struct Superseded {
    pub plan: PlanId,
    pub group_index: usize,
    pub title: Text,
    /// The plan is a deploy in waves, so the write ends all of it.
    pub is_staged: bool,
}

impl Journal {
    /// Reads nothing yet.
    pub fn at(folder: &Path) -> Self {
        let user = ["USER", "USERNAME", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        Self {
            folder: folder.to_owned(),
            operator: user.filter(|user| !user.is_empty()).unwrap_or_else(unnamed_user).into(),
            follower: Mutex::new(JournalFollower::of(folder.join(FILE_NAME), folder)),
            view: Mutex::default(),
            team: None,
        }
    }

    /// Makes every append and every query cover the whole team.
    pub fn shared(self, team: Team) -> Self {
        Self { team: Some(Arc::new(team)), ..self }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    pub fn io_error(&self, cause: io::Error) -> Error {
        Error::Io { path: self.path(), cause }
    }

    /// Checks that an entry could be appended, without leaving a file behind.
    pub fn check_writable(&self) -> Result<(), Error> {
        let path = self.path();
        let opened = match path.ancestors().find(|nearest| nearest.exists()).unwrap_or(".".as_ref()) {
            nearest if nearest == path => std::fs::File::options().append(true).open(nearest),
            nearest => tempfile::tempfile_in(nearest),
        };
        opened.map_err(|cause| self.io_error(cause))?;
        Ok(())
    }

    /// Makes the next [`Journal::take_changed`] return true, so that the watcher evaluates its rows again.
    pub fn mark_changed(&self) {
        self.view.lock().changed = true;
    }

    /// Returns whether anything has changed since the last call.
    pub fn take_changed(&self) -> bool {
        std::mem::take(&mut self.view.lock().changed)
    }

    /// Reads what this and other processes have appended since the last call.
    pub fn catch_up(&self) -> Result<(), Error> {
        if let Some(team) = &self.team {
            return self.catch_up_shared(team);
        }
        let mut follower = self.follower.lock();
        let result = self.restart_if_moved(&follower.file).and_then(|()| self.update_view(&mut follower));
        result.map_err(|cause| self.io_error(cause))
    }

    /// Updates the index and the running processes together, so that a running plan never looks abandoned, even
    /// briefly.
    fn update_view(&self, follower: &mut JournalFollower) -> io::Result<()> {
        follower.catch_up()?;
        let alive = loop {
            let open = follower.index.plans.iter().map(|plan| &plan.id);
            let alive: HashMap<_, _> =
                open.filter_map(|id| Some((id.clone(), liveness::process_of(&self.folder, id)?))).collect();
            // A process that has gone may have recorded its plan's end since the read.
            if alive.len() == follower.index.plans.len() || follower.catch_up()? == 0 {
                break alive;
            }
        };
        let (index, lines) = match std::mem::replace(&mut follower.changes, Changes::Lines(Vec::new())) {
            Changes::Everything => (Some(follower.index.clone()), Vec::new()),
            Changes::Lines(lines) => (None, lines),
        };
        let mut view = self.view.lock();
        view.changed |= index.is_some() || !lines.is_empty();
        view.set_alive(alive);
        if let Some(index) = index {
            view.index = index;
        }
        for line in lines {
            view.index.read(line);
        }
        Ok(())
    }

    /// Returns the running plans that hold any of `ids`, in the order in which they started.
    pub fn holders(&self, ids: &[ResourceId]) -> Vec<Holder> {
        self.view.lock().holders(ids).collect()
    }

    /// Returns the running plans, each with its process.
    pub fn running(&self) -> Vec<Holder> {
        let view = self.view.lock();
        let holder = |plan: &OpenPlan| Some(plan.holder(&[], *view.alive.get(&plan.id)?));
        view.index.plans.iter().filter_map(holder).collect()
    }

    /// Returns the temporary changes that have not been restored.
    pub fn pending_restores(&self) -> Vec<PendingRestore> {
        self.view.lock().index.pending_restores.clone()
    }

    pub fn target_record(&self, id: &ResourceId) -> TargetRecord {
        self.view.lock().index.groups.get(id).map(|record| record.targets.clone()).unwrap_or_default()
    }

    /// Returns who has told the plan to stop, and why.
    pub fn stop_request(&self, plan: &PlanId) -> Option<(Text, StopCause)> {
        self.view.lock().index.plan(plan)?.stop.clone()
    }

    /// Returns the plans whose process ended before they were done.
    pub fn unfinished(&self) -> Vec<OpenPlan> {
        let view = self.view.lock();
        view.index.plans.iter().filter(|plan| view.is_unfinished(plan)).cloned().collect()
    }

    /// Returns the groups of other unfinished plans that a write of `group_plan` makes stale. If one were resumed
    /// after that write, it might undo a rollback or replace members a second time.
    pub fn superseded_by(&self, plan: &PlanId, group_plan: &GroupPlan) -> Vec<Superseded> {
        if group_plan.request.intent == Intent::Restore {
            return Vec::new();
        }
        let view = self.view.lock();
        let others = view.index.plans.iter().filter(|other| other.id != *plan && view.is_unfinished(other));
        // A held plan is a holder, and so is stopped or waited for.
        let stale = others.filter(|other| !other.is_held()).flat_map(|other| {
            other.overlaps_with(group_plan).map(|(group_index, left)| Superseded {
                is_staged: other.deploy.schedule.is_staged(),
                plan: other.id.clone(),
                group_index,
                title: left.title(),
            })
        });
        stale.collect()
    }

    pub fn outstanding(&self) -> Outstanding {
        Outstanding::of(&self.view.lock())
    }

    /// Returns what plans have done to a group, including those that are still open.
    pub fn plan_history(&self, id: &ResourceId) -> PlanHistory {
        let view = self.view.lock();
        let record = view.index.groups.get(id).cloned().unwrap_or_default();
        let open =
            view.index.plans.iter().filter_map(|plan| plan.rollout_on(id, view.alive.get(&plan.id).copied()));
        PlanHistory {
            local_rollout: record
                .local_rollout
                .into_iter()
                .chain(open)
                .max_by_key(|rollout| rollout.at)
                .map(Box::new),
            rolled_back_from: record.targets.rolled_back_from,
            rolled_back_to: record.targets.rolled_back_to.map(Box::new),
            hold: view.hold_on(id),
        }
    }
}

impl View {
    fn set_alive(&mut self, alive: HashMap<PlanId, Process>) {
        let is_as_before = |(id, now): (&PlanId, &Process)| {
            self.alive.get(id).is_some_and(|before| before.is_suspended() == now.is_suspended())
        };
        self.changed |= self.alive.len() != alive.len() || !alive.iter().all(is_as_before);
        self.alive = alive;
    }

    fn holders<'a>(&'a self, ids: &'a [ResourceId]) -> impl Iterator<Item = Holder> + 'a {
        self.all_holders(ids).filter(|holder| !self.is_ignored(holder))
    }

    fn all_holders<'a>(&'a self, ids: &'a [ResourceId]) -> impl Iterator<Item = Holder> + 'a {
        self.index.plans.iter().filter_map(|plan| {
            let process = self.alive.get(&plan.id).copied().or(plan.is_held().then(Process::default))?;
            plan.holds_any(ids).then(|| plan.holder(ids, process))
        })
    }

    /// A plan with no group left counts too, since it still has to be proven and reported.
    fn is_unfinished(&self, plan: &OpenPlan) -> bool {
        !self.alive.contains_key(&plan.id) && plan.stop.is_none()
    }
}

fn unnamed_user() -> String {
    #[cfg(unix)]
    return format!("uid {}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    "an unnamed user".into()
}
