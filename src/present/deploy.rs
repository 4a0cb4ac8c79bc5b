//! Describes a deploy in progress: a line for each change of wave or gate, and a plan's state.

use std::time::Duration;

use jiff::Timestamp;

use super::plan::wave_name;
use super::{Styled, Tone};
use crate::exec::DeployUpdate;
use crate::journal::{GroupState, PlanState, PlanStatus};
use crate::plan::{Gate, GateId, GateOutcome, Plan, exact_duration};

impl From<PlanState> for Tone {
    fn from(state: PlanState) -> Self {
        match state {
            PlanState::Running | PlanState::Baking => Self::Busy,
            PlanState::Paused
            | PlanState::AwaitingPromotion
            | PlanState::Interrupted
            | PlanState::Stopped => Self::Warning,
            PlanState::Done => Self::Good,
            PlanState::Failed => Self::Bad,
        }
    }
}

impl From<GroupState> for Tone {
    fn from(state: GroupState) -> Self {
        match state {
            GroupState::Waiting => Self::Faint,
            GroupState::Started => Self::Busy,
            GroupState::Done => Self::Good,
            GroupState::Failed => Self::Bad,
        }
    }
}

pub fn log_line(plan: &Plan, update: &DeployUpdate) -> Styled {
    let (options, id) = (&plan.options.deploy, &plan.id);
    let (tone, wave, text) = match update {
        DeployUpdate::Output(line) => return Tone::Plain.text(line),
        DeployUpdate::Paused { by } => {
            return Tone::Warning.text(format!("paused by {by}; to continue, run: rolltop resume {id}"));
        }
        DeployUpdate::Resumed => return Tone::Plain.text("resumed"),
        DeployUpdate::WaveStarted { wave, title } => (Tone::Strong, wave, format!("starting {title}")),
        DeployUpdate::Baking { wave, left } => {
            (Tone::Plain, wave, format!("baking, {} left", time_left(*left)))
        }
        DeployUpdate::GateStarted(GateId { wave, gate }) => {
            let text = match (gate, &options.verify) {
                (Gate::Bake, _) => format!("baking for {}", exact_duration(options.bake.unwrap_or_default())),
                (Gate::Verify, Some(command)) => format!("verifying: {command}"),
                _ => format!("awaiting promotion; to continue, run: rolltop promote {id}"),
            };
            (Tone::Plain, wave, text)
        }
        DeployUpdate::GateEnded(GateId { wave, gate }, outcome) => match outcome {
            GateOutcome::Passed => (Tone::Good, wave, format!("{gate} passed")),
            GateOutcome::Promoted => (Tone::Good, wave, format!("{gate} ended by promote")),
            GateOutcome::Failed => (Tone::Bad, wave, format!("{gate} failed")),
        },
    };
    tone.text(format!("{}: {text}", wave_name(plan, *wave)))
}

/// Rounds up to a whole second, so that a bake which is still going never shows `0s`.
pub fn time_left(left: Duration) -> String {
    exact_duration(Duration::from_secs(left.as_secs().saturating_add(u64::from(left.subsec_nanos() > 0))))
}

/// What a plan is waiting for, or why it ended as it did.
pub fn detail(plan: &PlanStatus, now: Timestamp) -> Option<String> {
    match (plan.state, plan.bake, plan.gate) {
        (PlanState::Baking, Some(bake), _) => {
            Some(format!("{} of {} left", time_left(bake.left_at(now)), exact_duration(bake.total)))
        }
        (PlanState::Running, _, Some(GateId { gate: Gate::Verify, .. })) => Some("verifying".into()),
        _ => plan.message.as_ref().map(ToString::to_string),
    }
}

/// The command that an operator most likely wants next.
pub fn next_command(plan: &PlanStatus) -> Option<String> {
    let command = match plan.state {
        PlanState::Paused | PlanState::Interrupted => "resume",
        PlanState::Baking | PlanState::AwaitingPromotion => "promote",
        PlanState::Failed | PlanState::Stopped if plan.can_be_rolled_back() => "rollback --plan",
        _ => return None,
    };
    Some(format!("rolltop {command} {}", plan.id))
}
