//! Applies the results of lists and reads, and changes in the journal, to a poller's rows.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::{CallResult, ChangeLevel, DeletionNotice, Poller};
use crate::clouds::Listing;
use crate::fleet::{Group, History, ResourceId, Row};
use crate::http::{Error, ErrorKind, Result};
use crate::text::Text;
use crate::watch::intervals::{Now, PollIntervals, SourceSize, Tier};
use crate::watch::periodic_call::PeriodicCall;
use crate::watch::retention::{clusters_with_rolling_child, keeps_all_members, needs_members};
use crate::watch::scope::PolledScope;
use crate::watch::unit::{Attention, ReadState, RefreshReason, Unit};

const DELETION_NOTICE_LIFETIME: Duration = Duration::from_secs(600);
const MAX_DELETION_NOTICES: usize = 5;

impl Poller {
    pub fn apply_result(&mut self, result: CallResult, now: Now) {
        self.change_level.raise(ChangeLevel::Routine);
        self.next_dispatch = Some(now.instant);
        match result {
            CallResult::Discovery(scopes) => self.apply_discovery(scopes, now),
            CallResult::List { scope, began, listing } => self.apply_list(&Some(scope), began, listing, now),
            CallResult::Read { unit, began, task, groups } => {
                // An aborted read may have finished before the abort took effect. Its result is ignored.
                if let Some(&ReadState::InFlight { tier, task: ref expected, .. }) =
                    self.units.get(&unit).map(|unit| &unit.read_state)
                    && expected.id() == task
                {
                    self.unschedule(&unit);
                    match groups {
                        Ok(groups) => self.apply_read(&unit, tier, began, groups, now),
                        Err(error) => self.apply_read_error(&unit, error, now),
                    }
                }
            }
        }
    }

    fn apply_discovery(&mut self, scopes: Result<Vec<Text>>, now: Now) {
        self.change_level.raise(ChangeLevel::Notable);
        if let Some(discovery) = &mut self.discovery {
            let errors = Vec::from_iter(scopes.as_ref().err().cloned());
            discovery.finish(errors, self.intervals.discovery(), self.intervals, now);
        }
        let Ok(names) = scopes else { return };
        let is_gone = |scope: &Option<Text>| scope.as_ref().is_some_and(|name| !names.contains(name));
        for id in self.unit_ids_where(|_, unit| is_gone(&unit.scope)) {
            self.remove(&id);
        }
        self.scopes.retain(|name, _| !is_gone(name));
        for name in names {
            let new_scope =
                || PolledScope { list: Some(PeriodicCall::due_at(now)), ..PolledScope::default() };
            self.scopes.entry(Some(name)).or_insert_with(new_scope);
        }
    }

    fn apply_list(&mut self, name: &Option<Text>, began: Now, listing: Result<Listing>, now: Now) {
        let Some(scope) = self.scopes.get_mut(name) else { return };
        let Some(list) = &mut scope.list else { return };
        scope.list_failed = listing.is_err();
        if listing.is_ok() {
            self.last_read = Some(now.wall);
        }
        let listing = listing.unwrap_or_else(|error| Listing { gaps: vec![error], ..Listing::default() });
        let gap = listing.gaps.first().cloned();
        if gap.is_some() || !list.errors.is_empty() || !list.has_finished_once {
            self.change_level.raise(ChangeLevel::Notable);
        }
        let next = self.intervals.round_to_tick(now.instant + self.intervals.list, self.epoch);
        list.finish(listing.gaps, next - now.instant, self.intervals, now);
        scope.notes = listing.notes;
        if gap.is_none() {
            scope.group_count = listing.groups.len();
        }

        let listed = self.group_by_unit(listing.groups);
        if let Some(scope) = self.scopes.get_mut(name).filter(|_| gap.is_none()) {
            scope.unit_count = listed.len();
        }
        // A list says nothing about a unit that has been read since the list began.
        let is_missing = |id: &ResourceId, unit: &Unit| {
            unit.scope == *name && !listed.contains_key(id) && !unit.was_read_after(began)
        };
        for id in self.unit_ids_where(is_missing) {
            // Only a complete list proves that a unit was deleted.
            match (&gap, self.units.get_mut(&id)) {
                (Some(gap), Some(unit)) => unit.record_missed_poll(gap),
                _ => self.remove_deleted(&id, now),
            }
        }
        // All units are added first, because the number of units decides how each of them is treated.
        for id in listed.keys() {
            self.units.entry(id.clone()).or_insert_with(|| Unit::new(name.clone()));
        }
        for (id, groups) in listed {
            self.apply_listed_unit(&id, groups, began, now);
        }
        self.update_intervals();
    }

