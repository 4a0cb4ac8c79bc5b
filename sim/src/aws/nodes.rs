//! Supplies the Nodes of an EKS cluster from its managed node groups.

use super::Aws;
use super::group::{Group, Instance};
use super::node_group::{NodeGroup, Outcome};
use super::render::zone;
use crate::clock::Moment;
use crate::node_host::{ApiServer, Hold, Machine, NodeHost, Turnover};

impl NodeHost for Aws {
    fn attach(&mut self, cluster: &str, server: &ApiServer) {
        for region in self.regions.values_mut() {
            for node_group in region.node_groups.iter_mut().filter(|it| it.spec.cluster == cluster) {
                node_group.endpoint = format!("http://{}", server.authority);
                // Its first instances must have booted before pods are placed. An update has seen to that already.
                if let Some(group) = region.groups.get_mut(&node_group.group)
                    && node_group.running().is_none()
                {
                    group.advance(Moment::START, &region.templates);
                }
            }
        }
    }

    fn advance(&mut self, _: &str, now: Moment) {
        for region in self.regions.values_mut() {
            region.advance_node_groups(now);
        }
    }

    fn machines(&self, cluster: &str, _: Moment) -> Vec<Machine> {
        let mut machines = Vec::new();
        for region in self.regions.values() {
            for node_group in region.node_groups.iter().filter(|it| it.spec.cluster == cluster) {
                let Some(group) = region.groups.get(&node_group.group) else { continue };
                let joined = group.instances.iter().filter(|it| group.is_booted(it) && !it.bad);
                machines.extend(joined.map(|instance| machine(node_group, group, instance)));
            }
        }
        machines
    }

    fn hold(&mut self, cluster: &str, held: &[Hold], _: Moment) {
        for node_group in self.node_groups_of(cluster) {
            node_group.held = held.iter().map(|hold| hold.node.clone()).collect();
        }
    }
}

impl Aws {
    fn node_groups_of(&mut self, cluster: &str) -> impl Iterator<Item = &mut NodeGroup> {
        let all = self.regions.values_mut().flat_map(|region| &mut region.node_groups);
        all.filter(move |node_group| node_group.spec.cluster == cluster)
    }
}

/// The private address, which is derived from the instance's id.
pub fn address(instance: &Instance) -> String {
    let octet =
        |at| instance.id.get(at..at + 2).and_then(|hex| u8::from_str_radix(hex, 16).ok()).unwrap_or(0);
    format!("10.{}.{}.{}", octet(3), octet(5), octet(7))
}

/// The private DNS name.
pub fn node_name(instance: &Instance) -> String {
    format!("ip-{}.ec2.internal", address(instance).replace('.', "-"))
}

fn machine(node_group: &NodeGroup, group: &Group, instance: &Instance) -> Machine {
    let build = node_group.builds.get(&instance.version).unwrap_or(&node_group.build);
    let release = build.release.split_once('-').map(|(version, _)| version).filter(|it| *it != "ami");
    let kubelet = release.map_or_else(|| format!("{}.3", build.kubernetes), str::to_owned);
    let is_outdated = instance.version.to_string() != group.launch.version;
    let mut labels = vec![("eks.amazonaws.com/nodegroup", node_group.spec.name.clone())];
    labels.extend(
        build.template_version.map(|it| ("eks.amazonaws.com/sourceLaunchTemplateVersion", it.to_string())),
    );
    Machine {
        pool: node_group.spec.name.clone(),
        name: node_name(instance),
        provider_id: format!("aws:///{}/{}", zone(group, instance), instance.id),
        labels,
        kubelet: format!("v{kubelet}-eks-473151a"),
        joined: group.ready_at(instance.launched),
        ready: true,
        turnover: match node_group.updates.last().map(|update| &update.outcome) {
            Some(Outcome::InProgress) if is_outdated => Turnover::Cordoned,
            Some(Outcome::Failed { .. }) if is_outdated => Turnover::Due,
            _ => Turnover::None,
        },
    }
}
