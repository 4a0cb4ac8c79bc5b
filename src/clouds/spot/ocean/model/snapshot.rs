//! One read of a whole cluster: its template, node groups, nodes and rolls.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{ClusterSettings, Image, NodeGroupSettings, NodeRollStatus, Roll, RollScope, RollStatus, Rolls};
use crate::clouds::spot::flavour::Flavour;
use crate::clouds::spot::ids::ClusterRef;
use crate::clouds::spot::ocean::capabilities;
use crate::clouds::spot::ocean::wire::{self, Listed};
use crate::fleet::{CloudName, Group, GroupKind, Resource, ResourceId, Tags, Target, Timing, elapsed};
use crate::http::lenient::Item;
use crate::text::Text;

/// A node that has not registered after this long is unhealthy, unless the cluster's grace period is longer.
const MIN_WARM_UP: Duration = Duration::from_mins(15);

/// The state of a cluster and all of its parts at one time.
pub struct ClusterSnapshot {
    pub cluster: Cluster,
    /// The virtual node groups, without the template.
    pub node_groups: Vec<NodeGroup>,
    /// The nodes of each node group. Those that belong to no listed node group are under the cluster's id.
    pub nodes: HashMap<ResourceId, Vec<Node>>,
    pub rolls: Rolls,
    /// The node groups that the active roll affects. This is empty if no roll is active.
    pub affected: AffectedGroups,
    pub heartbeat: Option<wire::Heartbeat>,
    /// The oldest line comes first.
    pub log: Vec<wire::LogLine>,
    pub timing: Timing,
    pub taken_at: Timestamp,
}

/// The configuration of a cluster.
pub struct Cluster {
    pub reference: ClusterRef,
    pub location: Text,
    /// The default node group. It has no id or name of its own, so it uses the cluster's.
    pub template: NodeGroup,
    pub settings: ClusterSettings,
}

/// The configuration of a virtual node group, or of the cluster's template.
pub struct NodeGroup {
    pub id: ResourceId,
    pub name: Text,
    pub cluster: Option<ResourceId>,
    /// This is `None` if the item was malformed.
    pub image: Option<Image>,
    pub settings: NodeGroupSettings,
    /// Its own, without those that it inherits.
    pub tags: Tags,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

pub struct Node {
    pub id: Text,
    pub wire: wire::Node,
}

/// A summary of the node groups that a roll covers.
#[derive(Default)]
pub struct AffectedGroups {
    pub names: Text,
    /// How long one batch may take.
    pub batch_timeout: Duration,
    pub newest_node_created_at: Option<Timestamp>,
}

impl Node {
    pub fn from_item(item: Listed<wire::Node>) -> Self {
        let wire = match item {
            Item::Valid(node) => node,
            Item::Invalid(identity) => {
                wire::Node { instance_id: identity.and_then(|identity| identity.id), ..Default::default() }
            }
        };
        // AKS identifies a node by its name.
        let id = wire.instance_id.as_ref().or(wire.node_name.as_ref());
        Self { id: id.cloned().unwrap_or_else(|| "(no id)".into()), wire }
    }
}

impl NodeGroup {
    /// Returns `None` if the item has no id.
    pub fn from_item(item: Listed<wire::LaunchSpec>) -> Option<Self> {
        match item {
            Item::Valid(spec) => {
                let image = Some(Image::of_launch_spec(&spec));
                let settings = NodeGroupSettings::of_launch_spec(&spec);
                let tags = spec.all_tags();
                let wire::LaunchSpec { id, name, ocean_id, created_at, updated_at, .. } = spec;
                let identity = wire::Identity { id, name, ocean_id, created_at };
                Some(Self { image, settings, tags, updated_at, ..Self::from_identity(identity)? })
            }
            Item::Invalid(identity) => Self::from_identity(identity?),
        }
    }

    fn from_identity(identity: wire::Identity) -> Option<Self> {
        let id = identity.id?;
        Some(Self {
            id: ResourceId::new(&id),
            name: identity.name.filter(|name| !name.is_empty()).unwrap_or(id),
            cluster: identity.ocean_id.map(|id| ResourceId::new(&id)),
            image: None,
            settings: NodeGroupSettings::default(),
            tags: Tags::default(),
            created_at: identity.created_at,
            updated_at: None,
        })
    }

