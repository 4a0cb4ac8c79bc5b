//! Supplies the Nodes of an AKS cluster from its agent pools.

use super::Azure;
use super::aks::{Pool, State, node_image_name};
use super::set::{Instance, InstanceOperation, ScaleSet};
use crate::clock::Moment;
use crate::node_host::{ApiServer, Hold, Machine, NodeHost, Turnover};

impl NodeHost for Azure {
    fn attach(&mut self, cluster: &str, server: &ApiServer) {
        for cluster in self.clusters.values_mut().filter(|it| it.address.name == cluster) {
            // Invented: a real name has no port.
            cluster.fqdn.clone_from(&server.authority);
        }
    }

    fn advance(&mut self, cluster: &str, now: Moment) {
        for set in self.sets.values_mut().filter(|set| set.pool_in(cluster).is_some()) {
            set.advance(now);
        }
    }

    fn machines(&self, cluster: &str, now: Moment) -> Vec<Machine> {
        let mut machines = Vec::new();
        for (set, pool) in self.sets.values().filter_map(|set| Some((set, set.pool_in(cluster)?))) {
            let is_booting = |it: &Instance| it.operation == InstanceOperation::Creating && it.is_busy(now);
            let joined = set.instances.iter().filter(|it| !is_booting(it) && !it.stopped);
            machines.extend(joined.map(|instance| machine(set, pool, instance, now)));
        }
        machines
    }

    fn hold(&mut self, cluster: &str, held: &[Hold], now: Moment) {
        let pools = self.sets.values_mut().filter_map(|set| set.pool.as_deref_mut());
        for pool in pools.filter(|pool| pool.cluster.name == cluster && pool.held != held) {
            pool.held = held.to_vec();
            if pool.held_since.is_some() && pool.state != State::Canceling {
                pool.due = now;
            }
        }
    }
}

impl ScaleSet {
    fn pool_in(&self, cluster: &str) -> Option<&Pool> {
        self.pool.as_deref().filter(|pool| pool.cluster.name == cluster)
    }

    pub(super) fn node_name(&self, id: u32) -> String {
        format!("{}{id:06}", self.address.name)
    }
}

fn machine(set: &ScaleSet, pool: &Pool, instance: &Instance, now: Moment) -> Machine {
    let address = &set.address;
    let vm = if pool.plain_vms {
        format!("virtualMachines/{}", set.node_name(instance.id))
    } else {
        format!("virtualMachineScaleSets/{}/virtualMachines/{}", address.name, instance.id)
    };
    let is_current = set.is_current(instance);
    let saved =
        set.tags.get("aks-managed-orchestrator").and_then(|tag| tag.as_str()?.strip_prefix("Kubernetes:"));
    Machine {
        pool: pool.name.clone(),
        name: set.node_name(instance.id),
        provider_id: format!(
            "azure:///subscriptions/{}/resourceGroups/{}/providers/Microsoft.Compute/{vm}",
            address.subscription,
            address.resource_group.to_lowercase()
        ),
        labels: vec![
            ("kubernetes.azure.com/agentpool", pool.name.clone()),
            ("kubernetes.azure.com/cluster", address.resource_group.clone()),
            ("kubernetes.azure.com/node-image-version", node_image_name(&instance.build.version)),
        ],
        kubelet: format!("v{}", saved.filter(|_| is_current).unwrap_or(&pool.current_kubernetes)),
        joined: instance.until.min(now),
        ready: !instance.is_busy(now) && !instance.is_unhealthy(),
        turnover: match pool.state {
            _ if instance.is_busy(now) => Turnover::Drained,
            State::Upgrading | State::UpgradingNodeImageVersion | State::Failed if !is_current => {
                Turnover::Due
            }
            _ => Turnover::None,
        },
    }
}
