//! Azure's HTTP conventions: its error formats, and its two layers of rate limits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use http::Method;
use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use super::auth::AuthContext;
use super::ids::{ArmId, subscription_of};
use super::wire::ApiError;
use crate::fleet::ResourceId;
use crate::http::{ApiProfile, BucketCost, Error, ErrorKind, Limit, Quota, Reply, Request};
use crate::text::{Text, redact_text};

/// When a read of each scale set was last throttled, and by which of Compute's policies.
pub type Throttles = Arc<Mutex<HashMap<ResourceId, (Instant, Text)>>>;

pub struct ArmProfile {
    pub auth: Arc<AuthContext>,
    pub throttles: Throttles,
}

/// A documented rate-limit bucket, and where a response reports what is left in it.
struct TrackedBucket {
    charge: BucketCost,
    remaining_source: RemainingSource,
}

enum RemainingSource {
    Header(&'static str),
    /// An entry of `x-ms-ratelimit-remaining-resource`. Other entries are ignored. That matters for
    /// `VmssQueuedVMOperations`, which is zero even on writes that succeed.
    Policy(String),
}

/// Returns the name of Compute's policy for a call, and its bucket sizes per resource and per subscription.
fn compute_policy(method: &Method, path: &[&str]) -> Option<(&'static str, Option<u32>, u32)> {
    Some(match (method.as_str(), path) {
        ("GET", ["locations", _, "operations", _]) => ("GetOperation", Some(45), 15_000),
        ("GET", ["virtualmachinescalesets"]) => ("HighCostGetVMScaleSet", None, 1080),
        ("GET", ["virtualmachinescalesets", _, "instanceview" | "virtualmachines"]) => {
            ("HighCostGetVMScaleSet", Some(30), 1080)
        }
        ("GET", ["virtualmachinescalesets", _, "virtualmachines", ..])
        | ("POST", ["virtualmachinescalesets", .., "retrievebootdiagnosticsdata"]) => {
            ("GetVMScaleSetVM", None, 6000)
        }
        ("GET", ["virtualmachinescalesets", ..]) => ("GetVMScaleSet", Some(36), 2400),
        ("GET", ["virtualmachines"]) => ("HighCostGet", None, 900),
        ("GET", ["virtualmachines", ..])
        | ("POST", ["virtualmachines", _, "retrievebootdiagnosticsdata"]) => ("LowCostGet", Some(36), 24_000),
        ("DELETE", ["virtualmachinescalesets", _]) => ("DeleteVMScaleSet", Some(12), 525),
        ("POST", ["virtualmachinescalesets", _, "manualupgrade" | "reimage" | "delete"]) => {
            ("VMScaleSetActions", None, 1500)
        }
        (_, ["virtualmachinescalesets", ..]) => ("VMScaleSetActions", Some(12), 1500),
        _ => return None,
    })
}

fn tracked_buckets(request: &Request) -> Vec<TrackedBucket> {
    let tracked = |bucket, capacity, refill_per_minute, remaining_source| TrackedBucket {
        charge: BucketCost { bucket, limit: Limit { capacity, refill_per_minute } },
        remaining_source,
    };
    let path = request.url.path().to_ascii_lowercase();
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let (subscription, group, provider, rest) = match segments[..] {
        ["subscriptions", id, "resourcegroups", group, "providers", provider, ref rest @ ..] => {
            (id, group, provider, rest)
        }
        ["subscriptions", id, "providers", provider, ref rest @ ..] => (id, "", provider, rest),
        ["providers", "microsoft.resourcegraph", ..] => {
            return vec![tracked(
                "graph".into(),
                15,
                180,
                RemainingSource::Header("x-ms-user-quota-remaining"),
            )];
        }
        _ => ("tenant", "", "", &[][..]),
    };
    let (header, capacity, refill) = match request.method {
        Method::GET => ("x-ms-ratelimit-remaining-subscription-reads", 250, 1500),
        Method::DELETE => ("x-ms-ratelimit-remaining-subscription-deletes", 200, 600),
        _ => ("x-ms-ratelimit-remaining-subscription-writes", 200, 600),
    };
    let mut tracked_buckets =
        vec![tracked(format!("{header} {subscription}"), capacity, refill, RemainingSource::Header(header))];
    if provider == "microsoft.compute"
        && let Some((policy, own, shared)) = compute_policy(&request.method, rest)
    {
        // Compute's buckets all refill in three minutes. They are per region, and sharing one across regions
        // is conservative.
        let compute = |scope: String, capacity: u32, suffix| {
            tracked(
                format!("{policy} {scope}"),
                capacity,
                capacity / 3,
                RemainingSource::Policy(format!("Microsoft.Compute/{policy}{suffix}")),
            )
        };
        let name = if policy == "GetOperation" { rest.last() } else { rest.get(1) }.unwrap_or(&"");
        tracked_buckets.push(compute(subscription.into(), shared, "SubscriptionMaximum"));
        tracked_buckets.extend(
            own.map(|capacity| compute(format!("{subscription}/{group}/{name}"), capacity, "Resource")),
        );
    }
    tracked_buckets
}

impl ApiProfile for ArmProfile {
    fn is_api(&self, url: &Url) -> bool {
        url.host_str() == self.auth.endpoints().arm.strip_prefix("https://")
    }

