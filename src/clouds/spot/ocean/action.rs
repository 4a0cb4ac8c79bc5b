//! The actions that steps store in the journal, and the request that each one sends.
//!
//! An action has enough data to build its request from a fresh read, and to find its effect after a crash.
//! The serialised names are a stored format, and must not change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::model::{ClusterSnapshot, Image, Node};
use super::wire::{CreateRoll, RollTargets};
use crate::clouds::spot::api::request;
use crate::clouds::spot::flavour::Flavour;
use crate::clouds::spot::ids::{ClusterRef, RollId};
use crate::clouds::{ActionEffect, ActionScope};
use crate::fleet::{Percent, ResourceId};
use crate::http::{Error, ErrorKind, Request, Result};
use crate::plan::BatchSize;
use crate::text::Text;

/// The payload of a step: an action, and the cluster that it applies to.
#[derive(Serialize, Deserialize)]
pub struct ClusterAction {
    #[serde(rename = "place")]
    pub cluster: ClusterRef,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "do")]
pub enum Action {
    #[serde(rename = "stop")]
    StopRoll { roll: RollId },
    #[serde(rename = "repoint")]
    Repoint(Repoint),
    #[serde(rename = "start")]
    StartRoll(RollSpec),
    /// Waits for the roll that an earlier step started.
    #[serde(rename = "follow")]
    WaitForRoll(RollSpec),
}

/// Changes the image of a node group, or of a cluster's template.
#[derive(Serialize, Deserialize)]
pub struct Repoint {
    /// The id of a node group, or the cluster's id for its template.
    pub id: ResourceId,
    pub from: Image,
    pub to: Image,
}

/// A roll that a plan starts.
#[derive(Clone, Serialize, Deserialize)]
pub struct RollSpec {
    /// Spot has no idempotency key for creating a roll, so rolltop puts this one in the roll's comment.
    #[serde(rename = "mark")]
    pub idempotency_key: Text,
    pub comment: Text,
    /// The cluster's latest roll when the plan was made.
    #[serde(rename = "after")]
    pub previous_roll: Option<RollId>,
    pub selection: RollSelection,
    /// The image that each selected node group must have when the roll starts.
    pub images: BTreeMap<ResourceId, Text>,
    pub batch: BatchSize,
    pub min_healthy: Option<Percent>,
    pub respect_pdb: bool,
    /// Whether to wait if another roll starts first.
    pub queue: bool,
    /// How long the cluster lets one batch take.
    #[serde(rename = "allowance")]
    pub batch_timeout: Duration,
}

/// The nodes that a roll replaces.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RollSelection {
    Cluster,
    Groups(Vec<ResourceId>),
    /// The nodes of these node groups, except those that are known to be good. Listing the exceptions means
    /// that a node launched while the plan was on screen is replaced too.
    Nodes {
        of: Vec<ResourceId>,
        except: BTreeSet<Text>,
    },
    /// Only the nodes with these ids, which are in these node groups.
    Named {
        of: Vec<ResourceId>,
        ids: BTreeSet<Text>,
    },
}

/// Spot's reply to a write.
#[derive(Serialize, Deserialize)]
pub enum WriteReceipt {
    Accepted { at: Timestamp },
    Rejected(Text),
}

/// What this process knows about the writes that it is making. A receipt reaches only its own step, but the
/// step that waits for a roll needs to know how the step before it ended.
#[derive(Default)]
pub struct PendingWrites {
    /// The key is the roll's idempotency key.
    pub rolls: HashMap<Text, StartOutcome>,
    /// The settings of each node group or cluster just before its repoint.
    pub settings: HashMap<ResourceId, SettingHashes>,
}

/// A hash of each setting, by its dotted path. Keeping only hashes means that user data is never stored.
pub type SettingHashes = BTreeMap<String, u64>;

pub enum StartOutcome {
    /// Spot accepted the roll. Its reply may lack the id.
    Accepted(Option<RollId>),
    NothingToRoll,
}

pub fn stop_request(cluster: &ClusterRef, roll: &RollId) -> Result<Request> {
    let path = format!("{}/{roll}", cluster.rolls_path());
    if cluster.flavour == Flavour::Aks {
        request(Method::PUT, &cluster.account, &format!("{path}/stop"))
    } else {
        request(Method::PUT, &cluster.account, &path)?.json(&json!({ "roll": { "status": "STOPPED" } }))
    }
}

impl ClusterAction {
    pub fn scope(self) -> ActionScope {
        let cluster = self.cluster.id;
        match self.action {
            Action::Repoint(Repoint { id, .. }) => {
                ActionScope { resource: id.clone(), groups: vec![id], effect: ActionEffect::Changes }
            }
            Action::StartRoll(spec) => {
                let groups = match spec.selection {
                    RollSelection::Cluster => spec.images.into_keys().collect(),
                    RollSelection::Groups(of)
                    | RollSelection::Nodes { of, .. }
                    | RollSelection::Named { of, .. } => of,
                };
                ActionScope { resource: cluster, groups, effect: ActionEffect::Replaces { at_least: 0 } }
            }
            Action::StopRoll { .. } | Action::WaitForRoll(_) => {
                ActionScope::of(cluster, ActionEffect::Changes)
            }
        }
    }
}

