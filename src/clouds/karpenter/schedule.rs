//! Evaluates the cron schedule of a Karpenter disruption budget, which is always in UTC.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Every schedule that fires at all does so within this many days, which covers 29 February.
const MAX_DAYS_BACK: usize = 8 * 366;

/// Returns when the window that is open at `now` closes, or `None` if none is open or the text cannot be parsed.
pub fn open_until(schedule: &str, duration: &str, now: Timestamp) -> Option<Timestamp> {
    let closes =
        Schedule::parse(schedule)?.last_start(now)?.checked_add(duration.parse::<SignedDuration>().ok()?);
    closes.ok().filter(|closes| *closes > now)
}

struct Schedule {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

struct Field {
    values: Vec<i8>,
    is_wildcard: bool,
}

impl Field {
    /// `names` stand for the values from `min` up.
    fn parse(text: &str, (min, max): (i8, i8), names: &[&str]) -> Option<Self> {
        let number = |word: &str| {
            let named = (min..).zip(names).find(|(_, name)| name.eq_ignore_ascii_case(word));
            named.map(|(value, _)| value).or_else(|| word.parse().ok()).filter(|it| (min..=max).contains(it))
        };
        let mut values = Vec::new();
        for term in text.split(',') {
            let (range, step) = match term.split_once('/') {
                Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
                None => (term, None),
            };
            let (first, last) = match range.split_once('-') {
                _ if matches!(range, "*" | "?") => (min, max),
                Some((first, last)) => (number(first)?, number(last)?),
                None => (number(range)?, if step.is_some() { max } else { number(range)? }),
            };
            values.extend((first..=last).step_by(step.unwrap_or(1)));
        }
        Some(Self { values, is_wildcard: matches!(text, "*" | "?" | "*/1") })
    }
}

impl Schedule {
    fn parse(text: &str) -> Option<Self> {
        let text = match text.trim() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            text => text,
        };
        let [minutes, hours, days, months, weekdays] = *text.split_whitespace().collect::<Vec<_>>() else {
            return None;
        };
        Some(Self {
            minutes: Field::parse(minutes, (0, 59), &[])?,
            hours: Field::parse(hours, (0, 23), &[])?,
            days: Field::parse(days, (1, 31), &[])?,
            months: Field::parse(months, (1, 12), &MONTHS)?,
            weekdays: Field::parse(weekdays, (0, 6), &WEEKDAYS)?,
        })
    }

    /// As in cron, a day of the month and a day of the week are alternatives when both are given.
    fn fires_on(&self, date: Date) -> bool {
        let by_day = self.days.values.contains(&date.day());
        let by_weekday = self.weekdays.values.contains(&date.weekday().to_sunday_zero_offset());
        let needs_both = self.days.is_wildcard || self.weekdays.is_wildcard;
        self.months.values.contains(&date.month())
            && if needs_both { by_day && by_weekday } else { by_day || by_weekday }
    }

    fn last_start(&self, now: Timestamp) -> Option<Timestamp> {
        let now = Offset::UTC.to_datetime(now);
        let times = self.hours.values.iter().flat_map(|hour| {
            self.minutes.values.iter().filter_map(|minute| Time::new(*hour, *minute, 0, 0).ok())
        });
        let dates = std::iter::successors(Some(now.date()), |date| date.yesterday().ok()).take(MAX_DAYS_BACK);
        let start = dates.filter(|date| self.fires_on(*date)).find_map(|date| {
            times.clone().map(|time| date.to_datetime(time)).filter(|start| *start <= now).max()
        });
        Offset::UTC.to_timestamp(start?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_open_for_its_duration_after_each_start() {
        // This is a Thursday.
        let now = "2026-08-20T10:30:00Z".parse().unwrap();
        for (schedule, duration, closes) in [
            ("0 9 * * mon-fri", "8h", Some("2026-08-20T17:00:00Z")),
            ("0 9 * * MON-FRI", "1h30m0s", None),
            ("0 9 * * sat,sun", "8h", None),
            ("0 17 * * 3", "24h", Some("2026-08-20T17:00:00Z")),
            ("*/20 * * * *", "15m", Some("2026-08-20T10:35:00Z")),
            ("0 0 1 * thu", "12h", Some("2026-08-20T12:00:00Z")),
            ("0 0 20 jul *", "12h", None),
            ("@daily", "10h", None),
            ("@monthly", "480h", Some("2026-08-21T00:00:00Z")),
            ("0 0 31 2 *", "24h", None),
            ("61 * * * *", "24h", None),
            ("* * * *", "24h", None),
        ] {
            assert_eq!(
                open_until(schedule, duration, now),
                closes.map(|at| at.parse().unwrap()),
                "{schedule}"
            );
        }
    }
}
