//! Defines the actions on an Auto Scaling group that steps store in the journal, and the request for each.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::wire::{HealthyRange, LaunchSettings, Refresh};
use crate::clouds::ActionEffect;
use crate::clouds::aws::api::{Operation, operation};
use crate::clouds::aws::ids::AsgId;
use crate::clouds::aws::launch_template::TemplateSpec;
use crate::http::{Reply, Request, Result};

/// A step's payload. The tags and field names in this file are stored, and must keep their spelling.
#[derive(Serialize, Deserialize)]
pub struct AsgAction {
    pub group: AsgId,
    #[serde(rename = "task")]
    pub operation: AsgOperation,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum AsgOperation {
    /// Cancels a refresh. `refresh` is `None` if the refreshes could not be read. With `immediately`, the cancel does
    /// not wait for instances that are launching or terminating.
    Cancel {
        refresh: Option<String>,
        #[serde(rename = "at_once")]
        immediately: bool,
    },
    AwaitStop,
    Repoint {
        from: LaunchSettings,
        to: LaunchSettings,
        /// No instance ran `to` when the plan was made. If one does now, the group must have used that version.
        #[serde(default)]
        is_first_use: bool,
    },
    Start(StartRefresh),
    RollBack {
        refresh: String,
        saved: LaunchSettings,
    },
    /// Waits for a running refresh or rollback that is already going to the wanted version.
    Follow {
        refresh: String,
        backwards: bool,
    },
    Terminate(Terminate),
}

/// Terminates instances without lowering the desired capacity, so that Auto Scaling replaces them.
#[derive(Serialize, Deserialize)]
pub struct Terminate {
    pub instances: Vec<String>,
    /// Every instance that the group had when the plan was made. Any other is a replacement.
    pub original: Vec<String>,
    /// The launch settings that the group must have when the request is sent, and the version that they resolve to.
    pub saved: LaunchSettings,
    pub version: Option<TemplateSpec>,
}

#[derive(Serialize, Deserialize)]
pub struct StartRefresh {
    /// The id of the newest refresh when the plan was made.
    pub after: Option<String>,
    /// The launch settings that the group must have when the request is sent.
    pub saved: LaunchSettings,
    /// This is `None` if AWS allows no desired configuration. The refresh then uses the group's own settings.
    pub desired: Option<LaunchSettings>,
    pub bounds: HealthyRange,
    pub warmup: u32,
    pub skip_matching: bool,
}

/// The reply to a write that starts, cancels or rolls back a refresh. It is stored as the step's receipt.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Accepted {
    pub instance_refresh_id: String,
}

impl AsgAction {
    pub fn effect(&self) -> ActionEffect {
        match &self.operation {
            AsgOperation::Terminate(terminate) => {
                ActionEffect::Replaces { at_least: terminate.instances.len() }
            }
            AsgOperation::Start(_) => ActionEffect::Replaces { at_least: 0 },
            _ => ActionEffect::Changes,
        }
    }

    /// Returns the write, or `None` for a step that only waits.
    pub fn request(&self) -> Result<Option<Request>> {
        let (region, auto_scaling_group_name) = (&self.group.arn.region, self.group.name.as_str());
        let request = match &self.operation {
            AsgOperation::Cancel { immediately, .. } => CancelInstanceRefresh {
                wait_for_transitioning_instances: !immediately,
                auto_scaling_group_name,
            }
            .request(region),
            AsgOperation::Repoint { to, .. } => {
                UpdateAutoScalingGroup { launch: to, auto_scaling_group_name }.request(region)
            }
            AsgOperation::Start(start) => start.input(auto_scaling_group_name).request(region),
            AsgOperation::RollBack { .. } => {
                RollbackInstanceRefresh { auto_scaling_group_name }.request(region)
            }
            AsgOperation::Terminate(terminate) => terminate_request(&self.group, &terminate.instances),
            AsgOperation::AwaitStop | AsgOperation::Follow { .. } => return Ok(None),
        };
        request.map(Some)
    }

