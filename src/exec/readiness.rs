//! What comes before a group's steps: planning it again, and stopping or waiting for whatever is ahead of it.

use std::time::Duration;

use tokio::time::Instant;

use super::abort::Abort;
use super::context::{Context, StopPolicy};
use super::group_runner::GroupRunner;
use super::reader::WaitReporter;
use crate::clouds::PlanError;
use crate::fleet::{Phase, Row};
use crate::journal::{Event, Holder, Process, StopCause};
use crate::plan::{self, GroupPlan, GuardId, Intent, Outcome, PlanId};
use crate::planner::{GroupSlot, plan_group};
use crate::state::State;
use crate::text::Text;

/// How long a stopped plan gets to release its groups. This is not scaled, because another process must react.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(30);
/// A rollback takes over from a process on another machine that has not stopped after this long.
const REMOTE_TAKEOVER_DELAY: Duration = Duration::from_secs(5);
/// If that process has a write in flight, the rollback waits for the answer or for its lease to lapse.
const REMOTE_RELEASE_TIMEOUT: Duration = Duration::from_secs(90);
const RELEASE_POLL_INTERVAL: Duration = Duration::from_millis(25);

impl Context {
    /// Stops another plan for a rollback, whether it is running, held or interrupted. Returns once it has ended, or
    /// can send nothing more.
    pub async fn stop_plan(&self, id: &PlanId) -> Result<(), Abort> {
        let began = Instant::now();
        loop {
            self.check_not_stopped().await?;
            let Some(state) = self.journal().message_state(id) else { return Ok(()) };
            let (plan, by_plan) = (id.clone(), self.plan().id.clone());
            let is_over =
                self.on_disk(move |State { journal, .. }| {
                    if journal.stop_request(&plan).is_none_or(|(_, cause)| cause != StopCause::Rollback) {
                        let cause = StopCause::Rollback;
                        journal.append(&plan, Event::StopRequested { by_plan: by_plan.clone(), cause })?;
                    }
                    match state.process {
                        None => journal.end_if_stopped(&plan),
                        // The request waits here until the bucket is back, and the rollback must not.
                        Some(process)
                            if process.is_remote && journal.team().and_then(|it| it.error()).is_some() =>
                        {
                            Ok(true)
                        }
                        Some(process) => Ok(is_silent(process, state.is_sending, began)
                            && journal.take_over(&plan, by_plan)?),
                    }
                });
            if is_over.await? == Some(true) {
                return Ok(());
            }
            if let Some(process) =
                state.process.filter(|it| began.elapsed() > release_timeout(*it, StopCause::Rollback))
            {
                let message = format!(
                    "plan {id} was told to stop, but {process} has not stopped; end that process, then run this again"
                );
                return Err(Abort::new(Outcome::RolloutFailed, message));
            }
            tokio::time::sleep(RELEASE_POLL_INTERVAL).await;
        }
    }
}

