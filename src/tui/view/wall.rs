//! Draws the wall, which has a live pane for each rollout.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Widget};

use super::pane::{PaneText, focused, pane, with_bottom_title};
use super::spans::Focus;
use super::{chart, findings, member_map, progress};
use crate::fleet::{Freshness, RowKey, ago};
use crate::present::Tone;
use crate::present::row::unverified;
use crate::text::{counted, truncate};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::progress_series::{ProgressSeries, RolloutResult};
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;

const MIN_PANE_WIDTH: u16 = 39;
const MIN_PANE_HEIGHT: u16 = 6;
const MAX_PANE_HEIGHT: u16 = 20;
/// A chart is drawn only if it gets at least this many lines.
const MIN_CHART_HEIGHT: u16 = 3;

pub fn draw(app: &App, cursor: Option<&RowKey>, scroll: &Scroll, area: Rect, buffer: &mut Buffer) {
    let rollouts = app.history.wall();
    if rollouts.is_empty() {
        let mut out = PaneText::within(area);
        out.text(Tone::Plain, "No rollout is known to be running. A pane appears here when one starts.");
        out.line(app.hint(KeyAction::Back, "back"));
        return out.draw_top(pane(Tone::Strong.span("Wall")), area, buffer);
    }
    let [area, caption] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
    let count = u16::try_from(rollouts.len()).unwrap_or(u16::MAX);
    // Use the fewest columns that keep the panes from being wide and flat.
    let (max_columns, max_rows) =
        ((area.width / MIN_PANE_WIDTH).max(1), (area.height / MIN_PANE_HEIGHT).max(1));
    let is_tall_enough = |columns: &u16| {
        area.height / count.div_ceil(*columns) >= (area.width / columns / 6).max(MIN_PANE_HEIGHT)
    };
    let columns = (1..max_columns).find(is_tall_enough).unwrap_or(max_columns).min(count);
    let rows = count.div_ceil(columns).min(max_rows);

    let selected = cursor.and_then(|key| rollouts.iter().position(|series| series.row.is(key)));
    let per_row = usize::from(columns);
    let window =
        scroll.window_around(selected.unwrap_or(0) / per_row, rollouts.len().div_ceil(per_row), rows.into());
    let grid = Rect { height: area.height.min(rows * MAX_PANE_HEIGHT), ..area };
    let even = |count: u16| std::iter::repeat_n(Constraint::Fill(1), count.into());
    let lines = grid.layout_vec(&Layout::vertical(even(rows)));
    let cells = lines.into_iter().flat_map(|line| line.layout_vec(&Layout::horizontal(even(columns))));
    let mut drawn = 0;
    for ((position, series), cell) in rollouts.iter().enumerate().skip(window.start * per_row).zip(cells) {
        let focus = if selected == Some(position) { Focus::Focused } else { Focus::Unfocused };
        draw_pane(app, series, focus, cell, buffer);
        drawn += 1;
    }
    let running = rollouts.iter().filter(|series| series.ended_at.is_none()).count();
    let mut text =
        format!("Wall: {} running, {} ended", counted(running, "rollout"), rollouts.len() - running);
    let problems = rollouts.iter().filter(|series| series.row.needs_attention()).count();
    if problems > 0 {
        text += &format!(", {problems} with a problem");
    }
    if drawn < rollouts.len() {
        text += &format!(", {} off the screen", rollouts.len() - drawn);
    }
    Line::from(Tone::Faint.span(text + " ")).right_aligned().render(caption, buffer);
}

fn draw_pane(app: &App, series: &ProgressSeries, focus: Focus, area: Rect, buffer: &mut Buffer) {
    let (row, mut out) = (&series.row, PaneText::within(area));
    let room = area.height.saturating_sub(2);
    let one_line = |out: &mut PaneText, tone: Tone, parts: &[Option<String>]| {
        let text = parts.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" · ");
        if !text.is_empty() {
            out.line(tone.span(truncate(&text, out.width)));
        }
    };
    let updated = format!(" {} updated", progress::updated(row));
    let bar = progress::bar(row, out.width.saturating_sub(updated.len()), progress::PANE_BAR);
    out.line([bar, vec![updated.into()]].concat());
    member_map::write_symbols(&mut out, row, if room >= 8 { 2 } else { 1 });
    if room >= 7 {
        out.parts(member_map::legend(row), "  ");
    }
    one_line(&mut out, Tone::Plain, &progress::batch_and_age(app, row));
    let [rate, remaining] = progress::forecast(app, row);
    let finding = if row.needs_attention() { row.findings().into_iter().next() } else { None };
    let finding = finding.map(|finding| finding.summary.to_string()).or_else(|| findings::risk(row));
    let tone = Tone::from(&**row);
    match (series.ended_at, finding) {
        _ if row.freshness != Freshness::Fresh => progress::write_staleness(&mut out, app, row),
        (_, Some(finding)) => out.text_within(tone, &finding, room.saturating_sub(out.height()).into()),
        (Some(at), None) => {
            let when = ago(at, app.now.wall);
            let (tone, text) = match series.result() {
                RolloutResult::Finished => (tone, format!("finished {when}")),
                RolloutResult::RolledBack => (Tone::Warning, format!("rolled back {when}")),
                RolloutResult::Stopped => (Tone::Warning, format!("stopped {when}")),
                RolloutResult::Unproven => (Tone::Plain, format!("ended {when}, not settled")),
            };
            one_line(&mut out, tone, &[Some(text), unverified(&row.unverified())]);
        }
        (None, None) => one_line(&mut out, Tone::Strong, &[remaining, rate]),
    }

    let subtitle = format!(
        "{} · {}",
        row.source,
        progress::fitted_transition(row, out.width.saturating_sub(row.source.as_str().len() + 3))
    );
    let mut block = with_bottom_title(pane(progress::title(row)), Tone::Faint.span(format!(" {subtitle} ")));
    if focus == Focus::Focused {
        block = focused(block);
    }
    let inner = block.inner(area);
    let below =
        Rect { y: inner.y + out.height().min(room), height: room.saturating_sub(out.height()), ..inner };
    out.draw_top(block, area, buffer);
    if below.height >= MIN_CHART_HEIGHT && series.samples.len() > 1 {
        chart::draw(app, row, Block::new(), below, buffer);
    }
}
