//! The kinds of finding that Azure raises, with their meaning and fix.

pub use crate::causes::kinds::azure::{
    ALREADY_UNHEALTHY, EXTENSION_FAILED, MARKED_FOR_DELETION, MODE_CONFLICT, MODEL_LIMIT, NO_HEALTH_SIGNAL,
    READ_THROTTLED, UPGRADE_BLOCKS_WRITE, UPGRADED_UNHEALTHY,
};
use crate::causes::kinds::node_pool;
use crate::fleet::{Family, FindingKind};

pub static ALL: &[&FindingKind] = &[
    &UPGRADED_UNHEALTHY,
    &ALREADY_UNHEALTHY,
    &UPGRADE_BLOCKS_WRITE,
    &NO_HEALTH_SIGNAL,
    &MODE_CONFLICT,
    &MARKED_FOR_DELETION,
    &EXTENSION_FAILED,
    &MODEL_LIMIT,
    &MANUAL_MODE_ROLLED,
    &IMAGE_PATCH_SIDE_EFFECT,
    &MIXED_BUILDS,
    &READ_THROTTLED,
    &SPOT_EVICTED,
    &node_pool::DRAIN_BLOCKED,
    &POOL_FAILED_AFTER_DRAIN,
    &node_pool::OPERATION,
];

pub static MANUAL_MODE_ROLLED: FindingKind = FindingKind {
    id: "az-manual-mode-rolled",
    family: Some(Family::Conflict),
    meaning: "The set is in Manual mode and Azure runs no upgrade, so some client is updating its instances. Terraform does by default.",
    remediation: "Find the caller in the activity log and stop it. In Terraform, turn off roll_instances_when_required; then roll in batches.",
    avoid: "Do not start a second roll alongside. A cancel cannot stop this one.",
};

pub static IMAGE_PATCH_SIDE_EFFECT: FindingKind = FindingKind {
    id: "az-image-patch-side-effect",
    family: Some(Family::Drift),
    meaning: "The model's disks changed together with its image, as happens when a request sends part of the storage profile.",
    remediation: "Unless the change was meant, restore the disks in the model before any instance is rolled.",
    avoid: "Do not rely on the 200 response, and do not approve an infrastructure plan that replaces the set.",
};

pub static MIXED_BUILDS: FindingKind = FindingKind {
    id: "az-mixed-builds",
    family: Some(Family::Drift),
    meaning: "Each instance got the version that was latest when it was made. Azure still says that all of them match the model.",
    remediation: "Upgrade them all with `rolltop roll`, or pin a version with `rolltop repoint GROUP --to VERSION --roll`.",
    avoid: "Do not treat latestModelApplied as proof that instances run the same version.",
};

pub static SPOT_EVICTED: FindingKind = FindingKind {
    id: "az-spot-evicted",
    family: Some(Family::Capacity),
    meaning: "Spot VMs are deallocated, which is how Azure evicts them when it needs the capacity or the price passes the limit.",
    remediation: "Start them again once there is capacity, or add regular instances or another VM size.",
    avoid: "Do not roll back: the image is not the cause.",
};

pub static POOL_FAILED_AFTER_DRAIN: FindingKind = FindingKind {
    id: "pool-failed-after-drain",
    family: Some(Family::Drain),
    meaning: "An upgrade of the pool failed. AKS leaves it Failed and keeps its surge nodes, even once the cause is gone.",
    remediation: "Fix the cause, then send an update that changes nothing, so that AKS reconciles the pool.",
    avoid: "Do not delete VMs from the scale set under the pool.",
};
