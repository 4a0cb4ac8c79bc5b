//! The state of the fleet table: its filter, sort order, marks and cursor.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use tui_input::Input;

use super::filter::RowFilter;
use super::row_index::{IndexedRow, RowChanges, RowIndex, RowSlot, SortFields};
use super::scroll::{Motion, Scroll};
use super::sort::{Nesting, Sort, SortKey, TableLine, nest};
use crate::config::Views;
use crate::fleet::{Phase, Row, RowKey};
use crate::watch::Urgency;

/// The rows as the operator has arranged them.
#[derive(Default)]
pub struct FleetTable {
    all: RowIndex,
    shown: Vec<TableLine>,
    cursor: usize,
    /// The cursor jumps to the worst row until the fleet has loaded or a key is pressed. After that it is
    /// pinned, and stays on its group.
    is_pinned: bool,
    /// The selected group has recovered, and stays on its line until the cursor leaves it. Following it down the
    /// table would take every remaining problem off the screen.
    is_held_in_place: bool,
    /// In the order in which they were marked, which is the order of a deploy.
    marks: IndexSet<RowKey>,
    hidden_marks: usize,
    /// One marked row of each kind, with and without a failed rollout. They decide which keys the footer offers.
    marked_kinds: Vec<Arc<Row>>,
    pub marked_only: bool,
    pub filter: Input,
    /// Why the filter text is invalid. The last valid filter applies in the meantime.
    pub filter_error: Option<String>,
    /// Why the filter's result may not be what was meant.
    pub filter_note: Option<String>,
    pub views: Views,
    /// The flags that narrow the whole console, if there are any.
    pub selection: Option<String>,
    last_valid_filter: String,
    pub problems_only: bool,
    pub scroll: Scroll,
}

impl FleetTable {
    pub fn apply(&mut self, rows: &[Arc<Row>]) -> RowChanges {
        let before = self.selected().map(|row| (row.key(), Urgency::of(row)));
        let changes = self.all.apply(rows);
        if !changes.removed.is_empty() {
            self.marks.retain(|key| self.all.slot_of(key).is_some());
        }
        self.find_marked_kinds();
        // A filter can match any part of a row, so any change may alter its result.
        if changes.needs_sort || self.is_filtered() {
            let has_improved = before.as_ref().is_some_and(|(key, urgency)| {
                self.all.find(key).is_some_and(|row| Urgency::of(row) > *urgency)
            });
            let (line, may_hold) = (self.cursor, has_improved || self.is_held_in_place);
            self.arrange(before.map(|(key, _)| key));
            if may_hold {
                self.hold_in_place(line);
            }
        }
        changes
    }

    /// Moves the selected row back to `line`, if it has been sorted to below the screen.
    fn hold_in_place(&mut self, line: usize) {
        let Some(slot) = self.shown.get(self.cursor).map(|line| line.slot) else { return };
        let is_worst_first = matches!(self.all.sort(), Sort { key: SortKey::Phase, reversed: false });
        if !self.is_pinned || !is_worst_first || !self.scroll.is_below_window(self.cursor) {
            return;
        }
        let others = self.shown.iter().filter(|line| line.slot != slot);
        self.shown =
            nest(&others.filter_map(|line| Some((line.slot, self.all.get(line.slot)?))).collect::<Vec<_>>());
        // It must not come between a cluster and its node groups.
        let mut earlier = self.shown.iter().take(line + 1);
        self.cursor = earlier.rposition(|line| line.nesting == Nesting::Top).unwrap_or(0);
        self.shown.insert(self.cursor, TableLine { slot, nesting: Nesting::Top });
        self.is_held_in_place = true;
    }

    pub fn sort_by(&mut self, sort: Sort) {
        self.all.sort_by(sort);
        self.arrange(self.selected_key());
    }

    /// Applies a changed filter. If the filter is a group's full name, the cursor moves to that group.
    pub fn refilter(&mut self) {
        let before = self.shown.get(self.cursor).map(|line| line.slot);
        // The operator changed the filter, so the selected row is hidden too if it does not match.
        self.rebuild_lines(None);
        let typed = self.filter.value().trim();
        let named = self.shown_entries().position(|indexed| indexed.fields.name.eq_ignore_ascii_case(typed));
        self.cursor = named.or_else(|| self.position(before?)).unwrap_or_else(|| self.worst_position());
    }

    fn arrange(&mut self, selected: Option<RowKey>) {
        let pinned = if self.is_pinned { selected } else { None };
        let kept = pinned.map(|key| self.all.slot_of(&key));
        self.rebuild_lines(kept.flatten());
        let nearest = self.cursor.min(self.shown.len().saturating_sub(1));
        self.cursor = match kept {
            Some(slot) => slot.and_then(|slot| self.position(slot)).unwrap_or(nearest),
            None => self.worst_position(),
        };
    }