    /// Returns when the configuration was last edited, if it ever was.
    pub fn edited_at(&self) -> Option<Timestamp> {
        self.updated_at.filter(|&at| self.created_at.is_none_or(|created_at| created_at < at))
    }

    pub fn inherits_image(&self) -> bool {
        self.image == Some(Image::Inherited)
    }
}

impl Cluster {
    /// Returns `None` if the item has no id.
    pub fn from_item(item: Listed<wire::Cluster>, account: &Text, flavour: Flavour) -> Option<Self> {
        let (cluster, template) = match item {
            Item::Valid(cluster) => {
                let (id, name, created_at) = (cluster.id.clone(), cluster.name.clone(), cluster.created_at);
                let template = NodeGroup {
                    image: Some(Image::of_template(&cluster)),
                    settings: NodeGroupSettings::of_template(&cluster),
                    tags: cluster.template().map_or_else(Tags::none, wire::LaunchSpec::all_tags),
                    updated_at: cluster.updated_at,
                    ..NodeGroup::from_identity(wire::Identity { id, name, ocean_id: None, created_at })?
                };
                (cluster, template)
            }
            Item::Invalid(identity) => (wire::Cluster::default(), NodeGroup::from_identity(identity?)?),
        };
        Some(Self {
            reference: ClusterRef { account: account.clone(), flavour, id: template.id.clone() },
            location: cluster.location(),
            template,
            settings: ClusterSettings::of(&cluster, flavour),
        })
    }

    pub fn id(&self) -> &ResourceId {
        &self.reference.id
    }

    pub fn name(&self) -> &Text {
        &self.template.name
    }

    pub fn flavour(&self) -> Flavour {
        self.reference.flavour
    }

    pub fn is_template(&self, node_group: &NodeGroup) -> bool {
        node_group.id == *self.id()
    }

    pub fn template_image(&self) -> &Image {
        self.template.image.as_ref().unwrap_or(&Image::Inherited)
    }

    /// Returns the image that the node group's new nodes use.
    pub fn target(&self, node_group: &NodeGroup) -> Option<Target> {
        node_group.image.as_ref()?.target(self.template_image())
    }

    /// Returns the reference of [`Self::target`], or empty text if there is no image.
    pub fn image_reference(&self, node_group: &NodeGroup) -> Text {
        self.target(node_group).map(|target| target.reference).unwrap_or_default()
    }

    /// Returns how long one batch may take in a roll of these node groups.
    pub fn batch_timeout<'a>(&self, node_groups: impl Iterator<Item = &'a NodeGroup>) -> Duration {
        let inherited = self.template.settings.draining_timeout;
        self.settings.batch_timeout(node_groups.map(|group| group.settings.draining_timeout.or(inherited)))
    }

    pub fn is_shut_down(&self, node_group: &NodeGroup, now: Timestamp) -> bool {
        [node_group, &self.template].iter().any(|group| group.settings.shutdown_hours.contains(now))
    }

    /// Returns a group that has only the node group's configuration, without nodes or rolls.
    pub fn base_group(&self, node_group: &NodeGroup) -> Group {
        let resource = |node_group: &NodeGroup| Resource {
            id: node_group.id.clone(),
            name: node_group.name.clone(),
            account: self.reference.account.clone(),
        };
        let (kind, parent) = if self.is_template(node_group) {
            (GroupKind::OceanCluster, None)
        } else {
            (GroupKind::OceanNodeGroup, Some(Box::new(resource(&self.template))))
        };
        let saved_at = if node_group.inherits_image() {
            node_group.updated_at.zip(self.template.updated_at).map(|(own, template)| own.max(template))
        } else {
            node_group.updated_at
        };
        Group {
            parent,
            unit: self.id().clone(),
            tags: self.template.tags.overridden_by(&node_group.tags),
            target: self.target(node_group),
            saved_at,
            ..Group::new(
                resource(node_group),
                CloudName::Spot,
                kind,
                capabilities(self.flavour()),
                &self.location,
            )
        }
    }
}

