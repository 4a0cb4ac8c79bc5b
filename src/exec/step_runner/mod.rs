//! Runs one step. For a write the order is always: prepare from a fresh read, guard, journal, send, interpret, observe.

mod observe;
mod send;

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::abort::Abort;
use super::context::{Context, StopPolicy};
use super::group_runner::GroupRunner;
use super::reader::GroupReader;
use super::{StepState, Update};
use crate::clouds::{Prepared, Receipt, WriteOutcome};
use crate::fleet::Group;
use crate::http::{self, ErrorKind, Reply};
use crate::journal::{Event, StepOutcome};
use crate::plan::{self, GroupPlan, Intent, Outcome, Step, TimeoutKind};
use crate::text::Text;

const MIN_DELAY: Duration = Duration::from_millis(500);
/// The delay before a write that could not be sent is prepared again.
const RESEND_DELAY: Duration = Duration::from_secs(5);

pub enum StepResult {
    Done,
    /// The write had no effect, for a transient reason. Run again from `back` steps earlier.
    Retry {
        back: usize,
        why: Text,
    },
    /// The platform's rollout is running, and the operator does not want to wait for it.
    LeftRunning,
}

/// What is known of the write that is being observed.
enum Delivery {
    /// The cloud accepted it, or the step has no write.
    Accepted(Option<Receipt>),
    /// Its reply was lost, for this reason.
    ReplyLost(Text),
    /// An earlier run sent it, or was about to.
    FromEarlierRun,
}

pub struct StepRunner<'a> {
    pub group: &'a GroupRunner<'a>,
    pub group_plan: &'a GroupPlan,
    pub index: usize,
    pub step: &'a Step,
    pub stop_policy: StopPolicy,
}

