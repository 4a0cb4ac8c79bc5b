//! Requests for AKS agent pools.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{AgentPool, Cluster, UnparsedPool};
use crate::clouds::azure::api::{if_match, with_optional_timeout};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::ArmId;
use crate::http::lenient::Item;
use crate::http::{Error, Request, Result};

const READ_ONLY_FIELDS: [&str; 5] =
    ["provisioningState", "currentOrchestratorVersion", "nodeImageVersion", "status", "eTag"];

/// A pool without a name is omitted, so that its scale set is shown instead.
pub async fn list_pools(client: &Client, cluster: &ArmId) -> Result<Vec<AgentPool>> {
    let listed: Vec<Item<AgentPool, UnparsedPool>> =
        client.all_pages(client.resource_request(Method::GET, cluster, "/agentPools")?).await?;
    Ok(listed.into_iter().filter_map(Item::salvaged).filter(|pool| !pool.name.is_empty()).collect())
}

/// Returns the public and the private host of the cluster's API server, as far as it has them.
pub async fn cluster_hosts(client: &Client, cluster: &ArmId) -> Result<Vec<String>> {
    let Cluster { properties, .. } = client.get_resource(cluster, "").await?;
    Ok(properties.fqdn.into_iter().chain(properties.private_fqdn).collect())
}

pub async fn newest_node_image(client: &Client, id: &ArmId) -> Result<String> {
    #[derive(Deserialize)]
    struct Profile {
        properties: Properties,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Properties {
        latest_node_image_version: String,
    }
    let profile: Profile = with_optional_timeout(client.get_resource(id, "/upgradeProfiles/default")).await?;
    Ok(profile.properties.latest_node_image_version)
}

/// Builds a `PUT` of the unchanged pool, which makes AKS reconcile it.
pub async fn reconcile_request(client: &Client, id: &ArmId) -> Result<Request> {
    let pool: Value = client.get_resource(id, "").await?;
    let mut properties = pool
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .ok_or_else(|| Error::malformed("the pool has no properties"))?;
    properties.retain(|name, _| !READ_ONLY_FIELDS.contains(&name.as_str()));
    let request = client.resource_request(Method::PUT, id, "")?.json(&json!({ "properties": properties }))?;
    if_match(request, pool.pointer("/properties/eTag").and_then(Value::as_str))
}
