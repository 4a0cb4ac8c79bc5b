//! The kinds of finding for Ocean.

pub use crate::causes::kinds::spot::{NOTHING_TO_ROLL, ROLL_IN_PROGRESS};
use crate::fleet::{Family, FindingKind};

pub static DEAD_ROLL: FindingKind = FindingKind {
    id: "spot-dead-roll-holds-lock",
    family: Some(Family::Conflict),
    meaning: "A roll that makes no progress still counts as running, so the cluster refuses every other \
              roll.",
    remediation: "Stop that roll, check that it has stopped, fix the cause, and roll again.",
    avoid: "Do not retry in a loop: Ocean refuses new rolls for as long as the stuck one runs.",
};

pub static SAVED_NOT_ROLLING: FindingKind = FindingKind {
    id: "spot-saved-not-rolling",
    family: Some(Family::NotRolled),
    meaning: "Saving an image does not replace any node; only a roll does. Nodes do not report their \
              image, so their age is the only evidence.",
    remediation: "If the edit changed how nodes are launched, roll the node group.",
    avoid: "Do not assume from the time of an edit alone that the nodes are outdated, or that they are \
            current.",
};

pub static KEPT_BY_BUDGET: FindingKind = FindingKind {
    id: "spot-kept-by-budget",
    family: Some(Family::Drain),
    meaning: "Ocean skips a node whose drain would violate a pod disruption budget, and counts it as done.",
    remediation: "Find the budget with `kubectl get pdb -A`, add a replica or fix the pod, and roll again.",
    avoid: "Do not delete or ignore the budget without asking the owner of its pods.",
};

pub static CONTROLLER_INACTIVE: FindingKind = FindingKind {
    id: "spot-controller-inactive",
    family: Some(Family::Conflict),
    meaning: "Ocean learns about nodes and pods from its controller in the cluster, so a roll fails while the \
              controller is not reporting.",
    remediation: "Check that the controller's pod runs, has a valid token and can reach Spot. Then roll again.",
    avoid: "Do not roll back: that also needs a roll, and the image is not the cause.",
};

pub static NODES_NOT_REGISTERING: FindingKind = FindingKind {
    id: "spot-nodes-not-registering",
    family: Some(Family::Bootstrap),
    meaning: "Ocean launched nodes that did not register with the cluster in time. A roll then keeps the old \
              nodes.",
    remediation: "`rolltop logs GROUP` gives the command for a node's boot log. Fix the image, user data, \
                  network or role, or roll back. To replace one node, run `rolltop roll GROUP --member NODE`.",
    avoid: "Do not replace working nodes until a new one registers.",
};

pub static NODES_NOT_READY: FindingKind = FindingKind {
    id: "spot-nodes-not-ready",
    family: Some(Family::Health),
    meaning: "Nodes registered with the cluster, but Kubernetes does not report them as Ready.",
    remediation: "Read the conditions in `kubectl describe node NODE`. If it began with a change of the node group, \
                  undo that. Otherwise run `rolltop roll GROUP --member NODE`.",
    avoid: "Do not roll the whole group for a few bad nodes.",
};

/// For a roll that failed with no evidence of its cause. What it left behind is still known.
pub static FAILED_ROLL: FindingKind = FindingKind {
    meaning: "Replaced nodes stay replaced, the other nodes are unchanged, and new nodes use the saved \
              image.",
    remediation: "Fix the cause and roll again, or roll back. To accept the current state, run `rolltop \
                  ack`.",
    avoid: "Do not assume that a failed roll changed nothing.",
    ..*FindingKind::UNRECOGNISED
};

pub static ALL: &[&FindingKind] = &[
    &ROLL_IN_PROGRESS,
    &DEAD_ROLL,
    &SAVED_NOT_ROLLING,
    &NOTHING_TO_ROLL,
    &KEPT_BY_BUDGET,
    &CONTROLLER_INACTIVE,
    &NODES_NOT_REGISTERING,
    &NODES_NOT_READY,
];
