//! Turns the pods on a group's nodes into the reasons why a drain would not finish.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::eviction::{Budget, Budgets, Refusal, Verdict};
use super::wire::{Pod, condition};
use super::{Kubectl, Nodes};
use crate::fleet::{Blocker, BlockerKind, ClusterLink, Group, TimeScale, elapsed, format_duration};
use crate::text::{Text, counted};

/// A pod that is starting, or waiting for a new node, is normal for this long.
const STARTUP_ALLOWANCE: Duration = Duration::from_secs(180);
/// A kubelet may take this long after the grace period to report that a pod has ended.
const TERMINATION_ALLOWANCE: Duration = Duration::from_secs(60);
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// The pods on some nodes, and what decides whether they can leave.
#[derive(Default)]
pub struct Workloads {
    pub(super) pods: Vec<Pod>,
    pub(super) budgets: Budgets,
    /// The pods that each refusing budget does not count as healthy, by the budget's namespace and name.
    pub(super) unready: HashMap<(Text, Text), Vec<Pod>>,
    /// Pods from the whole cluster that no node has room for.
    pub(super) unschedulable: Vec<Pod>,
}

/// Judges one read of a cluster.
#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    pub nodes: &'a Nodes,
    pub workloads: &'a Workloads,
    pub kubectl: &'a Kubectl,
    pub scale: TimeScale,
    pub now: Timestamp,
}

impl Pod {
    /// Whether a drain evicts the pod and waits for it. One that ended when it was deleted can still be held by a
    /// finalizer.
    pub(super) fn is_drained(&self) -> bool {
        let is_held = self.is_terminating() && !self.metadata.finalizers.is_empty();
        self.controller().is_none_or(|owner| owner.kind != "DaemonSet")
            && self.metadata.annotations.mirror.is_none()
            && (!self.is_finished() || is_held)
    }
}

impl<'a> Inspector<'a> {
    /// Returns the blockers on the group's nodes, permanent ones first.
    pub fn blockers(self, group: &Group, link: &ClusterLink) -> Vec<Blocker> {
        let mut blockers = Vec::new();
        for (node, pod) in self.pods_of(group) {
            blockers.extend(self.of_budgets(node, pod));
            blockers.extend(self.of_termination(node, pod));
            if link.is_karpenter() && !link.forces_drains {
                blockers.extend(self.of_pod_annotation(node, pod));
            }
        }
        if link.is_karpenter() {
            let nodes = group.members().iter().filter_map(|member| member.node.as_ref());
            let annotated = nodes.filter(|node| self.nodes.is_protected(&node.name));
            blockers.extend(annotated.map(|node| self.of_node_annotation(&node.name)));
        }
        blockers.sort_by_cached_key(|it| (!it.permanent, !it.is_overdue, it.node.clone(), it.subject()));
        blockers
    }

    /// The pods on the group's nodes, each with its node's name.
    pub(super) fn pods_of(self, group: &Group) -> Vec<(&'a Text, &'a Pod)> {
        let own: HashSet<_> = group.members().iter().filter_map(|it| Some(&it.node.as_ref()?.name)).collect();
        let placed = self.workloads.pods.iter().filter_map(|pod| Some((pod.spec.node_name.as_ref()?, pod)));
        placed.filter(|(node, _)| own.contains(node)).collect()
    }

    /// Whether more time has passed than a start needs. A time that is not known counts as long ago.
    pub(super) fn is_slow_start(self, since: Option<Timestamp>) -> bool {
        since.is_none_or(|since| elapsed(since, self.now) > self.scale.real(STARTUP_ALLOWANCE))
    }

