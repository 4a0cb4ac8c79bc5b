//! The actions that change nothing in a cloud: moving the cursor, opening pages, sorting and copying.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use strum::IntoEnumIterator;
use tui_input::Input;

use super::{App, Dialog};
use crate::engine::TimelineRequest;
use crate::present::Tone;
use crate::tui::ExitReason;
use crate::tui::actions::{KeyAction, KeySection};
use crate::tui::confirm_delay::ConfirmDelay;
use crate::tui::event::Effect;
use crate::tui::explain_page::ExplainPage;
use crate::tui::group_page::{GroupPage, Tab};
use crate::tui::log_page::Direction;
use crate::tui::page::Page;
use crate::tui::picker::{Picker, PickerChoice, PickerItem};
use crate::tui::report_page::{PERIODS, Report, ReportPage, ReportRequest};
use crate::tui::scroll::{Motion, Scroll};
use crate::tui::sort::Sort;

impl App {
    /// Whether the action would do anything on this page.
    pub fn is_possible(&self, action: KeyAction) -> bool {
        let page = self.page();
        let has_row = self.current_row().is_some();
        match action {
            _ if action.section() == KeySection::Change => self.can_plan(action),
            KeyAction::Open | KeyAction::Mark | KeyAction::MarkAll if self.has_selected_member() => {
                self.why_unsupported(action).is_none()
            }
            KeyAction::Open if matches!(page, Some(Page::Plans(_))) => self.selected_plan().is_some(),
            KeyAction::Open if self.longer_period().is_some() => true,
            KeyAction::Open if self.row_in_plan().is_some() => true,
            KeyAction::Open => has_row && !matches!(page, Some(Page::Group(_))),
            KeyAction::NextPane | KeyAction::PreviousPane => matches!(page, Some(Page::Group(_))),
            KeyAction::Mark | KeyAction::MarkAll => page.is_none() && has_row,
            KeyAction::Filter => matches!(page, None | Some(Page::Help(..) | Page::Log(_) | Page::Group(_))),
            KeyAction::NextMatch | KeyAction::PreviousMatch => {
                matches!(page, Some(Page::Log(log)) if !log.matches.is_empty())
            }
            KeyAction::ProblemsOnly | KeyAction::Views | KeyAction::Sort | KeyAction::Reverse => {
                page.is_none()
            }
            KeyAction::MarkedOnly => self.has_marks() || page.is_none() && self.table.marked_only,
            KeyAction::CopyFix => !self.suggested_commands().is_empty(),
            // A report's text is built only when it is copied.
            KeyAction::Copy => match page {
                Some(Page::Report(page)) => {
                    matches!(page.report, Some(Ok(Report::Markdown { .. } | Report::Timeline(_))))
                }
                _ => self.copyable().is_some(),
            },
            KeyAction::Link => has_row,
            KeyAction::Timeline => has_row || self.has_marks() || self.selected_plan().is_some(),
            _ => action.section() != KeySection::Dialog,
        }
    }

    /// How far back the open report could go instead.
    pub fn longer_period(&self) -> Option<Duration> {
        if let Some(Page::Report(page)) = self.page() { page.longer_period() } else { None }
    }

