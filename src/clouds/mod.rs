//! The contract that a cloud fulfils, and a folder for each cloud that does.

mod aws;
mod azure;
mod contract;
mod gcp;
mod karpenter;
mod shared;
mod spot;

pub use contract::*;

use crate::fleet::CloudName;

pub static PROVIDERS: &[&dyn Provider] =
    &[&azure::AzureProvider, &gcp::GoogleCloud, &spot::Spot, &aws::AwsProvider, &karpenter::Karpenter];

pub fn provider(cloud: CloudName) -> Option<&'static dyn Provider> {
    PROVIDERS.iter().copied().find(|provider| provider.name() == cloud)
}
