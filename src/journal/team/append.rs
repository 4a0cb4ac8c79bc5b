//! `Journal`'s appends when it has a team. Each entry goes to the local journal first, and then to the bucket.

use std::cell::Cell;
use std::sync::Arc;

use super::lease::{OutagePolicy, OwnRun};
use super::push::Pushed;
use super::record::{Item, LeaseChange, encode_entry};
use super::replica::{Line, Replica};
use super::{Patience, Team};
use crate::journal::{Error, Event, GroupPlanState, Journal, JournalEntry, StepOutcome, View};
use crate::plan::{Outcome, PlanId, VerifyCommand};
use crate::text::Text;

/// One entry on its way to the local journal and the bucket.
struct Append<'a> {
    journal: &'a Journal,
    team: &'a Arc<Team>,
    entry: JournalEntry,
    item: Item,
    /// The run of the entry's plan, if it is this process's.
    run: Option<Arc<OwnRun>>,
    is_in_local_journal: Cell<bool>,
}

impl Journal {
    /// Appends an entry that has no condition. It is uploaded in the background, however much later.
    pub(in crate::journal) fn queue_shared(
        &self,
        team: &Arc<Team>,
        plan: &PlanId,
        event: Event,
    ) -> Result<(), Error> {
        let append = Append::new(self, team, plan, event)?;
        append.queue(None, |_| Ok(()))?;
        // A message or a decision is of use only once it has arrived. A plan's own progress can follow.
        if append.run.is_none() {
            team.upload(Patience::Usual);
        }
        self.refresh_shared_view(team)
    }

    /// Appends an entry if `allowed` holds for the whole team's state, and returns once it is in the bucket.
    pub(in crate::journal) fn commit_shared(
        &self,
        team: &Arc<Team>,
        plan: &PlanId,
        event: Event,
        allowed: impl Fn(&View) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let acting = match &event {
            Event::Superseded { by_plan, .. } | Event::TakenOver { by_plan } => team.own_run(by_plan),
            _ => team.own_run(plan),
        };
        let is_a_stop =
            matches!(event, Event::StopRequested { .. } | Event::Ended { outcome: Outcome::Stopped });
        let policy = match &acting {
            Some(run) => run.policy,
            None if is_a_stop && team.is_cancelling() => OutagePolicy::Urgent,
            None if is_a_stop => OutagePolicy::Continue,
            None => OutagePolicy::Wait,
        };
        if !acting.as_ref().is_some_and(|run| run.has_begun()) {
            team.refresh(Patience::Usual);
        }
        let append = Append::new(self, team, plan, event)?;
        let (why, in_doubt) = match team.link.error() {
            None if policy == OutagePolicy::Urgent => (Text::default(), None),
            Some(why) => (why, None),
            None => match append.commit(&allowed)? {
                Some(failure) => failure,
                None => return self.refresh_shared_view(team),
            },
        };
        if policy == OutagePolicy::Wait {
            append.withdraw(&format!("{} cannot be reached", team.url), in_doubt)?;
            return Err(Error::TeamUnreachable { url: team.url.clone(), why });
        }
        acting.iter().for_each(|run| run.note_outage());
        if let Err(refusal) = append.queue(in_doubt, |view| append.check(view, &allowed)) {
            return append.withdraw(&refusal.to_string(), in_doubt).and(Err(refusal));
        }
        if matches!(append.entry.event, Event::Sending { .. }) {
            team.upload(Patience::Usual);
        }
        self.refresh_shared_view(team)
    }

    /// Fails if a message to the plan would fail now, because the team's bucket cannot be reached.
    pub fn check_can_message(&self, plan: &PlanId) -> Result<(), Error> {
        match self.team.as_ref().and_then(|team| team.own_run(plan)) {
            Some(run) if run.policy != OutagePolicy::Wait => Ok(()),
            _ => self.check_team_is_read(),
        }
    }

    /// Returns the `--verify` command that this machine last gave the plan, from its own journal.
    pub fn own_verify_command(&self, plan: &PlanId) -> Result<Option<VerifyCommand>, Error> {
        let command = |entry: &JournalEntry| match &entry.event {
            Event::Planned { options, .. } | Event::Resumed { options } if entry.plan == *plan => {
                options.deploy.verify.clone()
            }
            _ => None,
        };
        Ok(self.search_local(1, |entry| command(entry).is_some())?.entries.last().and_then(command))
    }

    /// Fails unless this process still holds the plan's lease. Without a team there is none to lose.
    pub fn check_lease(&self, plan: &PlanId) -> Result<(), Error> {
        match self.team.as_ref().and_then(|team| team.own_run(plan)) {
            Some(run) if run.is_lost() => Err(Error::LeaseLost(plan.clone())),
            _ => Ok(()),
        }
    }

    /// Like [`Self::check_lease`], for the moment between journalling a write and sending it.
    pub fn check_may_send(&self, plan: &PlanId) -> Result<(), Error> {
        match self.team.as_ref().and_then(|team| team.own_run(plan)) {
            Some(run) if !run.may_send() => Err(Error::LeaseLost(plan.clone())),
            _ => Ok(()),
        }
    }
}