impl Repoint {
    /// The body has only the changed key, because Spot rejects some of the fields that a read returns.
    pub fn request(&self, cluster: &ClusterRef) -> Result<Request> {
        let image_key = if cluster.flavour == Flavour::Gke { "sourceImage" } else { "imageId" };
        let field = |image: &Image| match image {
            Image::Inherited => None,
            Image::One(image) => Some((image_key, json!(image))),
            Image::PerArchitecture(images) => {
                Some(("images", images.iter().map(|id| json!({ "id": id })).collect()))
            }
        };
        // The two forms exclude each other, so `null` clears the old one unless the new one overwrites it.
        let cleared = field(&self.from).map(|(key, _)| (key, Value::Null));
        let fields = Value::from_iter(cleared.into_iter().chain(field(&self.to)));
        let body = if self.id == cluster.id {
            json!({ "cluster": { "compute": { "launchSpecification": fields } } })
        } else {
            json!({ "launchSpec": fields })
        };
        request(Method::PUT, &cluster.account, &cluster.path_of(&self.id))?.json(&body)
    }
}

impl RollSpec {
    /// Spot accepts only a percentage, and does not document what 0 means.
    pub fn batch_percent(&self, nodes: usize) -> Percent {
        let percent = match self.batch {
            BatchSize::Percent(percent) => percent.get(),
            BatchSize::Count(count) => {
                u8::try_from(u64::from(count.get()) * 100 / nodes.max(1) as u64).unwrap_or(100)
            }
        };
        Percent::new(percent.max(1))
    }

    /// Builds the request that creates the roll. `nodes` are the ids that the selection currently resolves
    /// to.
    pub fn request(&self, cluster: &ClusterRef, nodes: &[&Text]) -> Result<Request> {
        let flavour = cluster.flavour;
        let roll = CreateRoll {
            batch_size_percentage: self.batch_percent(nodes.len()),
            batch_min_healthy_percentage: self.min_healthy,
            comment: &self.comment,
            // This is always sent, because its default is false on AWS and GKE but true on AKS.
            respect_pdb: flavour.has_disruption_budgets().then_some(self.respect_pdb),
            targets: self.selection.targets(flavour, nodes)?,
        };
        let body = if flavour == Flavour::Aks { json!(roll) } else { json!({ "roll": roll }) };
        request(Method::POST, &cluster.account, &cluster.rolls_path())?.json(&body)
    }
}

impl RollSelection {
    pub fn is_named(&self) -> bool {
        matches!(self, Self::Named { .. })
    }

    pub fn node_group_ids(&self, snapshot: &ClusterSnapshot) -> Vec<ResourceId> {
        match self {
            Self::Cluster => snapshot.all_node_groups().map(|node_group| node_group.id.clone()).collect(),
            Self::Groups(of) | Self::Nodes { of, .. } | Self::Named { of, .. } => of.clone(),
        }
    }

    pub fn nodes_of<'a>(&self, snapshot: &'a ClusterSnapshot, node_group: &ResourceId) -> Vec<&'a Node> {
        let is_selected = |node: &&Node| match self {
            Self::Cluster | Self::Groups(_) => true,
            Self::Nodes { except, .. } => !except.contains(&node.id),
            Self::Named { ids, .. } => ids.contains(&node.id),
        };
        snapshot.nodes_of(node_group).iter().filter(is_selected).collect()
    }

    pub fn nodes<'a>(&self, snapshot: &'a ClusterSnapshot) -> Vec<&'a Node> {
        self.node_group_ids(snapshot).iter().flat_map(|id| self.nodes_of(snapshot, id)).collect()
    }

    pub fn node_ids<'a>(&self, snapshot: &'a ClusterSnapshot) -> Vec<&'a Text> {
        self.nodes(snapshot).into_iter().map(|node| &node.id).collect()
    }

    /// A roll without a list replaces the whole cluster, and an empty list might too. An empty list is an
    /// error.
    fn targets<'a>(&'a self, flavour: Flavour, nodes: &'a [&'a Text]) -> Result<Option<RollTargets<'a>>> {
        let targets = match self {
            Self::Cluster => return Ok(None),
            Self::Groups(ids) if !ids.is_empty() => match flavour {
                Flavour::Aws | Flavour::Ecs | Flavour::Gke => RollTargets::LaunchSpecIds(ids),
                Flavour::Aks => RollTargets::VngIds(ids),
            },
            Self::Nodes { .. } | Self::Named { .. } if !nodes.is_empty() => match flavour {
                Flavour::Aws | Flavour::Ecs => RollTargets::InstanceIds(nodes),
                Flavour::Gke => RollTargets::InstanceNames(nodes),
                Flavour::Aks => RollTargets::NodeNames(nodes),
            },
            Self::Groups(_) | Self::Nodes { .. } | Self::Named { .. } => {
                return Err(Error::new(ErrorKind::Rejected, "a roll must list something to replace"));
            }
        };
        Ok(Some(targets))
    }
}
