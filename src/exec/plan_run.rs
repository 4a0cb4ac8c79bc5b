//! A whole plan: checked again, journalled, and then run turn by turn.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, stream};

use super::context::Context;
use super::halt::Halt;
use super::turn_run::TurnRun;
use super::{Report, TurnReport, Update};
use crate::fleet::Text;
use crate::journal::{Alive, Event, Outcome, PlannedTurn};
use crate::plan::{Effect, Intent, Plan, Selection, Turn};

const CHECKS_AT_ONCE: usize = 8;

pub async fn run(context: &Context) -> Report {
    let plan = context.plan();
    let report = |turns, resumable| Report {
        plan: plan.id.clone(),
        turns,
        wrote: context.writes.load(Ordering::Relaxed) > 0,
        resumable,
        journal_failed: context.journal_failed.load(Ordering::Relaxed),
    };
    // With no write to make there is nothing to journal or to lock.
    if plan.selection != Selection::Resumed
        && plan.turns.iter().all(|turn| turn.steps().is_empty())
        && plan.effect() == Effect::Nothing
    {
        let done = |turn: &Turn| TurnReport {
            message: turn.draft.notes.first().cloned(),
            ..ended(turn, Outcome::Done)
        };
        return report(plan.turns.iter().map(done).collect(), false);
    }

    let checked = check_all(context).await;
    if checked.iter().any(Result::is_err) {
        let refused = plan.turns.iter().zip(checked).map(|(turn, checked)| match checked {
            Ok(_) => ended(turn, Outcome::NotStarted),
            Err(halt) => halted(turn, halt),
        });
        return report(refused.collect(), plan.selection == Selection::Resumed);
    }
    let _alive = match begin(context).await {
        Ok(alive) => alive,
        Err(halt) => {
            return report(plan.turns.iter().map(|turn| halted(turn, halt.clone())).collect(), false);
        }
    };
    let turns = run_turns(context, checked.into_iter().flatten().collect()).await;
    let resumable = turns.iter().any(|turn| turn.outcome.can_be_resumed());
    end(context, &turns).await;
    report(turns, resumable)
}

/// Drafts every turn again, so that all pass before the first write. A cancel does not wait for that:
/// each of its turns checks itself.
async fn check_all(context: &Context) -> Vec<Result<Option<Turn>, Halt>> {
    let plan = context.plan();
    let checks = plan.turns.iter().enumerate().map(|(position, turn)| async move {
        if plan.intent == Intent::Cancel || turn.resumption.is_some() {
            return Ok(None);
        }
        TurnRun::new(context, position, turn)?.check_before_any_write().await.map(Some)
    });
    stream::iter(checks.collect::<Vec<_>>()).buffered(CHECKS_AT_ONCE).collect().await
}

async fn begin(context: &Context) -> Result<Option<Alive>, Halt> {
    let plan = context.plan();
    let options = plan.options.clone();
    let event = match plan.selection {
        Selection::Resumed => Event::Resumed { options },
        _ => Event::Planned { title: plan.title(), options, turns: plan.turns.iter().map(planned).collect() },
    };
    let can_wait = |turn: &&Turn| {
        turn.resumption.is_none() && (turn.order.intent.queues() || turn.order.intent.stops_rollouts())
    };
    let needs: Vec<_> = plan.turns.iter().filter(|turn| !can_wait(turn)).flat_map(Turn::locks).collect();
    let id = plan.id.clone();
    context.on_journal(move |journal| journal.begin(&id, event, &needs)).await
}

fn planned(turn: &Turn) -> PlannedTurn {
    PlannedTurn {
        source: turn.source.clone(),
        identity: turn.identity.clone(),
        subjects: turn.draft.subjects.clone(),
        locks: turn.locks(),
        order: turn.order.clone(),
        basis: turn.draft.basis.clone(),
        effect: turn.effect(),
    }
}

async fn run_turns(context: &Context, checked: Vec<Option<Turn>>) -> Vec<TurnReport> {
    let plan = context.plan();
    let is_cancel = plan.intent == Intent::Cancel;
    let at_once = if is_cancel { plan.turns.len().max(1) } else { plan.options.parallel.get() };
    let has_failed = &AtomicBool::new(false);
    let runs = plan.turns.iter().zip(checked).enumerate().map(|(position, (turn, checked))| async move {
        let report = match TurnRun::new(context, position, turn) {
            _ if has_failed.load(Ordering::Relaxed) && !is_cancel => ended(turn, Outcome::NotStarted),
            // Only a turn that starts at once can go by the check that was just made.
            Ok(run) => run.run(checked.filter(|_| position < at_once), has_failed).await,
            Err(halt) => halted(turn, halt),
        };
        has_failed.fetch_or(report.outcome != Outcome::Done, Ordering::Relaxed);
        context.tell(Update::TurnEnded { turn: position, report: report.clone() });
        (position, report)
    });
    let mut reports: Vec<_> =
        stream::iter(runs.collect::<Vec<_>>()).buffer_unordered(at_once).collect().await;
    reports.sort_by_key(|(position, _)| *position);
    reports.into_iter().map(|(_, report)| report).collect()
}

async fn end(context: &Context, turns: &[TurnReport]) {
    let event = match turns.iter().find(|turn| turn.outcome.can_be_resumed()) {
        Some(turn) => Event::Paused { why: turn.message.clone().unwrap_or_default() },
        None => {
            let mut outcomes = turns.iter().map(|turn| turn.outcome);
            Event::Ended {
                outcome: outcomes
                    .find(|o| !matches!(o, Outcome::Done | Outcome::NotStarted))
                    .unwrap_or(Outcome::Done),
            }
        }
    };
    context.record_if_possible(event).await;
    for (plan, why) in superseded(context, turns) {
        let _ = context.on_journal(move |journal| journal.append(&plan, Event::Discarded { why })).await;
    }
    let _ = context.on_journal(|journal| journal.flush()).await;
}

/// Unfinished plans whose every remaining group this one has dealt with since.
fn superseded(context: &Context, turns: &[TurnReport]) -> Vec<(crate::plan::PlanId, Text)> {
    let Plan { id, intent, .. } = context.plan();
    if intent.roll_options().is_none() && *intent != Intent::Cancel {
        return Vec::new();
    }
    let done: Vec<_> =
        turns.iter().filter(|turn| turn.outcome == Outcome::Done).flat_map(|turn| &turn.subjects).collect();
    let unfinished = context.journal.unfinished().into_iter().filter(|other| {
        other
            .remaining()
            .flat_map(|(_, turn, _)| &turn.subjects)
            .all(|left| done.iter().any(|d| d.id == left.id))
    });
    unfinished
        .map(|other| (other.id, format!("overtaken by the {} of plan {id}", intent.verb()).into()))
        .collect()
}

pub fn ended(turn: &Turn, outcome: Outcome) -> TurnReport {
    TurnReport {
        subjects: turn.draft.subjects.clone(),
        outcome,
        guard: None,
        message: None,
        warnings: Vec::new(),
    }
}

pub fn halted(turn: &Turn, halt: Halt) -> TurnReport {
    TurnReport { guard: halt.guard, message: Some(halt.message), ..ended(turn, halt.outcome) }
}
