//! Folds the executor's updates into the current state of a running plan.

use crate::exec::{GroupReport, Report, StepState, Update};
use crate::fleet::{Resource, RowKey, SourceName, Unverified};
use crate::plan::{EndedGroupPlan, GroupPlan, Outcome, Plan, PlanId, Step};
use crate::text::Text;

const MAX_NAMES: usize = 8;

/// How far a plan has got.
#[derive(Clone, Debug)]
pub struct RunProgress {
    /// The groups of this run, followed by those that had ended before the plan was resumed.
    pub groups: Vec<GroupProgress>,
    /// The names of selected groups that a rollback does not touch.
    pub left_alone: Vec<Text>,
    /// For a rollback of a whole plan, that plan.
    pub undoes: Option<PlanId>,
    /// Set once the plan has ended.
    pub report: Option<Report>,
}

/// How far one group's part of a plan has got.
#[derive(Clone, Debug)]
pub struct GroupProgress {
    pub title: Text,
    /// Usually one row. The groups of an Ocean cluster share a roll, and so have several.
    pub rows: Vec<RowKey>,
    pub steps: Vec<StepProgress>,
    /// Why it is waiting, if it is.
    pub waiting: Option<Text>,
    pub warnings: Vec<Text>,
    /// What will be true once it is done.
    pub end_state: Vec<Text>,
    /// It updates only a canary.
    pub is_canary: bool,
    /// For a roll of named members: what its success does and does not say about the group.
    scope: Option<Text>,
    pub report: Option<GroupReport>,
}

#[derive(Clone, Debug)]
pub struct StepProgress {
    pub summary: Text,
    /// `None` until the step starts.
    pub state: Option<StepState>,
    pub note: Option<Text>,
    /// The label of the image or template that it gives the group, if it changes that.
    pub to: Option<Text>,
    /// Whether it replaces members.
    pub replaces: bool,
}

/// What an update changed in one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Waiting(Text),
    Warning(Text),
    /// The first update about the step at this index.
    StepStarted(usize),
    StepUpdated(usize),
    Ended(Outcome),
}

impl Change {
    /// Whether the cloud may now show something new, so that the group is worth refreshing.
    pub fn needs_refresh(&self) -> bool {
        matches!(self, Self::StepStarted(_) | Self::StepUpdated(_) | Self::Ended(_))
    }
}

impl RunProgress {
    pub fn new(plan: &Plan) -> Self {
        let current = plan.group_plans.iter().map(GroupProgress::planned);
        Self {
            groups: current.chain(plan.earlier.iter().map(GroupProgress::ended_earlier)).collect(),
            left_alone: plan.left_alone.iter().map(|group| plan.namesakes.name(group)).collect(),
            undoes: plan.undoes.as_ref().map(|undone| undone.id.clone()),
            report: None,
        }
    }

    /// Applies an update. Returns the group and its change, unless the update says nothing new about a group.
    pub fn apply(&mut self, update: Update) -> Option<(&GroupProgress, Change)> {
        match update {
            Update::Waiting { position, why } => self.change(position, |group| group.wait(why)),
            Update::GroupStarted { position, steps } => self.change(position, |group| group.begin(&steps)),
            Update::Step { position, step, state, note } => {
                self.change(position, |group| group.update_step(step, state, note))
            }
            Update::Warning { position, text } => self.change(position, |group| group.warn(text)),
            Update::GroupEnded { position, report } => self.change(position, |group| Some(group.end(report))),
            Update::Deploy(_) => None,
            Update::Finished(mut report) => {
                for (group, group_report) in self.groups.iter_mut().zip(&mut report.group_plans) {
                    group.add_scope(group_report);
                    group.end(group_report.clone());
                }
                self.report = Some(report);
                None
            }
        }
    }

    fn change(
        &mut self,
        index: usize,
        apply: impl FnOnce(&mut GroupProgress) -> Option<Change>,
    ) -> Option<(&GroupProgress, Change)> {
        let group = self.groups.get_mut(index)?;
        let change = apply(group)?;
        Some((group, change))
    }

    /// What could not be verified for at least one group.
    pub fn unverified(&self) -> Vec<Unverified> {
        let reports = || self.groups.iter().flat_map(|group| &group.report);
        let is_unverified = |fact: &Unverified| reports().any(|report| report.unverified.contains(fact));
        [Unverified::Health, Unverified::Version].into_iter().filter(is_unverified).collect()
    }
}

impl GroupProgress {
    fn new(source: &SourceName, resources: &[Resource]) -> Self {
        let key = |resource: &Resource| RowKey { source: source.clone(), id: resource.id.clone() };
        Self {
            title: Resource::title(resources),
            rows: resources.iter().map(key).collect(),
            steps: Vec::new(),
            waiting: None,
            warnings: Vec::new(),
            end_state: Vec::new(),
            is_canary: false,
            scope: None,
            report: None,
        }
    }

