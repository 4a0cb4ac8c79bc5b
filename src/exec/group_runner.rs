//! Runs one group's steps in order, and restores its temporary changes after a failure.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::abort::Abort;
use super::context::{Context, StopPolicy};
use super::proof::OnUnhealthy;
use super::reader::{GroupReader, RETRY_DELAY};
use super::results::Results;
use super::step_runner::{StepResult, StepRunner};
use super::writer::WritableSource;
use super::{GroupReport, Update, at_risk, proof};
use crate::journal::{Event, PendingRestore, StepOutcome, StopCause};
use crate::plan::{GroupPlan, Impact, Intent, Outcome, Proposal, Step, TemporaryChange};
use crate::text::Text;

/// How often one step is retried after the cloud refused it for a transient reason.
const MAX_STEP_RETRIES: u32 = 5;

/// How a group's steps ended, when none failed.
enum StepsEnd {
    Completed,
    /// With `--no-wait`, the platform's rollout is still running.
    LeftRunning,
}

pub struct GroupRunner<'a> {
    pub context: &'a Context,
    pub reader: GroupReader<'a>,
    pub writer: &'a WritableSource,
    /// The group's plan as the operator confirmed it. The steps that run come from a fresh plan that matches it.
    pub confirmed: &'a GroupPlan,
    /// The results of the plan's other groups, once the plan is running them.
    pub results: Option<&'a Results<'a>>,
    warnings: Mutex<Vec<Text>>,
}

impl<'a> GroupRunner<'a> {
    pub fn new(context: &'a Context, position: usize, confirmed: &'a GroupPlan) -> Result<Self, Abort> {
        let writer = context.source(&confirmed.source)?;
        let reader = GroupReader { context, source: &writer.source, position, title: confirmed.title() };
        Ok(Self { context, reader, writer, confirmed, results: None, warnings: Mutex::default() })
    }

    pub fn among(self, results: &'a Results<'a>) -> Self {
        Self { results: Some(results), ..self }
    }

    /// Runs the group and journals its outcome. `checked` is a fresh plan for it, if one was made a moment ago.
    pub async fn run(&self, checked: Option<GroupPlan>) -> GroupReport {
        let (context, confirmed) = (self.context, self.confirmed);
        let report =
            self.try_run(checked).await.unwrap_or_else(|abort| GroupReport::aborted(confirmed, abort));
        // If a group that a rollback did not have to touch is unhealthy, the others must still be rolled back.
        let was_untouched =
            matches!(confirmed.request.intent, Intent::Rollback(_)) && confirmed.impact() == Impact::Nothing;
        if report.outcome != Outcome::Done && !(was_untouched && report.outcome == Outcome::RolloutFailed) {
            context.note_failure();
        }
        context.running.remove(self.reader.position);
        if report.outcome == Outcome::RolloutFailed {
            for group in &confirmed.proposal.groups {
                context.state.update_history(&group.id, |history| history.was_unhealthy = true);
            }
        }
        if !report.outcome.can_be_resumed() && report.outcome != Outcome::NotStarted {
            let (group_index, title, message) = (confirmed.index, confirmed.title(), report.message.clone());
            context
                .try_record(Event::GroupEnded { group_index, title, outcome: report.outcome, message })
                .await;
        }
        GroupReport { warnings: self.warnings.lock().clone(), ..report }
    }

    async fn try_run(&self, checked: Option<GroupPlan>) -> Result<GroupReport, Abort> {
        self.context.check_not_stopped().await?;
        if self.confirmed.resumption.is_some() {
            return self.run_and_prove(self.confirmed).await;
        }
        if self.confirmed.request.intent == Intent::Cancel {
            let message = Box::pin(self.cancel()).await?;
            return Ok(GroupReport { message, ..GroupReport::of(self.confirmed, Outcome::Done) });
        }
        if matches!(self.confirmed.request.intent, Intent::Rollback(_)) {
            self.stop_elsewhere_or_warn().await?;
        }
        if self.confirmed.request.intent.is_deploy() && checked.is_none() {
            at_risk::wait_while_others_are_at_risk(&self.reader).await?;
        }
        match Box::pin(self.wait_until_ready(checked)).await? {
            Some(fresh) => self.run_and_prove(&fresh).await,
            None => Ok(GroupReport::of(self.confirmed, Outcome::NotStarted)),
        }
    }

