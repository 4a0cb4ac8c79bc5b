//! A whole plan, and the part of it for each group.

use std::fmt;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::guards::Serving;
use super::{
    DeployOptions, Disruption, DrivenBy, EndedGroupPlan, GroupRequest, GuardId, GuardPolicy, Intent,
    Proposal, Schedule, Step, UndonePlan, Violation,
};
use crate::fleet::{Group, Qualifiers, Resource, ResourceId, SourceName};
use crate::text::{Text, counted};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlanId(Text);

impl PlanId {
    pub fn random() -> Self {
        Self(format!("p-{:08x}", Uuid::new_v4().as_fields().0).into())
    }

    pub fn text(&self) -> &Text {
        &self.0
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Everything that runs under one confirmation.
#[derive(Clone, Debug)]
pub struct Plan {
    pub id: PlanId,
    pub intent: Intent,
    /// In the order of their waves. A group with a canary has two.
    pub group_plans: Vec<GroupPlan>,
    pub schedule: Schedule,
    /// In a resumed plan, the groups that will not run now. They count towards its result.
    pub earlier: Vec<EndedGroupPlan>,
    /// Selected groups that a rollback leaves alone, because the deploy never reached them.
    pub left_alone: Vec<Resource>,
    /// What tells those apart from other selected groups of the same name.
    pub namesakes: Qualifiers,
    pub options: RunOptions,
    pub selection: SelectedBy,
    /// This is set for `rollback --plan`. `earlier` then has the groups that cannot go back.
    pub undoes: Option<Box<UndonePlan>>,
}

/// How the groups were chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectedBy {
    Named,
    /// By a glob, so the operator may not know how many it matched.
    Glob,
    /// They are what is left of an interrupted plan.
    Resumed,
}

/// The options that apply to the whole plan. They are journalled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub parallel: NonZeroUsize,
    /// Start the platform's rollout, and do not follow it.
    pub no_wait: bool,
    pub reason: Option<Text>,
    pub overrides: Vec<GuardId>,
    #[serde(skip_serializing_if = "DeployOptions::is_default")]
    pub deploy: DeployOptions,
    /// Send a cancel even if the journal cannot be written.
    #[serde(skip)]
    pub without_journal: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            parallel: NonZeroUsize::MIN,
            no_wait: false,
            reason: None,
            overrides: Vec::new(),
            deploy: DeployOptions::default(),
            without_journal: false,
        }
    }
}

/// One group's part of a plan, with every guard's verdict. On Ocean it can cover several node groups of one cluster.
#[derive(Clone, Debug)]
pub struct GroupPlan {
    /// Its index in the plan as that was first journalled.
    pub index: usize,
    pub source: SourceName,
    pub identity: Option<Text>,
    pub policy: GuardPolicy,
    pub request: GroupRequest,
    pub proposal: Proposal,
    /// Every guard's violations, including the cloud's own. [`Plan::blocking_violations`] returns those that refuse
    /// the plan.
    pub violations: Vec<Violation>,
    /// The running plans, in this process or another, that hold its groups. It stops them or queues behind them.
    pub held_by: Vec<PlanId>,
    /// This is set if an earlier run started the group. Its steps are then not planned again.
    pub resumption: Option<Resumption>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resumption {
    /// The index of the step to continue from.
    pub step: usize,
    /// Its write may have been made, so it is observed before anything is sent.
    pub in_doubt: bool,
}

/// What the most disruptive of a plan's steps does. The mildest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Impact {
    Nothing,
    Changes,
    Replaces,
    Deletes,
}

/// How much of a group a plan replaces, and how much is down at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BlastRadius {
    pub group: Text,
    pub size: Option<u32>,
    pub replaced: u32,
    /// Serving members that may be down at the same time.
    pub down_at_once: u32,
    pub batches: u32,
    /// What the group calls its members.
    #[serde(skip)]
    pub noun: &'static str,
}

