//! The reads that add to a group's story: who changed it, what the autohealer did, what failed.
//! Each may be forbidden or missing, and then it is simply not known.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::api::Api;
use super::ids::{GroupId, Scope, last_segment};
use super::manager::Manager;
use super::vm::Vm;
use super::wire::{Operation, PastError};
use crate::clouds::memo::Memo;
use crate::clouds::partial::optional;
use crate::fleet::{TimeScale, elapsed};

const REPAIR: &str = "compute.instances.repair.recreateInstance";
const KEPT_FOR: Duration = Duration::from_secs(15);

type Known<T> = Option<Arc<[T]>>;

pub struct Story {
    changes: Memo<(GroupId, Option<String>), Known<Operation>>,
    repairs: Memo<(String, String), Known<Operation>>,
    errors: Memo<GroupId, Known<PastError>>,
}

impl Story {
    pub fn new(scale: TimeScale) -> Self {
        let life = scale.real(KEPT_FOR);
        Self { changes: Memo::new(life), repairs: Memo::new(life), errors: Memo::new(life) }
    }

    /// The writes to the group, oldest first, if they can be read.
    pub async fn changes(&self, api: &Api, manager: &Manager) -> Option<Vec<Operation>> {
        let id = &manager.id;
        let canonical = GroupId::new(&manager.project, id.scope.clone(), &id.name);
        let fetch = async {
            let filter = format!("targetLink = \"{}\"", canonical.link());
            optional(api.operations(&id.project, &id.scope, &filter)).await.map(Arc::from)
        };
        let known = self.changes.get((id.clone(), manager.fingerprint.clone()), fetch).await?;
        let is_ours = |operation: &&Operation| {
            let target = operation.target_link.as_deref();
            target.and_then(|link| GroupId::from_reply(link, &manager.project)).as_ref() == Some(&canonical)
        };
        let mut changes: Vec<_> = known.iter().filter(is_ours).cloned().collect();
        changes.sort_by_key(|operation| operation.insert_time);
        Some(changes)
    }

    /// Notes on each VM that is not well when the autohealer lately recreated it.
    pub async fn note_repairs(&self, api: &Api, manager: &Manager, vms: &mut [Vm]) {
        let project = &manager.id.project;
        let zones: BTreeSet<_> =
            vms.iter().filter(|vm| vm.may_be_in_repair()).map(|vm| vm.zone.clone()).collect();
        let read = |zone: String| async move {
            let (scope, filter) = (Scope::Zone(zone.clone()), format!("operationType = \"{REPAIR}\""));
            let fetch = async { optional(api.operations(project, &scope, &filter)).await.map(Arc::from) };
            (self.repairs.get((project.clone(), zone.clone()), fetch).await, zone)
        };
        let lately = (manager.initial_delay() * 4).max(Duration::from_secs(3600));
        for (operations, zone) in join_all(zones.into_iter().map(read)).await {
            let Some(operations) = operations else { continue };
            for vm in vms.iter_mut().filter(|vm| vm.zone == zone && vm.may_be_in_repair()) {
                let its_own = operations.iter().filter(|operation| {
                    operation.operation_type.as_deref() == Some(REPAIR)
                        && operation.target_link.as_deref().map(last_segment) == Some(&vm.name)
                });
                let times = its_own.filter_map(|operation| operation.insert_time);
                vm.repairs = Some(times.filter(|at| elapsed(*at, Timestamp::now()) < lately).collect());
            }
        }
    }

    pub async fn errors(&self, api: &Api, id: &GroupId) -> Arc<[PastError]> {
        let fetch = async { optional(api.errors(id)).await.map(Arc::from) };
        self.errors.get(id.clone(), fetch).await.unwrap_or_default()
    }
}
