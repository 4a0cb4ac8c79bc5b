//! Reads the activity log: who wrote to a scale set or a node pool, and how each write ended.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::client::Client;
use super::ids::{ArmId, ArmKind};
use super::wire::ApiError;
use crate::clouds::shared::event_log::merge;
use crate::clouds::{CloudEvent, EventLog};
use crate::fleet::{EventLevel, Group, GroupKind, ResourceId};
use crate::http::lenient::or_default;
use crate::http::{Request, Result};

/// Azure keeps 90 days, and refuses a period that begins earlier.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24 - 1);
/// With more resource groups than this in a subscription, its log is read once for each provider instead.
const MAX_RESOURCE_GROUPS: usize = 4;

/// Azure logs each call several times: when it starts, when it is accepted, and when it ends.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogEntry {
    #[serde(deserialize_with = "or_default")]
    pub caller: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub event_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub operation_name: LogValue,
    #[serde(deserialize_with = "or_default")]
    pub status: LogValue,
    #[serde(deserialize_with = "or_default")]
    resource_id: String,
    #[serde(deserialize_with = "or_default")]
    properties: LogProperties,
}

#[derive(Default, Deserialize)]
pub struct LogValue {
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LogProperties {
    /// For a failed call, this is the reply's JSON as a string.
    status_message: Option<String>,
}

#[derive(Deserialize)]
struct FailedReply {
    error: ApiError,
}

/// `selector` is one condition, such as `resourceUri eq 'ID'`. The API allows no more than one.
pub fn log_request(client: &Client, subscription: &str, from: Timestamp, selector: &str) -> Result<Request> {
    let to = Timestamp::now();
    let filter = format!("eventTimestamp ge '{from:.3}' and eventTimestamp le '{to:.3}' and {selector}");
    let path =
        format!("/subscriptions/{subscription}/providers/Microsoft.Insights/eventtypes/management/values");
    Ok(client.get(&path, "2015-04-01")?.query("$filter", &filter))
}

pub async fn read(client: &Client, groups: &[&Group], since: Timestamp) -> EventLog {
    let since = since.max(Timestamp::now().saturating_sub(RETENTION).unwrap_or(since));
    let owners = &Owners::of(groups);
    let read = |(subscription, selector): (String, String)| async move {
        let (mut log, what) = (EventLog::default(), format!("the activity log of {subscription}"));
        let pages =
            async { client.pages_until_error(log_request(client, &subscription, since, &selector)?).await };
        let (entries, later_error): (Vec<LogEntry>, _) = log.or_gap(&what, pages.await);
        if let Some(error) = later_error {
            log.add_gap(what, error);
        }
        log.events.extend(entries.iter().flat_map(|entry| owners.events(entry)));
        log
    };
    let mut log = merge(owners.queries().into_iter().map(read).collect()).await;
    log.events.extend(groups.iter().filter_map(|group| upgrade_start(group)));
    log
}

/// An upgrade follows from a write, or Azure starts it, so no caller is named for it.
fn upgrade_start(group: &Group) -> Option<CloudEvent> {
    let at = group.rollout.as_ref().filter(|_| group.kind == GroupKind::ScaleSet)?.started_at?;
    Some(CloudEvent::new(at, &group.id, EventLevel::Info, "rolling upgrade began"))
}

/// The groups that each logged resource matters to: a pool's own, its cluster's and its scale set's go to the pool.
struct Owners(HashMap<ResourceId, (ArmId, Vec<ResourceId>)>);

impl Owners {
    fn of(groups: &[&Group]) -> Self {
        let mut owners: HashMap<_, (_, Vec<_>)> = HashMap::new();
        for group in groups {
            let related = group.covers.iter().chain(group.parent.as_deref()).map(|resource| &resource.id);
            for id in related.chain([&group.id]).filter_map(|id| ArmId::parse(id.as_str())) {
                owners.entry(id.id()).or_insert_with(|| (id, Vec::new())).1.push(group.id.clone());
            }
        }
        Self(owners)
    }

    /// Returns each subscription with a condition. A query for one resource would miss the writes to its parts.
    fn queries(&self) -> Vec<(String, String)> {
        let mut subscriptions: BTreeMap<_, (BTreeSet<_>, BTreeSet<_>)> = BTreeMap::new();
        for (id, _) in self.0.values() {
            let (resource_groups, providers) =
                subscriptions.entry(id.subscription.to_lowercase()).or_default();
            resource_groups.insert(format!("resourceGroupName eq '{}'", id.resource_group.to_lowercase()));
            let provider = id.kind.path().split('/').next().unwrap_or_default();
            providers.insert(format!("resourceProvider eq '{provider}'"));
        }
        let queries = subscriptions.into_iter().flat_map(|(subscription, (resource_groups, providers))| {
            let selectors =
                if resource_groups.len() <= MAX_RESOURCE_GROUPS { resource_groups } else { providers };
            selectors.into_iter().map(move |selector| (subscription.clone(), selector))
        });
        queries.collect()
    }

