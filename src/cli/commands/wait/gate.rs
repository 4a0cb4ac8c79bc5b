//! Decides when one group passes or fails `rolltop wait`.
//!
//! The gate must not pass before the deploy has started, and must not fail on an earlier deploy's failure.

#[cfg(test)]
mod tests;

use jiff::Timestamp;

use crate::fleet::{Health, Obstacle, Phase, Proof, RolloutState, Row, UpdateStatus};
use crate::text::Text;
use crate::watch::RolloutMarks;

/// How many refreshes in a row must show the group settled.
const MIN_SETTLED_REFRESHES: u8 = 2;

/// How to recognise the deploy that is being waited for.
#[derive(Clone, Debug, Default)]
pub struct Deploy {
    /// The image or template that it sets.
    pub reference: Option<Text>,
    pub needs_new_rollout: bool,
}

/// What one successful refresh shows.
pub struct GateInput<'a> {
    pub row: &'a Row,
    /// Whether the group uses the deploy's reference. This is true if the deploy has none.
    pub uses_reference: bool,
    /// Whether the last rollout was to that reference. Some clouds save it only if the rollout succeeds.
    pub was_attempted: bool,
    pub proof: Proof,
    /// The group's history shows that its current reference was saved no later than this.
    pub saved_by: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateState {
    Unread,
    AwaitingReference,
    AwaitingRollout,
    /// The group is failed or halted because of a rollout from before the deploy.
    IgnoringOldFailure,
    NotYet(Obstacle),
    /// The group is settled, but not yet in enough refreshes.
    Confirming,
    Passed,
    Failed,
}

#[derive(Debug)]
pub struct Gate {
    deploy: Deploy,
    state: GateState,
    first_refresh: Option<RolloutMarks>,
    /// The last refresh in which the group did not use the deploy's reference.
    before_reference: Option<RolloutMarks>,
    uses_reference: bool,
    /// The rollout that was running when the reference was last seen. Some clouds drop the reference if it fails.
    rollout_with_reference: Option<Text>,
    saw_rollout: bool,
    /// The latest rollout that ran during the wait.
    observed_rollout: Option<Text>,
    /// Rollouts that failed or were stopped before the deploy.
    old_failures: Vec<Text>,
    rollout_was_abandoned: bool,
    settled_refreshes: u8,
}

impl Gate {
    pub fn new(deploy: Deploy) -> Self {
        Self {
            uses_reference: deploy.reference.is_none(),
            deploy,
            state: GateState::Unread,
            first_refresh: None,
            before_reference: None,
            rollout_with_reference: None,
            saw_rollout: false,
            observed_rollout: None,
            old_failures: Vec::new(),
            rollout_was_abandoned: false,
            settled_refreshes: 0,
        }
    }

    pub fn state(&self) -> GateState {
        self.state
    }

    /// Whether the deploy's rollout was given up or reverted, even though the group may look healthy.
    pub fn rollout_was_abandoned(&self) -> bool {
        self.rollout_was_abandoned
    }

    /// Whether a pass may only mean that the deploy has not started yet.
    pub fn may_be_early(&self) -> bool {
        self.deploy.reference.is_none() && !self.deploy.needs_new_rollout && !self.saw_rollout
    }

    /// Restarts the count of settled refreshes, because one failed or did not find the group.
    pub fn reset(&mut self) {
        self.state = GateState::Unread;
        self.settled_refreshes = 0;
    }

