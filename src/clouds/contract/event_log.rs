//! The cloud's own record of what happened to some groups, and who did it.

use jiff::Timestamp;

use crate::fleet::{EventLevel, Group, GroupEvent, ResourceId};
use crate::http::{Error, Result};
use crate::text::{Text, redact_text};

#[derive(Default)]
pub struct EventLog {
    /// They are in no order, and may include some from before the period that was asked for.
    pub events: Vec<CloudEvent>,
    pub gaps: Vec<EventGap>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CloudEvent {
    pub at: Timestamp,
    pub group: ResourceId,
    /// The caller, if the cloud names one.
    pub actor: Option<Text>,
    pub severity: EventLevel,
    pub summary: Text,
}

/// A part of the record that could not be read.
pub struct EventGap {
    /// What is missing, such as `the activity log of SUBSCRIPTION`.
    pub what: Text,
    pub error: Error,
}

impl CloudEvent {
    /// A cloud's message can quote a request, and a timeline is made to be shared, so secrets are hidden.
    pub fn new(at: Timestamp, group: &ResourceId, severity: EventLevel, summary: &str) -> Self {
        Self { at, group: group.clone(), actor: None, severity, summary: redact_text(summary).into() }
    }

    pub fn by(self, actor: Option<&str>) -> Self {
        Self { actor: actor.filter(|actor| !actor.trim().is_empty()).map(Text::new), ..self }
    }

    /// The events that a detailed read has put on the group.
    pub fn all_of(group: &Group) -> impl Iterator<Item = Self> {
        let event =
            |GroupEvent { at, severity, text }: &GroupEvent| Self::new(*at, &group.id, *severity, text);
        group.events.iter().map(event)
    }
}

impl EventLog {
    pub fn add_gap(&mut self, what: impl Into<Text>, error: Error) {
        self.gaps.push(EventGap { what: what.into(), error });
    }

    /// Returns what a read found. If it failed, this records the gap and returns nothing.
    pub fn or_gap<T: Default>(&mut self, what: impl Into<Text>, read: Result<T>) -> T {
        read.unwrap_or_else(|error| {
            self.add_gap(what, error);
            T::default()
        })
    }
}

impl Extend<Self> for EventLog {
    fn extend<I: IntoIterator<Item = Self>>(&mut self, parts: I) {
        for Self { events, gaps } in parts {
            self.events.extend(events);
            self.gaps.extend(gaps);
        }
    }
}
