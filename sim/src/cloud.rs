//! The trait that each simulated cloud implements.

use serde::Deserialize;
use serde_json::Value;

use super::clock::{Clock, Moment};
use super::exchange::{Reply, Request};
use super::node_host::NodeHost;

/// A simulated cloud. Time advances lazily: every method that takes the clock first applies, in order, the
/// events that became due since the last call. The result therefore does not depend on how often a client
/// polls.
pub trait Cloud: Send {
    /// The name of the cloud's scenario section, such as `azure`. It is also the `cloud` of its sources in a
    /// config.
    fn name(&self) -> &'static str;

    /// Whether the request is addressed to this cloud. All but Kubernetes share one port.
    fn serves(&self, request: &Request) -> bool;

    /// Whether the request asks for a change, whatever its method.
    fn is_write(&self, request: &Request) -> bool;

    /// Handles a request as the vendor would, including the credentials check and the rate limits.
    fn handle(&mut self, request: &Request, clock: &Clock) -> Reply;

    /// Returns an injected error in this cloud's own format, and changes no state.
    fn injected_error(&self, error: InjectedError, request: &Request, clock: &Clock) -> Reply;

    /// Returns the real state, for tests to assert on. It contains no times, generated names or ids, so two
    /// runs that did the same work compare equal. It does count how often each member was replaced.
    fn state(&mut self, clock: &Clock) -> Value;

    /// Changes the state without going through the API, as a colleague or an autoscaler would.
    fn mutate(&mut self, change: Value, clock: &Clock) -> Result<(), String>;

    /// The sources that a config needs in order to see this cloud.
    fn sources(&self) -> Vec<Source>;

    /// The key and value with which those sources sign in without any setup. `program` is this executable.
    fn credentials(&self, program: &str) -> (&'static str, toml::Value) {
        ("token_command", vec![program, "sim", "--print-token"].into())
    }

    /// The keys with which those sources reach the simulator at `origin`.
    fn connection_keys(&self, origin: &str, program: &str) -> Vec<(&'static str, toml::Value)> {
        vec![("endpoint", origin.into()), self.credentials(program)]
    }

    /// Returns the cloud's side of its Kubernetes clusters, if it has node pools.
    fn node_host(&mut self) -> Option<&mut dyn NodeHost> {
        None
    }

    /// Catches up with the other clouds. Only Kubernetes depends on them.
    fn follow(&mut self, _others: &mut [Box<dyn Cloud>], _now: Moment) {}
}

/// An error that a fault rule makes a cloud return.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum InjectedError {
    Unauthorized,
    Forbidden,
    Throttled,
    ServerError,
}

/// A `[[source]]` of the config that the simulator writes.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    /// `subscriptions`, `projects`, `accounts`, `regions` or `contexts`.
    pub accounts_key: &'static str,
    pub accounts: Vec<String>,
}
