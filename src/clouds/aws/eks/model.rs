//! Interprets a node group, its updates and its Auto Scaling groups without making any calls.

use std::time::Duration;

use jiff::Timestamp;

use super::CAPABILITIES;
use super::wire::{NodeGroup, NodeGroupRef, NodeVersions, Update};
use crate::clouds::aws::asg::{AsgState, overall_status};
use crate::clouds::aws::ids::{self, NodeGroupId};
use crate::fleet::{
    Activity, CloudName, ClusterLink, EventLevel, Group, GroupEvent, GroupKind, Health, HealthSignal, Member,
    Owner, ReadDepth, Rollout, RolloutState, UpdateStatus, count, elapsed,
};
use crate::text::Text;

/// EKS gives a node this long to drain, and a new node this long to join.
const NODE_TIMEOUT: Duration = Duration::from_secs(900);
/// A failed update counts as evidence about the nodes for this long, even if all nodes look the same.
const RECENT_FAILURE_WINDOW: Duration = Duration::from_secs(86_400);

/// A node group with its updates and its Auto Scaling groups.
pub struct NodeGroupState {
    pub id: NodeGroupId,
    pub node_group: NodeGroup,
    /// The updates, newest first.
    pub updates: Vec<Update>,
    /// This is `None` if permission to read the Auto Scaling groups was denied.
    pub asgs: Option<Vec<AsgState>>,
}

/// Builds a node group from the listing alone. `asgs` are the Auto Scaling groups beneath it.
pub fn listed_group(NodeGroupRef { id, tags, .. }: &NodeGroupRef, asgs: &[Group]) -> Group {
    let is_idle = !asgs.is_empty() && asgs.iter().all(|asg| asg.depth == ReadDepth::Named);
    let depth = if is_idle { ReadDepth::Named } else { ReadDepth::LikelyActive };
    Group { covers: asgs.iter().map(Group::resource).collect(), depth, tags: tags.clone(), ..base_group(id) }
}

fn base_group(id: &NodeGroupId) -> Group {
    let mut group =
        Group::new(id.resource(), CloudName::Aws, GroupKind::NodePool, &CAPABILITIES, id.arn.region.as_str());
    group.parent = Some(Box::new(ids::cluster(&id.arn, &id.cluster)));
    group.owner = Some(Owner::Eks);
    // EKS waits for each node to be Ready.
    group.health_signal = HealthSignal::Present;
    group
}

impl NodeGroupState {
    /// Returns the last update that replaces nodes.
    pub fn latest_update(&self) -> Option<&Update> {
        self.updates.iter().find(|update| update.replaces_nodes())
    }

    pub fn running_update(&self) -> Option<&Update> {
        self.latest_update().filter(|update| !update.has_ended())
    }

    pub fn asgs(&self) -> &[AsgState] {
        self.asgs.as_deref().unwrap_or_default()
    }

    /// Returns the nodes, each compared with its own Auto Scaling group.
    pub fn nodes(&self) -> Vec<Member> {
        self.asgs().iter().flat_map(|asg| asg.members(asg.effective_launch())).collect()
    }

    /// Counts the outdated nodes. Terminating nodes are left out, because they have been drained already.
    pub fn outdated_count(&self) -> u32 {
        count(
            self.nodes()
                .iter()
                .filter(|it| it.update_status == UpdateStatus::Outdated && it.health != Health::Leaving),
        )
    }

    pub fn recent_failure(&self) -> Option<&Update> {
        let failed = self.latest_update().filter(|update| update.state() == RolloutState::Failed)?;
        (elapsed(failed.created_at()?, Timestamp::now()) < RECENT_FAILURE_WINDOW).then_some(failed)
    }

    /// After a failure, EKS may or may not revert the Auto Scaling group, and its template versions do not show
    /// which. If every node is newer than the update, they may all run the failed versions.
    pub fn may_run_failed_versions(&self) -> bool {
        let Some(started_at) = self.recent_failure().and_then(Update::created_at) else { return false };
        self.asgs().iter().any(|state| {
            !state.asg.instances.is_empty() && !state.has_current_instance_from_before(started_at)
        })
    }

