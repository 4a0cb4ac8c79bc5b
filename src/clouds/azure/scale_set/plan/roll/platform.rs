//! Plans a roll that Azure drives: a rolling upgrade, an OS or extension upgrade, or Automatic mode.

use super::planner::RollPlanner;
use crate::clouds::azure::action::{PlanResult, write_step};
use crate::clouds::azure::scale_set::action::change::Setting;
use crate::clouds::azure::scale_set::action::{Action, RolloutGoal};
use crate::clouds::azure::scale_set::model::snapshot::SetSnapshot;
use crate::clouds::azure::scale_set::wire::{Mode, RollingPolicy};
use crate::clouds::azure::vm::wire::Vm;
use crate::clouds::azure::wire::Provisioning;
use crate::fleet::{Feature, Health, count};
use crate::plan::{BatchSize, Disruption, GuardId, Hint, RollOptions, Step, Upgrade as UpgradeKind};

/// The smallest batch percentage that Azure accepts.
const MIN_BATCH_PERCENT: u32 = 5;

impl RollPlanner<'_> {
    pub fn rolling(mut self, options: &RollOptions) -> PlanResult {
        let set = self.set;
        let (mut policy, total) = (set.model.rolling_policy().clone(), count(set.vms.iter()));
        let mut settings = Vec::new();
        if let Some(batch) = options.batch.filter(|batch| batch.of(total) != policy.batch_size(total)) {
            let percent = match batch {
                BatchSize::Percent(percent) => percent.get().into(),
                BatchSize::Count(_) => (batch.of(total) * 100).div_ceil(total.max(1)),
            };
            policy.max_batch_instance_percent = Some(percent.clamp(MIN_BATCH_PERCENT, 100));
            if policy.batch_size(total) > batch.of(total) {
                return self.unsupported(&format!("Azure's batches are whole percentages from {MIN_BATCH_PERCENT}%, and none is as small as {batch}"), Hint::Enable(Feature::Paced));
            }
            settings.push(Setting::BatchPercent(policy.batch_percent()));
        }
        // During a rollback, updating instances count as down, because they are getting the bad image.
        let is_down = |vm: &&Vm| {
            vm.own_health() == Health::Unhealthy || self.is_rollback() && vm.state() == Provisioning::Updating
        };
        let (down, limit) = (count(set.vms.iter().filter(is_down)), policy.unhealthy_limit());
        if down * 100 > total * limit && self.is_rollback() {
            settings.extend([
                Setting::UnhealthyLimit((down * 100).div_ceil(total)),
                Setting::UnhealthyFirst(true),
            ]);
        } else if down * 100 > total * limit {
            let warning = format!(
                "{down} of {total} instances are unhealthy, over the {limit}% at which Azure refuses to upgrade. A paced roll updates them first."
            );
            self.proposal.warn(warning);
        }
        settings.retain(|setting| !setting.is_applied_to(&set.model));
        let disruption = self.platform_disruption(Some(&policy));
        self.account_for_surge(&policy, &disruption);
        if policy.max_surge != Some(true) && !self.is_rollback() {
            self.note_updates_in_place(self.to_update());
        }
        self.push_warm_up_wait();
        self.write_model(settings, Some(disruption))?;
        self.follow(&Action::FollowUpgrade { after: set.start_id(), goal: self.goal() });
        self.finish(Mode::Rolling)
    }

    pub fn automatic(mut self, options: &RollOptions) -> PlanResult {
        if !self.allows_batch(options, count(self.to_update())) {
            return self.unsupported(
                "Automatic mode updates every instance at once, so only a paced roll can use batches",
                Hint::Enable(Feature::Paced),
            );
        }
        let disruption = self.platform_disruption(None);
        self.write_model(Vec::new(), Some(disruption))?;
        self.proposal.warn("In Automatic mode Azure may take every instance down at once, and nothing can cancel that. A paced roll is safer.");
        self.follow(&Action::FollowInstances { goal: self.goal() });
        self.finish(Mode::Automatic)
    }

    pub fn start_upgrade(mut self, kind: UpgradeKind, options: &RollOptions) -> PlanResult {
        let set = self.set;
        if kind == UpgradeKind::Os && !self.to.follows_latest() {
            return self.unsupported(
                "an OS upgrade needs the image version `latest`; repoint it to a newer version instead",
                Hint::Disable(Feature::Upgrade),
            );
        }
        let policy = &set.model.upgrade_policy_for(kind);
        let conflict = if options.canary.is_some() {
            Some(Feature::Canary)
        } else if options.paced {
            Some(Feature::Paced)
        } else if options.include_current {
            Some(Feature::IncludeCurrent)
        } else if !self.allows_batch(options, policy.batch_size(count(set.vms.iter()))) {
            Some(Feature::Batch)
        } else {
            None
        };
        if let Some(option) = conflict {
            let why = format!(
                "this needs Azure's own upgrade, which updates only outdated instances, {}% at a time; to control the batches, pin a version with `rolltop repoint`",
                policy.batch_percent()
            );
            return self.unsupported(&why, Hint::Disable(option));
        }
        let summary = format!(
            "start Azure's rolling upgrade of the {}",
            if kind == UpgradeKind::Os { "OS image" } else { "extensions" }
        );
        let disruption = disruption(set, set.updatable(), Some(policy));
        self.account_for_surge(policy, &disruption);
        if kind == UpgradeKind::Os && set.model.disables_os_rollback() {
            let warning = "disableAutomaticRollback is set, so Azure does not restore the old OS disk of an instance that stays unhealthy.";
            self.proposal.warn(warning);
        }
        let disrupts = vec![disruption];
        self.proposal.steps.push(Step {
            disrupts,
            ..write_step(
                self.client,
                &set.id,
                summary,
                &Action::StartUpgrade { kind, after: set.start_id() },
            )?
        });
        // This upgrade updates every instance, so none is excused.
        let goal = RolloutGoal { exempt_from_health_check: Vec::new(), ..self.goal() };
        self.follow(&Action::FollowUpgrade { after: set.start_id(), goal });
        Ok(self.proposal)
    }

    /// Azure upgrades a batch in place if there is no quota for its surge, so the plan counts the whole batch
    /// as down. That is only the worst case, so it gets a warning where the capacity guard would refuse.
    fn account_for_surge(&mut self, policy: &RollingPolicy, disruption: &Disruption) {
        if policy.max_surge != Some(true) {
            return;
        }
        let Disruption::Platform { serving, at_once, .. } = *disruption else { return };
        let Some(group) = self.proposal.groups.first() else { return };
        let (down, min_healthy) = (at_once.min(serving), self.client.config.min_healthy);
        let left = count(group.members().iter().filter(|member| member.is_serving())).saturating_sub(down);
        if down > 0 && left < min_healthy.of_rounded_up(group.desired.unwrap_or(0)) {
            let warning = format!(
                "Without spare quota for the surge, Azure upgrades in place: a batch then takes {down} down and leaves {left} serving, below min_healthy {min_healthy}. Check the quota, or use a smaller batch."
            );
            self.proposal.warn(warning);
        } else if down > 0 {
            let note = "Azure creates each replacement first. Instances go down only if it has no spare quota for that.";
            self.proposal.note(note);
        }
        self.proposal.waived.push(GuardId::Capacity);
    }

    fn platform_disruption(&self, policy: Option<&RollingPolicy>) -> Disruption {
        // A Flexible instance is outdated after any model change, even a change back to its own image.
        let updates_all = !self.repoints() || policy.is_none() || self.set.model.is_flexible();
        let gets_new_disk = |vm: &&Vm| updates_all || !self.runs_target(vm);
        match disruption(self.set, self.to_update().filter(gets_new_disk), policy) {
            // Even if none gets a new disk, Azure may restart them.
            none if none.total() == 0 => disruption(self.set, self.to_update(), policy),
            some => some,
        }
    }
}

/// Without a policy, all instances are updated at once.
fn disruption<'a>(
    set: &SetSnapshot,
    vms: impl Iterator<Item = &'a Vm>,
    policy: Option<&RollingPolicy>,
) -> Disruption {
    let health: Vec<_> = vms.map(Vm::health).collect();
    let total = count(health.iter());
    let serving = count(health.iter().filter(|health| matches!(health, Health::Healthy | Health::Unknown)));
    let at_once = policy.map_or(total, |policy| policy.batch_size(count(set.vms.iter())));
    // Azure never guarantees a surge.
    Disruption::Platform { group: set.id.id(), total, serving, at_once, surge: 0 }
}
