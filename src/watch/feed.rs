//! A source, as something to read from.

use std::collections::HashSet;
use std::sync::Arc;

use crate::clouds::{Cloud, Listing};
use crate::config::SourceConfig;
use crate::http::{Reader, Result};

#[derive(Clone)]
pub struct Feed {
    pub config: Arc<SourceConfig>,
    pub cloud: Arc<dyn Cloud>,
    pub reader: Reader,
}

impl Feed {
    /// The groups of a scope that the source's config takes in.
    pub(super) async fn list(&self, scope: &str) -> Result<Listing> {
        let mut listing = self.cloud.list(scope).await?;
        // Pages can overlap.
        let mut seen = HashSet::with_capacity(listing.groups.len());
        listing.groups.retain(|group| self.config.narrowing.admits(group) && seen.insert(group.id.clone()));
        Ok(listing)
    }
}