    fn planned(group: &GroupPlan) -> Self {
        let mut steps = not_started(&group.proposal.steps);
        for step in steps.iter_mut().take(group.steps_done()) {
            step.state = Some(StepState::Done);
        }
        let scope = group.named_members().map(|(noun, names)| {
            format!("only {}; the other {noun}s were not checked", Text::list(names, MAX_NAMES)).into()
        });
        Self {
            steps,
            scope,
            is_canary: group.request.intent.canary().is_some(),
            end_state: group.proposal.end_state.clone(),
            ..Self::new(&group.source, &group.proposal.resources)
        }
    }

    fn ended_earlier(group: &EndedGroupPlan) -> Self {
        let mut report = GroupReport::new(group.resources.clone(), group.outcome);
        report.message.clone_from(&group.message);
        Self { report: Some(report), ..Self::new(&group.source, &group.resources) }
    }

    /// The index of the last step that has started.
    pub fn current_step(&self) -> Option<usize> {
        self.steps.iter().rposition(|step| step.state.is_some())
    }

    pub fn is_in_progress(&self) -> bool {
        self.report.is_none() && (self.waiting.is_some() || self.current_step().is_some())
    }

    /// Whether it started, and then ended without success.
    pub fn has_failed(&self) -> bool {
        self.report
            .as_ref()
            .is_some_and(|report| !matches!(report.outcome, Outcome::Done | Outcome::NotStarted))
    }

    fn wait(&mut self, reason: Text) -> Option<Change> {
        let previous = self.waiting.replace(reason.clone());
        (previous != self.waiting).then_some(Change::Waiting(reason))
    }

    /// The executor plans each group again before it starts, and those steps replace the ones that were shown.
    fn begin(&mut self, steps: &[Step]) -> Option<Change> {
        self.waiting = None;
        if steps.iter().map(|step| &step.summary).ne(self.steps.iter().map(|step| &step.summary)) {
            self.steps = not_started(steps);
        }
        None
    }

    fn update_step(&mut self, index: usize, state: StepState, note: Option<Text>) -> Option<Change> {
        let was_waiting = self.waiting.take().is_some();
        let step = self.steps.get_mut(index)?;
        let change = match step.state {
            None => Change::StepStarted(index),
            Some(previous) if previous == state && step.note == note && !was_waiting => return None,
            Some(_) => Change::StepUpdated(index),
        };
        step.state = Some(state);
        step.note = note;
        Some(change)
    }

    fn warn(&mut self, warning: Text) -> Option<Change> {
        self.waiting = None;
        if self.warnings.contains(&warning) {
            return None;
        }
        self.warnings.push(warning.clone());
        Some(Change::Warning(warning))
    }

    fn add_scope(&self, report: &mut GroupReport) {
        if report.outcome == Outcome::Done && report.message.is_none() {
            report.message.clone_from(&self.scope);
        }
    }

    fn end(&mut self, mut report: GroupReport) -> Change {
        self.add_scope(&mut report);
        self.waiting = None;
        Change::Ended(self.report.insert(report).outcome)
    }
}

fn not_started(steps: &[Step]) -> Vec<StepProgress> {
    let progress = |step: &Step| StepProgress {
        summary: step.summary.clone(),
        state: None,
        note: None,
        to: step.target_changes.last().map(|change| change.to.label.clone()),
        replaces: step.disrupts.iter().any(|disruption| disruption.total() > 0),
    };
    steps.iter().map(progress).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::ResourceId;
    use crate::plan::StepKind;

    fn group_with_steps(summaries: &[&str]) -> GroupProgress {
        let mut group = GroupProgress::new(&SourceName::new("gcp"), &[]);
        group.begin(&steps(summaries));
        group
    }

    fn steps(summaries: &[&str]) -> Vec<Step> {
        let id = ResourceId::from(Text::from("web"));
        summaries.iter().map(|summary| Step::new(StepKind::Write, &id, *summary, &())).collect()
    }

    #[test]
    fn a_repeated_update_is_no_change() {
        let mut group = group_with_steps(&["roll"]);
        let mut running = |note: &str| group.update_step(0, StepState::Running, Some(note.into()));
        assert_eq!(
            [running("1 of 2"), running("1 of 2"), running("2 of 2")],
            [Some(Change::StepStarted(0)), None, Some(Change::StepUpdated(0))]
        );
        assert!(group.warn("drift".into()).is_some() && group.warn("drift".into()).is_none());
        assert!(group.wait("sign in".into()).is_some() && group.wait("sign in".into()).is_none());
        // The end of a wait is a change, even if the step is where it was.
        assert!(group.update_step(0, StepState::Running, Some("2 of 2".into())).is_some());
        assert_eq!(group.waiting, None);
    }

    #[test]
    fn planning_again_keeps_progress_only_if_the_steps_are_the_same() {
        let mut group = group_with_steps(&["repoint", "roll"]);
        group.update_step(0, StepState::Done, None);
        group.begin(&steps(&["repoint", "roll"]));
        assert_eq!(group.current_step(), Some(0));
        group.begin(&steps(&["roll"]));
        assert_eq!((group.current_step(), group.steps.len()), (None, 1));
    }
}
