//! A group's own settings and status.

use std::time::Duration;

use super::settings::{Release, Settings, Version, describe_versions};
use crate::clouds::gcp::ids::{GroupId, InstanceGroupId, Scope};
use crate::clouds::gcp::mig::CAPABILITIES;
use crate::clouds::gcp::mig::wire::{
    self, FixedOrPercent, OnFailure, ReplacementMethod, TopologyState, UpdatePolicy, UpdateType,
};
use crate::clouds::gcp::wire::{CodedMessage, UpdateAction};
use crate::fleet::{
    Activity, CloudName, Counts, Group, GroupKind, HealthSignal, Owner, ReadDepth, Tags, UpdateStatus,
};
use crate::http::{Error, Result};
use crate::text::Text;

/// A managed instance group's settings and status, without its VMs.
#[derive(Clone, Debug)]
pub struct Mig {
    pub id: GroupId,
    /// The project's id, even if the source lists the project by number.
    pub project: String,
    pub instance_group: Option<InstanceGroupId>,
    pub fingerprint: Option<String>,
    pub settings: Settings,
    /// The labels that it adds to those of its templates.
    pub labels: Tags,
    /// The target number of running VMs.
    pub size: u32,
    /// The target number of stopped and suspended VMs.
    pub standby: u32,
    /// How long a standby VM runs after it is created or updated.
    pub standby_delay: Duration,
    pub zones: u32,
    /// Scaling and autohealing also count as activity.
    pub activity: Activity,
    pub is_stable: bool,
    /// An error that affects the whole group rather than one VM.
    pub group_error: Option<CodedMessage>,
    /// Whether every VM has been, or is being, created from its target version. This says nothing about their
    /// health.
    pub is_reached: Option<bool>,
    /// A change to the all-instances or a per-instance configuration has not reached every VM yet.
    pub has_pending_config: bool,
    pub is_stateful: bool,
    pub is_autoscaled: bool,
    /// Whether a VM that fails its health check is recreated.
    pub repairs: bool,
    /// Whether a VM that has crashed or been stopped is recreated.
    pub repairs_failed_vms: bool,
    /// Whether a repair also updates the VM to the group's template.
    pub updates_on_repair: bool,
    pub flexibility: Option<Flexibility>,
    pub creates_in_bulk: bool,
}

/// What a group's instance selections override. Compute does not update such a group automatically.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flexibility {
    MachineTypes,
    Disks,
}

impl Flexibility {
    fn of(policy: wire::Flexibility) -> Option<Self> {
        let selections = policy.instance_selections.filter(|selections| !selections.is_empty())?;
        let has_disks =
            selections.values().any(|selection| selection.disks.iter().flatten().next().is_some());
        Some(if has_disks { Self::Disks } else { Self::MachineTypes })
    }
}

impl Mig {
    pub fn new(id: GroupId, wire: wire::InstanceGroupManager) -> Result<Self> {
        let missing = |what| Error::malformed(format!("Google's reply for {} has no {what}", id.name));
        let project =
            wire.self_link.as_deref().and_then(GroupId::parse).unwrap_or_else(|| id.clone()).project;
        let legacy =
            wire::Version { name: None, instance_template: wire.instance_template, target_size: None };
        let versions = wire.versions.filter(|versions| !versions.is_empty()).unwrap_or_else(|| vec![legacy]);
        let version = |version: &wire::Version| {
            let size = version.target_size.filter(|size| size.is_set());
            Some(Version { release: Release::from_wire(version, &project)?, size })
        };
        let versions =
            versions.iter().map(version).collect::<Option<_>>().ok_or_else(|| missing("template"))?;
        let zones = match (&id.scope, wire.distribution_policy.and_then(|policy| policy.zones)) {
            (Scope::Zone(_), _) => 1,
            (_, zones) => {
                zones.and_then(|zones| u32::try_from(zones.len()).ok()).filter(|n| *n > 0).unwrap_or(3)
            }
        };
        let mut status = wire.status.unwrap_or_default();
        let (activity, group_error) = (activity(&status), take_group_error(&mut status));
        let stateful = status.stateful.as_ref();
        let configs =
            [status.all_instances_config.as_ref(), stateful.and_then(|s| s.per_instance_configs.as_ref())];
        let lifecycle = wire.instance_lifecycle_policy.as_ref();
        let on_failure = lifecycle.and_then(|it| it.default_action_on_failure).unwrap_or(OnFailure::Repair);
        let on_failed_check = match lifecycle.and_then(|policy| policy.on_failed_health_check) {
            None | Some(OnFailure::DefaultAction) => on_failure,
            Some(action) => action,
        };
        Ok(Self {
            size: wire.target_size.ok_or_else(|| missing("size"))?,
            standby: wire
                .target_stopped_size
                .unwrap_or(0)
                .saturating_add(wire.target_suspended_size.unwrap_or(0)),
            instance_group: wire.instance_group.and_then(|link| InstanceGroupId::from_reply(&link, &project)),
            fingerprint: wire.fingerprint,
            labels: wire.all_instances_config.properties.labels,
            settings: Settings {
                versions,
                policy: with_defaults(wire.update_policy.unwrap_or_default(), zones),
                healing: wire.auto_healing_policies.unwrap_or_default(),
            },
            zones,
            standby_delay: Duration::from_secs(
                wire.standby_policy.and_then(|policy| policy.initial_delay_sec).unwrap_or(0).into(),
            ),
            activity,
            is_stable: status.is_stable == Some(true),
            group_error,
            is_reached: status.version_target.and_then(|target| target.is_reached),
            has_pending_config: configs.into_iter().flatten().any(|config| config.effective == Some(false)),
            is_stateful: stateful
                .and_then(|s| s.has_stateful_config)
                .unwrap_or(wire.stateful_policy.is_some()),
            is_autoscaled: status.autoscaler.is_some(),
            repairs: on_failed_check == OnFailure::Repair,
            repairs_failed_vms: on_failure == OnFailure::Repair,
            updates_on_repair: lifecycle
                .and_then(|policy| policy.force_update_on_repair.as_deref())
                .is_some_and(|force| force != "NO"),
            flexibility: wire.instance_flexibility_policy.and_then(Flexibility::of),
            creates_in_bulk: wire
                .target_size_policy
                .is_some_and(|policy| policy.mode.as_deref() == Some("BULK")),
            project,
            id,
        })
    }

