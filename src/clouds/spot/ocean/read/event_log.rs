//! Reads a cluster's log, and sorts its lines by node group. The log names no caller.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{locate, rolls};
use crate::clouds::shared::event_log::merge;
use crate::clouds::spot::client::Client;
use crate::clouds::spot::ids::ClusterRef;
use crate::clouds::spot::ocean::api::{self, MAX_LOG_LINES};
use crate::clouds::spot::ocean::model::{RollScope, Rolls};
use crate::clouds::spot::ocean::wire::LogLine;
use crate::clouds::{CloudEvent, EventLog};
use crate::fleet::{EventLevel, Group, ResourceId};
use crate::http::{Error, ErrorKind, Result};

const MAX_REQUESTS: usize = 40;
/// The period ends this far ahead, in case this machine's clock is behind Spot's.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_mins(5);

pub async fn event_log(client: &Client, groups: &[&Group], since: Timestamp) -> EventLog {
    let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for group in groups {
        clusters.entry(group.unit.clone()).or_default().push(group.id.clone());
    }
    merge(clusters.into_iter().map(|(id, groups)| read_cluster(client, id, groups, since)).collect()).await
}

async fn read_cluster(
    client: &Client,
    id: ResourceId,
    groups: Vec<ResourceId>,
    since: Timestamp,
) -> EventLog {
    let (mut log, what) = (EventLog::default(), format!("the log of {id}"));
    let mut lines = Vec::new();
    let read = async {
        let cluster = locate(client, &id).await?;
        let rolls = rolls(client, &cluster).await?;
        Ok((rolls, read_lines(client, &cluster, since, &mut lines).await))
    };
    let Some((rolls, outcome)) = log.or_gap(&what, read.await.map(Some)) else { return log };
    log.or_gap(what, outcome);
    for line in lines.iter().rev().filter(|line| line.severity.as_deref() != Some("DEBUG")) {
        let Some((at, message)) = line.created_at.zip(line.message.as_ref()) else { continue };
        let severity = if line.is_error() { EventLevel::Error } else { EventLevel::Info };
        let concerned = concerned_groups(message, severity, &id, &groups, &rolls);
        log.events.extend(concerned.into_iter().map(|group| CloudEvent::new(at, group, severity, message)));
    }
    log
}

/// The log has no paging, and Spot does not say which end its limit cuts off. So a period that fills the limit is
/// read again in halves, the later one first.
async fn read_lines(
    client: &Client,
    cluster: &ClusterRef,
    since: Timestamp,
    lines: &mut Vec<LogLine>,
) -> Result<()> {
    let now = Timestamp::now();
    let mut periods =
        vec![(since.as_millisecond(), now.saturating_add(CLOCK_MARGIN).unwrap_or(now).as_millisecond())];
    for _ in 0..MAX_REQUESTS {
        let Some((from, to)) = periods.pop() else { break };
        let found = api::log_between(&client.reader, cluster, from..=to).await?;
        if found.len() < MAX_LOG_LINES || from >= to {
            lines.extend(found);
        } else {
            let middle = from.midpoint(to);
            periods.extend([(from, middle), (middle + 1, to)]);
        }
    }
    if periods.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::TooLarge,
        "it is too long, so its oldest lines are missing; ask for a shorter period",
    ))
}

/// Returns which of the `selected` groups a line is about. A line about no node group goes to the cluster.
fn concerned_groups<'a>(
    message: &str,
    severity: EventLevel,
    cluster: &ResourceId,
    selected: &'a [ResourceId],
    rolls: &Rolls,
) -> Vec<&'a ResourceId> {
    let roll = rolls.newest_first().find(|roll| message.contains(roll.id.0.as_str()));
    let is_named = |group: &ResourceId| {
        message.contains(group.as_str()) || roll.is_some_and(|roll| roll.groups.contains(group))
    };
    let named: Vec<_> = selected.iter().filter(|group| *group != cluster && is_named(group)).collect();
    if !named.is_empty() {
        return named;
    }
    if let Some(cluster) = selected.iter().find(|group| *group == cluster) {
        return vec![cluster];
    }
    // Without the cluster, a node group gets what may affect it: a roll that could cover it, and general errors.
    let may_affect_all = match roll {
        Some(roll) => roll.scope == RollScope::Cluster || roll.groups.is_empty(),
        None => severity == EventLevel::Error && !["ols-", "vng-"].iter().any(|id| message.contains(id)),
    };
    selected.iter().filter(|_| may_affect_all).collect()
}
