//! A GKE node pool, which upgrades by replacing the VMs of its instance group one at a time.

use std::sync::Arc;

use super::group::{Disruption, Group, Target, Version};
use super::scenario::{PoolError, UpgradeSpec};
use super::updater::ReplaceOrder;
use crate::clock::{Moment, Span};

/// A surge upgrade waits this long for a node to drain, and then removes its pods.
const DRAIN_TIMEOUT: Span = Span::seconds(3600);

pub struct Pool {
    pub name: String,
    pub cluster: String,
    pub labels: serde_json::Value,
    pub zone: String,
    /// The key of its instance group.
    pub group: String,
    pub release: Release,
    /// The version that a rollback returns to. It is cleared when an upgrade completes.
    pub previous: Option<Release>,
    pub node_time: Span,
    pub blue_green: bool,
    pub batch_soak: Span,
    pub wait_for_drain: Option<Span>,
    pub drain_time: Span,
    pub auto_upgrade: bool,
    pub repair: Option<Repair>,
    pub error: Option<PoolError>,
    /// The upgrades and rollbacks so far, oldest first.
    pub upgrades: Vec<Upgrade>,
    /// Every version that the pool has had.
    pub releases: Vec<Release>,
    /// The address of its cluster's API server.
    pub endpoint: String,
    /// The names of the nodes that cannot be drained.
    pub held: Vec<String>,
}

/// A node auto-repair that began at the start of the scenario.
#[derive(Clone, Copy)]
pub struct Repair {
    pub ends: Moment,
    pub blocks: bool,
}

/// A Kubernetes version, and the instance template that GKE made for it.
#[derive(Clone)]
pub struct Release {
    pub name: String,
    pub version: Arc<Version>,
}

pub struct Upgrade {
    pub began: Moment,
    pub total: usize,
    pub done: usize,
    /// When the current node will be finished. It is `None` while that node's drain is blocked.
    pub next: Option<Moment>,
    /// Since when a pod has kept the current node from draining.
    pub held_since: Option<Moment>,
    pub direction: Direction,
    pub status: UpgradeStatus,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Back { respects_budgets: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpgradeStatus {
    Running,
    /// A blue-green upgrade can no longer be cancelled in this phase.
    DeletingBluePool,
    /// The upgrade was cancelled, and is finishing its current node.
    Aborting,
    Ended(Moment, UpgradeResult),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpgradeResult {
    Completed,
    Aborted,
    NodesNotJoining,
    Stockout,
}

impl Upgrade {
    pub fn is_active(&self) -> bool {
        !matches!(self.status, UpgradeStatus::Ended(..))
    }

    /// Puts a scenario's upgrade in the state that its `upgrade` key asks for.
    pub fn set_state(&mut self, spec: UpgradeSpec, now: Moment) {
        self.status = match spec {
            UpgradeSpec::Runs => return,
            UpgradeSpec::DeletingBluePool => return self.status = UpgradeStatus::DeletingBluePool,
            UpgradeSpec::DrainBlocked => UpgradeStatus::Running,
            UpgradeSpec::NodesNotJoining => UpgradeStatus::Ended(now, UpgradeResult::NodesNotJoining),
            UpgradeSpec::Stockout => UpgradeStatus::Ended(now, UpgradeResult::Stockout),
            UpgradeSpec::Cancelled => UpgradeStatus::Ended(now, UpgradeResult::Aborted),
        };
        self.next = None;
    }
}

impl Pool {
    pub fn active(&self) -> Option<&Upgrade> {
        self.upgrades.last().filter(|upgrade| upgrade.is_active())
    }

    pub fn begin(&mut self, release: Release, direction: Direction, group: &mut Group, now: Moment) {
        group.advance(now);
        group.targets = vec![Target { version: release.version.clone(), size: None }];
        group.revision += 1;
        group.changed(now);
        self.releases.push(release.clone());
        let left = std::mem::replace(&mut self.release, release);
        if direction == Direction::Forward && left.name != self.release.name {
            self.previous = Some(left);
        }
        let done = group.size - group.outdated().len();
        let wait = match self.wait_for_drain {
            Some(wait) if done == 0 => wait,
            _ if done > 0 && direction == Direction::Forward => self.batch_soak,
            _ => Span::default(),
        };
        let next = Some(now + wait + self.node_time);
        self.upgrades.push(Upgrade {
            began: now,
            total: group.size,
            done,
            next,
            held_since: None,
            direction,
            status: UpgradeStatus::Running,
        });
    }

    pub fn hold(&mut self, held: Vec<String>, now: Moment) {
        if held != self.held
            && let Some(upgrade) = self.upgrades.last_mut()
            && upgrade.held_since.is_some()
            && upgrade.status == UpgradeStatus::Running
        {
            upgrade.next = Some(now);
        }
        self.held = held;
    }

    pub fn advance(&mut self, group: &mut Group, now: Moment) {
        let Some(upgrade) = self.upgrades.last_mut() else { return };
        while let Some(due) = upgrade.next.take_if(|due| *due <= now) {
            group.advance(due);
            let is_held = |(index, _): &(usize, Arc<Version>)| {
                upgrade.direction != Direction::Back { respects_budgets: false }
                    && group
                        .slots
                        .get(*index)
                        .is_some_and(|slot| self.held.contains(&group.vm_name(&slot.vm)))
            };
            let held = group.outdated().into_iter().find(is_held);
            let held_since = upgrade.held_since.take().unwrap_or(due);
            if upgrade.status == UpgradeStatus::Aborting {
                upgrade.status = UpgradeStatus::Ended(due, UpgradeResult::Aborted);
            } else if held.is_some() && due < held_since + DRAIN_TIMEOUT {
                (upgrade.held_since, upgrade.next) = (Some(held_since), Some(held_since + DRAIN_TIMEOUT));
            } else if let Some((index, version)) = held.or_else(|| group.outdated().into_iter().next()) {
                group.update(index, version, Disruption::Replace, ReplaceOrder::CreateFirst, due);
                group.changed(due);
                upgrade.done += 1;
                let soak =
                    if upgrade.direction == Direction::Forward { self.batch_soak } else { Span::default() };
                upgrade.next = Some(due + soak + self.node_time);
            } else {
                upgrade.status = UpgradeStatus::Ended(due, UpgradeResult::Completed);
                self.previous = None;
            }
        }
    }
}
