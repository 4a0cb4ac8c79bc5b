//! Joins a group's members to their Nodes, and lets each Node's readiness and version count as evidence.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::wire::{self, Condition, condition};
use crate::fleet::{Counts, Group, Health, HealthSignal, Member, Node, UpdateStatus, elapsed};
use crate::text::Text;

/// A member has this long to become a Ready Node after the cloud made or last updated it.
const WARM_UP: Duration = Duration::from_mins(15);
/// Karpenter and the cluster autoscaler mark a node that they remove with a taint, and do not cordon it.
const REMOVAL_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"];

/// Some of a cluster's Nodes.
#[derive(Default)]
pub struct Nodes {
    /// Each Node with its `providerID` in lower case, by the last segment of that.
    by_machine: HashMap<String, Vec<(String, Arc<Node>)>>,
    /// The Nodes on Azure, because Ocean knows those only by name.
    by_name: HashMap<Text, Arc<Node>>,
    /// The Nodes that Karpenter may not disrupt.
    protected: HashSet<Text>,
}

/// What a Node's own state says against its member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeFault {
    NotJoined,
    NotReady,
    OtherVersion,
}

impl Extend<wire::Node> for Nodes {
    fn extend<I: IntoIterator<Item = wire::Node>>(&mut self, nodes: I) {
        for wire in nodes {
            let node = Arc::new(to_node(&wire));
            let provider_id = wire.spec.provider_id.unwrap_or_default().to_ascii_lowercase();
            if wire.metadata.annotations.do_not_disrupt.as_deref() == Some("true") {
                self.protected.insert(node.name.clone());
            }
            if provider_id.starts_with("azure:") {
                self.by_name.insert(node.name.to_ascii_lowercase().into(), Arc::clone(&node));
            }
            self.by_machine
                .entry(last_segment(&provider_id).to_owned())
                .or_default()
                .push((provider_id, node));
        }
    }
}

impl FromIterator<wire::Node> for Nodes {
    fn from_iter<I: IntoIterator<Item = wire::Node>>(nodes: I) -> Self {
        let mut all = Self::default();
        all.extend(nodes);
        all
    }
}

