//! Chooses how a set's instances are updated, and plans the steps that all kinds of roll share.

use crate::clouds::PlanError;
use crate::clouds::azure::action::{PlanResult, wait_step};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::image::Image;
use crate::clouds::azure::scale_set::action::change::{ImageChange, ModelPatch, Setting, preserved_fields};
use crate::clouds::azure::scale_set::action::{Action, RolloutGoal};
use crate::clouds::azure::scale_set::model::snapshot::SetSnapshot;
use crate::clouds::azure::scale_set::plan::cancel::cancel_step;
use crate::clouds::azure::scale_set::plan::patch_step;
use crate::clouds::azure::scale_set::plan::restore::{describe, restore_step, turns_os_upgrade_on};
use crate::clouds::azure::scale_set::wire::Mode;
use crate::clouds::azure::vm::wire::Vm;
use crate::fleet::{Feature, Health, count};
use crate::plan::{
    Disruption, GuardId, Hint, Intent, Proposal, RollOptions, Step, TargetChange, TemporaryChange,
    TimeoutKind, Upgrade as UpgradeKind,
};
use crate::text::{Text, counted};

/// Builds the proposal for updating a scale set from one image to another, which may be the same.
pub struct RollPlanner<'a> {
    pub client: &'a Client,
    pub set: &'a SetSnapshot,
    pub from: &'a Image,
    pub to: &'a Image,
    pub intent: &'a Intent,
    /// The settings that earlier plans changed and have not restored.
    pub earlier_changes: &'a [TemporaryChange],
    /// The operator asked for `latest`, which resolves to a version that no instance runs.
    pub has_newer_build: bool,
    pub proposal: Proposal,
}

impl<'a> RollPlanner<'a> {
    pub fn plan(mut self) -> PlanResult {
        let set = self.set;
        let Some(options) = self.intent.roll_options() else {
            self.write_model(Vec::new(), None)?;
            if set.updatable().next().is_none() {
                return self.finish(set.model.mode());
            }
            self.proposal.end_state.push(
                format!(
                    "The instances stay as they are until `rolltop roll {}`. New instances will use {}.",
                    set.id.name,
                    self.to.label()
                )
                .into(),
            );
            if set.model.has_automatic_os_upgrade() {
                self.leave_os_upgrade_off();
            }
            return Ok(self.proposal);
        };
        if !options.members.is_empty() {
            return self.named_members(options);
        }
        if options.upgrade.is_some() && self.repoints() {
            return self.unsupported(
                "an OS or extension upgrade cannot also change the image",
                Hint::Disable(Feature::Upgrade),
            );
        }
        if self.is_rollback() && self.cancel_or_follow_running(options)? {
            return self.finish(set.model.mode());
        }
        // Instances that follow `latest` match the model whichever version they run.
        let only_builds_differ = self.to_update().next().is_none()
            && !self.repoints()
            && !options.include_current
            && (self.has_newer_build || set.updatable().any(|vm| set.runs_old_build(vm)));
        match (options.upgrade.or(only_builds_differ.then_some(UpgradeKind::Os)), set.model.mode()) {
            (Some(kind), _) => self.start_upgrade(kind, options),
            (_, mode)
                if self.to_update().next().is_none() && !options.include_current && !self.repoints() =>
            {
                self.proposal.notes.extend(protected_note(set));
                self.proposal.note(format!(
                    "No instance of {} needs updating to {}.",
                    set.id.name,
                    self.to.label()
                ));
                self.finish(mode)
            }
            _ if self.is_paced(options) => self.paced(options),
            _ if options.include_current && !self.repoints() => self.unsupported(
                "only a paced roll can include up-to-date instances",
                Hint::Enable(Feature::Paced),
            ),
            (_, Mode::Rolling) => self.rolling(options),
            _ if self.repoints() => self.automatic(options),
            _ => self.unsupported(
                "in Automatic mode only a paced roll can be started",
                Hint::Enable(Feature::Paced),
            ),
        }
    }

    pub fn repoints(&self) -> bool {
        self.from != self.to
    }

