//! The results as Markdown, each held against its target.

use std::time::Duration;

use crate::Result;
use crate::measures::{Day, Lag, Start};
use crate::watch::{LONGEST_SWEEP, Load};

/// A day's growth in memory up to this many percent is flat.
const FLAT: f64 = 10.0;

/// Each list is in the order of the sizes, and `changes` in that of the clouds.
pub struct Report {
    pub starts: Vec<Start>,
    pub first_sweeps: Vec<Option<Duration>>,
    pub keys: Vec<Duration>,
    pub rolling: Vec<Load>,
    pub resting: Vec<Load>,
    pub days: Vec<Day>,
    pub throttled: Vec<u64>,
    pub scale_sets: Duration,
    pub instance_groups: Duration,
    pub changes: Vec<Lag>,
}

#[derive(Clone, Copy)]
struct Unit {
    suffix: &'static str,
    decimals: usize,
}

const MILLIS: Unit = Unit { suffix: " ms", decimals: 1 };
const SECONDS: Unit = Unit { suffix: " s", decimals: 1 };
const MIB: Unit = Unit { suffix: " MiB", decimals: 1 };
const PERCENT: Unit = Unit { suffix: "%", decimals: 2 };
const TIMES: Unit = Unit { suffix: "×", decimals: 1 };
const COUNT: Unit = Unit { suffix: "", decimals: 0 };

impl Unit {
    fn of(self, value: f64) -> String {
        format!("{value:.0$}{1}", self.decimals, self.suffix)
    }
}

impl Report {
    pub fn print(&self) -> Result<()> {
        println!("Measured on {}.\n", machine()?);
        self.print_by_size();
        println!();
        self.print_the_rest();
        Ok(())
    }

    fn print_by_size(&self) {
        println!(
            "| Measure | Target at 10,000 | 1,000 groups | 10,000 | 100,000 | Result |\n|---|---|---|---|---|---|"
        );
        let Self { starts, rolling, resting, days, .. } = self;
        by_size("Start to first frame", Some(50.0), MILLIS, starts.iter().map(|start| millis(start.frame)));
        by_size("Start to first rows", Some(200.0), MILLIS, starts.iter().map(|start| millis(start.rows)));
        by_size(
            "Key to frame, filtering included, p99",
            Some(16.0),
            MILLIS,
            self.keys.iter().copied().map(millis),
        );
        by_size("Resident memory", Some(50.0), MIB, self.memory());
        let growth = days.iter().map(|day| (day.midnight_mib / day.morning_mib - 1.0) * 100.0);
        by_size("Growth of memory over a simulated day", Some(FLAT), PERCENT, growth);
        by_size("CPU, none rolling", Some(1.0), PERCENT, resting.iter().map(|load| load.cpu));
        by_size("CPU, one in 50 rolling", Some(5.0), PERCENT, rolling.iter().map(|load| load.cpu));
        by_size("Requests throttled", Some(0.0), COUNT, self.throttled.iter().map(|count| *count as f64));
        by_size(
            "Requests a second, none rolling",
            None,
            COUNT,
            resting.iter().map(|load| load.requests_a_second),
        );
        by_size(
            "Requests a second, one in 50 rolling",
            None,
            COUNT,
            rolling.iter().map(|load| load.requests_a_second),
        );
        by_size("Requests in the simulated day", None, COUNT, days.iter().map(|day| day.requests as f64));
        let sweep = |sweep: &Option<Duration>| match sweep {
            Some(took) => SECONDS.of(took.as_secs_f64()),
            None => format!("over {} s", LONGEST_SWEEP.as_secs()),
        };
        let sweeps: Vec<_> = self.first_sweeps.iter().map(sweep).collect();
        println!("| First sweep, on a busy machine | | {} | |", sweeps.join(" | "));
    }

    fn print_the_rest(&self) {
        println!("| Measure | Target | Measured | Result |\n|---|---|---|---|");
        single("`status` of 40 scale sets", 100.0, MILLIS, millis(self.scale_sets));
        single("`status` of 500 instance groups", 40.0, MILLIS, millis(self.instance_groups));
        for ((cloud, target), lag) in
            [("Azure", 15.0), ("GCP", 5.0), ("Ocean", 10.0)].into_iter().zip(&self.changes)
        {
            let measure = format!("A change reaches the screen, 30 rolling in an account: {cloud}");
            single(&measure, target, SECONDS, lag.longest.as_secs_f64());
        }
        let throttled: u64 = self.changes.iter().map(|lag| lag.throttled).sum();
        single("Requests throttled in those three accounts", 0.0, COUNT, throttled as f64);
        let cpu = |loads: &[Load]| tenfold(loads.iter().map(|load| load.cpu));
        single("Ten times the fleet: memory", 10.0, TIMES, tenfold(self.memory()));
        single("Ten times the fleet: CPU, none rolling", 10.0, TIMES, cpu(&self.resting));
        single("Ten times the fleet: CPU, one in 50 rolling", 10.0, TIMES, cpu(&self.rolling));
    }

    fn memory(&self) -> impl Iterator<Item = f64> {
        self.rolling.iter().zip(&self.resting).map(|(one, other)| one.resident_mib.max(other.resident_mib))
    }
}

fn by_size(measure: &str, target: Option<f64>, unit: Unit, values: impl Iterator<Item = f64>) {
    let values: Vec<_> = values.collect();
    let cells = [0, 1, 2].map(|size| values.get(size).map_or("not measured".into(), |value| unit.of(*value)));
    let result = target.zip(values.get(1)).map_or("", |(target, value)| verdict(*value, target));
    let target = target.map(|target| format!("{target}{}", unit.suffix)).unwrap_or_default();
    println!("| {measure} | {target} | {} | {result} |", cells.join(" | "));
}

fn single(measure: &str, target: f64, unit: Unit, value: f64) {
    println!("| {measure} | {target}{} | {} | {} |", unit.suffix, unit.of(value), verdict(value, target));
}

fn verdict(value: f64, target: f64) -> &'static str {
    if value <= target { "met" } else { "**missed**" }
}

fn tenfold(by_size: impl Iterator<Item = f64>) -> f64 {
    match by_size.collect::<Vec<_>>()[..] {
        [_, fleet, ten_times] => ten_times / fleet,
        _ => f64::NAN,
    }
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

fn machine() -> Result<String> {
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (cores, model) =
        (std::thread::available_parallelism()?, model.map_or("an unnamed CPU", |(_, name)| name));
    Ok(format!("{cores} cores of {model}, under Linux on {}", std::env::consts::ARCH))
}
