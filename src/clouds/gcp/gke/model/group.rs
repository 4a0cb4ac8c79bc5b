//! Converts a node pool and its instance groups to one [`Group`].

use std::collections::HashSet;

use super::operation::describe_operation;
use super::pool::{PREVIOUS, PoolRecord};
use crate::clouds::gcp::gke::CAPABILITIES;
use crate::clouds::gcp::gke::wire::{BlueGreenPhase, Operation, PoolStatus};
use crate::clouds::gcp::ids::GroupId;
use crate::fleet::{
    Activity, CloudName, ClusterLink, Counts, EventLevel, Group, GroupEvent, GroupKind, Health, HealthSignal,
    Member, Owner, ReadDepth, RolloutState, Target, UpdateStatus, count,
};
use crate::text::Text;

impl PoolRecord {
    fn activity(&self) -> Activity {
        let active = || self.operations.iter().filter(|operation| operation.is_active());
        match self.pool.status {
            _ if active().any(|it| it.operation_type.as_deref() == Some("DELETE_CLUSTER")) => {
                Activity::Deleting
            }
            Some(PoolStatus::Stopping) => Activity::Deleting,
            None | Some(PoolStatus::Unrecognised) => Activity::Unknown,
            Some(PoolStatus::Reconciling) => Activity::Busy,
            _ if active().any(|operation| operation.is_on(&self.id)) => Activity::Busy,
            Some(PoolStatus::Running | PoolStatus::RunningWithError | PoolStatus::Error) => Activity::Idle,
        }
    }

    /// The pool without its nodes or findings.
    pub fn to_summary(&self) -> Group {
        let mut group = Group::new(
            self.id.resource(),
            CloudName::Gcp,
            GroupKind::NodePool,
            &CAPABILITIES,
            &self.id.location,
        );
        group.activity = self.activity();
        group.parent = Some(Box::new(self.id.parent()));
        group.owner = Some(Owner::Gke);
        group.tags = self.cluster_labels.overridden_by(&self.pool.labels());
        group.covers = self.group_ids().iter().map(GroupId::resource).collect();
        group.target = self.pool.version.as_ref().map(|version| Target::new(version, version));
        // GKE waits for each node to be Ready.
        group.health_signal = HealthSignal::Present;
        group.rollout = self.rollout(None).map(Box::new);
        group.blocked_by = self.blocker().map(|operation| describe_operation(operation).into());
        group.facts = self.facts();
        group
    }

