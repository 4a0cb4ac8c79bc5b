//! What a Kubernetes cluster shows about a group: its members' Nodes, and the pods that would hold a drain.

use std::net::IpAddr;

use serde::Serialize;
use strum::Display;

use super::{Group, Member};
use crate::text::Text;

/// How to find a group's Nodes. The group's driver gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterLink {
    /// The cluster's name.
    pub name: Text,
    /// The kubeconfig context, if the group itself was read through one.
    pub context: Option<Text>,
    /// A label that narrows the list of Nodes to the group's. Without one, every Node is listed.
    pub node_label: Option<(&'static str, Text)>,
    /// The Kubernetes version that a member on target runs, as precisely as the cloud gives it.
    pub kubelet: Option<Text>,
    /// The platform deletes pods after a deadline, whatever their annotations say.
    pub forces_drains: bool,
}

impl ClusterLink {
    pub const KARPENTER_LABEL: &'static str = "karpenter.sh/nodepool";

    pub fn new(name: impl Into<Text>) -> Self {
        Self { name: name.into(), context: None, node_label: None, kubelet: None, forces_drains: false }
    }

    pub fn of_pool(cluster: &str, label: &'static str, pool: &str) -> Self {
        Self { node_label: Some((label, pool.into())), ..Self::new(cluster) }
    }

    pub fn is_karpenter(&self) -> bool {
        self.node_label.as_ref().is_some_and(|(key, _)| *key == Self::KARPENTER_LABEL)
    }
}

/// A group's cluster, and the result of looking inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterView {
    pub link: ClusterLink,
    /// The context through which the Nodes were read, if they were.
    pub context: Option<Text>,
    /// The start of a `kubectl` command that reaches the cluster, if its context is known.
    pub kubectl: Option<Text>,
    /// Why the Nodes or the pods could not be read.
    pub error: Option<Text>,
    /// The blockers on the nodes whose pods were read, permanent ones first.
    pub blockers: Vec<Blocker>,
    pub pods_read: PodCoverage,
}

impl ClusterView {
    pub fn new(link: ClusterLink) -> Self {
        Self {
            link,
            context: None,
            kubectl: None,
            error: None,
            blockers: Vec::new(),
            pods_read: PodCoverage::NoNode,
        }
    }
}

/// On which of a group's nodes the pods were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodCoverage {
    NoNode,
    /// Those that an unfinished rollout still has to drain.
    NodesToDrain,
    EveryNode,
}

/// A member's Kubernetes Node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Node {
    pub name: Text,
    pub ready: bool,
    pub cordoned: bool,
    /// It is cordoned, tainted for removal or being deleted. Its drain may not have begun.
    pub draining: bool,
    pub kubelet: Option<Text>,
    /// Why it is not Ready, in Kubernetes' words.
    pub problem: Option<Text>,
    /// Its `InternalIP`.
    #[serde(skip)]
    pub address: Option<IpAddr>,
}

/// One reason why one pod would hold a drain of its node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Blocker {
    pub kind: BlockerKind,
    pub node: Text,
    pub namespace: Option<Text>,
    /// This is `None` if the cause is on the Node itself.
    pub pod: Option<Text>,
    pub budget: Option<Text>,
    /// Waiting cannot help.
    pub permanent: bool,
    /// A clause with the numbers, such as `budget web needs 2 of its 2 pods, so it never allows an eviction`.
    pub reason: Text,
    /// The `kubectl` command that shows the cause.
    pub command: Text,
    /// The `kubectl` command that would remove the cause, if there is an obvious one.
    pub fix: Option<Text>,
    /// It has lasted longer than a healthy drain would explain.
    #[serde(skip)]
    pub is_overdue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BlockerKind {
    Budget,
    Terminating,
    DoNotDisrupt,
}

impl Blocker {
    /// `namespace/pod`, or `node NAME` if the cause is on the Node.
    pub fn subject(&self) -> String {
        match self.namespace.as_ref().zip(self.pod.as_ref()) {
            Some((namespace, pod)) => format!("{namespace}/{pod}"),
            None => format!("node {}", self.node),
        }
    }

    pub fn is_on(&self, member: &Member) -> bool {
        member.node.as_ref().is_some_and(|node| node.name == self.node)
    }
}

impl Group {
    pub fn set_cluster(&mut self, link: ClusterLink) {
        self.cluster = Some(Box::new(ClusterView::new(link)));
    }

    /// Returns everything that would hold a drain of its nodes, or `None` unless the pods on all of them were read.
    pub fn blockers(&self) -> Option<&[Blocker]> {
        let cluster =
            self.cluster.as_deref().filter(|cluster| cluster.pods_read == PodCoverage::EveryNode)?;
        Some(&cluster.blockers)
    }

    /// Returns the blockers that were seen, even if the pods on some nodes were not read.
    pub fn known_blockers(&self) -> &[Blocker] {
        self.cluster.as_deref().map_or(&[], |cluster| &cluster.blockers)
    }

    pub fn cluster_error(&self) -> Option<&Text> {
        self.cluster.as_deref()?.error.as_ref()
    }

    /// Returns the context through which its Nodes were read, if they were.
    pub fn kube_context(&self) -> Option<&Text> {
        self.cluster.as_deref()?.context.as_ref()
    }
}
