//! Defines the `[aws]` section of a scenario.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::refresh::InstanceHandling;
use crate::clock::Span;

pub const DEFAULT_REGION: &str = "us-east-1";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub source: String,
    /// The allowed requests per minute, for each service and region.
    pub rate_limit: u32,
    /// The maximum page size, whatever the caller asks for.
    pub page_size: usize,
    #[serde(rename = "group")]
    pub groups: Vec<GroupSpec>,
    #[serde(rename = "pool")]
    pub node_groups: Vec<NodeGroupSpec>,
    pub generate: Option<Generate>,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            source: "prod-aws".to_owned(),
            rate_limit: 1200,
            page_size: 200,
            groups: Vec::new(),
            node_groups: Vec::new(),
            generate: None,
        }
    }
}

/// An Auto Scaling group, with a launch template of the same name.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    pub region: String,
    pub size: u32,
    /// How many versions the template has.
    pub versions: u32,
    pub default: u32,
    /// The version that the group uses: a number, `$Latest` or `$Default`.
    pub version: String,
    /// The version that the instances run, if it differs from `version`.
    pub running: Option<u32>,
    /// Versions whose instances fail their health check.
    pub bad: Vec<u32>,
    /// Versions that cannot be launched.
    pub unlaunchable: Vec<u32>,
    /// The status message of their failed launches.
    pub launch_error: Option<String>,
    /// Versions whose AMI has been deregistered.
    pub missing_image: Vec<u32>,
    /// Versions whose AMI is larger than the template's root volume.
    pub oversized_image: Vec<u32>,
    /// Versions whose AMI is for another architecture than the group's first instance type.
    pub wrong_architecture: Vec<u32>,
    /// How many of the initial instances fail their health check, whatever their version.
    pub unhealthy: usize,
    /// The console output of every instance.
    pub boot_log: Option<String>,
    /// The template's image is a Systems Manager parameter.
    pub parameter_image: bool,
    /// Instances of these images fail their health check. The parameter starts at image 1.
    pub bad_images: Vec<u32>,
    /// The group has a mixed instances policy with instance requirements instead of instance types.
    pub requirements: bool,
    /// If any instance types are listed, the group has a mixed instances policy.
    pub mixed: Vec<String>,
    /// The weighted capacity of each instance under a mixed instances policy.
    pub weight: Option<u32>,
    /// The group uses a legacy launch configuration.
    pub launch_configuration: bool,
    pub protected: usize,
    /// New instances are protected from scale-in.
    pub protect_new: bool,
    pub standby: u32,
    /// The size of the warm pool. `warm_running` is the version there, if it differs from that of the other
    /// instances.
    pub warm: u32,
    pub warm_running: Option<u32>,
    /// Whether the group has a load balancer and uses its health check.
    pub load_balanced: bool,
    /// The health check type is `EC2`, so Auto Scaling ignores what its load balancer finds.
    pub ec2_health_check: bool,
    /// The load balancer is a classic one.
    pub classic: bool,
    /// Shorthand for a maintenance policy of 90% to 100%.
    pub terminate_first: bool,
    /// The minimum and maximum healthy percentages of the maintenance policy.
    pub maintenance: Option<(u32, u32)>,
    pub boot: Span,
    /// The instance warm-up in seconds. If `grace` is not set, this is also reported as the grace period.
    pub warmup: u32,
    /// For this many seconds after an instance enters service, Auto Scaling ignores the load balancer.
    pub grace: Option<u32>,
    /// How long the load balancer takes to find that an instance is bad.
    pub unhealthy_after: Span,
    /// Auto Scaling replaces an instance as soon as it is unhealthy.
    pub replace_unhealthy: bool,
    /// How long ago the instances were launched. The default is several days.
    pub age: Option<Span>,
    /// How long a lifecycle hook holds each instance.
    pub launch_hook: Option<Span>,
    pub terminate_hook: Option<Span>,
    /// The heartbeat timeout of the hooks, in seconds.
    pub hook_timeout: u32,
    /// Heartbeats keep an instance in its hook past `hook_timeout`, up to the hook's global timeout.
    pub hook_heartbeats: bool,
    /// How long the load balancer drains an instance before Auto Scaling terminates it.
    pub deregistration_delay: Option<Span>,
    pub suspended: Vec<String>,
    pub operator: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub refresh: Option<RefreshSpec>,
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            name: "web".to_owned(),
            region: DEFAULT_REGION.to_owned(),
            size: 4,
            versions: 3,
            default: 1,
            version: "1".to_owned(),
            running: None,
            bad: Vec::new(),
            unlaunchable: Vec::new(),
            launch_error: None,
            missing_image: Vec::new(),
            oversized_image: Vec::new(),
            wrong_architecture: Vec::new(),
            unhealthy: 0,
            boot_log: None,
            parameter_image: false,
            bad_images: Vec::new(),
            requirements: false,
            mixed: Vec::new(),
            weight: None,
            launch_configuration: false,
            protected: 0,
            protect_new: false,
            standby: 0,
            warm: 0,
            warm_running: None,
            load_balanced: true,
            ec2_health_check: false,
            classic: false,
            terminate_first: false,
            maintenance: None,
            boot: Span::seconds(4),
            warmup: 2,
            grace: None,
            unhealthy_after: Span::default(),
            replace_unhealthy: false,
            age: None,
            launch_hook: None,
            terminate_hook: None,
            hook_timeout: 3600,
            hook_heartbeats: false,
            deregistration_delay: None,
            suspended: Vec::new(),
            operator: None,
            tags: BTreeMap::new(),
            refresh: None,
        }
    }
}

