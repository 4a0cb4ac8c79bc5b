//! Goes from a pasted error, or a group's name, to what is wrong now and the plan that fixes it.

mod drain;

use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::{Engine, Error, PlanRequest, RequestedGroup, Result, Selector, named_groups};
use crate::causes::{self, Lookup};
use crate::clouds::{Inspection, PROVIDERS, ResourceKind, ResourceRef};
use crate::fleet::{
    Finding, FindingId, FindingKind, Fix, FixAction, Phase, Resource, ResourceId, Row, RowKey, SourceName,
};
use crate::http::{self, ErrorKind};
use crate::paste::{self, ParsedError};
use crate::plan::{Intent, RollOptions, RunOptions};
use crate::planner::{ListingGaps, Resolver};
use crate::source::Source;
use crate::text::{Text, or_unknown, quoted};

/// The text is worth explaining at once, so a network that does not answer is not waited for in full.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(20);
/// A cluster gets less, so that one which does not answer cannot cost the cloud's own answer.
const CLUSTER_TIMEOUT: Duration = Duration::from_secs(8);
const LOOKUP_CONCURRENCY: usize = 4;

#[derive(Clone, Debug)]
pub struct Explanation {
    pub error: ParsedError,
    /// What the error names, as it stands now.
    pub live: Vec<LiveResource>,
    /// Sources that could not be asked, and why. With any, "not found" and "passed" are not certain.
    pub unread: Vec<(SourceName, Text)>,
    /// Whether any source is in the error's cloud.
    has_source: bool,
}

/// What a live read made of a pasted error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorStatus {
    Confirmed,
    #[serde(rename = "passed")]
    Cleared,
    /// The error no longer applies, but its group has failed in another way, or its state is not known.
    Unresolved,
    NotFound,
    Unchecked,
}

#[derive(Clone, Debug)]
pub struct LiveResource {
    pub source: SourceName,
    pub resource: Resource,
    pub state: Text,
    /// Known for a group that was asked for by name, or that no longer shows the error.
    pub phase: Option<Phase>,
    /// Empty when nothing is wrong any more.
    pub findings: Vec<Finding>,
}

/// A finding that a plan can fix.
#[derive(Clone, Debug, PartialEq)]
pub struct Recovery {
    pub source: SourceName,
    pub resource: Resource,
    pub finding: &'static str,
    pub fix: Fix,
}

impl Explanation {
    /// From the text alone.
    pub fn unchecked(error: ParsedError) -> Self {
        Self { error, live: Vec::new(), unread: Vec::new(), has_source: false }
    }

    /// Whether the sources were really asked about the names in it.
    pub fn was_looked_up(&self) -> bool {
        self.has_source
            && self.unread.is_empty()
            && self.error.resources.iter().any(|resource| !resource.is_masked())
    }

    /// Whether a live finding bears the error out. Without a rule for that, one of the same family does.
    pub fn is_confirmed_by(&self, finding: &Finding) -> bool {
        self.error.has_live_rule() || finding.family() == self.error.finding().family()
    }

    /// Whether the error has passed and every group that it names is proven settled.
    pub fn is_resolved(&self) -> bool {
        self.status() == ErrorStatus::Cleared && self.unsettled().next().is_none()
    }

    /// The groups that it names which are not settled, as `web is halted`.
    pub fn unsettled(&self) -> impl Iterator<Item = String> {
        self.live.iter().filter_map(|live| {
            let phase = live.phase.filter(|phase| *phase != Phase::Settled)?;
            Some(format!("{} is {phase}", live.resource.name))
        })
    }

