//! Managed instance groups (MIGs).
//!
//! A group has no rollout object. It has `versions` and an update policy, and Compute's updater works
//! towards them.

pub mod action;
pub mod api;
pub mod findings;
pub mod model;
pub mod plan;
pub mod read;
pub mod steps;
pub mod wire;

use crate::fleet::{Capabilities, Support};

pub static CAPABILITIES: Capabilities = Capabilities {
    member: Support::Yes,
    canary: Support::Yes,
    from: Support::Yes,
    delete: Support::No("on Google Cloud, rolltop can delete only templates; specify one as template/NAME"),
    ..Capabilities::COMMON
};
