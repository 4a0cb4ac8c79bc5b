//! The fleet's filter with its history and views, and the search of a page.

use super::{App, Dialog};
use crate::present::Tone;
use crate::tui::actions::KeyAction;
use crate::tui::key::Key;
use crate::tui::log_page::Direction;
use crate::tui::page::Page;
use crate::tui::picker::{Picker, PickerChoice, PickerItem};
use crate::tui::scroll::Motion;
use crate::tui::text_edit::TextEdit;

impl App {
    pub(super) fn press_in_search(&mut self, key: Key, action: Option<KeyAction>) {
        let direction = match action {
            Some(KeyAction::Next) => Some(Direction::Forward),
            Some(KeyAction::Previous) => Some(Direction::Backward),
            _ => None,
        };
        match (self.pages.last_mut(), direction) {
            (Some(Page::Log(page)), Some(direction)) => return page.go_to_match(direction),
            (None, Some(direction)) => {
                if let Some(filter) = self.filter_history.recall(self.table.filter.value(), direction) {
                    return self.set_filter(filter);
                }
            }
            _ => {}
        }
        match action.and_then(Motion::of) {
            Some(motion) => self.move_cursor(motion),
            None => self.search(Some(TextEdit::Key(key))),
        }
    }

    /// Edits the filter, or the search of the open page. `None` clears it.
    pub(super) fn search(&mut self, edit: Option<TextEdit<'_>>) {
        let input = match self.pages.last_mut() {
            Some(Page::Help(query, _)) => query,
            Some(Page::Log(page)) => &mut page.query,
            Some(Page::Group(page)) => &mut page.members.query,
            _ => &mut self.table.filter,
        };
        let has_changed = match edit {
            Some(edit) => edit.apply(input),
            None => !input.value_and_reset().is_empty(),
        };
        match self.pages.last_mut() {
            None if has_changed => self.table.refilter(),
            Some(Page::Log(page)) if has_changed => page.search(),
            _ => {}
        }
    }

    pub(super) fn accept_search(&mut self) {
        if self.pages.is_empty() && self.table.filter_error.is_none() {
            self.filter_history.remember(self.table.filter.value());
        }
    }

    pub(super) fn set_filter(&mut self, filter: String) {
        self.table.filter = filter.into();
        self.table.refilter();
    }

    pub(super) fn pick_view(&mut self) {
        let item = |name: &str, detail: &str, filter: String| PickerItem {
            name: name.to_owned(),
            detail: detail.to_owned(),
            choice: PickerChoice::Filter(filter),
        };
        let recent =
            self.filter_history.filters().iter().map(|filter| item(filter, "recent", filter.clone()));
        let views =
            self.table.views.iter().map(|(name, view)| item(name, &view.summary, format!("view:{name}")));
        let items: Vec<_> = views.chain(recent).collect();
        if items.is_empty() {
            return self.notify(Tone::Plain, "The config names no view, and no filter has been used yet.");
        }
        self.dialog = Some(Dialog::Pick(Picker::new("View", items)));
    }
}