    /// Collects the watched groups by unit, in the list's order.
    fn group_by_unit(&self, groups: Vec<Group>) -> IndexMap<ResourceId, Vec<Group>> {
        let mut by_unit: IndexMap<ResourceId, Vec<Group>> = IndexMap::new();
        for mut group in groups.into_iter().filter(|group| self.targets.matches(group)) {
            self.source.state.require_full_read(&mut group);
            // Most units have one group, and a `Vec` would make room for four.
            by_unit.entry(group.unit.clone()).or_insert_with(|| Vec::with_capacity(1)).push(group);
        }
        by_unit
    }

    fn update_intervals(&mut self) {
        self.size = SourceSize {
            groups: self.scopes.values().map(|scope| scope.group_count).sum(),
            rows: self.units.values().map(|unit| unit.rows.len()).sum(),
        };
        self.intervals = PollIntervals::of(&self.source, self.size);
    }

    fn apply_listed_unit(&mut self, id: &ResourceId, groups: Vec<Group>, began: Now, now: Now) {
        let attention = self.attention(id);
        let Some(unit) = self.units.get_mut(id) else { return };
        let missed_last_list = unit.error.is_none() && unit.has_row_errors();
        if let Some(groups) = unit.record_listing(groups, began, attention) {
            self.set_rows(id, groups, began);
        }
        let Some(unit) = self.units.get(id) else { return };
        // A unit whose tier is unchanged keeps its position in the queue.
        let is_in_right_queue =
            matches!(unit.read_state, ReadState::Queued(tier, _) if Some(tier) == unit.tier(attention));
        if missed_last_list || !is_in_right_queue {
            self.enqueue(id, now);
        }
    }

    fn apply_read(
        &mut self,
        requested: &ResourceId,
        tier: Tier,
        began: Now,
        mut groups: Vec<Group>,
        now: Now,
    ) {
        let Some(scope) = self.units.get(requested).map(|unit| unit.scope.clone()) else { return };
        self.last_read = Some(now.wall);
        self.scopes.entry(scope.clone()).or_default().queues[tier].last_succeeded = Some(now.wall);
        // Only a list takes the last group of a unit out of the selection, since a read may lack its tags.
        let selection = &self.source.config.selection;
        let selected = (!selection.is_everything()).then(|| self.source.selected(&groups));
        if let Some(selected) = selected.filter(|selected| !selected.is_empty()) {
            groups.retain(|group| selected.contains(&group.id) || self.targets.ids.contains(&group.id));
        }
        // A group that was requested by id is kept even if the source's filter excludes it.
        let filter = &self.source.config.filter;
        groups.retain(|group| {
            self.targets.ids.contains(&group.id) || filter.matches(group) && self.targets.matches(group)
        });
        let Some(id) = groups.first().map(|group| group.unit.clone()) else {
            self.apply_read_error(requested, Error::new(ErrorKind::NotFound, "it no longer exists"), now);
            return;
        };
        // A group requested by id is its own unit until its first read reveals the real one. Those placeholders
        // are removed here.
        let placeholders: HashSet<_> = groups.iter().map(|group| &group.id).chain([requested]).collect();
        for placeholder in placeholders.into_iter().filter(|placeholder| **placeholder != id) {
            self.remove(placeholder);
        }
        let attention = self.attention(&id);
        self.units.entry(id.clone()).or_insert_with(|| Unit::new(scope)).record_read(began);
        self.set_rows(&id, groups, began);
        if let Some(unit) = self.units.get_mut(&id) {
            unit.slowest_tier = unit.tier(attention);
        }
        self.enqueue(&id, now);
    }

    fn apply_read_error(&mut self, id: &ResourceId, error: Error, now: Now) {
        let attention = self.attention(id);
        let Some(unit) = self.units.get_mut(id) else { return };
        if unit.falls_back_to_list(&error, attention) {
            tracing::info!(%id, %error, "cannot read the members, so the list is used");
            self.enqueue(id, now);
            return;
        }
        // Only a complete list proves that a unit was deleted, so the first 404 triggers one.
        if error.kind == ErrorKind::NotFound
            && unit.error.is_none()
            && let Some(list) = self.scopes.get_mut(&unit.scope).and_then(|scope| scope.list.as_mut())
        {
            list.request(now);
        }
        unit.record_missed_poll(&error);
        unit.error = Some(error);
        self.change_level.raise(ChangeLevel::Notable);
        self.enqueue(id, now);
    }

