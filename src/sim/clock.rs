//! Simulated time. Durations in a scenario run `speed` times faster than the wall clock, while the
//! timestamps in replies stay real, as a client expects of a cloud.

use std::ops::{Add, Sub};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize};

/// A point in simulated time, in milliseconds from the start of the scenario. Its past is negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Moment(i64);

impl Moment {
    pub const START: Self = Self(0);
}

/// A stretch of simulated time, written in scenarios as `"90s"` or `"2h 30m"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Span(i64);

impl Span {
    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let millis = SignedDuration::deserialize(deserializer)?.as_millis();
        match i64::try_from(millis) {
            Ok(millis) if millis >= 0 => Ok(Self(millis)),
            _ => Err(serde::de::Error::custom("expected a duration such as \"90s\" or \"2h 30m\"")),
        }
    }
}

impl Add<Span> for Moment {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Moment {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Moment {
    type Output = Span;
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

#[derive(Debug)]
pub struct Clock {
    began: Instant,
    began_at: Timestamp,
    speed: f64,
}

impl Clock {
    pub fn start(speed: f64) -> Self {
        Self { began: Instant::now(), began_at: Timestamp::now(), speed }
    }

    pub fn now(&self) -> Moment {
        Moment((self.began.elapsed().as_secs_f64() * 1000.0 * self.speed) as i64)
    }

    /// The wall-clock time of `moment`. The scenario's past is not compressed: "14m ago" reads as such.
    pub fn stamp(&self, moment: Moment) -> Timestamp {
        let millis = if moment.0 < 0 { moment.0 } else { (moment.0 as f64 / self.speed) as i64 };
        self.began_at.saturating_add(SignedDuration::from_millis(millis)).unwrap_or(self.began_at)
    }
}
