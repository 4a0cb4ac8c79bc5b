//! Builds a scale set's group: its instances, its rollout and its previous image.

use std::time::Duration;

use jiff::Timestamp;

use super::snapshot::{ModelMatch, SetSnapshot};
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::image::Image;
use crate::clouds::azure::scale_set::CAPABILITIES;
use crate::clouds::azure::scale_set::wire::{Mode, ScaleSet, Upgrade, UpgradeCode};
use crate::clouds::azure::vm::wire::{Traffic, Vm};
use crate::clouds::azure::wire::Provisioning;
use crate::fleet::{
    Activity, CloudName, EventLevel, Group, GroupEvent, GroupKind, Health, HealthSignal, History,
    LocalRolloutState, Member, ReadDepth, Rollout, RolloutState, Target, UpdateStatus, count, elapsed,
};
use crate::text::Text;

/// These identify rollouts that Azure does not record, and that cannot be cancelled.
pub const MANUAL_UPDATE_ID: &str = "manual-update";
const AUTOMATIC_UPDATE_ID: &str = "automatic-update";

/// How long the last batch of a stopped paced roll may keep running.
const MAX_LOCAL_BATCH_TIME: Duration = Duration::from_secs(1800);

/// A read that began before a paced roll ended can still show its last batch for this long.
const MAX_READ_TIME: Duration = Duration::from_secs(30);

/// An upgrade that begins this soon after an image change is attributed to that change.
const MAX_UPGRADE_START_DELAY: Duration = Duration::from_secs(60);

/// The group as far as the list of scale sets shows it, without instances.
pub fn listed_group(id: &ArmId, model: &ScaleSet) -> Group {
    let location = model.location.as_deref().unwrap_or("?");
    let mut group = Group::new(id.resource(), CloudName::Azure, GroupKind::ScaleSet, &CAPABILITIES, location);
    group.owner = model.owner();
    group.tags = model.tags.clone();
    group.target = model.image().as_ref().map(Image::target);
    group.saved_at = model.saved_at();
    group.desired = model.sku.as_ref().and_then(|sku| sku.capacity);
    group.health_signal =
        if model.has_health_source() { HealthSignal::Present } else { HealthSignal::Absent };
    group.depth =
        if model.state() == Provisioning::Succeeded { ReadDepth::Named } else { ReadDepth::LikelyActive };
    group
}

impl SetSnapshot {
    /// The group without its findings.
    pub fn to_group(&self, history: &dyn History) -> Group {
        let mut group = listed_group(&self.id, &self.model);
        group.desired = self.desired();
        group.activity = self.activity();
        group.impaired = self.vms.iter().any(|vm| vm.is_evicted(&self.model));
        if self.is_health_denied {
            group.health_signal = HealthSignal::Absent;
        }
        group.set_members(self.members());
        if let Some(target) = &mut group.target {
            target.pinned = self.pinned();
        }
        group.previous = self.previous(&group).map(Box::new);
        group.rollout = self.rollout(&group, history).map(Box::new);
        group.blocked_by = (self.model.state() == Provisioning::Creating).then(|| "its creation".into());
        group.label = match self.model.state() {
            Provisioning::Creating => Some("creating".into()),
            Provisioning::Deleting => Some("deleting".into()),
            Provisioning::Failed
                if group.rollout.as_ref().is_none_or(|r| r.state != RolloutState::Failed) =>
            {
                Some("last write failed".into())
            }
            _ => None,
        };
        group.events = self.latest.as_ref().map(events).unwrap_or_default();
        group.facts = self.facts();

        group
    }

    pub fn activity(&self) -> Activity {
        // Scale-in and repairs can delete instances after the model, with its capacity, was read.
        let is_shrinking =
            || self.is_below_capacity() && self.vms.iter().any(|vm| vm.state() == Provisioning::Deleting);
        match self.model.state() {
            Provisioning::Deleting => Activity::Deleting,
            _ if self.model.is_unrecognised() || self.vms.iter().any(Vm::is_unrecognised) => {
                Activity::Unknown
            }
            Provisioning::Creating | Provisioning::Updating => Activity::Busy,
            _ if is_shrinking() => Activity::Busy,
            _ => Activity::Idle,
        }
    }

