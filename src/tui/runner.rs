//! Runs effects. Slow ones run as background tasks, and reply with an event.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use super::event::{AppEvent, Effect, PlanInput, Ticket};
use super::report_page::{PERIODS, Report, ReportRequest};
use super::terminal::Terminal;
use crate::engine::{self, Continuation, Engine, Explanation, PlanChoice, RollbackPlanRequest, Selector};
use crate::journal::{Event, JournalEntry, JournalTail};
use crate::plan::{Confirmed, PlanId};
use crate::present::{Tone, doctor, handover};
use crate::text::Text;
use crate::watch::{Snapshot, Urgency, Watcher};

const MAX_JOURNAL_ENTRIES: usize = 1000;

/// Connects the console's effects to the engine, the watcher and the terminal.
pub struct EffectRunner {
    engine: Engine,
    watcher: Watcher,
    events: UnboundedSender<AppEvent>,
    /// The running planning task. It is aborted when a newer one starts, so that it sends no more requests.
    planning: Option<AbortHandle>,
    interrupt: CancellationToken,
}

impl EffectRunner {
    pub fn new(engine: Engine, watcher: Watcher, events: UnboundedSender<AppEvent>) -> Self {
        Self { engine, watcher, events, planning: None, interrupt: CancellationToken::new() }
    }

    pub fn run(&mut self, effect: Effect, terminal: &mut Terminal) -> io::Result<()> {
        let engine = self.engine.clone();
        match effect {
            Effect::Plan(ticket, plan_input) => {
                let task =
                    self.spawn(async move { AppEvent::Planned(ticket, plan(&engine, plan_input).await) });
                if let Some(previous) = self.planning.replace(task) {
                    previous.abort();
                }
            }
            Effect::Run(ticket, confirmed) => self.start_plan(ticket, *confirmed),
            Effect::Interrupt => self.interrupt.cancel(),
            // It is safe to ignore an error here. The list is a convenience, and the image can still be
            // typed.
            Effect::Choices(key) => {
                self.spawn(async move {
                    let choices = engine.choices(&key).await.unwrap_or_default();
                    AppEvent::Choices(key, choices)
                });
            }
            Effect::Diff(ticket, row) => {
                self.spawn(async move { AppEvent::Diff(ticket, engine.diff(&row).await) });
            }
            Effect::BootLog(ticket, group, member) => {
                self.spawn(async move {
                    let log = engine.boot_log(&Selector::Id(group), Some(member.as_str()), usize::MAX).await;
                    AppEvent::BootLog(ticket, log)
                });
            }
            Effect::Address(ticket, row, member) => {
                self.spawn(
                    async move { AppEvent::Address(ticket, engine.member_address(&row, &member).await) },
                );
            }
            Effect::Explain(ticket, text) => {
                tokio::spawn(explain(engine, ticket, text, self.events.clone()));
            }
            Effect::Record(record, reason) => {
                self.spawn(async move {
                    match record.write(&engine, reason).await {
                        Ok(text) => AppEvent::Notice(Tone::Plain, text),
                        Err(error) => AppEvent::Notice(Tone::Bad, Text::of(error)),
                    }
                });
            }
            Effect::Journal(plan) => {
                self.spawn(async move { AppEvent::Journal(plan.clone(), read_journal(&engine, plan).await) });
            }
            Effect::Report(ticket, request) => {
                let fleet = Arc::clone(&self.watcher.snapshots().borrow());
                self.spawn(async move { AppEvent::Report(ticket, report(&engine, request, &fleet).await) });
            }
            Effect::Focus(key) => self.watcher.set_focus(key),
            Effect::Refresh(key) => self.watcher.refresh(&key),
            Effect::RefreshAll => self.watcher.refresh_all(),
            Effect::Copy(text) => terminal.copy(&text)?,
            Effect::Alert(text) => terminal.alert(&text)?,
            Effect::Suspend => terminal.suspend()?,
        }
        Ok(())
    }

    /// Runs `work` in the background, and sends its result to the console.
    fn spawn(&self, work: impl Future<Output = AppEvent> + Send + 'static) -> AbortHandle {
        let events = self.events.clone();
        tokio::spawn(async move { send(&events, work.await) }).abort_handle()
    }

