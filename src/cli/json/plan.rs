//! The JSON for a plan, and for the report of a run.

use serde::Serialize;
use serde_json::Value;

use super::deploy::WaveJson;
use crate::cli::hint;
use crate::exec::{GroupReport, Report, Verdict};
use crate::fleet::{Resource, ResourceId, SourceName};
use crate::plan::{BlastRadius, GuardId, Plan, PlanId, Step, StepKind, Violation};
use crate::present;
use crate::text::Text;

#[derive(Default, Serialize)]
pub struct PlanJson<'a> {
    steps: Vec<StepJson<'a>>,
    /// The guards that refuse the plan. One that only warns, or is overridden, is in `warnings`.
    guards: Vec<GuardJson>,
    warnings: Vec<Text>,
    targets: Vec<TargetJson<'a>>,
    left_alone: &'a [Resource],
    notes: Vec<Text>,
    impact: Vec<String>,
    /// The numbers behind `impact`.
    disruption: Vec<BlastRadius>,
    #[serde(rename = "leaves")]
    end_state: Vec<&'a Text>,
    undo: Vec<Text>,
    drift: Vec<&'a Text>,
    /// The value that `--confirm` needs beside `--yes`.
    confirm: Option<String>,
    waves: Vec<WaveJson<'a>>,
    bake_seconds: Option<u64>,
    verify: Option<&'a str>,
    estimated_seconds: u64,
}

impl<'a> PlanJson<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (waves, deploy) = (present::plan::summaries(plan), &plan.options.deploy);
        let mut json = Self {
            waves: waves.iter().map(WaveJson::new).collect(),
            bake_seconds: deploy.bake.map(|bake| bake.as_secs()),
            verify: deploy.verify.as_ref().map(|command| command.as_typed()),
            estimated_seconds: present::plan::estimate(&waves).as_secs(),
            guards: plan.blocking_violations().map(GuardJson::new).collect(),
            confirm: plan.unattended_confirmation(),
            left_alone: &plan.left_alone,
            notes: present::plan::exclusions(plan),
            ..Self::default()
        };
        for group in &plan.group_plans {
            let proposal = &group.proposal;
            let wave = plan.schedule.wave_of(group.index);
            json.steps.extend(group.steps().iter().map(|step| StepJson::new(step, wave)));
            json.warnings.extend(plan.warnings(group));
            let resources = proposal.resources.iter().filter(|_| !plan.schedule.is_canary(group.index));
            json.targets.extend(resources.map(|resource| TargetJson {
                id: &resource.id,
                name: &resource.name,
                source: &group.source,
                account: &resource.account,
                identity: group.identity.as_ref(),
            }));
            json.notes.extend_from_slice(&proposal.notes);
            for radius in group.blast_radius() {
                json.impact.push(format!("{}: {}", radius.group, present::plan::blast_radius(&radius)));
                json.disruption.push(radius);
            }
            json.end_state.extend(&proposal.end_state);
            json.undo.extend(present::plan::undo(group));
            json.drift.extend(&proposal.drift);
        }
        json
    }

    /// For a dry run of a command that needs no plan.
    pub fn empty(message: &str) -> Self {
        Self { notes: vec![message.into()], ..Self::default() }
    }
}

#[derive(Serialize)]
struct StepJson<'a> {
    kind: StepKind,
    summary: &'a Text,
    method: Option<&'a Text>,
    url: Option<&'a Text>,
    body: Option<&'a Value>,
    resource: &'a ResourceId,
    wave: usize,
}

impl<'a> StepJson<'a> {
    fn new(step: &'a Step, wave: usize) -> Self {
        let preview = step.preview.as_ref();
        Self {
            kind: step.kind,
            summary: &step.summary,
            method: preview.map(|preview| &preview.method),
            url: preview.map(|preview| &preview.url),
            body: preview.and_then(|preview| preview.body.as_ref()),
            resource: &step.resource,
            wave,
        }
    }
}

#[derive(Serialize)]
struct GuardJson {
    id: GuardId,
    message: String,
    overridable: bool,
}

impl GuardJson {
    fn new(violation: &Violation) -> Self {
        Self {
            id: violation.guard,
            message: hint::message(violation),
            overridable: violation.is_overridable(),
        }
    }
}

#[derive(Serialize)]
struct TargetJson<'a> {
    id: &'a ResourceId,
    name: &'a Text,
    source: &'a SourceName,
    account: &'a Text,
    identity: Option<&'a Text>,
}

#[derive(Serialize)]
pub struct ReportJson<'a> {
    verdict: Verdict,
    plan: Option<&'a PlanId>,
    #[serde(rename = "turns")]
    groups: &'a [GroupReport],
    left_alone: &'a [Resource],
    wrote: bool,
    resumable: bool,
    /// Present only if a plan ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    journal_failed: Option<bool>,
    /// The wave after which the plan awaits promotion.
    held_after_wave: Option<usize>,
    /// Present only if no plan ran, or if it ended for a reason that is no one group's, such as a gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
}

impl<'a> ReportJson<'a> {
    pub fn new(report: &'a Report) -> Self {
        Self {
            verdict: report.verdict(),
            plan: Some(&report.plan),
            groups: &report.group_plans,
            left_alone: &report.left_alone,
            wrote: report.wrote,
            resumable: report.resumable,
            journal_failed: Some(report.journal_failed),
            held_after_wave: report.deploy.held_after,
            message: report.deploy.ended_by.as_ref().map(|(_, message)| message.as_str()),
        }
    }

    /// For a message that was sent to a running plan.
    pub fn of_message(plan: &'a PlanId, message: &'a str) -> Self {
        Self { plan: Some(plan), ..Self::empty(message) }
    }

    /// For a command that needs no plan.
    pub fn empty(message: &'a str) -> Self {
        Self {
            verdict: Verdict::Done,
            plan: None,
            groups: &[],
            left_alone: &[],
            wrote: false,
            resumable: false,
            journal_failed: None,
            held_after_wave: None,
            message: Some(message),
        }
    }
}
