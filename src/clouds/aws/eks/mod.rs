//! EKS managed node groups. A node group is changed through EKS, and its progress is read from its Auto Scaling group.

mod action;
pub mod api;
mod findings;
mod model;
pub mod plan;
pub mod read;
pub mod steps;
mod wire;

pub use self::action::UpdateAction;
pub use self::api::NodeGroupName;
pub use self::model::listed_group;
pub use self::plan::is_release;
pub use self::wire::{NodeGroupRef, Update};
use crate::fleet::{Capabilities, Support};

/// Cancel is not marked unsupported here, because it succeeds when no update is running. The planner refuses it
/// otherwise.
static CAPABILITIES: Capabilities = Capabilities {
    paced: Support::No("EKS runs the update itself, at the pace of the node group's update config"),
    include_current: Support::No("EKS chooses which nodes to replace"),
    member: Support::No(
        "outside an update, EKS terminates a node even if its pods have not left; run `kubectl drain NODE`, then \
         `aws autoscaling terminate-instance-in-auto-scaling-group --instance-id ID --no-should-decrement-desired-capacity`",
    ),
    canary: Support::No(
        "an EKS update replaces every node, and cannot be paused or cancelled; start with a whole small node group \
         instead, with --waves",
    ),
    ignore_pdb: Support::Yes,
    labels_name_releases: false,
    ..Capabilities::COMMON
};
