//! The `[gcp]` section of a scenario.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::Span;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub(super) source: Option<String>,
    /// The default project, for resources that do not set one.
    pub(super) project: Option<String>,
    pub(super) page_size: Option<usize>,
    pub(super) quota_per_minute: Option<u32>,
    pub(super) operation_time: Option<Span>,
    pub(super) in_use_error: InUseError,
    pub(super) unreachable: Vec<String>,
    pub(super) serves: Coverage,
    pub(super) serial_port: SerialPortAccess,
    /// The limit of each region's `CPUS` quota.
    pub(super) cpu_quota: Option<usize>,
    pub(super) template: Vec<TemplateSpec>,
    pub(super) group: Vec<GroupSpec>,
    pub(super) pool: Vec<PoolSpec>,
    pub(super) generate: Option<Generate>,
}

#[derive(Debug)]
pub struct Settings {
    pub source: String,
    pub page_size: usize,
    pub quota_per_minute: u32,
    pub operation_time: Span,
    pub in_use_error: InUseError,
    /// The zones and regions that are down.
    pub unreachable: Vec<String>,
    pub serves: Coverage,
    pub serial_port: SerialPortAccess,
    pub cpu_quota: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum SerialPortAccess {
    #[default]
    Allowed,
    /// The login lacks the permission.
    Denied,
    /// An organisation policy turns the call off.
    Disabled,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq)]
#[serde(rename_all(deserialize = "lowercase", serialize = "UPPERCASE"))]
pub enum Architecture {
    #[default]
    X86_64,
    Arm64,
}

/// Compute has been seen to refuse the deletion of a template in use in both of these ways.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum InUseError {
    #[default]
    InOperation,
    AtOnce,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    #[default]
    Everything,
    /// The Kubernetes Engine API is not enabled.
    NoGke,
    /// GKE and every optional read of Compute return 404, as they would on a small mock.
    MainCalls,
}

/// What happens to a VM that is created from a template.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Boots {
    #[default]
    Healthy,
    Unhealthy,
    Stockout,
    OverQuota,
}

/// How a VM answers its health check until its application is up.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum WhileStarting {
    #[default]
    TimesOut,
    /// The VM returns errors, as a proxy in front of the application does.
    Errors,
}

/// A scenario needs this only for an unusual or unused template. Those that groups use are created
/// automatically.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TemplateSpec {
    pub name: String,
    pub labels: Option<BTreeMap<String, String>>,
    pub project: Option<String>,
    pub region: Option<String>,
    pub boots: Boots,
    /// How long the health check keeps timing out after the VM has booted.
    pub starts_in: Span,
    pub while_starting: WhileStarting,
    /// A new VM serves for this long, and then fails its health check.
    pub fails_after: Option<Span>,
    pub startup_script: Option<String>,
    pub network: Option<String>,
    pub machine_type: Option<String>,
    /// The size of the boot disk in GB.
    pub disk_size: Option<u32>,
    /// The size of the boot image in GB.
    pub image_size: Option<u32>,
    pub image_architecture: Architecture,
    /// If this is set, the template refers to its image by this family.
    pub image_family: Option<String>,
    /// Its VMs pass the group's health check, and fail that of the load balancer.
    pub fails_load_balancer: bool,
    /// A resource other than a group that blocks the template's deletion.
    pub held_by: Option<String>,
    /// The template has been deleted, but VMs that were created from it remain.
    pub deleted: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum PolicySpec {
    #[default]
    Opportunistic,
    Proactive,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    pub project: Option<String>,
    /// A zone, or a region for a group spread over three zones.
    pub location: String,
    pub size: usize,
    /// The template that the VMs were created from. The default is `NAME-1`.
    pub template: Option<String>,
    pub version_name: Option<String>,
    /// The template that the group is set to, if it differs from `template`.
    pub to: Option<String>,
    /// How many VMs already run `to`.
    pub updated: usize,
    /// How long ago `to` was saved. The updater has been running since then.
    pub began: Span,
    /// Delays saving `to` until this long after the start.
    pub begins_in: Option<Span>,
    pub canary: Option<CanarySpec>,
    pub policy: PolicySpec,
    pub max_surge: Option<usize>,
    pub max_unavailable: Option<usize>,
    /// Fields that have no key here. They are merged into the group like a PATCH.
    pub patch: Option<serde_json::Value>,
    pub boot: Span,
    /// `minReadySec`, which the v1 API does not show.
    pub min_ready: Span,
    pub health_check: bool,
    pub initial_delay: Option<Span>,
    /// How many VMs fail their health check and are not repaired.
    pub unhealthy: usize,
    /// How many VMs are in the stopped standby pool, in addition to `size`.
    pub stopped: usize,
    /// How many VMs are in the suspended standby pool, in addition to `size`.
    pub suspended: usize,
    /// Whether a VM that has failed, or fails its health check, is recreated.
    pub repairs: bool,
    pub update_on_repair: bool,
    /// Whether the group has an instance flexibility policy.
    pub flexible: bool,
    pub stateful: bool,
    pub autoscaled: bool,
    pub paginated: bool,
    /// The serial port output of every VM, in place of a generated one.
    pub boot_log: Option<String>,
    pub load_balancer: Option<LoadBalancerSpec>,
}

