//! A configured source: one login to one cloud. Every read of a group goes through it.

mod cluster;
mod selection;
mod set;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use cluster::{ClusterState, PodsOf};
pub use set::Sources;

use crate::clouds::{Cloud, Listing, PlanError, Prepared, ReadOptions};
use crate::config::SourceConfig;
use crate::fleet::{Group, GuardLevel, ResourceId, Row, SourceName, Target};
use crate::http::{Error, ErrorKind, Reader, Result};
use crate::kube::Clusters;
use crate::plan::{GroupRequest, Proposal, Step};
use crate::state::State;
use crate::text::Text;

/// A source can only read: the executor alone holds its [`Writer`](crate::http::Writer). Cloning is cheap.
#[derive(Clone)]
pub struct Source {
    pub config: Arc<SourceConfig>,
    pub cloud: Arc<dyn Cloud>,
    pub reader: Reader,
    pub state: Arc<State>,
    /// Stricter sources that `--source` left out. They are never called, but they still guard the groups that they name.
    stricter: Arc<[Source]>,
    clusters: Arc<ClusterState>,
    /// How long a read waits for a group's cluster.
    join_timeout: Duration,
}

impl Source {
    pub fn new(config: SourceConfig, cloud: Arc<dyn Cloud>, reader: Reader, state: Arc<State>) -> Self {
        let connections = cloud.clusters().unwrap_or_else(|| Clusters::new(&config, reader.clone()));
        let clusters = Arc::new(ClusterState::new(connections));
        let join_timeout = config.call_timeout;
        Self {
            config: Arc::new(config),
            cloud,
            reader,
            state,
            stricter: Arc::new([]),
            clusters,
            join_timeout,
        }
    }

    /// Keeps the guard level of each stricter source in `left_out` in force for the groups that it names.
    pub fn guarded_by(self, left_out: &[Self]) -> Self {
        let is_stricter = |other: &&Self| {
            let (ours, theirs) = (&self.config, &other.config);
            theirs.cloud == ours.cloud && theirs.profile == ours.profile && theirs.guard < ours.guard
        };
        Self { stricter: left_out.iter().filter(is_stricter).cloned().collect(), ..self }
    }

    pub fn name(&self) -> &SourceName {
        &self.config.name
    }

    /// Who the cloud takes the operator for, once a call has signed in.
    pub fn identity(&self) -> Option<Text> {
        self.reader.identity().map(Into::into)
    }

    /// Lists the groups of a scope that match the source's filter and the run's selection.
    pub async fn list(&self, scope: &str) -> Result<Listing> {
        let mut listing = self.cloud.list(scope).await?;
        // Pages can overlap.
        let mut seen = HashSet::new();
        listing.groups.retain(|group| self.config.filter.matches(group) && seen.insert(group.id.clone()));
        self.narrow(&mut listing);
        for group in &mut listing.groups {
            self.require_join(group);
        }
        Ok(listing)
    }

    /// Reads every group of the unit that contains `id`.
    pub async fn read(&self, id: &ResourceId) -> Result<Vec<Group>> {
        let mut groups = self.cloud.read(id, ReadOptions { history: &*self.state, detailed: false }).await?;
        self.join(&mut groups, &PodsOf::Nobody).await?;
        Ok(groups)
    }

    /// Reads the same, along with what only an operator looks at: events, who started the rollout, and what
    /// would hold a drain of the group `id`.
    pub async fn read_detailed(&self, id: &ResourceId) -> Result<Vec<Group>> {
        let mut groups = self.cloud.read(id, ReadOptions { history: &*self.state, detailed: true }).await?;
        self.join(&mut groups, &PodsOf::Shown(id.clone())).await?;
        Ok(groups)
    }

    /// Reads groups that were planned together. They are all in one unit, unless it is a target that they share.
    pub async fn read_together(&self, ids: &[ResourceId]) -> Result<Vec<Group>> {
        let mut groups: Vec<Group> = Vec::new();
        for id in ids {
            if groups.first().is_none_or(|first| first.shared_target.is_some()) {
                groups.extend(self.read(id).await?);
            }
        }
        Ok(groups)
    }

    /// Reads one group and evaluates it.
    pub async fn read_row(&self, id: &ResourceId) -> Result<Row> {
        let group = self.read(id).await?.into_iter().find(|group| group.id == *id);
        let group =
            group.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no group {id}")))?;
        Ok(self.evaluate(group))
    }

    /// Works out the phase of a group that was just read, and updates its history.
    pub fn evaluate(&self, group: Group) -> Row {
        self.state.evaluate(self.name().clone(), Arc::new(group), self.config.timing, Timestamp::now())
    }

    /// Asks the cloud how it would carry out a request. No guard has looked at the answer yet.
    pub async fn propose(&self, request: &GroupRequest) -> Result<Proposal, PlanError> {
        let mut proposal = self.cloud.plan(request, &*self.state).await?;
        let disrupted = disrupted_by(&proposal.steps);
        self.join(&mut proposal.groups, &PodsOf::Planned(disrupted.clone())).await?;
        let mut unread = proposal.groups.iter().filter(|group| disrupted.contains(&group.id));
        if let Some((name, error)) =
            unread.find_map(|it| Some((it.name.clone(), it.cluster_error()?.clone())))
        {
            proposal
                .warn(format!("The cluster of {name} was not read, so a pod may block its drain: {error}"));
        }
        Ok(proposal)
    }

    /// Builds a write step's request from a fresh read. The groups that it disrupts come with their blockers.
    pub async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError> {
        let mut prepared = self.cloud.prepare(step).await?;
        if let Prepared::Send { groups, .. } = &mut prepared
            && !step.disrupts.is_empty()
        {
            self.join(groups, &PodsOf::Planned(disrupted_by(std::slice::from_ref(step)))).await?;
        }
        Ok(prepared)
    }

    /// Returns the group's saved target that `reference` names, if it names one.
    pub fn saved_target<'g>(&self, group: &'g Group, reference: &str) -> Result<Option<&'g Target>, Text> {
        for target in group.saved_targets() {
            if self.cloud.is_target(group, target, reference)? {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }

    /// Whether this source could claim `group` from `other`: it covers the group, and is no wider than `other`.
    pub fn competes_for(&self, group: &Group, other: &Self) -> bool {
        self.cloud.parse_id(group.id.as_str()).is_some()
            && self.config.filter.matches(group)
            && self.config.specificity(group).competes_with(other.config.specificity(group))
    }

    /// The source's own guard level, unless a narrower source that `--source` left out has a stricter one.
    pub fn guard_level(&self, groups: &[Group]) -> GuardLevel {
        let guards =
            |other: &Self, group: &Group| other.lists_account_of(group) && other.competes_for(group, self);
        let guarding = self.stricter.iter().filter(|other| groups.iter().any(|group| guards(other, group)));
        guarding.map(|other| other.config.guard).min().unwrap_or(self.config.guard)
    }

    /// On AWS the configured accounts are regions, which is why the location counts too.
    fn lists_account_of(&self, group: &Group) -> bool {
        let is_its = |account: &String| {
            [&group.account, &group.location].iter().any(|it| it.eq_ignore_ascii_case(account))
        };
        self.config.accounts.is_empty() || self.config.accounts.iter().any(is_its)
    }
}

fn disrupted_by(steps: &[Step]) -> Vec<ResourceId> {
    steps.iter().flat_map(|step| &step.disrupts).map(|disruption| disruption.group().clone()).collect()
}
