//! Parses tags and labels in each shape that the clouds' JSON has for them.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::fleet::Tags;

/// Takes an object, or a list of objects with a key and a value. Use it as
/// `#[serde(default = "Tags::none", deserialize_with = "tags::parse")]`, since clouds omit empty tags.
///
/// A value of any other type makes the tags unknown, and never fails the group.
pub fn parse<'de, D: Deserializer<'de>>(field: D) -> Result<Tags, D::Error> {
    Ok(match Value::deserialize(field)? {
        Value::Null => Tags::none(),
        Value::Object(tags) => {
            let pairs = tags.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
            pairs.filter(|(key, _)| !is_hidden(key)).collect()
        }
        // Ocean on GKE lists network tags here, which are bare strings and are left out.
        Value::Array(tags) => tags.iter().filter_map(listed_pair).collect(),
        _ => Tags::default(),
    })
}

fn listed_pair(tag: &Value) -> Option<(&str, &str)> {
    let either = |one, other| tag.get(one).or(tag.get(other)).and_then(Value::as_str);
    Some((either("tagKey", "key")?, either("tagValue", "value").unwrap_or_default()))
}

/// Azure's portal does not show these either. They link resources, and can contain connection strings.
fn is_hidden(key: &str) -> bool {
    key.starts_with("hidden-link:") || key.starts_with("hidden-related:")
}
