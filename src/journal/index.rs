//! Replays the journal's entries into its current state: the open plans, the unrestored settings, and what was last
//! done to each group.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::open_plan::WriteState;
use super::{
    Damage, Deploy, DeployRecord, Event, GroupPlanProgress, GroupPlanState, GroupRecord, JournalEntry,
    OpenPlan, PlanStatus, StepOutcome, StopCause, salvage,
};
use crate::fleet::{Batch, LocalRollout, LocalRolloutState, ResourceId, SourceName};
use crate::plan::{
    DrivenBy, Gate, GateId, GateOutcome, Goal, Impact, Intent, Outcome, PlanId, Step, TemporaryChange,
};
use crate::text::Text;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JournalIndex {
    /// The open plans in the order in which they started or resumed, which is the order in which they get their
    /// locks.
    pub plans: Vec<OpenPlan>,
    #[serde(rename = "loosened")]
    pub pending_restores: Vec<PendingRestore>,
    pub groups: HashMap<ResourceId, GroupRecord>,
    /// The plans that ended recently, in the order in which they ended.
    pub ended: Vec<Arc<PlanStatus>>,
    /// The ids of the open plans and of those, in the order in which they were first journalled.
    pub order: Vec<PlanId>,
    last_unreadable_line: Option<u64>,
}

#[derive(Clone)]
pub enum Line {
    JournalEntry(Box<JournalEntry>),
    /// A damaged line, with its line number.
    Unreadable(u64),
}

/// A temporary change that is still in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingRestore {
    pub source: SourceName,
    #[serde(rename = "temporary")]
    pub change: TemporaryChange,
    pub plan: PlanId,
    pub step: usize,
    pub at: Timestamp,
}

impl JournalIndex {
    pub fn plan(&self, id: &PlanId) -> Option<&OpenPlan> {
        self.plans.iter().find(|plan| plan.id == *id)
    }

    pub fn read(&mut self, line: Line) {
        match line {
            Line::JournalEntry(entry) => self.apply(*entry),
            Line::Unreadable(number) => self.last_unreadable_line = Some(number),
        }
    }

    /// Returns the entry that carries this state, apart from the open plans, into a new journal.
    pub fn carried(&self) -> Event {
        Event::Carried {
            unrestored: self.pending_restores.clone(),
            groups: self.groups.clone(),
            plans: self.ended.clone(),
            order: self.order.clone(),
        }
    }

    fn damage(&self) -> Damage {
        Damage { line: self.last_unreadable_line }
    }

