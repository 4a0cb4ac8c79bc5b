//! Reads a group's history: who changed it, what autohealing did, and what failed. A login may not be allowed
//! to read these, so a failure only makes them unknown.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use crate::clouds::gcp::api::list_operations;
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::{GroupId, Scope, last_segment};
use crate::clouds::gcp::mig::api::list_errors;
use crate::clouds::gcp::mig::model::{Mig, Vm};
use crate::clouds::gcp::mig::wire::InstanceError;
use crate::clouds::gcp::wire::Operation;
use crate::clouds::shared::cache::TtlCache;
use crate::clouds::shared::optional::optional;
use crate::fleet::{TimeScale, elapsed};

pub const REPAIR_OPERATION: &str = "compute.instances.repair.recreateInstance";
const CACHE_TTL: Duration = Duration::from_secs(15);

/// A cached list, or `None` if it could not be read.
type CachedList<T> = Option<Arc<[T]>>;

/// Caches operations and errors briefly, so that polling does not request them every time.
pub struct EventCache {
    /// The number of writes by this process. It is part of the cache key, because updating VMs does not
    /// change the group's fingerprint.
    own_writes: AtomicU32,
    operations: TtlCache<(GroupId, Option<String>, u32), CachedList<Operation>>,
    /// The operations on VMs, keyed by project, zone and filter.
    vm_operations: TtlCache<(String, String, String), CachedList<Operation>>,
    errors: TtlCache<GroupId, CachedList<InstanceError>>,
}

impl EventCache {
    pub fn new(scale: TimeScale) -> Self {
        let ttl = scale.real(CACHE_TTL);
        Self {
            own_writes: AtomicU32::default(),
            operations: TtlCache::new(ttl),
            vm_operations: TtlCache::new(ttl),
            errors: TtlCache::new(ttl),
        }
    }

    /// Makes the next call of [`group_operations`] bypass the cache.
    pub fn invalidate_operations(&self) {
        self.own_writes.fetch_add(1, Ordering::Relaxed);
    }
}

/// The operations on the group, oldest first, or `None` if they cannot be read.
pub async fn group_operations(client: &Client, mig: &Mig) -> Option<Vec<Operation>> {
    let id = &mig.id;
    let canonical = GroupId::new(&mig.project, id.scope.clone(), &id.name);
    let fetch = async {
        let filter = format!("targetLink = \"{}\"", canonical.link());
        optional(list_operations(client, &id.project, &id.scope, &filter)).await.map(Arc::from)
    };
    let key = (id.clone(), mig.fingerprint.clone(), client.events.own_writes.load(Ordering::Relaxed));
    let known = client.events.operations.get(key, fetch).await?;
    let is_ours = |operation: &&Operation| {
        let target = operation.target_link.as_deref();
        target.and_then(|link| GroupId::from_reply(link, &mig.project)).as_ref() == Some(&canonical)
    };
    let mut operations: Vec<_> = known.iter().filter(is_ours).cloned().collect();
    operations.sort_by_key(|operation| operation.insert_time);
    Some(operations)
}

/// Records recent autohealing repairs on each VM that is idle or may be in repair.
pub async fn add_repair_times(client: &Client, mig: &Mig, vms: &mut [Vm]) {
    let window = (mig.initial_delay() * 4).max(Duration::from_secs(3600));
    let is_repair = |operation: &Operation| {
        operation.operation_type.as_deref() == Some(REPAIR_OPERATION)
            && operation.insert_time.is_some_and(|at| elapsed(at, Timestamp::now()) < window)
    };
    let selected = vms.iter_mut().filter(|vm| vm.is_idle() || vm.may_be_in_repair()).collect();
    let filter = format!("operationType = \"{REPAIR_OPERATION}\"");
    for (vm, times) in operation_times(client, mig, selected, &filter, is_repair).await {
        vm.repairs = Some(times);
    }
}

/// Records when each selected VM was created or started. `listManagedInstances` returns no times.
pub async fn add_start_times(client: &Client, mig: &Mig, vms: &mut [Vm], selected: impl Fn(&Vm) -> bool) {
    for (vm, times) in start_times(client, mig, vms, selected).await {
        vm.starts = times;
    }
}

/// When each selected VM was created or started. VMs in a zone that cannot be read are omitted.
pub async fn start_times<'v>(
    client: &Client,
    mig: &Mig,
    vms: &'v mut [Vm],
    selected: impl Fn(&Vm) -> bool,
) -> Vec<(&'v mut Vm, Vec<Timestamp>)> {
    let filter = format!("targetLink eq \".*/instances/{}.*\"", regex::escape(&common_prefix(vms)));
    let is_start = |operation: &Operation| {
        matches!(operation.verb(), "insert" | "start" | "resume") && operation.failure().is_none()
    };
    let selected = vms.iter_mut().filter(|vm| selected(vm)).collect();
    operation_times(client, mig, selected, &filter, is_start).await
}

/// The start times of the matching operations on each VM. VMs in a zone that cannot be read are omitted.
async fn operation_times<'v>(
    client: &Client,
    mig: &Mig,
    vms: Vec<&'v mut Vm>,
    filter: &str,
    matches: impl Fn(&Operation) -> bool,
) -> Vec<(&'v mut Vm, Vec<Timestamp>)> {
    let project = &mig.id.project;
    let read = |zone: String| async move {
        let scope = Scope::Zone(zone.clone());
        let fetch = async { optional(list_operations(client, project, &scope, filter)).await.map(Arc::from) };
        let key = (project.clone(), zone.clone(), filter.to_owned());
        Some((zone, client.events.vm_operations.get(key, fetch).await?))
    };
    let zones: BTreeSet<_> = vms.iter().map(|vm| vm.zone.clone()).collect();
    let lists: Vec<_> = join_all(zones.into_iter().map(read)).await.into_iter().flatten().collect();
    let mut by_zone: HashMap<&str, HashMap<&str, Vec<Timestamp>>> = HashMap::new();
    for (zone, operations) in &lists {
        let by_vm = by_zone.entry(zone).or_default();
        for operation in operations.iter().filter(|operation| matches(operation)) {
            let link = operation.target_link.as_deref().filter(|link| link.contains("/instances/"));
            if let Some((link, at)) = link.zip(operation.insert_time) {
                by_vm.entry(last_segment(link)).or_default().push(at);
            }
        }
    }
    let with_times = |vm: &'v mut Vm| {
        let times = by_zone.get(vm.zone.as_str())?.get(vm.name.as_str()).cloned().unwrap_or_default();
        Some((vm, times))
    };
    vms.into_iter().filter_map(with_times).collect()
}

/// The group's error history, which is empty if it cannot be read.
pub async fn recent_errors(client: &Client, id: &GroupId) -> Arc<[InstanceError]> {
    let fetch = async { optional(list_errors(client, id)).await.map(Arc::from) };
    client.events.errors.get(id.clone(), fetch).await.unwrap_or_default()
}

fn common_prefix(vms: &[Vm]) -> String {
    let names = || vms.iter().map(|vm| vm.name.as_str());
    let (first, last) = (names().min().unwrap_or_default(), names().max().unwrap_or_default());
    first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect()
}
