//! Spends the cloud's rate limits sparingly, since autoscalers and deploy tools draw on the same ones.
//!
//! Each bucket mirrors the cloud's own. A lane may draw it down only so far, and the polling lanes only so
//! fast, which leaves the rest to whatever matters more.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::{Error, ErrorKind, Lane, Result};

/// A block that has longer to run than this fails the call, so that the wait is shown and not sat out.
const LONGEST_BLOCK_WAITED: Duration = Duration::from_secs(10);
const RATE_WINDOW: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub capacity: u32,
    pub refill_per_minute: u32,
}

#[derive(Clone, Debug)]
pub struct Charge {
    /// Names one of the cloud's buckets, such as a scale set's reads.
    pub bucket: String,
    /// Documented, or a cautious guess until a [`Quota`] says better.
    pub limit: Limit,
}

/// What a reply's headers say of a bucket.
#[derive(Clone, Debug)]
pub struct Quota {
    pub bucket: String,
    pub remaining: u32,
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub requests_last_minute: u32,
    /// Replies that said "too many requests", since the start.
    pub throttled: u64,
    /// The longest that the cloud has told us to stay away, from now.
    pub blocked_for: Option<Duration>,
}

pub(super) struct Budget {
    time_scale: f64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buckets: HashMap<String, Bucket>,
    prune_at: usize,
    sent: VecDeque<Instant>,
    throttled: u64,
    blocked_until: Option<Instant>,
}

struct Bucket {
    limit: Limit,
    level: f64,
    /// What the idle lane, and both polling lanes together, may still spend.
    shares: [f64; 2],
    filled_at: Instant,
    blocked_until: Option<Instant>,
}

/// For each share: its part of the bucket's capacity, and of its refill.
const SHARES: [(f64, f64); 2] = [(1.0 / 2.0, 1.0 / 3.0), (1.0 / 2.0, 2.0 / 3.0)];

impl Lane {
    /// The part of a bucket that this lane leaves untouched.
    fn reserve(self) -> f64 {
        match self {
            Self::Idle => 1.0 / 2.0,
            Self::Active => 1.0 / 3.0,
            Self::Operator => 1.0 / 6.0,
            Self::Urgent => 0.0,
        }
    }

    fn draws_on(self, share: usize) -> bool {
        self == Self::Idle || self == Self::Active && share == 1
    }
}

impl Bucket {
    fn full(limit: Limit, now: Instant) -> Self {
        let capacity = f64::from(limit.capacity);
        let shares = SHARES.map(|(part, _)| (capacity * part).max(1.0));
        Self { limit, level: capacity, shares, filled_at: now, blocked_until: None }
    }

    fn per_second(&self, time_scale: f64) -> f64 {
        f64::from(self.limit.refill_per_minute.max(1)) / 60.0 * time_scale
    }

    fn fill(&mut self, now: Instant, time_scale: f64) {
        let gained = now.duration_since(self.filled_at).as_secs_f64() * self.per_second(time_scale);
        let capacity = f64::from(self.limit.capacity.max(1));
        self.level = (self.level + gained).min(capacity);
        for (share, (part, rate)) in self.shares.iter_mut().zip(SHARES) {
            *share = (*share + gained * rate).min((capacity * part).max(1.0));
        }
        self.filled_at = now;
    }

    /// Seconds until `lane` may take a token.
    fn wait(&self, lane: Lane, time_scale: f64) -> f64 {
        if lane == Lane::Urgent {
            return 0.0;
        }
        let needed = (f64::from(self.limit.capacity) * lane.reserve()).floor() + 1.0;
        let shares = self.shares.iter().zip(SHARES).enumerate().filter(|(index, _)| lane.draws_on(*index));
        let short =
            shares.map(|(_, (share, (_, rate)))| (1.0 - share) / rate).fold(needed - self.level, f64::max);
        short / self.per_second(time_scale)
    }

    fn take(&mut self, lane: Lane) {
        self.level = (self.level - 1.0).max(0.0);
        let shares = self.shares.iter_mut().enumerate().filter(|(index, _)| lane.draws_on(*index));
        shares.for_each(|(_, share)| *share -= 1.0);
    }
}

