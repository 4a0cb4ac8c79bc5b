//! Lists the groups of a subscription, and finds resources by name.

use futures::future::join_all;

use super::aks::read::list::add_pools;
use super::api::list_kind;
use super::client::Client;
use super::ids::{ArmId, ArmKind};
use super::scale_set;
use super::scale_set::model::group::listed_group;
use super::scale_set::read::cache_models;
use super::scale_set::wire::ScaleSet;
use super::subscriptions::{is_still_empty, list_subscriptions};
use super::wire::Reference;
use crate::clouds::Listing;
use crate::clouds::shared::optional::if_found;
use crate::fleet::{CloudName, Group, GroupKind};
use crate::http::lenient::Item;
use crate::http::{Error, Result};
use crate::text::Text;

pub async fn list_groups(client: &Client, subscription: &str) -> Result<Listing> {
    if is_still_empty(client, subscription).await {
        return Ok(Listing::default());
    }
    let (items, gaps) =
        list_kind::<Item<ScaleSet, Reference>>(client, subscription, &ArmKind::ScaleSet).await?;
    let mut listing = Listing { gaps, ..Listing::default() };
    let mut sets = Vec::new();
    for item in items {
        let (id, model) = match item {
            Item::Valid(model) => (model.id.clone(), Some(model)),
            Item::Invalid(name) => (name.and_then(|name| name.id), None),
        };
        match (id.as_deref().and_then(ArmId::parse), model) {
            (Some(id), Some(model)) => sets.push((id, model)),
            (Some(id), None) => listing.groups.push(Group::new(
                id.resource(),
                CloudName::Azure,
                GroupKind::ScaleSet,
                &scale_set::CAPABILITIES,
                "?",
            )),
            (None, _) => listing.gaps.push(Error::malformed("the list contains a scale set with no id")),
        }
    }
    add_pools(client, subscription, &mut sets, &mut listing).await;
    listing.groups.extend(sets.iter().map(|(id, model)| listed_group(id, model)));
    cache_models(client, sets);
    if listing.groups.is_empty() && listing.gaps.is_empty() {
        client.cache.lock().skips.insert(subscription.into(), 0);
    } else {
        client.cache.lock().skips.remove(subscription);
    }
    Ok(listing)
}

/// Finds resources by listing them, for names that come without a resource group.
pub async fn find_by_name(
    client: &Client,
    subscriptions: &[String],
    kind: &ArmKind,
    names: &[&Text],
) -> Result<Vec<ArmId>> {
    let mut ids = Vec::new();
    for listed in join_all(subscriptions.iter().map(|id| list_kind::<Reference>(client, id, kind))).await {
        let (resources, gaps) = if_found(listed)?.unwrap_or_default();
        if let Some(error) = gaps.into_iter().next() {
            return Err(error);
        }
        ids.extend(resources.iter().filter_map(|resource| ArmId::parse(resource.id.as_ref()?)));
    }
    ids.retain(|id| names.iter().any(|name| name.eq_ignore_ascii_case(&id.name)));
    Ok(ids)
}

pub async fn find_vms(client: &Client, name: &str) -> Result<Vec<ArmId>> {
    find_by_name(client, &list_subscriptions(client).await?, &ArmKind::Vm, &[&name.into()]).await
}
