//! The `drain-blocked` guard, which refuses a roll that a disruption budget is certain to hold.

use std::collections::HashSet;

use super::violation::Severity;
use super::{GuardId, Violation};
use crate::fleet::{Group, GroupKind, Health, Member, Owner, UpdateStatus, count};
use crate::plan::{Disruption, Intent, Step};
use crate::text::{Text, counted};

pub(super) fn check_drain(intent: &Intent, group: &Group, steps: &[Step]) -> Option<Violation> {
    if !group.known_blockers().iter().any(|blocker| blocker.permanent) {
        return None;
    }
    let replaced = replaced_members(intent, group, steps);
    let nodes: HashSet<_> = replaced.iter().filter_map(|member| Some(&member.node.as_ref()?.name)).collect();
    let blockers: Vec<_> =
        group.known_blockers().iter().filter(|it| it.permanent && nodes.contains(&it.node)).collect();
    let first = blockers.first()?;
    let other_pods: HashSet<_> =
        blockers.iter().map(|it| it.subject()).filter(|it| *it != first.subject()).collect();
    let mut other_budgets: Vec<_> = blockers
        .iter()
        .filter(|it| it.reason != first.reason || it.namespace != first.namespace)
        .filter_map(|it| Some(format!("{}/{}", it.namespace.as_ref()?, it.budget.as_ref()?)))
        .collect();
    other_budgets.sort();
    other_budgets.dedup();
    let others = match (other_pods.len(), other_budgets.is_empty()) {
        (0, _) => String::new(),
        (pods, true) => format!(" {} cannot leave either.", counted(pods, "other pod")),
        (pods, false) => {
            format!(
                " {} cannot leave either (also {}).",
                counted(pods, "other pod"),
                Text::list(other_budgets, 5)
            )
        }
    };
    let is_forced = group.cluster.as_ref().is_some_and(|view| view.link.forces_drains);
    let advice = if is_forced {
        "Pods that remain are deleted at the node's terminationGracePeriod"
    } else {
        "Fix the budget first"
    };
    let message = format!(
        "{}: node {} cannot be drained, because of pod {}: {}.{others} {advice}; see `{}`",
        group.name,
        first.node,
        first.subject(),
        first.reason,
        first.command,
    );
    let violation = Violation::new(GuardId::DrainBlocked, message);
    let only_warns = is_forced
        || matches!(intent, Intent::Rollback(_))
        || intent.roll_options().is_some_and(|it| it.ignore_pdb);
    Some(if only_warns { violation.with_severity(Severity::Warning) } else { violation })
}

/// A platform reports only how many members it will replace. If that is not all of them, they are those that the
/// operator named, or else those that are not on target.
fn replaced_members<'g>(intent: &Intent, group: &'g Group, steps: &[Step]) -> Vec<&'g Member> {
    let staying = || group.members().iter().filter(|member| member.health != Health::Leaving);
    let is_retargeted =
        steps.iter().flat_map(|step| &step.target_changes).any(|change| change.group == group.id);
    // An Ocean cluster counts only its template's nodes here, and a roll takes nodes whatever they run.
    let is_ocean = matches!(group.kind, GroupKind::OceanCluster | GroupKind::OceanNodeGroup);
    // Each EKS update makes a new version of its own template, which every node must then move to.
    let takes_all = group.owner == Some(Owner::Eks)
        || (is_ocean || is_retargeted) && !matches!(intent, Intent::Rollback(_));
    let (size, outdated) =
        (count(staying()), count(staying().filter(|it| it.update_status != UpdateStatus::OnTarget)));
    let replaces = |disruption: &Disruption, member: &Member| match disruption {
        Disruption::Named { members, .. } => members.contains(&member.id),
        Disruption::Platform { total: 0, .. } => false,
        Disruption::Platform { .. } if !intent.members().is_empty() => intent.members().contains(&member.id),
        Disruption::Platform { total, .. } => {
            takes_all || *total >= size || *total > outdated || member.update_status != UpdateStatus::OnTarget
        }
    };
    let own = || steps.iter().flat_map(|step| &step.disrupts).filter(|it| *it.group() == group.id);
    staying().filter(|member| own().any(|disruption| replaces(disruption, member))).collect()
}