impl Budget {
    pub fn new(time_scale: f64) -> Self {
        Self { time_scale, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until every bucket has room for `lane`, and takes from them all.
    pub async fn spend(&self, charges: &[Charge], lane: Lane) -> Result<()> {
        while let Some(wait) = self.try_spend(charges, lane)? {
            // Jitter, so that those waiting do not all wake at once.
            tokio::time::sleep(wait.mul_f64(1.0 + fastrand::f64() / 10.0)).await;
        }
        Ok(())
    }

    fn try_spend(&self, charges: &[Charge], lane: Lane) -> Result<Option<Duration>> {
        let now = Instant::now();
        let mut state = self.state();
        state.prune(now, self.time_scale);
        let mut wait = Duration::ZERO;
        for charge in charges {
            let bucket =
                state.buckets.entry(charge.bucket.clone()).or_insert_with(|| Bucket::full(charge.limit, now));
            bucket.fill(now, self.time_scale);
            let blocked = bucket.blocked_until.map(|until| until.duration_since(now)).unwrap_or_default();
            if blocked > LONGEST_BLOCK_WAITED {
                let message = format!("the cloud asked for no calls for another {} s", blocked.as_secs());
                return Err(Error::new(ErrorKind::Throttled, message));
            }
            let short = Duration::try_from_secs_f64(bucket.wait(lane, self.time_scale)).unwrap_or_default();
            wait = wait.max(blocked).max(short);
        }
        if !wait.is_zero() {
            return Ok(Some(wait));
        }
        for charge in charges {
            state.buckets.get_mut(&charge.bucket).into_iter().for_each(|bucket| bucket.take(lane));
        }
        state.sent.push_back(now);
        Ok(None)
    }

    pub fn learn(&self, quotas: Vec<Quota>) {
        let mut state = self.state();
        for quota in quotas {
            let Some(bucket) = state.buckets.get_mut(&quota.bucket) else { continue };
            bucket.fill(Instant::now(), self.time_scale);
            if let Some(limit) = quota.limit.filter(|limit| *limit != bucket.limit) {
                *bucket =
                    Bucket { blocked_until: bucket.blocked_until, ..Bucket::full(limit, Instant::now()) };
            }
            bucket.level = bucket.level.min(f64::from(quota.remaining));
        }
    }

    /// The cloud throttled a call. It seldom says which bucket ran dry, so all of the call's are shut.
    pub fn block(&self, charges: &[Charge], nominal: Duration) {
        let real = nominal.min(Duration::from_secs(3600)).div_f64(self.time_scale);
        let until = Some(Instant::now() + real);
        let mut state = self.state();
        state.throttled += 1;
        state.blocked_until = state.blocked_until.max(until);
        for charge in charges {
            if let Some(bucket) = state.buckets.get_mut(&charge.bucket) {
                bucket.blocked_until = bucket.blocked_until.max(until);
            }
        }
    }

    pub fn usage(&self) -> Usage {
        let now = Instant::now();
        let mut state = self.state();
        state.prune(now, self.time_scale);
        Usage {
            requests_last_minute: u32::try_from(state.sent.len()).unwrap_or(u32::MAX),
            throttled: state.throttled,
            blocked_for: state.blocked_until.and_then(|until| until.checked_duration_since(now)),
        }
    }
}

impl State {
    /// Forgets buckets that have filled up again, which are as good as new.
    fn prune(&mut self, now: Instant, time_scale: f64) {
        while self.sent.front().is_some_and(|sent| now.duration_since(*sent) > RATE_WINDOW) {
            self.sent.pop_front();
        }
        if self.buckets.len() > self.prune_at.max(1024) {
            self.buckets.retain(|_, bucket| {
                bucket.fill(now, time_scale);
                let new = Bucket::full(bucket.limit, now);
                bucket.level < new.level || bucket.shares != new.shares || bucket.blocked_until > Some(now)
            });
            self.prune_at = self.buckets.len() * 2;
        }
    }
}
