use super::ChangeKind::*;
use super::*;
use crate::fleet::sample::{at, group, row};
use crate::fleet::{Finding, FindingKind, Freshness, Group, ReadDepth, Rollout, RolloutState, Target};

fn idle(members: &str) -> Row {
    row(group(members))
}

/// A rollout from version 1 to version 2, which began before the watch.
fn upgrade(members: &str, state: RolloutState) -> Group {
    let rollout = Rollout { started_at: Some(at(-60)), ..Rollout::new("upgrade", state) };
    Group {
        rollout: Some(Box::new(rollout)),
        previous: Some(Box::new(Target::new("images/1", "1"))),
        ..group(members)
    }
}

fn rolling(members: &str) -> Row {
    row(upgrade(members, RolloutState::Running))
}

fn on_version_1(group: Group) -> Row {
    row(Group { target: Some(Target::new("images/1", "1")), ..group })
}

fn stale(row: Row) -> Row {
    Row { freshness: Freshness::Stale, ..row }
}

fn with_finding(members: &str) -> Row {
    row(Group { findings: vec![Finding::new(FindingKind::STOPPED, "")], ..group(members) })
}

fn listed(members: &str) -> Row {
    row(Group { depth: ReadDepth::Summary, ..group(members) })
}

fn changes(reads: Vec<Row>) -> Vec<ChangeKind> {
    let mut detector = ChangeDetector::new(at(-10));
    reads.into_iter().flat_map(|row| detector.observe(&Arc::new(row))).map(|change| change.kind).collect()
}

#[test]
fn the_first_read_is_a_change_only_for_a_group_that_needs_attention() {
    for quiet in [idle("TT"), idle("To"), rolling("To"), rolling("Xo"), with_finding("TT")] {
        assert_eq!(changes(vec![quiet.clone(), quiet]), []);
    }
    assert_eq!(changes(vec![idle("XT"), idle("XT")]), [Entered(Phase::Degraded)]);
    assert_eq!(changes(vec![row(upgrade("Xo", RolloutState::Failed))]), [Entered(Phase::Failed)]);
}

#[test]
fn each_sequence_of_reads_gives_its_changes() {
    use RolloutResult::{Finished as Done, RolledBack, Unproven};
    let failed = || row(upgrade("Xo", RolloutState::Failed));
    let finding = || vec!["rollout-stopped"];
    let cases = [
        (
            vec![idle("oo"), rolling("To"), idle("Tw"), idle("TT")],
            vec![Started, Entered(Phase::Pending), Finished(Done), Outcome(Done)],
        ),
        (
            vec![rolling("oo"), rolling("Xo"), rolling("To"), rolling("Xo"), failed()],
            vec![Flagged(Flag::AtRisk), Entered(Phase::Failed), Outcome(Unproven)],
        ),
        (
            vec![idle("TT"), idle("XT"), idle("wT"), idle("TT")],
            vec![Entered(Phase::Degraded), Entered(Phase::Pending), Recovered(None)],
        ),
        // A scale-out is neither a rollout nor a recovery.
        (vec![idle("T"), idle("Tw"), idle("TT")], vec![Entered(Phase::Pending), Entered(Phase::Settled)]),
        // A rollout that the cloud reverted has not finished.
        (
            vec![rolling("To"), on_version_1(upgrade("TT", RolloutState::Failed))],
            vec![Recovered(Some(RolledBack)), Outcome(RolledBack)],
        ),
        // A whole rollout can pass between two reads, or during an outage.
        (vec![on_version_1(group("TT")), idle("TT")], vec![Finished(Done)]),
        (vec![idle("oo"), stale(idle("oo")), idle("TT")], vec![Unreadable, Finished(Done)]),
        (vec![idle("oo"), on_version_1(group("TT"))], vec![Entered(Phase::Settled)]),
        // An outage does not report the same failure again.
        (
            vec![failed(), stale(failed()), stale(failed()), failed()],
            vec![Entered(Phase::Failed), Unreadable, Readable],
        ),
        (
            vec![idle("TT"), with_finding("TT"), listed("TT"), with_finding("TT"), idle("TT")],
            vec![
                Findings { added: finding(), cleared: vec![] },
                Findings { added: vec![], cleared: finding() },
            ],
        ),
        (vec![listed("TT"), with_finding("TT")], vec![]),
    ];
    for (index, (reads, expected)) in cases.into_iter().enumerate() {
        assert_eq!(changes(reads), expected, "case {index}");
    }
}

#[test]
fn a_group_that_leaves_the_snapshot_is_removed_once() {
    let mut detector = ChangeDetector::new(at(-10));
    assert!(detector.observe_all(&[Arc::new(rolling("To"))]).is_empty());
    let kinds: Vec<_> = detector.observe_all(&[]).into_iter().map(|change| change.kind).collect();
    assert_eq!(kinds, [Removed { was_rolling: true }]);
    assert!(detector.observe_all(&[]).is_empty());
}
