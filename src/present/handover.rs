//! Writes the Markdown note for the next shift.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Arrow;
use super::fleet::{phase_counts, source_error};
use super::markdown::{code, escape};
use crate::engine::{self, Recovery};
use crate::fleet::{Phase, Row, ago, elapsed, format_duration};
use crate::journal::{Event, JournalEntry, Origin, Outstanding, PlanState, PlanSummary, TeamStatus};
use crate::plan::PlanId;
use crate::text::Text;
use crate::watch::{Flag, Snapshot};

/// How much of the journal to give to [`past_actions`].
pub const MAX_JOURNAL_ENTRIES: usize = 20_000;
const MAX_NAMES: usize = 10;

/// A plan or an acknowledgement, with its outcome.
#[derive(Serialize)]
pub struct PastAction {
    at: Timestamp,
    plan: PlanId,
    operator: Text,
    #[serde(flatten)]
    origin: Origin,
    what: Text,
    outcome: Text,
}

/// The snapshot's rows should be sorted worst first.
pub fn note(
    snapshot: &Snapshot,
    outstanding: &Outstanding,
    actions: &engine::Result<Vec<PastAction>>,
    since: Duration,
    now: Timestamp,
) -> String {
    let action_items = match actions {
        Ok(actions) => actions.iter().map(action_item).collect(),
        Err(error) => vec![format!("Unknown: {}", escape(error))],
    };
    [
        format!("# Rollout handover, {}\n\n{}.\n", utc_minute(now), phase_counts(snapshot)),
        fleet_sections(snapshot, now),
        team_section(outstanding),
        outstanding_sections(outstanding),
        section(&format!("What was done in the last {}", format_duration(since)), &action_items),
    ]
    .concat()
}

fn section(title: &str, items: &[String]) -> String {
    let list: String = items.iter().map(|item| format!("- {item}\n")).collect();
    format!("\n## {title}\n\n{}", if items.is_empty() { "Nothing.\n" } else { &list })
}

fn fleet_sections(snapshot: &Snapshot, now: Timestamp) -> String {
    let groups = |matches: fn(Phase) -> bool| -> Vec<_> {
        snapshot.rows.iter().filter(|row| matches(row.phase())).map(|row| group_item(row, now)).collect()
    };
    let source_errors = snapshot.sources.iter().filter_map(|source| {
        Some(format!("Source **{}**: {}", escape(&source.name), escape(source_error(source)?)))
    });
    let unread: Vec<_> = source_errors.chain(groups(|phase| phase == Phase::Unknown)).collect();
    let mut markdown = String::new();
    if !unread.is_empty() {
        markdown += &section("Not read, so this note is incomplete", &unread);
    }
    markdown += &section("Needs attention", &groups(Phase::needs_attention));
    markdown += &section("Rolling", &groups(|phase| phase == Phase::Rolling));
    markdown += &section("Pending", &groups(|phase| phase == Phase::Pending));
    markdown
}

fn team_section(outstanding: &Outstanding) -> String {
    let Some(TeamStatus { url, error: Some(why), .. }) = &outstanding.team else { return String::new() };
    section(
        "Other machines' plans may be missing",
        &[format!("{} is unreachable: {}", code(url), escape(why))],
    )
}

fn outstanding_sections(outstanding: &Outstanding) -> String {
    let mut plans = Vec::new();
    for plan in &outstanding.unfinished {
        plans.push(format!("{} Run {}.", describe_plan(plan), code(format!("rolltop resume {}", plan.id))));
    }
    for plan in outstanding.running.iter().chain(&outstanding.held) {
        let (summary, id) = (describe_plan(plan), &plan.id);
        let next = |verb| code(format!("rolltop {verb} {id}"));
        plans.push(match outstanding.plans.iter().find(|it| it.id == *id).map(|it| it.state) {
            Some(PlanState::AwaitingPromotion) => format!("{summary} It is waiting for {}.", next("promote")),
            Some(PlanState::Paused) => format!("{summary} It is paused until {}.", next("resume")),
            _ => format!("{summary} Plan {} is running now.", code(id)),
        });
    }
    let mut settings = Vec::new();
    for pending in &outstanding.pending_restores {
        let change = &pending.change;
        let values = escape(format!("{} is {}, and was {}", change.setting, change.now, change.was));
        // A held canary depends on its setting, so `restore` is not the way forward there.
        let advice =
            if outstanding.held.iter().chain(&outstanding.running).any(|plan| plan.id == pending.plan) {
                format!("Plan {} will restore it.", code(&pending.plan))
            } else {
                format!("Run {}.", code("rolltop restore"))
            };
        settings.push(format!("**{}**: {values}. {advice}", escape(&change.group_name)));
    }
    section("Unfinished plans", &plans) + &section("Settings not yet restored", &settings)
}

