//! Draws one plan: how it stands, the keys that act on it, its waves, and the steps of the selected group.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::pane::{PaneText, pane};
use super::spans::joined;
use super::{holder, progress, runs, timeline, waves};
use crate::fleet::{Phase, RowKey, ago, format_duration};
use crate::journal::{GroupState, GroupStatus, PlanState, PlanStatus};
use crate::plan::{Gate, exact_duration};
use crate::present::progress::GroupProgress;
use crate::present::row::unverified;
use crate::present::{self, Tone};
use crate::text::{Text, counted, truncate};
use crate::tui::actions::KeyAction;
use crate::tui::app::{App, applies_to_plan};
use crate::tui::plan_list::{DeployPage, PlanEntry, is_on_plans_target, present_part};
use crate::tui::runs::Run;
use crate::tui::scroll::Scroll;
use crate::tui::theme::{ToneStyle, plan_badge};

const MIN_DETAIL_HEIGHT: u16 = 4;

pub fn draw(app: &App, page: &DeployPage, area: Rect, buffer: &mut Buffer) {
    match app.selected_plan() {
        Some(entry) => draw_plan(app, entry, Some(page), area, buffer),
        None => {
            let mut out = PaneText::within(area);
            out.text(Tone::Plain, format!("This plan is no longer recent. Run `rolltop plans {}`.", page.id));
            out.draw_top(pane(Tone::Strong.span(&page.id)), area, buffer);
        }
    }
}

