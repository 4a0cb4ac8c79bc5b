//! The executor's error type: why a group's plan went no further.

use crate::clouds::PlanError;
use crate::journal;
use crate::plan::{GuardId, Hint, Outcome, Violation};
use crate::text::Text;

#[derive(Clone, Debug)]
pub struct Abort {
    pub outcome: Outcome,
    /// Set if a guard refused.
    pub guard: Option<GuardId>,
    pub hint: Option<Hint>,
    pub message: Text,
}

impl Abort {
    pub fn new(outcome: Outcome, message: impl Into<Text>) -> Self {
        Self { outcome, guard: None, hint: None, message: message.into() }
    }

    pub fn interrupted() -> Self {
        Self::new(Outcome::Interrupted, "interrupted; no further step was sent")
    }
}

impl From<Violation> for Abort {
    fn from(violation: Violation) -> Self {
        Self {
            outcome: Outcome::Refused,
            guard: Some(violation.guard),
            hint: violation.hint,
            message: Text::of(violation),
        }
    }
}

impl From<PlanError> for Abort {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Refused(violation) => violation.into(),
            PlanError::Read(error) => Violation::new(GuardId::Unreadable, Text::of(error)).into(),
            // The request was valid when the plan was shown, so the cloud has changed since.
            error => Violation::new(GuardId::Changed, Text::of(error)).into(),
        }
    }
}

impl From<journal::Error> for Abort {
    fn from(error: journal::Error) -> Self {
        match error {
            journal::Error::Stopped(_) => Self::new(Outcome::Stopped, Text::of(error)),
            journal::Error::TeamUnreachable { .. } => {
                Violation::new(GuardId::TeamUnreachable, Text::of(error)).into()
            }
            journal::Error::LeaseLost(_) => Self::new(Outcome::Unfinished, Text::of(error)),
            journal::Error::Io { .. } => {
                Self::new(Outcome::Failed, format!("{error}; nothing is sent without it"))
            }
            journal::Error::Paused(_) => Self::new(Outcome::Unfinished, Text::of(error)),
            journal::Error::Locked { .. } | journal::Error::Held { .. } | journal::Error::NotResumable(_) => {
                Violation::new(GuardId::Busy, Text::of(error)).into()
            }
        }
    }
}
