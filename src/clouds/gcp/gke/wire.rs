//! GKE's JSON for clusters, node pools and operations.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::clouds::gcp::ids::Scope;
use crate::clouds::gcp::wire::Named;
use crate::clouds::shared::tags;
use crate::fleet::Tags;
use crate::http::lenient::{or_default, salvaged};

/// Parses a duration such as `3600s` or `0.5s`.
fn duration<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Duration>, D::Error> {
    let text: String = or_default(field)?;
    Ok(text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Clusters {
    pub missing_zones: Option<Vec<String>>,
    #[serde(default, deserialize_with = "salvaged::<_, _, Named>")]
    pub clusters: Vec<Cluster>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub name: String,
    pub location: Option<String>,
    pub zone: Option<String>,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub resource_labels: Tags,
    /// This is absent for some Autopilot clusters.
    #[serde(default, deserialize_with = "salvaged::<_, _, Named>")]
    pub node_pools: Vec<NodePool>,
}

/// The fields of a cluster that give the addresses of its API server.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterEndpoints {
    endpoint: Option<String>,
    control_plane_endpoints_config: ControlPlaneEndpoints,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ControlPlaneEndpoints {
    ip_endpoints_config: IpEndpoints,
    dns_endpoint_config: DnsEndpoint,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IpEndpoints {
    public_endpoint: Option<String>,
    private_endpoint: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DnsEndpoint {
    endpoint: Option<String>,
}

impl ClusterEndpoints {
    pub fn hosts(self) -> Vec<String> {
        let ControlPlaneEndpoints { ip_endpoints_config: ip, dns_endpoint_config: dns } =
            self.control_plane_endpoints_config;
        [self.endpoint, ip.public_endpoint, ip.private_endpoint, dns.endpoint].into_iter().flatten().collect()
    }
}

impl From<Named> for Cluster {
    fn from(Named { name }: Named) -> Self {
        Self { name, ..Self::default() }
    }
}

impl From<Named> for NodePool {
    fn from(Named { name }: Named) -> Self {
        Self { name, ..Self::default() }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodePool {
    pub name: String,
    pub version: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub config: Option<NodeConfig>,
    pub status: Option<PoolStatus>,
    pub status_message: Option<String>,
    pub conditions: Option<Vec<Condition>>,
    pub management: Option<Management>,
    pub autoscaling: Option<Autoscaling>,
    pub node_drain_config: Option<DrainConfig>,
    pub instance_group_urls: Option<Vec<String>>,
    pub upgrade_settings: Option<UpgradeSettings>,
    pub update_info: Option<UpdateInfo>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeConfig {
    /// The labels of its Kubernetes nodes.
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    labels: Tags,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    resource_labels: Tags,
}

impl NodePool {
    /// Its own labels, without its cluster's.
    pub fn labels(&self) -> Tags {
        self.config
            .as_ref()
            .map_or_else(Tags::default, |config| config.labels.overridden_by(&config.resource_labels))
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PoolStatus {
    Running,
    RunningWithError,
    Error,
    #[serde(alias = "PROVISIONING")]
    Reconciling,
    Stopping,
    #[serde(other)]
    Unrecognised,
}

#[derive(Clone, Deserialize)]
pub struct Condition {
    #[serde(default, deserialize_with = "or_default")]
    pub code: String,
    pub message: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Management {
    pub auto_upgrade: Option<bool>,
    pub auto_repair: Option<bool>,
    pub upgrade_options: Option<UpgradeOptions>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeOptions {
    pub auto_upgrade_start_time: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Autoscaling {
    pub enabled: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainConfig {
    #[serde(deserialize_with = "duration")]
    pub grace_termination_duration: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub pdb_timeout_duration: Option<Duration>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeSettings {
    pub strategy: Option<String>,
    pub max_surge: Option<u32>,
    pub max_unavailable: Option<u32>,
    pub blue_green_settings: Option<BlueGreenSettings>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BlueGreenSettings {
    #[serde(deserialize_with = "duration")]
    pub node_pool_soak_duration: Option<Duration>,
    pub standard_rollout_policy: Option<StandardPolicy>,
    pub autoscaled_rollout_policy: Option<AutoscaledPolicy>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StandardPolicy {
    #[serde(default, deserialize_with = "duration")]
    pub batch_soak_duration: Option<Duration>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AutoscaledPolicy {
    #[serde(default, deserialize_with = "duration")]
    pub wait_for_drain_duration: Option<Duration>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateInfo {
    pub blue_green_info: Option<BlueGreen>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BlueGreen {
    pub phase: Option<BlueGreenPhase>,
    pub blue_instance_group_urls: Option<Vec<String>>,
    pub green_instance_group_urls: Option<Vec<String>>,
    #[serde(default, deserialize_with = "or_default")]
    pub blue_pool_deletion_start_time: Option<Timestamp>,
}

/// The phases of a blue-green upgrade, in order.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "kebab-case")]
pub enum BlueGreenPhase {
    UpdateStarted,
    CreatingGreenPool,
    CordoningBluePool,
    DrainingBluePool,
    NodePoolSoaking,
    DeletingBluePool,
    RollbackStarted,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Deserialize)]
pub struct OperationError {
    #[serde(default, deserialize_with = "or_default")]
    pub code: i32,
    pub message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operations {
    #[serde(rename = "operations", default, deserialize_with = "salvaged::<_, _, MalformedOperation>")]
    pub items: Vec<Operation>,
    pub missing_zones: Option<Vec<String>>,
}

impl Operations {
    /// Whether operations in this zone or region may be missing from the list.
    pub fn may_omit(&self, location: &str) -> bool {
        let is_there =
            |zone: &String| zone == location || Scope::Zone(zone.clone()).region().location() == location;
        self.missing_zones.iter().flatten().any(is_there)
    }
}

/// The readable parts of a malformed operation. They make its pool's state unknown rather than idle.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MalformedOperation {
    #[serde(deserialize_with = "or_default")]
    name: String,
    #[serde(deserialize_with = "or_default")]
    operation_type: Option<String>,
    #[serde(deserialize_with = "or_default")]
    target_link: Option<String>,
    #[serde(deserialize_with = "or_default")]
    start_time: Option<Timestamp>,
}

impl From<MalformedOperation> for Operation {
    fn from(
        MalformedOperation { name, operation_type, target_link, start_time }: MalformedOperation,
    ) -> Self {
        Self { name, operation_type, target_link, start_time, ..Self::default() }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub name: String,
    pub operation_type: Option<String>,
    pub status: Option<OperationStatus>,
    pub target_link: Option<String>,
    pub detail: Option<String>,
    pub status_message: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub start_time: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub end_time: Option<Timestamp>,
    pub progress: Option<Progress>,
    pub error: Option<OperationError>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OperationStatus {
    #[serde(alias = "PENDING")]
    Running,
    Aborting,
    Done,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Deserialize)]
pub struct Progress {
    metrics: Option<Vec<Metric>>,
    stages: Option<Vec<Progress>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    name: Option<String>,
    /// Google encodes 64-bit integers as strings.
    #[serde(default, deserialize_with = "or_default")]
    int_value: String,
}

impl Progress {
    pub fn metric(&self, name: &str) -> Option<u32> {
        let own = self.metrics.iter().flatten().find(|metric| metric.name.as_deref() == Some(name));
        let in_stage = || self.stages.iter().flatten().rev().find_map(|stage| stage.metric(name));
        own.and_then(|metric| metric.int_value.parse().ok()).or_else(in_stage)
    }
}

impl NodePool {
    pub fn blue_green(&self) -> Option<&BlueGreen> {
        self.update_info.as_ref()?.blue_green_info.as_ref()
    }

    pub fn phase(&self) -> Option<BlueGreenPhase> {
        self.blue_green()?.phase
    }

    /// Returns `None` unless the pool uses blue-green upgrades. The settings remain after the strategy
    /// changes.
    pub fn blue_green_settings(&self) -> Option<BlueGreenSettings> {
        let settings = self.upgrade_settings.clone().unwrap_or_default();
        let is_blue_green = settings.strategy.as_deref() == Some("BLUE_GREEN") || self.blue_green().is_some();
        is_blue_green.then(|| settings.blue_green_settings.unwrap_or_default())
    }

    pub fn upgrades_automatically(&self) -> bool {
        self.management.as_ref().is_some_and(|management| management.auto_upgrade == Some(true))
    }
}