    fn set_rows(&mut self, id: &ResourceId, groups: Vec<Group>, read_at: Now) {
        let is_focused = self.attention(id) == Attention::Focused;
        let keeps_members =
            is_focused || keeps_all_members(self.size.groups.max(self.units.len()), self.fleet_rows);
        let Some(unit) = self.units.get_mut(id) else { return };
        let config = &self.source.config;
        // `collect` would reuse the much larger allocation of `groups` for as long as the rows live.
        let mut rows = Vec::with_capacity(groups.len());
        let rolling_clusters = clusters_with_rolling_child(&groups);
        for mut group in groups {
            let previous = unit.rows.iter().map(|row| &row.group).find(|old| old.id == group.id);
            share_strings(&mut group, id, previous.map(Arc::as_ref));
            let mut row =
                self.source.state.evaluate(config.name.clone(), Arc::new(group), config.timing, read_at.wall);
            if !keeps_members && !needs_members(&row, &rolling_clusters) {
                let group = Arc::make_mut(&mut row.group);
                group.members.drop_loaded();
                group.facts = Vec::new();
                group.events = Vec::new();
            }
            // Keeping the old copy of an unchanged group stops polling from fragmenting the heap.
            if let Some(previous) = previous.filter(|previous| **previous == row.group) {
                row.group = Arc::clone(previous);
            }
            rows.push(Arc::new(row));
        }
        let status = |row: &Arc<Row>| (row.phase(), row.error.is_some());
        let status_changed = rows.iter().map(status).ne(unit.rows.iter().map(status));
        if is_focused && rows.iter().map(|row| &row.group).ne(unit.rows.iter().map(|row| &row.group)) {
            self.change_level.raise(ChangeLevel::Focused);
        }
        unit.rows = rows;
        if status_changed || unit.is_rolling() {
            self.change_level.raise(ChangeLevel::Notable);
        }
    }

    /// Evaluates the rows again after the journal changed: a plan began or ended, or a failure was acknowledged.
    pub fn reevaluate(&mut self, now: Now) {
        let timing = self.source.config.timing;
        let mut changed = Vec::new();
        for (id, unit) in &mut self.units {
            for row in &mut unit.rows {
                let Some(observed_at) = row.observed_at else { continue };
                // This is a copy, because the stored history must not record the same read twice.
                let mut history = self.source.state.get(&row.group.id);
                if row.hold != history.plans.hold {
                    *row = Arc::new(Row { hold: history.plans.hold, ..Row::clone(row) });
                }
                if history.plans.local_rollout.is_none()
                    && row.local_rollout.is_none()
                    && row.failed_rollout.is_none()
                {
                    continue;
                }
                let updated = Row::evaluate(
                    row.source.clone(),
                    Arc::clone(&row.group),
                    &mut history,
                    timing,
                    observed_at,
                );
                if updated.local_rollout != row.local_rollout {
                    changed.push(id.clone());
                    // The last read predates what the plan did, so the end of a plan only shows after the next.
                    if updated.pacing().is_none() {
                        continue;
                    }
                }
                *row = Arc::new(Row { freshness: row.freshness, error: row.error.clone(), ..updated });
            }
        }
        for id in &changed {
            self.request_read(id, RefreshReason::Changed, now);
        }
        self.change_level.raise(ChangeLevel::Notable);
    }

    /// Removes a unit that the cloud has deleted, and leaves a notice for each of its groups that was rolling.
    fn remove_deleted(&mut self, id: &ResourceId, now: Now) {
        let Some(unit) = self.units.get(id) else { return };
        for row in unit.rows.iter().filter(|row| row.last_known.is_active()) {
            if self.deletion_notices.len() == MAX_DELETION_NOTICES {
                self.deletion_notices.pop_front();
            }
            self.deletion_notices.push_back(DeletionNotice {
                message: format!("{} was deleted during its rollout", row.group.name).into(),
                expires_at: now.instant + DELETION_NOTICE_LIFETIME,
            });
        }
        self.remove(id);
    }

    fn remove(&mut self, id: &ResourceId) {
        self.unschedule(id);
        if self.units.swap_remove(id).is_some() {
            self.change_level.raise(ChangeLevel::Notable);
        }
    }

    fn unit_ids_where(&self, predicate: impl Fn(&ResourceId, &Unit) -> bool) -> Vec<ResourceId> {
        self.units.iter().filter(|(id, unit)| predicate(id, unit)).map(|(id, _)| id.clone()).collect()
    }
}

/// Replaces the longest strings of a group that was just read with the equal ones that its unit and history hold.
fn share_strings(group: &mut Group, unit: &ResourceId, previous: Option<&Group>) {
    group.unit = unit.clone();
    if group.id == *unit {
        group.id = unit.clone();
    } else if let Some(previous) = previous {
        group.id = previous.id.clone();
    }
    if let Some(previous) = previous.filter(|previous| previous.target == group.target) {
        group.target.clone_from(&previous.target);
    }
}
