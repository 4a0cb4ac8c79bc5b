//! Follows one rollout across reads, in order to say how it ended.

use jiff::Timestamp;
use serde::Serialize;

use crate::fleet::{
    Expected, ExpectedTarget, LocalRolloutState, Obstacle, Phase, Proof, RolloutState, Row, Shortfall,
    Target, prove,
};
use crate::text::Text;
use crate::watch::Flag;

/// How a rollout ended, judged by the group's current state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RolloutResult {
    /// The rollout completed, and the group is proven to be settled on the new version.
    Finished,
    /// The group is proven to be settled, but on the version that it ran before the rollout.
    RolledBack,
    /// The group is proven to be settled, but the rollout did not complete.
    Stopped,
    Unproven,
}

/// What the reads so far have shown of one rollout.
pub struct TrackedRollout {
    has_ended: bool,
    first_seen_at: Option<Timestamp>,
    /// The version that the instances ran before the rollout.
    from: Option<Target>,
    /// The version that the rollout was deploying when it was last seen running.
    to: Option<Target>,
    /// The rollout's id when it was last seen running.
    rollout_id: Option<Text>,
    /// Whether the rollout was cancelled or failed. This stays set if the group recovers later.
    was_stopped: bool,
    /// The worst flag that has been reported, so that a flapping instance is reported only once.
    reported_flag: Option<Flag>,
}

impl TrackedRollout {
    pub(super) fn first_seen_in(row: &Row) -> Self {
        Self {
            has_ended: false,
            first_seen_at: row.observed_at,
            from: None,
            to: None,
            rollout_id: None,
            was_stopped: false,
            reported_flag: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn record(&mut self, row: &Row) {
        let group = &row.group;
        if row.last_known.is_active() {
            let running = group.running();
            self.to = running.and_then(|it| it.to.clone()).or_else(|| group.target.clone());
            self.rollout_id = running.map(|it| it.id.clone());
            if self.from.is_none() {
                let is_other = |old: &Target| self.to.as_ref().is_none_or(|new| !new.is_same(old));
                self.from = group.previous.as_deref().cloned().filter(is_other);
            }
        }
        self.was_stopped |= self.is_given_up(row) || matches!(row.last_known, Phase::Failed | Phase::Halted);
        // The last instances may still be starting. The result is not known until they are ready.
        let is_settling = matches!(
            prove(row, Expected::SETTLED),
            Proof::NotYet(Obstacle::Unknown | Obstacle::Shortfall(Shortfall::Starting | Shortfall::Busy))
        );
        self.has_ended |= !row.last_known.is_active() && !is_settling;
    }

    /// Whether the cloud or the journal says that what last ran has failed or was stopped.
    pub(super) fn is_given_up(&self, row: &Row) -> bool {
        let by_cloud = row.group.rollout.as_ref().is_some_and(|it| {
            self.rollout_id.as_ref() == Some(&it.id)
                && matches!(it.state, RolloutState::Stopped | RolloutState::Failed)
        });
        let by_rolltop = row.local_rollout.as_ref().is_some_and(|own| {
            Some(own.at) >= self.first_seen_at
                && !matches!(own.state, LocalRolloutState::Pacing | LocalRolloutState::Completed)
        });
        by_cloud || by_rolltop
    }

    pub(super) fn take_new_flag(&mut self, row: &Row) -> Option<Flag> {
        let flag = Flag::of(row)?;
        if row.phase() != Phase::Rolling || self.reported_flag.is_some_and(|reported| flag >= reported) {
            return None;
        }
        self.reported_flag = Some(flag);
        Some(flag)
    }

    /// Judges the rollout by `row`, the latest read of its group.
    pub fn result(&self, row: &Row) -> RolloutResult {
        let group = &row.group;
        let is_proven_on = |target: &Option<Target>| {
            let saved = group
                .saved_targets()
                .find(|saved| target.as_ref().is_some_and(|it| is_same_version(it, saved)));
            let target = saved.map_or(ExpectedTarget::NotSaved, ExpectedTarget::Saved);
            prove(row, Expected { target, ..Expected::SETTLED }) == Proof::Proven
        };
        if prove(row, Expected::SETTLED) != Proof::Proven {
            RolloutResult::Unproven
        } else if group.stable_target.is_none() && is_proven_on(&self.from) {
            RolloutResult::RolledBack
        } else if !self.was_stopped && (self.to.is_none() || is_proven_on(&self.to)) {
            RolloutResult::Finished
        } else {
            RolloutResult::Stopped
        }
    }
}

/// Whether two targets are the same version. An alias such as `latest` is pinned to a version only while all
/// instances agree on one, so an unpinned alias is compared by name.
fn is_same_version(one: &Target, other: &Target) -> bool {
    one.is_same(other) || one.pinned.is_none() && one.reference.eq_ignore_ascii_case(&other.reference)
}