    /// Azure's own upgrade cannot stop at a canary. The set stays in Manual mode for the rest too, because leaving it
    /// would upgrade every outdated instance at Azure's pace.
    fn is_paced(&self, options: &RollOptions) -> bool {
        options.paced
            || options.canary.is_some()
            || options.after_canary
            || self.set.model.mode() == Mode::Manual
    }

    pub fn is_rollback(&self) -> bool {
        matches!(self.intent, Intent::Rollback(_))
    }

    pub fn unsupported(mut self, why: &str, hint: Hint) -> PlanResult {
        self.proposal.refuse_with_hint(GuardId::Unsupported, format!("{}: {why}", self.set.id.name), hint);
        Ok(self.proposal)
    }

    /// Whether the VM already has the target image, even if the rest of its model is outdated.
    pub fn runs_target(&self, vm: &Vm) -> bool {
        vm.image().as_ref() == Some(self.to) || vm.build().as_ref() == Some(self.to)
    }

    pub fn to_update(&self) -> impl Iterator<Item = &'a Vm> + use<'a> {
        let (set, repoints) = (self.set, self.repoints());
        set.updatable().filter(move |vm| repoints || !set.is_current(vm))
    }

    /// Plans a cancel of the running upgrade. If that upgrade is this same rollback, it is followed instead,
    /// and this returns `true`.
    fn cancel_or_follow_running(&mut self, options: &RollOptions) -> Result<bool, PlanError> {
        let set = self.set;
        self.proposal.handles_running = true;
        let Some(upgrade) = set.running() else { return Ok(false) };
        let matches_request = !self.repoints()
            && !options.paced
            && !options.include_current
            && options.upgrade.is_none()
            && self.allows_batch(options, upgrade.properties.policy.batch_size(count(set.vms.iter())));
        if matches_request {
            self.follow(&Action::FollowUpgrade { after: None, goal: self.goal() });
        } else {
            self.proposal.steps.push(cancel_step(self.client, &set.id, upgrade)?);
        }
        Ok(matches_request)
    }

    /// Whether the requested batch size, which is an upper limit, allows this many instances at once.
    pub fn allows_batch(&self, options: &RollOptions, at_once: u32) -> bool {
        options.batch.is_none_or(|batch| batch.of(count(self.set.vms.iter())) >= at_once)
    }

