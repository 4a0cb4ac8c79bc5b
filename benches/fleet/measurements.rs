//! Takes each of the benchmark's measurements.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::clouds::{Clouds, Network};
use crate::console::Console;
use crate::delays::{self, Delays};
use crate::fleet::{FleetSize, contains_group_name};
use crate::session::{Load, ROWS, Session};
use crate::simulator::{ROLLTOP, Simulator};
use crate::{Result, attempt};

const SCREEN_TIMEOUT: Duration = Duration::from_secs(60);
const RUNS: usize = 7;
const HOUR: Duration = Duration::from_secs(10);

pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples.get((samples.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

/// What is measured on a fleet. A measurement that failed, or is not taken at that size, is `None`.
#[derive(Default)]
pub struct FleetResults {
    pub first_refresh: Option<Duration>,
    pub keys: Option<Duration>,
    pub rolling: Option<Load>,
    pub resizes: Option<Delays>,
    pub idle: Option<Load>,
    pub failures: Option<Delays>,
    pub peak_mib: Option<f64>,
    pub throttled: Option<u64>,
    pub start: Option<Startup>,
}

/// Takes every measurement.
pub fn target_fleet(size: FleetSize) -> Result<FleetResults> {
    let mut session = Session::open(size, 1, Network::Distant)?;
    let mut results = while_rolling(&mut session);
    results.resizes = attempt("resizes", || delays::of_resizes(&mut session));
    results.idle = attempt("idle", || session.end_rollouts().and_then(|()| session.load()));
    results.failures = attempt("failures", || delays::of_failures(&mut session));
    results.add_totals(&session);
    let clouds = session.close();
    results.start = attempt("start", || startup(&clouds));
    Ok(results)
}

pub fn small_fleet(size: FleetSize) -> Result<FleetResults> {
    let mut session = Session::open(size, 1, Network::Distant)?;
    let first_refresh = attempt("first refresh", || session.first_refresh());
    let failures = attempt("failures", || delays::of_failures(&mut session));
    let mut results = FleetResults { first_refresh, failures, ..FleetResults::default() };
    results.add_totals(&session);
    Ok(results)
}

pub fn large_fleet(size: FleetSize) -> Result<FleetResults> {
    let mut session = Session::open(size, 1, Network::Distant)?;
    let mut results = while_rolling(&mut session);
    results.add_totals(&session);
    Ok(results)
}

fn while_rolling(session: &mut Session) -> FleetResults {
    FleetResults {
        first_refresh: attempt("first refresh", || session.first_refresh()),
        keys: attempt("keys", || session.keys()),
        rolling: attempt("rolling", || session.load()),
        ..FleetResults::default()
    }
}

impl FleetResults {
    fn add_totals(&mut self, session: &Session) {
        self.peak_mib = attempt("peak memory", || session.console.peak_mib());
        self.throttled = attempt("throttling", || session.clouds.count("throttled"));
    }
}

/// The median times from launch to the first frame and to the first rows.
pub struct Startup {
    pub frame: Duration,
    pub rows: Duration,
}

fn startup(clouds: &Clouds) -> Result<Startup> {
    clouds.connect(Network::Instant)?;
    let (mut frames, mut rows) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let console = Console::open(clouds.main(), ROWS)?;
        frames.push(console.wait(SCREEN_TIMEOUT, |screen| screen.contains("rolltop"))? - console.started_at);
        rows.push(console.wait(SCREEN_TIMEOUT, contains_group_name)? - console.started_at);
        drop(console);
        // The simulator is still answering that console's requests.
        sleep(Duration::from_millis(200));
    }
    Ok(Startup { frame: percentile(frames, 50), rows: percentile(rows, 50) })
}

/// The median time of `rolltop status`. Each run has an empty state folder, and follows a `pause` that refills the
/// rate limits.
pub fn status(scenario: &str, pause: Duration) -> Result<Duration> {
    let simulator = Simulator::start(scenario)?;
    let run = |_| -> Result<Duration> {
        let (mut command, state) = (Command::new(ROLLTOP), TempDir::new()?);
        command
            .arg("status")
            .env_clear()
            .envs(simulator.environment())
            .env("ROLLTOP_STATE_DIR", state.path());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        sleep(pause);
        let began = Instant::now();
        if command.status()?.success() { Ok(began.elapsed()) } else { Err("status failed".into()) }
    };
    // The first run is discarded, because the simulator has not rendered and cached its groups yet.
    run(0)?;
    Ok(percentile((0..RUNS).map(run).collect::<Result<_>>()?, 50))
}

/// A day of hourly deploys that passes in minutes, after the first full refresh.
pub struct DayResults {
    /// The mean of resident memory at the end of each hour, from the third to the eighth.
    pub early_mib: f64,
    /// The same for the last six hours.
    pub late_mib: f64,
    pub requests: u64,
}

pub fn day(size: FleetSize) -> Result<DayResults> {
    let session = Session::open(size, 3600 / HOUR.as_secs(), Network::Instant)?;
    attempt("first refresh", || session.first_refresh());
    let (before, began) = (session.clouds.count("requests")?, Instant::now());
    let pass = |hour| {
        session.deploy(hour)?;
        sleep((HOUR * hour).saturating_sub(began.elapsed()));
        session.console.resident_mib()
    };
    let hourly = (1..=24).map(pass).collect::<Result<Vec<_>>>()?;
    let six_hours_from = |hour| hourly.iter().skip(hour).take(6).sum::<f64>() / 6.0;
    let requests = session.clouds.count("requests")? - before;
    Ok(DayResults { early_mib: six_hours_from(2), late_mib: six_hours_from(18), requests })
}
