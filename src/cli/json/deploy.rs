//! The JSON for the waves of a plan, and for `plans`.

use jiff::Timestamp;
use serde::Serialize;

use super::whole_seconds;
use crate::fleet::{Resource, ResourceId, SourceName};
use crate::journal::{GroupState, Origin, PlanState, PlanStatus};
use crate::plan::{Gate, Intent, PlanId};
use crate::present::plan::WaveSummary;
use crate::text::Text;

#[derive(Serialize)]
pub struct WaveJson<'a> {
    wave: usize,
    canary: bool,
    groups: Vec<&'a Resource>,
    replaced: u32,
    down_at_once: u32,
    gates: Vec<Gate>,
    estimated_seconds: u64,
}

impl<'a> WaveJson<'a> {
    pub fn new(wave: &WaveSummary<'a>) -> Self {
        Self {
            wave: wave.number,
            canary: wave.is_canary,
            groups: wave.groups.iter().copied().flat_map(|group| &group.proposal.resources).collect(),
            replaced: wave.replaced,
            down_at_once: wave.down_at_once,
            gates: wave.gates.iter().map(|id| id.gate).collect(),
            estimated_seconds: wave.estimate.as_secs(),
        }
    }
}

#[derive(Serialize)]
pub struct PlanStatusJson<'a> {
    id: &'a PlanId,
    state: PlanState,
    wave: usize,
    waves: usize,
    groups: Vec<PlanGroupJson>,
    title: &'a Text,
    action: Option<&'static str>,
    operator: &'a Text,
    #[serde(flatten)]
    origin: &'a Origin,
    reason: Option<&'a Text>,
    began_at: Timestamp,
    ended_at: Option<Timestamp>,
    has_process: bool,
    gate: Option<Gate>,
    bake_seconds_left: Option<u64>,
    message: Option<&'a Text>,
}

#[derive(Serialize)]
struct PlanGroupJson {
    id: ResourceId,
    name: Text,
    state: GroupState,
    source: SourceName,
    wave: usize,
    /// The targets before and after, once the plan has changed the group's.
    from: Option<Text>,
    to: Option<Text>,
    message: Option<Text>,
}

impl<'a> PlanStatusJson<'a> {
    pub fn new(plan: &'a PlanStatus) -> Self {
        let groups = plan.groups().into_iter().map(|group| {
            let change = plan.changes.iter().find(|change| change.group == group.resource.id);
            PlanGroupJson {
                from: change.and_then(|change| Some(change.from.as_ref()?.reference.clone())),
                to: change.map(|change| change.to.reference.clone()),
                id: group.resource.id,
                name: group.resource.name,
                state: group.state,
                source: group.source,
                wave: group.wave,
                message: group.message,
            }
        });
        Self {
            id: &plan.id,
            state: plan.state,
            wave: plan.wave,
            waves: plan.waves,
            groups: groups.collect(),
            title: &plan.title,
            action: plan.intent.as_ref().map(Intent::verb),
            operator: &plan.operator,
            origin: &plan.origin,
            reason: plan.reason.as_ref(),
            began_at: whole_seconds(plan.began_at),
            ended_at: plan.ended_at.map(whole_seconds),
            has_process: plan.has_process,
            gate: plan.gate.map(|id| id.gate),
            bake_seconds_left: plan.bake.map(|bake| bake.left_at(Timestamp::now()).as_secs()),
            message: plan.message.as_ref(),
        }
    }
}
