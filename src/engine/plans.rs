//! Lists plans, and pauses, promotes and resumes them, whichever process is running them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Engine, Error, Result};
use crate::fleet::GuardLevel;
use crate::journal::{GroupStatus, Message, PlanState, PlanStatus};
use crate::plan::{Gate, GuardId, Intent, Plan, RunOptions, Violation};
use crate::state::State;
use crate::text::Text;

/// How long a plan's process gets to act on a message. This is not scaled, because another process must react.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(60);
const DELIVERY_POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_PLANS_NAMED: usize = 10;
const MAX_GROUPS_NAMED: usize = 5;

/// How `promote` or `resume` reaches a plan.
#[derive(Clone, Debug)]
pub enum Continuation {
    /// Its process is running, and only needs to be told.
    Message(PlanMessage),
    /// No process is running it, so this one must confirm and run the rest.
    Run(Box<Plan>),
}

/// A message for a running plan that has not been sent yet.
#[derive(Clone, Debug)]
pub struct PlanMessage {
    pub plan: Arc<PlanStatus>,
    pub message: Message,
    pub reason: Option<Text>,
    /// This is set if a guard forbids sending it.
    pub refusal: Option<Violation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// The plan has the message. The text says what happens now.
    Received(Text),
    /// The plan's process exited first. The plan is where it was.
    NoProcess,
}

impl PlanMessage {
    /// No `--confirm` is needed, but one that names another group or count is about another plan.
    pub fn check_confirm(&self, confirm: &str) -> Result<(), Violation> {
        let (groups, confirm) = (self.plan.groups(), confirm.trim());
        if confirm == groups.len().to_string() || groups.iter().any(|it| it.resource.name == confirm) {
            return Ok(());
        }
        let (title, count) = (&self.plan.title, groups.len());
        let message =
            format!("not confirmed: the plan is to {title}, which takes --confirm {count}, not {confirm}");
        Err(Violation::new(GuardId::Confirmation, message))
    }

    /// What to ask before sending it.
    pub fn question(&self) -> String {
        let PlanStatus { id, title, waves, .. } = &*self.plan;
        match self.message {
            Message::Pause => format!("Pause plan {id} ({title})?"),
            Message::Resume => format!("Resume plan {id} ({title})?"),
            Message::Promote(gate) if gate.gate == Gate::Hold => {
                let next = self.plan.parts.iter().filter(|part| part.wave == gate.wave + 1);
                let names = Text::list(next.map(|part| &part.resource.name), MAX_GROUPS_NAMED);
                format!("Start wave {} of {waves} ({names}) of plan {id} ({title})?", gate.wave + 1)
            }
            Message::Promote(gate) => format!("End {gate} of plan {id} ({title}) early?"),
        }
    }
}

impl Engine {
    /// Returns the open plans and those that ended recently, newest first.
    pub async fn plans(&self) -> Result<Vec<Arc<PlanStatus>>> {
        self.state.on_disk(State::catch_up).await?;
        Ok(self.state.journal.plan_statuses())
    }

    /// Returns the plan with this id, however old it is.
    pub async fn find_plan(&self, id: &str) -> Result<Arc<PlanStatus>> {
        let wanted = id.trim().to_owned();
        let found = self.state.on_disk(move |state| {
            state.catch_up()?;
            let found = state.journal.find_plan(&wanted)?;
            found.map_or_else(|| state.journal.check_team_is_read().map(|()| None), |plan| Ok(Some(plan)))
        });
        found
            .await?
            .ok_or_else(|| Error::usage(format!("there is no plan {id:?}; `rolltop plans` lists them")))
    }

    /// Prepares a pause of the plan with this id, or of the only one that is running.
    pub async fn pause(&self, id: Option<&str>) -> Result<PlanMessage> {
        let is_running = |plan: &PlanStatus| {
            plan.has_process && !plan.state.has_ended() && plan.intent != Some(Intent::Cancel)
        };
        // Pausing twice is no error, but a plan that is still going is the one that is meant.
        let is_going = |plan: &PlanStatus| is_running(plan) && plan.state != PlanState::Paused;
        let must_be_going = id.is_none() && self.plans().await?.iter().any(|plan| is_going(plan));
        let fits = |plan: &PlanStatus| if must_be_going { is_going(plan) } else { is_running(plan) };
        let plan = self.choose_plan(id, "running", fits).await?;
        Ok(self.message_for(plan, Message::Pause, None))
    }

