//! The fields of Nodes, pods and disruption budgets that rolltop uses. The rest, such as a pod's environment, is
//! skipped while the reply is parsed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::http::lenient::null_as_default;
use crate::text::Text;

/// The annotations that affect a drain.
#[derive(Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    pub do_not_disrupt: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: Option<Text>,
    pub message: Option<Text>,
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

pub fn condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.kind == kind)
}

#[derive(Deserialize)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
    pub controller: Option<bool>,
}

#[derive(Deserialize)]
pub struct Node {
    pub metadata: NodeMetadata,
    #[serde(default)]
    pub spec: NodeSpec,
    #[serde(default)]
    pub status: NodeStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeMetadata {
    pub name: Text,
    #[serde(default, deserialize_with = "null_as_default")]
    pub annotations: Annotations,
    pub deletion_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub unschedulable: Option<bool>,
    #[serde(deserialize_with = "null_as_default")]
    pub taints: Vec<Taint>,
}

#[derive(Deserialize)]
pub struct Taint {
    pub key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    #[serde(deserialize_with = "null_as_default")]
    pub conditions: Vec<Condition>,
    pub node_info: NodeInfo,
    #[serde(deserialize_with = "null_as_default")]
    pub addresses: Vec<NodeAddress>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeAddress {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: Option<Text>,
}

#[derive(Deserialize)]
pub struct Pod {
    pub metadata: PodMetadata,
    #[serde(default)]
    pub spec: PodSpec,
    #[serde(default)]
    pub status: PodStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodMetadata {
    pub name: Text,
    pub namespace: Text,
    #[serde(default, deserialize_with = "null_as_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub annotations: Annotations,
    #[serde(default, deserialize_with = "null_as_default")]
    pub owner_references: Vec<Owner>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub finalizers: Vec<Text>,
    pub creation_timestamp: Option<Timestamp>,
    /// The end of the grace period, and not its start.
    pub deletion_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: PodPhase,
    pub start_time: Option<Timestamp>,
    #[serde(deserialize_with = "null_as_default")]
    pub conditions: Vec<Condition>,
    #[serde(deserialize_with = "null_as_default")]
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum PodPhase {
    Pending,
    Succeeded,
    Failed,
    /// The API server treats `Unknown` like `Running`.
    #[default]
    #[serde(other)]
    Running,
}

#[derive(Deserialize)]
pub struct ContainerStatus {
    #[serde(default)]
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<Waiting>,
}

#[derive(Deserialize)]
struct Waiting {
    reason: Option<Text>,
}

impl Pod {
    pub fn controller(&self) -> Option<&Owner> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    pub fn is_ready(&self) -> bool {
        condition(&self.status.conditions, "Ready").is_some_and(Condition::is_true)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Returns the scheduler's verdict, if it found no node for the pod.
    pub fn unschedulable(&self) -> Option<&Condition> {
        let scheduled = condition(&self.status.conditions, "PodScheduled")?;
        let is_refused = !scheduled.is_true() && scheduled.reason.as_deref() == Some("Unschedulable");
        (is_refused && !self.is_terminating()).then_some(scheduled)
    }

    /// Why a container is not running, such as `CrashLoopBackOff`.
    pub fn waiting_reason(&self) -> Option<&Text> {
        self.status.container_statuses.iter().find_map(|it| it.state.waiting.as_ref()?.reason.as_ref())
    }
}

/// A PodDisruptionBudget.
#[derive(Deserialize)]
pub struct Budget {
    pub metadata: BudgetMetadata,
    #[serde(default)]
    pub spec: BudgetSpec,
    #[serde(default)]
    pub status: BudgetStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BudgetMetadata {
    pub name: Text,
    pub namespace: Text,
    #[serde(default)]
    pub generation: i64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BudgetSpec {
    pub selector: Option<LabelSelector>,
    pub min_available: Option<IntOrString>,
    pub max_unavailable: Option<IntOrString>,
    pub unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    pub observed_generation: i64,
    pub disruptions_allowed: i32,
    pub current_healthy: i32,
    pub desired_healthy: i32,
    pub expected_pods: i32,
    #[serde(deserialize_with = "null_as_default")]
    pub conditions: Vec<Condition>,
}
