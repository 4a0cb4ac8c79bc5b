//! The JSON that all kinds of Azure resource share. Any field may be missing, and any enum may gain values.

use serde::{Deserialize, Serialize};

use crate::http::lenient::{null_as_default, or_default};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    /// This is required, so that a response of another shape is not mistaken for an empty list.
    #[serde(deserialize_with = "null_as_default", bound = "T: Deserialize<'de>")]
    pub value: Vec<T>,
    pub next_link: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Reference {
    pub id: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    #[serde(deserialize_with = "or_default")]
    pub code: String,
    #[serde(deserialize_with = "or_default")]
    pub message: String,
    #[serde(deserialize_with = "or_default")]
    pub target: String,
    #[serde(deserialize_with = "or_default")]
    pub details: Vec<ApiError>,
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, crate::text::redact_text(&self.message))?;
        self.details.first().map_or(Ok(()), |inner| write!(f, " ({inner})"))
    }
}

#[derive(Deserialize)]
pub struct Operation {
    pub status: String,
    pub error: Option<ApiError>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub enum Provisioning {
    Succeeded,
    Creating,
    Updating,
    Deleting,
    Failed,
    /// The reply has no state.
    #[default]
    #[serde(skip)]
    Absent,
    #[serde(other)]
    Unknown,
}

/// The tags that Azure itself puts on a VM.
#[derive(Debug, Default, Deserialize)]
pub struct VmTags {
    #[serde(rename = "aks-managed-orchestrator")]
    orchestrator: Option<String>,
    /// On a Flexible instance, the time at which the model that it was created from was saved.
    #[serde(rename = "VirtualMachineProfileTimeCreated")]
    pub profile_time: Option<String>,
}

impl VmTags {
    /// The Kubernetes version that AKS created a node for.
    pub fn kubernetes(&self) -> Option<&str> {
        self.orchestrator.as_ref()?.strip_prefix("Kubernetes:")
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageReference {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_gallery_image_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub community_gallery_image_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sku: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing)]
    pub exact_version: Option<String>,
}
