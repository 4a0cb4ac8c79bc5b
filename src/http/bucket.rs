//! Mirrors one of a cloud's rate limits as a token bucket, and gives each priority a share of it.

use std::time::Duration;

use tokio::time::Instant;

use super::Priority;

/// A poll that has waited this long stops yielding to this process's other calls, so that it cannot starve.
const STARVATION_TIMEOUT: Duration = Duration::from_secs(20);
/// Until then, idle polls leave this fraction of the polling share for active ones.
const ACTIVE_HEADROOM: f64 = 1.0 / 4.0;
/// The backoff when a cloud throttles without saying for how long. It doubles each time, up to the maximum.
const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_BLOCK: Duration = Duration::from_secs(3600);

/// The size and refill rate of a token bucket. Equal numbers describe a per-minute limit over a fixed window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub capacity: u32,
    pub refill_per_minute: u32,
}

/// What a priority and those below it may spend together, as fractions of the capacity and the refill rate.
#[derive(Clone, Copy)]
struct Share {
    up_to: Priority,
    burst: f64,
    rate: f64,
}

const fn share(up_to: Priority, burst: f64, rate: f64) -> Share {
    Share { up_to, burst, rate }
}

impl Limit {
    fn shares(self) -> [Share; 3] {
        use Priority::{Active, Idle, Operator};
        if self.capacity == self.refill_per_minute {
            // A burst and a minute's refill can fall in one window, so together they stay under the whole.
            [share(Idle, 0.3, 1.0 / 3.0), share(Active, 0.3, 0.45), share(Operator, 0.4, 0.5)]
        } else {
            [share(Idle, 0.5, 1.0 / 3.0), share(Active, 0.5, 2.0 / 3.0), share(Operator, 1.0, 1.0)]
        }
    }

    fn part(self, part: f64) -> f64 {
        (f64::from(self.capacity) * part).max(1.0)
    }
}

impl Priority {
    /// The fraction of a bucket that this priority never uses, no matter who has spent the rest.
    fn reserve(self) -> f64 {
        match self {
            Self::Idle => 1.0 / 2.0,
            Self::Active => 1.0 / 3.0,
            Self::Operator => 1.0 / 6.0,
            Self::Urgent => 0.0,
        }
    }
}

/// A token bucket. Its durations are in the cloud's time, which passes `scale` times faster than real time.
pub(super) struct Bucket {
    limit: Limit,
    level: f64,
    /// The tokens that each share has spent and that have not been refilled yet.
    spent: [f64; 3],
    /// How many of the missing tokens went to this process's plans and commands.
    operator_spent: f64,
    refilled_at: Instant,
    /// An active poll has used the bucket since it was last full, so idle polls should yield.
    is_contended: bool,
    /// When the cloud accepts calls again, and the highest priority that has been throttled.
    block: Option<(Instant, Priority)>,
    /// How many times in a row the cloud has throttled a call.
    throttle_count: u32,
    /// Replies report the remaining tokens, which accounts for what other processes have spent.
    is_reported: bool,
}

impl Bucket {
    pub fn full(limit: Limit, now: Instant) -> Self {
        Self {
            limit,
            level: limit.part(1.0),
            spent: [0.0; 3],
            operator_spent: 0.0,
            refilled_at: now,
            is_contended: false,
            block: None,
            throttle_count: 0,
            is_reported: false,
        }
    }

    fn per_second(&self, scale: f64) -> f64 {
        f64::from(self.limit.refill_per_minute.max(1)) / 60.0 * scale
    }

    pub fn refill(&mut self, now: Instant, scale: f64) {
        let gained = now.duration_since(self.refilled_at).as_secs_f64() * self.per_second(scale);
        self.level = (self.level + gained).min(self.limit.part(1.0));
        for (spent, share) in self.spent.iter_mut().zip(self.limit.shares()) {
            *spent = (*spent - gained * share.rate).max(0.0);
        }
        self.operator_spent = self.operator_spent.min(self.limit.part(1.0) - self.level);
        self.is_contended &= self.spent != [0.0; 3];
        self.refilled_at = now;
    }

    /// How long until `priority`, which has `waited` already, may take a token.
    pub fn wait(&self, priority: Priority, waited: Duration, scale: f64) -> Duration {
        if priority == Priority::Urgent {
            return Duration::ZERO;
        }
        let yields =
            self.is_contended && priority == Priority::Idle && waited < STARVATION_TIMEOUT.div_f64(scale);
        let deficit = |(spent, share): (&f64, Share)| {
            let headroom = if yields && share.up_to == Priority::Active { ACTIVE_HEADROOM } else { 0.0 };
            (spent + 1.0 - self.limit.part(share.burst * (1.0 - headroom))) / share.rate
        };
        let shares = self.spent.iter().zip(self.limit.shares()).filter(|(_, share)| priority <= share.up_to);
        let tokens = shares.map(deficit).fold(self.reserve_deficit(priority, waited, scale), f64::max);
        Duration::try_from_secs_f64(tokens / self.per_second(scale)).unwrap_or_default()
    }

