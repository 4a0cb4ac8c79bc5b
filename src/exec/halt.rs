//! Why a turn went no further.

use crate::clouds::PlanError;
use crate::fleet::Text;
use crate::journal::{self, Outcome};
use crate::plan::{GuardId, Refusal};

#[derive(Clone, Debug)]
pub struct Halt {
    pub outcome: Outcome,
    pub guard: Option<GuardId>,
    pub message: Text,
}

impl Halt {
    pub fn new(outcome: Outcome, message: impl Into<Text>) -> Self {
        Self { outcome, guard: None, message: message.into() }
    }

    pub fn interrupted() -> Self {
        Self::new(Outcome::Interrupted, "interrupted; no further step was sent")
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self { outcome: Outcome::Refused, guard: Some(refusal.guard), message: Text::of(refusal) }
    }
}

impl From<PlanError> for Halt {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Refused(refusal) => refusal.into(),
            PlanError::Read(error) => Refusal::new(GuardId::Unreadable, Text::of(error)).into(),
            // The order made sense when it was shown, so the cloud has changed under it.
            error => Refusal::new(GuardId::Changed, Text::of(error)).into(),
        }
    }
}

impl From<journal::Error> for Halt {
    fn from(error: journal::Error) -> Self {
        match error {
            journal::Error::Stopped(_) => Self::new(Outcome::Stopped, Text::of(error)),
            journal::Error::Io { .. } => {
                Self::new(Outcome::Failed, format!("{error}; nothing is sent without it"))
            }
            journal::Error::Locked { .. } | journal::Error::NotResumable(_) => {
                Refusal::new(GuardId::Busy, Text::of(error)).into()
            }
        }
    }
}
