//! An instance refresh, and what it is as a rollout.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::launch::Launch;
use crate::clouds::aws::xml::parsed;
use crate::fleet::{Event, Rollout, RolloutState, Severity, Text};

const DEFAULT_CHECKPOINT_DELAY: u32 = 3600;

#[derive(Clone, Debug, PartialEq, Eq, Display, EnumString)]
pub enum Status {
    Pending,
    InProgress,
    Baking,
    Cancelling,
    RollbackInProgress,
    Successful,
    Failed,
    Cancelled,
    RollbackSuccessful,
    RollbackFailed,
    #[strum(default)]
    Other(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Refresh {
    #[serde(rename = "InstanceRefreshId")]
    pub id: String,
    status: String,
    pub status_reason: Option<String>,
    #[serde(deserialize_with = "parsed")]
    pub start_time: Option<Timestamp>,
    #[serde(deserialize_with = "parsed")]
    end_time: Option<Timestamp>,
    #[serde(deserialize_with = "parsed")]
    percentage_complete: Option<u32>,
    pub preferences: Preferences,
    pub desired_configuration: Option<Launch>,
    pub rollback_details: RollbackDetails,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Preferences {
    #[serde(deserialize_with = "parsed")]
    min_healthy_percentage: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    max_healthy_percentage: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    instance_warmup: Option<u32>,
    checkpoint_percentages: Vec<String>,
    #[serde(deserialize_with = "parsed")]
    checkpoint_delay: Option<u32>,
    #[serde(deserialize_with = "parsed")]
    bake_time: Option<u32>,
    scale_in_protected_instances: Option<String>,
    pub alarm_specification: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RollbackDetails {
    pub rollback_reason: Option<String>,
    #[serde(deserialize_with = "parsed")]
    rollback_start_time: Option<Timestamp>,
}

/// The two healthy percentages. The gap between them is the batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub least: u32,
    pub most: Option<u32>,
}

impl Bounds {
    /// How many of `size` instances go at once, and for how many of those a replacement comes first.
    pub fn batch(self, size: u32) -> (u32, u32) {
        let down = size.saturating_sub(size.saturating_mul(self.least).div_ceil(100));
        let surge = (size.saturating_mul(self.most.unwrap_or(100)) / 100).saturating_sub(size);
        match down + surge {
            // When both cannot hold, only a stated upper bound makes it launch first.
            0 => (1, u32::from(self.most.is_some())),
            at_once => (at_once, surge),
        }
    }
}

impl Refresh {
    pub fn status(&self) -> Status {
        self.status.parse().unwrap_or_else(|_| Status::Other(self.status.clone()))
    }

    pub fn state(&self) -> RolloutState {
        match self.status() {
            Status::Pending | Status::InProgress | Status::Baking => RolloutState::Running,
            Status::Cancelling | Status::RollbackInProgress => RolloutState::Running,
            Status::Successful => RolloutState::Completed,
            Status::Failed | Status::RollbackFailed | Status::RollbackSuccessful => RolloutState::Failed,
            Status::Cancelled => RolloutState::Stopped,
            Status::Other(_) if self.end_time.is_some() => RolloutState::Stopped,
            Status::Other(_) => RolloutState::Unrecognised,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state(), RolloutState::Running | RolloutState::Unrecognised)
    }

    pub fn is_going_forward(&self) -> bool {
        matches!(self.status(), Status::Pending | Status::InProgress | Status::Baking)
    }

    pub fn bounds(&self) -> Bounds {
        let preferences = &self.preferences;
        Bounds {
            least: preferences.min_healthy_percentage.unwrap_or(90),
            most: preferences.max_healthy_percentage,
        }
    }

    pub fn waits_for_protected(&self) -> bool {
        self.preferences.scale_in_protected_instances.as_deref().is_none_or(|choice| choice == "Wait")
    }

    pub fn reason_holds(&self, phrase: &str) -> bool {
        self.status_reason.as_deref().is_some_and(|reason| reason.contains(phrase))
    }

    /// `InProgress, 40%: Waiting for…`.
    pub fn describe(&self) -> String {
        let percent = self.percentage_complete.map(|percent| format!(", {percent}%")).unwrap_or_default();
        let reason = self.status_reason.as_ref().or(self.rollback_details.rollback_reason.as_ref());
        format!("{}{percent}{}", self.status, reason.map(|reason| format!(": {reason}")).unwrap_or_default())
    }

    pub fn checkpoints(&self) -> Vec<u32> {
        self.preferences.checkpoint_percentages.iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// `settling` is how long the group gives a new instance, and `last_activity` when it last gained or lost one.
    pub fn rollout(&self, settling: u32, last_activity: Option<Timestamp>) -> Rollout {
        let (status, percent, preferences) =
            (self.status(), self.percentage_complete.unwrap_or(0).min(100), &self.preferences);
        // No status says "at a checkpoint", so any wait past one may be, unless the reason names an instance.
        let may_be_at_checkpoint = self.checkpoints().iter().any(|checkpoint| *checkpoint <= percent)
            && !self.reason_holds("For example");
        let (advance, pause) = match status {
            Status::Baking => (101, preferences.bake_time.unwrap_or(0)),
            // The percentage falls as a rollback gets further.
            Status::RollbackInProgress => (202 - percent, 0),
            Status::Cancelling => (203, 0),
            _ if may_be_at_checkpoint => {
                (percent, preferences.checkpoint_delay.unwrap_or(DEFAULT_CHECKPOINT_DELAY))
            }
            _ => (percent, 0),
        };
        let moved_at = match status {
            _ if !self.is_live() => self.end_time,
            Status::Cancelling => None,
            Status::InProgress if percent == 0 => self.start_time,
            _ => last_activity.map(|at| {
                [self.start_time, self.rollback_details.rollback_start_time]
                    .into_iter()
                    .flatten()
                    .fold(at, Ord::max)
            }),
        };
        let warmup = preferences.instance_warmup.unwrap_or(0).max(settling);
        Rollout {
            started_at: self.start_time,
            moved_at,
            advance,
            progress: self.is_going_forward().then(|| f64::from(percent) / 100.0),
            allowance: Duration::from_secs(u64::from(warmup) + u64::from(pause)),
            message: Some(self.describe().into()),
            ..Rollout::new(&self.id, self.state())
        }
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        let outcome = if self.status() == Status::Successful { Severity::Info } else { Severity::Trouble };
        let events = [
            (self.start_time, Severity::Info, Text::from("instance refresh began")),
            (self.rollback_details.rollback_start_time, Severity::Trouble, "its rollback began".into()),
            (self.end_time, outcome, format!("instance refresh ended: {}", self.describe()).into()),
        ];
        events.into_iter().filter_map(|(at, severity, text)| Some(Event { at: at?, severity, text }))
    }
}