    fn is_storage(&self, host: &str) -> bool {
        self.auth.endpoints().blob_domains.iter().any(|domain| host.ends_with(domain))
    }

    fn costs(&self, request: &Request) -> Vec<BucketCost> {
        tracked_buckets(request).into_iter().map(|tracked| tracked.charge).collect()
    }

    fn quotas(&self, request: &Request, reply: &Reply) -> Vec<Quota> {
        let policies = reply.headers.get_all("x-ms-ratelimit-remaining-resource");
        let entries =
            || policies.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(','));
        let quota = |tracked: TrackedBucket| {
            let remaining = match &tracked.remaining_source {
                RemainingSource::Header(name) => reply.header(name)?,
                RemainingSource::Policy(name) => {
                    entries().find_map(|entry| entry.trim().strip_prefix(name.as_str())?.strip_prefix(';'))?
                }
            };
            Some(Quota {
                bucket: tracked.charge.bucket,
                remaining: remaining.trim().parse().ok()?,
                limit: None,
            })
        };
        tracked_buckets(request).into_iter().filter_map(quota).collect()
    }

    fn error(&self, request: &Request, reply: &Reply) -> Option<Error> {
        #[derive(Deserialize)]
        struct Envelope {
            error: ApiError,
        }
        if let Some(claims) = claims_challenge(reply) {
            // Unlike an expired login, this cannot be fixed by renewing the token.
            let fix =
                format!("sign in with `az login --claims-challenge {claims}` (Azure CLI 2.76 or later)");
            let message = "Azure requires multi-factor authentication, or a new sign-in, for this request";
            return Some(Error::new(ErrorKind::Forbidden, message).with_fix(fix));
        }
        // AKS omits the `error` wrapper, and so does Compute when it throttles.
        let api_error = reply
            .json::<Envelope>()
            .map(|envelope| envelope.error)
            .or_else(|_| reply.json::<ApiError>())
            .ok()?;
        if api_error.code.is_empty() && api_error.message.is_empty() {
            return None;
        }
        let throttle = api_error.details.iter().find(|detail| detail.code == "TooManyRequests");
        let kind = match api_error.code.as_str() {
            _ if throttle.is_some() => ErrorKind::Throttled,
            "MissingSubscriptionRegistration" | "SubscriptionNotRegistered" => ErrorKind::ApiDisabled,
            // The login cannot see the subscription. That does not mean that its resources are deleted.
            "SubscriptionNotFound" => ErrorKind::Forbidden,
            _ => ErrorKind::of_status(reply.status),
        };
        let inner = match api_error.details.first() {
            Some(detail) if throttle.is_none() => format!(" ({detail})"),
            _ => String::new(),
        };
        let mut error = Error::new(kind, redact_text(&api_error.message) + &inner).with_code(&api_error.code);
        error.fix = match kind {
            ErrorKind::Forbidden => Some(permission_advice(request, &api_error.message)),
            ErrorKind::ApiDisabled => Some(format!(
                "register the resource provider with `{}`",
                register_command(request.url.path())
            )),
            _ => None,
        };
        if kind == ErrorKind::Throttled && request.method == Method::GET {
            self.note_throttle(request, throttle.map_or(&api_error.code, |detail| &detail.target));
        }
        Some(error)
    }

    fn request_id(&self, reply: &Reply) -> Option<String> {
        reply.header("x-ms-request-id").or(reply.header("x-ms-correlation-request-id")).map(str::to_owned)
    }
}

