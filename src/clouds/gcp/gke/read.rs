//! A node pool as one row, made from the pool, its operations and its instance groups.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::try_join_all;
use http::Method;

use super::wire::{BlueGreenPhase, Clusters, NodePool, Operation, Operations, PoolStatus};
use super::{PoolId, container};
use crate::clouds::gcp::api::if_found;
use crate::clouds::gcp::client::Gcp;
use crate::clouds::gcp::ids::GroupId;
use crate::clouds::gcp::kinds;
use crate::clouds::gcp::pasted::{CLUSTER, OPERATION, POOL, confirmed};
use crate::clouds::gcp::read::Extras;
use crate::clouds::{Inspection, Lead, Listing};
use crate::fleet::{
    CloudName, Counts, Depth, Event, Finding, Group, HealthSignal, Kind, Member, Owner, Recollection, Remedy,
    Rollout, RolloutState, Severity, Shown, Standing, Target, Text,
};
use crate::http::{ErrorKind, Result};

/// GKE does not say what a rollback returns to.
pub const PREVIOUS: &str = "previous";
/// Draining and replacing one node commonly takes this long.
pub const NODE_TIME: Duration = Duration::from_secs(300);
const DEFAULT_SOAK: Duration = Duration::from_secs(3600);

/// A pool's record, and the operations on its cluster, oldest first.
pub struct PoolRecord {
    pub id: PoolId,
    pub pool: NodePool,
    pub operations: Vec<Operation>,
}

pub struct Pool {
    pub record: PoolRecord,
    pub group: Group,
}

impl Gcp {
    async fn pool_operations(&self, place: &str) -> Result<Vec<Operation>> {
        let listed: Operations =
            self.api.reader.json(&container(Method::GET, &format!("{place}/operations"))?).await?;
        let mut operations = listed.operations.unwrap_or_default();
        operations.sort_by_key(|operation| operation.start_time);
        Ok(operations)
    }

    pub(in crate::clouds::gcp) async fn survey(&self, project: &str) -> Result<Vec<PoolRecord>> {
        let place = format!("projects/{project}/locations/-");
        let request = container(Method::GET, &format!("{place}/clusters"))?;
        let (listed, operations) =
            tokio::try_join!(self.api.reader.json::<Clusters>(&request), self.pool_operations(&place))?;
        let mut records = Vec::new();
        for cluster in listed.clusters.into_iter().flatten() {
            let Some(location) = cluster.location.or(cluster.zone) else { continue };
            records.extend(cluster.node_pools.into_iter().flatten().map(|pool| {
                let id = PoolId {
                    project: project.into(),
                    location: location.clone(),
                    cluster: cluster.name.clone(),
                    name: pool.name.clone(),
                };
                PoolRecord::new(id, pool, &operations)
            }));
        }
        Ok(records)
    }

    /// Replaces the groups that belong to a node pool with the pool's row. If pools cannot be read, the groups stay.
    pub(in crate::clouds::gcp) async fn fold_into_pools(&self, project: &str, listing: &mut Listing) {
        if !listing.groups.iter().any(|group| group.owner == Some(Owner::Gke)) {
            return;
        }
        let records = match self.survey(project).await {
            Ok(records) => records,
            Err(error) => return listing.notes.push(format!("GKE node pools: {error}").into()),
        };
        let (owned, others) = std::mem::take(&mut listing.groups)
            .into_iter()
            .partition::<Vec<_>, _>(|g| g.owner == Some(Owner::Gke));
        let mut owned: HashMap<_, _> = owned.into_iter().map(|group| (group.id.clone(), group)).collect();
        listing.groups = others;
        for record in records {
            let parts: Vec<_> = record.group_ids().iter().map(|id| owned.remove(&id.id())).collect();
            listing.groups.push(record.summary(&parts));
        }
        listing.groups.extend(owned.into_values());
    }

