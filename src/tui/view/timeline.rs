//! Lists what has happened to a group, newest first.

use super::pane::PaneText;
use crate::fleet::{EventLevel, GroupEvent, Row};
use crate::present::Tone;
use crate::text::truncate;
use crate::tui::app::App;
use crate::tui::theme::ToneStyle;

/// The cloud's events and those that this console recorded, newest first.
fn events<'a>(app: &'a App, row: &'a Row) -> Vec<&'a GroupEvent> {
    let seen = app.history.get(&row.key()).into_iter().flat_map(|series| &series.events);
    let mut events: Vec<_> = row.group.events.iter().chain(seen).collect();
    events.sort_by_key(|event| event.at);
    events.reverse();
    events
}

fn tone(event: &GroupEvent) -> Tone {
    if event.severity == EventLevel::Error { Tone::Bad } else { Tone::Plain }
}

pub fn write(out: &mut PaneText, app: &App, row: &Row) {
    for event in events(app, row) {
        out.prefixed(Tone::Faint.span(app.format_time(event.at) + "  "), tone(event), &event.text);
    }
    if out.height() == 0 {
        out.text(Tone::Faint, "The cloud reports no events, and this console has seen none.");
    }
}

/// Adds one line for each recent event, until the text is `height` lines tall.
pub fn write_latest(out: &mut PaneText, app: &App, row: &Row, height: u16) {
    let room = usize::from(height.saturating_sub(out.height() + u16::from(out.height() > 0)));
    for (index, event) in events(app, row).into_iter().take(room).enumerate() {
        if index == 0 {
            out.gap();
        }
        let time = Tone::Faint.span(app.format_time(event.at) + "  ");
        let text = tone(event).span(truncate(&event.text, out.width.saturating_sub(time.width())));
        out.line(vec![time, text]);
    }
}
