//! Limits rolltop's own request rate, because autoscalers and deploy tools draw on the same cloud quotas.
//!
//! Each bucket mirrors one of the cloud's. A priority may only drain a bucket down to its reserve, and polls may
//! only use part of the refill rate. That leaves the rest for more important requests.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::bucket::Bucket;
use super::pollers::Pollers;
use super::{Error, ErrorKind, Limit, Priority, Result};

/// A call fails if it is blocked for longer than this, so that the operator sees the throttling and not a hang.
const MAX_BLOCK_WAIT: Duration = Duration::from_secs(10);
/// While other clients keep a bucket low, a call fails after this long, for the same reason.
const MAX_RESERVE_WAIT: Duration = Duration::from_secs(60);
const MIN_RECHECK_DELAY: Duration = Duration::from_millis(50);
/// Up to this many buckets are never pruned. They cost little, and may have a limit that came from a reply.
const PRUNING_THRESHOLD: usize = 1024;
const PRUNING_INTERVAL: Duration = Duration::from_secs(5);
const RATE_WINDOW: Duration = Duration::from_secs(60);

/// One token that a request takes from one of the cloud's rate-limit buckets.
#[derive(Clone, Debug)]
pub struct BucketCost {
    /// Names one of the cloud's buckets, such as a scale set's reads.
    pub bucket: String,
    /// The documented limit, or a cautious guess until a [`Quota`] reports the real one.
    pub limit: Limit,
}

/// The state of a bucket, as a reply's headers report it.
#[derive(Clone, Debug)]
pub struct Quota {
    pub bucket: String,
    pub remaining: u32,
    pub limit: Option<Limit>,
}

/// A source's request statistics, for display.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub requests_last_minute: u32,
    /// How many requests the cloud has throttled since the process started.
    pub throttled: u64,
    /// The longest time left on any block that the cloud has asked for.
    pub blocked_for: Option<Duration>,
}

pub(super) struct Budget {
    time_scale: f64,
    state: Mutex<BudgetState>,
    pollers: OnceLock<Arc<Pollers>>,
}

#[derive(Default)]
struct BudgetState {
    buckets: HashMap<String, Bucket>,
    pruned_at: Option<Instant>,
    sent: VecDeque<Instant>,
    throttled: u64,
    blocked_until: Option<Instant>,
}

impl Budget {
    pub fn new(time_scale: f64) -> Self {
        Self { time_scale, state: Mutex::default(), pollers: OnceLock::new() }
    }

    pub fn share_polling(&self, path: PathBuf) {
        self.pollers.get_or_init(|| Pollers::new(path));
    }

    pub fn pollers(&self) -> u32 {
        self.pollers.get().map_or(1, |pollers| pollers.last_count())
    }

    /// Waits until every bucket has room for `priority`, and then takes a token from each.
    pub async fn acquire(&self, costs: &[BucketCost], priority: Priority) -> Result<()> {
        let began = Instant::now();
        let pollers = match self.pollers.get() {
            Some(pollers) if priority.is_polling() => pollers.count().await,
            _ => 1,
        };
        while let Some(wait) = self.try_acquire(costs, priority, pollers, began)? {
            // Jitter stops the waiting calls from all waking at once.
            tokio::time::sleep(wait.mul_f64(1.0 + fastrand::f64() / 10.0)).await;
        }
        Ok(())
    }

    /// Takes the tokens and returns `None`, or returns how long to wait before trying again.
    fn try_acquire(
        &self,
        costs: &[BucketCost],
        priority: Priority,
        pollers: u32,
        began: Instant,
    ) -> Result<Option<Duration>> {
        let mut state = self.state.lock();
        let now = Instant::now();
        state.prune(now, self.time_scale);
        let mut wait = Duration::ZERO;
        for cost in costs {
            let bucket = state.bucket(cost, now);
            bucket.refill(now, self.time_scale);
            let blocked = bucket.blocked_for(priority, now);
            if blocked > MAX_BLOCK_WAIT {
                let message = format!("the cloud asked for no requests for another {} s", blocked.as_secs());
                return Err(Error::new(ErrorKind::Throttled, message));
            }
            if now - began > MAX_RESERVE_WAIT
                && bucket.reserve_deficit(priority, now - began, self.time_scale) > 0.0
            {
                let message =
                    "the rate limit is nearly used up, so rolltop is leaving the rest to other clients";
                return Err(Error::new(ErrorKind::Throttled, message));
            }
            let short = bucket.wait(priority, now - began, self.time_scale);
            // A reply in flight may show that the limit is higher than the guess, so a long wait is rechecked early.
            wait = wait.max(blocked).max(short.min(began.elapsed().max(MIN_RECHECK_DELAY)));
        }
        if !wait.is_zero() {
            return Ok(Some(wait));
        }
        for cost in costs {
            if let Some(bucket) = state.buckets.get_mut(&cost.bucket) {
                bucket.take(priority, pollers);
            }
        }
        state.sent.push_back(now);
        Ok(None)
    }

