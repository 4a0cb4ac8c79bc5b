//! The guards. Each is a pure function that reports a [`Violation`], with its numbers and what to do next.

mod changed;
mod disruption;
mod drain;
#[cfg(test)]
mod tests;
mod violation;

pub use changed::{check_canary_target, check_same_size, check_unchanged};
pub(super) use disruption::Serving;
use disruption::{check_capacity, check_health_signal, check_unhealthy_target};
use drain::check_drain;
use violation::Severity;
pub use violation::{GuardId, Hint, Violation};

use super::{GroupPlan, GroupRequest, Impact, Intent, Proposal, Step};
use crate::fleet::{Feature, Group, GroupKind, GuardLevel, Health, Owner, Percent, Support};
use crate::text::Text;

/// What a source allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuardPolicy {
    pub level: GuardLevel,
    pub min_healthy: Percent,
}

/// Runs every guard on the steps that a group has left.
pub fn check(group_plan: &GroupPlan) -> Vec<Violation> {
    let (intent, proposal, steps, policy) =
        (&group_plan.request.intent, &group_plan.proposal, group_plan.steps(), group_plan.policy);
    let (is_queued, has_impact) = (group_plan.is_queued(), group_plan.impact() > Impact::Nothing);
    let writes = is_queued || steps.iter().any(Step::is_write);
    let mut found = Vec::new();
    if policy.level == GuardLevel::ReadOnly && (has_impact || !proposal.violations.is_empty()) {
        let message = "this run, or a source that covers the group, is read-only; start rolltop without --read-only, or change that source's `guard`";
        found.push(Violation::new(GuardId::ReadOnly, message));
    }
    found.extend(proposal.violations.iter().cloned().map(|violation| match (violation.guard, intent) {
        (GuardId::Unreadable, Intent::Cancel) if has_impact => violation.with_severity(Severity::Overridable),
        // The prediction could be wrong, and nothing must stand between the operator and a rollback.
        (GuardId::WillFail, Intent::Rollback(_)) => violation.with_severity(Severity::Warning),
        _ => violation,
    }));
    for group in &proposal.groups {
        // A roll with nothing left to start must not count as done while another rollout runs.
        let is_deploy = intent.is_deploy();
        let is_affected = has_impact || is_deploy;
        if is_affected
            && !is_queued
            && !proposal.handles_running
            && let Some(rollout) = group.busy_with()
        {
            let must_end = group.running().is_some_and(|running| !running.can_be_cancelled);
            let other_way = if must_end { "" } else { ", or cancel it first" };
            let message = format!("{} is busy with {rollout}; wait for it{other_way}", group.name);
            let busy = Violation::new(GuardId::Busy, message);
            found.push(if is_deploy { busy.with_hint(Hint::Enable(Feature::Queue)) } else { busy });
        }
        if writes
            && group.kind != GroupKind::NodePool
            && let Some(owner) = &group.owner
        {
            let message = format!(
                "{owner} manages {}. A direct change skips draining and may be reverted. Make it through {owner}",
                group.name
            );
            found.push(Violation::new(GuardId::Owned, message));
        }
        if *intent == Intent::Cancel && !has_impact && steps.is_empty() && proposal.violations.is_empty() {
            found.extend(check_cancel_beneath_pool(group));
        }
        if group_plan.resumption.is_none() && group_plan.request.group_ids().contains(&group.id) {
            found.extend(check_members(intent.members(), group));
        }
        let shortfall = check_capacity(intent, group, steps, policy);
        // Members are down now because of the rollout ahead, so this only warns. The guard runs again when that has
        // ended.
        found.extend(
            shortfall.map(
                |violation| if is_queued { violation.with_severity(Severity::Warning) } else { violation },
            ),
        );
        found.extend(check_health_signal(intent, group, steps));
        found.extend(check_drain(intent, group, steps));
        let spread = check_unhealthy_target(intent, group, steps);
        found.extend(
            spread.map(
                |violation| if is_queued { violation.with_severity(Severity::Warning) } else { violation },
            ),
        );
    }
    found.retain(|violation| !proposal.waived.contains(&violation.guard));
    found
}

