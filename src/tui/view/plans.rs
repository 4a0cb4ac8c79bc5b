//! Draws the list of plans, a line for each, above the selected one.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::pane::{PaneText, pane, with_scroll_counts};
use super::{deploy, holder};
use crate::fleet::ago;
use crate::present::Tone;
use crate::text::{Text, truncate};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::plan_list::{PlanEntry, PlansPage};
use crate::tui::theme::ToneStyle;

pub fn draw(app: &App, page: &PlansPage, area: Rect, buffer: &mut Buffer) {
    let (entries, changes) = (app.plan_entries(), temporary_changes(app, area));
    let rows = u16::try_from(entries.len()).unwrap_or(u16::MAX).clamp(1, (area.height / 4).max(1));
    let changes_height =
        if changes.height() > 0 { (changes.height() + 2).min(area.height / 4).max(3) } else { 0 };
    let [list, middle, bottom] = area.layout(&Layout::vertical([
        Constraint::Length(rows + 2),
        Constraint::Fill(1),
        Constraint::Length(changes_height),
    ]));
    let block = pane(Tone::Strong.span("Plans"));
    let (inner, mut out) = (block.inner(list), PaneText::within(list));
    let cursor = entries.iter().position(|entry| Some(entry.id) == page.cursor.as_ref()).unwrap_or(0);
    let window = page.scroll.window_around(cursor, entries.len(), rows.into());
    let shown = entries.get(window.clone()).unwrap_or_default();
    let badges = shown.iter().map(|entry| deploy::badge(*entry).width()).max().unwrap_or(0);
    for (position, entry) in window.clone().zip(shown) {
        out.line(line(app, *entry, position == cursor, badges, out.width));
    }
    if entries.is_empty() {
        out.text(
            Tone::Plain,
            format!("No plan has run yet. {} deploys the marked groups.", app.key(KeyAction::Deploy)),
        );
    }
    out.draw_top(with_scroll_counts(block, &window, entries.len()), list, buffer);
    if let Some((entry, line)) = entries.get(cursor).zip(inner.rows().nth(cursor - window.start)) {
        buffer.set_style(line, Style::reset().bold().reversed());
        deploy::draw_plan(app, *entry, None, middle, buffer);
    }
    changes.draw_top(pane(Tone::Strong.span("Temporary changes")), bottom, buffer);
}

fn line(app: &App, entry: PlanEntry<'_>, is_selected: bool, badges: usize, width: usize) -> Line<'static> {
    let badge = deploy::badge(entry);
    let began_at = entry.status.map(|plan| plan.began_at).or(entry.run.map(|run| run.started_at));
    let facts = [
        entry.status.filter(|plan| !plan.state.has_ended()).and_then(holder::position),
        entry.status.map(holder::operator),
        began_at.map(|at| ago(at, app.now.wall)),
    ];
    let facts = Text::list(facts.into_iter().flatten(), usize::MAX);
    let room = width.saturating_sub(badges + 4);
    let facts = truncate(&facts, room / 2);
    let title = truncate(entry.title, room.saturating_sub(facts.width() + 2));
    Line::from(vec![
        Tone::Key.span(if is_selected { "▸ " } else { "  " }),
        badge.clone(),
        " ".repeat(badges + 2 - badge.width()).into(),
        format!("{title}{}", " ".repeat(room.saturating_sub(title.width() + facts.width()))).into(),
        Tone::Faint.span(facts),
    ])
}

fn temporary_changes(app: &App, area: Rect) -> PaneText {
    let mut out = PaneText::within(area);
    for pending in &app.fleet.outstanding.pending_restores {
        let change = &pending.change;
        let text =
            format!("{}: {} is {} (was {})", change.group_name, change.setting, change.now, change.was);
        out.prefixed(Tone::Faint.span(format!("{}  ", pending.plan)), Tone::Warning, text);
    }
    out
}
