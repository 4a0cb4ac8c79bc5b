//! `rolltop timeline` lists what happened to some groups and who did it, as a table, JSON or Markdown.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit};
use crate::cli::flags::non_blank;
use crate::cli::json::whole_seconds;
use crate::cli::output::{self, Table};
use crate::cli::session::Session;
use crate::config::parse_duration;
use crate::engine::{TimelineEvent, TimelineRequest};
use crate::fleet::EventLevel;
use crate::present::timeline::{Line, TIME_FORMAT, gaps, lines};
use crate::present::{self, Styled, Tone};
use crate::text::Text;

#[derive(clap::Args)]
#[command(after_help = "\
It merges the cloud's own record, the changes of phase that rolltop has seen, and the journal. It exits 6 if a \
part of that cannot be read.

Examples:
  rolltop timeline web --since 2h
  rolltop timeline --plan p-1a2b3c4d --markdown > incident.md")]
pub struct Args {
    /// A group's name, a glob or an id [default: every group]
    #[arg(value_name = "TARGET", value_parser = non_blank())]
    targets: Vec<String>,
    /// How far back to go [default: 24h, or with --plan to its start]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Only this plan's groups, from its start; `last` is the newest deploy
    #[arg(long, value_name = "PLAN", value_parser = non_blank())]
    plan: Option<String>,
    /// Print Markdown, for an incident review
    #[arg(long)]
    markdown: bool,
}

#[derive(Serialize)]
struct TimelineJson<'a> {
    since: Timestamp,
    events: Vec<TimelineEvent>,
    gaps: &'a [Text],
    #[serde(skip_serializing_if = "Option::is_none")]
    markdown: Option<String>,
}

pub async fn run(session: &Session, Args { targets, since, plan, markdown }: Args) -> CommandResult {
    let request = TimelineRequest { targets, since, plan };
    let timeline = Box::pin(session.engine().await?.timeline(&request)).await?;
    let markdown = markdown.then(|| present::timeline::markdown(&timeline, &request, Timestamp::now()));
    if session.wants_json() {
        let rounded = |event: &TimelineEvent| TimelineEvent { at: whole_seconds(event.at), ..event.clone() };
        let (since, events) = (whole_seconds(timeline.since), timeline.events.iter().map(rounded).collect());
        output::print_json(&TimelineJson { since, events, gaps: &timeline.gaps, markdown });
    } else if let Some(markdown) = markdown {
        output::print(markdown.trim_end());
    } else if timeline.events.is_empty() {
        output::eprint(format!("No event was found since {}.", local_time(timeline.since)));
    } else {
        let header = ["TIME", "GROUP", "FROM", "ACTOR", "PLAN", "EVENT"];
        output::print(Table::new(header, lines(&timeline).map(cells)).render());
    }
    timeline.notes.iter().for_each(output::warn);
    for gap in gaps(&timeline) {
        output::eprint(format!("rolltop: the timeline is incomplete: {gap}"));
    }
    Ok(if timeline.gaps.is_empty() { Exit::Success } else { Exit::Incomplete })
}

fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime(TIME_FORMAT).to_string()
}

fn cells(Line { event, groups }: Line) -> [Styled; 6] {
    let tone = if event.severity == EventLevel::Error { Tone::Bad } else { Tone::Plain };
    [
        Tone::Plain.text(local_time(event.at)),
        Tone::Plain.text(groups),
        Tone::Faint.text(event.origin),
        Tone::Plain.text(event.actor.as_deref().unwrap_or("-")),
        Tone::Plain.text(event.plan.as_ref().map_or("-", |plan| plan.text())),
        tone.text(&event.summary),
    ]
}
