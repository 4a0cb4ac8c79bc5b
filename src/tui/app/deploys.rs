//! The actions on whole plans: opening, pausing, promoting, resuming, stopping and rolling back.

use std::sync::Arc;
use std::time::Duration;

use super::App;
use crate::engine::{PlanRequest, Selector};
use crate::fleet::{Row, RowKey, elapsed};
use crate::journal::{GroupState, PlanState, PlanStatus};
use crate::plan::{Intent, RollOptions, RunOptions};
use crate::present::Tone;
use crate::tui::actions::KeyAction;
use crate::tui::event::{Effect, PlanInput};
use crate::tui::page::Page;
use crate::tui::picker::{PickerChoice, PickerItem};
use crate::tui::plan_list::{DeployPage, PlanEntry, PlansPage, present_part};
use crate::tui::scroll::Motion;

/// How long the header shows a failed plan that nobody has looked at.
const FAILURE_DISPLAY_TIME: Duration = Duration::from_hours(1);

/// Whether the action would do anything to the plan.
pub fn applies_to_plan(action: KeyAction, plan: &PlanStatus) -> bool {
    let is_cancel = plan.intent == Some(Intent::Cancel);
    match action {
        KeyAction::Promote => plan.promotable_gate().is_some(),
        KeyAction::Pause => matches!(plan.state, PlanState::Running | PlanState::Baking) && !is_cancel,
        KeyAction::Resume => matches!(plan.state, PlanState::Paused | PlanState::Interrupted),
        KeyAction::Cancel => !plan.state.has_ended() && !is_cancel,
        KeyAction::Rollback => plan.can_be_rolled_back(),
        _ => false,
    }
}

impl App {
    /// Whether cancel and rollback act on a plan here, and not on groups.
    pub fn is_on_plan_page(&self) -> bool {
        matches!(self.page(), Some(Page::Plans(_) | Page::Deploy(_)))
    }

