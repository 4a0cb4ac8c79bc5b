//! Resolves names, globs and ids to the groups and resources that they stand for.

use std::collections::HashMap;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::{Error, Result, selection};
use crate::fleet::{Group, Resource, RowKey, SourceName};
use crate::source::Sources;
use crate::text::Text;
use crate::watch::{self, Inventory};

/// A name is suggested for a typo if their Jaro-Winkler similarity is at least this.
const MIN_SIMILARITY: f64 = 0.75;
/// The similarity that a name has at least if it contains what was typed.
const SUBSTRING_SIMILARITY: f64 = 0.85;

/// How the operator pointed at one or more groups.
#[derive(Clone, Debug)]
pub enum Selector {
    /// A name, a glob, an id or URL, `template/NAME` or `vm/NAME`.
    Text(String),
    /// The part before the `=` of `whole`, which is `TARGET=REF`.
    Paired {
        target: String,
        whole: String,
    },
    /// A row on the screen.
    Group(SourceName, Arc<Group>),
    Id(RowKey),
}

impl Selector {
    pub fn is_glob(&self) -> bool {
        matches!(self, Self::Text(text) | Self::Paired { target: text, .. } if is_glob(text))
    }
}

/// The `?` of a URL is not a wildcard, and no group's name contains a slash.
fn is_glob(text: &str) -> bool {
    text.contains(['*', '?']) && !text.contains('/')
}

/// A group, template or VM that a selector matched.
#[derive(Clone)]
pub struct Resolved {
    pub source: SourceName,
    pub resource: Resource,
    /// Set if resolving it listed or read the group.
    pub read: Option<Arc<Group>>,
}

impl Resolved {
    fn group(source: &SourceName, group: Arc<Group>) -> Self {
        Self { source: source.clone(), resource: group.resource(), read: Some(group) }
    }

    fn unread(source: &SourceName, resource: Resource) -> Self {
        Self { source: source.clone(), resource, read: None }
    }
}

/// What to do with a name or a glob when some source cannot be listed in full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListingGaps {
    /// Fail, since the name might match a group that was not listed.
    Refuse,
    /// Return what was found. The caller reports the gap.
    Tolerate,
}

/// Resolves the selectors of one request, and lists the fleet at most once for all of them.
pub struct Resolver<'a> {
    sources: &'a Sources,
    gaps: ListingGaps,
    /// Filled in when the first name needs it.
    pub inventory: Option<Inventory>,
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a Sources, gaps: ListingGaps) -> Self {
        Self { sources, gaps, inventory: None }
    }

    /// Returns at least one match, or an error.
    pub async fn resolve(&mut self, selector: &Selector) -> Result<Vec<Resolved>> {
        let text = match selector {
            Selector::Group(source, group) => return Ok(vec![Resolved::group(source, Arc::clone(group))]),
            Selector::Id(RowKey { source, id }) => {
                return Ok(vec![Resolved::unread(source, Resource::unread(id.clone()))]);
            }
            Selector::Text(text) | Selector::Paired { target: text, .. } => text.trim(),
        };
        if text.is_empty() {
            return Err(Error::usage("a TARGET is empty; give a group's name, a glob or an id"));
        }
        if let Some(found) = by_id(self.sources, text).await {
            return Ok(vec![selection::require(self.sources, found).await?]);
        }
        if text.contains('/') {
            let found = by_kind_and_name(self.sources, text).await?;
            return Ok(vec![selection::require(self.sources, found).await?]);
        }
        let inventory = match &mut self.inventory {
            Some(inventory) => inventory,
            empty => empty.insert(watch::inventory(self.sources).await),
        };
        if let Selector::Paired { whole, .. } = selector
            && inventory.groups.iter().any(|(_, group)| group.name.eq_ignore_ascii_case(whole))
        {
            return Err(Error::usage(format!(
                "{whole:?} is both a group's name and TARGET=REF; give the REF with --to, and write {:?} for that group or {text:?} for the other",
                whole.replace('=', "?")
            )));
        }
        let found = by_name(self.sources, inventory, text);
        match (found.as_slice(), listing_gap(inventory, text)) {
            ([], Some(error)) => Err(error),
            (_, Some(error)) if self.gaps == ListingGaps::Refuse => Err(error),
            ([], None) if self.sources.selection().is_some() => {
                Err(Box::pin(selection::no_match(self.sources, inventory, text)).await)
            }
            ([], None) => Err(no_match(inventory, text)),
            ([_, _, ..], _) if !is_glob(text) => Err(ambiguous(text, &found)),
            _ => Ok(found),
        }
    }
}

