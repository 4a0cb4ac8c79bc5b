//! Draws the first page: the fleet table, with the selected group below it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Padding};

use super::pane::{PaneText, pane, with_bottom_title};
use super::spans::{field, joined};
use super::{findings, members, progress, summary, table, timeline};
use crate::fleet::Row;
use crate::present::Tone;
use crate::tui::actions::KeyAction;
use crate::tui::app::{App, Dialog};
use crate::tui::theme::ToneStyle;

const MIN_TWO_PANE_WIDTH: u16 = 130;
/// The lines that the selected group keeps, however many groups there are.
const DETAIL_HEIGHTS: std::ops::RangeInclusive<u16> = 9..=14;
/// The lines that the table's borders and header take.
const TABLE_FRAME_HEIGHT: usize = 3;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let banner = demo_banner(app, area);
    let [banner_area, area] = area.layout(&Layout::vertical([
        Constraint::Length(banner.as_ref().map_or(0, |banner| banner.height() + 2)),
        Constraint::Fill(1),
    ]));
    if let Some(banner) = banner {
        banner.draw_top(pane(Tone::Busy.bold("Demo")), banner_area, buffer);
    }

    let Some(row) = app.table.selected() else {
        return empty_message(app, area).draw_top(table_block(app), area, buffer);
    };
    // The height depends on all rows, not the visible ones, so that the layout does not jump while filtering.
    let needed = u16::try_from(app.table.all().len() + TABLE_FRAME_HEIGHT).unwrap_or(u16::MAX);
    let min_detail_height =
        (area.height / 3).clamp(*DETAIL_HEIGHTS.start(), *DETAIL_HEIGHTS.end()).min(area.height / 2);
    let [top, bottom] = area.layout(&Layout::vertical([
        Constraint::Length(needed.min(area.height - min_detail_height)),
        Constraint::Fill(1),
    ]));
    table::draw(app, table_block(app).padding(Padding::right(1)), top, buffer);
    draw_selected(app, row, bottom, buffer);
}

/// The demo scenario's description. It is hidden once a plan has run, or if it would crowd out the table.
fn demo_banner(app: &App, area: Rect) -> Option<PaneText> {
    let demo = app.config.demo.as_ref()?;
    if !app.runs.all().is_empty() {
        return None;
    }
    let mut out = PaneText::within(area);
    let is_incident = demo.error.is_some() || app.table.all().len() < usize::from(area.height / 2);
    if is_incident && !demo.description.is_empty() {
        out.field("incident", Tone::Plain, [&demo.description]);
    }
    if !demo.suggestion.is_empty() {
        out.field("try", Tone::Strong, [&demo.suggestion]);
    }
    let room = if is_incident { area.height / 2 } else { area.height / 12 };
    if (1..room).contains(&out.height()) { Some(out) } else { None }
}

fn table_block(app: &App) -> Block<'static> {
    let table = &app.table;
    let is_typing = matches!(app.dialog, Some(Dialog::Search));
    let mut parts = vec![vec![Tone::Strong.span("Groups")]];
    parts.extend(table.selection.as_ref().map(|flags| vec![Tone::Warning.span(flags.clone())]));
    if is_typing || !table.filter.value().is_empty() {
        let width = table.filter.value().chars().count().max(if is_typing { 24 } else { 0 }).min(40);
        let typed =
            field(&table.filter, "name, !name, phase:…", width + usize::from(is_typing), app.search_focus());
        parts.push([vec![Tone::Key.span("/")], typed].concat());
    }
    if table.problems_only {
        parts.push(vec![Tone::Warning.span("problems only")]);
    }
    if table.marked_only {
        parts.push(vec![Tone::Warning.span("marked only")]);
    }
    if table.is_filtered() {
        parts.push(vec![format!("{} of {}", table.shown_count(), table.all().len()).into()]);
    }
    if table.mark_count() > 0 {
        let hidden = match table.hidden_marks() {
            0 => String::new(),
            count => format!(", {count} hidden"),
        };
        parts.push(vec![Tone::Key.span(format!("• {} marked{hidden}", table.mark_count()))]);
    }
    let problem = table.filter_error.as_ref().map(|problem| Tone::Bad.bold(format!(" {problem} ")));
    let note = table.filter_note.as_ref().map(|note| Tone::Warning.span(format!(" {note} ")));
    with_bottom_title(pane(joined(parts, "  ")), Line::from_iter(problem.or(note)))
}

fn empty_message(app: &App, area: Rect) -> PaneText {
    let sources = &app.fleet.sources;
    let mut out = PaneText::within(area);
    let (text, action, purpose) = if app.table.problems_only
        && app.table.filter.value().is_empty()
        && !app.table.all().is_empty()
    {
        ("No listed group has a problem.", KeyAction::Back, "show all")
    } else if !app.table.all().is_empty() {
        ("No group matches the filter.", KeyAction::Back, "clear the filter")
    } else if sources.iter().any(|source| source.loading) {
        ("Loading groups. Rows appear as each source answers.", KeyAction::Sources, "show sources")
    } else if sources.iter().any(|source| !source.errors.is_empty()) {
        (
            "No group could be listed. rolltop keeps retrying. Run `rolltop doctor` to check each source.",
            KeyAction::Sources,
            "show errors",
        )
    } else {
        (
            "These sources contain no groups. Check their accounts and scope with `rolltop doctor`.",
            KeyAction::Sources,
            "show sources",
        )
    };
    out.text(Tone::Plain, text);
    out.line(app.hint(action, purpose));
    out
}

/// Below the summary come the details, the settings and the latest events, as far as they fit.
fn draw_selected(app: &App, row: &Row, area: Rect, buffer: &mut Buffer) {
    let has_two_panes = area.width >= MIN_TWO_PANE_WIDTH;
    let right_share = if has_two_panes { 2 } else { 0 };
    let [left, right] =
        area.layout(&Layout::horizontal([Constraint::Fill(3), Constraint::Fill(right_share)]));
    let room = area.height.saturating_sub(2);
    let mut out = PaneText::within(left);
    summary::write(&mut out, app, row);
    let mut details = PaneText::within(left);
    findings::write_details(&mut details, app, row);
    if out.height() + details.height() <= room {
        out.gap();
        out.append(details);
    } else {
        findings::write_evidence(&mut out, app, row);
    }
    let mut facts = PaneText::within(left);
    progress::write_facts(&mut facts, row);
    if out.height() + facts.height() < room {
        out.gap();
        out.append(facts);
    }
    if !has_two_panes {
        timeline::write_latest(&mut out, app, row, room);
    }
    out.draw_top(summary::frame(progress::title(row), row, left.width), left, buffer);
    if has_two_panes {
        draw_members_and_events(app, row, right, buffer);
    }
}

fn draw_members_and_events(app: &App, row: &Row, area: Rect, buffer: &mut Buffer) {
    let mut events = PaneText::within(area);
    let members = u16::try_from(row.group.members().len() + TABLE_FRAME_HEIGHT).unwrap_or(u16::MAX);
    let room = area.height.saturating_sub(members).max(area.height / 3);
    timeline::write_latest(&mut events, app, row, room.saturating_sub(2));
    let height = if events.height() > 0 { events.height() + 2 } else { 0 };
    let [top, bottom] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]));
    members::draw_preview(app, row, pane(Tone::Strong.span("Instances")), top, buffer);
    events.draw_top(pane(Tone::Strong.span("Latest events")), bottom, buffer);
}
