//! The types in which a cloud answers the executor about a step.

use std::time::Duration;

use crate::fleet::{Group, ResourceId};
use crate::http::{self, Reader, Request};
use crate::plan::{GuardId, Payload, Preview, Violation};
use crate::text::Text;

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlanError {
    /// The operator made a mistake, such as giving a malformed reference.
    #[error("{0}")]
    Usage(Text),
    /// The reference is well formed, but names nothing that exists.
    #[error("{0}")]
    NoSuchTarget(Text),
    /// The group has two versions, and the request's `from` must name one of these references.
    #[error("{group} runs two versions; say which to change with --from: {}", Text::list(versions, 2))]
    WhichVersion { group: Text, versions: Vec<Text> },
    #[error("{0}")]
    Refused(Violation),
    #[error(transparent)]
    Read(#[from] http::Error),
}

impl PlanError {
    pub fn usage(message: impl Into<Text>) -> Self {
        Self::Usage(message.into())
    }

    pub fn refused(guard: GuardId, message: impl Into<Text>) -> Self {
        Self::Refused(Violation::new(guard, message))
    }

    pub fn changed(message: impl Into<Text>) -> Self {
        Self::refused(GuardId::Changed, message)
    }
}

/// A step's payload could not be unpacked.
impl From<serde_json::Error> for PlanError {
    fn from(error: serde_json::Error) -> Self {
        Self::refused(GuardId::Unsupported, format!("this rolltop cannot read the journalled step: {error}"))
    }
}

/// The result of [`Cloud::prepare`](super::Cloud::prepare).
pub enum Prepared {
    /// `groups` is the fresh read of every group that the step disrupts, for the guards.
    Send { request: Box<Request>, groups: Vec<Group> },
    /// Nothing needs to be sent, for this reason. The step counts as done, so a later one must wait for anything in
    /// flight.
    Skip(Text),
    /// The write cannot be sent yet, for a transient reason. The executor asks again shortly, until the stall limit.
    NotReady(Text),
}

impl Prepared {
    pub fn send(request: Request, groups: Vec<Group>) -> Self {
        Self::Send { request: Box::new(request), groups }
    }
}

/// What the cloud needs in order to follow a write, such as its operation's URL. It is kept only in memory.
pub type Receipt = Payload;

/// The result of [`Cloud::interpret`](super::Cloud::interpret).
pub enum WriteOutcome {
    /// The write is observed next, with this receipt if there is one. Use this also for a rejection that only a read
    /// can judge.
    Observe(Option<Receipt>),
    /// The write had no effect, because there was nothing left to do.
    NoOp(Text),
    /// The write had no effect, for a transient reason. The executor runs again from `back` steps earlier.
    Retry { back: usize, why: Text },
    /// It had no effect.
    Failed(Text),
}

/// The result of [`Cloud::observe`](super::Cloud::observe).
#[derive(Clone, Debug)]
pub enum Observation {
    /// The write has left no trace. For a batch, this also means that some members are untouched and none is in
    /// flight.
    NotStarted,
    Running(Progress),
    /// The step is done. The texts are warnings, such as of a field that changed unasked.
    Done(Vec<Text>),
    /// The call or its operation failed.
    Failed(Text),
    /// The call worked and the rollout did not: it failed, was stopped, or left members outdated.
    RolloutFailed(Text),
    /// As [`WriteOutcome::Retry`], for a rejection that came inside the operation.
    Retry {
        back: usize,
        why: Text,
    },
    /// A read cannot tell whether the write was made.
    Unknown(Text),
}

impl Observation {
    pub fn running(note: impl Into<Text>) -> Self {
        Self::Running(Progress::waiting(note))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// A status such as `2 of 3 healthy`. It is shown each time that it changes.
    pub note: Text,
    /// This rises when the step makes progress, which restarts its timeout.
    pub progress_counter: u32,
    /// The time for pauses and warm-ups, which is added to that timeout.
    pub grace: Duration,
}

impl Progress {
    pub fn waiting(note: impl Into<Text>) -> Self {
        Self { note: note.into(), progress_counter: 0, grace: Duration::ZERO }
    }
}

/// Returns a request as a plan shows it.
pub fn preview(reader: &Reader, request: &Request) -> Option<Preview> {
    let url = reader.destination(request).ok()?;
    Some(Preview {
        method: request.method.as_str().into(),
        url: url.as_str().into(),
        body: request.redacted_body(),
    })
}

/// What a write's action really does, whatever the rest of its step says.
pub struct ActionScope {
    /// The resource that it addresses, which is the step's own unless the record was edited.
    pub resource: ResourceId,
    /// The groups that it changes, where they can be others than those requested.
    pub groups: Vec<ResourceId>,
    pub effect: ActionEffect,
}

impl ActionScope {
    pub fn of(resource: ResourceId, effect: ActionEffect) -> Self {
        Self { resource, groups: Vec::new(), effect }
    }
}

/// What can be told from an action alone.
#[derive(Clone, Copy)]
pub enum ActionEffect {
    Changes,
    /// `at_least` is 0 where the platform chooses the members.
    Replaces {
        at_least: usize,
    },
    /// It updates members that the next step replaces.
    PrecedesReplacement {
        at_least: usize,
    },
    Deletes,
}
