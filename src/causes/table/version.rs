//! Kubernetes and node versions that are out of range.

use super::prelude::*;

pub static CAUSES: &[Cause] = &[
    Cause {
        kind: &FindingKind {
            id: "version-skew",
            family: Some(Family::Version),
            meaning: "Nodes may not be newer than their control plane, nor too far behind it, and the \
                      control plane moves one minor version at a time.",
            remediation: "Upgrade in order: the control plane goes first, one minor version at a time, and \
                          each node pool follows before it falls too far behind.",
            avoid: "Do not skip a minor version, and do not try to downgrade the control plane.",
        },
        applied: Applied::UsuallyNot,
        signatures: &[
            "NodePoolMcVersionIncompatible|Unsupported Kubernetes minor version update|version skew policy",
            "greater than|newer than|higher than|bigger than|minor version|minor versions|\
             incompatible with|not compatible with|must match … master version|control plane version|\
             cluster version|cluster Kubernetes version",
            "Nodegroup Kubernetes version should be equal to|Update nodegroups to match cluster version",
            "Upgrading Kubernetes version … is not allowed",
            "UpgradeVersionNotAllowed|one minor version at a time|\
             must be updated to match cluster version",
            "Upgrade agent pool version|Upgrade control plane version … is not allowed",
            "cannot be upgraded … more than one minor version|more than a minor version",
            "Master cannot be upgraded to|NotAllAgentPoolOrchestratorVersion|\
             upgrade agent pool to the latest NodeImageVersion",
        ],
        summary: "The node and control plane versions are not compatible.",
        check: "Compare the version of the control plane with that of every node pool.",
        sample: "(NodePoolMcVersionIncompatible) Pool 1.33.2 is ahead of control plane 1.32.6.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "version-unsupported",
            family: Some(Family::Version),
            meaning: "The service does not offer this Kubernetes or node version here. It may be retired, \
                      or not yet in this region or channel.",
            remediation: "Choose a version that the service lists for this cluster, and apply again.",
            avoid: "Do not pin a patch version for long: services retire them.",
        },
        applied: Applied::UsuallyNot,
        signatures: &[
            "K8sVersionNotSupported|KubernetesVersionNotSupported|unsupported Kubernetes version|\
             No valid versions with the prefix",
            "Master version|Node version … is unsupported",
            "Requested Nodegroup release version|Requested release version … is invalid|is not valid",
            "AMI for this version … is not supported",
            "UpgradeBlockedOnDeprecatedAPIUsage|upgrade is blocked due to recent usage of a Kubernetes API",
        ],
        wording: &[
            "Kubernetes version|k8s version|node version|master version|control plane version|\
             cluster version|orchestrator version|node pool version|kubelet version … not supported|\
             unsupported|no longer supported|not available|is invalid|not valid|incompatible|\
             not compatible|deprecated|downgrade",
            "unsupported|invalid|downgrade|cannot upgrade|requires|only supported|only available … \
             Kubernetes version|k8s version|node version|master version|cluster version|GKE version",
            "invalid version, supported values",
            "version of Kubernetes|version of GKE|version of EKS|version of AKS … not supported|unsupported|\
             no longer supported|not available|end of life|end of support",
            "Kubernetes version|orchestrator version|node version|cluster version … must be|is retired|\
             end of life|end of support|out of support|is too old|cannot be used",
            "supported Kubernetes versions|supported orchestrator versions|supported node versions",
            "downgrade|downgrading|downgraded … not allowed|not supported|not permitted",
            "cannot downgrade|cannot be downgraded|az aks get-upgrades|az aks get-versions",
            "addon version|pool version|nodegroup version … not supported|is invalid|\
             not valid|not allowed|not available",
            "not supported|no longer supported|removed|only available|only supported … in Kubernetes 1|\
             in Kubernetes v1|in GKE 1|in GKE v1|on GKE 1|for Kubernetes 1",
        ],
        summary: "The version is not supported.",
        check: "List the versions on offer: `az aks get-versions --location LOCATION`, `gcloud container \
                get-server-config --location LOCATION` or `aws eks describe-cluster-versions --region LOCATION`.",
        sample: "(AgentPoolK8sVersionNotSupported) 1.24.9 is retired in this region.",
        ..Cause::DEFAULT
    },
];
