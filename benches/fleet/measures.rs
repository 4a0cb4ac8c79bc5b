//! The measurements that start programs of their own.

use std::process::{Command, Stdio};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;

use crate::Result;
use crate::bed::{Bed, ROLLTOP};
use crate::console::Console;
use crate::fleet::{Size, names_a_group};
use crate::watch::{Load, Watch};

const PATIENCE: Duration = Duration::from_secs(60);
const RUNS: usize = 7;
const HOUR: Duration = Duration::from_secs(10);
/// By then a console has only its sustained share of each rate limit left.
const BURST_SPENT: Duration = Duration::from_secs(60);
const CHANGES: usize = 15;

const CLOUDS: [&str; 3] = ["azure", "gcp", "spot"];

pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples.get((samples.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

/// All that is measured at each size.
pub struct Fleet {
    pub first_sweep: Duration,
    pub rolling: Load,
    pub keys: Duration,
    pub resting: Load,
    pub peak_mib: f64,
    pub start: Start,
    pub throttled: u64,
}

pub fn fleet(size: Size) -> Result<Fleet> {
    let mut watch = Watch::open(size, 1)?;
    let (first_sweep, rolling, keys) = (watch.first_sweep, watch.load()?, watch.keys()?);
    watch.end_rollouts()?;
    let (resting, peak_mib) = (watch.load()?, watch.console.peak_mib()?);
    let bed = watch.close();
    let (start, throttled) = (start_up(&bed)?, bed.count("throttled")?);
    Ok(Fleet { first_sweep, rolling, keys, resting, peak_mib, start, throttled })
}

/// Medians.
pub struct Start {
    pub frame: Duration,
    pub rows: Duration,
}

fn start_up(bed: &Bed) -> Result<Start> {
    let (mut frames, mut rows) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let console = Console::open(bed, 45)?;
        frames.push(console.wait(PATIENCE, |screen| screen.contains("rolltop"))? - console.started_at);
        rows.push(console.wait(PATIENCE, names_a_group)? - console.started_at);
        drop(console);
        // The simulator is still answering what that one asked.
        sleep(Duration::from_millis(200));
    }
    Ok(Start { frame: percentile(frames, 50), rows: percentile(rows, 50) })
}

/// The median of `rolltop status`, each time with nothing remembered and after a `pause` that refills the rate limits.
pub fn status(scenario: &str, pause: Duration) -> Result<Duration> {
    let bed = Bed::start(scenario)?;
    let run = |_| -> Result<Duration> {
        let (mut command, state) = (Command::new(ROLLTOP), TempDir::new()?);
        command.arg("status").env_clear().envs(bed.environment()).env("ROLLTOP_STATE_DIR", state.path());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        sleep(pause);
        let began = Instant::now();
        if command.status()?.success() { Ok(began.elapsed()) } else { Err("status failed".into()) }
    };
    // The simulator is no instant API the first time, when it has yet to render each group.
    run(0)?;
    Ok(percentile((0..RUNS).map(run).collect::<Result<_>>()?, 50))
}

/// A day of hourly deploys that passes in minutes, after the first sweep.
pub struct Day {
    /// The mean of resident memory at the end of each hour, from the third to the eighth.
    pub morning_mib: f64,
    /// The same for the last six hours.
    pub evening_mib: f64,
    pub requests: u64,
}

pub fn day(size: Size) -> Result<Day> {
    let watch = Watch::open(size, 3600 / HOUR.as_secs())?;
    let (before, began) = (watch.bed.count("requests")?, Instant::now());
    let pass = |hour| {
        watch.deploy(hour)?;
        sleep((HOUR * hour).saturating_sub(began.elapsed()));
        watch.console.resident_mib()
    };
    let hourly = (1..=24).map(pass).collect::<Result<Vec<_>>>()?;
    let six_hours_from = |hour| hourly.iter().skip(hour).take(6).sum::<f64>() / 6.0;
    let requests = watch.bed.count("requests")? - before;
    Ok(Day { morning_mib: six_hours_from(2), evening_mib: six_hours_from(18), requests })
}

/// For each cloud, side by side: these consoles are mostly waiting.
pub fn changes() -> Result<Vec<Lag>> {
    let time = |cloud| {
        let changes = Changes::open(cloud)?;
        sleep(BURST_SPENT);
        changes.time()
    };
    scope(|scope| {
        let threads = CLOUDS.map(|cloud| scope.spawn(move || time(cloud)));
        threads.into_iter().map(|thread| thread.join().map_err(|_| "a measurement panicked")?).collect()
    })
}

/// A console on 30 rolling groups in one account.
struct Changes {
    cloud: &'static str,
    console: Console,
    bed: Bed,
}

pub struct Lag {
    pub longest: Duration,
    pub throttled: u64,
}

impl Changes {
    fn open(cloud: &'static str) -> Result<Self> {
        let bed = Bed::start(match cloud {
            "azure" => "azure.generate = { sets = 30, rolling = 30 }",
            "gcp" => "gcp.generate = { groups = 30, rolling = 30 }",
            _ => "spot.generate = { groups = 30, groups_per_cluster = 1, rolling = 30 }",
        })?;
        Ok(Self { cloud, console: Console::open(&bed, 120)?, bed })
    }

    /// Resizes one group a second, and watches for each new size.
    fn time(self) -> Result<Lag> {
        let screen = self.console.screen();
        let mut names: Vec<_> = screen.split_whitespace().filter(|word| names_a_group(word)).collect();
        names.sort_unstable();
        names.dedup();
        if names.len() < CHANGES {
            return Err(format!("too few rows:\n{screen}").into());
        }
        let (began, mut awaited, mut made, mut longest) = (Instant::now(), Vec::new(), 0, Duration::ZERO);
        while made < CHANGES || !awaited.is_empty() {
            if began.elapsed() > PATIENCE {
                return Err(format!("a change never showed:\n{}", self.console.screen()).into());
            }
            if made < CHANGES
                && began.elapsed().as_secs() >= made as u64
                && let Some(group) = names.pop()
            {
                self.grow_to_seventy(group)?;
                awaited.push((group, Instant::now()));
                made += 1;
            }
            sleep(Duration::from_millis(50));
            let screen = self.console.screen();
            awaited.retain(|(group, made_at)| {
                longest = longest.max(made_at.elapsed());
                // Seventy, and any that a rollout has surged.
                !screen.lines().any(|row| row.contains(group) && row.contains("/7"))
            });
        }
        Ok(Lag { longest, throttled: self.bed.count("throttled")? })
    }

    fn grow_to_seventy(&self, group: &str) -> Result<()> {
        let change = match self.cloud {
            "azure" => json!({ "group": group, "action": "scale", "to": 70 }),
            "gcp" => json!({ "group": group, "size": 70 }),
            _ => json!({ "group": group, "add_nodes": 20 }),
        };
        self.bed.meddle(self.cloud, &change)
    }
}