    pub(super) async fn pool_record(&self, id: &PoolId) -> Result<PoolRecord> {
        let (request, place) = (container(Method::GET, &id.to_string())?, id.place());
        let (pool, operations) = tokio::join!(self.api.reader.json(&request), self.pool_operations(&place));
        let pool = pool?;
        let operations = operations.map_err(|mut error| {
            // Only the pool's own record can say that it is gone.
            if error.kind == ErrorKind::NotFound {
                error.kind = ErrorKind::Rejected;
            }
            error
        })?;
        Ok(PoolRecord::new(id.clone(), pool, &operations))
    }

    pub(in crate::clouds::gcp) async fn pool(&self, id: &PoolId) -> Result<Pool> {
        let record = self.pool_record(id).await?;
        let read = |id| async move { if_found(self.snapshot(&id, Extras::None).await) };
        let snapshots = try_join_all(record.group_ids().into_iter().map(read)).await?;
        let parts: Vec<_> =
            snapshots.iter().flatten().map(|snapshot| snapshot.group(&Recollection::default())).collect();
        Ok(Pool { group: record.whole(parts), record })
    }

    pub(in crate::clouds::gcp) async fn follow_pool_lead(&self, lead: &Lead) -> Result<Vec<Inspection>> {
        let names = |what, name: &str| lead.mentioned(what).any(|mentioned| *mentioned == name);
        let mut inspections = Vec::new();
        for project in self.projects().await?.iter().filter(|_| !lead.mentions.is_empty()) {
            let records = match self.survey(project).await {
                Err(error) if matches!(error.kind, ErrorKind::ApiDisabled | ErrorKind::NotFound) => continue,
                records => records?,
            };
            for record in records {
                let has_operation =
                    record.operations.iter().any(|operation| names(OPERATION, &operation.name));
                if !(has_operation || names(POOL, &record.id.name) || names(CLUSTER, &record.id.cluster)) {
                    continue;
                }
                let cluster = &record.id.cluster;
                let state = match record.active() {
                    Some(operation) => format!("The cluster {cluster} is running {}.", describe(operation)),
                    None => format!("No operation is running on the cluster {cluster}."),
                };
                let mut group = self.pool(&record.id).await?.group;
                group
                    .findings
                    .extend(record.active().filter(|_| group.blocked_by.is_some()).map(in_progress));
                inspections.push(confirmed(group, lead.kind, state));
            }
        }
        Ok(inspections)
    }
}

pub fn describe(operation: &Operation) -> String {
    let nodes = operation.metric("NODES_DONE").zip(operation.metric("NODES_TOTAL"));
    let nodes = nodes.map(|(done, total)| format!(", {done} of {total} nodes done")).unwrap_or_default();
    format!("{} ({}{nodes})", operation.name, operation.operation_type.as_deref().unwrap_or("an operation"))
}

fn in_progress(operation: &Operation) -> Finding {
    Finding::new(&kinds::POOL_OPERATION, "GKE is at work on the cluster; other changes to it must wait.")
        .with_evidence([describe(operation)])
}

impl PoolRecord {
    fn new(id: PoolId, pool: NodePool, operations: &[Operation]) -> Self {
        let operations =
            operations.iter().filter(|operation| operation.is_on_cluster_of(&id)).cloned().collect();
        Self { id, pool, operations }
    }

    pub fn upgrades(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations.iter().filter(|operation| operation.upgrades(&self.id))
    }

    pub fn upgrade(&self) -> Option<&Operation> {
        self.upgrades().rfind(|upgrade| upgrade.is_active()).or(self.upgrades().next_back())
    }

    /// Whatever is running on the cluster, this pool's own upgrade first.
    pub fn active(&self) -> Option<&Operation> {
        self.upgrade().into_iter().chain(&self.operations).find(|operation| operation.is_active())
    }