async fn by_id(sources: &Sources, text: &str) -> Option<Resolved> {
    let candidates = sources.parse_id(text);
    // Some ids do not say whose account they are in, and sources with different filters may share an account.
    if candidates.len() > 1 {
        for (source, id) in &candidates {
            if let Ok(row) = source.read_row(id).await
                && source.config.filter.matches(&row.group)
            {
                return Some(Resolved::group(source.name(), row.group));
            }
        }
    }
    candidates.into_iter().next().map(|(source, id)| Resolved::unread(source.name(), Resource::unread(id)))
}

async fn by_kind_and_name(sources: &Sources, text: &str) -> Result<Resolved> {
    let (mut found, mut is_known_form) = (Vec::<Resolved>::new(), false);
    for source in sources.by_preference() {
        let Some(resources) = source.cloud.find(text).await else { continue };
        is_known_form = true;
        let name = source.name();
        let unsearchable = |error| {
            Error::Incomplete(
                format!("{name} cannot be searched for {text:?} ({error}); use the full id").into(),
            )
        };
        for resource in resources.map_err(unsearchable)? {
            if !found.iter().any(|known| known.resource.id == resource.id) {
                found.push(Resolved::unread(name, resource));
            }
        }
    }
    match found.as_slice() {
        [only] => Ok(only.clone()),
        [] if is_known_form => Err(Error::usage(format!("nothing is named {text:?}"))),
        [] => Err(Error::usage(format!("{text:?} is not an id in any source's accounts"))),
        _ => Err(ambiguous(text, &found)),
    }
}

fn by_name(sources: &Sources, inventory: &Inventory, text: &str) -> Vec<Resolved> {
    let pattern = WildMatch::new_case_insensitive(text);
    let named = inventory.groups.iter().filter(|(_, group)| pattern.matches(&group.name));
    let mut found: Vec<_> =
        named.map(|(source, group)| Resolved::group(source, Arc::new(group.clone()))).collect();
    // The groups beneath a node pool have no row, so only their exact name finds them.
    if found.is_empty() && !is_glob(text) {
        for (source, pool) in &inventory.groups {
            let covered = pool.covers.iter().filter(|covered| pattern.matches(&covered.name));
            found.extend(covered.map(|covered| Resolved::unread(source, covered.clone())));
        }
    }
    let ranks: HashMap<_, _> =
        sources.by_preference().into_iter().enumerate().map(|(rank, source)| (source.name(), rank)).collect();
    found.sort_by_cached_key(|it| {
        (it.resource.name.clone(), it.resource.id.clone(), ranks.get(&it.source).copied())
    });
    found.dedup_by(|later, first| later.resource.id == first.resource.id);
    found
}

fn listing_gap(inventory: &Inventory, text: &str) -> Option<Error> {
    let source = inventory.sources.iter().find(|source| !source.is_complete())?;
    let why = source.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
    let message = format!(
        "{} cannot be listed in full{why}, so {text:?} might match a group there; use the full id, or leave that source out with --source",
        source.name
    );
    Some(Error::Incomplete(message.into()))
}

fn ambiguous(text: &str, found: &[Resolved]) -> Error {
    let each = found.iter().map(|found| format!("{} (source {})", found.resource.id, found.source));
    Error::usage(format!("{text:?} is ambiguous; use --source, or one of the ids: {}", Text::list(each, 8)))
}

fn no_match(inventory: &Inventory, text: &str) -> Error {
    let typed = text.replace(['*', '?'], "").to_lowercase();
    let similarity = |name: &Text| {
        let name = name.to_lowercase();
        let least = if name.contains(&typed) { SUBSTRING_SIMILARITY } else { 0.0 };
        strsim::jaro_winkler(&typed, &name).max(least)
    };
    let mut near: Vec<_> =
        inventory.groups.iter().map(|(_, group)| (similarity(&group.name), &group.name)).collect();
    near.retain(|(similarity, _)| *similarity >= MIN_SIMILARITY);
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    let hint = match near.as_slice() {
        [] => "`rolltop status` lists them all".to_owned(),
        _ => format!("did you mean {}?", Text::list(near.iter().take(3).map(|(_, name)| name), 3)),
    };
    Error::usage(format!("no group matches {text:?}; {hint}"))
}
