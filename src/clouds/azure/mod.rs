//! Azure: virtual machine scale sets, AKS agent pools, and VMs whose deletion is stuck.
//!
//! Each of `scale_set`, `aks` and `vm` handles one kind of resource, and `client` dispatches to them. A pool's
//! nodes are a scale set's instances, and those are VMs, so each kind builds on the next.
//!
//! - `auth`, `profile`, `api`, `wire` and `operation` talk to Resource Manager.
//! - `ids` and `image` parse its references.
//! - `subscriptions` and `list` find groups, `cache` keeps what they found, and `probe` checks permissions.
//! - `address`, `boot_log`, `event_log`, `load_balancer` and `quota` make the optional reads of the same names.
//! - `action` has what the steps of all kinds share.
//! - `pasted`, `investigate` and `finding_kinds` diagnose errors.

mod action;
mod address;
mod aks;
mod api;
mod auth;
mod boot_log;
mod cache;
mod client;
mod event_log;
mod finding_kinds;
mod ids;
mod image;
mod investigate;
mod list;
mod load_balancer;
mod operation;
mod pasted;
mod probe;
mod profile;
mod quota;
mod scale_set;
mod subscriptions;
mod vm;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;

use self::auth::AuthContext;
pub use self::auth::BlobLogin;
use self::client::Client;
use self::profile::{ArmProfile, Throttles};
use crate::clouds::{Connection, Login, PastedError, Provider, ResourceRef};
use crate::config::SourceConfig;
use crate::fleet::{CloudName, FindingKind, Group};

pub struct AzureProvider;

#[async_trait]
impl Provider for AzureProvider {
    fn name(&self) -> CloudName {
        CloudName::Azure
    }

    fn connect(&self, config: &SourceConfig) -> Connection {
        let (auth, throttles) = (Arc::new(AuthContext::new(config)), Throttles::default());
        let profile = ArmProfile { auth: Arc::clone(&auth), throttles: Arc::clone(&throttles) };
        Connection::open(config, profile, auth::signer(&auth), |reader| {
            Client::new(config, reader, Arc::clone(&auth), throttles)
        })
    }

    async fn discover(&self) -> Login {
        auth::discover().await
    }

    fn resources_in(&self, error: &PastedError) -> Vec<ResourceRef> {
        pasted::resources_in(error)
    }

    fn finding_kinds(&self) -> &'static [&'static FindingKind] {
        finding_kinds::ALL
    }

    fn portal(&self, config: &SourceConfig, group: &Group) -> Option<String> {
        let page = match &group.parent {
            Some(cluster) => format!("{}/nodePools", cluster.id),
            None => format!("{}/overview", group.id),
        };
        Some(format!("{}/#resource{page}", AuthContext::new(config).endpoints().portal))
    }
}
