//! Plans the rest of an interrupted plan, for `rolltop resume`.

use futures::{StreamExt, TryStreamExt, stream};

use super::group::{self, GroupSlot, plan_group};
use super::{Error, PLAN_CONCURRENCY, Planner, Result, shared_steps, team, waves};
use crate::clouds::{Observation, PlanError};
use crate::fleet::{Group, Health, Member, UpdateStatus};
use crate::journal::{GroupPlanProgress, GroupPlanState, Holder, OpenPlan, StoredGroupPlan};
use crate::plan::{
    Disruption, GroupPlan, GuardId, Plan, Proposal, RunOptions, Schedule, SelectedBy, Step, Violation,
};
use crate::source::Source;
use crate::state::State;
use crate::text::Text;

impl Planner {
    /// Finds out where the plan stopped, and plans the rest. Returns `None` if there is nothing to resume. The
    /// earlier overrides and reason still apply, along with any in `extra`.
    pub async fn resume(&self, name: Option<&str>, extra: &RunOptions) -> Result<Option<Plan>> {
        let Some(mut open) = self.unfinished(name).await? else { return Ok(None) };
        self.use_own_sources(&mut open).await?;
        let id = &open.id;
        if let Some(damage) = open.damage {
            return Err(Error::Stuck(
                format!("plan {id} cannot be resumed, since {damage}; run its command again, or `rolltop restore` and then `rolltop resume {id} --discard`").into(),
            ));
        }
        // The groups that are done are proven again, so their sources are needed too.
        for earlier in open.earlier().iter().filter(|_| open.deploy.schedule.is_staged()) {
            self.source(&earlier.source)?;
        }
        let planning =
            open.remaining().map(|(index, stored, state)| self.plan_remainder(&open, index, stored, state));
        let planned =
            stream::iter(planning.collect::<Vec<_>>()).buffered(PLAN_CONCURRENCY).try_collect().await;
        self.state.save_history().await;
        let group_plans = planned.map_err(|error| match error {
            Error::Usage(why) => {
                Error::usage(format!("{why}; to drop the plan, run `rolltop resume {id} --discard`"))
            }
            error => error,
        })?;
        let Some((first, _)) = open.group_plans.first() else { return Ok(None) };
        let mut options = open.options.clone();
        // Permission to repeat one write, to go without the bucket or to skip a check holds for one run.
        let for_one_run = [GuardId::InDoubt, GuardId::TeamUnreachable, GuardId::Verify];
        options.overrides.retain(|guard| !for_one_run.contains(guard) && !extra.overrides.contains(guard));
        let inherited = options.overrides.clone();
        options.overrides.extend(&extra.overrides);
        options.reason = extra.reason.clone().or(options.reason);
        let (verify, objection) = self.own_verify_command(&open, extra).await?;
        options.deploy.verify = verify;
        // Only `promote` ends a hold, so there is nothing here to wait for.
        options.deploy.detach |= open.is_held();
        let mut plan = Plan {
            id: id.clone(),
            intent: first.request.intent.clone(),
            group_plans,
            schedule: open.deploy.schedule.clone(),
            earlier: open.earlier(),
            left_alone: Vec::new(),
            namesakes: Default::default(),
            options,
            selection: SelectedBy::Resumed,
            undoes: None,
        };
        waves::outline_rest_after_canaries(&mut plan);
        objection.map_or(Ok(()), |objection| team::add_violation(&mut plan, objection))?;
        self.warn_of_inherited_overrides(&mut plan, &open, &inherited);
        self.check_team(&mut plan);
        Ok(Some(plan))
    }

