//! Draws the table of a group's instances, worst first, with its cursor, search and marks.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Table, Widget};
use unicode_width::UnicodeWidthStr;

use super::member_detail;
use super::member_map::legend;
use super::pane::{PaneText, pane, with_bottom_title, with_scroll_counts};
use super::spans::{Focus, field, joined};
use crate::fleet::{Health, Member, Row, elapsed, format_duration};
use crate::present::Tone;
use crate::text::{Text, or_unknown, truncate, truncate_middle};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::group_page::GroupPage;
use crate::tui::member_selection;
use crate::tui::member_status::MemberStatus;
use crate::tui::theme::ToneStyle;

/// The first column has the cursor, the mark and the status symbol.
const MARGIN_WIDTH: u16 = 3;
const TITLES: [&str; 7] = ["INSTANCE", "VERSION", "HEALTH", "ACTION", "AGE", "ZONE", "ERROR"];
/// In a narrower list, the age and the zone leave their room to any error.
const MIN_WIDTH_FOR_ALL_COLUMNS: u16 = 110;
const MIN_SIDE_BY_SIDE_WIDTH: u16 = 150;

fn cells(app: &App, member: &Member) -> [String; 7] {
    let blank = |text: &Option<Text>| text.as_ref().map(Text::to_string).unwrap_or_default();
    let health = or_unknown(if member.health == Health::Unknown { None } else { Some(member.health) });
    let action = match (&member.action, member.node.as_deref()) {
        (None, Some(node)) if node.draining => if node.cordoned { "cordoned" } else { "draining" }.into(),
        (None, _) if member.protected => "protected".into(),
        (action, _) => blank(action),
    };
    [
        member.name.to_string(),
        or_unknown(member.version.as_ref()),
        health,
        action,
        member.created_at.map(|at| format_duration(elapsed(at, app.now.wall))).unwrap_or_default(),
        blank(&member.zone),
        blank(&member.error),
    ]
}

/// Draws the list, and the selected instance beside or below it.
pub fn draw(app: &App, page: &GroupPage, block: Block<'static>, area: Rect, buffer: &mut Buffer) {
    let block = with_bottom_title(block, hints(app, page));
    let Some(member) = page.selected_member() else {
        return draw_table(app, &page.row, Some(page), block, area, buffer);
    };
    let needed = u16::try_from(page.row.group.members().len() + 3).unwrap_or(u16::MAX);
    let [list, detail] = if area.width >= MIN_SIDE_BY_SIDE_WIDTH && needed > area.height / 2 {
        area.layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Fill(1)]))
    } else {
        let min_detail = if area.height < 11 { 0 } else { (area.height / 3).max(5) };
        let list = if min_detail == 0 { area.height } else { needed.min(area.height - min_detail) };
        area.layout(&Layout::vertical([Constraint::Length(list), Constraint::Fill(1)]))
    };
    draw_table(app, &page.row, Some(page), block, list, buffer);
    let mut out = PaneText::within(detail);
    member_detail::write(&mut out, app, page, member, detail.height.saturating_sub(2));
    out.draw_top(pane(Tone::Strong.span(&member.name)), detail, buffer);
}

/// Draws the top of the table, with no cursor.
pub fn draw_preview(app: &App, row: &Row, block: Block<'static>, area: Rect, buffer: &mut Buffer) {
    draw_table(app, row, None, block, area, buffer);
}