    pub fn status(&self) -> ErrorStatus {
        match self.live.as_slice() {
            live if live.iter().flat_map(|live| &live.findings).any(|it| self.is_confirmed_by(it)) => {
                ErrorStatus::Confirmed
            }
            // A healthy group does not prove that a refused request would now be accepted.
            [_, ..] if !self.error.has_live_rule() => ErrorStatus::Unchecked,
            live if live.iter().any(LiveResource::is_failing) => ErrorStatus::Unresolved,
            [_, ..] if self.unread.is_empty() => ErrorStatus::Cleared,
            [] if self.was_looked_up() => ErrorStatus::NotFound,
            _ => ErrorStatus::Unchecked,
        }
    }
}

/// Whether a fresh read could add anything to what the text of an error says.
pub fn can_be_looked_up(error: &ParsedError) -> bool {
    cloud_can_look_up(error) || drain::is_eviction_failure(error)
}

fn cloud_can_look_up(error: &ParsedError) -> bool {
    error.cloud().is_some() && (error.has_live_rule() || error.resources.iter().any(named_groups::is_group))
}

impl LiveResource {
    fn of_group(source: &Source, row: &Row) -> Self {
        let (group, phase) = (&row.group, row.phase());
        let [updated, healthy, total] =
            [group.counts.on_target, group.counts.healthy, group.counts.total].map(or_unknown);
        Self {
            source: source.name().clone(),
            resource: group.resource(),
            state: format!("{} is {phase}: {updated} of {total} updated, {healthy} healthy.", group.name)
                .into(),
            phase: Some(phase),
            findings: row.findings(),
        }
    }

    /// A halted group is not, since stopping its rollout is the fix for several errors.
    fn is_failing(&self) -> bool {
        matches!(self.phase, Some(Phase::Failed | Phase::Stalled | Phase::Degraded | Phase::Unknown))
    }

    pub fn recoveries(&self) -> impl Iterator<Item = Recovery> {
        self.findings.iter().filter_map(|finding| Recovery::of(&self.source, &self.resource, finding))
    }
}

impl Recovery {
    pub fn of(source: &SourceName, resource: &Resource, finding: &Finding) -> Option<Self> {
        let fix = finding.fix.clone()?;
        Some(Self { source: source.clone(), resource: resource.clone(), finding: finding.kind.id, fix })
    }

    /// Whether the two would make the same plan.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_alike = self.fix.action != FixAction::ProviderDefined || self.finding == other.finding;
        is_alike && self.fix.action == other.fix.action && self.fix.on == other.fix.on
    }

    pub fn request(&self, to: Option<Text>, roll: RollOptions, options: RunOptions) -> PlanRequest {
        let intent = match self.fix.action {
            FixAction::Cancel => Intent::Cancel,
            FixAction::Roll => Intent::Roll(RollOptions { queue: !options.no_wait, ..roll }),
            FixAction::PacedRoll => Intent::Roll(RollOptions { paced: true, ..roll }),
            FixAction::Rollback => Intent::Rollback(roll),
            FixAction::RepointAndRoll => Intent::Repoint { roll: Some(roll) },
            FixAction::ProviderDefined => Intent::Recover { finding: FindingId::new(self.finding) },
        };
        let key = |id: &_| RowKey { source: self.source.clone(), id: Clone::clone(id) };
        let targets = self.fix.on.iter().map(|id| RequestedGroup {
            selector: Selector::Id(key(id)),
            to: to.clone(),
            from: None,
        });
        PlanRequest { intent, groups: targets.collect(), options }
    }

    /// The command that opens the same plan.
    pub fn command(&self) -> String {
        let on = self.fix.on.iter().map(|id| quoted(id.as_str())).collect::<Vec<_>>().join(" ");
        match self.fix.action {
            FixAction::Cancel => format!("rolltop cancel {on}"),
            FixAction::Roll => format!("rolltop roll {on} --queue"),
            FixAction::PacedRoll => format!("rolltop roll {on} --paced"),
            FixAction::Rollback => format!("rolltop rollback {on}"),
            FixAction::RepointAndRoll => format!("rolltop repoint {on} --roll --to REF"),
            FixAction::ProviderDefined => {
                format!("rolltop recover {} --finding {}", quoted(self.resource.id.as_str()), self.finding)
            }
        }
    }
}

