//! Keeps the progress of every rollout that the console sees.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::progress_series::ProgressSeries;
use super::row_index::RowChanges;
use crate::fleet::{Phase, RowKey, elapsed};
use crate::watch::{Change, ChangeDetector, ChangeKind, Urgency};

/// How long a rollout that has ended stays on the wall once its group is proven settled.
const RETENTION: Duration = Duration::from_secs(600);
/// The most rollouts that are kept after they have ended well.
const MAX_RETAINED: usize = 100;

/// The series of every running or recently ended rollout.
pub struct ProgressHistory {
    detector: ChangeDetector,
    series: HashMap<RowKey, ProgressSeries>,
}

impl ProgressHistory {
    pub fn new(opened_at: Timestamp) -> Self {
        Self { detector: ChangeDetector::new(opened_at), series: HashMap::new() }
    }

    /// Returns what has happened to the changed rows.
    pub fn record(&mut self, rows: &RowChanges, now: Timestamp) -> Vec<Change> {
        let mut changes = Vec::new();
        for row in &rows.changed {
            let (key, found) = (row.key(), self.detector.observe(row));
            let has_outcome = found.iter().any(|change| matches!(change.kind, ChangeKind::Outcome(_)));
            changes.extend(found);
            let Some(rollout) = self.detector.rollout(&key) else {
                // A rollout that failed before the console opened belongs on the wall until that is resolved.
                if matches!(row.last_known, Phase::Failed | Phase::Halted) {
                    self.series.insert(key, ProgressSeries::ended_earlier(row, now));
                } else {
                    self.series.remove(&key);
                }
                continue;
            };
            let is_current = has_outcome || !rollout.has_ended();
            let mut series = match self.series.remove(&key) {
                Some(series) if series.ended_at.is_none() || !is_current => series,
                _ if is_current => ProgressSeries::new(row),
                _ => continue,
            };
            series.record(row, rollout, now);
            self.series.insert(key, series);
        }
        for key in rows.removed.iter().map(|row| row.key()) {
            self.series.remove(&key);
            changes.extend(self.detector.remove(&key));
        }
        self.prune(now);
        changes
    }

    fn prune(&mut self, now: Timestamp) {
        let mut ends: Vec<_> = self.series.values().filter_map(ProgressSeries::settled_at).collect();
        ends.sort_unstable();
        // Ties are all kept. One list request can end many rollouts at the same time, and dropping some of
        // them would be arbitrary.
        let oldest_kept = ends.into_iter().nth_back(MAX_RETAINED - 1);
        let is_retained = |at| elapsed(at, now) < RETENTION && Some(at) >= oldest_kept;
        self.series.retain(|_, series| series.settled_at().is_none_or(is_retained));
    }

    pub fn get(&self, key: &RowKey) -> Option<&ProgressSeries> {
        self.series.get(key)
    }

    /// The rollouts for the wall: problems first, then running ones, then ended ones. Each set is sorted by
    /// name, so that panes keep their positions.
    pub fn wall(&self) -> Vec<&ProgressSeries> {
        // A cluster is left out if one of its node groups already shows the same phase.
        let children = self
            .series
            .values()
            .filter_map(|series| Some((&series.row.group.parent.as_ref()?.id, series.row.last_known)));
        let covered: HashSet<_> = children.collect();
        let is_uncovered =
            |series: &&ProgressSeries| !covered.contains(&(&series.row.group.id, series.row.last_known));
        let mut shown: Vec<_> = self.series.values().filter(is_uncovered).collect();
        shown.sort_by_key(|series| {
            (
                !series.row.needs_attention(),
                Urgency::of(&series.row),
                &series.row.group.name,
                &series.row.group.id,
                &series.row.source,
            )
        });
        shown
    }
}