    pub(super) fn perform(&mut self, action: KeyAction) {
        if action.section() == KeySection::Change {
            return self.plan(action);
        }
        if !self.is_possible(action) {
            if self.has_selected_member()
                && let Some(why) = self.why_unsupported(action)
            {
                self.notify(Tone::Warning, why);
            }
            return;
        }
        let scroll = Scroll::default();
        match action {
            KeyAction::Open if self.has_selected_member() => self.open_boot_log(),
            KeyAction::Open if matches!(self.page(), Some(Page::Plans(_))) => self.open_selected_plan(),
            KeyAction::Open if self.longer_period().is_some() => {
                if let Some(Page::Report(page)) = self.pages.last_mut() {
                    page.lengthen(&mut self.effects);
                }
            }
            KeyAction::Open => {
                if let Some(row) = self.current_row().or(self.row_in_plan()).map(Arc::clone) {
                    let page = GroupPage::open(row, &mut self.effects);
                    self.show(Page::Group(Box::new(page)));
                }
            }
            KeyAction::Back => self.go_back(),
            KeyAction::NextPane => self.switch_tab(Direction::Forward),
            KeyAction::PreviousPane => self.switch_tab(Direction::Backward),
            KeyAction::Mark => match self.pages.last_mut() {
                Some(Page::Group(page)) => page.members.toggle_mark(&page.row.group),
                _ => self.table.toggle_mark(),
            },
            KeyAction::MarkAll => match self.pages.last_mut() {
                Some(Page::Group(page)) => page.members.toggle_all_marks(&page.row.group),
                _ => self.table.toggle_all_marks(),
            },
            KeyAction::NextMatch => self.go_to_match(Direction::Forward),
            KeyAction::PreviousMatch => self.go_to_match(Direction::Backward),
            KeyAction::Filter => {
                if let Some(Page::Group(page)) = self.pages.last_mut() {
                    page.tab = Tab::Members;
                }
                self.dialog = Some(Dialog::Search);
            }
            KeyAction::Views => self.pick_view(),
            KeyAction::MarkedOnly => {
                self.table.marked_only ^= true;
                self.table.refilter();
            }
            KeyAction::CopyFix => self.copy_suggested_command(),
            KeyAction::ProblemsOnly => {
                self.table.problems_only ^= true;
                self.table.refilter();
            }
            KeyAction::Sort => self.table.sort_by(self.table.all().sort().next()),
            KeyAction::Reverse => {
                let sort = self.table.all().sort();
                self.table.sort_by(Sort { reversed: !sort.reversed, ..sort });
            }
            KeyAction::Wall => self.toggle(Page::Wall(self.current_row().map(|row| row.key()), scroll)),
            KeyAction::Explain => self.show(Page::Explain(ExplainPage::empty(), scroll)),
            KeyAction::Plans => {
                let page = self.plans_page();
                self.toggle(page);
            }
            KeyAction::Journal => {
                let plan =
                    if let Some(Page::Deploy(page)) = self.page() { Some(page.id.clone()) } else { None };
                self.effects.push(Effect::Journal(plan.clone()));
                self.toggle(Page::Journal(plan, None, scroll));
            }
            KeyAction::Timeline => {
                let rows = self.selected_rows_on(self.page());
                self.open_report(ReportRequest::Timeline(TimelineRequest {
                    targets: rows.iter().map(|row| row.group.id.to_string()).collect(),
                    plan: self.selected_plan().map(|plan| plan.id.to_string()),
                    since: None,
                }));
            }
            KeyAction::Handover => self.open_report(ReportRequest::Handover(PERIODS[0])),
            KeyAction::Doctor => self.open_report(ReportRequest::Doctor),
            KeyAction::Sources => self.toggle(Page::Sources(scroll)),
            KeyAction::Help => self.toggle(Page::Help(Input::default(), scroll)),
            KeyAction::Refresh => self.refresh(),
            KeyAction::Copy => {
                if let Some((what, text)) = self.copyable() {
                    self.copy(what, text);
                }
            }
            KeyAction::Link => match self.current_row().and_then(|row| (self.config.portal)(row)) {
                Some(link) => self.copy("the link", link),
                None => self.notify(Tone::Warning, "No portal page is known for this group."),
            },
            KeyAction::Menu => self.open_menu(),
            KeyAction::Suspend if self.runs.is_any_running() => {
                self.notify(
                    Tone::Warning,
                    "Cannot suspend while a plan is running, because the plan would pause too.",
                );
            }
            KeyAction::Suspend => self.effects.push(Effect::Suspend),
            KeyAction::Quit if self.runs.is_any_running() => {
                self.dialog = Some(Dialog::Quit(ConfirmDelay::start(self.now.instant)));
            }
            KeyAction::Quit => self.close(ExitReason::Quit),
            _ => {
                if let Some(motion) = Motion::of(action) {
                    self.move_cursor(motion);
                }
            }
        }
    }

