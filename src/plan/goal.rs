//! What a plan must show of a group before it may say that it is done.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Disruption, GroupRequest, Step};
use crate::fleet::{Coverage, Group, ResourceId, Target, count};
use crate::text::Text;

/// A goal is journalled, so that `resume` proves what the plan first meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub group: ResourceId,
    /// The reference of the target that it must be on.
    pub target: Option<Text>,
    /// Whether the plan replaces any of its members.
    pub moves_members: bool,
    /// If the plan changes one version of a canary, that version's label. The proof covers only its members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Text>,
    /// Set if the plan replaces only named members, or a canary. The proof then covers only their replacements.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_members: Option<NamedMembers>,
}

/// A replacement can have a new id, so the members to prove are identified as all but the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedMembers {
    pub count: u32,
    /// The ids of the members that the plan leaves alone.
    pub others: Vec<Text>,
    /// A canary proves nothing unless at least one replacement is there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_canary: bool,
}

impl NamedMembers {
    /// Returns `None` if no member of the group is in the canary. The proof then covers the whole group.
    pub fn of_canary(group: &Group, is_taken: impl Fn(&Text) -> bool) -> Option<Self> {
        let ids = group.members().iter().map(|member| member.id.clone());
        let (taken, others): (Vec<_>, Vec<_>) = ids.partition(is_taken);
        (!taken.is_empty()).then(|| Self { count: count(taken.iter()), others, is_canary: true })
    }
}

impl Goal {
    pub fn is_canary(&self) -> bool {
        self.named_members.as_ref().is_some_and(|it| it.is_canary)
    }

    /// Returns a goal for each group of a request that rolls. `groups` is the read from which the steps were planned.
    pub fn all(request: &GroupRequest, steps: &[Step], groups: &[Group]) -> Vec<Self> {
        if request.intent.roll_options().is_none() {
            return Vec::new();
        }
        let goal = |id: &ResourceId| {
            let retarget = steps.iter().flat_map(|step| &step.target_changes).rfind(|it| it.group == *id);
            let saved = || groups.iter().find(|group| group.id == *id)?.target.as_ref();
            let mut disruptions = steps.iter().flat_map(|step| &step.disrupts);
            let named = request.intent.members();
            let members = groups.iter().filter(|group| group.id == *id).flat_map(Group::members);
            let others = members.filter(|member| !named.contains(&member.id)).map(|member| member.id.clone());
            let named_members = if request.intent.canary().is_some() {
                let is_taken = |member: &Text| {
                    let mut disruptions = steps.iter().flat_map(|step| &step.disrupts);
                    disruptions
                        .any(|it| matches!(it, Disruption::Named { members, .. } if members.contains(member)))
                };
                let group = groups.iter().find(|group| group.id == *id);
                group.zip(request.intent.roll_options()).and_then(|(group, options)| {
                    let existing: HashSet<_> = options.existing_canary(group, steps).into_iter().collect();
                    NamedMembers::of_canary(group, |member| existing.contains(member) || is_taken(member))
                })
            } else {
                let count = count(named.iter());
                (count > 0).then(|| NamedMembers { count, others: others.collect(), is_canary: false })
            };
            Self {
                named_members,
                group: id.clone(),
                target: retarget.map(|it| &it.to).or_else(saved).map(|target| target.reference.clone()),
                moves_members: disruptions.any(|it| it.group() == id && it.total() > 0),
                version: None,
            }
        };
        request.changes.iter().map(|change| goal(&change.id)).collect()
    }

    /// Returns the group's saved target that is this goal's, if it has one.
    pub fn saved_target<'g>(&self, group: &'g Group) -> Option<&'g Target> {
        let wanted = self.target.as_ref()?;
        group
            .saved_targets()
            .find(|saved| [&saved.reference, saved.exact()].iter().any(|it| it.eq_ignore_ascii_case(wanted)))
    }

    pub fn group_ids(goals: &[Self]) -> Vec<ResourceId> {
        goals.iter().map(|goal| goal.group.clone()).collect()
    }

    /// A roll may skip protected members, but one that skipped every member that was due has done nothing. A member
    /// that the operator named is never excused.
    pub fn coverage(&self) -> Coverage {
        if self.moves_members && self.named_members.is_none() {
            Coverage::Unprotected
        } else {
            Coverage::Intended
        }
    }
}
