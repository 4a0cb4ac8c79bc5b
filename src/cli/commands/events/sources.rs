//! Reports a source that cannot be listed when none of its rows would. Silence would otherwise pass for a healthy
//! fleet.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::event::Event;
use crate::fleet::SourceName;
use crate::present::fleet::source_error;
use crate::watch::Snapshot;

/// Once a source has been listed, an error must last this long, so that one failed poll pages nobody.
const MIN_OUTAGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct SourceMonitor(HashMap<SourceName, SourceState>);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum SourceState {
    #[default]
    NeverListed,
    Listed,
    FailingSince(Instant),
    Reported,
}

impl SourceMonitor {
    pub fn observe(&mut self, snapshot: &Snapshot, now: Instant) -> Vec<Event> {
        let mut events = Vec::new();
        for source in &snapshot.sources {
            let state = self.0.entry(source.name.clone()).or_default();
            let has_row_errors =
                || snapshot.rows.iter().any(|row| row.source == source.name && row.error.is_some());
            let next = match *state {
                _ if source.is_complete() => SourceState::Listed,
                _ if source.errors.is_empty() || has_row_errors() => *state,
                SourceState::Listed => SourceState::FailingSince(now),
                SourceState::FailingSince(since) if now.duration_since(since) < MIN_OUTAGE => *state,
                SourceState::NeverListed | SourceState::FailingSince(_) | SourceState::Reported => {
                    SourceState::Reported
                }
            };
            if (next == SourceState::Reported) != (*state == SourceState::Reported) {
                events.push(Event::of_source(&source.name, source_error(source)));
            }
            *state = next;
        }
        events
    }
}