fn describe_plan(plan: &PlanSummary) -> String {
    format!(
        "{}, started by {} at {}; still to do: {}.",
        escape(&plan.title),
        escape(plan.origin.describe(&plan.operator)),
        utc_minute(plan.began_at),
        escape(Text::list(&plan.remaining, MAX_NAMES))
    )
}

fn group_item(row: &Row, now: Timestamp) -> String {
    let progress = row.last_progress_at.map(|at| format!(", last progress {}", ago(at, now)));
    let flag = Flag::of(row).filter(|flag| flag.needs_attention()).map(|flag| format!(" and **{flag}**"));
    // Many clusters have a pool of the same name.
    let cluster = row.group.parent.as_ref().map(|cluster| format!("{}/", cluster.name)).unwrap_or_default();
    let mut item = format!(
        "**{}** ({}) is {}{}: {}, {}{}.",
        escape(format!("{cluster}{}", row.group.name)),
        escape(&row.source),
        row.phase(),
        flag.unwrap_or_default(),
        // An escaped arrow would be hard to read in the Markdown source.
        escape(super::row::transition(row, Arrow::Ascii).replace(" -> ", " to ")),
        super::row::counts(row),
        progress.unwrap_or_default(),
    );
    if let Some(error) = &row.error {
        item += &format!("\n  - {}", escape(error));
    }
    for finding in row.findings() {
        item += &format!("\n  - {}: {}", code(finding.kind.id), escape(&finding.summary));
        for line in &finding.evidence {
            item += &format!("\n    - {}", escape(line));
        }
        item += &format!("\n    - Next: {}", escape(finding.next_step()));
        if let Some(recovery) = Recovery::of(&row.source, &row.group.resource(), &finding) {
            item += &format!(": {}", code(recovery.command()));
        }
    }
    item
}

pub fn past_actions(entries: &[JournalEntry], since: Duration, now: Timestamp) -> Vec<PastAction> {
    let mut actions: Vec<PastAction> = Vec::new();
    for entry @ JournalEntry { at, plan, operator, event, .. } in entries {
        let action = |what: Text, outcome: &str| PastAction {
            at: Timestamp::from_second(at.as_second()).unwrap_or(*at),
            plan: plan.clone(),
            operator: operator.clone(),
            origin: entry.origin(),
            what,
            outcome: outcome.into(),
        };
        let is_recent = elapsed(*at, now) <= since;
        match event {
            Event::Planned { .. } if is_recent => actions.push(action(event.describe(), "not finished")),
            Event::Acknowledged { .. } if is_recent => {
                actions.push(action(format!("ack {}", event.describe()).into(), "done"));
            }
            Event::Ended { outcome } => set_outcome(&mut actions, plan, outcome.describe().into()),
            Event::Discarded { why } => set_outcome(&mut actions, plan, format!("discarded ({why})").into()),
            _ => {}
        }
    }
    actions
}

fn set_outcome(actions: &mut [PastAction], plan: &PlanId, outcome: Text) {
    if let Some(action) = actions.iter_mut().rfind(|action| action.plan == *plan) {
        action.outcome = outcome;
    }
}

fn action_item(PastAction { at, plan, operator, origin, what, outcome }: &PastAction) -> String {
    format!(
        "{}, {}: {}. **{}** ({})",
        utc_minute(*at),
        escape(origin.describe(operator)),
        escape(what),
        escape(outcome),
        code(plan)
    )
}

/// Uses UTC, since the next shift may be in any time zone.
fn utc_minute(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}