    /// Prepares to end the present bake or hold of the plan with this id, or of the only one that has any.
    pub async fn promote(&self, id: Option<&str>, extra: &RunOptions) -> Result<Continuation> {
        let wanted = "baking or awaiting promotion";
        let status = self.choose_plan(id, wanted, |plan| plan.promotable_gate().is_some()).await?;
        let gate = status.promotable_gate();
        if let Some(gate) = gate.filter(|_| status.has_process) {
            let message = self.message_for(status, Message::Promote(gate), extra.reason.clone());
            return Ok(Continuation::Message(message));
        }
        let plan = self.resume(Some(status.id.text()), extra).await?;
        let mut plan = plan.filter(|plan| plan.schedule.progress.gate == gate).ok_or_else(|| {
            Error::usage(format!("plan {} has moved on meanwhile; see `rolltop plans`", status.id))
        })?;
        (plan.schedule.promotes, plan.options.deploy.detach) = (gate, true);
        Ok(Continuation::Run(Box::new(plan)))
    }

    /// Prepares to resume a paused or unfinished plan. Returns `None` if there is none.
    pub async fn continue_plan(&self, id: Option<&str>, extra: &RunOptions) -> Result<Option<Continuation>> {
        let mut plans = self.plans().await?;
        plans.retain(|plan| match id {
            Some(id) => *plan.id.text() == id.trim(),
            None => matches!(plan.state, PlanState::Paused | PlanState::Interrupted),
        });
        match plans.as_slice() {
            [plan] if plan.state == PlanState::Paused => {
                let message = self.message_for(Arc::clone(plan), Message::Resume, extra.reason.clone());
                Ok(Some(Continuation::Message(message)))
            }
            [plan] if plan.state == PlanState::AwaitingPromotion && plan.has_process => {
                let id = &plan.id;
                Err(Error::usage(format!(
                    "plan {id} is not paused but awaiting promotion; run `rolltop promote {id}`"
                )))
            }
            [_, _, ..] if plans.iter().any(|plan| plan.state == PlanState::Paused) => {
                Err(several("paused or unfinished", &plans))
            }
            _ => Ok(self.resume(id, extra).await?.map(|plan| Continuation::Run(Box::new(plan)))),
        }
    }

    /// Journals a message, and waits until it has taken effect.
    pub async fn send_message(&self, sending: &PlanMessage) -> Result<Delivery> {
        if let Some(refusal) = &sending.refusal {
            return Err(Error::usage(Text::of(refusal)));
        }
        let (id, message) = (&sending.plan.id, sending.message);
        let (plan, reason) = (id.clone(), sending.reason.clone());
        let was_sent =
            self.state.on_disk(move |state| state.journal.send_message(&plan, message, reason)).await?;
        let began = Instant::now();
        loop {
            let (journal, plan) = (&self.state.journal, self.find_plan(id.text()).await?);
            let Some(state) = journal.message_state(id).filter(|_| !plan.state.has_ended()) else {
                let plan = self.find_plan(id.text()).await?;
                return if was_sent && plan.state != PlanState::Stopped || plan.state == PlanState::Done {
                    Ok(Delivery::Received(format!("Plan {id} has ended: it is {}.", plan.state).into()))
                } else {
                    Err(Error::Stuck(format!("plan {id} is {} now", plan.state).into()))
                };
            };
            let has_arrived = match (message, state.process) {
                (Message::Promote(gate), _) if state.passed >= Some(gate) => true,
                (_, None) => return Ok(Delivery::NoProcess),
                (Message::Promote(_), _) => false,
                // The journal refuses every later write, so only one that is in flight can still start a batch.
                (Message::Pause, _) => was_sent && !state.is_sending,
                (Message::Resume, Some(process)) => was_sent && !process.is_suspended(),
            };
            if has_arrived {
                return Ok(Delivery::Received(describe_effect(&plan, message)));
            }
            if let Some(process) = state.process
                && (process.is_suspended() || began.elapsed() > DELIVERY_TIMEOUT)
            {
                let problem = if process.is_suspended() { "is suspended" } else { "has not answered" };
                return Err(Error::Stuck(
                    format!("plan {id} was told, but {process} {problem}; continue that process, or end it and run this again").into(),
                ));
            }
            tokio::time::sleep(DELIVERY_POLL_INTERVAL).await;
        }
    }

