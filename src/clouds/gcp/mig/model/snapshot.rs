//! A group together with its VMs, and its conversion to a [`Group`].

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::group::Mig;
use super::load_balancer::ServiceHealth;
use super::settings::Release;
use super::vm::Vm;
use crate::clouds::gcp::mig::wire::{InstanceError, VmAction};
use crate::clouds::gcp::template::model::is_copy_name;
use crate::clouds::gcp::wire::Operation;
use crate::fleet::{
    Activity, EventLevel, Group, GroupEvent, GroupHistory, Health, Member, UpdateStatus, count,
};
use crate::text::Text;

const MAX_EVENTS: usize = 20;
/// Only the beta API shows a group's `minReadySec`, so a VM that is waiting for it is allowed the maximum.
const MAX_MIN_READY: Duration = Duration::from_secs(3600);

/// A group, its VMs and its recent history, as of one read.
pub struct MigSnapshot {
    pub mig: Mig,
    pub vms: Vec<Vm>,
    /// The status of each VM in `vms`. A VM is up to date if the group's template is an exact copy of its
    /// own.
    pub update_statuses: Vec<UpdateStatus>,
    /// The operations on the group, oldest first. This is empty if they were not requested.
    pub operations: Vec<Operation>,
    /// The operations were requested, but could not be read.
    pub operations_unreadable: bool,
    /// The group's recent errors. This is empty if they were not requested.
    pub errors: Arc<[InstanceError]>,
    /// The backend services that send traffic to the group. This is empty if they were not requested.
    pub services: Vec<ServiceHealth>,
}

impl MigSnapshot {
    /// The VMs with this status, excluding those that are being removed.
    pub fn vms_with(&self, update_status: UpdateStatus) -> impl Iterator<Item = &Vm> {
        let vms = self.vms.iter().zip(&self.update_statuses);
        vms.filter(move |(vm, status)| **status == update_status && !vm.is_leaving()).map(|(vm, _)| vm)
    }

    /// The VMs on the version that the group is updating to.
    pub fn on_newest(&self) -> impl Iterator<Item = &Vm> {
        self.vms.iter().filter(|vm| !vm.is_leaving() && vm.release.as_ref() == self.mig.newest())
    }

    /// How many VMs are up to date and ready. A VM's version is only an intent until the VM is ready.
    pub fn done(&self) -> u32 {
        count(self.vms_with(UpdateStatus::OnTarget).filter(|vm| vm.is_ready(&self.mig))).min(self.mig.size)
    }

    /// Whether Compute's updater would replace any VM if it were turned on. It treats an exact copy as a
    /// different template.
    pub fn has_differing_vm(&self) -> bool {
        let mig = &self.mig;
        let is_listed = |vm: &Vm| vm.release.as_ref().is_some_and(|actual| mig.has_version(actual));
        mig.is_reached == Some(false)
            || mig.has_pending_config
            || self.vms.iter().any(|vm| vm.is_wanted() && !is_listed(vm))
    }

    /// The most common version among the outdated VMs, preferring versions whose VMs are ready.
    pub fn previous(&self) -> Option<&Release> {
        let mut counts: Vec<(&Release, (u32, u32))> = Vec::new();
        for vm in self.vms_with(UpdateStatus::Outdated) {
            let Some(release) = &vm.release else { continue };
            let serving = u32::from(vm.is_ready(&self.mig));
            match counts.iter_mut().find(|(known, _)| *known == release) {
                Some((_, (ready, all))) => (*ready, *all) = (*ready + serving, *all + 1),
                None => counts.push((release, (serving, 1))),
            }
        }
        counts.into_iter().max_by_key(|(_, counts)| *counts).map(|(release, _)| release)
    }

    /// The last write of the group's versions or policy.
    pub fn last_save(&self) -> Option<&Operation> {
        self.operations.iter().rfind(|operation| operation.saves_settings())
    }

    /// The last update of VMs by name.
    pub fn last_update(&self) -> Option<&Operation> {
        self.operations.iter().rfind(|operation| operation.updates_vms())
    }

    /// The VMs that are healthy only between two repairs of an autohealing loop.
    pub fn flapping(&self) -> impl Iterator<Item = &Vm> {
        self.in_repair_loop().filter(|vm| vm.is_idle())
    }

    /// The same, with the VMs that are being repaired now.
    fn in_repair_loop(&self) -> impl Iterator<Item = &Vm> {
        let last_write =
            self.operations.iter().rfind(|operation| operation.saves_settings() || operation.updates_vms());
        let since = last_write.and_then(|operation| operation.insert_time);
        self.vms.iter().filter(move |vm| !self.operations_unreadable && vm.is_flapping(since))
    }

    pub fn is_updating_standby(&self) -> bool {
        self.vms.iter().any(|vm| vm.is_standby() && !vm.is_idle())
    }

    /// A number that increases as VMs are updated, including standby VMs.
    pub fn progress_counter(&self) -> u32 {
        self.done()
            + count(self.vms_with(UpdateStatus::OnTarget).filter(|vm| vm.is_standby() && vm.is_idle()))
    }

    /// How long a healthy update may show no progress.
    pub fn grace(&self) -> Duration {
        let shutdown = self.vms.iter().map(|vm| vm.shutdown_time).max().unwrap_or_default();
        let standby = if self.is_updating_standby() { self.mig.standby_delay } else { Duration::ZERO };
        let awaits_min_ready = self.vms.iter().any(|vm| vm.has_passed_verification(&self.mig));
        let min_ready = if awaits_min_ready { MAX_MIN_READY } else { Duration::ZERO };
        [shutdown, standby, min_ready].into_iter().fold(self.mig.initial_delay(), Duration::saturating_add)
    }

