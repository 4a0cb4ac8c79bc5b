//! Runs a whole plan: checks it again, journals it, runs its waves, and reports the result.

use futures::{StreamExt, stream};

use super::abort::Abort;
use super::context::Context;
use super::group_runner::GroupRunner;
use super::results::{CHECK_CONCURRENCY, Results, earlier_report};
use super::{DeployReport, GroupReport, Report, proof, wave_runner};
use crate::http::share_lookups;
use crate::journal::{Event, GroupState, PlanState, PlanStatus, StopCause};
use crate::plan::{Gate, GroupPlan, Impact, Intent, Outcome, PlanId, SelectedBy};
use crate::state::State;
use crate::text::Text;

pub async fn run(context: &Context) -> Report {
    let plan = context.plan();
    let is_resumed = plan.selection == SelectedBy::Resumed;
    let earlier = || plan.earlier.iter().map(earlier_report);

    // With no write to make there is nothing to journal or to lock, but the result must still be proven.
    // A deploy's gates run regardless, or a retry would pass the check that had failed it.
    if !is_resumed
        && !plan.schedule.is_staged()
        && plan.group_plans.iter().all(|group| group.steps().is_empty())
        && plan.impact() == Impact::Nothing
    {
        let reports = prove_without_steps(context).await.into_iter().chain(earlier()).collect();
        context.state.save_history().await;
        return with_undo_of_retried(context, report(context, reports));
    }

    let checked = share_lookups(check_all(context)).await;
    if checked.iter().any(Result::is_err) {
        let refused = plan.group_plans.iter().zip(checked).map(|(group, checked)| match checked {
            Ok(_) => GroupReport::of(group, Outcome::NotStarted),
            Err(abort) => GroupReport::aborted(group, abort),
        });
        let resumable = is_resumed && !plan.schedule.is_at_hold();
        let report = Report { resumable, ..report(context, refused.chain(earlier()).collect()) };
        return with_undo_of_retried(context, report);
    }

    let _locks = match context.begin().await {
        Ok(alive) => alive,
        Err(abort) => {
            let refused = plan.group_plans.iter().map(|group| GroupReport::aborted(group, abort.clone()));
            return report(context, refused.chain(earlier()).collect());
        }
    };
    let results = Results::new(context);
    let hold = Box::pin(wave_runner::run(&results, checked.into_iter().flatten().collect())).await;
    let (reports, abort) = results.into_reports();
    let mut deploy = DeployReport {
        ended_by: abort.map(|abort| (abort.outcome, abort.message)),
        held_after: hold.map(|id| id.wave),
        was_under_way: is_resumed && plan.schedule.is_staged(),
        ..DeployReport::default()
    };
    let resumable = record_end(context, &reports, &mut deploy).await;
    Report { resumable, deploy, ..report(context, reports) }
}

pub fn report(context: &Context, mut group_plans: Vec<GroupReport>) -> Report {
    let (plan, status) = (context.plan(), context.status());
    let indices = plan.group_plans.iter().map(|it| it.index).chain(plan.earlier.iter().map(|it| it.index));
    for (report, index) in group_plans.iter_mut().zip(indices) {
        (report.wave, report.is_canary) = (plan.schedule.wave_of(index), plan.schedule.is_canary(index));
    }
    Report {
        plan: plan.id.clone(),
        group_plans,
        left_alone: plan.left_alone.clone(),
        wrote: status.has_written(),
        resumable: false,
        journal_failed: status.journal_failed && !status.has_written(),
        has_failed_before: plan.earlier.iter().any(|group| group.outcome != Outcome::Done),
        deploy: DeployReport::default(),
    }
}

/// A retry that fails before it is journalled has no plan of its own to roll back, so it names the one that it retries.
fn with_undo_of_retried(context: &Context, mut report: Report) -> Report {
    if report.group_plans.iter().any(|group| group.outcome == Outcome::RolloutFailed) {
        report.deploy.rollback = context.journal().retried_by(context.plan()).as_ref().map(undo_arguments);
    }
    report
}

fn undo_arguments(plan: &PlanId) -> Vec<Text> {
    vec!["rollback".into(), "--plan".into(), plan.text().clone()]
}

async fn prove_without_steps(context: &Context) -> Vec<GroupReport> {
    let proofs = context.plan().group_plans.iter().enumerate().map(|(position, group)| async move {
        let proof = async { GroupRunner::new(context, position, group)?.prove(group).await };
        proof.await.unwrap_or_else(|abort| GroupReport::aborted(group, abort))
    });
    stream::iter(proofs.collect::<Vec<_>>()).buffered(CHECK_CONCURRENCY).collect().await
}

