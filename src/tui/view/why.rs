//! Says in one line why a group is as it is, for the fleet table.

use ratatui::text::Line;

use super::findings::risk;
use super::{holder, progress};
use crate::fleet::{Coverage, Family, Freshness, Phase, Row, Shortfall, ago, elapsed, format_duration};
use crate::present::Tone;
use crate::present::row::unverified;
use crate::text::truncate;
use crate::tui::app::App;
use crate::tui::theme::{ToneStyle, flag_label, hold_word, is_held};
use crate::watch::Flag;

pub fn line(app: &App, row: &Row, width: usize) -> Line<'static> {
    let mut line = Line::default();
    if let Some(flag) = Flag::of(row).filter(|flag| flag.needs_attention()) {
        line.extend([flag_label(flag), ": ".into()]);
    }
    if let Some(hold) = row.hold.filter(|_| !is_held(row)) {
        line.extend([Tone::Warning.span(hold_word(hold)), ": ".into()]);
    }
    let (tone, text) = reason(app, row);
    line.push_span(tone.span(truncate(&text, width.saturating_sub(line.width()))));
    line
}

fn reason(app: &App, row: &Row) -> (Tone, String) {
    let now = app.now.wall;
    match (row.freshness, row.observed_at, &row.error) {
        (_, None, None) => return (Tone::Faint, "not loaded yet".into()),
        (Freshness::Stale, Some(at), error) => {
            let cause = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            return (Tone::Plain, format!("was {} {}{cause}", row.last_known, ago(at, now)));
        }
        (.., Some(error)) => return (Tone::Bad, format!("refresh failed: {error}")),
        (_, Some(_), None) => {}
    }
    if let Some(hold) = holder::describe_hold(app, row).filter(|_| is_held(row)) {
        return (Tone::Plain, hold);
    }
    if let Some(plan) = app.plans.failed_deploy(row).filter(|_| !row.needs_attention()) {
        return (Tone::Warning, format!("left part way by the failed deploy {}", plan.id));
    }
    // A held drain leaves every member healthy, and still is no good news.
    let is_well = app.is_deploying_well(row);
    let finding = row.findings().into_iter().find(|it| !is_well || it.family() == Some(Family::Drain));
    if let Some(finding) = finding {
        // Without a colour, a finding on a row that looks well would be missed.
        let tone = if row.needs_attention() { Tone::Plain } else { Tone::Warning };
        return (tone, without_name(&finding.summary, &row.group.name).to_owned());
    }
    if let Some(risk) = risk(row) {
        return (Tone::Plain, risk);
    }
    let label = row.group.label.as_ref().map(ToString::to_string);
    let (tone, parts) = match (row.phase(), row.freshness, row.observed_at) {
        (Phase::Rolling, ..) => {
            let ([batch, _], [_, left]) = (progress::batch_and_age(app, row), progress::forecast(app, row));
            let to = row.group.previous.as_ref().and(row.group.target.as_ref());
            let (to, updated) = (
                to.map(|target| format!(" to {}", target.label)).unwrap_or_default(),
                progress::updated(row),
            );
            // Most of these never left the old version, so they have not been rolled back.
            let rollout = if app.is_rolling_back(row) {
                format!("rolling back{to}, {updated} on it")
            } else {
                format!("{updated} updated{to}")
            };
            (Tone::Plain, vec![Some(rollout), label, batch, left])
        }
        (Phase::Settled, Freshness::Old, Some(at)) => {
            (Tone::Faint, vec![Some(format!("unverified for {}", format_duration(elapsed(at, now)))), label])
        }
        (Phase::Settled, ..) => (Tone::Faint, vec![label, unverified(&row.unverified())]),
        _ => {
            (Tone::Plain, vec![label, Shortfall::of(&row.group, Coverage::Intended).map(|it| it.to_string())])
        }
    };
    (tone, parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The row already shows the name with which many summaries begin.
fn without_name<'a>(summary: &'a str, name: &str) -> &'a str {
    let rest = summary.strip_prefix(name).and_then(|rest| rest.strip_prefix(": ").or(rest.strip_prefix(' ')));
    rest.unwrap_or(summary).trim_end_matches('.')
}
