//! Turns the journal's entries into a timeline's events, each on the groups that it is about.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Coverage, EventOrigin, TimelineEvent};
use crate::fleet::{EventLevel, Resource, ResourceId, SourceName};
use crate::journal::{Event, JournalEntry, StepOutcome};
use crate::plan::{GateOutcome, Outcome};
use crate::text::Text;

/// The groups of each part of a plan. Later entries refer to a part by its index.
pub(super) struct PlannedGroups(Vec<Part>);

struct Part {
    source: SourceName,
    resources: Vec<Resource>,
    locks: Vec<ResourceId>,
}

impl PlannedGroups {
    /// Returns `None` unless `entry` is the first of its plan.
    pub fn of(entry: &JournalEntry) -> Option<Self> {
        let Event::Planned { group_plans, .. } = &entry.event else { return None };
        let parts = group_plans.iter().map(|stored| Part {
            source: stored.source.clone(),
            resources: stored.resources.clone(),
            locks: stored.locks.clone(),
        });
        Some(Self(parts.collect()))
    }

    pub fn resources(&self) -> Vec<&Resource> {
        let mut seen = HashSet::new();
        self.0.iter().flat_map(|part| &part.resources).filter(|resource| seen.insert(&resource.id)).collect()
    }

    pub fn touches(&self, coverage: &Coverage) -> bool {
        !self.covered(None, coverage).is_empty()
    }

    /// The id and name of each covered group in one part, or in all.
    fn covered(&self, index: Option<usize>, coverage: &Coverage) -> Vec<(ResourceId, Text)> {
        let parts = self.0.iter().enumerate().filter(|(own, _)| index.is_none_or(|index| index == *own));
        let mut seen = HashSet::new();
        parts.flat_map(|(_, part)| part.covered(coverage)).filter(|(id, _)| seen.insert(id.clone())).collect()
    }
}

impl Part {
    /// If none of its own groups is covered, one that it locks stands in: an Ocean cluster for its node groups, or
    /// the groups that use a template.
    fn covered(&self, coverage: &Coverage) -> Vec<(ResourceId, Text)> {
        let own =
            self.resources.iter().filter(|resource| coverage.contains(Some(&self.source), &resource.id));
        let own: Vec<_> = own.map(|resource| (resource.id.clone(), resource.name.clone())).collect();
        if own.is_empty() { self.locks.iter().filter_map(|id| named(id, coverage)).collect() } else { own }
    }
}

fn named(id: &ResourceId, coverage: &Coverage) -> Option<(ResourceId, Text)> {
    coverage.names.get_key_value(id).map(|(id, name)| (id.clone(), name.clone()))
}

/// Whether an incident review needs the entry. `rolltop journal` has the rest.
pub(super) fn is_notable(event: &Event) -> bool {
    !matches!(
        event,
        Event::GroupStarted { .. }
            | Event::Answered { .. }
            | Event::StepEnded { outcome: StepOutcome::Done | StepOutcome::Skipped, .. }
            | Event::BakeProgress { .. }
            | Event::Carried { .. }
    )
}

pub(super) fn events(entries: &[JournalEntry], coverage: &Coverage, since: Timestamp) -> Vec<TimelineEvent> {
    let plans: HashMap<_, _> =
        entries.iter().filter_map(|entry| Some((&entry.plan, PlannedGroups::of(entry)?))).collect();
    let mut events = Vec::new();
    for JournalEntry { at, plan, operator, event, .. } in entries.iter().filter(|entry| entry.at >= since) {
        let planned = plans.get(plan);
        let of_plan = |index| planned.map(|planned| planned.covered(index, coverage)).unwrap_or_default();
        let groups = match event {
            Event::Acknowledged { group, .. } => Vec::from_iter(named(&group.id, coverage)),
            Event::Kept { change, .. } | Event::FoundRestored { change } => {
                Vec::from_iter(named(&change.group, coverage))
            }
            Event::Sending { group_index, .. }
            | Event::StepEnded { group_index, .. }
            | Event::GroupEnded { group_index, .. }
            | Event::Superseded { group_index, .. } => of_plan(Some(*group_index)),
            _ => of_plan(None),
        };
        let severity = severity(event);
        let summary = summary(event, if let [(_, name)] = groups.as_slice() { Some(name) } else { None });
        events.extend(groups.into_iter().map(|(group, name)| TimelineEvent {
            at: *at,
            group,
            name,
            origin: EventOrigin::Journal,
            severity,
            actor: Some(operator.clone()),
            // An acknowledgement has an id too, but it belongs to no plan.
            plan: planned.map(|_| plan.clone()),
            summary: summary.clone(),
        }));
    }
    events
}

/// `only_group` is shown beside the summary, which therefore need not name it.
fn summary(event: &Event, only_group: Option<&Text>) -> Text {
    let detail = event.describe();
    match event {
        Event::Planned { .. } => format!("plan confirmed: {detail}").into(),
        Event::Sending { .. } => format!("sent: {detail}").into(),
        Event::GroupEnded { title, outcome, message, .. } => {
            let message = message.as_ref().map(|message| format!("; {message}")).unwrap_or_default();
            let subject = if only_group == Some(title) { "its part of the plan" } else { title };
            format!("{subject}: {}{message}", outcome.describe()).into()
        }
        Event::Ended { outcome } => format!("plan ended: {}", outcome.describe()).into(),
        Event::PauseRequested { .. }
        | Event::ResumeRequested { .. }
        | Event::PromoteRequested { .. }
        | Event::StopRequested { .. }
        | Event::Resumed { .. } => format!("plan {detail}").into(),
        Event::Paused { .. } => format!("plan left unfinished: {detail}").into(),
        Event::Discarded { .. } => format!("plan discarded: {detail}").into(),
        Event::Acknowledged { .. } => format!("acknowledged the failure of {detail}").into(),
        _ => detail,
    }
}

fn severity(event: &Event) -> EventLevel {
    match event {
        Event::GroupEnded { outcome, .. } | Event::Ended { outcome } if *outcome != Outcome::Done => {
            EventLevel::Error
        }
        Event::StepEnded { outcome: StepOutcome::Failed | StepOutcome::Rejected, .. }
        | Event::GateEnded { outcome: GateOutcome::Failed, .. }
        | Event::Paused { .. } => EventLevel::Error,
        _ => EventLevel::Info,
    }
}
