//! A group with its VMs, and what that comes to in rolltop's terms.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::client::Gcp;
use super::ids::{GroupId, TemplateId};
use super::manager::Manager;
use super::settings::{Release, UpdateType, describe};
use super::vm::{Vm, standings};
use super::wire::{Activity, Operation, PastError, UPDATE_VERB};
use super::{findings, templates};
use crate::clouds::partial::not_gone;
use crate::fleet::{
    Event, Group, Health, Recollection, Rollout, RolloutState, Severity, Standing, Text, count, elapsed,
};
use crate::http::Result;

/// How long after a change VMs that boot in an autoscaled group are put down to that change.
const TAIL: Duration = Duration::from_secs(1800);
const EVENTS_SHOWN: usize = 20;

pub struct Snapshot {
    pub manager: Manager,
    pub vms: Vec<Vm>,
    /// For each VM. One made from a template of which the target is an exact copy is on target.
    pub standings: Vec<Standing>,
    /// The writes to the group, oldest first, as far as they were read.
    pub changes: Vec<Operation>,
    /// They were asked for, and could not be read.
    pub are_changes_hidden: bool,
    pub errors: Arc<[PastError]>,
}

/// How much is read beyond the group and its VMs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extras {
    None,
    /// What it takes to judge a group that is not at rest.
    Needed,
    All,
}

impl Gcp {
    pub(super) async fn snapshot(&self, id: &GroupId, extras: Extras) -> Result<Snapshot> {
        self.snapshot_of(self.api.group(id).await?, extras).await
    }

    pub(super) async fn snapshot_of(&self, manager: Manager, extras: Extras) -> Result<Snapshot> {
        let instances = self.api.instances(&manager.id).await.map_err(not_gone)?;
        let mut vms: Vec<_> = instances.into_iter().map(|instance| Vm::new(instance, &manager)).collect();
        let is_busy = manager.is_updating() || vms.iter().any(|vm| !vm.is_idle());
        let is_creating = vms.iter().any(|vm| vm.activity == Activity::Creating && vm.id.is_none());
        let wants = |is_needed| extras == Extras::All || extras == Extras::Needed && is_needed;
        let (changes, errors, (), originals) = tokio::join!(
            async {
                if wants(is_busy) { self.story.changes(&self.api, &manager).await } else { Some(Vec::new()) }
            },
            async {
                if wants(is_creating) {
                    self.story.errors(&self.api, &manager.id).await
                } else {
                    Arc::default()
                }
            },
            async {
                if wants(manager.has_health_check() && manager.repairs) {
                    self.story.note_repairs(&self.api, &manager, &mut vms).await;
                }
            },
            self.originals(&manager),
        );
        findings::blame_unmade(&mut vms, &errors, &manager);
        let fits = |made: &Release, wanted: &Release| {
            let is_original = originals.get(&wanted.template).is_some_and(|all| all.contains(&made.template));
            made.name == wanted.name && (made.template == wanted.template || is_original)
        };
        let mut standings = standings(&vms, manager.versions(), manager.size, fits);
        if manager.is_reached == Some(true) {
            // The cloud knows best how it rounds a canary's share, and whether parked VMs count.
            let is_listed =
                |made: &Release| manager.versions().iter().any(|version| version.release == *made);
            for (standing, vm) in standings.iter_mut().zip(&vms) {
                if vm.health() == Health::Stopped || vm.release.as_ref().map_or(!vm.is_leaving(), is_listed) {
                    *standing = Standing::OnTarget;
                }
            }
        }
        let are_changes_hidden = changes.is_none();
        Ok(Snapshot {
            manager,
            vms,
            standings,
            changes: changes.unwrap_or_default(),
            are_changes_hidden,
            errors,
        })
    }

    /// For each of the group's templates that is a stand-in, the templates that it copies.
    async fn originals(&self, manager: &Manager) -> HashMap<TemplateId, Arc<[TemplateId]>> {
        let mut originals = HashMap::new();
        for template in manager.versions().iter().map(|version| &version.release.template) {
            // Under PROACTIVE the updater replaces the originals' VMs all the same.
            if manager.is_reached != Some(true)
                && !manager.policy().is_proactive()
                && templates::is_stand_in(template)
            {
                let verified =
                    self.lineage.get(template.clone(), templates::verified_originals(&self.api, template));
                originals.insert(template.clone(), verified.await);
            }
        }
        originals
    }
}

