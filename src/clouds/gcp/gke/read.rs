//! The reads of node pools.

use std::collections::HashMap;

use futures::future::try_join_all;
use http::Method;

use super::row::{PoolRecord, describe, in_progress};
use super::wire::{Clusters, Operations};
use super::{PoolId, container};
use crate::clouds::gcp::client::Gcp;
use crate::clouds::gcp::ids::may_be_project;
use crate::clouds::gcp::investigate::confirmed;
use crate::clouds::gcp::pasted::{CLUSTER, OPERATION, POOL};
use crate::clouds::gcp::read::Extras;
use crate::clouds::partial::{if_found, not_gone};
use crate::clouds::{Inspection, Lead, Listing};
use crate::fleet::{Counts, Group, Owner, Recollection, Standing};
use crate::http::{Error, ErrorKind, Result};

pub struct Pool {
    pub record: PoolRecord,
    pub group: Group,
}

impl Gcp {
    async fn pool_operations(&self, place: &str) -> Result<Operations> {
        self.api.reader.json(&container(Method::GET, &format!("{place}/operations"))?).await
    }

    /// Leaves out the pools whose operations are not all known.
    pub(in crate::clouds::gcp) async fn survey(&self, project: &str) -> Result<Vec<PoolRecord>> {
        let place = format!("projects/{project}/locations/-");
        let request = container(Method::GET, &format!("{place}/clusters"))?;
        let (listed, operations) =
            tokio::try_join!(self.api.reader.json::<Clusters>(&request), self.pool_operations(&place))?;
        let mut records = Vec::new();
        for cluster in listed.clusters {
            let location = cluster.location.or(cluster.zone).filter(|location| !operations.misses(location));
            let Some(location) = location else { continue };
            records.extend(cluster.node_pools.into_iter().map(|pool| {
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
        let operations = operations.map_err(not_gone)?;
        if operations.misses(&id.location) {
            let why = format!("Google could not list the operations in {}", id.location);
            return Err(Error::new(ErrorKind::Unreachable, why));
        }
        Ok(PoolRecord::new(id.clone(), pool, &operations))
    }

    pub(in crate::clouds::gcp) async fn pool(&self, id: &PoolId) -> Result<Pool> {
        let record = self.pool_record(id).await?;
        let read = |id| async move { if_found(self.snapshot(&id, Extras::None).await) };
        let snapshots = try_join_all(record.group_ids().into_iter().map(read)).await?;
        let parts: Vec<_> =
            snapshots.iter().flatten().map(|snapshot| snapshot.group(&Recollection::default())).collect();
        let mut group = record.whole(parts);
        // An upgrade deletes groups as it goes. Otherwise one that is not found has nodes that are not known.
        if snapshots.iter().any(Option::is_none) && group.running().is_none() {
            (group.members, group.desired, group.counts) = (
                None,
                None,
                Counts { unhealthy: group.counts.unhealthy.filter(|&count| count > 0), ..Counts::default() },
            );
            if group.standing == Standing::OnTarget {
                group.standing = Standing::Unknown;
            }
        }
        Ok(Pool { group, record })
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
                let is_named = lead.mentioned(POOL).filter_map(|link| PoolId::parse(link)).any(|named| {
                    may_be_project(&named.project, project)
                        && PoolId { project: project.clone(), ..named } == record.id
                });
                if !(has_operation || is_named || names(CLUSTER, &record.id.cluster)) {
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