    pub fn plan_entries(&self) -> Vec<PlanEntry<'_>> {
        self.plans.entries(&self.runs)
    }

    pub fn selected_plan(&self) -> Option<PlanEntry<'_>> {
        let id = match self.page()? {
            Page::Plans(page) => page.cursor.as_ref()?,
            Page::Deploy(page) => &page.id,
            _ => return None,
        };
        self.plan_entries().into_iter().find(|entry| entry.id == id)
    }

    pub(super) fn is_plan_action(&self, action: KeyAction) -> bool {
        matches!(action, KeyAction::Promote | KeyAction::Pause | KeyAction::Resume)
            || matches!(action, KeyAction::Cancel | KeyAction::Rollback) && self.is_on_plan_page()
    }

    /// The selected plan, or that of the selected group, or else every plan that the action applies to.
    pub(super) fn plans_for(&self, action: KeyAction) -> Vec<&PlanStatus> {
        let applies = |plan: &&PlanStatus| applies_to_plan(action, plan);
        if self.is_on_plan_page() {
            return self.selected_plan().and_then(|entry| entry.status).filter(applies).into_iter().collect();
        }
        match self.plan_of_current_row().filter(applies) {
            Some(plan) => vec![plan],
            None => self.plans.statuses().filter(applies).collect(),
        }
    }

    pub(super) fn plan_of_current_row(&self) -> Option<&PlanStatus> {
        Some(self.plans.of_group(&self.current_row()?.group.id)?.0)
    }

    pub(super) fn act_on_plan(&mut self, action: KeyAction) {
        let item = |plan: &PlanStatus| {
            let (id, options) = (plan.id.clone(), RunOptions::default());
            let input = match action {
                KeyAction::Promote => PlanInput::Promote(id, options),
                KeyAction::Pause => PlanInput::Pause(id, options),
                KeyAction::Rollback => PlanInput::RollbackPlan(id, RollOptions::default(), options),
                KeyAction::Cancel => PlanInput::New(stop_request(plan)),
                _ => PlanInput::Resume(id, options),
            };
            PickerItem {
                name: plan.title.to_string(),
                detail: format!("{}, by {}", plan.id, plan.operator),
                choice: PickerChoice::Plan(input),
            }
        };
        let items: Vec<_> = self.plans_for(action).into_iter().map(item).collect();
        if !items.is_empty() {
            return self.open_or_pick("Which plan?", items);
        }
        let subject = if self.selected_plan().is_some() { "This plan is not" } else { "No plan is" };
        let why = match action {
            KeyAction::Promote => format!("{subject} baking or awaiting promotion."),
            KeyAction::Resume => format!("{subject} paused or unfinished."),
            KeyAction::Rollback if self.selected_plan().is_some() => {
                "This plan deployed no new image or template, so there is nothing to roll back.".into()
            }
            KeyAction::Rollback => "There is no plan to roll back.".into(),
            _ => format!("{subject} running."),
        };
        self.notify(Tone::Warning, why);
    }

    /// Opens the list on the selected group's plan, or on the failure that the header shows.
    pub(super) fn plans_page(&mut self) -> Page {
        let failed = self.plans_in_header().into_iter().find(|plan| plan.state == PlanState::Failed);
        let failed = self.current_row().and_then(|row| self.plans.failed_deploy(row)).or(failed);
        let cursor = self.plan_of_current_row().or(failed).map(|plan| plan.id.clone());
        self.runs.dismiss(|_| true);
        let ended: Vec<_> =
            self.plans.statuses().filter(|it| it.state.has_ended()).map(|it| it.id.clone()).collect();
        self.plans.seen.extend(ended);
        Page::Plans(PlansPage { cursor, ..PlansPage::default() })
    }

    pub(super) fn pin_plan_cursor(&mut self) {
        if matches!(self.page(), Some(Page::Plans(_))) && self.selected_plan().is_none() {
            self.move_in_plans(Motion::Top);
        }
    }

    pub(super) fn move_in_plans(&mut self, motion: Motion) {
        let entries = self.plans.entries(&self.runs);
        match self.pages.last_mut() {
            Some(Page::Plans(page)) => {
                let from = entries.iter().position(|entry| Some(entry.id) == page.cursor.as_ref());
                let reached = page.scroll.position_after(from.unwrap_or(0), entries.len(), motion);
                page.cursor = entries.get(reached).map(|entry| entry.id.clone());
            }
            Some(Page::Deploy(page)) => match self.plans.get(&page.id) {
                Some(plan) => {
                    page.cursor =
                        Some(page.scroll.position_after(page.position(plan), plan.parts.len(), motion));
                }
                None => page.scroll.scroll_by(motion),
            },
            _ => {}
        }
    }

    /// The row of the group under the cursor on a plan's page.
    pub(super) fn row_in_plan(&self) -> Option<&Arc<Row>> {
        let Some(Page::Deploy(page)) = self.page() else { return None };
        let plan = self.plans.get(&page.id)?;
        let part = plan.parts.get(page.position(plan))?;
        self.table.all().find(&RowKey { source: part.source.clone(), id: part.resource.id.clone() })
    }

    pub(super) fn open_selected_plan(&mut self) {
        if let Some(id) = self.selected_plan().map(|entry| entry.id.clone()) {
            self.show(Page::Deploy(DeployPage::new(id)));
        }
    }

    /// The open plans and recent failures that no other part of the screen shows.
    pub fn plans_in_header(&self) -> Vec<&PlanStatus> {
        let shown = self.selected_plan().map(|entry| entry.id);
        let is_in_pane =
            |plan: &PlanStatus| self.runs.in_status_pane(self.now.wall).any(|run| run.id == plan.id);
        let is_wanted = |plan: &&PlanStatus| match plan.state {
            _ if shown == Some(&plan.id) || matches!(self.page(), Some(Page::Plans(_))) => false,
            // An unfinished plan has a reminder of its own.
            PlanState::Done | PlanState::Stopped | PlanState::Interrupted => false,
            PlanState::Failed => {
                let age = plan.ended_at.map(|at| elapsed(at, self.now.wall));
                age < Some(FAILURE_DISPLAY_TIME)
                    && !is_in_pane(plan)
                    && !self.plans.seen.contains(&plan.id)
                    && !self.is_followed_up(plan)
            }
            PlanState::Running => !is_in_pane(plan),
            PlanState::Paused | PlanState::Baking | PlanState::AwaitingPromotion => true,
        };
        let mut plans: Vec<_> = self.plans.statuses().filter(is_wanted).collect();
        plans.sort_by_key(|plan| plan.state != PlanState::Failed);
        plans
    }

    /// Whether a later plan has taken up the group at which this one failed.
    fn is_followed_up(&self, plan: &PlanStatus) -> bool {
        let Some(part) = plan.parts.get(present_part(plan)) else { return false };
        let mut later = self.plans.statuses().take_while(|other| other.id != plan.id);
        later.any(|other| other.parts.iter().any(|it| it.resource.id == part.resource.id))
    }

    pub(super) fn is_between_waves(&self, row: &Row) -> bool {
        !row.needs_attention() && self.plans.of_group(&row.group.id).is_some_and(|(plan, _)| plan.waves > 1)
    }

    /// Takes the journal's plans, and raises an alert for one that now needs an operator.
    pub(super) fn on_plans(&mut self) {
        for plan in self.plans.update(&self.fleet.outstanding.plans) {
            let is_own = self.runs.all().iter().any(|run| run.id == plan.id);
            let text = match plan.state {
                PlanState::AwaitingPromotion => format!("{} is awaiting promotion", plan.title),
                PlanState::Failed if !is_own => format!("{} by {} failed", plan.title, plan.operator),
                PlanState::Interrupted if !is_own => {
                    format!("{} by {} was interrupted", plan.title, plan.operator)
                }
                _ => continue,
            };
            self.effects.push(Effect::Alert(text.as_str().into()));
            self.notify(plan.state.into(), text);
        }
    }
}

/// A cancel of any of a plan's groups stops the plan. All that are unfinished are named, because the plan may move on
/// to the next while the operator reads.
fn stop_request(plan: &PlanStatus) -> PlanRequest {
    let mut groups = plan.groups();
    if groups.iter().any(|group| group.state != GroupState::Done) {
        groups.retain(|group| group.state != GroupState::Done);
    }
    let keys = groups.into_iter().map(|group| RowKey { source: group.source, id: group.resource.id });
    let groups = keys.map(|key| Selector::Id(key).into()).collect();
    PlanRequest { intent: Intent::Cancel, groups, options: RunOptions::default() }
}
