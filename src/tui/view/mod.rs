//! Drawing. It only reads the state, and builds only what is on the screen.

mod chart;
mod dialogs;
mod explain;
mod findings;
mod fleet;
mod footer;
mod group;
mod header;
mod help;
mod journal;
mod member_map;
mod members;
mod plan;
mod plan_form;
mod progress;
mod runs;
mod sheet;
mod sources;
mod table;
mod text;
mod wall;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::actions::Action;
use super::app::{App, Dialog, SMALLEST};
use super::page::Page;
use super::theme::Tone;
use crate::fleet::elapsed;

pub fn draw(app: &App, frame: &mut Frame<'_>) {
    let (area, buffer) = (frame.area(), frame.buffer_mut());
    if app.is_too_small() || area.width < SMALLEST.width || area.height < SMALLEST.height {
        let words = match app.is_asking_to_quit() {
            true => "A plan runs. y quits all the same.".into(),
            false => format!(
                "rolltop needs {}x{}. {} quits.",
                SMALLEST.width,
                SMALLEST.height,
                app.key(Action::Quit)
            ),
        };
        Paragraph::new(words).wrap(Wrap { trim: true }).render(area, buffer);
    } else {
        draw_screen(app, area, buffer);
    }
    app.setting.abilities.adapt(buffer);
}

fn draw_screen(app: &App, area: Rect, buffer: &mut Buffer) {
    let header = header::lines(app, area);
    let activity = runs::activity(app, area);
    let [top, body, bottom, footer] = area.layout(&Layout::vertical([
        Constraint::Length(u16::try_from(header.len()).unwrap_or_default()),
        Constraint::Fill(1),
        Constraint::Length(activity.as_ref().map_or(0, runs::Activity::height)),
        Constraint::Length(1),
    ]));
    Paragraph::new(header).render(top.inner(Margin::new(1, 0)), buffer);
    match app.page() {
        None => fleet::draw(app, body, buffer),
        Some(Page::Group(page)) => group::draw(app, page, body, buffer),
        Some(Page::Wall(cursor, scroll)) => wall::draw(app, cursor.as_ref(), scroll, body, buffer),
        Some(Page::Explain(explainer, scroll)) => explain::draw(app, explainer, scroll, body, buffer),
        Some(Page::Plans(scroll)) => runs::draw(app, scroll, body, buffer),
        Some(Page::Journal(excerpt, scroll)) => journal::draw(app, excerpt.as_ref(), scroll, body, buffer),
        Some(Page::Sources(scroll)) => sources::draw(app, scroll, body, buffer),
        Some(Page::Help(query, scroll)) => help::draw(app, query, scroll, body, buffer),
    }
    activity.into_iter().for_each(|activity| activity.draw(bottom, buffer));

    // A dialog may cover all but the line of sources, so that the account stays in sight.
    let stage = Rect { y: area.y + 2, height: area.height - 3, ..area };
    match &app.dialog {
        Some(Dialog::Plan(planner)) => plan::draw(app, planner, stage, buffer),
        Some(Dialog::Pick(picker)) => dialogs::draw_picker(app, picker, stage, buffer),
        Some(Dialog::Ask(query, latch)) => dialogs::draw_query(app, query, *latch, stage, buffer),
        Some(Dialog::Search) | None => {}
    }
    footer::line(app, footer.width.saturating_sub(2).into()).render(footer.inner(Margin::new(1, 0)), buffer);
    draw_notice(app, Rect { y: footer.y - 1, ..footer }.inner(Margin::new(2, 0)), buffer);
}

/// Over the bottom border, so that nothing moves and no key is hidden.
fn draw_notice(app: &App, area: Rect, buffer: &mut Buffer) {
    let (tone, words) = match &app.notice {
        _ if app.is_leaving() => (Tone::Wary, "Stopping: no further step will be sent…"),
        Some(notice) => (notice.tone, notice.text.as_str()),
        None => return,
    };
    let words = text::clip(words, area.width.saturating_sub(2).into());
    Span::styled(format!(" {words} "), Style::reset().patch(tone.style()).reversed()).render(area, buffer);
}

impl App {
    fn key(&self, action: Action) -> String {
        self.setting.keymap.label(action)
    }

    /// `X cancel`.
    fn hint(&self, action: Action, words: &str) -> Vec<Span<'static>> {
        vec![Tone::Key.paint(self.key(action)), format!(" {words}").into()]
    }

    /// The local time of day, and the date too unless it is within the last day.
    fn clock(&self, at: Timestamp) -> String {
        let is_recent = elapsed(at, self.now.wall).as_secs() < 20 * 3600;
        let local = at.to_zoned_datetime(self.setting.zone.clone());
        local.strftime(if is_recent { "%H:%M:%S" } else { "%b %d %H:%M" }).to_string()
    }
}

fn heading(words: impl ToString) -> Line<'static> {
    Tone::Strong.paint(words).into()
}
