//! A custom resource as the API server stores it, with the validation of Karpenter's CRDs.

use serde_json::{Value, json};

use crate::clock::{Clock, Moment, Span};
use crate::exchange::{Reply, Request};
use crate::kubernetes::api::Route;
use crate::kubernetes::list::{merge_patch, without_nulls};
use crate::kubernetes::render::{time, uid};
use crate::kubernetes::status::{bad_request, failure};

pub const CREATED_AGO: Span = Span::seconds(30 * 86_400);
const FAMILIES: [&str; 6] = ["AL2", "AL2023", "Bottlerocket", "Windows2019", "Windows2022", "Windows2025"];

pub struct Object {
    /// Its `apiVersion`, `kind`, `spec`, and the `metadata` that a client may write.
    body: Value,
    pub generation: u32,
    pub resource_version: u64,
    /// When its `spec` last changed.
    pub edited: Moment,
    /// The client that last changed a pool's budgets. Of `managedFields`, only this entry is simulated.
    budgets_manager: Option<String>,
}

impl Object {
    pub fn new(body: Value) -> Self {
        Self {
            body: without_nulls(body),
            generation: 1,
            resource_version: 1,
            edited: Moment::START - CREATED_AGO,
            budgets_manager: None,
        }
    }

    pub fn get(&self, pointer: &str) -> &Value {
        self.body.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub fn text(&self, pointer: &str) -> &str {
        self.get(pointer).as_str().unwrap_or_default()
    }

    pub fn spec(&self) -> &Value {
        self.get("/spec")
    }

    pub fn render(&self, status: Value, clock: &Clock) -> Value {
        let managed_fields = self.budgets_manager.as_ref().map(|manager| {
            json!([{
                "manager": manager, "operation": "Update", "apiVersion": self.text("/apiVersion"),
                "fieldsType": "FieldsV1", "fieldsV1": { "f:spec": { "f:disruption": { "f:budgets": {} } } },
            }])
        });
        let metadata = json!({
            "managedFields": managed_fields,
            "uid": uid(self.text("/metadata/name")), "generation": self.generation,
            "resourceVersion": self.resource_version.to_string(),
            "creationTimestamp": time(Moment::START - CREATED_AGO, clock),
        });
        let mut object = self.body.clone();
        merge_patch(&mut object, json!({ "metadata": metadata, "status": status }));
        object
    }

    /// Of the three formats that a real server takes, only the merge patch is simulated.
    pub fn patch(&mut self, request: &Request, route: &Route, now: Moment) -> Result<(), Reply> {
        if request.header("content-type") != Some("application/merge-patch+json") {
            let message = "the body of the request was in an unknown format - accepted media types include: \
                           application/merge-patch+json";
            return Err(failure(415, "UnsupportedMediaType", message));
        }
        let mut patch: Value =
            serde_json::from_slice(&request.body).map_err(|it| bad_request(it.to_string()))?;
        let name = route.name.unwrap_or_default();
        let expected = patch.get_mut("metadata").and_then(|it| it.as_object_mut()?.remove("resourceVersion"));
        if expected.is_some_and(|expected| expected.as_str() != Some(&self.resource_version.to_string())) {
            let message = format!(
                "Operation cannot be fulfilled on {} \"{name}\": the object has been modified; please apply your \
                 changes to the latest version and try again",
                route.qualified()
            );
            return Err(failure(409, "Conflict", message));
        }
        let kind = format!("{}.{}", self.text("/kind"), route.group);
        self.merge(patch, request.param("fieldManager").unwrap_or("unknown"), now)
            .map_err(|why| failure(422, "Invalid", format!("{kind} \"{name}\" is invalid: {why}")))
    }

    pub fn merge(&mut self, patch: Value, manager: &str, now: Moment) -> Result<(), String> {
        let mut body = self.body.clone();
        merge_patch(&mut body, patch);
        if let Some(disruption) = body.pointer_mut("/spec/disruption").and_then(Value::as_object_mut) {
            disruption.entry("budgets").or_insert_with(|| json!([{ "nodes": "10%" }]));
        }
        validate(&body)?;
        if body.get("spec") != self.body.get("spec") {
            (self.generation, self.edited) = (self.generation + 1, now);
        }
        if body.pointer("/spec/disruption/budgets") != self.body.pointer("/spec/disruption/budgets") {
            self.budgets_manager = Some(manager.to_owned());
        }
        self.resource_version += u64::from(body != self.body);
        self.body = body;
        Ok(())
    }
}

fn validate(body: &Value) -> Result<(), String> {
    let list = |pointer| body.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    for budget in list("/spec/disruption/budgets") {
        if !budget.get("nodes").is_some_and(Value::is_string) {
            return Err("spec.disruption.budgets: nodes in body must be of type string".to_owned());
        }
        if budget.get("schedule").is_some() != budget.get("duration").is_some() {
            return Err("spec.disruption.budgets: 'schedule' must be set with 'duration'".to_owned());
        }
    }
    let family = body.pointer("/spec/amiFamily").and_then(Value::as_str);
    for term in list("/spec/amiSelectorTerms") {
        let Some(alias) = term.get("alias").and_then(Value::as_str) else {
            family.ok_or("spec: must specify amiFamily if amiSelectorTerms does not contain an alias")?;
            continue;
        };
        let own = FAMILIES.iter().find(|it| alias.starts_with(&format!("{}@", it.to_lowercase())));
        let own = own.ok_or("spec.amiSelectorTerms: family is not supported")?;
        if family.is_some_and(|family| family != *own && family != "Custom") {
            return Err(format!(
                "spec: if set, amiFamily must be '{own}' or 'Custom' when using an {own} alias"
            ));
        }
    }
    Ok(())
}
