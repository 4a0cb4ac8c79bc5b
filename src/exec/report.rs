//! The progress updates and the final report of a running plan.

use std::time::Duration;

use serde::Serialize;

use super::abort::Abort;
use crate::fleet::{Resource, Unverified};
use crate::plan::{GateId, GateOutcome, Goal, GroupPlan, GuardId, Hint, Outcome, PlanId, Step};
use crate::text::Text;

/// `position` is a position in the plan's `group_plans`, and `step` is a position in that group's steps.
#[derive(Clone, Debug)]
pub enum Update {
    /// The group is queued, or paused until the operator signs in. This lasts until its next update.
    Waiting {
        position: usize,
        why: Text,
    },
    /// The group has started. These steps were planned just now, and replace those that were shown.
    GroupStarted {
        position: usize,
        steps: Vec<Step>,
    },
    Step {
        position: usize,
        step: usize,
        state: StepState,
        note: Option<Text>,
    },
    /// Something that the operator should know, such as a field that changed unasked.
    Warning {
        position: usize,
        text: Text,
    },
    GroupEnded {
        position: usize,
        report: GroupReport,
    },
    Deploy(DeployUpdate),
    Finished(Report),
}

/// A change of the plan as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeployUpdate {
    WaveStarted {
        wave: usize,
        title: Text,
    },
    GateStarted(GateId),
    Baking {
        wave: usize,
        left: Duration,
    },
    /// A line that the verify command printed.
    Output(Text),
    GateEnded(GateId, GateOutcome),
    Paused {
        by: Text,
    },
    Resumed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepState {
    Running,
    Done,
    Skipped,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct GroupReport {
    #[serde(rename = "subjects")]
    pub resources: Vec<Resource>,
    pub outcome: Outcome,
    /// The plan's final report fills in these two.
    pub wave: usize,
    #[serde(rename = "canary")]
    pub is_canary: bool,
    /// The guard that refused, if one did. `changed` means that a new plan may be worth offering.
    pub guard: Option<GuardId>,
    #[serde(skip)]
    pub hint: Option<Hint>,
    pub message: Option<Text>,
    pub warnings: Vec<Text>,
    /// What the cloud did not let the proof of a finished roll confirm.
    pub unverified: Vec<Unverified>,
    /// What was proven, and must still hold when the plan ends.
    #[serde(skip)]
    pub goals: Vec<Goal>,
}

impl GroupReport {
    pub fn new(resources: Vec<Resource>, outcome: Outcome) -> Self {
        let (warnings, unverified, goals) = Default::default();
        Self {
            resources,
            outcome,
            wave: 1,
            is_canary: false,
            guard: None,
            hint: None,
            message: None,
            warnings,
            unverified,
            goals,
        }
    }

    pub(super) fn of(group_plan: &GroupPlan, outcome: Outcome) -> Self {
        Self::new(group_plan.proposal.resources.clone(), outcome)
    }

    pub(super) fn aborted(group_plan: &GroupPlan, abort: Abort) -> Self {
        Self {
            guard: abort.guard,
            hint: abort.hint,
            message: Some(abort.message),
            ..Self::of(group_plan, abort.outcome)
        }
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    pub plan: PlanId,
    /// One for each of the plan's `group_plans`, and then one for each of its `earlier` ones.
    pub group_plans: Vec<GroupReport>,
    pub left_alone: Vec<Resource>,
    /// Whether any write had, or may have had, an effect.
    pub wrote: bool,
    /// Whether `resume` can continue it.
    pub resumable: bool,
    /// Nothing was sent because the journal cannot be written. A cancel may be tried again without it.
    pub journal_failed: bool,
    /// It is a resumed plan in which a group had already failed.
    pub has_failed_before: bool,
    pub deploy: DeployReport,
}

/// How a run ended, beyond what the reports of its groups say.
#[derive(Clone, Debug, Default)]
pub struct DeployReport {
    /// What ended it outside any one group, such as a gate that failed, and why.
    pub ended_by: Option<(Outcome, Text)>,
    /// The wave after which the plan is left awaiting promotion.
    pub held_after: Option<usize>,
    /// This run continued a deploy in waves, so a refusal has stopped it part way.
    pub was_under_way: bool,
    /// For a deploy that ended badly, the arguments of the `rolltop` command that would undo it.
    pub rollback: Option<Vec<Text>>,
    /// For a rollback of a whole plan, that plan.
    pub undid: Option<PlanId>,
}

/// How a run went, which decides the exit code. Across several groups, the first in this order wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Interrupted,
    Failed,
    #[serde(rename = "trouble")]
    RolloutFailed,
    TimedOut,
    /// A guard refused, and nothing was written.
    Refused,
    Done,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        let verdict = |outcome| match outcome {
            Outcome::Done | Outcome::NotStarted => Verdict::Done,
            Outcome::Interrupted => Verdict::Interrupted,
            Outcome::Failed | Outcome::Unfinished => Verdict::Failed,
            Outcome::Refused if !self.wrote && !self.has_failed_before && !self.deploy.was_under_way => {
                Verdict::Refused
            }
            Outcome::Refused | Outcome::RolloutFailed | Outcome::Stopped => Verdict::RolloutFailed,
            Outcome::TimedOut => Verdict::TimedOut,
        };
        let outcomes = self.group_plans.iter().map(|group| group.outcome);
        outcomes
            .chain(self.deploy.ended_by.iter().map(|(outcome, _)| *outcome))
            .map(verdict)
            .min()
            .unwrap_or(Verdict::Done)
    }
}
