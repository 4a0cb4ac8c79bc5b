//! Plans aborting a pool's upgrade, upgrading its node image, or reconciling it.

use super::action::Action;
use super::api::{newest_node_image, reconcile_request};
use super::model::group::PoolSnapshot;
use super::model::{ClusterState, PoolState, node_image};
use super::read::{pool_group, read_pool_only, read_pool_snapshot};
use crate::clouds::azure::action::{PlanResult, wait_step, write_step};
use crate::clouds::azure::api::{note_if_unchecked, with_check_timeout};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::quota::{Region, Surge, VmPriority, check_quota};
use crate::clouds::azure::scale_set::plan::cancel::add_cancel;
use crate::clouds::preview;
use crate::fleet::{Feature, Group, History, UpdateStatus, count};
use crate::http::Result;
use crate::plan::{
    Disruption, GroupChange, GuardId, Hint, Intent, Proposal, RollOptions, Step, TargetChange, TimeoutKind,
    Undo, Upgrade as UpgradeKind,
};
use crate::text::{Text, counted};

/// This precondition key is stored in the journal, so it must not change.
const NEWEST_IMAGE_KEY: &str = "the newest node image";

const ONLY_NEWEST_IMAGE: &str = "rolltop can upgrade a pool only to AKS's newest node image";

pub async fn plan(
    client: &Client,
    id: &ArmId,
    intent: &Intent,
    change: &GroupChange,
    history: &dyn History,
) -> PlanResult {
    let pool = match read_pool_snapshot(client, id).await {
        // An abort needs only the pool itself.
        Err(error) if *intent == Intent::Cancel => match read_pool_only(client, id).await? {
            pool if pool.agent_pool.state() == PoolState::Upgrading => pool,
            _ => return Err(error.into()),
        },
        pool => pool?,
    };
    let group = pool_group(&pool, history);
    let mut proposal = Proposal::about(vec![group.clone()]);
    let unsupported = |proposal: Proposal, why: String| {
        Ok(proposal.refused(GuardId::Unsupported, format!("{}: {why}", id.name)))
    };
    match intent {
        Intent::Cancel => plan_abort(client, &pool, proposal),
        Intent::Roll(options) => {
            plan_upgrade(client, &pool, &group, options, newest_node_image(client, id).await, proposal).await
        }
        Intent::Repoint { roll } => {
            let newest = newest_node_image(client, id).await;
            let is_newest = |wanted: &Text| {
                wanted.eq_ignore_ascii_case("latest")
                    || newest
                        .as_deref()
                        .map(node_image)
                        .is_ok_and(|t| [t.reference, t.label].contains(wanted))
            };
            match roll {
                _ if !change.to.as_ref().is_some_and(|to| is_newest(to.reference())) => unsupported(
                    proposal,
                    format!("{ONLY_NEWEST_IMAGE}; `rolltop roll {}` upgrades to that", id.name),
                ),
                Some(options) => plan_upgrade(client, &pool, &group, options, newest, proposal).await,
                None => {
                    let message = format!("changing {}'s node image replaces its nodes", id.name);
                    proposal.refuse_with_hint(GuardId::StartsRollout, message, Hint::Enable(Feature::Roll));
                    Ok(proposal)
                }
            }
        }
        Intent::Recover { .. } if pool.agent_pool.state() == PoolState::Failed => {
            let mut step = write_step(
                client,
                id,
                "resend the pool unchanged, so that AKS reconciles it",
                &Action::Reconcile { before: pool.agent_pool.fingerprint() },
            )?;
            step.preview = preview(&client.reader, &reconcile_request(client, id).await?);
            step.disrupts.push(pool_disruption(&pool, &group, Affected::OutdatedNodes));
            proposal.steps = vec![step, follow_step(id)];
            proposal.warn("AKS repeats the operation that failed. If the cause remains, it fails again.");
            proposal.undo = undo_upgrade(id);
            Ok(proposal)
        }
        Intent::Recover { .. } | Intent::Restore => {
            Ok(proposal.nothing_to_do(format!("{} has nothing to fix or restore.", id.name)))
        }
        // The pool's capabilities refuse these.
        Intent::Rollback(_) | Intent::Delete { .. } => Ok(proposal),
    }
}