    /// Whether an `Updating` instance is being upgraded. Without these signs it may only be restarting.
    fn is_changing(&self) -> bool {
        self.running().is_some()
            || self.model.state() == Provisioning::Updating
            || self.outdated().next().is_some()
    }

    pub fn members(&self) -> Vec<Member> {
        let changing = self.is_changing();
        let member = |vm: &Vm| {
            let (id, state) = (vm.member_id().unwrap_or("?"), vm.state());
            let evicted = || {
                vm.is_evicted(&self.model)
                    .then(|| "a Spot VM that is deallocated, as after an eviction".into())
            };
            Member {
                zone: vm.zones.iter().flatten().next().map(|zone| Text::new(zone)),
                version: vm.build().map(|build| Text::new(&build.label())),
                update_status: match self.update_status(vm) {
                    UpdateStatus::OnTarget if changing && state == Provisioning::Updating => {
                        UpdateStatus::Outdated
                    }
                    update_status => update_status,
                },
                health: match vm.health() {
                    // Draining is no fault, but nothing shows that the instance could serve.
                    Health::Healthy if vm.traffic == Some(Traffic::Drained) => Health::Unknown,
                    health => health,
                },
                action: match state {
                    Provisioning::Creating => Some("creating".into()),
                    Provisioning::Updating => Some("updating".into()),
                    Provisioning::Deleting => Some("deleting".into()),
                    _ => None,
                },
                protected: vm.is_protected(),
                drained: vm.traffic == Some(Traffic::Drained),
                error: vm.error().or_else(evicted).or_else(|| vm.probe_failure()),
                created_at: vm.properties.time_created,
                ..Member::new(
                    id,
                    vm.name.as_ref().map_or_else(|| format!("{}_{id}", self.id.name), String::clone),
                )
            }
        };
        self.vms.iter().map(member).collect()
    }

    pub fn update_status(&self, vm: &Vm) -> UpdateStatus {
        match self.compare(vm) {
            _ if self.runs_old_build(vm) => UpdateStatus::Outdated,
            ModelMatch::Current => UpdateStatus::OnTarget,
            // The instance counts as updated even if its tag was not renewed, so that a retry stops at it.
            ModelMatch::OldTag if vm.health() == Health::Unhealthy && self.was_updated_since_save(vm) => {
                UpdateStatus::OnTarget
            }
            ModelMatch::OldTag
                if self.local_rollout == Some(LocalRolloutState::Pacing) && !self.was_skipped(vm) =>
            {
                UpdateStatus::Unknown
            }
            ModelMatch::Outdated | ModelMatch::OldTag => UpdateStatus::Outdated,
            ModelMatch::SameImage | ModelMatch::Unknown => UpdateStatus::Unknown,
        }
    }

    /// The version that `latest` resolves to, if every instance runs the same one.
    fn pinned(&self) -> Option<Text> {
        let image = self.image.as_ref().filter(|image| image.follows_latest())?;
        let build = self
            .vms
            .first()?
            .build()
            .filter(|build| build.is_same_family(image) && !build.follows_latest())?;
        self.vms.iter().all(|vm| vm.build().as_ref() == Some(&build)).then(|| build.reference().into())
    }

    /// Whether the VM's disk has an image other than the model's.
    fn runs_other_image(&self, vm: &Vm) -> bool {
        vm.image().is_some_and(|image| Some(image) != self.image) || self.runs_old_build(vm)
    }

    fn previous(&self, group: &Group) -> Option<Target> {
        let outdated = self.vms.iter().zip(group.members()).filter(|(vm, member)| {
            member.update_status == UpdateStatus::Outdated && !vm.is_busy() && self.runs_other_image(vm)
        });
        let (vm, _) = outdated.max_by_key(|(vm, member)| {
            (member.health == Health::Healthy, member.is_serving(), vm.build().as_ref().map(Image::sort_key))
        })?;
        vm.build().as_ref().map(Image::target)
    }

    fn rollout(&self, group: &Group, history: &dyn History) -> Option<Rollout> {
        let Some(rollout) = self.running_rollout() else {
            return self.unrecorded_rollout(group, history).or(self.latest.as_ref().map(Upgrade::rollout));
        };
        let direction = || {
            if !self.upgrade_changes_image(history) {
                return None;
            }
            let target = group.target.as_ref()?;
            let back_to = history.get(&group.id).plans.rolled_back_to;
            let verb = if back_to.is_some_and(|to| to.is_same(target)) { "rolling back" } else { "rolling" };
            Some(format!("{verb} to {}", target.label).into())
        };
        Some(Rollout { message: rollout.message.clone().or_else(direction), ..rollout })
    }

