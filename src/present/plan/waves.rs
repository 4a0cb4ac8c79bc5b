//! Describes the order of a deploy: its waves, what each takes down, its gates, and roughly how long it takes.

use std::time::Duration;

use super::changes;
use crate::fleet::format_duration;
use crate::plan::{Gate, GateId, GroupPlan, Plan, exact_duration};
use crate::present::{Blocks, Tone};
use crate::text::{Text, counted};

/// No cloud says how long a batch will take, so the estimate states this assumption.
const TYPICAL_BATCH: Duration = Duration::from_mins(3);
const MAX_GROUPS_NAMED: usize = 8;

/// What is left to do of one wave.
pub struct WaveSummary<'a> {
    pub number: usize,
    pub is_canary: bool,
    pub groups: Vec<&'a GroupPlan>,
    pub replaced: u32,
    /// The most healthy members that are down at the same time, across the groups that `--parallel` runs together.
    pub down_at_once: u32,
    pub gates: Vec<GateId>,
    /// Its batches and its bake. A verify command and a hold take as long as they take.
    pub estimate: Duration,
}

/// Returns the waves that have a group or a gate left.
pub fn summaries(plan: &Plan) -> Vec<WaveSummary<'_>> {
    let all = (1..=plan.schedule.wave_count()).map(|number| summary(plan, number));
    all.filter(|wave| !wave.groups.is_empty() || !wave.gates.is_empty()).collect()
}

fn summary(plan: &Plan, number: usize) -> WaveSummary<'_> {
    let groups: Vec<_> = plan.wave(number).map(|(_, group)| group).collect();
    let parallel = plan.options.parallel.get().min(groups.len());
    let (mut replaced, mut down, mut lanes) = (0, Vec::new(), vec![0; parallel]);
    for radii in groups.iter().map(|group| group.blast_radius()) {
        replaced += radii.iter().map(|radius| radius.replaced).sum::<u32>();
        down.push(radii.iter().map(|radius| radius.down_at_once).sum::<u32>());
        if let Some(shortest) = lanes.iter_mut().min() {
            *shortest += radii.iter().map(|radius| radius.batches).max().unwrap_or(0);
        }
    }
    down.sort_unstable();
    let gates = plan.gates_after(number);
    let is_baked = gates.iter().any(|id| id.gate == Gate::Bake && plan.schedule.promotes != Some(*id));
    let bake = plan.options.deploy.bake.filter(|_| is_baked).unwrap_or_default();
    WaveSummary {
        number,
        is_canary: is_canary(plan, number),
        replaced,
        down_at_once: down.iter().rev().take(parallel).sum(),
        estimate: TYPICAL_BATCH.saturating_mul(lanes.into_iter().max().unwrap_or(0)).saturating_add(bake),
        groups,
        gates,
    }
}

fn is_canary(plan: &Plan, wave: usize) -> bool {
    wave == 1 && plan.schedule.is_canary(0)
}

/// `wave 1 of 3 (canary)`.
pub fn wave_name(plan: &Plan, wave: usize) -> String {
    let canary = if is_canary(plan, wave) { " (canary)" } else { "" };
    format!("wave {wave} of {}{canary}", plan.schedule.wave_count())
}

pub fn estimate(waves: &[WaveSummary<'_>]) -> Duration {
    waves.iter().fold(Duration::ZERO, |total, wave| total.saturating_add(wave.estimate))
}

/// A field for each wave, then the verify command and the duration. It is empty for a plan with no deploy option.
pub fn schedule(plan: &Plan) -> Blocks {
    let mut blocks = Blocks::default();
    if !plan.schedule.is_staged() {
        return blocks;
    }
    let waves = summaries(plan);
    for wave in &waves {
        let gates: Vec<_> = wave.gates.iter().map(|id| describe_gate(plan, *id)).collect();
        let then = (!gates.is_empty()).then(|| format!("then {}", gates.join(", ")));
        blocks.field(&format!("wave {}", wave.number), Tone::Plain, [describe(wave)].into_iter().chain(then));
    }
    blocks.field("verify", Tone::Strong, &plan.options.deploy.verify);
    let has = |gate| {
        let mut ids = waves.iter().flat_map(|wave| &wave.gates);
        ids.any(|id| id.gate == gate && plan.schedule.promotes != Some(*id))
    };
    let extra = match (has(Gate::Verify), has(Gate::Hold)) {
        (true, true) => ", plus the verify command and the holds",
        (true, false) => ", plus the verify command",
        (false, true) => ", plus the holds",
        (false, false) => "",
    };
    let (total, batch) = (format_duration(estimate(&waves)), format_duration(TYPICAL_BATCH));
    blocks.field("time", Tone::Plain, [format!("roughly {total} at {batch} a batch{extra}")]);
    blocks.field("note", Tone::Warning, where_it_ends(plan, has(Gate::Hold)));
    blocks
}

fn where_it_ends(plan: &Plan, has_hold: bool) -> Option<String> {
    if plan.schedule.is_at_hold() && plan.schedule.promotes.is_none() {
        return Some("It is awaiting promotion, so `resume` only checks the waves so far.".into());
    }
    (has_hold && plan.options.deploy.detach)
        .then(|| "This run exits at the next hold, and `rolltop promote` continues from there.".into())
}

fn describe(wave: &WaveSummary<'_>) -> String {
    if wave.groups.is_empty() {
        return "its groups are done".into();
    }
    let resources = wave.groups.iter().flat_map(|group| &group.proposal.resources);
    let names = Text::list(resources.map(|resource| &resource.name), MAX_GROUPS_NAMED);
    let (canary, noun) =
        (if wave.is_canary { "canary of " } else { "" }, changes::noun(wave.groups.iter().copied()));
    let impact = match (wave.replaced, wave.down_at_once) {
        (0, _) => format!("replaces no {noun}s"),
        (replaced, 0) => format!("replaces {}; none that is healthy goes down", counted(replaced, noun)),
        (replaced, down) => format!("replaces {}; up to {down} down at once", counted(replaced, noun)),
    };
    format!("{canary}{names}: {impact}")
}

fn describe_gate(plan: &Plan, id: GateId) -> String {
    match id.gate {
        gate if plan.schedule.promotes == Some(id) => format!("end the {gate} now"),
        Gate::Bake => format!("bake {}", exact_duration(plan.options.deploy.bake.unwrap_or_default())),
        Gate::Verify => "verify".into(),
        Gate::Hold => "hold for promote".into(),
    }
}
