//! The exit codes, and the mapping from errors to them.

use std::fmt::Display;
use std::process::ExitCode;

use crate::exec::Verdict;
use crate::{config, engine};

pub type CommandResult = Result<Exit, Failure>;

/// The exit codes that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    RolloutFailed = 3,
    TimedOut = 4,
    Refused = 5,
    /// Something could not be read.
    Incomplete = 6,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Interrupted => Self::Interrupted,
            Verdict::Failed => Self::Failed,
            Verdict::RolloutFailed => Self::RolloutFailed,
            Verdict::TimedOut => Self::TimedOut,
            Verdict::Refused => Self::Refused,
            Verdict::Done => Self::Success,
        }
    }
}

/// An exit code with an error message.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: message.to_string() }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Exit::Interrupted, "interrupted")
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(error)
    }
}

impl From<config::Error> for Failure {
    fn from(error: config::Error) -> Self {
        Self::usage(error)
    }
}

impl From<engine::Error> for Failure {
    fn from(error: engine::Error) -> Self {
        use engine::Error::{Failed, Incomplete, NeedsReference, Refused, Stuck, Usage, WhichVersion};
        let exit = match error {
            Usage(_) | NeedsReference(_) | WhichVersion { .. } => Exit::Usage,
            Incomplete(_) => Exit::Incomplete,
            Stuck(_) => Exit::RolloutFailed,
            Refused(_) => Exit::Refused,
            Failed(_) => Exit::Failed,
        };
        Self::new(exit, error)
    }
}

impl From<rolltop_sim::Error> for Failure {
    fn from(error: rolltop_sim::Error) -> Self {
        Self::new(if error.is_usage() { Exit::Usage } else { Exit::Failed }, error)
    }
}
