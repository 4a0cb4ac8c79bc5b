//! Reads Nodes, pods and budgets, with every list narrowed on the server as far as it can be.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::eviction::{Budget, Budgets, Verdict};
use super::wire::{self, Pod};
use super::{Cluster, Nodes, Selector, Workloads};
use crate::fleet::{ClusterLink, Group};
use crate::http::Result;
use crate::text::Text;

const NODES: &str = "api/v1/nodes";
const PODS: &str = "api/v1/pods";
const BUDGETS: &str = "apis/policy/v1/poddisruptionbudgets";
const CONCURRENCY: usize = 8;
/// A field selector names only one node. Beyond this many, paging through every pod takes fewer requests.
const MAX_NODE_QUERIES: usize = 250;
/// The same goes for the namespaces of budgets.
const MAX_NAMESPACE_QUERIES: usize = 24;
/// The pods of further budgets are not read, so those are judged by their status alone.
const MAX_BUDGET_QUERIES: usize = 24;

/// Whether to look for pods that no node has room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PendingPods {
    Read,
    Skip,
}

/// Reads the Nodes of a unit's groups.
pub async fn read_nodes(cluster: &Cluster, link: &ClusterLink, groups: &[Group]) -> Result<Nodes> {
    let Some((key, value)) = &link.node_label else {
        return Ok(cluster.list(NODES, Selector::ALL).await?.into_iter().collect());
    };
    let labelled = format!("{key}={value}");
    let mut nodes: Nodes = cluster.list(NODES, Selector::labels(&labelled)).await?.into_iter().collect();
    // A Node can register before it is labelled, and only its `providerID` says whose it is.
    if !link.is_karpenter() && nodes.lacks_any(groups) {
        let unlabelled = format!("!{key},!{}", ClusterLink::KARPENTER_LABEL);
        nodes.extend(cluster.list(NODES, Selector::labels(&unlabelled)).await?);
    }
    Ok(nodes)
}

/// Reads the pods on `nodes`, their budgets, and the other pods of each budget that refuses.
pub async fn read_workloads(
    cluster: &Cluster,
    nodes: &BTreeSet<Text>,
    pending: PendingPods,
) -> Result<Workloads> {
    if nodes.is_empty() {
        return Ok(Workloads::default());
    }
    let unscheduled = async {
        if pending == PendingPods::Skip {
            return Ok(Vec::new());
        }
        let is_refused = |pod: &Pod| pod.unschedulable().is_some();
        cluster.list_where(PODS, Selector::fields("status.phase=Pending"), is_refused).await
    };
    let (pods, unschedulable) = tokio::try_join!(pods_on(cluster, nodes), unscheduled)?;
    let budgets = budgets_of(cluster, &pods).await?;

    let mut refusing = BTreeMap::new();
    for pod in &pods {
        if let Verdict::Refused(budget) = budgets.verdict(pod) {
            refusing.insert((pod.metadata.namespace.clone(), budget.name().clone()), budget);
        }
    }
    // A budget that can never pass is explained by its own numbers.
    refusing.retain(|_, budget| !budget.refusal(0).is_permanent());
    let reads =
        refusing.into_iter().take(MAX_BUDGET_QUERIES).map(|(key, budget)| unready_pods(cluster, key, budget));
    let unready = stream::iter(reads.collect::<Vec<_>>()).buffered(CONCURRENCY).try_collect().await?;
    Ok(Workloads { pods, budgets, unready, unschedulable })
}

/// For `doctor`: tries each list that looking inside needs.
pub async fn probe(cluster: &Cluster) -> Result<()> {
    for path in [NODES, PODS, BUDGETS] {
        cluster.try_list(path).await?;
    }
    Ok(())
}

async fn pods_on(cluster: &Cluster, nodes: &BTreeSet<Text>) -> Result<Vec<Pod>> {
    let is_wanted =
        |pod: &Pod| pod.is_drained() && pod.spec.node_name.as_ref().is_some_and(|node| nodes.contains(node));
    if nodes.len() > MAX_NODE_QUERIES {
        return cluster.list_where(PODS, Selector::ALL, is_wanted).await;
    }
    let selectors: Vec<_> = nodes.iter().map(|node| format!("spec.nodeName={node}")).collect();
    let reads =
        selectors.iter().map(|selector| cluster.list_where(PODS, Selector::fields(selector), is_wanted));
    stream::iter(reads.collect::<Vec<_>>()).buffered(CONCURRENCY).try_concat().await
}

async fn budgets_of(cluster: &Cluster, pods: &[Pod]) -> Result<Budgets> {
    let namespaces: BTreeSet<_> = pods.iter().map(|pod| pod.metadata.namespace.clone()).collect();
    let paths = if namespaces.len() > MAX_NAMESPACE_QUERIES {
        vec![BUDGETS.to_owned()]
    } else {
        namespaces.iter().map(|it| format!("apis/policy/v1/namespaces/{it}/poddisruptionbudgets")).collect()
    };
    let is_wanted = |budget: &wire::Budget| namespaces.contains(&budget.metadata.namespace);
    let reads = paths.iter().map(|path| cluster.list_where(path, Selector::ALL, is_wanted));
    let budgets: Vec<_> = stream::iter(reads.collect::<Vec<_>>()).buffered(CONCURRENCY).try_concat().await?;
    Ok(budgets.into_iter().collect())
}

/// The pod to blame is often not the one that is refused, but another of the budget's, on any node.
async fn unready_pods(
    cluster: &Cluster,
    key: (Text, Text),
    budget: &Budget,
) -> Result<((Text, Text), Vec<Pod>)> {
    let labels = budget.selector.as_ref().map(ToString::to_string).unwrap_or_default();
    let path = format!("api/v1/namespaces/{}/pods", key.0);
    let is_unready = |pod: &Pod| budget.covers(pod) && (!pod.is_ready() || pod.is_terminating());
    Ok((key, cluster.list_where(&path, Selector::labels(&labels), is_unready).await?))
}
