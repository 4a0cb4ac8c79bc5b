//! What the journal adds up to: plans still open, settings still loosened, and how each group was left.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Entry, Error, Event, Outcome, PlannedTurn, StepOutcome, StopCause};
use crate::fleet::{Batch, OwnRollout, OwnState, ResourceId, SourceName, Target, Text};
use crate::plan::{Intent, Pace, PlanId, RunOptions, Step, Temporary};

const BAD_TARGETS_KEPT: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// In the order in which they began or resumed, which is the order in which they get their locks.
    pub plans: Vec<OpenPlan>,
    pub loosened: Vec<Loosened>,
    pub groups: HashMap<ResourceId, GroupRecord>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GroupRecord {
    pub own: Option<OwnRollout>,
    pub rolled_back_from: Vec<Target>,
    pub rolled_back_to: Option<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loosened {
    pub source: SourceName,
    pub temporary: Temporary,
    pub plan: PlanId,
    pub step: usize,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPlan {
    pub id: PlanId,
    pub title: Text,
    pub operator: Text,
    pub began_at: Timestamp,
    pub options: RunOptions,
    pub turns: Vec<(PlannedTurn, Stage)>,
    pub stop: Option<(Text, StopCause)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stage {
    Waiting,
    Begun(Begun),
    Over,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Begun {
    pub pace: Pace,
    pub steps: Vec<Step>,
    /// The first step not known to be done.
    pub next: usize,
    /// That step's write was sent, or may have been.
    pub in_doubt: bool,
    /// It is on the wire now, if its rolltop is alive.
    pub unanswered: bool,
    /// Writes that had, or may have had, an effect.
    writes: u32,
    batch: Option<Batch>,
    given_up: bool,
    moved_at: Timestamp,
}

impl Begun {
    fn disrupted(&self) -> Vec<ResourceId> {
        let mut groups: Vec<_> =
            self.steps.iter().flat_map(|s| &s.disrupts).map(|d| d.group().clone()).collect();
        groups.sort();
        groups.dedup();
        groups
    }

    fn is_pacing(&self) -> bool {
        self.pace == Pace::Rolltop && self.writes > 0
    }
}

impl OpenPlan {
    pub fn holds_any(&self, ids: &[ResourceId]) -> bool {
        let mut open = self.turns.iter().filter(|(_, stage)| !matches!(stage, Stage::Over));
        open.any(|(turn, _)| {
            turn.order.intent != Intent::Cancel && turn.locks.iter().any(|lock| ids.contains(lock))
        })
    }

    /// The turns that resuming would go on with, by their index.
    pub fn remaining(&self) -> impl Iterator<Item = (usize, &PlannedTurn, &Stage)> {
        let turns = self.turns.iter().enumerate().map(|(index, (turn, stage))| (index, turn, stage));
        turns.filter(|(_, _, stage)| {
            !matches!(stage, Stage::Over | Stage::Begun(Begun { given_up: true, .. }))
        })
    }

    pub fn is_sending(&self) -> bool {
        self.turns.iter().any(|(_, stage)| matches!(stage, Stage::Begun(Begun { unanswered: true, .. })))
    }

    pub fn lock_error(&self) -> Error {
        Error::Locked { plan: self.id.clone(), title: self.title.clone(), holder: self.operator.clone() }
    }

    /// The paced roll that this plan has under way on a group.
    pub(super) fn rollout_on(&self, group: &ResourceId, is_alive: bool) -> Option<OwnRollout> {
        let begun = self.turns.iter().find_map(|(turn, stage)| match stage {
            Stage::Begun(begun) if begun.is_pacing() && turn.locks.contains(group) => Some(begun),
            _ => None,
        })?;
        let (state, message) = match &self.stop {
            Some((by, _)) => (OwnState::Halted, Some(format!("stopped by {by}"))),
            None if is_alive => (OwnState::Pacing, None),
            None if begun.given_up => (OwnState::Failed, None),
            None => (
                OwnState::Halted,
                Some(format!("rolltop stopped part way; `rolltop resume {}` goes on", self.id)),
            ),
        };
        let own = self.own(state, begun, begun.moved_at, message.map(Into::into));
        begun.disrupted().contains(group).then_some(own)
    }

    fn own(&self, state: OwnState, begun: &Begun, at: Timestamp, message: Option<Text>) -> OwnRollout {
        OwnRollout {
            plan: self.id.text().clone(),
            state,
            at,
            batch: begun.batch,
            operator: self.operator.clone(),
            message,
        }
    }
}

impl Ledger {
    pub fn plan(&self, id: &PlanId) -> Option<&OpenPlan> {
        self.plans.iter().find(|plan| plan.id == *id)
    }

    pub fn take_in(&mut self, Entry { at, plan: id, operator, event, .. }: Entry) {
        if let Event::Planned { title, options, turns } = event {
            let turns = turns.into_iter().map(|turn| (turn, Stage::Waiting)).collect();
            self.plans.push(OpenPlan { id, title, operator, began_at: at, options, turns, stop: None });
            return;
        }
        if let Event::Kept { temporary, .. } = &event {
            self.loosened.retain(|known| !known.temporary.is_same_setting(temporary));
        }
        let Some(position) = self.plans.iter().position(|plan| plan.id == id) else { return };
        let mut plan = self.plans.remove(position);
        match event {
            Event::Resumed { options } => return self.plans.push(OpenPlan { options, operator, ..plan }),
            Event::Ended { .. } => return self.close(plan, None),
            Event::Discarded { why } => return self.close(plan, Some(why)),
            Event::StopRequested { cause, .. } => {
                plan.stop = Some((format!("{operator}'s {cause}").into(), cause))
            }
            Event::TurnBegan { turn, pace, steps, .. } => {
                if let Some((_, stage)) = plan.turns.get_mut(turn) {
                    let (in_doubt, unanswered, given_up) = (false, false, false);
                    let begun = Begun {
                        pace,
                        steps,
                        next: 0,
                        in_doubt,
                        unanswered,
                        writes: 0,
                        batch: None,
                        given_up,
                        moved_at: at,
                    };
                    *stage = Stage::Begun(begun);
                }
            }
            Event::Sending { turn, step, .. } => drop(self.sending(&mut plan, turn, step, at)),
            Event::Answered { turn, .. } => {
                if let Some((_, Stage::Begun(begun))) = plan.turns.get_mut(turn) {
                    begun.unanswered = false;
                }
            }
            Event::StepEnded { turn, step, outcome, .. } => {
                drop(self.step_ended(&mut plan, turn, step, outcome, at))
            }
            Event::TurnEnded { turn, outcome, message, .. } => {
                drop(self.turn_ended(&mut plan, turn, outcome, message, at))
            }
            Event::Planned { .. }
            | Event::Paused { .. }
            | Event::Kept { .. }
            | Event::Acknowledged { .. } => {}
        }
        self.plans.insert(position, plan);
    }

    fn sending(&mut self, plan: &mut OpenPlan, turn: usize, index: usize, at: Timestamp) -> Option<()> {
        let (turn, Stage::Begun(begun)) = plan.turns.get_mut(turn)? else { return None };
        let step = begun.steps.get(index)?;
        (begun.next, begun.in_doubt, begun.unanswered, begun.moved_at) = (index, true, true, at);
        begun.writes += 1;
        if step.is_batch() {
            let batches = |steps: &[Step]| u32::try_from(steps.iter().filter(|s| s.is_batch()).count()).ok();
            begun.batch =
                Some(Batch { number: batches(begun.steps.get(..=index)?)?, of: batches(&begun.steps)? });
        }
        for temporary in &step.loosens {
            // An earlier record has the value from before rolltop first touched it.
            if !self.loosened.iter().any(|known| known.temporary.is_same_setting(temporary)) {
                let (source, temporary) = (turn.source.clone(), temporary.clone());
                self.loosened.push(Loosened { source, temporary, plan: plan.id.clone(), step: index, at });
            }
        }
        let is_rollback = matches!(turn.order.intent, Intent::Rollback(_));
        for retarget in &step.retargets {
            if is_rollback {
                let record = self.groups.entry(retarget.group.clone()).or_default();
                record.rolled_back_to = Some(retarget.to.clone());
                record
                    .rolled_back_from
                    .extend(retarget.from.clone().filter(|from| !from.is_same(&retarget.to)));
                record
                    .rolled_back_from
                    .drain(..record.rolled_back_from.len().saturating_sub(BAD_TARGETS_KEPT));
            } else if let Some(record) = self.groups.get_mut(&retarget.group) {
                record.rolled_back_to = None;
            }
        }
        Some(())
    }

    fn step_ended(
        &mut self,
        plan: &mut OpenPlan,
        turn: usize,
        index: usize,
        outcome: StepOutcome,
        at: Timestamp,
    ) -> Option<()> {
        let (_, Stage::Begun(begun)) = plan.turns.get_mut(turn)? else { return None };
        let step = begun.steps.get(index)?;
        (begun.in_doubt, begun.unanswered, begun.moved_at) = (false, false, at);
        match outcome {
            StepOutcome::Done | StepOutcome::Skipped => {
                begun.next = index + 1;
                self.loosened
                    .retain(|known| !step.restores.iter().any(|t| t.is_same_setting(&known.temporary)));
            }
            StepOutcome::Rejected => {
                begun.writes = begun.writes.saturating_sub(1);
                let is_this_steps = |known: &Loosened| {
                    known.plan == plan.id && known.step == index && step.loosens.contains(&known.temporary)
                };
                self.loosened.retain(|known| !is_this_steps(known));
            }
            StepOutcome::Failed => begun.given_up = true,
        }
        Some(())
    }

    fn turn_ended(
        &mut self,
        plan: &mut OpenPlan,
        index: usize,
        outcome: Outcome,
        message: Option<Text>,
        at: Timestamp,
    ) -> Option<()> {
        let (turn, stage) = plan.turns.get_mut(index)?;
        let (is_cancel, subjects) = (turn.order.intent == Intent::Cancel, turn.subjects.clone());
        let Stage::Begun(begun) = std::mem::replace(stage, Stage::Over) else { return None };
        let (groups, state) = match outcome {
            _ if begun.writes == 0 => return None,
            Outcome::Done if is_cancel => {
                (subjects.into_iter().map(|s| s.id).collect(), Some(OwnState::Cancelled))
            }
            // From here the cloud's own record of the rollout tells the story.
            Outcome::Done | Outcome::Trouble if !begun.is_pacing() => (begun.disrupted(), None),
            _ if !begun.is_pacing() => return None,
            Outcome::Done => (begun.disrupted(), Some(OwnState::Completed)),
            Outcome::Failed | Outcome::Trouble | Outcome::TimedOut => {
                (begun.disrupted(), Some(OwnState::Failed))
            }
            _ => (begun.disrupted(), Some(OwnState::Halted)),
        };
        for group in groups {
            let record = self.groups.entry(group).or_default();
            // A cancel made while this turn ran is newer than it.
            if state.is_some() || record.own.as_ref().is_some_and(|own| own.at < plan.began_at) {
                record.own = state.map(|state| plan.own(state, &begun, at, message.clone()));
            }
        }
        Some(())
    }

    /// A roll that was left part way stays `halted` after its plan is closed.
    fn close(&mut self, plan: OpenPlan, why: Option<Text>) {
        for group in plan.turns.iter().flat_map(|(turn, _)| &turn.locks) {
            let Some(own) = plan.rollout_on(group, false) else { continue };
            let record = self.groups.entry(group.clone()).or_default();
            if record.own.as_ref().is_none_or(|later| later.at < own.at) {
                record.own = Some(OwnRollout { message: why.clone(), ..own });
            }
        }
    }
}
