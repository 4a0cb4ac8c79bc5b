//! Lists, with label selectors, field selectors and paging.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use regex::Regex;
use serde_json::{Value, json};

use super::api::Route;
use super::status::bad_request;
use crate::exchange::{Reply, Request};

/// An object that can be selected without being rendered.
pub trait Listed {
    /// Returns `None` if objects of this kind cannot be selected by that field.
    fn field(&self, name: &str) -> Option<&str>;

    fn label(&self, name: &str) -> Option<&str>;
}

impl Listed for Value {
    fn field(&self, name: &str) -> Option<&str> {
        let is_supported = matches!(name, "metadata.name" | "metadata.namespace")
            || self.get("involvedObject").is_some()
                && (name == "reason" || name.starts_with("involvedObject."));
        let value = self.pointer(&format!("/{}", name.replace('.', "/")));
        is_supported.then(|| value.and_then(Value::as_str).unwrap_or_default())
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.pointer("/metadata/labels")?.get(name)?.as_str()
    }
}

impl<T: Listed> Listed for &T {
    fn field(&self, name: &str) -> Option<&str> {
        T::field(self, name)
    }

    fn label(&self, name: &str) -> Option<&str> {
        T::label(self, name)
    }
}

/// One term of a selector. With no `values` it asks only whether the key exists.
struct Requirement<'a> {
    key: &'a str,
    values: Option<Vec<&'a str>>,
    is_negated: bool,
}

impl<'a> Requirement<'a> {
    fn parse(term: &'a str) -> Self {
        let term = term.trim();
        for (operator, is_negated) in
            [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)]
        {
            if let Some((key, values)) = term.split_once(operator) {
                let values = values.trim().trim_matches(['(', ')']).split(',').map(str::trim).collect();
                return Self { key: key.trim(), values: Some(values), is_negated };
            }
        }
        Self { key: term.trim_start_matches('!'), values: None, is_negated: term.starts_with('!') }
    }

    fn accepts(&self, value: Option<&str>) -> bool {
        value.is_some_and(|value| self.values.as_ref().is_none_or(|it| it.contains(&value)))
            != self.is_negated
    }
}

fn label_selector(text: &str) -> Vec<Requirement<'_>> {
    static TERM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[^,(]+(\([^)]*\))?").ok());
    TERM.iter().flat_map(|term| term.find_iter(text)).map(|term| Requirement::parse(term.as_str())).collect()
}

/// A field selector has no sets, and so no way to say "or".
fn field_selector(text: &str) -> Result<Vec<Requirement<'_>>, Reply> {
    let terms = text.split(',').filter(|term| !term.is_empty());
    match terms.clone().find(|term| !term.contains('=')) {
        Some(term) => Err(bad_request(format!("invalid selector: '{text}'; can't understand '{term}'"))),
        None => Ok(terms.map(Requirement::parse).collect()),
    }
}

pub struct List<'a> {
    pub request: &'a Request,
    pub route: &'a Route<'a>,
    pub page_size: usize,
}

impl List<'_> {
    /// `items` are in the order of their keys.
    pub fn of<K: AsRef<str>, T: Listed>(
        &self,
        kind: &str,
        items: impl IntoIterator<Item = (K, T)>,
        render: impl Fn(T) -> Value,
    ) -> Result<Reply, Reply> {
        let param = |name| self.request.param(name).unwrap_or_default();
        let (labels, mut fields) =
            (label_selector(param("labelSelector")), field_selector(param("fieldSelector"))?);
        for (key, value) in [("metadata.namespace", self.route.namespace), ("metadata.name", self.route.name)]
        {
            fields.extend(value.map(|value| Requirement {
                key,
                values: Some(vec![value]),
                is_negated: false,
            }));
        }
        let start =
            URL_SAFE_NO_PAD.decode(param("continue")).ok().and_then(|key| String::from_utf8(key).ok());
        let start = start.ok_or_else(|| bad_request("invalid continue token: continue key is not valid"))?;
        // A list from the watch cache is not paged.
        let limit = param("limit").parse().ok().filter(|limit| *limit > 0 && param("resourceVersion") != "0");
        let limit = limit.map_or(usize::MAX, |limit: usize| limit.min(self.page_size));

        let mut items = items.into_iter().peekable();
        if let Some((_, item)) = items.peek()
            && let Some(term) = fields.iter().find(|term| item.field(term.key).is_none())
        {
            return Err(bad_request(format!("field label not supported: {}", term.key)));
        }
        let mut selected = items.skip_while(|(key, _)| key.as_ref() < start.as_str()).filter(|(_, item)| {
            fields.iter().all(|term| term.accepts(item.field(term.key)))
                && labels.iter().all(|term| term.accepts(item.label(term.key)))
        });
        let mut page: Vec<_> = selected.by_ref().take(limit).map(|(_, item)| render(item)).collect();
        let version = self.route.api_version();
        if self.route.name.is_some() {
            let mut object = page.pop().ok_or_else(|| super::status::not_found(self.route))?;
            merge_patch(&mut object, json!({ "kind": kind, "apiVersion": version }));
            return Ok(Reply::json(200, &object));
        }
        let mut metadata = json!({ "resourceVersion": "1" });
        let next = selected.next().map(|(key, _)| URL_SAFE_NO_PAD.encode(key.as_ref()));
        merge_patch(&mut metadata, json!({ "continue": next }));
        let mut list = json!({ "kind": format!("{kind}List"), "apiVersion": version, "metadata": metadata });
        list.as_object_mut().map(|list| list.insert("items".to_owned(), page.into()));
        Ok(Reply::json(200, &list))
    }

    /// Lists objects that are rendered already.
    pub fn of_objects(&self, kind: &str, objects: Vec<Value>) -> Result<Reply, Reply> {
        let key = |it: &Value| {
            ["metadata.namespace", "metadata.name"].map(|name| it.field(name).unwrap_or_default()).join("/")
        };
        let mut items: Vec<_> = objects.into_iter().map(|object| (key(&object), object)).collect();
        items.sort_by(|(one, _), (other, _)| one.cmp(other));
        self.of(kind, items, |object| object)
    }
}

/// Applies a JSON merge patch, in which `null` removes a key and a list replaces the whole list.
pub fn merge_patch(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    let Some(fields) = target.as_object_mut() else { return };
    for (key, value) in patch {
        if value.is_null() {
            fields.remove(&key);
        } else {
            merge_patch(fields.entry(key).or_insert(Value::Null), value);
        }
    }
}

/// Leaves out the fields that are not set, as the API does.
pub fn without_nulls(object: Value) -> Value {
    let mut result = Value::Null;
    merge_patch(&mut result, object);
    result
}