fn draw_table(
    app: &App,
    row: &Row,
    page: Option<&GroupPage>,
    block: Block<'static>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let members =
        page.map_or_else(|| member_selection::sorted(&row.group), |page| page.members.shown(&row.group));
    if members.is_empty() {
        let mut out = PaneText::within(area);
        if row.group.members().is_empty() {
            out.parts(legend(row), "");
        } else {
            out.text(Tone::Plain, "No instance matches the search.");
        }
        return out.draw_top(block, area, buffer);
    }
    let inner = block.inner(area);
    let (total, height) = (members.len(), usize::from(inner.height.saturating_sub(1)));
    let window = match page {
        Some(page) => page.scroll().window_around(page.members.position(&members), total, height),
        None => 0..total.min(height),
    };
    let shown: Vec<_> = members
        .iter()
        .skip(window.start)
        .take(window.len())
        .map(|&member| (member, cells(app, member)))
        .collect();

    // Each column is as wide as its widest cell. A column with only empty cells is left out.
    let mut spare = usize::from(inner.width.saturating_sub(MARGIN_WIDTH + 1));
    let max_width = usize::from(inner.width) / 3;
    let has_error = members.iter().any(|member| member.error.is_some());
    let mut columns = Vec::new();
    for (index, title) in TITLES.into_iter().enumerate() {
        let content_width = shown
            .iter()
            .filter_map(|(_, cells)| cells.get(index))
            .map(|cell| cell.width())
            .max()
            .unwrap_or(0);
        let is_last = index + 1 == TITLES.len();
        let width =
            if is_last { spare } else { (content_width.max(title.len()).min(max_width) + 1).min(spare) };
        let gives_way =
            has_error && inner.width < MIN_WIDTH_FOR_ALL_COLUMNS && matches!(title, "AGE" | "ZONE");
        if content_width > 0 && width >= title.len() && !gives_way {
            columns.push((index, title, width));
            spare = spare.saturating_sub(width + 1);
        }
    }
    let selected = page.and_then(GroupPage::selected_member);
    let rows = shown.iter().map(|(member, cells)| {
        let status = MemberStatus::of(member);
        let tone = if member.is_failing() { Tone::Bad } else { Tone::Plain };
        let is_selected = selected.is_some_and(|selected| selected.id == member.id);
        let accent = if is_selected { Tone::Plain } else { Tone::Key };
        let margin = Line::from(vec![
            accent.span(if is_selected { '▸' } else { ' ' }),
            accent.span(if page.is_some_and(|page| page.members.is_marked(member)) { '•' } else { ' ' }),
            if is_selected { status.appearance().0.to_string().into() } else { status.symbol(row.freshness) },
        ]);
        let texts = columns.iter().filter_map(|&(index, _, width)| {
            let fit = if index == 0 { truncate_middle } else { truncate };
            Some(Line::from(fit(cells.get(index)?, width)))
        });
        let style = if is_selected { tone.style().bold().reversed() } else { tone.style() };
        widgets::Row::new(std::iter::once(margin).chain(texts)).style(style)
    });
    let widths = columns.iter().map(|(_, _, width)| u16::try_from(*width).unwrap_or_default());
    let titles = std::iter::once("").chain(columns.iter().map(|(_, title, _)| *title));
    Table::new(rows, std::iter::once(MARGIN_WIDTH).chain(widths).map(Constraint::Length))
        .header(widgets::Row::new(titles).style(Tone::Faint.style()))
        .block(with_scroll_counts(block, &window, total))
        .render(area, buffer);
}

/// The keys that act on the selected instance. They are on the frame, since the footer has no room for them.
fn hints(app: &App, page: &GroupPage) -> Line<'static> {
    let (query, group) = (&page.members.query, &page.row.group);
    let is_searching = app.search_focus() == Focus::Focused || !query.value().is_empty();
    let search = is_searching.then(|| {
        let count = format!(" {} of {}", page.members.shown(group).len(), group.members().len());
        [vec![Tone::Key.span("/")], field(query, "", 16, app.search_focus()), vec![count.into()]].concat()
    });
    let mut keys = vec![(KeyAction::Open, "boot log"), (KeyAction::Mark, "mark to roll")];
    if !is_searching && page.selected_member().is_some() {
        keys.extend([(KeyAction::Filter, "search"), (KeyAction::Copy, "copy name")]);
    }
    // While the search has the keyboard, these keys type into it or close it.
    let is_typing = app.search_focus() == Focus::Focused;
    let possible = keys.into_iter().filter(|(action, _)| !is_typing && app.is_possible(*action));
    let mut line =
        joined(search.into_iter().chain(possible.map(|(action, text)| app.hint(action, text))), "  ");
    if line.width() > 0 {
        line.spans.insert(0, " ".into());
        line.push_span(" ");
    }
    line
}
