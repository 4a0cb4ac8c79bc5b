//! The back door: the truth for tests to assert on, and changes made behind the client's back.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Gcp;
use super::group::{Group, Stage};
use super::operations::Failure;
use super::pool::{Direction, Ending, Pool, Standing};
use super::project::Project;
use super::writes::Patch;
use crate::sim::clock::{Moment, Span};

/// Groups, templates and pools by name, or by path where a name is taken.
pub fn state(projects: &mut BTreeMap<String, Project>, now: Moment) -> Value {
    let (mut groups, mut templates, mut pools) = (Map::new(), Map::new(), Map::new());
    for project in projects.values_mut() {
        project.advance_pools(now);
        let add = |map: &mut Map<_, _>, name: &str, key: &str, value| {
            let name = if map.contains_key(name) {
                format!("projects/{}/{key}", project.id)
            } else {
                name.to_owned()
            };
            map.insert(name, value);
        };
        for group in project.groups.values_mut() {
            group.advance(now);
            add(&mut groups, group.name(), &group.key, group_state(group));
        }
        for template in project.templates.by_key.values() {
            add(&mut templates, template.name(), &template.key, template.properties());
        }
        for pool in &project.pools {
            add(&mut pools, &pool.name, &pool.group, pool_state(pool));
        }
    }
    json!({ "groups": groups, "templates": templates, "pools": pools })
}

fn group_state(group: &Group) -> Value {
    let versions = group.targets.iter().map(|target| {
        // A name such as `0/2026-01-01 …` only says when a restart was asked for.
        let name =
            target.version.name.as_deref().map(|name| if name.contains('/') { "stamped" } else { name });
        json!({ "template": target.version.template.name(), "name": name, "size": target.size })
    });
    let members = group.slots.iter().map(|slot| {
        json!({
            "template": slot.vm.version.template.name(),
            "healthy": slot.vm.stage == Stage::Serving,
            "replaced": slot.replaced,
        })
    });
    json!({
        "versions": versions.collect::<Value>(),
        "policy": group.policy,
        "initial_delay": group.autohealing.as_ref().map(|healing| healing.initial_delay.as_seconds() as u64),
        "reached": group.outdated().is_empty(),
        "stable": group.is_stable(),
        "members": members.collect::<Value>(),
        "replaced": group.slots.iter().map(|slot| slot.replaced).sum::<u32>(),
        "fewest_serving": group.fewest_serving,
    })
}

fn pool_state(pool: &Pool) -> Value {
    let upgrades = pool.upgrades.iter().map(|upgrade| {
        json!({
            "direction": match upgrade.direction {
                Direction::Forward => "forward",
                Direction::Back { respects_budgets: true } => "back",
                Direction::Back { respects_budgets: false } => "back, ignoring disruption budgets",
            },
            "status": match upgrade.standing {
                Standing::Running => "running",
                Standing::Aborting => "aborting",
                Standing::Ended(_, Ending::Completed) => "completed",
                Standing::Ended(_, Ending::Aborted) => "aborted",
                Standing::Ended(_, Ending::NodesNotJoining) => "failed",
            },
        })
    });
    json!({ "version": pool.release.name, "upgrades": upgrades.collect::<Value>() })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    unreachable: Option<Vec<String>>,
    fail_next_operation: Option<Failure>,
    delete_template: Option<String>,
    /// The group that the keys below change.
    group: Option<String>,
    /// Makes this global template the only version, leaving the policy alone.
    template: Option<String>,
    patch: Option<Patch>,
    size: Option<usize>,
    /// Also for the VMs that are booting now.
    boot: Option<Span>,
    /// Makes this many more VMs fail their health check.
    unhealthy: usize,
    delete: bool,
}

pub fn meddle(gcp: &mut Gcp, change: Value, now: Moment) -> Result<(), String> {
    let mut change: Change = serde_json::from_value(change).map_err(|error| error.to_string())?;
    if let Some(locations) = change.unreachable.take() {
        gcp.settings.unreachable = locations;
    }
    for project in gcp.projects.values_mut() {
        project.advance_pools(now);
        if let Some(failure) = &change.fail_next_operation {
            project.operations.doomed = Some(failure.clone());
        }
        if let Some(name) = &change.delete_template {
            project.templates.by_key.retain(|_, template| template.name() != name);
        }
    }
    let Some(name) = change.group.take() else { return Ok(()) };
    let ending = format!("/{name}");
    for project in gcp.projects.values_mut() {
        if let Some(key) = project.groups.keys().find(|key| key.ends_with(&ending)).cloned() {
            return change_group(project, &key, change, now);
        }
    }
    Err(format!("there is no gcp group \"{name}\""))
}

fn change_group(project: &mut Project, key: &str, change: Change, now: Moment) -> Result<(), String> {
    let Some(group) = project.groups.get_mut(key).filter(|_| !change.delete) else {
        project.groups.remove(key);
        return Ok(());
    };
    group.advance(now);
    if let Some(boot) = change.boot {
        group.boot = boot;
        let soon = now + group.creation();
        for slot in &mut group.slots {
            slot.vm.until = slot.vm.until.map(|until| until.min(soon));
        }
    }
    for slot in
        group.slots.iter_mut().rev().filter(|slot| slot.vm.stage == Stage::Serving).take(change.unhealthy)
    {
        slot.vm.stage = Stage::Sick;
    }
    let repoint =
        change.template.map(|name| json!({ "instanceTemplate": format!("global/instanceTemplates/{name}") }));
    let resize = change.size.map(|size| json!({ "targetSize": size }));
    let patches = repoint.into_iter().chain(resize).filter_map(|patch| serde_json::from_value(patch).ok());
    for patch in patches.chain(change.patch) {
        group.patch(patch, &project.templates, now).map_err(|fault| fault.message)?;
    }
    group.changed(now);
    Ok(())
}
