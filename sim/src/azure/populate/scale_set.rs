//! Builds a scale set, its instances and its last upgrade from a scenario.

use std::sync::Arc;

use serde_json::json;

use super::START;
use super::profile::{data_disks, extensions, health_source, network, os_disk};
use crate::azure::actions::extension_timeout;
use crate::azure::activity::ActivityEntry;
use crate::azure::call::{Address, set_field, subscription_id};
use crate::azure::error::ApiError;
use crate::azure::image::{BuildHealth, Catalog, Family};
use crate::azure::operation::{Completion, Outcome};
use crate::azure::repairs::Repairs;
use crate::azure::scenario::{HealthSource, Os, Owner, SetSpec, UpgradeState};
use crate::azure::set::{
    FOREVER, Instance, InstanceFault, InstanceOperation, Mode, Orchestration, Policy, Profile, Role,
    SCALE_SETS, ScaleSet, SetOptions,
};
use crate::azure::upgrade::{Status, Upgrade};
use crate::clock::{Moment, Span};

const INSTANCE_AGE: Span = Span::seconds(3 * 24 * 3600);

pub fn build_set(spec: &SetSpec, catalog: &mut Catalog) -> Result<ScaleSet, String> {
    if spec.name.is_empty() {
        return Err("every scale set needs a name".into());
    }
    check_keys(spec).map_err(|why| format!("scale set {}: {why}", spec.name))?;
    let describe_error = |fault: ApiError| format!("scale set {}: {}", spec.name, fault.message);
    let address = Address {
        subscription: subscription_id(spec.subscription),
        resource_group: spec.resource_group.clone().unwrap_or_else(|| format!("{}-rg", spec.name)),
        location: spec.location.clone(),
        name: spec.name.clone(),
    };
    let gallery = Address { resource_group: "images-rg".into(), ..address.clone() };
    let image = Family::Gallery(gallery.id("Microsoft.Compute/galleries/apps/images")).parse(&spec.image);
    for text in
        spec.bad.iter().chain(&spec.versions).chain(&spec.builds).chain(&spec.previous).chain([&spec.image])
    {
        let health = if spec.bad.contains(text) { BuildHealth::Bad } else { BuildHealth::Good };
        catalog.publish(&image.family.parse(text), health);
    }
    for (text, size_gb) in &spec.image_sizes {
        catalog.set_size(&image.family.parse(text), *size_gb);
    }
    for text in &spec.arm64 {
        catalog.set_arm64(&image.family.parse(text));
    }
    let previous = spec.previous.as_ref().map(|text| image.family.parse(text));
    let profile = Profile {
        image,
        os_disk: os_disk(spec),
        data_disks: data_disks(spec),
        network: network(spec, &address),
        extensions: extensions(spec),
        revision: 0,
        custom_data: 0,
    };
    if spec.mode == Mode::Rolling && !profile.has_health_source() {
        return Err(describe_error(ApiError::no_health_source()));
    }
    let mut tags = json!(spec.tags);
    if matches!(spec.owner, Some(Owner::Aks)) {
        set_field(&mut tags, "aks-managed-poolName", json!("nodepool1"));
        set_field(&mut tags, "aks-managed-orchestrator", json!("Kubernetes:1.33.2"));
    }
    let mut set = ScaleSet {
        address,
        orchestration: spec.orchestration,
        tags,
        policy: Policy {
            mode: spec.mode,
            batch_percent: spec.batch_percent,
            max_unhealthy: spec.max_unhealthy,
            max_unhealthy_upgraded: spec.max_unhealthy_upgraded,
            pause: spec.pause,
            unhealthy_first: false,
            max_surge: spec.max_surge,
            auto_os_upgrade: spec.auto_os_upgrade,
            disable_automatic_rollback: spec.disable_automatic_rollback,
        },
        build: catalog.resolve(&profile.image).map_err(describe_error)?,
        profile: Arc::new(profile),
        saved: START - if previous.is_some() { spec.began } else { INSTANCE_AGE },
        instances: Vec::new(),
        next_id: 0,
        etag: 1,
        batch_time: spec.batch_time,
        warm_up: spec.warm_up,
        options: Arc::new(SetOptions {
            resets_os_disk: spec.resets_os_disk,
            image_denied: spec.image_denied,
            surge_quota: spec.surge_quota,
            overprovision: spec.overprovision,
            caps_batch_at_max_unhealthy: spec.caps_batch_at_max_unhealthy,
            spot: spec.spot,
            protection_in: spec.protection_in,
            lists_health: spec.lists_health,
            renews_tag: spec.renews_tag,
            boot_diagnostics: spec.boot_diagnostics,
            boot_log: spec.boot_log.clone(),
            probe_fails: spec.probe_fails.clone(),
            probe_fails_on: spec.probe_fails_on.clone(),
            admin_down: spec.admin_down.clone(),
        }),
        repairs: spec.repairs.map(|grace_period| Repairs {
            grace_period,
            action: spec.repair_action,
            checked: START,
        }),
        missing: spec.missing as usize,
        fewest_serving: 0,
        upgrades: Vec::new(),
        last_write: None,
        activity: Vec::new(),
        deleted_at: None,
        pool: None,
    };
    for index in 0..spec.size {
        set.next_id = index * spec.id_step.max(1);
        set.add_instance(START - INSTANCE_AGE, Span::default());
    }
    let completed = spec.upgrade == Some(UpgradeState::Completed);
    let upgraded = spec.upgraded.unwrap_or(if completed { spec.size } else { 0 });
    if let Some(image) = previous {
        let build = catalog.resolve(&image).map_err(describe_error)?;
        let model =
            |revision| Arc::new(Profile { image: image.clone(), revision, ..Profile::clone(&set.profile) });
        let models: Vec<_> = (0..spec.models.max(1)).map(model).collect();
        for (instance, model) in set.instances.iter_mut().skip(upgraded as usize).zip(models.iter().cycle()) {
            (instance.profile, instance.build) = (Arc::clone(model), Arc::clone(&build));
            instance.tag = set.saved - INSTANCE_AGE;
        }
    }
    for (instance, version) in set.instances.iter_mut().zip(&spec.builds) {
        instance.build = catalog.resolve(&set.profile.image.family.at(version)).map_err(describe_error)?;
    }
    add_standby_and_attached(&mut set, spec, catalog).map_err(describe_error)?;
    apply_instance_states(&mut set, spec)?;
    if let Some(state) = spec.upgrade {
        resume_upgrade(&mut set, state, upgraded as usize, START - spec.began)?;
        // An upgrade without a model change was started by Azure, so it has no caller.
        let write = ActivityEntry {
            at: START - spec.began,
            action: format!("{SCALE_SETS}/write"),
            resource: set.id(),
            completion: Completion::default(),
        };
        if spec.previous.is_some() {
            set.activity.push(write);
        }
    }
    Ok(set)
}

