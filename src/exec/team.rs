//! What a plan does differently when its journal is shared through a bucket, which can be slow or out of reach.

use std::task::Poll;
use std::time::Duration;

use super::abort::Abort;
use super::context::{Context, StopPolicy};
use super::group_runner::GroupRunner;
use crate::journal::{Event, Holder, Patience, StopCause};
use crate::plan::{GuardId, Outcome, PlanId, Step};

const RETRY_INTERVAL: Duration = Duration::from_secs(2);

impl Context {
    /// Ends if the plan's lease is lost. It never wakes its task: it is polled ahead of a write, so that a process
    /// which was suspended with that write half sent does not finish sending it.
    pub async fn lease_lost(&self) -> Abort {
        let check = || self.journal().check_lease(&self.plan().id);
        std::future::poll_fn(|_| check().err().map_or(Poll::Pending, |lost| Poll::Ready(lost.into()))).await
    }
}

impl GroupRunner<'_> {
    /// Waits if `abort` says only that the bucket cannot be reached, and passes on any other. The lease ends the wait.
    pub async fn wait_for_bucket(&self, abort: Abort, policy: StopPolicy) -> Result<(), Abort> {
        let journal = self.context.journal();
        let Some(team) = journal.team().filter(|_| abort.guard == Some(GuardId::TeamUnreachable)) else {
            return Err(abort);
        };
        self.reader.report_waiting(format!("paused until the team's bucket {} can be reached", team.url()));
        loop {
            self.reader.sleep(policy, RETRY_INTERVAL).await?;
            journal.check_lease(&self.context.plan().id)?;
            if team.error().is_none() {
                return Ok(());
            }
        }
    }

    /// Tells the plans on other machines that hold this group to stop, whenever the bucket can next be reached.
    async fn queue_stops_elsewhere(&self, cause: StopCause) -> Result<Vec<Holder>, Abort> {
        let (context, confirmed) = (self.context, self.confirmed);
        let ids = if cause == StopCause::Cancel { confirmed.request.group_ids() } else { confirmed.locks() };
        let holders = context.journal().remote_holders(&ids);
        for Holder { id, .. } in holders.iter().filter(|holder| !holder.is_told_to_stop) {
            let (id, event) =
                (id.clone(), Event::StopRequested { by_plan: context.plan().id.clone(), cause });
            context.on_disk(move |state| state.journal.append(&id, event)).await?;
        }
        Ok(holders)
    }

    /// Tells other machines' plans to stop for a rollback. That goes on without the bucket, so it names each plan that
    /// could not be told.
    pub async fn stop_elsewhere_or_warn(&self) -> Result<(), Abort> {
        let holders = self.queue_stops_elsewhere(StopCause::Rollback).await?;
        let Some(team) = self.context.journal().team().filter(|_| !holders.is_empty()) else { return Ok(()) };
        self.context.on_disk(|state| state.sync_with_team(Patience::Usual)).await?;
        let Some(why) = team.error() else { return Ok(()) };
        for holder in holders {
            self.warn(format!(
                "plan {} was last seen running by {}, and cannot be told to stop while {} cannot be used ({why}); it may undo this rollback, so stop that process",
                holder.id,
                holder.origin.describe(&holder.operator),
                team.url()
            ));
        }
        Ok(())
    }

    /// Whether a cancel has a call of its own to make, which must not wait for the bucket.
    pub fn cancels_in_the_cloud(&self) -> bool {
        self.confirmed.steps().iter().any(Step::is_write)
    }

    /// Waits until a cancel's stop requests are in the bucket, since nothing else stops a plan on another machine.
    pub async fn deliver_stops(&self) -> Result<(), Abort> {
        let (context, held_by) = (self.context, &self.confirmed.held_by);
        let Some(team) = context.journal().team() else { return Ok(()) };
        let running = context.journal().running();
        let runs_here = |id: &PlanId| running.iter().any(|plan| plan.id == *id && !plan.process.is_remote);
        let is_known_to_be_here =
            held_by.iter().all(runs_here) && (self.cancels_in_the_cloud() || !held_by.is_empty());
        if self.queue_stops_elsewhere(StopCause::Cancel).await?.is_empty() && is_known_to_be_here {
            return Ok(());
        }
        let upload = || context.on_disk(|state| state.sync_with_team(Patience::Full));
        upload().await?;
        // That may have been the first read to be answered.
        let elsewhere = self.queue_stops_elsewhere(StopCause::Cancel).await?;
        if elsewhere.iter().any(|holder| !holder.is_told_to_stop) {
            upload().await?;
        }
        let Some((holder, why)) = elsewhere.first().zip(team.error()) else { return Ok(()) };
        let message = format!(
            "plan {} was last seen running by {}, and cannot be told to stop while {} cannot be reached ({why}); stop that process, or run this again",
            holder.id,
            holder.origin.describe(&holder.operator),
            team.url()
        );
        if !self.cancels_in_the_cloud() {
            return Err(Abort::new(Outcome::RolloutFailed, message));
        }
        self.warn(message);
        Ok(())
    }
}
