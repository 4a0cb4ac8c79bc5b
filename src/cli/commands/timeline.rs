//! `rolltop timeline` lists what happened to some groups and who did it, as a table, JSON or Markdown.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit};
use crate::cli::flags::non_blank;
use crate::cli::json::whole_seconds;
use crate::cli::output::markdown::{code, escape};
use crate::cli::output::{self, Table};
use crate::cli::session::Session;
use crate::config::parse_duration;
use crate::engine::{Timeline, TimelineEvent, TimelineRequest};
use crate::fleet::EventLevel;
use crate::present::{Styled, Tone};
use crate::text::Text;

const MAX_NAMES: usize = 3;
const MAX_GAPS: usize = 10;
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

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

/// One event, with the names of all the groups that it happened to.
struct Line<'a> {
    event: &'a TimelineEvent,
    groups: Text,
}

pub async fn run(session: &Session, Args { targets, since, plan, markdown }: Args) -> CommandResult {
    let request = TimelineRequest { targets, since, plan };
    let timeline = Box::pin(session.engine().await?.timeline(&request)).await?;
    let markdown = markdown.then(|| to_markdown(&timeline, &request));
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

/// An entry about a whole plan is an event of each of its groups. People read it once.
fn lines(timeline: &Timeline) -> impl Iterator<Item = Line<'_>> {
    let is_same = |one: &TimelineEvent, other: &TimelineEvent| {
        one.group != other.group
            && (one.at, &one.actor, &one.plan, &one.summary)
                == (other.at, &other.actor, &other.plan, &other.summary)
    };
    timeline.events.chunk_by(is_same).filter_map(|same| {
        Some(Line { event: same.first()?, groups: Text::list(same.iter().map(|it| &it.name), MAX_NAMES) })
    })
}

fn gaps(timeline: &Timeline) -> impl Iterator<Item = Text> {
    let more = timeline.gaps.len().saturating_sub(MAX_GAPS);
    let rest = (more > 0).then(|| format!("{more} more reads failed").into());
    timeline.gaps.iter().take(MAX_GAPS).cloned().chain(rest)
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

/// Uses UTC, since its readers may be in any time zone.
fn to_markdown(timeline: &Timeline, request: &TimelineRequest) -> String {
    let subject = match (&request.plan, request.targets.as_slice()) {
        (Some(plan), _) => format!(" of plan {}", code(plan)),
        (None, []) => String::new(),
        (None, targets) => format!(" of {}", escape(Text::list(targets, MAX_NAMES))),
    };
    let [since, now] = [timeline.since, Timestamp::now()].map(|at| at.strftime(TIME_FORMAT).to_string());
    let mut markdown = format!("## Timeline{subject}\n\nFrom {since} to {now} UTC.\n\n");
    let missing: String =
        gaps(timeline).chain(timeline.notes.clone()).map(|gap| format!("- {}\n", escape(gap))).collect();
    if !missing.is_empty() {
        markdown += &format!("**This timeline is incomplete.**\n\n{missing}\n");
    }
    if timeline.events.is_empty() {
        return markdown + "No event was found.\n";
    }
    markdown += "| Time (UTC) | Group | From | Actor | Plan | Event |\n|---|---|---|---|---|---|\n";
    for Line { event, groups } in lines(timeline) {
        let summary = escape(&event.summary);
        markdown += &format!(
            "| {} | {} | {} | {} | {} | {} |\n",
            event.at.strftime(TIME_FORMAT),
            escape(groups),
            event.origin,
            event.actor.as_ref().map(escape).unwrap_or_default(),
            event.plan.as_ref().map(escape).unwrap_or_default(),
            if event.severity == EventLevel::Error { format!("**{}**", summary.trim()) } else { summary },
        );
    }
    markdown
}
