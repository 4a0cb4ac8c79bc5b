//! Reads instance groups, and assembles them with their findings.

mod copies;
mod events;
mod labels;
mod load_balancer;
mod migs;
mod preflight;

use std::sync::Arc;

pub use self::copies::{CopyCache, groups_using, unused_copies_in};
use self::copies::{originals_of_copies, unused_copies_of};
pub use self::events::{EventCache, REPAIR_OPERATION, add_start_times, group_operations};
use self::events::{add_repair_times, recent_errors};
pub use self::labels::LabelCache;
pub use self::load_balancer::LoadBalancerCache;
use self::load_balancer::add_load_balancer_health;
pub use self::migs::{get_mig, list_migs};
pub use self::preflight::{PreflightCache, read_image, read_machine_type, read_quotas};
use super::api::list_instances;
use super::findings;
use super::model::{
    Mig, MigSnapshot, Vm, attach_creation_errors, current_statuses, forget_repairs_before_update,
    is_failing_at_start, mark_initial_delays, needs_progress_time, unread_group,
};
use super::wire::VmAction;
use crate::clouds::Listing;
use crate::clouds::gcp::api::Aggregate;
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::GroupId;
use crate::clouds::shared::optional::not_gone;
use crate::fleet::{Group, GroupHistory};
use crate::http::Result;

/// How much to read in addition to the group and its VMs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadDetail {
    /// Nothing more.
    Minimal,
    /// The load balancers' health checks, and the operations and errors that are needed to assess a busy group.
    IfBusy,
    /// Every kind of operation and error.
    Full,
}

/// Lists a project's groups without reading their VMs.
pub async fn list(client: &Client, project: &str) -> Result<Listing> {
    let (listed, ()) = tokio::join!(list_migs(client, project), Box::pin(labels::prefetch(client, project)));
    let Aggregate { found, gaps } = listed?;
    Box::pin(labels::update(client, project, &Vec::from_iter(found.iter().flatten()))).await;
    let labelled = |mig: &Mig| Group { tags: client.labels.labels_of(mig), ..group_summary(mig) };
    let groups = found.iter().map(|listed| listed.as_ref().map_or_else(unread_group, labelled)).collect();
    Ok(Listing { groups, gaps, notes: Vec::new() })
}

/// Reads one group with its VMs.
pub async fn read(
    client: &Client,
    id: &GroupId,
    detail: ReadDetail,
    history: &GroupHistory,
) -> Result<Group> {
    let snapshot = read_snapshot_with_progress(client, id, detail, history).await?;
    Box::pin(labels::update_one(client, &snapshot.mig)).await;
    let mut group =
        Group { tags: client.labels.labels_of(&snapshot.mig), ..assemble_group(&snapshot, history) };
    group
        .findings
        .extend(unused_copies_of(client, &snapshot, history).await.iter().map(findings::unused_copy));
    Ok(group)
}

/// The group without its VMs, with the findings that do not need them.
pub fn group_summary(mig: &Mig) -> Group {
    Group { findings: findings::of_settings(mig), ..mig.to_summary() }
}

/// The group with its VMs and findings.
pub fn assemble_group(snapshot: &MigSnapshot, history: &GroupHistory) -> Group {
    let mut group = snapshot.to_group(history);
    group.findings = findings::of_vms(snapshot, &group, history);
    group.findings.extend(findings::of_settings(&snapshot.mig));
    group
}

pub async fn read_snapshot(client: &Client, id: &GroupId, detail: ReadDetail) -> Result<MigSnapshot> {
    complete_snapshot(client, get_mig(client, id).await?, detail).await
}

/// Completes a snapshot of a group that has already been read.
pub async fn complete_snapshot(client: &Client, mig: Mig, detail: ReadDetail) -> Result<MigSnapshot> {
    // This future contains several concurrent requests. Unboxed, its copies in each caller overflow the stack
    // of a debug build.
    Box::pin(read_vms_and_history(client, mig, detail)).await
}

async fn read_vms_and_history(client: &Client, mig: Mig, detail: ReadDetail) -> Result<MigSnapshot> {
    let instances = list_instances(client, &mig.id).await.map_err(not_gone)?;
    let mut vms: Vec<_> = instances.into_iter().map(|instance| Vm::new(instance, &mig)).collect();
    let is_busy = mig.is_updating() || vms.iter().any(|vm| !vm.is_idle());
    let is_creating = vms.iter().any(|vm| vm.action == VmAction::Creating && vm.id.is_none());
    let (is_full, is_minimal) = (detail == ReadDetail::Full, detail == ReadDetail::Minimal);
    let wants_operations = is_full || !is_minimal && is_busy;
    let wants_errors = is_full || !is_minimal && is_creating;
    let wants_repairs = is_full || !is_minimal && mig.has_health_check() && mig.repairs;
    let (mut operations, errors, (), originals) = tokio::join!(
        async { if wants_operations { group_operations(client, &mig).await } else { Some(Vec::new()) } },
        async { if wants_errors { recent_errors(client, &mig.id).await } else { Arc::default() } },
        async {
            if wants_repairs {
                add_repair_times(client, &mig, &mut vms).await;
            }
        },
        originals_of_copies(client, &mig),
    );
    // A change to the group ends an autohealing loop, however recent the last repair is.
    if !wants_operations && vms.iter().any(|vm| vm.is_flapping(None)) {
        operations = group_operations(client, &mig).await;
    }
    attach_creation_errors(&mut vms, &errors, &mig);
    forget_repairs_before_update(&mut vms, &mig, operations.as_deref().unwrap_or_default());
    if !is_minimal {
        add_start_times(client, &mig, &mut vms, is_failing_at_start).await;
    }
    mark_initial_delays(&mut vms, &mig);
    let services = if is_minimal {
        Vec::new()
    } else {
        Box::pin(add_load_balancer_health(client, &mig, &mut vms)).await
    };
    let update_statuses = current_statuses(&vms, &mig, &originals);
    let operations_unreadable = operations.is_none();
    Ok(MigSnapshot {
        mig,
        vms,
        update_statuses,
        operations: operations.unwrap_or_default(),
        operations_unreadable,
        errors,
        services,
    })
}

/// Reads a snapshot, including when its rollout last made progress if `history` does not show that.
pub async fn read_snapshot_with_progress(
    client: &Client,
    id: &GroupId,
    detail: ReadDetail,
    history: &GroupHistory,
) -> Result<MigSnapshot> {
    let mut snapshot = read_snapshot(client, id, detail).await?;
    let rollout = snapshot.rollout(history);
    if rollout
        .is_some_and(|rollout| rollout.progressed_at.is_none() && needs_progress_time(&rollout, history))
    {
        add_update_times(client, &mut snapshot).await;
    }
    Ok(snapshot)
}

/// Adds the start times of the updated VMs.
pub async fn add_update_times(client: &Client, MigSnapshot { mig, vms, .. }: &mut MigSnapshot) {
    let is_updated = |vm: &Vm| vm.release.as_ref().is_some_and(|actual| mig.has_version(actual));
    add_start_times(client, mig, vms, is_updated).await;
}
