//! The `[aws]` section of a scenario.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::refresh::Treatment;
use crate::sim::clock::Span;

pub const DEFAULT_REGION: &str = "us-east-1";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub source: String,
    /// Requests a minute, for each service and region.
    pub rate_limit: u32,
    /// No page is longer, whatever the caller asks for.
    pub page_size: usize,
    #[serde(rename = "group")]
    pub groups: Vec<GroupSpec>,
    #[serde(rename = "pool")]
    pub pools: Vec<PoolSpec>,
    pub generate: Option<Generate>,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            source: "prod-aws".to_owned(),
            rate_limit: 1200,
            page_size: 200,
            groups: Vec::new(),
            pools: Vec::new(),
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
    /// What the group names: a number, `$Latest` or `$Default`.
    pub version: String,
    /// What its instances run, if that is not the same.
    pub running: Option<u32>,
    /// Versions whose instances fail their health check.
    pub bad: Vec<u32>,
    /// Versions that cannot be launched.
    pub unlaunchable: Vec<u32>,
    /// The template's image is a Systems Manager parameter.
    pub parameter_image: bool,
    /// Instance types. With any, the group has a mixed instances policy.
    pub mixed: Vec<String>,
    /// Of each instance, under a mixed policy.
    pub weight: Option<u32>,
    /// It launches from a legacy launch configuration.
    pub launch_configuration: bool,
    pub protected: usize,
    pub standby: u32,
    /// Whether a load balancer's health check counts.
    pub load_balanced: bool,
    /// Its maintenance policy allows no instance beyond its size.
    pub terminate_first: bool,
    pub boot: Span,
    pub warmup: u32,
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
            parameter_image: false,
            mixed: Vec::new(),
            weight: None,
            launch_configuration: false,
            protected: 0,
            standby: 0,
            load_balanced: true,
            terminate_first: false,
            boot: Span::seconds(4),
            warmup: 2,
            suspended: Vec::new(),
            operator: None,
            tags: BTreeMap::new(),
            refresh: None,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefreshSpec {
    /// The version in its desired configuration. Without one, it has none.
    pub to: Option<u32>,
    /// How long ago.
    pub began: Span,
    /// How long after it began somebody cancelled it, or rolled it back.
    pub cancelled_after: Option<Span>,
    pub rolled_back_after: Option<Span>,
    pub min_healthy: Option<u32>,
    pub max_healthy: Option<u32>,
    pub checkpoints: Vec<u32>,
    pub checkpoint_delay: Option<u32>,
    pub bake: u32,
    pub skip_matching: bool,
    pub auto_rollback: bool,
    pub protected: Treatment,
    pub standby: Treatment,
}

/// An EKS managed node group.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSpec {
    pub name: String,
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
    /// The update strategy that terminates first.
    pub minimal: bool,
    /// The code of a health issue.
    pub issue: Option<String>,
    pub boot: Span,
    pub update: Option<UpdateSpec>,
}

impl Default for PoolSpec {
    fn default() -> Self {
        Self {
            name: "workers".to_owned(),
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
            boot: Span::seconds(6),
            update: None,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpdateSpec {
    /// A launch template version. Without one, it goes to the newest AMI release.
    pub to: Option<u32>,
    /// How long ago.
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
}

impl Generate {
    pub fn groups(&self) -> impl Iterator<Item = GroupSpec> {
        (0..self.groups).map(|number| GroupSpec {
            name: format!("asg-{number:05}"),
            size: self.size,
            boot: Span::seconds(120),
            refresh: (number < self.rolling).then(|| RefreshSpec { to: Some(2), ..RefreshSpec::default() }),
            ..GroupSpec::default()
        })
    }
}
