//! The guards' ids, and what a guard reports.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use crate::fleet::Feature;
use crate::text::Text;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum GuardId {
    ReadOnly,
    Changed,
    Unreadable,
    Busy,
    Unsupported,
    StartsRollout,
    Owned,
    Capacity,
    NoHealthSignal,
    /// Members that already run the target are unhealthy, and the plan would update healthy ones to it.
    UnhealthyTarget,
    /// A read shows that the new members cannot launch or boot, as when the image does not fit the disk.
    WillFail,
    /// Overriding it forces a node pool's update past pods that will not leave.
    DisruptionBudget,
    /// A node that the plan would replace has a pod whose eviction can never be allowed.
    DrainBlocked,
    /// The plan repoints a Karpenter class that a pool outside the plan also uses.
    SharedClass,
    /// On resuming, no read can tell whether a write was made. Overriding it sends the write again.
    InDoubt,
    /// The team's bucket cannot be reached, so the plan can take no lock that other machines would see.
    TeamUnreachable,
    /// The plan's `--verify` command came from another machine. Overriding it skips the command.
    Verify,
    /// The operator did not give the answer that the plan asks for.
    Confirmation,
}

impl GuardId {
    /// Whether `--override` accepts it. `unreadable` can be overridden only for a cancel.
    pub fn can_be_overridden(self) -> bool {
        matches!(
            self,
            Self::Unreadable
                | Self::Owned
                | Self::Capacity
                | Self::NoHealthSignal
                | Self::UnhealthyTarget
                | Self::WillFail
                | Self::DisruptionBudget
                | Self::DrainBlocked
                | Self::SharedClass
                | Self::InDoubt
                | Self::TeamUnreachable
                | Self::Verify
        )
    }
}

/// One guard's objection to a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub guard: GuardId,
    pub message: Text,
    pub hint: Option<Hint>,
    severity: Severity,
}

/// A change to the request that would get past a guard. The CLI prints it as a flag, and the console focuses its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    Enable(Feature),
    Disable(Feature),
    SmallerBatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Severity {
    Absolute,
    Overridable,
    Warning,
}

impl Violation {
    pub fn new(guard: GuardId, message: impl Into<Text>) -> Self {
        let is_overridable = guard.can_be_overridden() && guard != GuardId::Unreadable;
        Self {
            guard,
            message: message.into(),
            hint: None,
            severity: if is_overridable { Severity::Overridable } else { Severity::Absolute },
        }
    }

    pub fn unsupported(name: &str, feature: Feature, why: &str) -> Self {
        Self::new(GuardId::Unsupported, format!("{name} does not support {feature}: {why}"))
    }

    pub fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub fn into_warning(self) -> Self {
        self.with_severity(Severity::Warning)
    }

    pub(super) fn with_severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    pub fn is_overridable(&self) -> bool {
        self.severity == Severity::Overridable
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }

    pub fn blocks(&self, overrides: &[GuardId]) -> bool {
        match self.severity {
            Severity::Absolute => true,
            Severity::Overridable => !overrides.contains(&self.guard),
            Severity::Warning => false,
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.guard, self.message)
    }
}
