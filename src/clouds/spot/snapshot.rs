//! One read of a whole cluster: its template, node groups, nodes and rolls.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::Ocean;
use super::api::not_gone;
use super::flavour::Flavour;
use super::ids::Place;
use super::image::Image;
use super::rolls::{Roll, Rolls, Scope, Status};
use super::wire::{self, Listed};
use crate::clouds::lenient::Item;
use crate::fleet::{CloudName, Group, History, Kind, Resource, ResourceId, Target, Text, Timing};
use crate::http::Result;

/// How long a read that only adds to the story may hold up the rest.
const OPTIONAL_READ: Duration = Duration::from_secs(3);

pub struct Snapshot {
    pub cluster: Cluster,
    pub pools: Vec<Pool>,
    /// By pool.
    nodes: HashMap<ResourceId, Vec<Node>>,
    pub rolls: Rolls,
    pub heartbeat: Option<wire::Heartbeat>,
    /// Oldest first.
    pub log: Vec<wire::LogLine>,
    pub timing: Timing,
    pub taken_at: Timestamp,
}

pub struct Cluster {
    pub place: Place,
    pub location: Text,
    /// The default node group. It has no id of its own, and goes by the cluster's.
    pub template: Pool,
    /// How long new nodes get to become healthy, and old ones to drain.
    pub allowance: Duration,
    /// Tasks that start rolls with nobody present.
    pub schedules: Vec<wire::Task>,
}

/// A virtual node group, or the cluster's template.
pub struct Pool {
    pub id: ResourceId,
    pub name: Text,
    pub cluster: Option<ResourceId>,
    /// `None` if the item could not be read.
    pub image: Option<Image>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

pub struct Node {
    pub id: Text,
    pub facts: wire::Node,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extras {
    None,
    Heartbeat,
    /// The log too.
    All,
}

impl Pool {
    pub fn listed(item: Listed<wire::Launch>) -> Option<Self> {
        match item {
            Item::Whole(launch) => {
                let (image, updated_at) = (Some(launch.image()), launch.updated_at);
                let wire::Launch { id, name, ocean_id, created_at, .. } = launch;
                Some(Self {
                    image,
                    updated_at,
                    ..Self::named(wire::Identity { id, name, ocean_id, created_at })?
                })
            }
            Item::Odd(identity) => Self::named(identity?),
        }
    }

    fn named(identity: wire::Identity) -> Option<Self> {
        let id = identity.id?;
        Some(Self {
            id: ResourceId::new(&id),
            name: identity.name.filter(|name| !name.is_empty()).unwrap_or(id),
            cluster: identity.ocean_id.map(|id| ResourceId::new(&id)),
            image: None,
            created_at: identity.created_at,
            updated_at: None,
        })
    }
}

impl Cluster {
    pub fn listed(item: Listed<wire::Cluster>, account: &Text, flavour: Flavour) -> Option<Self> {
        let (cluster, template) = match item {
            Item::Whole(cluster) => {
                let (id, name, created_at) = (cluster.id.clone(), cluster.name.clone(), cluster.created_at);
                let named = Pool::named(wire::Identity { id, name, ocean_id: None, created_at })?;
                let template = Pool { image: Some(cluster.image()), updated_at: cluster.updated_at, ..named };
                (cluster, template)
            }
            Item::Odd(identity) => (wire::Cluster::default(), Pool::named(identity?)?),
        };
        let waits = [cluster.strategy.grace_period, cluster.strategy.draining_timeout];
        let rolls_by_itself = |task: &wire::Task| {
            task.is_enabled != Some(false)
                && matches!(task.task_type.as_deref(), Some("clusterRoll" | "amiAutoUpdate"))
        };
        Some(Self {
            place: Place { account: account.clone(), flavour, cluster: template.id.clone() },
            location: cluster.location(),
            template,
            allowance: Duration::from_secs(waits.into_iter().flatten().map(u64::from).sum()),
            schedules: cluster.scheduling.tasks.into_iter().filter(rolls_by_itself).collect(),
        })
    }

    pub fn is_template(&self, pool: &Pool) -> bool {
        pool.id == self.place.cluster
    }

    pub fn template_image(&self) -> &Image {
        self.template.image.as_ref().unwrap_or(&Image::Inherited)
    }

    pub fn target(&self, pool: &Pool) -> Option<Target> {
        pool.image.as_ref()?.target(self.template_image())
    }

