//! The JSON of Ocean's API. Each type reads all four flavours. None has a field for user data, so it is never
//! kept.
//!
//! A field that is only displayed is parsed leniently, but a field that a write depends on is not. An item
//! with a malformed image or target list is invalid, so that it cannot be mistaken for "inherited" or "the
//! whole cluster".

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clouds::shared::tags;
use crate::fleet::{Percent, ResourceId, Tags};
use crate::http::lenient::{Item, or_default};
use crate::text::Text;

/// An item of a list, or only its identity if the rest is malformed.
pub type Listed<T> = Item<T, Identity>;

/// The fields that identify a malformed item.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    #[serde(alias = "rollId", alias = "instanceId", alias = "instanceName", deserialize_with = "or_default")]
    pub id: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub name: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub ocean_id: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    /// The specification wraps GKE and ECS clusters in this field, but the SDKs do not.
    cluster: Option<Box<Self>>,
    pub id: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub name: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    region: Option<Text>,
    #[serde(alias = "aks", deserialize_with = "or_default")]
    gke: ManagedCluster,
    compute: Option<Compute>,
    virtual_node_group_template: Option<LaunchSpec>,
    #[serde(deserialize_with = "or_default")]
    pub strategy: Strategy,
    #[serde(deserialize_with = "or_default")]
    pub scheduling: Scheduling,
    #[serde(deserialize_with = "or_default")]
    pub capacity: Capacity,
    #[serde(deserialize_with = "or_default")]
    pub auto_scaler: AutoScaler,
    /// GKE only.
    #[serde(deserialize_with = "or_default")]
    pub auto_update: AutoUpdate,
    /// AKS only.
    #[serde(deserialize_with = "or_default")]
    pub health: HealthChecks,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub updated_at: Option<Timestamp>,
}

impl Cluster {
    pub fn unwrapped(mut self) -> Self {
        self.cluster.take().map_or(self, |inner| *inner)
    }

    pub fn location(&self) -> Text {
        self.region.as_ref().or(self.gke.region.as_ref()).cloned().unwrap_or_default()
    }

    /// Returns the resource group of an AKS cluster's scale sets.
    pub fn node_resource_group(&self) -> Option<&Text> {
        self.gke.infrastructure_resource_group_name.as_ref()
    }

    pub fn template(&self) -> Option<&LaunchSpec> {
        let launch = self.compute.as_ref().and_then(|compute| compute.launch_specification.as_ref());
        launch.or(self.virtual_node_group_template.as_ref())
    }

