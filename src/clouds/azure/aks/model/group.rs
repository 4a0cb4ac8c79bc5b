//! Builds a pool's group from the pool, its cluster and its scale set.

use std::time::Duration;

use super::{ClusterInfo, ClusterState, PoolState, node_image};
use crate::clouds::azure::aks::wire::AgentPool;
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::scale_set::model::group::count_updated;
use crate::clouds::azure::scale_set::model::snapshot::SetSnapshot;
use crate::clouds::azure::vm::wire::Vm;
use crate::clouds::azure::wire::Provisioning;
use crate::fleet::{
    Activity, ClusterLink, Group, Health, History, Member, ReadDepth, Rollout, RolloutState, UpdateStatus,
    count,
};
use crate::text::Text;

/// An agent pool, its cluster and its scale set, read together.
pub struct PoolSnapshot {
    pub id: ArmId,
    pub agent_pool: AgentPool,
    pub cluster: ClusterInfo,
    /// This is `None` if the pool has no scale set, or if that could not be read.
    pub nodes: Option<SetSnapshot>,
}

impl PoolSnapshot {
    /// The group without its findings.
    pub fn to_group(&self, history: &dyn History) -> Group {
        let properties = &self.agent_pool.properties;
        let mut group = self.agent_pool.listed_group(&self.id, &self.cluster);
        group.depth = ReadDepth::Summary;
        group.activity = self.activity();
        match &self.nodes {
            Some(nodes) => self.add_nodes(nodes, &mut group),
            // No API lists such a pool's nodes, so the pool's own state is trusted.
            None if self.agent_pool.is_of_plain_vms()
                && self.agent_pool.state() == PoolState::Idle
                && !self.agent_pool.skips_undrainable_nodes() =>
            {
                group.update_status = UpdateStatus::OnTarget;
            }
            None => {}
        }
        if self.agent_pool.is_of_plain_vms() {
            group.counts.total = self.agent_pool.vm_count();
            if properties.enable_auto_scaling {
                // The pool's count lags behind the cluster autoscaler.
                group.desired = group.counts.total.or(group.desired);
            }
        }
        if let Some(cluster) = self.id.cluster() {
            let link = ClusterLink::of_pool(&cluster.name, "kubernetes.azure.com/agentpool", &self.id.name);
            let kubelet = self.next_kubernetes().or(properties.current_orchestrator_version.as_ref());
            group.set_cluster(ClusterLink { kubelet: kubelet.map(Text::from), ..link });
        }
        group.rollout = self.rollout(&group).map(Box::new);
        group.impaired |= match (self.agent_pool.state(), &group.rollout) {
            // AKS leaves a pool `Failed` until it is reconciled, whatever the state of its nodes.
            (PoolState::Failed, Some(rollout)) => !history.get(&group.id).dismissed.contains(&rollout.id),
            _ => self.nodes.is_none() && self.agent_pool.is_stopped() && properties.count > Some(0),
        };
        let cluster = &self.cluster.cluster_state;
        group.impaired |= matches!(cluster, ClusterState::Stopped | ClusterState::Failed);
        if self.agent_pool.state() == PoolState::Busy {
            group.blocked_by = Some(format!("its own operation ({})", properties.provisioning_state).into());
        } else if let ClusterState::Busy(state) = cluster {
            group.blocked_by = Some(format!("an operation on its cluster ({state})").into());
        }
        group.label = match self.next_kubernetes() {
            _ if self.agent_pool.state() == PoolState::Busy => {
                Some(properties.provisioning_state.to_lowercase().into())
            }
            Some(version) => Some(format!("to Kubernetes {version}").into()),
            None if *cluster != ClusterState::Normal => {
                cluster.label().map(|state| format!("cluster {state}").into())
            }
            None if self.agent_pool.is_stopped() => Some("stopped".into()),
            None if self.nodes.is_none() => Some("nodes not read".into()),
            None => None,
        };
        let facts = [
            ("state", Some(Text::new(&properties.provisioning_state))),
            ("cluster", cluster.label()),
            ("Kubernetes", properties.current_orchestrator_version.as_ref().map(Into::into)),
            ("upgrading to Kubernetes", self.next_kubernetes().map(Into::into)),
            ("max surge", properties.upgrade_settings.max_surge.as_ref().map(Into::into)),
            ("priority", self.agent_pool.is_spot().then(|| "Spot".into())),
            (
                "undrainable nodes",
                self.agent_pool.skips_undrainable_nodes().then(|| "cordoned and skipped".into()),
            ),
            ("auto-upgrade", self.cluster.auto_upgrade.clone()),
            ("scale set", group.covers.first().map(|set| set.name.clone())),
        ];
        group.facts = facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();

        group
    }

    pub fn activity(&self) -> Activity {
        let power = self.agent_pool.properties.power_state.code.as_deref();
        match self.agent_pool.state() {
            _ if self.agent_pool.properties.provisioning_state == "Deleting" => Activity::Deleting,
            _ if !matches!(power, None | Some("Running" | "Stopped")) => Activity::Unknown,
            _ if matches!(self.cluster.cluster_state, ClusterState::Unknown(_)) => Activity::Unknown,
            PoolState::Unknown => Activity::Unknown,
            _ if matches!(self.cluster.cluster_state, ClusterState::Busy(_)) => Activity::Busy,
            PoolState::Upgrading | PoolState::Busy => Activity::Busy,
            PoolState::Idle | PoolState::Canceled | PoolState::Failed => {
                self.nodes.as_ref().map_or(Activity::Idle, SetSnapshot::activity)
            }
        }
    }

