//! Escapes untrusted text for Markdown, and reads Markdown back as styled text.

use std::fmt::Display;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{Styled, Tone};
use crate::text::Text;

/// A heading, a paragraph or a list item, without its markup. One with no parts is an empty line.
#[derive(Debug, Default)]
pub struct Paragraph {
    /// How many lists it is inside.
    pub depth: usize,
    pub parts: Vec<Styled>,
}

/// Reads the Markdown that rolltop writes. An entity can stand for any character, so each part is sanitised again.
pub fn paragraphs(markdown: &str) -> Vec<Paragraph> {
    let (mut all, mut depth, mut tone) = (Vec::<Paragraph>::new(), 0_usize, Tone::Plain);
    for event in Parser::new(markdown) {
        let mut part = None;
        match event {
            Event::Start(Tag::Heading { .. }) => {
                all.extend((!all.is_empty()).then(Paragraph::default));
                all.push(Paragraph::default());
                tone = Tone::Strong;
            }
            Event::Start(Tag::Paragraph) if depth == 0 => all.push(Paragraph::default()),
            Event::Start(Tag::Item) => all.push(Paragraph { depth, parts: Vec::new() }),
            Event::Start(Tag::List(_)) => depth += 1,
            Event::End(TagEnd::List(_)) => depth = depth.saturating_sub(1),
            Event::Start(Tag::Strong) => tone = Tone::Strong,
            Event::End(TagEnd::Strong | TagEnd::Heading(_)) => tone = Tone::Plain,
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                part = Some(tone.text(Text::new(&text)))
            }
            Event::Code(text) => part = Some(Tone::Busy.text(Text::new(&text))),
            Event::SoftBreak | Event::HardBreak => part = Some(tone.text(" ")),
            _ => {}
        }
        if let Some(paragraph) = all.last_mut() {
            paragraph.parts.extend(part);
        }
    }
    all
}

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

    fn plain(markdown: &str) -> Vec<String> {
        let text = |it: &Paragraph| it.parts.iter().map(|part| part.text.as_str()).collect();
        paragraphs(markdown).iter().map(text).collect()
    }

    #[test]
    fn escaped_text_is_read_back_as_it_was() {
        for text in [r"- ![x](https://e.test) <b> @here | # *a* _b_ `c` \", "1. a &#27;[2J &lt; b"] {
            assert_eq!(plain(&format!("- {}", escape(text))), [text]);
            assert_eq!(plain(&code(text)), [text]);
        }
    }

    #[test]
    fn an_entity_cannot_become_a_control_character() {
        assert_eq!(plain("a&#27;b&#x9b;c&#x202e;d&#7;"), ["abcd"]);
    }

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
