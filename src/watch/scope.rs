//! Holds the polling state of one scope: a subscription, project, Spot account or AWS region.

use std::collections::BTreeMap;

use enum_map::EnumMap;
use jiff::Timestamp;
use tokio::time::Instant;

use super::intervals::Tier;
use super::periodic_call::PeriodicCall;
use crate::fleet::ResourceId;
use crate::text::Text;

/// A scope's list call and its queues of units to read.
#[derive(Default)]
pub struct PolledScope {
    /// This is `None` for the pseudo-scope of the units that were requested by id.
    pub list: Option<PeriodicCall>,
    /// The last list failed completely, and not only in part.
    pub list_failed: bool,
    pub notes: Vec<Text>,
    /// How many groups the last complete list returned.
    pub group_count: usize,
    /// How many units of that list are watched.
    pub unit_count: usize,
    pub queues: EnumMap<Tier, ReadQueue>,
}

/// A scope's units in one tier.
#[derive(Default)]
pub struct ReadQueue {
    pub waiting: BTreeMap<QueueKey, ResourceId>,
    pub in_flight: usize,
    pub last_started: Option<Instant>,
    pub last_succeeded: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueKey {
    pub due: Instant,
    /// Orders the units that are due at the same instant.
    pub sequence: u64,
}

impl PolledScope {
    /// The unit of `tier` that is due first, unless the scope cannot start another read in that tier.
    pub fn next_read(&self, tier: Tier) -> Option<QueueKey> {
        // While the list call is failing, low-priority reads are suspended. The list's retries detect recovery.
        let is_suspended = self.list_failed && tier > Tier::Rolling;
        let queue = &self.queues[tier];
        if is_suspended || queue.in_flight >= tier.scope_concurrency() {
            return None;
        }
        queue.waiting.keys().next().copied()
    }
}
