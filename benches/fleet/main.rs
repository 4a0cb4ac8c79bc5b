//! `cargo bench`: the release binary in a pseudo-terminal against the simulator, on Linux. It prints the
//! results section of docs/performance.md, which also explains the method.

mod console;
mod deploys;
mod fleet;
mod measurements;
mod report;
mod session;
mod simulator;

use std::time::{Duration, Instant};

use fleet::{SIZES, TARGET_SIZE};
use report::Report;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const PARTS: &[&str] = &["status", "changes", "deploys", "1000", "10000", "100000", "day"];

fn main() -> Result<()> {
    let (flags, parts): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    // `cargo test --all-targets` runs this too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    if let Some(part) = parts.iter().find(|part| !PARTS.contains(&part.as_str())) {
        return Err(format!("there is no part {part}; there are {}", PARTS.join(", ")).into());
    }
    let mut report = Report::default();
    let measured = measure(&parts, &mut report);
    // A part that fails does not lose the results of the earlier ones.
    report.print()?;
    measured
}

/// The parts run one at a time, because anything else that runs evicts the CPU caches and inflates the results.
fn measure(parts: &[String], report: &mut Report) -> Result<()> {
    let began = Instant::now();
    let is_next = |part: &str| {
        let is_wanted = parts.is_empty() || parts.iter().any(|wanted| wanted == part);
        if is_wanted {
            eprintln!("{:>4} s  {part}", began.elapsed().as_secs());
        }
        is_wanted
    };
    if is_next("status") {
        report.scale_sets = Some(measurements::status("azure.generate.sets = 40", Duration::from_secs(10))?);
        report.instance_groups = Some(measurements::status("gcp.generate.groups = 500", Duration::ZERO)?);
    }
    if is_next("changes") {
        report.changes = measurements::change_latency()?;
    }
    if is_next("deploys") {
        report.deploys = Some(deploys::measure()?);
    }
    for (size, figures) in SIZES.into_iter().zip(&mut report.fleets) {
        if is_next(&size.groups.to_string()) {
            *figures = Some(measurements::fleet(size)?);
        }
    }
    if is_next("day") {
        report.day = Some(measurements::day(TARGET_SIZE)?);
    }
    eprintln!("{:>4} s  done", began.elapsed().as_secs());
    Ok(())
}
