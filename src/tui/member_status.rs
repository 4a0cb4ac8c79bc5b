//! Sums up an instance's health and version as one status, by which instances are sorted and drawn.

use strum::EnumIter;

use crate::fleet::{Health, Member, UpdateStatus};
use crate::present::Tone;

/// What an instance's symbol shows. The variants are ordered worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum MemberStatus {
    Unhealthy,
    /// The cloud reports an error for it, but no health check fails.
    HasError,
    InProgress,
    OnTarget,
    /// The instance is updated, but its health is unknown.
    HealthUnknown,
    Outdated,
    /// The instance is healthy, but the cloud does not report its version.
    VersionUnknown,
    Inactive,
    Unknown,
}

impl MemberStatus {
    pub fn of(member: &Member) -> Self {
        match (member.health, member.update_status) {
            (Health::Unhealthy, _) => Self::Unhealthy,
            _ if member.error.is_some() => Self::HasError,
            (Health::WarmingUp, _) => Self::InProgress,
            (Health::Leaving | Health::Stopped, _) => Self::Inactive,
            _ if member.action.is_some() => Self::InProgress,
            (_, UpdateStatus::Outdated) => Self::Outdated,
            (Health::Healthy, UpdateStatus::OnTarget) => Self::OnTarget,
            (Health::Healthy, UpdateStatus::Unknown) => Self::VersionUnknown,
            (Health::Unknown, UpdateStatus::OnTarget) => Self::HealthUnknown,
            (Health::Unknown, UpdateStatus::Unknown) => Self::Unknown,
        }
    }

    pub fn appearance(self) -> (char, Tone, &'static str) {
        match self {
            Self::Unhealthy => ('✖', Tone::Bad, "unhealthy"),
            Self::HasError => ('▲', Tone::Warning, "with an error"),
            Self::InProgress => ('◐', Tone::Busy, "in progress"),
            Self::OnTarget => ('●', Tone::Good, "updated and healthy"),
            Self::HealthUnknown => ('◎', Tone::Plain, "updated, health unknown"),
            Self::Outdated => ('○', Tone::Plain, "outdated"),
            Self::VersionUnknown => ('◇', Tone::Plain, "healthy, version unknown"),
            Self::Inactive => ('·', Tone::Faint, "stopped or leaving"),
            Self::Unknown => ('?', Tone::Faint, "unknown"),
        }
    }
}
