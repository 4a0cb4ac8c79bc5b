//! The findings that Nodes and pods give a group, each with the `kubectl` commands for it.

use std::collections::HashSet;

use super::finding_kinds as kinds;
use super::wire::Pod;
use super::{Inspector, Kubectl, NodeFault};
use crate::fleet::{
    Blocker, BlockerKind, Family, Finding, FindingKind, Group, Member, Phase, UpdateStatus, Visibility, tally,
};
use crate::text::{Text, counted};

const MAX_EVIDENCE: usize = 8;
/// How many different causes a finding gives commands for.
const MAX_COMMANDS: usize = 3;

/// What is known about a group's drains.
pub struct Drain {
    /// The names of the nodes that an unfinished rollout has yet to drain. It is empty if there is no such rollout.
    pub nodes: HashSet<Text>,
    has_failed: bool,
    /// An operator is looking at the group, so even what may pass by itself is worth showing.
    is_inspected: bool,
}

impl Drain {
    /// Call it once the members have their Nodes.
    pub fn of(group: &Group, phase: Phase) -> Self {
        let is_unfinished = matches!(phase, Phase::Rolling | Phase::Stalled | Phase::Failed | Phase::Halted);
        let joined = || group.members().iter().filter_map(|member| Some((member, member.node.as_ref()?)));
        let due =
            joined().filter(|(member, node)| member.update_status != UpdateStatus::OnTarget || node.draining);
        let mut nodes: HashSet<_> = due.map(|(_, node)| node.name.clone()).collect();
        if !is_unfinished {
            nodes.clear();
        } else if phase == Phase::Failed || nodes.is_empty() && phase != Phase::Halted {
            // Every node looks up to date until the platform has changed the group beneath the pool. After a failure,
            // the pod to blame may be on a new node, because the platform removed its old one along with the surge.
            nodes.extend(joined().map(|(_, node)| node.name.clone()));
        }
        Self { nodes, has_failed: phase == Phase::Failed, is_inspected: false }
    }

    pub fn inspected(self) -> Self {
        Self { is_inspected: true, ..self }
    }
}

/// Adds a finding for each kind of fault, after the cloud's own causes and before its notes on running operations.
pub fn add_node_findings(group: &mut Group, faults: &[(Text, NodeFault)], kubectl: &Kubectl) {
    let finding = |fault| {
        let ids: HashSet<_> = faults.iter().filter(|(_, it)| *it == fault).map(|(id, _)| id).collect();
        let members: Vec<_> = group.members().iter().filter(|member| ids.contains(&member.id)).collect();
        node_finding(group, fault, &members, kubectl)
    };
    let faults = [NodeFault::NotJoined, NodeFault::NotReady, NodeFault::OtherVersion];
    let found: Vec<_> = faults.into_iter().filter_map(finding).collect();
    let at = group.findings.iter().take_while(|it| it.family() != Some(Family::Conflict)).count();
    group.findings.splice(at..at, found);
}

fn node_finding(group: &Group, fault: NodeFault, members: &[&Member], kubectl: &Kubectl) -> Option<Finding> {
    let link = &group.cluster.as_ref()?.link;
    let name = |member: &Member| member.node.as_ref().map_or(&member.name, |node| &node.name).clone();
    let first = name(members.first()?);
    let (subject, is, has) = match members.len() {
        1 => (format!("Node {first}"), "is", "has"),
        count => (counted(count, "node"), "are", "have"),
    };
    let label = link.node_label.as_ref().map(|(key, value)| format!("{key}={value}"));
    let list = match &label {
        Some(label) => kubectl.command(&["get", "nodes", "-o", "wide", "-l", label]),
        None => kubectl.command(&["get", "nodes", "-o", "wide"]),
    };
    let evidence = |detail: fn(&Member) -> Option<Text>, otherwise: &str| {
        tally(members.iter().map(|member| (name(member), detail(member).unwrap_or_else(|| otherwise.into()))))
    };
    Some(match fault {
        NodeFault::NotJoined => Finding::new(
            &kinds::NODE_NOT_JOINED,
            format!("{subject} {is} running but {has} not joined the cluster."),
        )
        .with_evidence(evidence(|_| None, "no Node has its providerID"))
        .with_commands([list]),
        NodeFault::NotReady => Finding::new(&kinds::NODE_NOT_READY, format!("{subject} {is} not Ready."))
            .with_evidence(evidence(|it| it.node.as_ref()?.problem.clone(), "the kubelet gives no reason"))
            .with_commands([kubectl.command(&["describe", "node", &first])]),
        NodeFault::OtherVersion => {
            let summary =
                format!("{subject} {is} not on the pool's Kubernetes version, {}.", link.kubelet.as_ref()?);
            Finding::new(&kinds::NODE_VERSION_DIFFERS, summary)
                .with_evidence(evidence(|it| it.node.as_ref()?.kubelet.clone(), "?"))
                .with_commands([list])
        }
    })
}

