//! Encodes and decodes AWS's query protocol, in which a request is a form of dotted fields and a reply is XML.
//!
//! Both look to serde like JSON with string leaves, so that a value that was read can be sent back unchanged.

use std::borrow::Cow;
use std::str::FromStr;

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use serde::de::value::{self, BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::http::{Error, Reply, Result};

const MAX_DEPTH: usize = 32;

/// A parsed reply. It borrows its text, because a page of groups has some ten thousand elements.
pub struct Document<'a> {
    root: Element<'a>,
    /// In document order, so an element's descendants follow it.
    descendants: Vec<Element<'a>>,
}

struct Element<'a> {
    name: &'a str,
    text: Cow<'a, str>,
    descendants: usize,
}

impl<'a> Document<'a> {
    /// Returns `None` if the document is incomplete or malformed.
    pub fn parse(xml: &'a [u8]) -> Option<Self> {
        let xml = str::from_utf8(xml).ok()?;
        let mut reader = quick_xml::Reader::from_str(xml);
        let (mut elements, mut open) = (Vec::<Element>::new(), Vec::<usize>::new());
        loop {
            let text = match reader.read_event().ok()? {
                Event::Start(tag) if open.len() < MAX_DEPTH => {
                    // The event's own copy of the name does not live long enough. The tag ends before the `>`.
                    let start = xml.len().checked_sub(reader.get_ref().len() + 1 + tag.len())?;
                    let name = xml.get(start..)?.get(..tag.name().as_ref().len())?;
                    let name = name.split_once(':').map_or(name, |(_, local)| local);
                    open.push(elements.len());
                    elements.push(Element { name, text: Cow::default(), descendants: 0 });
                    continue;
                }
                Event::End(_) => {
                    let position = open.pop()?;
                    let descendants = elements.len() - position - 1;
                    let element = elements.get_mut(position)?;
                    element.descendants = descendants;
                    if open.is_empty() {
                        return Some(Self { root: elements.remove(0), descendants: elements });
                    }
                    // In XML an empty list looks like an empty string, so both are omitted.
                    if descendants == 0 && element.text.trim().is_empty() {
                        elements.pop();
                    }
                    continue;
                }
                Event::Start(_) | Event::Eof => return None,
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(name) => unescape(&format!("&{};", &*name)).ok()?.into_owned().into(),
                _ => continue,
            };
            // Only a leaf's text is used. The rest is indentation.
            if open.last().is_some_and(|position| position + 1 == elements.len()) {
                elements.last_mut()?.text += text;
            }
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { element: &self.root, descendants: &self.descendants }
    }
}

/// An element with its contents. An error in deserialising one does not affect its siblings.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    element: &'a Element<'a>,
    descendants: &'a [Element<'a>],
}

impl<'a> Node<'a> {
    fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.descendants;
        std::iter::from_fn(move || {
            let (element, after) = rest.split_first()?;
            let (descendants, siblings) = after.split_at_checked(element.descendants)?;
            rest = siblings;
            Some(Self { element, descendants })
        })
    }

    pub fn child(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.element.name == name)
    }

    /// Returns the text of a leaf.
    pub fn text(self) -> Option<&'a str> {
        let text = &*self.element.text;
        (self.descendants.is_empty() && !text.trim().is_empty()).then_some(text)
    }

    /// Returns the items of a list.
    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        let is_list = self.children().all(|child| matches!(child.element.name, "member" | "item"));
        (is_list && !self.descendants.is_empty()).then(|| self.children())
    }
}

