//! Polls one source. `schedule` starts the calls that are due, and `results` applies what they return.

mod results;
mod schedule;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use enum_map::EnumMap;
use indexmap::IndexMap;
use jiff::Timestamp;
use tokio::time::Instant;
use wildmatch::WildMatch;

use super::SourceStatus;
use super::intervals::{Now, PollIntervals, SourceSize, Tier};
use super::periodic_call::PeriodicCall;
use super::scope::PolledScope;
use super::unit::{Attention, ReadState, RefreshReason, Unit};
use crate::clouds::Listing;
use crate::fleet::{Group, ResourceId, Row, RowKey, SourceName};
use crate::http::Result;
use crate::source::Source;
use crate::text::Text;

/// If the operator names no more than this many units, all of them count as focused.
const MAX_FOCUSED_UNITS: usize = 100;
/// The cursor must stay on a row for this long before the row is read, so that scrolling sends no requests.
const FOCUS_DEBOUNCE: Duration = Duration::from_millis(60);

/// The groups to watch. If both lists are empty, every group is watched.
#[derive(Clone, Debug, Default)]
pub struct WatchTargets {
    /// These groups are read directly, without a list call.
    pub ids: Vec<RowKey>,
    /// Group names, with or without wildcards.
    pub globs: Vec<String>,
}

/// The polling state of one source. It does no I/O itself: it spawns calls and is given their results.
pub struct Poller {
    source: Source,
    intervals: PollIntervals,
    /// The size as of the last list.
    size: SourceSize,
    /// The rows of all sources, as of the last snapshot.
    pub fleet_rows: usize,
    targets: SourceTargets,
    /// The call that finds the source's scopes. It is `None` if every group was requested by id.
    discovery: Option<PeriodicCall>,
    scopes: BTreeMap<Option<Text>, PolledScope>,
    /// The order is stable, so a consumer finds each row where it was in the previous snapshot.
    units: IndexMap<ResourceId, Unit>,
    focused_group: Option<ResourceId>,
    focused_unit: Option<ResourceId>,
    in_flight: EnumMap<Tier, usize>,
    /// No call can start before this. It is `None` while every call waits for another to finish.
    next_dispatch: Option<Instant>,
    last_queue_sequence: u64,
    /// Ticks count from this instant.
    epoch: Instant,
    last_read: Option<Timestamp>,
    deletion_notices: VecDeque<DeletionNotice>,
    change_level: ChangeLevel,
}

/// Tells the operator that a group was deleted during its rollout.
struct DeletionNotice {
    message: Text,
    expires_at: Instant,
}

/// The most important change since the last snapshot. It decides how soon the next one is published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeLevel {
    Unchanged,
    /// Only ages and counts have changed.
    Routine,
    /// A phase, an error or a rollout's progress has changed.
    Notable,
    /// A focused group has changed.
    Focused,
}

impl ChangeLevel {
    fn raise(&mut self, level: Self) {
        *self = level.max(*self);
    }
}

pub enum CallResult {
    Discovery(Result<Vec<Text>>),
    List { scope: Text, began: Now, listing: Result<Listing> },
    Read { unit: ResourceId, began: Now, task: tokio::task::Id, groups: Result<Vec<Group>> },
}

/// The part of the [`WatchTargets`] that applies to one source.
struct SourceTargets {
    everything: bool,
    ids: Vec<ResourceId>,
    globs: Vec<WildMatch>,
}

impl SourceTargets {
    fn new(targets: &WatchTargets, source: &SourceName) -> Self {
        Self {
            everything: targets.ids.is_empty() && targets.globs.is_empty(),
            ids: targets.ids.iter().filter(|key| key.source == *source).map(|key| key.id.clone()).collect(),
            globs: targets.globs.iter().map(|glob| WildMatch::new_case_insensitive(glob)).collect(),
        }
    }

    fn matches(&self, group: &Group) -> bool {
        self.everything
            || self.ids.contains(&group.id)
            || self.globs.iter().any(|glob| glob.matches(&group.name))
            || group.covers.iter().any(|covered| self.is_named_exactly(&covered.name))
    }

