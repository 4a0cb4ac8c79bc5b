//! A retry finds its target already saved by the plan that did not finish. Undoing it must go back to before that one.

use std::sync::Arc;

use super::{Journal, PlanState, PlanStatus};
use crate::fleet::{Group, ResourceId};
use crate::plan::{GroupPlan, Intent, Plan, PlanId, TargetChange};

/// Returns the changes that `group_plan` continues, each with the plan that made it. `earlier` is newest first.
pub(super) fn inherited<'a>(
    earlier: &'a [Arc<PlanStatus>],
    group_plan: &GroupPlan,
) -> Vec<(&'a PlanId, &'a TargetChange)> {
    if !matches!(group_plan.request.intent, Intent::Repoint { .. }) {
        return Vec::new();
    }
    let is_requested = |group: &&Group| group_plan.request.changes.iter().any(|it| it.id == group.id);
    let continued = |group: &Group| {
        let (plan, change) = last_change(earlier, &group.id)?;
        let is_unfinished =
            matches!(plan.state, PlanState::Failed | PlanState::Stopped | PlanState::Interrupted);
        // Some clouds save the same target again, or report one as saved that a failed rollout was heading for.
        let mut own = group_plan.steps().iter().flat_map(|step| &step.target_changes);
        let has_same_target = own.all(|it| it.group != group.id || change.is_to(&it.to));
        let is_saved = group.saved_targets().any(|saved| change.is_to(saved));
        (is_unfinished && !plan.is_rollback() && has_same_target && is_saved).then_some((&plan.id, change))
    };
    group_plan.proposal.groups.iter().filter(is_requested).filter_map(continued).collect()
}

fn last_change<'a>(
    plans: &'a [Arc<PlanStatus>],
    group: &ResourceId,
) -> Option<(&'a PlanStatus, &'a TargetChange)> {
    plans.iter().find_map(|plan| Some((&**plan, plan.repoints().iter().find(|it| it.group == *group)?)))
}

impl Journal {
    /// Returns the unfinished plan that `plan` retries, if there is one.
    pub fn retried_by(&self, plan: &Plan) -> Option<PlanId> {
        let earlier = self.plan_statuses();
        let mut changes = plan.group_plans.iter().flat_map(|group_plan| inherited(&earlier, group_plan));
        changes.next().map(|(id, _)| id.clone())
    }
}
