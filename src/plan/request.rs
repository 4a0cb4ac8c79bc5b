//! What the operator asked for, before any cloud has said how.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use uuid::Uuid;

use super::{CanarySize, TemporaryChange};
use crate::fleet::{Feature, FindingId, Percent, ResourceId, Target};
use crate::text::Text;

/// The action that the operator asked for, with its options. It is journalled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "kebab-case")]
pub enum Intent {
    Cancel,
    Roll(RollOptions),
    Repoint {
        roll: Option<RollOptions>,
    },
    /// Cancels, repoints and rolls. Repeating it on a group that already uses the target finishes the roll.
    Rollback(RollOptions),
    /// Runs the steps of a finding whose fix is `ProviderDefined`. If the finding no longer applies, there are none.
    Recover {
        finding: FindingId,
    },
    /// Deletes the named extensions, or the resource itself if none is named. `force` is for a VM whose deletion has
    /// failed.
    Delete {
        extensions: Vec<Text>,
        force: bool,
    },
    /// Restores each group's `pending_restores`.
    Restore,
}

/// How the planner and the executor treat an action.
#[derive(Clone, Copy, Debug)]
pub struct IntentPolicy {
    /// It never waits for rolltop's own request budget, nor for the plan's other groups to be checked.
    pub is_urgent: bool,
    /// All its groups start together, whatever `--parallel` says.
    pub all_at_once: bool,
    pub continues_after_failure: bool,
    /// It keeps other plans off its groups while it runs.
    pub takes_locks: bool,
    /// It stops a plan that holds its groups, instead of being refused.
    pub preempts_plans: bool,
    /// The operator may send it even if the journal cannot be written.
    pub may_skip_journal: bool,
}

impl Intent {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Cancel => "cancel",
            Self::Roll(_) => "roll",
            Self::Repoint { .. } => "repoint",
            Self::Rollback(_) => "rollback",
            Self::Recover { .. } => "recover",
            Self::Delete { .. } => "delete",
            Self::Restore => "restore",
        }
    }

    pub fn roll_options(&self) -> Option<&RollOptions> {
        match self {
            Self::Roll(options) | Self::Rollback(options) => Some(options),
            Self::Repoint { roll } => roll.as_ref(),
            _ => None,
        }
    }

    /// The members that a roll is limited to. It is empty for a roll of the whole group.
    pub fn members(&self) -> &[Text] {
        self.roll_options().map_or(&[], |options| &options.members)
    }

    /// Whether it updates members to a target, as opposed to stopping or undoing that.
    pub fn is_deploy(&self) -> bool {
        matches!(self, Self::Roll(_) | Self::Repoint { roll: Some(_) })
    }

    pub fn policy(&self) -> IntentPolicy {
        let usual = IntentPolicy {
            is_urgent: false,
            all_at_once: false,
            continues_after_failure: false,
            takes_locks: true,
            preempts_plans: false,
            may_skip_journal: false,
        };
        match self {
            Self::Cancel => IntentPolicy {
                is_urgent: true,
                all_at_once: true,
                continues_after_failure: true,
                takes_locks: false,
                preempts_plans: true,
                may_skip_journal: true,
            },
            Self::Rollback(_) => IntentPolicy { preempts_plans: true, ..usual },
            Self::Roll(_)
            | Self::Repoint { .. }
            | Self::Recover { .. }
            | Self::Delete { .. }
            | Self::Restore => usual,
        }
    }

    /// Whether it waits for a running rollout. A cloud plans the steps as if that had ended, since they are planned
    /// again then.
    pub fn queues(&self) -> bool {
        !matches!(self, Self::Rollback(_)) && self.roll_options().is_some_and(|options| options.queue)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RollOptions {
    /// This is `None` when the operator did not say. [`RollOptions::batch`] applies the default.
    pub batch: Option<BatchSize>,
    pub paced: bool,
    pub include_current: bool,
    pub upgrade: Option<Upgrade>,
    pub queue: bool,
    /// Evict pods even where that breaks a disruption budget.
    pub ignore_pdb: bool,
    /// If this is not empty, a roll replaces exactly these members, whether or not they are on target. A front end
    /// gives names or ids, and the planner turns them into ids before a cloud sees them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Text>,
    /// Updates only this many members of each group, and leaves the group so that its cloud updates no more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<CanarySize>,
    /// This finishes a roll that a canary began. [`GroupRequest::after_canary`] sets it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_canary: bool,
}

impl RollOptions {
    pub fn batch(&self) -> BatchSize {
        self.batch.unwrap_or(BatchSize::Percent(Percent::new(20)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Upgrade {
    Os,
    Extensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchSize {
    Count(NonZeroU32),
    Percent(Percent),
}

impl BatchSize {
    /// Returns the number of members in a batch for a group of `size`. It is at least one, and otherwise never more
    /// than was asked for.
    pub fn of(self, size: u32) -> u32 {
        match self {
            Self::Count(count) => count.get().min(size).max(1),
            Self::Percent(percent) => percent.of_rounded_down(size).max(1),
        }
    }
}

impl FromStr for BatchSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = if text.trim().ends_with('%') {
            text.parse().ok().filter(|percent: &Percent| percent.get() > 0).map(Self::Percent)
        } else {
            text.trim().parse().ok().map(Self::Count)
        };
        parsed.ok_or_else(|| format!("{text:?} is not a batch size: give a count from 1, or 1% to 100%"))
    }
}

impl fmt::Display for BatchSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Percent(percent) => percent.fmt(f),
        }
    }
}

/// The part of a request that one cloud plans at once: a single group or resource, or several groups that share a
/// unit. Planning the same request again gives the same steps, unless the cloud has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupRequest {
    pub intent: Intent,
    /// There is always at least one.
    #[serde(rename = "aims")]
    pub changes: Vec<GroupChange>,
    pub seed: Uuid,
}

