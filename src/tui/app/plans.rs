//! Opens plans for the selected groups, and starts a plan once it is confirmed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{App, Dialog, applies_to_plan};
use crate::engine::{self, PlanRequest, Recovery, Selector};
use crate::fleet::{GuardLevel, Phase, ResourceId, Row, RowKey};
use crate::journal::PendingRestore;
use crate::plan::{Confirmed, Intent, Plan, RollOptions, RunOptions};
use crate::present::Tone;
use crate::text::{Text, counted};
use crate::tui::actions::KeyAction;
use crate::tui::event::{Effect, PlanInput};
use crate::tui::form::PlanForm;
use crate::tui::page::Page;
use crate::tui::picker::{Picker, PickerChoice, PickerItem};
use crate::tui::plan_dialog::PlanDialog;
use crate::tui::plan_list::DeployPage;
use crate::tui::runs::Run;

impl App {
    /// Whether keys act on the marked groups. Marks apply only in the table, where they are visible.
    pub fn has_marks(&self) -> bool {
        self.page().is_none() && self.table.mark_count() > 0
    }

    fn selected_rows(&self) -> Vec<&Arc<Row>> {
        self.selected_rows_on(self.page())
    }

    pub(super) fn selected_rows_on<'a>(&'a self, page: Option<&'a Page>) -> Vec<&'a Arc<Row>> {
        if page.is_none() && self.table.mark_count() > 0 {
            self.table.marked().collect()
        } else {
            self.row_on(page).into_iter().collect()
        }
    }

    /// Enough of the selected rows to tell which actions they support, however many are marked.
    pub(super) fn selected_kinds_on<'a>(&'a self, page: Option<&'a Page>) -> &'a [Arc<Row>] {
        if page.is_none() && self.table.mark_count() > 0 {
            self.table.marked_kinds()
        } else {
            self.row_on(page).map_or(&[], std::slice::from_ref)
        }
    }

    /// The distinct fixes that this page offers.
    pub fn recoveries(&self) -> Vec<Recovery> {
        let offered: Vec<_> = match (self.page(), self.current_row()) {
            (Some(Page::Explain(explain, _)), _) => explain.recoveries().collect(),
            (_, Some(row)) => {
                let (resource, findings) = (row.group.resource(), self.findings(row));
                findings.iter().filter_map(|finding| Recovery::of(&row.source, &resource, finding)).collect()
            }
            (_, None) => Vec::new(),
        };
        let mut distinct: Vec<Recovery> = Vec::new();
        for recovery in offered {
            if !distinct.iter().any(|known| known.is_same(&recovery)) {
                distinct.push(recovery);
            }
        }
        distinct
    }

    pub(super) fn can_plan(&self, action: KeyAction) -> bool {
        let outstanding = &self.fleet.outstanding;
        let has_group = self.has_marks() || self.current_row().is_some();
        match (action, self.page()) {
            _ if self.is_plan_action(action) => !self.plans_for(action).is_empty(),
            _ if self.why_unsupported(action).is_some() => false,
            (KeyAction::Fix, _) => !self.has_marks() && !self.recoveries().is_empty(),
            (KeyAction::Ack, _) => {
                self.selected_kinds_on(self.page()).iter().any(|row| row.failed_rollout.is_some())
            }
            (KeyAction::Restore, _) => outstanding
                .pending_restores
                .iter()
                .any(|l| !outstanding.running.iter().any(|plan| plan.id == l.plan)),
            (KeyAction::Delete, Some(Page::Explain(explain, _))) => explain.live().next().is_some(),
            (KeyAction::Delete, _) => has_group && !self.has_marks(),
            _ => has_group,
        }
    }

