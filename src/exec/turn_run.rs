//! One turn: waiting for its place, drafting it afresh, running its steps, and tidying up after a failure.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::context::{Context, Heed};
use super::halt::Halt;
use super::plan_run::{ended, halted};
use super::step_run::{Flow, StepRun};
use super::{Site, TurnReport, Update};
use crate::clouds::{PlanError, Reading};
use crate::fleet::{Phase, Text};
use crate::http::ErrorKind;
use crate::journal::{Event, Outcome, StopCause};
use crate::plan::{self, GuardId, Intent, Refusal, Step, Turn};

/// How long a stopped plan is given to let go. This is real time: it is another process that must react.
const HANDOVER: Duration = Duration::from_secs(30);
const HANDOVER_GLANCE: Duration = Duration::from_millis(25);
const MOST_REPEATS: u32 = 5;
/// Reads that fail in a row before the plan is paused.
const READ_TRIES: u32 = 5;
const READ_PAUSE: Duration = Duration::from_secs(3);

pub struct TurnRun<'a> {
    pub context: &'a Context,
    pub site: &'a Site,
    pub position: usize,
    /// As the operator saw it.
    pub shown: &'a Turn,
    warnings: Mutex<Vec<Text>>,
}

impl<'a> TurnRun<'a> {
    pub fn new(context: &'a Context, position: usize, shown: &'a Turn) -> Result<Self, Halt> {
        Ok(Self { context, site: context.site(shown)?, position, shown, warnings: Mutex::default() })
    }

    pub async fn check_before_any_write(&self) -> Result<Turn, Halt> {
        self.context.check_not_stopped().await?;
        let fresh = self.context.unless_stopped(Heed::InterruptOnly, self.draft()).await??;
        plan::check_same_size(self.shown, &fresh).map_or(Ok(()), Err)?;
        self.approve(fresh)
    }

    async fn draft(&self) -> Result<Turn, PlanError> {
        self.site
            .draft(&self.context.journal, &self.context.plan().id, self.shown.index, self.shown.order.clone())
            .await
    }

    fn approve(&self, fresh: Turn) -> Result<Turn, Halt> {
        let overrides = &self.context.plan().options.overrides;
        let standing = fresh.objections.iter().find(|refusal| refusal.stands(overrides)).cloned();
        let unreadable = standing.clone().filter(|refusal| refusal.guard == GuardId::Unreadable);
        match unreadable.or_else(|| plan::check_unchanged(self.shown, &fresh)).or(standing) {
            Some(refusal) => Err(refusal.into()),
            None => Ok(fresh),
        }
    }

    pub async fn run(&self, checked: Option<Turn>, another_failed: &AtomicBool) -> TurnReport {
        let result = match self.get_ready(checked).await {
            Ok(turn) if turn.order.intent != Intent::Cancel && another_failed.load(Ordering::Relaxed) => {
                return ended(self.shown, Outcome::NotStarted);
            }
            Ok(turn) => self.run_ready(&turn).await,
            Err(halt) => Err(halt),
        };
        let report = match result {
            Ok(message) => TurnReport { message, ..ended(self.shown, Outcome::Done) },
            Err(halt) => halted(self.shown, halt),
        };
        if !report.outcome.can_be_resumed() {
            let (turn, title, message) = (self.shown.index, self.shown.title(), report.message.clone());
            self.context
                .record_if_possible(Event::TurnEnded { turn, title, outcome: report.outcome, message })
                .await;
        }
        TurnReport {
            warnings: self.warnings.lock().map(|warnings| warnings.clone()).unwrap_or_default(),
            ..report
        }
    }

    /// Waits for whatever is ahead, and gives the turn as it is to be run now.
    async fn get_ready(&self, checked: Option<Turn>) -> Result<Turn, Halt> {
        self.context.check_not_stopped().await?;
        if self.shown.resumption.is_some() {
            return Ok(self.shown.clone());
        }
        let intent = &self.shown.order.intent;
        if *intent == Intent::Cancel {
            // A paced roll is stopped even if the cloud cannot be read.
            self.stop(&self.shown.held_by, StopCause::Cancel).await?;
        }
        let mut turn = match checked {
            Some(turn) => turn,
            None => self.redraft().await?,
        };
        while turn.is_queued() || !turn.held_by.is_empty() {
            match intent {
                Intent::Cancel => return self.stop(&turn.held_by, StopCause::Cancel).await.map(|()| turn),
                Intent::Rollback(_) => self.stop(&turn.held_by, StopCause::Rollback).await?,
                _ => self.queue(&turn).await?,
            }
            turn = self.redraft().await?;
        }
        Ok(turn)
    }

