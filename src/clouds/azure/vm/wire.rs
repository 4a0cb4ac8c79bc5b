//! Azure's JSON for VMs and NICs.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::clouds::azure::wire::{ImageReference, Provisioning, Reference, VmTags};
use crate::http::lenient::{null_as_default, or_default};
use crate::text::Text;

/// An instance of a Uniform set, or an ordinary VM.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vm {
    pub id: Option<String>,
    pub name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub instance_id: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub zones: Vec<Option<String>>,
    #[serde(deserialize_with = "or_default")]
    pub tags: VmTags,
    #[serde(deserialize_with = "null_as_default")]
    pub properties: VmProperties,
    /// This is not part of the VM's JSON. It is set if a load balancer was asked, and sends the VM no traffic.
    #[serde(skip)]
    pub traffic: Option<Traffic>,
}

/// Why a load balancer sends a VM no traffic. The texts are Azure's reason codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// The VM may still pass the probe, because it has just started or the probe has not decided.
    Starting(Option<Text>),
    Down(Text),
    /// An operator has taken the VM out of rotation.
    Drained,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VmProperties {
    pub vm_id: Option<String>,
    pub latest_model_applied: Option<bool>,
    #[serde(deserialize_with = "or_default")]
    pub provisioning_state: Provisioning,
    #[serde(deserialize_with = "null_as_default")]
    pub storage_profile: Storage,
    #[serde(deserialize_with = "null_as_default")]
    pub network_profile: Network,
    #[serde(deserialize_with = "null_as_default")]
    pub instance_view: InstanceView,
    pub protection_policy: Option<Protection>,
    pub virtual_machine_scale_set: Option<Reference>,
    #[serde(deserialize_with = "or_default")]
    pub priority: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub time_created: Option<Timestamp>,
}

/// The disks are kept as raw JSON, because they are sent back to Azure unchanged.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    pub image_reference: Option<ImageReference>,
    pub os_disk: Option<Box<RawValue>>,
    pub data_disks: Option<Box<RawValue>>,
    pub disk_controller_type: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    pub health_probe: Option<Reference>,
    #[serde(deserialize_with = "null_as_default")]
    pub network_interfaces: Vec<AttachedNic>,
    /// Only a scale set's model has these.
    #[serde(deserialize_with = "or_default")]
    pub network_interface_configurations: Vec<Configuration<NicSettings>>,
}

#[derive(Debug, Deserialize)]
pub struct Configuration<T> {
    pub properties: T,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NicSettings {
    pub ip_configurations: Vec<Configuration<IpSettings>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IpSettings {
    #[serde(default, deserialize_with = "null_as_default")]
    pub load_balancer_backend_address_pools: Vec<Reference>,
}

#[derive(Debug, Deserialize)]
pub struct AttachedNic {
    pub id: Option<String>,
    pub properties: Option<Attachment>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub delete_option: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protection {
    pub protect_from_scale_set_actions: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstanceView {
    #[serde(deserialize_with = "null_as_default")]
    pub statuses: Vec<Status>,
    pub vm_health: Option<VmHealth>,
    #[serde(deserialize_with = "null_as_default")]
    pub extensions: Vec<ExtensionView>,
    #[serde(rename = "isVMInStandbyPool", deserialize_with = "or_default")]
    pub is_in_standby_pool: bool,
}

#[derive(Debug, Deserialize)]
pub struct VmHealth {
    pub status: Option<Status>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ExtensionView {
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub statuses: Vec<Status>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    #[serde(deserialize_with = "null_as_default")]
    pub code: String,
    pub message: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub time: Option<Timestamp>,
}

/// A network interface. It is kept as raw JSON, because it can only be written back whole.
pub struct Nic(pub Value);
