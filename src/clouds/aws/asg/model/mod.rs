//! Holds everything that was read about an Auto Scaling group, and interprets it without making any calls.

mod activities;
mod batch;
mod facts;
mod group;
mod health;
mod hooks;
mod members;
mod processes;
mod progress;
mod replacement_loop;
mod warm_pool;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

pub use self::group::overall_status;
pub use self::members::{InstanceCounts, Replace};
use self::replacement_loop::ReplacementLoop;
pub use self::warm_pool::WarmPool;
use super::wire::{
    Activities, AutoScalingGroup, Instance, LaunchSettings, LifecycleHook, LifecycleStage, ListedAsg,
    Refresh, RefreshStatus, TargetHealth,
};
use crate::clouds::aws::ids::AsgId;
use crate::clouds::aws::launch_template::{ResolvedVersion, TemplateSpec};
use crate::http::Error;

/// An Auto Scaling group with its refreshes and the results of the optional requests.
pub struct AsgState {
    pub id: AsgId,
    pub asg: AutoScalingGroup,
    /// The refreshes, newest first.
    pub refreshes: Vec<Refresh>,
    pub resolved: HashMap<TemplateSpec, ResolvedVersion>,
    /// This is `None` if the activities could not be read.
    pub activities: Option<Activities>,
    /// The load balancers' health by instance id. It is empty if they were not queried, or one did not reply.
    pub target_health: HashMap<String, TargetHealth>,
    pub replacement_loop: Option<ReplacementLoop>,
    pub warm_pool: WarmPool,
    pub hooks: Vec<LifecycleHook>,
    pub images: Images,
    /// The error from a request that is needed to assess the group. A cancel or a rollback can proceed despite it.
    pub read_error: Option<Error>,
}

/// The AMIs of a group whose template takes its image from a Systems Manager parameter. Instances of one version
/// may then run different images.
#[derive(Default)]
pub struct Images {
    /// The AMI that the parameter of each numbered version contains now.
    pub current: HashMap<TemplateSpec, String>,
    pub by_instance: HashMap<String, String>,
}

impl AsgState {
    pub fn new(listed: ListedAsg, refreshes: Vec<Refresh>) -> Self {
        Self {
            id: listed.id,
            asg: listed.asg,
            refreshes,
            resolved: HashMap::new(),
            activities: None,
            target_health: HashMap::new(),
            replacement_loop: None,
            warm_pool: WarmPool::None,
            hooks: Vec::new(),
            images: Images::default(),
            read_error: None,
        }
    }

    /// Returns a hash of the group that changes whenever its activities or load balancers may have something new.
    pub fn fingerprint(&self) -> u64 {
        let (asg, mut hasher) = (&self.asg, DefaultHasher::new());
        self.id.arn.id().hash(&mut hasher);
        for instance in &asg.instances {
            (&instance.instance_id, &instance.lifecycle_state, &instance.health_status).hash(&mut hasher);
        }
        (asg.desired_capacity, asg.grace_period(), asg.has_health_check()).hash(&mut hasher);
        (asg.skips_load_balancer(), self.active_refresh().map(|refresh| &refresh.id)).hash(&mut hasher);
        hasher.finish()
    }

    /// Whether the group would look the same without its activities and its load balancers' health.
    pub fn is_uneventful(&self) -> bool {
        let (asg, joins) = (&self.asg, self.join_activities());
        self.activities.is_some()
            && self.active_refresh().is_none()
            && self.replacement_loop.is_none()
            && asg.is_capacity_known()
            && !asg.is_below_capacity()
            && !asg.is_out_of_service()
            && !asg.skips_load_balancer()
            && self.target_health.values().all(|health| {
                *health == TargetHealth::Healthy
                    || *health == TargetHealth::Unchecked && !asg.has_health_check()
            })
            && !asg.instances.iter().any(|it| {
                it.stage() == LifecycleStage::Starting
                    || self.is_in_grace_period(joins.get(it.instance_id.as_str()).copied())
            })
    }

    pub fn latest_refresh(&self) -> Option<&Refresh> {
        self.active_refresh().or(self.refreshes.first())
    }

    pub fn active_refresh(&self) -> Option<&Refresh> {
        self.refreshes.iter().find(|refresh| refresh.is_active())
    }

    /// Returns the settings that new instances launch with: those of a running refresh, or else the group's own.
    pub fn effective_launch(&self) -> &LaunchSettings {
        let forward = self.active_refresh().filter(|refresh| refresh.is_going_forward());
        forward.and_then(|refresh| refresh.desired_configuration.as_ref()).unwrap_or(&self.asg.launch)
    }

    /// Returns the numbered version that the group itself uses.
    pub fn saved_version(&self) -> Option<TemplateSpec> {
        self.numbered(&self.asg.launch.spec()?)
    }

    pub fn is_same_version(&self, one: &LaunchSettings, other: &LaunchSettings) -> bool {
        let numbered = |launch: &LaunchSettings| self.numbered(&launch.spec()?);
        numbered(one) == numbered(other)
    }

    pub fn target_health(&self, instance: &Instance) -> Option<&TargetHealth> {
        self.target_health.get(&instance.instance_id)
    }

    pub fn image_of(&self, instance: &Instance) -> Option<&str> {
        self.images.by_instance.get(&instance.instance_id).map(String::as_str)
    }

    /// Returns the AMI that the image parameter of `spec` contains now.
    pub fn current_image(&self, spec: &TemplateSpec) -> Option<&str> {
        self.images.current.get(&self.numbered(spec)?).map(String::as_str)
    }

    pub fn has_instance_on(&self, spec: &TemplateSpec) -> bool {
        self.asg.instances.iter().any(|it| it.launch.spec().as_ref() == Some(spec))
    }

    /// Returns the version of the last refresh, if that has not succeeded and the group uses another version.
    pub fn unfinished_version(&self) -> Option<TemplateSpec> {
        let unfinished =
            self.latest_refresh().filter(|refresh| refresh.status() != RefreshStatus::Successful)?;
        self.numbered(&unfinished.desired_configuration.as_ref()?.spec()?)
            .filter(|it| Some(it) != self.saved_version().as_ref())
    }
}
