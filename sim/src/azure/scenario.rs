//! The `[azure]` section of a scenario. `docs/dev/simulator.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::repairs::RepairAction;
use super::set::{Mode, Orchestration};
use crate::clock::Span;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub(super) source: String,
    pub(super) page_size: usize,
    /// Every list begins with an empty page, as real lists may.
    pub(super) empty_pages: bool,
    /// Every write is answered with a demand for multi-factor authentication.
    pub(super) needs_mfa: bool,
    #[serde(rename = "set")]
    pub(super) sets: Vec<SetSpec>,
    #[serde(rename = "pool")]
    pub(super) pools: Vec<PoolSpec>,
    #[serde(rename = "vm")]
    pub(super) vms: Vec<VmSpec>,
    pub(super) generate: Option<Generate>,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            source: "azure".into(),
            page_size: 100,
            empty_pages: false,
            needs_mfa: false,
            sets: Vec::new(),
            pools: Vec::new(),
            vms: Vec::new(),
            generate: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SetSpec {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    pub subscription: u32,
    pub resource_group: Option<String>,
    pub location: String,
    pub size: u32,
    /// Instance ids are this far apart: real ones have gaps.
    pub id_step: u32,
    pub orchestration: Orchestration,
    pub mode: Mode,
    pub health: HealthSource,
    pub owner: Option<Owner>,

    pub image: String,
    /// The image that the instances run, if it is not `image`. The first `upgraded` of them are already
    /// updated.
    pub previous: Option<String>,
    pub upgraded: Option<u32>,
    pub versions: Vec<String>,
    pub bad: Vec<String>,
    /// Spreads the instances over this many models.
    pub models: u32,
    /// The version of `latest` that each of the first instances was made from.
    pub builds: Vec<String>,
    /// The caller may write the set, and may not read its images.
    pub image_denied: bool,
    /// The size in GB of an image's OS disk, if it is not 30.
    pub image_sizes: BTreeMap<String, u32>,
    /// Images whose definition, with all its versions, is for Arm64.
    pub arm64: Vec<String>,

    pub upgrade: Option<UpgradeState>,
    pub began: Span,
    pub batch_time: Span,
    pub warm_up: Span,
    pub pause: Span,
    pub batch_percent: u32,
    pub max_unhealthy: u32,
    pub max_unhealthy_upgraded: u32,
    pub max_surge: bool,
    pub surge_quota: bool,
    pub auto_os_upgrade: bool,
    pub disable_automatic_rollback: bool,
    pub overprovision: bool,
    /// A write is refused if its batch percentage exceeds its unhealthy limit, as Azure Batch documents.
    pub caps_batch_at_max_unhealthy: bool,

    /// Turns automatic repairs on, with this grace period.
    pub repairs: Option<Span>,
    pub repair_action: RepairAction,
    /// The health extension's setting.
    pub grace_period: Option<Span>,
    pub spot: bool,
    /// Capacity that Azure could not allocate.
    pub missing: u32,

    /// Hand-made VMs in a Flexible set.
    pub attached: Vec<Os>,
    /// Running VMs in a Flexible set's standby pool.
    pub standby: u32,
    pub protection_in: ProtectionRead,
    /// Whether the list of a Flexible set's VMs gives their health.
    pub lists_health: bool,
    /// Whether an update in place renews a Flexible member's `VirtualMachineProfileTimeCreated` tag.
    pub renews_tag: bool,

    pub data_disks: u32,
    pub ephemeral_os_disk: bool,
    /// An image change resets the OS disk's type whatever the request says.
    pub resets_os_disk: bool,
    pub extensions: Vec<String>,
    pub script: Option<String>,

    pub unhealthy: Vec<u32>,
    pub stopped: Vec<u32>,
    pub protected: Vec<u32>,
    pub updating: Vec<u32>,
    pub extension_failed: Vec<u32>,
    pub extension_broken: Vec<u32>,
    pub delete_failed: Vec<u32>,
    pub allocation_failed: Vec<u32>,

    pub boot_diagnostics: bool,
    /// The exact text of every instance's serial log.
    pub boot_log: Option<String>,
    /// Instances that fail only the load balancer's probe, until they get a new disk.
    pub probe_fails: Vec<u32>,
    /// Versions whose instances fail only the load balancer's probe.
    pub probe_fails_on: Vec<String>,
    /// Instances that an operator has taken out of the load balancer's rotation.
    pub admin_down: Vec<u32>,
}

