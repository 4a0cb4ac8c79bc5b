//! All the sources of one run.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::Source;
use crate::config::Selection;
use crate::fleet::{GuardLevel, ResourceId, SourceName};
use crate::plan::Intent;

const ROLLBACK_JOIN_TIMEOUT: Duration = Duration::from_secs(5);

/// The sources in the config's order. Cloning is cheap.
#[derive(Clone)]
pub struct Sources(Arc<[Source]>);

impl Sources {
    pub fn named(&self, name: &SourceName) -> Option<&Source> {
        self.iter().find(|source| source.name() == name)
    }

    /// A rollback begins with a cancel, and its cluster can only warn, so it does not wait long for one.
    pub fn for_planning(&self, intent: &Intent) -> Self {
        match intent {
            Intent::Rollback(_) => {
                self.iter().map(|it| it.clone().with_join_timeout(ROLLBACK_JOIN_TIMEOUT)).collect()
            }
            _ => self.clone(),
        }
    }

    /// What `--tag` and `--view` narrow the run to, if they do. It is the same for every source.
    pub fn selection(&self) -> Option<&Selection> {
        self.first().map(|source| &source.config.selection).filter(|selection| !selection.is_everything())
    }

    /// Where two sources see one group, the first in this order is used: the stricter of those that may write.
    pub fn by_preference(&self) -> Vec<&Source> {
        let mut sources: Vec<_> = self.iter().collect();
        sources.sort_by_key(|source| (source.config.guard == GuardLevel::ReadOnly, source.config.guard));
        sources
    }

    /// The sources in whose accounts `text` is an id or URL, in order of preference, each with the canonical id.
    pub fn parse_id(&self, text: &str) -> Vec<(&Source, ResourceId)> {
        self.by_preference()
            .into_iter()
            .filter_map(|source| Some((source, source.cloud.parse_id(text)?)))
            .collect()
    }
}

impl FromIterator<Source> for Sources {
    fn from_iter<I: IntoIterator<Item = Source>>(sources: I) -> Self {
        Self(sources.into_iter().collect())
    }
}

impl Deref for Sources {
    type Target = [Source];

    fn deref(&self) -> &[Source] {
        &self.0
    }
}
