//! The Compute calls that several kinds share: paged lists, aggregated lists and operations.

use std::collections::BTreeSet;

use http::Method;
use serde::de::DeserializeOwned;

use super::client::Client;
use super::ids::Scope;
use super::wire::{AggregatedPage, CodedMessage, Operation, Page};
use crate::clouds::shared::paging;
use crate::http::{Error, ErrorKind, Request, Result};

/// Builds a request to the Compute API.
pub fn compute(method: Method, path: &str) -> Result<Request> {
    Request::to(method, "https://compute.googleapis.com/compute/v1", path)
}

pub fn compute_get(path: &str) -> Result<Request> {
    Ok(compute(Method::GET, path)?.query("prettyPrint", "false"))
}

/// The items of an aggregated list, and the errors that may have left it incomplete.
pub struct Aggregate<T> {
    pub found: Vec<T>,
    pub gaps: Vec<Error>,
}

/// The URL is built here, because the operation's own `selfLink` points to another host.
pub async fn get_operation(client: &Client, project: &str, scope: &Scope, name: &str) -> Result<Operation> {
    client.reader.json(&compute_get(&format!("projects/{project}/{scope}/operations/{name}"))?).await
}

pub async fn list_operations(
    client: &Client,
    project: &str,
    scope: &Scope,
    filter: &str,
) -> Result<Vec<Operation>> {
    list_all(client, compute_get(&format!("projects/{project}/{scope}/operations"))?.query("filter", filter))
        .await
}

async fn get_page<P: DeserializeOwned>(client: &Client, request: &Request, token: Option<&str>) -> Result<P> {
    match token {
        Some(token) => client.reader.json(&request.clone().query("pageToken", token)).await,
        None => client.reader.json(request).await,
    }
}

/// Reads every page of a list.
pub async fn list_all<T: DeserializeOwned>(client: &Client, request: Request) -> Result<Vec<T>> {
    let request = &request;
    paging::all(|token| async move {
        let page: Page<T> = get_page(client, request, token.as_deref()).await?;
        Ok((page.items.unwrap_or_default(), page.next_page_token))
    })
    .await
}

/// Lists a collection in every zone and region. It fails only if the first page does. Later failures are
/// returned as gaps.
pub async fn list_aggregated<T: DeserializeOwned>(
    client: &Client,
    project: &str,
    collection: &str,
) -> Result<Aggregate<(Scope, T)>> {
    list_aggregated_with(client, project, collection, &[]).await
}

/// The same, with further parameters such as a filter.
pub async fn list_aggregated_with<T: DeserializeOwned>(
    client: &Client,
    project: &str,
    collection: &str,
    query: &[(&str, &str)],
) -> Result<Aggregate<(Scope, T)>> {
    // Without partial success, one unreachable zone fails the whole list.
    let request = compute_get(&format!("projects/{project}/aggregated/{collection}"))?
        .query("returnPartialSuccess", "true");
    let request = &query.iter().fold(request, |request, (name, value)| request.query(name, value));
    let (pages, page_error) = paging::until_error(|token| async move {
        let mut page: AggregatedPage<T> = get_page(client, request, token.as_deref()).await?;
        let next = page.next_page_token.take();
        Ok((vec![page], next))
    })
    .await?;
    let (mut found, mut unreachable) = (Vec::new(), BTreeSet::new());
    for page in pages {
        let is_outage =
            |warning: &CodedMessage| ["UNREACHABLE", "PARTIAL_SUCCESS"].contains(&warning.code.as_str());
        unreachable.extend(page.unreachables.into_iter().flatten());
        for (key, list) in page.items.into_iter().flatten() {
            let scope = Scope::parse(&key);
            let has_unknown_scope =
                scope.is_none() && list.items.as_ref().is_some_and(|items| !items.is_empty());
            if has_unknown_scope || list.warning.as_ref().is_some_and(is_outage) {
                unreachable.insert(key);
            }
            found.extend(list.items.into_iter().flatten().filter_map(|item| Some((scope.clone()?, item))));
        }
        if unreachable.is_empty() && page.warning.as_ref().is_some_and(is_outage) {
            unreachable.insert("some location".to_owned());
        }
    }
    let outage = |location| Error::new(ErrorKind::Unreachable, format!("Google could not list {location}"));
    Ok(Aggregate { found, gaps: unreachable.into_iter().map(outage).chain(page_error).collect() })
}
