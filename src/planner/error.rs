//! Why a request could not be resolved or planned.

use crate::fleet::{Resource, ResourceId};
use crate::http;
use crate::journal;
use crate::plan::GuardId;
use crate::text::Text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A bad name, reference or option.
    #[error("{0}")]
    Usage(Text),
    /// The request needs an image or template, which a front end can ask the operator for.
    #[error("{0}; choose one with --to")]
    NeedsReference(Text),
    /// The request needs one of `versions` as its `from`, which a front end can ask the operator for.
    #[error("{group} runs two versions; say which to change with --from: {}", Text::list(versions, 2))]
    WhichVersion { group: Text, versions: Vec<Text> },
    /// Something could not be read, so the answer might be wrong.
    #[error("{0}")]
    Incomplete(Text),
    /// A plan is stuck in a way that only the operator can end.
    #[error("{0}")]
    Stuck(Text),
    /// A guard refuses, and there is no plan to show it on.
    #[error("{0}")]
    Refused(Text),
    #[error("{0}")]
    Failed(Text),
}

impl Error {
    pub fn usage(message: impl Into<Text>) -> Self {
        Self::Usage(message.into())
    }

    pub fn no_such_group(id: &ResourceId, error: &http::Error) -> Self {
        Self::usage(format!("there is no group {id}: {error}"))
    }

    pub fn unreadable(resource: &Resource, error: &http::Error) -> Self {
        Self::Incomplete(format!("{} cannot be read: {error}", resource.name).into())
    }
}

impl From<journal::Error> for Error {
    fn from(error: journal::Error) -> Self {
        match error {
            journal::Error::TeamUnreachable { .. } => {
                Self::Refused(format!("{}: {error}", GuardId::TeamUnreachable).into())
            }
            error => Self::Failed(Text::of(error)),
        }
    }
}
