//! One rollout as the console has seen it: its progress over time, its rate, and how it ended.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::fleet::{
    EventLevel, Expected, ExpectedTarget, GroupEvent, LocalRolloutState, Obstacle, Phase, Proof,
    RolloutState, Row, Shortfall, Target, elapsed, prove,
};
use crate::present::row::updated_share;
use crate::text::Text;
use crate::watch::Flag;

const MAX_SAMPLES: usize = 128;
const MAX_EVENTS: usize = 16;

/// The recorded progress of one rollout.
pub struct ProgressSeries {
    pub row: Arc<Row>,
    /// The time and value of each change in progress, oldest first.
    pub samples: VecDeque<(Timestamp, f64)>,
    pub events: VecDeque<GroupEvent>,
    pub ended_at: Option<Timestamp>,
    first_seen_at: Option<Timestamp>,
    /// The version that the instances ran before the rollout.
    from: Option<Target>,
    /// The version that the rollout was deploying when it was last seen running.
    to: Option<Target>,
    /// The rollout's id when it was last seen running.
    rollout_id: Option<Text>,
    /// Whether the rollout was cancelled or failed. This stays set if the group recovers later.
    was_stopped: bool,
    /// The worst flag that has raised an alert, so that a flapping instance alerts only once.
    alerted_flag: Option<Flag>,
}

/// How a rollout ended, judged by the group's current state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RolloutResult {
    /// The rollout completed, and the group is proven to be settled on the new version.
    Finished,
    /// The group is proven to be settled, but on the version that it ran before the rollout.
    RolledBack,
    /// The group is proven to be settled, but the rollout did not complete.
    Stopped,
    Unproven,
}

/// An estimate from a rollout's progress so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forecast {
    pub instances_per_minute: Option<f64>,
    /// The time remaining. It is `None` once the estimate has passed.
    pub remaining: Option<Duration>,
}

impl ProgressSeries {
    pub fn new(row: &Arc<Row>) -> Self {
        let (samples, events) = Default::default();
        Self {
            row: Arc::clone(row),
            samples,
            events,
            ended_at: None,
            first_seen_at: row.observed_at,
            from: None,
            to: None,
            rollout_id: None,
            was_stopped: false,
            alerted_flag: None,
        }
    }