/// Finds the errors in a pasted text or a whole log. That takes up to seconds of CPU, so it runs on a blocking thread.
pub async fn parse_errors(bytes: Vec<u8>) -> Result<Vec<ParsedError>> {
    let parsed = tokio::task::spawn_blocking(move || paste::read(&bytes)).await;
    parsed.map_err(|panic| Error::Failed(Text::of(panic)))?.map_err(|error| Error::usage(Text::of(error)))
}

/// Makes each error that names no resource refer to the resources that the operator named.
pub fn default_to_resources(errors: &mut [ParsedError], named: &[LiveResource]) {
    for error in errors.iter_mut().filter(|error| error.resources.is_empty()) {
        let kind = match error.diagnosis.lookup {
            Lookup::GroupFixes => ResourceKind::AutoScalingGroup,
            Lookup::Confirm | Lookup::GroupState => ResourceKind::Target,
        };
        let reference = |live: &LiveResource| ResourceRef { kind, name: live.resource.id.as_str().into() };
        error.resources.extend(named.iter().map(reference));
    }
}

/// Every kind of finding that rolltop can report, each once.
fn finding_kinds() -> Vec<&'static FindingKind> {
    let live = PROVIDERS.iter().flat_map(|provider| provider.finding_kinds().iter().copied());
    let mut kinds: Vec<_> = live
        .chain(causes::causes().map(|cause| cause.kind))
        .chain(Row::FINDING_KINDS)
        .chain(crate::kube::FINDING_KINDS)
        .collect();
    kinds.sort_by_key(|kind| kind.id);
    kinds.dedup_by_key(|kind| kind.id);
    kinds
}

pub fn finding_ids() -> impl Iterator<Item = &'static str> {
    finding_kinds().into_iter().map(|kind| kind.id)
}

impl Engine {
    /// Looks up what each error names, in the configured sources alone. It never writes to a cloud.
    pub async fn explain(&self, errors: Vec<ParsedError>) -> Vec<Explanation> {
        self.state.load().await;
        let deadline = Instant::now() + LOOKUP_TIMEOUT;
        let lookups: Vec<_> = errors.into_iter().map(|error| self.look_up(error, deadline)).collect();
        let explanations = stream::iter(lookups).buffered(LOOKUP_CONCURRENCY).collect().await;
        self.save_history().await;
        explanations
    }

    async fn look_up(&self, error: ParsedError, deadline: Instant) -> Explanation {
        let mut sources = self.sources.by_preference();
        sources.retain(|source| match error.cloud() {
            Some(cloud) if cloud_can_look_up(&error) => cloud == source.config.cloud,
            _ => source.config.kubernetes.enabled && drain::is_eviction_failure(&error),
        });
        let mut lookups = Vec::new();
        for source in &sources {
            lookups.push(timeout_at(deadline, self.look_up_in(source, &error)));
        }
        let answers = join_all(lookups).await;
        let mut explanation =
            Explanation { has_source: !sources.is_empty(), ..Explanation::unchecked(error) };
        for (source, answer) in sources.into_iter().zip(answers) {
            let name = source.name().clone();
            match answer {
                Ok(Ok(mut found)) => {
                    // Two sources may see the same resource.
                    found.retain(|new| {
                        explanation.live.iter().all(|live| live.resource.id != new.resource.id)
                    });
                    explanation.live.extend(found);
                }
                Ok(Err(failure)) => explanation.unread.push((name, Text::of(failure))),
                Err(_) => explanation.unread.push((name, "it did not answer in time".into())),
            }
        }
        explanation
    }

