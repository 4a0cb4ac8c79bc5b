//! Renders Nodes, pods and disruption budgets.

use serde_json::{Value, json};

use super::budget::Budget;
use super::cluster::{Node, Nodes};
use super::hex_digits;
use super::list::{Listed, without_nulls};
use super::scenario::WorkloadKind;
use super::workload::{POD_AGE, Pod, PodState};
use crate::clock::{Clock, Moment, Span};
use crate::node_host::Turnover;

/// How long after its creation a terminating pod's grace period ended.
const DELETED_AFTER: Span = Span::seconds(100 * 60);

/// Kubernetes keeps whole seconds.
pub fn time(moment: Moment, clock: &Clock) -> String {
    format!("{:.0}", clock.timestamp(moment))
}

pub fn uid(seed: impl std::hash::Hash) -> String {
    uuid::Uuid::parse_str(&hex_digits(seed, 32)).unwrap_or_default().to_string()
}

/// `status` is `None` for `Unknown`.
pub fn condition(kind: &str, status: Option<bool>, (reason, message): (&str, &str), since: String) -> Value {
    let status = status.map_or("Unknown", |status| if status { "True" } else { "False" });
    json!({ "type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since })
}

impl Listed for Node {
    fn field(&self, name: &str) -> Option<&str> {
        match name {
            "metadata.name" => Some(&self.machine.name),
            "spec.unschedulable" => Some(if self.cordoned { "true" } else { "false" }),
            _ => None,
        }
    }

    fn label(&self, name: &str) -> Option<&str> {
        let own = self.machine.labels.iter().find(|(key, _)| *key == name).map(|(_, value)| value.as_str());
        if name == "kubernetes.io/hostname" { Some(&self.machine.name) } else { own }
    }
}

pub fn node(node: &Node, clock: &Clock) -> Value {
    let machine = &node.machine;
    let labels = machine.labels.iter().map(|(key, value)| (*key, value.as_str()));
    let taints = [
        (node.cordoned, "node.kubernetes.io/unschedulable"),
        (!machine.ready, "node.kubernetes.io/unreachable"),
        (machine.turnover == Turnover::Tainted, "karpenter.sh/disrupted"),
    ];
    let taints: Vec<_> = taints
        .iter()
        .filter(|(is_set, _)| *is_set)
        .map(|(_, key)| json!({ "key": key, "effect": "NoSchedule" }))
        .collect();
    let why = if machine.ready {
        ("KubeletReady", "kubelet is posting ready status")
    } else {
        ("NodeStatusUnknown", "Kubelet stopped posting node status.")
    };
    // Only an EC2 node's name tells its address.
    let address = machine
        .name
        .strip_prefix("ip-")
        .and_then(|rest| rest.split('.').next())
        .map(|it| it.replace('-', "."));
    without_nulls(json!({
        "metadata": {
            "name": machine.name, "uid": uid(&machine.name), "resourceVersion": "1",
            "creationTimestamp": time(machine.joined, clock),
            "labels": Value::from_iter(labels.chain([("kubernetes.io/hostname", machine.name.as_str())])),
        },
        "spec": {
            "providerID": machine.provider_id, "unschedulable": node.cordoned.then_some(true),
            "taints": (!taints.is_empty()).then_some(taints),
        },
        "status": {
            "conditions": [condition("Ready", machine.ready.then_some(true), why, time(node.since, clock))],
            "addresses": address.map(|address| json!([{ "type": "InternalIP", "address": address }])),
            "nodeInfo": {
                "kubeletVersion": machine.kubelet, "architecture": "amd64", "operatingSystem": "linux",
                "bootID": "", "machineID": "", "systemUUID": "", "kernelVersion": "", "osImage": "",
                "containerRuntimeVersion": "", "kubeProxyVersion": "",
            },
        },
    }))
}

impl Listed for Pod {
    fn field(&self, name: &str) -> Option<&str> {
        match name {
            "spec.nodeName" => Some(&self.node),
            "metadata.name" => Some(&self.name),
            "metadata.namespace" => Some(&self.workload.namespace),
            "status.phase" => Some(self.phase()),
            _ => None,
        }
    }

    fn label(&self, name: &str) -> Option<&str> {
        (name == "app").then_some(&self.workload.name)
    }
}

pub fn pod(pod: &Pod, nodes: &Nodes, clock: &Clock) -> Value {
    let workload = &pod.workload;
    let owner = match workload.kind {
        WorkloadKind::Deployment => Some(("apps/v1", "ReplicaSet", workload.owner())),
        WorkloadKind::StatefulSet => Some(("apps/v1", "StatefulSet", workload.owner())),
        WorkloadKind::DaemonSet => Some(("apps/v1", "DaemonSet", workload.owner())),
        WorkloadKind::Job => Some(("batch/v1", "Job", workload.owner())),
        WorkloadKind::Mirror => Some(("v1", "Node", pod.node.clone())),
        WorkloadKind::Bare => None,
    };
    let owners = owner.map(|(version, kind, name)| {
        json!([{ "apiVersion": version, "kind": kind, "uid": uid(&name), "name": name, "controller": true }])
    });
    let is_terminating = pod.state == PodState::Terminating;
    let image = format!("registry.example.com/{}:1.0", workload.name);
    without_nulls(json!({
        "metadata": {
            "name": pod.name, "namespace": workload.namespace, "uid": uid((&pod.name, &pod.node)),
            "resourceVersion": "1", "creationTimestamp": time(pod.created, clock),
            "labels": { "app": workload.name }, "ownerReferences": owners,
            "annotations": {
                "karpenter.sh/do-not-disrupt": workload.do_not_disrupt.then_some("true"),
                "kubernetes.io/config.mirror": (workload.kind == WorkloadKind::Mirror).then(|| hex_digits(&pod.name, 32)),
            },
            "deletionTimestamp": is_terminating.then(|| time(pod.created + DELETED_AFTER, clock)),
            "deletionGracePeriodSeconds": is_terminating.then_some(30),
            "finalizers": is_terminating.then_some(["example.com/cleanup"]),
        },
        "spec": {
            "nodeName": Some(&pod.node).filter(|node| !node.is_empty()), "terminationGracePeriodSeconds": 30,
            "containers": [{
                "name": workload.name, "image": image,
                "env": [{ "name": "DB_PASSWORD", "value": "simulated-pod-secret" }],
            }],
        },
        "status": pod_status(pod, pod.is_ready(nodes), &image, &time(pod.created, clock)),
    }))
}

fn pod_status(pod: &Pod, is_ready: bool, image: &str, since: &str) -> Value {
    if pod.state == PodState::Unschedulable {
        let why = ("Unschedulable", "0/3 nodes are available: 3 Insufficient cpu.");
        return json!({ "phase": pod.phase(), "conditions": [condition("PodScheduled", Some(false), why, since.into())] });
    }
    let state = match pod.state {
        PodState::CrashLooping => json!({ "waiting": { "reason": "CrashLoopBackOff" } }),
        PodState::Succeeded => json!({ "terminated": { "exitCode": 0, "reason": "Completed" } }),
        _ => json!({ "running": { "startedAt": since } }),
    };
    let why = (if is_ready { "" } else { "ContainersNotReady" }, "");
    json!({
        "phase": pod.phase(), "startTime": since,
        "conditions": [
            condition("Ready", Some(is_ready), why, since.into()),
            condition("PodScheduled", Some(true), ("", ""), since.into()),
        ],
        "containerStatuses": [{
            "name": pod.workload.name, "image": image, "imageID": "", "ready": is_ready, "state": state,
            "restartCount": if pod.state == PodState::CrashLooping { 14 } else { 0 },
        }],
    })
}

pub fn budget(budget: &Budget, clock: &Clock) -> Value {
    let (spec, created) = (budget.spec, time(Moment::START - POD_AGE, clock));
    let allows = budget.allowed() > 0;
    let why = (if allows { "SufficientPods" } else { "InsufficientPods" }, "");
    without_nulls(json!({
        "metadata": {
            "name": spec.name, "namespace": spec.namespace, "uid": uid(spec.key()), "resourceVersion": "1",
            "generation": 1 + u32::from(spec.stale), "creationTimestamp": created,
        },
        "spec": {
            "selector": { "matchLabels": { "app": spec.app() } },
            "minAvailable": spec.min_available, "maxUnavailable": spec.max_unavailable,
            "unhealthyPodEvictionPolicy": spec.always_allow.then_some("AlwaysAllow"),
        },
        "status": {
            "observedGeneration": 1, "disruptionsAllowed": budget.allowed(), "currentHealthy": budget.healthy,
            "desiredHealthy": budget.desired, "expectedPods": budget.expected,
            "conditions": [condition("DisruptionAllowed", Some(allows), why, created.clone())],
        },
    }))
}
