//! Draws a rollout's progress over time, from when this console first saw it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Sparkline, Widget};

use crate::fleet::{Row, elapsed};
use crate::present::Tone;
use crate::tui::app::App;
use crate::tui::theme::ToneStyle;

/// The sparkline's value for 100%.
const FULL: f64 = 1000.0;

/// A chart needs at least two points.
pub fn has_content(app: &App, row: &Row) -> bool {
    app.history.get(&row.key()).is_some_and(|series| series.samples.len() > 1)
}

pub fn draw(app: &App, row: &Row, block: Block<'static>, area: Rect, buffer: &mut Buffer) {
    let series = app.history.get(&row.key());
    let Some((series, &(from, _))) = series.and_then(|series| Some((series, series.samples.front()?))) else {
        return;
    };
    let [body, times] =
        block.inner(area).layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
    let [scale, plot] = body.layout(&Layout::horizontal([Constraint::Length(5), Constraint::Fill(1)]));
    block.render(area, buffer);

    // The chart ends at the last refresh, because nothing later is known.
    let until = series.ended_at.or(row.observed_at).unwrap_or(from);
    let span = elapsed(from, until);
    let heights = (1..=plot.width).map(|column| {
        let at = from.checked_add(span * u32::from(column) / u32::from(plot.width)).unwrap_or(until);
        (series.progress_at(at).unwrap_or_default() * FULL) as u64
    });
    Sparkline::default().data(heights).max(FULL as u64).style(Tone::from(row).style()).render(plot, buffer);

    let faint = |text: String| Line::from(Tone::Faint.span(text));
    for (label, line) in [("  0%", scale.rows().next_back()), ("100%", scale.rows().next())] {
        if let Some(line) = line {
            faint(label.into()).render(line, buffer);
        }
    }
    let times = Rect { x: plot.x, width: plot.width, ..times };
    faint(app.format_time(from)).render(times, buffer);
    faint(app.format_time(until)).right_aligned().render(times, buffer);
}
