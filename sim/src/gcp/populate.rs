//! Turns a scenario into projects.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use super::group::{
    Amount, Autohealing, Disruption, Group, Policy, Replacement, Stage, Standby, Target, UpdateType, Version,
};
use super::patch::merge;
use super::pool::{Direction, Pool, Release, Repair};
use super::project::Project;
use super::scenario::{
    Fleet, Generate, GroupSpec, PolicySpec, PoolSpec, Settings, TemplateSpec, UpgradeSpec,
};
use super::templates::Templates;
use super::{names, quotas};
use crate::clock::{Moment, Span};

pub fn populate(fleet: Fleet) -> Result<(Settings, BTreeMap<String, Project>), String> {
    let default_project = fleet.project.unwrap_or_else(|| "demo".to_owned());
    let mut projects = Projects { default_project, all: BTreeMap::new() };
    // Templates are dated in the order in which they are made, so those that VMs start on come first.
    for spec in &fleet.group {
        let name = spec.template.clone().unwrap_or_else(|| format!("{}-1", spec.name));
        if !fleet.template.iter().any(|template| template.name == name) {
            find_or_create(&mut projects.get(&spec.project).templates, &name, &spec.location);
        }
    }
    for spec in &fleet.template {
        projects.get(&spec.project).templates.seed(spec);
    }
    for spec in fleet.group.into_iter().chain(fleet.generate.iter().flat_map(generated)) {
        add_group(projects.get(&spec.project), &spec)
            .map_err(|why| format!("gcp group \"{}\": {why}", spec.name))?;
    }
    for spec in &fleet.pool {
        add_pool(projects.get(&spec.project), spec)
            .map_err(|why| format!("gcp pool \"{}\": {why}", spec.name))?;
    }
    for spec in fleet.template.iter().filter(|spec| spec.deleted) {
        projects.get(&spec.project).templates.by_key.retain(|_, template| template.name() != spec.name);
    }
    if projects.all.is_empty() {
        projects.get(&None);
    }
    if let Some(limit) = fleet.cpu_quota {
        for project in projects.all.values_mut() {
            quotas::enforce(project, limit);
        }
    }
    let settings = Settings {
        source: fleet.source.unwrap_or_else(|| "gcp".to_owned()),
        page_size: fleet.page_size.unwrap_or(500).max(1),
        quota_per_minute: fleet.quota_per_minute.unwrap_or(1500),
        operation_time: fleet.operation_time.unwrap_or(Span::seconds(1)),
        in_use_error: fleet.in_use_error,
        unreachable: fleet.unreachable,
        serves: fleet.serves,
        serial_port: fleet.serial_port,
        cpu_quota: fleet.cpu_quota,
    };
    Ok((settings, projects.all))
}

struct Projects {
    default_project: String,
    all: BTreeMap<String, Project>,
}

impl Projects {
    fn get(&mut self, id: &Option<String>) -> &mut Project {
        self.all
            .entry(id.as_ref().unwrap_or(&self.default_project).clone())
            .or_insert_with_key(|id| Project::new(id))
    }
}

fn generated(plan: &Generate) -> impl Iterator<Item = GroupSpec> {
    const SERVICES: [&str; 8] = ["api", "web", "ingest", "search", "render", "billing", "queue", "cache"];
    const LOCATIONS: [&str; 5] =
        ["us-central1-a", "us-east1-b", "europe-west1-d", "us-central1", "europe-west4"];
    let projects = plan.projects.max(1);
    let combinations = SERVICES.into_iter().cycle().zip(LOCATIONS.into_iter().cycle());
    (0..plan.groups).zip(combinations).map(move |(index, (service, location))| GroupSpec {
        name: format!("{service}-mig-{index:05}"),
        project: Some(format!("fleet-{:03}", index % projects)),
        location: location.to_owned(),
        size: plan.members,
        template: Some(format!("{service}-1")),
        to: (index < plan.rolling).then(|| format!("{service}-2")),
        policy: if index < plan.rolling { PolicySpec::Proactive } else { PolicySpec::Opportunistic },
        max_unavailable: Some(0),
        boot: plan.boot,
        began: Span::seconds((index * 7 % 240) as i64),
        ..GroupSpec::default()
    })
}

/// Finds the template with this name in the location's region, or else the global one, which is created if it
/// is missing.
fn find_or_create(templates: &mut Templates, name: &str, location: &str) -> Arc<Version> {
    let regional = templates.get(&format!("regions/{}", names::region_of(location)), name).cloned();
    let template = regional.unwrap_or_else(|| {
        templates.seed(&TemplateSpec { name: name.to_owned(), ..TemplateSpec::default() })
    });
    Arc::new(Version { template, name: None })
}