    pub fn optimize_images(&self) -> Option<&OptimizeImages> {
        self.compute.as_ref()?.optimize_images.as_ref()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManagedCluster {
    #[serde(alias = "masterLocation")]
    region: Option<Text>,
    #[serde(default, deserialize_with = "or_default")]
    infrastructure_resource_group_name: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compute {
    launch_specification: Option<LaunchSpec>,
    #[serde(default, deserialize_with = "or_default")]
    optimize_images: Option<OptimizeImages>,
}

/// ECS only.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OptimizeImages {
    pub should_optimize_ecs_ami: Option<bool>,
    pub perform_at: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AutoUpdate {
    pub is_enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AutoScaler {
    pub is_enabled: Option<bool>,
    #[serde(deserialize_with = "or_default")]
    pub resource_limits: ResourceLimits,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceLimits {
    /// The specification spells this `maxVcpu` on GKE.
    #[serde(alias = "maxVcpu")]
    pub max_v_cpu: Option<u32>,
    pub max_memory_gib: Option<u32>,
}

#[derive(Default, Deserialize)]
pub struct Capacity {
    pub minimum: Option<u32>,
    pub maximum: Option<u32>,
    pub target: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeLimits {
    #[serde(alias = "minCount")]
    pub min_instance_count: Option<u32>,
    #[serde(alias = "maxCount")]
    pub max_instance_count: Option<u32>,
}

/// Times are in seconds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthChecks {
    pub grace_period: Option<u32>,
    pub should_replace_unhealthy_instances: Option<bool>,
    pub health_check_unhealthy_duration_before_replacement: Option<u32>,
}

/// Times are in seconds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Strategy {
    pub grace_period: Option<u32>,
    pub draining_timeout: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    #[serde(deserialize_with = "or_default")]
    pub tasks: Vec<ScheduledTask>,
    #[serde(deserialize_with = "or_default")]
    pub shutdown_hours: ShutdownHours,
    #[serde(deserialize_with = "or_default")]
    pub optimization_windows: OptimizationWindows,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledTask {
    pub is_enabled: Option<bool>,
    pub task_type: Option<Text>,
    pub cron_expression: Option<Text>,
    #[serde(default, deserialize_with = "or_default")]
    pub parameters: TaskParameters,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskParameters {
    pub apply_roll: Option<bool>,
    #[serde(deserialize_with = "or_default")]
    pub ami_auto_update: AmiAutoUpdate,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AmiAutoUpdate {
    pub apply_roll: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ShutdownHours {
    pub is_enabled: Option<bool>,
    pub time_windows: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OptimizationWindows {
    pub is_enabled: Option<bool>,
    pub windows: Vec<OptimizationWindow>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OptimizationWindow {
    pub effects: Vec<Text>,
}

/// A virtual node group, or a cluster's template.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaunchSpec {
    pub id: Option<Text>,
    pub ocean_id: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub name: Option<Text>,
    image_id: Option<Text>,
    images: Option<Vec<ImageEntry>>,
    source_image: Option<Text>,
    node_pool_properties: Option<NodePoolProperties>,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    tags: Tags,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    labels: Tags,
    #[serde(deserialize_with = "or_default")]
    pub strategy: Strategy,
    #[serde(alias = "nodeCountLimits", deserialize_with = "or_default")]
    pub resource_limits: NodeLimits,
    #[serde(deserialize_with = "or_default")]
    pub scheduling: Scheduling,
    #[serde(deserialize_with = "or_default")]
    pub restrict_scale_down: Option<bool>,
    #[serde(deserialize_with = "or_default")]
    pub use_as_template_only: Option<bool>,
    /// The time in seconds.
    #[serde(deserialize_with = "or_default")]
    pub health_check_unhealthy_duration_before_replacement: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub updated_at: Option<Timestamp>,
}

impl LaunchSpec {
    pub fn all_tags(&self) -> Tags {
        self.labels.overridden_by(&self.tags)
    }

    /// Returns the ids in `images`, the form that has one image for each architecture.
    pub fn image_list(&self) -> impl Iterator<Item = &Text> {
        self.images.iter().flatten().map(|image| &image.id)
    }

    /// Returns the one image. AKS has no image, so this is its Kubernetes version there.
    pub fn single_image(&self) -> Option<&Text> {
        let version = self.node_pool_properties.as_ref().and_then(|pool| pool.kubernetes_version.as_ref());
        self.image_id.as_ref().or(self.source_image.as_ref()).or(version).filter(|image| !image.is_empty())
    }
}

#[derive(Deserialize)]
struct ImageEntry {
    id: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodePoolProperties {
    kubernetes_version: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    #[serde(alias = "instanceName")]
    pub instance_id: Option<Text>,
    pub node_name: Option<Text>,
    #[serde(alias = "virtualNodeGroupId")]
    pub launch_spec_id: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub availability_zone: Option<Text>,
    /// AKS only.
    #[serde(deserialize_with = "or_default")]
    pub ip_address: Option<IpAddr>,
    #[serde(deserialize_with = "or_default")]
    pub public_ip: Option<IpAddr>,
    #[serde(deserialize_with = "or_default")]
    pub registration_status: Option<Registration>,
    /// AKS only.
    #[serde(deserialize_with = "or_default")]
    pub node_status: Option<Readiness>,
    #[serde(deserialize_with = "or_default")]
    pub allocatable_milli_cpu: Option<f64>,
    /// ECS only.
    #[serde(deserialize_with = "or_default")]
    pub registered_cpu_unit: Option<f64>,
    #[serde(alias = "registeredMemoryInMiB", deserialize_with = "or_default")]
    pub allocatable_memory_in_mi_b: Option<f64>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
}

impl Node {
    pub fn has_unrecognised_status(&self) -> bool {
        self.registration_status == Some(Registration::Unrecognised)
            || self.node_status == Some(Readiness::Unrecognised)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Registration {
    Registered,
    #[serde(alias = "Unregistered")]
    Registering,
    Failed,
    Unknown,
    #[serde(other)]
    Unrecognised,
}

/// Kubernetes' `Ready` condition.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Readiness {
    True,
    False,
    Unknown,
    #[serde(other)]
    Unrecognised,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Roll {
    pub id: Option<Text>,
    /// GKE uses this name in every reply except the list.
    pub roll_id: Option<Text>,
    pub status: Option<Text>,
    pub scope: Option<Text>,
    pub comment: Option<Text>,
    /// AKS only: `manual` or `scheduled`.
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub trigger: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub respect_pdb: Option<bool>,
    #[serde(deserialize_with = "or_default")]
    pub batch_min_healthy_percentage: Option<u32>,
    #[serde(alias = "vngIds")]
    pub launch_spec_ids: Option<Vec<Text>>,
    #[serde(alias = "instanceNames", alias = "nodeNames")]
    pub instance_ids: Option<Vec<Text>>,
    pub progress: Option<RollProgress>,
    #[serde(deserialize_with = "or_default")]
    pub current_batch: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub batch_number: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub num_of_batches: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub updated_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RollProgress {
    #[serde(alias = "progressPercentage", deserialize_with = "or_default")]
    pub value: Option<f64>,
    pub detailed_status: Option<DetailedStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DetailedStatus {
    #[serde(alias = "rollNodes")]
    pub old_instances: Option<Vec<RollNode>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollNode {
    #[serde(alias = "instanceName")]
    pub instance_id: Option<Text>,
    pub node_name: Option<Text>,
    pub status: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    pub status: Option<Text>,
    #[serde(default, deserialize_with = "or_default")]
    pub last_heartbeat: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogLine {
    pub message: Option<Text>,
    pub severity: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
}

impl LogLine {
    pub fn is_error(&self) -> bool {
        matches!(self.severity.as_deref(), Some("WARN" | "ERROR"))
    }
}

/// The body of the request that creates a roll.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateRoll<'a> {
    pub batch_size_percentage: Percent,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_min_healthy_percentage: Option<Percent>,
    pub comment: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub respect_pdb: Option<bool>,
    /// Without targets, the roll replaces the whole cluster.
    #[serde(flatten)]
    pub targets: Option<RollTargets<'a>>,
}

/// The node groups or nodes of a new roll. The key depends on the flavour.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RollTargets<'a> {
    LaunchSpecIds(&'a [ResourceId]),
    VngIds(&'a [ResourceId]),
    InstanceIds(&'a [&'a Text]),
    InstanceNames(&'a [&'a Text]),
    NodeNames(&'a [&'a Text]),
}