/// The text between `before` and the next `quote`.
fn quoted<'a>(text: &'a str, before: &str, quote: char) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(quote)?.0)
}

/// The value is shown in a command for the operator to run, so it is accepted only if it is Base64.
fn claims_challenge(reply: &Reply) -> Option<&str> {
    let claims = quoted(reply.header("www-authenticate")?, "claims=\"", '"')?;
    let is_base64 = claims.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte));
    (reply.status == 401 && !claims.is_empty() && is_base64).then_some(claims)
}

fn register_command(path: &str) -> String {
    let provider = path.split_once("/providers/").and_then(|(_, rest)| rest.split('/').next());
    let subscription = subscription_of(path).map(|id| format!(" --subscription {id}"));
    format!(
        "az provider register{} --namespace {}",
        subscription.unwrap_or_default(),
        provider.unwrap_or("Microsoft.Compute")
    )
}

fn permission_advice(request: &Request, message: &str) -> String {
    let message = redact_text(message);
    // `LinkedAuthorizationFailed` first names an action that the caller has.
    if let Some((_, linked)) = message.split_once("does not have permission to perform action")
        && let Some((action, rest)) = linked.split_once('\'').and_then(|(_, rest)| rest.split_once('\''))
    {
        return format!(
            "ask for a role with {action} on {}",
            quoted(rest, "'", '\'').unwrap_or("the linked scope")
        );
    }
    match quoted(&message, "to perform action '", '\'') {
        Some(action) if request.url.path().contains("/resourceGroups/") => {
            format!("ask for a role with {action}")
        }
        Some(action) => format!("ask for a role with {action}, or filter the source with `resource_groups`"),
        None => "check the subscription, and the roles that this login has on it".into(),
    }
}

impl ArmProfile {
    fn note_throttle(&self, request: &Request, policy: &str) {
        const SET_ID_SEGMENTS: usize = 9;
        let set = request.url.path().split('/').take(SET_ID_SEGMENTS).collect::<Vec<_>>().join("/");
        if let Some(set) = ArmId::parse(&set) {
            self.throttles.lock().insert(set.id(), (Instant::now(), policy.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{AzureEnvironment, SourceConfig};
    use crate::fleet::CloudName;

    #[test]
    fn storage_hosts_are_those_of_the_sources_own_cloud() {
        let cases = [
            (AzureEnvironment::Public, "logs.blob.core.windows.net", true),
            (AzureEnvironment::Public, "md-1.z7.blob.storage.azure.net", true),
            (AzureEnvironment::Public, "logs.blob.core.windows.net.example.com", false),
            (AzureEnvironment::Public, "logsblob.core.windows.net", false),
            (AzureEnvironment::Public, "logs.blob.core.chinacloudapi.cn", false),
            (AzureEnvironment::China, "logs.blob.core.chinacloudapi.cn", true),
            (AzureEnvironment::UsGovernment, "logs.blob.core.usgovcloudapi.net", true),
            (AzureEnvironment::UsGovernment, "logs.blob.core.windows.net", false),
        ];
        for (environment, host, is_storage) in cases {
            let config = SourceConfig {
                environment: Some(environment),
                ..SourceConfig::new("azure", CloudName::Azure)
            };
            let profile =
                ArmProfile { auth: Arc::new(AuthContext::new(&config)), throttles: Throttles::default() };
            assert_eq!(profile.is_storage(host), is_storage, "{host}");
        }
    }

    #[test]
    fn no_queued_operations_left_is_not_an_empty_bucket() {
        let auth = Arc::new(AuthContext::new(&SourceConfig::new("azure", CloudName::Azure)));
        let profile = ArmProfile { auth, throttles: Throttles::default() };
        let set =
            "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/web";
        let request = Request::to(Method::PATCH, "https://arm.example", set).unwrap();
        let left =
            "Microsoft.Compute/VMScaleSetActionsResource;11,Microsoft.Compute/VmssQueuedVMOperations;0";
        let mut headers = http::HeaderMap::new();
        headers.insert("x-ms-ratelimit-remaining-resource", left.parse().unwrap());
        let reply = Reply { status: 200, headers, body: bytes::Bytes::new(), request_id: None };
        assert_eq!(
            profile.quotas(&request, &reply).iter().map(|quota| quota.remaining).collect::<Vec<_>>(),
            [11]
        );
    }
}
