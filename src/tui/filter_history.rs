//! The filters that the operator has used in this console, for recalling with the arrow keys.

use super::log_page::Direction;

const MAX_FILTERS: usize = 20;

#[derive(Default)]
pub struct FilterHistory {
    /// Newest first.
    filters: Vec<String>,
    recalled: Option<usize>,
}

impl FilterHistory {
    pub fn remember(&mut self, filter: &str) {
        self.recalled = None;
        if !filter.trim().is_empty() {
            self.filters.retain(|known| known != filter);
            self.filters.insert(0, filter.to_owned());
            self.filters.truncate(MAX_FILTERS);
        }
    }

    pub fn filters(&self) -> &[String] {
        &self.filters
    }

    /// The older or newer filter that should replace `typed`. Text that the operator typed is never replaced, and
    /// the arrow keys then move the cursor.
    pub fn recall(&mut self, typed: &str, direction: Direction) -> Option<String> {
        let current = self.recalled.filter(|&index| self.filters.get(index).is_some_and(|it| it == typed));
        self.recalled = match (current, direction) {
            (None, Direction::Backward) if typed.is_empty() && !self.filters.is_empty() => Some(0),
            (None, _) => return None,
            (Some(index), Direction::Backward) => Some((index + 1).min(self.filters.len() - 1)),
            (Some(index), Direction::Forward) => index.checked_sub(1),
        };
        Some(self.recalled.and_then(|index| self.filters.get(index)).cloned().unwrap_or_default())
    }
}