/// Builds the group settings that have keys of their own in a scenario.
fn settings(spec: &GroupSpec) -> Value {
    let mut settings = Value::Null;
    let changes = [
        (!spec.repairs, json!({ "instanceLifecyclePolicy": { "defaultActionOnFailure": "DO_NOTHING" } })),
        (spec.update_on_repair, json!({ "instanceLifecyclePolicy": { "forceUpdateOnRepair": "YES" } })),
        (
            spec.flexible,
            json!({ "instanceFlexibilityPolicy": { "instanceSelections": {
                "preferred": { "machineTypes": ["n2-standard-4", "e2-standard-4"], "rank": 1 },
            } } }),
        ),
    ];
    for (_, change) in changes.into_iter().filter(|(is_set, _)| *is_set) {
        merge(&mut settings, change);
    }
    settings
}

pub fn empty_group(project: &Project, spec: &GroupSpec) -> Group {
    let key = format!("{}/instanceGroupManagers/{}", names::scope_of(&spec.location), spec.name);
    let is_regional = key.starts_with("regions/");
    let zones = if is_regional {
        ["a", "b", "c"].map(|letter| format!("{}-{letter}", spec.location)).into()
    } else {
        vec![spec.location.clone()]
    };
    let policy = Policy {
        kind: if spec.policy == PolicySpec::Proactive {
            UpdateType::Proactive
        } else {
            UpdateType::Opportunistic
        },
        minimal_action: Disruption::Replace,
        most_disruptive_allowed_action: None,
        max_surge: Amount::Fixed(spec.max_surge.unwrap_or(if spec.stateful { 0 } else { zones.len() })),
        max_unavailable: Amount::Fixed(spec.max_unavailable.unwrap_or(zones.len())),
        replacement_method: if spec.stateful { Replacement::Recreate } else { Replacement::Substitute },
        instance_redistribution_type: is_regional
            .then(|| if spec.stateful { "NONE" } else { "PROACTIVE" }.to_owned()),
    };
    Group {
        project: project.id.clone(),
        key,
        zones,
        size: spec.size,
        targets: Vec::new(),
        policy,
        autohealing: spec.health_check.then(|| Autohealing {
            health_check: project.link(&format!("global/healthChecks/{}", spec.name)),
            initial_delay: spec.initial_delay.unwrap_or(Span::seconds(120)),
        }),
        stateful: spec.stateful,
        autoscaled: spec.autoscaled,
        paginated: spec.paginated,
        boot_log: spec.boot_log.clone(),
        load_balancer: spec.load_balancer,
        cpu_quota: None,
        settings: settings(spec),
        revision: 0,
        boot: spec.boot,
        min_ready: spec.min_ready,
        slots: Vec::with_capacity(spec.size + spec.stopped + spec.suspended),
        vms_created: 0,
        scheduled: None,
        next_due: None,
        events: VecDeque::new(),
        fewest_serving: spec.size,
        fewest_working: spec.size,
        rendered: None,
    }
}

fn add_group(project: &mut Project, spec: &GroupSpec) -> Result<(), String> {
    let canary_size = spec.canary.as_ref().map_or(0, |canary| canary.size);
    if spec.name.is_empty() {
        return Err("it needs a name".to_owned());
    }
    if spec.updated + canary_size + spec.unhealthy > spec.size {
        return Err("`updated`, `unhealthy` and the canary add up to more than `size`".to_owned());
    }
    if spec.flexible && (spec.policy == PolicySpec::Proactive || spec.canary.is_some()) {
        return Err("a `flexible` group can have neither a proactive policy nor a canary".to_owned());
    }
    let mut group = empty_group(project, spec);
    let began = Moment::START - spec.began;
    let mut version = |name: &str| find_or_create(&mut project.templates, name, &spec.location);
    let template = version(spec.template.as_ref().unwrap_or(&format!("{}-1", spec.name))).template.clone();
    let old = Arc::new(Version { template, name: spec.version_name.clone() });
    let mut wanted = spec.to.as_deref().map_or(old.clone(), &mut version);
    if let Some(wait) = spec.begins_in {
        group.scheduled = Some((Moment::START + wait, std::mem::replace(&mut wanted, old.clone())));
    }
    for index in 0..spec.size - canary_size {
        let is_unhealthy = index >= spec.size - canary_size - spec.unhealthy;
        group.seed(
            if index < spec.updated { &wanted } else { &old },
            is_unhealthy.then_some(Stage::Unhealthy),
            began,
        );
    }
    group.targets.push(Target { version: wanted, size: None });
    if let Some(canary) = &spec.canary {
        let version = Arc::new(Version {
            template: version(&canary.template).template.clone(),
            name: Some("canary".to_owned()),
        });
        for _ in 0..canary.size {
            group.seed(&version, None, began);
        }
        group
            .targets
            .insert(usize::from(!canary.first), Target { version, size: Some(Amount::Fixed(canary.size)) });
    }
    for _ in 0..spec.stopped {
        group.seed_standby(&old, Standby::Stopped, began);
    }
    for _ in 0..spec.suspended {
        group.seed_standby(&old, Standby::Suspended, began);
    }
    expire_insert_operations(&mut group, &old);
    if let Some(patch) = &spec.patch {
        let patch = serde_json::from_value(patch.clone()).map_err(|error| error.to_string())?;
        group.patch(patch, &project.templates, began).map_err(|error| error.message)?;
    }
    group.changed(began);
    if spec.to.is_some() && spec.begins_in.is_none() {
        project.operations.record("patch", &group, began);
    }
    match project.groups.insert(group.key.clone(), group) {
        Some(_) => Err("it is described twice".to_owned()),
        None => Ok(()),
    }
}

