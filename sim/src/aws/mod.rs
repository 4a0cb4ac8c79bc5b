//! Simulates AWS: Auto Scaling groups with instance refresh, launch templates, load balancers, EKS managed node
//! groups and STS.

mod autoscaling;
mod capacity;
mod console;
mod ec2;
mod eks;
mod elb;
mod group;
mod image;
mod mutate;
mod node_group;
mod nodes;
mod protocol;
mod refresh;
mod region;
mod render;
mod scenario;
mod state;
mod template;

use std::collections::BTreeMap;

use http::Method;
use serde_json::{Value, json};

use self::protocol::{ApiError, Call, Service};
use self::region::Region;
pub use self::scenario::Fleet;
use super::clock::Clock;
use super::cloud::{Cloud, InjectedError, Source};
use super::exchange::{Reply, Request};
use super::limits::{Buckets, Limit};
use super::node_host::NodeHost;

/// The keys that `rolltop sim --print-keys` prints, in `credential_process` format. The simulator accepts any keys.
pub const KEYS: &str =
    r#"{"Version":1,"AccessKeyId":"SIMULATEDKEY","SecretAccessKey":"simulated-secret-key"}"#;

const ACCOUNT: &str = "123456789012";

pub fn build(fleet: Fleet) -> Result<Box<dyn Cloud>, String> {
    Ok(Box::new(Aws {
        source: fleet.source.clone(),
        // Invented: Auto Scaling and EKS publish no rate limits, so the default is the limit of EC2's describe
        // calls.
        limit: Limit { capacity: (fleet.rate_limit / 12).max(1), refill_per_minute: fleet.rate_limit.max(1) },
        page_size: fleet.page_size.max(1),
        regions: region::create_regions(fleet)?,
        buckets: Buckets::default(),
        requests: 0,
    }))
}

struct Aws {
    source: String,
    limit: Limit,
    page_size: usize,
    regions: BTreeMap<String, Region>,
    buckets: Buckets,
    requests: u64,
}

impl Aws {
    fn handle_call(&mut self, call: &Call, request: &Request, clock: &Clock) -> Result<Value, ApiError> {
        let name = call.region.as_deref().ok_or_else(ApiError::unsigned)?;
        let action = if call.service == Service::Ec2 { call.action() } else { "" };
        let bucket = format!("{name} {:?} {action}", call.service);
        self.buckets.take(&bucket, self.limit, clock.now()).map_err(|_| ApiError::throttled(call.service))?;
        let mut empty = Region::new(name);
        let region = self.regions.get_mut(name).unwrap_or(&mut empty);
        match call.service {
            Service::AutoScaling => autoscaling::handle_call(region, call, self.page_size, clock),
            Service::Ec2 => ec2::handle_call(region, call, self.page_size, clock),
            Service::Elb => elb::handle_call(region, call, clock),
            Service::Eks => eks::handle_call(region, request, self.page_size, clock),
            Service::Sts if call.action() == "GetCallerIdentity" => Ok(json!({
                "Account": ACCOUNT, "UserId": "AROASIMULATED:deploy-bot", "Arn": protocol::caller(),
            })),
            Service::Sts => Err(ApiError::unknown_action(call)),
        }
    }
}

impl Cloud for Aws {
    fn name(&self) -> &'static str {
        "aws"
    }

    fn serves(&self, request: &Request) -> bool {
        request.path == "/" && request.method == Method::POST
            || request.segments().first() == Some(&"clusters")
    }

    fn is_write(&self, request: &Request) -> bool {
        let is_read = |action: &str| action.starts_with("Describe") || action.starts_with("Get");
        request.method != Method::GET && !is_read(Call::of(request).action())
    }

    fn handle(&mut self, request: &Request, clock: &Clock) -> Reply {
        self.requests += 1;
        let call = Call::of(request);
        let outcome = self.handle_call(&call, request, clock);
        call.reply(outcome, self.requests)
    }

    fn injected_error(&self, refusal: InjectedError, request: &Request, _: &Clock) -> Reply {
        let call = Call::of(request);
        call.reply(Err(ApiError::injected(refusal, &call)), self.requests)
    }

    fn state(&mut self, clock: &Clock) -> Value {
        for region in self.regions.values_mut() {
            region.advance(clock.now());
        }
        state::render(self.regions.values())
    }

    fn mutate(&mut self, change: Value, clock: &Clock) -> Result<(), String> {
        mutate::apply(self.regions.values_mut(), change, clock.now())
    }

    fn node_host(&mut self) -> Option<&mut dyn NodeHost> {
        Some(self)
    }

    fn sources(&self) -> Vec<Source> {
        let accounts = self.regions.keys().cloned().collect();
        vec![Source { name: self.source.clone(), accounts_key: "regions", accounts }]
    }

    fn credentials(&self, program: &str) -> (&'static str, toml::Value) {
        ("token_command", vec![program, "sim", "--print-keys"].into())
    }
}

/// Derives hexadecimal digits from `seed`, so that ids are the same in every run.
fn hex_digits(seed: &str, length: usize) -> String {
    let hash = seed.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    let mut random = fastrand::Rng::with_seed(hash);
    (0..length).map(|_| random.digit(16)).collect()
}

fn uuid(seed: &str) -> String {
    uuid::Uuid::parse_str(&hex_digits(seed, 32)).unwrap_or_default().to_string()
}
