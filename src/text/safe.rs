//! Sanitises text from any source, so that it is safe to draw, print and journal.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use lean_string::LeanStr;
use serde::{Deserialize, Serialize};

/// Clouds put whole stack traces in messages, so longer text is truncated.
const MAX_CHARS: usize = 2000;

/// One line of text with no escape sequence, control character or direction override. It is cheap to clone, and
/// up to 16 bytes need no allocation.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "LeanStr")]
pub struct Text(LeanStr);

impl Text {
    pub fn new(raw: &str) -> Self {
        if is_safe(raw) {
            return Self(raw.into());
        }
        // Line breaks are replaced first, because the stripper drops some of them and that would join words.
        let spaced = raw.replace("\r\n", " ").replace(['\n', '\r', '\t'], " ");
        let stripped = strip_ansi_escapes::strip_str(spaced);
        let mut safe = stripped.chars().filter(|&c| !is_unsafe(c));
        let mut line: String = safe.by_ref().take(MAX_CHARS).collect();
        if safe.next().is_some() {
            line.pop();
            line.push('…');
        }
        Self(line.trim().into())
    }

    /// Formats and sanitises a value, such as an error.
    pub fn of(value: impl fmt::Display) -> Self {
        value.to_string().into()
    }

    /// Joins up to `max` items, as in `a, b, c and 4 more`.
    pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>, max: usize) -> Self {
        let mut items = items.into_iter();
        let shown = items.by_ref().take(max).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
        match items.count() {
            0 => shown.into(),
            more => format!("{shown} and {more} more").into(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Formats a count with its noun, as in `1 node` or `3 batches`.
pub fn counted<N: fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let plural = if count == N::from(1) {
        ""
    } else if noun.ends_with("ch") {
        "es"
    } else {
        "s"
    };
    format!("{count} {noun}{plural}")
}

/// Shows an unknown value as `?`, so that it is never mistaken for zero or for empty.
pub fn or_unknown(value: Option<impl fmt::Display>) -> String {
    value.map_or("?".into(), |value| value.to_string())
}

fn is_safe(raw: &str) -> bool {
    // Nearly all text is printable ASCII, which needs no decoding.
    raw.len() <= MAX_CHARS
        && (raw.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !raw.contains(is_unsafe))
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        Self::new(raw)
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        Self::new(&raw)
    }
}

impl From<LeanStr> for Text {
    fn from(raw: LeanStr) -> Self {
        if is_safe(&raw) { Self(raw) } else { Self::new(&raw) }
    }
}

impl From<&String> for Text {
    fn from(raw: &String) -> Self {
        Self::new(raw)
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

impl Deref for Text {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_control_characters_are_removed() {
        assert_eq!(Text::new("a\x1b[2Jb\x1b]52;c;eA==\x07c\u{9b}d\u{202e}e\r\nf\tg"), "abcde f g");
    }

    #[test]
    fn ordinary_text_is_kept_and_a_stack_trace_is_cut() {
        assert_eq!(Text::new("支付 e\u{301}"), "支付 e\u{301}");
        let cut = Text::new(&"é".repeat(5000));
        assert_eq!((cut.chars().count(), cut.ends_with('…')), (MAX_CHARS, true));
    }

    #[test]
    fn it_is_a_plain_string_in_json_and_is_sanitised_when_parsed() {
        let text: Text = serde_json::from_str(r#""a\u001b[2Jb""#).unwrap();
        assert_eq!(serde_json::to_string(&text).unwrap(), r#""ab""#);
    }

    #[test]
    fn lists_say_how_many_they_leave_out() {
        assert_eq!(Text::list(["a", "b", "c"], 2), "a, b and 1 more");
        assert_eq!((counted(1u32, "batch"), counted(2u32, "batch")), ("1 batch".into(), "2 batches".into()));
    }
}
