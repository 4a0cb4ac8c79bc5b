//! Compute's JSON for instance groups and their VMs.

mod load_balancer;
mod policy;
mod preflight;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

pub use self::load_balancer::{BackendHealth, BackendService, HealthStatus};
pub use self::policy::{AutoHealingPolicy, FixedOrPercent, ReplacementMethod, UpdatePolicy, UpdateType};
pub use self::preflight::{Architecture, DeprecationState, Image, MachineType, Quota, Region};
use crate::clouds::gcp::ids::last_segment;
use crate::clouds::gcp::wire::{CodedMessage, Errors};
use crate::clouds::shared::tags;
use crate::fleet::Tags;
use crate::http::lenient::or_default;

/// A managed instance group, as Compute returns it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceGroupManager {
    pub name: String,
    pub self_link: Option<String>,
    pub instance_group: Option<String>,
    pub fingerprint: Option<String>,
    pub target_size: Option<u32>,
    pub target_stopped_size: Option<u32>,
    pub target_suspended_size: Option<u32>,
    /// This is empty during a canary.
    pub instance_template: Option<String>,
    pub versions: Option<Vec<Version>>,
    pub update_policy: Option<UpdatePolicy>,
    pub auto_healing_policies: Option<Vec<AutoHealingPolicy>>,
    pub instance_lifecycle_policy: Option<Lifecycle>,
    pub distribution_policy: Option<Distribution>,
    pub stateful_policy: Option<serde::de::IgnoredAny>,
    pub standby_policy: Option<StandbyPolicy>,
    pub instance_flexibility_policy: Option<Flexibility>,
    pub target_size_policy: Option<SizePolicy>,
    #[serde(default, deserialize_with = "or_default")]
    pub all_instances_config: Labelled,
    pub status: Option<Status>,
}

/// A template or an all-instances configuration, of which only the labels are parsed.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Labelled {
    pub self_link: String,
    pub properties: LabelProperties,
}

#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct LabelProperties {
    #[serde(deserialize_with = "tags::parse")]
    pub labels: Tags,
}

impl Default for LabelProperties {
    fn default() -> Self {
        Self { labels: Tags::none() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub name: Option<String>,
    pub instance_template: Option<String>,
    pub target_size: Option<FixedOrPercent>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lifecycle {
    pub default_action_on_failure: Option<OnFailure>,
    pub on_failed_health_check: Option<OnFailure>,
    pub force_update_on_repair: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StandbyPolicy {
    pub initial_delay_sec: Option<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flexibility {
    pub instance_selections: Option<BTreeMap<String, InstanceSelection>>,
}

#[derive(Debug, Deserialize)]
pub struct InstanceSelection {
    pub disks: Option<Vec<serde::de::IgnoredAny>>,
}

#[derive(Debug, Deserialize)]
pub struct SizePolicy {
    pub mode: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OnFailure {
    Repair,
    DoNothing,
    DefaultAction,
    #[serde(other)]
    Unrecognised,
}

#[derive(Debug, Deserialize)]
pub struct Distribution {
    pub zones: Option<Vec<serde::de::IgnoredAny>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub is_stable: Option<bool>,
    pub version_target: Option<VersionTarget>,
    pub all_instances_config: Option<Effective>,
    pub stateful: Option<Stateful>,
    pub autoscaler: Option<String>,
    pub bulk_instance_operation: Option<BulkOperation>,
    pub applied_accelerator_topologies: Option<Vec<Topology>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BulkOperation {
    pub in_progress: Option<bool>,
    pub last_progress_check: Option<Check>,
}

#[derive(Debug, Deserialize)]
pub struct Check {
    pub error: Option<Errors>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Topology {
    pub state: Option<TopologyState>,
    pub state_details: Option<Check>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TopologyState {
    Active,
    #[serde(alias = "REACTIVATING", alias = "DEACTIVATING", alias = "INCOMPLETE")]
    Activating,
    #[serde(alias = "ACTIVE_DEGRADED")]
    Failed,
    #[serde(other)]
    Unrecognised,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionTarget {
    pub is_reached: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub struct Effective {
    #[serde(alias = "allEffective")]
    pub effective: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stateful {
    pub has_stateful_config: Option<bool>,
    pub per_instance_configs: Option<Effective>,
}

/// A VM, as `listManagedInstances` returns it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub instance: Option<String>,
    pub name: Option<String>,
    /// The id and the status are both absent while the VM does not exist.
    #[serde(default, deserialize_with = "or_default")]
    pub id: Option<String>,
    pub instance_status: Option<InstanceStatus>,
    pub target_status: Option<TargetStatus>,
    pub current_action: Option<VmAction>,
    /// The version that the VM is meant to run. It may not run it yet.
    pub version: Option<Version>,
    pub instance_health: Option<Vec<InstanceHealth>>,
    pub last_attempt: Option<LastAttempt>,
    pub shutdown_details: Option<ShutdownDetails>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShutdownDetails {
    pub max_duration: Option<Seconds>,
}

#[derive(Debug, Deserialize)]
pub struct Seconds {
    /// Google encodes 64-bit integers as strings.
    #[serde(default, deserialize_with = "or_default")]
    pub seconds: String,
}

/// The state that the group wants a VM to end up in.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TargetStatus {
    Running,
    #[serde(alias = "SUSPENDED")]
    Stopped,
    #[serde(alias = "ABANDONED")]
    Deleted,
    #[serde(other)]
    Unrecognised,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum InstanceStatus {
    Running,
    #[serde(alias = "PENDING", alias = "PROVISIONING")]
    Staging,
    #[serde(alias = "PENDING_STOP", alias = "SUSPENDING", alias = "DEPROVISIONING")]
    Stopping,
    #[serde(alias = "STOPPED", alias = "SUSPENDED")]
    Terminated,
    Repairing,
    #[serde(other)]
    Unrecognised,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum VmAction {
    None,
    #[serde(alias = "CREATING_WITHOUT_RETRIES")]
    Creating,
    Recreating,
    Verifying,
    Deleting,
    Abandoning,
    Stopping,
    Suspending,
    Restarting,
    Refreshing,
    Starting,
    Resuming,
    #[serde(untagged)]
    #[strum(default)]
    Other(String),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceHealth {
    pub detailed_health_state: Option<HealthState>,
}

/// The result of a VM's health check, ordered from best to worst.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum HealthState {
    Unknown,
    Healthy,
    Draining,
    Timeout,
    Unhealthy,
    #[serde(other)]
    Unrecognised,
}

#[derive(Debug, Deserialize)]
pub struct LastAttempt {
    pub errors: Option<Errors>,
}

/// An entry of `listErrors`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceError {
    #[serde(default, deserialize_with = "or_default")]
    pub timestamp: Option<Timestamp>,
    pub error: Option<CodedMessage>,
    pub instance_action_details: Option<ActionDetails>,
}

impl InstanceError {
    pub fn vm(&self) -> Option<&str> {
        self.instance_action_details.as_ref()?.instance.as_deref().map(last_segment)
    }
}

#[derive(Debug, Deserialize)]
pub struct ActionDetails {
    pub instance: Option<String>,
    pub version: Option<Version>,
}
