//! What rolltop keeps about a group between reads, because no single read can tell it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Batch, Group, Health, Phase, ReadDepth, ResourceId, Target, Timing, UpdateStatus, elapsed};
use crate::text::Text;

pub const MAX_GOOD_TARGETS: usize = 5;
const MAX_PAST_TARGETS: usize = 4;
pub const MAX_DISMISSALS: usize = 4;
/// How far `looked_at` may lag, so that an idle fleet is not saved after every read.
const READ_TIME_RESOLUTION: Duration = Duration::from_secs(600);

/// This is a stored format. A missing field takes its default without an error, so a field that is renamed in Rust
/// must keep its spelling with `#[serde(rename)]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupHistory {
    /// The reference of the target last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Text>,
    /// The phase in the last read, by which the next change of phase is recognised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// When the group is known to have been given that target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Timestamp>,
    /// A recent time at which the target was read. It is kept only where members do not report their target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub looked_at: Option<Timestamp>,
    /// The last read that proved what every member runs. It is kept only where members do not report their target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<Box<Verified>>,
    /// The earlier targets, oldest first. Where members do not report their target, their age is compared with these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub past: Vec<PastTarget>,
    /// The targets on which the group was seen settled and healthy, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub good: Vec<GoodTarget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall: Option<Box<StallClock>>,
    /// Members were unhealthy at the last full read, or a roll has failed since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "ailing")]
    pub was_unhealthy: bool,
    /// The ids of failed or stopped rollouts that were acknowledged or recovered from, and must not be reported
    /// again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dismissed: Vec<Text>,
    /// The journal stores this part, and it is filled in from there.
    #[serde(skip)]
    pub plans: PlanHistory,
}

/// What rolltop's own plans have done to a group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanHistory {
    /// The last rollout that rolltop drove or stopped.
    pub local_rollout: Option<Box<LocalRollout>>,
    /// The targets that a rollback left, oldest first.
    pub rolled_back_from: Vec<Target>,
    /// Where a rollback went, unless a later plan went elsewhere.
    pub rolled_back_to: Option<Box<Target>>,
    pub hold: Option<Hold>,
}

/// What an open plan makes a group wait for. It is no part of the phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Hold {
    /// Its turn has not come, or another rollout is ahead of it.
    Queued,
    Paused,
    Baking,
    AwaitingPromotion,
}

/// Gives a cloud access to the groups' histories while it reads or plans.
pub trait History: Send + Sync {
    fn get(&self, id: &ResourceId) -> GroupHistory;

    fn was_unhealthy(&self, id: &ResourceId) -> bool {
        self.get(id).was_unhealthy
    }

    /// Marks a listed group for a full read if it was unhealthy. A list that does not report health cannot show that
    /// it has recovered.
    fn require_full_read(&self, listed: &mut Group) {
        if listed.depth == ReadDepth::Summary && self.was_unhealthy(&listed.id) {
            listed.depth = ReadDepth::LikelyActive;
        }
    }
}

pub struct NoHistory;