    pub fn apply_quotas(&self, costs: &[BucketCost], quotas: &[Quota]) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        for quota in quotas {
            let bucket = match costs.iter().find(|cost| cost.bucket == quota.bucket) {
                Some(cost) => Some(state.bucket(cost, now)),
                None => state.buckets.get_mut(&quota.bucket),
            };
            if let Some(bucket) = bucket {
                bucket.refill(now, self.time_scale);
                bucket.apply_quota(quota.remaining, quota.limit);
            }
        }
    }

    pub fn record_success(&self, costs: &[BucketCost]) {
        let mut state = self.state.lock();
        for cost in costs {
            if let Some(bucket) = state.buckets.get_mut(&cost.bucket) {
                bucket.reset_backoff();
            }
        }
    }

    /// Records that the cloud throttled a call or sent `Retry-After`. All of the call's buckets are blocked, unless
    /// the quotas say which one is exhausted.
    pub fn block(&self, costs: &[BucketCost], quotas: &[Quota], error: &Error) {
        let is_exhausted =
            |cost: &BucketCost| quotas.iter().any(|q| q.bucket == cost.bucket && q.remaining == 0);
        let is_known = costs.iter().any(is_exhausted);
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.throttled += u64::from(error.kind == ErrorKind::Throttled);
        for cost in costs.iter().filter(|cost| !is_known || is_exhausted(cost)) {
            let until =
                state.bucket(cost, now).block(Priority::current(), error.retry_after, now, self.time_scale);
            state.blocked_until = state.blocked_until.max(Some(until));
        }
    }

    pub fn usage(&self) -> Usage {
        let now = Instant::now();
        let mut state = self.state.lock();
        state.prune(now, self.time_scale);
        Usage {
            requests_last_minute: u32::try_from(state.sent.len()).unwrap_or(u32::MAX),
            throttled: state.throttled,
            blocked_for: state.blocked_until.and_then(|until| until.checked_duration_since(now)),
        }
    }
}

impl BudgetState {
    /// Creates the bucket if it was never used or was pruned, which can happen while its call is in flight.
    fn bucket(&mut self, cost: &BucketCost, now: Instant) -> &mut Bucket {
        self.buckets.entry(cost.bucket.clone()).or_insert_with(|| Bucket::full(cost.limit, now))
    }

    /// Removes the buckets that have refilled, since a new one would be identical.
    fn prune(&mut self, now: Instant, time_scale: f64) {
        while self.sent.front().is_some_and(|sent| now.duration_since(*sent) > RATE_WINDOW) {
            self.sent.pop_front();
        }
        let is_due = self.pruned_at.is_none_or(|at| now.duration_since(at) > PRUNING_INTERVAL);
        if is_due && self.buckets.len() > PRUNING_THRESHOLD {
            self.buckets.retain(|_, bucket| {
                bucket.refill(now, time_scale);
                !bucket.is_unused(now)
            });
            self.buckets.shrink_to(self.buckets.len() * 2);
            self.pruned_at = Some(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_yields_to_other_clients_for_a_bounded_time() {
        let budget = Budget::new(1.0);
        let costs =
            [BucketCost { bucket: "lists".into(), limit: Limit { capacity: 90, refill_per_minute: 1 } }];
        let now = Instant::now();
        assert_eq!(budget.try_acquire(&costs, Priority::Idle, 1, now).unwrap(), None);
        budget.apply_quotas(&costs, &[Quota { bucket: "lists".into(), remaining: 3, limit: None }]);
        assert!(budget.try_acquire(&costs, Priority::Idle, 1, now).unwrap().is_some());
        let error = budget.try_acquire(&costs, Priority::Idle, 1, now - MAX_RESERVE_WAIT * 2).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Throttled);
    }

    #[test]
    fn a_reply_applies_even_if_its_bucket_was_pruned_in_flight() {
        let costs =
            [BucketCost { bucket: "lists".into(), limit: Limit { capacity: 90, refill_per_minute: 1 } }];
        let low = Budget::new(1.0);
        low.apply_quotas(&costs, &[Quota { bucket: "lists".into(), remaining: 3, limit: None }]);
        assert!(low.try_acquire(&costs, Priority::Idle, 1, Instant::now()).unwrap().is_some());

        let (blocked, mut api_error) = (Budget::new(1.0), Error::new(ErrorKind::Throttled, "slow down"));
        api_error.retry_after = Some(Duration::from_secs(60));
        blocked.block(&costs, &[], &api_error);
        assert!(blocked.usage().blocked_for.is_some());
        assert_eq!(
            blocked.try_acquire(&costs, Priority::Idle, 1, Instant::now()).unwrap_err().kind,
            ErrorKind::Throttled
        );
    }
}
