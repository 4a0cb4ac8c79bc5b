//! Finds the context that leads to a group's cluster, and checks that it does.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use url::Host;

use super::{JoinError, cluster_id};
use crate::clouds::ReadOptions;
use crate::fleet::{ClusterLink, Group};
use crate::http::{Error, ErrorKind, Result};
use crate::kube::{self, Cluster, Nodes};
use crate::source::Source;
use crate::text::Text;

const ENDPOINTS_TTL: Duration = Duration::from_secs(600);
/// A context that led to another cluster, or a cloud that refused to describe one, is asked again after this long.
const RETRY_DELAY: Duration = Duration::from_secs(60);

/// What is known about the way to one cluster.
#[derive(Default)]
pub(super) struct Route {
    endpoints: Option<(Instant, Result<Vec<String>>)>,
    /// The connection through which a member's Node was last seen.
    confirmed: Option<Arc<Cluster>>,
    /// The context in which no pool of the cluster had a Node.
    refuted: Option<(Instant, Text)>,
}

/// Why a context is believed to lead to a cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Basis {
    /// The group itself was read through it.
    Driver,
    Config,
    Endpoint,
}

impl Source {
    /// For `doctor`: returns the context that serves a pool's cluster, after trying every read that a join needs. It
    /// returns `None` if the group has no cluster to look inside.
    pub async fn check_cluster(&self, pool: &Group) -> Option<Result<Text, Text>> {
        if !self.config.kubernetes.enabled {
            return None;
        }
        let unit =
            self.read_alone(pool).await.ok().filter(|unit| unit.iter().any(|it| it.cluster.is_some()))?;
        let check = async {
            let (cluster, _) = self.locate(&unit).await?;
            kube::probe(&cluster).await.map_err(|error| JoinError::in_context(cluster.context(), &error))?;
            Ok(cluster.context().clone())
        };
        Some(match tokio::time::timeout(self.config.call_timeout, check).await {
            Ok(outcome) => outcome.map_err(|JoinError { message, .. }| message),
            Err(_) => Err("the cluster or its credential plugin did not answer in time".into()),
        })
    }

    /// Connects to the unit's cluster, and reads the unit's Nodes.
    pub(super) async fn locate(&self, unit: &[Group]) -> Result<(Arc<Cluster>, Nodes), JoinError> {
        let linked = unit.iter().find_map(|group| Some((group, &group.cluster.as_ref()?.link)));
        let (pool, link) = linked.ok_or_else(|| JoinError::new("it is not in a cluster".into()))?;
        let route = Arc::clone(self.clusters.routes.lock().entry(cluster_id(pool).clone()).or_default());
        let (contexts, basis) = self.candidates(pool, link, &mut *route.lock().await).await?;
        let mut first_error = None;
        for context in contexts {
            let read = async {
                let cluster = self.clusters.connections.connect(&context).await?;
                let nodes = kube::read_nodes(&cluster, link, unit).await?;
                Ok::<_, Error>((cluster, nodes))
            };
            let error = match read.await {
                Ok((cluster, nodes)) => {
                    let (mut route, has_nodes) = (route.lock().await, nodes.has_any(unit));
                    if has_nodes {
                        route.confirmed = Some(Arc::clone(&cluster));
                    }
                    let is_confirmed = route.confirmed.as_ref().is_some_and(|it| Arc::ptr_eq(it, &cluster));
                    let is_empty = unit.iter().all(|group| group.members().is_empty());
                    // A private address can belong to a different cluster in each network.
                    let is_certain =
                        basis == Basis::Driver || basis == Basis::Endpoint && !is_private(&cluster);
                    if is_confirmed || is_empty || is_certain {
                        return Ok((cluster, nodes));
                    }
                    let name = &link.name;
                    let why = match self.confirm(&cluster, pool, &mut route).await {
                        Ok(true) => return Ok((cluster, nodes)),
                        Ok(false) => format!("is another cluster: no member of {name} has a Node there"),
                        Err(error) => format!(
                            "has no Node of this pool, and the other pools of {name} cannot be read: {error}"
                        ),
                    };
                    JoinError::new(format!("context {context} {why}").into())
                }
                // Another login to the same server would meet the same outage.
                Err(error) if error.is_transient() => return Err(JoinError::in_context(&context, &error)),
                Err(error) => JoinError::in_context(&context, &error),
            };
            first_error.get_or_insert(error);
        }
        Err(first_error.unwrap_or_else(|| JoinError::new("no context leads to its cluster".into())))
    }

