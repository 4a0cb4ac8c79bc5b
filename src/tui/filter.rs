//! The fleet table's filter, such as `api-*,web !canary tag:team=payments`. A row must match every word, and any one
//! of a word's alternatives.

mod key;
#[cfg(test)]
mod tests;

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Matcher, Utf32Str};
use wildmatch::WildMatch;

use self::key::FilterKey;
use super::row_index::IndexedRow;
use crate::config::{View, Views};
use crate::fleet::TagFilter;
use crate::text::counted;

/// An example of each form of word, with its meaning.
pub const FILTER_HELP: &[(&str, &str)] = &[
    ("web", "Names that contain it, or a fuzzy match if none does"),
    ("api-*", "Names that match the glob"),
    ("ledger,refunds", "Either; | works too"),
    ("!web", "Everything that the rest of the word does not match"),
    ("tag:team=payments", "Groups with that tag or label; tag:team for any value"),
    ("view:payments", "The groups of a view in the config"),
    ("is:marked", "The marked groups"),
    (
        "phase:failed,stalled",
        "Also cloud, source, account, location, kind, cluster, owner, target, finding, name",
    ),
];

/// A parsed filter.
#[derive(Default)]
pub struct RowFilter {
    words: Vec<Word>,
    matcher: TextMatcher,
    note: Option<String>,
}

struct Word {
    alternatives: Vec<Condition>,
    negated: bool,
}

enum Condition {
    Name(Pattern),
    Field(FilterKey, Pattern),
    Tag(TagFilter),
    View(View),
    Marked,
}

enum Pattern {
    Atom(Atom),
    Glob(WildMatch),
}

#[derive(Default)]
struct TextMatcher {
    matcher: Matcher,
    scratch: Vec<char>,
    /// Whether the filter has a `/`. Otherwise no name is joined to its cluster's.
    has_slash: bool,
}

impl Pattern {
    fn new(text: &str, kind: AtomKind) -> Self {
        if is_glob(text) {
            return Self::Glob(WildMatch::new_case_insensitive(text));
        }
        Self::Atom(Atom::new(text, CaseMatching::Ignore, Normalization::Smart, kind, false))
    }
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?'])
}

impl TextMatcher {
    fn matches(&mut self, pattern: &Pattern, text: &str) -> bool {
        match pattern {
            Pattern::Atom(atom) => {
                atom.score(Utf32Str::new(text, &mut self.scratch), &mut self.matcher).is_some()
            }
            Pattern::Glob(glob) => glob.matches(text),
        }
    }

    /// A row goes by its own name, by its cluster's, and by `cluster/name`.
    fn matches_name(&mut self, pattern: &Pattern, indexed: &IndexedRow) -> bool {
        let fields = &indexed.fields;
        let Some(cluster) = &fields.cluster_name else { return self.matches(pattern, &fields.name) };
        self.matches(pattern, &fields.name)
            || self.matches(pattern, cluster)
            || self.has_slash && self.matches(pattern, &format!("{cluster}/{}", fields.name))
    }
}

impl RowFilter {
    /// A word that is still being typed, such as `phase:`, matches everything.
    pub fn parse(text: &str, entries: &[IndexedRow], views: &Views) -> Result<Self, String> {
        let mut filter = Self::default();
        filter.matcher.has_slash = text.contains('/');
        for word in text.split_whitespace() {
            let (negated, word) = word.strip_prefix('!').map_or((false, word), |word| (true, word));
            let alternatives = if word.contains([':', ',', '|', '*', '?']) || word.is_empty() || negated {
                filter.parse_alternatives(word, entries, views)?
            } else {
                vec![filter.parse_name(word, entries)?]
            };
            if !alternatives.is_empty() {
                filter.words.push(Word { alternatives, negated });
            }
        }
        Ok(filter)
    }