impl GroupRunner<'_> {
    /// Plans the group again before the plan's first write, when the numbers that the operator saw must still hold.
    pub async fn check_before_any_write(&self) -> Result<GroupPlan, Abort> {
        self.context.check_not_stopped().await?;
        let fresh = self.context.unless_stopped(StopPolicy::InterruptOnly, self.plan_again()).await??;
        let fresh = self.check_against_confirmed(fresh)?;
        match plan::check_same_size(self.confirmed, &fresh) {
            Some(violation) => Err(violation.into()),
            None => Ok(fresh),
        }
    }

    /// Plans the group again, with retries, and checks that this is still what the operator confirmed.
    pub async fn replan(&self) -> Result<GroupPlan, Abort> {
        self.check_against_confirmed(self.reader.retry_read(StopPolicy::AnyStop, || self.plan_again()).await?)
    }

    async fn plan_again(&self) -> Result<GroupPlan, PlanError> {
        let slot = GroupSlot { plan: &self.context.plan().id, index: self.confirmed.index };
        plan_group(self.reader.source, slot, self.confirmed.request.clone()).await
    }

    fn check_against_confirmed(&self, mut fresh: GroupPlan) -> Result<GroupPlan, Abort> {
        if self.context.plan().schedule.is_revisited(fresh.index) {
            let confirmed = &self.confirmed.proposal.preconditions;
            fresh.proposal.preconditions.retain(|what, _| confirmed.contains_key(what));
        }
        let changed = match self.results.and_then(|results| results.canary_goals(fresh.index)) {
            Some(canary) => plan::check_canary_target(&canary, &fresh),
            None => plan::check_unchanged(self.confirmed, &fresh),
        };
        let overrides = &self.context.plan().options.overrides;
        let blocking = fresh.violations.iter().find(|violation| violation.blocks(overrides)).cloned();
        // A group that could not be read would also look changed, so that reason comes first.
        let unreadable = blocking.clone().filter(|violation| violation.guard == GuardId::Unreadable);
        match unreadable.or(changed).or(blocking) {
            Some(violation) => Err(violation.into()),
            None => Ok(fresh),
        }
    }

    /// Returns the plan to run, once nothing is ahead of it. Returns `None` if another group has failed meanwhile.
    pub async fn wait_until_ready(&self, checked: Option<GroupPlan>) -> Result<Option<GroupPlan>, Abort> {
        // Another plan may have started between that check and this plan's taking its locks.
        let mut fresh = match checked.filter(|checked| self.plan_ahead_of(checked).is_none()) {
            Some(checked) => checked,
            None => self.replan().await?,
        };
        while !self.context.status().is_failing {
            if self.context.wait_while_paused().await? {
                fresh = self.replan().await?;
                continue;
            }
            if !fresh.is_queued() && fresh.held_by.is_empty() {
                return Ok(Some(fresh));
            }
            if matches!(fresh.request.intent, Intent::Rollback(_)) {
                self.stop_plans(&fresh.held_by, StopCause::Rollback).await?;
            } else {
                self.queue(&fresh).await?;
            }
            fresh = self.replan().await?;
        }
        Ok(None)
    }

    fn plan_ahead_of(&self, group_plan: &GroupPlan) -> Option<PlanId> {
        let first = self.context.journal().holders(&group_plan.locks()).into_iter().next();
        first.map(|holder| holder.id).filter(|id| *id != self.context.plan().id)
    }

    /// Tells running plans to stop. A cancel then waits until none of them has a write to these groups in flight.
    /// A rollback waits until they have released the groups.
    pub async fn stop_plans(&self, plans: &[PlanId], cause: StopCause) -> Result<(), Abort> {
        let locks = self.confirmed.locks();
        let holders =
            || self.context.journal().holders(&locks).into_iter().filter(|holder| plans.contains(&holder.id));
        for Holder { id, is_held, .. } in holders().filter(|holder| !holder.is_told_to_stop) {
            let message =
                format!("plan {id} is still running: it cannot be told to stop without the journal");
            let event = Event::StopRequested { by_plan: self.context.plan().id.clone(), cause };
            let recorded = self.context.on_disk(move |state| {
                state.journal.append(&id, event)?;
                // A held plan may have no process to record its end.
                Ok(is_held && state.journal.end_if_stopped(&id)?)
            });
            recorded.await?.ok_or_else(|| Abort::new(Outcome::RolloutFailed, message))?;
        }
        let (began, mut reporter) = (Instant::now(), WaitReporter::default());
        while let Some(holder) = holders().find(|holder| cause == StopCause::Rollback || holder.is_sending) {
            let Holder { id, process, is_sending, .. } = &holder;
            if is_silent(*process, *is_sending, began)
                && cause == StopCause::Rollback
                && self.take_over(&holder).await?
            {
                continue;
            }
            if process.is_suspended() && *is_sending || began.elapsed() > release_timeout(*process, cause) {
                let state = if process.is_suspended() {
                    "is suspended with a write unanswered"
                } else {
                    "has not stopped"
                };
                let message = format!(
                    "plan {id} was told to stop, but {process} {state}; end that process, then run this again"
                );
                return Err(Abort::new(Outcome::RolloutFailed, message));
            }
            reporter.report(&self.reader, format!("plan {id} is stopping"));
            tokio::time::sleep(RELEASE_POLL_INTERVAL).await;
            self.context.check_not_stopped().await?;
        }
        Ok(())
    }

    /// Takes the groups from a plan whose process is suspended, and returns whether that was possible.
    async fn take_over(&self, Holder { id, process, .. }: &Holder) -> Result<bool, Abort> {
        let (plan, by_plan) = (id.clone(), self.context.plan().id.clone());
        let is_taken =
            self.context.on_disk(move |state| state.journal.take_over(&plan, by_plan)).await? == Some(true);
        if is_taken {
            let state = if process.is_remote { "has not answered" } else { "is suspended" };
            self.warn(format!("took over from plan {id}; {process} {state}, and will send nothing more"));
        }
        Ok(is_taken)
    }

    /// Waits until no rollout runs on the plan's groups and no earlier plan holds them.
    async fn queue(&self, group_plan: &GroupPlan) -> Result<(), Abort> {
        let give_up = |why| Err(Abort::new(Outcome::RolloutFailed, format!("{why}, so nothing was started")));
        let (mut reporter, mut last_known_state) = (WaitReporter::default(), Instant::now());
        loop {
            let rows = self.read_rows(group_plan).await?;
            let is_ours =
                |row: &&Row| group_plan.proposal.groups.iter().any(|group| group.id == row.group.id);
            let plan_ahead = self.plan_ahead_of(group_plan).map(|id| Text::from(format!("plan {id}")));
            let ahead = rows.iter().filter(is_ours).find_map(|row| row.group.busy_with()).or(plan_ahead);
            if let Some(ahead) = &ahead {
                if rows.iter().any(|row| row.phase() == Phase::Stalled) {
                    return give_up("the rollout ahead has stalled");
                }
                // A state that rolltop does not know never counts as stalled, and may never end.
                if rows.iter().all(|row| row.phase() != Phase::Unknown) {
                    last_known_state = Instant::now();
                } else if last_known_state.elapsed() > self.reader.stall_timeout(Duration::ZERO) {
                    return give_up("the rollout ahead stays in a state that rolltop does not know");
                }
                reporter.report(&self.reader, format!("queued behind {ahead}"));
            } else if reporter.has_reported() {
                return Ok(());
            }
            // This also sleeps when planning saw a rollout and this read saw none. Otherwise the two could
            // alternate in a tight loop.
            self.reader.sleep(StopPolicy::AnyStop, self.reader.poll_interval()).await?;
            if ahead.is_none() || self.context.status().is_failing {
                return Ok(());
            }
        }
    }

    async fn read_rows(&self, group_plan: &GroupPlan) -> Result<Vec<Row>, Abort> {
        let ids: Vec<_> = group_plan.proposal.groups.iter().map(|group| group.id.clone()).collect();
        let unit = self.reader.read_groups(&ids).await?;
        Ok(unit.into_iter().map(|group| self.reader.source.evaluate(group)).collect())
    }
}

/// Whether a process that was told to stop at `told_at` should no longer be waited for.
fn is_silent(process: Process, is_sending: bool, told_at: Instant) -> bool {
    process.is_suspended() || process.is_remote && !is_sending && told_at.elapsed() > REMOTE_TAKEOVER_DELAY
}

fn release_timeout(process: Process, cause: StopCause) -> Duration {
    if process.is_remote && cause == StopCause::Rollback { REMOTE_RELEASE_TIMEOUT } else { RELEASE_TIMEOUT }
}
