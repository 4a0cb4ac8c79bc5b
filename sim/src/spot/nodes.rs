//! Supplies the Nodes of a cluster from Ocean's nodes.

use super::Ocean;
use super::cluster::{Cluster, Node, Registration};
use super::flavour::Flavour;
use super::roll::{NodeRollStatus, Status};
use crate::clock::Moment;
use crate::node_host::{ApiServer, Hold, Machine, NodeHost, Turnover};

impl NodeHost for Ocean {
    /// Ocean does not know where the API server is, so the config has to name the context.
    fn attach(&mut self, cluster: &str, server: &ApiServer) {
        if self.organisation.named(cluster).is_some() {
            self.contexts.insert(cluster.to_owned(), server.context.as_str().into());
        }
    }

    fn advance(&mut self, cluster: &str, now: Moment) {
        if let Some(cluster) = self.organisation.named_mut(cluster) {
            cluster.advance(now);
        }
    }

    fn machines(&self, cluster: &str, _: Moment) -> Vec<Machine> {
        let Some(cluster) = self.organisation.named(cluster) else { return Vec::new() };
        let has_joined =
            |node: &&Node| matches!(node.registration, Registration::Registered | Registration::NotReporting);
        cluster.nodes.iter().filter(has_joined).map(|node| machine(cluster, node)).collect()
    }

    fn hold(&mut self, cluster: &str, held: &[Hold], _: Moment) {
        if let Some(cluster) = self.organisation.named_mut(cluster) {
            cluster.held = held.iter().map(|hold| hold.node.clone()).collect();
        }
    }
}

impl Cluster {
    pub fn node_name(&self, serial: u32) -> String {
        match self.flavour {
            Flavour::Aws | Flavour::Ecs => {
                format!("ip-10-0-{}-{}.{}.compute.internal", serial / 250 % 250, serial % 250, self.region)
            }
            Flavour::Gke | Flavour::Aks => self.node_id(serial),
        }
    }
}

fn machine(cluster: &Cluster, node: &Node) -> Machine {
    let (id, region) = (cluster.node_id(node.serial), &cluster.region);
    let zone = char::from(b'a' + (node.serial % 3) as u8);
    let provider_id = match cluster.flavour {
        Flavour::Aws | Flavour::Ecs => format!("aws:///{region}{zone}/{id}"),
        Flavour::Gke => format!("gce://demo/{region}-{zone}/{id}"),
        Flavour::Aks => format!(
            "azure:///subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/mc_{0}-rg_{0}_{region}\
             /providers/Microsoft.Compute/virtualMachineScaleSets/{1}/virtualMachines/{2}",
            cluster.name,
            id.trim_end_matches(|digit: char| digit.is_ascii_hexdigit()),
            node.serial
        ),
    };
    let roll = cluster.rolls.last().filter(|roll| roll.status == Status::InProgress);
    let is_in_flight = roll.is_some_and(|roll| {
        roll.nodes
            .iter()
            .any(|(serial, it)| *serial == node.serial && matches!(it, NodeRollStatus::InFlight(_)))
    });
    let group = node.group.and_then(|number| cluster.group(number));
    Machine {
        pool: group.map_or(&cluster.name, |group| &group.name).clone(),
        name: cluster.node_name(node.serial),
        provider_id,
        labels: vec![("spotinst.io/node-lifecycle", "spot".to_owned())],
        kubelet: if cluster.flavour == Flavour::Aks {
            format!("v{}", node.image)
        } else {
            "v1.33.2".to_owned()
        },
        joined: node.created,
        ready: node.registration == Registration::Registered,
        turnover: if is_in_flight { Turnover::Cordoned } else { Turnover::None },
    }
}
