//! Keeps what a read of Nodes held against a group's members, for as long as later reads fail.

use std::collections::HashMap;
use std::sync::Arc;

use super::members::{NodeFault, is_running, mark_outdated, recount};
use crate::fleet::{Group, Health, Member, Node, UpdateStatus};
use crate::text::Text;

/// The members whose Node was absent, not Ready or of another version.
pub struct KnownFaults {
    context: Text,
    members: HashMap<Text, Seen>,
}

/// A member as its Node last showed it.
struct Seen {
    node: Option<Arc<Node>>,
    error: Option<Text>,
    is_warming_up: bool,
    faults: Vec<NodeFault>,
}

impl KnownFaults {
    /// `faults` are what [`apply_nodes`](super::apply_nodes) found in `group`. Returns `None` if all was well.
    pub fn of(group: &Group, faults: &[(Text, NodeFault)], context: &Text) -> Option<Self> {
        let mut by_member: HashMap<&Text, Vec<NodeFault>> = HashMap::new();
        for (id, fault) in faults {
            by_member.entry(id).or_default().push(*fault);
        }
        let seen = |member: &Member| {
            let faults = by_member.get(&member.id).cloned().unwrap_or_default();
            let is_warming_up =
                member.health == Health::WarmingUp && member.node.as_ref().is_none_or(|node| !node.ready);
            (is_warming_up || !faults.is_empty()).then(|| {
                let (node, error) = (member.node.clone(), member.error.clone());
                (member.id.clone(), Seen { node, error, is_warming_up, faults })
            })
        };
        let members: HashMap<_, _> = group.members().iter().filter_map(seen).collect();
        (!members.is_empty()).then(|| Self { context: context.clone(), members })
    }

    /// The context through which the Nodes were read.
    pub fn context(&self) -> &Text {
        &self.context
    }

    /// Keeps the members that had yet to become a Ready Node from counting as healthy.
    pub fn keep_warming_up(&self, group: &mut Group) {
        for member in group.members.loaded_mut().into_iter().flatten() {
            if matches!(member.health, Health::Healthy | Health::Unknown)
                && self.members.get(&member.id).is_some_and(|seen| seen.is_warming_up)
            {
                member.health = Health::WarmingUp;
            }
        }
        recount(group);
    }

    /// Applies the faults to the members that still run, and returns them as `apply_nodes` does.
    pub fn apply(&self, group: &mut Group) -> Vec<(Text, NodeFault)> {
        let is_rolling = group.running().is_some();
        let mut applied = Vec::new();
        for member in group.members.loaded_mut().into_iter().flatten().filter(|member| is_running(member)) {
            let Some(seen) = self.members.get(&member.id) else { continue };
            for &fault in &seen.faults {
                member.node.clone_from(&seen.node);
                match fault {
                    NodeFault::OtherVersion if is_rolling => continue,
                    NodeFault::OtherVersion => {
                        mark_outdated(member, &mut group.counts);
                        group.update_status = UpdateStatus::Outdated;
                    }
                    NodeFault::NotJoined | NodeFault::NotReady => {
                        member.health = Health::Unhealthy;
                        member.error = member.error.take().or_else(|| seen.error.clone());
                    }
                }
                applied.push((member.id.clone(), fault));
            }
        }
        recount(group);
        applied
    }
}
