//! Calls the simulator's control API to list requests, read and change its state, and inject faults.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::server::exchange;
use super::{Response, WAIT_TIMEOUT, World};

/// A request that the simulator or a [`super::Server`] received.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Received {
    /// Counts up from 1, in order of arrival.
    pub number: u64,
    pub at: jiff::Timestamp,
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub bearer: bool,
    /// `None` while the request is held, or if no reply was sent.
    pub status: Option<u16>,
}

impl Received {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("the body is not JSON: {self:?}"))
    }
}

/// Selects requests, as in `When::write().path("/cancel").nth(2)`.
#[derive(Clone, Debug, Default)]
pub struct When {
    pattern: BTreeMap<&'static str, Value>,
    nth: Option<u64>,
    count: Option<u64>,
    after: u64,
}

impl When {
    pub fn any() -> Self {
        Self::default()
    }

    pub fn read() -> Self {
        Self::any().with("write", false)
    }

    pub fn write() -> Self {
        Self::any().with("write", true)
    }

    pub fn cloud(self, cloud: &str) -> Self {
        self.with("cloud", cloud)
    }

    /// Matches part of `PATH?QUERY`, in any case.
    pub fn path(self, part: &str) -> Self {
        self.with("path", part)
    }

    pub fn body(self, part: &str) -> Self {
        self.with("body", part)
    }

    /// Matches part of the `authorization` header.
    pub fn token(self, part: &str) -> Self {
        self.with("token", part)
    }

    /// Limits a fault to the nth matching request from now, counting from 1. With `times`, the fault starts there.
    pub fn nth(self, nth: u64) -> Self {
        Self { nth: Some(nth), ..self }
    }

    /// Limits a fault to this many requests.
    pub fn times(self, count: u64) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Limits a search to requests with a higher `number`.
    pub fn after(self, number: u64) -> Self {
        Self { after: number, ..self }
    }

    fn with(mut self, field: &'static str, value: impl Into<Value>) -> Self {
        self.pattern.insert(field, value.into());
        self
    }
}

/// What a fault does to a request. The simulator's docs describe each one.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Effect {
    Refuse { refusal: &'static str },
    Html { status: u16 },
    Canned { status: u16, body: String, headers: BTreeMap<String, String> },
    Redirect { origin: String },
    Reset,
    Hang,
    Flood,
    DropReply,
    Truncate,
    Trickle,
    Replace { from: String, to: String },
    ForeignLinks { origin: String },
    PagingLoop,
    EndlessPages,
    Delay { millis: u64 },
    HoldBefore,
    HoldAfter,
}

impl Effect {
    pub const UNAUTHORIZED: Self = Self::Refuse { refusal: "unauthorized" };
    pub const FORBIDDEN: Self = Self::Refuse { refusal: "forbidden" };
    pub const THROTTLED: Self = Self::Refuse { refusal: "throttled" };
    pub const SERVER_ERROR: Self = Self::Refuse { refusal: "server-error" };

    pub fn canned(status: u16, body: impl ToString) -> Self {
        Self::Canned { status, body: body.to_string(), headers: BTreeMap::new() }
    }

    /// Replaces text in the reply's body and headers.
    pub fn replace(from: &str, to: &str) -> Self {
        Self::Replace { from: from.to_owned(), to: to.to_owned() }
    }
}

/// A fault rule. It stays in force until it is cleared, whether or not this is dropped.
pub struct Fault {
    address: String,
    path: String,
}

impl Fault {
    pub fn hits(&self) -> u64 {
        self.hits_within(0, 0)
    }

    /// Waits until the fault has hit, or is holding, this many requests.
    #[track_caller]
    pub fn wait_for_hits(&self, count: u64) -> &Self {
        let hits = self.hits_within(count, WAIT_TIMEOUT.as_millis());
        assert!(hits >= count, "the fault hit {hits} requests, not {count}");
        self
    }

