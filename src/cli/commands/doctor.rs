//! `rolltop doctor` checks the config, the journal, the team's bucket and each source, and suggests a fix for each problem.

use serde::Serialize;

use super::console::keymap;
use crate::cli::exit::{CommandResult, Exit};
use crate::cli::output::{self, Width};
use crate::cli::session::{Session, print_reminders, require_sources};
use crate::engine::{self, Check, CheckStatus, DoctorReport, TeamReport};
use crate::present::{Blocks, Tone};
use crate::text::Text;

#[derive(Serialize)]
struct DoctorJson {
    config: Option<String>,
    journal: String,
    journal_error: Option<Text>,
    team: Option<TeamReport>,
    sources: Vec<DoctorReport>,
}

pub async fn run(session: &Session) -> CommandResult {
    let mut config = session.config_file().await?;
    // A bad key binding should be found now, and not when the console is needed.
    keymap(&config)?;
    let mut missing_logins = Vec::new();
    if config.sources.is_empty() {
        let discovery = engine::discover().await;
        missing_logins.clone_from(&discovery.missing);
        config.sources = require_sources(discovery)?;
    }
    let engine = session.open_engine(&config)?;
    print_reminders(&engine).await;
    let report = DoctorJson {
        config: config.path.map(|path| path.display().to_string()),
        journal: engine.journal_path().display().to_string(),
        journal_error: engine.check_journal().await.err().map(Text::of),
        team: engine.check_team().await,
        sources: engine.check_sources().await,
    };
    if session.wants_json() {
        output::print_json(&report);
    } else {
        let mut blocks = local_setup(&report);
        if let Some(team) = &report.team {
            blocks.gap();
            blocks.heading([Tone::Strong.text("team"), Tone::Plain.text(&team.url)]);
            blocks.append(scope_checks(&team.checks));
        }
        for source in &report.sources {
            blocks.section(source_checks(source));
        }
        for (cloud, places) in missing_logins {
            blocks.gap();
            blocks.heading([Tone::Strong.text(cloud), Tone::Plain.text("no login found")]);
            blocks.field("searched", Tone::Plain, [places]);
        }
        output::print(output::render(blocks, Width::of_stdout()));
    }
    Ok(match report.journal_error {
        Some(_) => Exit::Failed,
        None if report.team.is_some_and(|team| !team.ok) => Exit::Failed,
        None if report.sources.iter().all(|source| source.ok) => Exit::Success,
        None => Exit::Incomplete,
    })
}

fn local_setup(report: &DoctorJson) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.paragraph(Tone::Strong, concat!("rolltop ", env!("CARGO_PKG_VERSION")));
    let no_config = "none, so the logins on this machine are used; `rolltop init` writes one";
    blocks.field("config", Tone::Plain, [report.config.as_deref().unwrap_or(no_config)]);
    blocks.field("journal", Tone::Plain, [&report.journal]);
    if let Some(error) = &report.journal_error {
        let fix = "rolltop sends no write without a journal. Set ROLLTOP_STATE_DIR to a writable folder.";
        blocks.field("FAILED", Tone::Bad, [error]);
        blocks.field("fix", Tone::Strong, [fix]);
    }
    blocks
}

fn source_checks(source: &DoctorReport) -> Blocks {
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
