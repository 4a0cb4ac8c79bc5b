//! Plans a roll that rolltop drives: one `manualupgrade` per batch, with the set in Manual mode.

use super::planner::RollPlanner;
use crate::clouds::PlanError;
use crate::clouds::azure::action::{PlanResult, wait_step, write_step};
use crate::clouds::azure::scale_set::action::change::{ModelPatch, Setting};
use crate::clouds::azure::scale_set::action::{Action, Batch};
use crate::clouds::azure::scale_set::model::snapshot::ModelMatch;
use crate::clouds::azure::scale_set::wire::Mode;
use crate::clouds::azure::vm::wire::{Traffic, Vm};
use crate::clouds::shared::batches;
use crate::clouds::shared::batches::MemberFilter;
use crate::fleet::{Group, Health, Member, NoHistory, UpdateStatus};
use crate::plan::{Disruption, DrivenBy, RollOptions, Step, TimeoutKind};
use crate::text::Text;

impl RollPlanner<'_> {
    pub fn paced(mut self, options: &RollOptions) -> PlanResult {
        let set = self.set;
        self.push_warm_up_wait();
        self.enter_manual_mode()?;
        if self.is_rollback() && set.updating().next().is_some() {
            self.proposal.steps.push(wait_step(
                &set.id,
                "wait for the instances in flight",
                &Action::AwaitIdle,
            ));
        }
        self.push_batches(options)?;
        self.proposal.driven_by = DrivenBy::Rolltop;
        self.finish(Mode::Manual)
    }

    /// Plans the writes that put the set in Manual mode with the new image, without updating any instance.
    pub fn enter_manual_mode(&mut self) -> Result<(), PlanError> {
        let (set, mode) = (self.set, self.set.model.mode());
        let to_manual = if mode == Mode::Manual { Vec::new() } else { vec![Setting::Mode(Mode::Manual)] };
        if mode == Mode::Automatic {
            // The mode is changed first. If the image were in the same write, Azure might apply it to all
            // instances at once.
            let change = |image, settings, mode| ModelPatch {
                image,
                settings,
                mode,
                after: set.start_id(),
                starts_rollout: false,
            };
            self.push_patch(change(None, self.with_os_upgrade_off(to_manual), mode), None)?;
            if self.repoints() {
                self.push_patch(change(Some(self.image_change()), Vec::new(), Mode::Manual), None)?;
            }
        } else if self.repoints() || mode == Mode::Rolling {
            // The mode and image are sent together, because in Rolling mode a write without the image could
            // restart a stopped upgrade.
            self.write_model(to_manual, None)?;
        }
        Ok(())
    }

    /// Updated instances that are still starting may yet show that the model is bad, so the roll waits for
    /// them.
    pub fn push_warm_up_wait(&mut self) {
        if self.repoints() || self.is_rollback() {
            return;
        }
        let set = self.set;
        let is_warming =
            |vm: &&Vm| vm.health() == Health::WarmingUp && set.compare(vm) != ModelMatch::Outdated;
        let members: Vec<_> =
            set.updatable().filter(is_warming).filter_map(Vm::member_id).map(Text::new).collect();
        if !members.is_empty() {
            let summary = format!("wait for {} to become healthy", instances(&members));
            let action = Action::AwaitHealthy(Batch { members, ..Batch::default() });
            self.proposal
                .steps
                .push(Step { timeout_kind: TimeoutKind::Batch, ..wait_step(&set.id, summary, &action) });
        }
    }

    /// Whether the plan changes the model to an image that this instance has already.
    fn keeps_image(&self, id: &str) -> bool {
        self.repoints() && self.set.vm(id).is_some_and(|vm| self.runs_target(vm))
    }

    /// The group as it will be once the model is written.
    fn projected_group(&self) -> Group {
        let set = self.set;
        let mut group = set.to_group(&NoHistory);
        let Some(members) = group.members.loaded_mut() else { return group };
        for (member, vm) in members.iter_mut().zip(&set.vms) {
            let is_on_target = if self.repoints() {
                // An update in place would not fix this instance, and a rollback must not wait for it.
                member.health == Health::Unhealthy && self.is_rollback() && self.runs_target(vm)
            } else {
                set.update_status(vm) == UpdateStatus::OnTarget
                    || set.is_current(vm) && !set.runs_old_build(vm)
            };
            member.update_status = if is_on_target { UpdateStatus::OnTarget } else { UpdateStatus::Outdated };
        }
        // Azure may or may not count instances that kept the good image as up to date again, so they come
        // last.
        members.sort_by_cached_key(|member| self.keeps_image(&member.id));
        group
    }

    fn push_batches(&mut self, options: &RollOptions) -> Result<(), PlanError> {
        let (set, group) = (self.set, self.projected_group());
        let existing = options.existing_canary(&set.to_group(&NoHistory), &self.proposal.steps).len();
        let retry = batches::Retry::of(self.intent);
        let split = batches::batches(&group, MemberFilter::Outdated, options, retry, existing);
        let left_unhealthy =
            group.members().iter().filter(|m| self.is_rollback() && m.is_unhealthy_on_target());
        let exempt_from_health_check: Vec<_> = left_unhealthy.map(|member| member.id.clone()).collect();
        for members in &split.batches {
            let batch = Batch {
                exempt_from_health_check: exempt_from_health_check.clone(),
                ..self.batch(members, options)
            };
            let may_be_current =
                !set.model.is_flexible() && batch.members.iter().all(|id| self.keeps_image(id));
            let summary = match instances(&batch.members) {
                named if batch.is_retry => format!("upgrade unhealthy {named} again"),
                named if may_be_current => format!("upgrade {named}, unless Azure counts them as current"),
                named => format!("upgrade {named}"),
            };
            let disrupts =
                vec![Disruption::Named { group: group.id.clone(), members: batch.members.clone() }];
            let step = write_step(self.client, &set.id, summary, &Action::Batch(batch))?;
            self.proposal.steps.push(Step { timeout_kind: TimeoutKind::Batch, disrupts, ..step });
        }
        self.proposal.notes.extend(split.skipped);
        self.note_updates_in_place(split.batches.iter().flatten().filter_map(|member| set.vm(&member.id)));
        Ok(())
    }

    fn batch(&self, members: &[&Member], options: &RollOptions) -> Batch {
        let in_place = |member: &&Member| {
            let vm = self.set.vm(&member.id).filter(|vm| options.include_current || self.runs_target(vm))?;
            Some((member.id.clone(), vm.provisioned_at()?))
        };
        let stopped = members.iter().filter(|member| self.set.vm(&member.id).is_some_and(Vm::is_stopped));
        let is_out_of_rotation =
            |vm: &Vm| matches!(vm.traffic, Some(Traffic::Down(_))) && vm.own_health() != Health::Unhealthy;
        // A retry exists to show whether the target works, so it excuses nothing.
        let out_of_rotation = members.iter().filter(|member| {
            !member.is_unhealthy_on_target() && self.set.vm(&member.id).is_some_and(is_out_of_rotation)
        });
        Batch {
            members: members.iter().map(|member| member.id.clone()).collect(),
            image: Some(self.to.clone()),
            include_current: options.include_current,
            provisioned: members.iter().filter_map(in_place).collect(),
            stopped: stopped.map(|member| member.id.clone()).collect(),
            is_retry: members.iter().all(|member| member.is_unhealthy_on_target()),
            out_of_rotation: out_of_rotation.map(|member| member.id.clone()).collect(),
            warm_up: self.set.model.warm_up(),
            ..Batch::default()
        }
    }
}

pub fn instances(ids: &[Text]) -> String {
    format!("instance{} {}", if ids.len() == 1 { "" } else { "s" }, Text::list(ids, 8))
}