    fn apply(&mut self, entry: JournalEntry) {
        let origin = entry.origin();
        let JournalEntry { at, plan: id, operator, event, .. } = entry;
        match &event {
            Event::Kept { change, .. } | Event::FoundRestored { change } => {
                self.pending_restores.retain(|known| !known.change.is_same_setting(change));
            }
            Event::GroupStarted { title, .. } if self.plan(&id).is_none() => {
                self.order.push(id.clone());
                self.plans.push(salvage::plan(id.clone(), title, operator.clone(), at, self.damage()));
            }
            _ => {}
        }
        if let Event::Carried { unrestored, groups, plans, order } = event {
            (self.pending_restores, self.groups) = (unrestored, groups);
            // The first release carried no plans.
            if !order.is_empty() {
                (self.ended, self.order) = (plans, order);
            }
            return;
        }
        let position = self.plans.iter().position(|plan| plan.id == id);
        let plan = position.map(|position| self.plans.remove(position));
        if let Event::Planned { title, options, group_plans, left_alone, waves } = event {
            self.order.push(id.clone());
            for group in left_alone {
                self.groups.entry(group).or_default().targets.left_alone_at = Some(at);
            }
            let repoints = group_plans
                .iter()
                .filter(|group_plan| matches!(group_plan.request.intent, Intent::Repoint { .. }));
            for change in repoints
                .filter(|group_plan| group_plan.effect > Impact::Nothing)
                .flat_map(|group_plan| &group_plan.request.changes)
            {
                let record = self.groups.entry(change.id.clone()).or_default();
                record.targets.missed_by = Some(Deploy { plan: id.clone(), at, to: None });
            }
            let group_plans =
                group_plans.into_iter().map(|group_plan| (group_plan, GroupPlanState::Waiting)).collect();
            let (stop, has_failed, damage) = (None, false, None);
            self.plans.push(OpenPlan {
                id,
                title,
                operator,
                origin,
                began_at: at,
                options,
                group_plans,
                stop,
                has_failed,
                damage,
                deploy: DeployRecord::new(waves),
            });
            return;
        }
        let Some((position, mut plan)) = position.zip(plan) else { return };
        plan.update_deploy(&event, &operator, at);
        match event {
            Event::Resumed { mut options } => {
                // `promote` always leaves at the next hold, which says nothing of how a later run should.
                options.deploy.detach = plan.options.deploy.detach;
                // A waiver of the command holds for one run.
                options.deploy.verify = options.deploy.verify.or(plan.options.deploy.verify.take());
                for group_index in 0..plan.group_plans.len() {
                    mark_not_in_flight(&mut plan, group_index);
                }
                // A held plan never let go of its groups, so it keeps its place.
                let position = if plan.is_held() { position } else { self.plans.len() };
                return self.plans.insert(position, OpenPlan { options, operator, origin, ..plan });
            }
            Event::Ended { outcome } => return self.close(plan, outcome, None, at),
            Event::Discarded { why } => return self.close(plan, Outcome::Stopped, Some(why), at),
            Event::Superseded { group_index, by_plan, .. } => {
                let why = Some(format!("superseded by plan {by_plan}").into());
                // A deploy must not widen once another plan has changed one of its groups.
                if plan.deploy.schedule.is_staged()
                    || plan.remaining().all(|(index, ..)| index == group_index)
                {
                    return self.close(plan, Outcome::Stopped, why, at);
                }
                self.abandon(&mut plan, group_index, why);
            }
            Event::StopRequested { cause, .. } => {
                plan.stop = Some((format!("{operator}'s {cause}").into(), cause));
            }
            Event::TakenOver { .. } => {
                let by = format!("{operator}'s rollback");
                plan.stop = Some((by.as_str().into(), StopCause::Rollback));
                for group_index in 0..plan.group_plans.len() {
                    self.abandon(&mut plan, group_index, Some(format!("stopped by {by}").into()));
                }
            }
            Event::GroupStarted { group_index, driven_by, steps, waived, drift, goals, .. } => {
                if plan.damage.is_some() {
                    salvage::add_group(&mut plan, group_index, &steps);
                }
                if let Some((planned, state)) = plan.group_plans.get_mut(group_index) {
                    let goals =
                        if goals.is_empty() { Goal::all(&planned.request, &steps, &[]) } else { goals };
                    *state = GroupPlanState::Started(GroupPlanProgress {
                        driven_by,
                        steps,
                        waived,
                        drift,
                        goals,
                        ..GroupPlanProgress::default()
                    });
                }
            }
            Event::Sending { group_index, step, temporary_changes, changes, .. } => {
                if let Some((_, state @ GroupPlanState::Waiting)) = plan.group_plans.get_mut(group_index) {
                    *state = GroupPlanState::Started(GroupPlanProgress {
                        driven_by: DrivenBy::Rolltop,
                        ..GroupPlanProgress::default()
                    });
                    plan.damage = Some(self.damage());
                }
                self.sending(&mut plan, group_index, step, temporary_changes, at);
                if let Some((_, GroupPlanState::Started(progress))) = plan.group_plans.get_mut(group_index) {
                    progress.changes = changes;
                }
            }
            Event::Answered { group_index, step, status, .. } => {
                // An answer shows that the write was sent, even if the line that said so is damaged.
                if matches!(plan.group_plans.get(group_index), Some((_, GroupPlanState::Started(progress))) if progress.write != WriteState::InFlight)
                {
                    self.sending(&mut plan, group_index, step, Vec::new(), at);
                }
                if let Some((_, GroupPlanState::Started(progress))) = plan.group_plans.get_mut(group_index) {
                    let is_success = status.is_some_and(|status| (200..300).contains(&status));
                    progress.write = if is_success { WriteState::Accepted } else { WriteState::Uncertain };
                }
            }
            Event::StepEnded { group_index, step, outcome, .. } => {
                self.step_ended(&mut plan, group_index, step, outcome, at)
            }
            Event::GroupEnded { group_index, outcome, message, .. } => {
                self.group_ended(&mut plan, group_index, outcome, message, at);
            }
            Event::GateEnded {
                id: GateId { gate: Gate::Verify, .. },
                outcome: GateOutcome::Failed,
                message,
            } => {
                self.mark_failed(&plan, &plan.unwidened_canaries(), message, at);
            }
            Event::Planned { .. }
            | Event::WaveStarted { .. }
            | Event::GateStarted { .. }
            | Event::BakeProgress { .. }
            | Event::GateEnded { .. }
            | Event::PauseRequested { .. }
            | Event::ResumeRequested { .. }
            | Event::PromoteRequested { .. }
            | Event::Paused { .. }
            | Event::Kept { .. }
            | Event::FoundRestored { .. }
            | Event::Carried { .. }
            | Event::Acknowledged { .. } => {}
        }
        self.plans.insert(position, plan);
    }