    /// How many tokens must be refilled before `priority` can take one and still leave its reserve.
    pub fn reserve_deficit(&self, priority: Priority, waited: Duration, scale: f64) -> f64 {
        let reserve = |priority: Priority| (f64::from(self.limit.capacity) * priority.reserve()).floor();
        // A running plan can keep the bucket below a poll's reserve, and its group must still be watched.
        let waived = if waited < STARVATION_TIMEOUT.div_f64(scale) { 0.0 } else { self.operator_spent };
        (reserve(priority) - waived).max(reserve(priority.max(Priority::Operator))) + 1.0 - self.level
    }

    /// `pollers` is how many processes poll this account. A poll is charged once for each of them to the idle share,
    /// and to the active share too unless the cloud reports what they spend. A plan's share stays whole.
    pub fn take(&mut self, priority: Priority, pollers: u32) {
        self.is_contended |= priority == Priority::Active;
        if !priority.is_polling() {
            self.operator_spent += 1.0;
        }
        self.level = (self.level - 1.0).max(0.0);
        for (spent, share) in self.spent.iter_mut().zip(self.limit.shares()) {
            if priority <= share.up_to {
                let is_divided =
                    share.up_to == Priority::Idle || share.up_to.is_polling() && !self.is_reported;
                *spent += if is_divided { f64::from(pollers) } else { 1.0 };
            }
        }
    }

    pub fn apply_quota(&mut self, remaining: u32, limit: Option<Limit>) {
        self.is_reported = true;
        if let Some(limit) = limit {
            self.level = (self.level + limit.part(1.0) - self.limit.part(1.0)).max(0.0);
            self.limit = limit;
        }
        self.level = self.level.min(f64::from(remaining));
    }

    /// A throttled poll does not block a cancel, because the exhausted bucket may not be one that the cancel needs.
    pub fn blocked_for(&self, priority: Priority, now: Instant) -> Duration {
        let block =
            self.block.filter(|(_, highest)| priority < Priority::Urgent || *highest == Priority::Urgent);
        block.map(|(until, _)| until.duration_since(now)).unwrap_or_default()
    }

    /// Blocks the bucket after a throttled call, and returns when the block ends.
    pub fn block(
        &mut self,
        priority: Priority,
        retry_after: Option<Duration>,
        now: Instant,
        scale: f64,
    ) -> Instant {
        let active_block = self.block.filter(|(until, _)| *until > now);
        // Calls that were in flight together count as one.
        if active_block.is_none() {
            self.throttle_count = self.throttle_count.saturating_add(1);
        }
        let backoff = (FIRST_BACKOFF * (1 << self.throttle_count.saturating_sub(1).min(8))).min(MAX_BACKOFF);
        let until = now + retry_after.unwrap_or(backoff).min(MAX_BLOCK).div_f64(scale);
        let (earlier, highest) = active_block.unwrap_or((now, priority));
        self.block.insert((until.max(earlier), priority.max(highest))).0
    }

    pub fn reset_backoff(&mut self) {
        self.throttle_count = 0;
    }

