//! A plan that has not ended, and how far each of its groups has got.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DeployRecord, Error, Origin, Process, StopCause, StoredGroupPlan, TargetRecord};
use crate::fleet::{Batch, LocalRollout, LocalRolloutState, Resource, ResourceId};
use crate::plan::{
    DrivenBy, EndedGroupPlan, Goal, GroupPlan, GuardId, Intent, Outcome, Plan, PlanId, Resumption,
    RunOptions, Step,
};
use crate::text::Text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPlan {
    pub id: PlanId,
    pub title: Text,
    pub operator: Text,
    /// Where it runs, or last ran.
    pub origin: Origin,
    pub began_at: Timestamp,
    pub options: RunOptions,
    #[serde(rename = "turns")]
    pub group_plans: Vec<(StoredGroupPlan, GroupPlanState)>,
    pub stop: Option<(Text, StopCause)>,
    /// The first failure stops the rest, and a crash must not undo that.
    pub(super) has_failed: bool,
    /// This is set if an entry that resuming needs could not be read.
    pub damage: Option<Damage>,
    pub deploy: DeployRecord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    /// The number of the damaged line. It is `None` if the entry is missing altogether.
    pub line: Option<u64>,
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line} of the journal is damaged"),
            None => f.write_str("one of its entries is missing from the journal"),
        }
    }
}

/// A running plan that holds some groups.
#[derive(Clone, Debug)]
pub struct Holder {
    pub id: PlanId,
    pub title: Text,
    pub operator: Text,
    pub origin: Origin,
    /// A plan that awaits promotion keeps its groups even when it has no process.
    pub process: Process,
    pub is_held: bool,
    pub is_told_to_stop: bool,
    /// Whether it has a write to those groups in flight.
    pub is_sending: bool,
}

