//! The events that go into [`App::update`](super::app::App::update), and the effects that it returns.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use crossterm::event::MouseEvent;
use jiff::Timestamp;
use ratatui::layout::Size;

use super::key::Key;
use super::record::Record;
use super::report_page::{Report, ReportRequest};
use crate::engine::{self, Continuation, Explanation, PlanRequest};
use crate::exec::Update;
use crate::fleet::{BootLog, ResourceId, Row, RowKey, TargetChoice, TargetDiff};
use crate::journal::JournalTail;
use crate::plan::{Confirmed, Intent, PlanId, RollOptions, RunOptions};
use crate::present::Tone;
use crate::text::Text;
use crate::watch::Snapshot;

/// The current time on both clocks. Ages use the wall clock, which keeps running while the machine sleeps.
/// Delays use the monotonic clock, which cannot jump.
#[derive(Clone, Copy, Debug)]
pub struct Clocks {
    pub wall: Timestamp,
    pub instant: Instant,
}

impl Clocks {
    pub fn now() -> Self {
        Self { wall: Timestamp::now(), instant: Instant::now() }
    }
}

/// Matches a reply to its request, so that a reply to a superseded request can be ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket(u64);

/// Input from the terminal, the clock, the watcher or a background task.
#[derive(Debug)]
pub enum AppEvent {
    /// Keys that arrived together.
    Keys(Vec<Key>),
    Paste(String),
    Mouse(MouseEvent),
    Resize(Size),
    /// Time has passed, and no input is waiting.
    Tick,
    /// A signal arrived, or the terminal hung up.
    Terminated,
    Fleet(Arc<Snapshot>),
    /// A plan, or a message for a running one. It is `None` if nothing is left to resume or restore.
    Planned(Ticket, engine::Result<Option<Continuation>>),
    Choices(RowKey, Vec<TargetChoice>),
    Diff(Ticket, engine::Result<TargetDiff>),
    BootLog(Ticket, engine::Result<BootLog>),
    Address(Ticket, engine::Result<Option<IpAddr>>),
    /// The result of parsing the pasted text. [`AppEvent::Checked`] follows once the clouds have answered.
    Parsed(Ticket, Result<Vec<Explanation>, Text>),
    Checked(Ticket, Vec<Explanation>),
    Journal(Option<PlanId>, engine::Result<JournalTail>),
    Report(Ticket, engine::Result<Report>),
    Run(Ticket, Update),
    Notice(Tone, Text),
}

/// Work that [`App::update`](super::app::App::update) asks the runtime to do.
#[derive(Debug)]
pub enum Effect {
    Plan(Ticket, PlanInput),
    /// The only effect that writes to a cloud.
    Run(Ticket, Box<Confirmed>),
    /// Tells running plans to send no further step.
    Interrupt,
    /// Journals a confirmed decision, with its reason.
    Record(Record, Option<Text>),
    Choices(RowKey),
    Diff(Ticket, Arc<Row>),
    /// Loads the boot log of the member with this id.
    BootLog(Ticket, RowKey, Text),
    /// Looks up the IP address of the member with this id.
    Address(Ticket, Arc<Row>, Text),
    Explain(Ticket, Arc<str>),
    /// Loads the end of the journal, or the entries of one plan.
    Journal(Option<PlanId>),
    Report(Ticket, ReportRequest),
    Focus(Option<RowKey>),
    Refresh(RowKey),
    RefreshAll,
    Copy(String),
    /// A rollout failed, stalled, ended or is at risk.
    Alert(Text),
    Suspend,
}

/// What the plan dialog asks the engine to plan.
#[derive(Clone, Debug)]
pub enum PlanInput {
    New(PlanRequest),
    Resume(PlanId, RunOptions),
    Restore(ResourceId, RunOptions),
    Promote(PlanId, RunOptions),
    Pause(PlanId, RunOptions),
    RollbackPlan(PlanId, RollOptions, RunOptions),
    Ack(Vec<Arc<Row>>, RunOptions),
}

impl PlanInput {
    pub fn options(&self) -> &RunOptions {
        let (Self::New(PlanRequest { options, .. })
        | Self::Resume(_, options)
        | Self::Restore(_, options)
        | Self::Promote(_, options)
        | Self::Pause(_, options)
        | Self::Ack(_, options)
        | Self::RollbackPlan(.., options)) = self;
        options
    }

    pub fn options_mut(&mut self) -> &mut RunOptions {
        let (Self::New(PlanRequest { options, .. })
        | Self::Resume(_, options)
        | Self::Restore(_, options)
        | Self::Promote(_, options)
        | Self::Pause(_, options)
        | Self::Ack(_, options)
        | Self::RollbackPlan(.., options)) = self;
        options
    }

    pub fn roll_options(&self) -> Option<&RollOptions> {
        match self {
            Self::New(request) => request.intent.roll_options(),
            Self::RollbackPlan(_, roll, _) => Some(roll),
            _ => None,
        }
    }

    pub fn roll_options_mut(&mut self) -> Option<&mut RollOptions> {
        match self {
            Self::New(PlanRequest { intent: Intent::Repoint { roll }, .. }) => roll.as_mut(),
            Self::New(PlanRequest { intent: Intent::Roll(roll) | Intent::Rollback(roll), .. })
            | Self::RollbackPlan(_, roll, _) => Some(roll),
            _ => None,
        }
    }
}

/// The effects that the current update has produced so far.
#[derive(Default)]
pub struct EffectQueue {
    effects: Vec<Effect>,
    last_ticket: u64,
}

impl EffectQueue {
    pub fn push(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Queues an effect whose reply will carry a new ticket, and returns that ticket.
    pub fn push_with_ticket(&mut self, effect: impl FnOnce(Ticket) -> Effect) -> Ticket {
        self.last_ticket += 1;
        self.push(effect(Ticket(self.last_ticket)));
        Ticket(self.last_ticket)
    }

    pub fn take(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }
}
