//! The bake after a wave: it keeps reading every group that is done, and fails at the first unhealthy member.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::DeployUpdate;
use super::abort::Abort;
use super::context::{Context, MESSAGE_POLL_INTERVAL, StopPolicy};
use super::proof::{self, HealthReading, READS_TO_FAIL};
use super::reader::WaitReporter;
use super::results::{CHECK_CONCURRENCY, DoneGroup, Results};
use crate::http::{ErrorKind, Priority};
use crate::journal::{BAKE_REPORTS, Event};
use crate::plan::{GateId, GateOutcome, Goal, Outcome};

/// Of the time between two good reads, at most this many intervals count. A suspended process has watched nothing.
const MAX_INTERVALS_PER_READ: u32 = 3;
/// However large a source's time scale is, this much of that time counts, since a read itself can take as long.
const MIN_GAP_LIMIT: Duration = Duration::from_millis(500);

/// One group, and for how long reads have shown it healthy, before its source's time scale is applied.
struct Watched<'a> {
    group: &'a DoneGroup<'a>,
    healthy_for: Mutex<Duration>,
}

pub async fn run(results: &Results<'_>, id: GateId, length: Duration) -> Result<GateOutcome, Abort> {
    let (context, done) = (results.context, results.done()?);
    let groups = done.iter().filter(|group| !group.goals.is_empty());
    let watched: Vec<_> = groups.map(|group| Watched { group, healthy_for: Mutex::default() }).collect();
    let permits = Semaphore::new(CHECK_CONCURRENCY);
    let mut watches: FuturesUnordered<_> = watched.iter().map(|it| watch(it, &permits, done.len())).collect();
    let baked = async {
        tokio::select! {
            biased;
            Some(harm) = watches.next() => Err(harm),
            outcome = count_down(context, id, length, &watched) => Ok(outcome),
        }
    };
    // A bake can poll hundreds of groups for hours, so it keeps to the budget for polling.
    match context.unless_stopped(StopPolicy::AnyStop, Priority::Active.run(baked)).await? {
        Ok(outcome) => Ok(outcome),
        Err((group, abort)) => {
            results.fail(group, abort).await;
            Err(Abort::new(Outcome::RolloutFailed, format!("{} failed {id}", group.reader.title)))
        }
    }
}

/// Returns once every group has been healthy for `length`, or an operator has ended the bake.
async fn count_down(context: &Context, id: GateId, length: Duration, all: &[Watched<'_>]) -> GateOutcome {
    let mut reported: Option<Duration> = None;
    loop {
        let lefts = all.iter().map(|it| (length.saturating_sub(*it.healthy_for.lock()), &it.group.reader));
        let (real_left, left) =
            lefts.map(|(left, reader)| (reader.real(left), left)).max().unwrap_or_default();
        if left.is_zero() {
            return GateOutcome::Passed;
        }
        if context.is_promoted() {
            return GateOutcome::Promoted;
        }
        if reported.is_none_or(|reported| reported.saturating_sub(left) >= length / BAKE_REPORTS) {
            context.try_record(Event::BakeProgress { wave: id.wave, left, real_left }).await;
            if reported.replace(left).is_some() {
                context.report(DeployUpdate::Baking { wave: id.wave, left });
            }
        }
        sleep(MESSAGE_POLL_INTERVAL).await;
    }
}

/// Reads one group until it shows harm. Time without a fresh read does not count, however long that lasts.
async fn watch<'a>(watched: &Watched<'a>, permits: &Semaphore, count: usize) -> (&'a DoneGroup<'a>, Abort) {
    let DoneGroup { reader, goals, .. } = watched.group;
    let failed = |why| (watched.group, Abort::new(Outcome::RolloutFailed, why));
    let interval = reader.real(reader.watch_interval(count));
    let gap_limit = interval.saturating_mul(MAX_INTERVALS_PER_READ).max(MIN_GAP_LIMIT);
    let (mut last_good, mut unmet_reads, mut reporter) = (None::<Instant>, 0, WaitReporter::default());
    loop {
        let permit = permits.acquire().await;
        let reading = match goals.first() {
            None => HealthReading::Good,
            Some(_) => match reader.source.read_together(&Goal::group_ids(goals)).await {
                Ok(unit) => proof::read_health(reader, goals, &unit),
                Err(error) if error.kind == ErrorKind::NotFound => {
                    HealthReading::Unmet(format!("{} is gone: {error}", reader.title).into())
                }
                Err(error) => HealthReading::Unknown(format!("it cannot be read: {error}").into()),
            },
        };
        drop(permit);
        let previous = last_good.take();
        unmet_reads = if matches!(reading, HealthReading::Unmet(_)) { unmet_reads + 1 } else { 0 };
        match reading {
            HealthReading::Unhealthy(why) => return failed(why),
            HealthReading::Unmet(why) if unmet_reads >= READS_TO_FAIL => return failed(why),
            HealthReading::Unmet(_) => {}
            HealthReading::Unknown(why) => {
                reporter.report(reader, format!("the bake stands still while {why}"))
            }
            HealthReading::Good => {
                let gap = previous.map_or(Duration::ZERO, |at| at.elapsed().min(gap_limit));
                *watched.healthy_for.lock() += reader.source.config.timing.scale.nominal(gap);
                (last_good, reporter) = (Some(Instant::now()), WaitReporter::default());
            }
        }
        sleep(interval).await;
    }
}
