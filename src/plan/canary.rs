//! A canary splits a group's roll into two requests: a few members, and then the rest.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{BatchSize, GroupRequest, Intent, RollOptions, Step};
use crate::fleet::{Group, Health, Member, Percent, UpdateStatus};
use crate::text::Text;

/// How many of a group's members a canary updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CanarySize {
    Count(NonZeroU32),
    Percent(Percent),
}

impl CanarySize {
    /// Returns the number of members for a group of `size`. Unlike a batch, a percentage is rounded up.
    pub fn of(self, size: u32) -> u32 {
        match self {
            Self::Count(count) => count.get().min(size),
            Self::Percent(percent) => percent.of_rounded_up(size),
        }
    }
}

impl FromStr for CanarySize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(BatchSize::Count(count)) => Ok(Self::Count(count)),
            Ok(BatchSize::Percent(percent)) => Ok(Self::Percent(percent)),
            Err(_) => Err(format!("{text:?} is not a canary size: give a count from 1, or 1% to 100%")),
        }
    }
}

impl fmt::Display for CanarySize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Percent(percent) => percent.fmt(f),
        }
    }
}

impl RollOptions {
    /// Returns the ids of the members that count towards the canary because they already run its target, as after
    /// an earlier attempt. `group` is the read from which `steps` were planned.
    pub fn existing_canary(&self, group: &Group, steps: &[Step]) -> Vec<Text> {
        let is_repointed = steps.iter().flat_map(|step| &step.target_changes).any(|it| it.group == group.id);
        // With two saved versions, or with no outdated member, being up to date does not set a member apart.
        let is_part_way = group.stable_target.is_none()
            && group.members().iter().any(|member| member.update_status == UpdateStatus::Outdated);
        if self.canary.is_none() || self.include_current || is_repointed || !is_part_way {
            return Vec::new();
        }
        let runs_target = |member: &&Member| {
            member.update_status == UpdateStatus::OnTarget
                && !member.drained
                && !matches!(member.health, Health::Leaving | Health::Stopped)
        };
        group.members().iter().filter(runs_target).map(|member| member.id.clone()).collect()
    }
}

impl Intent {
    /// Returns the canary's size, if this updates only a canary.
    pub fn canary(&self) -> Option<CanarySize> {
        self.roll_options()?.canary
    }

    /// Returns the same action for whole groups, such as those of a deploy's later waves.
    pub fn without_canary(&self) -> Self {
        self.map_roll_options(|options| RollOptions { canary: None, ..options })
    }

    fn map_roll_options(&self, change: impl FnOnce(RollOptions) -> RollOptions) -> Self {
        match self.clone() {
            Self::Roll(options) => Self::Roll(change(options)),
            Self::Repoint { roll } => Self::Repoint { roll: roll.map(change) },
            other => other,
        }
    }
}

impl GroupRequest {
    /// Returns the request that updates the members which this one's canary leaves. It has idempotency keys of its
    /// own. Its `pending_restores` must be read again before it runs, because the canary adds to them.
    pub fn after_canary(&self) -> Self {
        let rest = |options| RollOptions { canary: None, after_canary: true, ..options };
        Self {
            intent: self.intent.map_roll_options(rest),
            changes: self.changes.clone(),
            seed: Uuid::new_v4(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_canary_is_rounded_up_and_never_exceeds_its_group() {
        for (size, members, expected) in [
            ("1", 30, 1),
            ("5", 3, 3),
            ("10%", 30, 3),
            ("10%", 31, 4),
            ("1%", 2, 1),
            ("100%", 7, 7),
            ("10%", 0, 0),
        ] {
            assert_eq!(size.parse::<CanarySize>().unwrap().of(members), expected, "{size} of {members}");
        }
    }

    #[test]
    fn a_canary_of_nothing_is_not_a_size() {
        for text in ["0", "0%", "101%", "-1", "1.5", "", "rest"] {
            assert!(text.parse::<CanarySize>().is_err(), "{text}");
        }
    }
}
