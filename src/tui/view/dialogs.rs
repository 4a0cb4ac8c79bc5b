//! Draws prompts and pickers, and provides the layout that all dialogs share.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};
use unicode_width::UnicodeWidthStr;

use super::pane::{PaneText, pane, with_scroll_counts};
use super::spans::{Focus, field};
use crate::present::Tone;
use crate::text::{Text, truncate, truncate_middle};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::confirm_delay::ConfirmDelay;
use crate::tui::picker::{Picker, PickerChoice};
use crate::tui::theme::ToneStyle;

const MAX_WIDTH: u16 = 90;

/// A dialog's width. It takes the full width if only a thin strip of the page would show on each side.
pub fn dialog_width(bounds: Rect, max_width: u16) -> u16 {
    if bounds.width < max_width + 12 { bounds.width } else { max_width }
}

/// Dims the page and clears an area for a dialog. The top edge stays fixed when the content grows.
pub fn clear_dialog_area(bounds: Rect, width: u16, height: u16, buffer: &mut Buffer) -> Rect {
    let top_margin = if bounds.height > 30 && width < bounds.width { 2 } else { 0 };
    let area = Rect {
        x: bounds.x + (bounds.width - width) / 2,
        y: bounds.y + top_margin,
        width,
        height: height.min(bounds.height - top_margin),
    };
    buffer.set_style(bounds, Style::reset().dim());
    if area.width == bounds.width {
        Clear.render(bounds, buffer);
    }
    // A wide character that straddles the edge would cover the border.
    Clear.render(
        Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area }.intersection(bounds),
        buffer,
    );
    area
}

pub fn confirm_hints(app: &App, verb: &str) -> [Vec<Span<'static>>; 2] {
    [vec![Tone::Key.span("y"), Tone::Strong.span(format!(" {verb}"))], app.hint(KeyAction::Close, "close")]
}

pub fn delay_notice(delay: ConfirmDelay) -> Span<'static> {
    if delay.has_ignored_key {
        Tone::Warning.span("Key ignored. Wait a moment for the prompt…")
    } else {
        Tone::Faint.span("…")
    }
}

pub fn draw_quit_prompt(app: &App, delay: ConfirmDelay, bounds: Rect, buffer: &mut Buffer) {
    let width = dialog_width(bounds, MAX_WIDTH);
    let mut out = PaneText::within(Rect { width, ..bounds });
    out.field("running", Tone::Strong, [Text::list(app.runs.running().map(|run| &run.title), 4)]);
    out.text(Tone::Plain, "No further step will be sent. A rollout that the cloud drives continues; one that rolltop paces or queues stops. Run `rolltop resume` to finish the plan.");
    out.gap();
    if delay.has_elapsed() {
        out.parts(confirm_hints(app, "quit"), " · ")
    } else {
        out.line(delay_notice(delay))
    }
    let area = clear_dialog_area(bounds, width, out.height() + 2, buffer);
    out.draw_top(
        pane(Tone::Strong.span("Quit while a plan runs?")).border_style(Tone::Warning.style()),
        area,
        buffer,
    );
}

pub fn draw_picker(app: &App, picker: &Picker, bounds: Rect, buffer: &mut Buffer) {
    let width = dialog_width(bounds, MAX_WIDTH);
    let mut out = PaneText::within(Rect { width, ..bounds });
    out.line(field(&picker.query, "type to filter", out.width, Focus::Focused));
    let items = picker.matches();
    let window = picker.scroll.window_around(
        picker.cursor.unwrap_or(0),
        items.len(),
        usize::from(bounds.height.saturating_sub(7)),
    );
    if picker.cursor.is_none() && !items.is_empty() {
        out.text(Tone::Warning, "Nothing has that name. These mention it:");
    }
    let name_width =
        items.iter().map(|item| item.name.width()).max().unwrap_or(0).min(
            if items.iter().all(|item| item.detail.is_empty()) { out.width - 4 } else { out.width * 2 / 3 },
        );
    for (position, item) in items.iter().enumerate().skip(window.start).take(window.len()) {
        let (pointer, tone) =
            if Some(position) == picker.cursor { ("▸ ", Tone::Key) } else { ("  ", Tone::Plain) };
        let key = match item.choice {
            PickerChoice::KeyAction(action) => {
                format!("{:<7}", Text::list(app.config.keymap.keys(action).take(1), 1))
            }
            _ => String::new(),
        };
        // Commands begin alike, and differ at their ends.
        let shorten = if matches!(item.choice, PickerChoice::Copy(_)) { truncate_middle } else { truncate };
        let name = shorten(&item.name, name_width);
        let padding = " ".repeat(name_width + 2 - name.width());
        let detail = truncate(&item.detail, out.width.saturating_sub(name_width + 4 + key.width()));
        out.line(vec![
            tone.span(format!("{pointer}{name}{padding}")),
            Tone::Busy.span(key),
            Tone::Faint.span(detail),
        ]);
    }
    if items.is_empty() {
        out.text(Tone::Faint, "No matches.");
    }
    let area = clear_dialog_area(bounds, width, out.height() + 2, buffer);
    let block = pane(Tone::Strong.span(picker.title)).border_style(Tone::Busy.style());
    out.draw_top(with_scroll_counts(block, &window, items.len()), area, buffer);
}
