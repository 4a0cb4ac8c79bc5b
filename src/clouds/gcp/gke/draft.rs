//! What rolltop can do to a node pool: cancel its upgrade, and roll that back.

use super::PoolId;
use super::read::Pool;
use super::row::{PREVIOUS, describe};
use super::steps::{PoolAction, Task};
use super::wire::{BlueGreenPhase, Operation, Status};
use crate::clouds::PlanError;
use crate::clouds::gcp::draft::Drafter;
use crate::clouds::gcp::steps::Action;
use crate::fleet::{Health, RolloutState, Standing, Target, Text, count};
use crate::plan::{
    Destination, Disruption, GuardId, Intent, Retarget, RollOptions, Span, Step, StepKind, Undo,
};

fn upgrade_command(id: &PoolId, version: &str) -> String {
    format!(
        "`gcloud container clusters upgrade {} --node-pool {} --cluster-version {version} --location {} --project {}`",
        id.cluster, id.name, id.location, id.project
    )
}

impl Drafter<'_> {
    pub(in crate::clouds::gcp) async fn for_pool(&mut self, id: &PoolId) -> Result<(), PlanError> {
        let pool = if self.order.intent == Intent::Cancel {
            // A cancel relies on the operation alone, and must not wait for the nodes to be listed.
            let record = self.gcp.pool_record(id).await?;
            Pool { group: record.outline(), record }
        } else {
            self.gcp.pool(id).await?
        };
        self.draft.subjects.push(id.resource());
        self.draft.groups.push(pool.group.clone());
        self.draft.handles_running = true;
        match &self.order.intent {
            Intent::Cancel => self.cancel_upgrade(&pool)?,
            Intent::Rollback(options) => self.roll_pool_back(&pool, options)?,
            Intent::Restore => self.note(format!("{} has nothing to put back.", id.name)),
            intent => {
                let version = self.aim.to.as_ref().map(Destination::reference).or(pool
                    .group
                    .target
                    .as_ref()
                    .map(|t| &t.reference));
                let command = upgrade_command(id, version.map_or("VERSION", Text::as_str));
                let why = format!(
                    "rolltop does not {} a GKE node pool; to upgrade its nodes, run {command}",
                    intent.verb()
                );
                self.refuse(GuardId::Unsupported, why);
            }
        }
        Ok(())
    }

    fn pool_step(
        &self,
        pool: &Pool,
        upgrade: &Operation,
        task: Task,
        summary: String,
    ) -> Result<Step, PlanError> {
        let action = PoolAction { pool: pool.record.id.clone(), upgrade: upgrade.name.clone(), task };
        let request = action.request()?;
        let (id, action) = (&pool.group.id, Action::Pool(action));
        Ok(match task {
            Task::Cancel | Task::RollBack { .. } => self.write(id, summary, &action, &request),
            Task::AwaitStop | Task::AwaitRollback => {
                Step { span: Span::Rollout, ..Step::new(StepKind::Wait, id, summary, &action) }
            }
        })
    }

    fn cancel_upgrade(&mut self, pool: &Pool) -> Result<(), PlanError> {
        let Some(upgrade) = pool.record.upgrade().filter(|upgrade| upgrade.can_be_cancelled()) else {
            let other = pool
                .record
                .active()
                .map(|operation| format!(" The cluster is busy with {}.", describe(operation)));
            self.note(format!(
                "No upgrade of {} is left to cancel.{}",
                pool.group.name,
                other.unwrap_or_default()
            ));
            return Ok(());
        };
        self.draft.rely_on("upgrade", &upgrade.name);
        let step = self.pool_step(pool, upgrade, Task::Cancel, format!("cancel {}", describe(upgrade)))?;
        self.draft.steps.push(step);
        if self.order.intent == Intent::Cancel {
            self.warn(
                "Cancel is not rollback: upgraded nodes stay as they are, and the node in hand is finished.",
            );
            self.draft.leaves.push(
                format!(
                    "{} has nodes of two versions, until it is upgraded again or rolled back.",
                    pool.group.name
                )
                .into(),
            );
            let version = pool.group.target.as_ref().map_or("VERSION", |target| &target.reference);
            self.draft.undo = Undo::By(upgrade_command(&pool.record.id, version).into());
        }
        Ok(())
    }

    /// GKE chooses the nodes, and takes `at_once` at a time.
    fn check_pace(&mut self, pool: &Pool, options: &RollOptions, at_once: u32) {
        let (name, size) = (&pool.group.name, pool.group.desired.unwrap_or(at_once));
        let flags = [("--paced", options.paced), ("--include-current", options.include_current)];
        if let Some((flag, _)) = flags.iter().find(|(_, is_set)| *is_set) {
            let why = format!("{flag} does not apply to {name}: GKE chooses the nodes and the pace");
            self.refuse(GuardId::Unsupported, why);
        }
        let pace = format!("GKE rolls {name} back {at_once} at a time, by the pool's upgrade settings");
        match options.batch {
            Some(batch) if batch.of(size) < at_once.min(size) => {
                self.refuse(GuardId::Unsupported, format!("{pace}; lower those, or drop --batch"));
            }
            Some(_) => self.warn(format!("{pace} and not by --batch.")),
            None => {}
        }
    }

    fn roll_pool_back(&mut self, pool: &Pool, options: &RollOptions) -> Result<(), PlanError> {
        let (record, group) = (&pool.record, &pool.group);
        let to = self.aim.to.as_ref().map_or(PREVIOUS, |to| to.reference());
        let mut upgrades = record.upgrades().rev();
        let (last, before) = (upgrades.next(), upgrades.next());
        // A rollback is an upgrade like any other in GKE's list, and rolling that back would go forward again.
        let follows_setback =
            before.filter(|before| matches!(before.state(), RolloutState::Stopped | RolloutState::Failed));
        let is_undone = |upgrade: &&Operation| {
            let undone = self.memory.rolled_back_to.as_ref().and_then(|to| to.variant.as_deref());
            undone == Some(upgrade.name.as_str())
                || record.pool.phase() == Some(BlueGreenPhase::RollbackStarted)
        };
        match (last.map(Operation::state), follows_setback.filter(is_undone)) {
            (Some(RolloutState::Running), Some(upgrade)) => {
                let step = self.pool_step(
                    pool,
                    upgrade,
                    Task::AwaitRollback,
                    "wait for the rollback that is running".into(),
                )?;
                self.draft.steps.push(step);
                return Ok(());
            }
            (Some(RolloutState::Completed), Some(_)) => {
                self.note(format!("{} has been rolled back already.", group.name));
                return Ok(());
            }
            (Some(state), Some(_)) => {
                let left = &self.memory.rolled_back_from;
                let is_earlier =
                    |target: &&Target| !left.is_empty() && !left.iter().any(|bad| bad.is_same(target));
                let version = group.target.as_ref().filter(is_earlier).map_or("VERSION", |it| &it.reference);
                let why = format!(
                    "the rollback of {} did not finish ({state}), and rolling that back could go forward again; to finish it, run {}",
                    group.name,
                    upgrade_command(&record.id, version)
                );
                self.refuse(GuardId::Unsupported, why);
                return Ok(());
            }
            _ => {}
        }
        let is_too_late = record.pool.phase() == Some(BlueGreenPhase::DeletingBluePool);
        let is_named = matches!(self.aim.to, Some(Destination::Named(_))) && to != PREVIOUS;
        let Some(upgrade) =
            last.filter(|last| last.state() != RolloutState::Completed && !is_too_late && !is_named)
        else {
            let command = upgrade_command(&record.id, if to == PREVIOUS { "VERSION" } else { to });
            let why = format!(
                "GKE rolls back only an unfinished upgrade, to where it began (--to previous); to choose a version, run {command}"
            );
            self.refuse(GuardId::Unsupported, why);
            return Ok(());
        };
        if upgrade.is_active() && follows_setback.is_some() {
            self.warn(format!(
                "{} came after an upgrade that did not finish, so it may itself be someone's rollback.",
                upgrade.name
            ));
        }
        if upgrade.can_be_cancelled() {
            self.cancel_upgrade(pool)?;
        }
        if upgrade.status != Some(Status::Done) {
            let step =
                self.pool_step(pool, upgrade, Task::AwaitStop, "wait until the upgrade has stopped".into())?;
            self.draft.steps.push(Step { span: Span::Batch, ..step });
        }
        self.draft.rely_on("upgrade", &upgrade.name);
        let respect_pdb = !options.ignore_pdb;
        if options.ignore_pdb {
            let why = format!(
                "forcing the rollback of {} evicts pods that their disruption budgets protect",
                group.name
            );
            self.refuse(GuardId::DisruptionBudget, why);
        }
        let upgraded = || {
            group
                .members()
                .iter()
                .filter(|node| node.standing == Standing::OnTarget && node.health != Health::Leaving)
        };
        let settings = record.pool.upgrade_settings.clone().unwrap_or_default();
        let surge = settings.max_surge.unwrap_or(0);
        let at_once = surge.saturating_add(settings.max_unavailable.unwrap_or(0)).max(1);
        self.check_pace(pool, options, at_once);
        let disruption = Disruption::Platform {
            group: group.id.clone(),
            total: count(upgraded()).max(1),
            serving: count(upgraded().filter(|node| node.is_serving())),
            at_once,
            surge,
        };
        // The journal then knows which upgrade was undone, and a later retry is not taken for a rollback.
        let to = Target { variant: Some((&upgrade.name).into()), ..Target::new(to, to) };
        let retarget = Retarget { group: group.id.clone(), from: group.target.clone(), to };
        let budgets = if respect_pdb { "respecting" } else { "ignoring" };
        let start = self.pool_step(
            pool,
            upgrade,
            Task::RollBack { respect_pdb },
            format!("roll the upgrade back, {budgets} disruption budgets"),
        )?;
        let follow = self.pool_step(pool, upgrade, Task::AwaitRollback, "wait for the rollback".into())?;
        self.draft
            .steps
            .extend([Step { disrupts: vec![disruption], retargets: vec![retarget], ..start }, follow]);
        self.draft.drift.push("version".into());
        let version = group.target.as_ref().map_or("VERSION", |target| &target.reference);
        self.draft.undo = Undo::By(upgrade_command(&record.id, version).into());
        Ok(())
    }
}
