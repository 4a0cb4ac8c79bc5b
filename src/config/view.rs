//! Named views, and the selection that `--view` and `--tag` make for one run.

use std::collections::BTreeMap;
use std::fmt;

use super::names::NamePatterns;
use super::table::{Setting, Table};
use super::{GroupFilter, InvalidSetting, SourceConfig, closest_match};
use crate::fleet::{Group, SourceName, TagFilter};
use crate::text::Text;

const KEYS: [&str; 5] = ["tags", "names", "sources", "locations", "clusters"];

/// One `[view.NAME]`. A group must match every part, and an empty part matches everything.
#[derive(Clone, Debug, Default)]
pub struct View {
    sources: Vec<String>,
    filter: GroupFilter,
    tags: Vec<TagFilter>,
    /// Its conditions in one line.
    pub summary: Text,
}

/// The views of a config, by name.
#[derive(Clone, Debug, Default)]
pub struct Views(BTreeMap<Text, View>);

/// Narrows one run to some groups. It never widens a source, and no guard looks at it.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub view: Option<(Text, View)>,
    pub tags: Vec<TagFilter>,
    /// The run shows tags, so they are worth a request even if nothing is selected by them.
    pub shows_tags: bool,
}

impl View {
    pub fn matches(&self, source: &SourceName, group: &Group) -> bool {
        self.matches_apart_from_tags(source, group) && self.tags.iter().all(|tag| tag.matches(&group.tags))
    }

    fn matches_apart_from_tags(&self, source: &SourceName, group: &Group) -> bool {
        self.covers_source(source) && self.filter.matches(group)
    }

    fn covers_source(&self, source: &SourceName) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|name| name.eq_ignore_ascii_case(source.as_str()))
    }

    fn read(setting: Setting, sources: &[SourceConfig]) -> Result<Self, InvalidSetting> {
        let name = setting.key();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            return Err(setting.invalid("is not a name for a view; use letters, digits, `-`, `_` and `.`"));
        }
        let table = setting.table()?;
        table.deny_unknown_keys(&KEYS)?;
        if table.settings().next().is_none() {
            return Err(setting.invalid(&format!("selects nothing; give it one of {}", KEYS.join(", "))));
        }
        let list = |key| table.read(key, Setting::names).map(Option::unwrap_or_default);
        let tags = table.read("tags", read_tags)?.unwrap_or_default();
        let mut parts: Vec<_> = tags.iter().map(ToString::to_string).collect();
        for key in KEYS.into_iter().filter(|key| *key != "tags") {
            parts.extend(
                table.read(key, Setting::names)?.map(|values| format!("{key} {}", values.join(", "))),
            );
        }
        Ok(Self {
            sources: table.read("sources", |setting| read_sources(setting, sources))?.unwrap_or_default(),
            filter: GroupFilter {
                locations: list("locations")?,
                clusters: list("clusters")?,
                names: NamePatterns::new(&list("names")?),
                ..GroupFilter::default()
            },
            tags,
            summary: parts.join("; ").into(),
        })
    }
}

/// Reads `{ team = "payments" }`, where a value may be a list, or `["team=payments"]`.
fn read_tags(setting: Setting) -> Result<Vec<TagFilter>, InvalidSetting> {
    let in_table =
        |tag: Setting| TagFilter::new(tag.key(), &tag.names()?.join(",")).map_err(|why| tag.invalid(why));
    let in_list = |tag: Setting| tag.string()?.parse().map_err(|why| tag.invalid(why));
    let tags: Vec<_> = match setting.table() {
        Ok(table) => table.settings().map(in_table).collect::<Result<_, _>>()?,
        Err(_) => setting.items().into_iter().map(in_list).collect::<Result<_, _>>()?,
    };
    if tags.is_empty() { Err(setting.invalid("is empty; add a tag, or remove the key")) } else { Ok(tags) }
}

/// With no `[[source]]`, the names are those of the logins that are found later.
fn read_sources(setting: Setting, sources: &[SourceConfig]) -> Result<Vec<String>, InvalidSetting> {
    let (names, known) = (setting.names()?, || sources.iter().map(|source| source.name.as_str()));
    if sources.is_empty() || names.iter().all(|name| known().any(|it| it.eq_ignore_ascii_case(name))) {
        return Ok(names);
    }
    Err(setting.invalid(&format!("has an unknown name; the sources are {}", Text::list(known(), 20))))
}

impl Views {
    pub(super) fn read(top: &Table, sources: &[SourceConfig]) -> Result<Self, InvalidSetting> {
        let mut views = Self::default();
        for setting in top.read("view", Setting::table)?.iter().flat_map(Table::settings) {
            if views.named(setting.key()).is_ok() {
                return Err(setting.invalid("is the same as an earlier view's name"));
            }
            views.0.insert(setting.key().into(), View::read(setting, sources)?);
        }
        Ok(views)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &View)> {
        self.0.iter()
    }

    pub fn named(&self, name: &str) -> Result<&View, String> {
        let found = self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, view)| view);
        found.ok_or_else(|| match closest_match(name, self.0.keys().map(Text::as_str)) {
            Some(near) => format!("unknown view {name}; did you mean {near}?"),
            None if self.0.is_empty() => format!("unknown view {name}; add [view.{name}] to the config"),
            None => format!("unknown view {name}; the config has {}", Text::list(self.0.keys(), 8)),
        })
    }
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.view.is_none() && self.tags.is_empty()
    }

    pub fn tag_filters(&self) -> impl Iterator<Item = &TagFilter> {
        self.view.iter().flat_map(|(_, view)| &view.tags).chain(&self.tags)
    }

    /// Whether a cloud should make the requests that only tags need.
    pub fn needs_tags(&self) -> bool {
        self.shows_tags || self.tag_filters().next().is_some()
    }

    pub fn covers_source(&self, source: &SourceName) -> bool {
        self.view.as_ref().is_none_or(|(_, view)| view.covers_source(source))
    }

    /// Returns `None` if the answer depends on tags that could not be read.
    pub fn contains(&self, source: &SourceName, group: &Group) -> Option<bool> {
        if self.view.as_ref().is_some_and(|(_, view)| !view.matches_apart_from_tags(source, group)) {
            return Some(false);
        }
        let has_all = self.tag_filters().all(|tag| tag.matches(&group.tags));
        (has_all || group.tags.are_known()).then_some(has_all)
    }
}

/// The flags that made it, such as `--view payments --tag env=prod`.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let view = self.view.iter().map(|(name, _)| format!("--view {name}"));
        let flags: Vec<_> = view.chain(self.tags.iter().map(|tag| format!("--tag {tag}"))).collect();
        f.write_str(&flags.join(" "))
    }
}
