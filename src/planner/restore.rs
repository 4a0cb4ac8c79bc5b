//! Finds the temporary changes that `rolltop restore` is about.

use wildmatch::WildMatch;

use super::{Planner, Result};
use crate::journal::{self, PendingRestore};
use crate::state::State;

impl Planner {
    /// Returns the temporary changes that are still in place in this run's sources.
    pub async fn pending_restores(&self) -> Result<Vec<PendingRestore>> {
        self.state.on_disk(State::catch_up).await?;
        let mut all = self.state.journal.pending_restores();
        // A plan that was salvaged from a damaged journal has lost its source's name.
        // Another machine may call its sources anything.
        let is_shared = self.state.journal.team().is_some();
        for pending in all.iter_mut().filter(|it| is_shared || it.source == journal::unknown_source()) {
            let covering = self.sources.parse_id(pending.change.group.as_str());
            let same_name = covering.iter().find(|(source, _)| *source.name() == pending.source);
            let source = same_name.or(covering.first()).map(|(source, _)| source.name().clone());
            pending.source = source.unwrap_or_else(journal::unknown_source);
        }
        all.retain(|pending| self.sources.named(&pending.source).is_some());
        Ok(all)
    }

    /// Whether a name, glob or id matches the group of a temporary change.
    pub fn matches_restore(&self, text: &str, pending: &PendingRestore) -> bool {
        WildMatch::new_case_insensitive(text).matches(&pending.change.group_name)
            || self.sources.parse_id(text).iter().any(|(_, id)| *id == pending.change.group)
    }
}
