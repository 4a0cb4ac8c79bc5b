//! Interprets the state and settings of a cluster and its pools.

pub mod group;

use std::time::Instant;

use super::CAPABILITIES;
use super::wire::{AgentPool, AutoUpgrade, Cluster};
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::wire::ApiError;
use crate::fleet::{CloudName, Group, GroupKind, Owner, ReadDepth, Tags, Target};
use crate::text::Text;

const VM_POOL_TYPE: &str = "VirtualMachines";

/// What a cluster's own state means for its pools.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClusterState {
    /// The cluster is running, or reports no state.
    Normal,
    /// An operation is running on the cluster, so AKS refuses to start one on a pool.
    Busy(Text),
    Stopped,
    Failed,
    Unknown(Text),
}

impl ClusterState {
    pub fn label(&self) -> Option<Text> {
        match self {
            Self::Normal => None,
            Self::Stopped => Some("stopped".into()),
            Self::Failed => Some("failed".into()),
            Self::Busy(state) | Self::Unknown(state) => Some(state.to_lowercase().into()),
        }
    }
}

impl Cluster {
    pub fn state(&self) -> ClusterState {
        let properties = &self.properties;
        match (properties.provisioning_state.as_deref(), properties.power_state.code.as_deref()) {
            (Some("Failed"), _) => ClusterState::Failed,
            (
                Some(
                    state @ ("Creating" | "Updating" | "Upgrading" | "Scaling" | "Starting" | "Stopping"
                    | "Canceling" | "Deleting"),
                ),
                _,
            ) => ClusterState::Busy(Text::new(state)),
            (_, Some("Stopped")) => ClusterState::Stopped,
            // An aborted operation leaves the control plane running, and shows on the pools that it reached.
            (None | Some("Succeeded" | "Canceled"), None | Some("Running")) => ClusterState::Normal,
            (None | Some("Succeeded" | "Canceled"), Some(state)) | (Some(state), _) => {
                ClusterState::Unknown(Text::new(state))
            }
        }
    }

    pub fn has_vm_pools(&self) -> bool {
        self.properties.agent_pool_profiles.iter().any(|pool| pool.kind.as_deref() == Some(VM_POOL_TYPE))
    }
}

/// What a pool needs from its cluster, and the scale set that contains its nodes.
#[derive(Clone)]
pub struct ClusterInfo {
    pub location: Text,
    pub tags: Tags,
    pub set: Option<ArmId>,
    /// The channels through which AKS starts upgrades by itself.
    pub auto_upgrade: Option<Text>,
    pub cluster_state: ClusterState,
    pub read_at: Instant,
}

impl ClusterInfo {
    pub fn new(cluster: &Cluster, set: Option<ArmId>) -> Self {
        let AutoUpgrade { kubernetes, node_os } = &cluster.properties.auto_upgrade_profile;
        let is_on = |channel: &&String| !["none", "unmanaged"].contains(&channel.to_lowercase().as_str());
        let channels = Text::list([kubernetes, node_os].into_iter().flatten().filter(is_on), 2);
        Self {
            location: cluster.location.as_deref().unwrap_or("?").into(),
            tags: cluster.tags.clone(),
            set,
            auto_upgrade: (!channels.is_empty()).then_some(channels),
            cluster_state: cluster.state(),
            read_at: Instant::now(),
        }
    }

