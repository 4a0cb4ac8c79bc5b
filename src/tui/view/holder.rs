//! Says which plan has a group, and sums up a plan in one line.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::pane::PaneText;
use super::spans::joined;
use crate::fleet::{Hold, Row, format_duration};
use crate::journal::{GroupState, GroupStatus, PlanState, PlanStatus};
use crate::present::{self, Tone};
use crate::text::{Text, truncate};
use crate::tui::actions::KeyAction;
use crate::tui::app::{App, applies_to_plan};
use crate::tui::theme::{ToneStyle, plan_badge};

/// The end of a reference, which is its version or name.
pub fn short_reference(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap_or(reference)
}

/// Who runs a plan and, in a team, on which machine.
pub fn operator(plan: &PlanStatus) -> String {
    plan.origin.name(&plan.operator).to_string()
}

/// `wave 2 of 3`, or for a plan of one wave `1 of 5 groups done`.
pub fn position(plan: &PlanStatus) -> Option<String> {
    let done = plan.parts.iter().filter(|part| part.state == GroupState::Done).count();
    match (plan.waves, plan.parts.len()) {
        (2.., _) => Some(format!("wave {} of {}", plan.wave, plan.waves)),
        (_, groups @ 2..) => Some(format!("{done} of {groups} groups done")),
        _ => None,
    }
}

/// Says that an open plan may have moved on, if only the team's bucket could tell and it cannot be read.
pub fn outdated_note(app: &App, plan: &PlanStatus) -> Option<String> {
    let is_unreachable = app.fleet.outstanding.team.as_ref().is_some_and(|team| team.error.is_some());
    let is_elsewhere = !plan.state.has_ended() && app.runs.running().all(|run| run.id != plan.id);
    (is_unreachable && is_elsewhere).then(|| "as last read; the bucket is unreachable".into())
}

/// What a plan is waiting for, or why it failed. A group can fail while the others still run.
pub fn detail(app: &App, plan: &PlanStatus) -> Option<String> {
    let failed = plan.parts.iter().find(|part| part.state == GroupState::Failed);
    let detail = present::deploy::detail(plan, app.now.wall);
    let detail = outdated_note(app, plan).filter(|_| failed.is_none()).or(detail);
    match (failed, detail) {
        (Some(part), Some(detail)) if !detail.contains(part.resource.name.as_str()) => {
            Some(format!("{}: {detail}", part.resource.name))
        }
        (Some(part), None) => Some(format!("{} failed", part.resource.name)),
        (_, detail) => detail,
    }
}

/// `more` is the number of further plans that have no line.
pub fn header_line(app: &App, plan: &PlanStatus, more: usize, width: usize) -> Line<'static> {
    let hint = app.hint(KeyAction::Plans, &if more > 0 { format!("and {more} more") } else { "open".into() });
    let badge = plan_badge(plan.state);
    let room = width.saturating_sub(badge.width() + hint.iter().map(Span::width).sum::<usize>() + 4);
    let targets = plan.parts.first().and_then(|part| part.to.as_deref());
    let is_shared =
        plan.parts.iter().all(|part| part.to.as_deref().map(short_reference) == targets.map(short_reference));
    let to =
        targets.filter(|_| is_shared).map(|to| format!(" → {}", short_reference(to))).unwrap_or_default();
    let state = Text::list([position(plan), detail(app, plan)].into_iter().flatten(), usize::MAX);
    let who = format!("{}{to} by {}", plan.title, operator(plan));
    let who = truncate(&who, room.saturating_sub(state.width() + 2).max(room * 2 / 5));
    let tone =
        if plan.parts.iter().any(|part| part.state == GroupState::Failed) { Tone::Bad } else { Tone::Strong };
    let state = if state.is_empty() {
        Vec::new()
    } else {
        vec![tone.span(truncate(&state, room.saturating_sub(who.width() + 2)))]
    };
    joined([vec![badge], vec![who.into()], state, hint], "  ")
}

/// What the row waits for, for the table.
pub fn describe_hold(app: &App, row: &Row) -> Option<String> {
    let hold = row.hold?;
    let Some((plan, part)) = app.plans.of_group(&row.group.id) else { return Some(hold.to_string()) };
    if let Some(note) = outdated_note(app, plan) {
        return Some(note);
    }
    let state = match (hold, plan.bake) {
        (Hold::Queued, _) => None,
        (Hold::Baking, Some(bake)) => Some(format!("{} left", format_duration(bake.left_at(app.now.wall)))),
        (Hold::AwaitingPromotion, _) => Some("awaiting promotion".into()),
        (Hold::Baking | Hold::Paused, _) => None,
    };
    Some(Text::list(state.into_iter().chain([describe_part(plan, part)]), usize::MAX).to_string())
}

fn describe_part(plan: &PlanStatus, part: &GroupStatus) -> String {
    let to = part.to.as_ref().map(|to| format!(" {}", short_reference(to)));
    let has_canary = plan
        .parts
        .iter()
        .any(|it| it.is_canary && it.state == GroupState::Done && it.resource == part.resource);
    match (part.state, to) {
        (GroupState::Waiting, _) if has_canary => format!("canary done, the rest in wave {}", part.wave),
        (GroupState::Waiting, to) => {
            let when = if plan.waves > 1 { format!("in wave {}", part.wave) } else { "in its turn".into() };
            format!("{} {when}", to.map_or("rolls".into(), |to| format!("gets{to}")))
        }
        (state, _) if plan.waves > 1 => format!("{state} in wave {}", part.wave),
        (state, _) => format!("{state} in its plan"),
    }
}

/// Writes who holds the group, and the keys that act on that plan.
pub fn write(out: &mut PaneText, app: &App, row: &Row) {
    let Some((plan, part)) = app.plans.of_group(&row.group.id) else { return };
    let parts = [
        Some(format!("Plan {} by {}", plan.id, operator(plan))),
        Some(plan.state.to_string().replace('-', " ")),
        position(plan),
        outdated_note(app, plan).or_else(|| detail(app, plan).filter(|_| plan.state == PlanState::Baking)),
        (plan.parts.len() > 1).then(|| format!("this group: {}", describe_part(plan, part))),
    ];
    out.parts(parts.into_iter().flatten().map(|text| vec![Tone::Busy.span(text)]), " · ");
    out.field("CI job", Tone::Plain, &plan.origin.job_url);
    let keys = [(KeyAction::Promote, "promote"), (KeyAction::Pause, "pause"), (KeyAction::Resume, "resume")];
    let keys =
        keys.into_iter().filter(|(action, _)| applies_to_plan(*action, plan) && app.is_suggested(*action));
    if row.hold.is_some() {
        out.parts(
            keys.chain([(KeyAction::Plans, "open the plan")]).map(|(action, text)| app.hint(action, text)),
            "   ",
        );
    }
}