impl Proposal {
    pub fn impact(&self) -> Impact {
        impact_of(&self.steps)
    }
}

fn impact_of(steps: &[Step]) -> Impact {
    let effect = |step: &Step| match step {
        _ if step.deletes.is_some() => Impact::Deletes,
        _ if step.disrupts.iter().any(|disruption| disruption.total() > 0) => Impact::Replaces,
        _ if step.is_write() => Impact::Changes,
        _ => Impact::Nothing,
    };
    steps.iter().map(effect).max().unwrap_or(Impact::Nothing)
}

impl GroupPlan {
    /// Returns how many steps an earlier run finished. The rest keep their numbers.
    pub fn steps_done(&self) -> usize {
        self.resumption.map_or(0, |resumption| resumption.step)
    }

    /// Returns the steps that are still to run.
    pub fn steps(&self) -> &[Step] {
        self.proposal.steps.get(self.steps_done()..).unwrap_or_default()
    }

    pub fn title(&self) -> Text {
        Resource::title(&self.proposal.resources)
    }

    pub fn impact(&self) -> Impact {
        // What a queued roll will replace is not known until the rollout ahead of it has ended.
        let least = match self.held_by.as_slice() {
            _ if self.is_queued() => Impact::Replaces,
            [] => Impact::Nothing,
            _ => Impact::Changes,
        };
        impact_of(self.steps()).max(least)
    }

    /// Whether it will wait for a running rollout before it starts.
    pub fn is_queued(&self) -> bool {
        self.resumption.is_none()
            && self.request.intent.queues()
            && (!self.held_by.is_empty()
                || self.proposal.groups.iter().any(|group| group.busy_with().is_some()))
    }

    /// Whether it continues only as long as rolltop runs.
    pub fn needs_rolltop(&self) -> bool {
        self.is_queued() || self.proposal.driven_by == DrivenBy::Rolltop && !self.steps().is_empty()
    }

    /// Whether it queues behind a plan that holds its groups, or stops it, instead of being refused.
    pub fn can_wait_for_locks(&self) -> bool {
        self.resumption.is_none()
            && (self.request.intent.queues() || self.request.intent.policy().preempts_plans)
    }

    /// Returns the ids that it locks against other plans while it runs.
    pub fn locks(&self) -> Vec<ResourceId> {
        let units = self.proposal.groups.iter().map(|group| &group.unit);
        let mut locks: Vec<_> =
            units.chain(self.request.changes.iter().map(|change| &change.id)).cloned().collect();
        locks.sort();
        locks.dedup();
        locks
    }

    /// If it replaces only named members, returns what the group calls its members, and their names.
    pub fn named_members(&self) -> Option<(&'static str, Vec<&Text>)> {
        let ids = self.request.intent.members();
        if ids.is_empty() {
            return None;
        }
        let group_id = &self.request.changes.first()?.id;
        let group = self.proposal.groups.iter().find(|group| group.id == *group_id);
        let members = group.map_or(&[][..], Group::members);
        // A member that an earlier run has already replaced is known only by its id.
        let names = ids.iter().map(|id| members.iter().find(|it| it.id == *id).map_or(id, |it| &it.name));
        Some((group.map_or("instance", Group::member_noun), names.collect()))
    }

    pub fn blast_radius(&self) -> Vec<BlastRadius> {
        let of_group = |group: &Group| {
            let disruptions =
                || self.steps().iter().flat_map(|s| &s.disrupts).filter(|d| *d.group() == group.id);
            let batches = |disruption: &Disruption| match disruption {
                Disruption::Named { .. } => 1,
                Disruption::Platform { total, at_once, .. } => total.div_ceil((*at_once).max(1)),
            };
            let serving = Serving::of(group);
            let radius = BlastRadius {
                group: group.name.clone(),
                size: group.desired.or(group.counts.total),
                replaced: disruptions().map(Disruption::total).sum(),
                down_at_once: disruptions().map(|d| serving.down_at_once(d)).max()?,
                batches: disruptions().map(batches).sum(),
                noun: group.member_noun(),
            };
            (radius.replaced > 0).then_some(radius)
        };
        self.proposal.groups.iter().filter_map(of_group).collect()
    }
}

