//! Builds an AKS pool, its cluster and its scale set from a scenario.

use serde_json::json;

use super::START;
use super::scale_set::{build_set, set_upgrade_times};
use crate::azure::Azure;
use crate::azure::aks::{CLUSTERS, Cluster, KUBERNETES, NODE_IMAGE, Pool, State};
use crate::azure::call::{Address, set_field, subscription_id};
use crate::azure::operation::Completion;
use crate::azure::scenario::{ClusterState, HealthSource, Owner, PoolSpec, PoolState, SetSpec};
use crate::azure::set::FOREVER;
use crate::clock::Span;

impl Azure {
    pub(in crate::azure) fn add_pool(&mut self, spec: &PoolSpec) -> Result<(), String> {
        let cluster = Address {
            subscription: subscription_id(spec.subscription),
            resource_group: format!("{}-rg", spec.cluster),
            location: spec.location.clone(),
            name: spec.cluster.clone(),
        };
        let node_resource_group =
            format!("MC_{}_{}_{}", cluster.resource_group, cluster.name, cluster.location);
        let is_upgrade = !matches!(spec.state, PoolState::Succeeded | PoolState::Scaling);
        let upgrade_began = is_upgrade && spec.kubernetes.is_none();
        let nodes = SetSpec {
            name: format!("aks-{}-37531762-vmss", spec.name),
            subscription: spec.subscription,
            resource_group: Some(node_resource_group.clone()),
            location: spec.location.clone(),
            size: spec.size,
            health: HealthSource::None,
            owner: Some(Owner::Aks),
            tags: spec.tags.clone(),
            image: format!(
                "{NODE_IMAGE}/versions/{}",
                if upgrade_began { &spec.latest } else { &spec.image }
            ),
            previous: upgrade_began.then(|| spec.image.clone()),
            upgraded: Some(spec.upgraded),
            versions: vec![spec.latest.clone()],
            batch_time: spec.batch_time,
            began: spec.began,
            spot: spec.spot,
            stopped: spec.deallocated.clone(),
            data_disks: 0,
            missing: spec.missing,
            surge_quota: spec.surge_quota,
            boot_diagnostics: spec.boot_diagnostics,
            boot_log: spec.boot_log.clone(),
            ..SetSpec::default()
        };
        let mut set = build_set(&nodes, &mut self.catalog)?;
        set_field(&mut set.tags, "aks-managed-poolName", json!(spec.name));
        let scaled_down = if spec.spot { 0 } else { spec.deallocated.len() as u32 };
        let mut pool = Pool {
            name: spec.name.clone(),
            cluster: cluster.clone(),
            tags: json!(spec.tags),
            count: spec.size.saturating_sub(scaled_down).saturating_add(spec.missing),
            state: State::UpgradingNodeImageVersion,
            max_surge: spec.max_surge.clone(),
            drain_blocked: spec.drain_blocked,
            held: Vec::new(),
            held_since: None,
            undrainable: spec.undrainable.clone(),
            kubernetes: match &spec.kubernetes {
                Some(version) if is_upgrade => version.clone(),
                _ => KUBERNETES.into(),
            },
            current_kubernetes: KUBERNETES.into(),
            spot: spec.spot,
            autoscaling: spec.autoscaling,
            scales_down_by_deallocating: scaled_down > 0,
            plain_vms: spec.plain_vms,
            load_balancer_edit: spec.load_balancer_edit,
            surge_nodes: Vec::new(),
            due: START + FOREVER,
            error: None,
            completion: Completion::default(),
        };
        pool.state = pool.upgrading_state();
        if upgrade_began {
            let began = START - spec.began;
            let last = if spec.state == PoolState::Upgrading { START } else { began + spec.batch_time };
            set_upgrade_times(&mut set, spec.upgraded as usize, last);
            pool.surge_nodes = (0..pool.surge()).map(|_| set.add_instance(began, Span::default())).collect();
        }
        match spec.state {
            PoolState::Succeeded => pool.state = State::Succeeded,
            PoolState::Upgrading => pool.due = START,
            PoolState::Held => {}
            PoolState::Scaling => pool.state = State::Scaling,
            PoolState::Canceled => pool.state = State::Canceled,
            PoolState::Failed => pool.fail_to_drain(&format!("{}{:06}", nodes.name, spec.upgraded)),
        }
        set.pool = Some(Box::new(pool));
        let key = cluster.id(CLUSTERS).to_lowercase();
        let cluster = self.clusters.entry(key).or_insert(Cluster {
            fqdn: format!("{}.aks.invalid", cluster.name),
            address: cluster,
            node_resource_group,
            pools: Vec::new(),
            vm_pools: Vec::new(),
            auto_upgrade: None,
            state: ClusterState::Running,
        });
        cluster.state = spec.cluster_state.unwrap_or(cluster.state);
        if spec.plain_vms {
            cluster.vm_pools.push(spec.name.to_lowercase());
        }
        cluster.auto_upgrade = spec.auto_upgrade.clone().or(cluster.auto_upgrade.take());
        cluster.pools.push((spec.name.to_lowercase(), set.key()));
        self.insert(set)
    }
}
