//! Draws a timeline, the handover note, or the checks of `doctor`.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::pane::{PaneText, pane, with_scroll_counts};
use super::timeline;
use crate::present::markdown::Paragraph;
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
        Some(Ok(Report::Markdown { paragraphs, .. })) => {
            write_window(&mut out, paragraphs.len(), &|out, index| {
                if let Some(paragraph) = paragraphs.get(index) {
                    write_paragraph(out, paragraph);
                }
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

fn write_paragraph(out: &mut PaneText, paragraph: &Paragraph) {
    let bullet = paragraph.depth.checked_sub(1).map(|outer| format!("{}- ", "  ".repeat(outer)));
    out.styled(Tone::Faint.span(bullet.unwrap_or_default()), &paragraph.parts);
}
