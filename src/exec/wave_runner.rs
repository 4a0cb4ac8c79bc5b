//! Runs a plan's waves in order: the groups of each, and then its gates.

use futures::{StreamExt, stream};

use super::abort::Abort;
use super::context::Context;
use super::group_runner::GroupRunner;
use super::results::Results;
use super::{DeployUpdate, GroupReport, bake, verify};
use crate::fleet::Resource;
use crate::journal::Event;
use crate::plan::{Gate, GateId, GateOutcome, GroupPlan, Outcome};

/// A fresh plan for each group that was checked just now, by position.
pub type Checked = Vec<Option<GroupPlan>>;

/// Runs until the plan is proven, has failed, or is to be left at a hold. Returns that hold.
pub async fn run(results: &Results<'_>, checked: Checked) -> Option<GateId> {
    let plan = results.context.plan();
    if plan.schedule.is_staged() {
        return run_waves(results, checked).await.unwrap_or_else(|abort| {
            results.abort(abort);
            None
        });
    }
    let last_to_end = run_groups(results, 1, checked).await;
    if !plan.options.no_wait && results.is_done_through(1) {
        results.prove_again(last_to_end).await;
    }
    None
}

async fn run_waves(results: &Results<'_>, mut checked: Checked) -> Result<Option<GateId>, Abort> {
    let (context, plan) = (results.context, results.context.plan());
    let (begun, count) = (plan.schedule.progress.begun, plan.schedule.wave_count());
    for wave in begun.max(1)..=count {
        if wave > begun {
            context.poll_stop().await?;
            context.wait_while_paused().await?;
            results.prove_again(None).await;
            if !results.is_done_through(wave - 1) {
                return Ok(None);
            }
            let title = Resource::title(&results.resources_in(wave));
            context.check_not_stopped().await?;
            context.record(Event::WaveStarted { wave, title: title.clone() }).await?;
            context.report(DeployUpdate::WaveStarted { wave, title });
        }
        run_groups(results, wave, std::mem::take(&mut checked)).await;
        for id in plan.gates_after(wave) {
            let is_left_here =
                id.gate == Gate::Hold && plan.options.deploy.detach && plan.schedule.promotes != Some(id);
            // A run that ends at a hold exits 0, so it needs the same proof as one that ends the plan.
            if is_left_here && results.is_done_through(wave) {
                results.prove_again(None).await;
            }
            if !results.is_done_through(wave) {
                return Ok(None);
            }
            start_gate(context, id).await?;
            if is_left_here {
                return Ok(Some(id));
            }
            run_gate(results, id).await?;
        }
        if !results.is_done_through(wave) {
            return Ok(None);
        }
    }
    results.prove_again(None).await;
    Ok(None)
}

/// Returns the position of the group that ended last.
async fn run_groups(results: &Results<'_>, wave: usize, mut checked: Checked) -> Option<usize> {
    let plan = results.context.plan();
    let concurrency = if plan.intent.policy().all_at_once {
        plan.group_plans.len().max(1)
    } else {
        plan.options.parallel.get()
    };
    let runs = plan.wave(wave).map(|(position, group)| {
        // The check that was just made is still fresh only for a group that starts at once.
        let checked = checked.get_mut(position).filter(|_| position < concurrency).and_then(Option::take);
        async move {
            results.end(position, run_group(results, position, group, checked).await);
            position
        }
    });
    let ended: Vec<_> = stream::iter(runs.collect::<Vec<_>>()).buffer_unordered(concurrency).collect().await;
    ended.last().copied()
}

async fn run_group(
    results: &Results<'_>,
    position: usize,
    group: &GroupPlan,
    mut checked: Option<GroupPlan>,
) -> GroupReport {
    let context = results.context;
    // A group that was under way when its process died would have continued after another's failure, so it still does.
    if group.resumption.is_none() {
        if context.plan().schedule.is_staged() && !context.status().is_failing {
            match context.wait_while_paused().await {
                Ok(was_paused) => {
                    checked.take_if(|_| was_paused);
                    results.check_health_before(group.index).await;
                }
                Err(abort) => results.abort(abort),
            }
        }
        if context.status().is_failing {
            return GroupReport::of(group, Outcome::NotStarted);
        }
    }
    results.begin(position);
    match GroupRunner::new(context, position, group) {
        Ok(runner) => Box::pin(runner.among(results).run(checked)).await,
        Err(abort) => {
            context.note_failure();
            GroupReport::aborted(group, abort)
        }
    }
}

async fn start_gate(context: &Context, id: GateId) -> Result<(), Abort> {
    context.check_not_stopped().await?;
    let schedule = &context.plan().schedule;
    if schedule.promotes == Some(id) {
        let reason = context.plan().options.reason.clone();
        return context.record(Event::PromoteRequested { id, reason }).await;
    }
    // A hold has lasted since an earlier run began it. A bake or a command starts again.
    if id.gate != Gate::Hold || schedule.progress.gate != Some(id) {
        context.record(Event::GateStarted { id }).await?;
    }
    context.report(DeployUpdate::GateStarted(id));
    Ok(())
}

/// A gate that is interrupted or stopped has no end in the journal.
async fn run_gate(results: &Results<'_>, id: GateId) -> Result<(), Abort> {
    let (context, options) = (results.context, &results.context.plan().options.deploy);
    let ended = match (id.gate, options.bake, &options.verify) {
        _ if context.plan().schedule.promotes == Some(id) => Ok(GateOutcome::Promoted),
        (Gate::Bake, Some(length), _) => Box::pin(bake::run(results, id, length)).await,
        (Gate::Verify, _, Some(command)) => {
            Box::pin(verify::run(context, id, command, &results.resources_in(id.wave))).await
        }
        _ => context.wait_until(|| context.is_promoted()).await.map(|()| GateOutcome::Promoted),
    };
    let (outcome, message) = match &ended {
        Ok(outcome) => (*outcome, None),
        Err(abort) if abort.outcome.can_be_resumed() || abort.outcome == Outcome::Stopped => {
            return ended.map(drop);
        }
        Err(abort) => (GateOutcome::Failed, Some(abort.message.clone())),
    };
    let recorded = context.record(Event::GateEnded { id, outcome, message }).await;
    context.report(DeployUpdate::GateEnded(id, outcome));
    ended.and(recorded)
}