    /// Whether the footer should offer the action. Its key works either way, and a notice or the plan then
    /// explains why the action does not apply.
    pub fn is_suggested(&self, action: KeyAction) -> bool {
        let is_writable = |row: &Row| {
            self.fleet
                .sources
                .iter()
                .any(|source| source.name == row.source && source.guard != GuardLevel::ReadOnly)
        };
        let applies_to = |row: &Row| match (action, row.last_known) {
            (KeyAction::Ack | KeyAction::Resume | KeyAction::Restore, _) => true,
            _ if !is_writable(row) => false,
            (KeyAction::Promote | KeyAction::Pause, _) => {
                self.plan_of_current_row().is_some_and(|plan| applies_to_plan(action, plan))
            }
            (KeyAction::Roll | KeyAction::Repoint | KeyAction::Deploy, _) if row.hold.is_some() => false,
            (KeyAction::Deploy, _) if row.needs_attention() => false,
            (KeyAction::Cancel, _)
                if row.group.running().is_some_and(|rollout| !rollout.can_be_cancelled) =>
            {
                false
            }
            (KeyAction::Roll, _) if self.marked_members().is_some() => true,
            (KeyAction::Cancel, phase) => phase.is_active() || row.phase() == Phase::Unknown,
            (KeyAction::Roll | KeyAction::Repoint | KeyAction::Deploy, phase) => !phase.is_active(),
            (KeyAction::Rollback, phase) => phase != Phase::Settled,
            _ => true,
        };
        let applies = self.has_marks() || self.current_row().is_none_or(|row| applies_to(row));
        action != KeyAction::Delete && applies && self.can_plan(action)
    }

    pub(super) fn plan(&mut self, action: KeyAction) {
        if self.is_plan_action(action) {
            return self.act_on_plan(action);
        }
        if let Some(gone) = self.removed_selection.take()
            && self.page().is_none()
        {
            return self.notify(
                Tone::Warning,
                format!("{gone} is gone. Check what is selected, then press the key again."),
            );
        }
        if action == KeyAction::Roll && self.warn_of_removed_mark() {
            return;
        }
        if let Some(why) = self.why_unsupported(action) {
            return self.notify(Tone::Warning, why);
        }
        if !self.can_plan(action) {
            let why = match action {
                KeyAction::Fix | KeyAction::Delete if self.has_marks() => {
                    "This works on one group at a time. Clear the marks first."
                }
                KeyAction::Fix => "rolltop has no fix for anything on this page.",
                KeyAction::Ack => "There is no failed or stopped rollout to acknowledge.",
                KeyAction::Restore => "There is no temporary change to restore.",
                _ if self.is_on_plan_page() => "That key is for a group. Open one first.",
                _ if matches!(self.page(), Some(Page::Log(_))) => "Go back to the group's page first.",
                _ => "No group is selected. Select one in the table first.",
            };
            return self.notify(Tone::Warning, why);
        }
        let intent = match action {
            KeyAction::Fix => return self.open_or_pick("Which fix?", self.fix_items()),
            KeyAction::Restore => return self.open_or_pick("Restore which group?", self.restore_items()),
            KeyAction::Ack => {
                let rows = self
                    .selected_rows()
                    .into_iter()
                    .filter(|row| row.failed_rollout.is_some())
                    .cloned()
                    .collect();
                return self.open_plan(PlanInput::Ack(rows, RunOptions::default()), None);
            }
            KeyAction::Cancel => Intent::Cancel,
            KeyAction::Roll => {
                let members = self.group_page().map(|page| page.members.marked_ids()).unwrap_or_default();
                Intent::Roll(RollOptions { members, ..RollOptions::default() })
            }
            KeyAction::Repoint => Intent::Repoint { roll: None },
            KeyAction::Deploy => Intent::Repoint { roll: Some(RollOptions::default()) },
            KeyAction::Rollback => Intent::Rollback(RollOptions::default()),
            KeyAction::Delete => Intent::Delete { extensions: Vec::new(), force: false },
            _ => return,
        };
        self.plan_for_page(&intent);
    }

    fn plan_for_page(&mut self, intent: &Intent) {
        let plan_input = |picks: Vec<Selector>| {
            let targets = picks.into_iter().map(Into::into).collect();
            PlanInput::New(PlanRequest {
                intent: intent.clone(),
                groups: targets,
                options: RunOptions::default(),
            })
        };
        let item = |name: &Text, detail: &Text, keys: Vec<RowKey>| PickerItem {
            name: name.to_string(),
            detail: detail.to_string(),
            choice: PickerChoice::Plan(plan_input(keys.into_iter().map(Selector::Id).collect())),
        };
        match self.page() {
            Some(Page::Explain(explain, _)) => {
                let items = explain.live().map(|live| {
                    let key = RowKey { source: live.source.clone(), id: live.resource.id.clone() };
                    item(&live.resource.name, &live.state, vec![key])
                });
                self.open_or_pick("Delete which?", items.collect());
            }
            _ => {
                let picks = self
                    .selected_rows()
                    .into_iter()
                    .map(|row| Selector::Group(row.source.clone(), Arc::clone(&row.group)));
                self.open_plan(plan_input(picks.collect()), self.note());
            }
        }
    }

