//! GKE node pools. A pool is changed only through GKE, never through its instance groups.

pub mod action;
pub mod api;
pub mod findings;
pub mod model;
pub mod plan;
pub mod read;
pub mod steps;
mod wire;

use crate::fleet::{Capabilities, Support};

const GKE_UPGRADES: Support = Support::No(
    "GKE upgrades its nodes; run `gcloud container clusters upgrade CLUSTER --node-pool POOL --cluster-version VERSION`",
);
const GKE_CHOOSES: Support = Support::No("GKE chooses the nodes and the pace");

pub static CAPABILITIES: Capabilities = Capabilities {
    roll: GKE_UPGRADES,
    repoint: GKE_UPGRADES,
    paced: GKE_CHOOSES,
    include_current: GKE_CHOOSES,
    member: Support::No(
        "GKE has no call that replaces one node; drain it with `kubectl drain`, then run `gcloud compute instance-groups managed recreate-instances` on its instance group",
    ),
    ignore_pdb: Support::Yes,
    ..Capabilities::COMMON
};
