//! What a rollback needs beyond other plans: which groups it covers, and where each goes back to.

use std::collections::HashSet;

use futures::{StreamExt, stream};

use super::{Error, Matched, PLAN_CONCURRENCY, Planner, Resolved};
use crate::clouds::PlanError;
use crate::fleet::{Feature, GroupKind, History, Qualifiers, Resource, Row, Support, Target};
use crate::journal::Deploy;
use crate::plan::{
    self, GroupChange, GroupPlan, GroupRequest, GuardId, Intent, RollbackCandidate, TargetSpec, Violation,
};
use crate::source::Source;

impl Planner {
    /// Removes the groups that the deploy never reached, and returns them with their qualifiers. A group for which
    /// the operator named an image always stays.
    pub(super) async fn remove_unreached(
        &self,
        matched: &mut Vec<Matched<'_>>,
    ) -> (Vec<Resource>, Qualifiers) {
        if matched.len() < 2 || matched.iter().all(|it| it.requested.to.is_some()) {
            return Default::default();
        }
        let reads: Vec<_> = matched.iter().map(|it| self.read_candidate(&it.group)).collect();
        let read: Vec<_> = stream::iter(reads).buffered(PLAN_CONCURRENCY).collect().await;
        let candidates: Vec<_> = read.into_iter().flatten().collect();
        let unreached = candidates.iter().zip(plan::left_alone(&candidates)).filter(|(_, is_left)| *is_left);
        let unreached: HashSet<_> = unreached.map(|(it, _)| &it.row.group.id).collect();
        let is_left =
            |it: &mut Matched<'_>| it.requested.to.is_none() && unreached.contains(&it.group.resource.id);
        let groups: Vec<_> = candidates.iter().map(|it| (&it.row.source, &*it.row.group)).collect();
        (matched.extract_if(.., is_left).map(|it| it.group.resource).collect(), Qualifiers::of(&groups))
    }

    /// Returns `None` for a group that cannot be read. It stays in the plan, where a guard reports the error.
    async fn read_candidate(&self, group: &Resolved) -> Option<RollbackCandidate> {
        let row = self.sources.named(&group.source)?.read_row(&group.resource.id).await.ok()?;
        Some(self.candidate(row))
    }

    /// Keeps only the part of the journal's record that still describes the group's current target.
    fn candidate(&self, row: Row) -> RollbackCandidate {
        let group = &row.group;
        let record = self.state.journal.target_record(&group.id);
        let changed_at = self.state.get(&group.id).changed_at;
        let is_saved = |target: &Target| group.target.as_ref().is_some_and(|saved| saved.is_same(target));
        let rolled_back_from = match record.rolled_back_to {
            Some(to) if is_saved(&to) => record.rolled_back_from.last().cloned(),
            _ => None,
        };
        let attempted = group.rollout.as_ref().and_then(|rollout| rollout.to.as_ref());
        let is_current = |deploy: &Deploy| match &deploy.to {
            Some(to) => group
                .target
                .iter()
                .chain(attempted)
                .any(|it| it.reference.eq_ignore_ascii_case(&to.reference)),
            None => changed_at.is_none_or(|changed_at| changed_at <= deploy.at),
        };
        let changed_by = record.changed_by.filter(|deploy| rolled_back_from.is_some() || is_current(deploy));
        RollbackCandidate {
            changed_by: changed_by.map(|deploy| deploy.plan),
            missed_by: record.missed_by.filter(is_current).map(|deploy| deploy.plan),
            was_left_alone: record.left_alone_at.is_some() && changed_at <= record.left_alone_at,
            rolled_back_from,
            row,
        }
    }
}

pub(super) enum RollbackTargets {
    Chosen,
    /// The group at this position in the request has no last good target.
    MissingFor(usize),
}

/// Gives each group of a rollback its last good target, unless the operator named one.
pub(super) async fn choose_targets(
    source: &Source,
    request: &mut GroupRequest,
) -> Result<RollbackTargets, PlanError> {
    if !matches!(request.intent, Intent::Rollback(_)) {
        return Ok(RollbackTargets::Chosen);
    }
    for (position, change) in
        request.changes.clone().iter().enumerate().filter(|(_, change)| change.to.is_none())
    {
        let Some(to) = find_last_good(source, request, change).await? else {
            return Ok(RollbackTargets::MissingFor(position));
        };
        if let Some(change) = request.changes.get_mut(position) {
            change.to = Some(to);
        }
    }
    Ok(RollbackTargets::Chosen)
}

/// Returns the best candidate that still exists.
async fn find_last_good(
    source: &Source,
    request: &GroupRequest,
    change: &GroupChange,
) -> Result<Option<TargetSpec>, PlanError> {
    let group = source.read_row(&change.id).await?.group;
    // Asking the operator for an image would not help where the service cannot roll back at all.
    if let Support::No(why) = group.capabilities.rollback {
        return Err(PlanError::Refused(Violation::unsupported(&group.name, Feature::Rollback, why)));
    }
    for candidate in plan::last_good(&group, &source.state.get(&change.id)) {
        // Each cloud resolves a target as part of planning, so a trial plan is the check that it exists.
        let changes = vec![GroupChange { to: Some(candidate.clone()), ..change.clone() }];
        if !matches!(
            source.propose(&GroupRequest { changes, ..request.clone() }).await,
            Err(PlanError::NoSuchTarget(_))
        ) {
            return Ok(Some(candidate));
        }
    }
    // It would not help either where a node pool's current state rules a rollback out.
    if group.kind == GroupKind::NodePool
        && let Ok(proposal) = source.propose(request).await
        && let Some(violation) = proposal.violations.into_iter().find(|it| it.guard == GuardId::Unsupported)
    {
        return Err(PlanError::Refused(violation));
    }
    Ok(None)
}

pub(super) fn no_last_good(group: Option<&Resource>) -> Error {
    let name = group.map_or("the group", |group| &group.name);
    Error::NeedsReference(
        format!("cannot roll back {name}: no earlier good image or template was found").into(),
    )
}

/// Says how a rollback chose its target, and offers a plain cancel if a guard refuses the rollback.
pub(super) fn add_notes(mut group_plan: GroupPlan) -> GroupPlan {
    let GroupPlan { request, proposal, violations, .. } = &mut group_plan;
    for (change, Resource { name, .. }) in request.changes.iter().zip(proposal.resources.clone()) {
        if let Some(TargetSpec::Remembered { target, learned }) = &change.to {
            proposal.note(format!("{name} goes back to {}: {learned}.", target.exact_label()));
        }
    }
    let can_cancel =
        proposal.groups.iter().any(|group| group.running().is_some_and(|it| it.can_be_cancelled));
    let is_refused =
        violations.iter().any(|violation| violation.blocks(&[]) && violation.guard != GuardId::ReadOnly);
    if matches!(request.intent, Intent::Rollback(_)) && can_cancel && is_refused {
        let names: Vec<_> = proposal.resources.iter().map(|it| it.name.to_string()).collect();
        proposal.warn(format!("You can still stop the rollout: rolltop cancel {}", names.join(" ")));
    }
    group_plan
}
