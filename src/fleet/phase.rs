//! The one rule that works out a group's phase from a read and the group's history.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::{
    Coverage, Group, GroupHistory, GroupKind, Health, LocalRolloutState, Member, ReadDepth, RolloutState,
    Shortfall, Timing, UpdateStatus, elapsed,
};
use crate::text::Text;

/// However large a source's time scale is, a process must be silent for this long to count as suspended. It may only
/// be short of CPU.
const MIN_SILENCE: Duration = Duration::from_secs(3);

/// The one word that sums up a group. The worst phase sorts first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Failed,
    Stalled,
    Degraded,
    Halted,
    Rolling,
    Pending,
    Unknown,
    Settled,
}

impl Phase {
    pub fn needs_attention(self) -> bool {
        self <= Self::Halted
    }

    /// Whether members are being updated, or should be.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Rolling | Self::Stalled)
    }
}

/// A group's phase, with what else the phase rule found out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assessment {
    pub phase: Phase,
    /// The id of the last rollout, if it failed or was stopped. This is what `ack` dismisses.
    pub failed_rollout: Option<Text>,
    /// The group has recovered from that rollout, so it can be dismissed for good.
    pub recovered: bool,
    /// It has been rolling for longer than the stall limit, and nothing says when it last made progress.
    pub may_be_stalled: bool,
}

struct FailedRollout<'a> {
    id: &'a Text,
    phase: Phase,
    at: Option<Timestamp>,
}

pub fn assess(group: &Group, history: &GroupHistory, timing: Timing, now: Timestamp) -> Assessment {
    let only = |phase| Assessment { phase, failed_rollout: None, recovered: false, may_be_stalled: false };
    let unrecognised = group.rollout.as_ref().is_some_and(|r| r.state == RolloutState::Unrecognised);
    if matches!(group.depth, ReadDepth::Named | ReadDepth::LikelyActive) || unrecognised {
        return only(Phase::Unknown);
    }
    if let Some(rollout) = group.running() {
        let clock = history.stall.as_ref().filter(|clock| clock.rollout == rollout.id);
        let limit = timing.stall_after.saturating_add(rollout.grace);
        if clock.is_some_and(|clock| clock.gave_up || clock.time_without_progress(timing, now) > limit) {
            return only(Phase::Stalled);
        }
        let is_recent = rollout.started_at.is_some_and(|started_at| elapsed(started_at, now) <= limit);
        let may_be_stalled = !is_recent && clock.is_none_or(|clock| clock.progressed_at.is_none());
        return Assessment { may_be_stalled, ..only(Phase::Rolling) };
    }
    // The process that paces a roll fails a batch that takes too long, unless it has been suspended.
    if let Some(local) =
        history.plans.local_rollout.as_ref().filter(|local| local.state == LocalRolloutState::Pacing)
    {
        let is_suspended = local.silent_for > timing.scale.real(timing.stall_after).max(MIN_SILENCE);
        return only(if is_suspended { Phase::Stalled } else { Phase::Rolling });
    }

    let idle_phase = Shortfall::of(group, Coverage::Intended).map_or(Phase::Settled, Shortfall::phase);
    let Some(failed_rollout) = last_failed_rollout(group, history)
        .filter(|failed_rollout| !history.dismissed.contains(failed_rollout.id))
    else {
        return only(idle_phase);
    };
    // A member that is still warming up has not yet shown that it is healthy.
    let is_changing = group.counts.in_flight > Some(0) || group.counts.starting > Some(0);
    // A read says nothing about a roll that failed after the read was made.
    let is_too_old = history
        .plans
        .local_rollout
        .as_ref()
        .is_some_and(|local| local.plan == *failed_rollout.id && local.at > now);
    let recovered = !matches!(idle_phase, Phase::Degraded | Phase::Unknown)
        && !is_too_old
        && !is_changing
        && match group.update_status {
            UpdateStatus::OnTarget => true,
            UpdateStatus::Outdated => false,
            UpdateStatus::Unknown => {
                group.oldest_member.zip(failed_rollout.at).is_some_and(|(oldest, at)| oldest > at)
            }
        };
    let is_past = recovered
        || idle_phase == Phase::Pending && is_scaling_out_since(group, &failed_rollout, timing, now);
    Assessment {
        phase: if is_past { idle_phase } else { failed_rollout.phase },
        failed_rollout: Some(failed_rollout.id.clone()),
        recovered,
        may_be_stalled: false,
    }
}

/// Whether the members that are starting have nothing to do with a rollout that ended long ago. A fresh state
/// folder does not know that the group recovered in between, and must not turn red at every scale-out.
fn is_scaling_out_since(
    group: &Group,
    failed_rollout: &FailedRollout<'_>,
    timing: Timing,
    now: Timestamp,
) -> bool {
    let rollout = group.rollout.as_ref().filter(|rollout| rollout.id == *failed_rollout.id);
    let Some(ended_at) = rollout.and_then(|rollout| rollout.progressed_at.or(rollout.started_at)) else {
        return false;
    };
    let mut starting = group.members().iter().filter(|member| member.health == Health::WarmingUp);
    group.update_status == UpdateStatus::OnTarget
        && group.members().iter().any(Member::is_serving)
        && elapsed(ended_at, now) > timing.stall_after
        && starting.all(|member| member.created_at.is_none_or(|created_at| created_at > ended_at))
}

/// Returns the later of the cloud's last rollout and rolltop's own, if that one did not complete.
fn last_failed_rollout<'a>(group: &'a Group, history: &'a GroupHistory) -> Option<FailedRollout<'a>> {
    let local = history.plans.local_rollout.as_ref().filter(|local| match &group.rollout {
        // A Karpenter pool is halted for exactly as long as it has the pause, whoever lifts that.
        None => local.state != LocalRolloutState::Cancelled || group.kind != GroupKind::KarpenterNodePool,
        Some(_) if local.state == LocalRolloutState::Cancelled => false,
        Some(rollout) => rollout.started_at.is_none_or(|started_at| started_at <= local.at),
    });
    if let Some(local) = local {
        let phase = match local.state {
            LocalRolloutState::Failed => Phase::Failed,
            LocalRolloutState::Halted | LocalRolloutState::Cancelled => Phase::Halted,
            LocalRolloutState::Pacing | LocalRolloutState::Completed => return None,
        };
        return Some(FailedRollout { id: &local.plan, phase, at: Some(local.at) });
    }
    let rollout = group.rollout.as_ref()?;
    let phase = match rollout.state {
        RolloutState::Failed => Phase::Failed,
        RolloutState::Stopped => Phase::Halted,
        _ => return None,
    };
    Some(FailedRollout { id: &rollout.id, phase, at: rollout.started_at })
}

#[cfg(test)]
mod tests;
