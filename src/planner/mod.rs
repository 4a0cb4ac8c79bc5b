//! Turns what the operator asked for into a [`Plan`]: resolves names, asks each cloud for its steps, and runs the guards.
//!
//! It only reads. The executor calls [`plan_group`] again before it runs each group, and compares the result.

mod error;
mod group;
mod members;
mod overlap;
mod resolve;
mod restore;
mod resume;
mod rollback;
mod selection;
mod shared_steps;
mod team;
mod undo;
mod waves;

use std::sync::Arc;

use indexmap::IndexMap;
use uuid::Uuid;

pub use error::{Error, Result};
pub use group::{GroupSlot, plan_group};
pub use members::{find_member, list_members};
pub use resolve::{ListingGaps, Resolved, Resolver, Selector};
use rollback::RollbackTargets;

use crate::clouds::PlanError;
use crate::fleet::{Resource, ResourceId, SourceName};
use crate::http::{ErrorKind, Priority, share_lookups};
use crate::plan::{
    GroupChange, GroupPlan, GroupRequest, Impact, Intent, Plan, PlanId, RunOptions, Schedule, SelectedBy,
    TargetSpec, check_deploy_options,
};
use crate::source::{Source, Sources};
use crate::state::State;
use crate::text::Text;

/// How many groups are read or planned at the same time.
pub const PLAN_CONCURRENCY: usize = 8;

/// One command, or one form in the console, before any name in it is resolved.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    pub intent: Intent,
    pub groups: Vec<RequestedGroup>,
    pub options: RunOptions,
}

/// One argument of a request, which can match several groups.
#[derive(Clone, Debug)]
pub struct RequestedGroup {
    pub selector: Selector,
    /// The image or template to go to. A rollback without one goes to the last good target.
    pub to: Option<Text>,
    /// In a group with two versions, the one to change.
    pub from: Option<Text>,
}

impl From<Selector> for RequestedGroup {
    fn from(selector: Selector) -> Self {
        Self { selector, to: None, from: None }
    }
}

/// A group that a request matched, with the argument that matched it.
struct Matched<'a> {
    group: Resolved,
    requested: &'a RequestedGroup,
}

/// Groups that share a unit, and so become one [`GroupPlan`].
struct UnitGroups<'a> {
    source: SourceName,
    groups: Vec<Matched<'a>>,
}

#[derive(Clone)]
pub struct Planner {
    pub sources: Sources,
    pub state: Arc<State>,
}

/// A cancel never waits for rolltop's own request budget, while it is planned or while it runs.
pub fn priority_of(intent: &Intent) -> Priority {
    if intent.policy().is_urgent { Priority::Urgent } else { Priority::Operator }
}

impl Planner {
    /// A plan that a guard refuses is still returned, so that it can be shown.
    pub async fn plan(&self, request: &PlanRequest) -> Result<Plan> {
        if request.groups.is_empty() {
            return Err(Error::usage("no group is named; give a name, a glob or an id"));
        }
        let is_glob = request.groups.iter().any(|requested| requested.selector.is_glob());
        if is_glob && matches!(request.intent, Intent::Delete { .. }) {
            return Err(Error::usage("delete takes no glob; name the one thing to delete"));
        }
        check_deploy_options(&request.intent, &request.options).map_err(Error::usage)?;
        let mut plan = Plan {
            id: PlanId::random(),
            intent: request.intent.clone(),
            group_plans: Vec::new(),
            schedule: Schedule::default(),
            earlier: Vec::new(),
            left_alone: Vec::new(),
            namesakes: Default::default(),
            options: request.options.clone(),
            selection: if is_glob { SelectedBy::Glob } else { SelectedBy::Named },
            undoes: None,
        };
        let planner = Self { sources: self.sources.for_planning(&request.intent), ..self.clone() };
        let _hurry = request.intent.policy().is_urgent.then(|| self.state.hurry());
        let (priority, is_team_slow) =
            (priority_of(&request.intent), self.is_team_slow(&request.intent).await);
        let blank = plan.clone();
        let mut planned = priority.run(Box::pin(share_lookups(planner.add_groups(&mut plan, request)))).await;
        if planned.is_ok() && is_team_slow && self.wait_for_team(&plan).await {
            plan = blank;
            planned = priority.run(Box::pin(share_lookups(planner.add_groups(&mut plan, request)))).await;
        }
        self.check_team(&mut plan);
        self.state.save_history().await;
        planned?;
        if plan.options.no_wait {
            check_no_wait(&plan)?;
        }
        Ok(plan)
    }

    pub fn source(&self, name: &SourceName) -> Result<&Source> {
        let missing =
            || Error::usage(format!("the source {name} is not in this config, or --source leaves it out"));
        self.sources.named(name).ok_or_else(missing)
    }

    async fn add_groups(&self, plan: &mut Plan, request: &PlanRequest) -> Result<()> {
        self.state.load().await;
        let mut matched = self.match_groups(request).await?;
        if !request.intent.members().is_empty()
            && (matched.len() > 1 || !matches!(request.intent, Intent::Roll(_)))
        {
            return Err(Error::usage("--member works only with a roll of one group"));
        }
        if matches!(request.intent, Intent::Rollback(_)) {
            (plan.left_alone, plan.namesakes) = self.remove_unreached(&mut matched).await;
        }
        self.plan_waves(plan, matched).await
    }

