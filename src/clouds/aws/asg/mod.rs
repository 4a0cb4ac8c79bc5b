//! Auto Scaling groups.
//!
//! A refresh has its own desired configuration, which the group adopts only if the refresh succeeds. So the target
//! is the refresh's while one is going forward, and the group's own at any other time.

mod action;
pub mod api;
mod findings;
mod model;
pub mod plan;
pub mod read;
pub mod steps;
mod wire;

pub use self::action::AsgAction;
pub use self::findings::{launch_failures, replacement_loop};
pub use self::model::{AsgState, InstanceCounts, Replace, overall_status};
pub use self::read::ReadDetail;
pub use self::wire::{ListedAsg, Refresh, ScalingActivity};
use crate::fleet::{Capabilities, Support};

static CAPABILITIES: Capabilities = Capabilities {
    paced: Support::No("Auto Scaling runs the refresh itself, in batches of the size that you choose"),
    member: Support::Yes,
    canary: Support::Yes,
    labels_name_releases: false,
    ..Capabilities::COMMON
};
