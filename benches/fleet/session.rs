//! Measures a console that is left open on a fleet.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Result;
use crate::clouds::{Clouds, Network};
use crate::console::Console;
use crate::fleet::{Change, FleetSize};
use crate::measurements::percentile;

pub const ROWS: u16 = 45;
const FIRST_REFRESH_TIMEOUT: Duration = Duration::from_secs(600);
const ROLLOUT_END_TIMEOUT: Duration = Duration::from_secs(180);
/// A group whose rollout has just ended is read a few more times.
const PAUSE_AFTER_ROLLOUTS: Duration = Duration::from_secs(10);
/// The window is as long as the slowest list interval, so that it includes every kind of work.
const WINDOW: Duration = Duration::from_secs(60);
/// This is about as fast as a held key repeats.
const KEY_INTERVAL: Duration = Duration::from_millis(25);
const KEYS: usize = 480;

pub struct Session {
    pub console: Console,
    pub clouds: Clouds,
    pub size: FleetSize,
}

pub struct Load {
    /// Percent of one core.
    pub cpu: f64,
    pub resident_mib: f64,
    pub requests_per_second: f64,
    /// The header's row counts after the window. A console that fell behind would save CPU and show it here.
    pub rolling: u32,
    pub unknown: u32,
    pub unverified: u32,
}

fn header_contains(screen: &str, words: &[&str]) -> bool {
    screen.lines().take(2).any(|line| words.iter().any(|word| line.contains(word)))
}

/// The number before `word` in the header's first line.
fn rows_in(word: &str, screen: &str) -> u32 {
    let line = screen.lines().next().unwrap_or_default().replace([',', '(', ')'], "");
    let words = line.split_whitespace();
    let mut counts = words.clone().zip(words.skip(1));
    counts.find(|(_, next)| *next == word).and_then(|(count, _)| count.parse().ok()).unwrap_or_default()
}

impl Session {
    pub fn open(size: FleetSize, speed: u64, network: Network) -> Result<Self> {
        let clouds = Clouds::start(&size.scenarios(speed), network)?;
        Ok(Self { console: Console::open(clouds.main(), ROWS)?, clouds, size })
    }

    /// Waits until every group has a phase, and returns how long after its start the console got there.
    pub fn first_refresh(&self) -> Result<Duration> {
        let is_loaded = |screen: &str| {
            rows_in("groups", screen) >= self.size.groups
                && !header_contains(screen, &[" loaded", "loading"])
                // An alarm takes the place of a source's progress. A few rows may be late at a high speed.
                && rows_in("unknown", screen) <= self.size.groups / 100
        };
        Ok(self.console.wait(FIRST_REFRESH_TIMEOUT, is_loaded)? - self.console.started_at)
    }

    pub fn load(&self) -> Result<Load> {
        let (cpu, requests, began) =
            (self.console.cpu_time()?, self.clouds.count("requests")?, Instant::now());
        sleep(WINDOW);
        let (seconds, screen) = (began.elapsed().as_secs_f64(), self.console.screen());
        Ok(Load {
            cpu: (self.console.cpu_time()? - cpu).as_secs_f64() / seconds * 100.0,
            resident_mib: self.console.resident_mib()?,
            requests_per_second: (self.clouds.count("requests")? - requests) as f64 / seconds,
            rolling: rows_in("rolling", &screen),
            unknown: rows_in("unknown", &screen),
            unverified: rows_in("unverified", &screen),
        })
    }

    /// The 99th percentile of moving down, and of typing and erasing a filter.
    pub fn keys(&mut self) -> Result<Duration> {
        let round = format!("jjjjjj/vmss-001{}\r", "\x7f".repeat(8));
        let mut times = Vec::new();
        for key in round.repeat(KEYS / round.len()).chars() {
            times.push(self.console.press(&key.to_string())?);
            sleep(KEY_INTERVAL);
        }
        Ok(percentile(times, 99))
    }

    fn apply(&self, mut changes: impl Iterator<Item = Change>) -> Result<()> {
        changes.try_for_each(|change| self.clouds.apply(&change))
    }

    pub fn deploy(&self, hour: u32) -> Result<()> {
        self.apply(self.size.deploys(hour).into_iter())
    }

    pub fn end_rollouts(&self) -> Result<()> {
        self.apply(self.size.finish_rollouts())?;
        self.console.wait(ROLLOUT_END_TIMEOUT, |screen| !header_contains(screen, &["rolling", "stalled"]))?;
        sleep(PAUSE_AFTER_ROLLOUTS);
        Ok(())
    }

    pub fn close(self) -> Clouds {
        self.clouds
    }
}
