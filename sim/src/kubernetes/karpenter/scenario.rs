//! Karpenter's part of a cluster in a scenario.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::clock::Span;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClassSpec {
    pub name: String,
    pub kind: ClassKind,
    /// An alias or an AMI id.
    pub ami: String,
    pub family: Option<String>,
    /// The Argo CD application that applies it.
    pub argo_app: Option<String>,
}

impl Default for ClassSpec {
    fn default() -> Self {
        Self {
            name: "default".to_owned(),
            kind: ClassKind::Ec2,
            ami: "al2023@v20260801".to_owned(),
            family: None,
            argo_app: None,
        }
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum ClassKind {
    Ec2,
    /// EKS Auto Mode's class, for which AWS picks the AMI.
    AutoMode,
}

impl ClassKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ec2 => "EC2NodeClass",
            Self::AutoMode => "NodeClass",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Ec2 => "karpenter.k8s.aws",
            Self::AutoMode => "eks.amazonaws.com",
        }
    }

    pub fn api_version(self) -> String {
        format!("{}/v1", self.group())
    }

    pub fn resource(self) -> String {
        format!("{}es", self.name().to_lowercase())
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodePoolSpec {
    pub name: String,
    /// A class exists by being named.
    pub class: String,
    pub size: usize,
    /// What its nodes run, if that is not what the class selects; how many have moved on; and when the class changed.
    pub was: Option<String>,
    pub updated: usize,
    pub began: Span,
    /// `spec.disruption.budgets`, as in a manifest.
    pub budgets: Value,
    /// How long a new node takes to register, and an old one to drain.
    pub boot: Span,
    pub drain: Span,
    /// `terminationGracePeriod`, with which no pod holds a drift back.
    pub grace_period: Option<String>,
}

impl Default for NodePoolSpec {
    fn default() -> Self {
        Self {
            name: "general".to_owned(),
            class: "default".to_owned(),
            size: 3,
            was: None,
            updated: 0,
            began: Span::default(),
            budgets: json!([{ "nodes": "10%" }]),
            boot: Span::seconds(40),
            drain: Span::seconds(20),
            grace_period: None,
        }
    }
}
