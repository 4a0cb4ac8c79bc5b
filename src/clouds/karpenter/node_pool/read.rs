//! Reads a NodePool with its claims and its class.

use futures::future::{try_join, try_join_all};
use jiff::Timestamp;

use super::model::{ClassState, PoolState, named_group};
use super::wire::{Event, NodePool};
use super::{api, findings};
use crate::clouds::karpenter::client::Client;
use crate::clouds::karpenter::ids::PoolId;
use crate::clouds::shared::optional::{not_gone, optional};
use crate::clouds::{Listing, Probe, ReadOptions};
use crate::fleet::Group;
use crate::http::{ErrorKind, Result};
use crate::kube::Cluster;

/// A NodePool says nothing of its drift, so each one needs a read of its own, which is narrowed to its claims.
pub async fn list(client: &Client, context: &str) -> Result<Listing> {
    let pools = api::pools(&*client.cluster(context).await?).await?;
    let groups = pools.iter().map(|pool| named_group(&id_of(context, pool), pool)).collect();
    Ok(Listing { groups, ..Listing::default() })
}

pub(super) fn id_of(context: &str, pool: &NodePool) -> PoolId {
    PoolId { context: context.to_owned(), name: pool.metadata.name.clone() }
}

pub async fn group(client: &Client, id: &PoolId, reading: ReadOptions<'_>) -> Result<Group> {
    let mut state = fetch(client, id).await?;
    if reading.detailed || state.has_drift() {
        add_events(client, &mut state).await;
    }
    Ok(assemble(&state))
}

pub(super) fn assemble(state: &PoolState) -> Group {
    Group { findings: findings::all(state), ..state.group() }
}

pub(super) async fn fetch(client: &Client, id: &PoolId) -> Result<PoolState> {
    let cluster = client.cluster(&id.context).await?;
    complete(client, id, api::pool(&cluster, &id.name).await?).await
}

pub(super) async fn fetch_all(client: &Client, ids: &[PoolId]) -> Result<Vec<PoolState>> {
    try_join_all(ids.iter().map(|id| fetch(client, id))).await
}

/// Reads the rest of a pool's state.
pub(super) async fn complete(client: &Client, id: &PoolId, pool: NodePool) -> Result<PoolState> {
    let (cluster, kubectl) = (&*client.cluster(&id.context).await?, client.kubectl(&id.context));
    let (claims, class) =
        try_join(api::claims(cluster, &id.name), class(cluster, &pool)).await.map_err(not_gone)?;
    Ok(PoolState { id: id.clone(), pool, claims, class, events: Vec::new(), now: Timestamp::now(), kubectl })
}

async fn class(cluster: &Cluster, pool: &NodePool) -> Result<ClassState> {
    if !pool.class_ref().is_ec2() {
        return Ok(ClassState::Managed);
    }
    match api::class(cluster, &pool.class_ref().name).await {
        Ok(class) => Ok(ClassState::Read(Box::new(class))),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(ClassState::Missing),
        Err(error) if error.kind == ErrorKind::Forbidden => Ok(ClassState::Forbidden(error.message.clone())),
        Err(error) => Err(error),
    }
}

/// A claim's name is its pool's with a suffix, which also identifies the events of claims that are gone.
pub(super) async fn add_events(client: &Client, state: &mut PoolState) {
    let read = async { api::claim_events(&*client.cluster(&state.id.context).await?).await };
    let mut events = optional(read).await.unwrap_or_default();
    events.retain(|event| {
        event.involved_object.name.rsplit_once('-').is_some_and(|(pool, _)| pool == state.id.name)
    });
    events.sort_by_key(Event::at);
    state.events = events;
}

pub async fn probe(client: &Client, context: &str) -> Vec<Probe> {
    // `doctor` has already reported a list that fails.
    let Ok(cluster) = client.cluster(context).await else { return Vec::new() };
    let pools = api::pools(&cluster).await.unwrap_or_default();
    let probe = |what: &str, outcome, optional| Probe { what: what.into(), outcome, optional };
    let mut probes = Vec::new();
    if let Some(pool) = pools.first() {
        probes.push(probe("NodeClaims", api::claims(&cluster, &pool.metadata.name).await.map(drop), false));
    }
    if let Some(class) = pools.iter().map(NodePool::class_ref).find(|class| class.is_ec2()) {
        probes.push(probe("EC2NodeClasses", api::class(&cluster, &class.name).await.map(drop), true));
    }
    probes.push(probe("events", api::claim_events(&cluster).await.map(drop), true));
    probes
}