    /// Returns the unfinished plan with this id, or the only one if no id is given.
    pub async fn unfinished(&self, name: Option<&str>) -> Result<Option<OpenPlan>> {
        self.state.on_disk(State::catch_up).await?;
        let mut plans = self.state.journal.unfinished();
        if name.is_none() && !plans.iter().all(OpenPlan::is_held) {
            plans.retain(|plan| !plan.is_held());
        }
        let listed = Text::list(plans.iter().map(|plan| format!("{} ({})", plan.id, plan.title)), 10);
        let name = name.map(str::trim);
        if !plans.iter().any(|plan| name.is_none_or(|name| *plan.id.text() == name)) {
            self.state.journal.check_team_is_read()?;
        }
        let mut running = self.state.journal.running();
        running.retain(|plan| name.map_or(plans.is_empty(), |name| *plan.id.text() == name));
        if let Some(Holder { id, title, process, .. }) =
            running.iter().find(|plan| plan.process.is_suspended())
        {
            return Err(Error::Stuck(
                format!("plan {id} ({title}) is held by {process}, which is suspended; continue that process, or end it and run `rolltop resume` again").into(),
            ));
        }
        let Some(name) = name else {
            return match plans.len() {
                0 | 1 => Ok(plans.pop()),
                _ => Err(Error::usage(format!("several plans are unfinished; name one: {listed}"))),
            };
        };
        match plans.into_iter().find(|plan| *plan.id.text() == name) {
            Some(plan) => Ok(Some(plan)),
            None if let Some(holder) = running.iter().find(|holder| holder.process.is_remote) => {
                let by = holder.origin.describe(&holder.operator);
                Err(Error::usage(format!(
                    "plan {name} is still running, by {by}; if that process is gone, its lease lapses within a minute"
                )))
            }
            None if !running.is_empty() => Err(Error::usage(format!("plan {name} is still running"))),
            None if listed.is_empty() => Err(Error::usage(format!("there is no unfinished plan {name:?}"))),
            None => Err(Error::usage(format!("there is no unfinished plan {name:?}; there are: {listed}"))),
        }
    }

    async fn plan_remainder(
        &self,
        open: &OpenPlan,
        index: usize,
        stored: &StoredGroupPlan,
        state: &GroupPlanState,
    ) -> Result<GroupPlan> {
        let (source, schedule) = (self.source(&stored.source)?, &open.deploy.schedule);
        let slot = GroupSlot { plan: &open.id, index };
        let planned = match state {
            GroupPlanState::Started(progress) => plan_started(source, slot, stored, progress).await,
            _ => plan_unstarted(source, slot, stored, schedule).await.map(|it| defer_guards(it, open)),
        };
        planned.or_else(|error| {
            group::refused(source, slot, stored.request.clone(), stored.resources.clone(), error)
        })
    }
}

/// A group that never started is planned again. The plan is refused if someone has changed the group since.
async fn plan_unstarted(
    source: &Source,
    slot: GroupSlot<'_>,
    stored: &StoredGroupPlan,
    schedule: &Schedule,
) -> Result<GroupPlan, PlanError> {
    let mut group_plan = plan_group(source, slot, stored.request.clone()).await?;
    if schedule.is_revisited(slot.index) {
        group_plan.proposal.preconditions.retain(|what, _| stored.preconditions.contains_key(what));
    }
    // A precondition that the new proposal lacks is skipped, which is why the keys must keep their spelling.
    let changed = stored.preconditions.iter().find_map(|(what, was)| {
        let now = group_plan.proposal.preconditions.get(what)?;
        (now != was).then_some((what, was, now))
    });
    if let Some((what, was, now)) = changed
        && !group_plan.steps().is_empty()
    {
        let message = format!(
            "{}: {what} changed from {was} to {now} since the plan was made; drop it with `rolltop resume {} --discard`, and plan again",
            group_plan.title(),
            slot.plan
        );
        group_plan.violations.push(Violation::new(GuardId::Changed, message));
    }
    Ok(group_plan)
}

/// Leaves a group's guards to its turn where they would only object to this plan's own earlier wave: one that is
/// still under way in the same unit, or that is unhealthy. That must fail the plan, and not just refuse this run.
fn defer_guards(mut group_plan: GroupPlan, open: &OpenPlan) -> GroupPlan {
    let locks = group_plan.locks();
    let is_behind_own_wave = open.remaining().any(|(index, stored, _)| {
        index < group_plan.index && stored.locks.iter().any(|lock| locks.contains(lock))
    });
    let is_harmed = |it: &Member| it.is_unhealthy_or_looping() && it.update_status == UpdateStatus::OnTarget;
    let is_unhealthy = group_plan.proposal.groups.iter().flat_map(Group::members).any(is_harmed);
    if open.deploy.schedule.is_revisited(group_plan.index) && (is_behind_own_wave || is_unhealthy) {
        group_plan.violations.retain(|violation| violation.guard == GuardId::ReadOnly);
    }
    group_plan
}