impl Holder {
    pub fn lock_error(&self) -> Error {
        if self.is_held {
            let by = self
                .origin
                .machine
                .as_ref()
                .map(|_| format!(", by {}", self.origin.describe(&self.operator)));
            let title = format!("{}{}", self.title, by.unwrap_or_default()).into();
            return Error::Held { plan: self.id.clone(), title };
        }
        let holder = match self.process {
            process if process.is_suspended() => {
                format!("{} ({process}, which is suspended)", self.operator).into()
            }
            _ => self.origin.describe(&self.operator),
        };
        Error::Locked { plan: self.id.clone(), title: self.title.clone(), holder }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GroupPlanState {
    Waiting,
    Started(GroupPlanProgress),
    Ended {
        outcome: Outcome,
        message: Option<Text>,
        goals: Vec<Goal>,
    },
    /// Another plan took it over, or the plan was discarded.
    Abandoned,
}

impl GroupPlanState {
    /// The goals of its canaries, if it is done.
    pub(super) fn canary_goals(&self) -> impl Iterator<Item = &Goal> {
        let goals =
            if let Self::Ended { outcome: Outcome::Done, goals, .. } = self { goals.as_slice() } else { &[] };
        goals.iter().filter(|goal| goal.is_canary())
    }
}

/// The journalled steps of a group that has started, and how far they have got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupPlanProgress {
    #[serde(rename = "pace")]
    pub driven_by: DrivenBy,
    pub steps: Vec<Step>,
    pub waived: Vec<GuardId>,
    pub drift: Vec<Text>,
    pub goals: Vec<Goal>,
    /// The index of the first step that is not known to be done.
    pub next: usize,
    /// What is known of that step's write.
    pub(super) write: WriteState,
    /// The groups that this write changes.
    pub changes: Vec<ResourceId>,
    /// The groups' records from before that write, which are restored if the cloud rejects it.
    pub(super) records_before: Vec<(ResourceId, TargetRecord)>,
    /// How many writes had, or may have had, an effect.
    pub(super) writes: u32,
    pub(super) batch: Option<Batch>,
    pub(super) has_failed: bool,
    /// When its last write was sent, or its last step ended.
    #[serde(rename = "moved_at")]
    pub progressed_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteState {
    #[default]
    NotSent,
    /// It is in flight now, if the plan's process is alive.
    InFlight,
    /// The cloud answered with a success, but the step has not ended.
    Accepted,
    /// The answer was an error or was lost, so the write may or may not have been made.
    Uncertain,
}

impl GroupPlanProgress {
    /// Whether the next step's write was sent, or may have been.
    pub fn is_in_doubt(&self) -> bool {
        self.write != WriteState::NotSent
    }

    pub fn was_accepted(&self) -> bool {
        self.write == WriteState::Accepted
    }

    pub fn resumption(&self) -> Resumption {
        Resumption { step: self.next, in_doubt: self.is_in_doubt() }
    }

    pub(super) fn disrupted(&self) -> Vec<ResourceId> {
        let mut groups: Vec<_> =
            self.steps.iter().flat_map(|s| &s.disrupts).map(|d| d.group().clone()).collect();
        groups.sort();
        groups.dedup();
        groups
    }

    pub(super) fn is_pacing(&self) -> bool {
        self.driven_by == DrivenBy::Rolltop && self.writes > 0
    }
}

impl StoredGroupPlan {
    fn locks_any(&self, ids: &[ResourceId]) -> bool {
        self.locks.iter().any(|lock| ids.contains(lock))
    }

    /// Whether either plan changes a group that the other locks. Two node groups of one cluster only share a lock,
    /// and do not overlap.
    pub(super) fn overlaps(&self, other: &GroupPlan) -> bool {
        let held = other.locks();
        other.request.changes.iter().any(|change| self.locks.contains(&change.id))
            || self.request.changes.iter().any(|change| held.contains(&change.id))
    }

    pub fn title(&self) -> Text {
        Resource::title(&self.resources)
    }
}

impl OpenPlan {
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// A deploy in waves keeps the groups that it has finished, since it still depends on their health.
    pub fn holds_any(&self, ids: &[ResourceId]) -> bool {
        let mut open = self.group_plans.iter().filter(|(_, state)| match state {
            GroupPlanState::Waiting | GroupPlanState::Started(_) => true,
            GroupPlanState::Ended { .. } => self.deploy.schedule.is_staged(),
            GroupPlanState::Abandoned => false,
        });
        open.any(|(group_plan, _)| group_plan.request.intent != Intent::Cancel && group_plan.locks_any(ids))
    }

    /// Returns the groups that resuming would continue with, by their index.
    pub fn remaining(&self) -> impl Iterator<Item = (usize, &StoredGroupPlan, &GroupPlanState)> {
        let group_plans = self
            .group_plans
            .iter()
            .enumerate()
            .map(|(index, (group_plan, state))| (index, group_plan, state));
        group_plans.filter(|(_, group_plan, state)| match state {
            GroupPlanState::Waiting => !self.has_failed || group_plan.request.intent == Intent::Cancel,
            GroupPlanState::Started(progress) => !progress.has_failed,
            GroupPlanState::Ended { .. } | GroupPlanState::Abandoned => false,
        })
    }

    /// Returns the groups that resuming would not continue with, but must report.
    pub fn earlier(&self) -> Vec<EndedGroupPlan> {
        let ended = self.group_plans.iter().enumerate().filter_map(|(index, (group_plan, state))| {
            let (outcome, message, goals) = match state {
                GroupPlanState::Ended { outcome, message, goals } => {
                    (*outcome, message.clone(), goals.clone())
                }
                GroupPlanState::Started(progress) if progress.has_failed => (
                    Outcome::RolloutFailed,
                    Some(format!("a step failed; see `rolltop journal {}`", self.id).into()),
                    Vec::new(),
                ),
                GroupPlanState::Waiting if self.has_failed && group_plan.request.intent != Intent::Cancel => {
                    (Outcome::NotStarted, None, Vec::new())
                }
                GroupPlanState::Waiting | GroupPlanState::Started(_) | GroupPlanState::Abandoned => {
                    return None;
                }
            };
            let (source, resources) = (group_plan.source.clone(), group_plan.resources.clone());
            Some(EndedGroupPlan { index, source, resources, outcome, message, goals })
        });
        ended.collect()
    }

    /// Returns the groups of this plan that a write of `other` would make stale, by their index.
    pub(super) fn overlaps_with<'a>(
        &'a self,
        other: &'a GroupPlan,
    ) -> impl Iterator<Item = (usize, &'a StoredGroupPlan)> {
        let remaining: Vec<_> = self.remaining().map(|(index, ..)| index).collect();
        let is_staged = self.deploy.schedule.is_staged();
        let stored = self.group_plans.iter().map(|(stored, _)| stored).enumerate();
        let stale =
            stored.filter(move |(index, it)| (is_staged || remaining.contains(index)) && it.overlaps(other));
        // One is enough to end a deploy in waves.
        stale.take(if is_staged { 1 } else { usize::MAX })
    }

    /// Whether `plan` continues from exactly where this stands. It does not if another process has resumed it since
    /// `plan` was made.
    pub(super) fn is_continued_by(&self, Plan { group_plans, schedule, .. }: &Plan) -> bool {
        let positions = self.remaining().map(|(index, _, state)| match state {
            GroupPlanState::Started(progress) => (index, Some(progress.resumption())),
            _ => (index, None),
        });
        self.stop.is_none()
            && self.deploy.schedule.progress == schedule.progress
            && positions.eq(group_plans.iter().map(|group_plan| (group_plan.index, group_plan.resumption)))
    }

    /// Whether it has a write to any of `ids` in flight.
    fn is_sending_to(&self, ids: &[ResourceId]) -> bool {
        let mut ours = self.group_plans.iter().filter(|(group_plan, _)| group_plan.locks_any(ids));
        ours.any(|(_, state)| {
            matches!(state, GroupPlanState::Started(GroupPlanProgress { write: WriteState::InFlight, .. }))
        })
    }

    pub(super) fn holder(&self, ids: &[ResourceId], process: Process) -> Holder {
        Holder {
            id: self.id.clone(),
            title: self.title.clone(),
            operator: self.operator.clone(),
            origin: self.origin.clone(),
            process,
            is_held: self.is_held(),
            is_told_to_stop: self.stop.is_some(),
            is_sending: self.is_sending_to(ids),
        }
    }

    pub(super) fn is_sending(&self) -> bool {
        self.group_plans.iter().any(|(_, state)| {
            matches!(state, GroupPlanState::Started(GroupPlanProgress { write: WriteState::InFlight, .. }))
        })
    }

    /// Returns the paced roll that this plan has under way on a group.
    pub(super) fn rollout_on(&self, group: &ResourceId, process: Option<Process>) -> Option<LocalRollout> {
        let progress = self.group_plans.iter().find_map(|(group_plan, state)| match state {
            GroupPlanState::Started(progress) if progress.is_pacing() && group_plan.locks.contains(group) => {
                Some(progress)
            }
            _ => None,
        })?;
        let (state, message) = match &self.stop {
            Some((by, _)) => (LocalRolloutState::Halted, Some(format!("stopped by {by}"))),
            None if process.is_some() => (LocalRolloutState::Pacing, None),
            None if progress.has_failed => (LocalRolloutState::Failed, None),
            None if let Some(damage) = self.damage => {
                (LocalRolloutState::Halted, Some(format!("plan {} stopped part way, and {damage}", self.id)))
            }
            None => (
                LocalRolloutState::Halted,
                Some(format!("rolltop stopped part way; `rolltop resume {}` continues it", self.id)),
            ),
        };
        let rollout = self.local_rollout(state, progress, progress.progressed_at?, message.map(Into::into));
        let silent_for = process.map(|process| process.silent_for).unwrap_or_default();
        // If the steps were lost to a damaged line, the plan may have been rolling any of its groups.
        (progress.steps.is_empty() || progress.disrupted().contains(group))
            .then_some(LocalRollout { silent_for, ..rollout })
    }

    pub(super) fn local_rollout(
        &self,
        state: LocalRolloutState,
        progress: &GroupPlanProgress,
        at: Timestamp,
        message: Option<Text>,
    ) -> LocalRollout {
        LocalRollout {
            plan: self.id.text().clone(),
            state,
            at,
            batch: progress.batch,
            operator: self.operator.clone(),
            message,
            silent_for: Duration::ZERO,
        }
    }
}