    pub fn policy(&self) -> &UpdatePolicy {
        &self.settings.policy
    }

    pub fn versions(&self) -> &[Version] {
        &self.settings.versions
    }

    /// Whether `release` is one of the group's versions.
    pub fn has_version(&self, release: &Release) -> bool {
        self.versions().iter().any(|version| version.release == *release)
    }

    /// The version that has its own target size. It can be at any position in the list.
    pub fn canary(&self) -> Option<&Version> {
        if self.versions().len() < 2 {
            return None;
        }
        self.versions().iter().find(|version| version.size.is_some())
    }

    /// The version that gets the remaining VMs.
    pub fn main_version(&self) -> Option<&Version> {
        self.versions().iter().find(|version| version.size.is_none()).or(self.versions().first())
    }

    /// The version that the group is updating to, which is its canary if it has one.
    pub fn newest(&self) -> Option<&Release> {
        self.canary().or(self.main_version()).map(|version| &version.release)
    }

    /// Whether Compute's updater still has VMs to start on.
    pub fn is_updating(&self) -> bool {
        self.policy().is_proactive() && (self.is_reached == Some(false) || self.has_pending_config)
    }

    pub fn has_health_check(&self) -> bool {
        self.settings
            .healing
            .iter()
            .any(|healing| healing.health_check.as_ref().is_some_and(|url| !url.is_empty()))
    }

    pub fn initial_delay(&self) -> Duration {
        Duration::from_secs(
            self.settings.healing.first().and_then(|h| h.initial_delay_sec).unwrap_or(0).into(),
        )
    }

    /// Whether the group's status alone shows that all is well. With repairs off, a group stays stable even
    /// if its VMs are unhealthy.
    pub fn is_settled(&self) -> bool {
        self.is_stable
            && self.activity == Activity::Idle
            && self.group_error.is_none()
            && self.is_reached == Some(true)
            && !self.has_pending_config
            && self.repairs
            && self.repairs_failed_vms
    }

    /// The group without its VMs or findings.
    pub fn to_summary(&self) -> Group {
        let mut group = unread_group(&self.id);
        group.depth = if self.is_settled() { ReadDepth::Summary } else { ReadDepth::LikelyActive };
        group.target = self.newest().map(Release::target);
        group.activity = self.activity;
        group.impaired = self.group_error.is_some();
        group.desired = Some(self.size);
        group.health_signal =
            if self.has_health_check() { HealthSignal::Present } else { HealthSignal::Absent };
        if let Some(size) = self.canary().and_then(|canary| canary.size) {
            group.label = Some(match size.fixed {
                Some(count) => format!("canary {count} of {}", self.size).into(),
                None => format!("canary {size}").into(),
            });
            group.previous = self.main_version().map(|version| version.release.target()).map(Box::new);
            group.stable_target = group.previous.clone();
        }
        if self.size == 0 && self.standby > 0 {
            group.label = Some("stopped, not serving".into());
        }
        if self.is_settled() {
            let total = Some(self.size.saturating_add(self.standby));
            group.update_status = UpdateStatus::OnTarget;
            group.counts = Counts {
                total,
                on_target: total,
                in_flight: Some(0),
                transitional: Some(self.standby),
                stopped: Some(self.standby),
                ..Counts::default()
            };
        }
        group
    }

