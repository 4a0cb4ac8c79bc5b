//! One account of a source: how its list stands, and the queue of its units.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tokio::time::Instant;

use super::pace::{Now, Pace, Place, Tier};
use crate::fleet::{ResourceId, Text};
use crate::http::Error;

/// A call that is made over and over, one at a time.
pub struct Chore {
    /// `None` while it runs.
    due: Option<Instant>,
    /// It was asked for while it ran.
    again: bool,
    failures: u32,
    pub has_ended_once: bool,
    pub errors: Vec<Error>,
}

impl Chore {
    pub fn due_at(now: Now) -> Self {
        Self { due: Some(now.instant), again: false, failures: 0, has_ended_once: false, errors: Vec::new() }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn begin(&mut self) {
        self.due = None;
    }

    pub fn hasten(&mut self, now: Now) {
        self.again = self.due.is_none();
        self.due = self.due.map(|due| due.min(now.instant));
    }

    pub fn end(&mut self, errors: Vec<Error>, interval: std::time::Duration, pace: Pace, now: Now) {
        self.failures = if errors.is_empty() { 0 } else { self.failures.saturating_add(1) };
        let pause = if errors.is_empty() { interval } else { pace.retry(self.failures) };
        self.due = Some(if std::mem::take(&mut self.again) { now.instant } else { now.instant + pause });
        (self.errors, self.has_ended_once) = (errors, true);
    }
}

/// How many reads of each tier are in flight.
#[derive(Default)]
pub struct InFlight(BTreeMap<Tier, usize>);

impl InFlight {
    pub fn of(&self, tier: Tier) -> usize {
        self.0.get(&tier).copied().unwrap_or_default()
    }

    pub fn add(&mut self, tier: Tier) {
        *self.0.entry(tier).or_default() += 1;
    }

    pub fn remove(&mut self, tier: Tier) {
        self.0.entry(tier).and_modify(|count| *count = count.saturating_sub(1));
    }
}

#[derive(Default)]
pub struct Scope {
    /// `None` for the scope of units that were named by id.
    pub list: Option<Chore>,
    /// Its last list failed outright.
    pub is_down: bool,
    pub notes: Vec<Text>,
    /// How many its last whole list held.
    pub groups: usize,
    pub queue: BTreeMap<Place, ResourceId>,
    pub in_flight: InFlight,
    /// When a read of each tier last succeeded.
    pub served: BTreeMap<Tier, Timestamp>,
}

impl Scope {
    /// The longest overdue unit of a tier, or the next to fall due, if there is room to read it.
    pub fn head(&self, tier: Tier, epoch: Instant) -> Option<Place> {
        // While the list fails, it alone tests the water for the units that are not urgent.
        let is_held = self.is_down && tier > Tier::Rolling;
        if is_held || self.in_flight.of(tier) >= tier.slots().0 {
            return None;
        }
        self.queue.range((tier, epoch, 0)..).next().map(|(place, _)| *place).filter(|place| place.0 == tier)
    }
}
