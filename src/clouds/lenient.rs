//! Reading replies as APIs really send them: a field that is absent, `null` or of an odd type is unknown,
//! and one odd item does not take its list down.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// For `#[serde(default, deserialize_with = "lenient::or_default")]`.
pub fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(field: D) -> Result<T, D::Error> {
    let raw = Box::<RawValue>::deserialize(field)?;
    Ok(serde_json::from_str(raw.get()).unwrap_or_default())
}

/// As [`or_default`], for `null` alone. It reads the field once, so it suits large ones.
pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(field)?.unwrap_or_default())
}

/// A list whose odd items are reduced to their names, or left out if they have none.
pub fn salvaged<'de, D: Deserializer<'de>, T: DeserializeOwned, Name: DeserializeOwned + Into<T>>(
    field: D,
) -> Result<Vec<T>, D::Error> {
    let items: Vec<Item<T, Name>> = null_as_default(field)?;
    Ok(items.into_iter().filter_map(Item::salvaged).collect())
}

/// A list item, read as `T` or, failing that, as the little of it that names it.
#[derive(Clone, Debug)]
pub enum Item<T, Name> {
    Whole(T),
    Odd(Option<Name>),
}

impl<T, Name: Into<T>> Item<T, Name> {
    /// The item, or a stand-in for it of which nothing but the name is known.
    pub fn salvaged(self) -> Option<T> {
        match self {
            Self::Whole(item) => Some(item),
            Self::Odd(name) => name.map(Into::into),
        }
    }
}

impl<'de, T: DeserializeOwned, Name: DeserializeOwned> Deserialize<'de> for Item<T, Name> {
    fn deserialize<D: Deserializer<'de>>(item: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(item)?;
        Ok(serde_json::from_str(raw.get())
            .map_or_else(|_| Self::Odd(serde_json::from_str(raw.get()).ok()), Self::Whole))
    }
}
