//! Karpenter's NodePools, read and changed through the Kubernetes API.
//!
//! | Module | Job |
//! |---|---|
//! | `client` | Implements `Cloud` |
//! | `node_pool` | The one kind of group |
//! | `ids`, `image` | A pool's id, and the AMI alias or ids that are its target |
//! | `schedule` | The cron schedules of disruption budgets |
//! | `finding_kinds` | The finding kinds |

mod client;
mod finding_kinds;
mod ids;
mod image;
mod node_pool;
mod schedule;

use std::sync::Arc;

use async_trait::async_trait;

use self::client::Client;
use super::{Connection, Login, PastedError, Provider, ResourceRef};
use crate::config::SourceConfig;
use crate::fleet::{CloudName, FindingKind, Group};
use crate::kube::{Clusters, NoApi};

pub struct Karpenter;

#[async_trait]
impl Provider for Karpenter {
    fn name(&self) -> CloudName {
        CloudName::Kubernetes
    }

    fn connect(&self, config: &SourceConfig) -> Connection {
        Connection::open(config, NoApi, Arc::new(NoApi), |reader| Client {
            contexts: config.accounts.clone(),
            kubeconfig: config.kubernetes.kubeconfig.clone(),
            clusters: Clusters::new(config, reader.clone()),
            reader,
        })
    }

    /// A kubeconfig can hold anyone's clusters, so a context is contacted only if the operator names it.
    async fn discover(&self) -> Login {
        Login::Missing {
            looked_for: "no context is used unasked; for Karpenter, pass --kube-context NAME".into(),
        }
    }

    fn resources_in(&self, _: &PastedError) -> Vec<ResourceRef> {
        Vec::new()
    }

    fn finding_kinds(&self) -> &'static [&'static FindingKind] {
        finding_kinds::ALL
    }

    fn portal(&self, _: &SourceConfig, _: &Group) -> Option<String> {
        None
    }
}
