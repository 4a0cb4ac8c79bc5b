//! Journals a write and then sends it.

use std::time::Duration;

use super::StepRunner;
use crate::exec::abort::Abort;
use crate::exec::context::StopPolicy;
use crate::http::{self, Reply, Request};
use crate::journal::{self, Event, Journal, Superseded};
use crate::plan::Outcome;

/// After an interrupt, how long a write that is in flight gets to be answered.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);

impl StepRunner<'_> {
    /// The outer error means that the plan must stop. The inner result is the cloud's answer, and there is none if a
    /// pause, or an outage of the team's bucket, kept the write from being sent.
    pub(super) async fn send(&self, request: &Request) -> Result<Option<http::Result<Reply>>, Abort> {
        let (context, step, group_index) = (self.context(), self.step, self.group_plan.index);
        if let Err(abort) = self.supersede_unfinished_plans().await {
            return self.group.wait_for_bucket(abort, self.stop_policy).await.map(|()| None);
        }
        if context.interrupt.is_cancelled() {
            return Err(Abort::interrupted());
        }
        let sending = Event::Sending {
            group_index,
            step: self.index,
            summary: step.summary.clone(),
            resource: step.resource.clone(),
            identity: self.reader().source.identity(),
            method: request.method.as_str().into(),
            path: request.url.path().into(),
            before: step.before.clone(),
            temporary_changes: step.temporary_changes.clone(),
            changes: step.changed_groups(),
        };
        // The journal checks for a stop request under the lock that appends, so no write can slip past a cancel.
        let append = match self.stop_policy {
            StopPolicy::AnyStop => Journal::append_unless_stopped,
            StopPolicy::InterruptOnly => Journal::append_unless_rolled_back,
        };
        match context.record_with(append, sending).await {
            Ok(true) => context.note_write_sent(),
            Ok(false) => return Ok(None),
            Err(abort) => return self.group.wait_for_bucket(abort, self.stop_policy).await.map(|()| None),
        }
        if let Err(lost) = context.journal().check_may_send(&context.plan().id) {
            self.record_rejected(format!("not sent: {lost}").into()).await?;
            return Err(lost.into());
        }

        let interrupted = async {
            context.interrupt.cancelled().await;
            tokio::time::sleep(INTERRUPT_GRACE).await;
        };
        let answer = tokio::select! {
            biased;
            abort = context.lease_lost() => return Err(abort),
            answer = self.group.writer.send(request) => answer,
            () = interrupted => return Err(Abort::new(Outcome::Interrupted, "interrupted while a write was unanswered")),
        };
        let (status, request_id) = match &answer {
            Ok(reply) => (Some(reply.status), reply.request_id.as_ref()),
            Err(error) => (error.status, error.request_id.as_ref()),
        };
        context
            .try_record(Event::Answered {
                group_index,
                step: self.index,
                status,
                request_id: request_id.map(Into::into),
            })
            .await;
        Ok(Some(answer))
    }

    /// Removes this group from other unfinished plans, since resuming one of them could undo this write.
    async fn supersede_unfinished_plans(&self) -> Result<(), Abort> {
        let context = self.context();
        for Superseded { plan, group_index, title, .. } in
            context.journal().superseded_by(&context.plan().id, self.group_plan)
        {
            let event = Event::Superseded { group_index, title, by_plan: context.plan().id.clone() };
            let recorded =
                context.on_disk(move |state| match state.journal.append_to_unfinished(&plan, event) {
                    // It has been resumed or discarded meanwhile, so it is no longer an unfinished plan.
                    Err(journal::Error::NotResumable(_)) => Ok(()),
                    result => result,
                });
            recorded.await?;
        }
        Ok(())
    }
}
