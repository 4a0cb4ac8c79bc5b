//! Plans `rollback --plan`: each group that a plan repointed goes back to what it had before, last group first.

use futures::{StreamExt, stream};
use indexmap::IndexMap;
use uuid::Uuid;

use super::{
    Error, GroupSlot, ListingGaps, PLAN_CONCURRENCY, Planner, Resolver, Result, Selector, check_no_wait,
    group, plan_group, priority_of, rollback,
};
use crate::clouds::PlanError;
use crate::fleet::{Group, GuardLevel, Resource, ResourceId, SourceName};
use crate::http::{ErrorKind, share_lookups};
use crate::journal::{GroupStatus, PlanStatus};
use crate::plan::{
    EndedGroupPlan, GroupChange, GroupPlan, GroupRequest, GuardId, Intent, Outcome, Plan, PlanId,
    RollOptions, RunOptions, Schedule, SelectedBy, Standing, TargetChange, TargetSpec, UndonePlan, Violation,
};
use crate::source::Source;
use crate::text::Text;

/// A group that can go back.
struct Revertible<'a> {
    source: &'a Source,
    unit: ResourceId,
    resource: Resource,
    recorded: &'a TargetChange,
    change: GroupChange,
}

/// Groups that cannot go back. They must not hold up the others, so they are only reported.
struct Skipped {
    source: SourceName,
    resources: Vec<Resource>,
    why: Text,
}

impl Planner {
    pub async fn undo(&self, undone: &PlanStatus, roll: &RollOptions, options: &RunOptions) -> Result<Plan> {
        let is_read_only = |part: &GroupStatus| {
            let sources = self.sources.parse_id(part.resource.id.as_str());
            !sources.is_empty()
                && sources.iter().all(|(source, _)| source.config.guard == GuardLevel::ReadOnly)
        };
        let is_unfinished = undone.ended_at.is_none();
        let may_not_stop = undone.parts.iter().any(is_read_only)
            || self.sources.iter().all(|source| source.config.guard == GuardLevel::ReadOnly);
        let refusal = (is_unfinished && may_not_stop).then(|| {
            let message = format!("this run, or a source of plan {}, is read-only", undone.id);
            Violation::new(GuardId::ReadOnly, message)
        });
        let mut plan = Plan {
            id: PlanId::random(),
            intent: Intent::Rollback(roll.clone()),
            group_plans: Vec::new(),
            earlier: Vec::new(),
            left_alone: Vec::new(),
            namesakes: Default::default(),
            options: options.clone(),
            selection: SelectedBy::Named,
            schedule: Schedule::default(),
            undoes: Some(Box::new(UndonePlan {
                id: undone.id.clone(),
                title: undone.title.clone(),
                operator: undone.operator.clone(),
                is_unfinished,
                repointed: undone.repoints().iter().map(|change| change.group.clone()).collect(),
                refusal,
            })),
        };
        let planner = Self { sources: self.sources.for_planning(&plan.intent), ..self.clone() };
        let priority = priority_of(&plan.intent);
        let planned = priority.run(Box::pin(share_lookups(planner.add_reverted(&mut plan, undone)))).await;
        self.state.save_history().await;
        planned?;
        self.check_team(&mut plan);
        if plan.options.no_wait {
            check_no_wait(&plan)?;
        }
        Ok(plan)
    }

    async fn add_reverted(&self, plan: &mut Plan, undone: &PlanStatus) -> Result<()> {
        self.state.load().await;
        let (groups, mut checks) = (undone.groups(), Vec::new());
        // A node group that only inherits its cluster's image is not listed, and goes back with the cluster.
        for part in &groups {
            match undone.repoints().iter().find(|change| change.group == part.resource.id) {
                Some(change) => checks.push(self.check_revertible(&undone.id, part, change)),
                None => plan.left_alone.push(part.resource.clone()),
            }
        }
        checks.reverse();
        let (mut units, mut skipped) = (IndexMap::<_, Vec<_>>::new(), Vec::new());
        for checked in stream::iter(checks).buffered(PLAN_CONCURRENCY).collect::<Vec<_>>().await {
            match checked? {
                Ok(group) => units.entry(group.unit.clone()).or_default().push(group),
                Err(group) => skipped.push(group),
            }
        }
        let planning: Vec<_> = units.values().map(|unit| plan_unit(&plan.id, &plan.intent, unit)).collect();
        for planned in stream::iter(planning).buffered(PLAN_CONCURRENCY).collect::<Vec<_>>().await {
            match planned? {
                Ok(group) => plan.group_plans.push(GroupPlan { index: plan.group_plans.len(), ..group }),
                Err(groups) => skipped.push(groups),
            }
        }
        let ended = |(index, Skipped { source, resources, why })| EndedGroupPlan {
            index,
            source,
            resources,
            outcome: Outcome::Refused,
            message: Some(why),
            goals: Vec::new(),
        };
        plan.earlier = (plan.group_plans.len()..).zip(skipped).map(ended).collect();
        Ok(())
    }

