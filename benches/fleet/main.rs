//! `cargo bench`: the release binary in a pseudo-terminal against the simulator, on Linux. It prints the
//! results section of docs/performance.md, which also explains the method.

mod bed;
mod console;
mod fleet;
mod measures;
mod report;
mod watch;

use std::time::{Duration, Instant};

use fleet::{SIZES, USUAL_SIZE};
use report::Report;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const PARTS: [&str; 6] = ["status", "changes", "1000", "10000", "100000", "day"];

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
    // A part that fails does not cost the figures of those before it.
    report.print()?;
    measured
}

/// One part after another: whatever else runs empties the caches, and that shows as CPU time.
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
        report.scale_sets = Some(measures::status("azure.generate.sets = 40", Duration::from_secs(10))?);
        report.instance_groups = Some(measures::status("gcp.generate.groups = 500", Duration::ZERO)?);
    }
    if is_next("changes") {
        report.changes = measures::changes()?;
    }
    for (size, figures) in SIZES.into_iter().zip(&mut report.fleets) {
        if is_next(&size.groups.to_string()) {
            *figures = Some(measures::fleet(size)?);
        }
    }
    if is_next("day") {
        report.day = Some(measures::day(USUAL_SIZE)?);
    }
    eprintln!("{:>4} s  done", began.elapsed().as_secs());
    Ok(())
}
