//! A node pool with its operations and errors.

use jiff::Timestamp;

use crate::clouds::gcp::gke::wire::{NodePool, Operation, Operations, PoolStatus};
use crate::clouds::gcp::ids::{GroupId, PoolId};
use crate::fleet::{Group, Health, RolloutState, Tags, Target, count};
use crate::text::Text;

pub const STOCKOUT: [&str; 3] =
    ["STOCKOUT", "ZONE_RESOURCE_POOL_EXHAUSTED", "does not have enough resources"];
pub const QUOTA: [&str; 2] = ["QUOTA_EXCEEDED", "Insufficient quota"];

/// The placeholder target of a rollback, because GKE does not say which version it returns to.
pub const PREVIOUS: &str = "previous";

/// The target of a rollback of `upgrade`. The operation's name is stored in [`Target::variant`], so that the
/// history shows which upgrade was rolled back and a later retry is not mistaken for a rollback.
pub fn rollback_target(version: &str, upgrade: &Operation) -> Target {
    Target { variant: Some((&upgrade.name).into()), ..Target::new(version, version) }
}

/// The name of the upgrade operation that [`rollback_target`] stored in a target.
pub fn rolled_back_upgrade(target: &Target) -> Option<&str> {
    target.variant.as_deref()
}

/// A node pool and the operations on its cluster, oldest first.
pub struct PoolRecord {
    pub id: PoolId,
    pub pool: NodePool,
    pub operations: Vec<Operation>,
    /// These are unknown unless the cluster was read too.
    pub cluster_labels: Tags,
}

impl PoolRecord {
    pub fn new(id: PoolId, pool: NodePool, listed: &Operations) -> Self {
        let mut operations: Vec<_> =
            listed.items.iter().filter(|operation| operation.is_on_cluster_of(&id)).cloned().collect();
        operations.sort_by_key(|operation| operation.start_time.unwrap_or(Timestamp::MAX));
        Self { id, pool, operations, cluster_labels: Tags::default() }
    }

    pub fn upgrades(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations.iter().filter(|operation| operation.upgrades(&self.id))
    }

    /// The running upgrade, or else the most recent one.
    pub fn upgrade(&self) -> Option<&Operation> {
        self.upgrades().rfind(|upgrade| upgrade.is_active()).or(self.upgrades().next_back())
    }
    /// The upgrade before the last one, if it stopped or failed. The last one may then be its rollback.
    pub fn unfinished_before_last(&self) -> Option<&Operation> {
        self.upgrades()
            .rev()
            .nth(1)
            .filter(|before| matches!(before.state(), RolloutState::Stopped | RolloutState::Failed))
    }
    /// An operation that is running on the cluster, preferring this pool's own upgrade.
    pub fn active(&self) -> Option<&Operation> {
        self.upgrade().into_iter().chain(&self.operations).find(|operation| operation.is_active())
    }

    pub(super) fn parse_group_links<'a>(
        &self,
        links: impl IntoIterator<Item = &'a Vec<String>>,
    ) -> Vec<GroupId> {
        let mut ids: Vec<_> = links.into_iter().flatten().filter_map(|link| GroupId::parse(link)).collect();
        for id in &mut ids {
            id.project.clone_from(&self.id.project);
        }
        ids.sort_by_key(ToString::to_string);
        ids.dedup();
        ids
    }

    /// The pool's instance groups, including both sides of a blue-green upgrade.
    pub fn group_ids(&self) -> Vec<GroupId> {
        let blue_green = self
            .pool
            .blue_green()
            .into_iter()
            .flat_map(|info| [&info.blue_instance_group_urls, &info.green_instance_group_urls]);
        self.parse_group_links(blue_green.chain([&self.pool.instance_group_urls]).flatten())
    }

    /// A running operation that prevents GKE from upgrading this pool.
    pub fn blocker(&self) -> Option<&Operation> {
        self.operations.iter().find(|it| it.is_active() && !it.upgrades(&self.id) && !it.may_be_concurrent())
    }

    /// The pool's errors: each condition with its code, or else the status message.
    pub fn errors(&self) -> Vec<Text> {
        let conditions = self.pool.conditions.iter().flatten();
        let message: Vec<Text> = conditions
            .map(|it| format!("{} {}", it.code, it.message.as_deref().unwrap_or_default()).trim().into())
            .collect();
        if message.is_empty() { self.pool.status_message.iter().map(Text::from).collect() } else { message }
    }

    pub fn status_message(&self) -> Option<Text> {
        self.errors().into_iter().next()
    }

    pub fn has_only_errors_matching(&self, words: &[&str]) -> bool {
        let errors = self.errors();
        !errors.is_empty() && errors.iter().all(|text| words.iter().any(|word| text.contains(word)))
    }

    /// Whether the pool's status shows a current problem. GKE keeps a stockout or quota error even after the
    /// pool has all of its nodes.
    pub fn is_impaired(&self, group: &Group) -> bool {
        let is_shortage = self.has_only_errors_matching(&[STOCKOUT.as_slice(), &QUOTA].concat());
        match self.pool.status {
            Some(PoolStatus::Error) => true,
            Some(PoolStatus::RunningWithError) => !(is_shortage && all_nodes_run(group)),
            _ => false,
        }
    }
}

pub fn all_nodes_run(group: &Group) -> bool {
    let running =
        count(group.members().iter().filter(|node| matches!(node.health, Health::Healthy | Health::Unknown)));
    group.desired.is_some_and(|desired| running >= desired)
}
