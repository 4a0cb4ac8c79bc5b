//! Draws the console. Views only read the state, and lay out only what is visible.

mod blocks;
mod change;
mod chart;
mod deploy;
mod dialogs;
mod drains;
mod explain;
mod findings;
mod fleet;
mod footer;
mod group;
mod header;
mod help;
mod holder;
mod journal;
mod log;
mod member_detail;
mod member_map;
mod members;
mod pane;
mod plan;
mod plan_form;
mod plan_targets;
mod plans;
mod progress;
mod report;
mod runs;
mod sources;
mod spans;
mod summary;
mod table;
mod timeline;
mod wall;
mod waves;
mod why;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use self::spans::Focus;
use super::actions::KeyAction;
use super::app::{App, Dialog, MIN_TERMINAL_SIZE};
use super::page::Page;
use crate::fleet::elapsed;
use crate::present::Tone;
use crate::text::truncate;
use crate::tui::theme::ToneStyle;

pub fn draw(app: &App, frame: &mut Frame<'_>) {
    let (area, buffer) = (frame.area(), frame.buffer_mut());
    if app.is_too_small() || area.width < MIN_TERMINAL_SIZE.width || area.height < MIN_TERMINAL_SIZE.height {
        let text = if app.is_prompting_to_quit() {
            "A plan is running. Press y to quit.".into()
        } else {
            let quit = app.key(KeyAction::Quit);
            format!(
                "rolltop needs {}x{}. Press {quit} to quit.",
                MIN_TERMINAL_SIZE.width, MIN_TERMINAL_SIZE.height
            )
        };
        Paragraph::new(text).wrap(Wrap { trim: true }).render(area, buffer);
    } else {
        draw_screen(app, area, buffer);
    }
    app.config.terminal_caps.adapt(buffer);
}

fn draw_screen(app: &App, area: Rect, buffer: &mut Buffer) {
    let header = header::lines(app, area);
    let status = runs::status_pane(app, area);
    let [top, body, bottom, footer] = area.layout(&Layout::vertical([
        Constraint::Length(u16::try_from(header.len()).unwrap_or_default()),
        Constraint::Fill(1),
        Constraint::Length(status.as_ref().map_or(0, runs::StatusPane::height)),
        Constraint::Length(1),
    ]));
    Paragraph::new(header).render(top.inner(Margin::new(1, 0)), buffer);
    match app.page() {
        None => fleet::draw(app, body, buffer),
        Some(Page::Group(page)) => group::draw(app, page, body, buffer),
        Some(Page::Log(page)) => log::draw(app, page, body, buffer),
        Some(Page::Wall(cursor, scroll)) => wall::draw(app, cursor.as_ref(), scroll, body, buffer),
        Some(Page::Explain(explain, scroll)) => explain::draw(app, explain, scroll, body, buffer),
        Some(Page::Plans(page)) => plans::draw(app, page, body, buffer),
        Some(Page::Deploy(page)) => deploy::draw(app, page, body, buffer),
        Some(Page::Journal(plan, excerpt, scroll)) => {
            journal::draw(app, plan.as_ref(), excerpt.as_ref(), scroll, body, buffer)
        }
        Some(Page::Report(page)) => report::draw(app, page, body, buffer),
        Some(Page::Sources(scroll)) => sources::draw(app, scroll, body, buffer),
        Some(Page::Help(query, scroll)) => help::draw(app, query, scroll, body, buffer),
    }
    if let Some(status) = status {
        status.draw(bottom, buffer);
    }

    // A dialog never covers the line of sources, so that the account stays visible.
    let bounds = Rect { y: area.y + 2, height: area.height - 3, ..area };
    match &app.dialog {
        Some(Dialog::Plan(dialog)) => plan::draw(app, dialog, bounds, buffer),
        Some(Dialog::Pick(picker)) => dialogs::draw_picker(app, picker, bounds, buffer),
        Some(Dialog::Quit(delay)) => dialogs::draw_quit_prompt(app, *delay, bounds, buffer),
        Some(Dialog::Search) | None => {}
    }
    footer::line(app, footer.width.saturating_sub(2).into()).render(footer.inner(Margin::new(1, 0)), buffer);
    draw_notice(app, Rect { y: footer.y - 1, ..footer }.inner(Margin::new(2, 0)), buffer);
}

/// Draws the notice over the bottom border, so that the layout does not move and the footer stays visible.
fn draw_notice(app: &App, area: Rect, buffer: &mut Buffer) {
    let (tone, text) = match &app.notice {
        _ if app.is_closing() => (Tone::Warning, "Stopping: no further step will be sent…"),
        Some(notice) => (notice.tone, notice.text.as_str()),
        None => return,
    };
    let text = truncate(text, area.width.saturating_sub(2).into());
    Span::styled(format!(" {text} "), Style::reset().patch(tone.style()).reversed()).render(area, buffer);
}

impl App {
    fn key(&self, action: KeyAction) -> String {
        self.config.keymap.label(action)
    }

    /// A key and its label, such as `X cancel`.
    fn hint(&self, action: KeyAction, text: &str) -> Vec<Span<'static>> {
        vec![Tone::Key.span(self.key(action)), format!(" {text}").into()]
    }

    fn search_focus(&self) -> Focus {
        if matches!(self.dialog, Some(Dialog::Search)) { Focus::Focused } else { Focus::Unfocused }
    }

    /// The local time of day. An older time also gets its date.
    fn format_time(&self, at: Timestamp) -> String {
        let is_recent = elapsed(at, self.now.wall).as_secs() < 20 * 3600;
        let local = at.to_zoned_datetime(self.config.zone.clone());
        local.strftime(if is_recent { "%H:%M:%S" } else { "%b %d %H:%M" }).to_string()
    }
}

fn heading(text: impl ToString) -> Line<'static> {
    Tone::Strong.span(text).into()
}
