//! Splits the groups of a request into waves, and plans each.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::{GroupSlot, Matched, PLAN_CONCURRENCY, Planner, Result, UnitGroups};
use crate::fleet::Health;
use crate::plan::{
    BlastRadius, Disruption, GroupPlan, GuardId, Intent, Plan, Step, StepKind, Violation, Wave,
};
use crate::text::counted;

impl Planner {
    /// Adds a group plan for each unit in each wave. With a canary, those of the first wave are planned twice.
    pub(super) async fn plan_waves(&self, plan: &mut Plan, mut matched: Vec<Matched<'_>>) -> Result<()> {
        let sizes = match &plan.options.deploy.waves {
            Some(sizes) => sizes.split(matched.len()),
            None => vec![matched.len()],
        };
        let mut waves = Vec::new();
        for size in sizes {
            let groups = matched.drain(..size).collect();
            waves.push(self.group_by_unit(&plan.intent, groups).await?);
        }
        let mut lengths: Vec<_> = waves.iter().map(Vec::len).collect();
        if let Some(first) = waves.first().filter(|_| plan.intent.canary().is_some()) {
            let canaries = first.iter().map(|unit| (unit, plan.intent.clone())).collect();
            self.add_units(plan, canaries).await?;
            lengths.insert(0, first.len());
        }
        let intent_of = |position| match plan.group_plans.get(position) {
            Some(GroupPlan { request: canary, .. }) => canary.after_canary().intent,
            None => plan.intent.without_canary(),
        };
        let units =
            waves.iter().flatten().enumerate().map(|(position, unit)| (unit, intent_of(position))).collect();
        self.add_units(plan, units).await?;
        if plan.intent.canary().is_some() || !plan.options.deploy.is_default() {
            add_schedule(plan, &lengths);
            refuse_empty_first_wave(plan, lengths.first().copied().unwrap_or_default());
        }
        Ok(())
    }

    async fn add_units(&self, plan: &mut Plan, units: Vec<(&UnitGroups<'_>, Intent)>) -> Result<()> {
        let planning = (plan.group_plans.len()..)
            .zip(&units)
            .map(|(index, (unit, intent))| self.plan_unit(GroupSlot { plan: &plan.id, index }, intent, unit));
        // The futures are collected first, because the compiler cannot prove a lazy iterator of them `Send`.
        let planned: Vec<_> =
            stream::iter(planning.collect::<Vec<_>>()).buffered(PLAN_CONCURRENCY).try_collect().await?;
        plan.group_plans.extend(planned);
        Ok(())
    }
}

/// A first wave with nothing running would pass its gates without having tried the target.
fn refuse_empty_first_wave(plan: &mut Plan, length: usize) {
    let Some((first, later)) = plan.group_plans.split_at_mut_checked(length) else { return };
    // A group that could not be planned is refused for its own reason.
    let is_empty = |it: &GroupPlan| !it.proposal.groups.is_empty() && !has_running_members(it);
    if !first.iter().all(is_empty) || !later.iter().any(has_running_members) {
        return;
    }
    for group_plan in first {
        let message = format!(
            "{} has no running instances, so the first wave would try nothing; put a group with instances first",
            group_plan.title()
        );
        group_plan.violations.push(Violation::new(GuardId::Unsupported, message));
    }
}

fn has_running_members(GroupPlan { request, proposal, .. }: &GroupPlan) -> bool {
    let mut groups =
        proposal.groups.iter().filter(|group| request.changes.iter().any(|it| it.id == group.id));
    groups.any(|group| match group.members.loaded() {
        Some(members) => members.iter().any(|it| !matches!(it.health, Health::Leaving | Health::Stopped)),
        None => group.counts.total.or(group.desired) != Some(0),
    })
}

fn add_schedule(plan: &mut Plan, lengths: &[usize]) {
    let (mut locked, mut relied_on, mut start) = (HashSet::new(), HashSet::new(), 0);
    for length in lengths {
        let is_canary = start == 0 && plan.intent.canary().is_some();
        let mut wave = Wave { groups: start..start + length, is_canary, revisited: Vec::new() };
        start = wave.groups.end;
        for group_plan in plan.group_plans.get_mut(wave.groups.clone()).unwrap_or_default() {
            let locks = group_plan.locks();
            let preconditions = &mut group_plan.proposal.preconditions;
            // What an earlier wave relies on in the same unit, such as the cluster's last roll, it also changes.
            if locks.iter().any(|lock| locked.contains(lock)) {
                wave.revisited.push(group_plan.index);
                preconditions
                    .retain(|key, _| !locks.iter().any(|it| relied_on.contains(&(it.clone(), key.clone()))));
            }
            for lock in locks {
                relied_on.extend(preconditions.keys().map(|key| (lock.clone(), key.clone())));
                locked.insert(lock);
            }
        }
        plan.schedule.waves.push(wave);
    }
    outline_rest_after_canaries(plan);
}

/// The wave after a canary was planned as if there had been none, so that its guards could run. Its real steps
/// depend on what the canary does. This replaces them with an outline, which is shown and never run.
pub(super) fn outline_rest_after_canaries(plan: &mut Plan) {
    for position in 0..plan.group_plans.len() {
        let index = plan.group_plans.get(position).and_then(|it| plan.schedule.canary_before(it.index));
        let canary = plan.group_plans.iter().find(|it| Some(it.index) == index);
        let Some(by_canary) = canary.map(GroupPlan::blast_radius) else { continue };
        if let Some(rest) = plan.group_plans.get_mut(position) {
            rest.proposal.steps = outline(rest, &by_canary).into_iter().collect();
            rest.proposal.preconditions.clear();
        }
    }
}

fn outline(rest: &GroupPlan, by_canary: &[BlastRadius]) -> Option<Step> {
    let (first, groups) = (rest.steps().first()?, &rest.proposal.groups);
    let remainder = |whole: BlastRadius| {
        let group = groups.iter().find(|group| group.name == whole.group)?.id.clone();
        let moved: u32 = by_canary.iter().filter(|it| it.group == whole.group).map(|it| it.replaced).sum();
        let total = whole.replaced.saturating_sub(moved);
        let at_once = whole.replaced.div_ceil(whole.batches.max(1)).max(whole.down_at_once);
        Some(Disruption::Platform {
            group,
            total,
            serving: total,
            at_once,
            surge: at_once - whole.down_at_once,
        })
    };
    let disrupts: Vec<_> = rest.blast_radius().into_iter().filter_map(remainder).collect();
    let summary = match disrupts.iter().map(Disruption::total).sum::<u32>() {
        0 => "finish the rollout".to_owned(),
        total => format!("update the rest: {}", counted(total, groups.first()?.member_noun())),
    };
    let target_changes = rest.steps().iter().flat_map(|step| &step.target_changes).cloned().collect();
    Some(Step { disrupts, target_changes, ..Step::new(StepKind::Write, &first.resource, summary, &()) })
}
