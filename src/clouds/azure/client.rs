//! The client for one Azure source. It parses each id, and dispatches to that kind of resource.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::action::{PlanResult, PrepareResult};
use super::auth::AuthContext;
use super::boot_log::read_boot_log;
use super::cache::Cache;
use super::ids::{ArmId, ArmKind};
use super::investigate::investigate;
use super::list::{find_vms, list_groups};
use super::operation::poll_operation;
use super::probe::probe_permissions;
use super::profile::Throttles;
use super::quota::{Region, VM_SIZES_TTL, VmSizes};
use super::scale_set::read::activity::{ACTIVITY_LOG_TTL, LoggedWrite};
use super::subscriptions::{ResourceCounts, list_subscriptions};
use super::vm::read::{inspect_nic_or_its_vm, inspect_vm};
use super::{aks, event_log, scale_set, vm};
use crate::clouds::shared::cache::TtlCache;
use crate::clouds::{
    ActionScope, Cloud, ErrorMatch, EventLog, IdleReadGaps, Inspection, Listing, Observation, PlanError,
    Probe, ReadOptions, Receipt, WriteOutcome,
};
use crate::config::SourceConfig;
use crate::fleet::{Group, GroupKind, History, Member, Resource, ResourceId, Target, TargetChoice};
use crate::http::{Error, ErrorKind, Reader, Reply, Result};
use crate::plan::{GroupRequest, Step};
use crate::text::Text;

pub struct Client {
    pub reader: Reader,
    pub auth: Arc<AuthContext>,
    pub config: SourceConfig,
    pub throttles: Throttles,
    pub cache: Mutex<Cache>,
    pub logged_writes: TtlCache<ResourceId, Arc<[LoggedWrite]>>,
    pub vm_sizes: TtlCache<Region, VmSizes>,
    /// When Resource Graph was last queried, and its result if the query succeeded. The lock is held during a
    /// query, so that concurrent lists share one.
    pub resource_counts: tokio::sync::Mutex<Option<(Instant, Option<Arc<ResourceCounts>>)>>,
}

impl Client {
    pub fn new(config: &SourceConfig, reader: Reader, auth: Arc<AuthContext>, throttles: Throttles) -> Self {
        Self {
            reader,
            auth,
            config: config.clone(),
            throttles,
            cache: Mutex::default(),
            logged_writes: TtlCache::new(config.timing.scale.real(ACTIVITY_LOG_TTL)),
            vm_sizes: TtlCache::new(VM_SIZES_TTL),
            resource_counts: tokio::sync::Mutex::default(),
        }
    }

    /// Whether the resource is in this source's subscriptions and resource groups.
    pub fn covers(&self, id: &ArmId) -> bool {
        let allows = |list: &[String], name: &str| {
            list.is_empty() || list.iter().any(|entry| entry.eq_ignore_ascii_case(name))
        };
        allows(&self.config.accounts, &id.subscription)
            && allows(&self.config.filter.resource_groups, &id.resource_group)
    }
}

fn parse_arm_id(id: &ResourceId) -> Result<ArmId> {
    ArmId::parse(id.as_str())
        .ok_or_else(|| Error::new(ErrorKind::Rejected, format!("{id} is not an Azure resource id")))
}

#[async_trait]
impl Cloud for Client {
    async fn scopes(&self) -> Result<Vec<Text>> {
        Ok(list_subscriptions(self).await?.iter().map(Into::into).collect())
    }

    async fn list(&self, scope: &str) -> Result<Listing> {
        list_groups(self, scope).await
    }

    async fn read(&self, id: &ResourceId, options: ReadOptions<'_>) -> Result<Vec<Group>> {
        let id = parse_arm_id(id)?;
        let group = match id.kind {
            ArmKind::ScaleSet => scale_set::read::read(self, &id, options).await?,
            ArmKind::Pool { .. } => aks::read::read(self, &id, options.history).await?,
            ArmKind::Vm | ArmKind::Nic | ArmKind::Cluster => {
                let message = format!("{} is neither a scale set nor a node pool", id.name);
                return Err(Error::new(ErrorKind::NotFound, message));
            }
        };
        Ok(vec![group])
    }

    async fn cluster_endpoints(&self, pool: &Group) -> Result<Vec<String>> {
        let Some(cluster) = parse_arm_id(&pool.id)?.cluster() else { return Ok(Vec::new()) };
        aks::api::cluster_hosts(self, &cluster).await
    }

    /// At these intervals a rolling set uses 7.5 of the 12 requests a minute that its smallest bucket allows.
    fn poll_intervals(&self) -> (Duration, Duration) {
        (Duration::from_secs(12), Duration::from_secs(30))
    }

    /// A read takes one of a subscription's 360 instance lists a minute, and two of a set's 12 reads.
    fn idle_read_gaps(&self) -> IdleReadGaps {
        IdleReadGaps { scope: Duration::from_millis(550), unit: Duration::from_secs(32) }
    }

    fn parse_id(&self, text: &str) -> Option<ResourceId> {
        ArmId::parse(text).filter(|id| id.kind != ArmKind::Cluster && self.covers(id)).map(|id| id.id())
    }

    async fn find(&self, text: &str) -> Option<Result<Vec<Resource>>> {
        let vms = find_vms(self, text.strip_prefix("vm/")?).await;
        Some(vms.map(|vms| vms.iter().map(ArmId::resource).collect()))
    }