/// Adds the findings that follow from the group's blockers. They come first, because the cloud sees only their symptom.
pub fn add_drain_findings(group: &mut Group, drain: &Drain, inspector: Inspector<'_>) {
    let of_kind = |kind| group.known_blockers().iter().filter(move |blocker| blocker.kind == kind);
    let in_the_way = |kind| of_kind(kind).filter(|blocker| drain.nodes.contains(&blocker.node));

    // A healthy drain waits on a budget between any two evictions.
    let (lasting, passing): (Vec<_>, Vec<_>) =
        in_the_way(BlockerKind::Budget).partition(|it| it.permanent || it.is_overdue || drain.has_failed);
    let budgets =
        budget_finding(&lasting).or_else(|| Some(budget_finding(&passing)?.visible(Visibility::WhenStalled)));
    let stuck: Vec<_> = of_kind(BlockerKind::Terminating).filter(|blocker| blocker.is_overdue).collect();
    let is_drifted = |it: &&Blocker| {
        group
            .members()
            .iter()
            .any(|member| member.update_status == UpdateStatus::Outdated && it.is_on(member))
    };
    let annotated: Vec<_> = of_kind(BlockerKind::DoNotDisrupt).filter(is_drifted).collect();
    let found = [
        budgets,
        blocker_finding(&kinds::POD_STUCK_TERMINATING, &stuck),
        blocker_finding(&kinds::DO_NOT_DISRUPT, &annotated),
        unschedulable_finding(group, drain, inspector),
    ];
    group.findings.splice(0..0, found.into_iter().flatten());
}

/// Returns the finding for these blockers of the kind `budget`, if there are any.
pub fn budget_finding(blockers: &[&Blocker]) -> Option<Finding> {
    blocker_finding(&kinds::BUDGET_BLOCKS_DRAIN, blockers)
}

fn blocker_finding(kind: &'static FindingKind, blockers: &[&Blocker]) -> Option<Finding> {
    let first = blockers.first()?;
    let others = blockers.iter().map(|blocker| blocker.subject()).collect::<HashSet<_>>().len() - 1;
    let summary = match (&first.pod, others) {
        (None, _) => format!("Node {} cannot be replaced: {}.", first.node, first.reason),
        (Some(_), 0) => format!("Pod {} holds node {}: {}.", first.subject(), first.node, first.reason),
        (Some(_), _) => format!(
            "Pod {} holds node {}: {}. {} cannot leave either.",
            first.subject(),
            first.node,
            first.reason,
            counted(others, "other pod")
        ),
    };
    let mut evidence: Vec<_> =
        blockers.iter().map(|it| format!("{} on {}: {}", it.subject(), it.node, it.reason)).collect();
    evidence.dedup();
    let mut seen = HashSet::new();
    let causes: Vec<_> = blockers.iter().filter(|it| seen.insert(&it.command)).take(MAX_COMMANDS).collect();
    let commands =
        causes.iter().map(|it| it.command.clone()).chain(causes.iter().filter_map(|it| it.fix.clone()));
    Some(Finding::new(kind, summary).with_evidence(shortened(evidence)).with_commands(commands))
}

/// A pending pod concerns this group if it has a sibling on the group's nodes, if a refusing budget waits for it, or if
/// it appeared during the group's rollout.
fn unschedulable_finding(group: &Group, drain: &Drain, inspector: Inspector<'_>) -> Option<Finding> {
    let owner = |pod: &Pod| Some((pod.metadata.namespace.clone(), pod.controller()?.name.clone()));
    let owners: HashSet<_> = inspector.pods_of(group).into_iter().filter_map(|(_, pod)| owner(pod)).collect();
    let awaited = group.known_blockers().iter().filter_map(|it| it.namespace.clone().zip(it.budget.clone()));
    let awaited: HashSet<_> = awaited.collect();
    let is_awaited = |pod: &Pod| {
        let mut unready =
            awaited.iter().filter_map(|budget| inspector.workloads.unready.get(budget)).flatten();
        unready.any(|it| {
            it.metadata.name == pod.metadata.name && it.metadata.namespace == pod.metadata.namespace
        })
    };
    let rollout = group.rollout.as_ref().filter(|_| !drain.nodes.is_empty());
    let is_new =
        |pod: &Pod| rollout.is_some_and(|rollout| pod.metadata.creation_timestamp >= rollout.started_at);
    let pods = inspector.workloads.unschedulable.iter();
    let pods: Vec<_> = pods
        .filter(|pod| owner(pod).is_some_and(|it| owners.contains(&it)) || is_awaited(pod) || is_new(pod))
        .collect();

    let since = |pod: &Pod| pod.unschedulable()?.last_transition_time.or(pod.metadata.creation_timestamp);
    let oldest = pods.iter().min_by_key(|pod| since(pod))?;
    let name = |pod: &Pod| format!("{}/{}", pod.metadata.namespace, pod.metadata.name);
    let summary = match pods.len() {
        1 => format!("Pod {} fits on no node.", name(oldest)),
        count => format!("Pod {} and {} fit on no node.", name(oldest), counted(count - 1, "other")),
    };
    let message =
        |pod: &Pod| pod.unschedulable().and_then(|it| it.message.clone()).unwrap_or("Unschedulable".into());
    let evidence = tally(pods.iter().map(|pod| (name(pod), message(pod))));
    let command = inspector
        .kubectl
        .in_namespace(&oldest.metadata.namespace, &["describe", "pod", &oldest.metadata.name]);
    let is_lasting = drain.is_inspected || drain.has_failed || inspector.is_slow_start(since(oldest));
    let finding = Finding::new(&kinds::POD_UNSCHEDULABLE, summary).with_evidence(shortened(evidence));
    Some(finding.with_commands([command]).visible(if is_lasting {
        Visibility::Always
    } else {
        Visibility::WhenStalled
    }))
}

fn shortened<T: From<String>>(mut lines: Vec<T>) -> Vec<T> {
    if let Some(more @ 1..) = lines.len().checked_sub(MAX_EVIDENCE) {
        lines.truncate(MAX_EVIDENCE);
        lines.push(format!("and {more} more").into());
    }
    lines
}