impl Nodes {
    fn of(&self, member: &Member) -> Option<&Arc<Node>> {
        let wanted = member.provider_id.as_ref().unwrap_or(&member.id).to_ascii_lowercase();
        let is_its = |provider_id: &str| {
            provider_id.strip_suffix(&wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        let candidates = self.by_machine.get(last_segment(&wanted)).filter(|_| !wanted.is_empty());
        // A VM that registered again under another name leaves its old Node behind for a while.
        let own = candidates.into_iter().flatten().filter(|(provider_id, _)| is_its(provider_id));
        let node = own.map(|(_, node)| node).max_by_key(|node| node.ready);
        node.or_else(|| self.by_name.get(wanted.as_str()))
    }

    /// Whether any member of these groups has a Node here.
    pub fn has_any(&self, groups: &[Group]) -> bool {
        groups.iter().flat_map(Group::members).any(|member| self.of(member).is_some())
    }

    pub(super) fn lacks_any(&self, groups: &[Group]) -> bool {
        groups.iter().flat_map(Group::members).any(|member| is_running(member) && self.of(member).is_none())
    }

    pub(super) fn is_protected(&self, node: &Text) -> bool {
        self.protected.contains(node)
    }
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn to_node(wire: &wire::Node) -> Node {
    let ready = condition(&wire.status.conditions, "Ready");
    let cordoned = wire.spec.unschedulable == Some(true);
    let is_tainted = wire.spec.taints.iter().any(|taint| REMOVAL_TAINTS.contains(&taint.key.as_str()));
    Node {
        name: wire.metadata.name.clone(),
        ready: ready.is_some_and(Condition::is_true),
        cordoned,
        draining: cordoned || is_tainted || wire.metadata.deletion_timestamp.is_some(),
        kubelet: wire.status.node_info.kubelet_version.clone().filter(|version| !version.is_empty()),
        problem: ready.filter(|it| !it.is_true()).and_then(|it| it.message.clone().or(it.reason.clone())),
        address: wire
            .status
            .addresses
            .iter()
            .filter(|it| it.kind == "InternalIP")
            .find_map(|it| it.address.parse().ok()),
    }
}

/// Whether the cloud has it up, so that it should be a Node.
pub(super) fn is_running(member: &Member) -> bool {
    !matches!(member.health, Health::Leaving | Health::Stopped)
}

pub fn attach_nodes(group: &mut Group, nodes: &Nodes) {
    for member in group.members.loaded_mut().into_iter().flatten() {
        member.node = nodes.of(member).cloned();
    }
}

/// Whether the member's age decides its health, and the cloud's read did not give it.
pub fn is_missing_age(member: &Member) -> bool {
    is_running(member)
        && member.action.is_none()
        && member.node.as_ref().is_none_or(|node| !node.ready)
        && member.created_at.or(member.updated_at).is_none()
}

/// Lets the attached Nodes decide the members' health and version. Returns each member that has a fault, by its id.
pub fn apply_nodes(group: &mut Group, now: Timestamp) -> Vec<(Text, NodeFault)> {
    let is_rolling = group.running().is_some();
    // While a rollout runs, the cloud's own account of which members it has reached is the better one.
    let version = group.cluster.as_ref().and_then(|it| it.link.kubelet.clone()).filter(|_| !is_rolling);
    let mut faults = Vec::new();
    for member in group.members.loaded_mut().into_iter().flatten().filter(|member| is_running(member)) {
        faults.extend(apply_readiness(member, is_rolling, now).map(|fault| (member.id.clone(), fault)));
        let kubelet = member.node.as_ref().and_then(|node| node.kubelet.as_ref());
        if member.update_status != UpdateStatus::Outdated
            && kubelet.zip(version.as_ref()).is_some_and(|(kubelet, version)| differs(kubelet, version))
        {
            mark_outdated(member, &mut group.counts);
            group.update_status = UpdateStatus::Outdated;
            faults.push((member.id.clone(), NodeFault::OtherVersion));
        }
    }
    recount(group);
    group.health_signal = HealthSignal::Present;
    faults
}

/// Gives a member the version of its kubelet, which is not the target.
pub(super) fn mark_outdated(member: &mut Member, counts: &mut Counts) {
    if member.update_status == UpdateStatus::OnTarget {
        counts.on_target = counts.on_target.map(|count| count.saturating_sub(1));
    }
    member.update_status = UpdateStatus::Outdated;
    member.version = member.node.as_ref().and_then(|node| node.kubelet.clone());
}

pub(super) fn recount(group: &mut Group) {
    // A driver may know more about `on_target` than its members show.
    group.counts = Counts { on_target: group.counts.on_target, ..Counts::of(group.members()) };
}

fn apply_readiness(member: &mut Member, is_rolling: bool, now: Timestamp) -> Option<NodeFault> {
    let (fault, why) = match member.node.as_deref() {
        Some(node) if node.ready => {
            if member.health == Health::Unknown {
                member.health = Health::Healthy;
            }
            return None;
        }
        Some(_) => (NodeFault::NotReady, "its Node is not Ready"),
        None => (NodeFault::NotJoined, "it has not joined the cluster"),
    };
    // A rollout removes a drained Node shortly before the cloud says that the machine is going.
    let is_being_removed = is_rolling
        && member.update_status != UpdateStatus::OnTarget
        && member.node.as_ref().is_none_or(|node| node.draining);
    let is_young = member.created_at.max(member.updated_at).is_some_and(|at| elapsed(at, now) < WARM_UP);
    if is_being_removed && !is_young {
        return None;
    }
    if is_young || member.action.is_some() || member.health == Health::WarmingUp {
        if member.health != Health::Unhealthy {
            member.health = Health::WarmingUp;
        }
        return None;
    }
    member.health = Health::Unhealthy;
    member.error.get_or_insert_with(|| why.into());
    Some(fault)
}

/// Whether a kubelet such as `v1.31.4-gke.1200` is not of `version`, as far as both give their parts.
fn differs(kubelet: &str, version: &str) -> bool {
    let numbers = |text: &str| -> Vec<u64> {
        let text = text.trim_start_matches('v').replace("-gke.", ".");
        let release = text.split(['-', '+']).next().unwrap_or_default();
        release.split('.').map_while(|part| part.parse().ok()).collect()
    };
    numbers(kubelet).into_iter().zip(numbers(version)).any(|(own, wanted)| own != wanted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_member_is_joined_by_provider_id_alone() {
        let set =
            "/subscriptions/s/resourceGroups/mc_a/providers/Microsoft.Compute/virtualMachineScaleSets/aks-a";
        let provider_ids = [
            ("eks", "aws:///eu-west-1a/i-0a".to_owned()),
            ("zoneless", "aws:////i-0b".to_owned()),
            ("aks-a000000", format!("azure://{set}/virtualMachines/0")),
            ("gke", "gce://shop/europe-west1-b/vm-1".to_owned()),
            ("i-0c", String::new()),
        ];
        let node = |(name, id)| json!({ "metadata": { "name": name }, "spec": { "providerID": id } });
        let nodes: Nodes =
            provider_ids.into_iter().map(|it| serde_json::from_value(node(it)).unwrap()).collect();
        let cases = [
            ("i-0a".to_owned(), Some("eks")),
            ("aws:///eu-west-1a/i-0a".to_owned(), Some("eks")),
            ("i-0b".to_owned(), Some("zoneless")),
            ("i-0c".to_owned(), None),
            (String::new(), None),
            (format!("{}/virtualMachines/0", set.replace("mc_a", "MC_A")), Some("aks-a000000")),
            (format!("{set}b/virtualMachines/0"), None),
            ("aks-a000000".to_owned(), Some("aks-a000000")),
            ("shop/europe-west1-b/vm-1".to_owned(), Some("gke")),
            ("hop/europe-west1-b/vm-1".to_owned(), None),
        ];
        for (id, expected) in cases {
            assert_eq!(nodes.of(&Member::new(&id, "vm")).map(|node| node.name.as_str()), expected, "{id}");
        }
    }

    #[test]
    fn readiness_decides_health_once_a_member_has_warmed_up() {
        use Health::*;
        let now = Timestamp::now();
        let ago = |minutes| Some(now - Duration::from_mins(minutes));
        let cases = [
            (Unknown, Some(true), ago(60), None, Healthy),
            (Unhealthy, Some(true), ago(60), None, Unhealthy),
            (Healthy, Some(false), ago(16), None, Unhealthy),
            (Healthy, Some(false), ago(14), None, WarmingUp),
            (Healthy, Some(false), ago(600), ago(2), WarmingUp),
            (Healthy, None, ago(16), None, Unhealthy),
            (Healthy, None, ago(1), None, WarmingUp),
            (Unhealthy, None, ago(1), None, Unhealthy),
            (Unknown, None, None, None, Unhealthy),
        ];
        for (index, (health, ready, created_at, updated_at, expected)) in cases.into_iter().enumerate() {
            let (name, kubelet, problem) = ("n".into(), None, None);
            let node = ready.map(|ready| Node {
                name,
                ready,
                cordoned: false,
                draining: false,
                kubelet,
                problem,
                address: None,
            });
            let mut member =
                Member { health, created_at, updated_at, node: node.map(Arc::new), ..Member::new("1", "vm") };
            apply_readiness(&mut member, false, now);
            assert_eq!(member.health, expected, "case {index}");
        }
    }

    #[test]
    fn versions_are_compared_as_far_as_both_go() {
        let cases = [
            ("v1.31.4-eks-2d5f260", "1.31", false),
            ("v1.30.8-eks-2d5f260", "1.31", true),
            ("v1.3.1", "1.31", true),
            ("v1.31.4", "1.31.5", true),
            ("v1.31.4-gke.1200", "1.31.4-gke.1200", false),
            ("v1.31.4-gke.1100", "1.31.4-gke.1200", true),
            ("unknown", "1.31", false),
        ];
        for (kubelet, version, expected) in cases {
            assert_eq!(differs(kubelet, version), expected, "{kubelet} {version}");
        }
    }
}
