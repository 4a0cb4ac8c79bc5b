//! Shows one group's progress, as a bar and as text.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::pane::PaneText;
use super::spans::joined;
use crate::fleet::{Freshness, Phase, Row, ago, format_duration};
use crate::present::row::{fraction, percentage, transition, unverified, updated_share};
use crate::present::{Arrow, Tone};
use crate::text::truncate_middle;
use crate::tui::app::App;
use crate::tui::theme::{ToneStyle, flag_label, is_held, row_badge};
use crate::watch::Flag;

/// The filled and empty characters of a bar in a pane.
pub const PANE_BAR: [&str; 2] = ["█", "░"];
/// The characters for the table, where blocks on neighbouring rows would run together.
pub const TABLE_BAR: [&str; 2] = ["━", "┄"];

/// A bar of the updated instances, in which the unhealthy ones are crosses. Only a finished rollout fills it.
pub fn bar(row: &Row, width: usize, [done, empty]: [&str; 2]) -> Vec<Span<'static>> {
    let cells =
        |share: f64| ((share * width as f64 + 1e-9) as usize).max(usize::from(share > 0.0)).min(width);
    let members = row.group.members();
    let unhealthy = members.iter().filter(|member| member.is_unhealthy_on_target()).count();
    let filled = updated_share(row).map_or(0, cells);
    let crossed = cells(unhealthy as f64 / members.len().max(1) as f64).min(filled);
    let tone = if row.needs_attention() { Tone::Plain } else { Tone::from(row) };
    vec![
        tone.span(done.repeat(filled - crossed)),
        Tone::Bad.span("×".repeat(crossed)),
        Tone::Faint.span(empty.repeat(width - filled)),
    ]
}

/// `3/12`. Where instances report no version, it is the running rollout's own percentage.
pub fn updated(row: &Row) -> String {
    match (row.group.counts.on_target, percentage(row)) {
        (None, Some(percentage)) => percentage,
        (count, _) => fraction(row, count),
    }
}

/// Whether a bar would say anything. A full one on every idle row would make the active ones hard to spot.
pub fn is_partway(row: &Row) -> bool {
    row.phase().is_active()
        || row.phase() != Phase::Settled && updated_share(row).is_some_and(|share| share < 1.0)
}

/// `old → new`. If that does not fit, the old version is dropped, because the new one matters more.
pub fn fitted_transition(row: &Row, width: usize) -> String {
    let whole = transition(row, Arrow::Unicode);
    match whole.split_once(" → ") {
        Some((_, to)) if whole.width() > width => truncate_middle(&format!("→ {to}"), width),
        _ => truncate_middle(&whole, width),
    }
}

pub fn title(row: &Row) -> Line<'static> {
    let cluster =
        row.group.parent.iter().map(|cluster| Tone::Faint.span(truncate_middle(&cluster.name, 12) + "/"));
    let label = row.group.label.iter().map(|label| Tone::Plain.span(label)).collect();
    let name = cluster.chain([Tone::Strong.span(&row.group.name)]).collect();
    let phase = if is_held(row) { vec![Tone::Faint.span(row.phase())] } else { Vec::new() };
    joined(
        [name, vec![row_badge(row)], phase, Flag::of(row).map(flag_label).into_iter().collect(), label],
        "  ",
    )
}

fn present_parts(
    parts: impl IntoIterator<Item = Option<String>>,
) -> impl Iterator<Item = Vec<Span<'static>>> {
    parts.into_iter().flatten().map(|text| vec![text.into()])
}

/// The current batch, and the time since the rollout last made progress.
pub fn batch_and_age(app: &App, row: &Row) -> [Option<String>; 2] {
    let batch = if row.phase() == Phase::Settled { None } else { row.batch() };
    [
        batch.map(|batch| format!("batch {} of {}", batch.number, batch.of)),
        row.last_progress_at.map(|at| format!("progress {}", ago(at, app.now.wall))),
    ]
}

/// The rate and the time remaining, if there is enough history to estimate them.
pub fn forecast(app: &App, row: &Row) -> [Option<String>; 2] {
    let noun = row.group.member_noun();
    let forecast = app.history.get(&row.key()).and_then(|series| series.forecast(app.now.wall));
    [
        forecast
            .and_then(|forecast| forecast.instances_per_minute)
            .map(|rate| format!("{rate:.1} {noun}s/min")),
        forecast
            .and_then(|forecast| forecast.remaining)
            .map(|left| format!("about {} left", format_duration(left))),
    ]
}

/// Warns that the data is old. Callers write this before anything else.
pub fn write_staleness(out: &mut PaneText, app: &App, row: &Row) {
    let when = row.observed_at.map(|at| ago(at, app.now.wall));
    match (row.freshness, when, &row.error) {
        (Freshness::Stale, Some(when), _) => {
            out.text(Tone::Warning, format!("Stale: it was {} at the last refresh, {when}.", row.last_known))
        }
        (Freshness::Fresh | Freshness::Old, Some(when), Some(_)) => {
            out.text(Tone::Warning, format!("The last refresh failed. This data is from {when}."))
        }
        (Freshness::Old, Some(when), None) => {
            out.text(Tone::Warning, format!("Unverified: last refreshed {when}."))
        }
        (_, None, _) | (Freshness::Fresh, _, None) => {}
    }
}

/// Writes the versions, how far the rollout has got, who started it, and the age of the data.
pub fn write(out: &mut PaneText, app: &App, row: &Row) {
    let now = app.now.wall;
    let rollout = if row.pacing().is_some() { None } else { row.group.rollout.as_ref() };
    let began = rollout.and_then(|rollout| rollout.started_at).map(|at| {
        let by = rollout.and_then(|rollout| rollout.started_by.as_ref()).map(|who| format!(" by {who}"));
        format!("started {}{}", ago(at, now), by.unwrap_or_default())
    });
    let is_current = row.freshness == Freshness::Fresh && row.observed_at.is_some();
    let versions =
        [Some(transition(row, Arrow::Unicode)), is_partway(row).then(|| format!("{} updated", updated(row)))];
    let notes = [
        began,
        row.pacing().map(|own| format!("paced by {}, plan {}", own.operator, own.plan)),
        if is_current { unverified(&row.unverified()) } else { None },
        row.observed_at.map(|at| format!("refreshed {}", ago(at, now))),
    ];
    let parts = versions.into_iter().chain(batch_and_age(app, row)).chain(forecast(app, row)).chain(notes);
    out.parts(present_parts(parts), " · ");
}

/// Writes the group's location and settings.
pub fn write_facts(out: &mut PaneText, row: &Row) {
    let group = &row.group;
    let fact = |label: &str, value: &dyn std::fmt::Display| {
        vec![Tone::Faint.span(format!("{label} ")), value.to_string().into()]
    };
    let mut facts = vec![
        fact("kind", &group.kind),
        fact("source", &row.source),
        fact("in", &group.location),
        fact("account", &group.account),
    ];
    facts.extend(group.parent.as_ref().map(|cluster| fact("cluster", &cluster.name)));
    facts.extend(group.owner.as_ref().map(|owner| fact("owner", owner)));
    facts.extend(group.facts.iter().map(|(label, value)| fact(label, value)));
    facts.extend(group.tags.iter().map(|(key, value)| fact("tag", &format!("{key}={value}"))));
    out.gap();
    out.parts(facts, "   ");
}
