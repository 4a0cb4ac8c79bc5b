//! Azure's JSON for a scale set and its rolling upgrades.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::clouds::azure::vm::wire::{Network, Storage};
use crate::clouds::azure::wire::{ApiError, ImageReference, Provisioning};
use crate::clouds::shared::tags;
use crate::fleet::Tags;
use crate::http::lenient::{null_as_default, or_default};

#[derive(Debug, Deserialize)]
pub struct ScaleSet {
    pub id: Option<String>,
    pub location: Option<String>,
    pub etag: Option<String>,
    #[serde(default = "Tags::none", deserialize_with = "tags::parse")]
    pub tags: Tags,
    pub sku: Option<Sku>,
    pub properties: SetProperties,
}

#[derive(Debug, Deserialize)]
pub struct Sku {
    pub name: Option<String>,
    pub capacity: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SetProperties {
    #[serde(deserialize_with = "or_default")]
    pub provisioning_state: Provisioning,
    pub orchestration_mode: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub upgrade_policy: UpgradePolicy,
    #[serde(deserialize_with = "null_as_default")]
    pub virtual_machine_profile: VmProfile,
    #[serde(deserialize_with = "or_default")]
    pub automatic_repairs_policy: RepairsPolicy,
    #[serde(deserialize_with = "or_default")]
    pub resiliency_policy: ResiliencyPolicy,
    #[serde(deserialize_with = "or_default")]
    pub spot_restore_policy: Toggle,
    #[serde(deserialize_with = "or_default")]
    pub overprovision: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Toggle {
    pub enabled: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RepairsPolicy {
    pub enabled: Option<bool>,
    pub grace_period: Option<SignedDuration>,
    pub repair_action: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResiliencyPolicy {
    pub automatic_zone_rebalancing_policy: Toggle,
    #[serde(rename = "resilientVMCreationPolicy")]
    pub creation: Toggle,
    #[serde(rename = "resilientVMDeletionPolicy")]
    pub deletion: Toggle,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradePolicy {
    pub mode: Option<Mode>,
    #[serde(deserialize_with = "null_as_default")]
    pub rolling_upgrade_policy: RollingPolicy,
    #[serde(rename = "automaticOSUpgradePolicy", deserialize_with = "null_as_default")]
    pub os_policy: OsPolicy,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, Display)]
pub enum Mode {
    #[serde(alias = "manual")]
    Manual,
    #[serde(alias = "rolling")]
    Rolling,
    #[serde(alias = "automatic")]
    Automatic,
    #[serde(other)]
    Unknown,
}

/// Any change resends this whole block, in case Azure replaces it and does not merge.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollingPolicy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_batch_instance_percent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unhealthy_instance_percent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unhealthy_upgraded_instance_percent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_time_between_batches: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_cross_zone_upgrade: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prioritize_unhealthy_instances: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_failed_instances_on_policy_breach: Option<bool>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<bool>,
}

impl RollingPolicy {
    const DEFAULT_PERCENT: u32 = 20;

    pub fn batch_percent(&self) -> u32 {
        self.max_batch_instance_percent.unwrap_or(Self::DEFAULT_PERCENT).min(100)
    }

    pub fn batch_size(&self, total: u32) -> u32 {
        (total.saturating_mul(self.batch_percent()) / 100).max(1)
    }

    pub fn unhealthy_limit(&self) -> u32 {
        self.max_unhealthy_instance_percent.unwrap_or(Self::DEFAULT_PERCENT).min(100)
    }

    pub fn pause(&self) -> Duration {
        let pause =
            self.pause_time_between_batches.as_ref().and_then(|text| text.parse::<SignedDuration>().ok());
        pause.unwrap_or_default().unsigned_abs()
    }
}

/// Any change resends this whole block, as with [`RollingPolicy`].
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OsPolicy {
    #[serde(rename = "enableAutomaticOSUpgrade", skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disable_automatic_rollback: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub use_rolling_upgrade_policy: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub os_rolling_upgrade_deferral: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VmProfile {
    #[serde(deserialize_with = "null_as_default")]
    pub storage_profile: Storage,
    #[serde(deserialize_with = "null_as_default")]
    pub network_profile: Network,
    #[serde(deserialize_with = "null_as_default")]
    pub extension_profile: Extensions,
    #[serde(deserialize_with = "or_default")]
    pub scheduled_events_profile: ScheduledEvents,
    #[serde(deserialize_with = "or_default")]
    pub priority: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub time_created: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduledEvents {
    pub terminate_notification_profile: Notification,
    pub os_image_notification_profile: Notification,
}

/// Azure notifies an instance before it deletes or reimages it, and waits for an acknowledgement.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    enable: Option<bool>,
    not_before_timeout: Option<SignedDuration>,
}

impl Notification {
    const MAX_DELAY: Duration = Duration::from_secs(15 * 60);

    pub fn delay(&self) -> Duration {
        match self.enable {
            Some(true) => self.not_before_timeout.map_or(Self::MAX_DELAY, SignedDuration::unsigned_abs),
            _ => Duration::ZERO,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Extensions {
    #[serde(deserialize_with = "null_as_default")]
    pub extensions: Vec<Extension>,
    #[serde(deserialize_with = "or_default")]
    pub extensions_time_budget: Option<SignedDuration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Extension {
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub properties: ExtensionProperties,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ExtensionProperties {
    #[serde(deserialize_with = "null_as_default")]
    pub publisher: String,
    #[serde(rename = "type", deserialize_with = "null_as_default")]
    pub kind: String,
    #[serde(deserialize_with = "or_default")]
    pub settings: HealthSettings,
}

/// The health extension's settings. No other settings are parsed, because they contain scripts and
/// credentials.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthSettings {
    grace_period: Option<Number>,
    interval_in_seconds: Option<Number>,
    number_of_probes: Option<Number>,
}

/// Settings are free-form JSON, and templates often quote their numbers.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Number {
    Plain(u32),
    Quoted(String),
}

impl HealthSettings {
    const MAX_GRACE_SECONDS: u32 = 14_400;

    /// How long a new instance may be `Initializing`.
    pub fn grace_period(&self) -> Duration {
        let value = |number: &Option<Number>| match number.as_ref()? {
            Number::Plain(number) => Some(*number),
            Number::Quoted(text) => text.parse().ok(),
        };
        let (interval, probes) =
            (value(&self.interval_in_seconds).unwrap_or(5), value(&self.number_of_probes).unwrap_or(1));
        let seconds = value(&self.grace_period).unwrap_or(interval.saturating_mul(probes));
        Duration::from_secs(seconds.min(Self::MAX_GRACE_SECONDS).into())
    }
}

#[derive(Debug, Deserialize)]
pub struct Upgrade {
    pub properties: UpgradeProperties,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradeProperties {
    #[serde(deserialize_with = "or_default")]
    pub policy: RollingPolicy,
    #[serde(deserialize_with = "null_as_default")]
    pub running_status: RunningStatus,
    #[serde(deserialize_with = "or_default")]
    pub progress: Option<UpgradeProgress>,
    pub error: Option<ApiError>,
    /// Only the OS upgrade history has this field.
    pub started_by: Option<String>,
    pub target_image_reference: Option<ImageReference>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunningStatus {
    #[serde(deserialize_with = "or_default")]
    pub code: UpgradeCode,
    pub last_action: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub start_time: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub last_action_time: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Display)]
pub enum UpgradeCode {
    RollingForward,
    RollingBack,
    Completed,
    #[serde(alias = "Canceled")]
    Cancelled,
    Faulted,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct UpgradeProgress {
    #[serde(rename = "successfulInstanceCount")]
    pub successful: u16,
    #[serde(rename = "failedInstanceCount")]
    pub failed: u16,
    #[serde(rename = "inProgressInstanceCount")]
    pub in_progress: u16,
    #[serde(rename = "pendingInstanceCount")]
    pub pending: u16,
}
