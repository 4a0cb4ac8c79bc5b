//! Chooses the target that a rollback goes to.

use super::TargetSpec;
use crate::fleet::{Group, GroupHistory, Health, Target, UpdateStatus};

/// Returns the candidates, best first. The first that still exists is the last good target.
pub fn last_good(group: &Group, history: &GroupHistory) -> Vec<TargetSpec> {
    let remembered = |target: &Target, learned: String| TargetSpec::Remembered {
        target: target.clone(),
        learned: learned.into(),
    };
    let is_current = |target: &Target| group.target.as_ref().is_some_and(|current| current.is_same(target));
    // Going further back than an earlier rollback would turn a repeated command into a second incident.
    if let Some(target) = history.plans.rolled_back_to.as_deref().filter(|target| is_current(target)) {
        return vec![remembered(target, "an earlier rollback went there".into())];
    }
    if let Some(target) = reverted_to(history).filter(|target| is_current(target)) {
        return vec![remembered(
            target,
            "the group was reverted to it after a deploy that never settled".into(),
        )];
    }
    let was_rolled_back_from =
        |target: &Target| history.plans.rolled_back_from.iter().any(|bad| bad.is_same(target));
    let fallback = group.fallback.as_deref().filter(|target| !was_rolled_back_from(target));
    let saved_before = |target| remembered(target, "the group used it before its last rollout".into());
    // The members that differ from the saved target are then the new ones, and must not be taken for outdated ones.
    if let Some(target) = fallback.filter(|target| is_current(target)) {
        return vec![saved_before(target)];
    }
    let eligible = |target: &Target| !is_current(target) && !was_rolled_back_from(target);
    let seen = history.good.iter().filter(|good| eligible(&good.target)).map(|good| {
        remembered(&good.target, format!("seen settled at {}", good.seen_at.strftime("%Y-%m-%d %H:%M UTC")))
    });
    let has_healthy_member = |target: &&Target| {
        let outdated = group.members().iter().filter(|member| member.update_status == UpdateStatus::Outdated);
        let mut on_it =
            outdated.filter(|member| member.version.as_ref().is_none_or(|version| *version == target.label));
        on_it.any(|member| matches!(member.health, Health::Healthy | Health::Unknown))
    };
    let outdated_target =
        group.previous.as_deref().filter(|target| eligible(target)).filter(has_healthy_member);
    // In a group with a canary, the members on the stable target are up to date too.
    let beside = group.stable_target.as_deref().filter(|target| eligible(target));
    let beside = beside.map(|target| remembered(target, "the instances outside the canary run it".into()));
    let outdated_target =
        outdated_target.map(|target| remembered(target, "some instances still run it".into()));
    let newest_seen = history.good.iter().map(|good| &good.target).find(|target| eligible(target));
    let (before, after) =
        if is_later_release(group, newest_seen) { (outdated_target, None) } else { (None, outdated_target) };
    beside.into_iter().chain(before).chain(seen).chain(after).chain(fallback.map(saved_before)).collect()
}

/// Returns the newest good target if the group was since given one that never became good, and was then reverted, as
/// by a Terraform run. A rollback then finishes that revert, and goes no further.
fn reverted_to(history: &GroupHistory) -> Option<&Target> {
    let (newest, change) = history.good.first().zip(history.past.last())?;
    let left = change.target.as_ref()?;
    let was_good =
        history.good.iter().any(|good| good.target.reference.eq_ignore_ascii_case(&left.reference));
    (newest.seen_at < change.until && !was_good).then_some(&newest.target)
}

/// Whether the outdated members all run one healthy release that came after `seen`. Another tool can deploy a release
/// between two of rolltop's reads, and a rollback must not skip it.
fn is_later_release(group: &Group, seen: Option<&Target>) -> bool {
    let Some((previous, seen)) = group.previous.as_deref().zip(seen) else { return false };
    let mut outdated_target =
        group.members().iter().filter(|member| member.update_status == UpdateStatus::Outdated);
    !previous.is_same(seen)
        && outdated_target
            .all(|it| it.health == Health::Healthy && it.version.as_ref() == Some(&previous.label))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::{TIMING, at, group};
    use crate::fleet::{Row, SourceName};

    fn target(version: &str) -> Target {
        Target::new(format!("images/{version}"), version)
    }

    fn references(group: &Group, history: &GroupHistory) -> Vec<String> {
        last_good(group, history).iter().map(|destination| destination.reference().to_string()).collect()
    }

    #[test]
    fn the_newest_good_target_comes_before_that_of_outdated_members() {
        let mut history = GroupHistory::default();
        for version in ["0", "1", "2"] {
            history.note_good(&target(version), at(0));
        }
        let group = Group { previous: Some(Box::new(target("old"))), ..group("Xo") };
        assert_eq!(references(&group, &history), ["images/1", "images/0", "images/old"]);
        history.plans.rolled_back_from.push(target("1"));
        assert_eq!(references(&group, &history), ["images/0", "images/old"]);
    }

    #[test]
    fn a_healthy_release_that_was_never_seen_settled_is_not_skipped() {
        let mut history = GroupHistory::default();
        history.note_good(&target("0"), at(0));
        for (members, expected) in [("Xoo", "images/1"), ("Xox", "images/0")] {
            let mut group = Group { previous: Some(Box::new(target("1"))), ..group(members) };
            for member in group.members.loaded_mut().into_iter().flatten().skip(1) {
                member.version = Some("1".into());
            }
            assert_eq!(references(&group, &history)[0], expected);
        }
    }

    #[test]
    fn a_target_that_is_later_seen_unhealthy_is_no_longer_good() {
        for (members, is_good) in [("TT", true), ("TX", false), ("TTTX", true)] {
            let mut history = GroupHistory::default();
            history.note_good(&target("2"), at(0));
            Row::evaluate(SourceName::new("prod"), group(members).into(), &mut history, TIMING, at(1));
            assert_eq!(!history.good.is_empty(), is_good, "{members}");
        }
    }

    #[test]
    fn a_rollback_after_the_target_was_set_back_goes_no_further() {
        let history = |targets: &[(&str, bool)]| {
            let mut history = GroupHistory::default();
            for (second, (version, is_good)) in (0..).step_by(2).zip(targets) {
                history.notice_target(&target(version), at(second));
                if *is_good {
                    history.note_good(&target(version), at(second + 1));
                }
            }
            references(&group("Tx"), &history)
        };
        assert_eq!(history(&[("1", true), ("2", true), ("3", false), ("2", false)]), ["images/2"]);
        assert_eq!(history(&[("1", true), ("3", false), ("2", true)]), ["images/1"]);
    }

    #[test]
    fn an_unhealthy_member_does_not_make_its_target_good() {
        let group = Group { previous: Some(Box::new(target("old"))), ..group("Xx") };
        assert!(references(&group, &GroupHistory::default()).is_empty());
    }

    #[test]
    fn members_from_an_unfinished_rollout_do_not_make_their_target_good() {
        let group = group("To");
        let group = Group {
            previous: Some(Box::new(target("new"))),
            fallback: group.target.clone().map(Box::new),
            ..group
        };
        let mut history = GroupHistory::default();
        history.note_good(&target("0"), at(0));
        assert_eq!(references(&group, &history), ["images/2"]);
    }

    #[test]
    fn repeating_a_rollback_finishes_it() {
        let mut history = GroupHistory::default();
        history.plans.rolled_back_to = Some(Box::new(target("2")));
        history.note_good(&target("1"), at(0));
        assert_eq!(references(&group("Tx"), &history), ["images/2"]);
    }
}
