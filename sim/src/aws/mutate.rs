//! Applies changes that someone other than the client makes, such as `{"group": "web", "version": "2"}`.

use serde::Deserialize;
use serde_json::Value;

use super::capacity::CapacityRange;
use super::region::{Region, replay_refresh};
use super::scenario::{RefreshSpec, UpdateSpec};
use crate::clock::{Moment, Span};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    /// The name of a group or of a node group.
    group: String,
    /// Adds a version to the group's launch template.
    publish: bool,
    version: Option<String>,
    size: Option<u32>,
    /// Protects this many instances from scale-in, and removes protection from the rest.
    protected: Option<usize>,
    /// Makes the first instances, this many of them, fail the load balancer's health check.
    unhealthy: usize,
    boot: Option<Span>,
    /// Sets the template's image parameter to the image with this number.
    parameter: Option<u32>,
    /// Suspends these processes, and resumes all others.
    suspended: Option<Vec<String>>,
    reset_fewest_serving: bool,
    cancel: bool,
    refresh: Option<RefreshSpec>,
    lift_budgets: bool,
    update: Option<UpdateSpec>,
    delete: bool,
}

pub fn apply<'a>(
    mut regions: impl Iterator<Item = &'a mut Region>,
    change: Value,
    now: Moment,
) -> Result<(), String> {
    let change: Change = serde_json::from_value(change).map_err(|error| error.to_string())?;
    let name = &change.group;
    let missing = || format!("there is no Auto Scaling group or node group named {name:?}");
    let has_it = |region: &&mut Region| {
        region.groups.contains_key(name) || region.node_groups.iter().any(|it| it.spec.name == *name)
    };
    let region = regions.find(has_it).ok_or_else(missing)?;
    region.advance(now);
    let node_group = region.node_groups.iter_mut().find(|node_group| node_group.spec.name == *name);
    let key = node_group.as_ref().map_or(name, |node_group| &node_group.group).clone();
    let group = region.groups.get_mut(&key).ok_or_else(missing)?;
    if let Some(template) = region.templates.get_mut(&group.launch.template) {
        template.latest += u32::from(change.publish);
        template.parameter = change.parameter.unwrap_or(template.parameter);
    }
    if let Some(suspended) = change.suspended {
        group.spec.suspended = suspended;
    }
    if change.reset_fewest_serving {
        group.capacity_range = CapacityRange::default().including(group);
    }
    let newest = region.templates.get(&group.launch.template).map(|template| template.latest.to_string());
    let is_repointed = change.version.is_some() && change.version != newest;
    group.launch.version = change.version.unwrap_or_else(|| group.launch.version.clone());
    group.spec.size = change.size.unwrap_or(group.spec.size);
    group.spec.boot = change.boot.unwrap_or(group.spec.boot);
    if let Some(count) = change.protected {
        for (index, instance) in group.instances.iter_mut().enumerate() {
            instance.protected = index < count;
        }
    }
    for instance in group.instances.iter_mut().take(change.unhealthy) {
        instance.bad = true;
    }
    if change.cancel {
        group.cancel().map_err(|error| error.message)?;
    }
    if let Some(refresh) = change.refresh {
        replay_refresh(group, refresh, now, &region.templates)?;
    }
    if let Some(node_group) = node_group {
        // EKS reports this issue when a node group's Auto Scaling group no longer uses EKS's copy of the template.
        if is_repointed {
            node_group.spec.issue = Some("Ec2LaunchTemplateVersionMismatch".into());
        }
        node_group.spec.drain_blocked &= !change.lift_budgets;
        if let Some(update) = change.update {
            node_group.replay_update(group, &update, now, &mut region.templates)?;
        }
    }
    if change.delete {
        region.groups.remove(&key);
        region.node_groups.retain(|node_group| node_group.group != key);
    }
    Ok(())
}
