//! What the console has seen of each rollout: its progress over time, its speed, and how it ended.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::catalogue::Turnover;
use crate::fleet::{Event, Phase, Row, RowKey, Severity, elapsed};

/// How long a rollout that ended without trouble stays on the wall. Trouble stays until it clears.
const LINGER: Duration = Duration::from_secs(600);
/// Of those, the latest so many.
const MOST_LINGERING: usize = 100;
const SAMPLES_KEPT: usize = 128;
const EVENTS_KEPT: usize = 16;

pub struct Trail {
    pub row: Arc<Row>,
    /// Each time that the progress changed, oldest first.
    pub samples: VecDeque<(Timestamp, f64)>,
    pub events: VecDeque<Event>,
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forecast {
    pub members_a_minute: Option<f64>,
    /// `None` once it is overdue.
    pub left: Option<Duration>,
}

pub enum Change {
    /// A rollout failed, stalled or ended, and the row is now in this phase.
    Reached(Arc<Row>, Phase),
    /// The group went away in mid-rollout.
    Vanished(Arc<Row>),
}

pub struct Trails {
    opened_at: Timestamp,
    trails: HashMap<RowKey, Trail>,
}

impl Trails {
    pub fn new(opened_at: Timestamp) -> Self {
        Self { opened_at, trails: HashMap::new() }
    }

    pub fn take(&mut self, turnover: &Turnover, now: Timestamp) -> Vec<Change> {
        let mut changes = Vec::new();
        for row in &turnover.read {
            let (phase, known) = (row.last_known, self.trails.remove(&row.key()));
            let was = known.as_ref().map(|trail| trail.row.last_known);
            let began_at = row.group.rollout.as_ref().and_then(|rollout| rollout.started_at);
            // A rollout can begin and fail between two polls.
            let was_missed = was.is_none() && phase == Phase::Failed && began_at > Some(self.opened_at);
            let mut trail = match known {
                Some(trail) if trail.ended_at.is_none() || !phase.is_active() => trail,
                _ if phase.is_active() || was_missed => Trail::new(row),
                _ => continue,
            };
            let has_turned = was.is_some_and(|was| was != phase) && phase != Phase::Unknown;
            let is_news = trail.ended_at.is_none() && phase != Phase::Rolling || phase == Phase::Failed;
            if was_missed || has_turned && is_news {
                changes.push(Change::Reached(Arc::clone(row), phase));
            }
            trail.take(row, now);
            self.trails.insert(row.key(), trail);
        }
        let gone = turnover.gone.iter().filter_map(|row| self.trails.remove(&row.key()));
        changes
            .extend(gone.filter(|trail| trail.ended_at.is_none()).map(|trail| Change::Vanished(trail.row)));
        self.let_go(now);
        changes
    }

    fn let_go(&mut self, now: Timestamp) {
        let mut ends: Vec<_> = self.trails.values().filter_map(Trail::ended_well_at).collect();
        ends.sort_unstable();
        // A tie is kept whole: a list ends many at one time, and none of them is the one to drop.
        let oldest_kept = ends.into_iter().nth_back(MOST_LINGERING - 1);
        let lingers = |at| elapsed(at, now) < LINGER && Some(at) >= oldest_kept;
        self.trails.retain(|_, trail| trail.ended_well_at().is_none_or(lingers));
    }

    pub fn with_key(&self, key: &RowKey) -> Option<&Trail> {
        self.trails.get(key)
    }

    /// Trouble first, then what moves, then what has ended; by name within each, so that panes keep their places.
    pub fn wall(&self) -> Vec<&Trail> {
        // A cluster's roll is shown by the node groups that it takes.
        let children = self
            .trails
            .values()
            .filter_map(|trail| Some((&trail.row.group.parent.as_ref()?.id, trail.row.last_known)));
        let told: HashSet<_> = children.collect();
        let is_untold = |trail: &&Trail| !told.contains(&(&trail.row.group.id, trail.row.last_known));
        let mut trails: Vec<_> = self.trails.values().filter(is_untold).collect();
        trails.sort_by_key(|trail| {
            (trail.row.last_known, &trail.row.group.name, &trail.row.group.id, &trail.row.source)
        });
        trails
    }
}

impl Trail {
    fn new(row: &Arc<Row>) -> Self {
        let (samples, events) = Default::default();
        Self { row: Arc::clone(row), samples, events, ended_at: None }
    }

    fn take(&mut self, row: &Arc<Row>, now: Timestamp) {
        let (phase, at) = (row.last_known, row.observed_at.unwrap_or(now));
        if phase != self.row.last_known {
            let severity = if phase.is_trouble() { Severity::Trouble } else { Severity::Info };
            self.note(Event { at, severity, text: format!("became {phase}").into() });
        } else if let Some(batch) =
            row.batch().filter(|batch| phase.is_active() && Some(*batch) != self.row.batch())
        {
            let text = format!("reached batch {} of {}", batch.number, batch.of).into();
            self.note(Event { at, severity: Severity::Info, text });
        }
        if let Some(progress) = row.group.progress()
            && self.samples.back().is_none_or(|(_, last)| *last != progress)
        {
            // Thinning keeps the whole span of a long rollout.
            if self.samples.len() == SAMPLES_KEPT {
                self.samples = self.samples.iter().copied().step_by(2).collect();
            }
            self.samples.push_back((at, progress));
        }
        if !phase.is_active() && phase != Phase::Unknown {
            self.ended_at.get_or_insert(at);
        }
        self.row = Arc::clone(row);
    }

    fn ended_well_at(&self) -> Option<Timestamp> {
        self.ended_at.filter(|_| !self.row.last_known.is_trouble())
    }

    fn note(&mut self, event: Event) {
        if self.events.len() == EVENTS_KEPT {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    pub fn progress_at(&self, at: Timestamp) -> Option<f64> {
        self.samples.iter().rev().find(|(sampled_at, _)| *sampled_at <= at).map(|(_, progress)| *progress)
    }

    /// It takes two moves: the first sample only says where the rollout stood, not when it got there.
    pub fn forecast(&self, now: Timestamp) -> Option<Forecast> {
        let (&(first_at, first), &(last_at, last)) = (self.samples.get(1)?, self.samples.back()?);
        let per_second = (last - first) / elapsed(first_at, last_at).as_secs_f64();
        if self.row.phase() != Phase::Rolling || !per_second.is_finite() || per_second <= 0.0 {
            return None;
        }
        let left = Duration::try_from_secs_f64((1.0 - last) / per_second).ok();
        Some(Forecast {
            members_a_minute: self.row.group.counts.total.map(|total| per_second * 60.0 * f64::from(total)),
            left: left
                .and_then(|left| left.checked_sub(elapsed(last_at, now)))
                .filter(|left| !left.is_zero()),
        })
    }
}