fn plan_abort(client: &Client, pool: &PoolSnapshot, mut proposal: Proposal) -> PlanResult {
    let (id, state) = (&pool.id, &pool.agent_pool.properties.provisioning_state);
    let platform_upgrade = pool.nodes.as_ref().and_then(|nodes| Some((&nodes.id, nodes.running()?)));
    match (pool.agent_pool.state(), platform_upgrade) {
        (PoolState::Upgrading, _) => {
            let step = write_step(
                client,
                id,
                format!("abort the pool's running operation, {state}"),
                &Action::Abort,
            )?;
            proposal.steps.push(Step { before: Some(pool.agent_pool.fingerprint()), ..step });
            proposal.handles_running = true;
            proposal.warnings.extend(pool.cluster.auto_upgrade.as_ref().map(|channels| {
                format!("The cluster upgrades itself ({channels}), so AKS may start this upgrade again.")
                    .into()
            }));
            proposal.end_state.push("An abort is not a rollback: upgraded nodes stay upgraded, and surge nodes stay until the pool is reconciled.".into());
            proposal.undo = Undo::By(format!("rolltop roll {}", id.name).into());
            Ok(proposal)
        }
        (_, Some((set, upgrade))) => add_cancel(client, set, upgrade, proposal),
        (PoolState::Unknown, _) => Ok(proposal
            .refused(GuardId::Unsupported, format!("{} is {state}, which rolltop does not know", id.name))),
        (PoolState::Busy, _) => Ok(proposal.nothing_to_do(format!(
            "{} is {state}, which is not a rollout; `az aks nodepool operation-abort {}` would stop that.",
            id.name,
            id.az_options()
        ))),
        _ => Ok(proposal.nothing_to_do(format!("No upgrade is running on {}.", id.name))),
    }
}

async fn plan_upgrade(
    client: &Client,
    pool: &PoolSnapshot,
    group: &Group,
    options: &RollOptions,
    newest: Result<String>,
    mut proposal: Proposal,
) -> PlanResult {
    let id = &pool.id;
    refuse_if_unsupported(pool, group, options, &mut proposal);
    if !proposal.violations.is_empty() {
        return Ok(proposal);
    }
    let is_newest =
        newest.as_ref().is_ok_and(|it| Some(it) == pool.agent_pool.properties.node_image_version.as_ref());
    if is_newest
        && pool.agent_pool.state() == PoolState::Idle
        && group.update_status != UpdateStatus::Outdated
    {
        return Ok(proposal.nothing_to_do(format!("{} already runs the newest node image.", id.name)));
    }
    if let Err(error) = &newest {
        let from = group.target.as_ref().map_or_else(|| "?".into(), |target| target.label.clone());
        proposal.transition = Some((from, "unknown (AKS's newest)".into()));
        proposal.warn(format!("AKS did not say which node image is its newest: {error}"));
    }
    let to = newest.as_deref().ok().map(node_image);
    let summary =
        format!("upgrade the nodes to {}", to.as_ref().map_or("the newest node image", |to| &to.reference));
    let mut step =
        write_step(client, id, summary, &Action::Upgrade { before: pool.agent_pool.fingerprint() })?;
    step.before = Some(pool.agent_pool.fingerprint());
    step.disrupts.push(pool_disruption(
        pool,
        group,
        if is_newest { Affected::OutdatedNodes } else { Affected::AllNodes },
    ));
    if let Some(to) = to {
        proposal.require(NEWEST_IMAGE_KEY, &to.reference);
        if !is_newest {
            step.target_changes.push(TargetChange {
                group: group.id.clone(),
                from: group.target.clone(),
                to,
            });
        }
    }
    if pool.cluster.cluster_state == ClusterState::Failed {
        proposal.warn(format!(
            "The cluster is Failed, so the pool counts as degraded even after this upgrade. `az aks update {}` reconciles the cluster.",
            cluster_options(id)
        ));
    }
    if pool.agent_pool.is_spot() {
        proposal.warn("AKS upgrades a Spot pool without surge nodes, and its pods are not drained.");
    }
    check_surge_quota(client, pool, group, &mut proposal).await;
    proposal.steps = vec![step, follow_step(id)];
    proposal.end_state.push("The Kubernetes version stays as it is.".into());
    proposal.undo = undo_upgrade(id);
    Ok(proposal)
}

