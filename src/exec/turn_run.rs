//! One turn: running its steps, and tidying up after a failure.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::context::{Context, Heed};
use super::halt::Halt;
use super::plan_run::{ended, halted};
use super::step_run::{Flow, StepRun};
use super::{Site, TurnReport, Update};
use crate::clouds::PlanError;
use crate::fleet::Text;
use crate::http::ErrorKind;
use crate::journal::{Event, Loosened, Outcome, StepOutcome, StopCause};
use crate::plan::{Draft, GuardId, Intent, Refusal, Selection, Step, Temporary, Turn};

/// How often one step is tried again after a refusal that may pass.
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

    pub async fn run(&self, checked: Option<Turn>) -> TurnReport {
        let report = self.attempt(checked).await.unwrap_or_else(|halt| {
            self.context.note_failure();
            halted(self.shown, halt)
        });
        if report.outcome == Outcome::Trouble {
            for group in &self.shown.draft.groups {
                self.context.journal.remember(&group.id, |memory| memory.ailing = true);
            }
        }
        if !report.outcome.can_be_resumed() && report.outcome != Outcome::NotStarted {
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

    async fn attempt(&self, checked: Option<Turn>) -> Result<TurnReport, Halt> {
        self.context.check_not_stopped().await?;
        let message = match self.shown.order.intent {
            _ if self.shown.resumption.is_some() => self.run_steps(self.shown).await?,
            Intent::Cancel => self.cancel().await?,
            _ => match self.get_ready(checked).await? {
                Some(turn) => self.run_steps(&turn).await?,
                None => return Ok(ended(self.shown, Outcome::NotStarted)),
            },
        };
        Ok(TurnReport { message, ..ended(self.shown, Outcome::Done) })
    }

    /// Stops other plans and the cloud's own rollout. Each is tried even if the other cannot be done.
    async fn cancel(&self) -> Result<Option<Text>, Halt> {
        let mut plans = self.shown.held_by.clone();
        let mut stopped = self.stop(&plans, StopCause::Cancel).await;
        let mut turn = self.redraft().await?;
        if stopped.is_ok() && turn.held_by.iter().any(|plan| !plans.contains(plan)) {
            plans.clone_from(&turn.held_by);
            stopped = self.stop(&plans, StopCause::Cancel).await;
            turn = self.redraft().await?;
        }
        let message = self.run_steps(&turn).await?;
        stopped?;
        Ok(match plans.as_slice() {
            [] => message,
            plans => Some(format!("stopped plan {}", Text::list(plans, 3)).into()),
        })
    }

    /// Gives what there is to say of a turn that went well.
    async fn run_steps(&self, turn: &Turn) -> Result<Option<Text>, Halt> {
        let Draft { steps, pace, waived, drift, notes, .. } = &turn.draft;
        if turn.resumption.is_none() {
            let (steps, waived, drift) = (steps.clone(), waived.clone(), drift.clone());
            let began =
                Event::TurnBegan { turn: turn.index, title: turn.title(), pace: *pace, steps, waived, drift };
            self.context.record(began).await?;
        }
        self.context.tell(Update::TurnBegan { turn: self.position, steps: steps.clone() });
        let mut index = turn.steps_done();
        let mut in_doubt = turn.resumption.is_some_and(|resumption| resumption.in_doubt);
        let mut repeats = HashMap::<usize, u32>::new();
        while let Some(step) = steps.get(index) {
            let run = StepRun { turn_run: self, turn, index, step, heed: Heed::EveryStop };
            let repeats = repeats.entry(index).or_default();
            let halt = match run.run(std::mem::take(&mut in_doubt)).await {
                Ok(Flow::Next) => {
                    index += 1;
                    continue;
                }
                Ok(Flow::Leave) => {
                    for (_, step) in self.restores_due(turn, index + 1) {
                        self.left_loosened(step, "the rollout is still running");
                    }
                    return Ok(Some("started; the platform goes on by itself".into()));
                }
                Ok(Flow::Again { back, why }) if *repeats < MOST_REPEATS => {
                    self.waiting(format!("trying again: {why}"));
                    *repeats += 1;
                    let Err(halt) = self.sleep(Heed::EveryStop, READ_PAUSE * *repeats).await else {
                        index = index.saturating_sub(back);
                        continue;
                    };
                    halt
                }
                Ok(Flow::Again { why, .. }) => Halt::new(Outcome::Failed, why),
                // All that was asked for is done. The setting stays on show until it can go back.
                Err(halt)
                    if step.only_restores()
                        && halt.outcome == Outcome::Refused
                        && turn.order.intent != Intent::Restore =>
                {
                    run.give_up(StepOutcome::Deferred, &halt).await;
                    self.left_loosened(step, &halt.message);
                    index += 1;
                    continue;
                }
                Err(halt) => halt,
            };
            if !halt.outcome.can_be_resumed() {
                self.context.note_failure();
                run.give_up(StepOutcome::Failed, &halt).await;
                self.put_back(turn, index + 1).await;
            }
            return Err(halt);
        }
        Ok(notes.first().filter(|_| steps.is_empty()).cloned())
    }

    /// The steps from `from` on that put back something which is loosened now.
    fn restores_due<'t>(&self, turn: &'t Turn, from: usize) -> Vec<(usize, &'t Step)> {
        let loosened = self.context.journal.agenda().loosened;
        // What an earlier plan left is this one's to put back only once it has written something itself.
        let is_ours = |known: &Loosened| {
            known.plan == self.context.plan().id || self.context.writes.load(Ordering::Relaxed) > 0
        };
        let is_loosened =
            |t| loosened.iter().any(|known| known.temporary.is_same_setting(t) && is_ours(known));
        let later = turn.draft.steps.iter().enumerate().skip(from);
        later.filter(|(_, step)| step.only_restores() && step.restores.iter().any(is_loosened)).collect()
    }

    /// After a failure, tries the steps that restore what is still loosened.
    async fn put_back(&self, turn: &Turn, from: usize) {
        if let Some((_, StopCause::Rollback)) = self.context.journal.stop_request(&self.context.plan().id) {
            return;
        }
        for (index, step) in self.restores_due(turn, from) {
            let run = StepRun { turn_run: self, turn, index, step, heed: Heed::InterruptOnly };
            let halt = match run.run(false).await {
                Ok(Flow::Next | Flow::Leave) => continue,
                Ok(Flow::Again { why, .. }) => Halt::new(Outcome::Failed, why),
                Err(halt) => halt,
            };
            let is_unsafe = halt.outcome == Outcome::Refused;
            run.give_up(if is_unsafe { StepOutcome::Deferred } else { StepOutcome::Failed }, &halt).await;
            self.left_loosened(step, &halt.message);
        }
    }

    fn left_loosened(&self, step: &Step, why: &str) {
        for Temporary { group_name, setting, was, now, .. } in &step.restores {
            let state = format!("{group_name}: {setting} is still {now}, not {was} ({why})");
            self.warn(format!("{state}; `rolltop restore` puts it back later").into());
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
                Err(PlanError::Read(error)) => return Err(self.unreadable(Text::of(error))),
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
            || self.context.plan().selection == Selection::Resumed;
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
        self.context.unless_stopped(heed, tokio::time::sleep(self.real(nominal))).await?;
        // However short the pauses are, a cancel from elsewhere is seen after each.
        if heed == Heed::EveryStop { self.context.glance().await } else { Ok(()) }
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