    async fn choose_plan(
        &self,
        id: Option<&str>,
        wanted: &str,
        fits: impl Fn(&PlanStatus) -> bool,
    ) -> Result<Arc<PlanStatus>> {
        if let Some(id) = id {
            let plan = self.find_plan(id).await?;
            let misfit =
                || Error::usage(format!("plan {} is not {wanted}: it is {}", plan.id, describe(&plan)));
            return if fits(&plan) { Ok(plan) } else { Err(misfit()) };
        }
        let mut plans = self.plans().await?;
        plans.retain(|plan| fits(plan));
        if plans.is_empty() {
            self.state.journal.check_team_is_read()?;
        }
        match plans.as_slice() {
            [] => Err(Error::usage(format!("no plan is {wanted}; `rolltop plans` lists them all"))),
            [only] => Ok(Arc::clone(only)),
            _ => Err(several(wanted, &plans)),
        }
    }

    /// A message decides what is written to the clouds, so a read-only run may not send one.
    fn message_for(&self, plan: Arc<PlanStatus>, message: Message, reason: Option<Text>) -> PlanMessage {
        // Another machine may call its sources anything.
        let by_id = |part: &GroupStatus| Some(self.sources.parse_id(part.resource.id.as_str()).first()?.0);
        let mut sources =
            plan.parts.iter().filter_map(|part| self.sources.named(&part.source).or_else(|| by_id(part)));
        let is_read_only = self.is_read_only || sources.any(|it| it.config.guard == GuardLevel::ReadOnly);
        let refusal = is_read_only
            .then(|| Violation::new(GuardId::ReadOnly, "this run, or a source of the plan, is read-only"))
            .or_else(|| {
                let error = self.state.journal.check_can_message(&plan.id).err()?;
                Some(Violation::new(GuardId::TeamUnreachable, Text::of(error)))
            });
        PlanMessage { plan, message, reason, refusal }
    }
}

fn describe(plan: &PlanStatus) -> String {
    match (plan.state, &plan.message) {
        (PlanState::AwaitingPromotion, _) => "awaiting promotion, with no process".into(),
        (PlanState::Running, _) if plan.intent == Some(Intent::Cancel) => "a cancel".into(),
        (state, Some(message)) => format!("{state} ({message})"),
        (state, None) => state.to_string(),
    }
}

fn several(wanted: &str, plans: &[Arc<PlanStatus>]) -> Error {
    let listed =
        Text::list(plans.iter().map(|plan| format!("{} ({})", plan.id, plan.title)), MAX_PLANS_NAMED);
    Error::usage(format!("several plans are {wanted}; name one: {listed}"))
}

fn describe_effect(plan: &PlanStatus, message: Message) -> Text {
    let id = &plan.id;
    let cloud_paced = plan.parts.iter().filter(|part| part.is_cloud_paced).map(|part| &part.resource.name);
    let cloud_paced = Text::list(cloud_paced, MAX_GROUPS_NAMED);
    let mut text = match message {
        Message::Pause => format!("Plan {id} is paused, and starts no further batch or group."),
        Message::Resume => format!("Plan {id} is no longer paused."),
        Message::Promote(gate) => format!("Plan {id} is promoted past {gate}."),
    };
    if message == Message::Pause && !cloud_paced.is_empty() {
        text += &format!(
            " The cloud paces the rollout of {cloud_paced}, which goes on; `rolltop cancel` stops it."
        );
    }
    match plan.state {
        PlanState::Paused => text += &format!(" To continue, run: rolltop resume {id}"),
        PlanState::AwaitingPromotion => text += &format!(" For its next wave, run: rolltop promote {id}"),
        _ => {}
    }
    text.into()
}