    fn of_budgets(self, node: &Text, pod: &Pod) -> Vec<Blocker> {
        match self.workloads.budgets.verdict(pod) {
            Verdict::Allowed => Vec::new(),
            Verdict::Refused(budget) => vec![self.of_refusal(node, pod, budget)],
            Verdict::Overlapping(budgets) => {
                let names: Vec<_> = budgets.iter().map(|budget| budget.name().as_str()).collect();
                let reason = format!(
                    "{} cover it ({}), and Kubernetes evicts no pod that has more than one",
                    counted(names.len(), "budget"),
                    Text::list(&names, 4)
                );
                let words = [&["describe", "pdb"], names.as_slice()].concat();
                let command = self.kubectl.in_namespace(&pod.metadata.namespace, &words);
                let of_budget = |name: &&str| Blocker {
                    budget: Some(Text::new(name)),
                    permanent: true,
                    ..blocker(BlockerKind::Budget, node, pod, &reason, command.clone())
                };
                names.iter().map(of_budget).collect()
            }
        }
    }

    fn of_refusal(self, node: &Text, pod: &Pod, budget: &Budget) -> Blocker {
        let (namespace, name, status) = (&pod.metadata.namespace, budget.name(), &budget.wire.status);
        let unready = self.workloads.unready.get(&(namespace.clone(), name.clone()));
        let (finished, unready): (Vec<_>, Vec<_>) =
            unready.into_iter().flatten().partition(|it| it.is_finished());
        let refusal = budget.refusal(finished.len().try_into().unwrap_or(i32::MAX));
        let culprit = unready.into_iter().min_by_key(|pod| unready_since(pod));
        let mut reason = match refusal {
            Refusal::NoRoom if status.desired_healthy < status.current_healthy => {
                format!("budget {name} allows no pod to be unavailable")
            }
            Refusal::NoRoom => format!(
                "budget {name} needs {} Ready and covers {}, so it never allows an eviction",
                counted(status.desired_healthy, "pod"),
                status.expected_pods.saturating_sub(finished.len().try_into().unwrap_or(0)),
            ),
            Refusal::Uncountable => {
                let why = budget.sync_failure().and_then(|failure| failure.message.as_deref());
                let why = why.unwrap_or("it sets no limit, or no controller owns them");
                format!("budget {name} cannot count its pods ({why}), so it never allows an eviction")
            }
            Refusal::Stale => format!("Kubernetes has not finished processing budget {name}"),
            Refusal::AwaitingPods => format!(
                "budget {name} needs {} of {} Ready and has {}{}",
                status.desired_healthy,
                counted(status.expected_pods, "pod"),
                status.current_healthy,
                culprit.map(|pod| format!("; {}", describe_unready(pod))).unwrap_or_default(),
            ),
        };
        let owner = budget.wire.metadata.owner_references.first();
        if let Some(owner) = owner {
            reason = format!("{reason}; {} {} owns the budget", owner.kind, owner.name);
        }
        let awaited = culprit.filter(|_| refusal == Refusal::AwaitingPods);
        let command = match awaited {
            Some(pod) => self.kubectl.in_namespace(namespace, &["describe", "pod", &pod.metadata.name]),
            None => self.kubectl.in_namespace(namespace, &["describe", "pdb", name]),
        };
        // An operator would put its own budget back.
        let patch = budget_patch(pod, budget).filter(|_| refusal.is_permanent() && owner.is_none());
        let fix = |patch: String| {
            self.kubectl.in_namespace(namespace, &["patch", "pdb", name, "--type=merge", "-p", &patch])
        };
        Blocker {
            budget: Some(name.clone()),
            permanent: refusal.is_permanent(),
            fix: patch.map(fix),
            is_overdue: awaited.is_some_and(|pod| self.is_slow_start(unready_since(pod))),
            ..blocker(BlockerKind::Budget, node, pod, &reason, command)
        }
    }

