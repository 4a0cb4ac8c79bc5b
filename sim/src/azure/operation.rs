//! Long-running operations.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde_json::json;
use uuid::Uuid;

use super::call::{Address, Call, set_field};
use super::error::{ApiError, RouteResult};
use crate::clock::Moment;
use crate::exchange::Reply;

/// The result of an operation, shared between the resource that runs it and the URL that reports it. The
/// result can be set ahead of the time at which it takes effect.
#[derive(Clone, Debug, Default)]
pub struct Completion(Arc<OnceLock<(Moment, Outcome)>>);

#[derive(Clone, Debug)]
pub enum Outcome {
    Succeeded,
    Canceled,
    Failed(ApiError),
}

impl Completion {
    pub fn ending(at: Moment, outcome: Outcome) -> Self {
        let completion = Self::default();
        completion.end(at, outcome);
        completion
    }

    /// Only the first call has an effect.
    pub fn end(&self, at: Moment, outcome: Outcome) {
        self.0.get_or_init(|| (at, outcome));
    }

    pub fn outcome(&self, now: Moment) -> Option<&Outcome> {
        self.ended(now).map(|(_, outcome)| outcome)
    }

    pub fn ended(&self, now: Moment) -> Option<&(Moment, Outcome)> {
        self.0.get().filter(|(at, _)| *at <= now)
    }
}

#[derive(Debug)]
struct Operation {
    started: Moment,
    completion: Completion,
    /// The lower-case id of the scale set whose progress decides the outcome.
    set: Option<String>,
}

#[derive(Debug, Default)]
pub struct Operations(HashMap<String, Operation>);

impl Operations {
    /// Registers an operation, and adds its polling links to `reply`.
    pub fn accept(
        &mut self,
        call: &Call,
        provider: &str,
        address: &Address,
        set: Option<String>,
        completion: Completion,
        reply: Reply,
    ) -> Reply {
        let name = Uuid::new_v4().to_string();
        let Address { subscription, location, .. } = address;
        let version = call.request.param("api-version").unwrap_or_default();
        let link = format!(
            "{}/subscriptions/{subscription}/providers/{provider}/locations/{location}/operations/{name}\
             ?api-version={version}&s={}",
            call.request.origin,
            signature(&name),
        );
        self.0.insert(name, Operation { started: call.now, completion, set });
        let reply = match reply.status {
            202 => reply.with_header("location", format!("{link}&monitor=true")),
            _ => reply,
        };
        reply.with_header("azure-asyncoperation", link).with_header("retry-after", 10)
    }

    pub fn set_of(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.set.as_deref()
    }

    pub fn poll(&self, call: &Call, name: &str) -> RouteResult {
        let operation = self.0.get(name).ok_or_else(ApiError::entity_not_found)?;
        if call.request.param("s") != Some(&signature(name)) {
            // Invented: the code and wording.
            return Err(ApiError::bad_request("The operation URL does not carry its signature."));
        }
        let ended = operation.completion.ended(call.now);
        if call.request.param("monitor").is_some() {
            return match ended {
                None => Ok(Reply::empty(202).with_header("retry-after", 10)),
                Some((_, Outcome::Failed(fault))) => Err(fault.clone()),
                Some(_) => Ok(Reply::empty(200)),
            };
        }
        let status = match ended {
            None => "InProgress",
            Some((_, Outcome::Succeeded)) => "Succeeded",
            Some((_, Outcome::Canceled)) => "Canceled",
            Some((_, Outcome::Failed(_))) => "Failed",
        };
        let mut body = json!({ "name": name, "startTime": call.time(operation.started), "status": status });
        let Some((at, outcome)) = ended else {
            return Ok(Reply::json(200, &body).with_header("retry-after", 10));
        };
        set_field(&mut body, "endTime", json!(call.time(*at)));
        if let Outcome::Failed(fault) = outcome {
            set_field(&mut body, "error", fault.body());
        }
        Ok(Reply::json(200, &body))
    }
}

/// Real operation links are signed, so a client that rebuilds one cannot use it.
fn signature(name: &str) -> String {
    format!("signed{}", name.chars().rev().filter(char::is_ascii_alphanumeric).collect::<String>())
}
