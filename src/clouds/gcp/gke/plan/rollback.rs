//! Plans rolling back a node pool's unfinished upgrade.

use super::cancel::cancel_upgrade;
use super::step::{UPGRADE_KEY, pool_step, upgrade_command, warn_of_auto_upgrade};
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::gke::action::PoolTask;
use crate::clouds::gcp::gke::model::{PREVIOUS, PoolRecord, rollback_target, rolled_back_upgrade};
use crate::clouds::gcp::gke::read::PoolSnapshot;
use crate::clouds::gcp::gke::wire::{BlueGreenPhase, Operation, OperationStatus};
use crate::fleet::{Feature, Health, RolloutState, Target, UpdateStatus, count, format_duration};
use crate::plan::{
    Disruption, GuardId, Hint, RollOptions, Step, TargetChange, TargetSpec, TimeoutKind, Undo,
};

pub fn plan_rollback(
    builder: &mut PlanBuilder<'_>,
    pool: &PoolSnapshot,
    options: &RollOptions,
) -> Result<(), PlanError> {
    let record = &pool.record;
    if let Some((undone, rollback)) = earlier_rollback(builder, record) {
        return continue_rollback(builder, pool, undone, rollback);
    }
    let to = builder.change.to.as_ref().map_or(PREVIOUS, |to| to.reference());
    let is_named = matches!(builder.change.to, Some(TargetSpec::Named(_))) && to != PREVIOUS;
    let upgrade = match record.upgrades().next_back() {
        Some(last)
            if last.state() != RolloutState::Completed && !record.is_deleting_blue_pool() && !is_named =>
        {
            last
        }
        _ => {
            let command = upgrade_command(&record.id, if to == PREVIOUS { "VERSION" } else { to });
            let why = format!(
                "GKE can roll back only an unfinished upgrade, and only to the previous version; to choose a version, run {command}"
            );
            builder.proposal.refuse(GuardId::Unsupported, why);
            return Ok(());
        }
    };
    if record.pool.blue_green_settings().is_some_and(|settings| settings.autoscaled_rollout_policy.is_some())
    {
        let why = format!(
            "GKE cannot roll back the autoscaled blue-green upgrade of {}; to resume it or to downgrade, run {} with the new or the old version",
            pool.group.name,
            upgrade_command(&record.id, "VERSION")
        );
        builder.proposal.refuse(GuardId::Unsupported, why);
        return Ok(());
    }
    warn_of_auto_upgrade(builder, pool);
    if upgrade.is_active() && record.unfinished_before_last().is_some() {
        builder.proposal.warn(format!(
            "{} came after an upgrade that did not finish, so it may itself be someone's rollback.",
            upgrade.name
        ));
    }
    stop_upgrade(builder, pool, upgrade)?;
    start_rollback(builder, pool, upgrade, to, options)
}

/// Returns an upgrade and its rollback, if the last operation is known to be one. GKE lists a rollback like
/// any other upgrade, and rolling that back would go forward again.
fn earlier_rollback<'r>(
    builder: &PlanBuilder<'_>,
    record: &'r PoolRecord,
) -> Option<(&'r Operation, &'r Operation)> {
    let (upgrade, last) = (record.unfinished_before_last()?, record.upgrades().next_back()?);
    let undone = builder.history.plans.rolled_back_to.as_deref().and_then(rolled_back_upgrade);
    let is_rollback =
        undone == Some(upgrade.name.as_str()) || record.pool.phase() == Some(BlueGreenPhase::RollbackStarted);
    is_rollback.then_some((upgrade, last))
}

/// Handles a rollback that has already been started, without starting another.
fn continue_rollback(
    builder: &mut PlanBuilder<'_>,
    pool: &PoolSnapshot,
    upgrade: &Operation,
    rollback: &Operation,
) -> Result<(), PlanError> {
    let group = &pool.group;
    match rollback.state() {
        RolloutState::Running => {
            let step = pool_step(
                builder,
                pool,
                upgrade,
                PoolTask::AwaitRollback,
                "wait for the rollback that is running",
            )?;
            builder.proposal.steps.push(step);
        }
        RolloutState::Completed => {
            builder.proposal.note(format!("{} has already been rolled back.", group.name))
        }
        state => {
            let bad = &builder.history.plans.rolled_back_from;
            let is_earlier = |target: &&Target| !bad.is_empty() && !bad.iter().any(|bad| bad.is_same(target));
            let version = group.target.as_ref().filter(is_earlier).map_or("VERSION", |it| &it.reference);
            let why = format!(
                "the rollback of {} did not finish ({state}), and rolling that back could go forward again; to finish it, run {}",
                group.name,
                upgrade_command(&pool.record.id, version)
            );
            builder.proposal.refuse(GuardId::Unsupported, why);
        }
    }
    Ok(())
}

