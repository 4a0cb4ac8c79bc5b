//! Plans a canary, which is a roll of a few named nodes, and chooses the nodes of the roll that follows it.

use std::collections::BTreeSet;

use super::builder::PlanBuilder;
use super::roll::add_roll_steps;
use crate::clouds::PlanError;
use crate::clouds::shared::canary;
use crate::clouds::spot::ocean::action::RollSelection;
use crate::clouds::spot::ocean::model::{Node, NodeGroup};
use crate::fleet::{Health, Member, UpdateStatus, count};
use crate::plan::{CanarySize, Goal, NamedMembers, RollOptions};
use crate::text::{Text, counted};

pub fn plan(builder: &mut PlanBuilder, size: CanarySize, options: &RollOptions) -> Result<(), PlanError> {
    let (mut ids, mut existing) = (BTreeSet::new(), BTreeSet::new());
    for selected in builder.selected_node_groups() {
        let running = existing_canary(builder, selected, options);
        let members = candidates(builder, selected);
        let mut due: Vec<_> = members.iter().filter(|member| !running.contains(&member.id)).collect();
        due.sort_by_key(|member| member.health != Health::Unhealthy);
        canary::choose(&mut due, size, count(members.iter()), running.len());
        ids.extend(due.into_iter().map(|member| member.id.clone()));
        existing.extend(running);
    }
    let snapshot = builder.snapshot;
    let has_canary = |it: &&NodeGroup| snapshot.nodes_of(&it.id).iter().any(|node| ids.contains(&node.id));
    let of = snapshot.all_node_groups().filter(has_canary).map(|it| it.id.clone()).collect();
    if !ids.is_empty() || existing.is_empty() {
        add_roll_steps(builder, RollSelection::Named { of, ids: ids.clone() }, options)?;
    }
    ids.extend(existing);
    builder.warn_of_scheduled_rolls();
    canary::describe(&mut builder.proposal);

    // The steps do not say which nodes go, because Ocean forms the batches.
    let mut goals = Goal::all(builder.request, &builder.proposal.steps, &builder.proposal.groups);
    for goal in &mut goals {
        let group = builder.proposal.groups.iter().find(|group| group.id == goal.group);
        goal.named_members = group.and_then(|group| NamedMembers::of_canary(group, |id| ids.contains(id)));
    }
    builder.proposal.goals = goals;
    Ok(())
}

fn existing_canary<'a>(
    builder: &PlanBuilder<'a>,
    selected: &'a NodeGroup,
    options: &RollOptions,
) -> Vec<Text> {
    let keeps_images = !covered_by(builder, selected).into_iter().any(|it| changes_image(builder, it));
    let group = builder.proposal.groups.iter().find(|group| keeps_images && group.id == selected.id);
    group.map(|group| options.existing_canary(group, &builder.proposal.steps)).unwrap_or_default()
}

/// The nodes of a selected group, as they will be once its image is saved. A cluster has those of every node group.
fn candidates<'a>(builder: &PlanBuilder<'a>, selected: &'a NodeGroup) -> Vec<Member> {
    let mut members = Vec::new();
    for node_group in covered_by(builder, selected) {
        let (view, gets_new_image) = (builder.view(node_group), changes_image(builder, node_group));
        for node in view.nodes() {
            let mut member = view.member(node);
            member.update_status = match member.update_status {
                _ if gets_new_image => UpdateStatus::Outdated,
                UpdateStatus::Outdated => UpdateStatus::Outdated,
                // Only a node that is known to be outdated is a better canary than any other.
                UpdateStatus::OnTarget | UpdateStatus::Unknown => UpdateStatus::OnTarget,
            };
            members.push(member);
        }
    }
    members.retain(|member| member.health != Health::Leaving);
    members
}

fn covered_by<'a>(builder: &PlanBuilder<'a>, selected: &'a NodeGroup) -> Vec<&'a NodeGroup> {
    let snapshot = builder.snapshot;
    if snapshot.cluster.is_template(selected) { snapshot.all_node_groups().collect() } else { vec![selected] }
}

fn changes_image(builder: &PlanBuilder, node_group: &NodeGroup) -> bool {
    let mut changes = builder.proposal.steps.iter().flat_map(|step| &step.target_changes);
    changes.any(|change| change.group == node_group.id)
}

/// Selects every node but those that were launched since the canary began. Returns `None` if there are none of those.
pub fn select_rest(builder: &mut PlanBuilder) -> Option<RollSelection> {
    let node_groups: Vec<_> = builder.selected_node_groups().flat_map(|it| covered_by(builder, it)).collect();
    let except: BTreeSet<_> = node_groups.iter().flat_map(|it| launched_since_canary(builder, it)).collect();
    if except.is_empty() {
        return None;
    }
    builder
        .proposal
        .note(format!("Keeps {} launched since the canary began.", counted(except.len(), "node")));
    let of: BTreeSet<_> = node_groups.iter().map(|node_group| node_group.id.clone()).collect();
    Some(RollSelection::Nodes { of: of.into_iter().collect(), except })
}

/// The plan holds the cluster's lock, so the group's latest roll of named nodes is its canary.
fn launched_since_canary<'a>(builder: &PlanBuilder<'a>, node_group: &'a NodeGroup) -> Vec<Text> {
    let latest = builder.snapshot.rolls.newest_first().find(|roll| roll.covers(&node_group.id));
    let began = latest.filter(|roll| roll.is_of_named_nodes).and_then(|roll| roll.started_at());
    let Some(began) = began.filter(|_| !changes_image(builder, node_group)) else { return Vec::new() };
    let view = builder.view(node_group);
    let is_new =
        |node: &&Node| node.wire.created_at.is_some_and(|at| at >= began && view.images.is_on_target(at));
    view.nodes().iter().filter(is_new).map(|node| node.id.clone()).collect()
}
