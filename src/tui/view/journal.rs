//! Draws the journal page, newest entry first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::pane::{PaneText, pane, with_scroll_counts};
use super::spans::joined;
use crate::engine;
use crate::journal::{Event, JournalEntry, JournalTail, StepOutcome};
use crate::plan::{GateOutcome, PlanId};
use crate::present::Tone;
use crate::text::{Text, counted};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;

const MIN_WIDTH_FOR_PLAN_IDS: usize = 100;

pub fn draw(
    app: &App,
    plan: Option<&PlanId>,
    excerpt: Option<&engine::Result<JournalTail>>,
    scroll: &Scroll,
    area: Rect,
    buffer: &mut Buffer,
) {
    let mut out = PaneText::within(area);
    let mut title =
        vec![vec![Tone::Strong.span(plan.map_or("Journal".into(), |id| format!("Journal of plan {id}")))]];
    let (mut visible, mut total) = (0..0, 0);
    match excerpt {
        None => out.text(Tone::Faint, "Loading…"),
        Some(Err(error)) => {
            out.text(Tone::Bad, error);
            out.line(app.hint(KeyAction::Refresh, "retry"));
        }
        Some(Ok(JournalTail { entries, unreadable, .. })) => {
            if *unreadable > 0 {
                title.push(vec![Tone::Warning.span(format!("{} unreadable", counted(*unreadable, "line")))]);
            }
            if entries.is_empty() {
                out.text(
                    Tone::Plain,
                    "The journal is empty. Each confirmed plan is recorded here before it is sent.",
                );
            }
            // The page scrolls by entry, not by line, so that only the visible entries need wrapping.
            let (first, room) = (scroll.window(entries.len(), 1).start, area.height.saturating_sub(2));
            let mut shown = 0;
            for entry in entries.iter().rev().skip(first) {
                if out.height() >= room {
                    break;
                }
                write_entry(&mut out, app, entry, group_of(entry, entries));
                shown += 1;
            }
            scroll.set_page(shown);
            (visible, total) = (first..first + shown, entries.len());
        }
    }
    let block = with_scroll_counts(pane(joined(title, "  ")), &visible, total);
    out.fill(block.inner(area), 0, buffer);
    block.render(area, buffer);
}

/// The group that a step's entry is about. The entry has only its position in the plan.
fn group_of<'a>(entry: &JournalEntry, entries: &'a [JournalEntry]) -> Option<&'a Text> {
    let (Event::Sending { group_index: wanted, .. }
    | Event::Answered { group_index: wanted, .. }
    | Event::StepEnded { group_index: wanted, .. }) = &entry.event
    else {
        return None;
    };
    entries.iter().find_map(|other| match &other.event {
        Event::GroupStarted { group_index, title, .. }
            if group_index == wanted && other.plan == entry.plan =>
        {
            Some(title)
        }
        _ => None,
    })
}

fn write_entry(out: &mut PaneText, app: &App, entry: &JournalEntry, group: Option<&Text>) {
    let tone = match &entry.event {
        Event::Planned { .. } | Event::Resumed { .. } => Tone::Strong,
        Event::Sending { .. } => Tone::Busy,
        Event::StepEnded { outcome: StepOutcome::Failed | StepOutcome::Rejected, .. } => Tone::Bad,
        Event::GateEnded { outcome: GateOutcome::Failed, .. } => Tone::Bad,
        Event::GroupEnded { outcome, .. } | Event::Ended { outcome } => (*outcome).into(),
        _ => Tone::Plain,
    };
    let group = group.map(|title| format!("{title}: ")).unwrap_or_default();
    let plan = if out.width >= MIN_WIDTH_FOR_PLAN_IDS { format!("{}  ", entry.plan) } else { String::new() };
    let prefix =
        format!("{}  {plan}{}  {:<13} ", app.format_time(entry.at), entry.operator, entry.event.name());
    out.prefixed(Tone::Faint.span(prefix), tone, format!("{group}{}", entry.event.describe()));
}