/// Refuses a roll of named members if one of them cannot be replaced. Skipping it would report a fix that never happened.
fn check_members(ids: &[Text], group: &Group) -> Option<Violation> {
    if !group.capabilities.member.is_supported() {
        return None;
    }
    ids.iter().find_map(|id| {
        let (guard, why) = match group.members().iter().find(|member| member.id == *id) {
            None => (GuardId::Changed, format!("{id} is no longer in the group")),
            Some(member) if member.health == Health::Leaving => {
                (GuardId::Busy, format!("{} is already being removed", member.name))
            }
            Some(member) if member.protected => (
                GuardId::Unsupported,
                format!("{} is protected from rolls; lift its protection first", member.name),
            ),
            Some(_) => return None,
        };
        Some(Violation::new(guard, format!("{}: {why}", group.name)))
    })
}

/// Refuses the first action or option that a resource's kind does not support.
pub fn check_supported(request: &GroupRequest, proposal: &Proposal) -> Option<Violation> {
    let features = request.features();
    proposal.resources.iter().find_map(|subject| {
        let group = proposal.groups.iter().find(|group| group.id == subject.id);
        let capabilities = group.map(|group| group.capabilities).or(proposal.capabilities)?;
        features.iter().find_map(|&feature| match capabilities.of(feature) {
            Support::Yes | Support::AlreadyHolds => None,
            Support::No(why) => Some(Violation::unsupported(&subject.name, feature, why)),
        })
    })
}

/// Refuses a write to a group that the source's filter leaves out. An id or a pasted error can name such a group, and
/// a stricter source may be meant to guard it.
pub fn check_in_scope(group_plan: &GroupPlan, is_in_scope: impl Fn(&Group) -> bool) -> Option<Violation> {
    if group_plan.impact() == Impact::Nothing {
        return None;
    }
    let requested = group_plan.request.group_ids();
    // The groups beneath a node pool are never listed, and the `owned` guard covers them.
    let is_listed = |group: &Group| group.owner.is_none() || group.kind == GroupKind::NodePool;
    let mut groups = group_plan.proposal.groups.iter();
    let outside =
        groups.find(|group| requested.contains(&group.id) && is_listed(group) && !is_in_scope(group))?;
    let message = format!(
        "the filter of the source {} leaves {} out; use a source that covers it",
        group_plan.source, outside.name
    );
    Some(Violation::new(GuardId::ReadOnly, message))
}

/// A pool replaces nodes without any rollout on the group beneath it, so finding none there proves nothing.
fn check_cancel_beneath_pool(group: &Group) -> Option<Violation> {
    let is_pool = |owner: &&Owner| matches!(owner, Owner::Aks | Owner::Gke | Owner::Eks);
    let owner = group.owner.as_ref().filter(is_pool)?;
    if group.kind == GroupKind::NodePool {
        return None;
    }
    let message = format!(
        "{owner} manages {}, and its upgrades cannot be seen or stopped here; cancel on its node pool instead",
        group.name
    );
    Some(Violation::new(GuardId::Owned, message))
}

/// Runs the guards on one step, given a read that was made just before sending it.
pub fn check_batch(intent: &Intent, groups: &[Group], step: &Step, policy: GuardPolicy) -> Vec<Violation> {
    let steps = std::slice::from_ref(step);
    let unread = step.disrupts.iter().filter(|d| !groups.iter().any(|group| group.id == *d.group()));
    let unread = unread.map(|d| {
        Violation::new(GuardId::Unreadable, format!("{} could not be read just before the write", d.group()))
    });
    let each = |group| {
        [
            check_capacity(intent, group, steps, policy),
            check_health_signal(intent, group, steps),
            check_unhealthy_target(intent, group, steps),
            check_drain(intent, group, steps),
        ]
    };
    groups.iter().flat_map(each).flatten().chain(unread).collect()
}
