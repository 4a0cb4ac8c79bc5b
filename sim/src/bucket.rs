//! One bucket, through the part of S3's API that a team needs. Google Cloud Storage's XML API differs only in how it
//! spells a condition, so that is served too.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use http::Method;
use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};
use quick_xml::escape::escape;
use serde::Deserialize;
use serde_json::{Value, json};

use super::clock::Clock;
use super::cloud::{Cloud, InjectedError, Source};
use super::exchange::{Reply, Request};

pub const NAME: &str = "rolltop-sim";
const MAX_KEYS: usize = 1000;

/// Its clock is the wall clock, whatever the scenario's speed, as a real store's would be.
#[derive(Default)]
pub struct Bucket {
    objects: BTreeMap<String, Object>,
    writes: u64,
    clock_offset: SignedDuration,
    ignores_conditions: bool,
}

struct Object {
    bytes: Bytes,
    generation: u64,
    modified: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Change {
    /// `padding` spaces are added, to make a large object from a small request.
    Put {
        key: String,
        text: String,
        padding: Option<usize>,
    },
    /// Deletes every object whose key starts with this.
    Delete(String),
    /// How many seconds the store's clock is ahead.
    ClockOffset(i64),
    IgnoresConditions(bool),
}

impl Bucket {
    fn now(&self) -> Timestamp {
        let now = Timestamp::now().checked_add(self.clock_offset).unwrap_or_default();
        Timestamp::from_second(now.as_second()).unwrap_or(now)
    }

    fn store(&mut self, key: String, bytes: Bytes) -> Reply {
        self.writes += 1;
        let object = Object { bytes, generation: self.writes, modified: self.now() };
        let reply = object.identify(Reply::empty(200));
        self.objects.insert(key, object);
        reply
    }

    fn route(&mut self, request: &Request) -> Reply {
        if request.header("authorization").is_none() {
            return error(403, "AccessDenied", "Access Denied");
        }
        let path = request.path.trim_start_matches('/');
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        if decode(bucket) != NAME {
            return error(404, "NoSuchBucket", "The specified bucket does not exist");
        }
        match (&request.method, decode(key)) {
            (&Method::GET, key) if key.is_empty() => self.list(request),
            (&Method::GET, key) => match self.objects.get(&key) {
                Some(object) => object
                    .identify(Reply::text(200, "application/octet-stream", object.bytes.clone()))
                    .with_header("last-modified", http_date(object.modified)),
                None => error(404, "NoSuchKey", "The specified key does not exist."),
            },
            (&Method::PUT, key) if !key.is_empty() => {
                let must_be_new = request.header("if-none-match") == Some("*")
                    || request.header("x-goog-if-generation-match") == Some("0");
                if must_be_new && !self.ignores_conditions && self.objects.contains_key(&key) {
                    return error(412, "PreconditionFailed", "A precondition did not hold.");
                }
                self.store(key, request.body.clone())
            }
            _ => error(501, "NotImplemented", "The simulated bucket serves only GET, PUT and a list."),
        }
    }

    fn list(&self, request: &Request) -> Reply {
        let prefix = request.param("prefix").unwrap_or_default();
        let max_keys =
            request.param("max-keys").and_then(|it| it.parse().ok()).unwrap_or(MAX_KEYS).min(MAX_KEYS);
        let start = request.param("continuation-token").map_or(Bound::Included(prefix), Bound::Excluded);
        let mut matching = self
            .objects
            .range::<str, _>((start, Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(prefix));
        let page: Vec<_> = matching.by_ref().take(max_keys).collect();
        let last = page.last().filter(|_| matching.next().is_some());
        let mut xml = format!("<ListBucketResult><IsTruncated>{}</IsTruncated>", last.is_some());
        xml.extend(
            last.map(|(key, _)| format!("<NextContinuationToken>{}</NextContinuationToken>", escape(*key))),
        );
        xml.extend(page.iter().map(|(key, Object { bytes, generation, modified })| {
            format!(
                "<Contents><Key>{}</Key><LastModified>{modified}</LastModified><ETag>&quot;{generation}&quot;</ETag>\
                 <Size>{}</Size></Contents>",
                escape(*key),
                bytes.len()
            )
        }));
        Reply::text(200, "application/xml", xml + "</ListBucketResult>")
    }
}

impl Object {
    fn identify(&self, reply: Reply) -> Reply {
        reply
            .with_header("etag", format!("\"{}\"", self.generation))
            .with_header("x-goog-generation", self.generation)
    }
}

impl Cloud for Bucket {
    fn name(&self) -> &'static str {
        "bucket"
    }

    fn serves(&self, _: &Request) -> bool {
        true
    }

    fn is_write(&self, request: &Request) -> bool {
        !request.method.is_safe()
    }

    fn handle(&mut self, request: &Request, _: &Clock) -> Reply {
        self.route(request).with_header("date", http_date(self.now()))
    }

    fn injected_error(&self, injected: InjectedError, _: &Request, _: &Clock) -> Reply {
        let reply = match injected {
            InjectedError::Unauthorized => error(400, "ExpiredToken", "The provided token has expired."),
            InjectedError::Forbidden => error(403, "AccessDenied", "Access Denied"),
            InjectedError::Throttled => error(503, "SlowDown", "Please reduce your request rate."),
            InjectedError::ServerError => error(500, "InternalError", "An internal error occurred."),
        };
        reply.with_header("date", http_date(self.now()))
    }

    /// Each object's text, by its key.
    fn state(&mut self, _: &Clock) -> Value {
        let text = |object: &Object| json!(String::from_utf8_lossy(object.bytes.trim_ascii_end()));
        self.objects.iter().map(|(key, object)| (key.clone(), text(object))).collect()
    }

    fn mutate(&mut self, change: Value, _: &Clock) -> Result<(), String> {
        match serde_json::from_value(change).map_err(|error| error.to_string())? {
            Change::Put { key, text, padding } => {
                self.store(key, (text + &" ".repeat(padding.unwrap_or(0))).into());
            }
            Change::Delete(prefix) => self.objects.retain(|key, _| !key.starts_with(&prefix)),
            Change::ClockOffset(seconds) => self.clock_offset = SignedDuration::from_secs(seconds),
            Change::IgnoresConditions(ignores) => self.ignores_conditions = ignores,
        }
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        Vec::new()
    }
}

/// A path has no `+` for a space, and its `=` and `&` separate nothing.
fn decode(text: &str) -> String {
    let literal = text.replace('+', "%2B").replace('=', "%3D").replace('&', "%26");
    url::form_urlencoded::parse(literal.as_bytes()).map(|(decoded, _)| decoded).collect()
}

fn http_date(at: Timestamp) -> String {
    DateTimePrinter::new().timestamp_to_rfc9110_string(&at).unwrap_or_default()
}

fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply::text(
        status,
        "application/xml",
        format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>"),
    )
}
