//! Decides which rows need an operator first. `status` and the console sort by this.

use strum::{Display, EnumIter};

use crate::fleet::{Activity, Phase, Row};

/// A warning about a row that its phase alone does not give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Flag {
    /// The group should be serving, but has no healthy member.
    Down,
    /// The group is rolling, and a member on the new target is unhealthy.
    #[strum(serialize = "at risk")]
    AtRisk,
    /// The group is settled, but its health or version is not confirmed.
    Unverified,
}

impl Flag {
    pub fn of(row: &Row) -> Option<Self> {
        if is_down(row) {
            Some(Self::Down)
        } else if row.is_at_risk() {
            Some(Self::AtRisk)
        } else if row.phase() == Phase::Settled && !row.unverified().is_empty() {
            Some(Self::Unverified)
        } else {
            None
        }
    }

    pub fn needs_attention(self) -> bool {
        self != Self::Unverified
    }
}

/// Members of unknown health count as serving, and members that are only starting raise no alarm.
fn is_down(row: &Row) -> bool {
    let (group, counts) = (&row.group, row.group.counts);
    let (Some(total), Some(unhealthy), Some(transitional)) =
        (counts.total, counts.unhealthy, counts.transitional)
    else {
        return false;
    };
    let should_serve = group.desired.map_or(total > 0, |desired| desired > 0);
    let has_fault = match row.phase() {
        Phase::Failed | Phase::Stalled => true,
        Phase::Degraded | Phase::Halted => unhealthy > 0 || counts.starting == Some(0),
        Phase::Rolling => unhealthy > 0,
        Phase::Pending | Phase::Unknown | Phase::Settled => false,
    };
    should_serve
        && group.activity != Activity::Deleting
        && has_fault
        && unhealthy.saturating_add(transitional) >= total
}

/// A sort key. Groups that are down come first. The rest are ordered by phase, with rollouts at risk first,
/// and problems of one phase by the capacity that they have lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    is_up: bool,
    phase: Phase,
    is_safe: bool,
    healthy_percent: u32,
}

impl Urgency {
    pub fn of(row: &Row) -> Self {
        let size = row.group.desired.or(row.group.counts.total);
        let healthy_percent = match (row.group.counts.healthy, size) {
            (Some(healthy), Some(size @ 1..)) if row.needs_attention() => healthy.saturating_mul(100) / size,
            _ => 100,
        };
        Self { is_up: !is_down(row), phase: row.phase(), is_safe: !row.is_at_risk(), healthy_percent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::{group, row};
    use crate::fleet::{Counts, Freshness, Group, HealthSignal, MemberList, Rollout, RolloutState};

    fn in_state(members: &str, state: RolloutState) -> Row {
        row(Group { rollout: Some(Box::new(Rollout::new("upgrade", state))), ..group(members) })
    }

    fn rolling(members: &str) -> Row {
        in_state(members, RolloutState::Running)
    }

    #[test]
    fn flags() {
        use Flag::*;
        let cases = [
            (row(group("XX")), Some(Down)),
            (row(group("Xw")), Some(Down)),
            (row(group("ss")), Some(Down)),
            (row(Group { desired: Some(2), ..group("") }), Some(Down)),
            (rolling("xw"), Some(Down)),
            (rolling("Xo"), Some(AtRisk)),
            (rolling("Tx"), None),
            (rolling("ww"), None),
            (row(group("ww")), None),
            (row(Group { impaired: true, ..group("ww") }), None),
            (row(group("X?")), None),
            (row(group("")), None),
            (row(group("TT")), None),
            (row(Group { desired: Some(0), ..group("X") }), None),
            (row(Group { activity: Activity::Deleting, ..group("X") }), None),
            (row(Group { counts: Counts::default(), impaired: true, ..group("") }), None),
            (Row { freshness: Freshness::Stale, ..row(group("XX")) }, None),
            (row(Group { health_signal: HealthSignal::Absent, ..group("??") }), Some(Unverified)),
            (Row { freshness: Freshness::Old, ..row(group("TT")) }, Some(Unverified)),
        ];
        for (index, (row, flag)) in cases.iter().enumerate() {
            assert_eq!(Flag::of(row), *flag, "case {index}");
        }
    }

    #[test]
    fn a_group_that_is_down_comes_before_one_that_failed() {
        let worst_first = [
            row(group("XX")),
            in_state("Xo", RolloutState::Failed),
            row(group("XT")),
            row(group("XTT")),
            in_state("To", RolloutState::Stopped),
            rolling("Xo"),
            rolling("To"),
            row(group("ww")),
            row(group("??")),
        ];
        assert!(worst_first.iter().map(Urgency::of).is_sorted_by(|one, next| one < next));
    }

    /// A large fleet drops the members of its idle rows, and evaluates them again when the journal changes.
    #[test]
    fn dropping_the_members_does_not_change_a_rows_status() {
        for members in ["", "TT", "??", "To", "Tp", "Tw", "Ts", "Tl", "ss", "XT", "XX"] {
            for state in [RolloutState::Completed, RolloutState::Failed, RolloutState::Stopped] {
                let with_members = in_state(members, state);
                let without_members =
                    row(Group { members: MemberList::Dropped, ..Group::clone(&with_members.group) });
                let status = |row: &Row| (row.phase(), Flag::of(row), row.unverified());
                assert_eq!(status(&without_members), status(&with_members), "{members} {state}");
            }
        }
    }
}