/// GKE accepts a rollback only once the upgrade has stopped.
fn stop_upgrade(
    builder: &mut PlanBuilder<'_>,
    pool: &PoolSnapshot,
    upgrade: &Operation,
) -> Result<(), PlanError> {
    if upgrade.can_be_cancelled() {
        cancel_upgrade(builder, pool)?;
    }
    if upgrade.status != Some(OperationStatus::Done) {
        let summary = format!(
            "wait until the upgrade has stopped; a drain may take {}",
            format_duration(pool.record.drain_timeout())
        );
        let step = pool_step(builder, pool, upgrade, PoolTask::AwaitStop, summary)?;
        builder.proposal.steps.push(Step { timeout_kind: TimeoutKind::Batch, ..step });
    }
    Ok(())
}

fn start_rollback(
    builder: &mut PlanBuilder<'_>,
    pool: &PoolSnapshot,
    upgrade: &Operation,
    to: &str,
    options: &RollOptions,
) -> Result<(), PlanError> {
    let (record, group) = (&pool.record, &pool.group);
    builder.proposal.require(UPGRADE_KEY, &upgrade.name);
    let summary = if options.ignore_pdb {
        let why = format!(
            "forcing the rollback of {} evicts pods that their disruption budgets protect",
            group.name
        );
        builder.proposal.refuse(GuardId::DisruptionBudget, why);
        "roll the upgrade back, ignoring disruption budgets".to_owned()
    } else {
        format!(
            "roll the upgrade back, respecting disruption budgets for up to {} a node",
            format_duration(record.drain_timeout())
        )
    };
    let disruption = rollback_disruption(builder, pool, options);
    let target_change = TargetChange {
        group: group.id.clone(),
        from: group.target.clone(),
        to: rollback_target(to, upgrade),
    };
    let start =
        pool_step(builder, pool, upgrade, PoolTask::RollBack { respect_pdb: !options.ignore_pdb }, summary)?;
    let wait = pool_step(builder, pool, upgrade, PoolTask::AwaitRollback, "wait for the rollback")?;
    builder
        .proposal
        .steps
        .extend([Step { disrupts: vec![disruption], target_changes: vec![target_change], ..start }, wait]);
    builder.add_drift("version");
    if to == PREVIOUS
        && let Some(from) = &group.target
    {
        builder.proposal.transition = Some((from.label.clone(), "the version before this upgrade".into()));
        let began =
            upgrade.start_time.map(|at| format!(", which began at {}", at.strftime("%Y-%m-%d %H:%M UTC")));
        builder.proposal.note(format!(
            "GKE does not name that version. Nodes return to what they ran before {}{}.",
            upgrade.name,
            began.unwrap_or_default()
        ));
    }
    let version = group.target.as_ref().map_or("VERSION", |target| &target.reference);
    builder.proposal.undo = Undo::By(upgrade_command(&record.id, version).into());
    Ok(())
}

/// A rollback replaces the nodes that were upgraded, at the pace of the pool's upgrade settings.
fn rollback_disruption(
    builder: &mut PlanBuilder<'_>,
    pool: &PoolSnapshot,
    options: &RollOptions,
) -> Disruption {
    let nodes = pool.group.members().iter();
    let upgraded =
        nodes.filter(|node| node.update_status != UpdateStatus::Outdated && node.health != Health::Leaving);
    let unreached = pool.record.unreached_nodes(&pool.group);
    let total = count(upgraded.clone()).saturating_sub(unreached).max(1);
    let serving = count(upgraded.filter(|node| node.is_serving())).min(total);
    let (surge, at_once) = if pool.record.pool.blue_green_settings().is_some() {
        // The blue nodes still exist, and take the pods back before the green nodes are removed.
        (total, total)
    } else {
        let settings = pool.record.pool.upgrade_settings.clone().unwrap_or_default();
        let surge = settings.max_surge.unwrap_or(0);
        (surge, surge.saturating_add(settings.max_unavailable.unwrap_or(0)).max(1))
    };
    check_batch_size(builder, pool, options, at_once);
    Disruption::Platform { group: pool.group.id.clone(), total, serving, at_once, surge }
}

/// GKE replaces `at_once` nodes at a time, which already satisfies any requested batch of that size or more.
fn check_batch_size(builder: &mut PlanBuilder<'_>, pool: &PoolSnapshot, options: &RollOptions, at_once: u32) {
    let (name, size) = (&pool.group.name, pool.group.desired.unwrap_or(at_once));
    if options.batch.is_some_and(|batch| batch.of(size) < at_once.min(size)) {
        let why = format!(
            "GKE rolls {name} back {at_once} nodes at a time; for smaller batches, change the pool's upgrade settings"
        );
        builder.proposal.refuse_with_hint(GuardId::Unsupported, why, Hint::Disable(Feature::Batch));
    }
}
