//! Reads a project's operations: writes to its instance groups, autohealing repairs, and GKE's work on node pools.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::api::{Aggregate, list_aggregated_with};
use super::client::Client;
use super::gke::read::pool_events;
use super::ids::{GroupId, PoolId, Scope, last_segment};
use super::mig::read::REPAIR_OPERATION;
use super::wire::Operation;
use crate::clouds::shared::event_log::merge;
use crate::clouds::{CloudEvent, EventLog};
use crate::fleet::{EventLevel, Group, ResourceId};

/// The groups of one project.
#[derive(Default)]
struct ProjectGroups {
    /// The row of each instance group, which is its node pool's if it has one.
    rows: HashMap<GroupId, ResourceId>,
    pools: Vec<PoolId>,
}

/// The requests do not depend on the number of groups. Compute's times are local, so its filter cannot compare them,
/// and the caller drops the operations that are too old.
pub async fn read(client: &Client, groups: &[&Group]) -> EventLog {
    let mut projects: BTreeMap<String, ProjectGroups> = BTreeMap::new();
    for group in groups {
        let ids = group.covers.iter().map(|covered| &covered.id).chain([&group.id]);
        for id in ids.filter_map(|id| GroupId::parse(id.as_str())) {
            projects.entry(id.project.clone()).or_default().rows.insert(id, group.id.clone());
        }
        if let Some(pool) = PoolId::parse(group.id.as_str()) {
            projects.entry(pool.project.clone()).or_default().pools.push(pool);
        }
    }
    merge(projects.into_iter().map(|(project, groups)| read_project(client, project, groups)).collect()).await
}

async fn read_project(client: &Client, project: String, groups: ProjectGroups) -> EventLog {
    let names = match Vec::from_iter(groups.rows.keys()).as_slice() {
        [only] => regex::escape(&only.name),
        _ => ".*".to_owned(),
    };
    let of_groups = format!("targetLink eq \".*/instanceGroupManagers/{names}\"");
    let of_repairs = format!("operationType = \"{REPAIR_OPERATION}\"");
    let queries = [[("filter", of_groups.as_str())], [("filter", of_repairs.as_str())]];
    let [writes, repairs] = queries
        .each_ref()
        .map(|query| list_aggregated_with::<Operation>(client, &project, "operations", query));
    let (writes, repairs, mut log) =
        tokio::join!(writes, repairs, pool_events(client, &project, &groups.pools));
    let what = format!("the operations of {project}");
    for listed in [writes, repairs] {
        let Aggregate { found, gaps } =
            listed.unwrap_or_else(|error| Aggregate { found: Vec::new(), gaps: vec![error] });
        for gap in gaps {
            log.add_gap(&what, gap);
        }
        log.events.extend(found.iter().filter_map(|(scope, operation)| {
            let at = operation.insert_time?;
            groups.write(&project, operation, at).or_else(|| groups.repair(&project, scope, operation, at))
        }));
    }
    log
}

impl ProjectGroups {
    fn write(&self, project: &str, operation: &Operation, at: Timestamp) -> Option<CloudEvent> {
        let row = self.rows.get(&GroupId::from_reply(operation.target_link.as_deref()?, project)?)?;
        let what = format!("instanceGroupManagers.{}", operation.verb());
        let (severity, summary) = match (operation.failure(), operation.warnings.iter().flatten().next()) {
            (Some(failure), _) => (EventLevel::Error, format!("{what} failed: {failure}")),
            (None, Some(warning)) => (EventLevel::Info, format!("{what}; {warning}")),
            (None, None) => (EventLevel::Info, what),
        };
        Some(CloudEvent::new(at, row, severity, &summary).by(operation.user.as_deref()))
    }

    /// A repair is an operation on a VM. Only its message names the group, as `Instance Group Manager 'NAME'`.
    fn repair(
        &self,
        project: &str,
        zone: &Scope,
        operation: &Operation,
        at: Timestamp,
    ) -> Option<CloudEvent> {
        let message = operation.status_message.as_deref()?;
        let name = last_segment(message.strip_prefix("Instance Group Manager '")?.split('\'').next()?);
        let scopes = [zone.clone(), zone.region()];
        let row = scopes.into_iter().find_map(|scope| self.rows.get(&GroupId::new(project, scope, name)))?;
        let vm = last_segment(operation.target_link.as_deref()?);
        let reason =
            message.split_once("Reason: ").map(|(_, reason)| format!(": {reason}")).unwrap_or_default();
        let summary = format!("autohealing recreated {vm}{reason}");
        Some(CloudEvent::new(at, row, EventLevel::Error, &summary).by(operation.user.as_deref()))
    }
}
