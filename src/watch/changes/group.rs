//! Works out what one new read of a group has changed.

use std::sync::Arc;

use jiff::Timestamp;

use super::{ChangeKind, RolloutMarks, RolloutResult, TrackedRollout};
use crate::fleet::{Freshness, Phase, ReadDepth, Row};

/// What is remembered of one group. A large fleet has many, so the rare parts are boxed.
pub struct TrackedGroup {
    row: Arc<Row>,
    /// The phase in the last successful read.
    phase: Option<Phase>,
    is_unreadable: bool,
    was_fully_read: bool,
    unsettled_by: Option<Unsettled>,
    findings: Box<[&'static str]>,
    rollout: Option<Box<TrackedRollout>>,
}

/// The latest reason for which a group has not been settled. Being pending in between does not change it.
#[derive(Clone, Copy)]
enum Unsettled {
    Rollout,
    Problem,
}

impl TrackedGroup {
    pub fn new(row: &Arc<Row>) -> Self {
        Self {
            row: Arc::clone(row),
            phase: None,
            is_unreadable: false,
            was_fully_read: false,
            unsettled_by: None,
            findings: Box::default(),
            rollout: None,
        }
    }

    pub fn row(&self) -> &Arc<Row> {
        &self.row
    }

    pub fn phase(&self) -> Option<Phase> {
        self.phase
    }

    pub fn rollout(&self) -> Option<&TrackedRollout> {
        self.rollout.as_deref()
    }

    pub fn update(&mut self, row: &Arc<Row>, watched_since: Timestamp) -> Vec<ChangeKind> {
        let before = std::mem::replace(&mut self.row, Arc::clone(row));
        if row.freshness == Freshness::Stale {
            let was_unreadable = std::mem::replace(&mut self.is_unreadable, true);
            return Vec::from_iter((!was_unreadable).then_some(ChangeKind::Unreadable));
        }
        if row.observed_at.is_none() {
            return Vec::new();
        }
        let was_unreadable = std::mem::take(&mut self.is_unreadable);
        let was_rolling = self.rollout().is_some_and(|rollout| !rollout.has_ended());
        let of_rollout = self.follow_rollout(watched_since);
        let of_findings = self.compare_findings();
        let of_phase = self.compare_phases(&before, was_rolling, watched_since);
        self.phase = Some(row.last_known);
        // A change of phase already carries the group's findings.
        let main = match of_phase {
            Some(change) => [Some(change), None],
            None => [was_unreadable.then_some(ChangeKind::Readable), of_findings],
        };
        main.into_iter().flatten().chain(of_rollout).collect()
    }

    fn began_at(&self) -> Option<Timestamp> {
        self.row.group.rollout.as_ref()?.started_at
    }

    fn follow_rollout(&mut self, watched_since: Timestamp) -> Vec<ChangeKind> {
        let (row, phase, began_at) = (&self.row, self.row.last_known, self.began_at());
        let has_changed_phase = self.phase != Some(phase);
        let is_running = self.rollout.as_ref().is_some_and(|rollout| !rollout.has_ended());
        // A rollout can begin and fail between two polls.
        let was_missed = has_changed_phase && phase == Phase::Failed && began_at > Some(watched_since);
        let is_first_read = !is_running && (phase.is_active() || was_missed);
        let was_tracked = self.rollout.is_some();
        if is_first_read {
            self.rollout = Some(Box::new(TrackedRollout::first_seen_in(row)));
        }
        let Some(rollout) = &mut self.rollout else { return Vec::new() };
        let had_ended = rollout.has_ended();
        rollout.record(row);

        let mut changes = Vec::new();
        let is_stuck =
            has_changed_phase && (is_running || is_first_read && was_tracked) && phase == Phase::Stalled;
        if is_stuck || !had_ended && rollout.has_ended() {
            changes.push(ChangeKind::Outcome(rollout.result(row)));
        }
        // A problem that predates the watch is not a change.
        let is_new = was_tracked || began_at.is_none_or(|at| at > watched_since);
        changes.extend(rollout.take_new_flag(row).filter(|_| is_new).map(ChangeKind::Flagged));
        changes
    }

    fn compare_phases(
        &mut self,
        before: &Row,
        was_rolling: bool,
        watched_since: Timestamp,
    ) -> Option<ChangeKind> {
        let phase = self.row.last_known;
        let unsettled_by = self.unsettled_by;
        self.unsettled_by = match phase {
            Phase::Settled => None,
            Phase::Rolling => Some(Unsettled::Rollout),
            Phase::Pending | Phase::Unknown => unsettled_by,
            Phase::Failed | Phase::Stalled | Phase::Degraded | Phase::Halted => Some(Unsettled::Problem),
        };
        match (self.phase, phase) {
            (None, Phase::Rolling) if self.began_at() > Some(watched_since) => Some(ChangeKind::Started),
            (None, _) => phase.needs_attention().then_some(ChangeKind::Entered(phase)),
            (Some(previous), Phase::Settled) => self
                .how_it_settled(before, unsettled_by, was_rolling)
                .or((previous != phase).then_some(ChangeKind::Entered(phase))),
            (Some(previous), _) if previous == phase => None,
            (Some(_), Phase::Rolling) => Some(ChangeKind::Started),
            (Some(_), _) => Some(ChangeKind::Entered(phase)),
        }
    }

    fn how_it_settled(
        &self,
        before: &Row,
        unsettled_by: Option<Unsettled>,
        was_rolling: bool,
    ) -> Option<ChangeKind> {
        let row = &self.row;
        Some(match (unsettled_by, self.rollout()) {
            // A cloud that reverts a failed rollout by itself goes straight from rolling to settled.
            (Some(Unsettled::Rollout), Some(rollout)) if rollout.is_given_up(row) => {
                ChangeKind::Recovered(Some(rollout.result(row)))
            }
            (Some(Unsettled::Rollout), Some(rollout)) => ChangeKind::Finished(rollout.result(row)),
            (Some(_), rollout) => {
                ChangeKind::Recovered(rollout.filter(|_| was_rolling).map(|it| it.result(row)))
            }
            (None, _) => {
                // The rollout may have run during an outage, so the earlier read counts however old it is.
                let earlier = RolloutMarks::of(&Row { freshness: Freshness::Fresh, ..before.clone() });
                let was_updated = RolloutMarks::of(row).shows_update_since(&earlier);
                return was_updated.then_some(ChangeKind::Finished(RolloutResult::Finished));
            }
        })
    }

    /// A list shows fewer findings than a full read, so going from one to the other is not a change.
    fn compare_findings(&mut self) -> Option<ChangeKind> {
        let (is_full, phase) = (self.row.group.depth == ReadDepth::Full, self.row.last_known);
        if self.was_fully_read && !is_full && self.phase == Some(phase) {
            return None;
        }
        let is_first_full_read = is_full && !self.was_fully_read;
        self.was_fully_read = is_full;
        let mut ids: Vec<_> = self.row.findings().iter().map(|finding| finding.kind.id).collect();
        ids.sort_unstable();
        ids.dedup();
        let earlier = std::mem::replace(&mut self.findings, ids.into());
        if self.phase.is_none() || earlier == self.findings || is_first_full_read && !phase.needs_attention()
        {
            return None;
        }
        let missing = |ids: &[&'static str], from: &[&'static str]| {
            ids.iter().copied().filter(|id| !from.contains(id)).collect()
        };
        Some(ChangeKind::Findings {
            added: missing(&self.findings, &earlier),
            cleared: missing(&earlier, &self.findings),
        })
    }
}