    /// Stands in for a cluster that could not be read.
    pub fn unknown() -> Self {
        Self {
            location: "?".into(),
            tags: Tags::default(),
            set: None,
            auto_upgrade: None,
            cluster_state: ClusterState::Normal,
            read_at: Instant::now(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolState {
    Idle,
    Upgrading,
    /// The pool is scaling, starting, stopping or the like. That is not a rollout, but it blocks one.
    Busy,
    Canceled,
    Failed,
    Unknown,
}

impl AgentPool {
    pub fn state(&self) -> PoolState {
        match self.properties.provisioning_state.as_str() {
            "Succeeded" => PoolState::Idle,
            "Upgrading" | "UpgradingNodeImageVersion" | "Updating" | "Canceling" => PoolState::Upgrading,
            "Creating" | "Scaling" | "Starting" | "Stopping" | "Deleting" => PoolState::Busy,
            "Canceled" => PoolState::Canceled,
            "Failed" => PoolState::Failed,
            _ => PoolState::Unknown,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.properties.power_state.code.as_deref() == Some("Stopped")
    }

    pub fn is_of_plain_vms(&self) -> bool {
        self.properties.kind.as_deref() == Some(VM_POOL_TYPE)
    }

    /// How many nodes a pool of plain VMs has now.
    pub fn vm_count(&self) -> Option<u32> {
        let sizes = self.properties.virtual_machine_nodes_status.as_ref()?;
        Some(sizes.iter().map(|size| size.count).fold(0, u32::saturating_add))
    }

    pub fn is_spot(&self) -> bool {
        self.properties
            .scale_set_priority
            .as_ref()
            .is_some_and(|priority| priority.eq_ignore_ascii_case("Spot"))
    }

    /// Whether an upgrade goes on past a node that it cannot drain.
    pub fn skips_undrainable_nodes(&self) -> bool {
        self.properties.upgrade_settings.undrainable_node_behavior.as_deref() == Some("Cordon")
    }

    /// Whether `version` differs from the pool's Kubernetes version, which may omit the patch number.
    pub fn is_other_kubernetes(&self, version: &str) -> bool {
        let is_same = |wanted: &String| {
            version.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        !self.properties.orchestrator_version.as_ref().is_none_or(is_same)
    }

    pub fn error(&self) -> Option<&ApiError> {
        self.properties.status.provisioning_error.as_ref()
    }

    /// How many surge nodes an upgrade adds, and how many nodes it takes down without a replacement.
    pub fn surge_and_unavailable(&self) -> (u32, u32) {
        let settings = &self.properties.upgrade_settings;
        let nodes = |setting: &str| match setting.trim().strip_suffix('%') {
            Some(percent) => Some(self.properties.count?.saturating_mul(percent.parse().ok()?).div_ceil(100)),
            None => setting.trim().parse().ok(),
        };
        let surge = nodes(settings.max_surge.as_deref().unwrap_or("10%")).unwrap_or(1);
        let unavailable = settings.max_unavailable.as_deref().and_then(nodes).unwrap_or(0);
        // AKS adds no node to a Spot pool.
        if self.is_spot() { (0, unavailable.max(1)) } else { (surge, unavailable) }
    }

    /// The group as far as the list of pools shows it, without nodes.
    pub fn listed_group(&self, id: &ArmId, cluster: &ClusterInfo) -> Group {
        let mut group = Group::new(
            id.resource(),
            CloudName::Azure,
            GroupKind::NodePool,
            &CAPABILITIES,
            &cluster.location,
        );
        group.parent = id.cluster().as_ref().map(ArmId::resource).map(Box::new);
        group.owner = Some(Owner::Aks);
        group.tags =
            cluster.tags.overridden_by(&self.properties.node_labels).overridden_by(&self.properties.tags);
        group.desired = self.properties.count;
        group.target = self.properties.node_image_version.as_deref().map(node_image);
        group.depth =
            if self.state() == PoolState::Idle { ReadDepth::Named } else { ReadDepth::LikelyActive };
        group
    }

    /// A value that changes as soon as AKS starts an upgrade, and stays changed afterwards. It is journalled.
    pub fn fingerprint(&self) -> Text {
        format!(
            "{} on {}",
            self.properties.provisioning_state,
            self.properties.node_image_version.as_deref().unwrap_or("?")
        )
        .into()
    }
}

/// `AKSUbuntu-2204gen2containerd-202601.05.0`, labelled by its date.
pub fn node_image(name: &str) -> Target {
    Target::new(name, name.rsplit('-').next().unwrap_or(name))
}

/// The key that links a scale set to its pool: the cluster's node resource group and the pool's name.
pub fn pool_key(resource_group: &str, pool: &str) -> (String, String) {
    (resource_group.to_lowercase(), pool.to_lowercase())
}

/// Whether `reference` is the full name or the version of this node image.
pub fn is_target(target: &Target, reference: &str) -> bool {
    [&target.reference, &target.label].iter().any(|name| name.eq_ignore_ascii_case(reference.trim()))
}
