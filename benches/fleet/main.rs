//! `cargo bench`: the release binary in a pseudo-terminal against the simulator, on Linux. It prints the
//! results section of docs/performance.md, which also explains the method.

mod clouds;
mod console;
mod delays;
mod deploys;
mod fleet;
mod kubernetes;
mod measurements;
mod proxy;
mod quotas;
mod report;
mod session;
mod simulator;
mod team;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fleet::{FleetSize, SMALL_SIZE, TARGET_SIZE};
use report::Report;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const PARTS: &[&str] =
    &["status", "quotas", "deploys", "kubernetes", "team", "200", "10000", "100000", "day"];

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

fn main() -> Result<()> {
    let (flags, parts): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    // `cargo test --all-targets` runs this too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    if let Some(part) = parts.iter().find(|part| !PARTS.contains(&part.as_str())) {
        return Err(format!("there is no part {part}; there are {}", PARTS.join(", ")).into());
    }
    // A smaller fleet in place of 10,000 groups is a quick way to check the benchmark itself.
    let size = match flags.iter().find_map(|flag| flag.strip_prefix("--groups=")) {
        Some(groups) => FleetSize { groups: groups.parse()? },
        None => TARGET_SIZE,
    };
    measure(&parts, size).print(size)?;
    if HAS_FAILED.load(Ordering::Relaxed) { Err("a measurement failed".into()) } else { Ok(()) }
}

/// A measurement that fails is reported, and loses no other's result.
fn attempt<T>(name: &str, measure: impl FnOnce() -> Result<T>) -> Option<T> {
    let report = |error: &_| {
        eprintln!("{name} failed: {error}");
        HAS_FAILED.store(true, Ordering::Relaxed);
    };
    measure().inspect_err(report).ok()
}

/// The parts run one at a time, because anything else that runs evicts the CPU caches and inflates the results.
fn measure(parts: &[String], size: FleetSize) -> Report {
    let (began, mut report) = (Instant::now(), Report::default());
    let is_next = |part: &str| {
        let is_wanted = parts.is_empty() || parts.iter().any(|wanted| wanted == part);
        if is_wanted {
            eprintln!("{:>4} s  {part}", began.elapsed().as_secs());
        }
        is_wanted
    };
    if is_next("status") {
        let status = |scenario, pause| attempt("status", || measurements::status(scenario, pause));
        report.scale_sets = status("azure.generate.sets = 40", Duration::from_secs(10));
        report.instance_groups = status("gcp.generate.groups = 500", Duration::ZERO);
    }
    if is_next("quotas") {
        report.quotas = attempt("quotas", quotas::measure).unwrap_or_default();
    }
    if is_next("deploys") {
        report.deploys = attempt("deploys", deploys::measure);
    }
    if is_next("kubernetes") {
        report.kubernetes = attempt("kubernetes", kubernetes::measure);
    }
    if is_next("team") {
        report.team = attempt("team", team::measure);
    }
    if is_next("200") {
        report.small = attempt("200", || measurements::small_fleet(SMALL_SIZE)).unwrap_or_default();
    }
    if is_next("10000") {
        report.fleet = attempt("10000", || measurements::target_fleet(size)).unwrap_or_default();
    }
    if is_next("100000") {
        let size = FleetSize { groups: size.groups * 10 };
        report.large = attempt("100000", || measurements::large_fleet(size)).unwrap_or_default();
    }
    if is_next("day") {
        report.day = attempt("day", || measurements::day(size));
    }
    eprintln!("{:>4} s  done", began.elapsed().as_secs());
    report
}