    /// Returns the refresh that the write affected. Without a usable reply, the step finds it by observing.
    pub fn accepted(&self, reply: &Reply) -> Option<Accepted> {
        match self.operation {
            AsgOperation::Cancel { .. } => CancelInstanceRefresh::decode(reply).ok(),
            AsgOperation::Start(_) => StartInstanceRefresh::decode(reply).ok(),
            AsgOperation::RollBack { .. } => RollbackInstanceRefresh::decode(reply).ok(),
            AsgOperation::Repoint { .. }
            | AsgOperation::Terminate(_)
            | AsgOperation::AwaitStop
            | AsgOperation::Follow { .. } => None,
        }
    }
}

impl StartRefresh {
    /// Every preference is sent, because the API's defaults differ from the web console's.
    fn input<'a>(&'a self, auto_scaling_group_name: &'a str) -> StartInstanceRefresh<'a> {
        StartInstanceRefresh {
            strategy: "Rolling",
            desired_configuration: self.desired.as_ref(),
            preferences: PreferencesInput {
                min_healthy_percentage: self.bounds.min,
                max_healthy_percentage: self.bounds.max,
                instance_warmup: self.warmup,
                bake_time: 0,
                skip_matching: self.skip_matching,
                auto_rollback: false,
                scale_in_protected_instances: "Ignore",
                standby_instances: "Ignore",
            },
            auto_scaling_group_name,
        }
    }

    /// Returns the refreshes that started after the plan was made, newest first.
    pub fn newer<'a>(&self, refreshes: &'a [Refresh]) -> impl Iterator<Item = &'a Refresh> {
        refreshes.iter().take_while(|refresh| Some(&refresh.id) != self.after.as_ref())
    }

    /// Whether `refresh` has the version and percentages that this action sends.
    pub fn matches(&self, refresh: &Refresh) -> bool {
        let spec = |launch: &Option<LaunchSettings>| launch.as_ref().and_then(LaunchSettings::spec);
        refresh.bounds() == self.bounds && spec(&refresh.desired_configuration) == spec(&self.desired)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct CancelInstanceRefresh<'a> {
    wait_for_transitioning_instances: bool,
    auto_scaling_group_name: &'a str,
}
operation!(AutoScaling, CancelInstanceRefresh<'_> => Accepted);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct UpdateAutoScalingGroup<'a> {
    #[serde(flatten)]
    launch: &'a LaunchSettings,
    auto_scaling_group_name: &'a str,
}
operation!(AutoScaling, UpdateAutoScalingGroup<'_> => IgnoredAny);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct StartInstanceRefresh<'a> {
    strategy: &'static str,
    desired_configuration: Option<&'a LaunchSettings>,
    preferences: PreferencesInput,
    auto_scaling_group_name: &'a str,
}
operation!(AutoScaling, StartInstanceRefresh<'_> => Accepted);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct PreferencesInput {
    min_healthy_percentage: u32,
    max_healthy_percentage: Option<u32>,
    instance_warmup: u32,
    bake_time: u32,
    skip_matching: bool,
    auto_rollback: bool,
    scale_in_protected_instances: &'static str,
    standby_instances: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct RollbackInstanceRefresh<'a> {
    auto_scaling_group_name: &'a str,
}
operation!(AutoScaling, RollbackInstanceRefresh<'_> => Accepted);

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct TerminateInstanceInAutoScalingGroup<'a> {
    instance_id: Option<&'a str>,
    instance_ids: &'a [String],
    auto_scaling_group_name: Option<&'a str>,
    should_decrement_desired_capacity: bool,
}
operation!(AutoScaling, TerminateInstanceInAutoScalingGroup<'_> => IgnoredAny);

/// The call has one form for a single instance, and a newer one for several.
pub fn terminate_request(group: &AsgId, instances: &[String]) -> Result<Request> {
    let input = match instances {
        [only] => TerminateInstanceInAutoScalingGroup { instance_id: Some(only), ..Default::default() },
        _ => TerminateInstanceInAutoScalingGroup {
            instance_ids: instances,
            auto_scaling_group_name: Some(&group.name),
            ..Default::default()
        },
    };
    input.request(&group.arn.region)
}
