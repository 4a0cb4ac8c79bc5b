//! The calls for Karpenter's objects.

use http::Method;
use serde_json::{Value, json};

use super::wire::{Event, Metadata, NodeClaim, NodeClass, NodePool};
use crate::clouds::karpenter::ids::is_object_name;
use crate::fleet::ClusterLink;
use crate::http::{Error, ErrorKind, Request, Result};
use crate::kube::{Cluster, Selector};

/// The name under which the API server records rolltop's writes in `managedFields`.
pub const FIELD_MANAGER: &str = "rolltop";

const POOLS: &str = "apis/karpenter.sh/v1/nodepools";
const CLAIMS: &str = "apis/karpenter.sh/v1/nodeclaims";
const CLASSES: &str = "apis/karpenter.k8s.aws/v1/ec2nodeclasses";

/// A class's name comes from a pool's spec, where it is free text.
fn path(collection: &str, name: &str) -> Result<String> {
    if is_object_name(name) {
        Ok(format!("{collection}/{name}"))
    } else {
        Err(Error::new(ErrorKind::NotFound, format!("no object can be named {name:?}")))
    }
}

pub async fn pools(cluster: &Cluster) -> Result<Vec<NodePool>> {
    cluster.list(POOLS, Selector::ALL).await.map_err(|error| match error.kind {
        ErrorKind::NotFound => Error::new(ErrorKind::Rejected, "this cluster has no karpenter.sh/v1 API")
            .with_fix("check the context; rolltop needs Karpenter 1.0 or later"),
        _ => error,
    })
}

pub async fn pool(cluster: &Cluster, name: &str) -> Result<NodePool> {
    cluster.get(&path(POOLS, name)?).await
}

pub async fn claims(cluster: &Cluster, pool: &str) -> Result<Vec<NodeClaim>> {
    cluster.list(CLAIMS, Selector::labels(&format!("{}={pool}", ClusterLink::KARPENTER_LABEL))).await
}

pub async fn class(cluster: &Cluster, name: &str) -> Result<NodeClass> {
    cluster.get(&path(CLASSES, name)?).await
}

/// The events of objects that have no namespace are kept in `default`.
pub async fn claim_events(cluster: &Cluster) -> Result<Vec<Event>> {
    cluster.list("api/v1/namespaces/default/events", Selector::fields("involvedObject.kind=NodeClaim")).await
}

/// `annotations` and `spec` are merged into the pool, unless it has changed since it was read.
pub fn patch_pool(cluster: &Cluster, pool: &NodePool, annotations: Value, spec: Value) -> Result<Request> {
    let Metadata { name, resource_version, .. } = &pool.metadata;
    let metadata = json!({ "resourceVersion": resource_version, "annotations": annotations });
    patch(cluster, &path(POOLS, name)?, &json!({ "metadata": metadata, "spec": spec }))
}

pub fn patch_class(cluster: &Cluster, class: &NodeClass, spec: Value) -> Result<Request> {
    let Metadata { name, resource_version, .. } = &class.metadata;
    patch(
        cluster,
        &path(CLASSES, name)?,
        &json!({ "metadata": { "resourceVersion": resource_version }, "spec": spec }),
    )
}

/// Without strict validation, a field that this version of the CRD lacks would be dropped with a 200.
fn patch(cluster: &Cluster, path: &str, body: &Value) -> Result<Request> {
    let request = cluster.request(Method::PATCH, path)?.query("fieldManager", FIELD_MANAGER);
    request.query("fieldValidation", "Strict").json_as("application/merge-patch+json", body)
}
