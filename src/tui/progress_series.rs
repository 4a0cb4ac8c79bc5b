//! One rollout as the console has seen it: its progress over time, its rate, and how it ended.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::fleet::{EventLevel, Expected, GroupEvent, Phase, Proof, Row, elapsed, prove};
use crate::present::row::updated_share;
pub use crate::watch::RolloutResult;
use crate::watch::TrackedRollout;

const MAX_SAMPLES: usize = 128;
const MAX_EVENTS: usize = 16;

/// The recorded progress of one rollout.
pub struct ProgressSeries {
    pub row: Arc<Row>,
    /// The time and value of each change in progress, oldest first.
    pub samples: VecDeque<(Timestamp, f64)>,
    pub events: VecDeque<GroupEvent>,
    pub ended_at: Option<Timestamp>,
    result: RolloutResult,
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
        Self { row: Arc::clone(row), samples, events, ended_at: None, result: RolloutResult::Unproven }
    }

    /// A rollout that had ended when the console first saw its group.
    pub fn ended_earlier(row: &Arc<Row>, now: Timestamp) -> Self {
        Self { ended_at: Some(row.last_progress_at.unwrap_or(now)), ..Self::new(row) }
    }

    pub fn record(&mut self, row: &Arc<Row>, rollout: &TrackedRollout, now: Timestamp) {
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
        self.result = rollout.result(row);
        if rollout.has_ended() {
            self.ended_at.get_or_insert(at);
        }
    }

    pub fn result(&self) -> RolloutResult {
        self.result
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
