//! What the journal says is still outstanding, for a header, a handover or a reminder.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Damage, GroupState, OpenPlan, Origin, PendingRestore, PlanState, PlanStatus, TeamStatus, View};
use crate::fleet::ResourceId;
use crate::plan::PlanId;
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outstanding {
    /// The plans that are running, in this process or another.
    pub running: Vec<PlanSummary>,
    /// The plans that are waiting for `resume`.
    pub unfinished: Vec<PlanSummary>,
    /// The plans that are waiting for `promote`, with no process.
    pub held: Vec<PlanSummary>,
    /// All of those and the plans that ended recently, newest first.
    pub plans: Vec<Arc<PlanStatus>>,
    /// The temporary changes that are waiting for `restore`, or for their plan to end.
    pub pending_restores: Vec<PendingRestore>,
    /// This is `None` without a team.
    pub team: Option<TeamStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlanSummary {
    pub id: PlanId,
    pub title: Text,
    pub operator: Text,
    #[serde(flatten)]
    pub origin: Origin,
    pub began_at: Timestamp,
    pub reason: Option<Text>,
    /// The names of the groups that it has yet to finish.
    pub remaining: Vec<Text>,
    /// Why it cannot be resumed, if it cannot.
    pub damage: Option<Damage>,
}

impl PlanSummary {
    pub fn of(plan: &OpenPlan) -> Self {
        Self {
            id: plan.id.clone(),
            title: plan.title.clone(),
            operator: plan.operator.clone(),
            origin: plan.origin.clone(),
            began_at: plan.began_at,
            reason: plan.options.reason.clone(),
            damage: plan.damage,
            remaining: plan
                .remaining()
                .filter(|(index, ..)| !plan.deploy.schedule.is_canary(*index))
                .flat_map(|(_, group_plan, _)| &group_plan.resources)
                .map(|s| s.name.clone())
                .collect(),
        }
    }
}

impl Outstanding {
    /// Returns the temporary changes that no running or resumable plan will restore.
    pub fn orphaned_restores(&self) -> impl Iterator<Item = &PendingRestore> {
        let open = || {
            self.running.iter().chain(&self.unfinished).chain(&self.held).filter(|plan| plan.damage.is_none())
        };
        // A deploy in waves also restores what an earlier plan left on a group, once it has finished that group.
        let is_taken_on = move |restore: &PendingRestore| {
            let deploys = self.plans.iter().filter(|plan| plan.waves > 1 && !plan.state.has_ended());
            let mut parts = deploys.flat_map(|plan| &plan.parts);
            parts.any(|part| part.resource.id == restore.change.group && part.state != GroupState::Done)
        };
        self.pending_restores
            .iter()
            .filter(move |restore| !open().any(|plan| plan.id == restore.plan) && !is_taken_on(restore))
    }

    /// Returns the deploy that failed or was stopped part way through a group, if it is the last to have rolled it.
    /// `restore` refuses while such a group has outdated members.
    pub fn unfinished_deploy(&self, group: &ResourceId) -> Option<&PlanStatus> {
        let last = self.plans.iter().find(|plan| {
            plan.intent.as_ref().is_some_and(|intent| intent.roll_options().is_some())
                && plan.parts.iter().any(|part| part.resource.id == *group)
        })?;
        let is_unfinished = matches!(last.state, PlanState::Failed | PlanState::Stopped);
        (is_unfinished && !last.is_rollback()).then_some(&**last)
    }

    pub(super) fn of(view: &View) -> Self {
        let plans = || view.index.plans.iter();
        let unfinished = || plans().filter(|plan| view.is_unfinished(plan));
        Self {
            running: plans().filter(|plan| view.alive.contains_key(&plan.id)).map(PlanSummary::of).collect(),
            unfinished: unfinished().filter(|plan| !plan.is_held()).map(PlanSummary::of).collect(),
            held: unfinished().filter(|plan| plan.is_held()).map(PlanSummary::of).collect(),
            plans: view.plan_statuses(),
            pending_restores: view.index.pending_restores.clone(),
            team: view.shared.status.clone(),
        }
    }
}
