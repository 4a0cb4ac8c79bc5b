//! Lays out a timeline for people, and as Markdown for an incident review.

use jiff::Timestamp;

use super::markdown::{code, escape};
use crate::engine::{Timeline, TimelineEvent, TimelineRequest};
use crate::fleet::EventLevel;
use crate::text::Text;

const MAX_NAMES: usize = 3;
const MAX_GAPS: usize = 10;
pub const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

/// One event, with the names of all the groups that it happened to.
pub struct Line<'a> {
    pub event: &'a TimelineEvent,
    pub groups: Text,
}

/// An entry about a whole plan is an event of each of its groups. People read it once.
pub fn lines(timeline: &Timeline) -> impl Iterator<Item = Line<'_>> {
    let is_same = |one: &TimelineEvent, other: &TimelineEvent| {
        one.group != other.group
            && (one.at, &one.actor, &one.plan, &one.summary)
                == (other.at, &other.actor, &other.plan, &other.summary)
    };
    timeline.events.chunk_by(is_same).filter_map(|same| {
        Some(Line { event: same.first()?, groups: Text::list(same.iter().map(|it| &it.name), MAX_NAMES) })
    })
}

pub fn gaps(timeline: &Timeline) -> impl Iterator<Item = Text> {
    let more = timeline.gaps.len().saturating_sub(MAX_GAPS);
    let rest = (more > 0).then(|| format!("{more} more reads failed").into());
    timeline.gaps.iter().take(MAX_GAPS).cloned().chain(rest)
}

/// Uses UTC, since its readers may be in any time zone.
pub fn markdown(timeline: &Timeline, request: &TimelineRequest, now: Timestamp) -> String {
    let subject = match (&timeline.plan, request.targets.as_slice()) {
        (Some(plan), _) => format!(" of plan {}", code(plan)),
        (None, []) => String::new(),
        (None, targets) => format!(" of {}", escape(Text::list(targets, MAX_NAMES))),
    };
    let [since, now] = [timeline.since, now].map(|at| at.strftime(TIME_FORMAT).to_string());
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
