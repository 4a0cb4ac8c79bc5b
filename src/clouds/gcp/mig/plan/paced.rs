//! Plans a roll in which rolltop updates the VMs one batch at a time.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;

use jiff::Timestamp;

use super::patch::{patch_step, without_rolling};
use super::policy::{batch_within, owners_limits};
use super::projected::ProjectedGroup;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::{PlanBuilder, wait_step};
use crate::clouds::gcp::mig::action::{Batch, BatchKind, BatchVm, MigAction, RollTarget};
use crate::clouds::gcp::mig::model::{Mig, Vm, describe_versions};
use crate::clouds::gcp::mig::read::group_operations;
use crate::clouds::gcp::wire::UpdateAction;
use crate::clouds::shared::batches::{self, MemberFilter, Retry};
use crate::fleet::{Group, Health, UpdateStatus, count};
use crate::plan::{BatchSize, Disruption, DrivenBy, RollOptions, Step, TimeoutKind};
use crate::text::Text;

/// Updating standby VMs costs no capacity, so their batches are limited only by the size of a request.
const MAX_STANDBY_BATCH: usize = 500;

/// A VM and the update status that it will have once the new versions are saved.
type PlannedVm<'a> = (&'a Vm, UpdateStatus);

pub async fn plan_paced(
    builder: &mut PlanBuilder<'_>,
    projected: &ProjectedGroup<'_>,
    group: &Group,
    filter: MemberFilter,
    options: &RollOptions,
) -> Result<(), PlanError> {
    let (mig, id) = (projected.mig, projected.mig.id.id());
    builder.proposal.driven_by = DrivenBy::Rolltop;
    if projected.new_versions.is_some() || mig.is_updating() {
        let summary = format!(
            "point {} at {}, with the updater off",
            group.name,
            describe_versions(projected.versions())
        );
        let step = patch_step(builder, mig, without_rolling(projected.new_versions.clone()), summary)?;
        builder.proposal.steps.push(step);
    }
    let mut already_unhealthy = projected.unhealthy_up_to_date();
    if !already_unhealthy.is_empty() && filter == MemberFilter::Outdated {
        builder
            .proposal
            .warn(format!("Already up to date but unhealthy: {}.", Text::list(&already_unhealthy, 5)));
    }
    await_warm_up(builder, projected, &already_unhealthy);
    let policy = mig.policy();
    let max_action = policy.most_disruptive_allowed_action.clone().unwrap_or(UpdateAction::Replace);
    let min_action = match &policy.minimal_action {
        Some(min_action) if !options.include_current => min_action.clone(),
        _ => UpdateAction::Replace,
    };
    let limit = owners_limits(builder, mig).map(|limits| limits.unavailable);
    let size = NonZeroU32::new(batch_within(builder, mig, options, "maxUnavailable", limit));
    let options = &RollOptions { batch: size.map(BatchSize::Count), ..options.clone() };
    let updates_since = last_update_time(builder, mig).await;
    let is_outdated = |(vm, status): &&PlannedVm| *status == UpdateStatus::Outdated && vm.is_wanted();
    let mut outdated_after = count(projected.vms.iter().filter(is_outdated));
    for (number, (kind, vms)) in (1..).zip(split_batches(builder, projected, group, filter, options)) {
        let names: HashSet<_> = vms.iter().map(|(vm, _)| &vm.name).collect();
        already_unhealthy.retain(|name| !names.contains(name));
        outdated_after -= count(vms.iter().filter(is_outdated));
        let selected = |(vm, status): &PlannedVm| BatchVm {
            path: vm.path(),
            release: vm.release.clone(),
            id: if *status == UpdateStatus::Outdated { None } else { vm.id.clone() },
        };
        let batch = Batch {
            group: mig.id.clone(),
            versions: projected.versions().to_vec(),
            vms: vms.iter().map(selected).collect(),
            // A less disruptive action would do nothing to a VM that is already up to date.
            min_action: if kind == BatchKind::Retry { max_action.clone() } else { min_action.clone() },
            max_action: max_action.clone(),
            already_unhealthy: already_unhealthy.clone(),
            size: mig.size,
            outdated_after,
            kind,
            number,
            updates_since,
        };
        let paths = || vms.iter().map(|(vm, _)| vm.path());
        let request = batch.request(paths())?;
        let verb = match kind {
            BatchKind::Running => "update",
            BatchKind::Retry => "retry the unhealthy",
            BatchKind::Standby => "update the standby",
        };
        let summary = format!("{verb} {}", Text::list(vms.iter().map(|(vm, _)| &vm.name), 4));
        let disruption = Disruption::Named { group: id.clone(), members: paths().map(Text::from).collect() };
        let step = builder.write_step(&id, summary, MigAction::UpdateBatch(batch), &request);
        builder.proposal.steps.push(Step {
            timeout_kind: TimeoutKind::Batch,
            disrupts: vec![disruption],
            ..step
        });
    }
    Ok(())
}

