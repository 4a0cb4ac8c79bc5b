//! Checks a started group's steps when they come from the team's bucket, where anyone who can write could edit them.
//!
//! A record can claim any machine as its origin, so this machine's own plans are checked too.

use indexmap::IndexSet;

use crate::clouds::{ActionEffect, PlanError};
use crate::fleet::{Group, GuardLevel, ResourceId};
use crate::journal::StoredGroupPlan;
use crate::plan::{Disruption, GuardId, Proposal, Step};
use crate::source::Source;
use crate::text::Text;

/// Refuses a write that goes outside the request, or that does more than its step declares to the guards and the
/// operator. `next` is the first step that remains. Earlier ones count too, since a retry can go back to them.
pub(super) async fn check(
    source: &Source,
    stored: &StoredGroupPlan,
    next: usize,
    proposal: &mut Proposal,
) -> Result<(), PlanError> {
    let named = stored.resources.iter().map(|resource| resource.id.clone());
    let requested: IndexSet<_> = named.clone().chain(stored.request.group_ids()).collect();
    let refusal = |what: String| {
        PlanError::changed(format!(
            "the team's record of {} {what}; drop the plan with `rolltop resume --discard`, and plan again",
            stored.title()
        ))
    };
    let (mut addressed, mut changed) = (IndexSet::new(), IndexSet::new());
    for (index, step) in proposal.steps.iter().enumerate().filter(|(_, step)| step.is_write()) {
        let scope = source.cloud.action_scope(step)?;
        if !requested.contains(&scope.resource)
            && addressed.insert(scope.resource.clone())
            && !is_part_of_any(source, &scope.resource, &requested).await?
        {
            return Err(refusal(format!("writes to {}, which is not part of the request", scope.resource)));
        }
        if scope.resource != step.resource || !is_declared(scope.effect, step, proposal.steps.get(index + 1))
        {
            return Err(refusal(format!("has a step that does more than it says (\"{}\")", step.summary)));
        }
        if index >= next {
            changed.extend(scope.groups);
        }
    }
    let named: Vec<_> = named.collect();
    let mut others = Vec::new();
    for id in changed.iter().filter(|id| !named.contains(id)) {
        others.push(Group::clone(&source.read_row(id).await?.group));
    }
    if !others.is_empty() {
        let names = Text::list(others.iter().map(|group| &group.name), 8);
        if source.guard_level(&others) == GuardLevel::ReadOnly {
            let message =
                format!("the remaining steps change {names}, and a source that covers that is read-only");
            return Err(PlanError::refused(GuardId::ReadOnly, message));
        }
        proposal.note(format!("The remaining steps also change {names}."));
    }
    for id in requested.iter().filter(|id| !named.contains(id)) {
        proposal.note(format!("The request names {id}."));
    }
    proposal.waived.retain(|guard| *guard != GuardId::ReadOnly);
    Ok(())
}

async fn is_part_of_any(
    source: &Source,
    id: &ResourceId,
    requested: &IndexSet<ResourceId>,
) -> Result<bool, PlanError> {
    for requested in requested {
        if source.cloud.may_write_for(requested, id).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_declared(effect: ActionEffect, step: &Step, following: Option<&Step>) -> bool {
    let disrupts = |step: &Step, at_least: usize| {
        let total: usize = step.disrupts.iter().map(|it| Disruption::total(it) as usize).sum();
        !step.disrupts.is_empty() && total >= at_least
    };
    match effect {
        ActionEffect::Changes => true,
        ActionEffect::Replaces { at_least } => disrupts(step, at_least),
        ActionEffect::PrecedesReplacement { at_least } => following.is_some_and(|it| disrupts(it, at_least)),
        ActionEffect::Deletes => step.deletes.is_some(),
    }
}
