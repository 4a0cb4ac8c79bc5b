//! The steps that a plan stores in the journal, and the request of each write.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::api;
use super::model::PAUSE_ANNOTATION;
use super::wire::{NodeClass, NodePool};
use crate::clouds::karpenter::ids::PoolId;
use crate::clouds::karpenter::image::Image;
use crate::http::{Request, Result};
use crate::kube::Cluster;

/// A step's payload. Its names are stored, and must keep their spelling.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Action {
    Pause {
        pool: PoolId,
    },
    /// `selector` is what the pool's class must select, here and below. It is `None` if the class was not read.
    Resume {
        pool: PoolId,
        selector: Option<String>,
    },
    /// `pools` are all those that use the class, and `from` is its selector before the write.
    SetImage {
        context: String,
        class: String,
        pools: Vec<PoolId>,
        from: String,
        to: Image,
    },
    AwaitClass {
        pool: PoolId,
        selector: Option<String>,
    },
    Follow {
        pools: Vec<PoolId>,
        selector: Option<String>,
    },
}

pub fn pause(cluster: &Cluster, pool: &NodePool) -> Result<Request> {
    let (budgets, mark) = pool.with_pause(Timestamp::now());
    api::patch_pool(
        cluster,
        pool,
        json!({ PAUSE_ANNOTATION: mark }),
        json!({ "disruption": { "budgets": budgets } }),
    )
}

pub fn resume(cluster: &Cluster, pool: &NodePool) -> Result<Request> {
    let spec = json!({ "disruption": { "budgets": pool.without_pause() } });
    api::patch_pool(cluster, pool, json!({ PAUSE_ANNOTATION: null }), spec)
}

pub fn set_image(cluster: &Cluster, class: &NodeClass, to: &Image) -> Result<Request> {
    let mut spec = Map::new();
    let terms = match to {
        Image::Alias { .. } => json!([{ "alias": to.to_string() }]),
        Image::Ids(ids) => {
            // The alias implied the family, which must be stated once the alias is gone.
            let implied = class.ami_family().filter(|_| class.spec.ami_family.is_none());
            spec.extend(implied.map(|family| ("amiFamily".to_owned(), family.into())));
            Value::from_iter(ids.iter().map(|id| json!({ "id": id })))
        }
    };
    spec.insert("amiSelectorTerms".to_owned(), terms);
    api::patch_class(cluster, class, spec.into())
}
