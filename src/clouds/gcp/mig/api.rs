//! The Compute calls that read instance groups, their load balancers, and what their new VMs depend on.

use http::Method;
use serde_json::json;

use super::wire::{self, InstanceError};
use crate::clouds::gcp::api::{
    Aggregate, compute, compute_get, list_aggregated, list_aggregated_with, list_all,
};
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::{BackendServiceId, GroupId, InstanceGroupId, Scope, TemplateId};
use crate::clouds::gcp::wire::{Named, Page};
use crate::http::Result;
use crate::http::lenient::Item;

pub async fn get_group(client: &Client, id: &GroupId) -> Result<wire::InstanceGroupManager> {
    client.reader.json(&compute_get(&id.to_string())?).await
}

pub async fn list_groups(
    client: &Client,
    project: &str,
) -> Result<Aggregate<(Scope, Item<wire::InstanceGroupManager, Named>)>> {
    list_aggregated(client, project, "instanceGroupManagers").await
}

/// A whole template can be large and can contain secrets, so only the labels are requested.
pub async fn list_template_labels(
    client: &Client,
    project: &str,
) -> Result<Aggregate<(Scope, wire::Labelled)>> {
    let fields = "items/*/instanceTemplates(selfLink,properties/labels),items/*/warning,unreachables,warning,nextPageToken";
    list_aggregated_with(client, project, "instanceTemplates", &[("fields", fields)]).await
}

pub async fn get_template_labels(client: &Client, id: &TemplateId) -> Result<wire::Labelled> {
    client.reader.json(&compute_get(&id.to_string())?.query("fields", "properties/labels")).await
}

pub async fn list_instances(client: &Client, id: &GroupId) -> Result<Vec<wire::Instance>> {
    list_all(client, compute(Method::POST, &format!("{id}/listManagedInstances"))?).await
}

/// Reads only the first page, which is enough to diagnose a group.
pub async fn list_errors(client: &Client, id: &GroupId) -> Result<Vec<InstanceError>> {
    let page: Page<_> = client.reader.json(&compute_get(&format!("{id}/listErrors"))?).await?;
    Ok(page.items.unwrap_or_default())
}

pub async fn list_backend_services(
    client: &Client,
    project: &str,
    scope: &Scope,
) -> Result<Vec<wire::BackendService>> {
    list_all(client, compute_get(&format!("projects/{project}/{scope}/backendServices"))?).await
}

/// This is a POST, but it only reads.
pub async fn get_backend_health(
    client: &Client,
    service: &BackendServiceId,
    group: &InstanceGroupId,
) -> Result<wire::BackendHealth> {
    let request = compute(Method::POST, &format!("{service}/getHealth"))?;
    client.reader.json(&request.json(&json!({ "group": group.link() }))?).await
}

/// `path` refers to an image, or to a family, whose newest image is returned.
pub async fn get_image(client: &Client, path: &str) -> Result<wire::Image> {
    client.reader.json(&compute_get(path)?).await
}

pub async fn get_machine_type(
    client: &Client,
    project: &str,
    zone: &str,
    name: &str,
) -> Result<wire::MachineType> {
    client.reader.json(&compute_get(&format!("projects/{project}/zones/{zone}/machineTypes/{name}"))?).await
}

pub async fn get_region(client: &Client, project: &str, region: &str) -> Result<wire::Region> {
    client.reader.json(&compute_get(&format!("projects/{project}/regions/{region}"))?).await
}
