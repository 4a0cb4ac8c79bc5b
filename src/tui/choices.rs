//! The images or templates that each group of a plan could be given, as a list that typing narrows.

use std::collections::HashMap;

use tui_input::Input;

use super::event::{Effect, EffectQueue};
use crate::fleet::{RowKey, TargetChoice};

#[derive(Default)]
pub struct Choices {
    /// A group's list is `None` until its cloud has answered.
    by_group: HashMap<RowKey, Option<Vec<TargetChoice>>>,
    /// What was typed into the field before an arrow key replaced it with a choice.
    search: Option<String>,
}

impl Choices {
    /// Each group's list is fetched once, when it is first needed.
    pub fn request(&mut self, key: &RowKey, effects: &mut EffectQueue) {
        if !self.by_group.contains_key(key) {
            self.by_group.insert(key.clone(), None);
            effects.push(Effect::Choices(key.clone()));
        }
    }

    pub fn receive(&mut self, key: RowKey, choices: Vec<TargetChoice>) {
        self.by_group.insert(key, Some(choices));
    }

    /// The choices that match what is typed. It is `None` while they are loading.
    pub fn matching(&self, key: &RowKey, input: &Input) -> Option<Vec<&TargetChoice>> {
        let typed = self.search.as_deref().unwrap_or(input.value()).trim().to_lowercase();
        let all = self.by_group.get(key)?.as_ref()?;
        Some(all.iter().filter(|choice| choice.target.reference.to_lowercase().contains(&typed)).collect())
    }

    pub fn chosen(&self, key: &RowKey, input: &Input) -> Option<usize> {
        self.matching(key, input)?.iter().position(|choice| choice.target.reference == input.value())
    }

    /// Puts the next or previous choice into `input`, and returns whether there is one.
    pub fn step(&mut self, key: &RowKey, input: &mut Input, step: isize) -> bool {
        let position = self.chosen(key, input).map_or(0, |chosen| chosen.saturating_add_signed(step));
        let matching = self.matching(key, input).unwrap_or_default();
        let Some(reference) = matching.get(position).map(|choice| choice.target.reference.to_string()) else {
            return false;
        };
        let typed = std::mem::replace(input, Input::new(reference));
        self.search.get_or_insert_with(|| typed.value().to_owned());
        true
    }

    pub fn forget_search(&mut self) {
        self.search = None;
    }
}
