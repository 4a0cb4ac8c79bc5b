//! `rolltop journal` lists what was done, by whom and why.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use jiff::tz::TimeZone;
use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::non_blank;
use crate::cli::output::{self, Table};
use crate::cli::session::Session;
use crate::journal::{Event, JournalEntry};
use crate::present::{Styled, Tone};
use crate::text::counted;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rolltop journal -n 20
  rolltop journal p-1a2b3c4d -o json")]
pub struct Args {
    /// Only this plan's entries
    #[arg(value_parser = non_blank())]
    plan: Option<String>,
    /// How many of the newest entries to show
    #[arg(short = 'n', long, value_name = "N", default_value = "200")]
    limit: NonZeroUsize,
}

#[derive(Serialize)]
struct JournalJson<'a> {
    entries: &'a [JournalEntry],
    /// How many lines are truncated, or in a newer format.
    unreadable: usize,
}

pub async fn run(session: &Session, Args { plan, limit }: Args) -> CommandResult {
    let engine = session.offline_engine().await?;
    let sources = &session.global.sources;
    let tail = if plan.is_some() || !sources.is_empty() {
        engine.search_journal(limit.get(), filter(plan.clone(), sources.clone())).await?
    } else {
        engine.journal_tail(limit.get()).await?
    };
    let entries = tail.entries.as_slice();
    if let Some(plan) = plan
        && entries.is_empty()
    {
        return Err(Failure::usage(format!("the journal has no plan {plan:?}")));
    }
    if let Some(gap) = &tail.team_error {
        output::warn(format!("other machines' entries may be missing, since {gap}"));
    }
    if tail.unreadable > 0 {
        output::warn(format!("{} of the journal could not be read", counted(tail.unreadable, "line")));
    }
    if session.wants_json() {
        output::print_json(&JournalJson { entries, unreadable: tail.unreadable });
    } else if entries.is_empty() {
        let about = if sources.is_empty() { String::new() } else { format!(" for {}", sources.join(", ")) };
        output::eprint(format!("Nothing is recorded{about} in {}.", engine.journal_path().display()));
    } else {
        output::print(
            Table::new(["TIME", "PLAN", "BY", "EVENT", "DETAIL"], entries.iter().map(cells)).render(),
        );
    }
    Ok(Exit::Success)
}

/// Selects the entries of one plan, or of the plans that touch some sources. It must be called oldest first.
fn filter(plan: Option<String>, sources: Vec<String>) -> impl FnMut(&JournalEntry) -> bool {
    let mut plans = HashSet::new();
    move |entry| {
        if let Event::Planned { group_plans, .. } = &entry.event
            && group_plans
                .iter()
                .any(|group_plan| sources.iter().any(|source| source == group_plan.source.as_str()))
        {
            plans.insert(entry.plan.clone());
        }
        (sources.is_empty() || plans.contains(&entry.plan))
            && plan.as_ref().is_none_or(|plan| entry.plan.text().as_str() == plan)
    }
}

fn cells(entry: &JournalEntry) -> [Styled; 5] {
    let tone = if matches!(entry.event, Event::Planned { .. }) { Tone::Strong } else { Tone::Plain };
    [
        Tone::Plain.text(entry.at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S")),
        Tone::Plain.text(&entry.plan),
        Tone::Plain.text(entry.origin().name(&entry.operator)),
        tone.text(entry.event.name()),
        tone.text(entry.event.describe()),
    ]
}
