//! Azure's JSON for AKS clusters and agent pools.

use serde::Deserialize;

use crate::clouds::azure::wire::ApiError;
use crate::clouds::shared::tags;
use crate::fleet::Tags;
use crate::http::lenient::{null_as_default, or_default};

#[derive(Deserialize)]
pub struct Cluster {
    pub id: String,
    pub location: Option<String>,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub tags: Tags,
    #[serde(default, deserialize_with = "or_default")]
    pub properties: ClusterProperties,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterProperties {
    pub node_resource_group: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub fqdn: Option<String>,
    #[serde(rename = "privateFQDN", deserialize_with = "or_default")]
    pub private_fqdn: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub agent_pool_profiles: Vec<PoolProperties>,
    #[serde(deserialize_with = "or_default")]
    pub auto_upgrade_profile: AutoUpgrade,
    #[serde(deserialize_with = "or_default")]
    pub provisioning_state: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub power_state: PowerState,
}

#[derive(Default, Deserialize)]
pub struct AutoUpgrade {
    #[serde(rename = "upgradeChannel")]
    pub kubernetes: Option<String>,
    #[serde(rename = "nodeOSUpgradeChannel")]
    pub node_os: Option<String>,
}

#[derive(Deserialize)]
pub struct AgentPool {
    #[serde(default, deserialize_with = "null_as_default")]
    pub name: String,
    pub properties: PoolProperties,
}

/// The name of a listed pool whose other fields could not be parsed.
#[derive(Deserialize)]
pub struct UnparsedPool {
    pub name: String,
}

impl From<UnparsedPool> for AgentPool {
    fn from(UnparsedPool { name }: UnparsedPool) -> Self {
        Self { name, properties: PoolProperties::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolProperties {
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub tags: Tags,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub node_labels: Tags,
    pub count: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub provisioning_state: String,
    #[serde(deserialize_with = "or_default")]
    pub vm_size: Option<String>,
    pub node_image_version: Option<String>,
    pub orchestrator_version: Option<String>,
    pub current_orchestrator_version: Option<String>,
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub kind: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub scale_set_priority: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub enable_auto_scaling: bool,
    #[serde(deserialize_with = "or_default")]
    pub scale_down_mode: Option<String>,
    pub e_tag: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub power_state: PowerState,
    #[serde(deserialize_with = "or_default")]
    pub upgrade_settings: UpgradeSettings,
    #[serde(deserialize_with = "or_default")]
    pub status: PoolStatus,
    #[serde(deserialize_with = "or_default")]
    pub virtual_machine_nodes_status: Option<Vec<NodesOfSize>>,
}

/// How many nodes of one VM size a pool of plain VMs has.
#[derive(Deserialize)]
pub struct NodesOfSize {
    pub count: u32,
}

#[derive(Default, Deserialize)]
pub struct PowerState {
    pub code: Option<String>,
}

/// Unlike a scale set's, this `maxSurge` is a string: `"1"` or `"10%"`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeSettings {
    pub max_surge: Option<String>,
    pub max_unavailable: Option<String>,
    pub drain_timeout_in_minutes: Option<u32>,
    pub node_soak_duration_in_minutes: Option<u32>,
    pub undrainable_node_behavior: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    pub provisioning_error: Option<ApiError>,
}
