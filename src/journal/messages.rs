//! Messages to a plan: pause, resume, promote and stop. Each is a journal entry, so any process can send one.

use super::{Error, Event, Journal, Process};
use crate::plan::{GateId, Outcome, PlanId};
use crate::text::Text;

/// What an operator can tell a running plan, short of stopping it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    Pause,
    Resume,
    /// It names its gate, so that it can never end a later one.
    Promote(GateId),
}

/// Where an open plan stands with its messages.
#[derive(Clone, Debug)]
pub struct MessageState {
    pub paused_by: Option<Text>,
    pub promoted_by: Option<Text>,
    /// The last gate that let it through.
    pub passed: Option<GateId>,
    /// Whether it has a write in flight.
    pub is_sending: bool,
    pub process: Option<Process>,
}

impl Journal {
    /// Appends a message, unless no process is running the plan, or it has been stopped or has left that gate.
    /// Returns whether it did.
    pub fn send_message(&self, plan: &PlanId, message: Message, reason: Option<Text>) -> Result<bool, Error> {
        let event = match message {
            Message::Pause => Event::PauseRequested { reason },
            Message::Resume => Event::ResumeRequested { reason },
            Message::Promote(id) => Event::PromoteRequested { id, reason },
        };
        let sent = self.append_if(plan, event, |view| {
            let open = view.index.plan(plan).filter(|open| open.stop.is_none());
            let fits = open.is_some_and(|open| match message {
                Message::Pause | Message::Resume => true,
                Message::Promote(id) => open.deploy.schedule.progress.gate == Some(id),
            });
            if fits && view.alive.contains_key(plan) {
                Ok(())
            } else {
                Err(Error::NotResumable(plan.clone()))
            }
        });
        was_appended(sent)
    }

    /// Returns `None` once the plan has ended.
    pub fn message_state(&self, plan: &PlanId) -> Option<MessageState> {
        let view = self.view.lock();
        let open = view.index.plan(plan)?;
        Some(MessageState {
            paused_by: open.deploy.paused_by.clone(),
            promoted_by: open.deploy.promoted_by.clone(),
            passed: open.deploy.schedule.progress.passed,
            is_sending: open.is_sending(),
            process: view.alive.get(plan).copied(),
        })
    }

    /// Ends a plan that has been told to stop, if it has no process to do that. Returns whether it did.
    pub fn end_if_stopped(&self, plan: &PlanId) -> Result<bool, Error> {
        was_appended(self.append_if(plan, Event::Ended { outcome: Outcome::Stopped }, |view| {
            match view.index.plan(plan) {
                Some(open) if open.stop.is_some() && !view.alive.contains_key(plan) => Ok(()),
                _ => Err(Error::NotResumable(plan.clone())),
            }
        }))
    }
}

fn was_appended(result: Result<(), Error>) -> Result<bool, Error> {
    match result {
        Err(Error::NotResumable(_)) => Ok(false),
        result => result.map(|()| true),
    }
}