    fn sending(
        &mut self,
        plan: &mut OpenPlan,
        group_index: usize,
        index: usize,
        temporary_changes: Vec<TemporaryChange>,
        at: Timestamp,
    ) {
        let Some((group_plan, GroupPlanState::Started(progress))) = plan.group_plans.get_mut(group_index)
        else {
            return;
        };
        (progress.next, progress.write, progress.progressed_at) = (index, WriteState::InFlight, Some(at));
        progress.writes += 1;
        let step = progress.steps.get(index);
        for change in step.map_or(&temporary_changes, |step| &step.temporary_changes) {
            // If the setting is on record already, that record has the value from before rolltop first changed it.
            if !self.pending_restores.iter().any(|known| known.change.is_same_setting(change)) {
                let (source, change) = (group_plan.source.clone(), change.clone());
                self.pending_restores.push(PendingRestore {
                    source,
                    change,
                    plan: plan.id.clone(),
                    step: index,
                    at,
                });
            }
        }
        let Some(step) = step else { return };
        if step.is_batch() {
            let batches = |limit| progress.steps.iter().take(limit).map(Step::is_batch).map(u32::from).sum();
            progress.batch = Some(Batch { number: batches(index + 1), of: batches(usize::MAX) });
        }
        let target_changes = step.target_changes.iter().map(|retarget| (&retarget.group, Some(retarget)));
        for (group, retarget) in target_changes.chain(step.disrupts.iter().map(|it| (it.group(), None))) {
            let record = &mut self.groups.entry(group.clone()).or_default().targets;
            if !progress.records_before.iter().any(|(known, _)| known == group) {
                progress.records_before.push((group.clone(), record.clone()));
            }
            match (&group_plan.request.intent, retarget) {
                (Intent::Rollback(_), Some(retarget)) => record.note_rollback(retarget),
                (Intent::Rollback(_), None) => {}
                (intent, None) if !intent.members().is_empty() => {}
                _ => record.note_deploy(Deploy {
                    plan: plan.id.clone(),
                    at,
                    to: retarget.map(|it| it.to.clone()),
                }),
            }
        }
    }

    fn step_ended(
        &mut self,
        plan: &mut OpenPlan,
        group_index: usize,
        index: usize,
        outcome: StepOutcome,
        at: Timestamp,
    ) {
        let Some((group_plan, GroupPlanState::Started(progress))) = plan.group_plans.get_mut(group_index)
        else {
            return;
        };
        let Some(step) = progress.steps.get(index) else { return };
        if outcome == StepOutcome::Done && matches!(group_plan.request.intent, Intent::Rollback(_)) {
            // The rollout that was cancelled has now been undone, even if no member had to be replaced.
            for retarget in &step.target_changes {
                if let Some(record) = self.groups.get_mut(&retarget.group) {
                    record.local_rollout.take_if(|rollout| rollout.state == LocalRolloutState::Cancelled);
                }
            }
        }
        (progress.write, progress.progressed_at) = (WriteState::NotSent, Some(at));
        let records_before = std::mem::take(&mut progress.records_before);
        match outcome {
            StepOutcome::Done | StepOutcome::Skipped => {
                progress.next = index + 1;
                self.pending_restores
                    .retain(|known| !step.restores.iter().any(|t| t.is_same_setting(&known.change)));
            }
            StepOutcome::Deferred => progress.next = index + 1,
            StepOutcome::Rejected => {
                progress.writes = progress.writes.saturating_sub(1);
                for (group, record) in records_before {
                    self.groups.entry(group).or_default().targets = record;
                }
                let is_this_steps = |known: &PendingRestore| {
                    known.plan == plan.id
                        && known.step == index
                        && step.temporary_changes.contains(&known.change)
                };
                self.pending_restores.retain(|known| !is_this_steps(known));
            }
            StepOutcome::Failed => (progress.has_failed, plan.has_failed) = (true, true),
        }
    }