    /// Returns the only contexts that may be contacted for the pool, in the order in which to try them.
    async fn candidates(
        &self,
        pool: &Group,
        link: &ClusterLink,
        route: &mut Route,
    ) -> Result<(Vec<Text>, Basis), JoinError> {
        if let Some(context) = &link.context {
            return Ok((vec![context.clone()], Basis::Driver));
        }
        let name = &link.name;
        if let Some(context) = self.config.kubernetes.context_of(cluster_id(pool).as_str(), name) {
            return Ok((vec![context.into()], Basis::Config));
        }
        let kubeconfig = self.clusters.connections.contexts().await.map_err(|error| {
            JoinError::new(
                format!(
                    "{}{}",
                    error.message,
                    error.fix.as_ref().map(|it| format!("; {it}")).unwrap_or_default()
                )
                .into(),
            )
        })?;
        let fix = format!("name its context in the source: kube_contexts = {{ {name:?} = \"CONTEXT\" }}");
        let endpoints = self.endpoints(pool, route).await.map_err(|error| {
            JoinError::new(
                format!("the endpoint of the cluster {name} cannot be read ({error}); or else {fix}").into(),
            )
        })?;
        let mut contexts = kubeconfig.matching(&endpoints);
        let last_used = route.confirmed.as_ref().map(|cluster| cluster.context());
        contexts.sort_by_key(|context| Some(context) != last_used);
        match endpoints.first() {
            None => Err(JoinError::new(
                format!("the cloud gives no endpoint for the cluster {name}; {fix}").into(),
            )),
            Some(endpoint) if contexts.is_empty() => Err(JoinError::new(
                format!("no context in {} has the server {endpoint}; add one, or {fix}", kubeconfig.origin())
                    .into(),
            )),
            Some(_) => Ok((contexts, Basis::Endpoint)),
        }
    }

    async fn endpoints(&self, pool: &Group, route: &mut Route) -> Result<Vec<String>> {
        if let Some((at, endpoints)) = &route.endpoints {
            let ttl =
                if endpoints.as_ref().is_ok_and(|it| !it.is_empty()) { ENDPOINTS_TTL } else { RETRY_DELAY };
            if at.elapsed() < self.config.timing.scale.real(ttl) {
                return endpoints.clone();
            }
        }
        let endpoints = self.cloud.cluster_endpoints(pool).await;
        if endpoints.as_ref().err().is_none_or(Error::is_unavailable) {
            route.endpoints = Some((Instant::now(), endpoints.clone()));
        }
        endpoints
    }

    /// None of the pool's members has a Node. Either they all failed to join or this is another cluster, and only the
    /// cluster's other pools can tell which.
    async fn confirm(&self, cluster: &Arc<Cluster>, pool: &Group, route: &mut Route) -> Result<bool> {
        let delay = self.config.timing.scale.real(RETRY_DELAY);
        if route
            .refuted
            .as_ref()
            .is_some_and(|(at, context)| at.elapsed() < delay && context == cluster.context())
        {
            return Ok(false);
        }
        let is_same = self.has_node_of_sibling(cluster, pool).await?;
        if is_same {
            route.confirmed = Some(Arc::clone(cluster));
        } else {
            route.refuted = Some((Instant::now(), cluster.context().clone()));
        }
        Ok(is_same)
    }

    async fn has_node_of_sibling(&self, cluster: &Cluster, pool: &Group) -> Result<bool> {
        // A unit that is a whole cluster has no siblings.
        if pool.unit == *cluster_id(pool) {
            return Ok(false);
        }
        let is_own =
            |scope: &Text| [&pool.account, &pool.location].iter().any(|it| it.eq_ignore_ascii_case(scope));
        let mut scopes = self.cloud.scopes().await?;
        if scopes.iter().any(is_own) {
            scopes.retain(is_own);
        }
        for scope in scopes {
            for listed in self.cloud.list(&scope).await?.groups {
                if cluster_id(&listed) != cluster_id(pool) || listed.unit == pool.unit {
                    continue;
                }
                let sibling = match self.read_alone(&listed).await {
                    Err(error) if error.kind == ErrorKind::NotFound => continue,
                    sibling => sibling?,
                };
                if let Some(view) = sibling.iter().find_map(|group| group.cluster.as_ref())
                    && kube::read_nodes(cluster, &view.link, &sibling).await?.has_any(&sibling)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Reads a group's unit from its cloud, without its cluster.
    async fn read_alone(&self, group: &Group) -> Result<Vec<Group>> {
        self.cloud.read(&group.unit, ReadOptions { history: &*self.state, detailed: false }).await
    }
}

fn is_private(cluster: &Cluster) -> bool {
    matches!(cluster.server().host(), Some(Host::Ipv4(address)) if address.is_private())
}