    pub fn update(&mut self, input: &GateInput) {
        let row = input.row;
        if row.phase() == Phase::Unknown {
            return self.reset();
        }
        self.track_rollout(row);
        self.track_reference(input);
        self.rollout_was_abandoned = self.lost_reference(input) || self.was_reverted(row);
        let is_old_failure = row.failed_rollout.as_ref().is_some_and(|id| self.old_failures.contains(id));
        self.state = match input.proof {
            _ if self.rollout_was_abandoned => GateState::Failed,
            _ if !self.uses_reference => GateState::AwaitingReference,
            _ if self.deploy.needs_new_rollout && !self.saw_rollout => GateState::AwaitingRollout,
            Proof::Failed(Phase::Failed | Phase::Halted) if is_old_failure => GateState::IgnoringOldFailure,
            Proof::Failed(_) => GateState::Failed,
            Proof::Proven if self.settled_refreshes + 1 >= MIN_SETTLED_REFRESHES => GateState::Passed,
            Proof::Proven => GateState::Confirming,
            Proof::NotYet(obstacle) => GateState::NotYet(obstacle),
        };
        self.settled_refreshes = match self.state {
            GateState::Confirming | GateState::Passed => {
                (self.settled_refreshes + 1).min(MIN_SETTLED_REFRESHES)
            }
            _ => 0,
        };
    }

    /// Whether the rollout to the deploy's reference failed or was stopped, and the group does not use it.
    fn lost_reference(&self, input: &GateInput) -> bool {
        let Some(rollout) = &input.row.group.rollout else { return false };
        let is_the_deploy = self.rollout_with_reference.as_ref() == Some(&rollout.id)
            || input.was_attempted && !self.old_failures.contains(&rollout.id);
        !self.uses_reference
            && is_the_deploy
            && matches!(rollout.state, RolloutState::Failed | RolloutState::Stopped)
    }

    /// A cloud that reverts a failed deploy by itself leaves the group settled, on the old version.
    fn was_reverted(&self, row: &Row) -> bool {
        let Some(rollout) = &row.group.rollout else { return false };
        self.deploy.reference.is_none()
            && row.failed_rollout.is_none()
            && rollout.state == RolloutState::Failed
            && self.observed_rollout.as_ref() == Some(&rollout.id)
    }

    fn track_rollout(&mut self, row: &Row) {
        let now = RolloutMarks::of(row);
        if self.first_refresh.is_none() && self.deploy.needs_new_rollout {
            self.old_failures.extend(row.failed_rollout.clone());
        }
        let first = self.first_refresh.get_or_insert_with(|| now.clone());
        self.saw_rollout |= now.shows_rollout_since(first);
        if let Some(rollout) = &row.group.rollout
            && (rollout.state == RolloutState::Running || !first.has_rollout(&rollout.id))
        {
            self.observed_rollout = Some(rollout.id.clone());
        }
    }

    fn track_reference(&mut self, input: &GateInput) {
        let row = input.row;
        let used_reference = std::mem::replace(&mut self.uses_reference, input.uses_reference);
        if !self.uses_reference {
            self.before_reference = Some(RolloutMarks::of(row));
            return;
        }
        self.rollout_with_reference = row.group.running().map(|rollout| rollout.id.clone());
        if !used_reference && let Some(failed) = &row.failed_rollout {
            let is_old = match &self.before_reference {
                Some(before) => before.has_rollout(failed),
                None => failed_before_reference(input),
            };
            if is_old {
                self.old_failures.push(failed.clone());
            }
        }
    }
}

/// Whether a failed rollout predates a reference that was saved before the wait started.
///
/// Few clouds say when a reference was saved, so the state of the members is used as well.
fn failed_before_reference(GateInput { row, saved_by, .. }: &GateInput) -> bool {
    let group = &row.group;
    let failed_at = match &row.local_rollout {
        Some(local) if row.failed_rollout.as_ref() == Some(&local.plan) => Some(local.at),
        _ => group.rollout.as_ref().and_then(|rollout| rollout.progressed_at.or(rollout.started_at)),
    };
    let mut updated = group.members().iter().filter(|member| member.update_status == UpdateStatus::OnTarget);
    let reference_is_unhealthy = updated.any(|member| member.health == Health::Unhealthy);
    match saved_by.or(group.saved_at).zip(failed_at) {
        Some((saved_by, failed_at)) => failed_at < saved_by && !reference_is_unhealthy,
        None => group.counts.on_target == Some(0),
    }
}
