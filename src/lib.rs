//! A terminal console to watch and control live rollouts across clouds.
//!
//! `docs/dev/architecture.md` has the map. The modules are listed here from the lowest layer to the highest, and
//! `tests/layers.rs` checks that each imports only what it may.

// Plain data, pure rules and plumbing.
mod causes;
mod config;
mod fleet;
mod http;
mod jsonl;
mod plan;
mod present;
mod text;

// The state folder, and the bucket through which a team shares it.
mod bucket;
mod history;
mod journal;
mod state;

// The clouds, and what is done with them.
mod clouds;
mod engine;
mod exec;
mod kube;
mod paste;
mod planner;
mod source;
mod watch;

// The front ends.
mod cli;
mod tui;

pub use cli::main;
