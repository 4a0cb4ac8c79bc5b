//! What the entries of an open plan say of its waves, its gates, and the messages that it was sent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Event, GroupPlanState, OpenPlan, StepOutcome};
use crate::fleet::elapsed;
use crate::plan::{GateOutcome, Goal, Schedule, TargetChange, Wave};
use crate::text::Text;

/// A bake journals its progress this many times.
pub const BAKE_REPORTS: u32 = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeployRecord {
    pub schedule: Schedule,
    pub bake: Option<BakeProgress>,
    /// Who has paused the plan, until someone resumes it.
    pub paused_by: Option<Text>,
    /// Who has asked to end the present gate, until the plan's process ends it.
    pub promoted_by: Option<Text>,
    /// The indices of the groups that have started.
    pub(super) started: BTreeSet<usize>,
    /// The target changes that were sent and not rejected, by the index of the group and of the step.
    pub(super) target_changes: BTreeMap<usize, BTreeMap<usize, Vec<TargetChange>>>,
}

/// How much of a bake was left when its process last said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BakeProgress {
    pub total: Duration,
    pub left: Duration,
    /// `left` on the wall clock, which differs under a time scale.
    real_left: Duration,
    at: Timestamp,
}

impl BakeProgress {
    /// Estimates what is left now, for a countdown. It never runs past the next report, so it stands still while
    /// reads fail, and a wrong clock cannot put it far out.
    pub fn left_at(&self, now: Timestamp) -> Duration {
        let share = elapsed(self.at, now).as_secs_f64() / self.real_left.as_secs_f64();
        let passed = Duration::try_from_secs_f64(share * self.left.as_secs_f64()).unwrap_or_default();
        self.left.saturating_sub(passed.min(self.total / BAKE_REPORTS))
    }
}

impl DeployRecord {
    pub(super) fn new(waves: Vec<Wave>) -> Self {
        Self { schedule: Schedule { waves, ..Schedule::default() }, ..Self::default() }
    }
}

impl OpenPlan {
    /// Whether it waits for `promote`. It then keeps its groups, with or without a process.
    pub fn is_held(&self) -> bool {
        self.deploy.schedule.is_at_hold() && self.stop.is_none() && !self.has_failed
    }

    /// The goals of the canaries that are done, and whose groups have gone no further.
    pub(super) fn unwidened_canaries(&self) -> Vec<Goal> {
        let widened: Vec<_> = self
            .deploy
            .started
            .iter()
            .filter_map(|index| self.deploy.schedule.canary_before(*index))
            .collect();
        let parts = self.group_plans.iter().enumerate().filter(|(index, _)| !widened.contains(index));
        parts.flat_map(|(_, (_, state))| state.canary_goals()).cloned().collect()
    }

    /// Replays what an entry means for the deploy as a whole.
    pub(super) fn update_deploy(&mut self, event: &Event, operator: &Text, at: Timestamp) {
        let deploy = &mut self.deploy;
        let progress = &mut deploy.schedule.progress;
        match event {
            Event::WaveStarted { wave, .. } => progress.begun = *wave,
            Event::GateStarted { id } => (progress.gate, deploy.bake) = (Some(*id), None),
            Event::BakeProgress { left, real_left, .. } => {
                let total = self.options.deploy.bake.unwrap_or(*left);
                deploy.bake = Some(BakeProgress { total, left: *left, real_left: *real_left, at });
            }
            Event::GateEnded { id, outcome, message } => {
                (progress.gate, deploy.bake, deploy.promoted_by) = (None, None, None);
                if *outcome == GateOutcome::Failed {
                    (progress.failure, self.has_failed) = (Some(message.clone().unwrap_or_default()), true);
                } else {
                    progress.passed = Some(*id);
                }
            }
            Event::PauseRequested { .. } => deploy.paused_by = Some(operator.clone()),
            Event::ResumeRequested { .. } => deploy.paused_by = None,
            Event::PromoteRequested { id, .. } if progress.gate == Some(*id) => {
                deploy.promoted_by = Some(operator.clone());
            }
            // Those messages were for the process that has gone.
            Event::Resumed { .. } => (deploy.paused_by, deploy.promoted_by, deploy.bake) = (None, None, None),
            Event::GroupStarted { group_index, .. } => {
                deploy.started.insert(*group_index);
            }
            Event::Sending { group_index, step, .. } | Event::Answered { group_index, step, .. } => {
                if let Some((_, GroupPlanState::Started(started))) = self.group_plans.get(*group_index)
                    && let Some(sent) = started.steps.get(*step).filter(|it| !it.target_changes.is_empty())
                {
                    let by_step = deploy.target_changes.entry(*group_index).or_default();
                    by_step.insert(*step, sent.target_changes.clone());
                }
            }
            Event::StepEnded { group_index, step, outcome: StepOutcome::Rejected, .. } => {
                if let Some(by_step) = deploy.target_changes.get_mut(group_index) {
                    by_step.remove(step);
                }
            }
            _ => {}
        }
    }
}
