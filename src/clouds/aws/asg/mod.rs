//! Auto Scaling groups.
//!
//! A refresh carries its own desired configuration, which the group takes over only on success. So the target is
//! the refresh's while one is going forward, and the group's own at any other time.

mod calls;
mod draft;
mod findings;
mod launch;
mod members;
mod refresh;
mod roll;
mod snapshot;
mod steps;
mod wire;

pub use self::calls::Listed;
pub use self::members::Tally;
pub use self::snapshot::{Extras, Snapshot};
pub use self::steps::GroupAction;
