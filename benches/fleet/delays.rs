//! Measures how long a change in a cloud takes to reach the screen.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use strum::IntoEnumIterator;

use crate::Result;
use crate::fleet::{Change, Kind};
use crate::session::{ROWS, Session};

/// The terminal is made so tall that every rolling or unhealthy row shows without being selected. A selected row is
/// read more often.
const TALL_ROWS: u16 = 500;
const FAILURES: u32 = 25;
const FAILURE_TIMEOUT: Duration = Duration::from_secs(240);
const RESIZES: u32 = 15;
const RESIZE_TIMEOUT: Duration = Duration::from_secs(60);
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// The longest delay for each kind of group. A change that never showed counts with the whole timeout.
pub type Delays = BTreeMap<Kind, Duration>;

struct Trial {
    kind: Kind,
    group: String,
    change: Change,
    /// The change is made this many seconds after the first, so that the changes fall all over a polling interval.
    second: u32,
}

/// Makes a member fail in idle groups of each kind, and waits until their rows are degraded.
pub fn of_failures(session: &mut Session) -> Result<Delays> {
    let size = session.size;
    let trials = Kind::iter().flat_map(|kind| {
        // No group of the second half has rolled.
        let (count, half) = (size.count(kind), size.count(kind) / 2);
        let trials = half.min(FAILURES);
        (0..trials).map(move |index| {
            let number = count - 1 - index * (half / trials);
            let second = index * FAILURES / trials;
            Trial { kind, group: kind.name(number), change: kind.fail_member(number), second }
        })
    });
    run(session, trials.collect(), "degraded", FAILURE_TIMEOUT)
}

/// Resizes rolling groups of each kind, and waits for their new size: 70, plus any surge of the rollout.
pub fn of_resizes(session: &mut Session) -> Result<Delays> {
    let size = session.size;
    let trials = Kind::iter().flat_map(|kind| {
        (0..size.rolling(kind).min(RESIZES)).filter_map(move |second| {
            let number = kind.rolling_number(second);
            Some(Trial { kind, group: kind.name(number), change: kind.grow_to_seventy(number)?, second })
        })
    });
    run(session, trials.collect(), "/7", RESIZE_TIMEOUT)
}

fn run(session: &mut Session, trials: Vec<Trial>, shown: &str, timeout: Duration) -> Result<Delays> {
    // The table scrolls to its cursor, and the rows that matter are at the top.
    session.console.send("g")?;
    session.console.resize(TALL_ROWS)?;
    let delays = watch(session, trials, shown, timeout);
    session.console.resize(ROWS)?;
    delays
}

fn watch(session: &Session, mut trials: Vec<Trial>, shown: &str, timeout: Duration) -> Result<Delays> {
    let (began, mut pending, mut delays) = (Instant::now(), Vec::new(), Delays::new());
    while !trials.is_empty() || !pending.is_empty() {
        for trial in trials.extract_if(.., |trial| began.elapsed().as_secs() >= trial.second.into()) {
            let made_at = Instant::now();
            session.clouds.apply(&trial.change)?;
            pending.push((trial, made_at));
        }
        sleep(CHECK_INTERVAL);
        let screen = session.console.screen();
        let rows: Vec<_> = screen.lines().filter(|row| row.contains(shown)).collect();
        pending.retain(|(trial, made_at)| {
            let longest = delays.entry(trial.kind).or_default();
            *longest = made_at.elapsed().max(*longest);
            let is_late = made_at.elapsed() > timeout;
            if is_late {
                eprintln!("        {} never showed {shown:?}", trial.group);
            }
            !is_late && !rows.iter().any(|row| row.contains(&trial.group))
        });
    }
    Ok(delays)
}