impl History for NoHistory {
    fn get(&self, _: &ResourceId) -> GroupHistory {
        GroupHistory::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GoodTarget {
    #[serde(flatten)]
    pub target: Target,
    /// When it was first seen settled and healthy.
    pub seen_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub target: Target,
    /// When the newest member in that read was created, by the cloud's clock. Every older member runs the target too.
    pub newest_member: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastTarget {
    /// `None` if only the time of the change is known.
    pub target: Option<Target>,
    /// The change was made no later than this.
    pub until: Timestamp,
    /// rolltop made the change, so `until` is its exact time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_exact: bool,
    /// When a read last showed that the change had not been made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub looked_at: Option<Timestamp>,
}

/// Measures how long a running rollout has made no progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StallClock {
    pub rollout: Text,
    /// The highest value so far, so that a member which flaps does not count as progress.
    #[serde(rename = "advance")]
    pub progress_counter: u32,
    /// When rolltop first saw that value.
    pub seen_at: Timestamp,
    /// When the rollout reached that value. It is unknown for a rollout that was first seen part way.
    #[serde(rename = "moved_at")]
    pub progressed_at: Option<Timestamp>,
    /// A plan that followed the rollout gave up on it at this value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gave_up: bool,
}

impl StallClock {
    /// Returns how long the rollout has made no progress. The time scale does not apply to the cloud's own
    /// timestamps.
    pub fn time_without_progress(&self, timing: Timing, now: Timestamp) -> Duration {
        let unseen =
            self.progressed_at.map(|progressed_at| elapsed(progressed_at, self.seen_at)).unwrap_or_default();
        unseen.saturating_add(timing.scale.nominal(elapsed(self.seen_at, now)))
    }
}

/// A rollout that rolltop paced itself, or a cloud's rollout that it cancelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalRollout {
    pub plan: Text,
    pub state: LocalRolloutState,
    /// When it last made progress, or ended.
    pub at: Timestamp,
    pub batch: Option<Batch>,
    pub operator: Text,
    pub message: Option<Text>,
    /// How long the process that paces it has shown no sign of running.
    #[serde(skip)]
    pub silent_for: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LocalRolloutState {
    Pacing,
    Completed,
    Failed,
    Halted,
    /// rolltop stopped the platform's rollout. This counts only where the cloud keeps no record of that.
    Cancelled,
}

impl GroupHistory {
    /// Records that the group was given `to` at `at`, as a read, the journal or a pasted error showed.
    ///
    /// Only a change that rolltop made comes with `from`. Recording one change twice has no further effect.
    pub fn retarget(&mut self, from: Option<&Target>, to: &Target, at: Timestamp) {
        let is_new = !self.target.as_ref().is_some_and(|seen| seen.eq_ignore_ascii_case(&to.reference));
        let replaced = self.target.replace(to.reference.clone());
        let seen = if is_new { replaced } else { None }.map(|seen| {
            let good = self.good.iter().find(|good| good.target.reference == seen);
            good.map_or_else(|| Target::new(&seen, &seen), |good| good.target.clone())
        });
        let target = from.cloned().or(seen);
        match self.past.last_mut() {
            Some(last) if !is_new => {
                last.target = target.or(last.target.take());
                if from.is_some() && at <= last.until && !last.is_exact {
                    (last.until, last.is_exact) = (at, true);
                }
            }
            _ => {
                self.past.push(PastTarget {
                    target,
                    until: at,
                    is_exact: from.is_some(),
                    looked_at: self.looked_at,
                });
                self.past.drain(..self.past.len().saturating_sub(MAX_PAST_TARGETS));
                self.changed_at = Some(at);
            }
        }
    }

    /// Records the target that a read shows, which was saved no later than `saved_at`.
    pub fn notice_target(&mut self, target: &Target, saved_at: Timestamp) {
        match &self.target {
            Some(seen) if seen.eq_ignore_ascii_case(&target.reference) => {}
            Some(_) => self.retarget(None, target, saved_at),
            None => self.target = Some(target.reference.clone()),
        }
    }

    /// Records what a fresh read shows: the group's health, a changed target, and the rollout's progress.
    pub fn notice(&mut self, group: &Group, now: Timestamp) {
        if group.depth == ReadDepth::Full {
            self.was_unhealthy = group.counts.unhealthy > Some(0);
        }
        if let Some(target) = &group.target {
            self.notice_target(target, group.saved_at.unwrap_or(now));
            if !group.capabilities.members_report_version
                && self.looked_at.is_none_or(|at| elapsed(at, now) >= READ_TIME_RESOLUTION)
            {
                self.looked_at = Some(now);
            }
            let remaining = || group.members().iter().filter(|member| member.health != Health::Leaving);
            if !group.capabilities.members_report_version
                && remaining().all(|member| member.update_status == UpdateStatus::OnTarget)
                && let Some(newest_member) = remaining().filter_map(|member| member.created_at).max()
            {
                self.verified = Some(Box::new(Verified { target: target.clone(), newest_member }));
            }
        }
        let Some(rollout) = group.running() else {
            self.stall = None;
            return;
        };
        let progressed_at = match self.stall.as_ref().filter(|clock| clock.rollout == rollout.id) {
            Some(clock) if rollout.progress_counter <= clock.progress_counter => return,
            // The progress may be hours old if nothing has read the group since.
            Some(clock) => Some(rollout.progressed_at.filter(|at| *at > clock.seen_at).unwrap_or(now)),
            None => rollout.progressed_at,
        };
        self.stall = Some(Box::new(StallClock {
            rollout: rollout.id.clone(),
            progress_counter: rollout.progress_counter,
            seen_at: now,
            progressed_at,
            gave_up: false,
        }));
    }

    /// Makes the running rollout count as stalled until it next makes progress.
    pub fn give_up_on_rollout(&mut self) {
        if let Some(clock) = &mut self.stall {
            clock.gave_up = true;
        }
    }

    pub fn note_good(&mut self, target: &Target, now: Timestamp) {
        if self.good.first().is_none_or(|newest| newest.target != *target) {
            self.good.retain(|good| !good.target.is_same(target));
            // Most groups only ever have one, and a `Vec` would make room for four.
            self.good.reserve_exact(1);
            self.good.insert(0, GoodTarget { target: target.clone(), seen_at: now });
            self.good.truncate(MAX_GOOD_TARGETS);
        }
    }

    pub fn forget_good(&mut self, target: &Target) {
        self.good.retain(|good| !good.target.is_same(target));
    }

    pub fn dismiss(&mut self, rollout: &Text) {
        if !self.dismissed.contains(rollout) {
            self.dismissed.insert(0, rollout.clone());
            self.dismissed.truncate(MAX_DISMISSALS);
        }
    }
}
