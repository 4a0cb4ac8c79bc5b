//! Describes what a plan leaves behind: the end state, how to undo it, drift, and warnings.

use indexmap::{IndexMap, IndexSet};

use super::changes;
use crate::fleet::Resource;
use crate::plan::{GroupPlan, Impact, Outcome, Plan, Undo, UndonePlan};
use crate::present::{Blocks, Tone};
use crate::text::Text;

const MAX_DRIFT_FIELDS: usize = 12;
const MAX_GROUPS_NAMED: usize = 3;

/// The caveats of the whole plan. Each appears once, and names its groups unless it applies to all of them.
pub fn of_all_groups(plan: &Plan) -> Blocks {
    // The way to undo differs from group to group, so for several groups only the impossible ones are listed.
    let shared_undo = |group: &GroupPlan| {
        if plan.group_plans.len() == 1 || is_irreversible(group) { undo(group) } else { None }
    };
    let mut blocks = Blocks::default();
    blocks.field("after", Tone::Plain, merge(plan, |group| group.proposal.end_state.clone()));
    blocks.field("undo", Tone::Plain, merge(plan, shared_undo));
    blocks.field("drift", Tone::Plain, merge(plan, drift));
    blocks.field("warning", Tone::Warning, merge(plan, |group| plan.warnings(group)));
    blocks
}

/// What [`of_all_groups`] leaves out when a plan has several groups.
pub fn of_one_among_many(group: &GroupPlan) -> Blocks {
    let mut blocks = Blocks::default();
    if !is_irreversible(group) {
        blocks.field("undo", Tone::Plain, undo(group));
    }
    blocks
}

fn is_irreversible(group: &GroupPlan) -> bool {
    matches!(group.proposal.undo, Undo::Impossible(_))
}

/// How to undo one group's part of a plan, if there is anything to undo.
pub fn undo(group: &GroupPlan) -> Option<Text> {
    match &group.proposal.undo {
        Undo::By(how) => Some(how.clone()),
        Undo::Impossible(reason) => Some(format!("This cannot be undone: {reason}").into()),
        Undo::NotNeeded if group.impact() == Impact::Replaces && group.resumption.is_none() => {
            let noun = changes::noun([group]);
            Some(format!("Replaced {noun}s are gone. A rollback returns to the last good version.").into())
        }
        Undo::NotNeeded => None,
    }
}

fn drift(group: &GroupPlan) -> Option<Text> {
    if group.proposal.drift.is_empty() {
        return None;
    }
    let fields = Text::list(&group.proposal.drift, MAX_DRIFT_FIELDS);
    Some(format!("Terraform or Pulumi will revert this change to {fields}").into())
}

/// Explains why this run does not touch some of the selected groups.
pub fn exclusions(plan: &Plan) -> Vec<Text> {
    let qualifiers = plan.qualifiers();
    let names =
        |groups: &[Resource]| Text::list(groups.iter().map(|group| qualifiers.name(group)), usize::MAX);
    let mut notes = Vec::new();
    if let Some(UndonePlan { id, operator, is_unfinished, .. }) = plan.undoes.as_deref() {
        if *is_unfinished {
            notes.push(format!("First stops {operator}'s plan {id}, which cannot be resumed afterwards."));
        }
        if !plan.left_alone.is_empty() {
            notes.push(format!(
                "Not touched, because plan {id} did not repoint them: {}.",
                names(&plan.left_alone)
            ));
        }
        for skipped in &plan.earlier {
            notes.extend(skipped.message.iter().map(|why| format!("{}: {why}.", names(&skipped.resources))));
        }
        return notes.into_iter().map(Text::from).collect();
    }
    if !plan.left_alone.is_empty() {
        notes.push(format!(
            "Not rolled back, because nothing shows that the same deploy changed them: {}. To roll one back \
             anyway, select it alone.",
            names(&plan.left_alone)
        ));
    }
    for earlier in plan.earlier.iter().filter(|earlier| earlier.outcome != Outcome::Done) {
        notes.push(format!(
            "{}: {} in the earlier run.",
            names(&earlier.resources),
            earlier.outcome.describe()
        ));
    }
    notes.into_iter().map(Text::from).collect()
}

fn merge<T: IntoIterator<Item = Text>>(plan: &Plan, lines_of: impl Fn(&GroupPlan) -> T) -> Vec<String> {
    let mut groups_by_line: IndexMap<Text, Vec<Text>> = IndexMap::new();
    for group in &plan.group_plans {
        for line in lines_of(group) {
            groups_by_line.entry(line).or_default().push(group.title());
        }
    }
    let qualify = |(line, groups): (Text, Vec<Text>)| {
        let is_shared = groups.len() >= plan.group_plans.len();
        let groups: IndexSet<_> = groups.into_iter().collect();
        let names_its_group = groups.iter().all(|name| line.starts_with(&format!("{name} ")));
        if !is_shared && !names_its_group {
            format!("{line} ({})", Text::list(groups, MAX_GROUPS_NAMED))
        } else {
            line.to_string()
        }
    };
    groups_by_line.into_iter().map(qualify).collect()
}
