//! What each finding means, and the way out.

use crate::clouds::pools;
use crate::fleet::FindingKind;

pub static ALL: &[&FindingKind] = &[
    &ROLLBACK_TO_SAME_VERSION,
    &PROTECTED_INSTANCES,
    &SAVED_NOT_ROLLING,
    &pools::OPERATION,
    &pools::DRAIN_BLOCKED,
    &pools::NODES_NOT_JOINING,
];

pub static ROLLBACK_TO_SAME_VERSION: FindingKind = FindingKind {
    id: "aws-rollback-to-same-version",
    meaning: "Auto Scaling rolls back to the version that the group names. The group was changed before the refresh \
              began, so that is the broken version again.",
    way_out: "Cancel the refresh, set the last good numbered version, and start a new refresh.",
    avoid: "Do not wait for the rollback, and do not count on one while the group uses $Latest or $Default.",
};

pub static PROTECTED_INSTANCES: FindingKind = FindingKind {
    id: "aws-protected-instances",
    meaning: "A refresh does not replace instances that are protected from scale-in. It skips them, or waits an hour \
              and fails.",
    way_out: "Drain each one and lift its protection (`aws autoscaling set-instance-protection`), then roll if the \
              refresh has ended.",
    avoid: "Do not strip the protection from all at once: it usually guards running work.",
};

pub static SAVED_NOT_ROLLING: FindingKind = FindingKind {
    id: "aws-saved-not-rolling",
    meaning: "The group launches a new version, but nothing is replacing the instances that it already has.",
    way_out: "Roll the group if the new version is wanted, or roll back if it is not. Name a numbered version, not $Latest.",
    avoid: "Do not take a successful apply for a finished rollout.",
};
