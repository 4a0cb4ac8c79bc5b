//! Builds a `Group` for each node group, and one that summarises the cluster. Findings are added by the
//! caller.

use super::NodeGroupView;
use super::facts::facts;
use super::rollout::{events, rollout};
use crate::fleet::{
    Activity, ClusterLink, Coverage, Group, Health, HealthSignal, History, Member, ReadDepth, Rollout,
    RolloutState, Shortfall, UpdateStatus, assess,
};
use crate::text::Text;

/// Builds the group of one node group. For the template, it has only the nodes that the template launched.
pub fn to_group(view: &NodeGroupView) -> Group {
    let NodeGroupView { snapshot, node_group, .. } = *view;
    let mut group = snapshot.cluster.base_group(node_group);
    let blocker = snapshot.rolls.active().filter(|roll| !roll.covers(&node_group.id));
    group.blocked_by = blocker.map(|roll| format!("roll {} of {}", roll.id, snapshot.affected.names).into());
    group.rollout = view.last_roll.map(|roll| Box::new(rollout(snapshot, roll, view.nodes().iter())));
    group.health_signal = HealthSignal::Present;
    set_members(&mut group, view.nodes().iter().map(|node| view.member(node)).collect());
    if snapshot.cluster.flavour().has_disruption_budgets() {
        group.set_cluster(ClusterLink::new(&snapshot.cluster.template.name));
    }
    if node_group.image.is_none() {
        return Group { depth: ReadDepth::Named, ..group };
    }
    if !view.nodes().iter().any(|node| node.wire.has_unrecognised_status()) {
        group.activity = Activity::Idle;
    }
    if !view.is_template() {
        apply_minimum(view, &mut group, node_group.settings.limits.minimum);
    }
    apply_unfinished_roll(view, &mut group);
    group.previous = view.previous_image().map(Box::new);
    group.events = events(snapshot, |roll| roll.covers(&node_group.id));
    group.facts = facts(view);
    group
}

/// Turns the template's group into the cluster's. The cluster counts every node, and needs attention for as
/// long as any of its node groups does.
pub fn cluster_group(
    template: &NodeGroupView,
    mut cluster: Group,
    node_groups: &[Group],
    history: &dyn History,
) -> Group {
    let snapshot = template.snapshot;
    let parts: Vec<_> = node_groups.iter().chain([&cluster]).collect();
    let rollout = cluster_rollout(template, &parts, history);
    let update_status = worst(parts.iter().map(|group| group.update_status));
    let is_any = |activity: &Activity| parts.iter().any(|group| group.activity == *activity);
    let activity = [Activity::Unknown, Activity::Busy].into_iter().find(is_any).unwrap_or(Activity::Idle);
    let members = parts.into_iter().flat_map(Group::members).cloned().collect();
    let lacks_nodes =
        |group| matches!(Shortfall::of(group, Coverage::Intended), Some(Shortfall::Missing { .. }));

    cluster.rollout = rollout.map(Box::new);
    cluster.blocked_by = None;
    set_members(&mut cluster, members);
    cluster.update_status = update_status;
    cluster.activity = activity;
    cluster.impaired = node_groups.iter().any(lacks_nodes);
    apply_minimum(template, &mut cluster, snapshot.cluster.settings.min_nodes());
    cluster.events = events(snapshot, |_| true);
    cluster.facts.push(("node groups", Text::of(node_groups.len())));
    cluster
}

/// Returns the active roll, or else the worst roll that a part has not recovered from, or else the latest
/// roll.
fn cluster_rollout(template: &NodeGroupView, parts: &[&Group], history: &dyn History) -> Option<Rollout> {
    let snapshot = template.snapshot;
    let unresolved = parts.iter().filter_map(|group| {
        let rollout = group.rollout.as_deref()?;
        if !is_unfinished(rollout) || template.history.dismissed.contains(&rollout.id) {
            return None;
        }
        let assessment = assess(group, &history.get(&group.id), snapshot.timing, snapshot.taken_at);
        (assessment.failed_rollout.is_some() && !assessment.recovered).then_some(rollout)
    });
    let worst = unresolved.max_by_key(|rollout| (rollout.state == RolloutState::Failed, rollout.started_at));
    let latest = snapshot.rolls.latest()?;
    if worst.is_some() && !latest.is_active() {
        return worst.cloned();
    }
    Some(rollout(snapshot, latest, snapshot.all_nodes())).filter(|rollout| !is_unfinished(rollout))
}

/// Ocean sizes a group to fit its pods, so nodes count as missing only below its minimum.
fn apply_minimum(view: &NodeGroupView, group: &mut Group, minimum: Option<u32>) {
    let NodeGroupView { snapshot, node_group, .. } = *view;
    if snapshot.cluster.is_shut_down(node_group, snapshot.taken_at) {
        group.label = Some("shutdown hours".into());
        return;
    }
    let present = group.counts.total.unwrap_or(0).saturating_sub(group.counts.leaving.unwrap_or(0));
    if minimum > Some(present) {
        group.desired = minimum;
        // A recent edit may have raised the minimum or created the group, so its nodes may still be
        // launching.
        let was_just_edited = node_group.updated_at.is_some_and(|at| snapshot.is_within_warm_up(at));
        if was_just_edited && group.activity == Activity::Idle {
            group.activity = Activity::Busy;
        }
    }
}

/// Decides whether a roll that failed or was stopped still counts against the group.
fn apply_unfinished_roll(view: &NodeGroupView, group: &mut Group) {
    if !group.rollout.as_deref().is_some_and(is_unfinished) {
        return;
    }
    match group.update_status {
        // The image was restored, and no node runs the image that was being rolled out.
        UpdateStatus::Unknown if view.is_roll_superseded() => group.rollout = None,
        // A roll need not be for a new image, so it is unfinished even if the nodes that it missed run the
        // saved image. Those nodes count as up to date again once the roll is acknowledged.
        UpdateStatus::OnTarget if view.nodes().iter().any(|node| view.was_missed_by_roll(node)) => {
            group.update_status = UpdateStatus::Unknown;
            let assessment = assess(group, &view.history, view.snapshot.timing, view.snapshot.taken_at);
            if assessment.failed_rollout.is_none() {
                group.update_status = UpdateStatus::OnTarget;
            }
        }
        _ => {}
    }
}

fn is_unfinished(rollout: &Rollout) -> bool {
    matches!(rollout.state, RolloutState::Failed | RolloutState::Stopped)
}

fn worst(statuses: impl Iterator<Item = UpdateStatus>) -> UpdateStatus {
    let rank = |status: &UpdateStatus| match status {
        UpdateStatus::OnTarget => 0,
        UpdateStatus::Unknown => 1,
        UpdateStatus::Outdated => 2,
    };
    statuses.max_by_key(rank).unwrap_or(UpdateStatus::OnTarget)
}

/// A replaced node that is still draining does not affect the update status. Spot does not report a node's
/// image, so the number of up-to-date nodes stays unknown unless there are no nodes.
fn set_members(group: &mut Group, members: Vec<Member>) {
    let staying = members.iter().filter(|member| member.health != Health::Leaving);
    let update_status = worst(staying.map(|member| member.update_status));
    let on_target = if members.is_empty() { Some(0) } else { None };
    group.set_members(members);
    group.update_status = update_status;
    group.counts.on_target = on_target;
}
