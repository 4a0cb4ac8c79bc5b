//! Simulates Compute Engine's managed instance groups and templates, and the GKE node pools built on them.

mod backend_services;
mod compute;
mod control;
mod create;
mod errors;
mod filter;
mod gke;
mod group;
mod images;
mod instances;
mod machine_types;
mod names;
mod nodes;
mod operations;
mod paging;
mod patch;
mod pool;
mod populate;
mod project;
mod quotas;
mod render;
mod scenario;
mod serial_port;
mod service;
mod templates;
mod update_vms;
mod updater;

use std::collections::BTreeMap;

use http::Method;
use serde_json::Value;

use self::errors::ApiError;
use self::project::Project;
pub use self::scenario::Fleet;
use self::scenario::Settings;
use super::clock::Clock;
use super::cloud::{Cloud, InjectedError, Source};
use super::exchange::{Reply, Request};
use super::limits::{Buckets, Limit};
use super::node_host::NodeHost;

pub fn build(fleet: Fleet) -> Result<Box<dyn Cloud>, String> {
    let (settings, projects) = populate::populate(fleet)?;
    Ok(Box::new(Gcp { settings, projects, buckets: Buckets::default() }))
}

struct Gcp {
    settings: Settings,
    projects: BTreeMap<String, Project>,
    buckets: Buckets,
}

/// One request, with what every handler needs to answer it.
struct Call<'a> {
    request: &'a Request,
    clock: &'a Clock,
    now: super::clock::Moment,
    settings: &'a Settings,
}

impl Call<'_> {
    fn body<T: serde::de::DeserializeOwned>(&self) -> Result<T, ApiError> {
        let body: &[u8] = if self.request.body.is_empty() { b"{}" } else { &self.request.body };
        serde_json::from_slice(body).map_err(ApiError::bad_json)
    }
}

impl Gcp {
    fn answer(&mut self, request: &Request, clock: &Clock) -> Result<Reply, ApiError> {
        let bearer = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if bearer.is_none_or(str::is_empty) {
            return Err(ApiError::unauthorized());
        }
        let path = request.path.replace("%3A", ":").replace("%3a", ":");
        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (id, rest) = match segments.as_slice() {
            ["compute", "v1", "projects", id, rest @ ..] | ["v1", "projects", id, rest @ ..] => (*id, rest),
            _ => return Err(ApiError::no_route(request)),
        };
        let project = match self.projects.get_mut(id) {
            Some(project) => project,
            None => (self.projects.values_mut().find(|project| project.number == id))
                .ok_or_else(|| ApiError::not_found(&format!("projects/{id}")))?,
        };
        let call = Call { request, clock, now: clock.now(), settings: &self.settings };
        project.advance_pools(call.now);
        if segments.first() == Some(&"v1") {
            return gke::answer(project, rest, &call);
        }
        let (metric, share) = compute::quota_metric(&request.method, rest);
        let per_minute = (self.settings.quota_per_minute / share).max(1);
        let limit = Limit { capacity: per_minute, refill_per_minute: per_minute };
        if self.buckets.take(&format!("{}/{metric}", project.id), limit, call.now).is_err() {
            return Err(ApiError::throttled(&metric, &project.number));
        }
        compute::answer(project, rest, &call)
    }
}

impl Cloud for Gcp {
    fn name(&self) -> &'static str {
        "gcp"
    }

    fn serves(&self, request: &Request) -> bool {
        request.path.starts_with("/compute/v1/") || request.path.starts_with("/v1/projects/")
    }

    fn is_write(&self, request: &Request) -> bool {
        request.method != Method::GET
            && !request.path.ends_with("/listManagedInstances")
            && !request.path.ends_with("/getHealth")
            && !request.path.ends_with("/wait")
    }

    fn handle(&mut self, request: &Request, clock: &Clock) -> Reply {
        self.answer(request, clock).unwrap_or_else(ApiError::reply)
    }

    fn injected_error(&self, refusal: InjectedError, request: &Request, _clock: &Clock) -> Reply {
        let resource = request.path.trim_start_matches("/compute").trim_start_matches("/v1/");
        let project = resource.split('/').nth(1).unwrap_or_default();
        let permission = match (request.path.starts_with("/v1/"), self.is_write(request)) {
            (true, true) => "container.clusters.update",
            (true, false) => "container.clusters.list",
            (false, true) => "compute.instanceGroupManagers.update",
            (false, false) => "compute.instanceGroupManagers.list",
        };
        match refusal {
            InjectedError::Unauthorized => ApiError::unauthorized(),
            InjectedError::Forbidden => ApiError::forbidden(permission, &format!("projects/{project}")),
            InjectedError::Throttled => ApiError::throttled("Read requests", &names::project_number(project)),
            InjectedError::ServerError => ApiError::backend(),
        }
        .reply()
    }

    fn state(&mut self, clock: &Clock) -> Value {
        control::state(&mut self.projects, clock.now())
    }

    fn mutate(&mut self, change: Value, clock: &Clock) -> Result<(), String> {
        control::mutate(self, change, clock.now())
    }

    fn node_host(&mut self) -> Option<&mut dyn NodeHost> {
        Some(self)
    }

    fn sources(&self) -> Vec<Source> {
        let accounts = self.projects.keys().cloned().collect();
        vec![Source { name: self.settings.source.clone(), accounts_key: "projects", accounts }]
    }
}