    pub fn record(&mut self, row: &Arc<Row>, now: Timestamp) {
        let (phase, at) = (row.last_known, row.observed_at.unwrap_or(now));
        if phase != self.row.last_known {
            let severity = if phase.needs_attention() { EventLevel::Error } else { EventLevel::Info };
            self.push_event(GroupEvent { at, severity, text: format!("became {phase}").into() });
        } else if let Some(batch) =
            row.batch().filter(|batch| phase.is_active() && Some(*batch) != self.row.batch())
        {
            let text = format!("reached batch {} of {}", batch.number, batch.of).into();
            self.push_event(GroupEvent { at, severity: EventLevel::Info, text });
        }
        if let Some(progress) = updated_share(row)
            && self.samples.back().is_none_or(|(_, last)| *last != progress)
        {
            // Drop every second sample, so that the chart still covers all of a long rollout.
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
            }
            self.samples.push_back((at, progress));
        }
        self.row = Arc::clone(row);
        self.follow_rollout();
        // The last instances may still be starting. The result is not known until they are ready.
        let is_settling = matches!(
            prove(row, Expected::SETTLED),
            Proof::NotYet(Obstacle::Unknown | Obstacle::Shortfall(Shortfall::Starting | Shortfall::Busy))
        );
        if !phase.is_active() && !is_settling {
            self.ended_at.get_or_insert(at);
        }
    }

    fn follow_rollout(&mut self) {
        let (row, group) = (&self.row, &self.row.group);
        if row.last_known.is_active() {
            let running = group.running();
            self.to = running.and_then(|it| it.to.clone()).or_else(|| group.target.clone());
            self.rollout_id = running.map(|it| it.id.clone());
            if self.from.is_none() {
                let is_other = |old: &Target| self.to.as_ref().is_none_or(|new| !new.is_same(old));
                self.from = group.previous.clone().filter(is_other);
            }
        }
        let by_cloud = group.rollout.as_ref().is_some_and(|it| {
            self.rollout_id.as_ref() == Some(&it.id)
                && matches!(it.state, RolloutState::Stopped | RolloutState::Failed)
        });
        let by_rolltop = row.local_rollout.as_ref().is_some_and(|own| {
            Some(own.at) >= self.first_seen_at
                && !matches!(own.state, LocalRolloutState::Pacing | LocalRolloutState::Completed)
        });
        self.was_stopped |= by_cloud || by_rolltop || matches!(row.last_known, Phase::Failed | Phase::Halted);
    }

    pub fn take_new_flag(&mut self) -> Option<Flag> {
        let flag = Flag::of(&self.row)?;
        if self.row.phase() != Phase::Rolling
            || self.alerted_flag.is_some_and(|alerted_flag| flag >= alerted_flag)
        {
            return None;
        }
        self.alerted_flag = Some(flag);
        Some(flag)
    }

    pub fn result(&self) -> RolloutResult {
        let group = &self.row.group;
        let is_proven_on = |target: &Option<Target>| {
            let saved = group
                .saved_targets()
                .find(|saved| target.as_ref().is_some_and(|it| is_same_version(it, saved)));
            let target = saved.map_or(ExpectedTarget::NotSaved, ExpectedTarget::Saved);
            prove(&self.row, Expected { target, ..Expected::SETTLED }) == Proof::Proven
        };
        if prove(&self.row, Expected::SETTLED) != Proof::Proven {
            RolloutResult::Unproven
        } else if group.stable_target.is_none() && is_proven_on(&self.from) {
            RolloutResult::RolledBack
        } else if !self.was_stopped && (self.to.is_none() || is_proven_on(&self.to)) {
            RolloutResult::Finished
        } else {
            RolloutResult::Stopped
        }
    }

    pub fn settled_at(&self) -> Option<Timestamp> {
        let ended_at = self.ended_at?;
        if prove(&self.row, Expected::SETTLED) == Proof::Proven { Some(ended_at) } else { None }
    }

    fn push_event(&mut self, event: GroupEvent) {
        if self.events.len() == MAX_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    pub fn progress_at(&self, at: Timestamp) -> Option<f64> {
        self.samples.iter().rev().find(|(sampled_at, _)| *sampled_at <= at).map(|(_, progress)| *progress)
    }

    /// Estimates the rate and the time remaining. This needs two changes in progress, because the first
    /// sample shows where the rollout was but not when it got there.
    pub fn forecast(&self, now: Timestamp) -> Option<Forecast> {
        let (&(first_at, first), &(last_at, last)) = (self.samples.get(1)?, self.samples.back()?);
        let per_second = (last - first) / elapsed(first_at, last_at).as_secs_f64();
        if self.row.phase() != Phase::Rolling || !per_second.is_finite() || per_second <= 0.0 {
            return None;
        }
        let remaining = Duration::try_from_secs_f64((1.0 - last) / per_second).ok();
        Some(Forecast {
            instances_per_minute: self
                .row
                .group
                .counts
                .total
                .map(|total| per_second * 60.0 * f64::from(total)),
            remaining: remaining
                .and_then(|remaining| remaining.checked_sub(elapsed(last_at, now)))
                .filter(|remaining| !remaining.is_zero()),
        })
    }
}

/// Whether two targets are the same version. An alias such as `latest` is pinned to a version only while all
/// instances agree on one, so an unpinned alias is compared by name.
fn is_same_version(one: &Target, other: &Target) -> bool {
    one.is_same(other) || one.pinned.is_none() && one.reference.eq_ignore_ascii_case(&other.reference)
}
