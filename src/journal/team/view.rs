//! Fills the journal's view from the replica, so that every query answers for the whole team.

use std::collections::HashMap;
use std::sync::Arc;

use super::lease::{OutagePolicy, Presence};
use super::log_state::{Run, adopt};
use super::record::Raw;
use super::replica::Replica;
use super::{Patience, SyncError, Team, TeamStatus};
use crate::fleet::ResourceId;
use crate::journal::{Error, Holder, Journal, Process, View, liveness};
use crate::plan::PlanId;

/// The part of the view that only a team has.
#[derive(Default)]
pub struct SharedView {
    revision: u64,
    pub(super) runs: HashMap<PlanId, Run>,
    pub status: Option<TeamStatus>,
    /// Other machines' locks are only as last read, and must not block a plan that goes ahead without the bucket.
    ignores_remote_locks: bool,
}

impl View {
    /// Returns whether the plan's process is on another machine, whose locks do not count at the moment.
    pub(in crate::journal) fn is_ignored(&self, holder: &Holder) -> bool {
        self.shared.ignores_remote_locks && holder.process.is_remote
    }
}

impl Journal {
    pub fn team(&self) -> Option<&Arc<Team>> {
        self.team.as_ref()
    }

    pub fn team_status(&self) -> Option<TeamStatus> {
        self.view.lock().shared.status.clone()
    }

    /// Fails if the team's bucket cannot be reached. Finding no plan then does not show that there is none.
    pub fn check_team_is_read(&self) -> Result<(), Error> {
        let unreachable =
            |team: &Arc<Team>| Some(Error::TeamUnreachable { url: team.url.clone(), why: team.error()? });
        self.team.as_ref().and_then(unreachable).map_or(Ok(()), Err)
    }

    /// Returns the plans on other machines that hold any of `ids`, as the bucket was last read.
    pub fn remote_holders(&self, ids: &[ResourceId]) -> Vec<Holder> {
        self.view.lock().all_holders(ids).filter(|holder| holder.process.is_remote).collect()
    }

    /// Only the first call waits for the bucket. After that, a thread keeps the replica up to date.
    pub(in crate::journal) fn catch_up_shared(&self, team: &Arc<Team>) -> Result<(), Error> {
        team.wait_for_first_read();
        self.refresh_shared_view(team)
    }

    pub(super) fn refresh_shared_view(&self, team: &Team) -> Result<(), Error> {
        let mut replica = team.replica.lock();
        let caught_up = replica.catch_up();
        self.copy_to_view(team, &replica);
        caught_up.map_err(|cause| self.io_error(cause))
    }

    pub(super) fn copy_to_view(&self, team: &Team, replica: &Replica) {
        let (contents, own_runs) = (&replica.contents, team.own_runs());
        let is_outdated = self.view.lock().shared.revision != replica.revision;
        let plans = is_outdated.then(|| {
            let mut plans = contents.plans(team.bucket.now());
            own_runs.iter().for_each(|run| run.check_against(&plans));
            if contents.imported.is_none() {
                let mut follower = self.follower.lock();
                if follower.catch_up().is_ok() {
                    adopt(&mut plans.index, &follower.index);
                }
            }
            plans
        });
        let process_of = |id: &PlanId, run: Option<&Run>| match run.map(|run| team.presence(run)) {
            // A process here may have been started without the team.
            None => liveness::process_of(&self.folder, id),
            Some(Presence::Here) => Some(liveness::process_of(&self.folder, id).unwrap_or_default()),
            Some(Presence::Elsewhere) => Some(Process { is_remote: true, ..Process::default() }),
            Some(Presence::Gone) => None,
        };
        let open: Vec<_> = {
            let view = self.view.lock();
            let (index, runs) =
                plans.as_ref().map_or((&view.index, &view.shared.runs), |it| (&it.index, &it.runs));
            index.plans.iter().map(|plan| (plan.id.clone(), runs.get(&plan.id).cloned())).collect()
        };
        let alive =
            open.into_iter().filter_map(|(id, run)| Some((id.clone(), process_of(&id, run.as_ref())?)));
        let (alive, error) = (alive.collect(), team.error());
        let error = error.or_else(|| team.is_overdue().then(|| "it has not answered yet".into()));
        let ignores_remote_locks =
            error.is_some() && own_runs.iter().all(|run| run.policy != OutagePolicy::Wait);
        let status = Some(TeamStatus {
            url: team.url.clone(),
            error,
            unreadable: contents.log.unreadable,
            not_uploaded: contents.queued_entries(),
        });

        let mut view = self.view.lock();
        view.changed |= is_outdated || view.shared.status != status;
        view.set_alive(alive);
        (view.shared.status, view.shared.ignores_remote_locks) = (status, ignores_remote_locks);
        if let Some(plans) = plans {
            (view.index, view.shared.runs, view.shared.revision) =
                (plans.index, plans.runs, replica.revision);
        }
    }
}

impl Team {
    /// Returns the team's histories that have changed since the last call.
    pub fn take_changed_histories(&self) -> Vec<(ResourceId, Raw)> {
        let mut replica = self.replica.lock();
        let changed = std::mem::take(&mut replica.changed_histories).into_iter();
        changed
            .filter_map(|id| Some((id.clone(), replica.contents.log.histories.get(&id)?.clone())))
            .collect()
    }

    /// Whether this machine has yet to bring its own records to the team. It is true only until the bucket is used.
    pub fn is_first_use(&self) -> bool {
        if self.is_in_use() {
            return false;
        }
        let mut replica = self.replica.lock();
        replica.catch_up().is_ok() && replica.contents.imported.is_none()
    }

    /// For `doctor`: reads the log.
    pub fn check_read(self: &Arc<Self>) -> Result<(), SyncError> {
        self.refresh(Patience::Full);
        self.pull(&mut self.cursor.lock())
    }

    /// For `doctor`: proves that the store refuses to create an object twice.
    pub fn check_conditional_writes(&self) -> Result<(), SyncError> {
        self.probe()
    }
}
