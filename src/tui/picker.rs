//! A list to choose from by typing or with the arrows: the command menu, and any choice among plans.

use tui_input::Input;

use super::actions::Action;
use super::event::Ask;
use super::field::Edit;
use super::scroll::{Motion, Scroll};

#[derive(Clone)]
pub enum Choice {
    Action(Action),
    Plan(Ask),
}

pub struct Item {
    pub name: String,
    pub detail: String,
    pub choice: Choice,
}

pub struct Picker {
    pub title: &'static str,
    pub query: Input,
    items: Vec<Item>,
    pub cursor: usize,
    pub scroll: Scroll,
}

impl Picker {
    pub fn new(title: &'static str, items: Vec<Item>) -> Self {
        Self { title, query: Input::default(), items, cursor: 0, scroll: Scroll::default() }
    }

    /// A name typed in full comes first, then names that start so, then any mention.
    pub fn matches(&self) -> Vec<&Item> {
        let query = self.query.value().trim().to_lowercase();
        let holds = |text: &str| text.to_lowercase().contains(&query);
        let mut items: Vec<_> =
            self.items.iter().filter(|item| holds(&item.name) || holds(&item.detail)).collect();
        items.sort_by_key(|item| (item.name != query, !item.name.starts_with(&query)));
        items
    }

    pub fn edit(&mut self, edit: Edit<'_>) {
        if edit.apply(&mut self.query) {
            self.cursor = 0;
        }
    }

    pub fn travel(&mut self, motion: Motion) {
        self.cursor = self.scroll.travel(self.cursor, self.matches().len(), motion);
    }

    pub fn chosen(&self) -> Option<Choice> {
        self.matches().get(self.cursor).map(|item| item.choice.clone())
    }
}
