//! Hides secrets in what a cloud says, before any cloud module can read it.
//!
//! Clouds quote what they were sent and what a VM printed, in errors and also in the messages of a 200: a failed
//! operation, an instance's status, a scaling activity, a log line. Everything else in a reply stays exact, because
//! it may be sent back.

use std::borrow::Cow;
use std::sync::LazyLock;

use http::header::AUTHORIZATION;
use quick_xml::escape::{escape, unescape};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::http::request::Body;
use crate::http::{Error, Reply};
use crate::text::{REDACTED, redact_text, visit_secrets};

/// The suffixes of fields that contain a cloud's own messages. The first letter is omitted, because its case varies.
const MESSAGE_SUFFIXES: [&str; 7] = ["essage", "essages", "eason", "etail", "etails", "ause", "rror"];
/// The user chooses the field names inside these, so their contents are never treated as messages.
const USER_MAPS: [&str; 6] = ["labels", "tags", "metadata", "annotations", "settings", "taints"];
/// Replacing a shorter value would damage ordinary words.
const MIN_SECRET_LENGTH: usize = 6;

static JSON_MESSAGES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    let suffixes = MESSAGE_SUFFIXES.join("|");
    Regex::new(&format!(r#"(?:{suffixes})"[ \t\r\n]*:[ \t\r\n]*({string}|\[[ \t\r\n]*")"#)).ok()
});

/// In XML the user's names are never tags, and a scaling activity's message is its description.
static XML_MESSAGES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("((?:{}|escription)>)([^<]+)</", MESSAGE_SUFFIXES.join("|"))).ok());

pub fn redact_messages(reply: &mut Reply) {
    let Ok(body) = str::from_utf8(&reply.body) else { return };
    let redacted = if body.trim_start().starts_with('<') { redact_xml(body) } else { redact_json(body) };
    if let Some(redacted) = redacted {
        reply.body = redacted.into();
    }
}

/// Returns `None` if there is nothing to hide. That is the usual case, and it is detected without parsing the reply.
fn redact_json(body: &str) -> Option<String> {
    let may_contain_secret = |found: Captures| {
        let (_, [value]) = found.extract();
        serde_json::from_str::<String>(value).ok().is_none_or(|message| redact_text(&message) != message)
    };
    if !JSON_MESSAGES.as_ref()?.captures_iter(body).any(may_contain_secret) {
        return None;
    }
    let mut reply: Value = serde_json::from_str(body).ok()?;
    redact_value("", &mut reply);
    Some(reply.to_string())
}

fn redact_value(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if MESSAGE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) => {
            *text = redact_text(text);
        }
        _ if USER_MAPS.iter().any(|map| name.to_ascii_lowercase().ends_with(map)) => {}
        Value::Array(items) => {
            for item in items {
                redact_value(name, item);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                redact_value(name, field);
            }
        }
        _ => {}
    }
}

fn redact_xml(body: &str) -> Option<String> {
    let pattern = XML_MESSAGES.as_ref()?;
    let redacted = |found: &Captures| {
        let (_, [tag, escaped]) = found.extract();
        let message = unescape(escaped).unwrap_or(Cow::Borrowed(escaped));
        let redacted = redact_text(&message);
        if redacted == message { None } else { Some(format!("{tag}{}</", escape(redacted))) }
    };
    if pattern.captures_iter(body).all(|found| redacted(&found).is_none()) {
        return None;
    }
    let replace = |found: &Captures| redacted(found).unwrap_or_else(|| found.extract::<2>().0.to_owned());
    Some(pattern.replace_all(body, replace).into_owned())
}

/// Hides the secrets in an error's message. It may quote the request's own secrets with no field name beside them.
pub fn redact_error(error: &mut Error, sent: Option<&reqwest::Request>, body: &Body) {
    let header = |name| sent?.headers().get(name)?.to_str().ok();
    let token = header(AUTHORIZATION.as_str()).and_then(|value| value.strip_prefix("Bearer "));
    let mut secrets: Vec<_> =
        token.into_iter().chain(header("x-amz-security-token")).map(str::to_owned).collect();
    if let Some(mut body) = body.to_value() {
        visit_secrets(&mut body, &mut |secret| {
            secrets.extend(secret.as_str().map(|text| text.trim().to_owned()))
        });
    }
    for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_LENGTH) {
        error.message = error.message.replace(secret, REDACTED);
    }
    error.message = redact_text(&error.message);
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;
    use serde_json::json;

    use super::*;
    use crate::http::ErrorKind;

    fn with_messages_redacted(body: String) -> Reply {
        let mut reply = Reply { status: 200, headers: HeaderMap::new(), body: body.into(), request_id: None };
        redact_messages(&mut reply);
        reply
    }

    #[test]
    fn a_replys_messages_are_redacted_and_what_may_be_sent_back_stays_exact() {
        let json = |message: &str| {
            json!({
                "error": { "errors": [{ "message": message }] },
                "statusMessage": message,
                "details": [message],
                "description": "password=a1",
                "tags": { "message": "password=a1" },
                "settings": { "nested": { "message": "password=a1" } },
            })
        };
        let reply = with_messages_redacted(json("no password=a1").to_string());
        assert_eq!(reply.json::<Value>().unwrap(), json("no password=<redacted>"));

        let xml =
            |message| format!("<a><StatusMessage>{message}</StatusMessage><Value>password=a1</Value></a>");
        let reply = with_messages_redacted(xml("password=&quot;a 1&quot; &amp; so on"));
        assert_eq!(reply.body, xml("password=&lt;redacted&gt; &amp; so on"));
    }

    #[test]
    fn an_error_does_not_quote_the_requests_own_secrets() {
        let body = json!({ "name": "web-copy", "metadata": { "items": [{ "key": "a", "value": "echo hunter\n" }] } });
        let mut error = Error::new(ErrorKind::Rejected, "Invalid value for web-copy: 'echo hunter'");
        redact_error(&mut error, None, &Body::Json("application/json", body));
        assert_eq!(error.message, "Invalid value for web-copy: '<redacted>'");
    }
}
