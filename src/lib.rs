//! A terminal console to watch and control live rollouts across clouds.

mod cli;
mod sim;

pub use cli::main;
