//! Builds the header: the count of groups in each phase, each source's status, and reminders.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::holder;
use super::spans::{first_fitting, joined};
use crate::fleet::{GuardLevel, Phase, elapsed, format_duration};
use crate::present::Tone;
use crate::text::{Text, counted, truncate};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::theme::{ToneStyle, UNVERIFIED, symbol};
use crate::watch::{Flag, SourceStatus};

/// How much the header says about each source. Each level adds to the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SourceDetail {
    /// Healthy sources are only counted.
    ProblemsOnly,
    Age,
    Rate,
    Guard,
}

pub fn lines(app: &App, screen: Rect) -> Vec<Line<'static>> {
    let width = usize::from(screen.width - 2);
    let mut lines = vec![phase_counts(app, width), with_account(app, sources(app, width), width)];
    let (room, plans) = (usize::from(screen.height / 7), app.plans_in_header());
    let reminders = reminders(app, width);
    // Plans and reminders share the room, and neither can take all of it.
    let shown = plans.len().min(room.saturating_sub(reminders.len()).max(1));
    for (position, plan) in plans.iter().enumerate().take(shown) {
        let more = if position + 1 == shown { plans.len() - shown } else { 0 };
        lines.push(holder::header_line(app, plan, more, width));
    }
    lines.extend(reminders.into_iter().take(room - shown));
    lines
}

/// The count of groups in each phase. To fit, it drops the names of phases, least severe first.
fn phase_counts(app: &App, width: usize) -> Line<'static> {
    let sources = &app.fleet.sources;
    let is_read_only =
        !sources.is_empty() && sources.iter().all(|source| source.guard == GuardLevel::ReadOnly);
    let line = |last_named: Option<Phase>| {
        let mut parts = vec![vec![Tone::Strong.span("rolltop")]];
        if app.config.demo.is_some() {
            parts.push(vec![Tone::Busy.span("SIMULATED")]);
        }
        if is_read_only {
            parts.push(vec![Tone::Warning.bold("READ-ONLY")]);
        }
        if last_named >= Some(Phase::Rolling) && !app.table.all().is_empty() {
            parts.push(vec![counted(app.table.all().len(), "group").into()]);
        }
        parts.extend(app.table.all().phase_counts.iter().map(|(&phase, count)| {
            let word = if Some(phase) <= last_named { format!(" {phase}") } else { String::new() };
            let (tone, text) = (Tone::from(phase), format!("{} {count}{word}", symbol(phase)));
            let count = if phase.needs_attention() { tone.bold(text) } else { tone.span(text) };
            let flagged =
                app.table.all().flag_counts.iter().filter(|((flagged_phase, _), _)| *flagged_phase == phase);
            let flagged = flagged.map(|(&(_, flag), count)| match flag {
                Flag::Unverified if word.is_empty() => Tone::Plain.span(format!(" ({UNVERIFIED} {count})")),
                Flag::Unverified => Tone::Plain.span(format!(" ({count} {flag})")),
                Flag::Down | Flag::AtRisk => Tone::Bad.bold(format!(" ({count} {flag})")),
            });
            std::iter::once(count).chain(flagged).collect()
        }));
        joined(parts, "  ")
    };
    let cutoffs = [Phase::Settled, Phase::Rolling, Phase::Halted, Phase::Stalled, Phase::Failed].map(Some);
    let mut line = first_fitting(width, cutoffs.into_iter().chain([None]).map(line));
    // Drop whole spans, because a truncated number would read as a different number.
    while line.width() > width && line.spans.pop().is_some() {}
    line
}

fn sources(app: &App, width: usize) -> Line<'static> {
    let line = |detail| {
        let is_listed =
            |source: &&SourceStatus| detail > SourceDetail::ProblemsOnly || !is_healthy(app, source);
        let (listed, healthy): (Vec<_>, Vec<_>) = app.fleet.sources.iter().partition(is_listed);
        let mut parts: Vec<_> = listed.into_iter().map(|status| source(app, status, detail)).collect();
        if !healthy.is_empty() {
            parts.push(vec![format!("{} live", counted(healthy.len(), "source")).into()]);
        }
        if app.fleet.outstanding.team.as_ref().is_some_and(|team| team.error.is_some()) {
            parts.insert(0, vec!["team ".into(), Tone::Bad.bold("UNREACHABLE")]);
        }
        joined(parts, "  │  ")
    };
    first_fitting(
        width,
        [SourceDetail::Guard, SourceDetail::Rate, SourceDetail::Age, SourceDetail::ProblemsOnly].map(line),
    )
}

