//! Lists a subscription's pools, each of which replaces its scale set in the listing.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::future::join_all;

use crate::clouds::Listing;
use crate::clouds::azure::aks::api::list_pools;
use crate::clouds::azure::aks::model::{ClusterInfo, pool_key};
use crate::clouds::azure::aks::wire::Cluster;
use crate::clouds::azure::api::{list_kind, with_optional_timeout};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::{ArmId, ArmKind};
use crate::clouds::azure::scale_set::wire::ScaleSet;
use crate::fleet::Owner;
use crate::http::{Error, ErrorKind};

/// How long to wait before listing clusters again in a subscription that has none.
const NO_CLUSTERS_TTL: Duration = Duration::from_secs(240);

/// Adds the subscription's pools to `listing`, and removes their scale sets from `sets`.
pub async fn add_pools(
    client: &Client,
    subscription: &str,
    sets: &mut Vec<(ArmId, ScaleSet)>,
    listing: &mut Listing,
) {
    let gaps_before = listing.gaps.len();
    let clusters = list_clusters(client, subscription, sets, listing).await;
    let clusters: Vec<_> =
        clusters.iter().filter_map(|cluster| Some((ArmId::parse(&cluster.id)?, cluster))).collect();
    let listed = join_all(clusters.iter().map(|(id, _)| with_optional_timeout(list_pools(client, id)))).await;
    let node_sets: HashMap<_, _> = (sets.iter())
        .filter_map(|(id, model)| Some((pool_key(&id.resource_group, model.pool_name()?), id)))
        .collect();
    let node_groups: HashSet<_> = node_sets.keys().map(|(resource_group, _)| resource_group).collect();
    let mut covered = HashSet::new();
    for ((cluster_id, cluster), pools) in clusters.iter().zip(listed) {
        let node_group = cluster.properties.node_resource_group.as_deref().unwrap_or_default();
        let sets_show_all = node_groups.contains(&node_group.to_lowercase()) && !cluster.has_vm_pools();
        let pools = pools.unwrap_or_else(|error| {
            if error.kind == ErrorKind::NotFound || is_denial(&error) && sets_show_all {
                note_denial(&error, listing);
            } else {
                listing.gaps.push(error);
            }
            Vec::new()
        });
        for pool in pools {
            let id = cluster_id.sibling(ArmKind::Pool { cluster: cluster_id.name.clone() }, &pool.name);
            let set = node_sets.get(&pool_key(node_group, &pool.name)).copied();
            let nodes = ClusterInfo::new(cluster, set.cloned());
            let mut group = pool.listed_group(&id, &nodes);
            group.covers.extend(set.map(ArmId::resource));
            covered.extend(set.map(ArmId::id));
            if set.is_some() || pool.is_of_plain_vms() {
                client.cache.lock().pool_clusters.insert(id.id(), nodes);
            }
            listing.groups.push(group);
        }
    }
    if listing.gaps.len() > gaps_before {
        // Pools that were listed earlier still exist, so their scale sets stay hidden.
        covered.extend(
            client.cache.lock().pool_clusters.values().filter_map(|nodes| nodes.set.as_ref().map(ArmId::id)),
        );
    }
    if !covered.is_empty() {
        sets.retain(|(id, _)| !covered.contains(&id.id()));
    }
}

/// A pool of plain VMs has no scale set that would reveal it, so clusters are listed in every
/// subscription.
async fn list_clusters(
    client: &Client,
    subscription: &str,
    sets: &[(ArmId, ScaleSet)],
    listing: &mut Listing,
) -> Vec<Cluster> {
    let has_nodes = sets.iter().any(|(_, model)| model.owner() == Some(Owner::Aks));
    let ttl = client.config.timing.scale.real(NO_CLUSTERS_TTL);
    let checked_at = client.cache.lock().without_clusters.get(subscription).copied();
    if !has_nodes && checked_at.is_some_and(|at| at.elapsed() < ttl) {
        return Vec::new();
    }
    let listed = with_optional_timeout(list_kind::<Cluster>(client, subscription, &ArmKind::Cluster)).await;
    let (clusters, errors) = listed.unwrap_or_else(|error| (Vec::new(), vec![error]));
    // A cloud or subscription without AKS may reject the call as unknown.
    let is_final = |error: &Error| is_denial(error) || error.is_unavailable() && !has_nodes;
    let (denials, failures): (Vec<_>, Vec<_>) = errors.into_iter().partition(is_final);
    if clusters.is_empty() && failures.is_empty() {
        client.cache.lock().without_clusters.insert(subscription.into(), Instant::now());
    }
    listing.gaps.extend(failures);
    if has_nodes {
        for denial in &denials {
            note_denial(denial, listing);
        }
    }
    clusters
}

/// Whether this login or subscription has no access to AKS, as opposed to a failed request.
fn is_denial(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Forbidden | ErrorKind::ApiDisabled | ErrorKind::NotFound)
}

fn note_denial(error: &Error, listing: &mut Listing) {
    if error.kind != ErrorKind::NotFound {
        listing.notes.push(format!("AKS pools: {error}").into());
    }
}