    async fn choices(&self, id: &ResourceId) -> Result<Vec<TargetChoice>> {
        let id = parse_arm_id(id)?;
        match id.kind {
            ArmKind::ScaleSet => scale_set::read::choices(self, &id).await,
            _ => Ok(aks::read::choices(self, &id).await),
        }
    }

    fn is_target(&self, group: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
        match group.kind {
            GroupKind::NodePool => Ok(aks::model::is_target(target, reference)),
            _ => scale_set::model::is_target(target, reference),
        }
    }

    async fn investigate(&self, error: &ErrorMatch, history: &dyn History) -> Result<Vec<Inspection>> {
        investigate(self, error, history).await
    }

    async fn inspect(&self, id: &ResourceId) -> Option<Result<Inspection>> {
        let id = ArmId::parse(id.as_str())?;
        match id.kind {
            ArmKind::Vm => Some(inspect_vm(self, &id).await),
            ArmKind::Nic => Some(inspect_nic_or_its_vm(self, &id).await),
            _ => None,
        }
    }

    async fn boot_log(&self, group: &Group, member: &Member) -> Result<String> {
        read_boot_log(self, group, member).await
    }

    async fn member_address(&self, group: &Group, member: &Member) -> Result<Option<IpAddr>> {
        super::address::read(self, group, member).await
    }

    async fn event_log(&self, groups: &[&Group], since: Timestamp) -> EventLog {
        event_log::read(self, groups, since).await
    }

    async fn probe(&self, scope: &str) -> Vec<Probe> {
        probe_permissions(self, scope).await
    }

    async fn plan(&self, request: &GroupRequest, history: &dyn History) -> PlanResult {
        let [change] = &request.changes[..] else {
            return Err(PlanError::usage("each Azure resource must be planned separately"));
        };
        let (id, intent) = (parse_arm_id(&change.id)?, &request.intent);
        match id.kind {
            ArmKind::ScaleSet => scale_set::plan::plan(self, &id, intent, change, history).await,
            ArmKind::Pool { .. } => aks::plan::plan(self, &id, intent, change, history).await,
            ArmKind::Vm | ArmKind::Nic | ArmKind::Cluster => vm::plan::plan(self, &id, intent).await,
        }
    }

    fn action_scope(&self, step: &Step) -> Result<ActionScope, PlanError> {
        let effect = match parse_arm_id(&step.resource)?.kind {
            ArmKind::ScaleSet => scale_set::steps::effect(&step.action.unpack()?),
            ArmKind::Pool { .. } => aks::steps::effect(&step.action.unpack()?),
            ArmKind::Vm | ArmKind::Nic | ArmKind::Cluster => vm::steps::effect(&step.action.unpack()?),
        };
        Ok(ActionScope::of(step.resource.clone(), effect))
    }

    async fn may_write_for(&self, requested: &ResourceId, other: &ResourceId) -> Result<bool, PlanError> {
        let (requested, id) = (parse_arm_id(requested)?, parse_arm_id(other)?);
        Ok(match (&requested.kind, &id.kind) {
            // The VM may be gone by now. A NIC of a live VM is refused when the write is prepared.
            (ArmKind::Vm, ArmKind::Nic) => requested.subscription.eq_ignore_ascii_case(&id.subscription),
            (ArmKind::Pool { .. }, ArmKind::ScaleSet) => {
                let pool = aks::read::read_pool_snapshot(self, &requested).await?;
                pool.nodes.is_some_and(|nodes| nodes.id.id() == *other)
            }
            _ => false,
        })
    }

    async fn prepare(&self, step: &Step) -> PrepareResult {
        let (id, action) = (parse_arm_id(&step.resource)?, &step.action);
        match id.kind {
            ArmKind::ScaleSet => scale_set::steps::prepare(self, &id, action.unpack()?).await,
            ArmKind::Pool { .. } => aks::steps::prepare(self, &id, &action.unpack()?).await,
            ArmKind::Vm | ArmKind::Nic | ArmKind::Cluster => {
                vm::steps::prepare(self, &id, &action.unpack()?).await
            }
        }
    }

    fn interpret(&self, step: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome {
        // The write may have changed the model.
        self.cache.lock().models.remove(&step.resource);
        let outcome = parse_arm_id(&step.resource).map_err(PlanError::from).and_then(|id| {
            Ok(match id.kind {
                ArmKind::ScaleSet => scale_set::steps::interpret(&step.action.unpack()?, answer),
                ArmKind::Pool { .. } => aks::steps::interpret(&step.action.unpack()?, answer),
                ArmKind::Vm | ArmKind::Nic | ArmKind::Cluster => {
                    vm::steps::interpret(&step.action.unpack()?, answer)
                }
            })
        });
        outcome.unwrap_or_else(|error| WriteOutcome::Failed(Text::of(error)))
    }

    async fn observe(&self, step: &Step, receipt: Option<&Receipt>) -> Result<Observation, PlanError> {
        let (id, action) = (parse_arm_id(&step.resource)?, &step.action);
        let operation = poll_operation(self, receipt).await?;
        Ok(match id.kind {
            ArmKind::ScaleSet => scale_set::steps::observe(self, &id, action.unpack()?, operation).await?,
            ArmKind::Pool { .. } => aks::steps::observe(self, &id, &action.unpack()?, operation).await?,
            ArmKind::Vm | ArmKind::Nic | ArmKind::Cluster => {
                vm::steps::observe(self, &id, &action.unpack()?, operation).await?
            }
        })
    }
}
