//! `rolltop handover` writes a Markdown note for the next shift.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::exit::CommandResult;
use crate::cli::json::{GroupJson, SourceJson};
use crate::cli::session::Session;
use crate::cli::{output, refresh};
use crate::config::parse_duration;
use crate::fleet::Phase;
use crate::journal::{PendingRestore, PlanSummary};
use crate::present::handover::{MAX_JOURNAL_ENTRIES, PastAction, note, past_actions};
use crate::watch::RefreshDetail;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolltop handover --since 8h > handover.md")]
pub struct Args {
    /// How far back to list what was done
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = parse_duration)]
    since: Duration,
}

#[derive(Serialize)]
struct HandoverJson<'a> {
    markdown: String,
    sources: Vec<SourceJson<'a>>,
    /// Only the groups that are not settled.
    groups: Vec<GroupJson<'a>>,
    done: &'a [PastAction],
    running: &'a [PlanSummary],
    unfinished: &'a [PlanSummary],
    held: &'a [PlanSummary],
    unrestored: &'a [PendingRestore],
}

pub async fn run(session: &Session, Args { since }: Args) -> CommandResult {
    let engine = session.engine().await?;
    let snapshot = refresh::run(&engine, &[], RefreshDetail::Minimal).await?;
    let (outstanding, now) = (engine.outstanding().await, Timestamp::now());
    let actions =
        engine.journal_tail(MAX_JOURNAL_ENTRIES).await.map(|tail| past_actions(&tail.entries, since, now));
    let markdown = note(&snapshot, &outstanding, &actions, since, now);

    if session.wants_json() {
        let unsettled = snapshot.rows.iter().filter(|row| row.phase() != Phase::Settled);
        output::print_json(&HandoverJson {
            markdown,
            sources: snapshot.sources.iter().map(SourceJson::new).collect(),
            groups: unsettled.map(|row| GroupJson::new(row)).collect(),
            done: actions.as_deref().unwrap_or_default(),
            running: &outstanding.running,
            unfinished: &outstanding.unfinished,
            held: &outstanding.held,
            unrestored: &outstanding.pending_restores,
        });
    } else {
        output::print(markdown.trim_end());
    }
    Ok(refresh::report_errors(&snapshot))
}