    async fn look_up_in(&self, source: &Source, error: &ParsedError) -> http::Result<Vec<LiveResource>> {
        let source = &source.clone().with_join_timeout(CLUSTER_TIMEOUT);
        let mut found = Vec::new();
        if cloud_can_look_up(error) {
            found = self.look_up_in_cloud(source, error).await?;
        }
        if source.config.kubernetes.enabled && drain::is_eviction_failure(error) {
            Box::pin(drain::add_blockers(source, error, &mut found)).await;
        }
        Ok(found)
    }

    async fn look_up_in_cloud(
        &self,
        source: &Source,
        error: &ParsedError,
    ) -> http::Result<Vec<LiveResource>> {
        if !error.has_live_rule() {
            let rows = named_groups::read(source, &error.resources).await?;
            return Ok(rows.iter().map(|row| LiveResource::of_group(source, row)).collect());
        }
        let mut matched = error.to_match();
        // A cloud looks for a pool inside its cluster, and an error may name the pool alone.
        let has_bare_pool = matched.mentioned(ResourceKind::NodePool).any(|name| !name.contains('/'));
        if has_bare_pool && matched.mentioned(ResourceKind::Cluster).next().is_none() {
            let pools = named_groups::read(source, &error.resources).await?;
            // Pools of one name in several clusters would each get the fix, though the error is about one.
            if let [pool] = pools.as_slice()
                && let Some(cluster) = &pool.group.parent
            {
                matched
                    .resources
                    .push(ResourceRef { kind: ResourceKind::Cluster, name: cluster.name.clone() });
            } else if !pools.is_empty() {
                return Err(http::Error::new(
                    ErrorKind::Conflict,
                    "several clusters have a pool of that name",
                ));
            }
        }
        let mut found = Vec::new();
        for inspection in source.cloud.investigate(&matched, &*self.state).await? {
            let mut live = self.live(source, inspection);
            if live.findings.is_empty() {
                live.phase = self.phase_of(source, &live.resource.id).await;
            }
            found.push(live);
        }
        Ok(found)
    }

    /// The absence of a finding proves nothing, so the group itself is judged. `None` if `id` is no group.
    async fn phase_of(&self, source: &Source, id: &ResourceId) -> Option<Phase> {
        if source.cloud.inspect(id).await.is_some() {
            return None;
        }
        match source.read_row(id).await {
            Ok(row) => Some(row.phase()),
            Err(error) if error.kind == ErrorKind::NotFound => None,
            Err(_) => Some(Phase::Unknown),
        }
    }

    /// How the groups or the resource that `target` names stand now.
    pub async fn inspect(&self, target: &str) -> Result<Vec<LiveResource>> {
        self.state.load().await;
        let mut all = Vec::new();
        for found in Resolver::new(&self.sources, ListingGaps::Refuse)
            .resolve(&Selector::Text(target.to_owned()))
            .await?
        {
            let (source, id) = (self.planner.source(&found.source)?, &found.resource.id);
            let live = match source.cloud.inspect(id).await {
                Some(inspection) => inspection.map(|inspection| self.live(source, inspection)),
                None => source.read_row(id).await.map(|row| LiveResource {
                    source: found.source,
                    resource: row.group.resource(),
                    state: Text::of(row.phase()),
                    phase: Some(row.phase()),
                    findings: row.findings(),
                }),
            };
            all.push(live.map_err(|error| match error.kind {
                ErrorKind::NotFound => Error::usage(format!("{id} does not exist: {error}")),
                _ => Error::Incomplete(format!("{} cannot be read: {error}", found.resource.name).into()),
            })?);
        }
        self.save_history().await;
        Ok(all)
    }

    fn live(
        &self,
        source: &Source,
        Inspection { resource, state, findings, retargeted }: Inspection,
    ) -> LiveResource {
        for (group, target, at) in retargeted {
            self.state.update_history(&group, |history| history.retarget(None, &target, at));
            self.state.journal.mark_changed();
        }
        LiveResource { source: source.config.name.clone(), resource, state, phase: None, findings }
    }
}

#[cfg(test)]
mod tests;
