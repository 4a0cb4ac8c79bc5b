//! Lays out a plan for review: which groups it changes, what is at stake, the steps, and the caveats.

mod caveats;
mod changes;
mod review;
mod waves;

use super::row::target_noun;
use super::{Arrow, Block, Blocks, Styled, Tone};
use crate::fleet::{GuardLevel, Qualifiers, ResourceId};
use crate::plan::{GroupPlan, Impact, Plan, Step};
use crate::text::Text;
pub use caveats::{exclusions, undo};
pub use changes::blast_radius;
pub use review::review;
pub use waves::{WaveSummary, estimate, summaries, wave_name};

/// A longer list of steps is shortened in the middle.
const MAX_STEPS: usize = 8;
const FIRST_STEPS: usize = 4;
const LAST_STEPS: usize = 3;
/// A plan with more groups gives each of them one line.
const MAX_GROUPS_IN_FULL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Like `Summary`, but with one line for each group as soon as there are two, to fit a small screen.
    Compact,
    Summary,
    /// Every step of every group, with the request that it sends.
    Requests,
}

/// The guards that refuse the plan.
pub fn violations(plan: &Plan) -> Blocks {
    let mut violations: Vec<_> = plan.blocking_violations().collect();
    violations.dedup();
    let mut blocks = Blocks::default();
    blocks.field("refused", Tone::Bad, violations);
    blocks
}

/// Whether a deploy was refused before it got any step, so that its waves would only say that they replace nothing.
pub fn is_only_a_refusal(plan: &Plan) -> bool {
    // What follows a canary is planned by itself, and has steps even if the canary is refused.
    let mut groups = plan.group_plans.iter().filter(|it| plan.schedule.canary_before(it.index).is_none());
    plan.schedule.is_staged()
        && plan.blocking_violations().next().is_some()
        && groups.clone().any(|group| !group.proposal.violations.is_empty())
        && groups.all(|group| group.steps().is_empty() && !group.is_queued())
}

/// What applies to the whole plan. For several groups, that is the total, every name, and the caveats.
///
/// Show it where it cannot scroll out of sight, so that no group is confirmed unseen: at the top of a dialog,
/// or just above a prompt.
pub fn overview(plan: &Plan) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.field("note", Tone::Warning, exclusions(plan));
    if plan.group_plans.len() <= 1 {
        blocks.append(waves::schedule(plan));
        return blocks;
    }
    blocks.paragraph(Tone::Strong, changes::order(plan));
    blocks.field("impact", plan.impact().into(), [changes::total(plan)]);
    blocks.append(waves::schedule(plan));
    // A group with a canary is named once.
    let is_repeat = |group: &&GroupPlan| {
        plan.group_plans.iter().any(|it| Some(it.index) == plan.schedule.canary_before(group.index))
    };
    let (unchanged, changed): (Vec<_>, Vec<_>) =
        plan.group_plans.iter().filter(|group| !is_repeat(group)).partition(|group| is_no_op(group));
    let qualifiers = plan.qualifiers();
    let mut by_source: Vec<(Vec<Styled>, Vec<Text>)> = Vec::new();
    for group in changed {
        let heading = source_and_identity(group);
        match by_source.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, names)) => names.push(qualified_name(group, &qualifiers)),
            None => by_source.push((heading, vec![qualified_name(group, &qualifiers)])),
        }
    }
    for (heading, names) in by_source {
        blocks.heading(heading);
        blocks.field("", Tone::Strong, [names.join(", ")]);
    }
    if !unchanged.is_empty() {
        let names: Vec<_> = unchanged.into_iter().map(|group| qualified_name(group, &qualifiers)).collect();
        blocks.field("skipped", Tone::Faint, [names.join(", ")]);
    }
    blocks.append(caveats::of_all_groups(plan));
    blocks
}

/// What happens to each group.
pub fn groups(plan: &Plan, detail: Detail, arrow: Arrow) -> Blocks {
    let is_one_line_each = match detail {
        Detail::Compact => plan.group_plans.len() > 1,
        Detail::Summary => plan.group_plans.len() > MAX_GROUPS_IN_FULL,
        Detail::Requests => false,
    };
    let mut blocks = Blocks::default();
    let (qualifiers, mut last_wave) = (plan.qualifiers(), None);
    for group in &plan.group_plans {
        let wave = plan.schedule.wave_of(group.index);
        if plan.schedule.wave_count() > 1 && last_wave.replace(wave) != Some(wave) {
            blocks.gap();
            blocks.paragraph(Tone::Busy, format!("{}:", wave_name(plan, wave)));
        }
        if is_one_line_each {
            blocks.push(group_in_one_line(group, &qualified_name(group, &qualifiers), arrow));
        } else {
            blocks.section(group_in_full(plan, group, &qualified_name(group, &qualifiers), detail, arrow));
        }
    }
    blocks
}

