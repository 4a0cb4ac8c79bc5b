//! Goes on from a pasted eviction failure to the pod and the budget that hold the drain now.

use std::collections::HashSet;

use futures::{StreamExt, stream};

use super::LiveResource;
use crate::causes::kinds::node_pool::DRAIN_BLOCKED;
use crate::fleet::{Blocker, BlockerKind, Family, Finding, Group, GroupKind, ResourceId, Row};
use crate::paste::ParsedError;
use crate::source::Source;
use crate::text::Text;
use crate::{kube, watch};

const READ_CONCURRENCY: usize = 8;

pub(super) fn is_eviction_failure(error: &ParsedError) -> bool {
    error.finding().kind == &DRAIN_BLOCKED
}

/// Puts each pool's blockers ahead of its other findings. If the error names no pool, as `kubectl drain` does not, the
/// pools are those with a blocker on the pod or the node that it names.
pub(super) async fn add_blockers(source: &Source, error: &ParsedError, found: &mut Vec<LiveResource>) {
    let words = Words::of(error.finding());
    if found.is_empty() {
        let rows = search(source, &words).await;
        found.extend(rows.iter().map(|row| with_blockers(LiveResource::of_group(source, row), row, &words)));
        return;
    }
    for live in found {
        if let Some(row) = inspect(source, &live.resource.id).await {
            *live = with_blockers(live.clone(), &row, &words);
        }
    }
}

fn with_blockers(mut live: LiveResource, row: &Row, words: &Words) -> LiveResource {
    // A cloud can refuse an upgrade for a budget before any rollout exists, so the pool may be idle.
    let budgets = row.group.known_blockers().iter().filter(|it| it.kind == BlockerKind::Budget);
    let mut budgets: Vec<_> =
        budgets.filter(|it| it.permanent || words.mention(it) > Mention::Nothing).collect();
    budgets.sort_by_key(|blocker| std::cmp::Reverse(words.mention(blocker)));
    let mut findings: Vec<_> = kube::budget_finding(&budgets).into_iter().collect();
    let is_from_cluster =
        |it: &Finding| it.family() == Some(Family::Drain) && kube::FINDING_KINDS.contains(&it.kind);
    for finding in row.findings().into_iter().filter(is_from_cluster).chain(live.findings) {
        if !is_from_cluster(&finding) || findings.iter().all(|known| known.kind != finding.kind) {
            findings.push(finding);
        }
    }
    live.findings = findings;
    let remark = match (row.group.cluster_error(), row.group.blockers()) {
        (Some(error), _) => format!("Its cluster was not read: {error}"),
        (None, Some([])) => "No disruption budget or pod would hold a drain now.".to_owned(),
        (None, _) => return live,
    };
    live.state = format!("{} {remark}", live.state).into();
    live
}

async fn inspect(source: &Source, id: &ResourceId) -> Option<Row> {
    let unit = source.read_detailed(id).await.ok()?;
    Some(source.evaluate(unit.into_iter().find(|group| group.id == *id)?))
}

/// Pods are read only where a drain is under way, or the text names a Node.
async fn search(source: &Source, words: &Words) -> Vec<Row> {
    let inventory = watch::inventory(std::slice::from_ref(source)).await;
    let listed = inventory.groups.into_iter().map(|(_, group)| group);
    let pools =
        listed.filter(|it| it.cluster.is_some() || it.parent.is_some() || it.kind == GroupKind::OceanCluster);
    let units: HashSet<_> = pools.map(|pool| pool.unit).collect();
    let reads: Vec<_> = units.iter().map(|unit| source.read(unit)).collect();
    let read: Vec<_> = stream::iter(reads).buffer_unordered(READ_CONCURRENCY).collect().await;
    let may_match = |group: &Group| {
        let mut nodes = group.members().iter().filter_map(|member| member.node.as_ref());
        !group.known_blockers().is_empty() || nodes.any(|node| node.draining || words.has(&node.name))
    };
    let candidates: Vec<_> = read.into_iter().flatten().flatten().filter(may_match).collect();
    let mut rows = Vec::new();
    for group in candidates {
        rows.extend(inspect(source, &group.id).await);
    }
    // An Ocean cluster has the nodes of all its node groups, so it is the answer only if none of those is.
    let rank = |row: &Row| {
        let mention = row.group.known_blockers().iter().map(|blocker| words.mention(blocker)).max();
        (mention.unwrap_or(Mention::Nothing), row.group.kind != GroupKind::OceanCluster)
    };
    let best = rows.iter().map(rank).max().filter(|(mention, _)| *mention > Mention::Nothing);
    rows.retain(|row| Some(rank(row)) == best);
    rows.sort_by(|one, other| one.group.id.cmp(&other.group.id));
    rows
}

/// How closely a text names a blocker, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    Nothing,
    Node,
    Pod,
    PodAndNamespace,
}

/// The words of a pasted error that could be Kubernetes names.
struct Words(HashSet<String>);

impl Words {
    fn of(finding: &Finding) -> Self {
        let lines = finding.evidence.iter().chain([&finding.summary]);
        let words =
            lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.'));
        Self(words.map(|word| word.trim_matches('.').to_owned()).collect())
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    fn mention(&self, blocker: &Blocker) -> Mention {
        let has = |name: &Option<Text>| name.as_ref().is_some_and(|name| self.has(name));
        match (has(&blocker.pod), has(&blocker.namespace)) {
            (true, true) => Mention::PodAndNamespace,
            (true, false) => Mention::Pod,
            (false, _) if self.has(&blocker.node) => Mention::Node,
            (false, _) => Mention::Nothing,
        }
    }
}
