//! Results of earlier requests that save later ones. No plan uses a cached model.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::aks::model::ClusterInfo;
use super::scale_set::read::load_balancer::LoadBalancerCheck;
use super::scale_set::wire::ScaleSet;
use crate::fleet::ResourceId;
use crate::text::Text;

#[derive(Default)]
pub struct Cache {
    /// Each scale set's model, and when it was read.
    pub models: HashMap<ResourceId, (Instant, Arc<ScaleSet>)>,
    /// What is known of each scale set's load balancers.
    pub load_balancers: HashMap<ResourceId, LoadBalancerCheck>,
    /// For each scale set's latest reimage, when the previous operation on each of its instances had ended.
    pub before_reimage: HashMap<ResourceId, HashMap<Text, Timestamp>>,
    /// The cluster and scale set of each pool.
    pub pool_clusters: HashMap<ResourceId, ClusterInfo>,
    /// The subscriptions to query Resource Graph about. It is empty if there are only a few.
    pub graph_subscriptions: Vec<String>,
    /// For each subscription that was last listed as empty, how many lists have been skipped since.
    pub skips: HashMap<String, u8>,
    /// When each subscription was last found to have no AKS cluster.
    pub without_clusters: HashMap<String, Instant>,
}
