//! What a rollback of a whole plan needs beyond its groups, and the rule that says which groups it may touch.

use super::{PlanId, TargetChange, Violation};
use crate::fleet::{Group, ResourceId, Target};
use crate::text::Text;

/// The earlier plan that a rollback undoes.
#[derive(Clone, Debug)]
pub struct UndonePlan {
    pub id: PlanId,
    pub title: Text,
    pub operator: Text,
    /// It has not ended, so it is stopped before anything else.
    pub is_unfinished: bool,
    /// The groups that it had repointed when the rollback was planned.
    pub repointed: Vec<ResourceId>,
    /// This is set if a guard forbids stopping it.
    pub refusal: Option<Violation>,
}

/// Where a group stands now, compared with a change that a plan made to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing<'g> {
    /// It has the plan's target or the one before, which is given here. A rollback reverts it, or finishes doing so.
    Revertible(&'g Target),
    /// The change is in the version that takes the members which a second version leaves.
    BesideAnotherVersion,
    /// It has been given a third target.
    Elsewhere,
}

impl TargetChange {
    /// Whether this is the target that the change saved.
    pub fn is_to(&self, target: &Target) -> bool {
        still_names(target, &self.to)
    }

    pub fn standing<'g>(&self, group: &'g Group) -> Standing<'g> {
        let is_ours = |saved: &&Target| self.from.iter().chain([&self.to]).any(|it| still_names(saved, it));
        match (group.target.as_ref().filter(is_ours), group.stable_target.as_deref().filter(is_ours)) {
            (Some(saved), _) => Standing::Revertible(saved),
            (None, Some(_)) => Standing::BesideAnotherVersion,
            (None, None) => Standing::Elsewhere,
        }
    }
}

/// What an alias such as `latest` stands for is not always known, so then the alias itself is compared.
fn still_names(saved: &Target, recorded: &Target) -> bool {
    saved.is_same(recorded)
        || saved.reference.eq_ignore_ascii_case(&recorded.reference)
            && (saved.pinned.is_none() || recorded.pinned.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::group;

    /// `latest@2` is the alias `latest`, known to stand for `2`.
    fn target(text: &str) -> Target {
        let (reference, pinned) = text.split_once('@').map_or((text, None), |(alias, it)| (alias, Some(it)));
        Target { pinned: pinned.map(Text::from), ..Target::new(reference, reference) }
    }

    #[test]
    fn only_a_group_on_one_of_the_plans_two_targets_is_reverted() {
        for (from, to, saved, is_revertible) in [
            ("1", "2", "2", true),
            ("1", "2", "1", true),
            ("1", "2", "3", false),
            ("1", "latest", "latest@2", true),
            ("latest@1", "2", "1", true),
            ("latest@1", "2", "latest", true),
            ("1@a:1", "2@a:2", "2@b:2", false),
        ] {
            let group = Group { target: Some(target(saved)), ..group("T") };
            let change = TargetChange { group: group.id.clone(), from: Some(target(from)), to: target(to) };
            assert_eq!(change.standing(&group) != Standing::Elsewhere, is_revertible, "{from} {to} {saved}");
        }
    }
}