impl Snapshot {
    /// The VMs with this standing, but for those on their way out.
    pub fn having(&self, standing: Standing) -> impl Iterator<Item = &Vm> {
        let vms = self.vms.iter().zip(&self.standings);
        vms.filter(move |(vm, its)| **its == standing && !vm.is_leaving()).map(|(vm, _)| vm)
    }

    /// The VMs made from the version that the group is moving to.
    pub fn on_newest(&self) -> impl Iterator<Item = &Vm> {
        self.vms.iter().filter(|vm| !vm.is_leaving() && vm.release.as_ref() == self.manager.newest())
    }

    /// A VM's version is only an intent, so it counts once it is up and well.
    pub fn done(&self) -> u32 {
        count(self.having(Standing::OnTarget).filter(|vm| vm.is_ready(&self.manager))).min(self.manager.size)
    }

    /// Whether the updater, if it were switched on, would find a VM to replace. It knows nothing of copies.
    pub fn has_differing_vm(&self) -> bool {
        let manager = &self.manager;
        let is_listed =
            |vm: &Vm| manager.versions().iter().any(|version| Some(&version.release) == vm.release.as_ref());
        manager.is_reached == Some(false)
            || manager.has_pending_config
            || self.vms.iter().any(|vm| vm.is_wanted() && !is_listed(vm))
    }

    /// What VMs not yet moved run: the commonest among the serving ones, if there are any.
    pub fn previous(&self) -> Option<&Release> {
        let mut votes: Vec<(&Release, (u32, u32))> = Vec::new();
        for vm in self.having(Standing::Outdated) {
            let Some(release) = &vm.release else { continue };
            let serving = u32::from(vm.is_ready(&self.manager));
            match votes.iter_mut().find(|(known, _)| *known == release) {
                Some((_, (sound, all))) => (*sound, *all) = (*sound + serving, *all + 1),
                None => votes.push((release, (serving, 1))),
            }
        }
        votes.into_iter().max_by_key(|(_, votes)| *votes).map(|(release, _)| release)
    }

    pub fn last_change(&self, verb: &str) -> Option<&Operation> {
        self.changes.iter().rfind(|operation| operation.verb() == verb && operation.failure().is_none())
    }

    /// Whether the VMs that are booting are the last batch of an update. The record cannot tell that from
    /// scaling or healing, so it takes a memory of the update or its operation.
    fn is_finishing(&self, memory: &Recollection) -> bool {
        let is_unproven = |vm: &Vm| !vm.is_idle() && vm.is_wanted();
        let target = self.manager.newest().map(|release| release.template.to_string());
        let was_rolling = memory.stall.as_ref().is_some_and(|clock| clock.rollout == self.rollout_id());
        let was_elsewhere =
            memory.target.as_ref().is_some_and(|seen| Some(seen.as_str()) != target.as_deref());
        let was_told = self.changes.last().is_some_and(|change| {
            let is_recent = change.insert_time.is_some_and(|at| elapsed(at, Timestamp::now()) < TAIL);
            let updates = if self.manager.policy().is_proactive() { "patch" } else { UPDATE_VERB };
            change.verb() == updates && (is_recent || !self.manager.is_autoscaled)
        });
        let is_new = |vm: &Vm| vm.times_repaired() == 0 && vm.error.is_none();
        (self.having(Standing::OnTarget).filter(|vm| is_unproven(vm))).any(|vm| {
            was_rolling || is_new(vm) && (was_elsewhere || was_told) || self.looks_like_last_batch(vm)
        })
    }

    /// With no history to go on, a booting VM that neither an autoscaler nor a failure explains is the updater's.
    fn looks_like_last_batch(&self, vm: &Vm) -> bool {
        self.are_changes_hidden
            && self.manager.policy().is_proactive()
            && !self.manager.is_autoscaled
            && vm.health() == Health::WarmingUp
            && (vm.activity == Activity::Verifying || self.vms.iter().any(Vm::is_leaving))
    }

    /// There is no rollout object, so a rollout is known by where it is going.
    fn rollout_id(&self) -> Text {
        describe(self.manager.versions())
    }

