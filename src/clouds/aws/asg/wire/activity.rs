//! Defines a scaling activity as `DescribeScalingActivities` returns it.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use crate::clouds::aws::xml::parsed;
use crate::fleet::elapsed;

#[derive(Default)]
pub struct Activities {
    /// The activities, newest first.
    pub listed: Vec<ScalingActivity>,
    /// Whether older activities exist that were not read.
    pub is_truncated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ScalingActivity {
    pub description: String,
    pub cause: String,
    status_code: String,
    pub status_message: Option<String>,
    #[serde(deserialize_with = "parsed")]
    pub start_time: Option<Timestamp>,
    #[serde(deserialize_with = "parsed")]
    end_time: Option<Timestamp>,
}

impl ScalingActivity {
    /// Returns the instance id in a description such as `Launching a new EC2 instance: i-0abc`.
    pub fn instance(&self) -> Option<&str> {
        self.description.split([' ', '.', ',']).find(|word| word.starts_with("i-"))
    }

    pub fn is_launch(&self) -> bool {
        self.description.starts_with("Launching")
    }

    pub fn is_termination(&self) -> bool {
        self.description.starts_with("Terminating")
    }

    /// Only the status code counts, because a failed activity can report 100% progress.
    pub fn has_failed(&self) -> bool {
        matches!(self.status_code.as_str(), "Failed" | "Cancelled")
    }

    pub fn failure_reason(&self) -> &str {
        self.status_message.as_ref().unwrap_or(&self.description)
    }

    pub fn has_succeeded(&self) -> bool {
        self.status_code == "Successful"
    }

    pub fn is_running(&self) -> bool {
        !self.has_failed() && !self.has_succeeded() && self.end_time.is_none()
    }

    pub fn is_draining(&self) -> bool {
        self.status_code.ends_with("ConnectionDraining")
    }

    /// Returns the end time, or the start time if the activity is still running.
    pub fn time(&self) -> Option<Timestamp> {
        self.end_time.or(self.start_time)
    }

    fn cause_contains(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.cause.contains(phrase))
    }

    /// Whether the activity terminates or replaces an unhealthy instance.
    pub fn is_for_health(&self) -> bool {
        self.cause_contains(&["health", "status check"])
    }

    /// No field links an activity to a refresh, so this rules out the other causes that Auto Scaling reports.
    pub fn may_be_for_refresh(&self) -> bool {
        !self.is_for_health() && !self.cause_contains(&["desired capacity from", "balanc", "interruption"])
    }

    /// Whether an instance failed a health check or its launch hook. An instance that someone stopped or terminated
    /// is also replaced as unhealthy, but that is no evidence against its version.
    pub fn is_instance_failure(&self) -> bool {
        self.is_termination() && self.is_for_health() && !self.cause_contains(&["terminated or stopped"])
            || self.is_launch() && self.has_failed() && self.instance().is_some()
    }

    pub fn is_termination_by_name(&self) -> bool {
        self.is_termination() && self.cause_contains(&["in response to a user request"])
    }

    pub fn age(&self) -> Duration {
        self.time().map_or(Duration::MAX, |at| elapsed(at, Timestamp::now()))
    }
}