    fn facts(&self) -> Vec<(&'static str, Text)> {
        let (pool, management) = (&self.pool, self.pool.management.as_ref());
        let next_upgrade =
            management.and_then(|it| it.upgrade_options.as_ref()?.auto_upgrade_start_time.as_ref());
        let has_autoscaled_policy =
            pool.blue_green_settings().is_some_and(|it| it.autoscaled_rollout_policy.is_some());
        let yes = || Text::from("yes");
        let facts = [
            ("strategy", pool.upgrade_settings.as_ref().and_then(|it| it.strategy.as_ref()).map(Text::from)),
            ("blue-green", pool.phase().map(Text::of)),
            ("autoscaled blue-green", has_autoscaled_policy.then(yes)),
            ("autoscaled", pool.autoscaling.as_ref().is_some_and(|it| it.enabled == Some(true)).then(yes)),
            ("auto-repair", management.is_some_and(|it| it.auto_repair == Some(true)).then(yes)),
            ("auto-upgrade", pool.upgrades_automatically().then(yes)),
            ("next auto-upgrade", next_upgrade.map(Text::from)),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The pool's row in a listing. `parts` are its instance groups, or `None` for one that was not listed.
    pub fn summary(&self, parts: &[Option<Group>]) -> Group {
        let mut group = self.to_summary();
        let is_settled =
            group.rollout.as_ref().is_none_or(|rollout| rollout.state == RolloutState::Completed)
                && self.pool.status == Some(PoolStatus::Running)
                && group.activity == Activity::Idle;
        let size =
            |part: &Option<Group>| part.as_ref().filter(|part| part.depth == ReadDepth::Summary)?.desired;
        let total = match parts.iter().map(size).sum::<Option<u32>>() {
            Some(total) if is_settled => total,
            _ => return Group { depth: ReadDepth::LikelyActive, ..group },
        };
        group.desired = Some(total);
        group.counts =
            Counts { total: Some(total), on_target: Some(total), in_flight: Some(0), ..Counts::default() };
        Group { depth: ReadDepth::Summary, update_status: UpdateStatus::OnTarget, ..group }
    }

    /// The pool with the nodes of its instance groups `parts`, but without findings.
    pub fn to_group(&self, parts: &[Group]) -> Group {
        let mut group = self.to_summary();
        let info = self.pool.blue_green();
        let outgoing = match self.pool.phase() {
            Some(BlueGreenPhase::RollbackStarted) => {
                info.and_then(|info| info.green_instance_group_urls.as_ref())
            }
            _ => info.and_then(|info| info.blue_instance_group_urls.as_ref()),
        };
        let outgoing = self.parse_group_links(outgoing);
        let is_outgoing = |part: &Group| outgoing.iter().any(|id| id.id() == part.id);
        let nodes = parts.iter().flat_map(|part| part.members().iter().map(move |node| (part, node))).map(
            |(part, node)| {
                let update_status =
                    if is_outgoing(part) { UpdateStatus::Outdated } else { node.update_status };
                let version = if update_status == UpdateStatus::OnTarget {
                    self.pool.version.as_ref().map(Text::from)
                } else {
                    None
                };
                Member { update_status, version, provider_id: self.provider_id(node), ..node.clone() }
            },
        );
        group.set_members(nodes.collect());
        let link = ClusterLink::of_pool(&self.id.cluster, "cloud.google.com/gke-nodepool", &self.id.name);
        group.set_cluster(ClusterLink { kubelet: self.pool.version.as_ref().map(Text::from), ..link });
        let remaining_parts = || parts.iter().filter(|part| !is_outgoing(part));
        group.desired = remaining_parts().map(|part| part.desired).sum();
        group.counts.on_target = remaining_parts().map(|part| part.counts.on_target).sum();
        let is_behind =
            parts.iter().any(|part| is_outgoing(part) || part.update_status == UpdateStatus::Outdated);
        let is_unknown = parts.iter().any(|part| part.update_status == UpdateStatus::Unknown)
            || self.may_have_unreached_groups(parts.len());
        group.update_status = if is_behind {
            UpdateStatus::Outdated
        } else if is_unknown {
            UpdateStatus::Unknown
        } else {
            UpdateStatus::OnTarget
        };
        let may_overcount = group.update_status == UpdateStatus::Unknown || self.unreached_nodes(&group) > 0;
        if let Some(upgrade) = self.upgrade().filter(|it| it.is_active() || may_overcount) {
            let done = upgrade.metric("NODES_DONE").unwrap_or(0);
            group.counts.on_target = group
                .counts
                .on_target
                .map(|on_target| if is_behind && parts.len() == 1 { on_target } else { on_target.min(done) });
        }
        self.relabel_unreached_nodes(&mut group, parts);
        for activity in [Activity::Unknown, Activity::Busy] {
            if group.activity == Activity::Idle && parts.iter().any(|part| part.activity == activity) {
                group.activity = activity;
            }
        }
        group.impaired = self.is_impaired(&group) || parts.iter().any(|part| part.impaired);
        group.previous = (group.update_status != UpdateStatus::OnTarget)
            .then(|| Target::new(PREVIOUS, PREVIOUS))
            .map(Box::new);
        // The last upgrade may then have been a rollback, and repeating the command must not ask for a
        // version.
        if self.unfinished_before_last().is_some() {
            group.fallback = Some(Box::new(Target::new(PREVIOUS, PREVIOUS)));
        }
        group.events = self.upgrades().flat_map(events).collect();
        group
    }

    /// A `providerID` has the project's id, so a project that the source names by its number is left out.
    fn provider_id(&self, node: &Member) -> Option<Text> {
        let (project, vm) = (&self.id.project, format!("{}/{}", node.zone.as_ref()?, node.name));
        let is_number = project.bytes().all(|byte| byte.is_ascii_digit());
        Some(if is_number { vm } else { format!("{project}/{vm}") }.into())
    }

    /// An instance group with no outdated node is either finished or not reached, and only the number of nodes
    /// that are left tells which. Where that does not decide it, the nodes' version is unknown.
    fn relabel_unreached_nodes(&self, group: &mut Group, parts: &[Group]) {
        let is_uniform =
            |part: &&Group| part.members().iter().all(|node| node.update_status != UpdateStatus::Outdated);
        let uniform: Vec<_> = parts.iter().filter(is_uniform).map(Group::members).collect();
        let started = |nodes: &&[Member]| count(nodes.iter().filter(|node| node.health != Health::WarmingUp));
        let smallest = uniform.iter().filter(|nodes| !nodes.is_empty()).map(started).min().unwrap_or(0);
        let ids: HashSet<_> = uniform.iter().copied().flatten().map(|node| &node.id).collect();
        let update_status = match self.unreached_nodes(group) {
            // The operation's count can lag behind the nodes, but not by a whole zone.
            unreached if unreached < smallest.max(1) => return,
            unreached if unreached >= count(ids.iter()) => UpdateStatus::Outdated,
            _ => UpdateStatus::Unknown,
        };
        for node in group.members.loaded_mut().into_iter().flatten().filter(|node| ids.contains(&node.id)) {
            (node.update_status, node.version) = (update_status, None);
        }
    }

    /// How many nodes look up to date only because an unfinished surge upgrade has not reached their zone.
    pub fn unreached_nodes(&self, group: &Group) -> u32 {
        if self.pool.blue_green().is_some() || self.group_ids().len() < 2 {
            return 0;
        }
        let unfinished = self.upgrade().filter(|upgrade| upgrade.state() != RolloutState::Completed);
        let left = unfinished.and_then(Operation::nodes_left).unwrap_or(0);
        // GKE also counts a node as left while its replacement is starting.
        let is_visibly_left =
            |node: &&Member| node.update_status == UpdateStatus::Outdated || node.health == Health::WarmingUp;
        left.saturating_sub(count(group.members().iter().filter(is_visibly_left)))
    }

    /// GKE upgrades one zone after another. The nodes of an instance group that it has not reached still
    /// match their template, so only the operation shows that they are outdated.
    fn may_have_unreached_groups(&self, groups: usize) -> bool {
        let unfinished =
            self.upgrade().filter(|it| it.state() != RolloutState::Completed && it.nodes_left() > Some(0));
        unfinished.is_some_and(|upgrade| groups > 1 || upgrade.metric("NODES_DONE") == Some(0))
    }
}

fn events(upgrade: &Operation) -> impl Iterator<Item = GroupEvent> {
    let began = upgrade.start_time.map(|at| GroupEvent {
        at,
        severity: EventLevel::Info,
        text: "node upgrade began".into(),
    });
    let severity =
        if upgrade.state() == RolloutState::Completed { EventLevel::Info } else { EventLevel::Error };
    let ended = upgrade.end_time.map(|at| GroupEvent {
        at,
        severity,
        text: format!("node upgrade {}", upgrade.state()).into(),
    });
    began.into_iter().chain(ended)
}
