//! Sorts the fleet table, and nests node groups under their cluster.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use strum::{EnumIter, IntoEnumIterator};

use super::row_index::{IndexedRow, RowSlot};
use crate::fleet::{Phase, Row, SourceName};
use crate::present::row::updated_share;
use crate::text::Text;

/// If a cluster has more node groups than this and is not settled, its settled node groups are sorted
/// separately. Otherwise they would push other clusters' problems off the screen.
const MAX_NESTED_WHEN_UNSETTLED: usize = 6;

/// The column that the table is sorted by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumIter)]
pub enum SortKey {
    #[default]
    Phase,
    Name,
    Source,
    Progress,
    Healthy,
    LastProgress,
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
}

/// A row's value in the sort column. Ties are broken by phase and name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum SortValue {
    Equal,
    Name(Text),
    Source(SourceName),
    PerMille(Option<u32>),
    LastProgress(Reverse<Option<Timestamp>>),
}

impl SortKey {
    pub fn sort_value(self, row: &Row) -> SortValue {
        let per_mille = |share: f64| (share * 1000.0) as u32;
        match self {
            Self::Phase => SortValue::Equal,
            Self::Name => SortValue::Name(row.group.name.to_lowercase().into()),
            Self::Source => SortValue::Source(row.source.clone()),
            Self::Progress => SortValue::PerMille(updated_share(row).map(per_mille)),
            Self::Healthy => {
                let counts = row.group.counts.healthy.zip(row.group.counts.total.filter(|total| *total > 0));
                let share = counts.map(|(healthy, total)| f64::from(healthy) / f64::from(total));
                SortValue::PerMille(Some(share.map_or(u32::MAX, per_mille)))
            }
            Self::LastProgress => SortValue::LastProgress(Reverse(row.last_progress_at)),
        }
    }
}

/// How a row is indented under its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Top,
    Child,
    LastChild,
}

/// One line of the table.
#[derive(Clone, Copy, Debug)]
pub struct TableLine {
    pub slot: RowSlot,
    pub nesting: Nesting,
}

/// A cluster and its node groups, while they are being nested.
#[derive(Default)]
struct ClusterRows {
    is_cluster_shown: bool,
    children: Vec<(RowSlot, Phase)>,
    is_unsettled: bool,
    is_placed: bool,
}

/// Nests sorted rows. A cluster takes the position of its first row, whether that is the cluster itself or a
/// node group. A node group whose cluster is filtered out is not nested.
pub fn nest(entries: &[(RowSlot, &IndexedRow)]) -> Vec<TableLine> {
    let mut clusters: HashMap<RowSlot, ClusterRows> = HashMap::new();
    for &(slot, indexed) in entries {
        let Some(cluster_slot) = indexed.cluster_slot else { continue };
        let cluster = clusters.entry(cluster_slot).or_default();
        cluster.is_cluster_shown |= slot == cluster_slot;
        if slot != cluster_slot {
            cluster.children.push((slot, indexed.fields.phase));
        }
        cluster.is_unsettled |= indexed.fields.phase != Phase::Settled;
    }
    let mut lines = Vec::with_capacity(entries.len());
    let mut place = |slot, nesting| lines.push(TableLine { slot, nesting });
    for &(slot, indexed) in entries {
        let cluster = indexed
            .cluster_slot
            .and_then(|cluster_slot| Some((cluster_slot, clusters.get_mut(&cluster_slot)?)));
        let Some((cluster_slot, cluster @ ClusterRows { is_cluster_shown: true, .. })) = cluster else {
            place(slot, Nesting::Top);
            continue;
        };
        let is_split = cluster.is_unsettled && cluster.children.len() > MAX_NESTED_WHEN_UNSETTLED;
        let is_sorted_separately = |phase| is_split && phase == Phase::Settled;
        if slot != cluster_slot && is_sorted_separately(indexed.fields.phase) {
            place(slot, Nesting::Top);
        } else if !cluster.is_placed {
            cluster.is_placed = true;
            place(cluster_slot, Nesting::Top);
            let mut nested =
                cluster.children.iter().filter(|(_, phase)| !is_sorted_separately(*phase)).peekable();
            while let Some(&(child, _)) = nested.next() {
                place(child, if nested.peek().is_some() { Nesting::Child } else { Nesting::LastChild });
            }
        }
    }
    lines
}
