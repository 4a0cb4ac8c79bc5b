//! Azure Resource Manager: scale sets, AKS agent pools, and the VMs, NICs and images around them.
//!
//! Where Azure's behaviour is not known, the simulator takes the answer that is harder on a client.

mod actions;
mod activity;
mod aks;
mod boot_log;
mod call;
mod error;
mod graph;
mod image;
mod load_balancer;
mod model;
mod mutate;
mod nics;
mod nodes;
mod operation;
mod populate;
mod quota;
mod render;
mod repairs;
mod routes;
mod scenario;
mod service;
mod set;
mod throttle;
mod upgrade;
mod vm;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use self::call::{Call, Paging};
use self::error::ApiError;
pub use self::scenario::Fleet;
use super::clock::{Clock, Span};
use super::cloud::{Cloud, InjectedError, Source};
use super::exchange::{Reply, Request};
use super::limits::Buckets;
use super::node_host::NodeHost;

/// Every caller that has a token is treated as this client.
const CALLER: &str = "deploy-bot@example.com";

/// Resources are keyed by their id in lower case.
struct Azure {
    source: String,
    paging: Paging,
    needs_mfa: bool,
    subscriptions: BTreeSet<String>,
    sets: BTreeMap<String, set::ScaleSet>,
    clusters: BTreeMap<String, aks::Cluster>,
    vms: BTreeMap<String, vm::StandaloneVm>,
    /// The key of each NIC's machine.
    nics: HashMap<String, String>,
    catalog: image::Catalog,
    operations: operation::Operations,
    buckets: Buckets,
}

pub fn build(fleet: Fleet) -> Result<Box<dyn Cloud>, String> {
    let mut azure = Azure {
        source: fleet.source,
        paging: Paging { size: fleet.page_size.max(1), begins_empty: fleet.empty_pages },
        needs_mfa: fleet.needs_mfa,
        subscriptions: BTreeSet::from([call::subscription_id(1)]),
        sets: BTreeMap::new(),
        clusters: BTreeMap::new(),
        vms: BTreeMap::new(),
        nics: HashMap::new(),
        catalog: image::Catalog::default(),
        operations: operation::Operations::default(),
        buckets: Buckets::default(),
    };
    for set in &fleet.sets {
        azure.add_set(set)?;
    }
    for pool in &fleet.pools {
        azure.add_pool(pool)?;
    }
    if let Some(spec) = &fleet.generate {
        azure.generate(spec)?;
    }
    for vm in fleet.vms {
        azure.add_vm(vm);
    }
    Ok(Box::new(azure))
}

impl Cloud for Azure {
    fn name(&self) -> &'static str {
        "azure"
    }

    fn serves(&self, request: &Request) -> bool {
        let roots = ["subscriptions", "providers", boot_log::CONTAINER];
        request
            .segments()
            .first()
            .is_some_and(|first| roots.iter().any(|root| first.eq_ignore_ascii_case(root)))
    }

    fn is_write(&self, request: &Request) -> bool {
        let path = request.path.to_lowercase();
        let only_reads = path.starts_with("/providers/microsoft.resourcegraph/")
            || path.ends_with("/retrievebootdiagnosticsdata")
            || path.contains("/loadbalancingrules/") && path.ends_with("/health");
        !request.method.is_safe() && !only_reads
    }

    fn handle(&mut self, request: &Request, clock: &Clock) -> Reply {
        let call = Call::new(request, clock, self.paging);
        if request.segments().first() == Some(&boot_log::CONTAINER) {
            return self.get_blob(&call);
        }
        let token = request.header("authorization").and_then(|header| header.strip_prefix("Bearer "));
        if token.is_none_or(str::is_empty) {
            let message = "Authentication failed. The 'Authorization' header is missing.";
            return ApiError::new(401, "AuthenticationFailed", message).reply();
        }
        if self.needs_mfa && self.is_write(request) {
            return error::mfa_challenge();
        }
        let reply = match throttle::admit(&mut self.buckets, &call) {
            Ok(remaining) => {
                let mut reply = self.route(&call).unwrap_or_else(|fault| fault.reply());
                reply.headers.extend(remaining);
                reply
            }
            Err(throttled) => throttled,
        };
        reply.with_header("x-ms-request-id", uuid::Uuid::new_v4())
    }

    // Invented: no recording shows any of these.
    fn injected_error(&self, refusal: InjectedError, request: &Request, _: &Clock) -> Reply {
        let fault = match refusal {
            InjectedError::Throttled => {
                return throttle::throttled_reply("HighCostGetVMScaleSet30Min", Span::seconds(5));
            }
            InjectedError::Unauthorized => {
                ApiError::new(401, "ExpiredAuthenticationToken", "The access token has expired.")
            }
            InjectedError::ServerError => ApiError::new(
                500,
                "InternalServerError",
                "An internal execution error occurred. Please retry later.",
            ),
            InjectedError::Forbidden => {
                let message = format!(
                    "The client '{CALLER}' does not have authorization to perform action '{}' over \
                     scope '{}' or the scope is invalid. If access was recently granted, please refresh your \
                     credentials.",
                    permission(request),
                    request.path
                );
                ApiError::new(403, "AuthorizationFailed", message)
            }
        };
        fault.reply()
    }

    fn state(&mut self, clock: &Clock) -> Value {
        self.render_state(clock.now())
    }

    fn mutate(&mut self, change: Value, clock: &Clock) -> Result<(), String> {
        let mutation = serde_json::from_value(change).map_err(|error| error.to_string())?;
        self.apply(mutation, clock.now()).map_err(|fault| fault.message)
    }

    fn node_host(&mut self) -> Option<&mut dyn NodeHost> {
        Some(self)
    }

    fn sources(&self) -> Vec<Source> {
        let accounts = self.subscriptions.iter().cloned().collect();
        vec![Source { name: self.source.clone(), accounts_key: "subscriptions", accounts }]
    }
}

/// The role action that a request needs: its provider, its resource types and a verb.
fn permission(request: &Request) -> String {
    let path =
        request.path.rsplit_once("/providers/").map_or("Microsoft.Resources/subscriptions", |(_, path)| path);
    let mut segments = path.split('/');
    let provider = segments.next().unwrap_or_default();
    let verb = match request.method.as_str() {
        "GET" => "read",
        "DELETE" => "delete",
        "POST" => "action",
        _ => "write",
    };
    format!("{provider}/{}/{verb}", segments.step_by(2).collect::<Vec<_>>().join("/"))
}