    fn ids<'a>(&self, links: impl IntoIterator<Item = &'a Vec<String>>) -> Vec<GroupId> {
        let mut ids: Vec<_> = links.into_iter().flatten().filter_map(|link| GroupId::parse(link)).collect();
        ids.iter_mut().for_each(|id| id.project.clone_from(&self.id.project));
        ids.sort_by_key(ToString::to_string);
        ids.dedup();
        ids
    }

    fn group_ids(&self) -> Vec<GroupId> {
        let colours = self
            .pool
            .blue_green()
            .into_iter()
            .flat_map(|info| [&info.blue_instance_group_urls, &info.green_instance_group_urls]);
        self.ids(colours.chain([&self.pool.instance_group_urls]).flatten())
    }

    fn outline(&self) -> Group {
        let settings = self.pool.upgrade_settings.clone().unwrap_or_default();
        let mut group = Group::new(self.id.resource(), CloudName::Gcp, Kind::NodePool, &self.id.location);
        group.parent = Some(self.id.parent());
        group.owner = Some(Owner::Gke);
        group.covers = self.group_ids().iter().map(GroupId::resource).collect();
        group.target = self.pool.version.as_ref().map(|version| Target::new(version, version));
        // GKE waits for each node to be Ready.
        group.health_signal = HealthSignal::Present;
        group.rollout = self.rollout();
        group.blocked_by = self
            .active()
            .filter(|operation| !operation.upgrades(&self.id))
            .map(|operation| describe(operation).into());
        group.facts.extend(settings.strategy.map(|strategy| ("strategy", strategy.into())));
        group.facts.extend(self.pool.phase().map(|phase| ("blue-green", Text::of(phase))));
        group
    }

    /// From the list, where `parts` are its listed groups.
    fn summary(&self, parts: &[Option<Group>]) -> Group {
        let mut group = self.outline();
        let is_calm = group.rollout.as_ref().is_none_or(|rollout| rollout.state == RolloutState::Completed)
            && self.pool.status == Some(PoolStatus::Running);
        let size = |part: &Option<Group>| part.as_ref().filter(|part| part.depth == Depth::Summary)?.desired;
        let Some(total) = parts.iter().map(size).sum::<Option<u32>>().filter(|_| is_calm) else {
            return Group { depth: Depth::Suspect, ..group };
        };
        group.desired = Some(total);
        group.counts =
            Counts { total: Some(total), on_target: Some(total), in_flight: Some(0), ..Counts::default() };
        Group { depth: Depth::Summary, standing: Standing::OnTarget, ..group }
    }

    fn whole(&self, parts: Vec<Group>) -> Group {
        let mut group = self.outline();
        let info = self.pool.blue_green();
        let going = match self.pool.phase() {
            Some(BlueGreenPhase::RollbackStarted) => {
                info.and_then(|info| info.green_instance_group_urls.as_ref())
            }
            _ => info.and_then(|info| info.blue_instance_group_urls.as_ref()),
        };
        let going = self.ids(going);
        let is_going = |part: &Group| going.iter().any(|id| id.id() == part.id);
        let nodes = parts.iter().flat_map(|part| part.members().iter().map(move |node| (part, node))).map(
            |(part, node)| {
                let standing = if is_going(part) { Standing::Outdated } else { node.standing };
                let version =
                    self.pool.version.as_ref().filter(|_| standing == Standing::OnTarget).map(Text::from);
                Member { standing, version, ..node.clone() }
            },
        );
        group.set_members(nodes.collect());
        let staying = || parts.iter().filter(|part| !is_going(part));
        group.desired = staying().map(|part| part.desired).sum();
        group.counts.on_target = staying().map(|part| part.counts.on_target).sum();
        group.standing = match () {
            () if parts.iter().any(|part| is_going(part) || part.standing == Standing::Outdated) => {
                Standing::Outdated
            }
            // While GKE calls the pool broken, nodes on their template prove nothing.
            () if self.pool.status == Some(PoolStatus::Error) => Standing::Unknown,
            () => Standing::OnTarget,
        };
        group.previous = (group.standing != Standing::OnTarget).then(|| Target::new(PREVIOUS, PREVIOUS));
        group.events = self.upgrades().flat_map(events).collect();
        let stockouts = parts
            .into_iter()
            .flat_map(|part| part.findings)
            .filter(|finding| *finding.kind == kinds::ZONE_STOCKOUT);
        group.findings = self.findings(&group).into_iter().chain(stockouts.take(1)).collect();
        group
    }

    fn rollout(&self) -> Option<Rollout> {
        let conditions =
            self.pool.conditions.iter().flatten().filter_map(|condition| condition.message.as_ref());
        let trouble = conditions.chain(&self.pool.status_message).next().map(Text::from);
        let upgrade = self.upgrade().filter(|upgrade| {
            upgrade.state() != RolloutState::Completed || self.pool.status != Some(PoolStatus::Error)
        });
        let Some(upgrade) = upgrade else {
            let broken =
                Rollout { message: trouble, ..Rollout::new("the pool's error state", RolloutState::Failed) };
            return (self.pool.status == Some(PoolStatus::Error)).then_some(broken);
        };
        let done = upgrade.metric("NODES_DONE").unwrap_or(0);
        let soak = self
            .pool
            .upgrade_settings
            .as_ref()
            .and_then(|s| s.blue_green_settings.as_ref()?.node_pool_soak_duration.as_ref());
        let soak = soak
            .and_then(|text| text.trim_end_matches('s').parse().ok())
            .map_or(DEFAULT_SOAK, Duration::from_secs);
        Some(Rollout {
            started_at: upgrade.start_time,
            moved_at: upgrade
                .end_time
                .or(upgrade.start_time.filter(|_| upgrade.metric("NODES_DONE") == Some(0))),
            advance: done.saturating_add(self.pool.phase().map_or(0, |phase| phase as u32)),
            progress: upgrade
                .metric("NODES_TOTAL")
                .filter(|total| *total > 0)
                .map(|total| f64::from(done) / f64::from(total)),
            allowance: if self.pool.phase() == Some(BlueGreenPhase::NodePoolSoaking) {
                soak
            } else {
                NODE_TIME
            },
            message: upgrade.complaint().or(upgrade.detail.as_deref()).map(Text::from).or(trouble),
            ..Rollout::new(&upgrade.name, upgrade.state())
        })
    }

    fn findings(&self, group: &Group) -> Option<Finding> {
        let upgrade = self.upgrade()?;
        let delay = upgrade.metric("NODE_PDB_DELAY_SECONDS").unwrap_or(0);
        let complaint = upgrade.complaint().unwrap_or_default();
        match upgrade.state() {
            RolloutState::Running if u64::from(delay) >= NODE_TIME.as_secs() => {
                let summary =
                    format!("Disruption budgets have held up the upgrade for {} minutes.", delay / 60);
                Some(Finding::new(&kinds::POOL_DRAIN_BLOCKED, summary).with_evidence([describe(upgrade)]))
            }
            RolloutState::Running => Some(in_progress(upgrade)),
            RolloutState::Failed if complaint.contains("have registered") => {
                let finding = Finding::new(
                    &kinds::POOL_NODES_NOT_JOINING,
                    "The upgrade failed: new nodes did not join the cluster.",
                );
                let finding = finding.with_evidence([complaint]).shown(Shown::InTrouble);
                Some(finding.with_fix(Remedy::Rollback, vec![group.id.clone()], "roll the upgrade back"))
            }
            _ => None,
        }
    }
}

fn events(upgrade: &Operation) -> impl Iterator<Item = Event> {
    let began = upgrade.start_time.map(|at| Event {
        at,
        severity: Severity::Info,
        text: "node upgrade began".into(),
    });
    let severity =
        if upgrade.state() == RolloutState::Completed { Severity::Info } else { Severity::Trouble };
    let ended = upgrade.end_time.map(|at| Event {
        at,
        severity,
        text: format!("node upgrade {}", upgrade.state()).into(),
    });
    began.into_iter().chain(ended)
}