fn group_in_one_line(group: &GroupPlan, name: &Text, arrow: Arrow) -> Block {
    let mut parts = changes::transitions(group, arrow);
    parts.extend(changes::impact(group));
    parts.extend(group.proposal.notes.iter().map(|note| note.trim_end_matches('.').to_owned()));
    Block::Item {
        marker: Tone::Strong.text(format!("{name}:")),
        body: Tone::from(group.impact()).text(parts.join("; ")),
    }
}

fn group_in_full(plan: &Plan, group: &GroupPlan, name: &Text, detail: Detail, arrow: Arrow) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.heading([Tone::Strong.text(name)].into_iter().chain(source_and_identity(group)));
    blocks.field("only", Tone::Strong, changes::named_members(group));
    let label = group.proposal.groups.first().map_or("version", |first| target_noun(first.kind));
    blocks.field(label, Tone::Strong, changes::transitions(group, arrow));
    blocks.field("impact", group.impact().into(), changes::impact(group));
    blocks.field("note", Tone::Plain, &group.proposal.notes);
    blocks.append(steps(group, detail));
    if plan.group_plans.len() == 1 {
        blocks.append(caveats::of_all_groups(plan));
    } else {
        blocks.append(caveats::of_one_among_many(group));
    }
    blocks
}

/// A group that a cloud refuses has no steps either, but that does not mean that it needs none.
fn is_no_op(group: &GroupPlan) -> bool {
    group.impact() == Impact::Nothing && group.proposal.violations.is_empty()
}

/// Prefixes a pool's name with its cluster's, since every cluster has a pool called `system`.
fn qualified_name(group: &GroupPlan, qualifiers: &Qualifiers) -> Text {
    let names = Text::list(group.proposal.resources.iter().map(|it| qualifiers.name(it)), usize::MAX);
    let is_selected = |id: &ResourceId| group.proposal.resources.iter().any(|resource| resource.id == *id);
    match group.proposal.groups.iter().find_map(|group| group.parent.as_ref()) {
        Some(cluster) if !is_selected(&cluster.id) => format!("{}/{names}", cluster.name).into(),
        _ => names,
    }
}

/// The source with its guard level, the account, and who the operator is signed in as.
fn source_and_identity(group: &GroupPlan) -> Vec<Styled> {
    let level = group.policy.level;
    let tone = if level == GuardLevel::Production { Tone::Warning } else { Tone::Plain };
    let mut parts = vec![tone.text(format!("{} ({level})", group.source))];
    parts.extend(group.proposal.resources.first().map(|resource| Tone::Plain.text(&resource.account)));
    parts.extend(group.identity.as_ref().map(|identity| Tone::Plain.text(format!("as {identity}"))));
    parts
}

fn steps(group: &GroupPlan, detail: Detail) -> Blocks {
    let steps = group.steps();
    let is_shortened = detail != Detail::Requests && steps.len() > MAX_STEPS;
    let hidden = if is_shortened { FIRST_STEPS..steps.len() - LAST_STEPS } else { 0..0 };
    let mut blocks = Blocks::default();
    for (index, step) in steps.iter().enumerate() {
        if hidden.contains(&index) {
            if index == hidden.start {
                blocks.field("", Tone::Faint, [format!("({} more steps)", hidden.len())]);
            }
            continue;
        }
        let number = group.steps_done() + index + 1;
        let tone = if step.is_write() { Tone::Plain } else { Tone::Faint };
        blocks.field(&format!("{number} {}", step.kind), tone, [&step.summary]);
        if detail == Detail::Requests {
            blocks.append(request(step));
        }
    }
    blocks
}

fn request(step: &Step) -> Blocks {
    let mut blocks = Blocks::default();
    if let Some(preview) = &step.preview {
        blocks.verbatim("", Tone::Busy, [format!("{} {}", preview.method, preview.url)]);
        blocks.verbatim("", Tone::Plain, preview.body_lines());
    } else if step.is_write() {
        blocks.field("", Tone::Faint, ["(the request is built when this step starts)"]);
    }
    blocks
}
