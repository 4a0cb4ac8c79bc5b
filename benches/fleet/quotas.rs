//! Measures what share of each rate limit idle consoles use. The limits are stated here again, and not taken from
//! rolltop, so that a mistake in its own accounting shows.

use std::collections::HashMap;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use http::header::AUTHORIZATION;
use http::request::Parts;
use parking_lot::Mutex;

use crate::Result;
use crate::clouds::{Clouds, Network};
use crate::console::Console;

const SPEED: u32 = 6;
/// Four simulated minutes pass first, in which the consoles spend their bursts. The window is as long.
const WINDOW: Duration = Duration::from_secs(40);
/// A window can begin and end with a read of the same group, so each console is allowed one read's calls more.
const CALLS_PER_READ: u32 = 2;
/// One full account in each cloud. Only the number of requests matters here, so the groups are small.
const ACCOUNTS: &str = "
    azure.generate = { sets = 200, members = 2 }
    gcp.generate = { groups = 200, members = 2 }
    aws.generate = { groups = 200, size = 2 }
    spot.generate = { groups = 200, nodes = 2 }";

/// A rate limit's name, and the calls that it allows in a minute.
type Quota = (String, u32);

/// The requests that have counted against each rate limit.
#[derive(Default)]
pub struct RequestCounts(Mutex<HashMap<Quota, u32>>);

impl RequestCounts {
    pub fn add(&self, cloud: &str, request: &Parts) {
        let mut counts = self.0.lock();
        for (name, per_minute) in quotas(cloud, request) {
            *counts.entry((format!("{cloud} {name}"), per_minute)).or_default() += 1;
        }
    }

    fn take(&self) -> HashMap<Quota, u32> {
        std::mem::take(&mut self.0.lock())
    }
}

/// Each cloud has one account here, so no name includes it.
fn quotas(cloud: &str, request: &Parts) -> Vec<Quota> {
    let path = request.uri.path().to_lowercase();
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let reads = || ("reads".to_owned(), 1500);
    match (cloud, segments.as_slice()) {
        ("azure", [.., "virtualmachinescalesets"]) => vec![reads(), ("lists".into(), 360)],
        ("azure", [.., "virtualmachinescalesets", set, "virtualmachines"]) => {
            vec![reads(), ("lists".into(), 360), (format!("lists of {set}"), 10)]
        }
        ("azure", [_, _, _, _, _, _, "virtualmachinescalesets", set, ..]) => {
            vec![reads(), ("reads of sets".into(), 800), (format!("reads of {set}"), 12)]
        }
        ("gcp", [_, _, _, _, "aggregated", ..]) => vec![("aggregated lists".into(), 750)],
        ("gcp", [_, _, _, _, "zones" | "regions", location, ..]) => {
            let region: Vec<_> = location.split('-').take(2).collect();
            vec![(format!("{} in {}", request.method, region.join("-")), 1500)]
        }
        ("aws", _) => {
            let signature = request.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
            let service = signature.and_then(|signature| signature.split('/').nth(3)).unwrap_or_default();
            vec![(service.to_owned(), if service == "elasticloadbalancing" { 600 } else { 1200 })]
        }
        ("spot", _) => {
            let route: Vec<_> = segments.iter().map(|it| if it.contains('-') { "*" } else { it }).collect();
            vec![(route.join("/"), 600)]
        }
        _ => vec![reads()],
    }
}

pub struct QuotaUse {
    /// Percent of the limit of which most is used.
    pub share: f64,
    pub throttled: u64,
}

/// Measures one console, and three on one state folder. They run at the same time, because they mostly wait.
pub fn measure() -> Result<Vec<QuotaUse>> {
    scope(|scope| {
        let threads = [1, 3].map(|consoles| scope.spawn(move || measure_consoles(consoles)));
        threads.into_iter().map(|thread| thread.join().map_err(|_| "a measurement panicked")?).collect()
    })
}

fn measure_consoles(consoles: u32) -> Result<QuotaUse> {
    let clouds = Clouds::start(&[format!("speed = {SPEED}\n{ACCOUNTS}")], Network::Distant)?;
    let _consoles = (0..consoles).map(|_| Console::open(clouds.main(), 45)).collect::<Result<Vec<_>>>()?;
    sleep(WINDOW);
    clouds.proxy.counts.take();
    let began = Instant::now();
    sleep(WINDOW);
    let (counts, minutes) = (clouds.proxy.counts.take(), (began.elapsed() * SPEED).as_secs_f64() / 60.0);
    let shares = counts.into_iter().map(|((name, per_minute), count)| {
        let count = count.saturating_sub(CALLS_PER_READ * consoles);
        (name, f64::from(count) / minutes / f64::from(per_minute) * 100.0)
    });
    let (name, share) = shares.max_by(|one, other| one.1.total_cmp(&other.1)).ok_or("no request arrived")?;
    eprintln!("        consoles: {consoles}; the most used limit: {name}");
    Ok(QuotaUse { share, throttled: clouds.count("throttled")? })
}
