//! A sorted index of every row in the fleet. A snapshot changes few rows of a large fleet, so each row's sort
//! fields are cached, and recomputed only when that row changes or rows are added or removed.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::sort::{Sort, SortValue};
use crate::fleet::{Freshness, Phase, ResourceId, Row, RowKey, SourceName, qualifiers};
use crate::text::Text;
use crate::watch::{Flag, Urgency};

/// The most columns that the table gives to the `cluster/` prefix of a node group's name.
const MAX_CLUSTER_PREFIX_WIDTH: usize = 10;

/// Every row in sort order, with the totals that the header shows.
#[derive(Default)]
pub struct RowIndex {
    /// The rows, in the snapshot's order.
    entries: Vec<IndexedRow>,
    order: Vec<RowSlot>,
    slots: HashMap<RowKey, RowSlot>,
    sort: Sort,
    pub phase_counts: BTreeMap<Phase, usize>,
    /// The number of rows with each phase and flag.
    pub flag_counts: BTreeMap<(Phase, Flag), usize>,
    /// The sources that have a stale row.
    pub stale_sources: HashSet<SourceName>,
    pub max_name_width: usize,
}

/// A row's position in the index. It is valid until the next snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowSlot(usize);

/// A row with its cached sort fields.
pub struct IndexedRow {
    pub row: Arc<Row>,
    id: ResourceId,
    pub fields: SortFields,
    /// The slot of the row's cluster. A cluster that has node groups points to itself.
    pub cluster_slot: Option<RowSlot>,
    /// What tells it apart from other groups of the same name, if there are any.
    pub qualifier: Option<Text>,
}

/// Everything that determines a row's position in the table.
#[derive(PartialEq)]
pub struct SortFields {
    sort_value: SortValue,
    pub priority: Urgency,
    pub phase: Phase,
    pub flag: Option<Flag>,
    last_known: Phase,
    freshness: Freshness,
    pub name: Text,
    pub cluster_name: Option<Text>,
}

/// The difference between one snapshot and the next.
#[derive(Default)]
pub struct RowChanges {
    /// Every row that is new or may have changed.
    pub changed: Vec<Arc<Row>>,
    pub removed: Vec<Arc<Row>>,
    /// If this is false, every row kept its slot, position and phase.
    pub needs_sort: bool,
}

impl SortFields {
    pub fn needs_attention(&self) -> bool {
        self.phase.needs_attention() || self.flag.is_some_and(Flag::needs_attention)
    }
}

impl IndexedRow {
    fn of(row: &Arc<Row>, sort: Sort) -> Self {
        let fields = SortFields {
            sort_value: sort.key.sort_value(row),
            priority: Urgency::of(row),
            phase: row.phase(),
            flag: Flag::of(row),
            last_known: row.last_known,
            freshness: row.freshness,
            name: row.group.name.clone(),
            cluster_name: row.group.parent.as_ref().map(|cluster| cluster.name.clone()),
        };
        Self { row: Arc::clone(row), id: row.group.id.clone(), fields, cluster_slot: None, qualifier: None }
    }

    /// Whether `row` describes the same group in the same cluster.
    fn is_for(&self, row: &Row) -> bool {
        self.id == row.group.id && self.row.source == row.source && cluster_of(&self.row) == cluster_of(row)
    }

    /// Ties are broken by severity and then by name, so that a refresh does not shuffle rows.
    fn compare(&self, other: &Self) -> Ordering {
        let [one, two] =
            [&self.fields, &other.fields].map(|f| (&f.sort_value, f.priority, f.last_known, &f.name));
        one.cmp(&two).then_with(|| (&self.row.source, &self.id).cmp(&(&other.row.source, &other.id)))
    }
}

fn cluster_of(row: &Row) -> Option<&ResourceId> {
    row.group.parent.as_ref().map(|cluster| &cluster.id)
}

impl RowIndex {
    pub fn apply(&mut self, rows: &[Arc<Row>]) -> RowChanges {
        let is_same_group =
            |(indexed, row): (&IndexedRow, &Arc<Row>)| Arc::ptr_eq(&indexed.row, row) || indexed.is_for(row);
        let is_same_fleet =
            self.entries.len() == rows.len() && self.entries.iter().zip(rows).all(is_same_group);
        let changes = if is_same_fleet { self.update(rows) } else { self.rebuild(rows) };
        if changes.needs_sort {
            self.resort();
            self.recount();
        }
        changes
    }