fn check_keys(spec: &SetSpec) -> Result<(), &'static str> {
    if spec.orchestration == Orchestration::Uniform && (spec.standby > 0 || !spec.attached.is_empty()) {
        Err("only a Flexible set can have `standby` or `attached` VMs")
    } else if spec.repairs.is_some_and(|grace_period| grace_period < Span::seconds(1)) {
        Err("`repairs` needs a grace period of at least a second")
    } else if health_source(spec) == HealthSource::Probe
        && !(spec.probe_fails.is_empty() && spec.probe_fails_on.is_empty())
    {
        Err("`probe_fails` and `probe_fails_on` need a set whose own health is not that probe")
    } else if spec.grace_period.is_some() && health_source(spec) != HealthSource::Extension {
        Err("`grace_period` is a setting of the health extension")
    } else {
        Ok(())
    }
}

/// Adds standby and attached VMs. Their ids follow those of the other instances.
fn add_standby_and_attached(
    set: &mut ScaleSet,
    spec: &SetSpec,
    catalog: &mut Catalog,
) -> Result<(), ApiError> {
    let first =
        set.instances.first().map(|first| (Arc::clone(&first.profile), Arc::clone(&first.build), first.tag));
    for _ in 0..spec.standby {
        let id = set.add_instance(START - INSTANCE_AGE, Span::default());
        let Some(instance) = set.instance_mut(id) else { continue };
        instance.role = Role::Standby;
        if let Some(first) = first.clone() {
            (instance.profile, instance.build, instance.tag) = first;
        }
    }
    for os in &spec.attached {
        let (urn, os_type) = match os {
            Os::Linux => ("Debian:debian-12:12:0.20260105.1", "Linux"),
            Os::Windows => {
                ("MicrosoftWindowsServer:WindowsServer:2022-datacenter:20348.2655.240810", "Windows")
            }
        };
        let image = set.profile.image.family.parse(urn);
        catalog.publish(&image, BuildHealth::Good);
        let build = catalog.resolve(&image)?;
        let mut profile = Profile { image, extensions: Vec::new(), ..Profile::clone(&set.profile) };
        set_field(&mut profile.os_disk, "osType", json!(os_type));
        let id = set.add_instance(START - INSTANCE_AGE, Span::default());
        if let Some(instance) = set.instance_mut(id) {
            (instance.role, instance.profile, instance.build) = (Role::Attached, Arc::new(profile), build);
        }
    }
    Ok(())
}

