//! Measures machines that share a bucket which takes 50 ms to answer. Every clock runs at real speed.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::console::Console;
use crate::deploys::{KilledOnDrop, Rolltop};
use crate::measurements::percentile;
use crate::simulator::{Simulator, control};

const RUNS: usize = 5;
const LATENCY_MILLIS: u64 = 50;
const TWO_GROUPS: &str = "
    gcp.generate = { groups = 2, members = 1, boot = '1s' }
    gcp.template = [{ name = 'release-2', project = 'fleet-000' }]";
const DEPLOY: &str = "repoint * --to release-2 --roll --waves 1,rest --hold --yes --confirm 2";
const ROLLING: &str = "azure.set = [{ name = 'web', mode = 'rolling', batch_time = '50h' }]";

pub struct TeamResults {
    /// The longest time from starting `cancel` on one machine to the exit of the plan's process on another.
    pub stop: Duration,
    /// The longest time from starting `promote` to its exit, when the other machine has acted on it.
    pub promote: Duration,
    /// How much later the cloud gets a cancel than it does with no team, at the worst.
    pub cancel_delay: Duration,
    /// The median time of `plans` with an empty state folder.
    pub short_startup: Duration,
    pub long_startup: Duration,
    pub idle_requests: u64,
}

pub fn measure() -> Result<TeamResults> {
    let longest = |run: &dyn Fn() -> Result<Duration>| -> Result<_> {
        Ok(percentile((0..RUNS).map(|_| run()).collect::<Result<_>>()?, 100))
    };
    Ok(TeamResults {
        stop: longest(&|| message_latency(Message::Stop))?,
        promote: longest(&|| message_latency(Message::Promote))?,
        cancel_delay: longest(&|| {
            let alone = time_to_cancel(&Simulator::start(ROLLING)?, || Ok(()))?;
            let team = Team::start(ROLLING)?;
            Ok(time_to_cancel(&team.simulator, || team.fault(json!({ "kind": "hang" })))?
                .saturating_sub(alone))
        })?,
        short_startup: startup(100)?,
        long_startup: startup(100_000)?,
        idle_requests: idle_requests()?,
    })
}

struct Team {
    simulator: Simulator,
    bucket: String,
    /// The config without its `[team]` table.
    sources: String,
}

impl Team {
    fn start(scenario: &str) -> Result<Self> {
        let simulator = Simulator::start_with(scenario, &["--team"])?;
        let [_, (_, path), ..] = simulator.environment();
        let config = std::fs::read_to_string(path)?;
        let (sources, team) = config.split_once("[team]").ok_or("the config has no team")?;
        let team: toml::Table = team.parse()?;
        let bucket = team
            .get("endpoint")
            .and_then(|url| url.as_str()?.strip_prefix("http://"))
            .ok_or("no endpoint")?;
        Ok(Self { simulator, bucket: bucket.to_owned(), sources: sources.to_owned() })
    }

    fn fault(&self, effect: Value) -> Result<()> {
        control(&self.bucket, "POST", "faults", &json!({ "effect": effect }).to_string()).map(drop)
    }

    fn add_latency(&self) -> Result<()> {
        self.fault(json!({ "kind": "delay", "millis": LATENCY_MILLIS }))
    }

    fn requests(&self) -> Result<u64> {
        let counters = control(&self.bucket, "GET", "counters", "")?;
        Ok(counters.pointer("/bucket/requests").and_then(Value::as_u64).unwrap_or_default())
    }

    fn machine<'a>(&'a self, state: &'a TempDir) -> Rolltop<'a> {
        Rolltop { simulator: &self.simulator, state: state.path() }
    }
}

enum Message {
    Stop,
    Promote,
}

fn message_latency(message: Message) -> Result<Duration> {
    let (team, folders) = (Team::start(TWO_GROUPS)?, [TempDir::new()?, TempDir::new()?]);
    team.add_latency()?;
    let [ci, laptop] = folders.each_ref().map(|folder| team.machine(folder));
    let mut running = KilledOnDrop(ci.command(DEPLOY).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    laptop.wait_for_state("awaiting-promotion")?;
    let began = Instant::now();
    match message {
        Message::Promote => drop(laptop.run("promote --yes")?),
        Message::Stop => {
            laptop.run("cancel * --yes")?;
            if running.0.wait()?.code() != Some(3) {
                return Err("the plan was not stopped".into());
            }
        }
    }
    Ok(began.elapsed())
}

/// Returns the time from starting `cancel` until the cloud has its request.
fn time_to_cancel(simulator: &Simulator, before: impl Fn() -> Result<()>) -> Result<Duration> {
    let state = TempDir::new()?;
    let rolltop = Rolltop { simulator, state: state.path() };
    rolltop.run("repoint web --to 2.0.0 --roll --no-wait --yes")?;
    before()?;
    let began = Instant::now();
    let _cancel = KilledOnDrop(
        rolltop.command("cancel web --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn()?,
    );
    let search = json!({ "when": { "path": "/cancel" }, "at_least": 1, "wait_millis": 30_000 });
    let found = simulator.control("POST", "requests", &search.to_string())?;
    found.get(0).map(|_| began.elapsed()).ok_or_else(|| "the cancel was never sent".into())
}

/// Fills a bucket with this many records in its log, and as many entries in its history.
fn startup(records: usize) -> Result<Duration> {
    let (team, folder) = (Team::start(ROLLING)?, TempDir::new()?);
    for number in 1..=records as u64 {
        let text = json!({ "version": 1, "id": format!("00000000-0000-4000-8000-{number:012}") }).to_string();
        let put =
            json!({ "put": { "key": format!("team/log/{}.json", 999_999_999_999 - number), "text": text } });
        control(&team.bucket, "POST", "meddle/bucket", &put.to_string())?;
    }
    let (alone, journal) = (folder.path().join("alone.toml"), folder.path().join("journal.jsonl"));
    std::fs::write(&alone, &team.sources)?;
    let first = team.machine(&folder);
    first.run(&format!("repoint web --to 2.0.0 --roll --no-wait --yes --config {}", alone.display()))?;
    let plan = std::fs::read_to_string(&journal)?;
    let entry: Value = serde_json::from_str(plan.lines().next().unwrap_or_default())?;
    let id = entry.get("plan").and_then(Value::as_str).ok_or("the journal is empty")?;
    let copies =
        (0..records.div_ceil(plan.lines().count())).map(|copy| plan.replace(id, &format!("p-{copy:08x}")));
    std::fs::write(&journal, copies.collect::<String>())?;
    first.run("plans")?;

    team.add_latency()?;
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let (time, listed) = team.machine(&TempDir::new()?).run("plans -o json")?;
        serde_json::from_slice::<Value>(&listed)?.pointer("/plans/0").ok_or("the plans were not shared")?;
        times.push(time);
    }
    Ok(percentile(times, 50))
}

fn idle_requests() -> Result<u64> {
    let team = Team::start("gcp.generate.groups = 500")?;
    team.add_latency()?;
    team.machine(&TempDir::new()?).run("status")?;
    let (before, _console) = (team.requests()?, Console::open(&team.simulator, 45)?);
    sleep(Duration::from_secs(60));
    Ok(team.requests()? - before)
}
