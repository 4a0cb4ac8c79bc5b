//! Spot Ocean in its four flavours: clusters, virtual node groups, nodes and rolls.

mod cluster;
mod envelope;
mod flavour;
mod fleet;
mod mutate;
mod nodes;
mod organisation;
mod rate_limit;
mod reads;
mod render;
mod roll;
mod route;
mod settings;
mod state;
mod writes;

use http::Method;
use serde_json::Value;

use self::envelope::{ApiError, Items};
pub use self::fleet::Fleet;
use self::fleet::TokenRole;
use self::organisation::Organisation;
use self::rate_limit::RateLimiter;
use self::route::Route;
use super::clock::Clock;
use super::cloud::{Cloud, InjectedError, Source};
use super::exchange::{Reply, Request};
use super::node_host::NodeHost;

pub fn build(mut fleet: Fleet) -> Result<Box<dyn Cloud>, String> {
    Ok(Box::new(Ocean {
        source: std::mem::take(&mut fleet.source),
        token: fleet.token,
        rate_limiter: RateLimiter::new(fleet.rate_limit),
        organisation: Organisation::new(fleet)?,
        requests: 0,
        contexts: toml::Table::new(),
    }))
}

struct Ocean {
    source: String,
    token: TokenRole,
    rate_limiter: RateLimiter,
    organisation: Organisation,
    requests: u64,
    /// The context of each cluster that has a simulated API server.
    contexts: toml::Table,
}

impl Ocean {
    fn answer(&mut self, route: Route, request: &Request, clock: &Clock) -> Result<Items, ApiError> {
        match (&request.method, self.token) {
            (&Method::GET, TokenRole::Member | TokenRole::Viewer) if matches!(route, Route::Accounts) => {
                Err(ApiError::forbidden())
            }
            (&Method::GET, _) => reads::answer(&mut self.organisation, route, request, clock),
            // Invented: the code. The status and the message are what a read-only token was seen to get.
            (_, TokenRole::Viewer) => {
                Err(ApiError::bad_request("GENERAL_ERROR", "An unknown error occurred"))
            }
            _ => writes::answer(&mut self.organisation, route, request, clock),
        }
    }
}

impl Cloud for Ocean {
    fn name(&self) -> &'static str {
        "spot"
    }

    fn serves(&self, request: &Request) -> bool {
        request.path.starts_with("/ocean/") || request.path.starts_with("/setup/")
    }

    fn is_write(&self, request: &Request) -> bool {
        request.method != Method::GET
    }

    fn handle(&mut self, request: &Request, clock: &Clock) -> Reply {
        self.requests += 1;
        let serial = self.requests;
        let wrap = |outcome| envelope::wrap(outcome, serial, request, clock);
        let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if token.is_none_or(|token| token.trim().is_empty()) {
            return wrap(Err(ApiError::unauthorized()));
        }
        let Some(route) = Route::parse(&request.segments()) else {
            return wrap(Err(ApiError::no_route()));
        };
        let usage = self.rate_limiter.count(format!("{} {}", request.method, route.pattern()), clock.now());
        let outcome =
            if usage.blocked { Err(ApiError::Throttled) } else { self.answer(route, request, clock) };
        usage.add_headers(wrap(outcome))
    }

    fn injected_error(&self, error: InjectedError, request: &Request, clock: &Clock) -> Reply {
        let wrap = |fault| envelope::wrap(Err(fault), self.requests, request, clock);
        match error {
            InjectedError::Unauthorized => wrap(ApiError::unauthorized()),
            InjectedError::Forbidden => wrap(ApiError::forbidden()),
            InjectedError::Throttled => self.rate_limiter.exhausted().add_headers(wrap(ApiError::Throttled)),
            InjectedError::ServerError => wrap(ApiError::server_error()),
        }
    }

    fn state(&mut self, clock: &Clock) -> Value {
        state::of(self.organisation.all_clusters(clock.now()))
    }

    fn mutate(&mut self, mutation: Value, clock: &Clock) -> Result<(), String> {
        mutate::apply(&mut self.organisation, mutation, clock.now())
    }

    fn connection_keys(&self, origin: &str, program: &str) -> Vec<(&'static str, toml::Value)> {
        let mut keys = vec![("endpoint", origin.into()), self.credentials(program)];
        keys.extend((!self.contexts.is_empty()).then(|| ("kube_contexts", self.contexts.clone().into())));
        keys
    }

    fn node_host(&mut self) -> Option<&mut dyn NodeHost> {
        Some(self)
    }

    fn sources(&self) -> Vec<Source> {
        let accounts = self.organisation.accounts().map(str::to_owned).collect();
        vec![Source { name: self.source.clone(), accounts_key: "accounts", accounts }]
    }
}
