//! A whole plan: checked again, journalled, and then run turn by turn.

use std::sync::atomic::Ordering;

use futures::{StreamExt, stream};

use super::context::Context;
use super::halt::Halt;
use super::turn_run::TurnRun;
use super::{Report, TurnReport, Update};
use crate::journal::{Alive, Event, Outcome};
use crate::plan::{Effect, Intent, Selection, Turn};

const CHECKS_AT_ONCE: usize = 8;

pub async fn run(context: &Context) -> Report {
    let plan = context.plan();
    let report = |turns, resumable| Report {
        plan: plan.id.clone(),
        turns,
        wrote: context.writes.load(Ordering::Relaxed) > 0,
        resumable,
        journal_failed: context.journal_failed.load(Ordering::Relaxed)
            && context.writes.load(Ordering::Relaxed) == 0,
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
    let resumable = end(context, &turns).await;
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
    let plan = context.plan().clone();
    let alive = context.on_journal(move |journal| journal.begin(&plan)).await?;
    context.is_on_record.store(alive.is_some(), Ordering::Relaxed);
    Ok(alive)
}

async fn run_turns(context: &Context, checked: Vec<Option<Turn>>) -> Vec<TurnReport> {
    let plan = context.plan();
    let is_cancel = plan.intent == Intent::Cancel;
    let at_once = if is_cancel { plan.turns.len().max(1) } else { plan.options.parallel.get() };
    let runs = plan.turns.iter().zip(checked).enumerate().map(|(position, (turn, checked))| async move {
        let report = match TurnRun::new(context, position, turn) {
            // One that was under way when its rolltop died would have gone on too.
            _ if context.has_failed() && turn.resumption.is_none() => ended(turn, Outcome::NotStarted),
            // Only a turn that starts at once can go by the check that was just made.
            Ok(run) => run.run(checked.filter(|_| position < at_once)).await,
            Err(halt) => halted(turn, halt),
        };
        if report.outcome != Outcome::Done {
            context.note_failure();
        }
        context.tell(Update::TurnEnded { turn: position, report: report.clone() });
        (position, report)
    });
    let mut reports: Vec<_> =
        stream::iter(runs.collect::<Vec<_>>()).buffer_unordered(at_once).collect().await;
    reports.sort_by_key(|(position, _)| *position);
    reports.into_iter().map(|(_, report)| report).collect()
}

/// Says whether the plan is left for `resume`.
async fn end(context: &Context, turns: &[TurnReport]) -> bool {
    let was_stopped = context.journal.stop_request(&context.plan().id).is_some();
    let paused = turns.iter().find(|turn| turn.outcome.can_be_resumed());
    let mut outcomes = turns.iter().map(|turn| turn.outcome);
    let event = match paused {
        Some(_) if was_stopped => Event::Ended { outcome: Outcome::Stopped },
        Some(turn) => Event::Paused { why: turn.message.clone().unwrap_or_default() },
        None => Event::Ended {
            outcome: outcomes
                .find(|o| !matches!(o, Outcome::Done | Outcome::NotStarted))
                .unwrap_or(Outcome::Done),
        },
    };
    context.record_if_possible(event).await;
    context.save_memory().await;
    paused.is_some() && !was_stopped && context.is_on_record.load(Ordering::Relaxed)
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
