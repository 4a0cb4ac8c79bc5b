//! A searchable list, used for the command menu and for choosing among plans.

use tui_input::Input;

use super::actions::KeyAction;
use super::event::PlanInput;
use super::scroll::{Motion, Scroll};
use super::text_edit::TextEdit;

/// What happens when an item is accepted.
#[derive(Clone)]
pub enum PickerChoice {
    KeyAction(KeyAction),
    Plan(PlanInput),
    Copy(String),
    Filter(String),
}

pub struct PickerItem {
    pub name: String,
    pub detail: String,
    pub choice: PickerChoice,
}

pub struct Picker {
    pub title: &'static str,
    pub query: Input,
    items: Vec<PickerItem>,
    /// It is `None` while the query matches only descriptions, so that Enter does not take a near miss.
    pub cursor: Option<usize>,
    pub scroll: Scroll,
}

impl Picker {
    pub fn new(title: &'static str, items: Vec<PickerItem>) -> Self {
        Self { title, query: Input::default(), items, cursor: Some(0), scroll: Scroll::default() }
    }

    /// The items that match the query: an exact name first, then names that start with it, then the rest.
    pub fn matches(&self) -> Vec<&PickerItem> {
        let query = self.query.value().trim().to_lowercase();
        let contains_query = |text: &str| text.to_lowercase().contains(&query);
        let mut items: Vec<_> = self
            .items
            .iter()
            .filter(|item| contains_query(&item.name) || contains_query(&item.detail))
            .collect();
        items.sort_by_key(|item| {
            (item.name != query, !item.name.starts_with(&query), !contains_query(&item.name))
        });
        items
    }

    pub fn edit(&mut self, edit: TextEdit<'_>) {
        if edit.apply(&mut self.query) {
            let query = self.query.value().trim().to_lowercase();
            self.cursor =
                self.items.iter().any(|item| item.name.to_lowercase().contains(&query)).then_some(0);
        }
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        let length = self.matches().len();
        self.cursor =
            Some(self.cursor.map_or(0, |cursor| self.scroll.position_after(cursor, length, motion)));
    }

    pub fn chosen(&self) -> Option<PickerChoice> {
        self.matches().get(self.cursor?).map(|item| item.choice.clone())
    }
}
