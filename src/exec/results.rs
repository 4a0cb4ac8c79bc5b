//! The results of a plan's groups so far, and the checks that keep those that are done under watch.

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::abort::Abort;
use super::context::Context;
use super::proof::{self, HealthReading, OnUnhealthy};
use super::reader::GroupReader;
use super::{GroupReport, Update};
use crate::fleet::{Resource, SourceName};
use crate::journal::Event;
use crate::plan::{EndedGroupPlan, Goal, Outcome};

/// How many groups are checked or proven at the same time.
pub const CHECK_CONCURRENCY: usize = 8;

/// Positions are those of the plan's report: its `group_plans`, and then its `earlier` ones.
pub struct Results<'a> {
    pub context: &'a Context,
    entries: Mutex<Vec<Entry>>,
    /// What ended a deploy outside any one group: a gate that failed, a stop or an interrupt.
    abort: Mutex<Option<Abort>>,
}

struct Entry {
    index: usize,
    source: SourceName,
    report: GroupReport,
    has_begun: bool,
    checked_at: Option<Instant>,
}

/// A group that is done, with the goals that it must still meet.
pub struct DoneGroup<'a> {
    pub index: usize,
    pub reader: GroupReader<'a>,
    pub goals: Vec<Goal>,
    checked_at: Option<Instant>,
}

pub fn earlier_report(group: &EndedGroupPlan) -> GroupReport {
    GroupReport {
        message: group.message.clone(),
        goals: group.goals.clone(),
        ..GroupReport::new(group.resources.clone(), group.outcome)
    }
}

impl<'a> Results<'a> {
    pub fn new(context: &'a Context) -> Self {
        let plan = context.plan();
        let entry = |index, source: &SourceName, report, has_begun| Entry {
            index,
            source: source.clone(),
            report,
            has_begun,
            checked_at: None,
        };
        let current = plan.group_plans.iter().map(|it| {
            entry(it.index, &it.source, GroupReport::of(it, Outcome::NotStarted), it.resumption.is_some())
        });
        let earlier = plan.earlier.iter().map(|it| entry(it.index, &it.source, earlier_report(it), true));
        let failure = plan.schedule.progress.failure.as_ref();
        Self {
            context,
            entries: Mutex::new(current.chain(earlier).collect()),
            abort: Mutex::new(failure.map(|why| Abort::new(Outcome::RolloutFailed, why))),
        }
    }

    fn update(&self, position: usize, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.lock().get_mut(position) {
            change(entry);
        }
    }

    pub fn begin(&self, position: usize) {
        self.update(position, |entry| entry.has_begun = true);
    }

    pub fn end(&self, position: usize, report: GroupReport) {
        self.context.send_update(Update::GroupEnded { position, report: report.clone() });
        self.update(position, |entry| (entry.report, entry.checked_at) = (report, Some(Instant::now())));
    }

    /// Ends the deploy for a reason that is no one group's. The first reason is kept.
    pub fn abort(&self, abort: Abort) {
        self.context.note_failure();
        self.abort.lock().get_or_insert(abort);
    }

    /// Whether nothing has gone wrong, and every group up to the end of this wave is done.
    pub fn is_done_through(&self, wave: usize) -> bool {
        let schedule = &self.context.plan().schedule;
        let is_done = |it: &Entry| match it.report.outcome {
            Outcome::NotStarted => schedule.wave_of(it.index) > wave,
            outcome => outcome == Outcome::Done,
        };
        let is_aborted = self.abort.lock().is_some();
        !is_aborted && self.entries.lock().iter().all(is_done)
    }

    /// Returns why a group that is under way must take down nothing more, if there is a reason.
    pub fn reason_to_stop(&self) -> Option<Abort> {
        let has_failed = |outcome: Outcome| {
            !outcome.can_be_resumed()
                && !matches!(outcome, Outcome::Done | Outcome::NotStarted | Outcome::Stopped)
        };
        let entries = self.entries.lock();
        let Some(failed) = entries.iter().find(|entry| has_failed(entry.report.outcome)) else {
            return self.abort.lock().clone();
        };
        let title = Resource::title(&failed.report.resources);
        Some(Abort::new(Outcome::Stopped, format!("went no further, because {title} has failed")))
    }

    pub fn resources_in(&self, wave: usize) -> Vec<Resource> {
        let (schedule, entries) = (&self.context.plan().schedule, self.entries.lock());
        let in_wave = entries.iter().filter(|entry| schedule.wave_of(entry.index) == wave);
        in_wave.flat_map(|entry| entry.report.resources.clone()).collect()
    }

    /// Returns the goals of the canary that comes before the group plan with this index, if one does.
    pub fn canary_goals(&self, index: usize) -> Option<Vec<Goal>> {
        let canary = self.context.plan().schedule.canary_before(index)?;
        Some(self.entries.lock().iter().find(|entry| entry.index == canary)?.report.goals.clone())
    }

