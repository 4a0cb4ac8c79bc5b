//! Every plan that the console knows: those in the journal, whoever runs them, and those that it ran itself.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::runs::{Run, Runs};
use super::scroll::Scroll;
use crate::fleet::{Phase, ResourceId, Row, UpdateStatus};
use crate::journal::{GroupState, GroupStatus, PlanState, PlanStatus};
use crate::plan::PlanId;
use crate::text::Text;

/// A plan has a status once it is journalled, and a run if this console started it.
#[derive(Clone, Copy)]
pub struct PlanEntry<'a> {
    pub id: &'a PlanId,
    pub title: &'a Text,
    pub status: Option<&'a PlanStatus>,
    pub run: Option<&'a Run>,
}

impl PlanEntry<'_> {
    pub fn is_open(self) -> bool {
        self.status.map_or(self.run.is_some_and(|run| run.ended_at.is_none()), |it| !it.state.has_ended())
    }
}

/// The journal's plans, with an index from each group to the open plan that has it.
#[derive(Default)]
pub struct PlanList {
    plans: Vec<Arc<PlanStatus>>,
    /// The position of the plan, and of the group's present part in it.
    by_group: HashMap<ResourceId, (usize, usize)>,
    /// The position of the plan that last changed each group, if that one failed.
    failed_by_group: HashMap<ResourceId, usize>,
    /// The ended plans that the operator has looked at, which the header no longer shows.
    pub seen: HashSet<PlanId>,
}

impl PlanList {
    /// Takes the journal's plans, and returns those whose state has changed.
    pub fn update(&mut self, plans: &[Arc<PlanStatus>]) -> Vec<Arc<PlanStatus>> {
        let has_changed =
            |new: &&Arc<PlanStatus>| self.get(&new.id).is_some_and(|old| old.state != new.state);
        let changed = plans.iter().filter(has_changed).cloned().collect();
        self.plans = plans.to_vec();
        self.seen.retain(|id| plans.iter().any(|plan| plan.id == *id));
        self.failed_by_group.clear();
        for (position, plan) in plans.iter().enumerate().rev() {
            for change in &plan.changes {
                if plan.state == PlanState::Failed && !plan.is_rollback() {
                    self.failed_by_group.insert(change.group.clone(), position);
                } else {
                    self.failed_by_group.remove(&change.group);
                }
            }
        }
        self.by_group.clear();
        // Later entries win: the part that is next, of the newest plan that is at work on the group.
        let open = plans.iter().enumerate().rev().filter(|(_, plan)| !plan.state.has_ended());
        let mut parts: Vec<_> = open
            .flat_map(|(position, plan)| {
                plan.parts.iter().enumerate().rev().map(move |(index, part)| (plan, part, (position, index)))
            })
            .collect();
        parts.sort_by_key(|(plan, part, _)| {
            let is_done = part.state == GroupState::Done;
            (plan.has_process, part.state == GroupState::Started, !is_done, is_done && !part.is_canary)
        });
        self.by_group
            .extend(parts.into_iter().map(|(_, part, position)| (part.resource.id.clone(), position)));
        changed
    }

    /// Newest first.
    pub fn statuses(&self) -> impl Iterator<Item = &PlanStatus> {
        self.plans.iter().map(|plan| &**plan)
    }

    pub fn get(&self, id: &PlanId) -> Option<&PlanStatus> {
        self.statuses().find(|plan| plan.id == *id)
    }

    pub fn of_group(&self, id: &ResourceId) -> Option<(&PlanStatus, &GroupStatus)> {
        let &(plan, part) = self.by_group.get(id)?;
        let plan = self.plans.get(plan)?;
        Some((plan, plan.parts.get(part)?))
    }

    /// The failed deploy that left the group part way. The group may look well, but must not simply be rolled on.
    pub fn failed_deploy(&self, row: &Row) -> Option<&PlanStatus> {
        let plan = self.plans.get(*self.failed_by_group.get(&row.group.id)?)?;
        let is_part_way = match row.phase() {
            Phase::Pending => true,
            Phase::Failed | Phase::Degraded => row.group.update_status == UpdateStatus::Outdated,
            _ => false,
        };
        (is_part_way && row.hold.is_none() && is_on_plans_target(plan, row)).then_some(plan)
    }

    /// Open plans first, and then newest first.
    pub fn entries<'a>(&'a self, runs: &'a Runs) -> Vec<PlanEntry<'a>> {
        let unjournalled = runs.all().iter().filter(|run| self.get(&run.id).is_none());
        let own = unjournalled.map(|run| PlanEntry {
            id: &run.id,
            title: &run.title,
            status: None,
            run: Some(run),
        });
        let journalled = self.statuses().map(|status| PlanEntry {
            id: &status.id,
            title: &status.title,
            status: Some(status),
            run: runs.all().iter().find(|run| run.id == status.id),
        });
        let mut entries: Vec<_> = journalled.chain(own).collect();
        entries.sort_by_key(|entry| !entry.is_open());
        entries
    }
}

/// The list of plans. The cursor is an id, so that a plan that starts elsewhere cannot move it.
#[derive(Default)]
pub struct PlansPage {
    pub cursor: Option<PlanId>,
    pub scroll: Scroll,
}

/// One plan, with a cursor on its groups.
pub struct DeployPage {
    pub id: PlanId,
    /// A position in the plan's parts. Until a key moves it, it follows the plan's progress.
    pub cursor: Option<usize>,
    pub scroll: Scroll,
}

impl DeployPage {
    pub fn new(id: PlanId) -> Self {
        Self { id, cursor: None, scroll: Scroll::default() }
    }

    pub fn position(&self, plan: &PlanStatus) -> usize {
        self.cursor.unwrap_or_else(|| present_part(plan))
    }
}

/// The position of the part that failed, or else of the one that was started last.
pub fn present_part(plan: &PlanStatus) -> usize {
    let failed = plan.parts.iter().position(|part| part.state == GroupState::Failed);
    failed.or_else(|| plan.parts.iter().rposition(|part| part.state != GroupState::Waiting)).unwrap_or(0)
}

/// Whether the group uses, or is heading for, what the plan gave it.
pub fn is_on_plans_target(plan: &PlanStatus, row: &Row) -> bool {
    let group = &row.group;
    let heading_for = group.rollout.as_ref().and_then(|rollout| rollout.to.as_ref());
    let Some(change) = plan.changes.iter().find(|change| change.group == group.id) else {
        return !plan.state.has_ended();
    };
    group.target.iter().chain(heading_for).any(|it| it.reference.eq_ignore_ascii_case(&change.to.reference))
}
