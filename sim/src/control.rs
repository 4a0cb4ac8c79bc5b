//! The control API under `/_sim`: it reads the request log and the state, mutates clouds, and injects faults.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::clock::Span;
use super::dispatch::Dispatcher;
use super::faults::{HeldRequests, Rule, RuleCounts};
use super::log::{Counters, LoggedRequest, RequestFilter};

type Shared = State<Arc<Dispatcher>>;
type JsonResult<T> = Result<Json<T>, (StatusCode, String)>;

pub fn routes() -> Router<Arc<Dispatcher>> {
    Router::new()
        .route(
            "/requests",
            get(async |dispatcher| requests(dispatcher, Json(LogQuery::default())).await).post(requests),
        )
        .route("/counters", get(counters))
        .route("/state", get(state))
        .route("/clock", post(clock))
        .route("/meddle/{cloud}", post(mutate))
        .route("/faults", post(add_fault))
        .route("/faults/{id}", get(fault).delete(remove_fault))
        .fallback(async || (StatusCode::NOT_FOUND, "the control API has no such path\n"))
}

/// Calls `read` after each change, until `is_done` accepts its result or the time is up. Returns the last
/// result.
async fn long_poll<T>(
    dispatcher: &Dispatcher,
    millis: u64,
    read: impl Fn() -> T,
    is_done: impl Fn(&T) -> bool,
) -> T {
    let mut changed = dispatcher.changed.subscribe();
    let wait = async { while !is_done(&read()) && changed.changed().await.is_ok() {} };
    // A timeout is not an error here, because the caller sees from the result that it is incomplete.
    tokio::time::timeout(Duration::from_millis(millis), wait).await.ok();
    read()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LogQuery {
    when: RequestFilter,
    after: u64,
    at_least: usize,
    wait_millis: u64,
}

async fn requests(State(dispatcher): Shared, Json(search): Json<LogQuery>) -> Json<Vec<LoggedRequest>> {
    let read = || dispatcher.state().log.find(&search.when, search.after);
    Json(long_poll(&dispatcher, search.wait_millis, read, |found| found.len() >= search.at_least).await)
}

async fn counters(State(dispatcher): Shared) -> Json<BTreeMap<&'static str, Counters>> {
    Json(dispatcher.state().log.counters.clone())
}

async fn state(State(dispatcher): Shared) -> Json<BTreeMap<&'static str, Value>> {
    dispatcher.state().follow(&dispatcher.clock);
    Json(
        dispatcher
            .state()
            .clouds
            .iter_mut()
            .map(|cloud| (cloud.name(), cloud.state(&dispatcher.clock)))
            .collect(),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClockChange {
    pause_after: Option<Span>,
}

/// Replies once the clock has paused, or at once if it is to keep running.
async fn clock(State(dispatcher): Shared, Json(change): Json<ClockChange>) -> Json<Value> {
    tokio::time::sleep(dispatcher.clock.run_for(change.pause_after)).await;
    Json(json!({}))
}

async fn mutate(
    State(dispatcher): Shared,
    Path(name): Path<String>,
    Json(change): Json<Value>,
) -> JsonResult<Value> {
    let mut state = dispatcher.state();
    state.follow(&dispatcher.clock);
    let cloud = state.cloud(&name).ok_or_else(|| not_found(format!("cloud `{name}` in this scenario")))?;
    cloud.mutate(change, &dispatcher.clock).map_err(|problem| (StatusCode::BAD_REQUEST, problem))?;
    state.follow(&dispatcher.clock);
    Ok(Json(json!({})))
}

async fn add_fault(State(dispatcher): Shared, Json(rule): Json<Rule>) -> Json<Value> {
    Json(json!({ "id": dispatcher.state().faults.add(rule) }))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HitsQuery {
    at_least: u64,
    wait_millis: u64,
}

async fn fault(
    State(dispatcher): Shared,
    Path(id): Path<u64>,
    Query(hits): Query<HitsQuery>,
) -> JsonResult<RuleCounts> {
    let read = || dispatcher.state().faults.counts(id);
    let is_done = |counts: &Option<RuleCounts>| counts.is_none_or(|counts| counts.hits >= hits.at_least);
    let counts = long_poll(&dispatcher, hits.wait_millis, read, is_done).await;
    counts.map(Json).ok_or_else(|| not_found(format!("fault {id}")))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RemovalQuery {
    held: HeldRequests,
}

async fn remove_fault(
    State(dispatcher): Shared,
    Path(id): Path<u64>,
    Query(query): Query<RemovalQuery>,
) -> JsonResult<RuleCounts> {
    dispatcher.state().faults.remove(id, query.held).map(Json).ok_or_else(|| not_found(format!("fault {id}")))
}

fn not_found(what: String) -> (StatusCode, String) {
    (StatusCode::NOT_FOUND, format!("there is no {what}\n"))
}