    fn start_plan(&self, ticket: Ticket, confirmed: Confirmed) {
        let (mut run, events, interrupt) =
            (self.engine.run(confirmed), self.events.clone(), self.interrupt.clone());
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    () = interrupt.cancelled(), if !run.interrupt.is_cancelled() => run.interrupt.cancel(),
                    update = run.updates.recv() => {
                        let Some(update) = update else { return };
                        send(&events, AppEvent::Run(ticket, update));
                    }
                }
            }
        });
    }
}

async fn plan(engine: &Engine, plan_input: PlanInput) -> engine::Result<Option<Continuation>> {
    let plan = match plan_input {
        PlanInput::Resume(id, options) => return engine.continue_plan(Some(id.text()), &options).await,
        PlanInput::Promote(id, options) => return engine.promote(Some(id.text()), &options).await.map(Some),
        PlanInput::Pause(id, _) => {
            return Ok(Some(Continuation::Message(engine.pause(Some(id.text())).await?)));
        }
        PlanInput::Restore(group, options) => match engine.restore(&[group.to_string()], options).await? {
            Some(request) => engine.plan(&request).await?,
            None => return Ok(None),
        },
        PlanInput::RollbackPlan(id, roll, options) => {
            engine
                .plan_rollback(&RollbackPlanRequest {
                    plan: PlanChoice::Id(id.text().clone()),
                    roll,
                    options,
                })
                .await?
        }
        PlanInput::New(request) => engine.plan(&request).await?,
        // Its form makes the record, and asks for no plan.
        PlanInput::Ack(..) => return Ok(None),
    };
    Ok(Some(Continuation::Run(Box::new(plan))))
}

async fn report(engine: &Engine, request: ReportRequest, fleet: &Snapshot) -> engine::Result<Report> {
    Ok(match request {
        ReportRequest::Timeline(request) => Report::Timeline(Box::pin(engine.timeline(&request)).await?),
        ReportRequest::GroupTimeline(row) => Report::Timeline(engine.group_timeline(&row, PERIODS[0]).await),
        ReportRequest::Handover(period) => {
            let (mut fleet, now) = (fleet.clone(), Timestamp::now());
            fleet.rows.sort_by_cached_key(|row| (Urgency::of(row), row.group.name.clone()));
            let tail = engine.journal_tail(handover::MAX_JOURNAL_ENTRIES).await;
            let actions = tail.map(|tail| handover::past_actions(&tail.entries, period, now));
            Report::markdown(handover::note(&fleet, &engine.outstanding().await, &actions, period, now))
        }
        ReportRequest::Doctor => {
            let mut blocks = doctor::journal(engine.check_journal().await.err().map(Text::of).as_ref());
            blocks.section(engine.check_team().await.as_ref().map(doctor::team).unwrap_or_default());
            for source in engine.check_sources().await {
                blocks.section(doctor::source(&source));
            }
            Report::Blocks(blocks)
        }
    })
}

/// One plan's entries are all shown. Across plans, the routine ones would bury the rest.
async fn read_journal(engine: &Engine, plan: Option<PlanId>) -> engine::Result<JournalTail> {
    if let Some(plan) = plan {
        return engine.search_journal(MAX_JOURNAL_ENTRIES, move |entry| entry.plan == plan).await;
    }
    let is_routine = |entry: &JournalEntry| {
        matches!(entry.event, Event::Answered { status: Some(200..300), .. } | Event::BakeProgress { .. })
    };
    let mut tail = engine.journal_tail(MAX_JOURNAL_ENTRIES).await?;
    tail.entries.retain(|entry| !is_routine(entry));
    Ok(tail)
}

/// Replies twice: as soon as the text is parsed, and again once the clouds have answered.
async fn explain(engine: Engine, ticket: Ticket, text: Arc<str>, events: UnboundedSender<AppEvent>) {
    match engine::parse_errors(text.as_bytes().to_vec()).await {
        Ok(errors) => {
            let unchecked = errors.iter().cloned().map(Explanation::unchecked).collect();
            send(&events, AppEvent::Parsed(ticket, Ok(unchecked)));
            send(&events, AppEvent::Checked(ticket, engine.explain(errors).await));
        }
        Err(error) => send(&events, AppEvent::Parsed(ticket, Err(Text::of(error)))),
    }
}

/// Sending fails only after the console has closed, when nothing needs the event any more.
fn send(events: &UnboundedSender<AppEvent>, event: AppEvent) {
    events.send(event).ok();
}
