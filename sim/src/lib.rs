//! Simulates Azure, GCP, Spot Ocean, AWS and Kubernetes over real HTTP. The simulator shares no type with the clients, so
//! that a mistake on one side is not hidden by the same mistake on the other.

mod aws;
mod azure;
mod bucket;
mod clock;
mod cloud;
mod control;
mod dispatch;
mod exchange;
mod faults;
mod gcp;
mod kubernetes;
mod limits;
mod log;
mod node_host;
mod scenario;
mod server;
mod spot;
mod wire_faults;

use std::io;
use std::path::PathBuf;

pub use aws::KEYS;
pub use scenario::{Scenario, Speed};
pub use server::Simulator;

/// The token that `rolltop sim --print-token` prints. The simulated clouds accept any bearer token.
pub const TOKEN: &str = "simulated-bearer-token";

/// The reason why a simulator could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no scenario or file named `{name}`; the built-in scenarios are {built_in}")]
    NoSuchScenario { name: String, built_in: String },
    #[error("scenario {name}: {problem}")]
    Scenario { name: String, problem: String },
    #[error("cannot listen on 127.0.0.1:{port}: {cause}")]
    Listen { port: u16, cause: io::Error },
    #[error("cannot find this program's own path, which the simulator's config needs: {0}")]
    OwnPath(io::Error),
    #[error("cannot write {}: {cause}", path.display())]
    WriteConfig { path: PathBuf, cause: io::Error },
    #[error("{} exists and was not written by `rolltop sim`; choose another file", .0.display())]
    ForeignConfig(PathBuf),
}

impl Error {
    /// Whether the arguments or the scenario caused the error, rather than the machine.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::NoSuchScenario { .. } | Self::Scenario { .. } | Self::ForeignConfig(_))
    }
}
