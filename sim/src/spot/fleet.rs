//! The `[spot]` section of a scenario.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::flavour::Flavour;
use super::settings::Shutdown;
use crate::clock::Span;

pub const DEFAULT_ACCOUNT: &str = "act-12345678";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub source: String,
    pub token: TokenRole,
    /// Requests a minute, for each route and method.
    pub rate_limit: u32,
    /// Nodes that boot one of these never register.
    pub bad_images: Vec<String>,
    #[serde(rename = "cluster")]
    pub clusters: Vec<ClusterSpec>,
    pub generate: Option<Generate>,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            source: "ocean".to_owned(),
            token: TokenRole::Admin,
            // Invented: the vendor publishes no numbers.
            rate_limit: 600,
            bad_images: Vec::new(),
            clusters: Vec::new(),
            generate: None,
        }
    }
}

/// What the caller's token may do.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenRole {
    Admin,
    /// The token may do everything except list the organisation's accounts.
    Member,
    Viewer,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSpec {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    pub id: Option<String>,
    pub flavour: Flavour,
    pub account: String,
    pub region: Option<String>,
    /// The template's image, which node groups without their own inherit.
    pub image: Option<String>,
    /// Nodes launched from the template itself, outside any node group.
    pub nodes: u32,
    pub batch_time: Span,
    /// How long ago the controller last reported, if it has stopped.
    pub controller_silent: Option<Span>,
    /// The cloud's code and message with which it refuses every launch.
    pub launch_error: Option<String>,
    /// A stopped roll finishes its batch, and blocks other rolls until then.
    pub slow_stop: bool,
    pub grace_period: Option<Span>,
    pub draining_timeout: Option<Span>,
    pub min_nodes: Option<u32>,
    pub max_nodes: Option<u32>,
    /// `autoScaler.resourceLimits`. Every node has 4 vCPUs and 16 GiB.
    pub max_vcpus: Option<u32>,
    pub max_memory_gib: Option<u32>,
    pub shutdown_hours: Option<Shutdown>,
    /// GKE's `autoUpdate`, or ECS's `optimizeImages`.
    pub auto_update: Option<bool>,
    /// The `taskType` of each scheduled task.
    pub tasks: Vec<String>,
    /// AKS only: new nodes register, and then stop reporting.
    pub new_nodes_go_silent: bool,
    #[serde(alias = "group")]
    pub groups: Vec<GroupSpec>,
    #[serde(alias = "roll")]
    pub rolls: Vec<RollSpec>,
}

impl Default for ClusterSpec {
    fn default() -> Self {
        Self {
            name: "main".to_owned(),
            tags: BTreeMap::new(),
            id: None,
            flavour: Flavour::default(),
            account: DEFAULT_ACCOUNT.to_owned(),
            region: None,
            image: None,
            nodes: 0,
            batch_time: Span::seconds(30),
            controller_silent: None,
            launch_error: None,
            slow_stop: false,
            grace_period: None,
            draining_timeout: None,
            min_nodes: None,
            max_nodes: None,
            max_vcpus: None,
            max_memory_gib: None,
            shutdown_hours: None,
            auto_update: None,
            tasks: Vec::new(),
            new_nodes_go_silent: false,
            groups: Vec::new(),
            rolls: Vec::new(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    pub id: Option<String>,
    pub nodes: u32,
    pub image: Option<String>,
    /// One image for each architecture.
    pub images: Vec<String>,
    /// The image before the last change, which the nodes older than that change run.
    pub was: Option<String>,
    /// How long ago the group was last edited.
    pub changed: Option<Span>,
    /// Nodes that failed to register.
    pub unhealthy: u32,
    /// AKS only: nodes that registered, and have stopped reporting.
    pub silent: u32,
    /// Nodes whose drain would break a pod disruption budget.
    pub budgeted: u32,
    pub user_data: Option<String>,
    /// Updates are answered with 200 and not stored.
    pub drops_writes: bool,
    pub draining_timeout: Option<Span>,
    pub min_nodes: Option<u32>,
    pub max_nodes: Option<u32>,
    pub shutdown_hours: Option<Shutdown>,
    pub restrict_scale_down: Option<bool>,
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            name: "workers".to_owned(),
            tags: BTreeMap::new(),
            id: None,
            nodes: 4,
            image: None,
            images: Vec::new(),
            was: None,
            changed: None,
            unhealthy: 0,
            silent: 0,
            budgeted: 0,
            user_data: None,
            drops_writes: false,
            draining_timeout: None,
            min_nodes: None,
            max_nodes: None,
            shutdown_hours: None,
            restrict_scale_down: None,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RollSpec {
    /// The names of the node groups. An empty list means the whole cluster.
    pub groups: Vec<String>,
    /// How long ago it began.
    pub began: Span,
    /// How long from now it will begin.
    pub begins: Span,
    /// The batch size in percent.
    pub batch: Option<u32>,
    pub batch_time: Option<Span>,
    /// It does this many batches, then stays in progress without moving.
    pub hangs_after: Option<u32>,
    /// Somebody stops it this long after it began.
    pub stopped_after: Option<Span>,
    pub respect_pdb: Option<bool>,
    pub comment: Option<String>,
}

/// A large fleet, described by its size.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generate {
    pub groups: u32,
    pub groups_per_cluster: u32,
    /// The number of nodes in each node group.
    pub nodes: u32,
    pub accounts: u32,
    /// The number of node groups that are rolling, at most one in each cluster.
    pub rolling: u32,
    pub batch_time: Span,
}

impl Default for Generate {
    fn default() -> Self {
        Self {
            groups: 100,
            groups_per_cluster: 10,
            nodes: 50,
            accounts: 1,
            rolling: 0,
            batch_time: Span::seconds(120),
        }
    }
}

impl Generate {
    pub fn clusters(&self) -> impl Iterator<Item = ClusterSpec> {
        let width = self.groups_per_cluster.max(1);
        (0..self.groups.div_ceil(width)).map(move |number| {
            let first = number * width;
            let group = |index| GroupSpec {
                name: format!("pool-{index:05}"),
                nodes: self.nodes,
                ..GroupSpec::default()
            };
            let roll = || RollSpec { groups: vec![group(first).name], batch: Some(2), ..RollSpec::default() };
            ClusterSpec {
                name: format!("ocean-{number:04}"),
                account: format!("act-{:08}", 1 + number % self.accounts.max(1)),
                batch_time: self.batch_time,
                groups: (first..self.groups.min(first.saturating_add(width))).map(group).collect(),
                rolls: if number < self.rolling { vec![roll()] } else { Vec::new() },
                ..ClusterSpec::default()
            }
        })
    }
}