    fn hits_within(&self, count: u64, millis: u128) -> u64 {
        let target = format!("{}?at_least={count}&wait_millis={millis}", self.path);
        control(&self.address, "GET", &target, &Value::Null)["hits"].as_u64().unwrap()
    }

    /// Ends the fault. Requests that it holds continue.
    pub fn clear(self) {
        control(&self.address, "DELETE", &self.path, &Value::Null);
    }

    /// Ends the fault. Requests that it holds are dropped, and their connections are reset.
    pub fn discard(self) {
        control(&self.address, "DELETE", &format!("{}?held=discard", self.path), &Value::Null);
    }
}

impl World {
    /// The requests so far that match, oldest first.
    pub fn requests(&self, when: When) -> Vec<Received> {
        self.wait_for_requests(when, 0)
    }

    pub fn writes(&self) -> Vec<Received> {
        self.requests(When::write())
    }

    #[track_caller]
    pub fn assert_no_writes(&self) {
        let writes = self.writes();
        assert!(writes.is_empty(), "expected no writes: {writes:#?}");
    }

    #[track_caller]
    pub fn wait_for_requests(&self, when: When, count: usize) -> Vec<Received> {
        let search = json!({
            "when": when.pattern, "after": when.after, "at_least": count, "wait_millis": WAIT_TIMEOUT.as_millis(),
        });
        let found = control(self.address(), "POST", "/_sim/requests", &search);
        let found: Vec<Received> = serde_json::from_value(found).unwrap();
        assert!(found.len() >= count, "expected {count} requests like {when:?}: {found:#?}");
        found
    }

    /// The state of the simulated clouds, keyed by cloud.
    pub fn state(&self) -> Value {
        control(self.address(), "GET", "/_sim/state", &Value::Null)
    }

    /// `requests`, `writes`, `throttled` and `reply_bytes`, keyed by cloud.
    pub fn counters(&self) -> Value {
        control(self.address(), "GET", "/_sim/counters", &Value::Null)
    }

    /// Changes a simulated cloud from outside, as another operator or tool would.
    #[track_caller]
    pub fn mutate(&self, cloud: &str, change: Value) {
        control(self.address(), "POST", &format!("/_sim/meddle/{cloud}"), &change);
    }

    pub fn fault(&self, when: When, effect: Effect) -> Fault {
        let rule = json!({ "when": when.pattern, "nth": when.nth, "count": when.count, "effect": effect });
        let added = control(self.address(), "POST", "/_sim/faults", &rule);
        Fault { address: self.address().to_owned(), path: format!("/_sim/faults/{}", added["id"]) }
    }

    /// Calls a simulated cloud directly, as another tool would. `Value::Null` is no body.
    pub fn http(&self, method: &str, target: &str, body: Value) -> Response {
        self.try_http(method, target, body).unwrap()
    }

    /// Calls the API server of a context in the simulator's kubeconfig.
    pub fn kubernetes(&self, context: &str, method: &str, target: &str) -> Response {
        let kubeconfig = std::fs::read_to_string(self.path("config.kubeconfig")).unwrap();
        let mut entries =
            kubeconfig.lines().filter_map(|line| line.strip_prefix("  - ")?.parse::<Value>().ok());
        let cluster = entries.find(|entry| entry["name"] == context).unwrap();
        exchange(cluster["cluster"]["server"].as_str().unwrap(), method, target, "").unwrap()
    }

    pub fn try_http(&self, method: &str, target: &str, body: Value) -> io::Result<Response> {
        exchange(self.address(), method, target.trim_start_matches(self.address()), &text_of(&body))
    }
}

#[track_caller]
fn control(address: &str, method: &str, target: &str, body: &Value) -> Value {
    let response = exchange(address, method, target, &text_of(body)).unwrap();
    assert_eq!(response.status, 200, "{method} {target}: {}", response.text());
    response.json()
}

fn text_of(body: &Value) -> String {
    if body.is_null() { String::new() } else { body.to_string() }
}
