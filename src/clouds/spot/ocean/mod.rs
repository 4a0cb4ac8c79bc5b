//! Ocean clusters and their virtual node groups, and what each flavour of Ocean supports.

pub mod action;
mod api;
pub mod findings;
pub mod model;
pub mod plan;
pub mod read;
pub mod steps;
mod wire;

use super::flavour::Flavour;
use crate::fleet::{Capabilities, Support};

const KUBERNETES: Capabilities = Capabilities {
    delete: Support::No(
        "rolltop cannot delete Ocean resources. Use the tool that created them, or Spot's console",
    ),
    // rolltop tells every roll to stop at the first batch with an unhealthy node.
    paced: Support::AlreadyHolds,
    // A roll replaces every node. A rollback keeps some, unless it is given this option.
    include_current: Support::AlreadyHolds,
    member: Support::Yes,
    canary: Support::Yes,
    ignore_pdb: Support::Yes,
    members_report_version: false,
    ..Capabilities::COMMON
};

const NO_IMAGE: Support =
    Support::No("Ocean on AKS has no image to change. You can roll its nodes, or cancel a roll");

static AWS_AND_GKE: Capabilities = KUBERNETES;
static ECS: Capabilities = Capabilities { ignore_pdb: Support::AlreadyHolds, ..KUBERNETES };
static AKS: Capabilities = Capabilities { repoint: NO_IMAGE, rollback: NO_IMAGE, ..KUBERNETES };

/// A cluster and its node groups have the same capabilities.
fn capabilities(flavour: Flavour) -> &'static Capabilities {
    match flavour {
        Flavour::Aws | Flavour::Gke => &AWS_AND_GKE,
        Flavour::Ecs => &ECS,
        Flavour::Aks => &AKS,
    }
}
