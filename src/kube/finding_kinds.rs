//! The kinds of finding that come from inside a cluster.

use crate::fleet::{Family, FindingKind};

pub static FINDING_KINDS: [&FindingKind; 7] = [
    &BUDGET_BLOCKS_DRAIN,
    &POD_STUCK_TERMINATING,
    &POD_UNSCHEDULABLE,
    &NODE_NOT_READY,
    &NODE_NOT_JOINED,
    &NODE_VERSION_DIFFERS,
    &DO_NOT_DISRUPT,
];

pub static BUDGET_BLOCKS_DRAIN: FindingKind = FindingKind {
    id: "k8s-pdb-blocks-drain",
    family: Some(Family::Drain),
    meaning: "A PodDisruptionBudget refuses the eviction of a pod, so its node cannot be drained.",
    remediation: "If the budget waits for a pod, repair that pod. If it can never pass, add a replica or loosen it. If \
                  two budgets cover one pod, narrow one of their selectors.",
    avoid: "Do not loosen or delete a budget without asking its owner: a workload with one replica is then down while \
            it moves.",
};

pub static POD_STUCK_TERMINATING: FindingKind = FindingKind {
    id: "k8s-pod-stuck-terminating",
    family: Some(Family::Drain),
    meaning: "A deleted pod has outlasted its grace period, and a drain waits until it is gone.",
    remediation: "If it has a finalizer, repair the controller that should remove that. Otherwise check its node's \
                  kubelet.",
    avoid: "Do not remove the finalizer or force the deletion until you know that the pod has stopped and released its \
            volumes.",
};

pub static POD_UNSCHEDULABLE: FindingKind = FindingKind {
    id: "k8s-pod-unschedulable",
    family: Some(Family::Drain),
    meaning: "No node has room for a pod, or none matches its constraints, so a drained pod is not replaced.",
    remediation: "Add capacity that the pod can use, or correct its selector, tolerations or volumes.",
    avoid: "Do not force more drains meanwhile: their pods would stay pending too.",
};

pub static NODE_NOT_READY: FindingKind = FindingKind {
    id: "k8s-node-not-ready",
    family: Some(Family::Health),
    meaning: "The machine is running, but its Node is not Ready, so it takes no new pods.",
    remediation: "Read the Node's conditions, and check its network plugin's pod. If only new nodes fail, roll back.",
    avoid: "Do not drain the remaining nodes until a new one becomes Ready.",
};

pub static NODE_NOT_JOINED: FindingKind = FindingKind {
    id: "k8s-node-not-joined",
    family: Some(Family::Bootstrap),
    meaning: "The machine has been running for more than 15 minutes, and the cluster has no Node for it.",
    remediation: "Read its boot log with `rolltop logs GROUP`, and check its image, user data, identity and route to the \
                  API server. If only new nodes fail, roll back.",
    avoid: "Do not drain the remaining nodes until a new one joins.",
};

pub static NODE_VERSION_DIFFERS: FindingKind = FindingKind {
    id: "k8s-node-version-differs",
    family: Some(Family::NotRolled),
    meaning: "The cloud reports the node as updated, but its kubelet is not of the pool's Kubernetes version.",
    remediation: "Check the pool's image and user data, then replace the node or repeat the upgrade.",
    avoid: "Do not upgrade the control plane further while old kubelets remain.",
};

pub static DO_NOT_DISRUPT: FindingKind = FindingKind {
    id: "karpenter-do-not-disrupt",
    family: Some(Family::Drain),
    meaning: "Karpenter leaves a drifted node alone while it, or a pod on it, has the annotation \
              `karpenter.sh/do-not-disrupt`.",
    remediation: "Wait for the pod to finish, or remove the annotation once its owner agrees.",
    avoid: "Do not delete the node: the annotation usually protects work that cannot be restarted.",
};