    /// The running upgrade. Azure reports no time of last progress, so that comes from the instances.
    pub fn running_rollout(&self) -> Option<Rollout> {
        let rollout = self.running()?.rollout();
        let updated_at = self.last_update().filter(|at| Some(*at) >= rollout.started_at);
        let first_batch_began = if rollout.progress_counter == 0 { rollout.started_at } else { None };
        Some(Rollout {
            progressed_at: rollout.progressed_at.max(updated_at).max(first_batch_began),
            grace: rollout.grace.saturating_add(self.model.warm_up()),
            ..rollout
        })
    }

    /// Whether the running upgrade deploys or rolls back an image. Once every instance that differs is being
    /// updated, only rolltop's history shows that.
    pub fn upgrade_changes_image(&self, history: &dyn History) -> bool {
        if self.vms.iter().any(|vm| self.runs_other_image(vm)) {
            return true;
        }
        let (past, reference) = (history.get(&self.id.id()), self.image.as_ref().map(Image::reference));
        let is_new = past.target.zip(reference).is_some_and(|(seen, now)| !seen.eq_ignore_ascii_case(&now));
        let began = self.running().and_then(Upgrade::started_at);
        let times = past.changed_at.zip(began);
        is_new || times.is_some_and(|(changed, began)| elapsed(changed, began) <= MAX_UPGRADE_START_DELAY)
    }

    /// A rollout for instances that are being updated outside any rolling upgrade.
    fn unrecorded_rollout(&self, group: &Group, history: &dyn History) -> Option<Rollout> {
        let updating = self.updating().next().is_some() && self.is_changing();
        let is_local_batch = || {
            history.get(&group.id).plans.local_rollout.is_some_and(|own| match own.state {
                LocalRolloutState::Pacing => true,
                LocalRolloutState::Completed => elapsed(own.at, Timestamp::now()) < MAX_READ_TIME,
                _ => elapsed(own.at, Timestamp::now()) < MAX_LOCAL_BATCH_TIME,
            })
        };
        // The last batch of a stopped upgrade is not a new rollout.
        let was_stopped = self.latest.as_ref().is_some_and(|upgrade| {
            upgrade.code() != UpgradeCode::Completed
                && upgrade.properties.progress.is_some_and(|counts| counts.in_progress > 0)
        });
        let may_be_repair = self.model.repairs_in_place() && self.model.state() != Provisioning::Updating;
        let (id, message) = match self.model.mode() {
            _ if !updating || was_stopped || may_be_repair || group.owner.is_some() => return None,
            Mode::Automatic => {
                (AUTOMATIC_UPDATE_ID, "Automatic mode is updating the instances, in no fixed order")
            }
            Mode::Manual if !is_local_batch() => (MANUAL_UPDATE_ID, "another client is updating instances"),
            _ => return None,
        };
        let grace = self.model.warm_up();
        Some(Rollout {
            progress_counter: count_updated(group),
            progressed_at: self.recent_progress(grace),
            grace,
            message: Some(message.into()),
            can_be_cancelled: false,
            ..Rollout::new(id, RolloutState::Running)
        })
    }
}

/// Counts the instances that are up to date and idle. This is the progress where Azure reports none.
pub fn count_updated(group: &Group) -> u32 {
    let members = group.members().iter();
    count(members.filter(|member| member.update_status == UpdateStatus::OnTarget && member.action.is_none()))
}

fn events(upgrade: &Upgrade) -> Vec<GroupEvent> {
    let status = &upgrade.properties.running_status;
    let began = status.start_time.map(|at| GroupEvent {
        at,
        severity: EventLevel::Info,
        text: "rolling upgrade began".into(),
    });
    let cancelled = upgrade.cancelled_at().map(|at| GroupEvent {
        at,
        severity: EventLevel::Error,
        text: "rolling upgrade cancelled".into(),
    });
    began.into_iter().chain(cancelled).collect()
}