    /// Recomputes the visible rows. The `kept` row stays even if it no longer matches. Otherwise the cursor
    /// would move to its neighbour, and the next key would act on the wrong group.
    fn rebuild_lines(&mut self, kept: Option<RowSlot>) {
        let parse = |text: &str| RowFilter::parse(text, self.all.entries(), &self.views);
        let parsed = parse(self.filter.value());
        self.filter_error = parsed.as_ref().err().cloned();
        let mut filter = parsed.or_else(|_| parse(&self.last_valid_filter)).unwrap_or_default();
        self.filter_note = filter.note().map(str::to_owned);
        if self.filter_error.is_none() {
            self.filter.value().clone_into(&mut self.last_valid_filter);
        }
        // A group whose state is unknown may have a problem, so it is included.
        let is_wanted = |fields: &SortFields| {
            !self.problems_only || fields.needs_attention() || fields.phase == Phase::Unknown
        };
        let is_visible = |slot, indexed: &IndexedRow| {
            is_wanted(&indexed.fields)
                && (!self.marked_only || self.is_marked(&indexed.row))
                && filter.matches(indexed, || self.is_marked(&indexed.row))
                || Some(slot) == kept
        };
        self.shown = nest(&self.all.in_order_where(is_visible));
        self.is_held_in_place = false;
        self.hidden_marks = if self.marks.is_empty() || !self.is_filtered() {
            0
        } else {
            self.marks.len() - self.shown_entries().filter(|indexed| self.is_marked(&indexed.row)).count()
        };
    }

    fn shown_entries(&self) -> impl Iterator<Item = &IndexedRow> {
        self.shown.iter().filter_map(|line| self.all.get(line.slot))
    }

    fn worst_position(&self) -> usize {
        let priorities = self.shown_entries().map(|indexed| indexed.fields.priority).enumerate();
        priorities.min_by_key(|(_, priority)| *priority).map_or(0, |(position, _)| position)
    }

    fn position(&self, slot: RowSlot) -> Option<usize> {
        self.shown.iter().position(|line| line.slot == slot)
    }

    pub fn pin(&mut self) {
        self.is_pinned = true;
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        self.select(self.scroll.position_after(self.cursor, self.shown.len(), motion));
    }

    fn select(&mut self, position: usize) {
        if std::mem::replace(&mut self.cursor, position) != position && self.is_held_in_place {
            self.arrange(self.selected_key());
        }
    }

    /// Selects the row on this line, counted from the first visible row.
    pub fn select_line(&mut self, line: usize) {
        if self.scroll.offset() + line < self.shown.len() {
            self.select(self.scroll.offset() + line);
        }
    }

    pub fn all(&self) -> &RowIndex {
        &self.all
    }

    pub fn shown_count(&self) -> usize {
        self.shown.len()
    }

    pub fn shown(&self, lines: Range<usize>) -> impl Iterator<Item = (&IndexedRow, Nesting)> {
        let shown = self.shown.iter().skip(lines.start).take(lines.len());
        shown.filter_map(|line| Some((self.all.get(line.slot)?, line.nesting)))
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn selected(&self) -> Option<&Arc<Row>> {
        self.all.get(self.shown.get(self.cursor)?.slot).map(|indexed| &indexed.row)
    }

    fn selected_key(&self) -> Option<RowKey> {
        self.selected().map(|row| row.key())
    }

    pub fn is_filtered(&self) -> bool {
        self.problems_only || self.marked_only || !self.filter.value().is_empty()
    }

    pub fn clear_filters(&mut self) {
        (self.problems_only, self.marked_only) = (false, false);
        self.filter.reset();
        self.arrange(self.selected_key());
    }

    pub fn is_marked(&self, row: &Row) -> bool {
        !self.marks.is_empty() && self.marks.contains(&row.key())
    }

    pub fn mark_count(&self) -> usize {
        self.marks.len()
    }

    /// The marked rows in the order of their marking, including those that the filter hides.
    pub fn marked(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.marks.iter().filter_map(|key| self.all.find(key))
    }

    pub fn marked_kinds(&self) -> &[Arc<Row>] {
        &self.marked_kinds
    }

    fn find_marked_kinds(&mut self) {
        let mut seen = HashSet::new();
        let is_new = |row: &&Arc<Row>| {
            seen.insert((std::ptr::from_ref(row.group.capabilities), row.failed_rollout.is_some()))
        };
        self.marked_kinds = self.marked().filter(is_new).cloned().collect();
    }

    pub fn hidden_marks(&self) -> usize {
        self.hidden_marks
    }

    pub fn toggle_mark(&mut self) {
        if let Some(key) = self.selected_key()
            && !self.marks.shift_remove(&key)
        {
            self.marks.insert(key);
        }
        self.find_marked_kinds();
    }

    /// Marks every visible row, or clears the marks if all are marked. A cluster that has node groups is
    /// skipped, because marking it would select its hidden node groups too.
    pub fn toggle_all_marks(&mut self) {
        let clusters: HashSet<_> =
            self.all.rows().filter_map(|row| Some(&row.group.parent.as_ref()?.id)).collect();
        let rows =
            self.shown_entries().map(|indexed| &indexed.row).filter(|row| !clusters.contains(&row.group.id));
        let keys: Vec<_> = rows.map(|row| row.key()).collect();
        if keys.iter().all(|key| self.marks.contains(key)) {
            self.clear_marks();
        } else {
            self.marks.extend(keys);
            self.find_marked_kinds();
        }
    }

    pub fn clear_marks(&mut self) {
        self.marks.clear();
        self.marked_kinds.clear();
        self.hidden_marks = 0;
        if std::mem::take(&mut self.marked_only) {
            self.arrange(self.selected_key());
        }
    }
}
