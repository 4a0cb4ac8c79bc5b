//! Reads the fleet, either once for a command ([`refresh_once`]) or continuously ([`start`]).

mod changes;
mod circuit_breaker;
mod intervals;
mod inventory;
mod periodic_call;
mod poller;
mod refresh;
mod retention;
mod scope;
mod snapshot;
mod unit;
mod urgency;
mod watcher;

pub use changes::{Change, ChangeDetector, ChangeKind, RolloutMarks, RolloutResult, TrackedRollout};
pub use inventory::{Inventory, inventory};
pub use poller::WatchTargets;
pub use refresh::{RefreshDetail, refresh_once};
#[cfg(test)]
pub use snapshot::SourceError;
pub use snapshot::{Snapshot, SourceStatus};
pub use urgency::{Flag, Urgency};
pub use watcher::{Watcher, start};