/// The VMs that are idle on `old` were created so long ago that their insert operations have expired.
fn expire_insert_operations(group: &mut Group, old: &Version) {
    for slot in
        group.slots.iter_mut().filter(|slot| *slot.vm.version == *old && slot.vm.stage.action() == "NONE")
    {
        slot.vm.created = None;
    }
}

/// GKE creates a regional template for each version of a pool.
pub fn release(templates: &mut Templates, group_key: &str, name: &str) -> Release {
    let zone = names::last_segment(names::scope_in(group_key));
    let base = names::last_segment(group_key).trim_end_matches("-grp");
    let template = templates.seed(&TemplateSpec {
        name: format!("{base}-{:04x}", names::stable_hash(name) % 0x1_0000),
        region: Some(names::region_of(zone).to_owned()),
        ..TemplateSpec::default()
    });
    Release { name: name.to_owned(), version: Arc::new(Version { template, name: None }) }
}

fn add_pool(project: &mut Project, spec: &PoolSpec) -> Result<(), String> {
    if spec.name.is_empty() || spec.updated > spec.size || spec.node_time == Span::default() {
        return Err("it needs a name, a `node_time` above zero, and no more `updated` than `size`".to_owned());
    }
    let name =
        format!("gke-{}-{}-{:08x}-grp", spec.cluster, spec.name, names::stable_hash(&spec.name) as u32);
    let group_spec = GroupSpec {
        name,
        location: spec.location.clone(),
        size: spec.size,
        boot: spec.node_time.min(Span::seconds(45)),
        health_check: false,
        paginated: true,
        ..GroupSpec::default()
    };
    let mut group = empty_group(project, &group_spec);
    let old = release(&mut project.templates, &group.key, &spec.version);
    let new = spec.to.as_ref().map(|name| release(&mut project.templates, &group.key, name));
    let began = Moment::START - spec.began;
    let updated = if spec.upgrade == UpgradeSpec::DeletingBluePool { spec.size } else { spec.updated };
    for index in 0..spec.size {
        let release = new.as_ref().filter(|_| index < updated).unwrap_or(&old);
        group.seed(&release.version, None, began);
    }
    expire_insert_operations(&mut group, &old.version);
    group.targets.push(Target { version: old.version.clone(), size: None });
    let mut pool = Pool {
        name: spec.name.clone(),
        cluster: spec.cluster.clone(),
        labels: serde_json::json!(spec.labels),
        zone: spec.location.clone(),
        group: group.key.clone(),
        releases: vec![old.clone()],
        endpoint: "192.0.2.10".to_owned(),
        held: Vec::new(),
        release: old,
        previous: None,
        node_time: spec.node_time,
        blue_green: spec.blue_green
            || spec.wait_for_drain.is_some()
            || spec.upgrade == UpgradeSpec::DeletingBluePool,
        batch_soak: spec.batch_soak,
        wait_for_drain: spec.wait_for_drain,
        drain_time: spec.drain_time,
        auto_upgrade: spec.auto_upgrade,
        repair: spec
            .repair_time
            .map(|time| Repair { ends: Moment::START + time, blocks: spec.repair_blocks }),
        error: spec.error,
        upgrades: Vec::new(),
    };
    if let Some(new) = new {
        pool.begin(new, Direction::Forward, &mut group, began);
        if let Some(upgrade) = pool.upgrades.last_mut() {
            upgrade.set_state(spec.upgrade, began);
        }
    }
    project.groups.insert(group.key.clone(), group);
    project.pools.push(pool);
    Ok(())
}
