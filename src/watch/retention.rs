//! Decides which rows of a large fleet keep their members and details. Dropping them saves most of its memory.

use crate::fleet::{Group, Phase, ResourceId, Row};

/// A source with more groups than this is large.
const MAX_SMALL_SOURCE: usize = 200;
/// In a fleet with more rows than this, every source counts as large.
const MAX_SMALL_FLEET: usize = 2000;

pub fn keeps_all_members(source_groups: usize, fleet_rows: usize) -> bool {
    source_groups <= MAX_SMALL_SOURCE && fleet_rows <= MAX_SMALL_FLEET
}

/// The clusters of a unit whose roll is shown by one of their node groups.
pub fn clusters_with_rolling_child(unit: &[Group]) -> Vec<ResourceId> {
    let rolling = unit.iter().filter(|group| group.running().is_some());
    rolling.filter_map(|group| Some(group.parent.as_ref()?.id.clone())).collect()
}

/// Whether the row's status or its reason depends on its members. A row is evaluated again when the journal changes.
pub fn needs_members(row: &Row, clusters_with_rolling_child: &[ResourceId]) -> bool {
    match row.last_known {
        // Only its members show that a group is scaling out, and not still failing.
        Phase::Settled | Phase::Pending => row.failed_rollout.is_some(),
        Phase::Rolling if clusters_with_rolling_child.contains(&row.group.id) => {
            row.group.running().is_none() || row.group.counts.failed != Some(0)
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::{at, group, row};
    use crate::fleet::{Rollout, RolloutState};

    fn after(state: RolloutState, members: &str) -> Group {
        let rollout = Rollout { started_at: Some(at(-86_400)), ..Rollout::new("upgrade", state) };
        Group { rollout: Some(Box::new(rollout)), ..group(members) }
    }

    #[test]
    fn members_are_kept_where_the_status_or_its_reason_depends_on_them() {
        use RolloutState::{Failed, Running};
        let scaling_out = row(after(Failed, "Tw"));
        assert_eq!(scaling_out.last_known, Phase::Pending);
        let cluster = [group("").id];
        let cases = [
            (row(group("TT")), &[][..], false),
            (row(group("To")), &[], false),
            (row(group("TX")), &[], true),
            (row(group("TX")), &cluster, true),
            (scaling_out, &[], true),
            (row(after(Running, "Tw")), &[], true),
            (row(after(Running, "Tw")), &cluster, false),
            (row(after(Running, "Tx")), &cluster, true),
        ];
        for (index, (row, clusters, expected)) in cases.iter().enumerate() {
            assert_eq!(needs_members(row, clusters), *expected, "case {index}");
        }
    }

    #[test]
    fn a_small_source_is_large_in_a_large_fleet() {
        let sizes = [(200, 2000), (201, 201), (5, 2001)];
        assert_eq!(sizes.map(|(source, fleet)| keeps_all_members(source, fleet)), [true, false, false]);
    }
}
