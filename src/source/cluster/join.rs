//! One look inside a cluster, for the groups of one unit: first their Nodes, and then the pods that matter.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, timeout, timeout_at};

use super::{JoinError, PodsOf, is_joinable, needs_nodes};
use crate::fleet::{Group, History, PodCoverage, ResourceId, assess, format_duration};
use crate::http::Result;
use crate::kube::{self, Cluster, Drain, Inspector, KnownFaults, Kubectl, PendingPods, Workloads};
use crate::source::Source;
use crate::text::Text;

/// Polls come every few seconds, and pods cost a request for each node, so polls share a read for this long.
const WORKLOADS_TTL: Duration = Duration::from_secs(10);
const START_TIMES_TTL: Duration = Duration::from_secs(60);
/// While Nodes cannot be read, a member that was warming up stays so for this long. Nothing was wrong with it, so a
/// cluster that is lost for good must not hold its rollout.
const WARM_UP_TTL: Duration = Duration::from_mins(5);

impl Source {
    /// If only the pods cannot be read, the groups keep what their Nodes showed.
    pub(super) async fn look_inside(&self, unit: &mut [Group], pods: &PodsOf) -> Result<(), JoinError> {
        let (deadline, limit) = (Instant::now() + self.join_timeout, format_duration(self.join_timeout));
        let nodes_limit =
            if unit.iter().any(needs_nodes) { self.config.call_timeout } else { self.join_timeout };
        let too_slow = |_| {
            let limit = format_duration(nodes_limit);
            JoinError::new(format!("the cluster or its credential plugin did not answer in {limit}").into())
        };
        let (cluster, nodes) = timeout(nodes_limit, self.locate(unit)).await.map_err(too_slow)??;
        let context = cluster.context();
        let kubectl = Kubectl::new(self.config.kubernetes.kubeconfig.as_deref(), context);

        let mut joined = Vec::new();
        for group in unit.iter_mut().filter(|group| is_joinable(group)) {
            kube::attach_nodes(group, &nodes);
            self.add_start_times(group, deadline).await;
            let now = Timestamp::now();
            let faults = kube::apply_nodes(group, now);
            kube::add_node_findings(group, &faults, &kubectl);
            self.remember_faults(&group.id, KnownFaults::of(group, &faults, context));
            if let Some(view) = &mut group.cluster {
                (view.context, view.kubectl) = (Some(context.clone()), Some(kubectl.prefix()));
            }
            let drain =
                Drain::of(group, assess(group, &self.state.get(&group.id), self.config.timing, now).phase);
            let (coverage, drain) = match pods {
                PodsOf::Shown(id) if *id == group.id || *id == group.unit => {
                    (PodCoverage::EveryNode, drain.inspected())
                }
                PodsOf::Planned(ids) if ids.contains(&group.id) => (PodCoverage::EveryNode, drain),
                _ if drain.nodes.is_empty() => continue,
                _ => (PodCoverage::NodesToDrain, drain),
            };
            joined.push((group, coverage, drain));
        }

        let mut wanted = BTreeSet::new();
        for (group, coverage, drain) in &joined {
            let names = group.members().iter().filter_map(|member| Some(&member.node.as_ref()?.name));
            wanted.extend(
                names.filter(|it| *coverage == PodCoverage::EveryNode || drain.nodes.contains(*it)).cloned(),
            );
        }
        let Some(unit_id) = joined.first().map(|(group, ..)| group.unit.clone()) else { return Ok(()) };
        let is_rolling = joined.iter().any(|(.., drain)| !drain.nodes.is_empty());
        let pending = if is_rolling || matches!(pods, PodsOf::Shown(_)) {
            PendingPods::Read
        } else {
            PendingPods::Skip
        };
        // A guard never judges by an earlier read.
        let read = async {
            match pods {
                PodsOf::Planned(_) => kube::read_workloads(&cluster, &wanted, pending).await.map(Arc::new),
                PodsOf::Nobody | PodsOf::Shown(_) => {
                    self.recent_workloads(&cluster, unit_id, wanted, pending).await
                }
            }
        };
        let workloads = timeout_at(deadline, read)
            .await
            .map_err(|_| {
                JoinError::new(format!("context {context}: the pods were not listed within {limit}").into())
            })?
            .map_err(|error| JoinError::in_context(context, &error))?;

        let (scale, now) = (self.config.timing.scale, Timestamp::now());
        let inspector = Inspector { nodes: &nodes, workloads: &workloads, kubectl: &kubectl, scale, now };
        for (group, coverage, drain) in joined {
            let Some(mut view) = group.cluster.take() else { continue };
            (view.blockers, view.pods_read) = (inspector.blockers(group, &view.link), coverage);
            group.cluster = Some(view);
            kube::add_drain_findings(group, &drain, inspector);
        }
        Ok(())
    }

