//! Decides how often groups are polled, and when their data is too old to trust.

use std::time::Duration;

use enum_map::Enum;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::clouds::IdleReadGaps;
use crate::fleet::{TimeScale, elapsed};
use crate::source::Source;

/// A row becomes `unknown` when it has missed this many polls.
pub const MAX_MISSED_POLLS: u32 = 3;
/// The time allowed for a request itself. The time scale does not shorten it.
const REQUEST_GRACE: Duration = Duration::from_secs(5);
/// Data older than this is unverified, even if no poll was due.
const MAX_VERIFIED_AGE: Duration = Duration::from_secs(180);
/// The idle units of a small source are read this often, so that a member that fails shows within 45 seconds.
const MIN_IDLE_INTERVAL: Duration = Duration::from_secs(30);
/// Those of a larger source are read less often, to save CPU, but always before their data is too old.
const IDLE_INTERVAL_PER_ROW: Duration = Duration::from_millis(100);
const MAX_IDLE_INTERVAL: Duration = Duration::from_secs(160);
/// Processes that share a budget each wait longer for it. A poll may be late by their number, up to this factor.
const MAX_SHARING_DELAY_FACTOR: u32 = 4;
/// A large source is listed less often.
const LIST_INTERVAL_PER_GROUP: Duration = Duration::from_millis(30);
const MAX_LIST_INTERVAL: Duration = Duration::from_secs(60);
/// An unstable unit is polled at least once in this many rolling intervals.
const UNSTABLE_INTERVAL_FACTOR: u32 = 4;
/// The reads of one scope are enough for this many idle rows, if each read takes under a third of a second.
const ROWS_PER_BUSY_SCOPE: usize = 3000;
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(4);
const MAX_RETRY_DOUBLINGS: u32 = 8;
/// Reads start together on a tick, because waking up costs more CPU than a small read does. With a longer tick, so
/// many would start at once that they would need more connections and more memory.
const TICK: Duration = Duration::from_millis(250);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(600);

/// One moment on both clocks. Scheduling uses the monotonic clock. Ages use the wall clock, because only that
/// one keeps running while the machine sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: Timestamp::now() }
    }
}

/// How often a unit is polled. Each tier has its own queue and concurrency limit, so none waits behind another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub enum Tier {
    /// The operator has selected it, named it or asked to refresh it.
    Focused,
    /// It is rolling, or a list suggests that it is.
    Rolling,
    /// It needs attention, or some of its members are changing.
    Unstable,
    Idle,
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Focused, Self::Rolling, Self::Unstable, Self::Idle];

    /// How many reads may be in flight in one scope.
    pub fn scope_concurrency(self) -> usize {
        match self {
            Self::Focused | Self::Rolling => 12,
            Self::Unstable => 4,
            Self::Idle => 6,
        }
    }

    /// A source has room for at least two scopes, so one that hangs cannot block the others.
    pub fn source_concurrency(self, size: SourceSize) -> usize {
        self.scope_concurrency() * size.rows.div_ceil(ROWS_PER_BUSY_SCOPE).max(2)
    }
}

#[derive(Clone, Copy, Default)]
pub struct SourceSize {
    /// The groups that its lists return.
    pub groups: usize,
    /// Those of them that are watched.
    pub rows: usize,
}

/// A source's polling intervals, in real time: the time scale is already applied.
///
/// A tier of `None` stands for a unit that is only ever updated from its scope's list.
#[derive(Clone, Copy, Debug)]
pub struct PollIntervals {
    rolling: Duration,
    pub list: Duration,
    idle: Duration,
    /// These allow for the other processes that share the budget.
    idle_gaps: IdleReadGaps,
    pollers: u32,
    scale: TimeScale,
}

impl PollIntervals {
    pub fn of(source: &Source, size: SourceSize) -> Self {
        let (cloud, scale) = (&source.cloud, source.config.timing.scale);
        Self::new(cloud.poll_intervals(), scale, size).within(cloud.idle_read_gaps(), source.reader.pollers())
    }

