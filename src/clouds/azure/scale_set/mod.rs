//! Virtual machine scale sets, with Uniform or Flexible orchestration.

mod action;
pub mod api;
pub mod findings;
pub mod model;
pub mod plan;
pub mod read;
pub mod steps;
pub mod wire;

use crate::fleet::{Capabilities, Support};

pub static CAPABILITIES: Capabilities = Capabilities {
    delete: Support::Yes,
    member: Support::Yes,
    canary: Support::Yes,
    upgrade: Support::Yes,
    extension: Support::Yes,
    ..Capabilities::COMMON
};