impl<'de> Deserializer<'de> for Node<'de> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        if let Some(text) = self.text() {
            visitor.visit_borrowed_str(text)
        } else if let Some(items) = self.items() {
            visitor.visit_seq(SeqDeserializer::new(items))
        } else {
            let fields =
                self.children().map(|child| (BorrowedStrDeserializer::new(child.element.name), child));
            visitor.visit_map(MapDeserializer::new(fields))
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        match self.text() {
            Some(text) => visitor.visit_enum(BorrowedStrDeserializer::new(text)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier
    }
}

impl<'de> IntoDeserializer<'de> for Node<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Decodes the result of `action`.
pub fn result<T: DeserializeOwned>(reply: &Reply, action: &str) -> Result<T> {
    // Serde's error is dropped on purpose: it quotes the value, which may be user data with secrets.
    result_with(reply, action, |result| T::deserialize(result).ok())
}

/// Passes the result of `action` to `decode`. EC2 puts it directly under the root, and other services wrap it in an
/// element.
pub fn result_with<T>(reply: &Reply, action: &str, decode: impl FnOnce(Node<'_>) -> Option<T>) -> Result<T> {
    let malformed = |what: &str| {
        let mut error = Error::malformed(what);
        error.request_id.clone_from(&reply.request_id);
        error
    };
    let document =
        Document::parse(&reply.body).filter(|it| it.root.name.strip_suffix("Response") == Some(action));
    let Some(document) = document else {
        return Err(malformed(if reply.is_html() {
            "the reply is an HTML page, perhaps from a proxy"
        } else {
            "the reply is truncated, or is not the API's XML"
        }));
    };
    let root = document.root();
    decode(root.child(&format!("{action}Result")).unwrap_or(root))
        .ok_or_else(|| malformed("the reply is not in the documented shape"))
}

/// Parses a string leaf, for use with `#[serde(deserialize_with = "parsed")]`. A value that does not parse becomes
/// `None`.
pub fn parsed<'de, D: Deserializer<'de>, T: FromStr>(field: D) -> Result<Option<T>, D::Error> {
    Ok(Value::deserialize(field)?.as_str().and_then(|text| text.trim().parse().ok()))
}

/// Flattens a tree into form fields such as `Preferences.CheckpointPercentages.member.1`.
pub fn fields(tree: &Value) -> Vec<(String, String)> {
    fn walk(name: String, value: &Value, fields: &mut Vec<(String, String)>) {
        match value {
            Value::Null => {}
            Value::Object(entries) => {
                let dot = if name.is_empty() { "" } else { "." };
                for (key, value) in entries {
                    walk(format!("{name}{dot}{key}"), value, fields);
                }
            }
            Value::Array(items) => {
                // This is the only list in a mixed instances policy that uses EC2's element name.
                let word = if name.ends_with(".Cpu.Reference") { "item" } else { "member" };
                for (index, item) in items.iter().enumerate() {
                    walk(format!("{name}.{word}.{}", index + 1), item, fields);
                }
            }
            Value::String(text) => fields.push((name, text.clone())),
            plain => fields.push((name, plain.to_string())),
        }
    }
    let mut fields = Vec::new();
    walk(String::new(), tree, &mut fields);
    fields
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn as_json(xml: &str) -> Option<Value> {
        Value::deserialize(Document::parse(xml.as_bytes())?.root()).ok()
    }

    #[test]
    fn xml_reads_as_json_with_string_leaves() {
        let cases = [
            ("<R></R>", json!({})),
            (
                "\u{feff}<?xml version='1.0'?>\n<R xmlns='a>b'>\n <A >1</A>\n <n:B>é</n:B>\n</R>",
                json!({ "A": "1", "B": "é" }),
            ),
            ("<R><A>x &amp; &#60;y<![CDATA[<z>]]></A></R>", json!({ "A": "x & <y<z>" })),
            ("<R><A/><B></B><C> <D> </D> </C><E>1</E></R>", json!({ "E": "1" })),
            (
                "<R><A><member>1</member><member><B>2</B></member></A></R>",
                json!({ "A": ["1", { "B": "2" }] }),
            ),
            (
                "<R><A><item><B><item>1</item></B></item></A><C>2</C></R>",
                json!({ "A": [{ "B": ["1"] }], "C": "2" }),
            ),
        ];
        for (xml, expected) in cases {
            assert_eq!(as_json(xml), Some(expected), "{xml}");
        }
    }

    #[test]
    fn a_broken_document_is_rejected_whole() {
        let deep = format!("{}1{}", "<A>".repeat(MAX_DEPTH + 1), "</A>".repeat(MAX_DEPTH + 1));
        for xml in ["", "{}", "<R><A>1</A>", "<R><A>1</B></R>", "</R>", "<R>&nbsp;</R>", &deep] {
            assert_eq!(as_json(xml), None, "{xml}");
        }
    }
}
