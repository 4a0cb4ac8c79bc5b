//! The disruption controller's arithmetic, and the Eviction API's verdict on each pod.

use std::collections::{BTreeMap, HashMap};

use super::cluster::Cluster;
use super::scenario::{BudgetSpec, WorkloadKind};
use super::workload::{Pod, PodState};
use crate::node_host::{Hold, HoldCause};

/// A budget with the status that the controller gives it.
pub struct Budget<'a> {
    pub spec: &'a BudgetSpec,
    pub expected: usize,
    pub healthy: usize,
    pub desired: usize,
}

impl BudgetSpec {
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn app(&self) -> &str {
        self.app.as_deref().unwrap_or(&self.name)
    }
}

impl Budget<'_> {
    pub fn allowed(&self) -> usize {
        if self.expected == 0 { 0 } else { self.healthy.saturating_sub(self.desired) }
    }

    fn refuses(&self, is_ready: bool) -> bool {
        let spares_unready = self.spec.always_allow || self.desired > 0 && self.healthy >= self.desired;
        (is_ready || !spares_unready) && (self.spec.stale || self.allowed() == 0)
    }
}

fn selector_of(pod: &Pod) -> (&str, &str) {
    (&pod.workload.namespace, &pod.workload.name)
}

impl Cluster {
    pub fn budgets(&self) -> Vec<Budget<'_>> {
        let mut counts: HashMap<_, (usize, usize, bool)> = HashMap::new();
        for pod in self.workloads.pods.values() {
            let (replicas, healthy, has_scale) = counts.entry(selector_of(pod)).or_default();
            *replicas += usize::from(pod.state != PodState::Terminating);
            *healthy += usize::from(pod.is_ready(&self.nodes));
            *has_scale = matches!(pod.workload.kind, WorkloadKind::Deployment | WorkloadKind::StatefulSet);
        }
        let mut budgets = Vec::new();
        for spec in self.budgets.values() {
            let (replicas, healthy, has_scale) =
                counts.get(&(spec.namespace.as_str(), spec.app())).copied().unwrap_or_default();
            let (expected, desired) = match (&spec.max_unavailable, &spec.min_available) {
                (Some(most), _) if has_scale => (replicas, replicas.saturating_sub(most.of(replicas))),
                (None, Some(least)) => (replicas, least.of(replicas)),
                _ => (0, 0),
            };
            budgets.push(Budget { spec, expected, healthy, desired });
        }
        budgets
    }

    /// Returns each node that cannot be drained, once for a refusal and once for an annotation.
    pub fn holds(&self) -> Vec<Hold> {
        let mut covering: HashMap<_, Vec<Budget>> = HashMap::new();
        for budget in self.budgets() {
            covering.entry((budget.spec.namespace.as_str(), budget.spec.app())).or_default().push(budget);
        }
        let mut holds = BTreeMap::new();
        for pod in self.workloads.pods.values().filter(|pod| pod.is_drained() && !pod.node.is_empty()) {
            let refusal = match covering.get(&selector_of(pod)).map(Vec::as_slice) {
                _ if pod.state == PodState::Terminating => Some(HoldCause::Terminating),
                Some([budget]) if !budget.refuses(pod.is_ready(&self.nodes)) => None,
                Some([budget, ..]) => Some(HoldCause::Budget(budget.spec.key())),
                _ => None,
            };
            for cause in
                refusal.into_iter().chain(pod.workload.do_not_disrupt.then_some(HoldCause::DoNotDisrupt))
            {
                let key = (&pod.node, cause == HoldCause::DoNotDisrupt);
                holds.entry(key).or_insert_with(|| Hold {
                    node: pod.node.clone(),
                    pod: pod.name.clone(),
                    cause,
                });
            }
        }
        holds.into_values().collect()
    }
}
