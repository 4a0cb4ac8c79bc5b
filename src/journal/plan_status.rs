//! The one place that derives a plan's state, the state of each of its groups, and what holds a group.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::index::{JournalIndex, Line};
use super::{BakeProgress, Error, GroupPlanState, Journal, OpenPlan, Origin, View};
use crate::fleet::{Hold, Resource, ResourceId, SourceName};
use crate::plan::{DeployOptions, DrivenBy, Gate, GateId, Goal, Intent, Outcome, PlanId, TargetChange};
use crate::text::Text;

/// Older plans are still found by their id, in the journal itself.
const MAX_ENDED_PLANS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PlanState {
    Running,
    Paused,
    Baking,
    AwaitingPromotion,
    Interrupted,
    Done,
    Failed,
    Stopped,
}

impl PlanState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Stopped)
    }
}

/// How far a plan has got with one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GroupState {
    Waiting,
    Started,
    Done,
    Failed,
}

/// A plan as `plans` and the console show it. A `carried` entry stores those that have ended, so fields are only added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanStatus {
    pub id: PlanId,
    pub title: Text,
    pub operator: Text,
    /// Where it runs, or last ran.
    #[serde(default)]
    pub origin: Origin,
    pub began_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub reason: Option<Text>,
    /// This is `None` if the plan's first entry is damaged.
    pub intent: Option<Intent>,
    pub deploy: DeployOptions,
    pub state: PlanState,
    /// Whether a rolltop process is running it now.
    pub has_process: bool,
    /// The last wave that has begun, from 1.
    pub wave: usize,
    pub waves: usize,
    /// The gate that it is at, or was at when it was interrupted.
    pub gate: Option<GateId>,
    pub bake: Option<BakeProgress>,
    /// Why it failed, or who stopped or paused it.
    pub message: Option<Text>,
    /// Each group in each wave, in plan order. A group with a canary is here twice.
    pub parts: Vec<GroupStatus>,
    /// For each group that it gave a new target, or may have: the target before the plan, and after. In plan order.
    /// A retry also has the changes of the unfinished plan that it continues.
    pub changes: Vec<TargetChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupStatus {
    pub source: SourceName,
    pub resource: Resource,
    pub wave: usize,
    pub is_canary: bool,
    pub state: GroupState,
    /// The reference that the operator asked for.
    pub to: Option<Text>,
    pub message: Option<Text>,
    /// The cloud is pacing its rollout now, so a pause does not stop it.
    pub is_cloud_paced: bool,
}

impl PlanStatus {
    pub fn is_rollback(&self) -> bool {
        matches!(self.intent, Some(Intent::Rollback(_)))
    }

    /// Whether `rollback --plan last` could mean it.
    pub fn can_be_rolled_back(&self) -> bool {
        !self.is_rollback() && !self.repoints().is_empty()
    }

    /// Returns the changes that a rollback of it reverts. A roll repoints nothing: where one records a change, it
    /// only went back from a rollout that had failed, or spelled the saved target another way.
    pub fn repoints(&self) -> &[TargetChange] {
        if matches!(self.intent, Some(Intent::Roll(_))) { &[] } else { &self.changes }
    }

    /// Returns the bake or hold that `promote` would end.
    pub fn promotable_gate(&self) -> Option<GateId> {
        self.gate.filter(|id| id.gate != Gate::Verify && !self.state.has_ended())
    }

    /// Returns each group once, in plan order. One whose canary is done has only started.
    pub fn groups(&self) -> Vec<GroupStatus> {
        let mut groups: IndexMap<&ResourceId, GroupStatus> = IndexMap::new();
        for part in &self.parts {
            let group = match (groups.get(&part.resource.id), part.state) {
                (Some(canary), GroupState::Waiting) if canary.state == GroupState::Done => {
                    GroupStatus { state: GroupState::Started, ..canary.clone() }
                }
                (Some(_), GroupState::Waiting) => continue,
                _ => part.clone(),
            };
            groups.insert(&part.resource.id, group);
        }
        groups.into_values().collect()
    }
}

impl OpenPlan {
    fn state(&self, has_process: bool) -> PlanState {
        let gate = self.deploy.schedule.progress.gate.map(|id| id.gate);
        match gate {
            _ if self.stop.is_some() => PlanState::Stopped,
            _ if has_process && self.deploy.paused_by.is_some() => PlanState::Paused,
            _ if self.is_held() => PlanState::AwaitingPromotion,
            Some(Gate::Bake) if has_process => PlanState::Baking,
            _ if has_process => PlanState::Running,
            _ if self.has_failed && self.remaining().next().is_none() => PlanState::Failed,
            _ => PlanState::Interrupted,
        }
    }