    fn new((rolling, list): (Duration, Duration), scale: TimeScale, size: SourceSize) -> Self {
        let list = list.max(times(LIST_INTERVAL_PER_GROUP, size.groups).min(MAX_LIST_INTERVAL));
        let idle = times(IDLE_INTERVAL_PER_ROW, size.rows).clamp(MIN_IDLE_INTERVAL, MAX_IDLE_INTERVAL);
        Self {
            rolling: scale.real(rolling),
            list: scale.real(list),
            idle: scale.real(idle),
            idle_gaps: IdleReadGaps::default(),
            pollers: 1,
            scale,
        }
    }

    fn within(self, gaps: IdleReadGaps, pollers: u32) -> Self {
        let shared = |gap: Duration| self.scale.real(gap.saturating_mul(pollers));
        Self {
            idle_gaps: IdleReadGaps { scope: shared(gaps.scope), unit: shared(gaps.unit) },
            pollers,
            ..self
        }
    }

    /// The intervals in a scope of this many units. Its rate limits may not allow the source's idle interval.
    pub fn in_scope(self, units: usize) -> Self {
        Self { idle: self.idle.max(self.idle_gaps.unit).max(times(self.idle_gaps.scope, units)), ..self }
    }

    pub fn interval(self, tier: Option<Tier>) -> Duration {
        match tier {
            Some(Tier::Focused | Tier::Rolling) => self.rolling,
            Some(Tier::Unstable) => self.list.min(self.rolling * UNSTABLE_INTERVAL_FACTOR).min(self.idle),
            Some(Tier::Idle) => self.idle,
            None => self.list,
        }
    }

    /// A random part of the interval. It spreads out units that were first read together.
    pub fn first_interval(self, tier: Tier) -> Duration {
        let max = self.interval(Some(tier));
        let min = if tier == Tier::Idle { max / 10 } else { max / 4 };
        min + max.saturating_sub(min).mul_f64(fastrand::f64())
    }

    /// Rounds `due` to the nearest tick, counting from `epoch`.
    pub fn round_to_tick(self, due: Instant, epoch: Instant) -> Instant {
        let tick = self.scale.real(TICK);
        let shifted = due + tick / 2;
        let remainder = shifted.duration_since(epoch).as_nanos().checked_rem(tick.as_nanos());
        shifted - Duration::from_nanos_u128(remainder.unwrap_or_default())
    }

    pub fn slower(self, one: Option<Tier>, other: Option<Tier>) -> Option<Tier> {
        std::cmp::max_by_key(one, other, |tier| self.interval(*tier))
    }

    pub fn discovery(self) -> Duration {
        self.scale.real(DISCOVERY_INTERVAL)
    }

    /// Exponential backoff with jitter, capped at the list interval.
    pub fn retry_delay(self, failures: u32) -> Duration {
        let doublings = failures.saturating_sub(1).min(MAX_RETRY_DOUBLINGS);
        let delay = self.scale.real(FIRST_RETRY_DELAY) * (1 << doublings);
        delay.min(self.list).mul_f64(0.75 + fastrand::f64() / 4.0)
    }

    /// Whether data that was read at `since` now counts as unverified.
    pub fn is_old(self, since: Timestamp, now: Now) -> bool {
        elapsed(since, now.wall) > self.scale.real(MAX_VERIFIED_AGE).max(REQUEST_GRACE)
    }

    /// Whether too many of the tier's polls have been missed since `since`.
    pub fn is_overdue(self, tier: Option<Tier>, since: Timestamp, now: Now) -> bool {
        let polls = MAX_MISSED_POLLS * self.pollers.min(MAX_SHARING_DELAY_FACTOR);
        elapsed(since, now.wall) > self.interval(tier).saturating_mul(polls).saturating_add(REQUEST_GRACE)
    }
}