    async fn check_revertible<'a>(
        &'a self,
        plan: &PlanId,
        part: &GroupStatus,
        recorded: &'a TargetChange,
    ) -> Result<Result<Revertible<'a>, Skipped>> {
        let GroupStatus { source, resource, .. } = part;
        let skip = |why: String| Ok(Err(Skipped::new(source, vec![resource.clone()], &why)));
        // The group is found by its id, because the plan may come from a machine that names its sources otherwise.
        let by_id = Selector::Text(resource.id.to_string());
        let found = if self.sources.parse_id(resource.id.as_str()).is_empty() {
            None
        } else {
            Resolver::new(&self.sources, ListingGaps::Refuse).resolve(&by_id).await?.pop()
        };
        let Some(mut resolved) = found else {
            return skip("no source in this config covers it, or --source leaves that source out".into());
        };
        self.use_narrowest_source(&mut resolved).await;
        let source = self.source(&resolved.source)?;
        let group = match source.read_row(&resource.id).await {
            Ok(row) => row.group,
            Err(error) if error.kind == ErrorKind::NotFound => return skip("it no longer exists".into()),
            Err(error) => {
                let (name, source) = (&resource.name, source.name());
                return Err(Error::Incomplete(
                    format!("{name} cannot be read: {error}; to roll back the rest, leave {source} out with --source").into(),
                ));
            }
        };
        let Some(before) = &recorded.from else {
            let name = &resource.name;
            return skip(format!("what it used before is not known; run `rolltop rollback {name} --to REF`"));
        };
        let Standing::Revertible(saved) = recorded.standing(&group) else {
            return skip(why_not_revertible(&group, recorded, before.exact()));
        };
        let pending = self.state.journal.pending_restores().into_iter().map(|pending| pending.change);
        let learned = format!("it used that before plan {plan}").into();
        let change = GroupChange {
            id: resource.id.clone(),
            to: Some(TargetSpec::Remembered { target: before.clone(), learned }),
            from: group.stable_target.is_some().then(|| saved.reference.clone()),
            pending_restores: pending.filter(|change| change.group == resource.id).collect(),
        };
        Ok(Ok(Revertible {
            source,
            unit: group.repoint_unit().clone(),
            resource: group.resource(),
            recorded,
            change,
        }))
    }
}

fn why_not_revertible(group: &Group, recorded: &TargetChange, before: &str) -> String {
    let (name, to) = (&group.name, &recorded.to);
    if recorded.standing(group) == Standing::BesideAnotherVersion {
        return format!(
            "it runs two versions; if only {} should go back, run `rolltop repoint {name} --from {} --to {before} --roll`",
            to.label, to.reference
        );
    }
    let saved = group.target.as_ref().map_or("something else", |target| target.exact_label());
    format!(
        "the plan gave it {}, and it has since been given {saved}; to go back anyway, run `rolltop rollback {name} --to {before}`",
        to.label
    )
}

/// Plans the groups that roll as one, through the strictest of their sources. The caller sets the index.
async fn plan_unit(
    plan: &PlanId,
    intent: &Intent,
    unit: &[Revertible<'_>],
) -> Result<Result<GroupPlan, Skipped>> {
    let source = unit.iter().map(|group| group.source).min_by_key(|source| source.config.guard);
    let source = source.ok_or_else(|| Error::usage("no group is named"))?;
    let resources: Vec<_> = unit.iter().map(|group| group.resource.clone()).collect();
    let changes = unit.iter().map(|group| group.change.clone()).collect();
    let request = GroupRequest { intent: intent.clone(), changes, seed: Uuid::new_v4() };
    let slot = GroupSlot { plan, index: 0 };
    let mut planned = match plan_group(source, slot, request.clone()).await {
        Ok(planned) => rollback::add_notes(planned),
        Err(PlanError::NoSuchTarget(why) | PlanError::Usage(why)) => {
            return Ok(Err(Skipped::new(source.name(), resources, &why)));
        }
        Err(error) => group::refused(source, slot, request, resources.clone(), error)?,
    };
    // A refusal of one of the operator's own options stays a refusal, since they can drop the option.
    let has_no_options = intent.roll_options().is_some_and(|options| *options == RollOptions::default());
    if has_no_options
        && let Some(violation) = planned.violations.iter().find(|it| it.guard == GuardId::Unsupported)
    {
        return Ok(Err(Skipped::new(source.name(), resources, &violation.message)));
    }
    // The steps come from a later read than the one that found the groups revertible.
    for Revertible { resource, recorded, .. } in unit {
        let mut fresh = planned.proposal.groups.iter().filter(|group| group.id == resource.id);
        if fresh.any(|group| !matches!(recorded.standing(group), Standing::Revertible(_))) {
            let message = format!("{} changed while this was planned; run it again", resource.name);
            planned.violations.push(Violation::new(GuardId::Changed, message));
        }
    }
    Ok(Ok(planned))
}

impl Skipped {
    fn new(source: &SourceName, resources: Vec<Resource>, why: &str) -> Self {
        Self { source: source.clone(), resources, why: format!("not rolled back: {why}").into() }
    }
}
