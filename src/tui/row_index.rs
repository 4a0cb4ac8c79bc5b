//! A sorted index of every row in the fleet. A snapshot changes few rows of a large fleet, so each row's sort
//! fields are cached, and only the rows that have changed are sorted again.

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
    /// The rows, in the order in which they appeared.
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
    /// Every row that is new or has been read again.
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
        Self { row: Arc::clone(row), fields, cluster_slot: None, qualifier: None }
    }

    /// Whether `row`, a later read of the same group, is named and nested as this one is.
    fn has_labels_of(&self, row: &Row) -> bool {
        let [old, new] =
            [&self.row.group, &row.group].map(|it| (&it.name, &it.parent, &it.location, &it.account));
        old == new
    }

    fn name_width(&self) -> usize {
        let cluster = self.fields.cluster_name.as_ref();
        let indent = cluster.map_or(0, |name| (name.len() + 1).min(MAX_CLUSTER_PREFIX_WIDTH));
        indent + self.fields.name.width() + self.qualifier.as_ref().map_or(0, |it| it.width() + 1)
    }

    /// Ties are broken by severity and then by name, so that a refresh does not shuffle rows.
    fn compare(&self, other: &Self) -> Ordering {
        let [one, two] =
            [&self.fields, &other.fields].map(|f| (&f.sort_value, f.priority, f.last_known, &f.name));
        one.cmp(&two).then_with(|| self.row.key().cmp(&other.row.key()))
    }
}

fn cluster_of(row: &Row) -> Option<&ResourceId> {
    row.group.parent.as_ref().map(|cluster| &cluster.id)
}

impl RowIndex {
    pub fn apply(&mut self, rows: &[Arc<Row>]) -> RowChanges {
        let mut changes = RowChanges::default();
        // The rows whose position may have changed, and the names that a row has taken or given up.
        let (mut moved, mut names) = (Vec::new(), HashSet::new());
        let (mut is_present, mut next) = (vec![false; self.entries.len() + rows.len()], RowSlot(0));
        for row in rows {
            // Most rows are unchanged and follow the same row as before, so they need no lookup.
            let mut slot = next;
            if !self.get(slot).is_some_and(|indexed| Arc::ptr_eq(&indexed.row, row)) {
                slot = self.slot_of(&row.key()).unwrap_or(RowSlot(self.entries.len()));
            }
            match self.entries.get_mut(slot.0) {
                Some(indexed) if Arc::ptr_eq(&indexed.row, row) => {}
                Some(indexed) => {
                    if !indexed.has_labels_of(row) {
                        names.extend([indexed.fields.name.clone(), row.group.name.clone()]);
                    }
                    let fields = IndexedRow::of(row, self.sort).fields;
                    moved.extend((fields != indexed.fields).then_some(slot));
                    (indexed.row, indexed.fields) = (Arc::clone(row), fields);
                    changes.changed.push(Arc::clone(row));
                }
                None => {
                    self.slots.insert(row.key(), slot);
                    self.entries.push(IndexedRow::of(row, self.sort));
                    moved.push(slot);
                    names.insert(row.group.name.clone());
                    changes.changed.push(Arc::clone(row));
                }
            }
            if let Some(is_present) = is_present.get_mut(slot.0) {
                *is_present = true;
            }
            next = RowSlot(slot.0 + 1);
        }
        // Going backwards, the entry that fills a gap is always one that stays.
        let absent =
            is_present.iter().enumerate().take(self.entries.len()).filter(|(_, is_present)| !**is_present);
        for slot in absent.rev().map(|(position, _)| RowSlot(position)) {
            let row = self.remove(slot);
            moved.push(slot);
            names.insert(row.group.name.clone());
            changes.removed.push(row);
        }

        changes.needs_sort = !moved.is_empty() || !names.is_empty();
        if !names.is_empty() {
            self.link_clusters();
            self.qualify(&names);
        }
        if changes.needs_sort {
            self.reposition(moved);
            self.recount();
        }
        changes
    }

    /// The last entry takes over the slot.
    fn remove(&mut self, slot: RowSlot) -> Arc<Row> {
        let removed = self.entries.swap_remove(slot.0).row;
        self.slots.remove(&removed.key());
        if let Some(indexed) = self.entries.get(slot.0) {
            self.slots.insert(indexed.row.key(), slot);
        }
        removed
    }