    pub fn is_unused(&self, now: Instant) -> bool {
        self.level >= self.limit.part(1.0)
            && self.spent == [0.0; 3]
            && self.throttle_count == 0
            && self.blocked_for(Priority::Idle, now).is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCALE_SET_LISTS: Limit = Limit { capacity: 1080, refill_per_minute: 360 };
    const PER_MINUTE: Limit = Limit { capacity: 600, refill_per_minute: 600 };

    /// Returns how many tokens each priority gets in each of ten minutes, if it takes all that it can.
    fn greedy<const N: usize>(limit: Limit, priorities: [Priority; N]) -> Vec<[u32; N]> {
        greedy_among(1, Bucket::full(limit, Instant::now()), priorities)
    }

    fn greedy_among<const N: usize>(
        pollers: u32,
        mut bucket: Bucket,
        priorities: [Priority; N],
    ) -> Vec<[u32; N]> {
        let start = bucket.refilled_at;
        let mut served = [start; N];
        let mut minutes = vec![[0; N]; 10];
        for tick in 0..60_000 {
            let now = start + Duration::from_millis(10) * tick;
            bucket.refill(now, 1.0);
            for (index, priority) in priorities.into_iter().enumerate() {
                while bucket.wait(priority, now - served[index], 1.0).is_zero() {
                    bucket.take(priority, pollers);
                    served[index] = now;
                    minutes[tick as usize / 6000][index] += 1;
                }
            }
        }
        minutes
    }

    #[test]
    fn idle_polling_takes_half_a_bucket_at_first_and_a_third_of_the_refill_after() {
        let minutes = greedy(SCALE_SET_LISTS, [Priority::Idle]);
        assert!((400..=540 + 120).contains(&minutes[0][0]), "{minutes:?}");
        assert!((115..=120).contains(&minutes[9][0]), "{minutes:?}");
    }

    #[test]
    fn three_pollers_spend_what_one_would_and_a_plan_loses_nothing() {
        let bucket = || Bucket::full(PER_MINUTE, Instant::now());
        let total = |minutes: Vec<[u32; 1]>| minutes.iter().flatten().sum::<u32>();
        for priority in [Priority::Idle, Priority::Active] {
            let (alone, shared) =
                (total(greedy(PER_MINUTE, [priority])), total(greedy_among(3, bucket(), [priority])));
            assert!(alone.abs_diff(shared * 3) <= 3, "{alone} and {shared}");
        }
        let plan = |pollers| greedy_among(pollers, bucket(), [Priority::Idle, Priority::Operator])[9][1];
        assert!(plan(3) >= plan(1));

        let reported = |priority| {
            let mut bucket = bucket();
            bucket.apply_quota(PER_MINUTE.capacity, None);
            greedy_among(3, bucket, [priority])
        };
        assert_eq!(reported(Priority::Idle), greedy_among(3, bucket(), [Priority::Idle]));
        assert_eq!(reported(Priority::Active), greedy(PER_MINUTE, [Priority::Active]));
    }

    #[test]
    fn no_mix_of_priorities_fills_a_window() {
        for minute in greedy(PER_MINUTE, [Priority::Idle, Priority::Active, Priority::Operator]) {
            assert!(minute.iter().sum::<u32>() <= 540, "{minute:?}");
        }
    }

    #[test]
    fn active_polls_come_first_and_idle_ones_do_not_starve() {
        for limit in [SCALE_SET_LISTS, PER_MINUTE] {
            let [idle, active] = greedy(limit, [Priority::Idle, Priority::Active])[9];
            assert!(idle > 0 && active > idle * 10, "{idle} and {active} of {limit:?}");
        }
    }

    #[test]
    fn polls_slow_down_as_others_drain_the_bucket_and_a_cancel_does_not() {
        let mut bucket = Bucket::full(SCALE_SET_LISTS, Instant::now());
        let may_send = |bucket: &Bucket| {
            [Priority::Idle, Priority::Active, Priority::Operator, Priority::Urgent]
                .map(|priority| bucket.wait(priority, Duration::ZERO, 1.0).is_zero())
        };
        bucket.apply_quota(500, None);
        assert_eq!(may_send(&bucket), [false, true, true, true]);
        bucket.apply_quota(300, None);
        assert_eq!(may_send(&bucket), [false, false, true, true]);
        bucket.apply_quota(0, None);
        assert_eq!(may_send(&bucket), [false, false, false, true]);
    }

    #[test]
    fn a_plan_delays_polls_but_only_others_can_stop_them() {
        let may_send = |bucket: &Bucket, waited| {
            [Priority::Idle, Priority::Active].map(|priority| bucket.wait(priority, waited, 1.0).is_zero())
        };
        let (start, one_set) = (Instant::now(), Limit { capacity: 36, refill_per_minute: 12 });
        let [mut ours, mut others] = [(); 2].map(|()| Bucket::full(one_set, start));
        for _ in 0..28 {
            ours.take(Priority::Operator, 1);
        }
        assert_eq!(
            (may_send(&ours, Duration::ZERO), may_send(&ours, STARVATION_TIMEOUT)),
            ([false; 2], [true; 2])
        );
        for _ in 0..2 {
            ours.take(Priority::Operator, 1);
        }
        assert_eq!(may_send(&ours, STARVATION_TIMEOUT), [false; 2]);

        others.take(Priority::Operator, 1);
        others.apply_quota(8, None);
        assert_eq!(may_send(&others, STARVATION_TIMEOUT), [false; 2]);
    }

    #[test]
    fn throttling_with_no_time_given_backs_off_further_each_time() {
        let mut now = Instant::now();
        let mut bucket = Bucket::full(PER_MINUTE, now);
        let delays = [(); 6].map(|()| {
            let until = bucket.block(Priority::Idle, None, now, 1.0);
            assert!(bucket.blocked_for(Priority::Urgent, now).is_zero());
            (until - std::mem::replace(&mut now, until)).as_secs()
        });
        assert_eq!(delays, [5, 10, 20, 40, 60, 60]);
    }
}