    /// Returns the desired number of nodes. An autoscaler sets it on the Auto Scaling group, and EKS's own figure
    /// follows later. During an update EKS's figure is used, because the Auto Scaling group includes surge nodes.
    pub fn size(&self) -> Option<u32> {
        let own = self.node_group.scaling_config.desired_size;
        match &self.asgs {
            Some(asgs) if self.running_update().is_none() => {
                asgs.iter().map(|state| state.asg.desired_instances()).sum::<Option<u32>>().or(own)
            }
            _ => own,
        }
    }

    /// Returns the activity, and anything other than a version update that blocks a new update.
    fn activity(&self) -> (Activity, Option<&'static str>) {
        let asg_activity = [Activity::Unknown, Activity::Deleting, Activity::Busy]
            .into_iter()
            .find(|activity| self.asgs().iter().any(|asg| asg.activity() == *activity));
        match self.node_group.status.as_deref() {
            _ if self.running_update().is_some() => (Activity::Busy, None),
            Some("ACTIVE" | "DEGRADED" | "CREATE_FAILED" | "DELETE_FAILED") => {
                (asg_activity.unwrap_or(Activity::Idle), None)
            }
            Some("UPDATING") => (Activity::Busy, Some("a configuration update")),
            Some("CREATING") => (Activity::Busy, Some("its creation")),
            Some("DELETING") => (Activity::Deleting, Some("its deletion")),
            _ => (Activity::Unknown, Some("a status that rolltop does not know")),
        }
    }

    /// Returns the versions that new nodes get. An update that failed to drain a node leaves its own versions in
    /// effect.
    pub fn effective_versions(&self) -> NodeVersions {
        let own = self.node_group.versions();
        let is_in_effect = |update: &&Update| {
            !update.has_ended()
                || update.has_error("PodEvictionFailure")
                    && (self.asgs.is_none() || self.outdated_count() > 0)
        };
        self.latest_update().filter(is_in_effect).map_or(own.clone(), |update| update.versions(&own))
    }

    /// Builds the group without its findings, which are computed from the result.
    pub fn to_group(&self) -> Group {
        let (node_group, mut group) = (&self.node_group, base_group(&self.id));
        let effective = self.effective_versions();
        group.target = effective.target();
        group.tags = node_group.labels.overridden_by(&node_group.tags);
        group.desired = self.size();
        group.covers = self.asgs().iter().map(|asg| asg.id.resource()).collect();
        group.fallback = self.fallback().as_ref().and_then(NodeVersions::target).map(Box::new);
        group.previous = group
            .fallback
            .as_deref()
            .cloned()
            .filter(|it| group.target.as_ref().is_some_and(|target| !target.is_same(it)))
            .map(Box::new);
        match self.asgs {
            Some(_) => {
                let label = |node: &Member| {
                    if node.update_status == UpdateStatus::OnTarget {
                        group.target.as_ref()
                    } else {
                        group.previous.as_deref()
                    }
                };
                let labelled =
                    |node: Member| Member { version: label(&node).map(|it| it.label.clone()), ..node };
                let nodes = self.nodes().into_iter().map(labelled).collect();
                group.set_members(nodes);
                group.update_status = overall_status(group.members());
            }
            None => group.depth = ReadDepth::Summary,
        }
        if group.update_status == UpdateStatus::OnTarget && self.may_run_failed_versions() {
            (group.update_status, group.oldest_member) = (UpdateStatus::Unknown, None);
        }
        group.impaired = !node_group.health.issues.is_empty()
            || matches!(node_group.status.as_deref(), Some("DEGRADED" | "CREATE_FAILED" | "DELETE_FAILED"))
            || self.asgs().iter().any(AsgState::is_impaired);
        group.rollout = self.latest_update().map(|update| Box::new(self.rollout(update)));
        let (activity, blocked_by) = self.activity();
        (group.activity, group.blocked_by) = (activity, blocked_by.map(Into::into));
        let link = ClusterLink::of_pool(&self.id.cluster, "eks.amazonaws.com/nodegroup", &self.id.name);
        group.set_cluster(ClusterLink { kubelet: effective.kubernetes.as_ref().map(Text::from), ..link });
        group.facts = self.facts(effective);
        group.events = self
            .updates
            .iter()
            .filter_map(event)
            .chain(self.asgs().iter().flat_map(AsgState::activity_events))
            .collect();
        group.events.sort_by_key(|event| event.at);
        group
    }