impl<'a> Append<'a> {
    fn new(journal: &'a Journal, team: &'a Arc<Team>, plan: &PlanId, event: Event) -> Result<Self, Error> {
        let entry = JournalEntry {
            at: team.bucket.now(),
            machine: team.origin.machine.clone(),
            job_url: team.origin.job_url.clone(),
            team: Some(team.url.clone()),
            ..JournalEntry::now(plan.clone(), journal.operator.clone(), event)
        };
        let run = team.own_run(plan);
        let encoded = encode_entry(&entry).map_err(|cause| journal.io_error(cause.into()))?;
        let item = Item { entry: Some(encoded), ..Item::new(plan.clone(), run.as_ref().map(|run| run.id)) };
        Ok(Self { journal, team, entry, item, run, is_in_local_journal: Cell::new(false) })
    }

    /// Checks the conditions against the replica, and then writes the entry to the local journal, once.
    fn prepare(
        &self,
        replica: &Replica,
        allowed: impl Fn(&View) -> Result<(), Error>,
    ) -> Result<Item, Error> {
        let (journal, mut item) = (self.journal, self.item.clone());
        journal.copy_to_view(self.team, replica);
        let view = journal.view.lock();
        allowed(&view)?;
        if let Some(run) = self.run.as_ref().filter(|run| !run.has_begun()) {
            // The file lock on a plan keeps out only this machine's other processes.
            if view.alive.get(&run.plan).is_some_and(|process| process.is_remote) {
                return Err(Error::NotResumable(run.plan.clone()));
            }
            let after = view.shared.runs.get(&run.plan).map(|earlier| earlier.id);
            item.lease = Some(LeaseChange::Take { terms: self.team.terms_of(run), after });
        }
        drop(view);
        if !self.is_in_local_journal.replace(true) {
            journal.append_locally(&self.entry).inspect_err(|_| self.is_in_local_journal.set(false))?;
        }
        Ok(item)
    }

    /// A plan's own entry also needs its lease, and a write needs its group.
    fn check(&self, view: &View, allowed: impl Fn(&View) -> Result<(), Error>) -> Result<(), Error> {
        let plan = &self.entry.plan;
        let is_stopped = view.index.plan(plan).is_some_and(|open| open.stop.is_some());
        if !is_stopped {
            self.journal.check_lease(plan)?;
        }
        allowed(view)?;
        self.journal.check_lease(plan)?;
        let Event::Sending { group_index, .. } = &self.entry.event else { return Ok(()) };
        match view.index.plan(plan).and_then(|open| open.group_plans.get(*group_index)) {
            Some((_, GroupPlanState::Abandoned)) => Err(Error::Stopped("a later plan".into())),
            _ => Ok(()),
        }
    }

    fn note_appended(&self) {
        match &self.run {
            Some(run) => {
                run.note_begun();
                self.team.link.note_begun(run.policy);
            }
            None => self.team.link.note_message_sent(),
        }
        self.team.request_sync();
    }

    /// Returns why the bucket could not be reached, if it could not, and the record that may hold the entry.
    fn commit(
        &self,
        allowed: impl Fn(&View) -> Result<(), Error>,
    ) -> Result<Option<(Text, Option<u64>)>, Error> {
        let mut in_doubt = None;
        let pushed = self.team.push(&mut self.team.cursor.lock(), &mut in_doubt, |replica, record| {
            record.items.push(self.prepare(replica, |view| self.check(view, &allowed))?);
            Ok::<(), Error>(())
        });
        match pushed {
            Ok(Pushed::Stored) => {
                self.note_appended();
                Ok(None)
            }
            Ok(Pushed::Refused(refusal)) => self.withdraw(&refusal.to_string(), in_doubt).and(Err(refusal)),
            Err(error) => {
                self.team.note_write_failed(&error);
                self.team.request_sync();
                Ok(Some((Text::of(error), in_doubt)))
            }
        }
    }

    fn queue(
        &self,
        in_doubt: Option<u64>,
        allowed: impl Fn(&View) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut replica = self.team.replica.lock();
        let locked = replica.lock().map_err(|cause| self.journal.io_error(cause))?;
        let item = self.prepare(locked.replica, allowed)?;
        let lines = [Line::Queued(Box::new(item))].into_iter().chain(in_doubt.map(Line::Tried)).collect();
        locked.append(lines).map_err(|cause| self.journal.io_error(cause))?;
        self.note_appended();
        Ok(())
    }

    /// Records that an entry which is in the local journal came to nothing. If the bucket may have it too, both are
    /// uploaded.
    fn withdraw(&self, why: &str, in_doubt: Option<u64>) -> Result<(), Error> {
        let event = match &self.entry.event {
            _ if !self.is_in_local_journal.get() => return Ok(()),
            Event::Planned { .. } => Event::Discarded { why: format!("not started: {why}").into() },
            Event::Sending { group_index, step, summary, .. } => Event::StepEnded {
                group_index: *group_index,
                step: *step,
                summary: summary.clone(),
                outcome: StepOutcome::Rejected,
                message: Some(format!("not sent: {why}").into()),
            },
            _ => return Ok(()),
        };
        let withdrawal = Append::new(self.journal, self.team, &self.entry.plan, event)?;
        self.journal.append_locally(&withdrawal.entry)?;
        let Some(number) = in_doubt else { return Ok(()) };
        // A plan that never began has no run, and its entries would count as late.
        let run = self.run.as_ref().filter(|run| run.has_begun()).map(|run| run.id);
        let queued =
            [self.item.clone(), withdrawal.item].map(|item| Line::Queued(Box::new(Item { run, ..item })));
        let lines = queued.into_iter().chain([Line::Tried(number)]).collect();
        let mut replica = self.team.replica.lock();
        replica.lock().and_then(|locked| locked.append(lines)).map_err(|cause| self.journal.io_error(cause))
    }
}
