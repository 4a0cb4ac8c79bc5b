//! Renders the settings that a scenario gives a cluster or node group as each flavour's JSON.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::flavour::Flavour;
use super::fleet::{ClusterSpec, GroupSpec};
use super::render::merge;
use crate::clock::{Clock, Moment, Span};

/// When the weekly shutdown window is.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Shutdown {
    /// The scenario starts in the window, so there are no nodes.
    Now,
    Later,
}

pub fn of_cluster(spec: &ClusterSpec) -> Value {
    let (grace, draining) = (seconds(spec.grace_period), seconds(spec.draining_timeout));
    let capacity = json!({ "minimum": spec.min_nodes, "maximum": spec.max_nodes });
    let task = |kind: &String| {
        let parameters = (spec.flavour == Flavour::Aws).then(|| match kind.as_str() {
            "amiAutoUpdate" => json!({ kind: { "patch": true, "applyRoll": true } }),
            _ => json!({ kind: { "batchSizePercentage": 20 } }),
        });
        let task = json!({ "isEnabled": true, "taskType": kind, "cronExpression": "0 1 * * *" });
        merge(task, json!({ "parameters": parameters }))
    };
    let tasks = (!spec.tasks.is_empty()).then(|| Value::from_iter(spec.tasks.iter().map(task)));
    let scheduling = json!({ "tasks": tasks });
    let cpu_key = if spec.flavour == Flavour::Gke { "maxVcpu" } else { "maxVCpu" };
    let resources = json!({ cpu_key: spec.max_vcpus, "maxMemoryGib": spec.max_memory_gib });
    let mut own = match spec.flavour {
        Flavour::Aws => json!({
            "capacity": capacity, "scheduling": scheduling,
            "strategy": { "gracePeriod": grace, "drainingTimeout": draining },
        }),
        Flavour::Ecs => {
            let optimize = |on| json!({ "shouldOptimizeEcsAmi": on, "performAt": "always" });
            json!({
                "capacity": capacity, "scheduling": scheduling, "strategy": { "drainingTimeout": draining },
                "compute": { "optimizeImages": spec.auto_update.map(optimize) },
            })
        }
        Flavour::Gke => json!({
            "capacity": capacity, "scheduling": scheduling, "strategy": { "drainingTimeout": draining },
            "autoUpdate": { "isEnabled": spec.auto_update },
        }),
        Flavour::Aks => json!({
            "scheduling": scheduling, "health": { "gracePeriod": grace },
            "virtualNodeGroupTemplate": { "strategy": { "drainingTimeout": draining } },
        }),
    };
    let template = match (spec.flavour, tags(&spec.tags, spec.flavour)) {
        (Flavour::Aks, tags) => json!({ "virtualNodeGroupTemplate": tags }),
        (_, tags) => json!({ "compute": { "launchSpecification": tags } }),
    };
    overlay(&mut own, template);
    merge(own, json!({ "autoScaler": { "resourceLimits": resources } }))
}

pub fn of_group(spec: &GroupSpec, flavour: Flavour) -> Value {
    let (minimum, maximum) = (spec.min_nodes, spec.max_nodes);
    let common = json!({ "userData": spec.user_data, "restrictScaleDown": spec.restrict_scale_down });
    let strategy = json!({ "drainingTimeout": seconds(spec.draining_timeout) });
    let limits = json!({ "minInstanceCount": minimum, "maxInstanceCount": maximum });
    let own = match flavour {
        Flavour::Aws => json!({ "strategy": strategy, "resourceLimits": limits }),
        Flavour::Ecs => json!({}),
        Flavour::Gke => json!({ "resourceLimits": limits }),
        Flavour::Aks => {
            json!({ "strategy": strategy, "nodeCountLimits": { "minCount": minimum, "maxCount": maximum } })
        }
    };
    let mut settings = json!({});
    overlay(&mut settings, common);
    overlay(&mut settings, own);
    overlay(&mut settings, tags(&spec.tags, flavour));
    settings
}

/// On GKE, `tags` means network tags, so these are labels.
fn tags(tags: &BTreeMap<String, String>, flavour: Flavour) -> Value {
    let list =
        |key: &str, value: &str| Value::from_iter(tags.iter().map(|it| json!({ key: it.0, value: it.1 })));
    match flavour {
        _ if tags.is_empty() => json!({}),
        Flavour::Aws | Flavour::Ecs => json!({ "tags": list("tagKey", "tagValue") }),
        Flavour::Gke => json!({ "labels": list("key", "value") }),
        Flavour::Aks => json!({ "tags": tags }),
    }
}

pub fn shutdown_hours(shutdown: Option<Shutdown>, clock: &Clock) -> Value {
    let Some(shutdown) = shutdown else { return json!({}) };
    let first_hour = if shutdown == Shutdown::Now { -1 } else { 48 };
    let start = clock.timestamp(Moment::START);
    let time = |hours| {
        start
            .saturating_add(SignedDuration::from_hours(hours))
            .unwrap_or(start)
            .strftime("%a:%H:%M")
            .to_string()
    };
    let window = format!("{}-{}", time(first_hour), time(first_hour + 12));
    json!({ "scheduling": { "shutdownHours": { "isEnabled": true, "timeWindows": [window] } } })
}

/// Adds the fields of `more` to `object`, at every depth. What is unset is left out, as the API does.
pub fn overlay(object: &mut Value, more: Value) {
    let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) else { return };
    for (key, value) in more {
        if value.is_object() {
            let mut inner = fields.remove(&key).unwrap_or_else(|| json!({}));
            overlay(&mut inner, value);
            if inner != json!({}) {
                fields.insert(key, inner);
            }
        } else if !value.is_null() {
            fields.insert(key, value);
        }
    }
}

fn seconds(span: Option<Span>) -> Option<u64> {
    span.map(|span| span.as_seconds() as u64)
}
