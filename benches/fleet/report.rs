//! Prints the results as Markdown, each beside its target.

use std::time::Duration;

use strum::IntoEnumIterator;

use crate::Result;
use crate::delays::Delays;
use crate::deploys::DeployResults;
use crate::fleet::{FleetSize, Kind};
use crate::kubernetes::KubernetesResults;
use crate::measurements::{DayResults, FleetResults};
use crate::quotas::QuotaUse;
use crate::session::Load;
use crate::team::TeamResults;

const MAX_DAILY_GROWTH_PERCENT: f64 = 10.0;

/// A measurement that was not run is `None`, or empty.
#[derive(Default)]
pub struct Report {
    pub small: FleetResults,
    pub fleet: FleetResults,
    /// Ten times the fleet.
    pub large: FleetResults,
    pub day: Option<DayResults>,
    pub deploys: Option<DeployResults>,
    pub kubernetes: Option<KubernetesResults>,
    pub team: Option<TeamResults>,
    pub scale_sets: Option<Duration>,
    pub instance_groups: Option<Duration>,
    /// With one console, and with three.
    pub quotas: Vec<QuotaUse>,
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
    pub fn print(&self, size: FleetSize) -> Result<()> {
        println!("Measured on {}.", machine()?);
        heading(&format!("With {} groups", size.groups));
        self.print_fleet();
        heading(&format!("With {} groups", size.groups * 10));
        self.print_large_fleet();
        heading("Measure");
        self.print_other_results();
        Ok(())
    }

    fn print_fleet(&self) {
        let fleet = &self.fleet;
        print_failures(fleet, "", 180.0);
        for (kind, target) in [(Kind::Azure, 15.0), (Kind::Gcp, 5.0), (Kind::Aws, 5.0), (Kind::Ocean, 10.0)] {
            let measure = format!("A change in a rolling group reaches the screen: {kind}");
            single(&measure, Some(target), SECONDS, delay(fleet.resizes.as_ref(), kind));
        }
        let start = fleet.start.as_ref();
        single("Start to first frame", Some(50.0), MILLIS, start.map(|start| millis(start.frame)));
        single("Start to first rows", Some(200.0), MILLIS, start.map(|start| millis(start.rows)));
        single("Key to frame, filtering included, p99", Some(16.0), MILLIS, fleet.keys.map(millis));
        single("Resident memory", Some(80.0), MIB, fleet.rolling.as_ref().map(|load| load.resident_mib));
        single("Resident memory at its peak, in a terminal of 500 lines", None, MIB, fleet.peak_mib);
        print_load("none rolling", Some(4.0), fleet.idle.as_ref());
        print_load("one in 50 rolling", Some(8.0), fleet.rolling.as_ref());
        print_totals(fleet);
        let day = self.day.as_ref();
        let growth = day.map(|day| (day.late_mib / day.early_mib - 1.0) * 100.0);
        single("Growth of memory over a simulated day", Some(MAX_DAILY_GROWTH_PERCENT), PERCENT, growth);
        single("Resident memory in its last six hours", None, MIB, day.map(|day| day.late_mib));
        single("Requests in that day", None, COUNT, day.map(|day| day.requests as f64));
    }

    fn print_large_fleet(&self) {
        single("Key to frame, filtering included, p99", Some(33.0), MILLIS, self.large.keys.map(millis));
        let (large, base) = (self.large.rolling.as_ref(), self.fleet.rolling.as_ref());
        single("Resident memory", None, MIB, large.map(|load| load.resident_mib));
        print_load("one in 50 rolling", None, large);
        let times = |of: fn(&Load) -> f64| large.zip(base).map(|(large, base)| of(large) / of(base));
        single("Memory, against a tenth of the fleet", Some(10.0), TIMES, times(|load| load.resident_mib));
        single("CPU, against a tenth of the fleet", Some(10.0), TIMES, times(|load| load.cpu));
        print_totals(&self.large);
    }

    fn print_other_results(&self) {
        print_failures(&self.small, ", in a fleet of 200", 45.0);
        for (at, consoles) in ["an idle console", "three idle consoles"].into_iter().enumerate() {
            let measure = format!("Largest share of a quota used by {consoles}");
            single(&measure, Some(33.34), PERCENT, self.quotas.get(at).map(|quota| quota.share));
        }
        let throttled = self.quotas.iter().map(|quota| quota.throttled).chain(self.small.throttled);
        let throttled = throttled.reduce(|sum, more| sum + more).map(|count| count as f64);
        single("Requests throttled in those measurements", Some(0.0), COUNT, throttled);
        single("`status` of 40 scale sets", Some(100.0), MILLIS, self.scale_sets.map(millis));
        single("`status` of 500 instance groups", Some(40.0), MILLIS, self.instance_groups.map(millis));
        self.print_deploys();
        self.print_team();
        self.print_kubernetes();
    }

