//! Reads node pools, and assembles them with their nodes and findings.

use std::collections::{BTreeSet, HashMap};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;

use super::api::{get_node_pool, list_clusters, list_pool_operations};
use super::findings;
use super::model::PoolRecord;
use super::wire::Operation;
use crate::clouds::gcp::api::Aggregate;
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::PoolId;
use crate::clouds::gcp::mig::findings::creation_failures;
use crate::clouds::gcp::mig::model::{MigSnapshot, needs_progress_time};
use crate::clouds::gcp::mig::read::{
    ReadDetail, add_start_times, add_update_times, assemble_group, read_snapshot,
};
use crate::clouds::shared::optional::{if_found, not_gone, optional};
use crate::clouds::{CloudEvent, EventLog, Listing};
use crate::fleet::{
    Activity, Counts, EventLevel, Finding, Group, GroupHistory, MemberList, Owner, RolloutState, Tags,
    UpdateStatus,
};
use crate::http::{Error, ErrorKind, Result};
use crate::text::Text;

/// A node pool with its nodes, as of one read.
pub struct PoolSnapshot {
    pub record: PoolRecord,
    pub group: Group,
    /// The pool's instance groups that still exist.
    pub snapshots: Vec<MigSnapshot>,
}

/// Lists the project's node pools, omitting those whose operations could not all be listed.
pub async fn list_pools(client: &Client, project: &str) -> Result<Aggregate<PoolRecord>> {
    let location_path = format!("projects/{project}/locations/-");
    let (listed, operations) = tokio::try_join!(
        list_clusters(client, &location_path),
        list_pool_operations(client, &location_path)
    )?;
    let missing: BTreeSet<_> =
        listed.missing_zones.iter().chain(&operations.missing_zones).flatten().collect();
    let outage = |zone| Error::new(ErrorKind::Unreachable, format!("GKE could not list {zone}"));
    let (mut records, mut gaps) = (Vec::new(), missing.into_iter().map(outage).collect::<Vec<_>>());
    for cluster in listed.clusters {
        let Some(location) = cluster.location.or(cluster.zone) else {
            gaps.push(Error::malformed(format!("GKE's reply for the cluster {} is malformed", cluster.name)));
            continue;
        };
        if operations.may_omit(&location) {
            continue;
        }
        records.extend(cluster.node_pools.into_iter().map(|pool| {
            let id = PoolId {
                project: project.into(),
                location: location.clone(),
                cluster: cluster.name.clone(),
                name: pool.name.clone(),
            };
            PoolRecord {
                cluster_labels: cluster.resource_labels.clone(),
                ..PoolRecord::new(id, pool, &operations)
            }
        }));
    }
    Ok(Aggregate { found: records, gaps })
}

/// Replaces the instance groups of each node pool with one row for the pool. If the pools cannot be read, the
/// groups stay.
pub async fn merge_into_pools(client: &Client, project: &str, listing: &mut Listing) {
    if !listing.groups.iter().any(|group| group.owner == Some(Owner::Gke)) {
        return;
    }
    let Aggregate { found: records, gaps } = match list_pools(client, project).await {
        Ok(pools) => pools,
        Err(error) if error.is_unavailable() => {
            return listing.notes.push(format!("GKE node pools: {error}").into());
        }
        // The instance groups alone do not show a failed or running upgrade, so the listing is
        // incomplete.
        Err(error) => return listing.gaps.push(error),
    };
    let (owned, others) = std::mem::take(&mut listing.groups)
        .into_iter()
        .partition::<Vec<_>, _>(|g| g.owner == Some(Owner::Gke));
    let mut owned: HashMap<_, _> = owned.into_iter().map(|group| (group.id.clone(), group)).collect();
    listing.groups = others;
    for record in records {
        let parts: Vec<_> = record.group_ids().iter().map(|id| owned.remove(&id.id())).collect();
        listing.groups.push(record.summary(&parts));
    }
    if !owned.is_empty() {
        listing.gaps.extend(gaps);
    }
    listing.groups.extend(owned.into_values());
}

/// Reads a pool and its cluster's operations, without its nodes.
pub async fn read_pool_record(client: &Client, id: &PoolId) -> Result<PoolRecord> {
    let location_path = id.location_path();
    let (pool, operations) =
        tokio::join!(get_node_pool(client, id), list_pool_operations(client, &location_path));
    let pool = pool?;
    let operations = operations.map_err(not_gone)?;
    if operations.may_omit(&id.location) {
        let why = format!("Google could not list the operations in {}", id.location);
        return Err(Error::new(ErrorKind::Unreachable, why));
    }
    Ok(PoolRecord::new(id.clone(), pool, &operations))
}

