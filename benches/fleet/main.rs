//! `cargo bench`: the release binary in a pseudo-terminal against the simulator, on Linux. It prints the
//! results section of docs/performance.md, which also explains the method.

mod bed;
mod console;
mod fleet;
mod measures;
mod report;
mod watch;

use std::thread::{ScopedJoinHandle, scope};
use std::time::{Duration, Instant};

use fleet::SIZES;
use measures::{CLOUDS, Changes};
use report::Report;
use watch::Watch;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Longer than the interval of any rolling group's reads.
const ROLLING_WINDOW: Duration = Duration::from_secs(30);
/// As long as the slowest list's interval, so that it holds each kind of work once.
const RESTING_WINDOW: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let began = Instant::now();
    let announce = |stage: &str| eprintln!("{:>4} s  {stage}", began.elapsed().as_secs());

    announce("status");
    let scale_sets = measures::status("azure.generate.sets = 40")?;
    let instance_groups = measures::status("gcp.generate.groups = 500")?;

    announce("first sweeps, and a simulated day");
    let changes = each(CLOUDS, Changes::open)?;
    let (mut watches, days) =
        both(|| each(SIZES, Watch::open), || each(SIZES.into_iter().take(2), measures::day))?;

    announce("rolling");
    let (rolling, changes) =
        both(|| each(&mut watches, |watch| watch.load(ROLLING_WINDOW)), || each(changes, Changes::time))?;

    // The largest goes first, and is at rest before the next is timed.
    announce("keys");
    let mut keys = Vec::new();
    for watch in watches.iter_mut().rev() {
        keys.insert(0, watch.keys()?);
        watch.end_rollouts()?;
    }

    announce("at rest");
    let resting = each(&mut watches, |watch| watch.load(RESTING_WINDOW))?;
    let first_sweeps = watches.iter().map(|watch| watch.first_sweep).collect();

    announce("start-up");
    let beds: Vec<_> = watches.into_iter().map(Watch::close).collect();
    let starts = beds.iter().map(measures::start_up).collect::<Result<_>>()?;
    let throttled = beds.iter().map(|bed| bed.count("throttled")).collect::<Result<_>>()?;

    announce("done");
    let report = Report {
        starts,
        first_sweeps,
        keys,
        rolling,
        resting,
        days,
        throttled,
        scale_sets,
        instance_groups,
        changes,
    };
    report.print()
}

/// Measures all of them at the same time.
fn each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    measure: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let measure = &measure;
    scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(move || measure(item))).collect();
        threads.into_iter().map(joined).collect()
    })
}

fn both<A: Send, B>(
    one: impl FnOnce() -> Result<A> + Send,
    other: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        Ok((joined(one)?, other?))
    })
}

fn joined<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| "a measurement panicked")?
}
