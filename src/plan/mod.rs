//! Every write is part of a plan: the request, its steps, the guards that check them, and the confirmation. This
//! module is plain data and pure functions.
//!
//! A [`GroupRequest`] goes to a cloud, which answers with a [`Proposal`]. The guards turn that into a [`GroupPlan`],
//! and one or more of those make a [`Plan`]. Only [`Plan::confirm`] makes the [`Confirmed`] that the executor takes.

mod canary;
mod confirm;
mod deploy;
mod goal;
mod group_plan;
mod guards;
mod last_good;
mod outcome;
mod proposal;
mod request;
mod rollback_scope;
mod schedule;
mod step;
mod undo;

pub use canary::CanarySize;
pub use confirm::{Answer, Confirmed, Question};
pub use deploy::{DeployOptions, VerifyCommand, WaveSizes, check_deploy_options, exact_duration};
pub use goal::{Goal, NamedMembers};
pub use group_plan::{BlastRadius, GroupPlan, Impact, Plan, PlanId, Resumption, RunOptions, SelectedBy};
pub use guards::{
    GuardId, GuardPolicy, Hint, Violation, check, check_batch, check_canary_target, check_in_scope,
    check_same_size, check_supported, check_unchanged,
};
pub use last_good::last_good;
pub use outcome::{EndedGroupPlan, Outcome};
pub use proposal::{DrivenBy, Proposal, Undo};
pub use request::{
    BatchSize, GroupChange, GroupRequest, IdempotencyKeys, Intent, RollOptions, TargetSpec, Upgrade,
};
pub use rollback_scope::{RollbackCandidate, left_alone};
pub use schedule::{Gate, GateId, GateOutcome, Schedule, Wave};
pub use step::{Disruption, Payload, Preview, Step, StepKind, TargetChange, TemporaryChange, TimeoutKind};
pub use undo::{Standing, UndonePlan};
