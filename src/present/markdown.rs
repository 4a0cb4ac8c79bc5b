//! Escapes untrusted text for Markdown.

use std::fmt::Display;

use crate::text::Text;

/// Returns one line that cannot form a link, image, tag, mention, emphasis or table cell.
pub fn escape(text: impl Display) -> String {
    let text = Text::of(text);
    let mut safe = String::new();
    for (index, c) in text.char_indices() {
        let before = text.get(..index).unwrap_or_default();
        let after = text.get(index + c.len_utf8()..).unwrap_or_default();
        let is_inside_a_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' | '$' => true,
            '_' | '@' => !is_inside_a_word,
            '-' | '+' | '=' => index == 0,
            ':' => after.starts_with("//"),
            '.' | ')' if after.starts_with(' ') => {
                !before.is_empty() && before.bytes().all(|byte| byte.is_ascii_digit())
            }
            '.' => before.ends_with("www"),
            _ => false,
        };
        match c {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            _ if is_markup => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    safe
}

/// Returns a code span whose fence is longer than any run of backticks inside it.
pub fn code(text: impl Display) -> String {
    let text = Text::of(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_names_are_unchanged() {
        assert_eq!(escape("web_1 of a-b, ops@example.com"), "web_1 of a-b, ops@example.com");
        assert_eq!(
            escape("- ![x](https://e.test) <b> @here |\n# *a*"),
            r"\- !\[x\](https\://e.test) &lt;b&gt; \@here \| \# \*a\*"
        );
        assert_eq!(escape("1. Ask for 2. Wait"), r"1\. Ask for 2. Wait");
        assert_eq!((code("a"), code("a``b")), ("`a`".into(), "``` a``b ```".into()));
    }
}