    async fn match_groups<'a>(&self, request: &'a PlanRequest) -> Result<Vec<Matched<'a>>> {
        let mut resolver = Resolver::new(&self.sources, ListingGaps::Refuse);
        let mut matched: IndexMap<ResourceId, Matched<'_>> = IndexMap::new();
        for requested in &request.groups {
            for mut group in resolver.resolve(&requested.selector).await? {
                if let Some(earlier) = matched.get(&group.resource.id) {
                    if earlier.requested.to != requested.to {
                        let name = &group.resource.name;
                        return Err(Error::usage(format!(
                            "{name} is named twice, with different images or templates"
                        )));
                    }
                    continue;
                }
                // A setting is restored through the source that changed it, unless that may be another machine's.
                if request.intent != Intent::Restore || self.state.journal.team().is_some() {
                    self.use_narrowest_source(&mut group).await;
                }
                matched.insert(group.resource.id.clone(), Matched { group, requested });
            }
        }
        Ok(matched.into_values().collect())
    }

    async fn group_by_unit<'a>(
        &self,
        intent: &Intent,
        matched: Vec<Matched<'a>>,
    ) -> Result<Vec<UnitGroups<'a>>> {
        let may_share_a_unit =
            matched.len() > 1 && !matches!(intent, Intent::Delete { .. } | Intent::Recover { .. });
        let mut units: IndexMap<ResourceId, UnitGroups<'_>> = IndexMap::new();
        for Matched { mut group, requested } in matched {
            let source = self.source(&group.source)?;
            if may_share_a_unit && group.read.is_none() {
                match source.read_row(&group.resource.id).await {
                    Ok(row) => group.read = Some(row.group),
                    // Planning the group meets the same error, and reports it for that group alone.
                    Err(error)
                        if error.kind == ErrorKind::NotFound || intent.policy().continues_after_failure => {}
                    Err(error) => return Err(Error::unreadable(&group.resource, &error)),
                }
            }
            let repoints = matches!(intent, Intent::Repoint { .. } | Intent::Rollback(_));
            let unit =
                group.read.as_ref().map(|read| if repoints { read.repoint_unit() } else { &read.unit });
            let unit = unit.unwrap_or(&group.resource.id).clone();
            let unit_groups = units
                .entry(unit)
                .or_insert_with(|| UnitGroups { source: source.name().clone(), groups: Vec::new() });
            // Groups that roll as one go through the strictest of their sources.
            if source.config.guard < self.source(&unit_groups.source)?.config.guard {
                unit_groups.source = source.name().clone();
            }
            unit_groups.groups.push(Matched { group, requested });
        }
        Ok(units.into_values().collect())
    }

    async fn plan_unit(
        &self,
        slot: GroupSlot<'_>,
        intent: &Intent,
        unit_groups: &UnitGroups<'_>,
    ) -> Result<GroupPlan> {
        let source = self.source(&unit_groups.source)?;
        let resources: Vec<Resource> =
            unit_groups.groups.iter().map(|matched| matched.group.resource.clone()).collect();
        let changes = unit_groups
            .groups
            .iter()
            .map(|matched| self.change_for(intent, matched))
            .collect::<Result<_>>()?;
        let intent = match resources.as_slice() {
            [only] => members::with_member_ids(source, only, intent).await?,
            _ => intent.clone(),
        };
        let mut request = GroupRequest { intent, changes, seed: Uuid::new_v4() };
        let planned: Result<GroupPlan, PlanError> = match rollback::choose_targets(source, &mut request).await
        {
            Ok(RollbackTargets::Chosen) => {
                plan_group(source, slot, request.clone()).await.map(rollback::add_notes)
            }
            Ok(RollbackTargets::MissingFor(position)) => {
                return Err(rollback::no_last_good(resources.get(position)));
            }
            Err(error) => Err(error),
        };
        planned.or_else(|error| group::refused(source, slot, request, resources, error))
    }

    fn change_for(&self, intent: &Intent, Matched { group, requested }: &Matched<'_>) -> Result<GroupChange> {
        let Resource { id, name, .. } = &group.resource;
        let to = requested.to.as_ref().map(|to| Text::from(to.trim()));
        let is_blank = to.as_ref().is_some_and(|to| to.is_empty());
        if is_blank || to.is_none() && matches!(intent, Intent::Repoint { .. }) {
            return Err(Error::NeedsReference(format!("no image or template is given for {name}").into()));
        }
        let pending = self.state.journal.pending_restores().into_iter().map(|pending| pending.change);
        Ok(GroupChange {
            id: id.clone(),
            to: to.map(TargetSpec::Named),
            from: requested.from.clone(),
            pending_restores: pending.filter(|change| change.group == *id).collect(),
        })
    }
}

fn check_no_wait(plan: &Plan) -> Result<()> {
    if plan.intent.queues() || plan.group_plans.iter().any(GroupPlan::needs_rolltop) {
        return Err(Error::usage(
            "--no-wait cannot be used here: a paced or queued roll continues only while rolltop runs",
        ));
    }
    let rollouts = plan.group_plans.iter().filter(|group| group.impact() >= Impact::Replaces).count();
    if rollouts > plan.options.parallel.get() {
        return Err(Error::usage(format!(
            "--no-wait would have {rollouts} groups rolling at once, and --parallel allows {}; pass --parallel {rollouts} to start them all, or drop --no-wait",
            plan.options.parallel
        )));
    }
    Ok(())
}