    fn rollout(&self, is_finishing: bool) -> Option<Rollout> {
        let manager = &self.manager;
        let is_behind =
            manager.is_reached == Some(false) || self.having(Standing::Outdated).any(Vm::is_wanted);
        let state = match manager.policy().kind {
            Some(UpdateType::Proactive) if manager.is_updating() || is_behind || is_finishing => {
                RolloutState::Running
            }
            Some(UpdateType::Other(_)) if is_behind => RolloutState::Unrecognised,
            _ => return None,
        };
        let patch = self.last_change("patch");
        let started_at = patch.and_then(|patch| patch.insert_time);
        let has_moved = manager.has_pending_config || self.on_newest().any(|vm| vm.is_ready(manager));
        Some(Rollout {
            started_at,
            started_by: patch.and_then(|patch| patch.user.as_ref()).map(Text::from),
            // With no VM up on the new version, nothing has moved since it was saved.
            moved_at: started_at.filter(|_| !has_moved),
            advance: self.done(),
            progress: (manager.size > 0).then(|| f64::from(self.done()) / f64::from(manager.size)),
            allowance: manager.initial_delay(),
            ..Rollout::new(self.rollout_id(), state)
        })
    }

    pub fn group(&self, memory: &Recollection) -> Group {
        let mut group = self.manager.outline();
        group.set_members(
            self.vms.iter().zip(&self.standings).map(|(vm, standing)| vm.member(*standing)).collect(),
        );
        let is_finishing = self.is_finishing(memory);
        let any = |standing| self.having(standing).next().is_some();
        // A group that should be serving, and has no VM up yet, has not arrived whatever its record says.
        let is_up = |vm: &Vm| vm.is_wanted() && vm.health() != Health::WarmingUp;
        let is_short = self.manager.size > 0 && !self.manager.is_at_rest() && !self.vms.iter().any(is_up);
        group.standing = match () {
            () if any(Standing::Outdated) || is_finishing || is_short || self.manager.has_pending_config => {
                Standing::Outdated
            }
            () if any(Standing::Unknown) && self.manager.is_reached == Some(false) => Standing::Outdated,
            () if any(Standing::Unknown) => Standing::Unknown,
            () => Standing::OnTarget,
        };
        let exists = |vm: &&Vm| vm.health() != Health::WarmingUp && vm.activity != Activity::Creating;
        group.counts.on_target =
            group.counts.on_target.map(|_| count(self.having(Standing::OnTarget).filter(exists)));
        group.previous = group.previous.or_else(|| self.previous().map(Release::target));
        group.rollout = self.rollout(is_finishing).map(Box::new);
        group.saved_at = self.last_change("patch").and_then(|patch| patch.insert_time);
        group.facts = self.manager.facts();
        group.events = self.events();
        let mut found = findings::of_vms(self, &group, memory);
        found.append(&mut group.findings);
        Group { findings: found, ..group }
    }

    fn events(&self) -> Vec<Event> {
        let event = |at, severity, text: String| Some(Event { at, severity, text: text.into() });
        let changes = self.changes.iter().filter_map(|change| {
            let what = format!("{} by {}", change.verb(), change.user.as_deref().unwrap_or("the platform"));
            match (change.failure(), change.warnings.iter().flatten().next()) {
                (Some(failure), _) => {
                    event(change.insert_time?, Severity::Trouble, format!("{what} failed: {failure}"))
                }
                (None, Some(warning)) => {
                    event(change.insert_time?, Severity::Info, format!("{what}; {warning}"))
                }
                (None, None) => event(change.insert_time?, Severity::Info, what),
            }
        });
        let errors = (self.errors.iter())
            .filter_map(|past| event(past.timestamp?, Severity::Trouble, past.error.as_ref()?.to_string()));
        let repairs = self.vms.iter().filter_map(|vm| {
            let last = vm.repairs.as_ref()?.iter().max()?;
            event(*last, Severity::Trouble, format!("autohealing recreated {}", vm.name))
        });
        let mut events: Vec<_> = changes.chain(errors).chain(repairs).collect();
        events.sort_by_key(|event| event.at);
        events.split_off(events.len().saturating_sub(EVENTS_SHOWN))
    }
}
