//! Compares each read of a group with the one before it. The console's alerts, `events` and `wait` all use this,
//! so they agree on what has happened. There is no I/O.

mod group;
mod marks;
mod rollout;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use self::group::TrackedGroup;
pub use self::marks::RolloutMarks;
pub use self::rollout::{RolloutResult, TrackedRollout};
use super::Flag;
use crate::fleet::{Phase, Row, RowKey};

/// Something that has happened to one group.
#[derive(Clone, Debug)]
pub struct Change {
    /// The read that showed it.
    pub row: Arc<Row>,
    /// The phase in the last successful read before it, if there was one.
    pub previous: Option<Phase>,
    pub kind: ChangeKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// The group is now rolling.
    Started,
    /// It has settled after rolling.
    Finished(RolloutResult),
    /// It has settled after it was failed, stalled, degraded or halted, or after a rollout that did not complete.
    /// The result is that of the rollout, if one ended with this.
    Recovered(Option<RolloutResult>),
    /// Any other change of phase.
    Entered(Phase),
    /// The phase is the same, and these finding ids have come and gone.
    Findings {
        added: Vec<&'static str>,
        cleared: Vec<&'static str>,
    },
    /// A rollout has stalled, failed or ended. This comes beside the change of phase, if there is one.
    Outcome(RolloutResult),
    /// A rollout is still running, but its group is at risk or down.
    Flagged(Flag),
    /// The group has missed its polls.
    Unreadable,
    /// It can be read again, and its phase is as it was.
    Readable,
    Removed {
        was_rolling: bool,
    },
}

/// Remembers the last read of every group.
///
/// The first read of a group is a change only if the group needs attention, or its rollout began after the watch did.
pub struct ChangeDetector {
    started_at: Timestamp,
    groups: HashMap<RowKey, TrackedGroup>,
}

impl ChangeDetector {
    pub fn new(started_at: Timestamp) -> Self {
        Self { started_at, groups: HashMap::new() }
    }

    /// Returns what has changed since the last row of the same group. It is cheap for a row that is the same.
    pub fn observe(&mut self, row: &Arc<Row>) -> Vec<Change> {
        let group = match self.groups.entry(row.key()) {
            Entry::Occupied(known) if Arc::ptr_eq(known.get().row(), row) => return Vec::new(),
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(TrackedGroup::new(row)),
        };
        let previous = group.phase();
        let kinds = group.update(row, self.started_at);
        kinds.into_iter().map(|kind| Change { row: Arc::clone(row), previous, kind }).collect()
    }

    /// Forgets a group that no longer has a row.
    pub fn remove(&mut self, key: &RowKey) -> Option<Change> {
        let group = self.groups.remove(key)?;
        let was_rolling = group.rollout().is_some_and(|rollout| !rollout.has_ended());
        let (row, previous) = (Arc::clone(group.row()), group.phase());
        Some(Change { row, previous, kind: ChangeKind::Removed { was_rolling } })
    }

    /// Observes every row of a snapshot, and removes the groups that it lacks.
    pub fn observe_all(&mut self, rows: &[Arc<Row>]) -> Vec<Change> {
        let mut changes: Vec<_> = rows.iter().flat_map(|row| self.observe(row)).collect();
        if self.groups.len() > rows.len() {
            let present: HashSet<_> = rows.iter().map(|row| row.key()).collect();
            let mut gone: Vec<_> = self.groups.keys().filter(|key| !present.contains(key)).cloned().collect();
            gone.sort();
            // A group that is now shown as its node pool has not been deleted.
            let covered: HashSet<_> =
                rows.iter().flat_map(|row| &row.group.covers).map(|it| &it.id).collect();
            let removed = gone.iter().filter_map(|key| self.remove(key));
            changes.extend(removed.filter(|change| !covered.contains(&change.row.group.id)));
        }
        changes
    }

    /// The group's running rollout, or else the last that was seen.
    pub fn rollout(&self, key: &RowKey) -> Option<&TrackedRollout> {
        self.groups.get(key)?.rollout()
    }
}