    async fn redraft(&self) -> Result<Turn, Halt> {
        self.approve(self.patiently(Heed::EveryStop, || self.draft()).await?)
    }

    /// Tells running plans to stop. A cancel waits until none has a write on the wire; a rollback, until
    /// they have gone.
    async fn stop(&self, plans: &[plan::PlanId], cause: StopCause) -> Result<(), Halt> {
        let holding = || {
            self.context.journal.holders(&self.shown.locks()).into_iter().filter(|h| plans.contains(&h.id))
        };
        for holder in holding().filter(|holder| holder.stop.is_none()) {
            let event = Event::StopRequested { by_plan: self.context.plan().id.clone(), cause };
            let recorded = self.context.on_journal(move |journal| journal.append(&holder.id, event)).await?;
            let unstopped = || {
                Halt::new(Outcome::Trouble, "another rolltop's roll cannot be stopped without the journal")
            };
            recorded.ok_or_else(unstopped)?;
        }
        let began = Instant::now();
        while let Some(holder) = holding().find(|holder| cause == StopCause::Rollback || holder.is_sending())
        {
            if began.elapsed() > HANDOVER {
                let message = format!("plan {} was told to stop and has not yet let go", holder.id);
                return Err(Halt::new(Outcome::Trouble, message));
            }
            tokio::time::sleep(HANDOVER_GLANCE).await;
            self.context.check_not_stopped().await?;
        }
        Ok(())
    }

    /// Waits until no rollout runs on the turn's groups and no earlier plan holds them.
    async fn queue(&self, turn: &Turn) -> Result<(), Halt> {
        let Some(first) = turn.draft.groups.first() else { return Ok(()) };
        let mut told = None;
        loop {
            let reading = Reading { history: &*self.context.journal, thorough: false };
            let read = || async { Ok(self.site.cloud.read(&first.id, reading).await?) };
            let unit = self.patiently(Heed::EveryStop, read).await?;
            let rows: Vec<_> =
                unit.into_iter().map(|group| self.site.observe(&self.context.journal, group)).collect();
            let mut ours =
                rows.iter().map(|row| &row.group).filter(|g| turn.draft.groups.iter().any(|o| o.id == g.id));
            let holder = self.context.journal.holders(&turn.locks()).into_iter().next();
            let holder = holder.filter(|holder| holder.id != self.context.plan().id);
            let ahead = holder.map(|holder| format!("plan {}", holder.id).into());
            let Some(ahead) = ours.find_map(|group| group.busy_with()).or(ahead) else { return Ok(()) };
            if rows.iter().any(|row| row.phase() == Phase::Stalled) {
                return Err(Halt::new(
                    Outcome::Trouble,
                    "the rollout ahead has stalled, so nothing was started",
                ));
            }
            if told.replace(ahead.clone()).as_ref() != Some(&ahead) {
                self.waiting(format!("queued behind {ahead}"));
            }
            self.sleep(Heed::EveryStop, self.site.cloud.cadence().0).await?;
            self.context.check_not_stopped().await?;
        }
    }

    /// Gives what there is to say of a turn that went well.
    async fn run_ready(&self, turn: &Turn) -> Result<Option<Text>, Halt> {
        let steps = &turn.draft.steps;
        if turn.resumption.is_none() {
            let began = Event::TurnBegan {
                turn: turn.index,
                title: turn.title(),
                pace: turn.draft.pace,
                steps: steps.clone(),
            };
            self.context.record(began).await?;
        }
        self.context.tell(Update::TurnBegan { turn: self.position, steps: steps.clone() });
        let mut index = turn.resumption.map_or(0, |resumption| resumption.step);
        let mut in_doubt = turn.resumption.is_some_and(|resumption| resumption.in_doubt);
        let mut repeats = 0;
        while let Some(step) = steps.get(index) {
            let run = StepRun { turn_run: self, turn, index, step, heed: Heed::EveryStop };
            let halt = match run.run(std::mem::take(&mut in_doubt)).await {
                Ok(Flow::Next) => {
                    index += 1;
                    continue;
                }
                Ok(Flow::Leave) => return Ok(Some("started; the platform goes on by itself".into())),
                Ok(Flow::Again { back, why }) if repeats < MOST_REPEATS => {
                    self.waiting(format!("trying again: {why}"));
                    (index, repeats) = (index.saturating_sub(back), repeats + 1);
                    self.sleep(Heed::EveryStop, READ_PAUSE * repeats).await?;
                    continue;
                }
                Ok(Flow::Again { why, .. }) => Halt::new(Outcome::Failed, why),
                // All that was asked for is done. The setting stays on show until it can go back.
                Err(halt)
                    if !step.restores.is_empty()
                        && halt.outcome == Outcome::Refused
                        && turn.order.intent != Intent::Restore
                        && !step.has_other_effects() =>
                {
                    run.give_up(&halt).await;
                    self.left_loosened(step, &halt);
                    index += 1;
                    continue;
                }
                Err(halt) => halt,
            };
            if !halt.outcome.can_be_resumed() {
                run.give_up(&halt).await;
                self.put_back(turn, index + 1).await;
            }
            return Err(halt);
        }
        Ok(if steps.is_empty() && self.shown.held_by.is_empty() {
            turn.draft.notes.first().cloned()
        } else {
            None
        })
    }

