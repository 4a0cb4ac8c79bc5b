//! The `[kubernetes]` section of a scenario.

use serde::{Deserialize, Serialize};

use super::karpenter::{ClassSpec, NodePoolSpec};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fleet {
    /// The name of the source that lists Karpenter's NodePools.
    #[serde(default = "default_source")]
    pub(super) source: String,
    #[serde(default, rename = "cluster")]
    pub(super) clusters: Vec<ClusterSpec>,
}

fn default_source() -> String {
    "karpenter".to_owned()
}

impl Fleet {
    /// The name of each cluster's context.
    pub fn contexts(&self) -> impl Iterator<Item = &str> {
        self.clusters.iter().map(|cluster| cluster.context.as_deref().unwrap_or(&cluster.name))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSpec {
    /// The pools of every cloud's cluster of this name supply its Nodes.
    pub name: String,
    pub context: Option<String>,
    /// The most items in a page, whatever `limit` asks for.
    pub page_size: Option<usize>,
    /// The resources that the user has no right to read.
    pub forbidden: Vec<String>,
    /// Nodes, each as `POOL/INDEX`.
    pub not_ready: Vec<String>,
    pub absent: Vec<String>,
    pub cordoned: Vec<String>,
    pub workloads: Vec<WorkloadSpec>,
    pub budgets: Vec<BudgetSpec>,
    pub generate: Generate,
    pub classes: Vec<ClassSpec>,
    pub node_pools: Vec<NodePoolSpec>,
    /// For Karpenter: images that match no AMI; that cannot be launched; for which EC2 has no capacity; and whose
    /// nodes never register.
    pub missing_images: Vec<String>,
    pub unlaunchable: Vec<String>,
    pub no_capacity: Vec<String>,
    pub bad_images: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkloadSpec {
    /// Also the value of its pods' `app` label.
    pub name: String,
    pub namespace: String,
    pub kind: WorkloadKind,
    /// Its pods run on this pool's nodes, or else on any.
    pub pool: Option<String>,
    pub replicas: usize,
    /// How many of the last replicas are crash looping, and how many after those fit on no node.
    pub unready: usize,
    pub pending: usize,
    /// Further pods, which were deleted and are kept by a finalizer.
    pub terminating: usize,
    pub do_not_disrupt: bool,
}

impl Default for WorkloadSpec {
    fn default() -> Self {
        Self {
            name: "web".to_owned(),
            namespace: "default".to_owned(),
            kind: WorkloadKind::Deployment,
            pool: None,
            replicas: 2,
            unready: 0,
            pending: 0,
            terminating: 0,
            do_not_disrupt: false,
        }
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Mirror,
    Bare,
    /// Its pods have succeeded.
    Job,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSpec {
    pub name: String,
    pub namespace: String,
    /// The `app` label that it selects. The default is its own name.
    pub app: Option<String>,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    pub always_allow: bool,
    /// The disruption controller has not seen its last edit.
    pub stale: bool,
}

impl Default for BudgetSpec {
    fn default() -> Self {
        Self {
            name: "web".to_owned(),
            namespace: "default".to_owned(),
            app: None,
            min_available: None,
            max_unavailable: None,
            always_allow: false,
            stale: false,
        }
    }
}

/// A number, or a string such as `"80%"`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Amount {
    Count(usize),
    Text(String),
}

impl Amount {
    /// A percentage rounds up.
    pub fn of(&self, total: usize) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Text(text) => match text.strip_suffix('%') {
                Some(percent) => total.saturating_mul(percent.parse().unwrap_or(0)).div_ceil(100),
                None => text.parse().unwrap_or(0),
            },
        }
    }
}

/// Further Nodes that belong to no simulated cloud, and pods that are spread over all Nodes.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generate {
    pub nodes: usize,
    pub pods: usize,
}
