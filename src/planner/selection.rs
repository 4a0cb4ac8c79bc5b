//! Applies `--tag` and `--view` to an id, and explains why they leave no group.

use super::{Error, Resolved, Result};
use crate::http::ErrorKind;
use crate::source::{Source, Sources};
use crate::text::Text;
use crate::watch::{self, Inventory};

const MAX_NAMES: usize = 8;

/// An id needs no listing, so nothing else would notice that its group is outside the selection.
pub(super) async fn require(sources: &Sources, found: Resolved) -> Result<Resolved> {
    let Some((selection, source)) = sources.selection().zip(sources.named(&found.source)) else {
        return Ok(found);
    };
    let (id, name) = (&found.resource.id, &found.resource.name);
    source.state.load().await;
    let unit = source.read(id).await.map_err(|error| match error.kind {
        ErrorKind::NotFound => Error::no_such_group(id, &error),
        _ => Error::unreadable(&found.resource, &error),
    })?;
    if source.selected(&unit).contains(id) {
        Ok(found)
    } else if unit.iter().any(|group| selection.contains(source.name(), group).is_none()) {
        Err(Error::Incomplete(format!("the tags of {name} cannot be read; leave out {selection}").into()))
    } else {
        Err(Error::usage(format!("{name} does not match {selection}")))
    }
}

/// If nothing at all is selected, this lists the fleet again, in order to say which tags there are.
pub(super) async fn no_match(sources: &Sources, selected: &Inventory, text: &str) -> Error {
    let selection = sources.selection().cloned().unwrap_or_default();
    if !selected.groups.is_empty() {
        let names = Text::list(selected.groups.iter().map(|(_, group)| &group.name), MAX_NAMES);
        return Error::usage(format!("no group matches {text:?} among those of {selection}: {names}"));
    }
    let all = watch::inventory(&Vec::from_iter(sources.iter().map(Source::without_selection))).await;
    let hint =
        selection.tag_filters().find_map(|tag| tag.near_miss(all.groups.iter().map(|(_, it)| &it.tags)));
    Error::usage(hint.unwrap_or_else(|| format!("no group matches {selection}")))
}
