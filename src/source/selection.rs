//! Applies `--tag` and `--view` to what a source lists and reads.

use std::collections::HashSet;
use std::sync::Arc;

use super::Source;
use crate::clouds::Listing;
use crate::config::{Selection, SourceConfig};
use crate::fleet::{Group, ResourceId};
use crate::http::{Error, ErrorKind};
use crate::text::Text;

const MAX_NAMES: usize = 3;

impl Source {
    /// Keeps the selected groups. One whose tags are unknown might be selected, so it makes the listing incomplete.
    pub(super) fn narrow(&self, listing: &mut Listing) {
        let selection = &self.config.selection;
        if selection.is_everything() {
            return;
        }
        let is_unknown = |group: &&Group| selection.contains(self.name(), group).is_none();
        let unknown =
            Text::list(listing.groups.iter().filter(is_unknown).map(|group| &group.name), MAX_NAMES);
        if !unknown.is_empty() {
            let error = Error::new(ErrorKind::Rejected, format!("the tags of {unknown} cannot be read"));
            listing.gaps.push(error.with_fix("check the permissions for tags, or select the groups by name"));
        }
        let selected = self.selected(&listing.groups);
        listing.groups.retain(|group| selected.contains(&group.id));
    }

    /// Returns the ids of the selected groups. Acting on a cluster acts on all its node groups, so it is selected
    /// only if they all are.
    pub fn selected(&self, groups: &[Group]) -> HashSet<ResourceId> {
        let (inside, outside): (Vec<_>, Vec<_>) =
            groups.iter().partition(|group| self.config.selection.contains(self.name(), group) == Some(true));
        let partial: HashSet<_> = outside.iter().map(|group| &group.unit).collect();
        inside.into_iter().map(|group| &group.id).filter(|id| !partial.contains(id)).cloned().collect()
    }

    /// The same source, listing the groups outside the selection too.
    pub fn without_selection(&self) -> Self {
        let selection = Selection { shows_tags: true, ..Selection::default() };
        let config = SourceConfig { selection, ..SourceConfig::clone(&self.config) };
        Self { config: Arc::new(config), ..self.clone() }
    }
}