    /// An update that keeps the image creates no new disk, so cloud-init does not run again.
    pub fn note_updates_in_place<'v>(&mut self, updated: impl Iterator<Item = &'v Vm>) {
        let in_place = count(updated.filter(|vm| self.runs_target(vm) && !self.set.runs_old_build(vm)));
        if in_place == 0 {
            return;
        }
        let text = format!(
            "The image of {} does not change, so Azure updates in place and keeps the disks. New custom data runs only after `az vmss reimage`.",
            counted(in_place, "instance")
        );
        if self.is_rollback() {
            self.proposal.note(text);
        } else {
            self.proposal.warn(text);
        }
    }

    pub fn goal(&self) -> RolloutGoal {
        let stays = |vm: &Vm| {
            if self.repoints() { self.runs_target(vm) } else { self.set.is_current(vm) }
        };
        let is_excused = |vm: &&Vm| vm.is_stopped() || vm.health() == Health::Unhealthy && stays(vm);
        let exempt_from_health_check =
            self.set.updatable().filter(is_excused).filter_map(Vm::member_id).map(Text::new).collect();
        RolloutGoal {
            image: Some(self.to.clone()),
            exempt_from_health_check,
            warm_up: self.set.model.warm_up(),
        }
    }

    pub fn follow(&mut self, action: &Action) {
        self.proposal.notes.extend(protected_note(self.set));
        self.proposal.steps.push(Step {
            timeout_kind: TimeoutKind::Rollout,
            ..wait_step(&self.set.id, "follow the upgrade to its end", action)
        });
    }

    /// Azure refuses a model that its instances do not all match while automatic OS upgrade is on.
    pub fn with_os_upgrade_off(&self, mut settings: Vec<Setting>) -> Vec<Setting> {
        if self.set.model.has_automatic_os_upgrade() {
            settings.push(Setting::AutomaticOsUpgrade(false));
        }
        settings
    }

    pub fn image_change(&self) -> ImageChange {
        let then_paced = self.intent.roll_options().is_some_and(|options| self.is_paced(options));
        ImageChange {
            from: self.from.clone(),
            to: self.to.clone(),
            preserved: preserved_fields(&self.set.model),
            then_paced,
        }
    }

    pub fn write_model(
        &mut self,
        settings: Vec<Setting>,
        disruption: Option<Disruption>,
    ) -> Result<(), PlanError> {
        let change = ModelPatch {
            image: (self.repoints() || disruption.is_some() || self.is_rollback())
                .then(|| self.image_change()),
            settings: self.with_os_upgrade_off(settings),
            mode: self.set.model.mode(),
            after: self.set.start_id(),
            starts_rollout: disruption.is_some(),
        };
        self.push_patch(change, disruption)
    }

    pub fn push_patch(
        &mut self,
        change: ModelPatch,
        disruption: Option<Disruption>,
    ) -> Result<(), PlanError> {
        let (set, repoints) = (self.set, change.image.is_some() && self.repoints());
        let mut parts = Vec::new();
        match (repoints, change.starts_rollout) {
            (true, true) => {
                parts.push(format!("change the image to {}, which starts the upgrade", self.to.label()))
            }
            (true, false) => parts.push(format!("change the image to {}", self.to.label())),
            (false, true) => parts.push("resend the model, which restarts the upgrade".to_owned()),
            (false, false) => {}
        }
        if !change.settings.is_empty() {
            parts.push(format!("temporarily set {}", describe(&change.settings)));
        }
        let mut step = patch_step(self.client, set, parts.join("; "), &change)?;
        step.before = Some(format!("image {}, mode {}", self.from.reference(), change.mode).into());
        step.temporary_changes = change
            .settings
            .iter()
            .map(|setting| set.temporary_change(*setting, self.earlier_changes))
            .collect();
        step.disrupts.extend(disruption);
        if repoints {
            let from = self.proposal.groups.first().and_then(|group| group.target.clone());
            step.target_changes.push(TargetChange { group: set.id.id(), from, to: self.to.target() });
        }
        self.proposal.steps.push(step);
        Ok(())
    }

    fn leave_os_upgrade_off(&mut self) {
        if self.to.follows_latest() {
            self.proposal.warn("Automatic OS upgrade stays off until the instances are rolled, and the roll turns it on again.");
        } else {
            self.proposal.warn(format!("Automatic OS upgrade stays off, which ends OS patching: it needs the version `latest`, and {} is pinned.", self.to.label()));
        }
        self.proposal.drift.push("automatic_os_upgrade_policy.enable_automatic_os_upgrade".into());
    }

    /// Restores the settings that this plan and earlier ones changed. The set is in `mode` at that point.
    pub fn finish(mut self, mode: Mode) -> PlanResult {
        let mut pending_restores: Vec<_> =
            self.proposal.steps.iter().flat_map(|step| step.temporary_changes.clone()).collect();
        let earlier_changes: Vec<_> = self
            .earlier_changes
            .iter()
            .filter(|old| !pending_restores.iter().any(|new| new.is_same_setting(old)))
            .cloned()
            .collect();
        pending_restores.extend(earlier_changes);
        if !self.to.follows_latest() && pending_restores.iter().any(turns_os_upgrade_on) {
            pending_restores.retain(|temporary| !turns_os_upgrade_on(temporary));
            self.leave_os_upgrade_off();
        }
        if let Some((step, _)) = restore_step(self.client, self.set, pending_restores, mode)? {
            self.proposal.steps.push(step);
        }
        Ok(self.proposal)
    }
}

/// Names the protected instances that Azure's upgrade will skip.
fn protected_note(set: &SetSnapshot) -> Option<Text> {
    let names: Vec<_> = set
        .vms
        .iter()
        .filter(|vm| vm.is_protected())
        .filter_map(|vm| vm.name.as_deref().or(vm.member_id()))
        .collect();
    (!names.is_empty()).then(|| {
        format!("Skips {}: {}.", counted(names.len(), "protected instance"), Text::list(&names, 10)).into()
    })
}