pub fn badge(entry: PlanEntry<'_>) -> Span<'static> {
    match (entry.status, entry.run) {
        // What a run could not verify keeps its plan from being green.
        (Some(plan), Some(run)) if plan.state == PlanState::Done && !run.progress.unverified().is_empty() => {
            Tone::Plain.bold(plan_badge(plan.state).content)
        }
        (Some(plan), _) => plan_badge(plan.state),
        (None, run) => run.map(runs::badge).unwrap_or_default(),
    }
}

/// Without a `page`, the plan is drawn with no cursor.
pub fn draw_plan(
    app: &App,
    entry: PlanEntry<'_>,
    page: Option<&DeployPage>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let mut out = PaneText::within(area);
    let block = frame(app, entry, area.width);
    let Some(plan) = entry.status else {
        if let Some(run) = entry.run {
            runs::write_run(&mut out, app, run);
        }
        return out.draw(block, page.map_or(&Scroll::default(), |page| &page.scroll), area, buffer);
    };
    write_state(&mut out, app, plan);
    write_keys(&mut out, app, plan);
    write_notes(&mut out, app, plan, entry.run);
    let top = (out.height() + 2).min((area.height / 2).max(3));
    let room = area.height.saturating_sub(top);

    let position = page.map_or_else(|| present_part(plan), |page| page.position(plan));
    let (mut detail, part) = (PaneText::within(area), plan.parts.get(position));
    if let Some(part) = part {
        write_part(
            &mut detail,
            app,
            part,
            entry.run,
            room.saturating_sub(waves::height(plan)).saturating_sub(2),
        );
    }
    let table = match detail.height() {
        1.. if room >= waves::height(plan).min(8) + MIN_DETAIL_HEIGHT => {
            waves::height(plan).min(room - MIN_DETAIL_HEIGHT)
        }
        _ => room,
    };
    let [top, middle, bottom] = area.layout(&Layout::vertical([
        Constraint::Length(top),
        Constraint::Length(table),
        Constraint::Fill(1),
    ]));
    out.draw_top(block, top, buffer);
    waves::draw(app, plan, page, middle, buffer);
    if let Some(part) = part {
        detail.draw_top(pane(Tone::Strong.span(&part.resource.name)), bottom, buffer);
    }
}

fn frame(app: &App, entry: PlanEntry<'_>, width: u16) -> Block<'static> {
    let badge = badge(entry);
    let title = truncate(entry.title, usize::from(width).saturating_sub(badge.width() + 8));
    let title = joined([vec![Tone::Strong.span(title)], vec![badge]], "  ");
    let room = usize::from(width).saturating_sub(title.width() + 6);
    let origin = entry.status.map(|plan| {
        format!(" {} · {} · {} ", plan.id, holder::operator(plan), ago(plan.began_at, app.now.wall))
    });
    let origin =
        origin.into_iter().chain([format!(" {} ", entry.id)]).map(Line::from).find(|it| it.width() <= room);
    pane(title).title(origin.unwrap_or_default().style(Tone::Plain.style().not_dim()).right_aligned())
}

/// Writes where the plan is, and why it failed if it did.
pub fn write_state(out: &mut PaneText, app: &App, plan: &PlanStatus) {
    let is_canary = plan.parts.iter().any(|part| part.is_canary && part.wave == plan.wave);
    let wave = match (plan.waves, is_canary) {
        (_, true) => format!("the canary (wave 1 of {})", plan.waves),
        (2.., _) => format!("wave {} of {}", plan.wave, plan.waves),
        _ => holder::position(plan).unwrap_or_else(|| "its only group".into()),
    };
    let has_waves = plan.waves > 1;
    let gate = plan.gate.map(|id| id.gate);
    let text = match (plan.state, gate) {
        (PlanState::Baking, _) if has_waves => format!("Baking {wave}."),
        (PlanState::Baking, _) => "Baking.".into(),
        (PlanState::AwaitingPromotion, _) => format!("Holding after {wave}, until it is promoted."),
        (PlanState::Running, Some(Gate::Verify)) => "Running the verify command.".into(),
        (PlanState::Done, _) => format!("Done: {}.", counted(plan.groups().len(), "group")),
        (PlanState::Running, _) if has_waves => format!("Updating {wave}."),
        (PlanState::Failed, _) if has_waves => format!("Failed at {wave}. No later wave was begun."),
        (state, _) => {
            let place = if has_waves {
                Some(format!(" at {wave}"))
            } else {
                holder::position(plan).map(|it| format!(": {it}"))
            };
            format!("The plan is {state}{}.", place.unwrap_or_default())
        }
    };
    let mut line = vec![vec![Tone::from(plan.state).bold(text)]];
    if let Some(note) = holder::outdated_note(app, plan) {
        line.push(vec![Tone::Bad.span(format!("({note})"))]);
    } else if let Some(bake) = plan.bake.filter(|_| gate == Some(Gate::Bake)) {
        let (left, cells) = (bake.left_at(app.now.wall), (out.width / 5).max(1));
        let [done, empty] = progress::PANE_BAR;
        let remaining = ((left.div_duration_f64(bake.total) * cells as f64).ceil() as usize).min(cells);
        line.push(vec![
            Tone::Busy.span(done.repeat(cells - remaining)),
            Tone::Faint.span(empty.repeat(remaining)),
        ]);
        let left = if left.as_secs() < 3600 {
            exact_duration(Duration::from_secs(left.as_secs()))
        } else {
            format_duration(left)
        };
        line.push(vec![Tone::Strong.span(format!("{left} left"))]);
    }
    out.parts(line, "  ");
    if plan.message.is_some() && plan.state != PlanState::Baking {
        let has_failed =
            plan.state == PlanState::Failed || plan.parts.iter().any(|it| it.state == GroupState::Failed);
        if let Some(detail) = holder::detail(app, plan) {
            out.text(if has_failed { Tone::Bad } else { Tone::Plain }, detail);
        }
    }
}

fn write_keys(out: &mut PaneText, app: &App, plan: &PlanStatus) {
    let promote = match plan.promotable_gate() {
        Some(id) if id.gate == Gate::Hold => format!("start wave {}", id.wave + 1),
        _ => "end the bake now".into(),
    };
    let keys = [
        (KeyAction::Promote, promote),
        (KeyAction::Resume, "resume".into()),
        (KeyAction::Pause, "pause".into()),
        (KeyAction::Cancel, "stop".into()),
        (KeyAction::Rollback, format!("roll back {}", counted(plan.changes.len(), "changed group"))),
    ];
    let is_undone = is_undone(app, plan);
    if is_undone {
        out.text(Tone::Plain, "No group uses what it deployed any more.");
    }
    let keys = keys.into_iter().filter(|(action, _)| applies_to_plan(*action, plan) && !is_undone);
    out.parts(keys.map(|(action, text)| app.hint(action, &text)), "   ");
}

fn is_undone(app: &App, plan: &PlanStatus) -> bool {
    let has_left = |part: &GroupStatus| {
        let row = app.table.all().find(&RowKey { source: part.source.clone(), id: part.resource.id.clone() });
        part.state == GroupState::Waiting
            || row.is_some_and(|row| row.phase() == Phase::Settled && !is_on_plans_target(plan, row))
    };
    plan.state.has_ended() && plan.can_be_rolled_back() && plan.parts.iter().all(has_left)
}

fn write_notes(out: &mut PaneText, app: &App, plan: &PlanStatus, run: Option<&Run>) {
    let unfinished = app.fleet.outstanding.unfinished.iter().find(|it| it.id == plan.id);
    if let Some(damage) = unfinished.and_then(|it| it.damage) {
        out.text(
            Tone::Warning,
            format!("It cannot be resumed because {damage}. Discard it, and deploy again."),
        );
    }
    if let Some(run) = run {
        out.blocks(app, present::run::left_alone(&run.progress));
        out.field("note", Tone::Plain, unverified(&run.progress.unverified()));
    }
    out.field("reason", Tone::Plain, &plan.reason);
    out.field("CI job", Tone::Plain, &plan.origin.job_url);
    out.field(
        "verify",
        Tone::Plain,
        plan.deploy.verify.iter().map(|it| truncate(&it.to_string(), out.width - 9)).collect::<Vec<_>>(),
    );
    let is_relevant = plan.state == PlanState::Failed || plan.gate.is_some_and(|id| id.gate == Gate::Verify);
    if let Some(run) = run.filter(|_| is_relevant) {
        let last: Vec<&Text> = run
            .output
            .iter()
            .skip(run.output.len().saturating_sub(usize::from(app.size.height / 8)))
            .collect();
        out.field("output", Tone::Plain, last);
    }
}

/// Only the console that runs a plan knows its steps. Any other shows the group as the table does.
fn write_part(out: &mut PaneText, app: &App, part: &GroupStatus, run: Option<&Run>, height: u16) {
    let key = RowKey { source: part.source.clone(), id: part.resource.id.clone() };
    let row = app.table.all().find(&key);
    if let Some(row) = row {
        for finding in app.findings(row).iter().filter(|_| row.needs_attention()) {
            out.text(Tone::Strong, &finding.summary);
        }
    }
    match run.and_then(|run| progress_of(run, &key, part.wave)) {
        Some(group) if group.report.is_none() => runs::write_current_steps(out, group, height.max(2)),
        Some(group) if usize::from(height) > group.steps.len() + 3 => runs::write_group(out, app, group),
        Some(group) => runs::write_result(out, app, group),
        None => {
            out.field(&part.state.to_string(), part.state.into(), &part.message);
            match row {
                Some(row) => progress::write(out, app, row),
                None => out.text(Tone::Faint, "This console does not watch the group."),
            }
        }
    }
    if let Some(row) = row {
        timeline::write_latest(out, app, row, height);
    }
}

fn progress_of<'a>(run: &'a Run, key: &RowKey, wave: usize) -> Option<&'a GroupProgress> {
    let mut groups = run.progress.groups.iter().zip(&run.waves);
    groups.find(|(group, its_wave)| **its_wave == wave && group.rows.contains(key)).map(|(group, _)| group)
}