    /// A word is matched fuzzily only if no name contains it. Otherwise `web` would match `worker-blue` as well.
    fn parse_name(&mut self, word: &str, entries: &[IndexedRow]) -> Result<Condition, String> {
        let (substring, fuzzy) =
            (Pattern::new(word, AtomKind::Substring), Pattern::new(word, AtomKind::Fuzzy));
        let mut finds_any =
            |pattern| entries.iter().any(|indexed| self.matcher.matches_name(pattern, indexed));
        if finds_any(&substring) {
            return Ok(Condition::Name(substring));
        }
        if word.contains('=') {
            return Err(format!("no name contains {word}; did you mean tag:{word}?"));
        }
        if finds_any(&fuzzy) {
            self.note = Some(format!("fuzzy match: no name contains {word}"));
        }
        Ok(Condition::Name(fuzzy))
    }

    /// An alternative with no key of its own has that of the one before it, as in `phase:failed,stalled`.
    fn parse_alternatives(
        &mut self,
        word: &str,
        entries: &[IndexedRow],
        views: &Views,
    ) -> Result<Vec<Condition>, String> {
        let (mut conditions, mut key, mut tag_key) = (Vec::new(), FilterKey::Name, None);
        for mut value in word.split([',', '|']) {
            if let Some((name, rest)) = value.split_once(':') {
                match FilterKey::parse(name) {
                    Ok(own) => (key, value, tag_key) = (own, rest, None),
                    // Targets and tags can contain colons.
                    Err(_) if matches!(key, FilterKey::Target | FilterKey::Tag) => {}
                    Err(unknown) => return Err(unknown),
                }
            }
            if value.is_empty() {
                continue;
            }
            key.check(value)?;
            conditions.push(match key {
                FilterKey::Name => Condition::Name(Pattern::new(value, AtomKind::Substring)),
                FilterKey::Tag => Condition::Tag(self.parse_tag(value, &mut tag_key, entries)?),
                FilterKey::View => Condition::View(views.named(value)?.clone()),
                FilterKey::Is => Condition::Marked,
                FilterKey::Phase | FilterKey::Cloud | FilterKey::Owner => {
                    Condition::Field(key, Pattern::new(value, AtomKind::Prefix))
                }
                _ => Condition::Field(key, Pattern::new(value, AtomKind::Substring)),
            });
        }
        Ok(conditions)
    }

    /// `text` is `KEY=VALUE`, another value for the `earlier` key, or a key with any value.
    fn parse_tag<'a>(
        &mut self,
        text: &'a str,
        earlier: &mut Option<&'a str>,
        entries: &[IndexedRow],
    ) -> Result<TagFilter, String> {
        let (key, value) = match (text.split_once('='), *earlier) {
            (Some((key, value)), _) => (*earlier.insert(key), value),
            (None, Some(key)) => (key, text),
            (None, None) => (text, ""),
        };
        let tag = TagFilter::new(key, if value.is_empty() { "*" } else { value })
            .map_err(|why| format!("a tag {why}"))?;
        // A group whose tags are unknown is hidden, and may be the one that matters.
        let all = || entries.iter().map(|indexed| &indexed.row.group.tags);
        let note = match all().filter(|tags| !tags.are_known()).count() {
            0 => tag.near_miss(all()),
            unknown => Some(format!("the tags of {} cannot be read", counted(unknown, "group"))),
        };
        self.note = self.note.take().or(note);
        Ok(tag)
    }

    /// Says why the result may not be what was meant: it is fuzzy, or no group has the tag.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    pub fn matches(&mut self, indexed: &IndexedRow, is_marked: impl Fn() -> bool) -> bool {
        let (Self { words, matcher, .. }, row) = (self, &indexed.row);
        words.iter().all(|Word { alternatives, negated }| {
            let is_match = alternatives.iter().any(|condition| match condition {
                Condition::Name(pattern) => matcher.matches_name(pattern, indexed),
                Condition::Field(key, pattern) => key.any_value(row, |value| matcher.matches(pattern, value)),
                Condition::Tag(tag) => tag.matches(&row.group.tags),
                Condition::View(view) => view.matches(&row.source, &row.group),
                Condition::Marked => is_marked(),
            });
            is_match != *negated
        })
    }
}
