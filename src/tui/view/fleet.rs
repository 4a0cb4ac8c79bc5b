//! The first page: the table, and beneath it the selected group.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Padding};

use super::findings::{self, Depth};
use super::sheet::{Sheet, pane};
use super::text::{field, joined};
use super::{group, members, progress, table};
use crate::fleet::Row;
use crate::tui::actions::Action;
use crate::tui::app::{App, Dialog};
use crate::tui::scroll::Scroll;
use crate::tui::theme::Tone;

const WIDTH_FOR_TWO_PANES: u16 = 110;
const WIDTH_FOR_THREE_PANES: u16 = 200;
const LEAST_EVENTS: u16 = 3;
/// Borders and the line of titles.
const TABLE_FRAME: usize = 3;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let story = practice(app, area);
    let [story_area, area] = area.layout(&Layout::vertical([
        Constraint::Length(story.as_ref().map_or(0, |story| story.height() + 2)),
        Constraint::Fill(1),
    ]));
    story.into_iter().for_each(|story| story.draw_top(pane(Tone::Busy.loud("Practice")), story_area, buffer));

    let Some(row) = app.roster.selected() else {
        return nothing_shown(app, area).draw_top(frame(app), area, buffer);
    };
    // Sized by all the rows, so that nothing jumps while a filter is typed.
    let needed = u16::try_from(app.roster.all().len() + TABLE_FRAME).unwrap_or(u16::MAX);
    let least_detail = (area.height * 2 / 5).min(area.height / 3 + 2);
    let [top, bottom] = area.layout(&Layout::vertical([
        Constraint::Length(needed.min(area.height - least_detail)),
        Constraint::Fill(1),
    ]));
    table::draw(app, frame(app).padding(Padding::right(1)), top, buffer);
    draw_selected(app, row, bottom, buffer);
}

/// It gives way once the rehearsal has begun, and where it would crowd the fleet out.
fn practice(app: &App, area: Rect) -> Option<Sheet> {
    let practice = app.setting.practice.as_ref().filter(|_| app.runs.all().is_empty())?;
    let mut sheet = Sheet::within(area);
    let is_incident = practice.error.is_some() || app.roster.all().len() < usize::from(area.height / 2);
    sheet.field(
        "incident",
        Tone::Plain,
        Some(&practice.story).filter(|story| is_incident && !story.is_empty()),
    );
    sheet.field("try", Tone::Strong, Some(&practice.suggestion).filter(|words| !words.is_empty()));
    let room = if is_incident { area.height / 2 } else { area.height / 12 };
    (1..room).contains(&sheet.height()).then_some(sheet)
}

fn frame(app: &App) -> Block<'static> {
    let roster = &app.roster;
    let is_typing = matches!(app.dialog, Some(Dialog::Search));
    let mut parts = vec![vec![Tone::Strong.paint("Groups")]];
    if is_typing || !roster.filter.value().is_empty() {
        let width = roster.filter.value().chars().count().max(if is_typing { 24 } else { 0 }).min(40);
        let typed = field(&roster.filter, "name, !name, phase:…", width + usize::from(is_typing), is_typing);
        parts.push([vec![Tone::Key.paint("/")], typed].concat());
    }
    parts.extend(roster.trouble_only.then(|| vec![Tone::Wary.paint("trouble only")]));
    parts.extend(
        roster
            .is_narrowed()
            .then(|| vec![format!("{} of {}", roster.shown_count(), roster.all().len()).into()]),
    );
    if roster.mark_count() > 0 {
        let hidden =
            Some(roster.hidden_marks()).filter(|count| *count > 0).map(|count| format!(", {count} hidden"));
        parts.push(vec![Tone::Key.paint(format!(
            "• {} marked{}",
            roster.mark_count(),
            hidden.unwrap_or_default()
        ))]);
    }
    let problem = roster.filter_problem.as_ref().map(|problem| Tone::Bad.loud(format!(" {problem} ")));
    pane(joined(parts, "  ")).title_bottom(Line::from_iter(problem))
}

fn nothing_shown(app: &App, area: Rect) -> Sheet {
    let sources = &app.fleet.sources;
    let mut sheet = Sheet::within(area);
    let (words, action, purpose) =
        if app.roster.trouble_only && app.roster.filter.value().is_empty() && !app.roster.all().is_empty() {
            ("No group that is listed is in trouble.", Action::Back, "shows them all")
        } else if !app.roster.all().is_empty() {
            ("No group fits the filter.", Action::Back, "clears it")
        } else if sources.iter().any(|source| source.loading) {
            (
                "Asking each source for its groups; rows appear as they answer.",
                Action::Sources,
                "shows the sources",
            )
        } else if sources.iter().any(|source| !source.errors.is_empty()) {
            (
                "No group could be listed. rolltop keeps trying; `rolltop doctor` checks each source.",
                Action::Sources,
                "shows why",
            )
        } else {
            (
                "These sources hold no groups. Check their accounts and scope with `rolltop doctor`.",
                Action::Sources,
                "shows them",
            )
        };
    sheet.text(Tone::Plain, words);
    sheet.line(app.hint(action, purpose));
    sheet
}

fn draw_selected(app: &App, row: &Row, area: Rect, buffer: &mut Buffer) {
    let title = pane(progress::title(row));
    if area.width < WIDTH_FOR_TWO_PANES {
        let mut sheet = Sheet::within(area);
        progress::write_brief(&mut sheet, app, row);
        findings::write_for_row(&mut sheet, app, row, Depth::Brief);
        return sheet.draw_top(title, area, buffer);
    }
    let has_third = area.width >= WIDTH_FOR_THREE_PANES;
    let [left, middle, right] = area.layout(&Layout::horizontal([
        Constraint::Fill(1),
        Constraint::Fill(has_third.into()),
        Constraint::Fill(1),
    ]));
    let mut sheet = Sheet::within(left);
    progress::write(&mut sheet, app, row);
    if has_third {
        members::draw(row, pane(Tone::Strong.paint("Members")), &Scroll::default(), middle, buffer);
    }
    let mut facts = Sheet::within(left);
    progress::write_facts(&mut facts, app, row);
    // The latest events matter more than settings, so the settings show only if a few events do too.
    let room = left.height.saturating_sub(2);
    let for_events = room.saturating_sub(facts.height() + 1).max(sheet.height() + LEAST_EVENTS + 1);
    group::write_latest_events(&mut sheet, app, row, for_events.min(room));
    if sheet.height() + facts.height() < room {
        progress::write_facts(&mut sheet, app, row);
    }
    sheet.draw_top(title, left, buffer);
    let mut sheet = Sheet::within(right);
    findings::write_for_row(&mut sheet, app, row, Depth::Full);
    sheet.draw_top(pane(Tone::Strong.paint("Why")), right, buffer);
}
