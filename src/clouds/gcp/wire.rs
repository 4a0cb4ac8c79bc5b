//! The Compute replies that several kinds share. Google omits empty fields, so nearly all are optional.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::http::lenient::or_default;

/// The method that updates VMs by name. Its operation has the same verb.
pub const UPDATE_VERB: &str = "applyUpdatesToInstances";
/// The method that recreates VMs under their own names. Its operation has the same verb.
pub const RECREATE_VERB: &str = "recreateInstances";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    #[serde(alias = "managedInstances")]
    pub items: Option<Vec<T>>,
    pub next_page_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AggregatedPage<T> {
    /// The lists, keyed by scope.
    pub items: Option<BTreeMap<String, ScopedList<T>>>,
    pub unreachables: Option<Vec<String>>,
    pub warning: Option<CodedMessage>,
    pub next_page_token: Option<String>,
}

#[derive(Deserialize)]
pub struct ScopedList<T> {
    #[serde(rename = "instanceGroupManagers", alias = "instanceTemplates", alias = "operations")]
    pub items: Option<Vec<T>>,
    pub warning: Option<CodedMessage>,
}

/// The code and message of a warning or an error.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CodedMessage {
    #[serde(deserialize_with = "or_default")]
    pub code: String,
    #[serde(deserialize_with = "or_default")]
    pub message: String,
}

impl std::fmt::Display for CodedMessage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Errors {
    pub errors: Option<Vec<CodedMessage>>,
}

impl Errors {
    pub fn into_first(self) -> Option<CodedMessage> {
        self.errors?.into_iter().next()
    }
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

/// A Compute operation, which tracks one write.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub name: Option<String>,
    pub client_operation_id: Option<String>,
    pub operation_type: Option<String>,
    pub target_link: Option<String>,
    pub status: Option<OperationStatus>,
    #[serde(default, deserialize_with = "or_default")]
    pub status_message: Option<String>,
    pub user: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub insert_time: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub end_time: Option<Timestamp>,
    pub error: Option<Errors>,
    pub http_error_status_code: Option<u16>,
    pub warnings: Option<Vec<CodedMessage>>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OperationStatus {
    Done,
    #[serde(other)]
    Unfinished,
}

impl Operation {
    /// The last part of the operation's type, which may be `patch` or `compute.instanceGroupManagers.patch`.
    pub fn verb(&self) -> &str {
        self.operation_type.as_deref().and_then(|kind| kind.rsplit('.').next()).unwrap_or_default()
    }

    pub fn is_done(&self) -> bool {
        self.status == Some(OperationStatus::Done)
    }

    /// Whether the operation wrote a group's versions or policy.
    pub fn saves_settings(&self) -> bool {
        matches!(self.verb(), "patch" | "update" | "setInstanceTemplate") && self.failure().is_none()
    }

    /// Whether the operation updated VMs by name.
    pub fn updates_vms(&self) -> bool {
        matches!(self.verb(), UPDATE_VERB | RECREATE_VERB) && self.failure().is_none()
    }

    /// The operation's error. A failed operation also has the status `DONE`.
    pub fn failure(&self) -> Option<CodedMessage> {
        let listed = self.error.iter().flat_map(|error| error.errors.iter().flatten()).next().cloned();
        let status = self.http_error_status_code.filter(|status| *status >= 400);
        listed.or_else(|| {
            let message = "the operation failed and gave no reason".to_owned();
            status.map(|status| CodedMessage { code: status.to_string(), message })
        })
    }
}

/// What an update does to a VM, ordered from least to most disruptive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum UpdateAction {
    None,
    Refresh,
    Restart,
    Replace,
    #[serde(untagged)]
    #[strum(default)]
    Other(String),
}