    /// Returns the versions from before the last update, if that update has not succeeded.
    fn fallback(&self) -> Option<NodeVersions> {
        let unfinished = self.latest_update().filter(|update| update.state() != RolloutState::Completed)?;
        let own = self.node_group.versions();
        // AWS does not document whether the node group's versions change when an update starts or when it succeeds.
        let last_success =
            self.updates.iter().find(|it| it.replaces_nodes() && it.state() == RolloutState::Completed);
        let mut candidates = std::iter::once(own.clone()).chain(last_success.map(|it| it.versions(&own)));
        candidates.find(|versions| *versions != unfinished.versions(&own))
    }

    fn facts(&self, effective: NodeVersions) -> Vec<(&'static str, Text)> {
        let (node_group, scaling) = (&self.node_group, &self.node_group.scaling_config);
        let order = if node_group.update_config.terminates_first() { "terminating" } else { "launching" };
        let batch = node_group.update_config.batch(self.size().unwrap_or(1));
        let facts = [
            ("status", node_group.status.clone()),
            ("kubernetes", effective.kubernetes),
            ("release", effective.release),
            (
                "size range",
                scaling.min_size.zip(scaling.max_size).map(|(min, max)| format!("{min} to {max}")),
            ),
            ("capacity type", node_group.capacity_type.clone().filter(|kind| kind != "ON_DEMAND")),
            ("updates", Some(format!("{batch} at a time, {order} first"))),
            ("node repair", (node_group.node_repair_config.enabled == Some(true)).then(|| "on".to_owned())),
            ("suspended", self.asgs().iter().find_map(AsgState::describe_suspended)),
            ("warm pool", self.asgs().iter().find_map(AsgState::describe_warm_pool)),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect()
    }

    /// An update reports no percentage, so progress is measured by the outdated nodes that remain.
    pub fn rollout(&self, update: &Update) -> Rollout {
        let last_activity = self.asgs().iter().filter_map(AsgState::last_activity).max();
        // No node looks outdated until EKS has repointed the Auto Scaling group.
        let remaining = Some(self.outdated_count())
            .filter(|remaining| *remaining > 0 || last_activity > update.created_at());
        let size = self.node_group.scaling_config.desired_size.unwrap_or(0).max(1);
        let knows_activities = self.asgs.is_some() && self.asgs().iter().all(AsgState::has_activities);
        let instance_wait =
            Duration::from_secs(self.asgs().iter().map(AsgState::instance_wait).max().unwrap_or(0).into());
        Rollout {
            to: update.versions(&self.node_group.versions()).target(),
            started_at: update.created_at(),
            progressed_at: if knows_activities { last_activity.max(update.created_at()) } else { None },
            progress_counter: remaining.map_or(0, |remaining| u32::MAX - remaining),
            progress: self
                .asgs
                .as_ref()
                .map(|_| remaining.map_or(0.0, |remaining| 1.0 - f64::from(remaining) / f64::from(size))),
            grace: if self.asgs.is_some() {
                NODE_TIMEOUT + instance_wait
            } else {
                NODE_TIMEOUT.saturating_mul(size)
            },
            message: Some(update.describe().into()),
            can_be_cancelled: false,
            ..Rollout::new(&update.id, update.state())
        }
    }
}

fn event(update: &Update) -> Option<GroupEvent> {
    let severity = if update.errors.is_empty() { EventLevel::Info } else { EventLevel::Error };
    Some(GroupEvent { at: update.created_at()?, severity, text: update.describe().into() })
}
