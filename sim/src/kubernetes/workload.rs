//! Workloads and their pods. An evicted pod is replaced at once by a Ready one on another node.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{Node, Nodes};
use super::scenario::{WorkloadKind, WorkloadSpec};
use super::suffix;
use crate::clock::{Moment, Span};
use crate::node_host::Turnover;

/// The age of the pods that a scenario begins with.
pub const POD_AGE: Span = Span::seconds(2 * 3600);

pub struct Pod {
    pub workload: Arc<WorkloadSpec>,
    pub name: String,
    /// Empty while the pod is unscheduled.
    pub node: String,
    pub state: PodState,
    pub created: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PodState {
    Running,
    CrashLooping,
    Unschedulable,
    Terminating,
    Succeeded,
}

impl Pod {
    pub fn is_ready(&self, nodes: &Nodes) -> bool {
        self.state == PodState::Running && nodes.get(&self.node).is_some_and(|node| node.machine.ready)
    }

    /// Whether a drain has to remove it.
    pub fn is_drained(&self) -> bool {
        !matches!(self.workload.kind, WorkloadKind::DaemonSet | WorkloadKind::Mirror)
            && !matches!(self.state, PodState::Unschedulable | PodState::Succeeded)
    }

    pub fn phase(&self) -> &'static str {
        match self.state {
            PodState::Unschedulable => "Pending",
            PodState::Succeeded => "Succeeded",
            PodState::Running | PodState::CrashLooping | PodState::Terminating => "Running",
        }
    }
}

impl WorkloadSpec {
    /// The name of the object that owns its pods.
    pub fn owner(&self) -> String {
        match self.kind {
            WorkloadKind::Deployment => format!("{}-{}", self.name, suffix(&self.name, 10)),
            _ => self.name.clone(),
        }
    }

    fn fits(&self, node: &Node) -> bool {
        self.pool.as_ref().is_none_or(|pool| *pool == node.machine.pool)
    }
}

#[derive(Default)]
pub struct Workloads {
    daemon_sets: Vec<Arc<WorkloadSpec>>,
    /// By `NAMESPACE/NAME`, which is the order of a list.
    pub pods: BTreeMap<String, Pod>,
    created: usize,
}

impl Workloads {
    /// Creates the workload's pods. Replica `i` runs on the node at `first + i` among those that it fits.
    pub fn add(
        &mut self,
        spec: WorkloadSpec,
        nodes: &[&Node],
        first: usize,
        at: Moment,
    ) -> Result<(), String> {
        let workload = Arc::new(spec);
        let fitting: Vec<_> = nodes.iter().filter(|node| workload.fits(node)).collect();
        if fitting.is_empty() {
            return Err(format!("workload {} has no node to run on", workload.name));
        }
        if workload.kind == WorkloadKind::DaemonSet {
            fitting.iter().for_each(|node| self.add_daemon(&workload, node));
            self.daemon_sets.push(workload);
            return Ok(());
        }
        let placed = workload.replicas.saturating_sub(workload.pending);
        for index in 0..workload.replicas + workload.terminating {
            let state = match workload.kind {
                WorkloadKind::Job => PodState::Succeeded,
                _ if index >= workload.replicas => PodState::Terminating,
                _ if index >= placed => PodState::Unschedulable,
                _ if index + workload.unready >= placed => PodState::CrashLooping,
                _ => PodState::Running,
            };
            let node =
                fitting.get((first + index) % fitting.len()).filter(|_| state != PodState::Unschedulable);
            let node = node.map(|node| node.machine.name.clone()).unwrap_or_default();
            let name = match workload.kind {
                WorkloadKind::Deployment | WorkloadKind::Job => self.generate_name(&workload),
                _ => format!("{}-{index}", workload.name),
            };
            self.insert(Pod { workload: Arc::clone(&workload), name, node, state, created: at });
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        self.pods.retain(|_, pod| pod.workload.name != name);
        self.daemon_sets.retain(|workload| workload.name != name);
    }

    /// Replaces the pods of nodes that are gone or drained, and gives new nodes their DaemonSet pods.
    pub fn reschedule(&mut self, nodes: &Nodes, now: Moment) {
        let has_to_leave = |pod: &Pod| match nodes.get(&pod.node) {
            Some(node) => node.machine.turnover == Turnover::Drained && pod.is_drained(),
            None => pod.state != PodState::Unschedulable,
        };
        let evicted: Vec<_> =
            self.pods.extract_if(.., |_, pod| has_to_leave(pod)).map(|(_, pod)| pod).collect();
        for (index, mut pod) in evicted.into_iter().enumerate() {
            match pod.workload.kind {
                _ if pod.state == PodState::Terminating => continue,
                WorkloadKind::Deployment => pod.name = self.generate_name(&pod.workload),
                WorkloadKind::StatefulSet => {}
                _ => continue,
            }
            // Invented: a pod with no schedulable node in its pool runs on one that is still to be drained.
            let rank = |node: &&Node| (node.machine.turnover != Turnover::None, !node.machine.ready);
            let usable = || {
                nodes.values().filter(|it| pod.workload.fits(it) && it.machine.turnover != Turnover::Drained)
            };
            let best = usable().map(|node| rank(&node)).min();
            let choices: Vec<_> = usable().filter(|node| Some(rank(node)) == best).collect();
            match choices.get((self.created + index) % choices.len().max(1)) {
                Some(node) => pod.node = node.machine.name.clone(),
                // It is placed by a later call, once the pool has a node again.
                None => pod.node.clear(),
            }
            self.insert(Pod { created: now, ..pod });
        }
        for workload in self.daemon_sets.clone() {
            nodes
                .values()
                .filter(|node| workload.fits(node))
                .for_each(|node| self.add_daemon(&workload, node));
        }
    }

    fn add_daemon(&mut self, workload: &Arc<WorkloadSpec>, node: &Node) {
        let name = format!("{}-{}", workload.name, suffix(&node.machine.name, 5));
        let (created, node) = (node.machine.joined, node.machine.name.clone());
        self.insert(Pod { workload: Arc::clone(workload), name, node, state: PodState::Running, created });
    }

    fn generate_name(&mut self, workload: &WorkloadSpec) -> String {
        self.created += 1;
        format!("{}-{}", workload.owner(), suffix(self.created, 5))
    }

    fn insert(&mut self, pod: Pod) {
        self.pods.insert(format!("{}/{}", pod.workload.namespace, pod.name), pod);
    }
}
