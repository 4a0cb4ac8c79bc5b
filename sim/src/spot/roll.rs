//! Runs a roll batch by batch. Each batch launches its new nodes before it removes the old ones.

use std::collections::HashSet;

use super::cluster::{Cluster, Node, Registration};
use super::envelope::ApiError;
use super::flavour::Flavour;
use crate::clock::{Moment, Span};

/// The parameters with which a roll was started.
pub struct RollRequest {
    pub targets: Targets,
    pub batch_percent: u32,
    pub min_healthy_percent: u32,
    pub respect_pdb: bool,
    pub report_partial: bool,
    pub comment: Option<String>,
    pub batch_time: Option<Span>,
    pub hangs_after: Option<u32>,
}

impl RollRequest {
    pub fn defaults(flavour: Flavour) -> Self {
        Self {
            targets: Targets::Cluster,
            batch_percent: 20,
            min_healthy_percent: 50,
            respect_pdb: flavour == Flavour::Aks,
            report_partial: flavour == Flavour::Aks,
            comment: None,
            batch_time: None,
            hangs_after: None,
        }
    }
}

pub enum Targets {
    Cluster,
    Groups(Vec<u32>),
    Nodes(Vec<u32>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    InProgress,
    Completed,
    Partial,
    Failed,
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeRollStatus {
    Waiting,
    /// The node is in the current batch. This has the serial of its replacement, if it needs one.
    InFlight(Option<u32>),
    Replaced,
    Failed,
    BlockedByBudget,
}

pub struct Roll {
    pub id: String,
    pub request: RollRequest,
    pub status: Status,
    /// The old nodes, by serial, in the order in which they are replaced.
    pub nodes: Vec<(u32, NodeRollStatus)>,
    /// The number of batches that have begun.
    pub batch: u32,
    /// When the current batch ends.
    pub due: Option<Moment>,
    pub created: Moment,
    pub updated: Moment,
}

impl Roll {
    // Invented: how a small group is rounded.
    fn batch_size(&self) -> usize {
        (self.nodes.len() * self.request.batch_percent as usize).div_ceil(100).max(1)
    }

    pub fn batches(&self) -> u32 {
        self.nodes.len().div_ceil(self.batch_size()) as u32
    }

    pub fn percent(&self) -> usize {
        let open = self.nodes.iter().filter(|(_, node_status)| {
            matches!(node_status, NodeRollStatus::Waiting | NodeRollStatus::InFlight(_))
        });
        100 * (self.nodes.len() - open.count()) / self.nodes.len().max(1)
    }

    fn blocks_other_rolls(&self) -> bool {
        self.status == Status::InProgress || self.due.is_some()
    }

    fn current_batch(&mut self) -> &mut [(u32, NodeRollStatus)] {
        let size = self.batch_size();
        self.nodes.chunks_mut(size).nth(self.batch.saturating_sub(1) as usize).unwrap_or_default()
    }
}

impl Cluster {
    pub fn start_roll(&mut self, request: RollRequest, now: Moment) -> Result<(), ApiError> {
        if self.rolls.last().is_some_and(Roll::blocks_other_rolls) {
            let message = "Can't have 2 Rolls at the same time. Please stop the previous one.";
            return Err(ApiError::bad_request("CLUSTER_ROLL_ALREADY_IN_PROGRESS", message));
        }
        let chosen = |node: &&Node| match &request.targets {
            Targets::Cluster => true,
            Targets::Groups(groups) => node.group.is_some_and(|group| groups.contains(&group)),
            Targets::Nodes(serials) => serials.contains(&node.serial),
        };
        let nodes: Vec<_> =
            self.nodes.iter().filter(chosen).map(|node| (node.serial, NodeRollStatus::Waiting)).collect();
        if nodes.is_empty() {
            return Err(ApiError::bad_request(
                "CLUSTER_HAS_NO_ACTIVE_INSTANCES",
                "Cluster has no active instances",
            ));
        }
        let id = self.make_id("scr", 0x800 + self.rolls.len());
        let status = Status::InProgress;
        let mut roll = Roll { id, request, status, nodes, batch: 0, due: None, created: now, updated: now };
        self.add_log_line(
            now,
            "INFO",
            format!("Roll {} has started. Number of batches {}.", roll.id, roll.batches()),
        );
        self.begin_batch(&mut roll, now);
        self.rolls.push(roll);
        Ok(())
    }

    pub fn stop_roll(&mut self, now: Moment) {
        let Some(mut roll) = self.rolls.pop_if(|roll| roll.status == Status::InProgress) else { return };
        if !self.slow_stop {
            // Invented: replacements that had not taken over are scaled down at once.
            roll.due = None;
            for (_, node_status) in roll.current_batch() {
                if let NodeRollStatus::InFlight(replacement) = *node_status {
                    self.nodes.retain(|node| Some(node.serial) != replacement);
                    *node_status = NodeRollStatus::Waiting;
                }
            }
        }
        self.finish_roll(&mut roll, Status::Stopped, "stopped", now);
        self.rolls.push(roll);
    }

    /// Sets the batch time of the current roll and of later ones, and resumes a roll that hangs.
    pub fn set_batch_time(&mut self, batch_time: Span, now: Moment) {
        self.batch_time = batch_time;
        let Some(mut roll) = self.rolls.pop_if(|roll| roll.blocks_other_rolls()) else { return };
        roll.request.batch_time = None;
        roll.request.hangs_after = None;
        match roll.due {
            Some(_) => roll.due = Some(now + batch_time),
            None => self.begin_batch(&mut roll, now),
        }
        self.rolls.push(roll);
    }

    pub fn run_batches(&mut self, now: Moment) {
        while let Some(mut roll) = self.rolls.pop_if(|roll| roll.due.is_some_and(|due| due <= now)) {
            let at = roll.due.take().unwrap_or(now);
            let healthy = self.end_batch(&mut roll, at);
            if roll.status == Status::InProgress {
                self.continue_or_finish(&mut roll, healthy, at);
            }
            self.rolls.push(roll);
        }
    }

    fn begin_batch(&mut self, roll: &mut Roll, now: Moment) {
        if roll.request.hangs_after.is_some_and(|batches| roll.batch >= batches) {
            return;
        }
        roll.batch += 1;
        roll.due = Some(now + roll.request.batch_time.unwrap_or(self.batch_time));
        roll.updated = now;
        let respect_pdb = roll.request.respect_pdb;
        for (serial, node_status) in roll.current_batch() {
            *node_status = match self.nodes.iter().find(|node| node.serial == *serial).cloned() {
                Some(old)
                    if respect_pdb && (old.budgeted || self.held.contains(&self.node_name(old.serial))) =>
                {
                    NodeRollStatus::BlockedByBudget
                }
                Some(old) if !old.surplus => {
                    NodeRollStatus::InFlight(Some(self.launch_replacement(&old, now)))
                }
                _ => NodeRollStatus::InFlight(None),
            };
        }
    }

    /// If the launch is refused, no node has the returned serial, and so none registers.
    fn launch_replacement(&mut self, old: &Node, now: Moment) -> u32 {
        let serial = self.next_serial();
        if !self.try_launch(now) {
            return serial;
        }
        self.nodes.push(Node {
            serial,
            image: self.image_for(old.group),
            created: now,
            registration: Registration::Registering,
            generation: old.generation + 1,
            surplus: true,
            ..*old
        });
        serial
    }

    /// Returns the healthy share of the batch, in percent. Nodes skipped for a budget count as healthy.
    fn end_batch(&mut self, roll: &mut Roll, now: Moment) -> usize {
        roll.updated = now;
        let batch = roll.current_batch();
        let mut gone = HashSet::new();
        for (serial, node_status) in batch.iter_mut() {
            let NodeRollStatus::InFlight(replacement) = *node_status else { continue };
            *node_status = if replacement.is_none_or(|new| self.register(new)) {
                gone.insert(*serial);
                NodeRollStatus::Replaced
            } else {
                NodeRollStatus::Failed
            };
        }
        self.nodes.retain(|node| !gone.contains(&node.serial));
        self.count_serving();
        100 * batch.iter().filter(|(_, node_status)| *node_status != NodeRollStatus::Failed).count()
            / batch.len().max(1)
    }

    // Invented: a replacement that never registers stays listed, as failed, until a roll replaces it.
    fn register(&mut self, serial: u32) -> bool {
        let outcome = match self.nodes.iter().rfind(|node| node.serial == serial) {
            Some(node) if self.controller_inactive_since.is_none() => self.registration_for(&node.image),
            _ => Registration::Failed,
        };
        if let Some(node) = self.nodes.iter_mut().rfind(|node| node.serial == serial) {
            node.registration = outcome;
            node.surplus = outcome == Registration::Failed;
        }
        outcome != Registration::Failed
    }

    // Invented: the wording of the reasons. The lines around them are the vendor's.
    fn continue_or_finish(&mut self, roll: &mut Roll, healthy_percent: usize, now: Moment) {
        let any = |wanted| roll.nodes.iter().any(|(_, node_status)| *node_status == wanted);
        let (some_failed, some_skipped) = (any(NodeRollStatus::Failed), any(NodeRollStatus::BlockedByBudget));
        if self.controller_inactive_since.is_some() {
            self.fail(roll, "The Ocean Controller is not active", now);
        } else if healthy_percent < roll.request.min_healthy_percent as usize {
            self.fail(roll, "The new nodes did not become healthy within the grace period", now);
        } else if roll.batch < roll.batches() {
            self.begin_batch(roll, now);
        } else if roll.request.report_partial && (some_failed || some_skipped) {
            self.finish_roll(roll, Status::Partial, "completed successfully", now);
        } else if some_failed {
            self.fail(roll, "Some nodes could not be replaced", now);
        } else {
            self.finish_roll(roll, Status::Completed, "completed successfully", now);
        }
    }

    fn fail(&mut self, roll: &mut Roll, reason: &str, now: Moment) {
        let colon = if matches!(self.flavour, Flavour::Aks | Flavour::Gke) { "" } else { ":" };
        self.finish_roll(roll, Status::Failed, &format!("failed. Reason{colon} {reason}"), now);
    }

    fn finish_roll(&mut self, roll: &mut Roll, status: Status, outcome: &str, now: Moment) {
        roll.status = status;
        roll.updated = now;
        let severity = if status == Status::Failed { "ERROR" } else { "INFO" };
        self.add_log_line(now, severity, format!("Roll {} has {outcome}.", roll.id));
    }
}
