//! Plans one group: asks its cloud for a [`Proposal`], and runs every guard on it.

use super::{Error, Result};
use crate::clouds::PlanError;
use crate::fleet::Resource;
use crate::http::ErrorKind;
use crate::journal::Journal;
use crate::plan::{
    self, Goal, GroupPlan, GroupRequest, GuardId, GuardPolicy, Intent, PlanId, Proposal, Resumption, Step,
    Violation,
};
use crate::source::Source;
use crate::text::Text;

/// Which group of which plan is being planned.
#[derive(Clone, Copy)]
pub struct GroupSlot<'a> {
    pub plan: &'a PlanId,
    /// The group's index in the plan as it was first journalled.
    pub index: usize,
}

/// Plans a group from a fresh read. This runs once to show the plan, and again just before the group starts.
pub async fn plan_group(
    source: &Source,
    slot: GroupSlot<'_>,
    mut request: GroupRequest,
) -> Result<GroupPlan, PlanError> {
    // A canary leaves temporary changes for the wave after it to restore.
    if request.intent.roll_options().is_some_and(|options| options.after_canary) {
        let pending = source.state.journal.pending_restores();
        for change in &mut request.changes {
            let ours = pending.iter().filter(|it| it.change.group == change.id);
            change.pending_restores = ours.map(|it| it.change.clone()).collect();
        }
    }
    let mut proposal = source.propose(&request).await?;
    if let Some(unsupported) = plan::check_supported(&request, &proposal) {
        let Proposal { resources, groups, violations, .. } = proposal;
        // The cloud's own reason is better, since it can name the command that would do the job.
        let reason =
            violations.into_iter().find(|own| own.guard == GuardId::Unsupported).unwrap_or(unsupported);
        proposal = Proposal { resources, groups, violations: vec![reason], ..Proposal::default() };
    }
    if proposal.goals.is_empty() {
        // A cloud sets `transition` when it chooses the new target itself, as AKS does for a node image. The saved
        // target is then the old one, and must not become the goal.
        let saved = if proposal.transition.is_some() { &[][..] } else { &proposal.groups };
        proposal.goals = Goal::all(&request, &proposal.steps, saved);
    }
    for group in &proposal.groups {
        source.evaluate(group.clone());
    }
    Ok(with_guards(source, slot, request, proposal, None))
}

/// Turns a planning error into a group plan that a guard refuses. The operator's own mistakes stay errors.
pub(super) fn refused(
    source: &Source,
    slot: GroupSlot<'_>,
    request: GroupRequest,
    resources: Vec<Resource>,
    error: PlanError,
) -> Result<GroupPlan> {
    let names = Resource::title(&resources);
    let violation = match error {
        PlanError::Usage(message) | PlanError::NoSuchTarget(message) => {
            // In a plan for several groups, the cloud's message alone would not say which is meant.
            let is_named = message.split([' ', ':', ',', ';']).any(|word| names == word);
            return Err(Error::usage(if is_named { message } else { format!("{names}: {message}").into() }));
        }
        PlanError::WhichVersion { group, versions } => return Err(Error::WhichVersion { group, versions }),
        PlanError::Read(error) if error.kind == ErrorKind::NotFound => {
            return Err(Error::usage(format!("{names} does not exist: {error}")));
        }
        PlanError::Read(error) => {
            Violation::new(GuardId::Unreadable, format!("{names} cannot be read: {error}"))
        }
        PlanError::Refused(violation) => violation,
    };
    let proposal = Proposal { resources, violations: vec![violation], ..Proposal::default() };
    Ok(with_guards(source, slot, request, proposal, None))
}

/// Makes a group plan of a proposal, with every guard's violations and the plans that hold its locks.
pub(super) fn with_guards(
    source: &Source,
    slot: GroupSlot<'_>,
    request: GroupRequest,
    proposal: Proposal,
    resumption: Option<Resumption>,
) -> GroupPlan {
    let journal = &source.state.journal;
    let mut group_plan = GroupPlan {
        index: slot.index,
        source: source.name().clone(),
        identity: source.identity(),
        policy: GuardPolicy {
            level: source.guard_level(&proposal.groups),
            min_healthy: source.config.min_healthy,
        },
        request,
        proposal,
        violations: Vec::new(),
        held_by: Vec::new(),
        resumption,
    };
    let policy = group_plan.request.intent.policy();
    // A cancel takes no lock, so cancelling one node group does not stop a plan that only shares its cluster.
    let contested = if policy.takes_locks { group_plan.locks() } else { group_plan.request.group_ids() };
    let mut holders = journal.holders(&contested);
    // Locks are granted in order of arrival, so a plan that has begun waits only for those ahead of it.
    holders.truncate(holders.iter().position(|holder| holder.id == *slot.plan).unwrap_or(usize::MAX));
    group_plan.held_by = holders.iter().map(|holder| holder.id.clone()).collect();

    group_plan.violations = plan::check(&group_plan);
    group_plan
        .violations
        .extend(plan::check_in_scope(&group_plan, |group| source.config.filter.matches(group)));
    for holder in holders {
        if resumption.is_none() && policy.preempts_plans {
            group_plan
                .proposal
                .warn(format!("Stops all of {}'s plan {} ({}).", holder.operator, holder.id, holder.title));
        } else if !group_plan.is_queued() {
            group_plan.violations.push(Violation::new(GuardId::Busy, Text::of(holder.lock_error())));
        }
    }
    warn_of_unfinished_plans(journal, slot.plan, &mut group_plan);
    group_plan
}

fn warn_of_unfinished_plans(journal: &Journal, plan: &PlanId, group_plan: &mut GroupPlan) {
    for superseded in journal.superseded_by(plan, group_plan) {
        let (other, title) = (superseded.plan, superseded.title);
        if group_plan.steps().iter().any(Step::is_write) {
            group_plan.proposal.warn(if superseded.is_staged {
                format!("Ends the unfinished plan {other}, which also deploys to {title}.")
            } else {
                format!("Removes {title} from the unfinished plan {other}, which will not be resumed there.")
            });
        } else if group_plan.request.intent == Intent::Cancel {
            let warning = format!(
                "Plan {other} can still be resumed on {title}. To drop it, run `rolltop resume {other} --discard`."
            );
            group_plan.proposal.warn(warning);
        }
    }
}
