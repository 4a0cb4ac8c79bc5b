//! What the journal adds up to: plans still open, settings still loosened, and how each group was left.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Begun, Entry, Event, OpenPlan, Outcome, Stage, StepOutcome};
use crate::fleet::{Batch, OwnRollout, OwnState, ResourceId, SourceName, Target, Text};
use crate::plan::{Intent, PlanId, Retarget, Step, Temporary};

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

impl Ledger {
    pub fn plan(&self, id: &PlanId) -> Option<&OpenPlan> {
        self.plans.iter().find(|plan| plan.id == *id)
    }

    pub fn take_in(&mut self, Entry { at, plan: id, operator, event, .. }: Entry) {
        if let Event::Kept { temporary, .. } = &event {
            self.loosened.retain(|known| !known.temporary.is_same_setting(temporary));
        }
        let position = self.plans.iter().position(|plan| plan.id == id);
        let plan = position.map(|position| self.plans.remove(position));
        if let Event::Planned { title, options, turns } = event {
            let turns = turns.into_iter().map(|turn| (turn, Stage::Waiting)).collect();
            let (stop, has_failed) = (None, false);
            self.plans.push(OpenPlan { id, title, operator, began_at: at, options, turns, stop, has_failed });
            return;
        }
        let Some((position, mut plan)) = position.zip(plan) else { return };
        match event {
            Event::Resumed { options } => {
                (0..plan.turns.len()).for_each(|turn| answered(&mut plan, turn));
                return self.plans.push(OpenPlan { options, operator, ..plan });
            }
            Event::Ended { .. } => return self.close(plan, None),
            Event::Discarded { why } => return self.close(plan, Some(why)),
            Event::Overtaken { turn, by_plan, .. } => {
                self.abandon(&mut plan, turn, Some(format!("overtaken by plan {by_plan}").into()));
                if plan.remaining().next().is_none() {
                    return self.close(plan, None);
                }
            }
            Event::StopRequested { cause, .. } => {
                plan.stop = Some((format!("{operator}'s {cause}").into(), cause));
            }
            Event::TurnBegan { turn, pace, steps, waived, drift, .. } => {
                if let Some((_, stage)) = plan.turns.get_mut(turn) {
                    *stage = Stage::Begun(Begun { pace, steps, waived, drift, ..Begun::default() });
                }
            }
            Event::Sending { turn, step, .. } => self.sending(&mut plan, turn, step, at),
            Event::Answered { turn, .. } => answered(&mut plan, turn),
            Event::StepEnded { turn, step, outcome, .. } => {
                self.step_ended(&mut plan, turn, step, outcome, at)
            }
            Event::TurnEnded { turn, outcome, message, .. } => {
                self.turn_ended(&mut plan, turn, outcome, message, at);
            }
            Event::Planned { .. }
            | Event::Paused { .. }
            | Event::Kept { .. }
            | Event::Acknowledged { .. } => {}
        }
        self.plans.insert(position, plan);
    }

    fn sending(&mut self, plan: &mut OpenPlan, turn: usize, index: usize, at: Timestamp) {
        let Some((turn, Stage::Begun(begun))) = plan.turns.get_mut(turn) else { return };
        let Some(step) = begun.steps.get(index) else { return };
        (begun.next, begun.in_doubt, begun.unanswered, begun.moved_at) = (index, true, true, Some(at));
        begun.writes += 1;
        if step.is_batch() {
            let batches = |most| begun.steps.iter().take(most).map(Step::is_batch).map(u32::from).sum();
            begun.batch = Some(Batch { number: batches(index + 1), of: batches(usize::MAX) });
        }
        for temporary in &step.loosens {
            // An earlier record has the value from before rolltop first touched it.
            if !self.loosened.iter().any(|known| known.temporary.is_same_setting(temporary)) {
                let (source, temporary) = (turn.source.clone(), temporary.clone());
                self.loosened.push(Loosened { source, temporary, plan: plan.id.clone(), step: index, at });
            }
        }
        for Retarget { group, from, to } in &step.retargets {
            if matches!(turn.order.intent, Intent::Rollback(_)) {
                let record = self.groups.entry(group.clone()).or_default();
                record.rolled_back_to = Some(to.clone());
                let bad = &mut record.rolled_back_from;
                bad.extend(from.clone().filter(|from| !from.is_same(to) && !bad.contains(from)));
                bad.drain(..bad.len().saturating_sub(BAD_TARGETS_KEPT));
            } else if let Some(record) = self.groups.get_mut(group) {
                record.rolled_back_to = None;
            }
        }
    }

    fn step_ended(
        &mut self,
        plan: &mut OpenPlan,
        turn: usize,
        index: usize,
        outcome: StepOutcome,
        at: Timestamp,
    ) {
        let Some((_, Stage::Begun(begun))) = plan.turns.get_mut(turn) else { return };
        let Some(step) = begun.steps.get(index) else { return };
        (begun.in_doubt, begun.unanswered, begun.moved_at) = (false, false, Some(at));
        match outcome {
            StepOutcome::Done | StepOutcome::Skipped => {
                begun.next = index + 1;
                self.loosened
                    .retain(|known| !step.restores.iter().any(|t| t.is_same_setting(&known.temporary)));
            }
            StepOutcome::Deferred => begun.next = index + 1,
            StepOutcome::Rejected => {
                begun.writes = begun.writes.saturating_sub(1);
                let is_this_steps = |known: &Loosened| {
                    known.plan == plan.id && known.step == index && step.loosens.contains(&known.temporary)
                };
                self.loosened.retain(|known| !is_this_steps(known));
            }
            StepOutcome::Failed => (begun.given_up, plan.has_failed) = (true, true),
        }
    }

    fn turn_ended(
        &mut self,
        plan: &mut OpenPlan,
        index: usize,
        outcome: Outcome,
        message: Option<Text>,
        at: Timestamp,
    ) {
        plan.has_failed |= outcome != Outcome::Done;
        let Some((turn, stage)) = plan.turns.get_mut(index) else { return };
        let Stage::Begun(begun) = std::mem::replace(stage, Stage::Over) else { return };
        let (groups, state) = match outcome {
            _ if begun.writes == 0 => return,
            Outcome::Done if turn.order.intent == Intent::Cancel => {
                (turn.subjects.iter().map(|s| s.id.clone()).collect(), Some(OwnState::Cancelled))
            }
            // From here the cloud's own record of the rollout tells the story.
            Outcome::Done | Outcome::Trouble if !begun.is_pacing() => (begun.disrupted(), None),
            _ if !begun.is_pacing() => return,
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
    }

    fn close(&mut self, mut plan: OpenPlan, why: Option<Text>) {
        (0..plan.turns.len()).for_each(|turn| self.abandon(&mut plan, turn, why.clone()));
    }

    /// A roll that was left part way stays `halted` after its turn is given up.
    fn abandon(&mut self, plan: &mut OpenPlan, turn: usize, why: Option<Text>) {
        for group in plan.turns.get(turn).iter().flat_map(|(turn, _)| &turn.locks) {
            let Some(own) = plan.rollout_on(group, false) else { continue };
            let record = self.groups.entry(group.clone()).or_default();
            if record.own.as_ref().is_none_or(|later| later.at < own.at) {
                record.own = Some(OwnRollout { message: why.clone(), ..own });
            }
        }
        if let Some((_, stage)) = plan.turns.get_mut(turn) {
            *stage = Stage::Over;
        }
    }
}

fn answered(plan: &mut OpenPlan, turn: usize) {
    if let Some((_, Stage::Begun(begun))) = plan.turns.get_mut(turn) {
        begun.unanswered = false;
    }
}
