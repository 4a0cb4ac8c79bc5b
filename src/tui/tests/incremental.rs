//! Applying snapshots one after another gives the same table as applying only the last.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use strum::IntoEnumIterator;

use super::*;
use crate::fleet::{Freshness, Phase, Resource, ResourceId, Row};
use crate::tui::fleet_table::FleetTable;
use crate::tui::sort::{Sort, SortKey};

const GROUPS: usize = 12;
const CLUSTERS: usize = 2;

#[derive(Clone, Debug)]
enum FleetEdit {
    Read { number: usize, phase: Phase, members: &'static str, cluster: Option<usize>, is_stale: bool },
    Delete(usize),
    Rotate,
}

fn edit() -> impl Strategy<Value = FleetEdit> {
    let phases = select(&[Phase::Settled, Phase::Settled, Phase::Rolling, Phase::Failed][..]);
    let members = select(&["TT", "To", "oo", "Xo"][..]);
    let read =
        (0..GROUPS, phases, members, 0..10u8).prop_map(|(number, phase, members, roll)| FleetEdit::Read {
            number,
            phase,
            members,
            // This is nearly always the first cluster, so that it grows too large to stay nested.
            cluster: (number >= CLUSTERS && roll != 1).then_some(usize::from(roll == 2)),
            is_stale: roll == 0,
        });
    prop_oneof![12 => read, 1 => (0..GROUPS).prop_map(FleetEdit::Delete), 1 => Just(FleetEdit::Rotate)]
}

fn name(number: usize) -> String {
    format!("group-{number}")
}

fn apply(edit: &FleetEdit, rows: &mut Vec<Arc<Row>>) {
    match *edit {
        FleetEdit::Read { number, phase, members, cluster, is_stale } => {
            let parent = cluster.map(name).map(|name| Resource {
                id: ResourceId::new(&format!("/sets/{name}")),
                name: name.into(),
                account: "prod".into(),
            });
            let row = samples::row(&name(number), "ocean", phase, members, |group| {
                group.parent = parent.map(Box::new)
            });
            let row = Arc::new(Row {
                freshness: if is_stale { Freshness::Stale } else { Freshness::Fresh },
                ..row
            });
            match rows.iter_mut().find(|known| known.key() == row.key()) {
                Some(known) => *known = row,
                None => rows.push(row),
            }
        }
        FleetEdit::Delete(number) => rows.retain(|row| *row.group.name != name(number)),
        FleetEdit::Rotate if rows.is_empty() => {}
        FleetEdit::Rotate => rows.rotate_left(1),
    }
}

fn visible_state(table: &FleetTable) -> impl PartialEq + std::fmt::Debug {
    let shown: Vec<_> = table.shown(0..GROUPS).map(|(it, nesting)| (Arc::as_ptr(&it.row), nesting)).collect();
    let all = table.all();
    (
        shown,
        table.cursor(),
        all.phase_counts.clone(),
        all.flag_counts.clone(),
        all.stale_sources.clone(),
        all.max_name_width,
    )
}

#[test]
fn only_the_last_snapshot_counts_and_every_change_is_reported() {
    let config = Config { cases: 200, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let sorts = (select(SortKey::iter().collect::<Vec<_>>()), any::<bool>());
    let filters = select(&["", "", "1", "phase:rolling", "finding:unrecognised"][..]);
    let check = |((key, reversed), filter, edits): (_, &str, Vec<FleetEdit>)| {
        let open = || {
            let mut table = FleetTable::default();
            table.sort_by(Sort { key, reversed });
            table.filter = filter.into();
            table
        };
        let (mut table, mut rows) = (open(), Vec::new());
        for edit in &edits {
            let before: Vec<Arc<Row>> = rows.clone();
            apply(edit, &mut rows);
            let (changes, mut fresh) = (table.apply(&rows), open());
            fresh.apply(&rows);
            prop_assert_eq!(visible_state(&table), visible_state(&fresh));
            let is_among =
                |row: &Arc<Row>, rows: &[Arc<Row>]| rows.iter().any(|other| Arc::ptr_eq(row, other));
            prop_assert!(rows.iter().all(|row| is_among(row, &before) || is_among(row, &changes.changed)));
            let gone = before.iter().filter(|old| rows.iter().all(|row| row.key() != old.key()));
            prop_assert_eq!(gone.clone().count(), changes.removed.len());
            prop_assert!(gone.into_iter().all(|row| is_among(row, &changes.removed)));
        }
        Ok(())
    };
    runner.run(&(sorts, filters, prop::collection::vec(edit(), 60)), check).unwrap();
}
