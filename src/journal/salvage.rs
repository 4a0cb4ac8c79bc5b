//! Rebuilds a plan whose `planned` entry is damaged, from the entries after it. Such a plan cannot be resumed,
//! but its groups still show as halted and its temporary changes can still be restored.

use jiff::Timestamp;
use uuid::Uuid;

use super::{Damage, GroupPlanState, OpenPlan, StoredGroupPlan};
use crate::fleet::{Resource, ResourceId, SourceName};
use crate::plan::{GroupRequest, Impact, Intent, PlanId, RollOptions, RunOptions, Step};
use crate::text::Text;

/// The source name of a salvaged group. No configured source can have an empty name.
pub fn unknown_source() -> SourceName {
    SourceName::new("")
}

pub fn plan(id: PlanId, groups: &Text, operator: Text, began_at: Timestamp, damage: Damage) -> OpenPlan {
    OpenPlan {
        id,
        title: format!("change {groups}").into(),
        operator,
        origin: Default::default(),
        began_at,
        options: RunOptions::default(),
        group_plans: Vec::new(),
        stop: None,
        has_failed: false,
        damage: Some(damage),
        deploy: Default::default(),
    }
}

/// Gives the plan a group at `index`, unless it has one already.
pub fn add_group(plan: &mut OpenPlan, index: usize, steps: &[Step]) {
    // The index comes from a file that is known to be damaged.
    const MAX_GROUPS: usize = 1_000_000;
    if index >= MAX_GROUPS
        || plan.group_plans.get(index).is_some_and(|(group_plan, _)| !group_plan.locks.is_empty())
    {
        return;
    }
    if plan.group_plans.len() <= index {
        plan.group_plans.resize_with(index + 1, || (group_plan(Vec::new()), GroupPlanState::Abandoned));
    }
    let disrupted = steps.iter().flat_map(|step| &step.disrupts).map(|disruption| disruption.group());
    let mut locks: Vec<_> = steps.iter().map(|step| &step.resource).chain(disrupted).cloned().collect();
    locks.sort();
    locks.dedup();
    if let Some((placeholder, _)) = plan.group_plans.get_mut(index) {
        *placeholder = group_plan(locks);
    }
}

fn group_plan(locks: Vec<ResourceId>) -> StoredGroupPlan {
    StoredGroupPlan {
        source: unknown_source(),
        identity: None,
        inherited: Vec::new(),
        resources: locks.iter().cloned().map(Resource::unread).collect(),
        locks,
        request: GroupRequest {
            intent: Intent::Roll(RollOptions::default()),
            changes: Vec::new(),
            seed: Uuid::nil(),
        },
        preconditions: Default::default(),
        effect: Impact::Replaces,
    }
}