    fn update(&mut self, rows: &[Arc<Row>]) -> RowChanges {
        let mut changes = RowChanges::default();
        for (indexed, row) in
            self.entries.iter_mut().zip(rows).filter(|(indexed, row)| !Arc::ptr_eq(&indexed.row, row))
        {
            let (cluster_slot, qualifier) = (indexed.cluster_slot, indexed.qualifier.take());
            let new = IndexedRow { cluster_slot, qualifier, ..IndexedRow::of(row, self.sort) };
            changes.needs_sort |= new.fields != indexed.fields;
            changes.changed.push(Arc::clone(row));
            *indexed = new;
        }
        changes
    }

    fn rebuild(&mut self, rows: &[Arc<Row>]) -> RowChanges {
        self.slots = rows.iter().map(|row| row.key()).zip((0..).map(RowSlot)).collect();
        let before = std::mem::take(&mut self.entries).into_iter().map(|indexed| indexed.row);
        let removed = before.filter(|row| !self.slots.contains_key(&row.key())).collect();
        let cluster_slot = |row: &Row| {
            self.slots.get(&RowKey { id: cluster_of(row)?.clone(), source: row.source.clone() }).copied()
        };
        self.entries = rows
            .iter()
            .map(|row| IndexedRow { cluster_slot: cluster_slot(row), ..IndexedRow::of(row, self.sort) })
            .collect();
        let clusters: Vec<_> = self.entries.iter().filter_map(|indexed| indexed.cluster_slot).collect();
        for cluster_slot in clusters {
            if let Some(cluster) = self.entries.get_mut(cluster_slot.0) {
                cluster.cluster_slot = Some(cluster_slot);
            }
        }
        let groups: Vec<_> = rows.iter().map(|row| (&row.source, &*row.group)).collect();
        for (indexed, qualifier) in self.entries.iter_mut().zip(qualifiers(&groups)) {
            indexed.qualifier = qualifier;
        }
        self.order = (0..rows.len()).map(RowSlot).collect();
        RowChanges { changed: rows.to_vec(), removed, needs_sort: true }
    }

    pub fn sort(&self) -> Sort {
        self.sort
    }

    pub fn sort_by(&mut self, sort: Sort) {
        self.sort = sort;
        for indexed in &mut self.entries {
            indexed.fields.sort_value = sort.key.sort_value(&indexed.row);
        }
        self.resort();
    }

    /// Sorts the previous order, which is fast because it is nearly sorted already.
    fn resort(&mut self) {
        let Self { entries, order, sort, .. } = self;
        order.sort_by(|one, other| {
            let entries = entries.get(one.0).zip(entries.get(other.0));
            let ordering = entries.map_or(Ordering::Equal, |(one, other)| one.compare(other));
            if sort.reversed { ordering.reverse() } else { ordering }
        });
    }

    fn recount(&mut self) {
        (self.phase_counts, self.flag_counts, self.stale_sources, self.max_name_width) = Default::default();
        for IndexedRow { row, fields, qualifier, .. } in &self.entries {
            *self.phase_counts.entry(fields.phase).or_default() += 1;
            if let Some(flag) = fields.flag {
                *self.flag_counts.entry((fields.phase, flag)).or_default() += 1;
            }
            if fields.freshness == Freshness::Stale {
                self.stale_sources.insert(row.source.clone());
            }
            let indent =
                fields.cluster_name.as_ref().map_or(0, |name| (name.len() + 1).min(MAX_CLUSTER_PREFIX_WIDTH));
            let suffix = qualifier.as_ref().map_or(0, |qualifier| qualifier.width() + 1);
            self.max_name_width = self.max_name_width.max(indent + fields.name.width() + suffix);
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, slot: RowSlot) -> Option<&IndexedRow> {
        self.entries.get(slot.0)
    }

    /// Every row, unsorted.
    pub fn entries(&self) -> &[IndexedRow] {
        &self.entries
    }

    pub fn in_order(&self) -> impl Iterator<Item = (RowSlot, &IndexedRow)> {
        self.order.iter().filter_map(|&slot| Some((slot, self.get(slot)?)))
    }

    pub fn rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.in_order().map(|(_, indexed)| &indexed.row)
    }

    pub fn slot_of(&self, key: &RowKey) -> Option<RowSlot> {
        self.slots.get(key).copied()
    }

    pub fn find(&self, key: &RowKey) -> Option<&Arc<Row>> {
        self.get(self.slot_of(key)?).map(|indexed| &indexed.row)
    }
}