    async fn run_and_prove(&self, group_plan: &GroupPlan) -> Result<GroupReport, Abort> {
        self.context.running.add(self.reader.position);
        match Box::pin(self.run_steps(group_plan)).await? {
            StepsEnd::Completed => Box::pin(self.prove(group_plan)).await,
            StepsEnd::LeftRunning => {
                let message = Some("started; the cloud continues the rollout".into());
                Ok(GroupReport { message, ..GroupReport::of(group_plan, Outcome::Done) })
            }
        }
    }

    /// Proves the goals of a group that has no step left to run.
    pub async fn prove(&self, group_plan: &GroupPlan) -> Result<GroupReport, Abort> {
        let Proposal { steps, notes, goals, groups, .. } = &group_plan.proposal;
        let message = if steps.is_empty() { notes.first().cloned() } else { None };
        let done =
            GroupReport { message, goals: goals.clone(), ..GroupReport::of(group_plan, Outcome::Done) };
        if !self.context.plan().options.no_wait {
            return Ok(GroupReport {
                unverified: proof::wait_until_proven(&self.reader, goals, OnUnhealthy::ReadAgain).await?,
                ..done
            });
        }
        // `--no-wait` asks for no proof, but a retry that has nothing to start must still fail again.
        if steps.is_empty() {
            proof::check_not_failing(&self.reader, goals, groups)?;
        }
        Ok(done)
    }

    /// Stops other plans and the cloud's own rollout. Each is tried even if the other fails.
    async fn cancel(&self) -> Result<Option<Text>, Abort> {
        let mut plans = self.confirmed.held_by.clone();
        let mut stopped = self.stop_plans(&plans, StopCause::Cancel).await;
        if stopped.is_ok() && !self.cancels_in_the_cloud() {
            stopped = self.deliver_stops().await.and(self.stop_plans(&plans, StopCause::Cancel).await);
        }
        let mut fresh = self.replan().await?;
        // Another plan may have started on the group since the cancel was confirmed.
        if stopped.is_ok() && fresh.held_by.iter().any(|plan| !plans.contains(plan)) {
            plans.clone_from(&fresh.held_by);
            stopped = self.stop_plans(&plans, StopCause::Cancel).await;
            fresh = self.replan().await?;
        }
        Box::pin(self.run_steps(&fresh)).await?;
        stopped?;
        if self.cancels_in_the_cloud() {
            self.deliver_stops().await?;
        }
        Ok(match plans.as_slice() {
            [] if fresh.proposal.steps.is_empty() => fresh.proposal.notes.first().cloned(),
            [] => None,
            plans => Some(format!("stopped plan {}", Text::list(plans, 3)).into()),
        })
    }

    async fn record_start(&self, group_plan: &GroupPlan) -> Result<(), Abort> {
        let Proposal { steps, driven_by, waived, drift, goals, .. } = &group_plan.proposal;
        if group_plan.resumption.is_none() {
            let started = Event::GroupStarted {
                group_index: group_plan.index,
                title: group_plan.title(),
                driven_by: *driven_by,
                steps: steps.clone(),
                waived: waived.clone(),
                drift: drift.clone(),
                goals: goals.clone(),
            };
            self.context.record(started).await?;
        }
        self.context
            .send_update(Update::GroupStarted { position: self.reader.position, steps: steps.clone() });
        Ok(())
    }

