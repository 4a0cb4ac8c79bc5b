//! The order of the fleet table: a sort, and then node groups under their cluster.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use strum::{EnumIter, IntoEnumIterator};

use crate::fleet::{Phase, ResourceId, Row, SourceName};

/// In a larger cluster that is not at rest, settled node groups sort apart, or they would push other
/// clusters' trouble off the screen.
const MOST_KEPT_TOGETHER: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumIter)]
pub enum SortKey {
    #[default]
    Phase,
    Name,
    Source,
    Progress,
    Healthy,
    Moved,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sort {
    pub key: SortKey,
    pub reversed: bool,
}

impl Sort {
    pub fn next(self) -> Self {
        let key = SortKey::iter().skip_while(|key| *key != self.key).nth(1).unwrap_or_default();
        Self { key, reversed: false }
    }

    /// Ties go worst first and then by name, so that a refresh moves no row without cause.
    pub fn apply(self, rows: &[Arc<Row>]) -> Vec<Arc<Row>> {
        fn by<K: Ord>(rows: &[Arc<Row>], key: impl Fn(&Row) -> K) -> Vec<Arc<Row>> {
            // Borrowed keys, side by side: a large fleet is sorted for every snapshot.
            let mut ranked: Vec<_> = rows
                .iter()
                .map(|row| ((key(row), row.phase(), row.last_known, row.group.name.as_str()), row))
                .collect();
            ranked.sort_unstable_by(|(rank, row), (other_rank, other)| {
                rank.cmp(other_rank)
                    .then_with(|| (&row.source, &row.group.id).cmp(&(&other.source, &other.group.id)))
            });
            ranked.into_iter().map(|(_, row)| Arc::clone(row)).collect()
        }
        let per_mille = |share: Option<f64>| share.map(|share| (share * 1000.0) as u32);
        let mut sorted = match self.key {
            SortKey::Phase => by(rows, |_| ()),
            SortKey::Name => by(rows, |row| row.group.name.to_lowercase()),
            SortKey::Source => by(rows, |row| row.source.clone()),
            SortKey::Progress => by(rows, |row| per_mille(row.group.progress())),
            SortKey::Healthy => by(rows, |row| {
                let counts = row.group.counts.healthy.zip(row.group.counts.total.filter(|total| *total > 0));
                per_mille(counts.map(|(healthy, total)| f64::from(healthy) / f64::from(total)))
                    .unwrap_or(u32::MAX)
            }),
            SortKey::Moved => by(rows, |row| Reverse(row.last_progress_at)),
        };
        if self.reversed {
            sorted.reverse();
        }
        sorted
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Top,
    Child,
    LastChild,
}

#[derive(Clone, Debug)]
pub struct Placed {
    pub row: Arc<Row>,
    pub nesting: Nesting,
}

#[derive(Default)]
struct Family<'a> {
    head: Option<&'a Arc<Row>>,
    children: Vec<&'a Arc<Row>>,
    /// Settled children are left to sort by themselves.
    is_split: bool,
    is_placed: bool,
}

/// A cluster stands where the first of its family would. A child whose cluster is not among `rows` stands alone.
pub fn nest(rows: &[&Arc<Row>]) -> Vec<Placed> {
    let mut families: HashMap<(&SourceName, &ResourceId), Family<'_>> = HashMap::new();
    for &row in rows {
        if let Some(parent) = &row.group.parent {
            families.entry((&row.source, &parent.id)).or_default().children.push(row);
        }
    }
    for &row in rows.iter().filter(|row| row.group.parent.is_none()) {
        if let Some(family) = families.get_mut(&(&row.source, &row.group.id)) {
            family.head = Some(row);
            family.is_split = family.children.len() > MOST_KEPT_TOGETHER
                && family.children.iter().chain([&row]).any(|member| member.phase() != Phase::Settled);
        }
    }
    let mut placed = Vec::with_capacity(rows.len());
    let mut place = |row: &Arc<Row>, nesting| placed.push(Placed { row: Arc::clone(row), nesting });
    for &row in rows {
        let id = row.group.parent.as_ref().map_or(&row.group.id, |parent| &parent.id);
        let Some(Family { head: Some(head), children, is_split, is_placed }) =
            families.get_mut(&(&row.source, id))
        else {
            place(row, Nesting::Top);
            continue;
        };
        let stands_apart =
            |row: &Row| *is_split && row.group.parent.is_some() && row.phase() == Phase::Settled;
        if stands_apart(row) {
            place(row, Nesting::Top);
        } else if !std::mem::replace(is_placed, true) {
            place(head, Nesting::Top);
            let mut nested = children.iter().filter(|child| !stands_apart(child)).peekable();
            while let Some(child) = nested.next() {
                place(child, if nested.peek().is_some() { Nesting::Child } else { Nesting::LastChild });
            }
        }
    }
    placed
}