impl ClusterSnapshot {
    /// Returns the node groups, followed by the template.
    pub fn all_node_groups(&self) -> impl Iterator<Item = &NodeGroup> {
        self.node_groups.iter().chain([&self.cluster.template])
    }

    pub fn node_group(&self, id: &ResourceId) -> Option<&NodeGroup> {
        self.all_node_groups().find(|node_group| node_group.id == *id)
    }

    pub fn nodes_of(&self, node_group: &ResourceId) -> &[Node] {
        self.nodes.get(node_group).map_or(&[], Vec::as_slice)
    }

    pub fn all_nodes(&self) -> impl Iterator<Item = &Node> {
        self.all_node_groups().flat_map(|node_group| self.nodes_of(&node_group.id))
    }

    /// Returns the roll that decides the node group's phase. A roll of named nodes does so only until those
    /// nodes are replaced, so that it cannot hide the failure of an earlier roll.
    pub fn last_roll_of(&self, node_group: &ResourceId) -> Option<&Roll> {
        let has_work_left = |roll: &Roll| {
            let is_completed = roll.status == RollStatus::Completed;
            let is_left = |node: &Node| match roll.nodes.get(&node.id) {
                None | Some(NodeRollStatus::Replaced) => false,
                Some(NodeRollStatus::Unreported) => !is_completed,
                Some(_) => true,
            };
            roll.is_active()
                || roll.nodes.is_empty() && !is_completed
                || self.nodes_of(node_group).iter().any(is_left)
        };
        let mut rolls = self.rolls.newest_first();
        rolls.find(|roll| roll.covers(node_group) && (!roll.is_of_named_nodes || has_work_left(roll)))
    }

    /// Returns the last roll that was meant for the node group as a whole.
    pub fn last_full_roll_of(&self, node_group: &ResourceId) -> Option<&Roll> {
        self.rolls.newest_first().find(|roll| roll.covers(node_group) && !roll.is_of_named_nodes)
    }

    /// Whether the node group has fewer nodes than its minimum, outside its shutdown hours.
    pub fn is_below_minimum(&self, node_group: &NodeGroup) -> bool {
        let nodes = self.nodes_of(&node_group.id).len();
        node_group.settings.limits.minimum.is_some_and(|minimum| nodes < minimum as usize)
            && !self.cluster.is_shut_down(node_group, self.taken_at)
    }

    pub fn affected_by(&self, roll: &Roll) -> AffectedGroups {
        let covered = || self.all_node_groups().filter(|node_group| roll.covers(&node_group.id));
        let cluster = self.cluster.name();
        let names: Vec<_> =
            covered().filter(|group| !self.cluster.is_template(group)).map(|group| &group.name).collect();
        let nodes = covered().flat_map(|node_group| self.nodes_of(&node_group.id));
        AffectedGroups {
            names: match roll.scope {
                _ if names.is_empty() => cluster.clone(),
                RollScope::Cluster => format!("all of {cluster}: {}", Text::list(names, 50)).into(),
                RollScope::Groups | RollScope::Nodes => Text::list(names, 50),
            },
            batch_timeout: self.cluster.batch_timeout(covered()),
            newest_node_created_at: nodes.filter_map(|node| node.wire.created_at).max(),
        }
    }

    /// Whether a node that was created or requested at that time may still be starting.
    pub fn is_within_warm_up(&self, since: Timestamp) -> bool {
        elapsed(since, self.taken_at) < MIN_WARM_UP.max(self.cluster.settings.grace_period())
    }

    /// Describes the controller's status if it is not active. No roll makes progress without the controller.
    pub fn controller_problem(&self) -> Option<String> {
        let heartbeat = self.heartbeat.as_ref()?;
        let status = heartbeat.status.as_ref().filter(|status| !status.eq_ignore_ascii_case("ACTIVE"))?;
        let last = heartbeat.last_heartbeat.map(|at| format!(" It last reported at {}.", format_time(at)));
        Some(format!("The Ocean controller is {status}.{}", last.unwrap_or_default()))
    }
}

pub fn format_time(at: Timestamp) -> impl std::fmt::Display {
    at.strftime("%Y-%m-%d %H:%M UTC")
}