pub fn times(each: Duration, count: usize) -> Duration {
    each.saturating_mul(count.try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOUD_INTERVALS: (Duration, Duration) = (Duration::from_secs(3), Duration::from_secs(20));

    #[test]
    fn data_is_old_after_three_scaled_minutes_but_never_within_one_request() {
        let now = Now::read();
        for (scale, limit) in [(1.0, 180), (10.0, 18), (1000.0, 5)] {
            let intervals =
                PollIntervals::new(CLOUD_INTERVALS, TimeScale::new(scale).unwrap(), SourceSize::default());
            let is_old = |seconds| intervals.is_old(now.wall - Duration::from_secs(seconds), now);
            assert!(!is_old(limit - 1) && is_old(limit + 1), "{scale}");
        }
    }

    #[test]
    fn reads_are_rounded_to_the_nearest_tick() {
        let intervals = PollIntervals::new(CLOUD_INTERVALS, TimeScale::REAL, SourceSize::default());
        let epoch = Instant::now();
        let next = |tier, last_attempt| {
            let due = epoch + Duration::from_millis(last_attempt) + intervals.interval(tier);
            (intervals.round_to_tick(due, epoch) - epoch).as_millis()
        };
        let rolling = [0, 2, 124, 126, 3002].map(|at| next(Some(Tier::Rolling), at));
        assert_eq!(rolling, [3000, 3000, 3000, 3250, 6000]);
    }

    #[test]
    fn idle_units_are_read_before_they_are_old_unless_the_rate_limit_forbids_it() {
        let limited = IdleReadGaps { scope: Duration::from_millis(550), unit: Duration::from_secs(32) };
        let unlimited = IdleReadGaps::default();
        // The source's rows, the scope's units, the cloud's limits, the processes that share them, and the seconds.
        let cases = [
            (1, 1, unlimited, 1, 30),
            (200, 200, unlimited, 3, 30),
            (1000, 200, unlimited, 1, 100),
            (10_000, 200, unlimited, 1, 160),
            (100_000, 200, unlimited, 1, 160),
            (1, 1, limited, 1, 32),
            (1, 1, limited, 3, 96),
            (200, 80, limited, 1, 44),
            (200, 200, limited, 1, 110),
            (10_000, 200, limited, 1, 160),
            (10_000, 200, limited, 3, 330),
            (10_000, 1000, limited, 1, 550),
        ];
        for (rows, units, gaps, pollers, seconds) in cases {
            let intervals =
                PollIntervals::new(CLOUD_INTERVALS, TimeScale::REAL, SourceSize { groups: rows, rows });
            let intervals = intervals.within(gaps, pollers).in_scope(units);
            let idle = intervals.interval(Some(Tier::Idle));
            assert_eq!(idle.as_secs_f64().round(), f64::from(seconds), "{rows} {units} {pollers}");
            assert!(intervals.first_interval(Tier::Idle) <= idle);
            assert!(intervals.interval(Some(Tier::Unstable)) <= idle);
        }
    }

    #[test]
    fn a_source_of_any_size_has_enough_reads_in_flight_to_stay_verified() {
        let read_time = Duration::from_millis(300);
        for rows in [1, 200, 3000, 10_000, 100_000] {
            let concurrency = Tier::Idle.source_concurrency(SourceSize { groups: rows, rows });
            assert!(times(read_time, rows.div_ceil(concurrency)) <= MAX_IDLE_INTERVAL, "{rows}");
            assert!(concurrency > Tier::Idle.scope_concurrency(), "{rows}");
        }
    }

    #[test]
    fn a_poll_that_shares_its_budget_may_be_later() {
        let now = Now::read();
        for (pollers, limit) in [(1, 14), (3, 32), (4, 41), (20, 41)] {
            let intervals = PollIntervals::new(CLOUD_INTERVALS, TimeScale::REAL, SourceSize::default())
                .within(IdleReadGaps::default(), pollers);
            let is_overdue = |seconds| {
                intervals.is_overdue(Some(Tier::Rolling), now.wall - Duration::from_secs(seconds), now)
            };
            assert!(!is_overdue(limit - 1) && is_overdue(limit + 1), "{pollers}");
        }
    }
}