    pub fn facts(&self) -> Vec<(&'static str, Text)> {
        let healing = match (self.has_health_check(), self.repairs) {
            (false, _) => "no health check".to_owned(),
            (true, true) => format!("after an initial delay of {} s", self.initial_delay().as_secs()),
            (true, false) => "health check only; repairs are off".to_owned(),
        };
        let mut facts = vec![
            ("versions", describe_versions(self.versions())),
            ("policy", Text::of(self.policy())),
            ("autohealing", healing.into()),
        ];
        let flags = [
            (self.is_stateful, "stateful", "yes"),
            (self.is_autoscaled, "autoscaled", "yes"),
            (self.updates_on_repair, "update on repair", "yes"),
            (!self.repairs_failed_vms, "failed VMs", "not repaired"),
            (self.creates_in_bulk, "creates VMs", "all at once (BULK)"),
            (
                self.flexibility == Some(Flexibility::MachineTypes),
                "instance flexibility",
                "overrides the machine type",
            ),
            (
                self.flexibility == Some(Flexibility::Disks),
                "instance flexibility",
                "overrides the machine type and disks",
            ),
            (self.has_pending_config, "instance config", "not yet on every VM"),
        ];
        for (applies, name, value) in flags {
            if applies {
                facts.push((name, value.into()));
            }
        }
        facts
    }
}

fn activity(status: &wire::Status) -> Activity {
    let topologies = || status.applied_accelerator_topologies.iter().flatten();
    let has_topology = |state| topologies().any(|topology| topology.state == Some(state));
    let is_creating = status.bulk_instance_operation.as_ref().is_some_and(|it| it.in_progress == Some(true));
    match status.is_stable {
        _ if has_topology(TopologyState::Unrecognised) => Activity::Unknown,
        _ if is_creating || has_topology(TopologyState::Activating) => Activity::Busy,
        Some(false) => Activity::Busy,
        // A group without the flag is never treated as stable, so its VMs are read and decide.
        Some(true) | None => Activity::Idle,
    }
}

/// Finds an error that belongs to the group rather than to one VM.
fn take_group_error(status: &mut wire::Status) -> Option<CodedMessage> {
    let bulk = status.bulk_instance_operation.take().filter(|bulk| bulk.in_progress == Some(true));
    let mut topologies = status.applied_accelerator_topologies.take().into_iter().flatten();
    let broken = topologies.find(|topology| topology.state == Some(TopologyState::Failed)).map(|topology| {
        topology.state_details.and_then(|details| details.error?.into_first()).unwrap_or_else(|| {
            CodedMessage { code: "accelerator topology".to_owned(), message: "failed or degraded".to_owned() }
        })
    });
    bulk.and_then(|bulk| bulk.last_progress_check?.error?.into_first()).or(broken)
}

/// Fills in the documented defaults, so that a value that was never set can still be restored.
fn with_defaults(policy: UpdatePolicy, zones: u32) -> UpdatePolicy {
    let recreates = policy.replacement_method == Some(ReplacementMethod::Recreate);
    let set = |amount: Option<FixedOrPercent>| amount.filter(|amount| amount.is_set());
    let policy = UpdatePolicy {
        max_surge: set(policy.max_surge),
        max_unavailable: set(policy.max_unavailable),
        ..policy
    };
    policy.or_else_from(&UpdatePolicy {
        kind: Some(UpdateType::Opportunistic),
        max_surge: Some(FixedOrPercent::fixed(if recreates { 0 } else { zones })),
        max_unavailable: Some(FixedOrPercent::fixed(zones)),
        replacement_method: Some(ReplacementMethod::Substitute),
        minimal_action: Some(UpdateAction::Replace),
        most_disruptive_allowed_action: None,
    })
}

/// A group of which only the id is known. Groups have no owner field, so the owner is inferred from the name.
pub fn unread_group(id: &GroupId) -> Group {
    let owner = match id.name.split_once('-') {
        Some(("gke" | "gk3", rest)) if rest.ends_with("grp") => Some(Owner::Gke),
        Some((service @ ("dataproc" | "dataflow"), _)) => Some(Owner::Other(service.into())),
        _ => None,
    };
    Group {
        owner,
        ..Group::new(
            id.resource(),
            CloudName::Gcp,
            GroupKind::InstanceGroup,
            &CAPABILITIES,
            id.scope.location(),
        )
    }
}