/// Plans every group again, so that all pass the guards before the first write. Returns the fresh plans.
///
/// A cancel does not wait for this: each of its groups checks itself.
async fn check_all(context: &Context) -> Vec<Result<Option<GroupPlan>, Abort>> {
    let plan = context.plan();
    let checks = plan.group_plans.iter().enumerate().map(|(position, group)| async move {
        // A group whose unit an earlier wave changes cannot be planned for certain until that wave has run.
        let must_wait = plan.schedule.is_revisited(group.index)
            && (plan.selection == SelectedBy::Resumed || plan.schedule.canary_before(group.index).is_some());
        if plan.intent.policy().is_urgent || group.resumption.is_some() || must_wait {
            return Ok(None);
        }
        let runner = GroupRunner::new(context, position, group)?;
        let fresh = runner.check_before_any_write().await?;
        // A retry of a failed deploy finds a group that already has the target and is unhealthy on it. That group
        // must stop the deploy before the others get the target, wherever it comes in the order.
        if plan.intent.is_deploy() && fresh.impact() == Impact::Nothing {
            proof::check_not_failing(&runner.reader, &fresh.proposal.goals, &fresh.proposal.groups)?;
        }
        Ok(Some(fresh))
    });
    stream::iter(checks.collect::<Vec<_>>()).buffered(CHECK_CONCURRENCY).collect().await
}

/// Journals how the plan ended, and returns whether it is left for `resume`. A plan that is left at a hold has
/// journalled that already.
async fn record_end(context: &Context, reports: &[GroupReport], deploy: &mut DeployReport) -> bool {
    // A stop request may have arrived while this process was suspended.
    if let Err(abort) = context.on_disk(State::catch_up).await {
        tracing::warn!(%abort.message, "the journal could not be read");
    }
    let stop = context.journal().stop_request(&context.plan().id);
    if let Some((by, _)) = &stop
        && deploy.held_after.take().is_some()
    {
        deploy.ended_by = Some((Outcome::Stopped, format!("stopped by {by}").into()));
    }
    let of_groups = reports.iter().map(|report| (report.outcome, report.message.clone().unwrap_or_default()));
    let endings = of_groups.chain(deploy.ended_by.clone());
    let paused = endings.clone().find(|(outcome, _)| outcome.can_be_resumed());
    // A group that stopped because of another's failure does not make the plan a stopped one.
    let failure = endings
        .filter(|(outcome, _)| !matches!(outcome, Outcome::Done | Outcome::NotStarted))
        .min_by_key(|(outcome, _)| *outcome == Outcome::Stopped);
    let event = match &paused {
        Some(_) if stop.is_some() => Some(Event::Ended { outcome: Outcome::Stopped }),
        Some((_, why)) => Some(Event::Paused { why: why.clone() }),
        None if deploy.held_after.is_some() => None,
        None => Some(Event::Ended { outcome: failure.map_or(Outcome::Done, |(outcome, _)| outcome) }),
    };
    if let Some(event) = event {
        context.try_record(event).await;
    }
    context.state.save_history().await;
    let status = context.journal().plan_status(context.plan().id.text());
    let is_undone = matches!(stop, Some((_, StopCause::Rollback)));
    deploy.rollback = status.as_deref().filter(|_| !is_undone).and_then(rollback_arguments);
    // An interrupt at a hold leaves the plan to `promote`.
    deploy.held_after = status.and_then(|it| it.gate).filter(|id| id.gate == Gate::Hold).map(|id| id.wave);
    paused.is_some() && stop.is_none() && deploy.held_after.is_none() && context.status().is_journalled
}

/// A roll has changed no target, so there is none for `--plan` to put back. Its groups are named instead.
fn rollback_arguments(plan: &PlanStatus) -> Option<Vec<Text>> {
    let is_deploy = plan.intent.as_ref().is_some_and(Intent::is_deploy);
    if !is_deploy || !matches!(plan.state, PlanState::Failed | PlanState::Stopped) {
        return None;
    }
    if plan.can_be_rolled_back() {
        return Some(undo_arguments(&plan.id));
    }
    let begun = plan.groups().into_iter().filter(|group| group.state != GroupState::Waiting);
    let ids: Vec<Text> = begun.map(|group| group.resource.id.as_str().into()).collect();
    let is_staged_roll =
        matches!(plan.intent, Some(Intent::Roll(_))) && (plan.waves > 1 || !plan.deploy.is_default());
    (is_staged_roll && !ids.is_empty()).then(|| ["rollback".into()].into_iter().chain(ids).collect())
}
