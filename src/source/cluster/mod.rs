//! Joins a source's groups to their clusters. Whatever fails is a `cluster_error` on the group. It fails the read only
//! for a group that has no health but that of its Nodes.

mod join;
mod locate;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Source;
use crate::fleet::{Group, ReadDepth, ResourceId};
use crate::http::{Error, ErrorKind, Priority};
use crate::kube::{Clusters, KnownFaults, Workloads};
use crate::text::Text;

/// A failure that took this long is remembered, so that only one read waits for a cluster that does not answer.
const SLOW_FAILURE: Duration = Duration::from_millis(800);
/// Such a failure is not trusted for longer than this.
const MAX_OUTAGE_AGE: Duration = Duration::from_secs(120);

/// Whose pods are read, besides those on nodes that a rollout has yet to drain.
#[derive(Clone)]
pub(super) enum PodsOf {
    Nobody,
    /// The groups that a plan would disrupt.
    Planned(Vec<ResourceId>),
    /// The group that an operator is looking at.
    Shown(ResourceId),
}

/// A source's connections to its clusters, and what it remembers about them. Clusters are keyed by their id.
pub(super) struct ClusterState {
    connections: Clusters,
    routes: Mutex<HashMap<ResourceId, Arc<tokio::sync::Mutex<locate::Route>>>>,
    outages: Mutex<HashMap<ResourceId, Outage>>,
    /// The pods that polls last read, by unit.
    workloads: Recent<WorkloadsOfNodes>,
    /// When members were started, by group.
    start_times: Recent<StartTimes>,
    /// What the last successful read of Nodes held against members, by group.
    faults: Recent<KnownFaults>,
}

/// Values by id, each with the time at which it was read.
type Recent<T> = Mutex<HashMap<ResourceId, (Instant, T)>>;
/// The names of some nodes, and the pods on them.
type WorkloadsOfNodes = (BTreeSet<Text>, Arc<Workloads>);
/// A member that is older than the cloud's records has no time.
type StartTimes = HashMap<Text, Option<Timestamp>>;

/// A cluster that was slow to fail. Reads report its error at once, while one task tries it again.
struct Outage {
    error: JoinError,
    at: Instant,
    is_being_retried: bool,
}

impl ClusterState {
    pub(super) fn new(connections: Clusters) -> Self {
        let (routes, outages, workloads, start_times, faults) = Default::default();
        Self { connections, routes, outages, workloads, start_times, faults }
    }
}

/// Why a look inside failed.
#[derive(Clone)]
struct JoinError {
    /// What the group shows.
    message: Text,
    /// The call that failed, if one did.
    cause: Option<Error>,
}

impl JoinError {
    fn new(message: Text) -> Self {
        Self { message, cause: None }
    }

    fn in_context(context: &str, error: &Error) -> Self {
        Self { message: format!("context {context}: {error}").into(), cause: Some(error.clone()) }
    }

    /// A 404 for Nodes must not make the group look deleted.
    fn into_read_error(self) -> Error {
        match self.cause {
            Some(cause) if cause.kind != ErrorKind::NotFound => cause,
            Some(_) => Error::new(ErrorKind::Rejected, self.message.as_str()),
            None => Error::new(ErrorKind::Interrupted, self.message.as_str()),
        }
    }
}

/// The id of the group's cluster.
fn cluster_id(group: &Group) -> &ResourceId {
    group.parent.as_ref().map_or(&group.unit, |parent| &parent.id)
}

fn is_joinable(group: &Group) -> bool {
    group.cluster.is_some() && group.members.loaded().is_some()
}

/// A group that is itself read from its cluster has no cloud to say whether its members are healthy.
fn needs_nodes(group: &Group) -> bool {
    group.cluster.as_ref().is_some_and(|view| view.link.context.is_some())
}

impl Source {
    /// Waits no longer than `limit` for a cluster, where that is less than `call_timeout`.
    pub fn with_join_timeout(self, limit: Duration) -> Self {
        Self { join_timeout: self.join_timeout.min(limit), ..self }
    }

    /// How much longer than the cloud's own calls a read of this group may take.
    pub fn join_allowance(&self, group: &Group) -> Duration {
        if self.config.kubernetes.enabled && group.cluster.is_some() {
            self.config.call_timeout
        } else {
            Duration::ZERO
        }
    }

    /// A listed group has not been joined to its Nodes, so it needs a read of its own even if the list has its members.
    pub(super) fn require_join(&self, group: &mut Group) {
        if self.config.kubernetes.enabled && is_joinable(group) && group.depth == ReadDepth::Full {
            group.depth = if group.running().is_some() { ReadDepth::LikelyActive } else { ReadDepth::Named };
        }
    }

    /// Adds what their clusters show to `groups`. It takes at most `call_timeout`, and a cancel skips it.
    pub(super) async fn join(&self, groups: &mut [Group], pods: &PodsOf) -> Result<(), Error> {
        if !self.config.kubernetes.enabled || Priority::current() == Priority::Urgent {
            return Ok(());
        }
        let units = groups.chunk_by_mut(|one, next| one.unit == next.unit);
        let joins: Vec<_> = units
            .filter(|unit| unit.iter().any(is_joinable))
            .map(|unit| self.join_unit(unit, pods))
            .collect();
        join_all(joins).await.into_iter().collect()
    }

    async fn join_unit(&self, unit: &mut [Group], pods: &PodsOf) -> Result<(), Error> {
        let error = match self.known_outage(unit, pods) {
            Some(error) => Some(error),
            None => self.join_and_record(unit, pods).await,
        };
        for cluster in unit.iter_mut().filter_map(|group| group.cluster.as_mut()) {
            cluster.error = error.as_ref().map(|error| error.message.clone());
        }
        let Some(error) = error else { return Ok(()) };
        for group in unit.iter_mut().filter(|group| is_joinable(group) && group.kube_context().is_none()) {
            if needs_nodes(group) {
                return Err(error.into_read_error());
            }
            self.reapply_faults(group);
        }
        Ok(())
    }

    /// Returns the error of a cluster that is known not to answer, and has it tried again in the background.
    fn known_outage(&self, unit: &[Group], pods: &PodsOf) -> Option<JoinError> {
        let mut outages = self.clusters.outages.lock();
        let outage =
            outages.get_mut(cluster_id(unit.first()?)).filter(|it| it.at.elapsed() < MAX_OUTAGE_AGE)?;
        if !std::mem::replace(&mut outage.is_being_retried, true) {
            let (source, mut unit, pods) = (self.clone(), unit.to_vec(), pods.clone());
            tokio::spawn(
                Priority::current().run(async move { source.join_and_record(&mut unit, &pods).await }),
            );
        }
        Some(outage.error.clone())
    }

    async fn join_and_record(&self, unit: &mut [Group], pods: &PodsOf) -> Option<JoinError> {
        let (id, began) = (cluster_id(unit.first()?).clone(), Instant::now());
        let error = Box::pin(self.look_inside(unit, pods)).await.err();
        // While the Nodes can be read they stay evidence, however slow the pods are.
        let has_nodes = unit.iter().any(|group| group.kube_context().is_some());
        let mut outages = self.clusters.outages.lock();
        match error.clone().filter(|_| !has_nodes && began.elapsed() >= SLOW_FAILURE) {
            Some(error) => outages.insert(id, Outage { error, at: Instant::now(), is_being_retried: false }),
            None => outages.remove(&id),
        };
        error
    }
}
