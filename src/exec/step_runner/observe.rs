//! Polls a step until fresh reads show that it has ended.

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Delivery, MIN_DELAY, StepResult, StepRunner};
use crate::clouds::{Observation, Progress};
use crate::exec::StepState;
use crate::exec::abort::Abort;
use crate::fleet::{GroupHistory, Row, format_duration};
use crate::journal::StepOutcome;
use crate::plan::{GuardId, Outcome, TargetChange, TimeoutKind};
use crate::text::Text;

/// Reads can lag behind a write. This many in a row must find no trace of it before that is believed.
const READS_TO_RULE_OUT: u32 = 4;
/// However large the source's time scale is, a step is polled this often before it can time out.
const MIN_POLLS: u32 = 8;

impl StepRunner<'_> {
    /// Returns `None` if the write turns out not to have been made, and may be sent.
    pub(super) async fn observe(
        &self,
        delivery: Delivery,
        sent_at: Timestamp,
    ) -> Result<Option<StepResult>, Abort> {
        let reader = self.reader();
        let receipt = if let Delivery::Accepted(receipt) = &delivery { receipt.as_ref() } else { None };
        let (mut delay, mut last_note, mut reads_with_no_trace) = (MIN_DELAY, None, 0);
        let (mut furthest, mut progressed_at, mut polls) = (0, Instant::now(), 0);
        loop {
            let observation = reader
                .retry_read(self.stop_policy, || reader.source.cloud.observe(self.step, receipt))
                .await?;
            polls += 1;
            let has_no_trace = matches!(observation, Observation::NotStarted | Observation::Unknown(_));
            reads_with_no_trace = if has_no_trace { reads_with_no_trace + 1 } else { 0 };
            let progress = match (observation, &delivery) {
                (Observation::Done(warnings), _) => return self.complete(warnings, sent_at).await.map(Some),
                (Observation::Failed(why), _) => return Err(Abort::new(Outcome::Failed, why)),
                (Observation::RolloutFailed(why), _) => {
                    // The rollout that is running may be someone else's, and going well.
                    let cause = self.mark_stalled(Row::is_at_risk).await;
                    return Err(Abort::new(Outcome::RolloutFailed, with_cause(why, cause)));
                }
                (Observation::Retry { back, why }, _) => {
                    if self.step.is_write() {
                        self.record_rejected(why.clone()).await?;
                    }
                    return Ok(Some(StepResult::Retry { back, why }));
                }
                (Observation::Running(progress), _) if self.may_leave_running() => {
                    self.save_target_changes(sent_at).await;
                    self.report(StepState::Done, Some(progress.note));
                    return Ok(Some(StepResult::LeftRunning));
                }
                (Observation::Running(progress), _) => progress,
                (Observation::NotStarted, Delivery::Accepted(_)) => Progress::waiting("not showing yet"),
                (Observation::Unknown(why), Delivery::Accepted(_)) => Progress::waiting(why),
                _ if reads_with_no_trace < READS_TO_RULE_OUT => {
                    Progress::waiting("checking whether the write was made")
                }
                (Observation::NotStarted, Delivery::FromEarlierRun) => return Ok(None),
                // The plan asked the operator whether to send it again in spite of the doubt.
                (Observation::Unknown(_), Delivery::FromEarlierRun) if self.may_repeat() => return Ok(None),
                (Observation::Unknown(why), Delivery::FromEarlierRun) => {
                    return Err(Abort::new(Outcome::Unfinished, why));
                }
                (Observation::NotStarted, Delivery::ReplyLost(why)) => {
                    return Err(Abort::new(
                        Outcome::Unfinished,
                        format!("{why}; the cloud shows no trace of the write, and it was not repeated"),
                    ));
                }
                (Observation::Unknown(doubt), Delivery::ReplyLost(why)) => {
                    return Err(Abort::new(
                        Outcome::Unfinished,
                        format!("{why}; the write may or may not have been made: {doubt}"),
                    ));
                }
            };
            if progress.progress_counter > furthest {
                (furthest, progressed_at, polls) = (progress.progress_counter, Instant::now(), 0);
            }
            if last_note.as_ref() != Some(&progress.note) {
                self.report(StepState::Running, Some(progress.note.clone()));
            }
            if polls >= MIN_POLLS && progressed_at.elapsed() > reader.stall_timeout(progress.grace) {
                let cause = self.mark_stalled(|_| true).await;
                return Err(self.timed_out(&progress, cause));
            }
            last_note = Some(progress.note);
            reader.sleep(self.stop_policy, delay).await?;
            delay = (delay * 2).min(reader.poll_interval());
        }
    }

    async fn complete(&self, warnings: Vec<Text>, sent_at: Timestamp) -> Result<StepResult, Abort> {
        self.save_target_changes(sent_at).await;
        for warning in &warnings {
            self.group.warn(warning);
        }
        let message = if warnings.is_empty() { None } else { Some(Text::list(&warnings, usize::MAX)) };
        self.finish(StepOutcome::Done, message).await
    }

    async fn save_target_changes(&self, at: Timestamp) {
        let state = &self.context().state;
        for TargetChange { group, from, to } in &self.step.target_changes {
            state.update_history(group, |history| history.retarget(from.as_ref(), to, at));
        }
        state.save_history().await;
    }

    /// Records that the plan gave up on a rollout. Every later run shows it as `stalled` until it makes progress.
    ///
    /// Returns the cause that the group's cluster shows, if it shows one.
    async fn mark_stalled(&self, applies_to: fn(&Row) -> bool) -> Option<Text> {
        let (request, reader) = (&self.group_plan.request, self.reader());
        let ids = request.group_ids();
        if self.step.timeout_kind == TimeoutKind::Call || request.intent.roll_options().is_none() {
            return None;
        }
        // The plan is failing anyway. If this read fails too, the stall clock reaches the same verdict later.
        let unit = reader.read_groups(&ids).await.unwrap_or_default();
        let mut cause = None;
        for group in unit.into_iter().filter(|group| ids.contains(&group.id)) {
            let row = reader.source.evaluate(group);
            if applies_to(&row) {
                self.context().state.update_history(&row.group.id, GroupHistory::give_up_on_rollout);
            }
            let mut findings = row.group.findings.iter();
            cause = cause.or_else(|| {
                findings.find_map(|it| Some(format!("{} See `{}`", it.summary, it.commands.first()?).into()))
            });
        }
        cause
    }

    /// `--no-wait` leaves a rollout to the platform, unless the plan still has a write to make after it.
    fn may_leave_running(&self) -> bool {
        let mut later = self.group_plan.proposal.steps.iter().skip(self.index + 1);
        self.step.timeout_kind == TimeoutKind::Rollout
            && self.context().plan().options.no_wait
            && later.all(|step| !step.is_write() || step.only_restores())
    }

    fn may_repeat(&self) -> bool {
        self.context().plan().options.overrides.contains(&GuardId::InDoubt)
    }

    fn timed_out(&self, progress: &Progress, cause: Option<Text>) -> Abort {
        let limit = format_duration(self.reader().stall_limit(progress.grace));
        let what = match self.step.timeout_kind {
            TimeoutKind::Call => format!("{}: not done after {limit}", self.step.summary),
            TimeoutKind::Batch => format!("the batch did not get healthy in {limit}"),
            TimeoutKind::Rollout => format!("the rollout has stalled, with no progress for {limit}"),
        };
        Abort::new(self.timeout_outcome(), with_cause(format!("{what} ({})", progress.note).into(), cause))
    }
}

fn with_cause(message: Text, cause: Option<Text>) -> Text {
    match cause {
        Some(cause) => format!("{}. {cause}", message.trim_end_matches('.')).into(),
        None => message,
    }
}
