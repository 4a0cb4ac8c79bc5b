//! Draws one symbol for each instance, so that a whole group can be read at a glance.

use std::collections::BTreeMap;

use ratatui::text::{Line, Span};

use super::pane::PaneText;
use crate::fleet::{Freshness, Row};
use crate::present::Tone;
use crate::tui::member_status::MemberStatus;
use crate::tui::theme::ToneStyle;

impl MemberStatus {
    /// Old or stale data is never drawn in green.
    pub fn symbol(self, freshness: Freshness) -> Span<'static> {
        let (symbol, tone, _) = self.appearance();
        match (freshness, tone) {
            (Freshness::Stale, _) | (Freshness::Old, Tone::Good) => Tone::Faint.span(symbol),
            (Freshness::Fresh | Freshness::Old, _) => tone.span(symbol),
        }
    }
}

fn count_by_status(row: &Row) -> BTreeMap<MemberStatus, usize> {
    let mut counts = BTreeMap::new();
    for member in row.group.members() {
        *counts.entry(MemberStatus::of(member)).or_default() += 1;
    }
    counts
}

/// One symbol for each instance, if they fit in `room`. Otherwise they are scaled down, but every status
/// keeps at least one symbol. Updated instances come first, so that the map fills like the progress bar.
fn symbols(row: &Row, room: usize) -> Vec<Span<'static>> {
    use MemberStatus::*;
    let (counts, total) = (count_by_status(row), row.group.members().len());
    let drawn = |count: usize| {
        if total <= room { count } else { 1 + count * room.saturating_sub(counts.len()) / total }
    };
    let order = [
        OnTarget,
        HealthUnknown,
        VersionUnknown,
        Unhealthy,
        HasError,
        InProgress,
        Outdated,
        Unknown,
        Inactive,
    ];
    let present = order.into_iter().filter_map(|condition| Some((condition, *counts.get(&condition)?)));
    present
        .flat_map(|(condition, count)| std::iter::repeat_n(condition.symbol(row.freshness), drawn(count)))
        .collect()
}

pub fn legend(row: &Row) -> Vec<Vec<Span<'static>>> {
    let entry = |(condition, count): (MemberStatus, usize)| {
        vec![condition.symbol(row.freshness), format!(" {count} {}", condition.appearance().2).into()]
    };
    match row.group.members.loaded() {
        None => vec![vec![Tone::Faint.span("instances not loaded yet")]],
        Some([]) => vec![vec![Tone::Faint.span("no instances")]],
        Some(_) => count_by_status(row).into_iter().map(entry).collect(),
    }
}

/// Writes the symbols with spaces between them, because many fonts draw them wider than one cell.
pub fn write_symbols(out: &mut PaneText, row: &Row, max_lines: usize) {
    let per_line = (out.width / 2).max(1);
    for line in symbols(row, per_line * max_lines).chunks(per_line) {
        out.line(spaced(line));
    }
}

fn spaced(symbols: &[Span<'static>]) -> Line<'static> {
    symbols.iter().flat_map(|symbol| [symbol.clone(), " ".into()]).collect()
}

/// Writes `lead`, the map and its legend, on one line if they fit. A map that is scaled down would be miscounted
/// without its legend, so there the legend stays and the map goes.
pub fn write_inline(out: &mut PaneText, lead: Vec<Span<'static>>, row: &Row) {
    let room = out.width / 6;
    let fits = |parts: &[Vec<Span<'static>>]| {
        parts.iter().map(|part| 2 + part.iter().map(Span::width).sum::<usize>()).sum::<usize>()
            <= out.width + 2
    };
    let map = Some(spaced(&symbols(row, room)).spans).filter(|map| !map.is_empty());
    let mut parts: Vec<_> = std::iter::once(lead.clone()).chain(map.clone()).chain(legend(row)).collect();
    if !fits(&parts) {
        parts = vec![lead];
        if row.group.members().len() <= room {
            parts.extend(map);
        } else {
            parts.extend(legend(row));
            while parts.len() > 1 && !fits(&parts) {
                parts.pop();
            }
        }
    }
    out.parts(parts, "  ");
}
