//! Measures showing a pool of 50 nodes in a cluster of 2,000 nodes and 60,000 pods.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::Result;
use crate::console::Console;
use crate::measurements::percentile;
use crate::simulator::{ROLLTOP, Simulator};

const RUNS: usize = 7;
const SCREEN_TIMEOUT: Duration = Duration::from_secs(60);
/// At the speed of its scenario, this is ten minutes of watching.
const IDLE_WINDOW: Duration = Duration::from_secs(10);

/// An EKS node group and a NodePool, each with a pod that a budget keeps, so that showing it has a blocker to find.
const CLUSTER: &str = "
[[aws.pool]]
name = 'managed'
size = 50

[[kubernetes.cluster]]
name = 'prod'
node_pools = [{ name = 'general', size = 50 }]
generate = { nodes = 1900, pods = 59998 }
workloads = [
    { name = 'held-a', kind = 'stateful-set', pool = 'managed', replicas = 1 },
    { name = 'held-b', kind = 'stateful-set', pool = 'general', replicas = 1 },
]
budgets = [{ name = 'held-a', min_available = 1 }, { name = 'held-b', min_available = 1 }]
";
/// A group with no cluster, for the cursor to rest on.
const DECOY: &str = "[[aws.group]]\nname = 'decoy'\nversion = '2'\nrunning = 1";
/// Shift-Tab, which goes from a group's first tab to its last.
const PREVIOUS_TAB: &str = "\x1b[Z";
/// Each pool, and the pod that it must name.
const POOLS: [(&str, &str); 2] = [("managed", "held-a-0"), ("general", "held-b-0")];

/// Each figure is the worse of the two pools'.
pub struct KubernetesResults {
    /// The median time of `rolltop show`.
    pub show: Duration,
    /// The peak resident memory of a console that shows the pool's drains, less that of one with no cluster.
    pub added_mib: f64,
    /// The pod lists of a console that is left open on both pools.
    pub idle_pod_reads: usize,
}

pub fn measure() -> Result<KubernetesResults> {
    let without_cluster = Simulator::start(DECOY)?;
    let baseline = open_console(&without_cluster, "1 pending")?.resident_mib()?;
    let simulator = Simulator::start(CLUSTER)?;
    let mut results =
        KubernetesResults { show: Duration::ZERO, added_mib: 0.0, idle_pod_reads: idle_pod_reads()? };
    for (pool, pod) in POOLS {
        let times = (0..RUNS).map(|_| show(&simulator, pool, pod)).collect::<Result<_>>()?;
        results.show = results.show.max(percentile(times, 50));
        results.added_mib = results.added_mib.max(peak_mib(&simulator, pool, pod)? - baseline);
    }
    Ok(results)
}

fn show(simulator: &Simulator, pool: &str, pod: &str) -> Result<Duration> {
    let mut command = Command::new(ROLLTOP);
    command
        .args(["show", pool, "-o", "json"])
        .env_clear()
        .envs(simulator.environment())
        .stderr(Stdio::null());
    let began = Instant::now();
    let output = command.output()?;
    if output.status.success() && String::from_utf8_lossy(&output.stdout).contains(pod) {
        Ok(began.elapsed())
    } else {
        Err(format!("`show {pool}` did not name {pod}").into())
    }
}

fn open_console(simulator: &Simulator, header: &str) -> Result<Console> {
    let console = Console::open(simulator, 120)?;
    console.wait(SCREEN_TIMEOUT, |screen| screen.contains(header))?;
    Ok(console)
}

fn peak_mib(simulator: &Simulator, pool: &str, pod: &str) -> Result<f64> {
    let mut console = open_console(simulator, "2 settled")?;
    for keys in [&format!("/{pool}"), "\r", "\r"] {
        console.press(keys)?;
    }
    console.wait(SCREEN_TIMEOUT, |screen| screen.contains("Drains"))?;
    console.press(PREVIOUS_TAB)?;
    console.wait(SCREEN_TIMEOUT, |screen| screen.contains(pod))?;
    console.peak_mib()
}

fn idle_pod_reads() -> Result<usize> {
    let simulator = Simulator::start(&format!("speed = 60\n{DECOY}\n{CLUSTER}"))?;
    let mut console = open_console(&simulator, "2 settled")?;
    // The cursor begins on whichever group is read first, and the pods of the selected group are read.
    for keys in ["/decoy", "\r"] {
        console.press(keys)?;
    }
    sleep(Duration::from_secs(2));
    let reads = |path| simulator.requests(&json!({ "cloud": "kubernetes", "path": path }));
    let (pods, nodes) = (reads("/pods")?, reads("/nodes")?);
    sleep(IDLE_WINDOW);
    if reads("/nodes")? == nodes {
        return Err("the console did not read the idle pools at all".into());
    }
    Ok(reads("/pods")? - pods)
}
