//! Lays out the checks that `doctor` makes.

use super::{Blocks, Tone};
use crate::engine::{Check, CheckStatus, DoctorReport, TeamReport};
use crate::text::Text;

/// It is empty if the journal can be written.
pub fn journal(error: Option<&Text>) -> Blocks {
    let mut blocks = Blocks::default();
    if let Some(error) = error {
        let fix = "rolltop sends no write without a journal. Set ROLLTOP_STATE_DIR to a writable folder.";
        blocks.field("FAILED", Tone::Bad, [error]);
        blocks.field("fix", Tone::Strong, [fix]);
    }
    blocks
}

pub fn team(team: &TeamReport) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.heading([Tone::Strong.text("team"), Tone::Plain.text(&team.url)]);
    blocks.append(scope_checks(&team.checks));
    blocks
}

pub fn source(source: &DoctorReport) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.heading([
        Tone::Strong.text(&source.name),
        Tone::Plain.text(format!("{}, {}", source.cloud, source.guard)),
    ]);
    blocks.field("identity", Tone::Plain, [source.identity.as_deref().unwrap_or("?")]);
    for checks in source.checks.chunk_by(|one, next| one.scope == next.scope) {
        blocks.append(scope_checks(checks));
    }
    blocks
}

/// The checks that pass share one line, so that a failure stands out among many accounts.
fn scope_checks(checks: &[Check]) -> Blocks {
    let scope = checks.first().and_then(|check| check.scope.as_ref());
    let prefix = scope.map(|scope| format!("{scope}: ")).unwrap_or_default();
    let (passed, others): (Vec<_>, Vec<_>) = checks.iter().partition(|check| check.health == CheckStatus::Ok);
    let mut blocks = Blocks::default();
    if !passed.is_empty() {
        let passed: Vec<_> = passed.iter().map(|check| check.what.as_str()).collect();
        blocks.field("ok", Tone::Good, [format!("{prefix}{}", passed.join("; "))]);
    }
    for check in others {
        let (label, tone) = if check.health == CheckStatus::Failed {
            ("FAILED", Tone::Bad)
        } else {
            ("limited", Tone::Warning)
        };
        blocks.field(label, tone, [format!("{prefix}{}", check.what)]);
        blocks.field("cause", Tone::Plain, &check.error);
        blocks.field("fix", Tone::Strong, &check.fix);
    }
    blocks
}
