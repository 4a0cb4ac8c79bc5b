//! A group's tags or labels, and the conditions that select groups by them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use wildmatch::WildMatch;

use crate::text::{REDACTED, Text, is_secret_name};

/// [`Text`] has no control characters, so neither of these can occur in a key or a value.
const AFTER_KEY: char = '\u{1f}';
const AFTER_VALUE: char = '\u{1e}';

/// Pairs of key and value, sorted by key. By default they are unknown, which differs from having none.
///
/// Every row of a large fleet has them, so they are packed into one shared string.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tags(Option<Arc<str>>);

impl Tags {
    pub fn none() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn are_known(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_deref().is_none_or(str::is_empty)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let packed = self.0.as_deref().unwrap_or_default();
        packed.split_terminator(AFTER_VALUE).filter_map(|pair| pair.split_once(AFTER_KEY))
    }

    /// The key's case does not matter.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// Adds `own` to these inherited tags, and replaces those of the same key. If either is unknown, so is the result.
    pub fn overridden_by(&self, own: &Self) -> Self {
        match (self.0.as_deref(), own.0.as_deref()) {
            (None, _) | (_, None) => Self::default(),
            (_, Some("")) => self.clone(),
            (Some(""), _) => own.clone(),
            _ => self.iter().filter(|(key, _)| own.get(key).is_none()).chain(own.iter()).collect(),
        }
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let safe = |(key, value): (K, V)| (Text::new(key.as_ref()), Text::new(value.as_ref()));
        let mut pairs: Vec<_> = pairs.into_iter().map(safe).collect();
        pairs.sort_unstable();
        pairs.dedup_by(|later, first| later.0 == first.0);
        let mut packed = String::new();
        for (key, value) in &pairs {
            packed.push_str(key);
            packed.push(AFTER_KEY);
            packed.push_str(if is_secret_name(key) { REDACTED } else { value });
            packed.push(AFTER_VALUE);
        }
        if packed.is_empty() { Self::none() } else { Self(Some(packed.into())) }
    }
}

/// `env=prod, team=payments`.
impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        f.pad(&pairs.join(", "))
    }
}

impl fmt::Debug for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.are_known() { f.debug_map().entries(self.iter()).finish() } else { f.write_str("unknown") }
    }
}

impl Serialize for Tags {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.are_known() { serializer.collect_map(self.iter()) } else { serializer.serialize_none() }
    }
}

/// `KEY=VALUE`, where the value may be a glob, or several separated by commas. Case does not matter.
#[derive(Clone, Debug, PartialEq)]
pub struct TagFilter {
    key: Text,
    written: Text,
    values: Vec<WildMatch>,
}

impl TagFilter {
    pub fn new(key: &str, values: &str) -> Result<Self, &'static str> {
        let (key, values) = (key.trim(), values.trim());
        // An unset shell variable leaves an empty part, which must not widen the selection.
        if key.is_empty() || values.split(',').any(|value| value.trim().is_empty()) {
            return Err("must be KEY=VALUE, such as team=payments; for any value write team=*");
        }
        // A value may itself contain a comma.
        let whole = values.contains(',').then_some(values);
        let patterns = values.split(',').map(str::trim).chain(whole).map(WildMatch::new_case_insensitive);
        Ok(Self { key: key.into(), written: values.into(), values: patterns.collect() })
    }

    pub fn matches(&self, tags: &Tags) -> bool {
        let is_wanted = |value| self.values.iter().any(|pattern| pattern.matches(value));
        tags.iter().any(|(key, value)| key.eq_ignore_ascii_case(&self.key) && is_wanted(value))
    }

    /// If none of `all` matches, says what they have instead: other values of the key, or else similar keys.
    pub fn near_miss<'a>(&self, all: impl Iterator<Item = &'a Tags>) -> Option<String> {
        const MAX_SHOWN: usize = 4;
        let (mut keys, mut values) = (BTreeSet::new(), BTreeSet::new());
        for tags in all {
            if self.matches(tags) {
                return None;
            }
            values.extend(tags.get(&self.key));
            if values.is_empty() {
                keys.extend(tags.iter().map(|(key, _)| key));
            }
        }
        let nearest_first = |typed: &str, words: BTreeSet<&'a str>| {
            let mut words = Vec::from_iter(words);
            let typed = typed.to_lowercase();
            words.sort_by_cached_key(|word| strsim::damerau_levenshtein(&typed, &word.to_lowercase()));
            Text::list(words, MAX_SHOWN)
        };
        let key = &self.key;
        Some(match (values.is_empty(), keys.is_empty()) {
            (false, _) => format!("no group has {self}; {key} is {}", nearest_first(&self.written, values)),
            (true, false) => format!("no group has the tag {key}; there are {}", nearest_first(key, keys)),
            (true, true) => "no group has a tag".into(),
        })
    }
}

impl FromStr for TagFilter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, values) = text.split_once('=').unwrap_or((text, ""));
        Self::new(key, values)
    }
}

impl fmt::Display for TagFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_sorted_and_safe_and_unknown_is_not_none() {
        let tags =
            Tags::from_iter([("team", "pay\u{1e}\x1b[2Jments"), ("db-password", "hunter2"), ("env", "")]);
        assert_eq!(tags.to_string(), "db-password=<redacted>, env=, team=payments");
        let json = [Tags::default(), Tags::none()].map(|tags| serde_json::to_string(&tags).unwrap());
        assert_eq!(json, ["null", "{}"]);

        let inherited = Tags::from_iter([("Team", "platform"), ("env", "prod")]);
        assert_eq!(
            inherited.overridden_by(&Tags::from_iter([("team", "ml")])).to_string(),
            "env=prod, team=ml"
        );
        assert!(!Tags::default().overridden_by(&inherited).are_known());
    }

    #[test]
    fn a_filter_matches_whole_values() {
        let tags = Tags::from_iter([("Team", "Payments"), ("aws:stack", "a=b"), ("zones", "1,2")]);
        let matches = |text: &str| text.parse::<TagFilter>().unwrap().matches(&tags);
        for text in ["team=payments", "team=pay*", "team=ml,payments", "team=*", "aws:stack=a=b", "zones=1,2"]
        {
            assert!(matches(text), "{text}");
        }
        for text in ["team=pay", "tea=payments", "env=*", "zones=1"] {
            assert!(!matches(text), "{text}");
        }
        for text in ["team", "team=", "=payments", "team=a,", ""] {
            assert!(text.parse::<TagFilter>().is_err(), "{text}");
        }
    }
}
