//! Defines node groups and their updates as the EKS API returns them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clouds::aws::ids::NodeGroupId;
use crate::clouds::aws::launch_template::{TemplateSpec, Version};
use crate::clouds::shared::tags;
use crate::fleet::{RolloutState, Tags, Target};
use crate::http::lenient::or_default;
use crate::text::Text;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeGroup {
    pub nodegroup_arn: String,
    #[serde(deserialize_with = "or_default")]
    pub resources: Resources,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub tags: Tags,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub labels: Tags,
    pub status: Option<String>,
    version: Option<String>,
    release_version: Option<String>,
    ami_type: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub capacity_type: Option<String>,
    #[serde(deserialize_with = "or_default")]
    launch_template: Option<LaunchTemplateRef>,
    #[serde(deserialize_with = "or_default")]
    pub scaling_config: ScalingConfig,
    #[serde(deserialize_with = "or_default")]
    pub update_config: UpdateConfig,
    #[serde(deserialize_with = "or_default")]
    pub health: HealthIssues,
    #[serde(deserialize_with = "or_default")]
    pub node_repair_config: NodeRepairConfig,
}

/// The only fields that listing needs, so that an invalid value in another field cannot hide a node group.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeGroupIdentity {
    pub nodegroup_arn: String,
    #[serde(deserialize_with = "or_default")]
    pub resources: Resources,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub tags: Tags,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub labels: Tags,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeRepairConfig {
    pub enabled: Option<bool>,
}

#[derive(Deserialize)]
struct LaunchTemplateRef {
    id: String,
    #[serde(default)]
    version: Version,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScalingConfig {
    pub desired_size: Option<u32>,
    pub min_size: Option<u32>,
    pub max_size: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateConfig {
    pub max_unavailable: Option<u32>,
    pub max_unavailable_percentage: Option<u32>,
    update_strategy: Option<String>,
}

impl UpdateConfig {
    /// An unknown strategy is assumed to terminate first, as `MINIMAL` does.
    pub fn terminates_first(&self) -> bool {
        self.update_strategy.as_deref().is_some_and(|strategy| strategy != "DEFAULT")
    }

    /// Returns how many of `size` nodes EKS updates at once.
    pub fn batch(&self, size: u32) -> u32 {
        let of_size =
            self.max_unavailable_percentage.map(|percent| size.saturating_mul(percent).div_ceil(100));
        self.max_unavailable.or(of_size).unwrap_or(1).clamp(1, 100)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resources {
    auto_scaling_groups: Vec<AutoScalingGroupRef>,
}

impl Resources {
    pub fn groups(&self) -> Vec<&str> {
        self.auto_scaling_groups.iter().map(|group| group.name.as_str()).collect()
    }
}

#[derive(Deserialize)]
struct AutoScalingGroupRef {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HealthIssues {
    pub issues: Vec<Issue>,
}

/// A health issue, or an update's error.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Issue {
    #[serde(alias = "errorCode")]
    pub code: String,
    #[serde(alias = "errorMessage", deserialize_with = "or_default")]
    message: String,
    #[serde(deserialize_with = "or_default")]
    resource_ids: Vec<String>,
}

impl Issue {
    pub fn describe(&self) -> String {
        let on = if self.resource_ids.is_empty() {
            String::new()
        } else {
            format!(" ({})", Text::list(&self.resource_ids, 4))
        };
        format!("{}: {}{on}", self.code, self.message)
    }
}

/// What a listing needs of a node group. Only its tags ever change.
#[derive(Clone)]
pub struct NodeGroupRef {
    pub id: NodeGroupId,
    pub groups: Vec<String>,
    pub tags: Tags,
}

/// The versions that nodes are created with. They are stored in step payloads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeVersions {
    /// With a custom AMI, EKS rejects both the Kubernetes version and the release, so both are `None`.
    pub kubernetes: Option<String>,
    pub release: Option<String>,
    /// The operator's launch template. The Auto Scaling group uses EKS's copy of it, which has different version
    /// numbers.
    pub template: Option<TemplateSpec>,
}

impl NodeVersions {
    pub fn target(&self) -> Option<Target> {
        let variant = self.release.as_ref().map(Text::from);
        let of_template =
            self.template.as_ref().map(|spec| Target { variant, ..spec.target(spec.version.number()) });
        of_template.or_else(|| self.release.as_ref().map(|release| Target::new(release, release)))
    }

    pub fn describe(&self) -> String {
        let template = self.template.as_ref().map(|spec| format!("launch template version {}", spec.version));
        let fields = [template, self.release.as_ref().map(|release| format!("release {release}"))];
        fields.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl NodeGroup {
    pub fn has_custom_ami(&self) -> bool {
        self.ami_type.as_deref() == Some("CUSTOM")
    }

    pub fn has_bottlerocket(&self) -> bool {
        self.ami_type.as_deref().is_some_and(|kind| kind.starts_with("BOTTLEROCKET"))
    }

    pub fn versions(&self) -> NodeVersions {
        let template = self
            .launch_template
            .as_ref()
            .map(|it| TemplateSpec { template: it.id.clone(), version: it.version });
        if self.has_custom_ami() {
            NodeVersions { kubernetes: None, release: None, template }
        } else {
            NodeVersions { kubernetes: self.version.clone(), release: self.release_version.clone(), template }
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Update {
    pub id: String,
    status: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(deserialize_with = "or_default")]
    params: Vec<Parameter>,
    /// Seconds since 1970.
    #[serde(deserialize_with = "or_default")]
    created_at: Option<f64>,
    #[serde(deserialize_with = "or_default")]
    pub errors: Vec<Issue>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Parameter {
    #[serde(rename = "type")]
    name: String,
    value: String,
}

impl Update {
    /// EKS documents two types of update for a node group. An unknown type is assumed to replace nodes.
    pub fn replaces_nodes(&self) -> bool {
        self.kind != "ConfigUpdate"
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond((self.created_at? * 1000.0) as i64).ok()
    }

    pub fn state(&self) -> RolloutState {
        match self.status.as_str() {
            "InProgress" => RolloutState::Running,
            "Successful" => RolloutState::Completed,
            "Failed" => RolloutState::Failed,
            "Cancelled" => RolloutState::Stopped,
            _ => RolloutState::Unrecognised,
        }
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self.state(), RolloutState::Running | RolloutState::Unrecognised)
    }

    pub fn has_error(&self, code: &str) -> bool {
        self.errors.iter().any(|error| error.code == code)
    }

    pub fn describe(&self) -> String {
        let errors: String = self.errors.iter().map(|error| format!("; {}", error.describe())).collect();
        format!("{} {} is {}{errors}", self.kind, self.id, self.status)
    }

    /// Returns the versions that this update leads to, for a node group that now has `own`.
    pub fn versions(&self, own: &NodeVersions) -> NodeVersions {
        let value = |name| {
            self.params.iter().find(|it| it.name == name && !it.value.is_empty()).map(|it| it.value.clone())
        };
        let version = value("LaunchTemplateVersion").and_then(|text| Version::try_from(text).ok());
        NodeVersions {
            kubernetes: own.kubernetes.clone().map(|own| value("Version").unwrap_or(own)),
            release: own.release.clone().map(|own| value("ReleaseVersion").unwrap_or(own)),
            template: own.template.as_ref().map(|own| own.at(version.unwrap_or(own.version))),
        }
    }
}
