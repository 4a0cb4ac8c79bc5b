//! The Compute calls that read instance templates.

use super::wire::Template;
use crate::clouds::gcp::api::{Aggregate, compute_get, list_aggregated, list_all};
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::{Scope, TemplateId};
use crate::clouds::gcp::wire::Named;
use crate::http::{Result, lookup};

pub async fn get_template(client: &Client, id: &TemplateId) -> Result<Template> {
    lookup(client.reader.json(&compute_get(&id.to_string())?)).await
}

/// Lists the templates in one scope, without their properties.
pub async fn list_templates(client: &Client, project: &str, scope: &Scope) -> Result<Vec<Template>> {
    let request = compute_get(&format!("projects/{project}/{scope}/instanceTemplates"))?;
    list_all(client, request.query("fields", "items(name,id,selfLink,creationTimestamp),nextPageToken")).await
}

/// Lists the names of the project's global and regional templates.
pub async fn list_template_names(client: &Client, project: &str) -> Result<Aggregate<(Scope, Named)>> {
    list_aggregated(client, project, "instanceTemplates").await
}
