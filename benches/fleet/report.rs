//! Prints the results as Markdown, each beside its target.

use std::time::Duration;

use crate::Result;
use crate::deploys::DeployResults;
use crate::measurements::{DayResults, FleetResults, Latency};

const MAX_DAILY_GROWTH_PERCENT: f64 = 10.0;

/// A measurement that was not run is `None`, or empty.
#[derive(Default)]
pub struct Report {
    /// In the order of the sizes.
    pub fleets: [Option<FleetResults>; 3],
    pub day: Option<DayResults>,
    pub deploys: Option<DeployResults>,
    pub scale_sets: Option<Duration>,
    pub instance_groups: Option<Duration>,
    /// In the order of the clouds.
    pub changes: Vec<Latency>,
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
    fn of(self, value: Option<f64>) -> String {
        value.map_or("not measured".into(), |value| format!("{value:.0$}{1}", self.decimals, self.suffix))
    }

    fn target(self, target: Option<f64>) -> String {
        target.map(|target| format!("{target}{}", self.suffix)).unwrap_or_default()
    }
}

impl Report {
    pub fn print(&self) -> Result<()> {
        println!("Measured on {}.\n", machine()?);
        self.print_by_size();
        println!();
        self.print_other_results();
        Ok(())
    }

    fn print_by_size(&self) {
        println!(
            "| Measure | Target at 10,000 | 1,000 groups | 10,000 | 100,000 | Result |\n|---|---|---|---|---|---|"
        );
        self.by_size("Start to first frame", Some(50.0), MILLIS, |fleet| millis(fleet.start.frame));
        self.by_size("Start to first rows", Some(200.0), MILLIS, |fleet| millis(fleet.start.rows));
        self.by_size("Key to frame, filtering included, p99", Some(16.0), MILLIS, |fleet| millis(fleet.keys));
        self.by_size("Resident memory", Some(80.0), MIB, memory);
        self.by_size("Resident memory at its peak", None, MIB, |fleet| fleet.peak_mib);
        self.by_size("CPU, none rolling", Some(1.0), PERCENT, |fleet| fleet.idle.cpu);
        self.by_size("CPU, one in 50 rolling", Some(5.0), PERCENT, |fleet| fleet.rolling.cpu);
        self.by_size("Requests throttled", Some(0.0), COUNT, |fleet| fleet.throttled as f64);
        self.by_size("Requests a second, none rolling", None, COUNT, |fleet| fleet.idle.requests_per_second);
        self.by_size("Requests a second, one in 50 rolling", None, COUNT, |fleet| {
            fleet.rolling.requests_per_second
        });
        self.by_size("Rows shown rolling after its minute", None, COUNT, |fleet| {
            fleet.rolling.rolling.into()
        });
        self.by_size("Rows shown unknown after either minute", Some(0.0), COUNT, |fleet| {
            fleet.rolling.unknown.max(fleet.idle.unknown).into()
        });
        self.by_size("First full refresh", None, SECONDS, |fleet| fleet.first_refresh.as_secs_f64());
    }

    fn print_other_results(&self) {
        println!("| Measure | Target | Measured | Result |\n|---|---|---|---|");
        single("`status` of 40 scale sets", Some(100.0), MILLIS, self.scale_sets.map(millis));
        single("`status` of 500 instance groups", Some(40.0), MILLIS, self.instance_groups.map(millis));
        for (at, (cloud, target)) in [("Azure", 15.0), ("GCP", 5.0), ("Ocean", 10.0)].into_iter().enumerate()
        {
            let measure = format!("A change reaches the screen, 30 rolling in an account: {cloud}");
            single(
                &measure,
                Some(target),
                SECONDS,
                self.changes.get(at).map(|lag| lag.longest.as_secs_f64()),
            );
        }
        let throttled = self.changes.iter().map(|lag| lag.throttled as f64).reduce(|sum, more| sum + more);
        single("Requests throttled in those three accounts", Some(0.0), COUNT, throttled);
        self.print_deploys();
        let growth = self.day.as_ref().map(|day| (day.late_mib / day.early_mib - 1.0) * 100.0);
        single("Growth of memory over a simulated day", Some(MAX_DAILY_GROWTH_PERCENT), PERCENT, growth);
        single("Resident memory in its last six hours", None, MIB, self.day.as_ref().map(|day| day.late_mib));
        single("Requests in that day", None, COUNT, self.day.as_ref().map(|day| day.requests as f64));
        self.scaling("memory", memory);
        self.scaling("CPU, none rolling", |fleet| fleet.idle.cpu);
        self.scaling("CPU, one in 50 rolling", |fleet| fleet.rolling.cpu);
    }

    fn print_deploys(&self) {
        let figure = |of: fn(&DeployResults) -> f64| self.deploys.as_ref().map(of);
        single("Planning 200 groups in 5 waves", Some(3.0), SECONDS, figure(|it| it.planning.as_secs_f64()));
        single("Requests for that plan", None, COUNT, figure(|it| it.requests as f64));
        single("Requests throttled while planning", Some(0.0), COUNT, figure(|it| it.throttled as f64));
        single("`pause` reaches a running plan", Some(1000.0), MILLIS, figure(|it| millis(it.pause)));
        single("`promote` reaches a running plan", Some(1000.0), MILLIS, figure(|it| millis(it.promote)));
    }

    fn figures(&self, figure: fn(&FleetResults) -> f64) -> [Option<f64>; 3] {
        self.fleets.each_ref().map(|fleet| fleet.as_ref().map(figure))
    }

    fn by_size(&self, measure: &str, target: Option<f64>, unit: Unit, figure: fn(&FleetResults) -> f64) {
        let values @ [_, at_target_size, _] = self.figures(figure);
        let cells = values.map(|value| unit.of(value)).join(" | ");
        println!("| {measure} | {} | {cells} | {} |", unit.target(target), verdict(at_target_size, target));
    }

    fn scaling(&self, measure: &str, figure: fn(&FleetResults) -> f64) {
        let [_, at_target_size, large] = self.figures(figure);
        let times = large.zip(at_target_size).map(|(large, at_target_size)| large / at_target_size);
        single(&format!("Ten times the fleet: {measure}"), Some(10.0), TIMES, times);
    }
}

fn memory(fleet: &FleetResults) -> f64 {
    fleet.rolling.resident_mib.max(fleet.idle.resident_mib)
}

fn single(measure: &str, target: Option<f64>, unit: Unit, value: Option<f64>) {
    println!("| {measure} | {} | {} | {} |", unit.target(target), unit.of(value), verdict(value, target));
}

fn verdict(value: Option<f64>, target: Option<f64>) -> &'static str {
    value.zip(target).map_or("", |(value, target)| if value <= target { "met" } else { "**missed**" })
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
