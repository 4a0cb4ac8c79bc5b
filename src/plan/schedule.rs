//! The order of a deploy: its waves, the gates after each, and how far it has got. Waves are numbered from 1.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{GroupPlan, Plan};
use crate::text::Text;

/// The default is that of a plan with no deploy option: all its groups are one wave, with no gate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    pub waves: Vec<Wave>,
    pub progress: WaveProgress,
    /// The bake or hold that this run ends, if `promote` made the plan.
    #[serde(skip)]
    pub promotes: Option<GateId>,
}

/// Groups that are deployed together. It is journalled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wave {
    /// The indices of its group plans.
    pub groups: Range<usize>,
    /// It moves only some members of each group. The next wave has the same groups, in the same order.
    #[serde(default, rename = "canary")]
    pub is_canary: bool,
    /// The indices of those whose unit an earlier wave changes, which the `changed` guard must allow for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisited: Vec<usize>,
}

/// What must pass after a wave, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Gate {
    Bake,
    Verify,
    Hold,
}

/// One gate of a plan. An earlier gate sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GateId {
    /// The wave that it follows.
    pub wave: usize,
    pub gate: Gate,
}

impl std::fmt::Display for GateId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let noun = match self.gate {
            Gate::Bake => "bake",
            Gate::Verify => "verify command",
            Gate::Hold => "hold",
        };
        write!(f, "the {noun} after wave {}", self.wave)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GateOutcome {
    Passed,
    /// An operator ended the bake or the hold.
    Promoted,
    Failed,
}

/// How far a deploy has got, as the journal has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WaveProgress {
    /// The last wave that has begun, or 0.
    pub begun: usize,
    /// The gate that has started and not ended.
    pub gate: Option<GateId>,
    /// The last gate that let the deploy through.
    pub passed: Option<GateId>,
    /// Why a gate failed, if one did.
    pub failure: Option<Text>,
}

impl Schedule {
    /// Whether the plan was given a deploy option.
    pub fn is_staged(&self) -> bool {
        !self.waves.is_empty()
    }

    pub fn wave_count(&self) -> usize {
        self.waves.len().max(1)
    }

    /// Returns the wave of the group plan with this index.
    pub fn wave_of(&self, index: usize) -> usize {
        self.waves.iter().position(|wave| wave.groups.contains(&index)).map_or(1, |position| position + 1)
    }

    fn canary_wave(&self) -> Option<&Wave> {
        self.waves.first().filter(|wave| wave.is_canary)
    }

    pub fn is_canary(&self, index: usize) -> bool {
        self.canary_wave().is_some_and(|wave| wave.groups.contains(&index))
    }

    /// If the group plan with this index finishes what a canary began, returns the canary's index.
    pub fn canary_before(&self, index: usize) -> Option<usize> {
        index.checked_sub(self.canary_wave()?.groups.len()).filter(|canary| self.is_canary(*canary))
    }

    pub fn is_revisited(&self, index: usize) -> bool {
        self.waves.iter().any(|wave| wave.revisited.contains(&index))
    }

    pub fn is_at_hold(&self) -> bool {
        self.progress.gate.is_some_and(|id| id.gate == Gate::Hold)
    }
}

impl Plan {
    /// Returns the group plans of a wave that are still to run, each with its position in `group_plans`.
    pub fn wave(&self, wave: usize) -> impl Iterator<Item = (usize, &GroupPlan)> {
        self.group_plans.iter().enumerate().filter(move |(_, it)| self.schedule.wave_of(it.index) == wave)
    }

    /// Returns the gates after a wave that the deploy has yet to pass.
    pub fn gates_after(&self, wave: usize) -> Vec<GateId> {
        let options = &self.options.deploy;
        let gates = [
            (Gate::Bake, options.bake.is_some()),
            (Gate::Verify, options.verify.is_some()),
            (Gate::Hold, options.hold && wave < self.schedule.wave_count()),
        ];
        let ids = gates.into_iter().filter(|(_, is_set)| *is_set).map(|(gate, _)| GateId { wave, gate });
        ids.filter(|id| Some(*id) > self.schedule.progress.passed).collect()
    }
}
