//! Draws the sources page: each source's identity, errors and request rate.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::pane::{PaneText, pane};
use crate::fleet::{ago, format_duration};
use crate::present::Tone;
use crate::text::counted;
use crate::tui::app::App;
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;
use crate::watch::SourceStatus;

pub fn draw(app: &App, scroll: &Scroll, area: Rect, buffer: &mut Buffer) {
    let mut out = PaneText::within(area);
    let mut sources: Vec<_> = app.fleet.sources.iter().collect();
    sources.sort_by_key(|source| source.errors.is_empty());
    for source in sources {
        write_source(&mut out, app, source);
    }
    if let Some(team) = &app.fleet.outstanding.team {
        let state = if team.error.is_some() {
            Tone::Bad.bold("✖ unreachable")
        } else {
            Tone::Good.span("✔ live")
        };
        out.gap();
        out.parts(
            [Tone::Strong.span("team"), state, Tone::Plain.span(&team.url)].map(|span| vec![span]),
            "  ",
        );
        out.field("error", Tone::Bad, &team.error);
        out.field(
            "waiting",
            Tone::Warning,
            (team.not_uploaded > 0).then(|| counted(team.not_uploaded, "journal line")),
        );
        out.field(
            "skipped",
            Tone::Warning,
            (team.unreadable > 0).then(|| counted(team.unreadable, "unreadable record")),
        );
    }
    out.draw(pane(Tone::Strong.span("Sources")), scroll, area, buffer);
}

fn write_source(out: &mut PaneText, app: &App, source: &SourceStatus) {
    let state = match source.errors.first() {
        Some(problem) => Tone::Bad.bold(format!("✖ {}", problem.error.kind.label())),
        None if app.table.all().stale_sources.contains(&source.name) => Tone::Warning.bold("? stale"),
        None if source.loading => Tone::Warning.span("… loading"),
        None => Tone::Good.span("✔ live"),
    };
    let about = [
        Tone::Strong.span(&source.name),
        state,
        Tone::Plain.span(source.cloud),
        Tone::Plain.span(source.guard),
    ];
    out.gap();
    out.parts(about.map(|span| vec![span]), "  ");
    out.field("error", Tone::Bad, &source.errors);
    if !source.errors.is_empty() {
        out.field("", Tone::Plain, ["rolltop keeps retrying, and recovers once this is fixed."]);
    }
    out.field("as", Tone::Plain, &source.identity);
    let answered = source
        .last_read
        .map_or("no response yet".into(), |at| format!("last response {}", ago(at, app.now.wall)));
    out.field(
        "loaded",
        Tone::Plain,
        [format!("{} of {}; {answered}", source.read, counted(source.total, "group"))],
    );
    let usage = source.usage;
    let pause = usage
        .blocked_for
        .map(|pause| format!("; backing off for {}", format_duration(pause)))
        .unwrap_or_default();
    let requests = format!(
        "{} in the last minute; {} throttled since startup{pause}",
        usage.requests_last_minute, usage.throttled
    );
    out.field("requests", if usage.throttled > 0 { Tone::Warning } else { Tone::Plain }, [requests]);
    out.field("note", Tone::Warning, &source.notes);
}
