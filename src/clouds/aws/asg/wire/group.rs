//! Defines an Auto Scaling group as `DescribeAutoScalingGroups` returns it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{HealthyRange, Instance, LaunchSettings, LifecycleStage};
use crate::clouds::aws::ids::AsgId;
use crate::clouds::aws::xml::{Node, parsed};
use crate::fleet::Tags;
use crate::http::{Error, ErrorKind, Result};

/// One entry of `DescribeAutoScalingGroups`.
pub struct ListedAsg {
    pub id: AsgId,
    pub asg: AutoScalingGroup,
    /// Only the ARN could be parsed, so the other fields are empty.
    is_malformed: bool,
}

impl ListedAsg {
    /// Each entry is parsed separately, so that one malformed group does not hide the others.
    pub fn parse(group: Node<'_>) -> Result<Self> {
        let text = |field| group.child(field)?.text();
        let id = text("AutoScalingGroupARN").and_then(AsgId::parse);
        let id = id.ok_or_else(|| malformed(text("AutoScalingGroupName").unwrap_or("a group")))?;
        // `validated` reports the failure. Serde's own error is dropped, because it quotes the value.
        let asg = AutoScalingGroup::deserialize(group).ok();
        Ok(Self { id, is_malformed: asg.is_none(), asg: asg.unwrap_or_default() })
    }

    /// Fails for a malformed group, which can be listed but not read or changed.
    pub fn validated(self) -> Result<Self> {
        if self.is_malformed { Err(malformed(&self.id.name)) } else { Ok(self) }
    }
}

