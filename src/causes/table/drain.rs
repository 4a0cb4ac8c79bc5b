//! Pods that will not leave a node, or have nowhere to go.

use super::prelude::*;

const CHECK_BUDGETS: &str =
    "Run `kubectl get pdb -A`, and look for a budget whose allowed disruptions are 0.";

pub static CAUSES: &[Cause] = &[
    Cause {
        kind: &kinds::node_pool::DRAIN_BLOCKED,
        cloud: Some(CloudName::Aws),
        applied: Applied::Unknown,
        lookup: Lookup::Confirm,
        signatures: &["PodEvictionFailure", "while trying to evict pods from nodes in node group"],
        summary: "An EKS update failed because the pods on a node could not be evicted.",
        detail: details::blocked_pod,
        check: CHECK_BUDGETS,
        sample: "PodEvictionFailure: gave up on the pods of ip-10-0-1-7.ec2.internal",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::node_pool::DRAIN_BLOCKED,
        cloud: Some(CloudName::Azure),
        applied: Applied::Unknown,
        lookup: Lookup::Confirm,
        signatures: &[
            "Drain node … evict|evicting|eviction|evicted",
            "PodDrainFailure|UnsatisfiablePDB",
            "UpgradeFailed + disruption budget",
            "Eviction blocked by",
        ],
        summary: "AKS could not drain a node because a pod would not leave it.",
        detail: details::blocked_pod,
        check: CHECK_BUDGETS,
        sample: "(UpgradeFailed) Drain node aks-apps-1 failed when evicting pod ledger-0",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::node_pool::DRAIN_BLOCKED,
        applied: Applied::Unknown,
        signatures: &[
            "violate the pod's disruption budget|Cannot evict pod|error when evicting pod|pod eviction error",
            "pods are unevictable|unevictable pods|more than one PodDisruptionBudget",
            "Drain did not complete|unable to drain node|failed to drain node|error draining node|\
             failed to drain",
            "cannot delete … Pods with local storage|DaemonSet-managed Pods|Pods not managed by|\
             declare no controller",
            "NOT_REPLACED_DUE_TO_PDB|NOT_REPLACED_DUE_TO_RSD|POD_PDB_VIOLATION|PodDisruptionBudgetViolation",
        ],
        wording: &[
            "drain|draining|drained|evict|evicting|eviction … failed|timed out|timeout reached|blocked|\
             did not complete",
            "timed out|timeout|failed to|unable to|could not|cannot … drain|drained|evict|evicted",
            "disruption budget|PDB … blocks|blocked|blocking|violated|prevents",
        ],
        summary: "A node could not be drained.",
        detail: details::blocked_pod,
        check: CHECK_BUDGETS,
        sample: r#"error when evicting pods/"ledger-0" -n "bank": it would violate the pod's disruption budget"#,
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "pods-unschedulable",
            family: Some(Family::Drain),
            meaning: "Pods have nowhere to go: no node has room for them, or none matches their constraints.",
            remediation: "Add capacity that the pods can use, or correct their selectors, tolerations or \
                          volumes, before more nodes are drained.",
            avoid: "Do not drain more nodes meanwhile: their pods would stay pending too.",
        },
        rank: Rank::Symptom,
        applied: Applied::Unknown,
        signatures: &[
            "FailedScheduling",
            "nodes are available … Insufficient|untolerated taint|didn't match|affinity conflict",
        ],
        summary: "Pods could not be scheduled on any node.",
        check: "Run `kubectl get events -A --field-selector reason=FailedScheduling`. They say why each node was ruled out.",
        sample: "Warning FailedScheduling 0/3 nodes are available: 3 Insufficient cpu.",
        ..Cause::DEFAULT
    },
];