    async fn run_steps(&self, group_plan: &GroupPlan) -> Result<StepsEnd, Abort> {
        self.record_start(group_plan).await?;
        let mut index = group_plan.steps_done();
        let mut in_doubt = group_plan.resumption.is_some_and(|resumption| resumption.in_doubt);
        let mut retries = HashMap::<usize, u32>::new();
        while let Some(step) = group_plan.proposal.steps.get(index) {
            // Restoring would let the cloud update the rest, so a canary tries that only after a failure.
            if step.only_restores() && group_plan.request.intent.canary().is_some() {
                break;
            }
            let runner =
                StepRunner { group: self, group_plan, index, step, stop_policy: StopPolicy::AnyStop };
            // Each step's future is boxed, so that the nested futures above it stay small.
            let result = if std::mem::take(&mut in_doubt) {
                Box::pin(runner.resume()).await
            } else if let Err(abort) = Box::pin(self.check_may_widen(step)).await {
                Err(abort)
            } else {
                Box::pin(runner.run()).await
            };
            let retries = retries.entry(index).or_default();
            let abort = match result {
                Ok(StepResult::Done) => {
                    index += 1;
                    continue;
                }
                Ok(StepResult::LeftRunning) => {
                    for (_, step) in self.restores_due(group_plan, index + 1) {
                        self.warn_not_restored(step, "the rollout is still running");
                    }
                    return Ok(StepsEnd::LeftRunning);
                }
                Ok(StepResult::Retry { back, why }) if *retries < MAX_STEP_RETRIES => {
                    self.reader.report_waiting(format!("retrying: {why}"));
                    *retries += 1;
                    let Err(abort) = self.reader.sleep(StopPolicy::AnyStop, RETRY_DELAY * *retries).await
                    else {
                        index = index.saturating_sub(back);
                        continue;
                    };
                    abort
                }
                Ok(StepResult::Retry { why, .. }) => Abort::new(Outcome::Failed, why),
                // What the operator asked for is done. The setting stays on record until it is safe to restore.
                Err(abort)
                    if step.only_restores()
                        && abort.outcome == Outcome::Refused
                        && group_plan.request.intent != Intent::Restore =>
                {
                    runner.record_abort(StepOutcome::Deferred, &abort).await;
                    self.warn_not_restored(step, &abort.message);
                    index += 1;
                    continue;
                }
                Err(abort) => abort,
            };
            if !abort.outcome.can_be_resumed() {
                self.context.note_failure();
                runner.record_abort(StepOutcome::Failed, &abort).await;
                self.restore_after_failure(group_plan, index + 1).await;
            }
            return Err(abort);
        }
        Ok(StepsEnd::Completed)
    }

    /// Keeps a deploy in waves from taking down more members once any of its groups shows harm.
    async fn check_may_widen(&self, step: &Step) -> Result<(), Abort> {
        let widens = self.context.plan().schedule.is_staged() && step.is_write() && !step.disrupts.is_empty();
        let Some(results) = self.results.filter(|_| widens) else { return Ok(()) };
        self.context.wait_while_paused().await?;
        results.check_health_before(self.confirmed.index).await;
        results.reason_to_stop().map_or(Ok(()), Err)
    }

    /// Returns the steps from `from` on that restore a temporary change which is in place now.
    fn restores_due<'p>(&self, group_plan: &'p GroupPlan, from: usize) -> Vec<(usize, &'p Step)> {
        let pending = self.context.journal().pending_restores();
        // This plan restores what an earlier one left only after it has written something itself.
        let is_ours =
            |it: &PendingRestore| it.plan == self.context.plan().id || self.context.status().has_written();
        let is_in_place = |change| pending.iter().any(|it| it.change.is_same_setting(change) && is_ours(it));
        let later = group_plan.proposal.steps.iter().enumerate().skip(from);
        later.filter(|(_, step)| step.only_restores() && step.restores.iter().any(is_in_place)).collect()
    }

    async fn restore_after_failure(&self, group_plan: &GroupPlan, from: usize) {
        // A rollback that stopped this plan takes over its temporary changes.
        if let Some((_, StopCause::Rollback)) = self.context.journal().stop_request(&self.context.plan().id) {
            return;
        }
        for (index, step) in self.restores_due(group_plan, from) {
            let runner =
                StepRunner { group: self, group_plan, index, step, stop_policy: StopPolicy::InterruptOnly };
            let abort = match Box::pin(runner.run()).await {
                Ok(StepResult::Done | StepResult::LeftRunning) => continue,
                Ok(StepResult::Retry { why, .. }) => Abort::new(Outcome::Failed, why),
                Err(abort) => abort,
            };
            // The cloud refuses to prepare a restore that would be unsafe now.
            let outcome =
                if abort.outcome == Outcome::Refused { StepOutcome::Deferred } else { StepOutcome::Failed };
            runner.record_abort(outcome, &abort).await;
            self.warn_not_restored(step, &abort.message);
        }
    }

    fn warn_not_restored(&self, step: &Step, why: &str) {
        for TemporaryChange { group_name, setting, was, now, .. } in &step.restores {
            self.warn(format!(
                "{group_name}: {setting} is still {now}, not {was} ({why}); run `rolltop restore` later"
            ));
        }
    }

    pub fn warn(&self, text: impl Into<Text>) {
        let text = text.into();
        self.context.send_update(Update::Warning { position: self.reader.position, text: text.clone() });
        self.warnings.lock().push(text);
    }
}
