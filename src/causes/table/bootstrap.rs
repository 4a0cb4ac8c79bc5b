//! Nodes and VMs that never came up.

use super::prelude::*;

pub static CAUSES: &[Cause] = &[
    Cause {
        kind: &FindingKind {
            id: "aks-node-setup-failed",
            family: Some(Family::Bootstrap),
            meaning: "The script that sets up a new AKS node failed, so the node did not join the cluster.",
            remediation: "Fix what the exit status points to. Then retry through the pool, with `rolltop \
                          roll POOL`.",
            avoid: "Never reimage or update the node through its scale set: AKS manages it.",
        },
        cloud: Some(CloudName::Azure),
        rank: Rank::Symptom,
        applied: Applied::Yes,
        signatures: &[
            "vmssCSE|cse-agent|cse-master + failure|failed|timed out|VMExtensionProvisioning",
            "VMExtensionError_|WINDOWS_CSE_ERROR",
        ],
        summary: "A new AKS node failed while it was being set up.",
        detail: details::aks_exit_status,
        check: "Read /var/log/azure/cluster-provision.log on the node.",
        sample: "VM has reported a failure when processing extension 'vmssCSE': exit status=34",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::node_pool::NODES_NOT_JOINING,
        cloud: Some(CloudName::Aws),
        rank: Rank::Symptom,
        applied: Applied::Yes,
        lookup: Lookup::Confirm,
        signatures: &["NodeCreationFailure|new nodes are not joining node group|\
             Instances failed to join the kubernetes cluster"],
        summary: "New EKS nodes did not join their cluster.",
        detail: details::none,
        check: "Read a new node's boot log. Check its role, its user data, and its route to the API server.",
        sample: "NodeCreationFailure: Instances failed to join",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::node_pool::NODES_NOT_JOINING,
        cloud: Some(CloudName::Gcp),
        rank: Rank::Symptom,
        applied: Applied::Yes,
        lookup: Lookup::Confirm,
        signatures: &["All cluster resources were brought up + have registered"],
        summary: "New GKE nodes did not register with their cluster.",
        detail: details::none,
        check: "Read a new node's boot log. Check its service account, and its route to the control plane.",
        sample: "All cluster resources were brought up, but only 0 nodes out of 3 have registered.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::node_pool::NODES_NOT_JOINING,
        rank: Rank::Symptom,
        applied: Applied::Yes,
        signatures: &[
            "NodesNotReady|NodesNotRegistered|ControlPlaneAddOnsNotReady|failed to join the cluster|\
             failed to register with the cluster",
            "timed out|timeout … nodes to join the cluster|nodes to become ready",
            "All cluster resources were brought up, but",
        ],
        summary: "New nodes did not become ready.",
        check: "Read a new node's boot log, and the conditions in `kubectl describe node NODE`.",
        sample: "timed out waiting for at least 2 nodes to join the cluster and become ready",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "instances-not-signalling",
            family: Some(Family::Bootstrap),
            meaning: "CloudFormation waits for each new instance to report success. They reported failure, \
                      or never signalled.",
            remediation: "Read the boot log of a new instance and fix its start-up script, or its route to \
                          CloudFormation. Disable the stack's rollback if you need the instance kept.",
            avoid: "Do not remove the signal or lower MinSuccessfulInstancesPercent: broken instances would \
                    then pass.",
        },
        cloud: Some(CloudName::Aws),
        rank: Rank::Symptom,
        applied: Applied::Unknown,
        signatures: &[
            "Received … SUCCESS signal(s) out of|FAILURE signal",
            "Failed to receive … resource signal",
            "WaitCondition timed out|WaitCondition received failed message",
        ],
        summary: "The new instances never signalled success.",
        check: "Read a new instance's boot log with `rolltop logs GROUP`. On the instance, see \
                cloud-init-output.log and cfn-init.log in /var/log.",
        sample: "WebGroup CREATE_FAILED Received 1 SUCCESS signal(s) out of 3.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::general::LIFECYCLE_HOOK_FAILED,
        cloud: Some(CloudName::Aws),
        rank: Rank::Symptom,
        applied: Applied::Yes,
        signatures: &[
            "failed to complete user's Lifecycle Action|Completed with ABANDON Result",
            "Lifecycle Action … was abandoned",
        ],
        summary: "A lifecycle hook abandoned the instance.",
        check: "Read a new instance's boot log with `rolltop logs GROUP`. Then read the log of whatever \
                answers the hook.",
        sample: "Lifecycle Action Completed with ABANDON Result",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::general::BOOT_FAILED,
        rank: Rank::Symptom,
        applied: Applied::Yes,
        signatures: &[
            "OSProvisioningTimedOut|OSProvisioningClientError|OSProvisioningInternalError|VMStartTimedOut",
            "OS Provisioning … did not finish in the allotted time|failed for VM",
            "Client.InstanceInitiatedShutdown|Kernel panic - not syncing|Failed to run module scripts-user",
        ],
        wording: &[
            "cloud-init|startup script|user data script|bootstrap script|kubelet … failed to start|\
             failed with|exited with",
            "failed to boot|failed to bootstrap|never registered|did not register|did not join",
            "has not yet joined cluster",
        ],
        summary: "A new instance did not finish starting.",
        check: "Read a new instance's boot log with `rolltop logs GROUP`.",
        sample: "(OSProvisioningTimedOut) web_3 never reported ready.",
        ..Cause::DEFAULT
    },
];