impl GroupRequest {
    /// Returns the action and every option that the request needs its groups to support.
    pub fn features(&self) -> Vec<Feature> {
        let mut asked = match &self.intent {
            Intent::Cancel => vec![(Feature::Cancel, true)],
            Intent::Roll(_) => vec![(Feature::Roll, true)],
            Intent::Repoint { roll } => vec![(Feature::Repoint, true), (Feature::Roll, roll.is_some())],
            Intent::Rollback(_) => vec![(Feature::Rollback, true)],
            Intent::Delete { extensions, force } => vec![
                (Feature::Delete, true),
                (Feature::Extension, !extensions.is_empty()),
                (Feature::Force, *force),
            ],
            Intent::Recover { .. } | Intent::Restore => Vec::new(),
        };
        // The executor does the queueing, so every kind of group supports that.
        if let Some(RollOptions {
            batch,
            paced,
            include_current,
            upgrade,
            ignore_pdb,
            members,
            canary,
            queue: _,
            after_canary: _,
        }) = self.intent.roll_options()
        {
            asked.extend([
                (Feature::Canary, canary.is_some()),
                (Feature::Batch, batch.is_some()),
                (Feature::Paced, *paced),
                (Feature::IncludeCurrent, *include_current),
                (Feature::Upgrade, upgrade.is_some()),
                (Feature::Member, !members.is_empty()),
                (Feature::IgnorePdb, *ignore_pdb),
            ]);
        }
        asked.push((Feature::From, self.changes.iter().any(|change| change.from.is_some())));
        asked.into_iter().filter(|(_, is_asked)| *is_asked).map(|(feature, _)| feature).collect()
    }

    pub fn group_ids(&self) -> Vec<ResourceId> {
        self.changes.iter().map(|change| change.id.clone()).collect()
    }

    pub fn idempotency_keys(&self) -> IdempotencyKeys {
        IdempotencyKeys(self.seed.as_u128())
    }
}

/// Ids by which a cloud, or a later read, can recognise a write. They derive from the request's seed, so the write
/// that is sent is the one that was shown.
pub struct IdempotencyKeys(u128);

impl IdempotencyKeys {
    pub fn next_key(&mut self) -> Uuid {
        self.0 = self.0.wrapping_add(1);
        Uuid::from_u128(self.0)
    }
}

/// What a request asks of one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupChange {
    pub id: ResourceId,
    /// The target to go to. It is always set for a repoint or a rollback.
    pub to: Option<TargetSpec>,
    /// In a group with two versions, the reference of the one that a repoint changes.
    pub from: Option<Text>,
    /// Temporary changes that earlier plans made here and nobody has restored. A plan that changes the same setting
    /// again must restore these original values, and not the temporary ones that it finds.
    #[serde(rename = "temporaries")]
    pub pending_restores: Vec<TemporaryChange>,
}

/// The target that a request asks for, before the cloud has resolved it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TargetSpec {
    /// A reference as the operator typed it.
    Named(Text),
    /// A target that the cloud once reported. The driver uses its `exact` reference and its `variant`. `learned` says
    /// why it is believed to be good.
    Remembered { target: Target, learned: Text },
}

impl TargetSpec {
    pub fn reference(&self) -> &Text {
        match self {
            Self::Named(reference) => reference,
            Self::Remembered { target, .. } => target.exact(),
        }
    }
}
