//! Reads one pool with its cluster and its nodes.

pub mod list;

use std::time::Duration;

use http::Method;

use super::api::newest_node_image;
use super::findings::of_pool;
use super::model::group::PoolSnapshot;
use super::model::{ClusterInfo, ClusterState, node_image};
use super::wire::{AgentPool, Cluster};
use crate::clouds::azure::api::{log_failure, with_optional_timeout};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::{ArmId, ArmKind, collection};
use crate::clouds::azure::scale_set::read::snapshot::read_snapshot;
use crate::clouds::azure::scale_set::wire::ScaleSet;
use crate::fleet::{Group, History, TargetChoice};
use crate::http::Result;

/// How long a cluster that was healthy is assumed to stay so. Each list of clusters renews this.
const CLUSTER_STATE_TTL: Duration = Duration::from_secs(60);

pub async fn read(client: &Client, id: &ArmId, history: &dyn History) -> Result<Group> {
    Ok(pool_group(&read_pool_snapshot(client, id).await?, history))
}

/// The pool's group, with its findings.
pub fn pool_group(pool: &PoolSnapshot, history: &dyn History) -> Group {
    let mut group = pool.to_group(history);
    group.findings = of_pool(pool, &group, history);
    group
}

/// A pool can be upgraded only to the newest node image, so that is the only choice.
pub async fn choices(client: &Client, id: &ArmId) -> Vec<TargetChoice> {
    let newest = log_failure("newest node image", newest_node_image(client, id).await);
    newest.iter().map(|name| TargetChoice { target: node_image(name), created_at: None }).collect()
}

pub async fn read_pool_snapshot(client: &Client, id: &ArmId) -> Result<PoolSnapshot> {
    let (pool, cluster) = tokio::join!(
        client.get_resource::<AgentPool>(id, ""),
        with_optional_timeout(read_cluster_info(client, id))
    );
    let pool = pool?;
    let cluster = match cluster {
        Err(error) if error.is_transient() => return Err(error),
        cluster => log_failure("AKS cluster", cluster).unwrap_or_else(ClusterInfo::unknown),
    };
    let nodes = match &cluster.set {
        Some(set) => match read_snapshot(client, set).await {
            Err(error) if error.is_transient() => return Err(error),
            // The group is then labelled "nodes not read".
            nodes => log_failure("AKS node scale set", nodes),
        },
        None => None,
    };
    Ok(PoolSnapshot { id: id.clone(), agent_pool: pool, cluster, nodes })
}

/// Reads the pool without its cluster or nodes.
pub async fn read_pool_only(client: &Client, id: &ArmId) -> Result<PoolSnapshot> {
    let pool = client.get_resource(id, "").await?;
    Ok(PoolSnapshot { id: id.clone(), agent_pool: pool, cluster: ClusterInfo::unknown(), nodes: None })
}

async fn read_cluster_info(client: &Client, id: &ArmId) -> Result<ClusterInfo> {
    let cached = client.cache.lock().pool_clusters.get(&id.id()).cloned();
    let ttl = client.config.timing.scale.real(CLUSTER_STATE_TTL);
    // Any other state is read again, so that a cached one never refuses a plan.
    if let Some(cached) = &cached
        && cached.cluster_state == ClusterState::Normal
        && cached.read_at.elapsed() < ttl
    {
        return Ok(cached.clone());
    }
    let cluster: Cluster = match (client.get_resource(&id.cluster().unwrap_or(id.clone()), "").await, cached)
    {
        (Ok(cluster), Some(cached)) => {
            let nodes = ClusterInfo::new(&cluster, cached.set);
            client.cache.lock().pool_clusters.insert(id.id(), nodes.clone());
            return Ok(nodes);
        }
        (Err(error), Some(cached)) if !error.is_transient() => {
            tracing::warn!(%error, "the cluster could not be read, so its listed state is used");
            return Ok(cached);
        }
        (cluster, _) => cluster?,
    };
    let Some(node_group) = &cluster.properties.node_resource_group else {
        return Ok(ClusterInfo::new(&cluster, None));
    };
    let path = collection(&id.subscription, Some(node_group), &ArmKind::ScaleSet);
    let request = client.request(Method::GET, &path, ArmKind::ScaleSet.api_version())?;
    let sets: Vec<ScaleSet> = match client.all_pages(request).await {
        Err(error) if error.is_transient() => return Err(error),
        listed => log_failure("AKS node scale sets", listed).unwrap_or_default(),
    };
    let belongs_to_pool =
        |model: &&ScaleSet| model.pool_name().is_some_and(|name| name.eq_ignore_ascii_case(&id.name));
    let set = sets.iter().filter(belongs_to_pool).find_map(|model| ArmId::parse(model.id.as_ref()?));
    let nodes = ClusterInfo::new(&cluster, set);
    if nodes.set.is_some() {
        client.cache.lock().pool_clusters.insert(id.id(), nodes.clone());
    }
    Ok(nodes)
}
