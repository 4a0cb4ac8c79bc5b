//! Reads clusters, node groups, nodes and rolls from Ocean's API. The `action` module builds the writes.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::wire::{self, Listed};
use crate::clouds::shared::optional::not_gone;
use crate::clouds::spot::api::{fetch_all, fetch_one, first, get, items};
use crate::clouds::spot::flavour::Flavour;
use crate::clouds::spot::ids::ClusterRef;
use crate::clouds::spot::profile::is_gone;
use crate::fleet::ResourceId;
use crate::http::lenient::Item;
use crate::http::{ErrorKind, Reader, Result};

/// Spot does not say which end of the log a limit cuts off, so the period is kept short.
const LOG_MARGIN: SignedDuration = SignedDuration::from_hours(1);
pub const MAX_LOG_LINES: usize = 1000;

pub async fn clusters(
    reader: &Reader,
    account: &str,
    flavour: Flavour,
) -> Result<Vec<Listed<wire::Cluster>>> {
    let clusters = fetch_all(reader, get(account, &flavour.clusters_path())?).await?;
    let unwrapped = |item: Listed<wire::Cluster>| match item {
        Item::Valid(cluster) => Item::Valid(cluster.unwrapped()),
        invalid => invalid,
    };
    Ok(clusters.into_iter().map(unwrapped).collect())
}

pub async fn cluster_by_id(reader: &Reader, cluster: &ClusterRef) -> Result<wire::Cluster> {
    fetch_one(reader, get(&cluster.account, &cluster.path())?).await.map(wire::Cluster::unwrapped)
}

/// A 404 without one of Spot's error codes does not prove that the cluster is gone, so this then checks the
/// list.
pub async fn cluster(reader: &Reader, cluster: &ClusterRef) -> Result<wire::Cluster> {
    let error = match cluster_by_id(reader, cluster).await {
        Err(error) if error.kind == ErrorKind::NotFound && !is_gone(&error) => error,
        outcome => return outcome,
    };
    for item in clusters(reader, &cluster.account, cluster.flavour).await.map_err(not_gone)? {
        if let Item::Valid(listed) = item
            && listed.id.as_deref() == Some(cluster.id.as_str())
        {
            return Ok(listed);
        }
    }
    Err(error)
}

pub async fn node_groups_of_account(
    reader: &Reader,
    account: &str,
    flavour: Flavour,
) -> Result<Vec<Listed<wire::LaunchSpec>>> {
    fetch_all(reader, get(account, &flavour.node_groups_path())?).await
}

pub async fn node_groups(reader: &Reader, cluster: &ClusterRef) -> Result<Vec<Listed<wire::LaunchSpec>>> {
    let request = get(&cluster.account, &cluster.flavour.node_groups_path())?;
    fetch_all(reader, request.query("oceanId", cluster.id.as_str())).await
}

pub async fn node_group(
    reader: &Reader,
    account: &str,
    flavour: Flavour,
    id: &ResourceId,
) -> Result<wire::LaunchSpec> {
    fetch_one(reader, get(account, &format!("{}/{id}", flavour.node_groups_path()))?).await
}

/// Reads a node group or a cluster both as `T` and as raw JSON. The raw JSON has every field, so it shows
/// whether a write changed more than it was meant to.
pub async fn with_raw_fields<T: DeserializeOwned>(
    reader: &Reader,
    cluster: &ClusterRef,
    id: &ResourceId,
) -> Result<(Listed<T>, Map<String, Value>)> {
    let request = get(&cluster.account, &cluster.path_of(id))?;
    let (typed, raw) = reader.fetch_as(&request, |reply| Ok((items(&reply)?, items(&reply)?))).await?;
    Ok((first(typed)?, first(raw)?))
}

pub async fn nodes(reader: &Reader, cluster: &ClusterRef) -> Result<Vec<Listed<wire::Node>>> {
    let path = format!("{}/{}", cluster.path(), cluster.flavour.nodes_resource());
    fetch_all(reader, get(&cluster.account, &path)?).await
}

/// The list contains every roll's details, so rolltop never requests a single roll.
pub async fn rolls(reader: &Reader, cluster: &ClusterRef) -> Result<Vec<Listed<wire::Roll>>> {
    fetch_all(reader, get(&cluster.account, &cluster.rolls_path())?).await
}

/// Returns `None` for a flavour that has no heartbeat.
pub async fn heartbeat(reader: &Reader, cluster: &ClusterRef) -> Result<Option<wire::Heartbeat>> {
    let Some(base) = cluster.flavour.heartbeat_base_path() else { return Ok(None) };
    let path = format!("{base}/cluster/{}/controllerHeartbeat", cluster.id);
    Ok(fetch_all(reader, get(&cluster.account, &path)?).await?.into_iter().next())
}

/// Returns the cluster's log from shortly before `around` until shortly after it.
pub async fn log(reader: &Reader, cluster: &ClusterRef, around: Timestamp) -> Result<Vec<wire::LogLine>> {
    let millis = |offset: SignedDuration| around.saturating_add(offset).unwrap_or(around).as_millisecond();
    log_between(reader, cluster, millis(-LOG_MARGIN)..=millis(LOG_MARGIN)).await
}

/// Returns at most [`MAX_LOG_LINES`] lines of a period, which is in milliseconds since 1970.
pub async fn log_between(
    reader: &Reader,
    cluster: &ClusterRef,
    period: RangeInclusive<i64>,
) -> Result<Vec<wire::LogLine>> {
    let request = get(&cluster.account, &format!("{}/log", cluster.path()))?
        .query("fromDate", &period.start().to_string())
        .query("toDate", &period.end().to_string())
        .query("limit", &MAX_LOG_LINES.to_string());
    fetch_all(reader, request).await
}
