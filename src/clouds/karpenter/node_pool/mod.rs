//! A NodePool. It has no rollout object: Karpenter replaces the NodeClaims that have drifted, as far as the pool's
//! disruption budgets allow. So a cancel adds a budget of 0, a roll removes it, and a repoint edits the pool's class.

mod action;
mod api;
mod findings;
mod model;
pub mod plan;
pub mod read;
pub mod steps;
mod wire;
