//! Measures how long a large deploy takes to plan, and how soon `pause` and `promote` reach a running plan.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::Result;
use crate::measurements::percentile;
use crate::simulator::{ROLLTOP, Simulator};

const RUNS: usize = 5;
const GROUPS: usize = 200;
const STATE_TIMEOUT: Duration = Duration::from_secs(60);

/// The other parts' mixture of clouds, with one account in each.
const FLEET: &str = "
    azure.generate = { sets = 80 }
    gcp.generate = { groups = 80 }
    gcp.template = [{ name = 'release-2', project = 'fleet-000' }]
    spot.generate = { groups = 40 }";
/// The canary is the first of the five waves.
const DEPLOY: &str = "repoint vmss-*=2.0.0 *-mig-*=release-2 pool-*=ami-0e5f6a7b --roll \
    --canary 1 --waves 1,10%,25%,rest --bake 10m --dry-run -o json";

pub struct DeployResults {
    /// The median time to plan.
    pub planning: Duration,
    /// The most requests that planning made, and how many were throttled in all runs.
    pub requests: u64,
    pub throttled: u64,
    /// The longest time from starting each command to its exit.
    pub pause: Duration,
    pub promote: Duration,
}

pub fn measure() -> Result<DeployResults> {
    let (mut times, mut requests, mut throttled) = (Vec::new(), 0, 0);
    for _ in 0..RUNS {
        // Each run has a simulator of its own, so that it starts with full rate limits.
        let (simulator, state) = (Simulator::start(FLEET)?, TempDir::new()?);
        let (time, plan) = Rolltop { simulator: &simulator, state: state.path() }.run(DEPLOY)?;
        check_covers_fleet(&serde_json::from_slice(&plan)?)?;
        times.push(time);
        requests = requests.max(simulator.count("requests")?);
        throttled += simulator.count("throttled")?;
    }
    let (pause, promote) = message_latency()?;
    Ok(DeployResults { planning: percentile(times, 50), requests, throttled, pause, promote })
}

fn check_covers_fleet(plan: &Value) -> Result<()> {
    let targets = plan.get("targets").and_then(Value::as_array).ok_or("the plan has no targets")?;
    let mut ids: Vec<_> = targets.iter().filter_map(|target| target.get("id")?.as_str()).collect();
    ids.sort_unstable();
    ids.dedup();
    if ids.len() == GROUPS { Ok(()) } else { Err(format!("the plan has {} groups", ids.len()).into()) }
}

/// Promotes a deploy at each of its holds, and pauses and resumes each wave that this starts. The clock runs at
/// real speed, so that no polling interval is shortened.
fn message_latency() -> Result<(Duration, Duration)> {
    let groups = RUNS + 1;
    let simulator = Simulator::start(&format!(
        "gcp.generate = {{ groups = {groups}, members = 2, boot = '3s' }}
         gcp.template = [{{ name = 'release-2', project = 'fleet-000' }}]"
    ))?;
    let state = TempDir::new()?;
    let rolltop = Rolltop { simulator: &simulator, state: state.path() };
    let waves = vec!["1"; groups].join(",");
    let deploy = format!(
        "repoint * --to release-2 --roll --paced --batch 1 --waves {waves} --hold --yes --confirm {groups}"
    );
    let _running =
        KilledOnDrop(rolltop.command(&deploy).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    let (mut pause, mut promote) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..RUNS {
        rolltop.wait_for_state("awaiting-promotion")?;
        promote = promote.max(rolltop.run("promote --yes")?.0);
        rolltop.wait_for_state("running")?;
        pause = pause.max(rolltop.run("pause")?.0);
        rolltop.wait_for_state("paused")?;
        rolltop.run("resume --yes")?;
    }
    Ok((pause, promote))
}

/// Runs commands that share a simulator and a state folder.
pub struct Rolltop<'a> {
    pub simulator: &'a Simulator,
    pub state: &'a Path,
}

impl Rolltop<'_> {
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(ROLLTOP);
        command.args(arguments.split_whitespace()).stdin(Stdio::null());
        command.env_clear().envs(self.simulator.environment()).env("ROLLTOP_STATE_DIR", self.state);
        command
    }

    /// Returns how long the command took, and its standard output.
    pub fn run(&self, arguments: &str) -> Result<(Duration, Vec<u8>)> {
        let began = Instant::now();
        let output = self.command(arguments).output()?;
        if !output.status.success() {
            return Err(format!("{arguments}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok((began.elapsed(), output.stdout))
    }

    pub fn wait_for_state(&self, wanted: &str) -> Result<()> {
        let began = Instant::now();
        loop {
            let plans: Value = serde_json::from_slice(&self.run("plans -o json")?.1)?;
            if plans.pointer("/plans/0/state").and_then(Value::as_str) == Some(wanted) {
                return Ok(());
            }
            if began.elapsed() > STATE_TIMEOUT {
                return Err(format!("the plan never became {wanted}: {plans}").into());
            }
            sleep(Duration::from_millis(100));
        }
    }
}

pub struct KilledOnDrop(pub Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        // These only fail if the process has already exited.
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
