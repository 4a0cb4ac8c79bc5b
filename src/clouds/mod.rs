//! The contract that a cloud fulfils, and a folder for each cloud that does.

mod acting;
mod aws;
mod azure;
mod contract;
pub mod credentials;
mod gcp;
mod leads;
mod memo;
mod pacing;
mod partial;
mod pools;
mod provider;
mod spot;

pub use acting::{Observation, PlanError, Prepared, Progress, Receipt, Sent, preview};
pub use contract::{Cloud, Listing, Probe, Reading};
pub use leads::{Inspection, Lead, Mention, Pasted};
pub use provider::{Connection, Login, Provider};

use crate::fleet::CloudName;

pub static PROVIDERS: &[&dyn Provider] =
    &[&azure::AzureProvider, &gcp::GoogleCloud, &spot::Spot, &aws::Amazon];

pub fn provider(cloud: CloudName) -> Option<&'static dyn Provider> {
    PROVIDERS.iter().copied().find(|provider| provider.name() == cloud)
}