/// A backend service `NAME-backend`, whose only backend is the group.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoadBalancerSpec {
    pub regional: bool,
    /// How many of the first VMs fail only the load balancer's health check, until they are replaced.
    pub unhealthy: u32,
    /// A new VM passes that check no sooner than this long after it was created.
    pub delay: Span,
    /// The backend's `capacityScaler` is 0.
    pub drained: bool,
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            project: None,
            location: "us-central1-a".to_owned(),
            size: 4,
            template: None,
            version_name: None,
            to: None,
            updated: 0,
            began: Span::default(),
            begins_in: None,
            canary: None,
            policy: PolicySpec::default(),
            max_surge: None,
            max_unavailable: None,
            patch: None,
            boot: Span::seconds(45),
            min_ready: Span::default(),
            health_check: true,
            initial_delay: None,
            unhealthy: 0,
            stopped: 0,
            suspended: 0,
            repairs: true,
            update_on_repair: false,
            flexible: false,
            stateful: false,
            autoscaled: false,
            paginated: false,
            boot_log: None,
            load_balancer: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CanarySpec {
    pub template: String,
    pub size: usize,
    /// Whether the canary is listed before the stable version.
    #[serde(default)]
    pub first: bool,
}

/// What happens to a node pool's upgrade after `updated` nodes are done.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum UpgradeSpec {
    #[default]
    Runs,
    DrainBlocked,
    NodesNotJoining,
    /// The upgrade fails because the zone has no machine for a new node.
    Stockout,
    Cancelled,
    /// The last phase of a blue-green upgrade, which lasts for `node_time`.
    DeletingBluePool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum PoolError {
    Stockout,
    ServiceAccountDeleted,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSpec {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub cluster: String,
    pub project: Option<String>,
    /// The pool's zone.
    pub location: String,
    pub size: usize,
    pub version: String,
    pub to: Option<String>,
    pub updated: usize,
    pub began: Span,
    pub node_time: Span,
    pub blue_green: bool,
    pub upgrade: UpgradeSpec,
    /// The pause after each drained node of a blue-green upgrade.
    pub batch_soak: Span,
    /// Makes a blue-green upgrade autoscaled: it waits this long after cordoning, and cannot be rolled back.
    pub wait_for_drain: Option<Span>,
    /// How long a cancelled upgrade takes to finish the node that it has started on.
    pub drain_time: Span,
    pub auto_upgrade: bool,
    /// A repair of its nodes runs for this long.
    pub repair_time: Option<Span>,
    /// GKE refuses an upgrade of the cluster's pools during that repair.
    pub repair_blocks: bool,
    /// Puts the pool in `RUNNING_WITH_ERROR`, although its nodes run.
    pub error: Option<PoolError>,
}

impl Default for PoolSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            labels: BTreeMap::new(),
            cluster: "main".to_owned(),
            project: None,
            location: "us-central1-a".to_owned(),
            size: 3,
            version: "1.33.5-gke.1200000".to_owned(),
            to: None,
            updated: 0,
            began: Span::default(),
            node_time: Span::seconds(240),
            blue_green: false,
            upgrade: UpgradeSpec::default(),
            batch_soak: Span::default(),
            wait_for_drain: None,
            drain_time: Span::seconds(20),
            auto_upgrade: true,
            repair_time: None,
            repair_blocks: false,
            error: None,
        }
    }
}

/// A large fleet, spread evenly over its projects.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generate {
    pub groups: usize,
    pub members: usize,
    pub projects: usize,
    pub rolling: usize,
    /// The boot time of the rolling groups, which replace one VM a zone at a time.
    pub boot: Span,
}

impl Default for Generate {
    fn default() -> Self {
        Self { groups: 0, members: 50, projects: 1, rolling: 0, boot: Span::seconds(300) }
    }
}
