//! Draws a timeline, the handover note, or the checks of `doctor`.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::pane::{PaneText, pane, with_scroll_counts};
use super::timeline;
use crate::present::{self, Tone};
use crate::tui::app::App;
use crate::tui::report_page::{Report, ReportPage, ReportRequest, describe_period};
use crate::tui::theme::ToneStyle;

pub fn draw(app: &App, page: &ReportPage, area: Rect, buffer: &mut Buffer) {
    let title = match &page.request {
        ReportRequest::Timeline(_) | ReportRequest::GroupTimeline(_) => "Timeline",
        ReportRequest::Handover(_) => "Handover",
        ReportRequest::Doctor => "Doctor",
    };
    let title = page.period().map_or(title.into(), |period| format!("{title}, {}", describe_period(period)));
    let (block, mut out) = (pane(Tone::Strong.span(title)), PaneText::within(area));
    let room = area.height.saturating_sub(2);
    // A long report scrolls by item, so that only the visible ones need wrapping.
    let mut write_window = |out: &mut PaneText, total: usize, write: &dyn Fn(&mut PaneText, usize)| {
        let first = page.scroll.window(total, 1).start;
        let mut end = first;
        while end < total && out.height() < room {
            write(out, end);
            end += 1;
        }
        page.scroll.set_page(end - first);
        with_scroll_counts(block.clone(), &(first..end), total).render(area, buffer);
    };
    match &page.report {
        Some(Ok(Report::Markdown(note))) => {
            let lines: Vec<_> = note.lines().collect();
            write_window(&mut out, lines.len(), &|out, index| {
                write_markdown(out, lines.get(index).unwrap_or(&""))
            });
        }
        Some(Ok(Report::Timeline(found))) => {
            timeline::write_gaps(&mut out, found);
            let lines: Vec<_> = present::timeline::lines(found).collect();
            if lines.is_empty() {
                out.text(Tone::Plain, format!("No event was found since {}.", app.format_time(found.since)));
            }
            write_window(&mut out, lines.len(), &|out, index| {
                if let Some(line) = lines.iter().nth_back(index) {
                    timeline::write_event(out, app, line.event, Some(&line.groups));
                }
            });
        }
        other => {
            match other {
                Some(Ok(Report::Blocks(blocks))) => out.blocks(app, blocks.clone()),
                Some(Err(error)) => out.text(Tone::Bad, error),
                _ => out.text(Tone::Faint, "Loading…"),
            }
            return out.draw(block, &page.scroll, area, buffer);
        }
    }
    out.fill(block.inner(area), 0, buffer);
}

/// Shows the source, which is what gets copied.
fn write_markdown(out: &mut PaneText, line: &str) {
    let text = line.trim_start();
    let indent = " ".repeat(line.len() - text.len());
    match text.strip_prefix("- ") {
        Some(item) => out.prefixed(format!("{indent}- ").into(), Tone::Plain, item),
        None => out.text(if text.starts_with('#') { Tone::Strong } else { Tone::Plain }, text),
    }
}
