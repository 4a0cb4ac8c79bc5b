//! Defines a request to a cloud, and its reply.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::error::Category;
use url::{Url, form_urlencoded};

use super::{Error, ErrorKind, Reader, Result};
use crate::text::redact;

pub(super) const HTML_PAGE: &str = "an HTML page, perhaps a proxy's, came in place of the API's reply";
const TRUNCATED: &str = "the reply's JSON is truncated";
const NOT_JSON: &str = "the reply is not JSON";

/// A request before it is signed.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// The URL is on the vendor's host, unless it is a link from a reply. The client applies any `endpoint`.
    pub url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Body,
    /// The attached connection that carries it, if it is not for the source's own API.
    pub(super) via: Option<Reader>,
}

#[derive(Clone)]
pub(super) enum Body {
    None,
    /// The content type, and the document.
    Json(&'static str, Value),
    Form(Vec<(String, String)>),
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: Body::None, via: None }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    /// Appends `path` to `origin`. Each segment is percent-encoded, so a name cannot add a query or escape the path.
    pub fn to(method: Method, origin: &str, path: &str) -> Result<Self> {
        let invalid = || Error::new(ErrorKind::Rejected, format!("{path:?} is not a valid resource path"));
        let segments = path.strip_prefix('/').unwrap_or(path).split('/');
        if !path.trim_matches('/').is_empty() && segments.clone().any(|s| matches!(s, "" | "." | "..")) {
            return Err(invalid());
        }
        let mut url = Url::parse(origin).map_err(|_| invalid())?;
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(segments);
        Ok(Self::new(method, url))
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Result<Self> {
        let invalid = || Error::malformed(format!("{value:?} cannot be sent as the header {name}"));
        let name = HeaderName::from_bytes(name.as_bytes()).map_err(|_| invalid())?;
        self.headers.insert(name, HeaderValue::from_str(value).map_err(|_| invalid())?);
        Ok(self)
    }

    /// Sends it over a connection from [`Reader::attach`].
    pub fn via(mut self, connection: &Reader) -> Self {
        self.via = Some(connection.clone());
        self
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        self.json_as("application/json", body)
    }

    pub fn json_as(mut self, content_type: &'static str, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_value(body).map_err(|error| Error::malformed(error.to_string()))?;
        self.body = Body::Json(content_type, body);
        Ok(self)
    }

    pub fn form(mut self, fields: Vec<(String, String)>) -> Self {
        self.body = Body::Form(fields);
        self
    }

    /// Returns a form field. AWS needs this, because its rate limits depend on the action and not on the path.
    pub fn field(&self, name: &str) -> Option<&str> {
        match &self.body {
            Body::Form(fields) => fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str()),
            Body::None | Body::Json(..) => None,
        }
    }

    /// Returns the body for display, with secrets hidden. A form becomes a JSON object.
    pub fn redacted_body(&self) -> Option<Value> {
        let mut body = self.body.to_value()?;
        redact(&mut body);
        Some(body)
    }
}

impl Body {
    pub(super) fn to_value(&self) -> Option<Value> {
        match self {
            Self::None => None,
            Self::Json(_, body) => Some(body.clone()),
            Self::Form(fields) => Some(fields.iter().cloned().collect()),
        }
    }

    pub(super) fn encode(&self) -> Option<(&'static str, String)> {
        match self {
            Self::None => None,
            Self::Json(content_type, body) => Some((content_type, body.to_string())),
            Self::Form(fields) => Some((
                "application/x-www-form-urlencoded; charset=utf-8",
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
            )),
        }
    }
}

/// A cloud's reply. It does not implement `Debug`, because bodies contain secrets and headers contain signed links.
#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub request_id: Option<String>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // An incomplete last character means that the reply was truncated.
        let text = match str::from_utf8(&self.body) {
            Ok(text) => text,
            Err(error) => return Err(self.malformed(error.error_len().map_or(TRUNCATED, |_| NOT_JSON))),
        };
        serde_json::from_str(text).map_err(|error| match error.classify() {
            Category::Eof => self.malformed(TRUNCATED),
            // Serde's own message quotes the unexpected value, which may be a secret.
            Category::Data => self.malformed(&format!(
                "the reply is not in the documented shape at {}:{}",
                error.line(),
                error.column()
            )),
            Category::Syntax | Category::Io => self.malformed(NOT_JSON),
        })
    }

    fn malformed(&self, what: &str) -> Error {
        let mut error = Error::malformed(if self.is_html() { HTML_PAGE } else { what });
        error.request_id.clone_from(&self.request_id);
        error
    }

    pub fn is_html(&self) -> bool {
        let start = self.body.trim_ascii_start().get(..5).unwrap_or_default();
        self.header("content-type").is_some_and(|kind| kind.starts_with("text/html"))
            || start.eq_ignore_ascii_case(b"<html")
            || start.eq_ignore_ascii_case(b"<!doc")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_utf8_is_distinguished_from_a_truncated_character() {
        let message = |body: &'static [u8]| {
            let reply = Reply { status: 200, headers: HeaderMap::new(), body: body.into(), request_id: None };
            reply.json::<Value>().unwrap_err().message.clone()
        };
        let bodies: [&[u8]; 3] = [b"[\"\xe9\"]", b"[\"\xe6\x94", b"<html>caf\xe9</html>"];
        assert_eq!(bodies.map(message), [NOT_JSON, TRUNCATED, HTML_PAGE]);
    }

    #[test]
    fn a_name_cannot_change_where_a_request_goes() {
        let url = |path| Request::to(Method::GET, "https://api.example/v1", path).map(|r| r.url.to_string());
        assert_eq!(url("/sets/a?b#c").unwrap(), "https://api.example/v1/sets/a%3Fb%23c");
        assert!(url("/sets/../admin").is_err());
        assert!(url("/sets//delete").is_err());
    }
}
