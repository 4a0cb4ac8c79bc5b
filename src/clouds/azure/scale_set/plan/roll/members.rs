//! Plans a roll of named instances. Each gets a new OS disk: from an upgrade if its image is outdated, and
//! otherwise from a reimage.

use super::paced::instances;
use super::planner::RollPlanner;
use crate::clouds::PlanError;
use crate::clouds::azure::action::{PlanResult, write_step};
use crate::clouds::azure::ids::ArmKind;
use crate::clouds::azure::scale_set::action::{Action, Batch};
use crate::clouds::azure::scale_set::wire::Mode;
use crate::clouds::azure::vm::wire::Vm;
use crate::clouds::shared::batches::{MemberFilter, Retry, batches};
use crate::fleet::{Feature, Health, NoHistory, count};
use crate::plan::{Disruption, DrivenBy, GuardId, Hint, RollOptions, Step, TimeoutKind, Undo};
use crate::text::{Text, counted, quoted};

impl RollPlanner<'_> {
    pub fn named_members(mut self, options: &RollOptions) -> PlanResult {
        if options.upgrade.is_some() {
            return self.unsupported(
                "an OS or extension upgrade takes every instance",
                Hint::Disable(Feature::Upgrade),
            );
        }
        let (set, name, mode) = (self.set, &self.set.id.name, self.set.model.mode());
        let named = || options.members.iter().filter_map(|id| set.vm(id));
        if let Some(why) = named().find_map(|vm| self.obstacle(vm)) {
            return Ok(self.proposal.refused(GuardId::Unsupported, format!("{name}: {why}")));
        }
        let needs_upgrade = named().any(|vm| !set.is_current(vm));
        if needs_upgrade {
            self.enter_manual_mode()?;
        }
        let group = set.to_group(&NoHistory);
        for members in batches(&group, MemberFilter::All, options, Retry::Never, 0).batches {
            let vms: Vec<_> = members.iter().filter_map(|member| set.vm(&member.id)).collect();
            self.push_replacement(&vms)?;
        }
        self.proposal.driven_by = DrivenBy::Rolltop;
        self.proposal.undo = Undo::Impossible("the OS disk is replaced; data disks are kept".into());
        match count(set.outdated().filter(|vm| !vm.is_in(&options.members))) {
            0 if needs_upgrade => return self.finish(Mode::Manual),
            others if needs_upgrade && mode != Mode::Manual => self.proposal.warn(format!(
                "{name} stays in Manual mode, because going back to {mode} would also upgrade the other {}. \
                 `rolltop roll {name}` or a rollback restores the mode.",
                counted(others, "outdated instance")
            )),
            _ => {}
        }
        Ok(self.proposal)
    }

    /// Why a new disk would not leave the instance healthy and up to date.
    fn obstacle(&self, vm: &Vm) -> Option<String> {
        let (set, id) = (&self.set.id.name, vm.member_id().unwrap_or("?"));
        if vm.deletion_failure().is_some() {
            Some(format!(
                "instance {id} is marked for deletion; `rolltop recover {set}` repeats the deletion"
            ))
        } else if vm.is_stopped() {
            let command = if self.set.model.is_flexible() {
                format!("az vm start {}", self.set.id.sibling(ArmKind::Vm, id).az_options())
            } else {
                format!("az vmss start {} --instance-ids {}", self.set.id.az_options(), quoted(id))
            };
            Some(format!("instance {id} is stopped; start it first with `{command}`"))
        } else if self.set.is_current(vm) && self.set.runs_old_build(vm) {
            Some(format!(
                "instance {id} runs an older version of `latest`, which a reimage keeps; `rolltop roll {set}` \
                 upgrades every such instance"
            ))
        } else {
            None
        }
    }

    fn push_replacement(&mut self, vms: &[&Vm]) -> Result<(), PlanError> {
        let set = self.set;
        let keeps_image = |vm: &&Vm| set.is_current(vm) || self.runs_target(vm) && !set.runs_old_build(vm);
        let (reimaged, upgraded): (Vec<&Vm>, Vec<&Vm>) = vms.iter().copied().partition(keeps_image);
        // A reimage uses the instance's own copy of the model, so an outdated one is updated first.
        let updated: Vec<&Vm> = reimaged.iter().copied().filter(|vm| !set.is_current(vm)).collect();

        if !upgraded.is_empty() {
            let batch = self.batch_of(&upgraded);
            let summary = format!("upgrade {} to {}", instances(&batch.members), self.to.label());
            self.push_disruptive(summary, batch.members.clone(), &Action::Batch(batch))?;
        }
        if !updated.is_empty() {
            let batch = Batch { precedes_reimage: true, ..self.batch_of(&updated) };
            let summary = format!("update {} to the model", instances(&batch.members));
            let step = write_step(self.client, &set.id, summary, &Action::Batch(batch))?;
            self.proposal.steps.push(Step { timeout_kind: TimeoutKind::Batch, ..step });
        }
        if !reimaged.is_empty() {
            let batch = self.batch_of(&reimaged);
            let (summary, members) =
                (format!("reimage {}", instances(&batch.members)), batch.members.clone());
            self.push_disruptive(
                summary,
                members,
                &Action::Reimage { batch, follows_update: !updated.is_empty() },
            )?;
        }
        Ok(())
    }

    fn push_disruptive(
        &mut self,
        summary: String,
        members: Vec<Text>,
        action: &Action,
    ) -> Result<(), PlanError> {
        let disrupts = vec![Disruption::Named { group: self.set.id.id(), members }];
        let step = write_step(self.client, &self.set.id, summary, action)?;
        self.proposal.steps.push(Step { timeout_kind: TimeoutKind::Batch, disrupts, ..step });
        Ok(())
    }

    fn batch_of(&self, vms: &[&Vm]) -> Batch {
        let id = |vm: &Vm| vm.member_id().map(Text::new);
        let keeping_image = vms.iter().filter(|vm| self.set.is_current(vm) || self.runs_target(vm));
        let others = self.set.vms.iter().filter(|vm| !vm.is_in(self.intent.members()));
        Batch {
            members: vms.iter().filter_map(|vm| id(vm)).collect(),
            image: Some(self.to.clone()),
            provisioned: keeping_image.filter_map(|vm| Some((id(vm)?, vm.provisioned_at()?))).collect(),
            exempt_from_health_check: others
                .filter(|vm| matches!(vm.health(), Health::Unhealthy | Health::WarmingUp))
                .filter_map(id)
                .collect(),
            warm_up: self.set.model.warm_up(),
            ..Batch::default()
        }
    }
}
