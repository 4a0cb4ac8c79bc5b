//! Lists a region. Each node group is shown in place of the Auto Scaling groups beneath it.

use std::collections::{BTreeMap, HashMap};

use super::api;
use super::asg::{self, ListedAsg};
use super::client::Client;
use super::eks::{self, NodeGroupName, NodeGroupRef};
use super::ids::{AsgId, Region};
use crate::clouds::Listing;
use crate::clouds::shared::optional::{if_found, optional};
use crate::fleet::Group;
use crate::http::{ErrorKind, Result};

/// What a listing keeps of an Auto Scaling group.
struct AsgSummary {
    id: AsgId,
    node_group: Option<NodeGroupName>,
    group: Group,
}

impl AsgSummary {
    fn of(listed: ListedAsg) -> Self {
        let node_group = listed.asg.node_group();
        let node_group =
            node_group.map(|(cluster, name)| NodeGroupName { cluster: cluster.into(), name: name.into() });
        Self { node_group, group: listed.to_group(), id: listed.id }
    }
}

pub async fn list(client: &Client, region: &Region) -> Result<Listing> {
    let (listed, _) = tokio::join!(
        asg::api::groups_as(client, region, None, AsgSummary::of),
        optional(api::identify(client, region))
    );
    let (mut listing, mut asgs) = (Listing::default(), Vec::new());
    for result in listed {
        match result {
            Ok(asg) => asgs.push(asg),
            Err(error) => listing.gaps.push(error),
        }
    }
    // A login that has only EKS permissions can still see the node groups.
    if !asgs.is_empty() || listing.gaps.iter().all(|error| error.kind == ErrorKind::Forbidden) {
        add_groups(client, region, asgs, &mut listing).await;
    }
    match listing.gaps.first() {
        Some(error) if listing.groups.is_empty() => Err(error.clone()),
        _ => Ok(listing),
    }
}

/// Adds the node groups, and every Auto Scaling group that does not belong to a node group that could be read.
async fn add_groups(client: &Client, region: &Region, asgs: Vec<AsgSummary>, listing: &mut Listing) {
    let owner = |asg: &AsgSummary| Some((asg.node_group.clone()?, asg.id.clone()));
    let tagged: HashMap<_, _> = asgs.iter().filter_map(owner).collect();
    let mut asgs: BTreeMap<_, _> = asgs.into_iter().map(|asg| (asg.id.name.clone(), asg)).collect();
    let mut errors = Vec::new();
    for name in eks::api::node_group_names(client, region).await.unwrap_or_else(|error| vec![Err(error)]) {
        let node_group = match name {
            Ok(name) => cached_ref(client, region, &name, tagged.get(&name)).await,
            Err(error) => Err(error),
        };
        match if_found(node_group) {
            Ok(Some(node_group)) => {
                let beneath: Vec<_> =
                    node_group.groups.iter().filter_map(|name| Some(asgs.remove(name)?.group)).collect();
                listing.groups.push(eks::listed_group(&node_group, &beneath));
            }
            Ok(None) => {}
            Err(error) => errors.push(error),
        }
    }
    // An account with no node groups needs neither EKS permissions nor a network route to EKS.
    let has_node_groups = !tagged.is_empty();
    let (gaps, minor): (Vec<_>, Vec<_>) = errors.into_iter().partition(|error| match error.kind {
        ErrorKind::Forbidden => false,
        ErrorKind::Unreachable | ErrorKind::Proxy | ErrorKind::Rejected => has_node_groups,
        _ => true,
    });
    if let Some(error) = minor.iter().find(|error| has_node_groups || error.kind != ErrorKind::Forbidden) {
        listing.notes.push(format!("EKS node groups in {region}: {error}").into());
    }
    listing.gaps.extend(gaps);
    listing.groups.extend(asgs.into_values().map(|asg| asg.group));
}

/// A recreated node group has a new Auto Scaling group, so the cache is keyed by that group's ARN.
async fn cached_ref(
    client: &Client,
    region: &Region,
    name: &NodeGroupName,
    tagged: Option<&AsgId>,
) -> Result<NodeGroupRef> {
    let fetch = || eks::api::node_group_ref(client, region, name);
    if let Some(asg) = tagged {
        // If this call fails, it is repeated below and that error is returned.
        let matching = async { fetch().await.ok().filter(|found| found.groups.contains(&asg.name)) };
        if let Some(node_group) = client.node_group_refs.get(asg.arn.id(), matching).await {
            return Ok(node_group);
        }
    }
    fetch().await
}