impl Default for SetSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            tags: BTreeMap::new(),
            subscription: 1,
            resource_group: None,
            location: DEFAULT_LOCATION.into(),
            size: 5,
            id_step: 1,
            orchestration: Orchestration::Uniform,
            mode: Mode::Manual,
            health: HealthSource::Default,
            owner: None,
            image: "1.0.0".into(),
            previous: None,
            upgraded: None,
            versions: vec!["1.0.0".into(), "2.0.0".into()],
            bad: Vec::new(),
            models: 1,
            builds: Vec::new(),
            image_denied: false,
            image_sizes: BTreeMap::new(),
            arm64: Vec::new(),
            upgrade: None,
            began: Span::seconds(120),
            batch_time: Span::seconds(30),
            warm_up: Span::default(),
            pause: Span::default(),
            batch_percent: 20,
            max_unhealthy: 20,
            max_unhealthy_upgraded: 20,
            max_surge: false,
            surge_quota: true,
            auto_os_upgrade: false,
            disable_automatic_rollback: false,
            overprovision: false,
            caps_batch_at_max_unhealthy: false,
            repairs: None,
            repair_action: RepairAction::Replace,
            grace_period: None,
            spot: false,
            missing: 0,
            attached: Vec::new(),
            standby: 0,
            protection_in: ProtectionRead::Member,
            lists_health: true,
            renews_tag: true,
            data_disks: 1,
            ephemeral_os_disk: false,
            resets_os_disk: false,
            extensions: Vec::new(),
            script: None,
            unhealthy: Vec::new(),
            stopped: Vec::new(),
            protected: Vec::new(),
            updating: Vec::new(),
            extension_failed: Vec::new(),
            extension_broken: Vec::new(),
            delete_failed: Vec::new(),
            allocation_failed: Vec::new(),
            boot_diagnostics: true,
            boot_log: None,
            probe_fails: Vec::new(),
            probe_fails_on: Vec::new(),
            admin_down: Vec::new(),
        }
    }
}

pub const DEFAULT_LOCATION: &str = "westeurope";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Os {
    Linux,
    Windows,
}

/// Which read under a Flexible set shows a member's protection.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum ProtectionRead {
    Member,
    List,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum HealthSource {
    /// A probe on a Uniform set, the extension on a Flexible one.
    Default,
    Probe,
    Extension,
    None,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Owner {
    Aks,
    ServiceFabric,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum UpgradeState {
    Rolling,
    /// The upgrade is running, and its batch does not end until it is cancelled or released.
    Held,
    /// The upgrade is held, and completes just as a cancel arrives.
    Ending,
    Completed,
    Cancelled,
    Faulted,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSpec {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    pub cluster: String,
    pub subscription: u32,
    pub location: String,
    pub size: u32,
    pub image: String,
    pub latest: String,
    pub state: PoolState,
    pub upgraded: u32,
    pub max_surge: String,
    pub batch_time: Span,
    /// A disruption budget lets no node drain.
    pub drain_blocked: bool,
    /// Nodes that an upgrade cordons and leaves on the old image.
    pub undrainable: Vec<u32>,
    pub began: Span,
    /// The Kubernetes version that the upgrade goes to, in place of a node image.
    pub kubernetes: Option<String>,
    pub spot: bool,
    pub autoscaling: bool,
    /// Nodes that a scale-down has deallocated, or in a Spot pool an eviction.
    pub deallocated: Vec<u32>,
    /// The pool is of type `VirtualMachines`, and has no scale set.
    pub plain_vms: bool,
    /// Kubernetes has edited the instances for a load balancer, so none matches the model.
    pub load_balancer_edit: bool,
    /// The cluster's node OS upgrade channel.
    pub auto_upgrade: Option<String>,
    pub cluster_state: Option<ClusterState>,
    /// Nodes that the pool counts and does not have.
    pub missing: u32,
    pub surge_quota: bool,
    pub boot_diagnostics: bool,
    pub boot_log: Option<String>,
}

impl Default for PoolSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            tags: BTreeMap::new(),
            cluster: "main".into(),
            subscription: 1,
            location: DEFAULT_LOCATION.into(),
            size: 3,
            image: "202601.05.0".into(),
            latest: "202602.10.0".into(),
            state: PoolState::Succeeded,
            upgraded: 0,
            max_surge: "10%".into(),
            batch_time: Span::seconds(30),
            drain_blocked: false,
            undrainable: Vec::new(),
            began: Span::seconds(120),
            kubernetes: None,
            spot: false,
            autoscaling: false,
            deallocated: Vec::new(),
            plain_vms: false,
            load_balancer_edit: false,
            auto_upgrade: None,
            cluster_state: None,
            missing: 0,
            surge_quota: true,
            boot_diagnostics: true,
            boot_log: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum ClusterState {
    Running,
    Upgrading,
    Stopped,
    Failed,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum PoolState {
    Succeeded,
    Upgrading,
    /// The pool is upgrading, and one node never finishes draining.
    Held,
    Scaling,
    Canceled,
    Failed,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VmSpec {
    /// Its NIC has this name with `-nic` in place of a trailing `-vm`.
    pub name: String,
    pub subscription: u32,
    pub resource_group: String,
    pub state: VmState,
    pub delete_time: Span,
    pub needs_force: bool,
    pub deletes_nic: bool,
    pub backend_pools: Vec<String>,
    pub security_groups: Vec<String>,
}

impl Default for VmSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            subscription: 1,
            resource_group: "app-rg".into(),
            state: VmState::Running,
            delete_time: Span::seconds(30),
            needs_force: false,
            deletes_nic: false,
            backend_pools: vec!["backend".into()],
            security_groups: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum VmState {
    Running,
    /// The VM failed for a reason other than a deletion.
    Failed,
    Deleting,
    DeleteFailed,
    Gone,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generate {
    pub sets: u32,
    pub members: u32,
    pub subscriptions: u32,
    pub rolling: u32,
    pub batch_time: Span,
}

impl Default for Generate {
    fn default() -> Self {
        Self { sets: 0, members: 50, subscriptions: 1, rolling: 0, batch_time: Span::seconds(120) }
    }
}
