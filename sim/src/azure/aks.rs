//! AKS clusters and agent pools. Each pool manages the scale set that contains its nodes.

use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Address, set_field};
use super::error::ApiError;
use super::image::Catalog;
use super::operation::{Completion, Outcome};
use super::quota::{SIZE, insufficient_quota};
use super::scenario::ClusterState;
use super::set::{Profile, ScaleSet};
use crate::clock::{Moment, Span};
use crate::node_host::{Hold, HoldCause};

pub const CLUSTERS: &str = "Microsoft.ContainerService/managedClusters";
pub const NODE_IMAGE: &str = "/subscriptions/00000000-0000-0000-0000-00000000a1c5/resourceGroups/AKS-Ubuntu\
    /providers/Microsoft.Compute/galleries/AKSUbuntu/images/2204gen2containerd";

const VM_POOL: &str = "VirtualMachines";
const SCALE_SET_POOL: &str = "VirtualMachineScaleSets";

pub const KUBERNETES: &str = "1.33.2";
const ABORT_TIME: Span = Span::seconds(10);
const DRAIN_TIMEOUT: Span = Span::seconds(30 * 60);

#[derive(Debug)]
pub struct Cluster {
    pub address: Address,
    pub node_resource_group: String,
    pub fqdn: String,
    /// Each pool's name, and the key of its scale set.
    pub pools: Vec<(String, String)>,
    /// The names of the pools of type `VirtualMachines`.
    pub vm_pools: Vec<String>,
    pub auto_upgrade: Option<String>,
    pub state: ClusterState,
}

#[derive(Clone, Debug)]
pub struct Pool {
    pub name: String,
    pub cluster: Address,
    pub tags: Value,
    pub count: u32,
    pub state: State,
    pub max_surge: String,
    pub drain_blocked: bool,
    /// The nodes of its cluster that cannot be drained, and since when one of them has held the upgrade.
    pub held: Vec<Hold>,
    pub held_since: Option<Moment>,
    pub undrainable: Vec<u32>,
    /// The version that was asked for, and the one that the last upgrade reached.
    pub kubernetes: String,
    pub current_kubernetes: String,
    pub spot: bool,
    pub autoscaling: bool,
    pub scales_down_by_deallocating: bool,
    pub plain_vms: bool,
    pub load_balancer_edit: bool,
    pub surge_nodes: Vec<u32>,
    pub due: Moment,
    pub error: Option<ApiError>,
    pub completion: Completion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    Succeeded,
    Upgrading,
    UpgradingNodeImageVersion,
    Scaling,
    Canceling,
    Canceled,
    Failed,
}

impl Cluster {
    /// AKS spells `resourcegroups` in lower case.
    pub fn id(address: &Address) -> String {
        address.id(CLUSTERS).replacen("/resourceGroups/", "/resourcegroups/", 1)
    }

    /// AKS starts no operation on a pool while its cluster is stopped or busy.
    // Invented: the wording.
    pub fn check_accepts_operations(&self) -> Result<(), ApiError> {
        match self.state {
            ClusterState::Running | ClusterState::Failed => Ok(()),
            ClusterState::Stopped => {
                Err(ApiError::not_allowed("Operations are not allowed on a stopped cluster."))
            }
            ClusterState::Upgrading => Err(ApiError::not_allowed(
                "Operation is not allowed because there's an in progress operation on the managed cluster.",
            )),
        }
    }

    // Invented: no recording shows a cluster; the fields are the specification's.
    pub fn render(&self) -> Value {
        let profile = |(name, _): &(String, _)| json!({ "name": name, "type": if self.vm_pools.contains(name) { VM_POOL } else { SCALE_SET_POOL } });
        let (provisioning, power) = match self.state {
            ClusterState::Running => ("Succeeded", "Running"),
            ClusterState::Upgrading => ("Upgrading", "Running"),
            ClusterState::Stopped => ("Succeeded", "Stopped"),
            ClusterState::Failed => ("Failed", "Running"),
        };
        json!({
            "id": Self::id(&self.address),
            "name": self.address.name,
            "type": CLUSTERS,
            "location": self.address.location,
            "properties": {
                "provisioningState": provisioning,
                "powerState": { "code": power },
                "kubernetesVersion": KUBERNETES,
                "fqdn": self.fqdn,
                "nodeResourceGroup": self.node_resource_group,
                "agentPoolProfiles": self.pools.iter().map(profile).collect::<Vec<_>>(),
                "autoUpgradeProfile": { "nodeOSUpgradeChannel": self.auto_upgrade.as_deref().unwrap_or("None") },
            },
        })
    }
}

impl Pool {
    fn id(&self) -> String {
        format!("{}/agentPools/{}", Cluster::id(&self.cluster), self.name)
    }

    pub fn is_busy(&self) -> bool {
        !matches!(self.state, State::Succeeded | State::Canceled | State::Failed)
    }