    fn add_nodes(&self, nodes: &SetSnapshot, group: &mut Group) {
        let properties = &self.agent_pool.properties;
        // Nodes that were scaled down by deallocation are not included in the pool's count.
        let keeps_deallocated = properties.scale_down_mode.as_deref() == Some("Deallocate");
        let (deallocated, in_use): (Vec<_>, Vec<_>) = (nodes.vms.iter().zip(nodes.members()))
            .partition(|(_, member)| keeps_deallocated && member.health == Health::Stopped);
        group.impaired = in_use.iter().any(|(vm, _)| vm.is_evicted(&nodes.model));
        let with_status = |(vm, member): (&Vm, Member)| Member {
            update_status: self.update_status(nodes, vm),
            updated_at: vm.provisioned_at(),
            provider_id: Some(match &vm.id {
                Some(id) => id.into(),
                None => format!("{}/virtualMachines/{}", nodes.id, member.id).into(),
            }),
            ..member
        };
        group.set_members(in_use.into_iter().map(with_status).collect());
        group.covers = vec![nodes.id.resource()];
        if properties.enable_auto_scaling {
            // The cluster autoscaler resizes the scale set, and the pool's count follows later.
            group.desired =
                nodes.desired().map(|all| all.saturating_sub(count(deallocated.iter()))).or(group.desired);
        }
        let older = nodes.updatable().filter_map(Vm::image).find(|image| Some(image) != nodes.image.as_ref());
        let family = properties.node_image_version.as_ref().and_then(|name| name.rsplit_once('-'));
        group.previous = older
            .zip(family)
            .map(|(image, (family, _))| node_image(&format!("{family}-{}", image.label())))
            .map(Box::new);
    }

    /// Whether an upgrade is running, or ended part way.
    fn is_unfinished(&self) -> bool {
        matches!(self.agent_pool.state(), PoolState::Upgrading | PoolState::Canceled | PoolState::Failed)
    }

    /// The version of an unfinished Kubernetes upgrade.
    fn next_kubernetes(&self) -> Option<&String> {
        let properties = &self.agent_pool.properties;
        let is_upgrade = properties.provisioning_state == "Upgrading"
            || self.is_unfinished() && self.set_has_other_kubernetes();
        if is_upgrade { properties.orchestrator_version.as_ref() } else { None }
    }

    /// AKS changes the scale set some time after the pool.
    fn set_has_other_kubernetes(&self) -> bool {
        let tagged = self.nodes.as_ref().and_then(|nodes| nodes.model.kubernetes());
        let version = tagged.or(self.agent_pool.properties.current_orchestrator_version.as_deref());
        version.is_some_and(|version| self.agent_pool.is_other_kubernetes(version))
    }

    /// Kubernetes edits instances for its load balancers, after which Azure reports them as outdated. So the
    /// image decides, except during an upgrade, which may change something other than the image.
    pub fn update_status(&self, nodes: &SetSnapshot, vm: &Vm) -> UpdateStatus {
        let has_image = vm.image().zip(nodes.image.as_ref()).map(|(own, model)| own == *model);
        let is_awaiting_upgrade = || {
            self.set_has_other_kubernetes()
                || vm.tags.kubernetes().is_some_and(|version| self.agent_pool.is_other_kubernetes(version))
                || vm.properties.latest_model_applied == Some(false)
                || vm.state() == Provisioning::Updating
        };
        match has_image.or(vm.properties.latest_model_applied) {
            _ if self.is_unfinished() && is_awaiting_upgrade() => UpdateStatus::Outdated,
            Some(true) => UpdateStatus::OnTarget,
            Some(false) => UpdateStatus::Outdated,
            None => UpdateStatus::Unknown,
        }
    }

    fn rollout(&self, group: &Group) -> Option<Rollout> {
        let properties = &self.agent_pool.properties;
        // AKS reports no operation id here. The ETag distinguishes one finished operation from the next.
        let image = properties.node_image_version.as_deref().unwrap_or_default();
        let ended = format!(
            "{} {image} {}",
            properties.provisioning_state,
            properties.e_tag.as_deref().unwrap_or_default()
        );
        let (id, state) = match self.agent_pool.state() {
            PoolState::Idle | PoolState::Busy => return self.nodes.as_ref()?.running_rollout(),
            PoolState::Upgrading => (format!("upgrade {image}"), RolloutState::Running),
            PoolState::Canceled => (ended, RolloutState::Stopped),
            PoolState::Failed => (ended, RolloutState::Failed),
            PoolState::Unknown => (ended, RolloutState::Unrecognised),
        };
        let settings = &properties.upgrade_settings;
        let minutes = u64::from(settings.drain_timeout_in_minutes.unwrap_or(30))
            + u64::from(settings.node_soak_duration_in_minutes.unwrap_or(0));
        let grace = Duration::from_secs(minutes * 60);
        let running_on = if state == RolloutState::Running { self.nodes.as_ref() } else { None };
        let progressed_at = running_on.and_then(|nodes| nodes.recent_progress(grace));
        // Nodes match their scale set both before AKS has changed it and after the upgrade.
        let has_not_begun =
            running_on.is_some() && progressed_at.is_none() && group.update_status == UpdateStatus::OnTarget;
        let status = match self.next_kubernetes() {
            Some(version) => format!("{} (to Kubernetes {version})", properties.provisioning_state).into(),
            None => Text::new(&properties.provisioning_state),
        };
        Some(Rollout {
            progress_counter: if has_not_begun { 0 } else { count_updated(group) },
            progress: has_not_begun.then_some(0.0),
            progressed_at,
            grace,
            message: Some(self.agent_pool.error().map_or(status, Text::of)),
            ..Rollout::new(id, state)
        })
    }
}
