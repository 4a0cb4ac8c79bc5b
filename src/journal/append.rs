//! Appends to the journal. An entry's condition is checked under the lock that writes it, so two processes cannot
//! both pass.

use std::io;

use super::{Alive, Error, Event, Journal, JournalEntry, StopCause, StoredGroupPlan, View, liveness, retry};
use crate::fleet::ResourceId;
use crate::plan::{GroupPlan, Plan, PlanId, SelectedBy, TemporaryChange};

impl Journal {
    /// Appends and syncs the entry, if `allowed` returns `Ok`.
    pub(super) fn append_if(
        &self,
        plan: &PlanId,
        event: Event,
        allowed: impl Fn(&View) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(team) = &self.team {
            return self.commit_shared(team, plan, event, allowed);
        }
        let mut follower = self.follower.lock();
        self.restart_if_moved(&follower.file).map_err(|cause| self.io_error(cause))?;
        let mut appender = follower.file.lock().map_err(|cause| self.io_error(cause))?;
        self.update_view(&mut follower).map_err(|cause| self.io_error(cause))?;
        allowed(&self.view.lock())?;
        let entry = JournalEntry::now(plan.clone(), self.operator.clone(), event);
        let written = appender.append([&entry]).and_then(|()| appender.sync());
        written.and_then(|()| self.update_view(&mut follower)).map_err(|cause| self.io_error(cause))?;
        // The entry is safe in the journal, so a failure to copy it must not stop the plan.
        if let Err(error) = self.keep_open_entries(&entry, &follower.index) {
            tracing::warn!(%error, "the journal's open entries could not be saved");
        }
        Ok(())
    }

    pub fn append(&self, plan: &PlanId, event: Event) -> Result<(), Error> {
        match &self.team {
            Some(team) => self.queue_shared(team, plan, event),
            None => self.append_if(plan, event, |_| Ok(())),
        }
    }

    /// Appends and syncs an entry whose conditions the team's log decides.
    pub(super) fn append_locally(&self, entry: &JournalEntry) -> Result<(), Error> {
        let mut follower = self.follower.lock();
        let mut append = || {
            self.restart_if_moved(&follower.file)?;
            let mut appender = follower.file.lock()?;
            appender.append([entry]).and_then(|()| appender.sync())?;
            follower.catch_up()?;
            if (matches!(entry.event, Event::Ended { .. }) || follower.index.plan(&entry.plan).is_some())
                && let Err(error) = self.keep_open_entries(entry, &follower.index)
            {
                tracing::warn!(%error, "the journal's open entries could not be saved");
            }
            Ok(())
        };
        append().map_err(|cause| self.io_error(cause))
    }

    /// Records that a write is about to be sent, unless the plan has been told to stop or to pause.
    pub fn append_unless_stopped(&self, plan: &PlanId, event: Event) -> Result<(), Error> {
        self.append_if(plan, event, |view| {
            match view.index.plan(plan).map(|it| (&it.stop, &it.deploy.paused_by)) {
                Some((None, None)) => Ok(()),
                Some((Some((by, _)), _)) => Err(Error::Stopped(by.clone())),
                Some((None, Some(by))) => Err(Error::Paused(by.clone())),
                // The plan's locks went with its entries, and no cancel could reach it.
                None => Err(self.io_error(io::Error::other("it was moved or emptied while the plan ran"))),
            }
        })
    }

    /// Records that a setting is about to be restored. A cancelled plan still does that, but one that a
    /// rollback has stopped leaves it to the rollback.
    pub fn append_unless_rolled_back(&self, plan: &PlanId, event: Event) -> Result<(), Error> {
        self.append_if(plan, event, |view| match view.index.plan(plan).and_then(|open| open.stop.as_ref()) {
            Some((by, StopCause::Rollback)) => Err(Error::Stopped(by.clone())),
            _ => Ok(()),
        })
    }

