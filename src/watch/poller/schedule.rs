//! Decides which calls are due, and starts them.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{CallResult, Poller};
use crate::fleet::ResourceId;
use crate::http::Priority;
use crate::text::Text;
use crate::watch::intervals::{Now, Tier};
use crate::watch::periodic_call::PeriodicCall;
use crate::watch::scope::QueueKey;
use crate::watch::unit::{ReadState, RefreshReason};

/// How many lists may be in flight in one source.
const LIST_CONCURRENCY: usize = 8;
/// Long lists set the peak of memory, so fewer run at once unless the source's are known to be short.
const LONG_LIST_CONCURRENCY: usize = 3;
const SHORT_LIST_GROUPS: usize = 50;

/// The calls in flight. Each returns the index of its poller with its result.
type Calls = JoinSet<(usize, CallResult)>;

impl Poller {
    /// Starts every call that is due, within the concurrency limits. Returns when the next one is due.
    pub fn dispatch(&mut self, index: usize, calls: &mut Calls, now: Now) -> Option<Instant> {
        if self.next_dispatch.is_some_and(|at| at <= now.instant) {
            self.next_dispatch = self.start_calls(index, calls, now);
        }
        self.next_dispatch
    }

    fn start_calls(&mut self, index: usize, calls: &mut Calls, now: Now) -> Option<Instant> {
        if let Some(discovery) = &mut self.discovery
            && discovery.due().is_some_and(|due| due <= now.instant)
        {
            discovery.start();
            let cloud = Arc::clone(&self.source.cloud);
            calls.spawn(
                Priority::Idle.run(async move { (index, CallResult::Discovery(cloud.scopes().await)) }),
            );
        }
        let next_discovery = self.discovery.as_ref().and_then(PeriodicCall::due);
        let next_list = self.start_lists(index, calls, now);
        let next_reads = Tier::ALL.map(|tier| self.start_reads(tier, index, calls, now));
        [next_discovery, next_list].into_iter().chain(next_reads).flatten().min()
    }

    fn list_concurrency(&self) -> usize {
        let lists = self.scopes.values().filter_map(|scope| scope.list.as_ref());
        let finished = lists.filter(|list| list.has_finished_once).count();
        if self.size.groups < finished * SHORT_LIST_GROUPS { LIST_CONCURRENCY } else { LONG_LIST_CONCURRENCY }
    }

    fn start_lists(&mut self, index: usize, calls: &mut Calls, now: Now) -> Option<Instant> {
        let concurrency = self.list_concurrency();
        loop {
            let lists = self.scopes.values().filter_map(|scope| scope.list.as_ref());
            if lists.filter(|list| list.due().is_none()).count() >= concurrency {
                return None;
            }
            let waiting = self.scopes.iter_mut().filter_map(|(name, scope)| {
                let list = scope.list.as_mut()?;
                Some((list.due()?, name.as_ref()?, list))
            });
            let (due, name, list) = waiting.min_by_key(|(due, ..)| *due)?;
            if due > now.instant {
                return Some(due);
            }
            list.start();
            let (source, scope) = (self.source.clone(), name.clone());
            calls.spawn(Priority::Idle.run(async move {
                let listing = source.list(&scope).await;
                (index, CallResult::List { scope, began: now, listing })
            }));
        }
    }

    fn start_reads(&mut self, tier: Tier, index: usize, calls: &mut Calls, now: Now) -> Option<Instant> {
        while self.in_flight[tier] < tier.source_concurrency(self.size) {
            let candidates = self
                .scopes
                .iter()
                .filter_map(|(name, scope)| Some((name, scope.next_read(tier)?, &scope.queues[tier])));
            // Each scope has its own rate limit. So of those with a read due, the least busy goes first, and
            // ties are served round-robin.
            let (name, key, _) = candidates.min_by_key(|(_, key, queue)| {
                (key.due.max(now.instant), queue.in_flight, queue.last_started)
            })?;
            if key.due > now.instant {
                return Some(key.due);
            }
            self.start_read(&name.clone(), tier, key, index, calls, now);
        }
        None
    }

    fn start_read(
        &mut self,
        scope: &Option<Text>,
        tier: Tier,
        key: QueueKey,
        index: usize,
        calls: &mut Calls,
        now: Now,
    ) {
        let Some(queue) = self.scopes.get_mut(scope).map(|scope| &mut scope.queues[tier]) else { return };
        let Some(id) = queue.waiting.remove(&key) else { return };
        let Some(unit) = self.units.get_mut(&id) else { return };
        let priority = unit.priority();
        let is_focused = self.focused_unit.as_ref() == Some(&id);
        let source = self.source.clone();
        let task = calls.spawn(priority.run(async move {
            let groups = if is_focused { source.read_detailed(&id).await } else { source.read(&id).await };
            (index, CallResult::Read { unit: id, began: now, task: tokio::task::id(), groups })
        }));
        unit.record_attempt(now);
        unit.read_state = ReadState::InFlight { tier, priority, task, since: now.wall };
        queue.last_started = Some(now.instant);
        queue.in_flight += 1;
        self.in_flight[tier] += 1;
    }

    /// Reads a unit ahead of its schedule. Repeated requests merge, so at most one read runs and one waits.
    pub(super) fn request_read(&mut self, id: &ResourceId, reason: RefreshReason, now: Now) {
        use RefreshReason::Requested;
        let Some(unit) = self.units.get_mut(id) else { return };
        unit.refresh_reason = match (unit.refresh_reason, reason) {
            (Some(Requested { at: earlier }), Requested { at }) => Some(Requested { at: earlier.min(at) }),
            (earlier, _) => earlier.max(Some(reason)),
        };
        // A read at idle priority may wait for its budget for a long time, so it is replaced.
        if matches!(unit.read_state, ReadState::InFlight { priority: Priority::Idle, .. }) {
            self.unschedule(id);
        }
        self.enqueue(id, now);
    }

    /// Queues a unit's next read. A unit that is being read is left alone, and is queued when that read finishes.
    pub(super) fn enqueue(&mut self, id: &ResourceId, now: Now) {
        self.next_dispatch = Some(now.instant);
        if self.units.get(id).is_none_or(|unit| matches!(unit.read_state, ReadState::InFlight { .. })) {
            return;
        }
        self.unschedule(id);
        let attention = self.attention(id);
        let Some(unit) = self.units.get_mut(id) else { return };
        let tier = unit.tier(attention);
        unit.slowest_tier = self.intervals.slower(unit.slowest_tier, tier);
        let (Some(tier), Some(scope)) = (tier, self.scopes.get_mut(&unit.scope)) else { return };
        self.last_queue_sequence += 1;
        let key = QueueKey {
            due: unit.due(tier, self.intervals.in_scope(scope.unit_count), self.epoch, now),
            sequence: self.last_queue_sequence,
        };
        scope.queues[tier].waiting.insert(key, id.clone());
        unit.read_state = ReadState::Queued(tier, key);
    }

    /// Removes a unit from its queue, or aborts its read.
    pub(super) fn unschedule(&mut self, id: &ResourceId) {
        let Some(unit) = self.units.get_mut(id) else { return };
        let Some(scope) = self.scopes.get_mut(&unit.scope) else { return };
        match std::mem::take(&mut unit.read_state) {
            ReadState::Unscheduled => {}
            ReadState::Queued(tier, key) => {
                scope.queues[tier].waiting.remove(&key);
            }
            ReadState::InFlight { tier, task, .. } => {
                task.abort();
                for count in [&mut scope.queues[tier].in_flight, &mut self.in_flight[tier]] {
                    *count = count.saturating_sub(1);
                }
            }
        }
    }
}
