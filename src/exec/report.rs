//! What a running plan tells whoever started it.

use serde::Serialize;

use crate::fleet::{Resource, Text};
use crate::journal::Outcome;
use crate::plan::{GuardId, PlanId, Step};

/// `turn` is a position in the plan's `turns`, and `step` one in that turn's steps.
#[derive(Clone, Debug)]
pub enum Update {
    /// It is queued, or paused until the operator signs in. This holds until the turn's next update.
    Waiting {
        turn: usize,
        why: Text,
    },
    /// With the steps as drafted just now, which replace those that were shown.
    TurnBegan {
        turn: usize,
        steps: Vec<Step>,
    },
    Step {
        turn: usize,
        step: usize,
        state: StepState,
        note: Option<Text>,
    },
    /// Something that the operator should know, such as a field that changed unasked.
    Warning {
        turn: usize,
        text: Text,
    },
    TurnEnded {
        turn: usize,
        report: TurnReport,
    },
    Finished(Report),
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
pub struct TurnReport {
    pub subjects: Vec<Resource>,
    pub outcome: Outcome,
    /// The guard that refused, if one did. `changed` means that a new plan may be worth offering.
    pub guard: Option<GuardId>,
    pub message: Option<Text>,
    pub warnings: Vec<Text>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub plan: PlanId,
    /// One for each of the plan's turns.
    pub turns: Vec<TurnReport>,
    /// Whether any write had, or may have had, an effect.
    pub wrote: bool,
    /// Whether `resume` can go on with it.
    pub resumable: bool,
    /// Nothing was sent because the journal cannot be written. A cancel may be tried again without it.
    pub journal_failed: bool,
}

/// How a run went, as an exit code tells it. Ordered so that across turns the first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Interrupted,
    Failed,
    Trouble,
    TimedOut,
    /// And nothing was written.
    Refused,
    Done,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        let verdict = |turn: &TurnReport| match turn.outcome {
            Outcome::Done | Outcome::NotStarted => Verdict::Done,
            Outcome::Interrupted => Verdict::Interrupted,
            Outcome::Failed | Outcome::Paused => Verdict::Failed,
            Outcome::Refused if !self.wrote => Verdict::Refused,
            Outcome::Refused | Outcome::Trouble | Outcome::Stopped => Verdict::Trouble,
            Outcome::TimedOut => Verdict::TimedOut,
        };
        self.turns.iter().map(verdict).min().unwrap_or(Verdict::Done)
    }
}