    /// Returns what this plan makes a group wait for.
    fn hold_on(&self, id: &ResourceId, has_process: bool) -> Option<Hold> {
        let hold = match self.state(has_process) {
            PlanState::Paused => Hold::Paused,
            PlanState::Baking => Hold::Baking,
            PlanState::AwaitingPromotion => Hold::AwaitingPromotion,
            PlanState::Running if !self.has_failed => Hold::Queued,
            _ => return None,
        };
        let has_group = |resources: &[Resource]| resources.iter().any(|resource| resource.id == *id);
        let mut parts = self.group_plans.iter().filter(|(stored, _)| has_group(&stored.resources));
        // Once a group's canary is done, the rest of it waits for its turn.
        let first = parts.next()?;
        let (stored, state) = match first {
            (_, GroupPlanState::Ended { outcome: Outcome::Done, .. }) => parts.next().unwrap_or(first),
            _ => first,
        };
        let is_waiting = matches!(state, GroupPlanState::Waiting) && stored.request.intent != Intent::Cancel;
        (hold != Hold::Queued || is_waiting).then_some(hold)
    }

    pub(super) fn status(&self, has_process: bool) -> PlanStatus {
        let (parts, schedule) = (self.parts(), &self.deploy.schedule);
        let failed = parts.iter().find(|part| part.state == GroupState::Failed);
        let stopped = self.stop.as_ref().map(|(by, _)| format!("stopped by {by}").into());
        let paused = self.deploy.paused_by.as_ref().filter(|_| has_process);
        PlanStatus {
            id: self.id.clone(),
            title: self.title.clone(),
            operator: self.operator.clone(),
            origin: self.origin.clone(),
            began_at: self.began_at,
            ended_at: None,
            reason: self.options.reason.clone(),
            intent: self
                .group_plans
                .first()
                .filter(|(stored, _)| !stored.request.changes.is_empty())
                .map(|(stored, _)| stored.request.intent.clone()),
            deploy: self.options.deploy.clone(),
            state: self.state(has_process),
            has_process,
            wave: schedule.progress.begun.max(1),
            waves: schedule.wave_count(),
            gate: schedule.progress.gate.filter(|_| !self.has_failed),
            bake: self.deploy.bake.filter(|_| has_process),
            message: stopped
                .or_else(|| failed?.message.clone())
                .or_else(|| schedule.progress.failure.clone())
                .or_else(|| Some(format!("paused by {}", paused?).into())),
            changes: self.target_changes(),
            parts,
        }
    }

    /// Returns the status that the plan keeps for good. `why` explains an end that its own process did not record.
    pub(super) fn final_status(&self, outcome: Outcome, why: Option<Text>, at: Timestamp) -> PlanStatus {
        let state = match outcome {
            Outcome::Done => PlanState::Done,
            Outcome::Stopped if self.state(false) != PlanState::Failed => PlanState::Stopped,
            _ => PlanState::Failed,
        };
        let mut status = self.status(false);
        for part in &mut status.parts {
            part.is_cloud_paced = false;
        }
        let message = status.message.take().or(why);
        PlanStatus { state, ended_at: Some(at), gate: None, message, ..status }
    }

    fn parts(&self) -> Vec<GroupStatus> {
        let (mut parts, schedule) = (Vec::new(), &self.deploy.schedule);
        for (index, (stored, progress)) in self.group_plans.iter().enumerate() {
            let unfinished =
                if self.deploy.started.contains(&index) { GroupState::Started } else { GroupState::Waiting };
            let (state, message) = match progress {
                GroupPlanState::Started(started) if started.has_failed && self.stop.is_none() => {
                    (GroupState::Failed, None)
                }
                GroupPlanState::Ended { outcome: Outcome::Done, .. } => (GroupState::Done, None),
                GroupPlanState::Ended { outcome: Outcome::Stopped, .. } => (unfinished, None),
                GroupPlanState::Ended { message, .. } => (GroupState::Failed, message.clone()),
                _ => (unfinished, None),
            };
            let is_cloud_paced = matches!(
                progress,
                GroupPlanState::Started(started) if started.driven_by == DrivenBy::Platform && started.writes > 0
            );
            parts.extend(stored.resources.iter().map(|resource| {
                let change = stored.request.changes.iter().find(|change| change.id == resource.id);
                GroupStatus {
                    source: stored.source.clone(),
                    resource: resource.clone(),
                    wave: schedule.wave_of(index),
                    is_canary: schedule.is_canary(index),
                    state,
                    to: change.and_then(|change| Some(change.to.as_ref()?.reference().clone())),
                    message: message.clone(),
                    is_cloud_paced,
                }
            }));
        }
        parts
    }

