//! Applies changes that bypass the API, such as `{"group": "web", "image": "ami-2"}`.

use serde::Deserialize;
use serde_json::Value;

use super::cluster::{Cluster, Image, Registration};
use super::fleet::RollSpec;
use super::organisation::Organisation;
use crate::clock::{Moment, Span};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mutation {
    /// This is needed only if there are several clusters and `group` does not identify one.
    cluster: Option<String>,
    group: Option<String>,
    /// The new image of `group`, or of the cluster's template if there is no `group`.
    image: Option<String>,
    add_nodes: u32,
    remove_nodes: u32,
    /// The first nodes, this many of them, are no longer registered with the cluster.
    unhealthy: usize,
    /// Stops disruption budgets from blocking any node.
    lift_budgets: bool,
    /// Deletes the group and its nodes.
    delete: bool,
    /// This also reschedules the current batch, and resumes a roll that hangs.
    batch_time: Option<Span>,
    controller_active: Option<bool>,
    stop: bool,
    reset_fewest_serving: bool,
    roll: Option<RollSpec>,
}

pub fn apply(organisation: &mut Organisation, mutation: Value, now: Moment) -> Result<(), String> {
    let mutation: Mutation = serde_json::from_value(mutation).map_err(|error| error.to_string())?;
    let mut matching = organisation.all_clusters(now).iter_mut().filter(|cluster| {
        mutation.cluster.as_ref().is_none_or(|name| *name == cluster.name)
            && mutation.group.as_ref().is_none_or(|name| cluster.group_named(name).is_ok())
    });
    match (matching.next(), matching.next()) {
        (Some(cluster), None) => mutation.apply(cluster, now),
        (None, _) => Err("no such Ocean cluster or node group".to_owned()),
        (Some(_), Some(_)) => Err("several Ocean clusters match: name one with \"cluster\"".to_owned()),
    }
}

impl Mutation {
    fn apply(self, cluster: &mut Cluster, now: Moment) -> Result<(), String> {
        let group = self.group.map(|name| cluster.group_named(&name)).transpose()?;
        match (self.image, group) {
            (Some(image), Some(group)) => cluster.set_image(group, Image::One(image.into()), now),
            (Some(image), None) => (cluster.image, cluster.updated) = (image.into(), now),
            (None, _) => {}
        }
        for _ in 0..self.add_nodes {
            cluster.launch(group, now);
        }
        let removed = if self.delete { usize::MAX } else { self.remove_nodes as usize };
        cluster.nodes.extract_if(.., |node| node.group == group).take(removed).for_each(drop);
        if self.delete {
            cluster.groups.retain(|each| Some(each.number) != group);
        }
        for node in cluster.nodes.iter_mut().filter(|node| node.group == group).take(self.unhealthy) {
            node.registration = Registration::Failed;
        }
        if self.lift_budgets {
            for node in &mut cluster.nodes {
                node.budgeted = false;
            }
        }
        if let Some(active) = self.controller_active {
            cluster.controller_inactive_since = if active { None } else { Some(now) };
        }
        if let Some(batch_time) = self.batch_time {
            cluster.set_batch_time(batch_time, now);
        }
        if self.stop {
            cluster.stop_roll(now);
        }
        if self.reset_fewest_serving {
            cluster.fewest_serving.remove(&group);
        }
        cluster.count_serving();
        if let Some(roll) = self.roll {
            cluster.schedule_roll(roll, now)?;
        }
        Ok(())
    }
}
