//! The one rule that turns a read and a memory into a phase.

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

use super::{Depth, Group, OwnState, Recollection, RolloutState, Standing, Text, Timing};

/// Ordered worst first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, EnumIter, IntoStaticStr,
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
    pub fn is_trouble(self) -> bool {
        self <= Self::Halted
    }

    /// Members are being moved, or should be.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Rolling | Self::Stalled)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub phase: Phase,
    /// The last rollout, if it failed or was stopped: what `ack` dismisses.
    pub setback: Option<Text>,
    /// That rollout has been put right, so it is over for good.
    pub mended: bool,
}

struct Setback<'a> {
    id: &'a Text,
    phase: Phase,
    at: Option<Timestamp>,
}

pub fn judge(group: &Group, memory: &Recollection, timing: Timing, now: Timestamp) -> Judgement {
    let plainly = |phase| Judgement { phase, setback: None, mended: false };
    let unrecognised = group.rollout.as_ref().is_some_and(|r| r.state == RolloutState::Unrecognised);
    if matches!(group.depth, Depth::Named | Depth::Suspect) || unrecognised {
        return plainly(Phase::Unknown);
    }
    if let Some(rollout) = group.running() {
        let quiet = memory.stall.as_ref().filter(|clock| clock.rollout == rollout.id);
        let limit = timing.stall_after.saturating_add(rollout.allowance);
        let stalled = quiet.is_some_and(|clock| clock.quiet(timing, now) > limit);
        return plainly(if stalled { Phase::Stalled } else { Phase::Rolling });
    }
    // A batch that rolltop paces has its own time limit, and fails when that runs out.
    if memory.own.as_ref().is_some_and(|own| own.state == OwnState::Pacing) {
        return plainly(Phase::Rolling);
    }

    let unhealthy = group.impaired || group.counts.unhealthy.is_some_and(|count| count > 0);
    let at_rest = match group.standing {
        _ if unhealthy => Phase::Degraded,
        Standing::Outdated => Phase::Pending,
        Standing::OnTarget | Standing::Unknown => Phase::Settled,
    };
    let Some(setback) = last_setback(group, memory).filter(|setback| !memory.dismissed.contains(setback.id))
    else {
        return plainly(at_rest);
    };
    // A member that is still warming up has not yet shown that it is well.
    let moving = group.counts.in_flight.is_some_and(|count| count > 0)
        || group.members().iter().any(|member| member.health == super::Health::WarmingUp);
    // Nor can a read say anything of a roll that failed after it was made.
    let is_too_old = memory.own.as_ref().is_some_and(|own| own.plan == *setback.id && own.at > now);
    let mended = !unhealthy
        && !is_too_old
        && !moving
        && match group.standing {
            Standing::OnTarget => true,
            Standing::Outdated => false,
            Standing::Unknown => group.oldest_member.zip(setback.at).is_some_and(|(oldest, at)| oldest > at),
        };
    Judgement {
        phase: if mended { at_rest } else { setback.phase },
        setback: Some(setback.id.clone()),
        mended,
    }
}

/// Whichever is later, the cloud's last rollout or rolltop's own, if it did not complete.
fn last_setback<'a>(group: &'a Group, memory: &'a Recollection) -> Option<Setback<'a>> {
    let own = memory.own.as_ref().filter(|own| match &group.rollout {
        None => true,
        Some(_) if own.state == OwnState::Cancelled => false,
        Some(rollout) => rollout.started_at.is_none_or(|started_at| started_at <= own.at),
    });
    if let Some(own) = own {
        let phase = match own.state {
            OwnState::Failed => Phase::Failed,
            OwnState::Halted | OwnState::Cancelled => Phase::Halted,
            OwnState::Pacing | OwnState::Completed => return None,
        };
        return Some(Setback { id: &own.plan, phase, at: Some(own.at) });
    }
    let rollout = group.rollout.as_ref()?;
    let phase = match rollout.state {
        RolloutState::Failed => Phase::Failed,
        RolloutState::Stopped => Phase::Halted,
        _ => return None,
    };
    Some(Setback { id: &rollout.id, phase, at: rollout.started_at })
}

#[cfg(test)]
mod tests;