    /// A group can be given its target twice, by its canary and by the wave after it. A change that is inherited
    /// comes before the plan's own, so it says what the group had before.
    fn target_changes(&self) -> Vec<TargetChange> {
        let mut changes: IndexMap<&ResourceId, TargetChange> = IndexMap::new();
        for (index, (stored, _)) in self.group_plans.iter().enumerate() {
            let sent =
                self.deploy.target_changes.get(&index).into_iter().flat_map(|it| it.values()).flatten();
            for change in stored.inherited.iter().chain(sent) {
                changes.entry(&change.group).or_insert_with(|| change.clone()).to = change.to.clone();
            }
        }
        changes.into_values().collect()
    }
}

impl JournalIndex {
    /// Keeps the status of a plan that has ended. The newest that can be rolled back is never dropped.
    pub(super) fn keep_ended(&mut self, status: PlanStatus) {
        self.ended.push(Arc::new(status));
        if self.ended.len() > MAX_ENDED_PLANS {
            let last_deploy = self.ended.iter().rposition(|plan| plan.can_be_rolled_back());
            let dropped = self.ended.remove(usize::from(last_deploy == Some(0)));
            self.order.retain(|id| *id != dropped.id);
        }
    }
}

impl View {
    pub(super) fn plan_statuses(&self) -> Vec<Arc<PlanStatus>> {
        let open = self.index.plans.iter().map(|plan| plan.status(self.alive.contains_key(&plan.id)));
        let mut plans: Vec<_> = self.index.ended.iter().cloned().chain(open.map(Arc::new)).collect();
        // Machines that share a journal need not agree on the time.
        plans.sort_by_cached_key(|plan| self.index.order.iter().rev().position(|id| *id == plan.id));
        plans
    }

    /// A pause, a bake or a hold says more than a place in a queue.
    pub(super) fn hold_on(&self, id: &ResourceId) -> Option<Hold> {
        self.index.plans.iter().filter_map(|plan| plan.hold_on(id, self.alive.contains_key(&plan.id))).max()
    }
}

impl Journal {
    /// Returns the open plans and those that ended recently, newest first.
    pub fn plan_statuses(&self) -> Vec<Arc<PlanStatus>> {
        self.view.lock().plan_statuses()
    }

    /// Returns the goal of a group's canary, if that is done and its plan is awaiting promotion right after it.
    pub fn held_canary(&self, id: &ResourceId) -> Option<Goal> {
        let view = self.view.lock();
        let is_at_canary = |plan: &&OpenPlan| plan.is_held() && plan.deploy.schedule.progress.begun == 1;
        let parts = view.index.plans.iter().filter(is_at_canary).flat_map(|plan| &plan.group_plans);
        parts.flat_map(|(_, state)| state.canary_goals()).find(|goal| goal.group == *id).cloned()
    }

    /// Returns an open plan, or one that ended recently.
    pub fn plan_status(&self, id: &str) -> Option<Arc<PlanStatus>> {
        let view = self.view.lock();
        match view.index.plans.iter().find(|plan| *plan.id.text() == id) {
            Some(open) => Some(Arc::new(open.status(view.alive.contains_key(&open.id)))),
            None => view.index.ended.iter().find(|plan| *plan.id.text() == id).cloned(),
        }
    }

    /// Returns a plan of any age. For an old one, this reads the whole journal.
    pub fn find_plan(&self, id: &str) -> Result<Option<Arc<PlanStatus>>, Error> {
        if let Some(recent) = self.plan_status(id) {
            return Ok(Some(recent));
        }
        let mut index = JournalIndex::default();
        for entry in self.search(usize::MAX, |entry| *entry.plan.text() == id)?.entries {
            index.read(Line::JournalEntry(Box::new(entry)));
        }
        Ok(index.ended.into_iter().find(|plan| *plan.id.text() == id))
    }
}
