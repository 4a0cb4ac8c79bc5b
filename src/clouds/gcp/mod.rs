//! Google Cloud: managed instance groups, their templates, and GKE node pools.
//!
//! Each kind of resource has a folder: [`mig`], [`template`] and [`gke`]. The other modules are shared:
//!
//! - [`client`] implements `Cloud` by dispatching to a kind, and [`ids`] tells the kinds apart.
//! - [`auth`] signs requests, and [`profile`] describes Google's hosts, quotas and errors.
//! - [`api`] and [`wire`] have the Compute calls and replies that several kinds use.
//! - [`builder`] collects a plan's steps, and [`action`] is their stored payload.
//! - [`operation`] follows a write to its end.
//! - [`pasted`] recognises pasted errors, [`investigate`] looks them up, and [`finding_kinds`] explains them.
//! - [`boot_log`] reads a VM's serial port, and [`address`] its IP address.
//! - [`probe`] checks a login's permissions.

mod action;
mod address;
mod api;
mod auth;
mod boot_log;
mod builder;
mod client;
mod event_log;
mod finding_kinds;
mod gke;
mod ids;
mod investigate;
mod mig;
mod operation;
mod pasted;
mod probe;
mod profile;
mod template;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::auth::GcsLogin;
use self::client::Client;
use self::ids::Id;
use crate::clouds::{Connection, Login, PastedError, Provider, ResourceRef};
use crate::config::SourceConfig;
use crate::fleet::{CloudName, FindingKind, Group};

pub struct GoogleCloud;

#[async_trait]
impl Provider for GoogleCloud {
    fn name(&self) -> CloudName {
        CloudName::Gcp
    }

    fn connect(&self, config: &SourceConfig) -> Connection {
        let signer = Arc::new(auth::GoogleSigner::new(config));
        Connection::open(config, profile::Google, signer, |reader| Client::new(config, reader))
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

    fn portal(&self, _: &SourceConfig, group: &Group) -> Option<String> {
        let page = match Id::parse(group.id.as_str()).ok()? {
            Id::Group(id) => format!("compute/instanceGroups/details/{}/{}", id.scope.location(), id.name),
            Id::Pool(id) => format!("kubernetes/nodepool/{}/{}/{}", id.location, id.cluster, id.name),
            Id::Template(_) => return None,
        };
        Some(format!("https://console.cloud.google.com/{page}?project={}", group.account))
    }
}
