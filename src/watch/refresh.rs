//! Reads the groups of an inventory once, for a command.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;

use super::circuit_breaker::call_all;
use super::{Inventory, Snapshot, SourceStatus, Urgency};
use crate::fleet::{Freshness, Group, History, Phase, ReadDepth, ResourceId, Row};
use crate::http::{Error, ErrorKind, Priority, Result};
use crate::source::Source;
use crate::state::State;
use crate::text::Text;

const READ_CONCURRENCY: usize = 24;

/// How much a refresh reads about each group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshDetail {
    /// Reads only the groups whose phase the list does not give, at idle priority. The members of settled groups
    /// are dropped.
    Minimal,
    /// Reads every group with its members.
    Full,
    /// Reads every group with its members and its events.
    Thorough,
}

/// Evaluates the inventory's groups, reading those that need it. It calls `progress(done, total)` as it goes.
pub async fn refresh_once(
    sources: &[Source],
    state: &Arc<State>,
    inventory: Inventory,
    detail: RefreshDetail,
    progress: impl Fn(usize, usize) + Send + Sync,
) -> Snapshot {
    let (total, done) = (inventory.groups.len(), AtomicUsize::new(0));
    let add_progress = |rows| progress(done.fetch_add(rows, Ordering::Relaxed) + rows, total);
    let mut groups_by_source: HashMap<_, Vec<_>> = HashMap::new();
    for (source, mut group) in inventory.groups {
        state.require_full_read(&mut group);
        groups_by_source.entry(source).or_default().push(group);
    }
    let mut refreshes = Vec::new();
    for status in inventory.sources {
        if let Some(source) = sources.iter().find(|source| source.config.name == status.name) {
            let groups = groups_by_source.remove(&status.name).unwrap_or_default();
            refreshes.push(SourceRefresh { source, detail, add_progress: &add_progress }.run(status, groups));
        }
    }
    let priority = if detail == RefreshDetail::Minimal { Priority::Idle } else { Priority::Operator };
    let mut snapshot = Snapshot { outstanding: state.outstanding(), ..Snapshot::default() };
    for (status, rows) in priority.run(join_all(refreshes)).await {
        snapshot.sources.push(status);
        snapshot.rows.extend(rows.into_iter().map(Arc::new));
    }
    snapshot.rows.sort_by(|a, b| sort_key(a).cmp(&sort_key(b)));
    snapshot
}

fn sort_key(row: &Row) -> impl Ord {
    (Urgency::of(row), &row.group.name, &row.source, &row.group.id)
}

#[derive(Clone, Copy)]
struct SourceRefresh<'a> {
    source: &'a Source,
    detail: RefreshDetail,
    add_progress: &'a (dyn Fn(usize) + Send + Sync),
}

/// One read, with the listed groups that it covers.
struct ReadJob {
    unit: ResourceId,
    account: Text,
    listed: Vec<Group>,
}

impl SourceRefresh<'_> {
    async fn run(self, mut status: SourceStatus, groups: Vec<Group>) -> (SourceStatus, Vec<Row>) {
        let (to_read, complete): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| self.needs_read(group));
        let mut rows: Vec<_> = complete.into_iter().map(|group| self.evaluate(group)).collect();
        (self.add_progress)(rows.len());

        let jobs: Vec<_> = read_jobs(to_read).into_iter().map(|job| (job.account.clone(), job)).collect();
        let on_result = |mut result, job: ReadJob| {
            (self.add_progress)(job.listed.len());
            for listed in job.listed {
                rows.push(self.row(listed, &mut result, &mut status));
            }
        };
        call_all(jobs, READ_CONCURRENCY, |job| self.read(job), on_result).await;

        status.total = rows.len();
        status.read = rows.iter().filter(|row| row.observed_at.is_some()).count();
        status.last_read = rows.iter().map(|row| row.observed_at).fold(status.last_read, Ord::max);
        status.identity = self.source.identity();
        status.usage = self.source.reader.usage();
        (status, rows)
    }

    fn needs_read(self, group: &Group) -> bool {
        match group.depth {
            ReadDepth::Named | ReadDepth::LikelyActive => true,
            ReadDepth::Summary => self.detail != RefreshDetail::Minimal,
            ReadDepth::Full => self.detail == RefreshDetail::Thorough,
        }
    }

    async fn read(self, job: ReadJob) -> (Result<Vec<Group>>, ReadJob) {
        let result = match self.detail {
            RefreshDetail::Minimal | RefreshDetail::Full => self.source.read(&job.unit).await,
            RefreshDetail::Thorough => match job.listed.as_slice() {
                [only] => self.source.read_detailed(&only.id).await,
                _ => self.source.read_detailed(&job.unit).await,
            },
        };
        (result, job)
    }

    /// Takes a listed group out of its unit's `result`. If it is not there, the row is stale and has the error.
    fn row(self, listed: Group, result: &mut Result<Vec<Group>>, status: &mut SourceStatus) -> Row {
        let error = match result {
            Ok(groups) => match groups.iter().position(|group| group.id == listed.id) {
                Some(index) => return self.evaluate(groups.swap_remove(index)),
                None => Error::new(ErrorKind::NotFound, "it was listed a moment ago, but no longer exists"),
            },
            Err(error) => error.clone(),
        };
        status.add_error(Some(&listed.name), &error);
        Row { freshness: Freshness::Stale, error: Some(Text::of(error)), ..self.evaluate(listed) }
    }

    fn evaluate(self, group: Group) -> Row {
        let mut row = self.source.evaluate(group);
        if self.detail == RefreshDetail::Minimal && row.last_known == Phase::Settled {
            Arc::make_mut(&mut row.group).members.drop_loaded();
        }
        row
    }
}

/// Makes one job for each unit. Units that are likely to be active come first. Accounts alternate, because each
/// has its own rate limit.
fn read_jobs(groups: Vec<Group>) -> Vec<ReadJob> {
    let mut by_unit: HashMap<ResourceId, ReadJob> = HashMap::new();
    for group in groups {
        let new_job =
            || ReadJob { unit: group.unit.clone(), account: group.account.clone(), listed: Vec::new() };
        by_unit.entry(group.unit.clone()).or_insert_with(new_job).listed.push(group);
    }
    let mut jobs: Vec<_> = by_unit.into_values().collect();
    let mut jobs_per_account: HashMap<Text, usize> = HashMap::new();
    jobs.sort_by_cached_key(|job| {
        let position = jobs_per_account.entry(job.account.clone()).or_default();
        *position += 1;
        (job.listed.iter().all(|group| group.depth != ReadDepth::LikelyActive), *position)
    });
    jobs
}
