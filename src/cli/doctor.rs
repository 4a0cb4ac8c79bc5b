//! `rolltop doctor`.

use std::path::PathBuf;

use serde::Serialize;

use super::exit::{Done, Exit};
use super::output::{self, Sheet, Tone};
use super::session::{Session, logins};
use crate::config::Config;
use crate::engine::{self, Check, Checkup, Engine, Health};
use crate::fleet::Text;

#[derive(Serialize)]
struct Document {
    config: Option<String>,
    journal: String,
    journal_error: Option<Text>,
    sources: Vec<Checkup>,
}

pub async fn run(session: &Session) -> Done {
    let Config { path, mut sources, .. } = Config::load(session.global.config().as_deref())?;
    let mut missing = Vec::new();
    if sources.is_empty() {
        let discovery = engine::discover().await;
        missing.clone_from(&discovery.missing);
        sources = logins(discovery)?;
    }
    let engine = Engine::open(sources, &session.options())?;
    super::session::remind(&engine).await;
    let shown = |path: PathBuf| path.display().to_string();
    let document = Document {
        config: path.map(shown),
        journal: shown(engine.journal_path()),
        journal_error: engine.check_journal().await.err().map(Text::of),
        sources: engine.check_sources().await,
    };
    if session.wants_json() {
        output::print_json(&document);
    } else {
        let mut sheet = page(&document);
        for (cloud, looked_for) in missing {
            sheet.heading(format!("{cloud}  no login found"));
            sheet.field(Tone::Faint, "looked", [looked_for]);
        }
        output::print(sheet);
    }
    Ok(match document.journal_error {
        Some(_) => Exit::Failed,
        None if document.sources.iter().all(|source| source.ok) => Exit::Done,
        None => Exit::Incomplete,
    })
}

fn page(document: &Document) -> Sheet {
    let mut sheet = Sheet::for_stdout();
    sheet.heading(sheet.ink.paint(Tone::Strong, concat!("rolltop ", env!("CARGO_PKG_VERSION"))));
    let config =
        document.config.as_deref().unwrap_or("none, so the logins found are used; `rolltop init` writes one");
    sheet.field(Tone::Faint, "config", [config]);
    sheet.field(Tone::Faint, "journal", [&document.journal]);
    if let Some(error) = &document.journal_error {
        sheet.field(Tone::Bad, "FAILED", [error]);
        sheet.field(
            Tone::Strong,
            "fix",
            ["no write is sent without it; set ROLLTOP_STATE_DIR to a folder of your own"],
        );
    }
    for source in &document.sources {
        sheet.heading(format!(
            "{}  {}, {}",
            sheet.ink.paint(Tone::Strong, &source.name),
            source.cloud,
            source.guard
        ));
        sheet.field(Tone::Faint, "identity", [source.identity.as_deref().unwrap_or("?")]);
        source.checks.iter().for_each(|check| write_check(&mut sheet, check));
    }
    sheet
}

fn write_check(sheet: &mut Sheet, check: &Check) {
    let (tone, label) = match check.health {
        Health::Ok => (Tone::Good, "ok"),
        Health::Limited => (Tone::Wary, "limited"),
        Health::Failed => (Tone::Bad, "FAILED"),
    };
    let scope = check.scope.as_ref().map(|scope| format!("{scope}: ")).unwrap_or_default();
    sheet.field(tone, label, [format!("{scope}{}", check.what)]);
    sheet.field(Tone::Faint, "cause", &check.error);
    sheet.field(Tone::Strong, "fix", &check.fix);
}