/// The reply itself was complete, so this error is not transient and must not count as an outage.
fn malformed(name: &str) -> Error {
    Error::new(ErrorKind::Rejected, format!("{name} is not described in the documented shape"))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AutoScalingGroup {
    #[serde(flatten)]
    pub launch: LaunchSettings,
    #[serde(deserialize_with = "parsed")]
    pub desired_capacity: Option<u32>,
    pub desired_capacity_type: Option<String>,
    #[serde(deserialize_with = "parsed")]
    pub min_size: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    pub max_size: Option<u32>,
    pub health_check_type: Option<String>,
    #[serde(deserialize_with = "parsed")]
    health_check_grace_period: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    default_instance_warmup: Option<u32>,
    #[serde(rename = "TargetGroupARNs")]
    target_group_arns: Vec<String>,
    load_balancer_names: Vec<String>,
    traffic_sources: Vec<TrafficSource>,
    instance_maintenance_policy: MaintenancePolicy,
    pub instances: Vec<Instance>,
    pub suspended_processes: Vec<Process>,
    pub warm_pool_configuration: Option<WarmPoolConfiguration>,
    #[serde(deserialize_with = "parsed")]
    pub warm_pool_size: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    pub new_instances_protected_from_scale_in: Option<bool>,
    #[serde(deserialize_with = "parsed")]
    pub max_instance_lifetime: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    pub capacity_rebalance: Option<bool>,
    pub availability_zone_impairment_policy: ZoneImpairmentPolicy,
    tags: Vec<Tag>,
    pub operator: Operator,
    /// This is set only while the group is being deleted.
    pub status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct TrafficSource {
    /// An ARN, or the name of a classic load balancer.
    identifier: String,
}

/// A value of -1 means that the policy was cleared. It does not parse, and so becomes `None`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct MaintenancePolicy {
    #[serde(deserialize_with = "parsed")]
    min_healthy_percentage: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    max_healthy_percentage: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Process {
    pub process_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WarmPoolConfiguration {
    pub pool_state: Option<String>,
    /// This is set only while the warm pool is being deleted.
    pub status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ZoneImpairmentPolicy {
    #[serde(deserialize_with = "parsed")]
    pub zonal_shift_enabled: Option<bool>,
    pub impaired_zone_health_check_behavior: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Tag {
    key: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Operator {
    pub principal: Option<String>,
}

impl AutoScalingGroup {
    pub fn all_tags(&self) -> Tags {
        self.tags.iter().map(|tag| (&tag.key, &tag.value)).collect()
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str())
    }

    /// Returns the names of the EKS cluster and node group that own the group.
    pub fn node_group(&self) -> Option<(&str, &str)> {
        self.tag("eks:cluster-name").zip(self.tag("eks:nodegroup-name"))
    }

    /// Returns the orchestrator that runs workloads on the instances, unless a managed node group drains them.
    pub fn orchestrator(&self) -> Option<&'static str> {
        let is_kubernetes = self.tags.iter().any(|tag| tag.key.starts_with("kubernetes.io/cluster/"));
        match self.tag("AmazonECSManaged") {
            Some(_) => Some("ECS"),
            None => (is_kubernetes && self.node_group().is_none()).then_some("Kubernetes"),
        }
    }

    fn traffic_sources(&self) -> impl Iterator<Item = &str> {
        let sources = self.traffic_sources.iter().map(|source| &source.identifier);
        sources.chain(&self.target_group_arns).chain(&self.load_balancer_names).map(String::as_str)
    }

    pub fn has_load_balancer(&self) -> bool {
        self.traffic_sources().next().is_some()
    }

    pub fn target_groups(&self) -> BTreeSet<&str> {
        self.traffic_sources().filter(|source| source.contains(":elasticloadbalancing:")).collect()
    }

    pub fn classic_load_balancers(&self) -> BTreeSet<&str> {
        self.traffic_sources().filter(|source| !source.starts_with("arn:")).collect()
    }

    pub fn has_health_check_type(&self, kind: &str) -> bool {
        self.health_check_type.iter().flat_map(|kinds| kinds.split(',')).any(|each| each.trim() == kind)
    }

    /// Whether Auto Scaling uses a health check other than EC2's status checks.
    pub fn has_health_check(&self) -> bool {
        (self.has_health_check_type("ELB") || self.has_health_check_type("VPC_LATTICE"))
            && self.has_load_balancer()
            && !self.is_suspended("HealthCheck")
    }

    /// Whether the instances get traffic from a load balancer whose health check Auto Scaling ignores. Under an
    /// orchestrator, that check says where the workload runs, and not whether the instance works.
    pub fn ignores_load_balancer(&self) -> bool {
        self.has_load_balancer()
            && !self.has_health_check()
            && self.orchestrator().is_none()
            && self.node_group().is_none()
    }

    /// The health check grace period, in seconds.
    pub fn grace_period(&self) -> u32 {
        self.health_check_grace_period.unwrap_or(0)
    }

    /// The warm-up in seconds that a refresh should use. Every instance is `Healthy` during the grace period, so a
    /// shorter warm-up could let a broken version through every batch.
    pub fn warmup(&self) -> u32 {
        let warmup = self.default_instance_warmup.unwrap_or(self.grace_period());
        if self.has_health_check() { warmup.max(self.grace_period()) } else { warmup }
    }

    pub fn maintenance_policy(&self) -> Option<HealthyRange> {
        let policy = &self.instance_maintenance_policy;
        let max = policy.max_healthy_percentage?.clamp(100, 200);
        Some(HealthyRange { min: policy.min_healthy_percentage.unwrap_or(100).min(100), max: Some(max) })
    }

    fn counts_units(&self) -> bool {
        self.desired_capacity_type.as_deref().is_none_or(|kind| kind == "units")
    }

    /// Whether the instances can be compared with the desired capacity, which may be in vCPUs or memory.
    pub fn is_capacity_known(&self) -> bool {
        self.counts_units() || self.instances.iter().all(|it| it.weighted_capacity.is_some())
    }

    /// The desired capacity, if it is a number of instances.
    pub fn desired_instances(&self) -> Option<u32> {
        let is_unweighted = self.counts_units() && self.instances.iter().all(|it| it.weight() == 1);
        if is_unweighted { self.desired_capacity } else { None }
    }

    /// Whether the group should have instances but has none in service.
    pub fn is_out_of_service(&self) -> bool {
        self.desired_capacity.is_some_and(|desired| desired > 0)
            && self
                .instances
                .iter()
                .all(|it| !matches!(it.stage(), LifecycleStage::InService | LifecycleStage::Unknown))
    }

    /// Whether the group is below its desired capacity, even counting the instances that are starting.
    pub fn is_below_capacity(&self) -> bool {
        let instances = self.instances.iter().filter(|it| it.counts_as_capacity());
        let units = instances.map(Instance::weight).fold(0, u32::saturating_add);
        self.desired_capacity
            .is_some_and(|desired| units < desired && (self.is_capacity_known() || units == 0))
    }
}
