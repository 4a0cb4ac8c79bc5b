//! The state folder: the journal and the groups' histories, which together turn a read into a [`Row`].

use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use crate::fleet::{Group, GroupHistory, History, LocalRolloutState, ResourceId, Row, SourceName, Timing};
use crate::history::HistoryStore;
pub use crate::history::PhaseChange;
use crate::journal::{self, Alive, Hurry, Journal, Outstanding, Patience, SharedUpdate, Team};
use crate::plan::{GroupPlan, Plan, PlanId, SelectedBy};

/// Any number of rolltop processes may share one state folder.
///
/// Methods that touch the disk block, so async code calls them through [`State::on_disk`].
pub struct State {
    pub journal: Journal,
    histories: HistoryStore,
}

impl State {
    /// Reads nothing yet.
    pub fn at(folder: &Path) -> Self {
        Self { journal: Journal::at(folder), histories: HistoryStore::at(folder.join("memory.jsonl")) }
    }

    /// Like [`Self::at`], for a folder that is kept in step with a team's bucket.
    pub fn shared(folder: &Path, team: Team) -> Self {
        let Self { journal, histories } = Self::at(folder);
        Self { journal: journal.shared(team), histories: histories.shared() }
    }

    /// Runs disk work on a blocking thread, so that it delays neither polling nor the screen.
    pub async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, journal::Error> + Send + 'static,
    ) -> Result<T, journal::Error> {
        let state = Arc::clone(self);
        let joined = tokio::task::spawn_blocking(move || work(&state)).await;
        joined.map_err(|panic| self.journal.io_error(io::Error::other(panic)))?
    }

    /// Reads what this and other processes have recorded since the last call.
    pub fn catch_up(&self) -> Result<(), journal::Error> {
        if self.histories.refresh() {
            self.journal.mark_changed();
        }
        let Some(team) = self.journal.team() else { return self.journal.catch_up() };
        if team.is_first_use() {
            self.histories.share_all();
        }
        let caught_up = self.journal.catch_up();
        for (id, history) in team.take_changed_histories() {
            self.histories.merge(id, history);
            self.journal.mark_changed();
        }
        let unshared = self.histories.take_unshared().into_iter();
        team.offer_histories(unshared.map(|(id, base, new)| (id, SharedUpdate { base, new })));
        caught_up
    }

    /// Uploads what waits for the team's bucket, reads what is new there, and catches up.
    pub fn sync_with_team(&self, patience: Patience) -> Result<(), journal::Error> {
        if let Some(team) = self.journal.team() {
            self.catch_up()?;
            team.upload(patience);
        }
        self.catch_up()
    }

    /// While the returned value lives, nothing waits long for the team's bucket.
    pub fn hurry(&self) -> Option<Hurry> {
        self.journal.team().map(Team::hurry)
    }

    /// Uploads what the team has yet to get, before the process ends.
    pub fn close(&self) {
        let Some(team) = self.journal.team().filter(|team| team.is_in_use()) else { return };
        // A history that another machine changed first is merged, and then offered again.
        for _ in 0..2 {
            self.refresh();
            if !team.finish() {
                break;
            }
        }
        self.refresh();
    }

    /// Catches up, and returns whether anything has changed since the last call.
    pub fn refresh(&self) -> bool {
        if let Err(error) = self.catch_up() {
            // Watching works without the state folder, and a write reports the error itself.
            tracing::warn!(%error, "the journal could not be read");
        }
        self.journal.take_changed()
    }

    /// Catches up before a read or a plan. Both work without the state folder, so a failure is only logged.
    pub async fn load(self: &Arc<Self>) {
        let loaded = self.on_disk(|state| {
            if let Some(team) = state.journal.team().filter(|team| team.is_in_use()) {
                team.refresh(Patience::Usual);
            }
            state.catch_up()
        });
        if let Err(error) = loaded.await {
            tracing::warn!(%error, "continuing without the journal");
        }
    }

    /// Writes the histories that have changed.
    pub fn flush(&self) -> Result<(), journal::Error> {
        self.histories.flush().map_err(|cause| self.journal.io_error(cause))
    }

    /// Flushes the histories. Later reads can learn the same again, so a failure is only logged.
    pub async fn save_history(self: &Arc<Self>) {
        if let Err(error) = self.on_disk(Self::flush).await {
            tracing::warn!(%error, "the groups' histories could not be saved");
        }
    }

    pub fn outstanding(&self) -> Outstanding {
        self.journal.outstanding()
    }

    /// Returns the changes of phase that reads on this machine have shown from `since` on, oldest first.
    pub fn phase_changes(&self, since: Timestamp) -> io::Result<Vec<PhaseChange>> {
        self.histories.phase_changes(since)
    }

    pub fn update_history<T>(&self, id: &ResourceId, change: impl FnOnce(&mut GroupHistory) -> T) -> T {
        self.histories.update(id, change)
    }

    /// Records that a plan starts or resumes. Its locks last as long as the returned value.
    pub fn begin(&self, plan: &Plan) -> Result<Alive, journal::Error> {
        let alive = self.journal.begin(plan)?;
        if plan.selection == SelectedBy::Resumed {
            // The operator may have acknowledged the interruption, which must not hide a failure still to come.
            for id in plan.group_plans.iter().flat_map(GroupPlan::locks) {
                self.update_history(&id, |history| history.dismissed.retain(|seen| seen != plan.id.text()));
            }
        }
        Ok(alive)
    }

    /// Works out the phase of a group that was read at `now`, and updates its history.
    pub fn evaluate(&self, source: SourceName, group: Arc<Group>, timing: Timing, now: Timestamp) -> Row {
        let (id, plans) = (group.id.clone(), self.journal.plan_history(&group.id));
        let row = self.update_history(&id, |history| {
            history.plans = plans;
            Row::evaluate(source, group, history, timing, now)
        });
        self.histories.note_phase(&row);
        row
    }

    /// Evaluates a read that was just made, as if `plan` had finished pacing the group.
    pub fn evaluate_after(
        &self,
        plan: &PlanId,
        source: SourceName,
        group: Arc<Group>,
        timing: Timing,
    ) -> Row {
        let (id, mut plans) = (group.id.clone(), self.journal.plan_history(&group.id));
        if let Some(local) = &mut plans.local_rollout
            && local.plan == *plan.text()
            && local.state == LocalRolloutState::Pacing
        {
            local.state = LocalRolloutState::Completed;
        }
        let row = self.update_history(&id, |history| {
            history.plans = plans;
            Row::evaluate(source, group, history, timing, Timestamp::now())
        });
        self.histories.note_phase(&row);
        row
    }
}

impl History for State {
    fn get(&self, id: &ResourceId) -> GroupHistory {
        GroupHistory { plans: self.journal.plan_history(id), ..self.histories.get(id) }
    }

    fn was_unhealthy(&self, id: &ResourceId) -> bool {
        self.histories.was_unhealthy(id)
    }
}