    pub fn upgrading_state(&self) -> State {
        if self.kubernetes == self.current_kubernetes {
            State::UpgradingNodeImageVersion
        } else {
            State::Upgrading
        }
    }

    /// The number of surge nodes. A percentage rounds up, and a Spot pool has none.
    pub fn surge(&self) -> u32 {
        match self.max_surge.strip_suffix('%') {
            _ if self.spot => 0,
            Some(percent) => (self.count * percent.parse().unwrap_or(10)).div_ceil(100),
            None => self.max_surge.parse().unwrap_or(1),
        }
    }

    // Invented: the wording.
    pub fn fail_to_drain(&mut self, node: &str) {
        let message = format!(
            "Drain node {node} failed when evicting pod checkout-0. Eviction failed with Too many Requests \
             error. This is often caused by a restrictive Pod Disruption Budget (PDB) policy."
        );
        self.fail(ApiError::new(409, "UpgradeFailed", message));
    }

    // Invented: the wording, which follows users' reports.
    fn fail_on_hold(&mut self, Hold { node, pod, cause }: &Hold) {
        let why = match cause {
            HoldCause::Budget(budget) => format!(
                "Eviction failed with Too many Requests error. This is often caused by a restrictive Pod Disruption \
                 Budget (PDB) policy. PDB debug info: {pod} blocked by pdb {budget}."
            ),
            HoldCause::Terminating | HoldCause::DoNotDisrupt => {
                "The pod did not terminate in time.".to_owned()
            }
        };
        let message = format!("Drain node {node} failed when evicting pod {pod}. {why}");
        self.fail(ApiError::new(409, "UpgradeFailed", message));
    }

    fn fail(&mut self, fault: ApiError) {
        self.completion.end(self.due, Outcome::Failed(fault.clone()));
        (self.state, self.error) = (State::Failed, Some(fault));
    }
}

pub fn node_image_name(version: &str) -> String {
    format!("AKSUbuntu-2204gen2containerd-{version}")
}

impl ScaleSet {
    fn pool_mut(&mut self) -> Result<&mut Pool, ApiError> {
        self.pool.as_deref_mut().ok_or_else(ApiError::entity_not_found)
    }

    /// A pool of plain VMs is simulated with a scale set that no list shows.
    pub fn is_listed(&self) -> bool {
        self.pool.as_ref().is_none_or(|pool| !pool.plain_vms)
    }

    pub fn render_pool(&self) -> Value {
        let Some(pool) = &self.pool else { return Value::Null };
        let mut settings =
            if pool.spot { json!({}) } else { json!({ "maxSurge": pool.max_surge, "maxUnavailable": "0" }) };
        if !pool.undrainable.is_empty() {
            set_field(&mut settings, "undrainableNodeBehavior", json!("Cordon"));
        }
        let mut properties = json!({
            "count": pool.count,
            "vmSize": SIZE,
            "type": if pool.plain_vms { VM_POOL } else { SCALE_SET_POOL },
            "enableAutoScaling": pool.autoscaling,
            "scaleDownMode": if pool.scales_down_by_deallocating { "Deallocate" } else { "Delete" },
            "provisioningState": pool.state,
            "powerState": { "code": "Running" },
            "orchestratorVersion": pool.kubernetes,
            "currentOrchestratorVersion": pool.current_kubernetes,
            "mode": "User",
            "tags": pool.tags,
            "osType": "Linux",
            "osSKU": "Ubuntu",
            "nodeImageVersion": node_image_name(&self.build.version),
            "upgradeSettings": settings,
            "scaleSetPriority": if pool.spot { "Spot" } else { "Regular" },
        });
        if pool.plain_vms {
            let nodes = self.instances.iter().filter(|instance| !instance.is_being_deleted()).count();
            set_field(
                &mut properties,
                "virtualMachineNodesStatus",
                json!([{ "size": SIZE, "count": nodes }]),
            );
        }
        if let Some(error) = &pool.error {
            // Invented: the field is in the vendor's SDK and in no recording.
            set_field(&mut properties, "status", json!({ "provisioningError": error.body() }));
        }
        json!({ "id": pool.id(), "name": pool.name, "type": format!("{CLUSTERS}/agentPools"), "properties": properties })
    }

    pub fn render_upgrade_profile(&self, catalog: &Catalog) -> Result<Value, ApiError> {
        let pool = self.pool.as_ref().ok_or_else(ApiError::entity_not_found)?;
        let latest = catalog.resolve(&self.profile.image.family.at("latest"))?;
        Ok(json!({
            "id": format!("{}/upgradeProfiles/default", pool.id()),
            "name": "default",
            "type": format!("{CLUSTERS}/agentPools/upgradeProfiles"),
            "properties": {
                "kubernetesVersion": KUBERNETES,
                "osType": "Linux",
                "latestNodeImageVersion": node_image_name(&latest.version),
            },
        }))
    }

