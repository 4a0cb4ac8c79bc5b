//! The plans that this console has started.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

use super::event::Ticket;
use super::form::PlanForm;
use crate::exec::{DeployUpdate, Report, Update, Verdict};
use crate::fleet::{Row, RowKey, elapsed};
use crate::plan::{Gate, GuardId, Intent, Outcome, Plan, PlanId};
use crate::present::progress::RunProgress;
use crate::text::Text;

const MAX_FINISHED_RUNS: usize = 20;
const MAX_OUTPUT_LINES: usize = 20;
/// How long a successful plan stays in the status pane at the bottom of the screen.
const SUCCESS_DISPLAY_TIME: Duration = Duration::from_secs(20);

/// A plan that is running or has finished.
pub struct Run {
    ticket: Ticket,
    pub id: PlanId,
    pub title: Text,
    pub intent: Intent,
    /// The equivalent `rolltop` command.
    pub command: String,
    /// The form that produced the plan. It is reopened if the plan turns out to be out of date.
    pub form: PlanForm,
    pub progress: RunProgress,
    /// Whether it has waves or gates.
    pub is_staged: bool,
    /// The last lines of the latest run of its verify command.
    pub output: VecDeque<Text>,
    /// The wave of each of the groups in `progress`.
    pub waves: Vec<usize>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    is_dismissed: bool,
}

impl Run {
    pub fn new(ticket: Ticket, plan: &Plan, command: String, form: PlanForm, now: Timestamp) -> Self {
        let mut progress = RunProgress::new(plan);
        // The rollback of a plan skips only groups that it never changed, which needs no warning.
        if plan.undoes.is_some() {
            progress.left_alone.clear();
        }
        Self {
            ticket,
            id: plan.id.clone(),
            title: plan.title(),
            intent: plan.intent.clone(),
            command,
            form,
            progress,
            is_staged: plan.schedule.is_staged(),
            output: VecDeque::new(),
            waves: plan.group_plans.iter().map(|group| plan.schedule.wave_of(group.index)).collect(),
            started_at: now,
            ended_at: None,
            is_dismissed: false,
        }
    }

    /// Applies an update from the executor, and returns the groups that should now be refreshed.
    pub fn apply(&mut self, update: Update, now: Timestamp) -> Vec<RowKey> {
        match &update {
            Update::Finished(_) => self.ended_at = Some(now),
            Update::Deploy(DeployUpdate::GateStarted(id)) if id.gate == Gate::Verify => self.output.clear(),
            Update::Deploy(DeployUpdate::Output(line)) => {
                if self.output.len() == MAX_OUTPUT_LINES {
                    self.output.pop_front();
                }
                self.output.push_back(line.clone());
            }
            _ => {}
        }
        match self.progress.apply(update) {
            Some((group, change)) if change.needs_refresh() => group.rows.clone(),
            _ => Vec::new(),
        }
    }

    fn rows(&self) -> impl Iterator<Item = &RowKey> {
        self.progress.groups.iter().flat_map(|group| &group.rows)
    }

    pub fn is_working_on(&self, row: &Row) -> bool {
        let groups = self.progress.groups.iter();
        let started = groups.filter(|group| group.report.is_none() && group.current_step().is_some());
        started.flat_map(|group| &group.rows).any(|key| row.is(key))
    }

    pub fn report(&self) -> Option<&Report> {
        self.progress.report.as_ref()
    }

    /// Explains why nothing was written, if a new plan could succeed where this one did not.
    pub fn reason_to_replan(&self) -> Option<Text> {
        let report = self.report().filter(|report| !report.wrote && !report.deploy.was_under_way)?;
        let mut groups = report.group_plans.iter();
        let group = groups.find(|group| report.journal_failed || group.guard == Some(GuardId::Changed))?;
        Some(format!("Nothing was written. {}", group.message.clone().unwrap_or_default()).into())
    }

    /// A plan stays in the status pane while it runs, and then until it is dismissed. A success also times out.
    fn is_in_status_pane(&self, now: Timestamp) -> bool {
        // The header follows a deploy, since its groups say nothing of its gates.
        let Some(ended_at) = self.ended_at else { return !self.is_staged };
        !self.is_dismissed && (!self.is_clean_success() || elapsed(ended_at, now) < SUCCESS_DISPLAY_TIME)
    }

    /// Whether it succeeded with no warning.
    pub fn is_clean_success(&self) -> bool {
        self.report().is_some_and(|report| report.verdict() == Verdict::Done)
            && self.progress.groups.iter().all(|group| group.warnings.is_empty())
    }

    /// Whether a cancel or a rollback ended it, and nothing else went wrong.
    pub fn was_stopped(&self) -> bool {
        let failed = self.progress.groups.iter().filter(|group| group.has_failed());
        let mut reports = failed.flat_map(|group| &group.report).peekable();
        reports.peek().is_some() && reports.all(|report| report.outcome == Outcome::Stopped)
    }
}

/// The running plans and the latest finished ones, newest first.
#[derive(Default)]
pub struct Runs(Vec<Run>);

impl Runs {
    pub fn add(&mut self, run: Run) {
        // The new plan's result replaces that of an earlier one for the same groups.
        for earlier in self.0.iter_mut().filter(|earlier| earlier.ended_at.is_some()) {
            let is_retried = earlier.rows().all(|key| run.rows().any(|it| it == key));
            earlier.is_dismissed |= is_retried;
        }
        let mut finished = 0;
        self.0.retain(|run| {
            if run.ended_at.is_none() {
                return true;
            }
            finished += 1;
            finished <= MAX_FINISHED_RUNS
        });
        self.0.insert(0, run);
    }

    pub fn all(&self) -> &[Run] {
        &self.0
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Run> {
        self.0.iter_mut().find(|run| run.ticket == ticket)
    }

    pub fn running(&self) -> impl Iterator<Item = &Run> {
        self.0.iter().filter(|run| run.ended_at.is_none())
    }

    pub fn is_any_running(&self) -> bool {
        self.running().next().is_some()
    }

    pub fn in_status_pane(&self, now: Timestamp) -> impl Iterator<Item = &Run> {
        self.0.iter().filter(move |run| run.is_in_status_pane(now))
    }

    /// Removes the finished plans that match `predicate` from the status pane. The plans page still lists them.
    pub fn dismiss(&mut self, predicate: fn(&Run) -> bool) {
        for run in &mut self.0 {
            if run.ended_at.is_some() && predicate(run) {
                run.is_dismissed = true;
            }
        }
    }
}
