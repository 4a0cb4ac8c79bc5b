//! The `changed` guard, which compares a fresh plan with the one that the operator confirmed.

use super::{GuardId, Violation};
use crate::plan::{Goal, GroupPlan, Impact, Intent, Step};
use crate::text::Text;

/// Checks that the request, planned again, is still what the operator confirmed.
pub fn check_unchanged(confirmed: &GroupPlan, fresh: &GroupPlan) -> Option<Violation> {
    // A rollout that ended by itself leaves a cancel nothing to do, and nothing to get wrong.
    if fresh.request.intent.roll_options().is_none() && fresh.proposal.steps.is_empty() {
        return None;
    }
    // If the plan that is being stopped has started more since, that is exactly what the cancel is for.
    if confirmed.request.intent == Intent::Cancel && !confirmed.held_by.is_empty() {
        return None;
    }
    let (agreed, confirmed, fresh) = (confirmed.impact(), &confirmed.proposal, &fresh.proposal);
    let changed = |what: String| {
        Some(Violation::new(
            GuardId::Changed,
            format!("{what} after you confirmed. Run the command again to review the new plan"),
        ))
    };
    let name = Text::list(confirmed.resources.iter().map(|subject| &subject.name), 4);
    for (what, was) in &confirmed.preconditions {
        match fresh.preconditions.get(what) {
            Some(now) if now == was => {}
            Some(now) => return changed(format!("{name}: {what} changed from {was} to {now}")),
            None => return changed(format!("{name}: {what} is no longer {was}")),
        }
    }
    if let Some((what, now)) =
        fresh.preconditions.iter().find(|(what, _)| !confirmed.preconditions.contains_key(*what))
    {
        return changed(format!("{name}: {what} became {now}"));
    }
    // A deletion is compared by its summary, because that sentence is what the operator confirmed.
    let was_shown = |step: &&Step| confirmed.steps.iter().any(|s| s.summary == step.summary);
    if let Some(step) = fresh.steps.iter().filter(|step| step.deletes.is_some()).find(|s| !was_shown(s)) {
        return changed(format!("{name} changed, so that the plan would now \"{}\",", step.summary));
    }
    if fresh.impact() > agreed {
        return changed(format!("{name} changed, so that the plan would now do more than it showed,"));
    }
    None
}

/// Checks the wave after a canary. The canary itself has changed what the confirmed plan relied on, so what must hold
/// instead is that the group still has the canary's target. Otherwise this wave would undo someone's revert.
pub fn check_canary_target(canary: &[Goal], fresh: &GroupPlan) -> Option<Violation> {
    canary.iter().find_map(|goal| {
        let wanted = goal.target.as_ref()?;
        let group = fresh.proposal.groups.iter().find(|group| group.id == goal.group)?;
        let message = format!("{} no longer uses {wanted}, which its canary tried", group.name);
        goal.saved_target(group).is_none().then(|| Violation::new(GuardId::Changed, message))
    })
}

/// Before the first write, the numbers that the operator saw must still be true. Later groups of a long plan are not
/// checked this way, or any autoscaler would stop a deploy. The other guards still run on them.
pub fn check_same_size(confirmed: &GroupPlan, fresh: &GroupPlan) -> Option<Violation> {
    if confirmed.impact() < Impact::Replaces || confirmed.is_queued() {
        return None;
    }
    let resized = confirmed.proposal.groups.iter().find_map(|group| {
        let (was, now) =
            (group.desired?, fresh.proposal.groups.iter().find(|now| now.id == group.id)?.desired?);
        let message =
            format!("{}: its size changed from {was} to {now} since the plan was shown", group.name);
        (was != now).then(|| Violation::new(GuardId::Changed, message))
    });
    // A rollback has more to replace with every member that the bad rollout reaches, which is expected.
    let is_forward = matches!(confirmed.request.intent, Intent::Roll(_) | Intent::Repoint { .. });
    let replaced =
        |group_plan: &GroupPlan| group_plan.blast_radius().iter().map(|radius| radius.replaced).sum::<u32>();
    let (was, now) = (replaced(confirmed), replaced(fresh));
    let message = format!(
        "{}: the plan showed {was} to replace, and it would now be {now}; run the command again to review it",
        confirmed.title()
    );
    resized.or_else(|| (is_forward && now > was).then(|| Violation::new(GuardId::Changed, message)))
}