    fn print_kubernetes(&self) {
        let figure = |of: fn(&KubernetesResults) -> f64| self.kubernetes.as_ref().map(of);
        let show = "`show` of a pool of 50 nodes, among 2,000 nodes and 60,000 pods";
        single(show, Some(2000.0), MILLIS, figure(|it| millis(it.show)));
        single(
            "Memory that showing that pool adds to the console",
            Some(30.0),
            MIB,
            figure(|it| it.added_mib),
        );
        single("Pod reads while that pool is idle", Some(0.0), COUNT, figure(|it| it.idle_pod_reads as f64));
    }

    fn print_team(&self) {
        let figure = |of: fn(&TeamResults) -> f64| self.team.as_ref().map(of);
        let (stop, promote) = (figure(|it| it.stop.as_secs_f64()), figure(|it| it.promote.as_secs_f64()));
        single("A stop arrives from another machine", Some(5.0), SECONDS, stop);
        single("A promotion arrives from another machine", Some(5.0), SECONDS, promote);
        let delay = figure(|it| millis(it.cancel_delay));
        single("Delay of a cancel by a bucket that hangs", Some(1000.0), MILLIS, delay);
        let (short, long) = (figure(|it| millis(it.short_startup)), figure(|it| millis(it.long_startup)));
        single("Start-up on a new machine, 100 records", None, MILLIS, short);
        single("Start-up on a new machine, 100,000 records", None, MILLIS, long);
        let growth = figure(|it| it.long_startup.div_duration_f64(it.short_startup));
        single("A thousand times the records: start-up", Some(2.0), TIMES, growth);
        let requests = figure(|it| it.idle_requests as f64);
        single("Requests to the bucket in an idle console's first minute", Some(20.0), COUNT, requests);
    }

    fn print_deploys(&self) {
        let figure = |of: fn(&DeployResults) -> f64| self.deploys.as_ref().map(of);
        single("Planning 200 groups in 5 waves", Some(3.0), SECONDS, figure(|it| it.planning.as_secs_f64()));
        single("Requests for that plan", None, COUNT, figure(|it| it.requests as f64));
        single("Requests throttled while planning", Some(0.0), COUNT, figure(|it| it.throttled as f64));
        single("`pause` reaches a running plan", Some(1000.0), MILLIS, figure(|it| millis(it.pause)));
        single("`promote` reaches a running plan", Some(1000.0), MILLIS, figure(|it| millis(it.promote)));
    }
}

fn print_failures(fleet: &FleetResults, qualifier: &str, target: f64) {
    for kind in Kind::iter() {
        let measure = format!("A member of an idle group fails, until it shows{qualifier}: {kind}");
        single(&measure, Some(target), SECONDS, delay(fleet.failures.as_ref(), kind));
    }
}

fn print_load(state: &str, cpu_target: Option<f64>, load: Option<&Load>) {
    single(&format!("CPU, {state}"), cpu_target, PERCENT, load.map(|load| load.cpu));
    single(&format!("Requests a second, {state}"), None, COUNT, load.map(|load| load.requests_per_second));
}

fn print_totals(fleet: &FleetResults) {
    single("Requests throttled", Some(0.0), COUNT, fleet.throttled.map(|count| count as f64));
    single("Rows shown rolling", None, COUNT, fleet.rolling.as_ref().map(|load| load.rolling.into()));
    single("Rows shown unknown", Some(0.0), COUNT, worst(fleet, |load| load.unknown.into()));
    single("Rows shown unverified", None, COUNT, worst(fleet, |load| load.unverified.into()));
    single("First full refresh", None, SECONDS, fleet.first_refresh.map(|time| time.as_secs_f64()));
}

fn delay(delays: Option<&Delays>, kind: Kind) -> Option<f64> {
    Some(delays?.get(&kind)?.as_secs_f64())
}

/// The higher of the readings with and without rollouts.
fn worst(fleet: &FleetResults, figure: fn(&Load) -> f64) -> Option<f64> {
    fleet.rolling.iter().chain(&fleet.idle).map(figure).reduce(f64::max)
}

fn heading(title: &str) {
    println!("\n| {title} | Target | Measured | Result |\n|---|---|---|---|");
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