/// Unlike a scale set's upgrade, a pool's fails if there is no quota for its surge.
async fn check_surge_quota(client: &Client, pool: &PoolSnapshot, group: &Group, proposal: &mut Proposal) {
    let (surge, unavailable) = pool.agent_pool.surge_and_unavailable();
    let nodes = group.desired.unwrap_or(0);
    // Surge nodes that an earlier upgrade left behind are in the quota's usage already.
    let left_over = group.counts.total.map_or(0, |total| total.saturating_sub(nodes));
    let vms = surge.min(nodes).saturating_sub(left_over);
    let (Some(size), 1..) = (pool.agent_pool.properties.vm_size.as_deref(), vms) else { return };
    let region =
        Region { subscription: pool.id.subscription.clone(), location: pool.cluster.location.to_string() };
    let surge = Surge { size, priority: VmPriority::Regular, vms };
    let checked = with_check_timeout(check_quota(client, &region, &surge)).await;
    let Some(shortfall) = note_if_unchecked(proposal, "the quota for the surge", checked) else { return };
    let message = format!(
        "{}: in {}, {shortfall}; raise the quota, or lower the surge with `{}`",
        pool.id.name,
        region.location,
        lower_surge_command(&pool.id, 1)
    );
    if unavailable > 0 {
        // AKS may be able to go on without the surge.
        proposal.warn(message);
    } else {
        proposal.refuse(GuardId::WillFail, message);
    }
}

fn refuse_if_unsupported(pool: &PoolSnapshot, group: &Group, options: &RollOptions, proposal: &mut Proposal) {
    let name = &pool.id.name;
    let (surge, unavailable) = pool.agent_pool.surge_and_unavailable();
    let size = group.desired.unwrap_or(u32::MAX);
    let at_once = surge.saturating_add(unavailable).min(size);
    if pool.cluster.cluster_state == ClusterState::Stopped {
        proposal.refuse(
            GuardId::Unsupported,
            format!(
                "the cluster of {name} is stopped; start it first with `az aks start {}`",
                cluster_options(&pool.id)
            ),
        );
    } else if pool.agent_pool.is_stopped() {
        proposal.refuse(GuardId::Unsupported, format!("{name} is stopped; start it first"));
    } else if options.upgrade == Some(UpgradeKind::Extensions) {
        let message = format!("{name}: AKS cannot upgrade only the extensions");
        proposal.refuse_with_hint(GuardId::Unsupported, message, Hint::Disable(Feature::Upgrade));
    } else if let Some(batch) = options.batch
        && batch.of(size) < at_once
    {
        let message = format!(
            "{name}: AKS upgrades {} at a time, which is more than a batch of {batch}; lower that first with `{}`",
            counted(at_once, "node"),
            lower_surge_command(&pool.id, batch.of(size))
        );
        proposal.refuse_with_hint(GuardId::Unsupported, message, Hint::Disable(Feature::Batch));
    }
}

fn undo_upgrade(pool: &ArmId) -> Undo {
    Undo::By(format!("az aks nodepool rollback {}, within seven days", pool.az_options()).into())
}

fn cluster_options(pool: &ArmId) -> String {
    pool.cluster().map(|cluster| cluster.az_options()).unwrap_or_default()
}

fn lower_surge_command(pool: &ArmId, surge: u32) -> String {
    format!("az aks nodepool update {} --max-surge {surge}", pool.az_options())
}

fn follow_step(id: &ArmId) -> Step {
    Step {
        timeout_kind: TimeoutKind::Rollout,
        ..wait_step(id, "follow the upgrade to its end", &Action::Follow)
    }
}

/// Which nodes an operation replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Affected {
    OutdatedNodes,
    AllNodes,
}

/// If the nodes were not read, all of them count as affected.
fn pool_disruption(pool: &PoolSnapshot, group: &Group, affected: Affected) -> Disruption {
    let total = match group.members.loaded() {
        Some(members) if affected == Affected::OutdatedNodes => {
            count(members.iter().filter(|member| member.update_status == UpdateStatus::Outdated))
        }
        _ => group.desired.or(group.counts.total).unwrap_or(1),
    };
    let (surge, unavailable) = pool.agent_pool.surge_and_unavailable();
    Disruption::Platform {
        group: group.id.clone(),
        total,
        serving: total,
        at_once: surge.saturating_add(unavailable).max(1),
        surge,
    }
}