pub async fn read_pool(client: &Client, id: &PoolId) -> Result<PoolSnapshot> {
    let record = read_pool_record(client, id).await?;
    let read = |id| async move { if_found(read_snapshot(client, &id, ReadDetail::Minimal).await) };
    let snapshots = try_join_all(record.group_ids().into_iter().map(read)).await?;
    let is_partial = snapshots.iter().any(Option::is_none);
    let snapshots: Vec<_> = snapshots.into_iter().flatten().collect();
    let parts: Vec<_> =
        snapshots.iter().map(|snapshot| assemble_group(snapshot, &GroupHistory::default())).collect();
    let mut group = record.to_group(&parts);
    let creation_failure = snapshots.iter().zip(&parts).find_map(|(snapshot, part)| {
        // The fix would change the instance group, which only GKE may do.
        Some(Finding { fix: None, ..creation_failures(snapshot, part, &GroupHistory::default())? })
    });
    group.findings = findings::of_pool(&record, &group, creation_failure);
    // An upgrade deletes instance groups as it runs. At any other time, a missing group means that some
    // nodes are unknown.
    if is_partial && group.running().is_none() {
        group.members = MemberList::NotRead;
        group.desired = None;
        group.counts =
            Counts { unhealthy: group.counts.unhealthy.filter(|&count| count > 0), ..Counts::default() };
        if group.update_status == UpdateStatus::OnTarget {
            group.update_status = UpdateStatus::Unknown;
        }
        if group.activity == Activity::Idle {
            group.activity = Activity::Unknown;
        }
    }
    Ok(PoolSnapshot { group, record, snapshots })
}

/// Reads a pool for display. It inherits its cluster's labels, which take a request of their own.
pub async fn read_pool_with_labels(client: &Client, id: &PoolId, history: &GroupHistory) -> Result<Group> {
    let PoolSnapshot { record, mut group, .. } =
        Box::pin(read_pool_with_progress(client, id, history)).await?;
    if client.needs_tags {
        let fetch = async {
            let clusters = optional(list_clusters(client, &id.location_path())).await.map(|it| it.clusters);
            let own = clusters.into_iter().flatten().find(|cluster| cluster.name == id.cluster);
            own.map_or_else(Tags::default, |cluster| cluster.resource_labels)
        };
        group.tags =
            client.cluster_labels.get(id.parent().id, fetch).await.overridden_by(&record.pool.labels());
    }
    Ok(group)
}

/// Reads a pool, including when its upgrade last made progress if `history` does not show that.
pub async fn read_pool_with_progress(
    client: &Client,
    id: &PoolId,
    history: &GroupHistory,
) -> Result<PoolSnapshot> {
    let mut pool = read_pool(client, id).await?;
    if let Some(rollout) = pool.group.running().filter(|rollout| needs_progress_time(rollout, history)) {
        let began = rollout.started_at;
        join_all(pool.snapshots.iter_mut().map(|snapshot| add_update_times(client, snapshot))).await;
        let last_node_at = pool.snapshots.iter().filter_map(|snapshot| snapshot.last_vm_started(began)).max();
        pool.group.rollout = pool.record.rollout(last_node_at).map(Box::new);
    }
    Ok(pool)
}

/// Returns when each of the pool's VMs was last created or started, as far back as Google keeps operations.
pub async fn node_start_times(client: &Client, id: &PoolId) -> Result<HashMap<Text, Timestamp>> {
    let mut times = HashMap::new();
    for MigSnapshot { mig, mut vms, .. } in read_pool(client, id).await?.snapshots {
        add_start_times(client, &mig, &mut vms, |_| true).await;
        times.extend(vms.iter().filter_map(|vm| Some((vm.path().into(), *vm.starts.iter().max()?))));
    }
    Ok(times)
}

/// Returns when each operation on `pools` started and ended. GKE does not name the caller.
pub async fn pool_events(client: &Client, project: &str, pools: &[PoolId]) -> EventLog {
    let (mut log, what) = (EventLog::default(), format!("the GKE operations of {project}"));
    if pools.is_empty() {
        return log;
    }
    let listed = list_pool_operations(client, &format!("projects/{project}/locations/-")).await;
    let Some(operations) = log.or_gap(&what, listed.map(Some)) else { return log };
    for pool in pools {
        if operations.may_omit(&pool.location) {
            log.add_gap(
                &what,
                Error::new(ErrorKind::Unreachable, format!("GKE could not list {}", pool.location)),
            );
        }
        let own = operations.items.iter().filter(|operation| operation.is_on(pool));
        log.events.extend(own.flat_map(|operation| operation_events(operation, pool)));
    }
    log
}

fn operation_events(operation: &Operation, pool: &PoolId) -> Vec<CloudEvent> {
    let (kind, state) = (operation.operation_type.as_deref().unwrap_or("an operation"), operation.state());
    let severity = if state == RolloutState::Completed { EventLevel::Info } else { EventLevel::Error };
    let reason = operation.error_message().map(|message| format!(": {message}")).unwrap_or_default();
    let events = [
        (operation.start_time, EventLevel::Info, format!("{kind} started")),
        (operation.end_time, severity, format!("{kind} {state}{reason}")),
    ];
    let event = |(at, severity, summary): (Option<_>, _, String)| {
        Some(CloudEvent::new(at?, &pool.id(), severity, &summary))
    };
    events.into_iter().filter_map(event).collect()
}
