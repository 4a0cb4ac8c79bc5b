//! `rolltop doctor` checks the config, the journal, the team's bucket and each source, and suggests a fix for each problem.

use serde::Serialize;

use super::console::keymap;
use crate::cli::exit::{CommandResult, Exit};
use crate::cli::output::{self, Width};
use crate::cli::session::{Session, print_reminders, require_sources};
use crate::engine::{self, DoctorReport, TeamReport};
use crate::present::{Blocks, Tone, doctor};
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
        blocks.section(report.team.as_ref().map(doctor::team).unwrap_or_default());
        for source in &report.sources {
            blocks.section(doctor::source(source));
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
    blocks.append(doctor::journal(report.journal_error.as_ref()));
    blocks
}
