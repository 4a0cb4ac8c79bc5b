//! Describes a running or finished plan: its steps, how each group ended, and log lines for each change.

use super::progress::{Change, GroupProgress, RunProgress, StepProgress};
use super::{Block, Blocks, Styled, Tone};
use crate::exec::StepState;
use crate::plan::Outcome;
use crate::text::Text;

const MAX_NAMES: usize = 8;

/// `running`, `not started`, or how the group ended.
pub fn state(group: &GroupProgress) -> Styled {
    match &group.report {
        Some(report) => outcome(report.outcome),
        None if group.is_in_progress() => Tone::Busy.text("running"),
        None => outcome(Outcome::NotStarted),
    }
}

pub fn outcome(outcome: Outcome) -> Styled {
    Tone::from(outcome).text(outcome.describe())
}

/// How many groups are in each state, as in `2 done`, `1 running`.
pub fn tally(progress: &RunProgress) -> Block {
    let mut counts: Vec<(Styled, usize)> = Vec::new();
    for group in &progress.groups {
        let state = state(group);
        match counts.iter_mut().find(|(known, _)| *known == state) {
            Some((_, count)) => *count += group.rows.len(),
            None => counts.push((state, group.rows.len())),
        }
    }
    let parts = counts.into_iter().map(|(state, count)| state.tone.text(format!("{count} {}", state.text)));
    Block::Heading(parts.collect())
}

/// A symbol for the state of each step, and its text, as in `2/5 roll: 3 of 12 updated`.
pub fn steps(group: &GroupProgress) -> Vec<(Styled, Styled)> {
    let line = |(index, step): (usize, &StepProgress)| {
        let (symbol, tone) = match step.state {
            None => (Tone::Faint.text("○"), Tone::Faint),
            Some(StepState::Running) => (Tone::Busy.text("▶"), Tone::Strong),
            Some(StepState::Done) => (Tone::Good.text("✔"), Tone::Plain),
            Some(StepState::Skipped) => (Tone::Faint.text("–"), Tone::Faint),
            Some(StepState::Failed) => (Tone::Bad.text("✖"), Tone::Bad),
        };
        let note = step.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        (symbol, tone.text(format!("{}/{} {}{note}", index + 1, group.steps.len(), step.summary)))
    };
    group.steps.iter().enumerate().map(line).collect()
}

/// The one most useful line about a group: why it ended, why it waits, or its current step.
pub fn activity(group: &GroupProgress) -> Option<String> {
    let message = group.report.as_ref().and_then(|report| report.message.as_ref());
    match message.or(group.waiting.as_ref()) {
        Some(message) => Some(message.to_string()),
        None => steps(group).into_iter().nth(group.current_step()?).map(|(_, line)| line.text),
    }
}

/// Why the group waits, each of its steps, and its result.
pub fn group(group: &GroupProgress) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.field("waiting", Tone::Warning, &group.waiting);
    for (marker, body) in steps(group) {
        blocks.push(Block::Item { marker, body });
    }
    blocks.append(result(group));
    blocks
}

/// How the group ended and what it left behind. Until it ends, this is only its warnings.
pub fn result(group: &GroupProgress) -> Blocks {
    let mut blocks = Blocks::default();
    let Some(report) = &group.report else {
        blocks.field("warning", Tone::Warning, &group.warnings);
        return blocks;
    };
    let is_done = report.outcome == Outcome::Done;
    let (tone, message) = if is_done {
        (Tone::Plain, report.message.as_ref().map(Text::to_string).or_else(|| achievement(group)))
    } else {
        (report.outcome.into(), report.message.as_ref().map(Text::to_string))
    };
    blocks.field(&report.outcome.describe(), tone, [message.unwrap_or_default()]);
    blocks.field("warning", Tone::Warning, &report.warnings);
    if is_done {
        blocks.field("after", Tone::Plain, &group.end_state);
    }
    blocks
}

/// What a group's steps did. The last is often a clean-up, which says nothing of that.
fn achievement(group: &GroupProgress) -> Option<String> {
    let done = || group.steps.iter().filter(|step| step.state == Some(StepState::Done));
    let to = done().rev().find_map(|step| step.to.as_ref());
    let rolled = format!("{}{} was rolled", if group.is_canary { "the canary of " } else { "" }, group.title);
    Some(match (to, done().any(|step| step.replaces)) {
        (Some(to), true) => format!("{rolled} to {to}"),
        (Some(to), false) => format!("{} now uses {to}", group.title),
        (None, true) => rolled,
        (None, false) => match done().next_back().or(group.steps.last())? {
            StepProgress { summary, note: Some(note), .. } => format!("{summary}: {note}"),
            step => step.summary.to_string(),
        },
    })
}

/// The selected groups that a rollback did not touch.
pub fn left_alone(progress: &RunProgress) -> Blocks {
    let mut blocks = Blocks::default();
    if !progress.left_alone.is_empty() {
        let names = Text::list(&progress.left_alone, MAX_NAMES);
        let (tone, text) = match &progress.undoes {
            Some(plan) => {
                (Tone::Plain, format!("Plan {plan} never changed the image or template of {names}"))
            }
            None => (Tone::Warning, format!("Not rolled back: {names}")),
        };
        blocks.paragraph(tone, text);
    }
    blocks
}

/// The parts of a log line about a change, to be joined with spaces. Empty if the change needs no line.
pub fn log_line(group: &GroupProgress, change: &Change) -> Vec<Styled> {
    let (index, is_first_line) = match change {
        Change::Waiting(reason) => return vec![Tone::Plain.text(format!("waiting: {reason}"))],
        Change::Warning(warning) => return vec![Tone::Warning.text("warning:"), Tone::Plain.text(warning)],
        Change::Ended(ending) => return vec![outcome(*ending)],
        Change::StepStarted(index) => (*index, true),
        Change::StepUpdated(index) => (*index, false),
    };
    let Some(step) = group.steps.get(index) else { return Vec::new() };
    let state = match step.state {
        None | Some(StepState::Running) => None,
        Some(StepState::Done) => Some((Tone::Good, "done")),
        Some(StepState::Skipped) => Some((Tone::Plain, "skipped")),
        Some(StepState::Failed) => Some((Tone::Bad, "failed")),
    };
    let comma = if step.note.is_some() { "," } else { "" };
    let mut details: Vec<_> =
        state.map(|(tone, word)| tone.text(format!("{word}{comma}"))).into_iter().collect();
    details.extend(step.note.as_ref().map(|note| Tone::Plain.text(note)));

    // A step's summary is logged once, and again if the step fails. Its other lines are indented.
    let position = format!("[{}/{}]", index + 1, group.steps.len());
    let prefix = if is_first_line || step.state == Some(StepState::Failed) {
        format!("{position} {}{}", step.summary, if details.is_empty() { "" } else { ":" })
    } else if details.is_empty() {
        return Vec::new();
    } else {
        format!("{position}  ")
    };
    details.insert(0, Tone::Plain.text(prefix));
    details
}
