//! Simulates Kubernetes API servers, each on its own port: Nodes that follow the clouds' node pools, pods,
//! disruption budgets and Karpenter.

mod api;
mod budget;
mod cluster;
mod karpenter;
mod list;
mod mutate;
mod render;
mod scenario;
mod status;
mod workload;

use serde_json::{Value, json};

use self::cluster::Cluster;
pub use self::scenario::Fleet;
use crate::TOKEN;
use crate::clock::{Clock, Moment};
use crate::cloud::{Cloud, InjectedError, Source};
use crate::exchange::{Reply, Request};
use crate::node_host::ApiServer;

/// `servers` has one entry for each cluster, in order.
pub fn build(
    fleet: Fleet,
    servers: &[ApiServer],
    clouds: &mut [Box<dyn Cloud>],
) -> Result<Box<dyn Cloud>, String> {
    let mut clusters = Vec::new();
    for (spec, server) in fleet.clusters.into_iter().zip(servers) {
        let name = spec.name.clone();
        if clusters.iter().any(|other: &Cluster| other.name == name) {
            return Err(format!("there are two clusters named {name}"));
        }
        let cluster = Cluster::new(spec, server.clone(), clouds);
        clusters.push(cluster.map_err(|problem| format!("cluster {name}: {problem}"))?);
    }
    Ok(Box::new(Kubernetes { source: fleet.source, clusters }))
}

/// Returns a kubeconfig with a context for each server.
pub fn kubeconfig(servers: &[ApiServer]) -> String {
    let entries = |entry: fn(&ApiServer) -> Value| -> String {
        servers.iter().map(|server| format!("  - {}\n", entry(server))).collect()
    };
    format!(
        "apiVersion: v1\nkind: Config\nclusters:\n{}contexts:\n{}users:\n  - {}\n",
        entries(
            |it| json!({ "name": it.context, "cluster": { "server": format!("http://{}", it.authority) } })
        ),
        entries(
            |it| json!({ "name": it.context, "context": { "cluster": it.context, "user": status::USER } })
        ),
        json!({ "name": status::USER, "user": { "token": TOKEN } }),
    )
}

struct Kubernetes {
    source: String,
    clusters: Vec<Cluster>,
}

impl Cloud for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn serves(&self, request: &Request) -> bool {
        self.clusters.iter().any(|cluster| cluster.serves(request))
    }

    fn is_write(&self, request: &Request) -> bool {
        !request.method.is_safe()
    }

    fn handle(&mut self, request: &Request, clock: &Clock) -> Reply {
        match self.clusters.iter_mut().find(|cluster| cluster.serves(request)) {
            Some(cluster) => api::answer(cluster, request, clock).unwrap_or_else(|refusal| refusal),
            None => status::no_route(),
        }
    }

    fn injected_error(&self, error: InjectedError, request: &Request, _: &Clock) -> Reply {
        status::injected(error, request)
    }

    fn state(&mut self, _: &Clock) -> Value {
        json!({ "clusters": Value::from_iter(self.clusters.iter().map(|it| (it.name.as_str(), it.state()))) })
    }

    fn mutate(&mut self, change: Value, clock: &Clock) -> Result<(), String> {
        mutate::apply(&mut self.clusters, change, clock.now())
    }

    fn sources(&self) -> Vec<Source> {
        let with_karpenter = self.clusters.iter().filter(|cluster| cluster.karpenter.is_installed);
        let accounts: Vec<_> = with_karpenter.map(|cluster| cluster.server.context.clone()).collect();
        let source = Source { name: self.source.clone(), accounts_key: "contexts", accounts };
        if source.accounts.is_empty() { Vec::new() } else { vec![source] }
    }

    /// The kubeconfig has the address and the token.
    fn connection_keys(&self, _: &str, _: &str) -> Vec<(&'static str, toml::Value)> {
        Vec::new()
    }

    fn follow(&mut self, others: &mut [Box<dyn Cloud>], now: Moment) {
        for cluster in &mut self.clusters {
            cluster.follow(others, now);
        }
    }
}

/// Derives `length` characters from `seed`, from the alphabet of the names that Kubernetes generates.
fn suffix(seed: impl std::hash::Hash, length: usize) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut random = random(seed);
    (0..length).filter_map(|_| random.choice(ALPHABET)).map(|byte| char::from(*byte)).collect()
}

fn hex_digits(seed: impl std::hash::Hash, length: usize) -> String {
    let mut random = random(seed);
    (0..length).map(|_| random.digit(16)).collect()
}

fn random(seed: impl std::hash::Hash) -> fastrand::Rng {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    fastrand::Rng::with_seed(BuildHasherDefault::<DefaultHasher>::default().hash_one(seed))
}