    fn group_ended(
        &mut self,
        plan: &mut OpenPlan,
        index: usize,
        outcome: Outcome,
        message: Option<Text>,
        at: Timestamp,
    ) {
        plan.has_failed |= outcome != Outcome::Done;
        let Some((group_plan, state)) = plan.group_plans.get_mut(index) else { return };
        let goals = match state {
            GroupPlanState::Started(progress) => progress.goals.clone(),
            GroupPlanState::Abandoned => return,
            GroupPlanState::Waiting | GroupPlanState::Ended { .. } => Vec::new(),
        };
        let ended = GroupPlanState::Ended { outcome, message: message.clone(), goals };
        let progress = match std::mem::replace(state, ended) {
            GroupPlanState::Started(progress) => progress,
            // It was done, and has since failed a bake or the check before a wave.
            GroupPlanState::Ended { outcome: Outcome::Done, goals, .. }
                if outcome == Outcome::RolloutFailed && plan.deploy.schedule.is_staged() =>
            {
                return self.mark_failed(plan, &goals, message, at);
            }
            _ => return,
        };
        if outcome == Outcome::Done {
            // A retry may find its canary in place and write nothing. It has proven that canary again.
            for goal in progress.goals.iter().filter(|goal| goal.is_canary()) {
                if let Some(record) = self.groups.get_mut(&goal.group) {
                    record.local_rollout.take_if(|rollout| rollout.state == LocalRolloutState::Failed);
                }
            }
        }
        if outcome == Outcome::Done && group_plan.request.intent.is_deploy() && !plan.options.no_wait {
            // A release that was once rolled back from has now been deployed and proven.
            for goal in
                progress.goals.iter().filter(|goal| goal.moves_members && goal.named_members.is_none())
            {
                if let Some((record, proven)) = self.groups.get_mut(&goal.group).zip(goal.target.as_ref()) {
                    record.targets.rolled_back_from.retain(|bad| !bad.exact().eq_ignore_ascii_case(proven));
                }
            }
        }
        let (groups, state) = match outcome {
            _ if progress.writes == 0 => return,
            // Replacing a few members does not finish an earlier rollout, so its failure must stay on record.
            Outcome::Done if !group_plan.request.intent.members().is_empty() => return,
            Outcome::Done if group_plan.request.intent == Intent::Cancel => (
                group_plan.resources.iter().map(|s| s.id.clone()).collect(),
                Some(LocalRolloutState::Cancelled),
            ),
            // From here on, the phase comes from the cloud's own record of the rollout.
            Outcome::Done | Outcome::RolloutFailed if !progress.is_pacing() => (progress.disrupted(), None),
            _ if !progress.is_pacing() => return,
            Outcome::Done => (progress.disrupted(), Some(LocalRolloutState::Completed)),
            Outcome::Failed | Outcome::RolloutFailed | Outcome::TimedOut => {
                (progress.disrupted(), Some(LocalRolloutState::Failed))
            }
            _ => (progress.disrupted(), Some(LocalRolloutState::Halted)),
        };
        for group in groups {
            let record = self.groups.entry(group).or_default();
            // A cancel that was made while this plan ran is newer than the plan, and is kept.
            if state.is_some()
                || record.local_rollout.as_ref().is_some_and(|rollout| rollout.at < plan.began_at)
            {
                record.local_rollout =
                    state.map(|state| plan.local_rollout(state, &progress, at, message.clone()));
            }
        }
    }

    /// Keeps these groups `failed` until they are rolled back, finished or acknowledged. A bad member can look healthy
    /// between two repairs, and only the journal knows that a verify command failed.
    fn mark_failed(&mut self, plan: &OpenPlan, goals: &[Goal], message: Option<Text>, at: Timestamp) {
        for goal in goals.iter().filter(|goal| goal.moves_members || goal.is_canary()) {
            let progress = GroupPlanProgress::default();
            let failed = plan.local_rollout(LocalRolloutState::Failed, &progress, at, message.clone());
            self.groups.entry(goal.group.clone()).or_default().local_rollout = Some(failed);
        }
    }

    fn close(&mut self, mut plan: OpenPlan, outcome: Outcome, why: Option<Text>, at: Timestamp) {
        self.keep_ended(plan.final_status(outcome, why.clone(), at));
        for group_index in 0..plan.group_plans.len() {
            self.abandon(&mut plan, group_index, why.clone());
        }
    }

    /// Gives up on one group of a plan. A roll that was left part way stays `halted`.
    fn abandon(&mut self, plan: &mut OpenPlan, group_index: usize, why: Option<Text>) {
        for group in plan.group_plans.get(group_index).iter().flat_map(|(group_plan, _)| &group_plan.locks) {
            let Some(rollout) = plan.rollout_on(group, None) else { continue };
            let record = self.groups.entry(group.clone()).or_default();
            if record.local_rollout.as_ref().is_none_or(|later| later.at < rollout.at) {
                record.local_rollout = Some(LocalRollout { message: why.clone(), ..rollout });
            }
        }
        if let Some((_, state)) = plan.group_plans.get_mut(group_index) {
            *state = GroupPlanState::Abandoned;
        }
    }
}

fn mark_not_in_flight(plan: &mut OpenPlan, group_index: usize) {
    if let Some((_, GroupPlanState::Started(progress))) = plan.group_plans.get_mut(group_index)
        && progress.write == WriteState::InFlight
    {
        progress.write = WriteState::Uncertain;
    }
}