impl StepRunner<'_> {
    fn context(&self) -> &Context {
        self.group.context
    }

    fn reader(&self) -> &GroupReader<'_> {
        &self.group.reader
    }

    pub async fn run(&self) -> Result<StepResult, Abort> {
        self.context().journal().check_lease(&self.context().plan().id)?;
        self.report(StepState::Running, None);
        if !self.step.is_write()
            && let Some(result) = self.observe(Delivery::Accepted(None), Timestamp::now()).await?
        {
            return Ok(result);
        }
        self.write_until_done().await
    }

    /// Runs a step whose write an earlier run may have made. It is sent only if reads show that it was not.
    pub async fn resume(&self) -> Result<StepResult, Abort> {
        if !self.step.is_write() {
            return self.run().await;
        }
        self.report(StepState::Running, None);
        self.context().note_write_sent();
        match self.observe(Delivery::FromEarlierRun, Timestamp::now()).await? {
            Some(result) => Ok(result),
            None => self.write_until_done().await,
        }
    }

    /// Prepares and sends the write, waiting while the cloud is not ready for it, and then observes it.
    async fn write_until_done(&self) -> Result<StepResult, Abort> {
        let reader = self.reader();
        let (mut began, mut rejections) = (Instant::now(), 0);
        loop {
            if self.stop_policy == StopPolicy::AnyStop && self.context().wait_while_paused().await? {
                began = Instant::now();
            }
            let (obstacle, delay) = match reader
                .retry_read(self.stop_policy, || reader.source.prepare(self.step))
                .await?
            {
                Prepared::Skip(why) => return self.finish(StepOutcome::Skipped, Some(why)).await,
                Prepared::NotReady(why) => (Abort::new(self.timeout_outcome(), why), RESEND_DELAY),
                Prepared::Send { request, groups } => {
                    self.check_guards(&groups)?;
                    let sent_at = Timestamp::now();
                    let Some(answer) = self.send(&request).await? else { continue };
                    match answer {
                        // A throttling or authentication error means that the write was not applied. Both are
                        // transient, so it is safe to retry.
                        Err(error) if matches!(error.kind, ErrorKind::Throttled | ErrorKind::SignedOut) => {
                            self.record_rejected(Text::of(&error)).await?;
                            rejections += 1;
                            // A token that has just expired is refreshed without the operator.
                            if error.kind == ErrorKind::SignedOut && rejections == 1 {
                                continue;
                            }
                            (
                                Abort::new(Outcome::Unfinished, Text::of(&error)),
                                error.retry_after.unwrap_or(RESEND_DELAY).max(MIN_DELAY),
                            )
                        }
                        answer => match Box::pin(self.handle_answer(answer, sent_at)).await? {
                            Some(result) => return Ok(result),
                            None => continue,
                        },
                    }
                }
            };
            if began.elapsed() + reader.real(delay) > reader.stall_timeout(Duration::ZERO) {
                return Err(obstacle);
            }
            reader.report_waiting(format!("paused: {}", obstacle.message));
            reader.sleep(self.stop_policy, delay).await?;
        }
    }

    /// Runs the guards on the read that was made just before this write.
    fn check_guards(&self, groups: &[Group]) -> Result<(), Abort> {
        let GroupPlan { request, policy, proposal, .. } = self.group_plan;
        let overrides = &self.context().plan().options.overrides;
        let mut violations = plan::check_batch(&request.intent, groups, self.step, *policy).into_iter();
        match violations.find(|it| it.blocks(overrides) && !proposal.waived.contains(&it.guard)) {
            Some(violation) => Err(violation.into()),
            None => Ok(()),
        }
    }

    /// Returns `None` if the write has yet to be sent.
    async fn handle_answer(
        &self,
        answer: http::Result<Reply>,
        sent_at: Timestamp,
    ) -> Result<Option<StepResult>, Abort> {
        let delivery = match &answer {
            Err(error) if error.may_have_applied() => Delivery::ReplyLost(Text::of(error)),
            Ok(reply) if reply.is_html() => {
                Delivery::ReplyLost("an HTML page came in place of the reply".into())
            }
            Err(error) if error.status.is_none() => {
                self.record_rejected(Text::of(error)).await?;
                return Err(Abort::new(Outcome::Unfinished, format!("not sent: {error}")));
            }
            answer => match self.reader().source.cloud.interpret(self.step, answer.as_ref()) {
                WriteOutcome::Observe(receipt) => Delivery::Accepted(receipt),
                WriteOutcome::NoOp(why) => {
                    self.record_rejected(why.clone()).await?;
                    return self.finish(StepOutcome::Skipped, Some(why)).await.map(Some);
                }
                WriteOutcome::Retry { back, why } => {
                    self.record_rejected(why.clone()).await?;
                    return Ok(Some(StepResult::Retry { back, why }));
                }
                WriteOutcome::Failed(why) => {
                    self.record_rejected(why.clone()).await?;
                    return Err(Abort::new(Outcome::Failed, why));
                }
            },
        };
        self.observe(delivery, sent_at).await
    }

    /// A slow call is a timeout. A slow batch, rollout or cancel means that the rollout is not going as it should.
    fn timeout_outcome(&self) -> Outcome {
        let is_call =
            self.step.timeout_kind == TimeoutKind::Call && self.group_plan.request.intent != Intent::Cancel;
        if is_call { Outcome::TimedOut } else { Outcome::RolloutFailed }
    }

    async fn finish(&self, outcome: StepOutcome, message: Option<Text>) -> Result<StepResult, Abort> {
        self.context().record(self.ended_event(outcome, message.clone())).await?;
        if outcome == StepOutcome::Done {
            self.report(StepState::Done, None);
        } else {
            self.report(StepState::Skipped, message);
        }
        Ok(StepResult::Done)
    }

    async fn record_rejected(&self, why: Text) -> Result<(), Abort> {
        self.context().note_write_rejected();
        self.context().record(self.ended_event(StepOutcome::Rejected, Some(why))).await
    }

    pub async fn record_abort(&self, outcome: StepOutcome, abort: &Abort) {
        self.context().try_record(self.ended_event(outcome, Some(abort.message.clone()))).await;
        let state = if outcome == StepOutcome::Deferred { StepState::Skipped } else { StepState::Failed };
        self.report(state, Some(abort.message.clone()));
    }

    fn ended_event(&self, outcome: StepOutcome, message: Option<Text>) -> Event {
        Event::StepEnded {
            group_index: self.group_plan.index,
            step: self.index,
            summary: self.step.summary.clone(),
            outcome,
            message,
        }
    }

    fn report(&self, state: StepState, note: Option<Text>) {
        self.context().send_update(Update::Step {
            position: self.reader().position,
            step: self.index,
            state,
            note,
        });
    }
}