    pub fn is_at_size(&self) -> bool {
        count(self.vms.iter().filter(|vm| vm.is_wanted())) >= self.mig.size
    }

    fn activity(&self) -> Activity {
        let any = |test: fn(&Vm) -> bool| self.vms.iter().any(test);
        match self.mig.activity {
            _ if self.operations.iter().any(|it| it.verb() == "delete" && !it.is_done()) => {
                Activity::Deleting
            }
            Activity::Unknown => Activity::Unknown,
            _ if any(Vm::is_unrecognised) => Activity::Unknown,
            _ if any(|vm| !vm.is_idle() && !vm.is_leaving()) => Activity::Busy,
            // After a scale-in the group is unstable until the last VM is gone, but it is already at its
            // target size.
            _ if any(Vm::is_leaving) && self.is_at_size() => Activity::Idle,
            _ if any(Vm::is_leaving) => Activity::Busy,
            activity => activity,
        }
    }

    /// A VM whose template was copied exactly is shown as running the copy.
    fn member(&self, vm: &Vm, update_status: UpdateStatus) -> Member {
        let member = vm.member(update_status);
        let is_copied =
            update_status == UpdateStatus::OnTarget && vm.is_wanted() && self.mig.versions().len() > 1;
        let Some(release) = &vm.release else { return member };
        if !is_copied || self.mig.has_version(release) {
            return member;
        }
        let mut saved = self.mig.versions().iter().map(|version| &version.release);
        match saved.find(|saved| saved.name == release.name && is_copy_name(&saved.template)) {
            Some(copy) => Member { version: Some(Text::new(&copy.template.name)), ..member },
            None => member,
        }
    }

    /// The group with its VMs and rollout, but without findings.
    pub fn to_group(&self, history: &GroupHistory) -> Group {
        let mut group = self.mig.to_summary();
        let looping: HashSet<_> = self.in_repair_loop().map(|vm| &vm.name).collect();
        let member = |(vm, status): (&Vm, &UpdateStatus)| Member {
            in_repair_loop: looping.contains(&vm.name),
            ..self.member(vm, *status)
        };
        group.set_members(self.vms.iter().zip(&self.update_statuses).map(member).collect());
        let any = |update_status| self.vms_with(update_status).next().is_some();
        let is_outdated = any(UpdateStatus::Outdated)
            || self.mig.has_pending_config
            || self.mig.is_reached == Some(false) && any(UpdateStatus::Unknown);
        group.update_status = if is_outdated {
            UpdateStatus::Outdated
        } else if any(UpdateStatus::Unknown) {
            UpdateStatus::Unknown
        } else {
            UpdateStatus::OnTarget
        };
        group.activity = self.activity();
        group.impaired |= self.flapping().next().is_some();
        // Standby VMs are included in the counts, where they would hide missing running VMs.
        group.impaired |= group.activity == Activity::Idle && self.mig.standby > 0 && !self.is_at_size();
        let exists = |vm: &&Vm| vm.health() != Health::WarmingUp && vm.action != VmAction::Creating;
        if group.counts.on_target.is_some() {
            group.counts.on_target = Some(count(self.vms_with(UpdateStatus::OnTarget).filter(exists)));
        }
        group.previous = group.previous.or_else(|| self.previous().map(Release::target).map(Box::new));
        group.rollout = self.rollout(history).map(Box::new);
        group.saved_at = self.last_save().and_then(|save| save.insert_time);
        group.facts = self.mig.facts();
        group.facts.extend(self.standby_fact());
        group.facts.extend(self.services.iter().map(|service| ("backend service", service.describe())));
        group.events = self.events();
        group
    }

    fn standby_fact(&self) -> Option<(&'static str, Text)> {
        let standby = || self.vms.iter().filter(|vm| vm.is_standby());
        let behind =
            standby().filter(|vm| vm.release.as_ref().is_some_and(|actual| !self.mig.has_version(actual)));
        let fact = match (count(standby()), count(behind)) {
            (0, _) => return None,
            (all, 0) => format!("{all} stopped or suspended"),
            (all, behind) => format!("{all} stopped or suspended, {behind} of them on another version"),
        };
        Some(("standby", fact.into()))
    }

    fn events(&self) -> Vec<GroupEvent> {
        let event = |at, severity, text: String| Some(GroupEvent { at, severity, text: text.into() });
        let operations = self.operations.iter().filter_map(|operation| {
            let what =
                format!("{} by {}", operation.verb(), operation.user.as_deref().unwrap_or("the platform"));
            match (operation.failure(), operation.warnings.iter().flatten().next()) {
                (Some(failure), _) => {
                    event(operation.insert_time?, EventLevel::Error, format!("{what} failed: {failure}"))
                }
                (None, Some(warning)) => {
                    event(operation.insert_time?, EventLevel::Info, format!("{what}; {warning}"))
                }
                (None, None) => event(operation.insert_time?, EventLevel::Info, what),
            }
        });
        let errors = (self.errors.iter())
            .filter_map(|past| event(past.timestamp?, EventLevel::Error, past.error.as_ref()?.to_string()));
        let repairs = self.vms.iter().filter_map(|vm| {
            let last = vm.repairs.as_ref()?.iter().max()?;
            event(*last, EventLevel::Error, format!("autohealing recreated {}", vm.name))
        });
        let mut events: Vec<_> = operations.chain(errors).chain(repairs).collect();
        events.sort_by_key(|event| event.at);
        events.split_off(events.len().saturating_sub(MAX_EVENTS))
    }
}
