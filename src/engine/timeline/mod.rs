//! Answers "who did this, and when?". It merges the clouds' own records, the stored changes of phase and the journal.

mod journal;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use self::journal::PlannedGroups;
use super::{Engine, Error, Result};
use crate::clouds::{CloudEvent, EventGap};
use crate::fleet::{EventLevel, ResourceId, Row, SourceName};
use crate::http::{ErrorKind, Priority};
use crate::journal::{Event, JournalEntry};
use crate::plan::PlanId;
use crate::state::PhaseChange;
use crate::text::{Text, counted};
use crate::watch::RefreshDetail;

const DEFAULT_PERIOD: Duration = Duration::from_hours(24);
const READ_CONCURRENCY: usize = 16;

/// Which groups a timeline covers, and from when.
#[derive(Clone, Debug, Default)]
pub struct TimelineRequest {
    /// Names, globs or ids. With none, it covers every group.
    pub targets: Vec<String>,
    /// By default it goes back to the plan's start, or else 24 hours.
    pub since: Option<Duration>,
    /// Keeps only this plan's groups, from its start.
    pub plan: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Timeline {
    pub since: Timestamp,
    /// The plan that it is about, which the request may have called `last`.
    pub plan: Option<PlanId>,
    /// Oldest first.
    pub events: Vec<TimelineEvent>,
    /// What could not be read. If there is any, events may be missing.
    pub gaps: Vec<Text>,
    /// Warnings that reading again would not clear, such as a damaged line in the journal.
    pub notes: Vec<Text>,
}

impl Timeline {
    fn empty(since: Timestamp) -> Self {
        Self { since, plan: None, events: Vec::new(), gaps: Vec::new(), notes: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TimelineEvent {
    pub at: Timestamp,
    pub group: ResourceId,
    pub name: Text,
    pub origin: EventOrigin,
    pub severity: EventLevel,
    /// The cloud's caller or the journal's operator.
    pub actor: Option<Text>,
    pub plan: Option<PlanId>,
    pub summary: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EventOrigin {
    Cloud,
    /// A read by rolltop showed a new phase.
    Phase,
    Journal,
}

/// The groups that a timeline covers.
#[derive(Default)]
struct Coverage {
    /// The groups whose cloud is asked, each through one source.
    rows: Vec<Arc<Row>>,
    /// The name of each group. A plan's group is here even if it no longer exists.
    names: HashMap<ResourceId, Text>,
    /// Whatever was recorded under one of these sources is covered too, since its group may have been deleted.
    whole_sources: HashSet<SourceName>,
    gaps: Vec<Text>,
}

impl Coverage {
    fn add(&mut self, row: Arc<Row>) {
        if self.names.insert(row.group.id.clone(), row.group.name.clone()).is_none() {
            self.rows.push(row);
        }
    }

    fn contains(&self, source: Option<&SourceName>, id: &ResourceId) -> bool {
        self.names.contains_key(id) || source.is_some_and(|source| self.whole_sources.contains(source))
    }
}

impl Engine {
    pub async fn timeline(&self, request: &TimelineRequest) -> Result<Timeline> {
        self.state.load().await;
        let Some(id) = &request.plan else {
            let since = before_now(request.since.unwrap_or(DEFAULT_PERIOD));
            // Reading a whole fleet's records must leave room for the deploys in it.
            let priority = if request.targets.is_empty() { Priority::Idle } else { Priority::Operator };
            let coverage = self.cover_targets(&request.targets).await?;
            return Ok(priority.run(self.assemble(coverage, since)).await);
        };
        let (plan, began_at, planned) = self.planned_groups(id).await?;
        let coverage = self.cover_plan(&planned, &request.targets).await?;
        if coverage.names.is_empty() && coverage.gaps.is_empty() {
            return Err(Error::usage(format!("plan {id} has none of the selected groups")));
        }
        let since = request.since.map_or(began_at, |it| before_now(it).max(began_at));
        Ok(Timeline { plan: Some(plan), ..self.assemble(coverage, since).await })
    }

    /// The timeline of a group that has just been read.
    pub async fn group_timeline(&self, row: &Row, since: Duration) -> Timeline {
        let mut coverage = Coverage::default();
        coverage.add(Arc::new(row.clone()));
        self.state.load().await;
        self.assemble(coverage, before_now(since)).await
    }

    /// Reading the groups also records their present phase.
    async fn cover_targets(&self, targets: &[String]) -> Result<Coverage> {
        let detail = if targets.is_empty() { RefreshDetail::Minimal } else { RefreshDetail::Full };
        let snapshot = self.status(targets, detail, |_, _| {}).await?;
        let mut coverage = Coverage::default();
        snapshot.rows.into_iter().for_each(|row| coverage.add(row));
        for source in snapshot.sources {
            coverage
                .gaps
                .extend(source.errors.iter().map(|error| format!("{}: {error}", source.name).into()));
            if targets.is_empty() && self.selection().is_none() {
                coverage.whole_sources.insert(source.name);
            }
        }
        Ok(coverage)
    }

    async fn planned_groups(&self, id: &str) -> Result<(PlanId, Timestamp, PlannedGroups)> {
        let wanted = match id {
            "last" => {
                let last = self.plans().await?.into_iter().find(|plan| plan.can_be_rolled_back());
                last.ok_or_else(|| Error::usage("no recent plan changed an image or template"))?
                    .id
                    .to_string()
            }
            id => id.to_owned(),
        };
        let is_its_start = move |entry: &JournalEntry| {
            matches!(entry.event, Event::Planned { .. }) && entry.plan.text().as_str() == wanted
        };
        let found = self.search_journal(1, is_its_start).await?.entries;
        let planned =
            found.first().and_then(|entry| Some((entry.plan.clone(), entry.at, PlannedGroups::of(entry)?)));
        planned.ok_or_else(|| {
            Error::usage(format!("the journal has no plan {id:?}; `rolltop plans` lists them"))
        })
    }

    async fn cover_plan(&self, planned: &PlannedGroups, targets: &[String]) -> Result<Coverage> {
        let resources = planned.resources();
        let mut coverage = Coverage::default();
        if !targets.is_empty() || self.selection().is_some() {
            let named = self.cover_targets(targets).await?;
            let is_planned = |row: &Arc<Row>| resources.iter().any(|resource| resource.id == row.group.id);
            named.rows.into_iter().filter(is_planned).for_each(|row| coverage.add(row));
            return Ok(Coverage { gaps: named.gaps, ..coverage });
        }
        let reads: Vec<_> = resources.iter().map(|resource| self.read_by_id(&resource.id)).collect();
        let reads: Vec<_> = stream::iter(reads).buffered(READ_CONCURRENCY).collect().await;
        for (resource, read) in resources.into_iter().zip(reads) {
            match read {
                Ok(row) => row.into_iter().for_each(|row| coverage.add(Arc::new(row))),
                Err(why) => {
                    coverage.gaps.push(format!("the cloud's events for {}: {why}", resource.name).into())
                }
            }
            coverage.names.insert(resource.id.clone(), resource.name.clone());
        }
        self.save_history().await;
        Ok(coverage)
    }

    /// Returns `None` for a template, a VM or a deleted group. A teammate's config may name the source differently,
    /// so it is found by the id.
    async fn read_by_id(&self, id: &ResourceId) -> Result<Option<Row>, Text> {
        let mut outcome = Err("no source in use covers it".into());
        for (source, id) in self.sources.parse_id(id.as_str()) {
            outcome = match source.read_row(&id).await {
                Ok(row) => return Ok(Some(row)),
                Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
                Err(error) => return Err(Text::of(error)),
            };
        }
        outcome
    }

    async fn assemble(&self, coverage: Coverage, since: Timestamp) -> Timeline {
        let coverage = Arc::new(coverage);
        let (in_cloud, journalled, phases) = tokio::join!(
            self.cloud_events(&coverage, since),
            self.journal_events(&coverage, since),
            self.phase_events(&coverage, since)
        );
        let mut timeline = Timeline { gaps: coverage.gaps.clone(), ..Timeline::empty(since) };
        for Timeline { events, gaps, notes, .. } in [journalled, in_cloud, phases] {
            timeline.events.extend(events);
            timeline.gaps.extend(gaps);
            timeline.notes.extend(notes);
        }
        timeline.events.sort_by_key(|event| event.at);
        timeline.gaps.dedup();
        timeline
    }

    async fn cloud_events(&self, coverage: &Coverage, since: Timestamp) -> Timeline {
        let whole_second = Timestamp::from_second(since.as_second()).unwrap_or(since);
        let reads = self.sources.iter().map(|source| async move {
            let rows = coverage.rows.iter().filter(|row| row.source == *source.name());
            let groups: Vec<_> = rows.map(|row| &*row.group).collect();
            (source.name(), source.cloud.event_log(&groups, whole_second).await)
        });
        let (mut events, mut gaps) = (Vec::new(), Vec::new());
        for (source, log) in join_all(reads).await {
            let describe = |EventGap { what, error }: &EventGap| format!("{source}: {what}: {error}").into();
            gaps.extend(log.gaps.iter().map(describe));
            for CloudEvent { at, group, actor, severity, summary } in log.events {
                // Some clouds round their times down to the second.
                if let Some(name) = coverage.names.get(&group).filter(|_| at >= since || at == whole_second) {
                    let (name, origin) = (name.clone(), EventOrigin::Cloud);
                    events.push(TimelineEvent {
                        at,
                        group,
                        name,
                        origin,
                        severity,
                        actor,
                        plan: None,
                        summary,
                    });
                }
            }
        }
        Timeline { events, gaps, ..Timeline::empty(since) }
    }

    async fn journal_events(&self, coverage: &Arc<Coverage>, since: Timestamp) -> Timeline {
        let covered = Arc::clone(coverage);
        // Only a plan's first entry names its groups, so that is needed however old it is.
        let is_needed = move |entry: &JournalEntry| match PlannedGroups::of(entry) {
            Some(planned) => planned.touches(&covered),
            None => entry.at >= since && journal::is_notable(&entry.event),
        };
        match self.search_journal(usize::MAX, is_needed).await {
            Ok(found) => {
                let damaged = (found.unreadable > 0).then(|| counted(found.unreadable, "line"));
                Timeline {
                    events: journal::events(&found.entries, coverage, since),
                    gaps: Vec::from_iter(found.team_error.clone()),
                    notes: Vec::from_iter(
                        damaged.map(|it| format!("{it} of the journal could not be read").into()),
                    ),
                    ..Timeline::empty(since)
                }
            }
            Err(error) => Timeline { gaps: vec![Text::of(error)], ..Timeline::empty(since) },
        }
    }

    async fn phase_events(&self, coverage: &Coverage, since: Timestamp) -> Timeline {
        let state = Arc::clone(&self.state);
        let read = tokio::task::spawn_blocking(move || state.phase_changes(since)).await;
        match read.unwrap_or_else(|panic| Err(std::io::Error::other(panic))) {
            Ok(changes) => {
                let covered = changes.into_iter().filter(|it| coverage.contains(Some(&it.source), &it.group));
                Timeline { events: covered.map(phase_event).collect(), ..Timeline::empty(since) }
            }
            Err(error) => Timeline {
                gaps: vec![format!("the stored changes of phase: {error}").into()],
                ..Timeline::empty(since)
            },
        }
    }
}

fn before_now(period: Duration) -> Timestamp {
    Timestamp::now().checked_sub(period).unwrap_or(Timestamp::UNIX_EPOCH).max(Timestamp::UNIX_EPOCH)
}

/// It says "seen", because the change may be much older than the read that showed it.
fn phase_event(PhaseChange { at, group, name, from, to, target, finding, .. }: PhaseChange) -> TimelineEvent {
    let on = target.map(|target| format!(", with {target} saved")).unwrap_or_default();
    let change = from.map_or_else(|| format!("first seen {to}"), |from| format!("seen {to} (was {from})"));
    let why = finding.map(|finding| format!(": {finding}")).unwrap_or_default();
    TimelineEvent {
        at,
        group,
        name,
        origin: EventOrigin::Phase,
        severity: if to.needs_attention() { EventLevel::Error } else { EventLevel::Info },
        actor: None,
        plan: None,
        summary: format!("{change}{on}{why}").into(),
    }
}
