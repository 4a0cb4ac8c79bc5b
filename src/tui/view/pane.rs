//! Panes: their frames, and a buffer of wrapped lines to draw in them.

use std::fmt::Display;
use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Widget};

use crate::present::{Styled, Tone};
use crate::text::{truncate, wrap};
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;

pub const LABEL_WIDTH: usize = 9;
/// The columns that a pane's borders and padding take.
const FRAME_WIDTH: u16 = 4;

/// The lines of one pane, wrapped to its width.
pub struct PaneText {
    pub width: usize,
    lines: Vec<Line<'static>>,
}

/// The frame that every pane has.
pub fn pane(title: impl Into<Line<'static>>) -> Block<'static> {
    let mut title = title.into();
    title.spans.insert(0, " ".into());
    title.spans.push(" ".into());
    title.style = title.style.not_dim();
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(Tone::Faint.style());
    block.padding(Padding::horizontal(1)).title(title)
}

/// Gives a frame a thick border, so that the focus is visible without colour.
pub fn focused(block: Block<'static>) -> Block<'static> {
    block.border_type(BorderType::Thick).border_style(Tone::Busy.style())
}

/// Shows on the frame how many items are above and below the window.
pub fn with_scroll_counts(block: Block<'static>, window: &Range<usize>, length: usize) -> Block<'static> {
    let hidden =
        [('↑', window.start), ('↓', length - window.end)].into_iter().filter(|(_, count)| *count > 0);
    let text: String = hidden.map(|(arrow, count)| format!(" {arrow} {count} more ")).collect();
    with_bottom_title(block, Line::from(text).right_aligned())
}

/// Writes on the bottom border. The text keeps its own style, where it would otherwise take the border's.
pub fn with_bottom_title(block: Block<'static>, title: impl Into<Line<'static>>) -> Block<'static> {
    block.title_bottom(title.into().style(Style::new().fg(Color::Reset).not_dim()))
}

impl PaneText {
    /// Creates an empty buffer for a [`pane`] that fills `area`.
    pub fn within(area: Rect) -> Self {
        Self { width: area.width.saturating_sub(FRAME_WIDTH).into(), lines: Vec::new() }
    }

    pub fn height(&self) -> u16 {
        u16::try_from(self.lines.len()).unwrap_or(u16::MAX)
    }

    pub fn line(&mut self, line: impl Into<Line<'static>>) {
        self.lines.push(line.into());
    }

    /// Adds an empty line, unless it would be the first line or follow another empty one.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.line("");
        }
    }

    pub fn text(&mut self, tone: Tone, text: impl Display) {
        self.prefixed(Span::default(), tone, text);
    }

    /// Adds wrapped text to a pane that cannot scroll. What needs more than `max_lines` ends in `…`.
    pub fn text_within(&mut self, tone: Tone, text: &str, max_lines: usize) {
        let mut lines = wrap(text, self.width);
        let rest = lines.split_off(max_lines.saturating_sub(1).min(lines.len())).join(" ");
        lines.extend((!rest.is_empty()).then(|| truncate(&rest, self.width)));
        self.lines.extend(lines.into_iter().map(|line| tone.span(line).into()));
    }

    /// Adds wrapped text after `prefix`. Later lines are indented by the prefix's width.
    pub fn prefixed(&mut self, prefix: Span<'static>, tone: Tone, text: impl Display) {
        let indent = Span::raw(" ".repeat(prefix.width()));
        let lines = wrap(&text.to_string(), self.width.saturating_sub(indent.width()));
        let prefixes = std::iter::once(prefix).chain(std::iter::repeat(indent));
        self.lines
            .extend(prefixes.zip(lines).map(|(prefix, line)| Line::from(vec![prefix, tone.span(line)])));
    }

    /// Like [`Self::prefixed`], for a paragraph whose parts have tones of their own.
    pub fn styled(&mut self, mut prefix: Span<'static>, parts: &[Styled]) {
        let indent = Span::raw(" ".repeat(prefix.width()));
        let text: String = parts.iter().map(|part| part.text.as_str()).collect();
        let mut end = 0;
        for wrapped in wrap(&text, self.width.saturating_sub(indent.width())) {
            // Wrapping drops the spaces at a break, so each line has to be found in the text again.
            let start = end + text.get(end..).and_then(|rest| rest.find(&wrapped)).unwrap_or(0);
            end = start + wrapped.len();
            let (mut line, mut offset) = (Line::from(std::mem::replace(&mut prefix, indent.clone())), 0);
            for part in parts {
                let within = start.saturating_sub(offset)..end.saturating_sub(offset).min(part.text.len());
                line.extend(part.text.get(within).map(|piece| part.tone.span(piece)));
                offset += part.text.len();
            }
            self.line(line);
        }
    }

    /// Adds one paragraph for each value, with the label beside the first. With no values, it adds nothing.
    pub fn field(&mut self, label: &str, tone: Tone, values: impl IntoIterator<Item = impl Display>) {
        for (index, value) in values.into_iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            self.prefixed(Tone::Faint.span(format!("{label:<0$} ", LABEL_WIDTH - 1)), tone, value);
        }
    }

    /// Adds as many parts to each line as fit. Only a part that is wider than the pane is broken.
    pub fn parts(&mut self, parts: impl IntoIterator<Item = Vec<Span<'static>>>, gap: &str) {
        let mut line = Line::default();
        for part in parts {
            let width: usize = part.iter().map(Span::width).sum();
            if width > self.width {
                if line.width() > 0 {
                    self.line(std::mem::take(&mut line));
                }
                let style = part.last().map(|span| span.style).unwrap_or_default();
                let text: String = part.iter().map(|span| &*span.content).collect();
                self.lines.extend(wrap(&text, self.width).into_iter().map(|line| Line::styled(line, style)));
                continue;
            }
            if line.width() > 0 && line.width() + gap.chars().count() + width > self.width {
                self.line(std::mem::take(&mut line));
            }
            if line.width() > 0 {
                line.push_span(Tone::Faint.span(gap));
            }
            line.spans.extend(part);
        }
        if line.width() > 0 {
            self.line(line);
        }
    }

    pub fn append(&mut self, other: Self) {
        self.lines.extend(other.lines);
    }

    /// Joins two buffers side by side.
    pub fn beside(mut self, right: Self) -> Self {
        self.lines.resize(self.lines.len().max(right.lines.len()), Line::default());
        for (line, right) in self.lines.iter_mut().zip(right.lines) {
            line.push_span(" ".repeat((self.width + 2).saturating_sub(line.width())));
            line.spans.extend(right.spans);
        }
        self
    }

    pub fn draw(mut self, block: Block<'static>, scroll: &Scroll, area: Rect, buffer: &mut Buffer) {
        self.lines.pop_if(|line| line.width() == 0);
        let inner = block.inner(area);
        let window = scroll.window(self.lines.len(), inner.height.into());
        with_scroll_counts(block, &window, self.lines.len()).render(area, buffer);
        self.fill(inner, window.start, buffer);
    }

    /// Draws the lines from `first` onwards, with no frame.
    pub fn fill(self, area: Rect, first: usize, buffer: &mut Buffer) {
        for (line, row) in self.lines.iter().skip(first).zip(area.rows()) {
            line.render(row, buffer);
        }
    }

    /// Draws as many lines as fit, from the top.
    pub fn draw_top(self, block: Block<'static>, area: Rect, buffer: &mut Buffer) {
        self.draw(block, &Scroll::default(), area, buffer);
    }
}

#[cfg(test)]
mod tests {
    use ratatui::style::Modifier;

    use super::*;

    #[test]
    fn text_that_is_cut_short_says_so() {
        let lines = |max_lines| -> Vec<_> {
            let mut out = PaneText { width: 10, lines: Vec::new() };
            out.text_within(Tone::Plain, "evicted within 15 minutes", max_lines);
            out.lines.iter().map(Line::to_string).collect()
        };
        assert_eq!(lines(2), ["evicted", "within 15…"]);
        assert_eq!(lines(4), ["evicted", "within 15", "minutes"]);
    }

    #[test]
    fn a_bottom_title_does_not_take_the_style_of_its_border() {
        for block in [pane(""), focused(pane(""))] {
            let mut buffer = Buffer::empty(Rect::new(0, 0, 10, 2));
            let title = Line::from(vec!["a".into(), Tone::Bad.span("b")]);
            with_bottom_title(block, title).render(buffer.area, &mut buffer);
            let styles = [1, 2].map(|x| (buffer[(x, 1)].fg, buffer[(x, 1)].modifier));
            assert_eq!(styles, [(Color::Reset, Modifier::empty()), (Color::Red, Modifier::empty())]);
        }
    }
}
