//! What the rest of rolltop asks of a cloud, and the types in which the cloud answers.

mod cloud;
mod event_log;
mod pasted;
mod provider;
mod step;

pub use cloud::{Cloud, IdleReadGaps, Listing, Probe, ReadOptions};
pub use event_log::{CloudEvent, EventGap, EventLog};
pub use pasted::{ErrorMatch, Inspection, PastedError, ResourceKind, ResourceRef};
pub use provider::{Connection, Login, Provider};
pub use step::{
    ActionEffect, ActionScope, Observation, PlanError, Prepared, Progress, Receipt, WriteOutcome, preview,
};