    /// Records that a setting is back as it was, unless a running plan may be changing it again.
    pub fn note_restored(&self, plan: &PlanId, change: TemporaryChange) -> Result<(), Error> {
        let group = [change.group.clone()];
        self.append_if(plan, Event::FoundRestored { change }, |view| {
            view.holders(&group).next().map_or(Ok(()), |holder| Err(holder.lock_error()))
        })
    }

    /// Takes every group from a plan whose process is suspended, unless it has a write in flight, and returns whether
    /// it did. When that process wakes, it finds that it may send nothing more.
    pub fn take_over(&self, plan: &PlanId, by_plan: PlanId) -> Result<bool, Error> {
        let taken = self.append_if(plan, Event::TakenOver { by_plan }, |view| match view.index.plan(plan) {
            Some(open) if !open.is_sending() => Ok(()),
            _ => Err(Error::NotResumable(plan.clone())),
        });
        match taken {
            Err(Error::NotResumable(_)) => Ok(false),
            taken => taken.map(|()| true),
        }
    }

    /// Appends to a plan that no process is running.
    pub fn append_to_unfinished(&self, plan: &PlanId, event: Event) -> Result<(), Error> {
        self.append_if(plan, event, |view| match view.index.plan(plan) {
            Some(open) if view.is_unfinished(open) => Ok(()),
            _ => Err(Error::NotResumable(plan.clone())),
        })?;
        if self.view.lock().index.plan(plan).is_none() {
            liveness::forget(&self.folder, plan);
        }
        Ok(())
    }

    /// Records that a plan starts or resumes, unless another holds what it cannot wait for. Its locks last
    /// as long as the value returned, or as the process.
    pub fn begin(&self, plan: &Plan) -> Result<Alive, Error> {
        let not_resumable = || Error::NotResumable(plan.id.clone());
        let alive = Alive::claim(&self.folder, &plan.id).map_err(|cause| self.io_error(cause))?;
        let mut alive = alive.ok_or_else(not_resumable)?;
        let lease = self.team.as_ref().map(|team| team.start_run(plan)).transpose();
        alive.lease = lease.map_err(|cause| self.io_error(cause))?;
        let needing_locks = || plan.group_plans.iter().filter(|group_plan| !group_plan.can_wait_for_locks());
        let are_free = |view: &View, needs: Vec<ResourceId>| {
            view.holders(&needs).find(|holder| holder.id != plan.id).map_or(Ok(()), |h| Err(h.lock_error()))
        };
        let options = plan.options.clone();
        if plan.selection == SelectedBy::Resumed {
            self.append_if(&plan.id, Event::Resumed { options }, |view| {
                let open = view.index.plan(&plan.id).filter(|open| open.is_continued_by(plan));
                let open = open.ok_or_else(not_resumable)?;
                // A held plan still has its groups. Any other plan that wants them is queued behind it.
                if open.is_held() {
                    return Ok(());
                }
                let group_plans = &open.group_plans;
                let first_planned =
                    needing_locks().filter_map(|group_plan| group_plans.get(group_plan.index));
                are_free(view, first_planned.flat_map(|(group_plan, _)| group_plan.locks.clone()).collect())
            })?;
        } else {
            let earlier = self.plan_statuses();
            let store = |group_plan: &GroupPlan| {
                let inherited = retry::inherited(&earlier, group_plan);
                StoredGroupPlan::of(group_plan, inherited.into_iter().map(|(_, it)| it.clone()).collect())
            };
            let group_plans = plan.group_plans.iter().map(store).collect();
            let left_alone = plan.left_alone.iter().map(|group| group.id.clone()).collect();
            let waves = plan.schedule.waves.clone();
            self.append_if(
                &plan.id,
                Event::Planned { title: plan.title(), options, group_plans, left_alone, waves },
                |view| are_free(view, needing_locks().flat_map(GroupPlan::locks).collect()),
            )?;
        }
        Ok(alive)
    }
}