    /// A group beneath a node pool has no row, so its pool is watched in its place.
    fn is_named_exactly(&self, name: &str) -> bool {
        self.globs.iter().any(|glob| glob.pattern().eq_ignore_ascii_case(name))
    }
}

impl Poller {
    /// Returns `None` if `targets` selects nothing from this source.
    pub fn new(source: Source, targets: &WatchTargets, now: Now) -> Option<Self> {
        let targets = SourceTargets::new(targets, source.name());
        let needs_lists = targets.everything || !targets.globs.is_empty();
        if !needs_lists && targets.ids.is_empty() {
            return None;
        }
        let mut poller = Self {
            intervals: PollIntervals::of(&source, SourceSize::default()),
            size: SourceSize::default(),
            fleet_rows: 0,
            source,
            discovery: needs_lists.then(|| PeriodicCall::due_at(now)),
            scopes: BTreeMap::from([(None, PolledScope::default())]),
            units: targets.ids.iter().map(|id| (id.clone(), Unit::new(None))).collect(),
            targets,
            focused_group: None,
            focused_unit: None,
            in_flight: EnumMap::default(),
            next_dispatch: Some(now.instant),
            last_queue_sequence: 0,
            epoch: now.instant,
            last_read: None,
            deletion_notices: VecDeque::new(),
            change_level: ChangeLevel::Notable,
        };
        for id in poller.targets.ids.clone() {
            poller.request_read(&id, RefreshReason::Requested { at: now.instant }, now);
        }
        Some(poller)
    }

    pub fn source_name(&self) -> &SourceName {
        self.source.name()
    }

    pub fn change_level(&self) -> ChangeLevel {
        self.change_level
    }

    fn attention(&self, unit: &ResourceId) -> Attention {
        let all_are_focused = !self.targets.everything && self.units.len() <= MAX_FOCUSED_UNITS;
        if all_are_focused || self.focused_unit.as_ref() == Some(unit) {
            Attention::Focused
        } else {
            Attention::Background
        }
    }

    fn unit_of(&self, group: &ResourceId) -> Option<ResourceId> {
        if self.units.contains_key(group) {
            return Some(group.clone());
        }
        let contains_group = |unit: &Unit| unit.rows.iter().any(|row| row.group.id == *group);
        self.units.iter().find(|(_, unit)| contains_group(unit)).map(|(id, _)| id.clone())
    }

    pub fn set_focus(&mut self, group: Option<&ResourceId>, now: Now) {
        if group == self.focused_group.as_ref() {
            return;
        }
        self.focused_group = group.cloned();
        let focus = group.and_then(|group| self.unit_of(group));
        if focus == self.focused_unit {
            return;
        }
        if let Some(previous) = std::mem::replace(&mut self.focused_unit, focus.clone()) {
            // The cursor left before the debounce ended, so the read that it asked for is not needed.
            if let Some(unit) = self.units.get_mut(&previous)
                && matches!(unit.refresh_reason, Some(RefreshReason::Requested { at }) if at > now.instant)
            {
                unit.refresh_reason = None;
            }
            self.enqueue(&previous, now);
        }
        if let Some(focus) = focus {
            self.request_read(&focus, RefreshReason::Requested { at: now.instant + FOCUS_DEBOUNCE }, now);
        }
    }

    pub fn refresh(&mut self, group: &ResourceId, now: Now) {
        if let Some(unit) = self.unit_of(group) {
            self.request_read(&unit, RefreshReason::Requested { at: now.instant }, now);
        }
    }

    /// Makes every list and every read due now. The usual request budgets still apply.
    pub fn refresh_all(&mut self, now: Now) {
        self.next_dispatch = Some(now.instant);
        let lists = self.scopes.values_mut().filter_map(|scope| scope.list.as_mut());
        for call in lists.chain(&mut self.discovery) {
            call.request(now);
        }
        // The oldest units are queued first, so that repeated refreshes cannot starve any of them.
        let mut units: Vec<_> = self
            .units
            .iter()
            .map(|(id, unit)| (unit.last_read.map(|read| read.instant), id.clone()))
            .collect();
        units.sort_by_key(|(last_read, _)| *last_read);
        for (_, id) in units {
            if let Some(unit) = self.units.get_mut(&id) {
                unit.make_due();
            }
            self.enqueue(&id, now);
        }
    }

