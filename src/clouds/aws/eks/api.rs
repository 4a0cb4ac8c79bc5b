//! Makes the read calls of the EKS API.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::wire::{NodeGroup, NodeGroupIdentity, NodeGroupRef, Update};
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::{NodeGroupId, Region, Service};
use crate::clouds::shared::optional::if_found;
use crate::clouds::shared::paging;
use crate::http::{Error, Request, Result};

const DESCRIBE_CONCURRENCY: usize = 4;

/// A node group as the list calls name it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeGroupName {
    pub cluster: String,
    pub name: String,
}

/// The reply of any of the three list calls.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NamesPage {
    #[serde(alias = "clusters", alias = "nodegroups", alias = "updateIds")]
    names: Vec<String>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
struct NodeGroupReply<T> {
    nodegroup: T,
}

#[derive(Deserialize)]
pub struct UpdateReply {
    pub update: Update,
}

fn get(region: &Region, path: &str) -> Result<Request> {
    region.request(Service::Eks, Method::GET, path)
}

/// Without the node group's name, these calls would return the cluster's own updates.
fn get_updates(id: &NodeGroupId, suffix: &str) -> Result<Request> {
    Ok(get(&id.arn.region, &format!("clusters/{}/updates{suffix}", id.cluster))?
        .query("nodegroupName", &id.name))
}

async fn send<T: DeserializeOwned>(client: &Client, request: &Request) -> Result<T> {
    client.profile.reload_if_failed().await;
    client.reader.json(request).await
}

async fn list_names(client: &Client, request: &Request) -> Result<Vec<String>> {
    paging::all(|token: Option<String>| async move {
        let page: NamesPage = match token {
            Some(token) => send(client, &request.clone().query("nextToken", &token)).await?,
            None => send(client, request).await?,
        };
        Ok((page.names, page.next_token))
    })
    .await
}

/// Lists the node groups of every cluster. An error is one item, so that one cluster cannot hide the others.
pub async fn node_group_names(client: &Client, region: &Region) -> Result<Vec<Result<NodeGroupName>>> {
    let mut node_groups = Vec::new();
    for cluster in list_names(client, &get(region, "clusters")?).await? {
        match if_found(list_names(client, &get(region, &format!("clusters/{cluster}/node-groups"))?).await) {
            Ok(names) => {
                let names = names.into_iter().flatten();
                node_groups.extend(names.map(|name| Ok(NodeGroupName { cluster: cluster.clone(), name })));
            }
            Err(error) => node_groups.push(Err(error)),
        }
    }
    Ok(node_groups)
}

async fn describe<T: DeserializeOwned>(
    client: &Client,
    region: &Region,
    cluster: &str,
    name: &str,
) -> Result<T> {
    let request = get(region, &format!("clusters/{cluster}/node-groups/{name}"))?;
    Ok(send::<NodeGroupReply<T>>(client, &request).await?.nodegroup)
}

pub async fn node_group_ref(
    client: &Client,
    region: &Region,
    NodeGroupName { cluster, name }: &NodeGroupName,
) -> Result<NodeGroupRef> {
    let found: NodeGroupIdentity = describe(client, region, cluster, name).await?;
    let id = NodeGroupId::parse(&found.nodegroup_arn)
        .ok_or_else(|| Error::malformed(format!("the node group {name} has no ARN")))?;
    let tags = found.labels.overridden_by(&found.tags);
    Ok(NodeGroupRef { id, tags, groups: found.resources.groups().into_iter().map(str::to_owned).collect() })
}

/// Describes a node group. One with the same name but another ARN does not count.
pub async fn node_group(client: &Client, id: &NodeGroupId) -> Result<NodeGroup> {
    let found: NodeGroup = describe(client, &id.arn.region, &id.cluster, &id.name).await?;
    if NodeGroupId::parse(&found.nodegroup_arn).as_ref() == Some(id) {
        Ok(found)
    } else {
        Err(id.arn.not_found())
    }
}

/// Returns the URL of the API server of the node group's cluster. A cluster that is being created has none.
pub async fn cluster_endpoint(client: &Client, id: &NodeGroupId) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct ClusterReply {
        cluster: Cluster,
    }
    #[derive(Deserialize)]
    struct Cluster {
        endpoint: Option<String>,
    }
    let reply: ClusterReply =
        send(client, &get(&id.arn.region, &format!("clusters/{}", id.cluster))?).await?;
    Ok(reply.cluster.endpoint)
}

/// Returns the updates, newest first. The list call returns only ids, in no order, so each update is described.
pub async fn updates(client: &Client, id: &NodeGroupId) -> Result<Vec<Update>> {
    let ids = list_names(client, &get_updates(id, "")?).await?;
    let calls: Vec<_> = ids.into_iter().map(|update_id| update(client, id, update_id)).collect();
    let mut updates: Vec<_> = stream::iter(calls).buffered(DESCRIBE_CONCURRENCY).try_collect().await?;
    updates.sort_by_key(|update| std::cmp::Reverse(update.created_at()));
    Ok(updates)
}

/// An update cannot change once it has ended, so it is cached from then on.
async fn update(client: &Client, id: &NodeGroupId, update_id: String) -> Result<Update> {
    if let Some(cached) = client.ended_updates.lock().get(&update_id) {
        return Ok(cached.clone());
    }
    let reply: UpdateReply = send(client, &get_updates(id, &format!("/{update_id}"))?).await?;
    if reply.update.has_ended() {
        client.ended_updates.lock().insert(update_id, reply.update.clone());
    }
    Ok(reply.update)
}
