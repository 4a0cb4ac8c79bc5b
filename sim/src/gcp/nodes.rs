//! Supplies the Nodes of a GKE cluster from its node pools.

use super::Gcp;
use super::group::{Group, Stage, Vm};
use super::pool::Pool;
use crate::clock::{Moment, Span};
use crate::node_host::{ApiServer, Hold, Machine, NodeHost, Turnover};

/// The age of a VM whose insert operation has expired.
const OLD_NODE_AGE: Span = Span::seconds(30 * 86_400);

impl NodeHost for Gcp {
    fn attach(&mut self, cluster: &str, server: &ApiServer) {
        for pool in self.pools_of(cluster) {
            // Invented: a real endpoint has no port.
            pool.endpoint.clone_from(&server.authority);
        }
    }

    fn advance(&mut self, cluster: &str, now: Moment) {
        for project in self.projects.values_mut() {
            project.advance_pools(now);
            for pool in project.pools.iter().filter(|pool| pool.cluster == cluster) {
                if let Some(group) = project.groups.get_mut(&pool.group) {
                    group.advance(now);
                }
            }
        }
    }

    fn machines(&self, cluster: &str, _: Moment) -> Vec<Machine> {
        let mut machines = Vec::new();
        for project in self.projects.values() {
            for pool in project.pools.iter().filter(|pool| pool.cluster == cluster) {
                let Some(group) = project.groups.get(&pool.group) else { continue };
                let joined =
                    group.vms().filter(|(_, vm)| vm.stage.action() == "NONE" || vm.stage == Stage::Deleting);
                machines.extend(joined.map(|(slot, vm)| machine(pool, group, slot, vm)));
            }
        }
        machines
    }

    fn hold(&mut self, cluster: &str, held: &[Hold], now: Moment) {
        for pool in self.pools_of(cluster) {
            pool.hold(held.iter().map(|hold| hold.node.clone()).collect(), now);
        }
    }
}

impl Gcp {
    fn pools_of(&mut self, cluster: &str) -> impl Iterator<Item = &mut Pool> {
        let all = self.projects.values_mut().flat_map(|project| &mut project.pools);
        all.filter(move |pool| pool.cluster == cluster)
    }
}

fn machine(pool: &Pool, group: &Group, slot: usize, vm: &Vm) -> Machine {
    let release = pool.releases.iter().find(|it| it.version == vm.version).unwrap_or(&pool.release);
    Machine {
        pool: pool.name.clone(),
        name: group.vm_name(vm),
        provider_id: format!("gce://{}/{}/{}", group.project, group.zone(slot), group.vm_name(vm)),
        labels: vec![("cloud.google.com/gke-nodepool", pool.name.clone())],
        kubelet: format!("v{}", release.name),
        joined: vm.created.unwrap_or(Moment::START - OLD_NODE_AGE),
        ready: vm.is_working(),
        turnover: match vm.stage {
            Stage::Deleting => Turnover::Drained,
            _ if pool.active().is_some() && vm.version != pool.release.version => Turnover::Due,
            _ => Turnover::None,
        },
    }
}