    /// Returns the groups that are done. A canary drops out once the rest of its group has begun.
    pub fn done(&self) -> Result<Vec<DoneGroup<'a>>, Abort> {
        let (context, entries) = (self.context, self.entries.lock());
        let begun = entries.iter().filter(|entry| entry.has_begun);
        let widened: Vec<_> =
            begun.filter_map(|it| context.plan().schedule.canary_before(it.index)).collect();
        let is_done =
            |entry: &Entry| entry.report.outcome == Outcome::Done && !widened.contains(&entry.index);
        let done = entries.iter().enumerate().filter(|(_, entry)| is_done(entry));
        done.map(|(position, Entry { index, source, report, checked_at, .. })| {
            let (source, title) = (&context.source(source)?.source, Resource::title(&report.resources));
            let reader = GroupReader { context, source, position, title };
            Ok(DoneGroup { index: *index, reader, goals: report.goals.clone(), checked_at: *checked_at })
        })
        .collect()
    }

    /// Returns the same groups. If one's source is missing, that ends the plan.
    fn done_or_abort(&self) -> Vec<DoneGroup<'a>> {
        self.done().unwrap_or_else(|abort| {
            self.abort(Abort { outcome: Outcome::Unfinished, ..abort });
            Vec::new()
        })
    }

    /// Records that a group which was done no longer meets its goals, or that the check was cut short.
    pub async fn fail(&self, group: &DoneGroup<'_>, abort: Abort) {
        let (context, outcome) = (self.context, abort.outcome);
        if context.plan().schedule.is_staged() && (outcome.can_be_resumed() || outcome == Outcome::Stopped) {
            return self.abort(abort);
        }
        context.note_failure();
        if !outcome.can_be_resumed() {
            let (title, message) = (group.reader.title.clone(), Some(abort.message.clone()));
            context.try_record(Event::GroupEnded { group_index: group.index, title, outcome, message }).await;
        }
        self.update(group.reader.position, |Entry { report, .. }| {
            (report.outcome, report.guard, report.message) = (outcome, abort.guard, Some(abort.message));
        });
    }

    /// Proves every group that is done once more, except one that has only just been. One that was proven an hour
    /// ago may have failed since, and the plan's success speaks for all of them.
    pub async fn prove_again(&self, except: Option<usize>) {
        let is_staged = self.context.plan().schedule.is_staged();
        let on_unhealthy = if is_staged { OnUnhealthy::Fail } else { OnUnhealthy::ReadAgain };
        let done = self.done_or_abort();
        let due = done.iter().filter(|group| Some(group.reader.position) != except);
        let proofs = due.map(|group| async move {
            match proof::wait_until_proven(&group.reader, &group.goals, on_unhealthy).await {
                Ok(unverified) => self.update(group.reader.position, |entry| {
                    (entry.report.unverified, entry.checked_at) = (unverified, Some(Instant::now()));
                }),
                Err(abort) => self.fail(group, abort).await,
            }
        });
        stream::iter(proofs.collect::<Vec<_>>()).buffer_unordered(CHECK_CONCURRENCY).collect::<()>().await;
    }

    /// Looks for harm in the groups that are done, before the group with this index starts or takes down a batch. One that was read
    /// lately is skipped, so that a wide wave does not multiply its requests, unless it is that group's own canary.
    pub async fn check_health_before(&self, index: usize) {
        let canary = self.context.plan().schedule.canary_before(index);
        let done = self.done_or_abort();
        let is_due = |group: &&DoneGroup<'_>| {
            let max_age = group.reader.real(group.reader.watch_interval(done.len()));
            Some(group.index) == canary || group.checked_at.is_none_or(|at| at.elapsed() >= max_age)
        };
        let checks = done.iter().filter(is_due).map(|group| async move {
            match check_health(group).await {
                Ok(()) => self.update(group.reader.position, |it| it.checked_at = Some(Instant::now())),
                Err(abort) => self.fail(group, abort).await,
            }
        });
        stream::iter(checks.collect::<Vec<_>>()).buffer_unordered(CHECK_CONCURRENCY).collect::<()>().await;
    }

    pub fn into_reports(self) -> (Vec<GroupReport>, Option<Abort>) {
        (self.entries.into_inner().into_iter().map(|entry| entry.report).collect(), self.abort.into_inner())
    }
}

/// A group that is only scaling passes at once. Any other doubt goes to the proof.
async fn check_health(DoneGroup { reader, goals, .. }: &DoneGroup<'_>) -> Result<(), Abort> {
    match proof::read_health(reader, goals, &reader.read_groups(&Goal::group_ids(goals)).await?) {
        HealthReading::Good => Ok(()),
        HealthReading::Unhealthy(why) => Err(Abort::new(Outcome::RolloutFailed, why)),
        HealthReading::Unknown(_) | HealthReading::Unmet(_) => {
            proof::wait_until_proven(reader, goals, OnUnhealthy::Fail).await.map(drop)
        }
    }
}