    /// Opens a page. An older page of the same kind is closed, so that the stack stays short.
    pub(super) fn show(&mut self, page: Page) {
        self.pages.retain(|open| discriminant(open) != discriminant(&page));
        self.pages.push(page);
    }

    fn open_report(&mut self, request: ReportRequest) {
        let page = ReportPage::open(request, &mut self.effects);
        self.show(Page::Report(page));
    }

    fn toggle(&mut self, page: Page) {
        if self.pages.pop_if(|open| discriminant(open) == discriminant(&page)).is_none() {
            self.show(page);
        }
    }

    fn go_to_match(&mut self, direction: Direction) {
        if let Some(Page::Log(page)) = self.pages.last_mut() {
            page.go_to_match(direction);
        }
    }

    fn switch_tab(&mut self, direction: Direction) {
        if let Some(Page::Group(page)) = self.pages.last_mut() {
            page.switch_tab(direction);
        }
    }

    fn go_back(&mut self) {
        if self.group_page().is_some_and(|page| !page.members.query.value().is_empty()) {
            self.search(None);
        } else if !self.pages.is_empty() {
            self.pages.pop();
        } else if self.table.is_filtered() {
            self.table.clear_filters();
        } else if self.table.mark_count() > 0 {
            self.table.clear_marks();
        } else {
            self.runs.dismiss(|_| true);
        }
    }

    pub(super) fn move_cursor(&mut self, motion: Motion) {
        self.removed_selection = None;
        match self.pages.last_mut() {
            None => self.table.move_cursor(motion),
            Some(Page::Group(page)) => page.move_cursor(motion),
            Some(Page::Log(page)) => page.scroll_by(motion),
            Some(Page::Plans(_) | Page::Deploy(_)) => self.move_in_plans(motion),
            Some(Page::Wall(cursor, scroll)) => {
                let wall = self.history.wall();
                let from = cursor.as_ref().and_then(|key| wall.iter().position(|series| series.row.is(key)));
                let reached = from.map_or(0, |from| scroll.position_after(from, wall.len(), motion));
                *cursor = wall.get(reached).map(|series| series.row.key());
            }
            Some(
                Page::Explain(_, scroll)
                | Page::Journal(.., scroll)
                | Page::Report(ReportPage { scroll, .. })
                | Page::Sources(scroll)
                | Page::Help(_, scroll),
            ) => scroll.scroll_by(motion),
        }
    }

    fn refresh(&mut self) {
        match self.pages.last_mut() {
            Some(Page::Explain(explain, _)) => explain.check_again(&mut self.effects),
            Some(Page::Journal(plan, ..)) => self.effects.push(Effect::Journal(plan.clone())),
            Some(Page::Group(page)) => {
                if let Some(timeline) = &mut page.timeline {
                    timeline.load(&mut self.effects);
                }
                page.log_preview.take_if(|log| !log.is_loading());
                page.address = None;
                self.effects.push(Effect::Refresh(page.row.key()));
            }
            Some(Page::Report(page)) => page.load(&mut self.effects),
            Some(Page::Log(page)) => return page.load(&mut self.effects),
            _ => self.effects.push(Effect::RefreshAll),
        }
        self.notify(Tone::Plain, "Refreshing, within the request budget.");
    }

    fn open_menu(&mut self) {
        let is_offered = |action: &KeyAction| {
            action.section() != KeySection::Navigate
                && *action != KeyAction::Menu
                && self.is_possible(*action)
        };
        let item = |action: KeyAction| PickerItem {
            name: action.name().into(),
            detail: action.spec().help.into(),
            choice: PickerChoice::KeyAction(action),
        };
        let items = KeyAction::iter().filter(is_offered).map(item).collect();
        self.dialog = Some(Dialog::Pick(Picker::new("Command", items)));
    }
}