    fn events(&self, entry: &LogEntry) -> Vec<CloudEvent> {
        let (Some(at), Some((id, groups, part))) = (entry.event_timestamp, self.find(&entry.resource_id))
        else {
            return Vec::new();
        };
        let operation = entry.operation();
        let is_routine =
            entry.status.value == "Accepted" || operation.to_lowercase().starts_with("policies/audit");
        // Most calls on a cluster only fetch its credentials, or are about another of its pools.
        let changes_pools = ["write", "delete", "abort", "start", "stop"];
        let is_irrelevant = id.kind == ArmKind::Cluster
            && !(part.is_empty() && changes_pools.iter().any(|it| operation.to_lowercase().ends_with(it)));
        if is_routine || is_irrelevant {
            return Vec::new();
        }
        let (severity, summary) = entry.describe(part);
        let event = |group| CloudEvent::new(at, group, severity, &summary).by(entry.caller.as_deref());
        groups.iter().map(event).collect()
    }

    /// Returns the nearest known resource that contains `logged`, its groups, and the rest of the path.
    fn find<'a>(&self, logged: &'a str) -> Option<(&ArmId, &[ResourceId], &'a str)> {
        let ends = std::iter::once(logged.len()).chain(logged.rmatch_indices('/').map(|(index, _)| index));
        ends.filter_map(|end| logged.split_at_checked(end)).find_map(|(id, part)| {
            let (id, groups) = self.0.get(&ResourceId::new(id))?;
            Some((id, groups.as_slice(), part.trim_matches('/')))
        })
    }
}

impl LogEntry {
    /// The operation without its provider, such as `virtualMachineScaleSets/manualUpgrade`.
    fn operation(&self) -> &str {
        let name = &self.operation_name.value;
        name.split_once('/').map_or(name.as_str(), |(_, rest)| rest).trim_end_matches("/action")
    }

    fn describe(&self, part: &str) -> (EventLevel, String) {
        let on = if part.is_empty() { String::new() } else { format!(" ({part})") };
        let summary = format!("{}{on} {}", self.operation(), self.status.value.to_lowercase());
        if self.status.value != "Failed" {
            return (EventLevel::Info, summary);
        }
        let reason = self.properties.status_message.as_deref().map(|message| {
            let reply = serde_json::from_str::<FailedReply>(message);
            reply.map_or_else(|_| format!(": {message}"), |reply| format!(": {}", reply.error))
        });
        (EventLevel::Error, summary + &reason.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fleet::sample::group;

    const PROVIDERS: &str = "/subscriptions/s/resourceGroups/rg/providers";

    #[test]
    fn an_entry_goes_to_the_group_that_contains_its_resource() {
        let id = |path: &str| ArmId::parse(&format!("{PROVIDERS}/{path}")).unwrap();
        let (web, cluster) =
            ("Microsoft.Compute/virtualMachineScaleSets/web", "Microsoft.ContainerService/managedClusters/k");
        let set = Group { id: id(web).id(), ..group("") };
        let pool = id(&format!("{cluster}/agentPools/a")).id();
        let pool = Group { id: pool, parent: Some(Box::new(id(cluster).resource())), ..group("") };
        let owners = Owners::of(&[&set, &pool]);
        let failure =
            json!({ "status": "Failed", "error": { "code": "Denied", "message": "No." } }).to_string();
        let cases = [
            (web.to_uppercase(), "x/write", "Started", Some((&set, "x/write started"))),
            (web.into(), "x/write", "Accepted", None),
            (web.into(), "x/write", "Failed", Some((&set, "x/write failed: Denied: No."))),
            (web.into(), "policies/audit/action", "Succeeded", None),
            (format!("{web}-2"), "x/write", "Started", None),
            (
                format!("{web}/extensions/e"),
                "x/delete",
                "Started",
                Some((&set, "x/delete (extensions/e) started")),
            ),
            (cluster.into(), "x/write", "Succeeded", Some((&pool, "x/write succeeded"))),
            (cluster.into(), "x/listClusterUserCredential/action", "Started", None),
            (
                format!("{cluster}/agentPools/a"),
                "x/abort/action",
                "Started",
                Some((&pool, "x/abort started")),
            ),
            (format!("{cluster}/agentPools/b"), "x/write", "Started", None),
        ];
        for (resource, operation, status, expected) in cases {
            let entry = json!({
                "eventTimestamp": "2026-01-01T03:05:00Z",
                "resourceId": format!("{PROVIDERS}/{resource}"),
                "operationName": { "value": format!("Microsoft.Any/{operation}") },
                "status": { "value": status },
                "properties": { "statusMessage": failure },
            });
            let events = owners.events(&serde_json::from_value(entry).unwrap());
            let found: Vec<_> = events.iter().map(|event| (&event.group, event.summary.as_str())).collect();
            assert_eq!(found, Vec::from_iter(expected.map(|(group, text)| (&group.id, text))), "{resource}");
        }
    }
}
