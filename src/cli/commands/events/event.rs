//! One line of `rolltop events`: its name, its sentence and its JSON.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use strum::Display;

use crate::cli::flags::Format;
use crate::cli::json::{GroupJson, whole_seconds};
use crate::cli::output;
use crate::fleet::{Phase, Row, SourceName};
use crate::present::{self, Arrow, Tone};
use crate::text::{Text, or_unknown};
use crate::watch::{Change, ChangeKind, Flag, RolloutResult};

/// Scripts match on these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EventName {
    Started,
    Finished,
    Recovered,
    Failed,
    Stalled,
    Degraded,
    Halted,
    Pending,
    Settled,
    Unknown,
    Finding,
    AtRisk,
    Down,
    Unreadable,
    Readable,
    Removed,
    SourceUnreadable,
    SourceReadable,
}

pub struct Event {
    pub name: EventName,
    at: Timestamp,
    /// One sentence that can be sent to a chat as it is.
    pub summary: Text,
    subject: Subject,
}

enum Subject {
    Group { row: Arc<Row>, previous: Option<Phase>, result: Option<RolloutResult> },
    Source { name: SourceName, error: Option<Text> },
}

#[derive(Serialize)]
struct EventJson<'a> {
    event: EventName,
    at: Timestamp,
    summary: &'a Text,
    #[serde(flatten)]
    subject: SubjectJson<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SubjectJson<'a> {
    Group {
        previous_phase: Option<Phase>,
        result: Option<RolloutResult>,
        #[serde(flatten)]
        group: Box<GroupJson<'a>>,
    },
    Source {
        source: &'a SourceName,
        error: Option<&'a Text>,
    },
}

impl Event {
    /// Returns `None` for a rollout's outcome, which the change of phase reports.
    pub fn of_change(Change { row, previous, kind }: Change) -> Option<Self> {
        let name = match kind {
            ChangeKind::Outcome(_) | ChangeKind::Flagged(Flag::Unverified) => return None,
            ChangeKind::Started | ChangeKind::Entered(Phase::Rolling) => EventName::Started,
            ChangeKind::Finished(_) => EventName::Finished,
            ChangeKind::Recovered(_) => EventName::Recovered,
            ChangeKind::Entered(Phase::Failed) => EventName::Failed,
            ChangeKind::Entered(Phase::Stalled) => EventName::Stalled,
            ChangeKind::Entered(Phase::Degraded) => EventName::Degraded,
            ChangeKind::Entered(Phase::Halted) => EventName::Halted,
            ChangeKind::Entered(Phase::Pending) => EventName::Pending,
            ChangeKind::Entered(Phase::Settled) => EventName::Settled,
            ChangeKind::Entered(Phase::Unknown) => EventName::Unknown,
            ChangeKind::Findings { .. } => EventName::Finding,
            ChangeKind::Flagged(Flag::AtRisk) => EventName::AtRisk,
            ChangeKind::Flagged(Flag::Down) => EventName::Down,
            ChangeKind::Unreadable => EventName::Unreadable,
            ChangeKind::Readable => EventName::Readable,
            ChangeKind::Removed { .. } => EventName::Removed,
        };
        let result = match kind {
            ChangeKind::Finished(result) => Some(result),
            ChangeKind::Recovered(result) => result,
            _ => None,
        };
        let summary = format!("{} ({}) {}", row.group.name, row.source, describe(&row, &kind, result));
        Some(Self::new(name, summary, Subject::Group { row, previous, result }))
    }

    /// `error` is why a source cannot be listed, or `None` once it can be again.
    pub fn of_source(source: &SourceName, error: Option<Text>) -> Self {
        let (name, summary) = match &error {
            Some(error) => (EventName::SourceUnreadable, format!("{source} cannot be listed: {error}")),
            None => (EventName::SourceReadable, format!("{source} can be listed again")),
        };
        Self::new(name, summary, Subject::Source { name: source.clone(), error })
    }

    fn new(name: EventName, summary: String, subject: Subject) -> Self {
        Self { name, at: whole_seconds(Timestamp::now()), summary: summary.into(), subject }
    }

    pub fn json(&self) -> impl Serialize {
        let subject = match &self.subject {
            Subject::Group { row, previous, result } => SubjectJson::Group {
                previous_phase: *previous,
                result: *result,
                group: Box::new(GroupJson::new(row)),
            },
            Subject::Source { name, error } => SubjectJson::Source { source: name, error: error.as_ref() },
        };
        EventJson { event: self.name, at: self.at, summary: &self.summary, subject }
    }

    pub fn print(&self, format: Format) {
        match format {
            Format::Json => output::print_json_line(&self.json()),
            Format::Table => {
                let name = output::paint(&self.tone().text(format!("{:<10}", self.name)));
                output::print(output::timestamped(format!("{name} {}", self.summary)));
            }
        }
    }

    fn tone(&self) -> Tone {
        match (&self.subject, self.name) {
            (_, EventName::AtRisk | EventName::Down) => Tone::Bad,
            (_, EventName::Removed | EventName::Unreadable | EventName::SourceUnreadable) => Tone::Warning,
            (Subject::Group { result: Some(result), .. }, _) if *result != RolloutResult::Finished => {
                Tone::Warning
            }
            (Subject::Group { row, .. }, _) => Tone::from(&**row),
            (Subject::Source { .. }, _) => Tone::Plain,
        }
    }
}

/// The rest of a sentence that begins with the group's name.
fn describe(row: &Row, kind: &ChangeKind, result: Option<RolloutResult>) -> String {
    let (phase, findings) = (row.last_known, row.findings());
    let target = or_unknown(row.group.target.as_ref().map(|target| &target.label));
    let counts = present::row::counts(row);
    let state = format!("{}, {counts}", present::row::transition(row, Arrow::Ascii));
    let why = findings.first().map(|it| format!(". {}", present::finding::one_line(it))).unwrap_or_default();
    match (kind, result) {
        (_, Some(RolloutResult::RolledBack)) => {
            format!("was rolled back, and is settled on {target}: {counts}")
        }
        (_, Some(RolloutResult::Stopped)) => {
            format!("is settled on {target}, but its rollout did not complete: {counts}")
        }
        (ChangeKind::Finished(_), _) => format!("finished rolling to {target}: {counts}"),
        (ChangeKind::Recovered(_), _) => format!("recovered, and is settled on {target}: {counts}"),
        (ChangeKind::Started, _) => format!("is rolling: {state}"),
        (ChangeKind::Flagged(flag), _) => format!("is rolling and {flag}: {state}{why}"),
        (ChangeKind::Findings { added, cleared }, _) => {
            match findings.iter().find(|finding| added.contains(&finding.kind.id)) {
                Some(new) => format!("is {phase}, with a new finding: {}", present::finding::one_line(new)),
                None => format!("is {phase}, and no longer has {}", cleared.join(", ")),
            }
        }
        (ChangeKind::Unreadable, _) => {
            let last = row.observed_at.map(|_| format!(", and was last {phase}")).unwrap_or_default();
            format!("cannot be read{last}: {}", row.error.as_deref().unwrap_or("its polls are overdue"))
        }
        (ChangeKind::Readable, _) => format!("can be read again, and is still {phase}"),
        (ChangeKind::Removed { was_rolling: true }, _) => "is no longer listed, and was rolling".into(),
        (ChangeKind::Removed { was_rolling: false }, _) => "is no longer listed".into(),
        (ChangeKind::Entered(_) | ChangeKind::Outcome(_), _) => format!("is {phase}: {state}{why}"),
    }
}
