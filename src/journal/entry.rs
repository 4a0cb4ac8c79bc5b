//! A line of the journal. This is a stored format: fields and events are only ever added.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::{GroupRecord, Origin, PendingRestore, PlanStatus};
use crate::fleet::{Resource, ResourceId, SourceName};
use crate::plan::{
    DrivenBy, Gate, GateId, GateOutcome, Goal, GroupPlan, GroupRequest, GuardId, Impact, Outcome, PlanId,
    RunOptions, Step, TargetChange, TemporaryChange, Wave, exact_duration,
};
use crate::text::Text;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalEntry {
    pub version: u32,
    pub at: Timestamp,
    pub plan: PlanId,
    /// The user on this machine.
    pub operator: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Text>,
    /// The CI job that wrote the entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_url: Option<Text>,
    /// The bucket through which the entry is shared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<Text>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoStaticStr)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    /// The plan was confirmed.
    Planned {
        title: Text,
        #[serde(flatten)]
        options: RunOptions,
        #[serde(rename = "turns")]
        group_plans: Vec<StoredGroupPlan>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left_alone: Vec<ResourceId>,
        /// This is empty for a plan with no deploy option, which is one wave.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        waves: Vec<Wave>,
    },
    Resumed {
        #[serde(flatten)]
        options: RunOptions,
    },
    /// A group started, with its steps as they were planned at that moment.
    #[serde(rename = "turn-began")]
    #[strum(serialize = "turn-began")]
    GroupStarted {
        #[serde(rename = "turn")]
        group_index: usize,
        title: Text,
        #[serde(rename = "pace")]
        driven_by: DrivenBy,
        steps: Vec<Step>,
        /// Guards that do not apply to them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        waived: Vec<GuardId>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        drift: Vec<Text>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        goals: Vec<Goal>,
    },
    /// A write is about to be sent. This entry is on disk first.
    Sending {
        #[serde(rename = "turn")]
        group_index: usize,
        step: usize,
        summary: Text,
        resource: ResourceId,
        /// Who the cloud takes the operator for.
        identity: Option<Text>,
        method: Text,
        path: Text,
        before: Option<Text>,
        /// The step's temporary changes. They are repeated here so that one damaged line cannot lose a setting.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[serde(rename = "loosens")]
        temporary_changes: Vec<TemporaryChange>,
        /// The groups whose target or members it changes. A later edit of one puts the write in doubt.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<ResourceId>,
    },
    Answered {
        #[serde(rename = "turn")]
        group_index: usize,
        step: usize,
        status: Option<u16>,
        request_id: Option<Text>,
    },
    StepEnded {
        #[serde(rename = "turn")]
        group_index: usize,
        step: usize,
        summary: Text,
        outcome: StepOutcome,
        message: Option<Text>,
    },
    #[serde(rename = "turn-ended")]
    #[strum(serialize = "turn-ended")]
    GroupEnded {
        #[serde(rename = "turn")]
        group_index: usize,
        title: Text,
        outcome: Outcome,
        message: Option<Text>,
    },
    WaveStarted {
        wave: usize,
        title: Text,
    },
    GateStarted {
        #[serde(flatten)]
        id: GateId,
    },
    /// How much of a bake is left, before and after the time scale is applied.
    BakeProgress {
        wave: usize,
        left: Duration,
        real_left: Duration,
    },
    GateEnded {
        #[serde(flatten)]
        id: GateId,
        outcome: GateOutcome,
        message: Option<Text>,
    },
    /// The entry's operator told the plan to send nothing more until it is resumed.
    PauseRequested {
        reason: Option<Text>,
    },
    ResumeRequested {
        reason: Option<Text>,
    },
    /// The entry's operator told the plan to end this bake or hold.
    PromoteRequested {
        #[serde(flatten)]
        id: GateId,
        reason: Option<Text>,
    },
    /// The plan's process stopped on purpose, with work still to do. An operator's pause is `PauseRequested`.
    Paused {
        why: Text,
    },
    Ended {
        outcome: Outcome,
    },
    /// The entry's operator told this plan to stop, from another plan.
    StopRequested {
        by_plan: PlanId,
        cause: StopCause,
    },
    /// A later plan is about to write to this group of an unfinished plan. The group will not be resumed.
    #[serde(rename = "overtaken")]
    #[strum(serialize = "overtaken")]
    Superseded {
        #[serde(rename = "turn")]
        group_index: usize,
        title: Text,
        by_plan: PlanId,
    },
    /// A rollback took the plan's groups while its process was suspended. It sends nothing more.
    TakenOver {
        by_plan: PlanId,
    },
    /// A new journal starts with this entry, which carries over what earlier ones left open.
    Carried {
        unrestored: Vec<PendingRestore>,
        groups: HashMap<ResourceId, GroupRecord>,
        /// The plans that ended recently.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        plans: Vec<Arc<PlanStatus>>,
        /// The ids of those and of the open ones, oldest first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        order: Vec<PlanId>,
    },
    /// An unfinished plan will not be resumed.
    Discarded {
        why: Text,
    },
    /// The operator chose to keep a temporary change.
    Kept {
        #[serde(rename = "temporary")]
        change: TemporaryChange,
        reason: Option<Text>,
    },
    /// A read showed that something else had restored a temporary change.
    FoundRestored {
        #[serde(rename = "temporary")]
        change: TemporaryChange,
    },
    Acknowledged {
        group: Resource,
        rollout: Text,
        reason: Option<Text>,
    },
}

