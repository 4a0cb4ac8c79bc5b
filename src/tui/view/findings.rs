//! Why a group is as it is, and which key to press about it.

use super::sheet::Sheet;
use crate::fleet::{Finding, Phase, Row, counted};
use crate::tui::actions::{Action, Section};
use crate::tui::app::App;
use crate::tui::theme::Tone;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What is wrong, the next step and the evidence, with no empty line.
    Brief,
    Full,
}

pub fn write_for_row(sheet: &mut Sheet, app: &App, row: &Row, depth: Depth) {
    if let Some(error) = &row.error {
        sheet.text(Tone::Bad, error);
    }
    let findings = row.findings();
    // Every finding's next step comes before any detail, so that a small pane still shows what to press.
    for finding in &findings {
        write_gist(sheet, app, finding);
        if depth == Depth::Full {
            sheet.gap();
        }
    }
    for finding in &findings {
        match depth {
            Depth::Brief => sheet.field("evidence", Tone::Plain, &finding.evidence),
            Depth::Full => write_detail(sheet, finding),
        }
    }
    if findings.is_empty() {
        write_all_clear(sheet, app, row);
    }
}

pub fn write_gist(sheet: &mut Sheet, app: &App, finding: &Finding) {
    sheet.text(Tone::Strong, &finding.summary);
    match &finding.fix {
        Some(fix) => write_offer(sheet, app, Action::Fix, &fix.summary),
        None => sheet.hang(Tone::Faint.paint("→ "), Tone::Plain, finding.remedy()),
    }
}

fn write_offer(sheet: &mut Sheet, app: &App, action: Action, words: &str) {
    if app.has_marks() && action.section() == Section::Act {
        return sheet.text(
            Tone::Wary,
            format!("Keys now act on {}.", counted(app.roster.mark_count(), "marked group")),
        );
    }
    sheet.hang(Tone::Key.paint(format!("{}  ", app.key(action))), Tone::Busy, words);
}

pub fn write_detail(sheet: &mut Sheet, finding: &Finding) {
    sheet.field("evidence", Tone::Plain, &finding.evidence);
    sheet.field("meaning", Tone::Plain, [finding.kind.meaning]);
    sheet.field("way out", Tone::Plain, finding.fix.as_ref().map(|_| finding.kind.way_out));
    sheet.field("avoid", Tone::Wary, Some(finding.kind.avoid).filter(|avoid| !avoid.is_empty()));
    sheet.field("finding", Tone::Faint, [finding.kind.id]);
    sheet.gap();
}

fn write_all_clear(sheet: &mut Sheet, app: &App, row: &Row) {
    let counts = row.group.counts;
    let (words, offer) = match row.phase() {
        Phase::Rolling => {
            ("Members are being moved to the target.", Some((Action::Cancel, "stop it; nothing is undone")))
        }
        Phase::Pending => {
            ("A new target is saved, and members are not on it.", Some((Action::Roll, "roll them to it")))
        }
        Phase::Settled if counts.total == Some(0) => ("It has no members.", None),
        Phase::Settled if counts.healthy.is_none() => {
            ("Nothing is rolling. Whether the members are healthy is not known.", None)
        }
        Phase::Settled => ("Nothing is rolling, and no member is unhealthy.", None),
        _ if row.observed_at.is_none() && row.error.is_none() => ("It has not been read yet.", None),
        _ => (
            "How it stands now is not known. rolltop keeps trying.",
            Some((Action::Sources, "see how its source is doing")),
        ),
    };
    sheet.text(Tone::Plain, words);
    if let Some((action, words)) =
        offer.filter(|(action, _)| action.section() != Section::Act || app.is_apt(*action))
    {
        write_offer(sheet, app, action, words);
    }
    let message = row.group.running().and_then(|rollout| rollout.message.as_ref());
    sheet.field("cloud", Tone::Plain, message);
}
