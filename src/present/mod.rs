//! Turns plans, findings, explanations and the progress of a run into blocks of text.
//!
//! Everything here is pure. The CLI and the console each have one renderer for [`Block`], so a plan reads the
//! same wherever it is confirmed.

mod block;
pub mod cluster;
pub mod deploy;
pub mod doctor;
pub mod explanation;
pub mod finding;
pub mod fleet;
pub mod handover;
pub mod markdown;
pub mod plan;
pub mod progress;
pub mod row;
pub mod run;
pub mod timeline;
mod tone;

pub use block::{Arrow, Block, Blocks, Styled};
pub use tone::Tone;