/// Makes the first `upgraded` instances end their update at `last`, or early enough to have warmed up.
pub fn set_upgrade_times(set: &mut ScaleSet, upgraded: usize, last: Moment) {
    let until = last.min(START - set.warm_up);
    for instance in set.instances.iter_mut().take(upgraded).filter(|instance| !instance.is_busy(START)) {
        instance.until = until;
    }
}

fn apply_instance_states(set: &mut ScaleSet, spec: &SetSpec) -> Result<(), String> {
    let mut each = |ids: &[u32], change: fn(&mut Instance)| {
        ids.iter().try_for_each(|id| {
            set.instance_mut(*id)
                .map(change)
                .ok_or_else(|| format!("scale set {} has no instance {id}", spec.name))
        })
    };
    each(&spec.unhealthy, |instance| instance.fault = Some(InstanceFault::Unhealthy))?;
    each(&spec.extension_failed, |instance| instance.fault = Some(InstanceFault::ExtensionFailed))?;
    each(&spec.extension_broken, |instance| instance.fault = Some(InstanceFault::ExtensionBroken))?;
    each(&spec.allocation_failed, |instance| instance.fault = Some(InstanceFault::AllocationFailed))?;
    each(&spec.delete_failed, |instance| instance.fault = Some(InstanceFault::DeleteFailed))?;
    each(&spec.stopped, |instance| instance.stopped = true)?;
    each(&spec.protected, |instance| instance.protected = true)?;
    each(&spec.updating, |instance| instance.begin(InstanceOperation::Updating, START, FOREVER))?;
    if !spec.extension_failed.is_empty() || !spec.extension_broken.is_empty() {
        let fault = extension_timeout(set.failing_extension());
        set.last_write = Some(Completion::ending(START, Outcome::Failed(fault)));
    }
    Ok(())
}

/// Gives the set an upgrade that began before the scenario did, and has moved its first `upgraded` instances.
fn resume_upgrade(
    set: &mut ScaleSet,
    state: UpgradeState,
    upgraded: usize,
    began: Moment,
) -> Result<(), String> {
    set_upgrade_times(
        set,
        upgraded,
        if state == UpgradeState::Rolling { START } else { began + set.batch_time },
    );
    let pending = set.upgradable_ids().into_iter().skip(upgraded).collect();
    let mut upgrade = Upgrade::new(set.policy, pending, began);
    let (moved, _) = set.instances.split_at(upgraded.min(set.instances.len()));
    upgrade.failed =
        moved.iter().filter(|instance| instance.is_unhealthy()).map(|instance| instance.id).collect();
    upgrade.succeeded = (moved.len() - upgrade.failed.len()) as u32;
    upgrade.ends_when_cancelled = state == UpgradeState::Ending;
    match state {
        UpgradeState::Rolling | UpgradeState::Held | UpgradeState::Ending => upgrade.due = START,
        UpgradeState::Completed => upgrade.end(Status::Completed),
        UpgradeState::Cancelled => {
            upgrade.cancelled = Some(began);
            upgrade.end(Status::Cancelled);
        }
        UpgradeState::Faulted => {
            upgrade.check_upgraded_limit();
            if upgrade.status != Status::Faulted {
                upgrade.check_unhealthy_limit(&set.instances);
            }
            if upgrade.status != Status::Faulted {
                let name = &set.address.name;
                return Err(format!(
                    "scale set {name}: a faulted upgrade needs `bad` and `upgraded`, or `unhealthy`"
                ));
            }
        }
    }
    set.last_write = Some(upgrade.completion.clone());
    set.upgrades.push(upgrade);
    set.advance(START);
    if matches!(state, UpgradeState::Held | UpgradeState::Ending) {
        set.hold_batch(START);
    }
    Ok(())
}
