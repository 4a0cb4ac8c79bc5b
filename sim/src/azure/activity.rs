//! The activity log. It records the accepted writes to scale sets and agent pools.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::call::{Call, set_field};
use super::error::{ApiError, RouteResult};
use super::operation::{Completion, Outcome};
use super::{Azure, CALLER, permission};
use crate::clock::Moment;

const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);

/// An accepted write, identified by its role action.
#[derive(Clone, Debug)]
pub struct ActivityEntry {
    pub at: Moment,
    pub action: String,
    /// The id of what was written to, which may be a part of a scale set.
    pub resource: String,
    pub completion: Completion,
}

/// The log has a line for each stage of a write.
struct Line<'a> {
    entry: &'a ActivityEntry,
    at: Moment,
    status: &'static str,
    error: Option<&'a ApiError>,
}

/// The few forms of `$filter` that Azure accepts: a period, and at most one other condition.
struct Filter {
    from: Timestamp,
    to: Timestamp,
    condition: Option<(String, String)>,
}

impl ActivityEntry {
    pub fn of(call: &Call, completion: &Completion) -> Self {
        // The path of an action ends with its verb, which is not part of the resource's id.
        let segments = call.request.segments();
        let id = segments.chunks_exact(2).flatten().map(|segment| format!("/{segment}")).collect();
        Self { at: call.now, action: permission(call.request), resource: id, completion: completion.clone() }
    }

    fn lines(&self, now: Moment) -> impl Iterator<Item = Line<'_>> {
        let line = |at, status, error| Line { entry: self, at, status, error };
        let end = self.completion.ended(now).map(|(at, outcome)| match outcome {
            Outcome::Succeeded => line(*at, "Succeeded", None),
            Outcome::Canceled => line(*at, "Canceled", None),
            Outcome::Failed(error) => line(*at, "Failed", Some(error)),
        });
        end.into_iter().chain([line(self.at, "Accepted", None), line(self.at, "Started", None)])
    }
}

impl Filter {
    fn parse(text: &str) -> Option<Self> {
        let (mut from, mut to, mut condition) = (None, Timestamp::MAX, None);
        for clause in text.split(" and ") {
            let [field, operator, value] = clause.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            let value = value.trim_matches('\'');
            match (field, operator) {
                ("eventTimestamp", "ge") => from = value.parse().ok(),
                ("eventTimestamp", "le") => to = value.parse().ok()?,
                ("resourceUri" | "resourceGroupName" | "resourceProvider", "eq") if condition.is_none() => {
                    condition = Some((field.to_owned(), value.to_lowercase()));
                }
                _ => return None,
            }
        }
        Some(Self { from: from?, to, condition })
    }

    /// Invented: `resourceUri` does not match the parts of a resource.
    fn matches(&self, resource: &str) -> bool {
        let resource = resource.to_lowercase();
        self.condition.as_ref().is_none_or(|(field, value)| match field.as_str() {
            "resourceGroupName" => resource.contains(&format!("/resourcegroups/{value}/")),
            "resourceProvider" => resource.contains(&format!("/providers/{value}/")),
            _ => resource == *value,
        })
    }
}

impl Azure {
    /// No recording shows the log. Its fields come from the vendor's SDK and its event schema.
    pub(super) fn activity_log(&mut self, call: &Call, subscription: &str) -> RouteResult {
        // Invented: the wording of both errors.
        let filter = Filter::parse(call.request.param("$filter").unwrap_or_default())
            .ok_or_else(|| ApiError::bad_request("The $filter is not valid."))?;
        if call.clock.timestamp(call.now).duration_since(filter.from) > RETENTION {
            return Err(ApiError::bad_request("The start time cannot be more than 90 days in the past."));
        }
        let mut entries = Vec::new();
        for set in super::call::in_scope(&mut self.sets, &format!("/subscriptions/{subscription}")) {
            if !set.activity.is_empty() {
                set.advance(call.now);
                entries.extend(set.activity.iter().rev().filter(|it| filter.matches(&it.resource)).cloned());
            }
        }
        let lines = entries.iter().flat_map(|entry| entry.lines(call.now));
        let mut lines: Vec<_> =
            lines.filter(|line| (filter.from..=filter.to).contains(&call.clock.timestamp(line.at))).collect();
        lines.sort_by_key(|line| Reverse(line.at));
        Ok(call.page(lines.iter(), |line| line.render(call)))
    }
}

impl Line<'_> {
    fn render(&self, call: &Call) -> Value {
        let localized = |value: &str| json!({ "value": value, "localizedValue": value });
        let mut line = json!({
            "caller": CALLER,
            "category": localized("Administrative"),
            "eventTimestamp": call.time(self.at),
            "level": if self.error.is_some() { "Error" } else { "Informational" },
            "operationName": localized(&self.entry.action),
            "resourceId": self.entry.resource,
            "status": localized(self.status),
        });
        if let Some(ApiError { code, message, .. }) = self.error {
            let reply = json!({ "status": "Failed", "error": { "code": code, "message": message } });
            set_field(&mut line, "properties", json!({ "statusMessage": reply.to_string() }));
        }
        line
    }
}