/// What the journal stores of a group's plan when the plan is confirmed. The steps are stored when the group starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredGroupPlan {
    pub source: SourceName,
    pub identity: Option<Text>,
    #[serde(rename = "subjects")]
    pub resources: Vec<Resource>,
    pub locks: Vec<ResourceId>,
    #[serde(rename = "order")]
    pub request: GroupRequest,
    /// The values that the plan relied on.
    #[serde(rename = "basis")]
    pub preconditions: BTreeMap<Text, Text>,
    pub effect: Impact,
    /// The changes of earlier plans that it continues. A rollback of this plan reverts them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<TargetChange>,
}

impl StoredGroupPlan {
    pub(super) fn of(group_plan: &GroupPlan, inherited: Vec<TargetChange>) -> Self {
        Self {
            source: group_plan.source.clone(),
            identity: group_plan.identity.clone(),
            resources: group_plan.proposal.resources.clone(),
            locks: group_plan.locks(),
            request: group_plan.request.clone(),
            preconditions: group_plan.proposal.preconditions.clone(),
            effect: group_plan.impact(),
            inherited,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StepOutcome {
    Done,
    /// There was no need for it.
    Skipped,
    /// The write had no effect.
    Rejected,
    /// It would restore a setting, which is not safe yet. The group's plan continues.
    Deferred,
    /// The group's plan goes no further, except to restore its temporary changes.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StopCause {
    Cancel,
    /// A rollback takes the group over, along with its temporary changes.
    Rollback,
}

impl JournalEntry {
    pub(super) fn now(plan: PlanId, operator: Text, event: Event) -> Self {
        Self {
            version: FORMAT,
            at: Timestamp::now(),
            plan,
            operator,
            machine: None,
            job_url: None,
            team: None,
            event,
        }
    }

    pub fn origin(&self) -> Origin {
        Origin { machine: self.machine.clone(), job_url: self.job_url.clone() }
    }

    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        // An editor may add a byte-order mark when the operator removes a damaged line.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        serde_json::from_slice(line).ok().filter(|entry: &Self| entry.version == FORMAT)
    }
}

impl Event {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Describes the event in one line.
    pub fn describe(&self) -> Text {
        let with = |label: &str, text: &Option<Text>| {
            text.as_ref().map(|text| format!("{label}{text}")).unwrap_or_default()
        };
        let terms = |options: &RunOptions| {
            let overrides =
                (!options.overrides.is_empty()).then(|| Text::list(&options.overrides, usize::MAX));
            format!("{}{}", with("; overriding ", &overrides), with("; reason: ", &options.reason))
        };
        match self {
            Self::Planned { title, options, .. } => format!("{title}{}", terms(options)),
            Self::Resumed { options } => format!("resumed{}", terms(options)),
            Self::GroupStarted { title, steps, .. } => {
                format!("{title}: {}", crate::text::counted(steps.len(), "step"))
            }
            Self::Sending { summary, identity, before, .. } => {
                format!("{summary}{}{}", with("; was ", before), with("; as ", identity))
            }
            Self::Answered { status, request_id, .. } => {
                let status = status.map_or("no reply".into(), |status| format!("HTTP {status}"));
                format!("{status}{}", with("; request ", request_id))
            }
            Self::StepEnded { summary, outcome, message, .. } => {
                format!("{outcome}: {summary}{}", with("; ", message))
            }
            Self::GroupEnded { title, outcome, message, .. } => {
                format!("{title}: {}{}", outcome.describe(), with("; ", message))
            }
            Self::WaveStarted { wave, title } => format!("wave {wave}: {title}"),
            Self::GateStarted { id: GateId { wave, gate: Gate::Hold } } => {
                format!("awaiting promotion after wave {wave}")
            }
            Self::GateStarted { id } => format!("{id} began"),
            Self::BakeProgress { wave, left, .. } => {
                let left = exact_duration(Duration::from_secs(left.as_secs()));
                format!("{left} left of the bake after wave {wave}")
            }
            Self::GateEnded { message: Some(message), .. } => message.to_string(),
            Self::GateEnded { id, outcome: GateOutcome::Promoted, .. } => format!("promoted past {id}"),
            Self::GateEnded { id, outcome, .. } => format!("{id} {outcome}"),
            Self::PauseRequested { reason } => format!("told to pause{}", with("; reason: ", reason)),
            Self::ResumeRequested { reason } => format!("told to resume{}", with("; reason: ", reason)),
            Self::PromoteRequested { id, reason } => {
                format!("told to end {id}{}", with("; reason: ", reason))
            }
            Self::Paused { why } | Self::Discarded { why } => why.to_string(),
            Self::Ended { outcome } => outcome.describe(),
            Self::StopRequested { by_plan, cause } => format!("told to stop by a {cause} (plan {by_plan})"),
            Self::TakenOver { by_plan } => format!("taken over by plan {by_plan} while suspended"),
            Self::Carried { unrestored, .. } => {
                format!("new journal, with {}", crate::text::counted(unrestored.len(), "unrestored setting"))
            }
            Self::Superseded { title, by_plan, .. } => format!("{title}: left to plan {by_plan}"),
            Self::Kept { change: TemporaryChange { group_name, setting, now, .. }, reason } => {
                format!("{group_name}: {setting} stays {now}{}", with("; reason: ", reason))
            }
            Self::FoundRestored { change: TemporaryChange { group_name, setting, was, .. } } => {
                format!("{group_name}: {setting} is {was} again")
            }
            Self::Acknowledged { group, reason, .. } => {
                format!("{}{}", group.name, with("; reason: ", reason))
            }
        }
        .into()
    }
}