    /// The pool as a row of which only the configuration is known.
    pub fn outline(&self, pool: &Pool) -> Group {
        let resource = |pool: &Pool| Resource {
            id: pool.id.clone(),
            name: pool.name.clone(),
            account: self.place.account.clone(),
        };
        let is_cluster = self.is_template(pool);
        let kind = if is_cluster { Kind::OceanCluster } else { Kind::OceanNodeGroup };
        let inherited_edit = self.template.updated_at.filter(|_| pool.image == Some(Image::Inherited));
        Group {
            parent: (!is_cluster).then(|| resource(&self.template)),
            unit: self.place.cluster.clone(),
            target: self.target(pool),
            saved_at: pool.updated_at.max(inherited_edit),
            ..Group::new(resource(pool), CloudName::Spot, kind, &self.location)
        }
    }
}

impl Snapshot {
    /// The node groups, then the template.
    pub fn all_pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().chain([&self.cluster.template])
    }

    pub fn pool(&self, id: &ResourceId) -> Option<&Pool> {
        self.all_pools().find(|pool| pool.id == *id)
    }

    /// The template has the nodes that name no listed node group.
    pub fn nodes_of(&self, pool: &ResourceId) -> &[Node] {
        self.nodes.get(pool).map_or(&[], Vec::as_slice)
    }

    pub fn last_roll_of(&self, pool: &ResourceId) -> Option<&Roll> {
        self.rolls.newest_first().find(|roll| roll.covers(pool))
    }

    /// The names of the node groups that a roll takes.
    pub fn reach_of(&self, roll: &Roll) -> Text {
        let names: Vec<_> =
            self.pools.iter().filter(|pool| roll.covers(&pool.id)).map(|pool| &pool.name).collect();
        match roll.scope {
            _ if names.is_empty() => self.cluster.template.name.clone(),
            Scope::Cluster => {
                format!("all of {}: {}", self.cluster.template.name, Text::list(names, 50)).into()
            }
            _ => Text::list(names, 50),
        }
    }

    /// The cause of a failure is only in the log. At rest, neither it nor the heartbeat is worth a call.
    pub fn extras_needed(&self, history: &dyn History) -> Extras {
        let is_unexplained = |pool: &Pool| {
            let failed = self.last_roll_of(&pool.id).filter(|roll| roll.status == Status::Failed);
            failed.is_some_and(|roll| !history.recall(&pool.id).dismissed.contains(&roll.id))
        };
        if self.pools.iter().any(is_unexplained)
            || !self.nodes_of(&self.cluster.place.cluster).is_empty()
                && is_unexplained(&self.cluster.template)
        {
            Extras::All
        } else if self.rolls.active().is_some() {
            Extras::Heartbeat
        } else {
            Extras::None
        }
    }

    /// Spot's words, if the cluster's controller is not reporting. No roll gets anywhere without it.
    pub fn controller_trouble(&self) -> Option<String> {
        let heartbeat = self.heartbeat.as_ref()?;
        let status = heartbeat.status.as_ref().filter(|status| !status.eq_ignore_ascii_case("ACTIVE"))?;
        let last = heartbeat.last_heartbeat.map(|at| format!("; it last reported at {}", clock(at)));
        Some(format!("The Ocean controller is {status}{}.", last.unwrap_or_default()))
    }
}

pub fn clock(at: Timestamp) -> impl std::fmt::Display {
    at.strftime("%Y-%m-%d %H:%M UTC")
}

/// The log's line on why `roll` failed.
pub fn failure_line<'a>(log: &'a [wire::LogLine], roll: &Roll) -> Option<&'a Text> {
    let opening = format!("{} has failed", roll.id);
    log.iter().filter_map(|line| line.message.as_ref()).find(|message| message.contains(&opening))
}

/// The outcome of a read that nothing depends on, if it comes soon.
pub async fn optional<T>(read: impl Future<Output = Result<T>>) -> Option<T> {
    tokio::time::timeout(OPTIONAL_READ, read).await.ok()?.ok()
}

impl Ocean {
    pub(super) async fn snapshot(&self, place: &Place) -> Result<Snapshot> {
        self.snapshot_with(place, self.api.nodes(place)).await
    }

