//! Describes what a plan changes: the versions, how much it replaces, and in what order.

use std::collections::HashSet;

use crate::fleet::Group;
use crate::plan::{BlastRadius, GroupPlan, Impact, Intent, Plan};
use crate::present::Arrow;
use crate::text::{Text, counted, or_unknown};

/// Each change of image or template, as `old → new`. A plain roll has none, so it gives the current one.
pub fn transitions(group_plan: &GroupPlan, arrow: Arrow) -> Vec<String> {
    if let Some((from, to)) = &group_plan.proposal.transition {
        return vec![format!("{from} {arrow} {to}")];
    }
    let groups = &group_plan.proposal.groups;
    let mut lines = Vec::new();
    for change in group_plan.steps().iter().flat_map(|step| &step.target_changes) {
        let group = groups.iter().find(|group| group.id == change.group);
        let name = group.map_or(change.group.as_str(), |group| &group.name);
        let from = change.from.as_ref().map_or("?", |from| &from.label);
        lines.push(with_name(group_plan, name, format!("{from} {arrow} {}", change.to.label)));
    }
    if lines.is_empty() {
        for group in groups.iter().filter(|group| replaces_members_of(group_plan, group)) {
            let unchanged = group.target.as_ref().map(|target| format!("{} (unchanged)", target.label));
            lines.extend(unchanged.map(|line| with_name(group_plan, &group.name, line)));
        }
    }
    lines
}

fn replaces_members_of(group_plan: &GroupPlan, group: &Group) -> bool {
    let mut disruptions = group_plan.steps().iter().flat_map(|step| &step.disrupts);
    disruptions.any(|disruption| *disruption.group() == group.id && disruption.total() > 0)
}

/// What is replaced or deleted.
pub fn impact(group_plan: &GroupPlan) -> Vec<String> {
    match group_plan.impact() {
        Impact::Nothing if super::is_no_op(group_plan) => vec!["nothing to change".into()],
        Impact::Nothing => Vec::new(),
        Impact::Changes => vec![format!("replaces no {}s", noun([group_plan]))],
        Impact::Replaces | Impact::Deletes => {
            let mut lines = Vec::new();
            for radius in group_plan.blast_radius() {
                lines.push(with_name(group_plan, &radius.group, blast_radius(&radius)));
            }
            let deletions = group_plan.steps().iter().filter(|step| step.deletes.is_some());
            lines.extend(deletions.map(|step| step.summary.to_string()));
            if group_plan.is_queued() {
                lines.push("starts after the running rollout ends".into());
            }
            lines
        }
    }
}

/// `replaces 12 of 12 in 3 batches; up to 4 healthy VMs down at once`.
pub fn blast_radius(radius: &BlastRadius) -> String {
    let healthy = format!("healthy {}", radius.noun);
    let down = match radius.down_at_once {
        0 => format!("no {healthy} goes down"),
        down => format!("up to {} down at once", counted(down, &healthy)),
    };
    let (size, batches) = (or_unknown(radius.size), counted(radius.batches, "batch"));
    format!("replaces {} of {size} in {batches}; {down}", radius.replaced)
}

/// Every member that a roll is limited to. The list is never shortened, so that none is confirmed unseen.
pub fn named_members(group_plan: &GroupPlan) -> Option<String> {
    let (_, names) = group_plan.named_members()?;
    Some(names.into_iter().map(Text::as_str).collect::<Vec<_>>().join(", "))
}

/// `changes 3 groups and replaces 12 instances`.
pub fn total(plan: &Plan) -> String {
    let changed = || plan.group_plans.iter().filter(|group| group.impact() != Impact::Nothing);
    let groups: HashSet<_> = changed().flat_map(|group| &group.proposal.resources).map(|it| &it.id).collect();
    let replaced: u32 = changed().flat_map(GroupPlan::blast_radius).map(|radius| radius.replaced).sum();
    // A queued roll is planned again when it starts.
    let estimate =
        if changed().any(GroupPlan::is_queued) { " (an estimate until queued rolls start)" } else { "" };
    format!(
        "changes {} and replaces {}{estimate}",
        counted(groups.len(), "group"),
        counted(replaced, noun(changed()))
    )
}

/// How the groups of a plan follow one another.
pub fn order(plan: &Plan) -> String {
    let groups = counted(plan.resources().count(), "group");
    let waves: HashSet<_> = plan.group_plans.iter().map(|group| plan.schedule.wave_of(group.index)).collect();
    let groups = match waves.len() {
        0 | 1 => groups,
        waves => format!("{groups} in {waves} waves"),
    };
    if plan.intent == Intent::Cancel {
        format!("{groups}, all at once")
    } else {
        format!("{groups}, {} at a time; the first failure stops the rest", plan.options.parallel)
    }
}

/// The word for the members of these groups. A node is an instance too, so that word covers a mixture.
pub fn noun<'a>(group_plans: impl IntoIterator<Item = &'a GroupPlan>) -> &'static str {
    let groups = group_plans.into_iter().flat_map(|group_plan| &group_plan.proposal.groups);
    let mut nouns = groups.map(|group| group.member_noun());
    match nouns.next() {
        Some(first) if nouns.all(|other| other == first) => first,
        _ => "instance",
    }
}

/// Prefixes `line` with the group's name if the plan covers several groups, as that of an Ocean cluster can.
fn with_name(group_plan: &GroupPlan, name: &str, line: String) -> String {
    if group_plan.proposal.groups.len() > 1 { format!("{name}: {line}") } else { line }
}