/// Appends the selected group's account and the operator's identity, if they fit.
fn with_account(app: &App, mut line: Line<'static>, width: usize) -> Line<'static> {
    let Some(row) = app.current_row() else { return line };
    let source = app.fleet.sources.iter().find(|source| source.name == row.source);
    let account = format!("account {}", row.group.account);
    let in_full = source.and_then(|source| source.identity.as_ref()).map(|who| format!("{account} as {who}"));
    let room = width.saturating_sub(line.width());
    if let Some(text) = in_full.into_iter().chain([account]).find(|text| text.width() + 4 <= room) {
        line.extend([" ".repeat(room - text.width()).into(), Tone::Faint.span(text)]);
    }
    line
}

fn is_healthy(app: &App, source: &SourceStatus) -> bool {
    !app.table.all().stale_sources.contains(&source.name)
        && source.is_complete()
        && source.read == source.total
        && source.usage.blocked_for.is_none()
}

fn source(app: &App, source: &SourceStatus, detail: SourceDetail) -> Vec<Span<'static>> {
    let mut spans = vec![Span::raw(source.name.to_string())];
    let mut add = |span: Span<'static>| spans.extend([" ".into(), span]);
    if detail >= SourceDetail::Guard || source.guard == GuardLevel::ReadOnly {
        add(Tone::Faint.span(source.guard));
    }
    let age = source.last_read.map(|at| format_duration(elapsed(at, app.now.wall)));
    match (source.errors.first(), source.usage.blocked_for) {
        (Some(problem), _) => add(Tone::Bad.bold(problem.error.kind.label().to_uppercase())),
        (None, Some(pause)) => add(Tone::Warning.bold(format!("THROTTLED for {}", format_duration(pause)))),
        (None, None) if app.table.all().stale_sources.contains(&source.name) => {
            add(Tone::Warning.bold("STALE"))
        }
        (None, None) if source.read < source.total => {
            add(Tone::Warning.span(format!("{} of {} loaded", source.read, source.total)))
        }
        (None, None) if source.loading => add(Tone::Warning.span("loading")),
        (None, None) => {}
    }
    let age_tone = if is_healthy(app, source) { Tone::Good } else { Tone::Plain };
    if let Some(age) = age {
        add(age_tone.span(age));
    }
    if detail >= SourceDetail::Rate {
        add(Tone::Faint.span(format!("{}/min", source.usage.requests_last_minute)));
        if source.usage.throttled > 0 {
            add(Tone::Warning.span(format!("{} throttled", source.usage.throttled)));
        }
    }
    spans
}

/// One line for each kind of outstanding problem, with the key that handles it.
fn reminders(app: &App, width: usize) -> Vec<Line<'static>> {
    let line = |tone: Tone, text: String, hint: Vec<Span<'static>>| {
        let room = width.saturating_sub(hint.iter().map(Span::width).sum::<usize>() + 2);
        joined([vec![tone.span(truncate(&text, room))], hint], "  ")
    };
    let outstanding = &app.fleet.outstanding;
    let mut lines = Vec::new();
    if !outstanding.unfinished.is_empty() {
        let plans =
            Text::list(outstanding.unfinished.iter().map(|plan| format!("{} ({})", plan.title, plan.id)), 3);
        lines.push(line(
            Tone::Warning,
            format!("■ unfinished: {plans}"),
            app.hint(KeyAction::Resume, "resume"),
        ));
    }
    if !outstanding.pending_restores.is_empty() {
        let settings = outstanding.pending_restores.iter().map(|pending_restores| &pending_restores.change);
        let settings =
            Text::list(settings.map(|t| format!("{} of {}: {}", t.setting, t.group_name, t.now)), 3);
        let hint = if app.is_possible(KeyAction::Restore) {
            app.hint(KeyAction::Restore, "restore")
        } else {
            Vec::new()
        };
        lines.push(line(Tone::Warning, format!("▲ temporary: {settings}"), hint));
    }
    for source in &app.fleet.sources {
        let Some(problem) = source.errors.first() else { continue };
        // The fix matters more here than the cloud's message, which the sources page shows in full.
        let text = problem.error.fix.as_ref().map_or_else(
            || problem.to_string(),
            |fix| format!("{}: {}", problem.error.kind.label(), Text::new(fix)),
        );
        lines.push(line(
            Tone::Bad,
            format!("✖ {}: {text}", source.name),
            app.hint(KeyAction::Sources, "details"),
        ));
    }
    lines
}