    fn link_clusters(&mut self) {
        let mut clusters = Vec::new();
        for IndexedRow { row, fields, cluster_slot, .. } in &mut self.entries {
            // Most rows have no cluster, and the cached field says so without reading the row.
            let cluster = fields.cluster_name.as_ref().and_then(|_| cluster_of(row));
            let key = cluster.map(|id| RowKey { id: id.clone(), source: row.source.clone() });
            *cluster_slot = key.and_then(|key| self.slots.get(&key).copied());
            clusters.extend(*cluster_slot);
        }
        for slot in clusters {
            if let Some(cluster) = self.entries.get_mut(slot.0) {
                cluster.cluster_slot = Some(slot);
            }
        }
    }

    /// Updates the qualifiers of the rows that have one of these names.
    fn qualify(&mut self, names: &HashSet<Text>) {
        let named: Vec<_> = self.entries.iter_mut().filter(|it| names.contains(&it.fields.name)).collect();
        let qualifiers = qualifiers(&Vec::from_iter(named.iter().map(|it| (&it.row.source, &*it.row.group))));
        for (indexed, qualifier) in named.into_iter().zip(qualifiers) {
            indexed.qualifier = qualifier;
        }
        self.max_name_width = self.entries.iter().map(IndexedRow::name_width).max().unwrap_or_default();
    }

    pub fn sort(&self) -> Sort {
        self.sort
    }

    pub fn sort_by(&mut self, sort: Sort) {
        self.sort = sort;
        for indexed in &mut self.entries {
            indexed.fields.sort_value = sort.key.sort_value(&indexed.row);
        }
        self.reposition((0..self.len()).map(RowSlot).collect());
    }

    fn compare(&self, one: RowSlot, other: RowSlot) -> Ordering {
        let ordering =
            self.get(one).zip(self.get(other)).map_or(Ordering::Equal, |(one, other)| one.compare(other));
        if self.sort.reversed { ordering.reverse() } else { ordering }
    }

    /// Sorts the `moved` rows, and merges them into the order of the others.
    fn reposition(&mut self, mut moved: Vec<RowSlot>) {
        let mut is_in_place = vec![true; self.len()];
        moved.retain(|slot| is_in_place.get_mut(slot.0).is_some_and(std::mem::take));
        moved.sort_by(|&one, &other| self.compare(one, other));
        self.order.retain(|slot| is_in_place.get(slot.0) == Some(&true));
        let (mut order, mut rest) = (Vec::with_capacity(self.len()), self.order.as_slice());
        for slot in moved {
            let (before, after) =
                rest.split_at(rest.partition_point(|&other| self.compare(other, slot).is_lt()));
            order.extend_from_slice(before);
            order.push(slot);
            rest = after;
        }
        order.extend_from_slice(rest);
        self.order = order;
    }

    fn recount(&mut self) {
        (self.phase_counts, self.flag_counts, self.stale_sources) = Default::default();
        for IndexedRow { row, fields, .. } in &self.entries {
            *self.phase_counts.entry(fields.phase).or_default() += 1;
            if let Some(flag) = fields.flag {
                *self.flag_counts.entry((fields.phase, flag)).or_default() += 1;
            }
            if fields.freshness == Freshness::Stale {
                self.stale_sources.insert(row.source.clone());
            }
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

    /// Every entry, unsorted.
    pub fn entries(&self) -> &[IndexedRow] {
        &self.entries
    }

    /// The rows that pass a test, sorted. They are tested unsorted, because that reads memory in sequence.
    pub fn in_order_where(
        &self,
        mut test: impl FnMut(RowSlot, &IndexedRow) -> bool,
    ) -> Vec<(RowSlot, &IndexedRow)> {
        let passed: Vec<_> =
            self.entries.iter().enumerate().map(|(slot, it)| test(RowSlot(slot), it)).collect();
        let slots = self.order.iter().filter(|slot| passed.get(slot.0) == Some(&true));
        slots.filter_map(|&slot| Some((slot, self.get(slot)?))).collect()
    }

    /// Every row, unsorted.
    pub fn rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.entries.iter().map(|indexed| &indexed.row)
    }

    pub fn slot_of(&self, key: &RowKey) -> Option<RowSlot> {
        self.slots.get(key).copied()
    }

    pub fn find(&self, key: &RowKey) -> Option<&Arc<Row>> {
        self.get(self.slot_of(key)?).map(|indexed| &indexed.row)
    }
}
