//! Lists what has happened to a group, newest first.

use super::pane::PaneText;
use crate::engine::{Timeline, TimelineEvent};
use crate::fleet::{EventLevel, GroupEvent, Row};
use crate::present::Tone;
use crate::text::{Text, truncate};
use crate::tui::app::App;
use crate::tui::theme::ToneStyle;

const MAX_EVENTS: usize = 200;
const MAX_GAPS: usize = 3;

/// The cloud's events and those that this console recorded, newest first.
fn events<'a>(app: &'a App, row: &'a Row) -> Vec<&'a GroupEvent> {
    let seen = app.history.get(&row.key()).into_iter().flat_map(|series| &series.events);
    let mut events: Vec<_> = row.group.events.iter().chain(seen).collect();
    events.sort_by_key(|event| event.at);
    events.reverse();
    events
}

fn tone(severity: EventLevel) -> Tone {
    if severity == EventLevel::Error { Tone::Bad } else { Tone::Plain }
}

/// Writes the fetched timeline below what has been seen since. Until it arrives, the row's own events stand in.
pub fn write(out: &mut PaneText, app: &App, row: &Row, fetched: Option<&Timeline>) {
    let newest = fetched.and_then(|timeline| timeline.events.last()).map(|event| event.at);
    if let Some(timeline) = fetched {
        write_gaps(out, timeline);
    }
    let has_gaps = fetched.is_some_and(|timeline| !timeline.gaps.is_empty());
    for event in events(app, row).into_iter().filter(|event| has_gaps || Some(event.at) > newest) {
        out.prefixed(Tone::Faint.span(app.format_time(event.at) + "  "), tone(event.severity), &event.text);
    }
    for event in fetched.iter().flat_map(|timeline| timeline.events.iter().rev().take(MAX_EVENTS)) {
        write_event(out, app, event, None);
    }
    if out.height() == 0 {
        out.text(
            Tone::Faint,
            if fetched.is_some() { "Nothing has happened in the last day." } else { "Loading…" },
        );
    }
}

pub fn write_gaps(out: &mut PaneText, timeline: &Timeline) {
    for gap in timeline.gaps.iter().chain(&timeline.notes).take(MAX_GAPS) {
        out.text(Tone::Warning, format!("Incomplete: {gap}"));
    }
}

pub fn write_event(out: &mut PaneText, app: &App, event: &TimelineEvent, groups: Option<&Text>) {
    let groups = groups.map(|names| format!("{names}: ")).unwrap_or_default();
    let actor = event.actor.as_ref().map(|actor| format!(" (by {actor})")).unwrap_or_default();
    let time = Tone::Faint.span(app.format_time(event.at) + "  ");
    out.prefixed(time, tone(event.severity), format!("{groups}{}{actor}", event.summary));
}

/// Adds one line for each recent event, until the text is `height` lines tall.
pub fn write_latest(out: &mut PaneText, app: &App, row: &Row, height: u16) {
    let room = usize::from(height.saturating_sub(out.height() + u16::from(out.height() > 0)));
    for (index, event) in events(app, row).into_iter().take(room).enumerate() {
        if index == 0 {
            out.gap();
        }
        let time = Tone::Faint.span(app.format_time(event.at) + "  ");
        let text = tone(event.severity).span(truncate(&event.text, out.width.saturating_sub(time.width())));
        out.line(vec![time, text]);
    }
}
