//! AKS agent pools. A pool reports no progress, so that comes from the scale set that contains its nodes.

mod action;
pub mod api;
mod findings;
pub mod model;
pub mod plan;
pub mod read;
pub mod steps;
pub mod wire;

use crate::fleet::{Capabilities, Support};

pub static CAPABILITIES: Capabilities = Capabilities {
    rollback: Support::No(
        "for seven days after an upgrade, `az aks nodepool rollback` restores the previous version and node \
         image; `rolltop cancel` stops an upgrade that is running",
    ),
    delete: Support::No("use `az aks nodepool delete`"),
    paced: Support::No("only AKS can drain the nodes, and it chooses its own batches"),
    include_current: Support::No("AKS upgrades only the nodes that are not on its newest node image"),
    member: Support::No(
        "reimaging a node would not drain it; drain it with `kubectl drain`, then remove it with `az aks nodepool \
         delete-machines`",
    ),
    canary: Support::No(
        "AKS upgrades every node of a pool, and cannot be told to stop after a few; start with a whole small pool \
         instead, with --waves",
    ),
    upgrade: Support::Yes,
    ignore_pdb: Support::No("a node image upgrade always respects disruption budgets"),
    ..Capabilities::COMMON
};
