//! Draws a group's page: a summary at full width, and below it the instances or another tab.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Block;

use super::pane::{PaneText, pane};
use super::spans::{first_fitting, joined};
use super::{change, chart, drains, findings, members, progress, summary, timeline};
use crate::present::Tone;
use crate::text::Text;
use crate::tui::app::App;
use crate::tui::group_page::{GroupPage, Tab};
use crate::tui::report_page::ReportPage;
use crate::tui::theme::ToneStyle;

pub fn draw(app: &App, page: &GroupPage, area: Rect, buffer: &mut Buffer) {
    let row = &page.row;
    let mut out = PaneText::within(area);
    let title = if page.is_gone {
        out.text(Tone::Bad, "This group is no longer listed. This is its last known state.");
        Tone::Bad.bold(format!("{}  gone", row.group.name)).into()
    } else {
        progress::title(row)
    };
    summary::write(&mut out, app, row);
    let max_height = (area.height * 2 / 5).max(5);
    let mut evidence = PaneText::within(area);
    findings::write_evidence(&mut evidence, app, row);
    if out.height() + evidence.height() + 2 <= max_height {
        out.append(evidence);
    }
    let height = (out.height() + 2).min(max_height);
    let is_cut_off = out.height() + 2 > height;
    let [top, rest] = area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]));
    out.draw_top(summary::frame(title, row, area.width), top, buffer);

    let block = pane(tab_bar(page, area.width.saturating_sub(4).into()));
    match page.tab {
        Tab::Members => members::draw(app, page, block, rest, buffer),
        Tab::Timeline if chart::has_content(app, row) && rest.height >= 12 => {
            let [list, plot] = rest.layout(&Layout::vertical([Constraint::Fill(2), Constraint::Fill(1)]));
            draw_text(app, page, PaneText::within(list), block, list, buffer);
            chart::draw(app, row, pane(Tone::Strong.span("Updated")), plot, buffer);
        }
        tab => {
            let mut out = PaneText::within(rest);
            // What does not fit in the summary must be readable somewhere.
            if tab == Tab::Details && is_cut_off {
                summary::write(&mut out, app, row);
                out.gap();
            }
            draw_text(app, page, out, block, rest, buffer);
        }
    }
}

fn draw_text(
    app: &App,
    page: &GroupPage,
    mut out: PaneText,
    block: Block<'static>,
    area: Rect,
    buffer: &mut Buffer,
) {
    write_tab(&mut out, app, page);
    out.draw(block, page.scroll(), area, buffer);
}

fn write_tab(out: &mut PaneText, app: &App, page: &GroupPage) {
    let row = &page.row;
    match page.tab {
        Tab::Members => {}
        Tab::Details => {
            findings::write_details(out, app, row);
            let message = row.group.rollout.as_ref().and_then(|rollout| rollout.message.as_ref());
            let is_evidence = |text: &&Text| app.findings(row).iter().any(|it| it.evidence.contains(text));
            out.field("cloud", Tone::Plain, message.filter(|text| !is_evidence(text)));
            progress::write_facts(out, row);
            out.field("id", Tone::Plain, [&row.group.id]);
        }
        Tab::Drains => drains::write(out, &row.group),
        Tab::Timeline => {
            timeline::write(out, app, row, page.timeline.as_ref().and_then(ReportPage::timeline))
        }
        Tab::Change => match &page.diff {
            None => out.text(Tone::Faint, "Loading both versions…"),
            Some(Err(error)) => out.text(Tone::Bad, format!("Cannot compare the versions: {error}")),
            Some(Ok(diff)) => change::write(out, row, diff),
        },
    }
}

/// The count of marks is part of a name, so that it stays visible while another tab covers the list.
fn tab_bar(page: &GroupPage, width: usize) -> Line<'static> {
    let label = |tab: Tab| {
        let name = match (tab, page.members.mark_count()) {
            (Tab::Members, marks @ 1..) => format!("{tab}: {marks} marked"),
            _ => tab.to_string(),
        };
        vec![if tab == page.tab { Tone::Key.span(format!("[{name}]")) } else { Tone::Plain.span(name) }]
    };
    first_fitting(width, [joined(page.tabs().into_iter().map(label), "  "), label(page.tab).into()])
}