/// Splits the VMs into batches. Standby VMs go last, because they prove nothing about the template and would
/// delay a rollback. A canary takes them only if the group has no other VM.
fn split_batches<'p>(
    builder: &PlanBuilder<'_>,
    projected: &ProjectedGroup<'p>,
    group: &Group,
    filter: MemberFilter,
    options: &RollOptions,
) -> Vec<(BatchKind, Vec<PlannedVm<'p>>)> {
    let (mut standby, running): (Vec<PlannedVm>, Vec<PlannedVm>) =
        projected.vms.iter().partition(|(vm, _)| vm.is_standby());
    standby.retain(|(_, status)| filter == MemberFilter::All || *status != UpdateStatus::OnTarget);
    if let Some(canary) = options.canary {
        standby.truncate(if running.is_empty() { canary.of(count(standby.iter())) as usize } else { 0 });
    }
    let mut after_save = group.clone();
    after_save.set_members(running.iter().map(|(vm, status)| vm.member(*status)).collect());
    let by_name: HashMap<_, _> = running.iter().map(|due| (due.0.name.as_str(), *due)).collect();
    let retry = Retry::of(&builder.request.intent);
    let existing = options.existing_canary(group, &builder.proposal.steps).len();
    let split = batches::batches(&after_save, filter, options, retry, existing);
    let batches = split.batches.into_iter().map(|members| {
        let is_retry = members.iter().all(|member| member.is_unhealthy_on_target());
        let vms = members.iter().filter_map(|member| by_name.get(member.name.as_str()).copied());
        (if is_retry { BatchKind::Retry } else { BatchKind::Running }, vms.collect())
    });
    batches.chain(standby.chunks(MAX_STANDBY_BATCH).map(|vms| (BatchKind::Standby, vms.to_vec()))).collect()
}

/// After a cancelled roll, waits for its first new VM to become healthy before taking another VM down.
fn await_warm_up(builder: &mut PlanBuilder<'_>, projected: &ProjectedGroup, already_unhealthy: &[String]) {
    let mig = projected.mig;
    let new = || projected.on_target().filter(|vm| vm.release.as_ref() == mig.newest());
    let is_unproven = new().any(|vm| vm.health() == Health::WarmingUp) && !new().any(|vm| vm.is_ready(mig));
    if is_unproven && !builder.is_rollback() {
        let (group, versions) = (mig.id.clone(), projected.versions().to_vec());
        let wait = MigAction::AwaitWarmUp(RollTarget {
            group,
            versions,
            already_unhealthy: already_unhealthy.to_vec(),
        });
        let step = wait_step(&mig.id.id(), "wait for the VMs that are starting", wait);
        builder.proposal.steps.push(Step { timeout_kind: TimeoutKind::Batch, ..step });
    }
}

/// When VMs were last updated by name. Autoscaling, repairs and zone rebalancing can also reduce the number
/// of outdated VMs, so on such a group only the operations reveal another operator's updates.
async fn last_update_time(builder: &PlanBuilder<'_>, mig: &Mig) -> Option<Timestamp> {
    if !mig.is_autoscaled && !mig.updates_on_repair && mig.zones == 1 {
        return None;
    }
    let operations = group_operations(builder.client, mig).await?;
    let last = operations
        .iter()
        .rfind(|operation| operation.updates_vms())
        .and_then(|operation| operation.insert_time);
    Some(last.unwrap_or(Timestamp::UNIX_EPOCH))
}