    pub(super) async fn snapshot_with(
        &self,
        place: &Place,
        nodes: impl Future<Output = Result<Vec<Listed<wire::Node>>>>,
    ) -> Result<Snapshot> {
        let api = &self.api;
        let (cluster, pools, nodes, rolls) =
            tokio::join!(api.cluster(place), api.groups(place), nodes, api.rolls(place));
        let mut cluster = cluster?;
        cluster.id = Some(place.cluster.as_str().into());
        let cluster = Cluster::listed(Item::Whole(cluster), &place.account, place.flavour);
        let cluster = cluster.ok_or_else(|| crate::http::Error::garbled("the cluster has no id"))?;
        let is_here = |pool: &Pool| pool.cluster.as_ref().is_none_or(|id| *id == place.cluster);
        let pools: Vec<_> =
            pools.map_err(not_gone)?.into_iter().filter_map(Pool::listed).filter(is_here).collect();
        let mut snapshot = Snapshot {
            nodes: share_out(nodes.map_err(not_gone)?, &pools, place),
            rolls: rolls.map_err(not_gone)?,
            cluster,
            pools,
            heartbeat: None,
            log: Vec::new(),
            timing: self.timing,
            taken_at: Timestamp::now(),
        };
        self.remember(&mut snapshot);
        Ok(snapshot)
    }

    /// Works out which node groups each roll takes, for those that name only nodes.
    fn remember(&self, snapshot: &mut Snapshot) {
        let place = snapshot.cluster.place.clone();
        let mut known = self.known();
        known.places.extend(snapshot.all_pools().map(|pool| (pool.id.clone(), place.clone())));
        let mut earlier = known.reach.remove(&place.cluster).unwrap_or_default();
        let mut reach = HashMap::new();
        for roll in
            snapshot.rolls.iter_mut().filter(|roll| roll.scope != Scope::Cluster && roll.groups.is_empty())
        {
            let mut groups = earlier.remove(&roll.id).unwrap_or_default();
            for (pool, nodes) in &snapshot.nodes {
                if !groups.contains(pool) && nodes.iter().any(|node| roll.nodes.contains_key(&node.id)) {
                    groups.push(pool.clone());
                }
            }
            roll.groups.clone_from(&groups);
            reach.insert(roll.id.clone(), groups);
        }
        if !reach.is_empty() {
            known.reach.insert(place.cluster, reach);
        }
    }

    pub(super) async fn add_extras(&self, snapshot: &mut Snapshot, extras: Extras) {
        if extras == Extras::None {
            return;
        }
        let place = &snapshot.cluster.place;
        let failed = snapshot
            .all_pools()
            .filter_map(|pool| snapshot.last_roll_of(&pool.id))
            .filter(|roll| roll.status == Status::Failed);
        let last_moved =
            failed.filter_map(|roll| roll.updated_at).max().or_else(|| snapshot.rolls.latest()?.updated_at);
        let log = async {
            if extras == Extras::All {
                optional(self.api.log(place, last_moved.unwrap_or(snapshot.taken_at))).await
            } else {
                None
            }
        };
        let (heartbeat, log) = tokio::join!(optional(self.api.heartbeat(place)), log);
        snapshot.heartbeat = heartbeat.flatten();
        snapshot.log = log.unwrap_or_default();
        snapshot.log.sort_by_key(|line| line.created_at);
    }
}

fn share_out(
    items: Vec<Listed<wire::Node>>,
    pools: &[Pool],
    place: &Place,
) -> HashMap<ResourceId, Vec<Node>> {
    let mut nodes: HashMap<_, _> = pools.iter().map(|pool| (pool.id.clone(), Vec::new())).collect();
    let mut unclaimed = Vec::new();
    for item in items {
        let facts = match item {
            Item::Whole(node) => node,
            Item::Odd(identity) => {
                wire::Node { instance_id: identity.and_then(|it| it.id), ..Default::default() }
            }
        };
        // AKS knows a node by its name.
        let id = facts
            .instance_id
            .as_ref()
            .or(facts.node_name.as_ref())
            .cloned()
            .unwrap_or_else(|| "(no id)".into());
        let pool = facts.launch_spec_id.as_ref().and_then(|id| nodes.get_mut(&ResourceId::new(id)));
        pool.unwrap_or(&mut unclaimed).push(Node { id, facts });
    }
    nodes.insert(place.cluster.clone(), unclaimed);
    nodes
}