impl Plan {
    pub fn impact(&self) -> Impact {
        let stops_plan = self.undoes.as_ref().is_some_and(|undone| undone.is_unfinished);
        let least = if stops_plan { Impact::Changes } else { Impact::Nothing };
        self.group_plans.iter().map(GroupPlan::impact).fold(least, Impact::max)
    }

    /// Returns each resource once, even if it has a canary.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        let whole = self.group_plans.iter().filter(|group_plan| !self.schedule.is_canary(group_plan.index));
        whole.flat_map(|group_plan| &group_plan.proposal.resources)
    }

    /// Returns the resources that an earlier run has finished with.
    pub fn earlier_resources(&self) -> impl Iterator<Item = &Resource> {
        let whole = self.earlier.iter().filter(|group_plan| !self.schedule.is_canary(group_plan.index));
        whole.flat_map(|group_plan| &group_plan.resources)
    }

    /// Returns what tells apart its groups that have the same name.
    pub fn qualifiers(&self) -> Qualifiers {
        let whole = self.group_plans.iter().filter(|group_plan| !self.schedule.is_canary(group_plan.index));
        let groups = whole.flat_map(|it| it.proposal.groups.iter().map(move |group| (&it.source, group)));
        Qualifiers::of(&groups.collect::<Vec<_>>()).with(&self.namesakes)
    }

    /// `roll web, api and 3 more`.
    pub fn title(&self) -> Text {
        if let Some(undone) = &self.undoes {
            return format!("rollback of plan {} ({})", undone.id, undone.title).into();
        }
        let action = match self.selection {
            SelectedBy::Resumed if self.schedule.promotes.is_some() => "promote".into(),
            SelectedBy::Resumed => format!("resume {}", self.intent.verb()),
            SelectedBy::Named | SelectedBy::Glob => self.intent.verb().into(),
        };
        let names = match self.group_plans.as_slice() {
            [] => Text::list(self.earlier_resources().map(|it| &it.name), 3),
            _ => {
                let qualifiers = self.qualifiers();
                Text::list(self.resources().map(|resource| qualifiers.name(resource)), 3)
            }
        };
        let part = match (&self.intent, self.group_plans.first().and_then(GroupPlan::named_members)) {
            (Intent::Delete { extensions, .. }, _) if !extensions.is_empty() => "extensions of ".into(),
            (_, Some((noun, names))) => format!("{} of ", counted(names.len(), noun)),
            _ => String::new(),
        };
        format!("{action} {part}{names}").into()
    }

    /// Returns the violations that refuse the plan: those that are neither warnings nor overridden.
    pub fn blocking_violations(&self) -> impl Iterator<Item = &Violation> {
        self.group_plans
            .iter()
            .flat_map(|group_plan| &group_plan.violations)
            .chain(self.undoes.iter().flat_map(|undone| &undone.refusal))
            .filter(|violation| violation.blocks(&self.options.overrides))
    }

    /// Returns all warnings for one group: the cloud's own, and the violations that do not refuse the plan.
    pub fn warnings(&self, group_plan: &GroupPlan) -> Vec<Text> {
        let non_blocking =
            group_plan.violations.iter().filter(|violation| !violation.blocks(&self.options.overrides));
        let non_blocking = non_blocking.map(|violation| {
            if violation.is_warning() {
                Text::of(violation)
            } else {
                format!("overridden: {violation}").into()
            }
        });
        let needs_rolltop = (group_plan.needs_rolltop() || self.schedule.is_staged()).then(|| {
            "This continues only while rolltop runs. If rolltop stops, `rolltop resume` finishes it.".into()
        });
        group_plan.proposal.warnings.iter().cloned().chain(non_blocking).chain(needs_rolltop).collect()
    }
}