impl GroupSpec {
    pub fn uses_load_balancer_health(&self) -> bool {
        self.load_balanced && !self.ec2_health_check
    }

    pub fn maintenance_policy(&self) -> Option<(u32, u32)> {
        self.maintenance.or(self.terminate_first.then_some((90, 100)))
    }

    /// Returns how long a hook holds an instance. The instance continues when the hook times out.
    pub fn hook_duration(&self, hook: Option<Span>) -> Span {
        let timeout = if self.hook_heartbeats { self.hook_global_timeout() } else { self.hook_timeout };
        hook.unwrap_or_default().min(Span::seconds(timeout.into()))
    }

    /// The global timeout in seconds, which is 100 heartbeat timeouts or 48 hours, whichever is less.
    pub fn hook_global_timeout(&self) -> u32 {
        self.hook_timeout.saturating_mul(100).min(172_800)
    }

    /// A load balancer drains for an hour at most.
    pub fn drain_time(&self) -> Span {
        match self.deregistration_delay {
            Some(delay) if self.load_balanced => delay.min(Span::seconds(3600)),
            _ => Span::default(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefreshSpec {
    /// The version in the desired configuration. If this is not set, the refresh has no desired configuration.
    pub to: Option<u32>,
    /// How long ago the refresh started.
    pub began: Span,
    /// How long after its start the refresh was cancelled or rolled back.
    pub cancelled_after: Option<Span>,
    pub rolled_back_after: Option<Span>,
    pub min_healthy: Option<u32>,
    pub max_healthy: Option<u32>,
    pub checkpoints: Vec<u32>,
    pub checkpoint_delay: Option<u32>,
    pub bake: u32,
    pub skip_matching: bool,
    pub auto_rollback: bool,
    /// The CloudWatch alarms that the refresh watches. They never fire.
    pub alarms: Vec<String>,
    pub protected: InstanceHandling,
    pub standby: InstanceHandling,
}

/// An EKS managed node group.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodeGroupSpec {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    pub cluster: String,
    pub region: String,
    pub size: u32,
    /// How many versions its launch template has. With 0 it has no template.
    pub versions: u32,
    pub version: u32,
    pub custom_ami: bool,
    /// Versions whose nodes never join the cluster.
    pub bad: Vec<u32>,
    /// A disruption budget keeps nodes from draining.
    pub drain_blocked: bool,
    pub max_unavailable: u32,
    /// Selects the `MINIMAL` update strategy, which terminates nodes first.
    pub minimal: bool,
    /// The code of a health issue.
    pub issue: Option<String>,
    /// The message of that issue.
    pub issue_message: Option<String>,
    /// Versions whose custom AMI has been deregistered.
    pub missing_image: Vec<u32>,
    /// The console output of every node.
    pub boot_log: Option<String>,
    pub boot: Span,
    pub update: Option<UpdateSpec>,
}

impl Default for NodeGroupSpec {
    fn default() -> Self {
        Self {
            name: "workers".to_owned(),
            tags: BTreeMap::new(),
            cluster: "prod".to_owned(),
            region: DEFAULT_REGION.to_owned(),
            size: 3,
            versions: 3,
            version: 1,
            custom_ami: false,
            bad: Vec::new(),
            drain_blocked: false,
            max_unavailable: 1,
            minimal: false,
            issue: None,
            issue_message: None,
            missing_image: Vec::new(),
            boot_log: None,
            boot: Span::seconds(6),
            update: None,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpdateSpec {
    /// The launch template version to update to. If this is not set, the update goes to the newest AMI release.
    pub to: Option<u32>,
    /// How long ago the update started.
    pub began: Span,
}

/// A large fleet, described by its size.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    groups: u32,
    size: u32,
    #[serde(default)]
    rolling: u32,
    /// The groups are spread over this many regions, from `us-east-1` on.
    #[serde(default)]
    regions: u32,
}

impl Generate {
    pub fn groups(&self) -> impl Iterator<Item = GroupSpec> {
        (0..self.groups).map(|number| GroupSpec {
            name: format!("asg-{number:05}"),
            region: format!("us-east-{}", 1 + number % self.regions.max(1)),
            size: self.size,
            boot: Span::seconds(120),
            refresh: (number < self.rolling).then(|| RefreshSpec { to: Some(2), ..RefreshSpec::default() }),
            ..GroupSpec::default()
        })
    }
}
