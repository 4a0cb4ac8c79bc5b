//! Routes the requests to one API server.

use http::Method;
use serde_json::json;

use super::cluster::Cluster;
use super::list::List;
use super::{render, status};
use crate::clock::Clock;
use crate::exchange::{Reply, Request};

/// The path of a resource, taken apart.
pub struct Route<'a> {
    /// Empty for the core group.
    pub group: &'a str,
    pub version: &'a str,
    pub namespace: Option<&'a str>,
    pub resource: &'a str,
    pub name: Option<&'a str>,
}

impl<'a> Route<'a> {
    pub fn parse(request: &'a Request) -> Option<Self> {
        let segments = request.segments();
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, rest),
        };
        match rest {
            [resource] => Some(Self { group, version, namespace, resource, name: None }),
            [resource, name] => Some(Self { group, version, namespace, resource, name: Some(name) }),
            _ => None,
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.to_owned()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// The resource as messages name it, such as `nodepools.karpenter.sh`.
    pub fn qualified(&self) -> String {
        if self.group.is_empty() {
            self.resource.to_owned()
        } else {
            format!("{}.{}", self.resource, self.group)
        }
    }
}

pub fn answer(cluster: &mut Cluster, request: &Request, clock: &Clock) -> Result<Reply, Reply> {
    if request.path == "/version" {
        return Ok(Reply::json(200, &json!({ "major": "1", "minor": "33", "gitVersion": "v1.33.2" })));
    }
    if request.header("authorization").and_then(|it| it.strip_prefix("Bearer ")).is_none_or(str::is_empty) {
        return Err(status::forbidden("system:anonymous", request));
    }
    if request.path == "/apis/karpenter.sh/v1" && cluster.karpenter.is_installed {
        let resources = [("nodeclaims", "NodeClaim"), ("nodepools", "NodePool")]
            .map(|(name, kind)| json!({ "name": name, "kind": kind, "namespaced": false }));
        let body =
            json!({ "kind": "APIResourceList", "groupVersion": "karpenter.sh/v1", "resources": resources });
        return Ok(Reply::json(200, &body));
    }
    let route = Route::parse(request).ok_or_else(status::no_route)?;
    if cluster.forbidden.iter().any(|resource| resource == route.resource) {
        return Err(status::forbidden(status::USER, request));
    }
    let list = List { request, route: &route, page_size: cluster.page_size };
    match (&request.method, route.api_version().as_str(), route.resource) {
        (&Method::GET, "v1", "nodes") => list.of("Node", &cluster.nodes, |node| render::node(node, clock)),
        (&Method::GET, "v1", "pods") => {
            list.of("Pod", &cluster.workloads.pods, |pod| render::pod(pod, &cluster.nodes, clock))
        }
        (&Method::GET, "v1", "events") => list.of_objects("Event", cluster.karpenter.events(clock)),
        (&Method::GET, "policy/v1", "poddisruptionbudgets") => {
            let budgets = cluster.budgets();
            list.of_objects(
                "PodDisruptionBudget",
                budgets.iter().map(|it| render::budget(it, clock)).collect(),
            )
        }
        _ => cluster.karpenter.answer(&list, clock),
    }
}
