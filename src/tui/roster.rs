//! The rows as the operator has arranged them: filtered, sorted, marked, and with one under the cursor.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::filter::Filter;
use super::order::{Placed, Sort, nest};
use super::scroll::{Motion, Scroll};
use crate::fleet::{Freshness, Phase, Row, RowKey, SourceName};

/// What the table allows for the `cluster/` before a node group's name.
const CLUSTER_ROOM: usize = 10;

#[derive(Default)]
pub struct Roster {
    /// Every row, sorted.
    all: Vec<Arc<Row>>,
    shown: Vec<Placed>,
    cursor: usize,
    /// Until the fleet has loaded or a key is pressed, the cursor seeks the worst row. From then on it keeps to its group.
    is_pinned: bool,
    marks: HashSet<RowKey>,
    pub sort: Sort,
    pub filter: Input,
    /// What is wrong with the filter. The rows then stay as they were.
    pub filter_problem: Option<String>,
    last_good_filter: String,
    pub trouble_only: bool,
    pub census: BTreeMap<Phase, usize>,
    /// Sources with a row that has missed its polls.
    pub stale: HashSet<SourceName>,
    pub longest_name: usize,
    pub scroll: Scroll,
}

pub fn is(row: &Row, key: &RowKey) -> bool {
    row.group.id == key.id && row.source == key.source
}

impl Roster {
    pub fn take(&mut self, rows: &[Arc<Row>]) {
        self.all = self.sort.apply(rows);
        (self.census, self.stale, self.longest_name) = Default::default();
        for row in rows {
            *self.census.entry(row.phase()).or_default() += 1;
            self.stale.extend((row.freshness == Freshness::Stale).then(|| row.source.clone()));
            let indent =
                row.group.parent.as_ref().map_or(0, |cluster| (cluster.name.len() + 1).min(CLUSTER_ROOM));
            self.longest_name = self.longest_name.max(row.group.name.width() + indent);
        }
        if !self.marks.is_empty() {
            self.marks = rows.iter().map(|row| row.key()).filter(|key| self.marks.contains(key)).collect();
        }
        self.arrange();
    }

    pub fn sort_by(&mut self, sort: Sort) {
        self.sort = sort;
        self.all = sort.apply(&self.all);
        self.arrange();
    }

    /// After the filter has changed: a name typed out in full gets the cursor.
    pub fn refilter(&mut self) {
        let before = self.selected().map(|row| row.key());
        // A new filter is the operator's own doing, so the selected row gets no favour.
        self.shown.clear();
        self.arrange();
        let typed = self.filter.value().trim();
        let named = self.shown.iter().position(|placed| placed.row.group.name.eq_ignore_ascii_case(typed));
        self.cursor = named.or_else(|| self.position(&before?)).unwrap_or_else(|| self.worst());
    }

    fn arrange(&mut self) {
        let before = self.selected().map(|row| row.key());
        let parse = |text: &str| Filter::parse(text, self.all.iter().map(|row| &**row));
        let parsed = parse(self.filter.value());
        self.filter_problem = parsed.as_ref().err().cloned();
        let Ok(mut filter) = parsed.or_else(|_| parse(&self.last_good_filter)) else { return };
        if self.filter_problem.is_none() {
            self.filter.value().clone_into(&mut self.last_good_filter);
        }
        // What cannot be read may well be in trouble.
        let is_wanted =
            |row: &Row| !self.trouble_only || row.phase().is_trouble() || row.phase() == Phase::Unknown;
        // The selected row stays even if it no longer fits, or the cursor would slide onto its neighbour.
        let is_held = |row: &Row| self.is_pinned && before.as_ref().is_some_and(|key| is(row, key));
        let admitted: Vec<_> =
            self.all.iter().filter(|row| is_wanted(row) && filter.admits(row) || is_held(row)).collect();
        self.shown = nest(&admitted);
        self.cursor = match before.filter(|_| self.is_pinned) {
            Some(key) => self.position(&key).unwrap_or(self.cursor.min(self.shown.len().saturating_sub(1))),
            None => self.worst(),
        };
    }

    fn worst(&self) -> usize {
        let phases = self.shown.iter().map(|placed| placed.row.phase()).enumerate();
        phases.min_by_key(|(_, phase)| *phase).map_or(0, |(position, _)| position)
    }

    fn position(&self, key: &RowKey) -> Option<usize> {
        self.shown.iter().position(|placed| is(&placed.row, key))
    }

    pub fn pin(&mut self) {
        self.is_pinned = true;
    }

    pub fn travel(&mut self, motion: Motion) {
        self.cursor = self.scroll.travel(self.cursor, self.shown.len(), motion);
    }

    /// `line` counts from the first row on the screen.
    pub fn point_at(&mut self, line: usize) {
        if self.scroll.offset() + line < self.shown.len() {
            self.cursor = self.scroll.offset() + line;
        }
    }

    pub fn all(&self) -> &[Arc<Row>] {
        &self.all
    }

    pub fn shown(&self) -> &[Placed] {
        &self.shown
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn selected(&self) -> Option<&Arc<Row>> {
        self.shown.get(self.cursor).map(|placed| &placed.row)
    }

    pub fn find(&self, key: &RowKey) -> Option<&Arc<Row>> {
        self.all.iter().find(|row| is(row, key))
    }

    pub fn is_narrowed(&self) -> bool {
        self.trouble_only || !self.filter.value().is_empty()
    }

    pub fn widen(&mut self) {
        self.trouble_only = false;
        self.filter.reset();
        self.arrange();
    }

    pub fn is_marked(&self, row: &Row) -> bool {
        !self.marks.is_empty() && self.marks.contains(&row.key())
    }

    pub fn mark_count(&self) -> usize {
        self.marks.len()
    }

    /// In the table's order, those that the filter hides included.
    pub fn marked(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.all.iter().filter(|row| self.is_marked(row))
    }

    pub fn hidden_marks(&self) -> usize {
        let shown = || self.shown.iter().filter(|placed| self.is_marked(&placed.row)).count();
        if self.marks.is_empty() { 0 } else { self.marks.len().saturating_sub(shown()) }
    }

    pub fn toggle_mark(&mut self) {
        if let Some(key) = self.selected().map(|row| row.key())
            && !self.marks.remove(&key)
        {
            self.marks.insert(key);
        }
    }

    /// A cluster is left out if it has node groups: it would stand for all of them, hidden ones too.
    pub fn toggle_all_marks(&mut self) {
        let clusters: HashSet<_> =
            self.all.iter().filter_map(|row| Some(&row.group.parent.as_ref()?.id)).collect();
        let rows =
            self.shown.iter().map(|placed| &placed.row).filter(|row| !clusters.contains(&row.group.id));
        let keys: Vec<_> = rows.map(|row| row.key()).collect();
        if keys.iter().all(|key| self.marks.contains(key)) {
            self.marks.clear();
        } else {
            self.marks.extend(keys);
        }
    }

    pub fn clear_marks(&mut self) {
        self.marks.clear();
    }
}
