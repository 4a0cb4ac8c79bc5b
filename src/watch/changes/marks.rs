//! Recognises a rollout that no read saw running, by comparing two reads of its group.

use crate::fleet::{Counts, Phase, Row};
use crate::text::Text;

/// The parts of a read that a rollout changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolloutMarks {
    /// The ids of the cloud's last rollout and of rolltop's.
    rollouts: Vec<Text>,
    target: Option<Text>,
    counts: Counts,
    phase: Phase,
}

impl RolloutMarks {
    pub fn of(row: &Row) -> Self {
        let in_cloud = row.group.rollout.iter().map(|rollout| rollout.id.clone());
        Self {
            rollouts: in_cloud.chain(row.local_rollout.iter().map(|local| local.plan.clone())).collect(),
            target: row.group.target.as_ref().map(|target| target.reference.clone()),
            counts: row.group.counts,
            phase: row.phase(),
        }
    }

    pub fn has_rollout(&self, id: &Text) -> bool {
        self.rollouts.contains(id)
    }

    /// Whether a rollout is running, or has run since `earlier`. A short one can start and end between two reads,
    /// and some clouds keep no record of it.
    pub fn shows_rollout_since(&self, earlier: &Self) -> bool {
        self.phase == Phase::Rolling
            || self.rollouts.iter().any(|rollout| !earlier.has_rollout(rollout))
            || self.phase == Phase::Settled && self.target != earlier.target
            || self.has_updated_members_since(earlier)
    }

    /// Whether members were updated since `earlier`, and the group has settled. A rollout's id is no evidence of
    /// that, since a list omits ids that a full read has.
    pub(super) fn shows_update_since(&self, earlier: &Self) -> bool {
        let Some((target, earlier_target)) = self.target.as_ref().zip(earlier.target.as_ref()) else {
            return false;
        };
        let is_same_target = target.eq_ignore_ascii_case(earlier_target);
        match (earlier.phase, self.phase) {
            (Phase::Settled, Phase::Settled) => !is_same_target,
            // A pending group also settles when its old target is saved again.
            (Phase::Pending, Phase::Settled) => is_same_target && self.has_updated_members_since(earlier),
            _ => false,
        }
    }

    /// Whether more members are up to date and fewer are outdated. Scaling alone cannot cause both.
    fn has_updated_members_since(&self, earlier: &Self) -> bool {
        let split =
            |counts: Counts| Some((counts.on_target?, counts.total?.saturating_sub(counts.on_target?)));
        let (Some((updated, outdated)), Some((was_updated, was_outdated))) =
            (split(self.counts), split(earlier.counts))
        else {
            return false;
        };
        updated > was_updated && outdated < was_outdated
    }
}
