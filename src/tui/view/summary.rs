//! Sums up one group: whether it is serving, what is wrong, and which key fixes it.

use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::pane::{PaneText, pane};
use super::{drains, findings, holder, member_map, progress};
use crate::fleet::{Freshness, Health, Row, count};
use crate::present::Tone;
use crate::text::counted;
use crate::tui::app::App;
use crate::tui::theme::ToneStyle;
use crate::watch::Flag;

/// A frame with the group's name and phase, and its source and location if they fit.
pub fn frame(title: Line<'static>, row: &Row, width: u16) -> Block<'static> {
    let place = Line::from(format!(" {} · {} ", row.source, row.group.location));
    let fits = title.width() + place.width() + 6 <= usize::from(width);
    let block = pane(title);
    if fits { block.title(place.style(Tone::Plain.style().not_dim()).right_aligned()) } else { block }
}

/// The most important lines come first, since a small pane cuts off the rest.
pub fn write(out: &mut PaneText, app: &App, row: &Row) {
    progress::write_staleness(out, app, row);
    if let Some(serving) = serving(row) {
        member_map::write_inline(out, serving, row);
    }
    drains::write_summary(out, row);
    findings::write_summaries(out, app, row);
    holder::write(out, app, row);
    progress::write(out, app, row);
}

fn serving(row: &Row) -> Option<Vec<Span<'static>>> {
    let (group, noun) = (&row.group, row.group.member_noun());
    let total = group.counts.total?;
    let drained = count(group.members().iter().filter(|it| it.drained && it.health == Health::Healthy));
    let mut counts = match group.counts.healthy {
        Some(healthy) => format!("{healthy} of {} healthy", counted(total, noun)),
        None => counted(total, noun),
    };
    if drained > 0 {
        counts += &format!(", {drained} drained");
    }
    if let Some(desired) = group.desired.filter(|desired| *desired > total) {
        counts += &format!(", {desired} wanted");
    }
    let (tone, state) = match group.counts.healthy.map(|healthy| healthy.saturating_sub(drained)) {
        _ if row.freshness == Freshness::Stale => (Tone::Faint, "Last seen"),
        _ if Flag::of(row) == Some(Flag::Down) => (Tone::Bad, "Down"),
        _ if total == 0 => (Tone::Plain, "Empty"),
        None => (Tone::Plain, "Health unknown"),
        Some(0) => (Tone::Warning, "Not serving"),
        Some(serving) if row.needs_attention() && serving < group.desired.unwrap_or(total) => {
            (Tone::Warning, "Still serving")
        }
        Some(_) => (Tone::Plain, "Serving"),
    };
    Some(vec![tone.bold(format!("{state}: ")), counts.into()])
}
