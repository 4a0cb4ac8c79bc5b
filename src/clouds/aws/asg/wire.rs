//! Groups, instances and scaling activities, as Auto Scaling describes them.

use jiff::Timestamp;
use serde::Deserialize;

use super::launch::Launch;
use crate::clouds::aws::xml::parsed;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Description {
    #[serde(rename = "AutoScalingGroupARN")]
    pub arn: String,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(deserialize_with = "parsed")]
    pub desired_capacity: Option<u32>,
    desired_capacity_type: Option<String>,
    pub health_check_type: Option<String>,
    #[serde(deserialize_with = "parsed")]
    pub health_check_grace_period: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    default_instance_warmup: Option<u32>,
    instance_maintenance_policy: MaintenancePolicy,
    pub instances: Vec<Instance>,
    suspended_processes: Vec<Process>,
    tags: Vec<Tag>,
    pub operator: Operator,
    /// Set only while it is being deleted.
    pub status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct MaintenancePolicy {
    #[serde(deserialize_with = "parsed")]
    max_healthy_percentage: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Process {
    process_name: String,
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

impl Description {
    /// The EKS cluster and node group that it belongs to.
    pub fn node_group(&self) -> Option<(&str, &str)> {
        let tag = |key| self.tags.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str());
        tag("eks:cluster-name").zip(tag("eks:nodegroup-name"))
    }

    /// The suspended processes that hold a refresh up.
    pub fn suspended(&self) -> Vec<&str> {
        let names = self.suspended_processes.iter().map(|process| process.process_name.as_str());
        names.filter(|name| matches!(*name, "Launch" | "Terminate" | "InstanceRefresh")).collect()
    }

    /// Whether anything but EC2's own status checks judges an instance.
    pub fn has_health_check(&self) -> bool {
        let mut kinds = self.health_check_type.iter().flat_map(|kinds| kinds.split(','));
        kinds.any(|kind| !matches!(kind.trim(), "EC2" | "EBS"))
    }

    /// In seconds.
    pub fn warmup(&self) -> u32 {
        self.default_instance_warmup.or(self.health_check_grace_period).unwrap_or(0)
    }

    pub fn may_surge(&self) -> bool {
        self.instance_maintenance_policy.max_healthy_percentage != Some(100)
    }

    fn counts_units(&self) -> bool {
        self.desired_capacity_type.as_deref().is_none_or(|kind| kind == "units")
    }

    /// The desired capacity, where that is a number of instances.
    pub fn desired_instances(&self) -> Option<u32> {
        self.desired_capacity
            .filter(|_| self.counts_units() && self.instances.iter().all(|it| it.weight() == 1))
    }

    /// Whether it should have instances, and none is in service.
    pub fn is_out_of_service(&self) -> bool {
        self.desired_capacity.is_some_and(|desired| desired > 0)
            && self.instances.iter().all(|it| it.stage() != Stage::InService)
    }

    /// Whether it has less than it should, counting what is still starting.
    pub fn is_short(&self) -> bool {
        let live =
            self.instances.iter().filter(|it| matches!(it.stage(), Stage::Starting | Stage::InService));
        let units = live.map(Instance::weight).fold(0, u32::saturating_add);
        self.desired_capacity.is_some_and(|desired| units < desired && (self.counts_units() || units == 0))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Instance {
    pub instance_id: String,
    pub instance_type: Option<String>,
    pub availability_zone: Option<String>,
    pub lifecycle_state: String,
    pub health_status: String,
    pub image_id: Option<String>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(deserialize_with = "parsed")]
    protected_from_scale_in: Option<bool>,
    #[serde(deserialize_with = "parsed")]
    weighted_capacity: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Starting,
    InService,
    /// On standby, or in the warm pool.
    Aside,
    Leaving,
}

impl Instance {
    pub fn stage(&self) -> Stage {
        match self.lifecycle_state.split(':').next().unwrap_or_default() {
            "InService" => Stage::InService,
            "Standby" | "EnteringStandby" | "Warmed" | "Quarantined" => Stage::Aside,
            "Terminating" | "Terminated" | "Detaching" | "Detached" => Stage::Leaving,
            // The list keeps growing, and what is not known to be in service is not called healthy.
            _ => Stage::Starting,
        }
    }

    pub fn is_protected(&self) -> bool {
        self.protected_from_scale_in == Some(true)
    }

    pub fn weight(&self) -> u32 {
        self.weighted_capacity.unwrap_or(1)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Activity {
    pub description: String,
    status_code: String,
    pub status_message: Option<String>,
    #[serde(deserialize_with = "parsed")]
    pub start_time: Option<Timestamp>,
}

impl Activity {
    pub fn is_launch(&self) -> bool {
        self.description.starts_with("Launching")
    }

    /// By its code alone: one that failed can show a progress of 100.
    pub fn has_failed(&self) -> bool {
        matches!(self.status_code.as_str(), "Failed" | "Cancelled")
    }

    pub fn has_succeeded(&self) -> bool {
        self.status_code == "Successful"
    }
}
