//! The contract that a cloud fulfils, and a folder for each cloud that does.

mod aws;
mod azure;
mod contract;
mod gcp;
mod karpenter;
mod shared;
mod spot;

use std::sync::Arc;

pub use contract::*;

use crate::bucket::StorageLogin;
use crate::config::{StoreKind, TeamConfig};
use crate::fleet::CloudName;

pub static PROVIDERS: &[&dyn Provider] =
    &[&azure::AzureProvider, &gcp::GoogleCloud, &spot::Spot, &aws::AwsProvider, &karpenter::Karpenter];

pub fn provider(cloud: CloudName) -> Option<&'static dyn Provider> {
    PROVIDERS.iter().copied().find(|provider| provider.name() == cloud)
}

/// Returns the login for the team's bucket. Like a source's, it looks for credentials only on first use.
pub fn storage_login(TeamConfig { url, access, .. }: &TeamConfig) -> Arc<dyn StorageLogin> {
    match &url.store {
        StoreKind::S3 => Arc::new(aws::S3Login::new(access)),
        StoreKind::Gcs => Arc::new(gcp::GcsLogin::new(access)),
        StoreKind::AzureBlob { account } => Arc::new(azure::BlobLogin::new(account, access)),
    }
}