    pub fn upgrade_node_image(&mut self, catalog: &Catalog, now: Moment) -> Result<Completion, ApiError> {
        self.check_pool_idle()?;
        self.build = catalog.resolve(&self.profile.image.family.at("latest"))?;
        let image = self.profile.image.family.at(&self.build.version);
        self.save_profile(Profile { image, ..Profile::clone(&self.profile) }, now);
        self.reconcile_pool(now)
    }

    fn check_pool_idle(&mut self) -> Result<(), ApiError> {
        let pool = self.pool_mut()?;
        // Invented: the wording.
        let message = format!(
            "Operation is not allowed because there's an in progress operation on node pool {}. Please wait \
             for it to finish before starting a new operation.",
            pool.name
        );
        if pool.is_busy() { Err(ApiError::not_allowed(message)) } else { Ok(()) }
    }

    /// Reconciles the pool, as any write to it does. An upgrade that had stopped continues.
    pub fn reconcile_pool(&mut self, now: Moment) -> Result<Completion, ApiError> {
        self.check_pool_idle()?;
        let pool = self.pool_mut()?;
        (pool.state, pool.due, pool.error) = (pool.upgrading_state(), now, None);
        pool.completion = Completion::default();
        let completion = pool.completion.clone();
        self.advance_pool(now);
        Ok(completion)
    }

    /// Stops the running operation without undoing it.
    pub fn abort_pool(&mut self, now: Moment) -> Result<Completion, ApiError> {
        let pool = self.pool_mut()?;
        if !pool.is_busy() {
            // Invented: the wording.
            return Err(ApiError::not_allowed(
                "Cancel operation is not allowed when the latest operation has finished.",
            ));
        }
        let ends = now + ABORT_TIME;
        (pool.state, pool.due) = (State::Canceling, ends);
        for instance in &mut self.instances {
            instance.until = instance.until.min(ends);
        }
        Ok(Completion::ending(ends, Outcome::Succeeded))
    }

    pub(super) fn advance_pool(&mut self, now: Moment) {
        let Some(mut pool) = self.pool.take() else { return };
        while pool.is_busy() && pool.due <= now {
            let at = pool.due;
            if pool.state == State::Upgrading {
                self.save_kubernetes(&pool.kubernetes, at);
            }
            let (skipped, outdated): (Vec<_>, Vec<_>) =
                self.outdated().into_iter().partition(|id| pool.undrainable.contains(id));
            let hold =
                pool.held.iter().find(|it| outdated.iter().any(|id| self.node_name(*id) == it.node)).cloned();
            let held_since = pool.held_since.take().unwrap_or(at);
            if pool.state == State::Canceling {
                pool.state = State::Canceled;
                pool.completion.end(at, Outcome::Canceled);
            } else if pool.state == State::Scaling || outdated.is_empty() {
                for id in pool.surge_nodes.drain(..) {
                    self.remove_instance(id, at, Span::default());
                }
                // Invented: the wording, and that the pool itself ends as `Succeeded` when nodes were skipped.
                let blocked = ApiError::new(
                    409,
                    "UpgradeFailed",
                    "Some nodes could not be drained, and were cordoned.",
                );
                pool.completion
                    .end(at, if skipped.is_empty() { Outcome::Succeeded } else { Outcome::Failed(blocked) });
                pool.current_kubernetes.clone_from(&pool.kubernetes);
                pool.state = State::Succeeded;
            } else if pool.surge_nodes.len() < pool.surge() as usize && !self.options.surge_quota {
                let fault = insufficient_quota(pool.surge());
                pool.fail(fault);
            } else if pool.surge_nodes.len() < pool.surge() as usize {
                pool.surge_nodes =
                    (0..pool.surge()).map(|_| self.add_instance(at, self.batch_time)).collect();
                pool.due = at + self.batch_time;
            } else if pool.drain_blocked
                && let Some(node) = outdated.first()
            {
                pool.fail_to_drain(&self.node_name(*node));
            } else if let Some(hold) = hold {
                if at < held_since + DRAIN_TIMEOUT {
                    (pool.held_since, pool.due) = (Some(held_since), held_since + DRAIN_TIMEOUT);
                } else {
                    pool.fail_on_hold(&hold);
                }
            } else {
                for id in outdated.into_iter().take(pool.surge().max(1) as usize) {
                    self.apply_model(id, at, self.batch_time);
                }
                pool.due = at + self.batch_time;
            }
            self.count_serving(at);
        }
        self.pool = Some(pool);
    }

    /// AKS changes the scale set only after the pool has begun to read as `Upgrading`.
    fn save_kubernetes(&mut self, version: &str, at: Moment) {
        let tag = json!(format!("Kubernetes:{version}"));
        if self.tags.get("aks-managed-orchestrator") != Some(&tag) {
            set_field(&mut self.tags, "aks-managed-orchestrator", tag);
            self.save_profile(
                Profile { revision: self.profile.revision + 1, ..Profile::clone(&self.profile) },
                at,
            );
        }
    }
}