    /// Marks rows as unverified when their data is old, and as `unknown` when they have missed their polls.
    pub fn update_freshness(&mut self, now: Now) {
        // A source whose groups were all requested by id has no list that would update these.
        self.intervals = PollIntervals::of(&self.source, self.size);
        let intervals = self.intervals;
        for unit in self.units.values_mut() {
            let Some(last_read) = unit.last_read else { continue };
            // A focused unit is polled as often as possible, so it is either fresh or stale, and never just old.
            let is_focused = unit.slowest_tier == Some(Tier::Focused);
            if !is_focused && intervals.is_old(last_read.wall, now) && unit.mark_old() {
                self.change_level.raise(ChangeLevel::Routine);
            }
            // A slow cluster prolongs a read, and must not make the cloud's answer look missed.
            let allowance = unit.rows.first().map(|row| self.source.join_allowance(&row.group));
            let since = last_read.wall.checked_add(allowance.unwrap_or_default()).unwrap_or(last_read.wall);
            // A unit that has just moved to a faster tier has not missed that tier's polls, so the slowest counts.
            if intervals.is_overdue(unit.slowest_tier, since, now)
                && !is_delayed_by_budget(unit, self.scopes.get(&unit.scope), intervals, since, now)
                && unit.mark_stale()
            {
                self.change_level.raise(ChangeLevel::Notable);
            }
        }
        if self.deletion_notices.pop_front_if(|notice| notice.expires_at < now.instant).is_some() {
            self.change_level.raise(ChangeLevel::Notable);
        }
    }

    /// Appends the source's rows to `rows`, and returns its status.
    pub fn publish(&mut self, rows: &mut Vec<Arc<Row>>) -> SourceStatus {
        self.change_level = ChangeLevel::Unchanged;
        let mut status = SourceStatus { last_read: self.last_read, ..SourceStatus::of(&self.source) };
        let lists =
            self.scopes.iter().filter_map(|(name, scope)| Some((name.as_ref(), scope.list.as_ref()?)));
        for (name, call) in self.discovery.iter().map(|call| (None, call)).chain(lists) {
            status.loading |= !call.has_finished_once;
            for error in &call.errors {
                status.add_error(name, error);
            }
        }
        let scope_notes = self.scopes.values().flat_map(|scope| &scope.notes);
        for note in self.deletion_notices.iter().map(|notice| &notice.message).chain(scope_notes) {
            status.add_note(note);
        }
        for (id, unit) in &self.units {
            rows.extend_from_slice(&unit.rows);
            status.total += unit.rows.len();
            if unit.last_read.is_some() {
                status.read += unit.rows.len();
            }
            status.loading |= unit.rows.is_empty() && unit.error.is_none();
            if let Some(error) = &unit.error {
                let name = unit.rows.last().map_or_else(|| id.as_str().into(), |row| row.group.name.clone());
                status.add_error(Some(&name), error);
            }
        }
        status
    }
}

/// Whether the unit, last read at `read_at`, is only waiting for its scope's rate limit or in a queue that is slow
/// but still moving. That is not a missed poll, although the row's age still shows.
fn is_delayed_by_budget(
    unit: &Unit,
    scope: Option<&PolledScope>,
    intervals: PollIntervals,
    read_at: Timestamp,
    now: Now,
) -> bool {
    let intervals = intervals.in_scope(scope.map_or(0, |scope| scope.unit_count));
    if !intervals.is_overdue(unit.slowest_tier, read_at, now) {
        return true;
    }
    let tier = match unit.read_state {
        ReadState::Unscheduled => return false,
        ReadState::InFlight { tier, since, .. } if intervals.is_overdue(Some(tier), since, now) => {
            return false;
        }
        ReadState::Queued(tier, _) | ReadState::InFlight { tier, .. } => tier,
    };
    let last_succeeded = scope.and_then(|scope| scope.queues[tier].last_succeeded);
    last_succeeded.is_some_and(|at| !intervals.is_overdue(Some(tier), at, now))
}