    /// After a failure, tries the steps that restore what is still loosened.
    async fn put_back(&self, turn: &Turn, from: usize) {
        if let Some((_, StopCause::Rollback)) = self.context.journal.stop_request(&self.context.plan().id) {
            return;
        }
        let loosened = self.context.journal.agenda().loosened;
        let is_due = |step: &Step| {
            step.restores.iter().any(|t| {
                loosened.iter().any(|l| l.plan == self.context.plan().id && l.temporary.is_same_setting(t))
            })
        };
        for (index, step) in turn
            .draft
            .steps
            .iter()
            .enumerate()
            .skip(from)
            .filter(|(_, step)| is_due(step) && !step.has_other_effects())
        {
            let run = StepRun { turn_run: self, turn, index, step, heed: Heed::InterruptOnly };
            let halt = match run.run(false).await {
                Ok(Flow::Next | Flow::Leave) => continue,
                Ok(Flow::Again { why, .. }) => Halt::new(Outcome::Failed, why),
                Err(halt) => halt,
            };
            run.give_up(&halt).await;
            self.left_loosened(step, &halt);
        }
    }

    fn left_loosened(&self, step: &Step, halt: &Halt) {
        for temporary in &step.restores {
            let plan::Temporary { group_name, setting, was, now, .. } = temporary;
            self.warn(format!("{group_name}: {setting} is still {now}, not {was} ({}); `rolltop restore` puts it back later", halt.message).into());
        }
    }

    /// Reads, sitting out passing faults and an expired login. If they last, the plan is paused.
    pub async fn patiently<T, F>(&self, heed: Heed, read: impl Fn() -> F) -> Result<T, Halt>
    where
        F: Future<Output = Result<T, PlanError>>,
    {
        let (began, mut tries) = (Instant::now(), 0);
        loop {
            let error = match self.context.unless_stopped(heed, read()).await? {
                Ok(value) => return Ok(value),
                Err(PlanError::Read(error)) if error.is_passing() || error.kind == ErrorKind::SignedOut => {
                    error
                }
                Err(PlanError::Read(error)) if error.kind == ErrorKind::NotFound => {
                    return Err(Refusal::new(
                        GuardId::Changed,
                        format!("{} is gone: {error}", self.shown.title()),
                    )
                    .into());
                }
                Err(error) => return Err(error.into()),
            };
            tries += 1;
            let will_pass = matches!(error.kind, ErrorKind::SignedOut | ErrorKind::Throttled);
            if tries >= READ_TRIES
                && (!will_pass || began.elapsed() > self.real(self.site.config.timing.stall_after))
            {
                return Err(self.unreadable(Text::of(error)));
            }
            if tries == 1 {
                self.waiting(format!("paused: {error}"));
            }
            self.sleep(heed, READ_PAUSE * tries.min(READ_TRIES)).await?;
        }
    }

    /// Before the first write this is a plain refusal. After it there is something to resume.
    fn unreadable(&self, why: Text) -> Halt {
        let has_begun = self.context.writes.load(Ordering::Relaxed) > 0
            || self.context.plan().selection == plan::Selection::Resumed;
        if has_begun {
            Halt::new(Outcome::Paused, why)
        } else {
            Refusal::new(GuardId::Unreadable, why).into()
        }
    }

    pub fn real(&self, nominal: Duration) -> Duration {
        self.site.config.timing.scale.real(nominal)
    }

    pub async fn sleep(&self, heed: Heed, nominal: Duration) -> Result<(), Halt> {
        self.context.unless_stopped(heed, tokio::time::sleep(self.real(nominal))).await
    }

    pub fn waiting(&self, why: impl Into<Text>) {
        self.context.tell(Update::Waiting { turn: self.position, why: why.into() });
    }

    pub fn warn(&self, text: Text) {
        self.context.tell(Update::Warning { turn: self.position, text: text.clone() });
        if let Ok(mut warnings) = self.warnings.lock() {
            warnings.push(text);
        }
    }
}
