//! The actions that only look: moving, turning pages, arranging the table, copying.

use std::mem::discriminant;
use std::sync::Arc;

use strum::IntoEnumIterator;
use tui_input::Input;

use super::{App, Dialog, Query};
use crate::tui::Ending;
use crate::tui::actions::{Action, Section};
use crate::tui::event::Effect;
use crate::tui::explainer::Explainer;
use crate::tui::latch::Latch;
use crate::tui::order::Sort;
use crate::tui::page::{GroupPage, Page};
use crate::tui::picker::{Choice, Item, Picker};
use crate::tui::scroll::{Motion, Scroll};
use crate::tui::theme::Tone;

impl App {
    /// Whether it would do anything on this page.
    pub fn is_possible(&self, action: Action) -> bool {
        let page = self.page();
        let has_row = self.current_row().is_some();
        match action {
            _ if action.section() == Section::Act => self.can_plan(action),
            Action::Open => has_row && !matches!(page, Some(Page::Group(_))),
            Action::NextPane => matches!(page, Some(Page::Group(_))),
            Action::Mark | Action::MarkAll => page.is_none() && has_row,
            Action::Filter => matches!(page, None | Some(Page::Help(..))),
            Action::Trouble | Action::Sort | Action::Reverse => page.is_none(),
            Action::Copy => self.copyable().is_some(),
            Action::Link => has_row,
            _ => action.section() != Section::Dialog,
        }
    }

    pub(super) fn perform(&mut self, action: Action) {
        if action.section() == Section::Act {
            return self.plan(action);
        }
        if !self.is_possible(action) {
            return;
        }
        let scroll = Scroll::default();
        match action {
            Action::Open => {
                if let Some(row) = self.current_row().map(Arc::clone) {
                    let page = GroupPage::open(row, &mut self.outbox);
                    self.show(Page::Group(Box::new(page)));
                }
            }
            Action::Back => self.go_back(),
            Action::NextPane => {
                if let Some(Page::Group(page)) = self.pages.last_mut() {
                    page.next_pane();
                }
            }
            Action::Mark => self.roster.toggle_mark(),
            Action::MarkAll => self.roster.toggle_all_marks(),
            Action::Filter => self.dialog = Some(Dialog::Search),
            Action::Trouble => {
                self.roster.trouble_only ^= true;
                self.roster.refilter();
            }
            Action::Sort => self.roster.sort_by(self.roster.all().sort().next()),
            Action::Reverse => self
                .roster
                .sort_by(Sort { reversed: !self.roster.all().sort().reversed, ..self.roster.all().sort() }),
            Action::Wall => self.toggle(Page::Wall(self.current_row().map(|row| row.key()), scroll)),
            Action::Explain => self.show(Page::Explain(Explainer::blank(), scroll)),
            Action::Plans => {
                self.runs.dismiss(|_| true);
                self.toggle(Page::Plans(scroll));
            }
            Action::Journal => {
                self.outbox.push(Effect::Journal);
                self.toggle(Page::Journal(None, scroll));
            }
            Action::Sources => self.toggle(Page::Sources(scroll)),
            Action::Help => self.toggle(Page::Help(Input::default(), scroll)),
            Action::Refresh => self.refresh(),
            Action::Copy => self.copyable().into_iter().for_each(|(what, text)| self.copy(what, text)),
            Action::Link => match self.current_row().and_then(|row| (self.setting.portal)(row)) {
                Some(link) => self.copy("the link", link),
                None => self.tell(Tone::Wary, "No portal page is known for this group."),
            },
            Action::Menu => self.open_menu(),
            Action::Suspend if self.runs.running().next().is_some() => {
                self.tell(Tone::Wary, "Not suspended: a running plan would freeze with rolltop.");
            }
            Action::Suspend => self.outbox.push(Effect::Suspend),
            Action::Quit if self.runs.running().next().is_some() => {
                self.dialog = Some(Dialog::Ask(Query::Quit, Latch::shut(self.now.instant)));
            }
            Action::Quit => self.leave(Ending::Quit),
            _ => Motion::of(action).into_iter().for_each(|motion| self.travel(motion)),
        }
    }

    /// A page is open at most once, so the way back is never long.
    pub(super) fn show(&mut self, page: Page) {
        self.pages.retain(|open| discriminant(open) != discriminant(&page));
        self.pages.push(page);
    }

    fn toggle(&mut self, page: Page) {
        if self.pages.pop_if(|open| discriminant(open) == discriminant(&page)).is_none() {
            self.show(page);
        }
    }

    fn go_back(&mut self) {
        if self.pages.pop().is_some() {
        } else if self.roster.is_narrowed() {
            self.roster.widen();
        } else if self.roster.mark_count() > 0 {
            self.roster.clear_marks();
        } else {
            self.runs.dismiss(|_| true);
        }
    }

    pub(super) fn travel(&mut self, motion: Motion) {
        self.lost_aim = None;
        match self.pages.last_mut() {
            None => self.roster.travel(motion),
            Some(Page::Group(page)) => page.scroll(page.pane).shift(motion),
            Some(Page::Wall(cursor, scroll)) => {
                let wall = self.trails.wall();
                let from = cursor.as_ref().and_then(|key| wall.iter().position(|trail| trail.row.is(key)));
                let reached = from.map_or(0, |from| scroll.travel(from, wall.len(), motion));
                *cursor = wall.get(reached).map(|trail| trail.row.key());
            }
            Some(
                Page::Explain(_, scroll)
                | Page::Plans(scroll)
                | Page::Journal(_, scroll)
                | Page::Sources(scroll)
                | Page::Help(_, scroll),
            ) => scroll.shift(motion),
        }
    }

    fn refresh(&mut self) {
        match self.pages.last_mut() {
            Some(Page::Explain(explainer, _)) => explainer.check_again(&mut self.outbox),
            Some(Page::Journal(..)) => self.outbox.push(Effect::Journal),
            Some(Page::Group(page)) => self.outbox.push(Effect::Refresh(page.row.key())),
            _ => self.outbox.push(Effect::RefreshAll),
        }
        self.tell(Tone::Plain, "Reading again, within the request budget.");
    }

    fn copyable(&self) -> Option<(&'static str, String)> {
        match self.page() {
            Some(Page::Plans(_)) => Some(("the command", self.runs.all().first()?.command.clone())),
            Some(Page::Explain(explainer, _)) => {
                Some(("the command", explainer.recoveries().next()?.command() + &self.setting.command_flags))
            }
            _ => Some(("the id", self.current_row()?.group.id.to_string())),
        }
    }

    pub(super) fn copy(&mut self, what: &str, text: String) {
        self.tell(Tone::Plain, format!("Copied {what}: {text}"));
        self.outbox.push(Effect::Copy(text));
    }

    fn open_menu(&mut self) {
        let is_offered = |action: &Action| {
            action.section() != Section::Move && *action != Action::Menu && self.is_possible(*action)
        };
        let item = |action: Action| Item {
            name: action.name().into(),
            detail: action.entry().help.into(),
            choice: Choice::Action(action),
        };
        let items = Action::iter().filter(is_offered).map(item).collect();
        self.dialog = Some(Dialog::Pick(Picker::new("Command", items)));
    }
}
