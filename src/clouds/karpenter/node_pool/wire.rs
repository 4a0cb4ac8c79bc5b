//! The fields of Karpenter's v1 objects that rolltop uses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::http::lenient::null_as_default;

#[derive(Clone, Debug, Deserialize)]
#[serde(bound(deserialize = "Spec: Deserialize<'de>, Status: Deserialize<'de> + Default"))]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Spec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: Status,
}

pub type NodePool = Object<PoolSpec, PoolStatus>;
pub type NodeClaim = Object<ClaimSpec, ClaimStatus>;
pub type NodeClass = Object<ClassSpec, ClassStatus>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: String,
    #[serde(default)]
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub managed_fields: Vec<ManagedFields>,
}

/// The API server's record of the fields that one client has set, and that no other has changed since.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ManagedFields {
    pub manager: String,
    operation: String,
    #[serde(rename = "fieldsV1")]
    fields: FieldSet,
}

/// A tree of field names, of which only the way to a pool's budgets is kept.
#[derive(Clone, Debug, Default, Deserialize)]
struct FieldSet {
    #[serde(rename = "f:spec")]
    spec: Option<Box<Self>>,
    #[serde(rename = "f:disruption")]
    disruption: Option<Box<Self>>,
    #[serde(rename = "f:budgets")]
    budgets: Option<Box<Self>>,
}

impl ManagedFields {
    /// The list is managed as a whole, so any change to it takes it from its earlier managers.
    pub fn has_budgets(&self) -> bool {
        let disruption = self.fields.spec.as_ref().and_then(|spec| spec.disruption.as_ref());
        disruption.is_some_and(|disruption| disruption.budgets.is_some())
    }

    /// Whether the fields come from a manifest, by a server-side apply.
    pub fn is_applied(&self) -> bool {
        self.operation == "Apply"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Conditions(Vec<Condition>);

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: ConditionStatus,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum ConditionStatus {
    True,
    False,
    #[serde(other)]
    Unknown,
}

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn if_true(&self, kind: &str) -> Option<&Condition> {
        self.get(kind).filter(|condition| condition.status == ConditionStatus::True)
    }

    pub fn if_false(&self, kind: &str) -> Option<&Condition> {
        self.get(kind).filter(|condition| condition.status == ConditionStatus::False)
    }

    /// The conditions that are false, with `Ready` last because it only sums up the others.
    pub fn failing(&self) -> impl Iterator<Item = &Condition> {
        let others = self.0.iter().filter(|it| it.status == ConditionStatus::False && it.kind != "Ready");
        others.chain(self.if_false("Ready"))
    }
}

impl Condition {
    pub fn describe(&self) -> String {
        match self.message.as_str() {
            message if message.is_empty() || message == self.reason => self.reason.clone(),
            message => format!("{}: {message}", self.reason),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct PoolSpec {
    pub template: Template,
    #[serde(default)]
    pub disruption: Disruption,
    /// Only a static pool has this.
    pub replicas: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Template {
    #[serde(default)]
    pub metadata: TemplateMetadata,
    pub spec: ClaimSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TemplateMetadata {
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Disruption {
    /// A patch replaces the whole list, so each budget is kept exactly as it was read.
    pub budgets: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Budget {
    /// A count or a percentage.
    pub nodes: String,
    pub reasons: Option<Vec<String>>,
    pub schedule: Option<String>,
    pub duration: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PoolStatus {
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSpec {
    pub node_class_ref: ClassRef,
    pub termination_grace_period: Option<String>,
    pub expire_after: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ClassRef {
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl ClassRef {
    /// Only this kind says which image it launches, and lets it be chosen.
    pub fn is_ec2(&self) -> bool {
        self.group == "karpenter.k8s.aws" && self.kind == "EC2NodeClass"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimStatus {
    #[serde(rename = "nodeName")]
    pub node_name: Option<String>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    #[serde(rename = "imageID")]
    pub image_id: Option<String>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassSpec {
    pub ami_family: Option<String>,
    #[serde(default)]
    pub ami_selector_terms: Vec<BTreeMap<String, Value>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClassStatus {
    pub amis: Vec<Ami>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Ami {
    pub id: String,
    #[serde(default)]
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub involved_object: InvolvedObject,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    #[serde(default, rename = "type")]
    pub kind: String,
    last_timestamp: Option<Timestamp>,
    event_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct InvolvedObject {
    #[serde(default)]
    pub name: String,
}

impl Event {
    pub fn at(&self) -> Option<Timestamp> {
        self.last_timestamp.or(self.event_time)
    }
}