    fn fix_items(&self) -> Vec<PickerItem> {
        let item = |recovery: Recovery| PickerItem {
            name: recovery.fix.summary.to_string(),
            detail: format!("{} on {}", recovery.finding, recovery.resource.name),
            choice: PickerChoice::Plan(PlanInput::New(recovery.request(
                None,
                RollOptions::default(),
                RunOptions::default(),
            ))),
        };
        self.recoveries().into_iter().map(item).collect()
    }

    /// Lists one restore for each group, so that a refusal for one group does not block the others.
    fn restore_items(&self) -> Vec<PickerItem> {
        let mut by_group: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for PendingRestore { change: temporary, .. } in &self.fleet.outstanding.pending_restores {
            by_group.entry((&temporary.group_name, &temporary.group)).or_default().push(&temporary.setting);
        }
        let item = |((name, id), settings): ((&Text, &ResourceId), Vec<&Text>)| PickerItem {
            name: name.to_string(),
            detail: Text::list(settings, usize::MAX).to_string(),
            choice: PickerChoice::Plan(PlanInput::Restore(id.clone(), RunOptions::default())),
        };
        by_group.into_iter().map(item).collect()
    }

    /// A note for the plan dialog, if the plan's groups may not be the ones that the operator expects.
    fn note(&self) -> Option<Text> {
        match self.table.hidden_marks() {
            _ if self.table.mark_count() > 0 && !self.has_marks() => {
                Some("This plan is for one group. Marks apply only in the table.".into())
            }
            0 => None,
            hidden => Some(
                format!("This includes {} that the filter hides.", counted(hidden, "marked group")).into(),
            ),
        }
    }

    /// Opens the only plan in `items`, or a picker if there are several.
    pub(super) fn open_or_pick(&mut self, title: &'static str, items: Vec<PickerItem>) {
        match items.as_slice() {
            [PickerItem { choice: PickerChoice::Plan(plan_input), .. }] => {
                self.open_plan(plan_input.clone(), None)
            }
            _ => self.dialog = Some(Dialog::Pick(Picker::new(title, items))),
        }
    }

    pub(super) fn open_plan(&mut self, plan_input: PlanInput, note: Option<Text>) {
        let form =
            PlanForm::new(plan_input, |key| self.table.all().find(key).map(|row| Arc::clone(&row.group)));
        let on_members = form.request().and_then(|request| self.note_on_marked_members(&request.intent));
        self.open_form(form, on_members.map(Text::from).or(note));
    }

    pub(super) fn open_form(&mut self, form: PlanForm, note: Option<Text>) {
        let dialog = PlanDialog::open(form, note, self.now.instant, &mut self.effects);
        self.dialog = Some(Dialog::Plan(Box::new(dialog)));
    }

    pub(super) fn command_for(&self, plan: &Plan) -> String {
        engine::command_line(plan) + &self.config.command_flags
    }

    pub(super) fn start(&mut self, confirmed: Box<Confirmed>, form: PlanForm) {
        let plan = confirmed.plan().clone();
        let ticket = self.effects.push_with_ticket(|ticket| Effect::Run(ticket, confirmed));
        self.runs.dismiss(Run::is_clean_success);
        self.runs.add(Run::new(ticket, &plan, self.command_for(&plan), form, self.now.wall));
        self.is_awaiting_run = true;
        // Clear the marks, or the next key would act on the same groups again.
        if self.has_marks() {
            self.table.clear_marks();
        }
        if let Some(Page::Group(page)) = self.pages.last_mut()
            && !plan.intent.members().is_empty()
        {
            page.members.clear_marks();
        }
        if plan.schedule.is_staged() || self.is_on_plan_page() && plan.intent != Intent::Cancel {
            self.show(Page::Deploy(DeployPage::new(plan.id)));
        }
    }
}