/// A group that started keeps its journalled steps and their idempotency keys, so that nothing is done twice.
async fn plan_started(
    source: &Source,
    slot: GroupSlot<'_>,
    stored: &StoredGroupPlan,
    progress: &GroupPlanProgress,
) -> Result<GroupPlan, PlanError> {
    let mut proposal = Proposal {
        resources: stored.resources.clone(),
        steps: progress.steps.clone(),
        driven_by: progress.driven_by,
        waived: progress.waived.clone(),
        drift: progress.drift.clone(),
        goals: progress.goals.clone(),
        // Each step checks for itself that a running rollout is the plan's own.
        handles_running: true,
        ..Proposal::default()
    };
    if source.state.journal.team().is_some() {
        shared_steps::check(source, stored, progress.next, &mut proposal).await?;
    }
    let mut in_flight = Vec::new();
    if progress.is_in_doubt()
        && let Some(step) = proposal.steps.get_mut(progress.next)
    {
        let observation = observe_last_write(source, progress, step).await?;
        if matches!(observation, Observation::Running(_) | Observation::Done(_)) {
            // The platform has those members already, and the guards judge only what is still to be sent.
            step.disrupts.retain(|disruption| matches!(disruption, Disruption::Named { .. }));
            in_flight.clone_from(&step.disrupts);
        }
        let summary = step.summary.clone();
        describe_last_write(&mut proposal, &summary, observation);
    }
    for disruption in proposal.steps.iter().skip(progress.next).flat_map(|step| &step.disrupts) {
        if !proposal.groups.iter().any(|group| group.id == *disruption.group()) {
            proposal.groups.push(Group::clone(&source.read_row(disruption.group()).await?.group));
        }
    }
    for disruption in &in_flight {
        mark_as_starting(&mut proposal.groups, disruption);
    }
    Ok(group::with_guards(source, slot, stored.request.clone(), proposal, Some(progress.resumption())))
}

/// A write that left no trace may have been made and then reverted by someone. Sending it again would undo their fix.
async fn observe_last_write(
    source: &Source,
    progress: &GroupPlanProgress,
    step: &Step,
) -> Result<Observation, PlanError> {
    let observation = source.cloud.observe(step, None).await?;
    if !matches!(observation, Observation::NotStarted) {
        return Ok(observation);
    }
    if progress.was_accepted() && !step.target_changes.is_empty() {
        return Ok(Observation::Unknown(
            "the cloud accepted it, and the group now uses another image or template".into(),
        ));
    }
    let Some((first, sent_at)) = progress.changes.first().zip(progress.progressed_at) else {
        return Ok(observation);
    };
    for group in
        source.read_detailed(first).await?.iter().filter(|group| progress.changes.contains(&group.id))
    {
        let was_edited = group.saved_at > Some(sent_at);
        let was_rolled = group.rollout.as_ref().and_then(|rollout| rollout.started_at) > Some(sent_at);
        if was_edited || was_rolled {
            let what = if was_edited { "edited" } else { "rolled" };
            return Ok(Observation::Unknown(
                format!("{} has been {what} since, which may have undone it", group.name).into(),
            ));
        }
    }
    Ok(observation)
}

fn describe_last_write(proposal: &mut Proposal, summary: &Text, observation: Observation) {
    let state = match observation {
        Observation::NotStarted => "was not made, or not for every instance".into(),
        Observation::Running(progress) => format!("was made, and is under way ({})", progress.note),
        Observation::Done(_) => "was made, and is done".into(),
        Observation::Failed(why) | Observation::RolloutFailed(why) | Observation::Retry { why, .. } => {
            format!("failed: {why}")
        }
        Observation::Unknown(why) => {
            let message = format!(
                "rolltop cannot tell whether \"{summary}\" was done ({why}); overriding sends it again"
            );
            proposal.refuse(GuardId::InDoubt, message);
            "may or may not have been made".into()
        }
    };
    proposal.note(format!("The last write, \"{summary}\", {state}."));
}

/// A batch that is under way costs no more capacity, and it must be healthy before the next one begins.
fn mark_as_starting(groups: &mut [Group], batch: &Disruption) {
    let Disruption::Named { group: id, members: named } = batch else { return };
    let members =
        groups.iter_mut().filter(|group| group.id == *id).filter_map(|group| group.members.loaded_mut());
    for member in members.flatten().filter(|member| named.contains(&member.id)) {
        member.health = Health::WarmingUp;
    }
}