    fn of_termination(self, node: &Text, pod: &Pod) -> Option<Blocker> {
        let (metadata, deadline) = (&pod.metadata, pod.metadata.deletion_timestamp?);
        let mut reason = if deadline > self.now {
            format!(
                "it is terminating, with {} of its grace period left",
                format_duration(elapsed(self.now, deadline))
            )
        } else {
            format!(
                "it is still terminating {} after its grace period",
                format_duration(elapsed(deadline, self.now))
            )
        };
        if !metadata.finalizers.is_empty() {
            reason = format!("{reason}, and has the finalizer {}", Text::list(&metadata.finalizers, 3));
        }
        let command = self.kubectl.in_namespace(&metadata.namespace, &["describe", "pod", &metadata.name]);
        Some(Blocker {
            is_overdue: elapsed(deadline, self.now) > self.scale.real(TERMINATION_ALLOWANCE),
            ..blocker(BlockerKind::Terminating, node, pod, &reason, command)
        })
    }

    /// The annotation is `true`, or a duration from the pod's start.
    fn of_pod_annotation(self, node: &Text, pod: &Pod) -> Option<Blocker> {
        let metadata = &pod.metadata;
        let value = metadata.annotations.do_not_disrupt.as_deref().filter(|_| !pod.is_terminating())?;
        if value != "true" {
            let duration: SignedDuration = value.parse().ok()?;
            let ends_at = pod.status.start_time.unwrap_or(self.now).checked_add(duration).ok()?;
            if ends_at <= self.now {
                return None;
            }
        }
        let in_namespace = |words: &[&str]| self.kubectl.in_namespace(&metadata.namespace, words);
        let (reason, command) =
            (format!("it has {DO_NOT_DISRUPT}={value}"), in_namespace(&["describe", "pod", &metadata.name]));
        Some(Blocker {
            fix: Some(in_namespace(&["annotate", "pod", &metadata.name, &format!("{DO_NOT_DISRUPT}-")])),
            ..blocker(BlockerKind::DoNotDisrupt, node, pod, &reason, command)
        })
    }

    fn of_node_annotation(self, node: &Text) -> Blocker {
        Blocker {
            kind: BlockerKind::DoNotDisrupt,
            node: node.clone(),
            namespace: None,
            pod: None,
            budget: None,
            permanent: false,
            reason: format!("it has {DO_NOT_DISRUPT}=true").into(),
            command: self.kubectl.command(&["describe", "node", node]),
            fix: Some(self.kubectl.command(&["annotate", "node", node, &format!("{DO_NOT_DISRUPT}-")])),
            is_overdue: false,
        }
    }
}

fn blocker(kind: BlockerKind, node: &Text, pod: &Pod, reason: &str, command: Text) -> Blocker {
    Blocker {
        kind,
        node: node.clone(),
        namespace: Some(pod.metadata.namespace.clone()),
        pod: Some(pod.metadata.name.clone()),
        budget: None,
        permanent: false,
        reason: reason.into(),
        command,
        fix: None,
        is_overdue: false,
    }
}

/// Returns the patch that lets one pod go at a time. `maxUnavailable` works only for pods whose owner can be scaled,
/// and no patch is suggested for a pod that nothing would replace.
fn budget_patch(pod: &Pod, budget: &Budget) -> Option<String> {
    let is_scalable =
        matches!(pod.controller()?.kind.as_str(), "ReplicaSet" | "StatefulSet" | "ReplicationController");
    (is_scalable && budget.sync_failure().is_none())
        .then(|| r#"{"spec":{"minAvailable":null,"maxUnavailable":1}}"#.to_owned())
}

/// For a terminating pod this is the end of its grace period.
fn unready_since(pod: &Pod) -> Option<Timestamp> {
    let changed_at = condition(&pod.status.conditions, "Ready").and_then(|ready| ready.last_transition_time);
    pod.metadata.deletion_timestamp.or(changed_at).or(pod.metadata.creation_timestamp)
}

fn describe_unready(pod: &Pod) -> String {
    let name = &pod.metadata.name;
    match pod.waiting_reason() {
        _ if pod.is_terminating() => format!("{name} is terminating"),
        _ if pod.unschedulable().is_some() => format!("{name} fits on no node"),
        Some(reason) => format!("{name} is not Ready ({reason})"),
        None => format!("{name} is not Ready"),
    }
}