    fn remember_faults(&self, id: &ResourceId, known: Option<KnownFaults>) {
        let mut faults = self.clusters.faults.lock();
        match known {
            Some(known) => faults.insert(id.clone(), (Instant::now(), known)),
            None => faults.remove(id),
        };
    }

    /// A failed read is no sign that a Node has recovered, so the last read's faults stand.
    pub(super) fn reapply_faults(&self, group: &mut Group) {
        let faults = self.clusters.faults.lock();
        let Some((at, known)) = faults.get(&group.id) else { return };
        if at.elapsed() < self.config.timing.scale.real(WARM_UP_TTL) {
            known.keep_warming_up(group);
        }
        let kubectl = Kubectl::new(self.config.kubernetes.kubeconfig.as_deref(), known.context());
        if let Some(view) = &mut group.cluster {
            view.kubectl = Some(kubectl.prefix());
        }
        let faults = known.apply(group);
        kube::add_node_findings(group, &faults, &kubectl);
    }

    async fn recent_workloads(
        &self,
        cluster: &Cluster,
        unit: ResourceId,
        nodes: BTreeSet<Text>,
        pending: PendingPods,
    ) -> Result<Arc<Workloads>> {
        let ttl = self.config.timing.scale.real(WORKLOADS_TTL);
        let recent = {
            let mut cache = self.clusters.workloads.lock();
            cache.retain(|_, (at, _)| at.elapsed() < ttl);
            cache.get(&unit).filter(|(_, (read, _))| *read == nodes).map(|(_, (_, it))| Arc::clone(it))
        };
        if let Some(workloads) = recent {
            return Ok(workloads);
        }
        let workloads = Arc::new(kube::read_workloads(cluster, &nodes, pending).await?);
        self.clusters.workloads.lock().insert(unit, (Instant::now(), (nodes, Arc::clone(&workloads))));
        Ok(workloads)
    }

    /// Finds out how old the members without a Ready Node are, since a young one is only warming up.
    async fn add_start_times(&self, group: &mut Group, deadline: Instant) {
        let unknown = group.members().iter().filter(|member| kube::is_missing_age(member));
        let unknown: Vec<_> = unknown.map(|member| member.id.clone()).collect();
        if unknown.is_empty() {
            return;
        }
        let ttl = self.config.timing.scale.real(START_TIMES_TTL);
        let recent = {
            let mut cache = self.clusters.start_times.lock();
            cache.retain(|_, (at, _)| at.elapsed() < ttl);
            cache.get(&group.id).map(|(_, times)| times.clone())
        };
        let times = match recent.filter(|times| unknown.iter().all(|id| times.contains_key(id))) {
            Some(times) => times,
            None => match timeout_at(deadline, self.cloud.start_times(group)).await {
                Ok(Ok(read)) => {
                    let times = unknown.iter().map(|id| (id.clone(), read.get(id).copied()));
                    let times: HashMap<_, _> = times.collect();
                    self.clusters
                        .start_times
                        .lock()
                        .insert(group.id.clone(), (Instant::now(), times.clone()));
                    times
                }
                // Until a read succeeds they count as warming up, which is neither green nor an alarm.
                _ => unknown.iter().map(|id| (id.clone(), Some(Timestamp::now()))).collect(),
            },
        };
        for member in group.members.loaded_mut().into_iter().flatten() {
            member.updated_at = member.updated_at.or(times.get(&member.id).copied().flatten());
        }
    }
}
