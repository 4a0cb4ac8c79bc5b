//! A snapshot as rows: one for each node group, and one that sums up the cluster.

use jiff::{SignedDuration, Timestamp};

use super::findings;
use super::image::{Image, label};
use super::rolls::{Fate, Roll, SIGNATURE, Scope, Status};
use super::snapshot::{Node, Pool, Snapshot, failure_line};
use super::timeline::Timeline;
use super::wire::{LogLine, Registration};
use crate::fleet::{
    Depth, Event, Group, Health, HealthSignal, History, Member, Rollout, RolloutState, Severity, Shown,
    Standing, Target, Text, judge,
};

/// A node that has not registered by then is not going to.
const WARM_UP: SignedDuration = SignedDuration::from_mins(15);
const EVENTS_KEPT: usize = 12;

/// A pool, with what is known of it besides its configuration.
pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub pool: &'a Pool,
    pub timeline: Timeline,
    /// The last roll that took it.
    pub roll: Option<&'a Roll>,
}

impl Snapshot {
    pub fn view<'a>(&'a self, pool: &'a Pool, history: &dyn History) -> View<'a> {
        let timeline = Timeline::of(&self.cluster.outline(pool), history.recall(&pool.id), self.taken_at);
        View { snapshot: self, pool, timeline, roll: self.last_roll_of(&pool.id) }
    }

    /// The node groups, then the cluster.
    pub fn groups(&self, history: &dyn History) -> Vec<Group> {
        let mut groups: Vec<_> = self.pools.iter().map(|pool| self.view(pool, history).group()).collect();
        let template = self.view(&self.cluster.template, history);
        groups.push(self.sum_up(&template, &groups, history));
        groups
    }

    /// The cluster has every node, and is in trouble for as long as any part of it is.
    fn sum_up(&self, template: &View, groups: &[Group], history: &dyn History) -> Group {
        let mut cluster = template.group();
        let dismissed = history.recall(&cluster.id).dismissed;
        let has_setback = |group: &&Group| {
            let is_candidate = |rollout: &Rollout| {
                matches!(rollout.state, RolloutState::Failed | RolloutState::Stopped)
                    && !dismissed.contains(&rollout.id)
            };
            group.rollout.as_deref().is_some_and(is_candidate) && {
                let judgement = judge(group, &history.recall(&group.id), self.timing, self.taken_at);
                judgement.setback.is_some() && !judgement.mended
            }
        };
        let troubled =
            groups.iter().chain([&cluster]).filter(has_setback).filter_map(|group| group.rollout.as_deref());
        let setback =
            troubled.max_by_key(|rollout| (rollout.state == RolloutState::Failed, rollout.started_at));
        let all_nodes = || self.all_pools().flat_map(|pool| self.nodes_of(&pool.id));
        let latest = self
            .rolls
            .latest()
            .filter(|roll| roll.is_active() || setback.is_none())
            .map(|roll| self.rollout(roll, all_nodes()));
        let is_over =
            |rollout: &Rollout| matches!(rollout.state, RolloutState::Failed | RolloutState::Stopped);
        cluster.rollout =
            latest.filter(|rollout| !is_over(rollout)).or_else(|| setback.cloned()).map(Box::new);
        cluster.blocked_by = None;

        let own = cluster.members.take().unwrap_or_default();
        set_members(&mut cluster, groups.iter().flat_map(Group::members).cloned().chain(own).collect());
        for finding in groups.iter().flat_map(|group| &group.findings).filter(|f| f.shown != Shown::Always) {
            if !cluster.findings.contains(finding) {
                cluster.findings.push(finding.clone());
            }
        }
        cluster.events = self.events(|_| true);
        cluster.facts.push(("node groups", Text::of(groups.len())));
        cluster
    }

    /// How `roll` stands for the given nodes, which still exist. `COMPLETED` does not mean all replaced.
    fn rollout<'a>(&self, roll: &Roll, nodes: impl Iterator<Item = &'a Node>) -> Rollout {
        let (mut left, mut newest_node) = (Vec::new(), None);
        for node in nodes {
            left.extend(roll.nodes.get(&node.id).copied().filter(|fate| fate.is_unreplaced()));
            newest_node = newest_node.max(node.facts.created_at);
        }
        let state = match roll.status {
            Status::Running => RolloutState::Running,
            Status::Unrecognised => RolloutState::Unrecognised,
            Status::Stopped => RolloutState::Stopped,
            Status::Failed => RolloutState::Failed,
            _ if left.contains(&Fate::CouldNot) => RolloutState::Failed,
            _ if !left.is_empty() => RolloutState::Stopped,
            Status::Partial if !roll.nodes.values().any(|fate| fate.is_unreplaced()) => RolloutState::Stopped,
            Status::Completed | Status::Partial => RolloutState::Completed,
        };
        let is_ours = roll.comment.as_ref().is_some_and(|comment| comment.starts_with(SIGNATURE));
        Rollout {
            started_at: roll.created_at,
            started_by: is_ours.then(|| SIGNATURE.into()),
            // Whether `updatedAt` moves with each batch is not documented. A new node shows progress as well.
            moved_at: roll
                .updated_at
                .map(|at| newest_node.filter(|_| roll.is_active()).map_or(at, |node| node.max(at))),
            advance: roll.advance(),
            progress: roll.progress(),
            batch: roll.batch,
            allowance: self.cluster.allowance,
            message: Some(failure_line(&self.log, roll).cloned().unwrap_or_else(|| roll.describe().into())),
            ..Rollout::new(&roll.id, state)
        }
    }

    /// The log's warnings and errors, and its lines about the rolls that `concerns` picks.
    fn events(&self, concerns: impl Fn(&Roll) -> bool) -> Vec<Event> {
        let event = |line: &LogLine| {
            let text = line.message.clone()?;
            let is_trouble = matches!(line.severity.as_deref(), Some("WARN" | "ERROR"));
            let roll = self.rolls.newest_first().find(|roll| text.contains(roll.id.as_str()));
            let severity = if is_trouble { Severity::Trouble } else { Severity::Info };
            roll.map_or(is_trouble, &concerns).then_some(Event { at: line.created_at?, severity, text })
        };
        let mut events: Vec<_> = self.log.iter().rev().filter_map(event).take(EVENTS_KEPT).collect();
        events.reverse();
        events
    }
}

impl<'a> View<'a> {
    pub fn nodes(&self) -> &'a [Node] {
        self.snapshot.nodes_of(&self.pool.id)
    }

    pub fn fate(&self, node: &Node) -> Option<Fate> {
        self.roll?.nodes.get(&node.id).copied()
    }

    /// Whether a roll that began at `edit` or later took this pool.
    pub fn was_rolled_since(&self, edit: Timestamp) -> bool {
        self.roll.is_some_and(|roll| roll.started_at().is_none_or(|started_at| started_at >= edit))
    }

    /// Older than a known change of image, and not dealt with by a roll since.
    pub fn is_outdated(&self, node: &Node) -> bool {
        let dealt_with = |roll: &Roll| {
            roll.started_at() >= self.timeline.changed_at()
                && roll.covers(&self.pool.id)
                && match roll.nodes.get(&node.id) {
                    Some(Fate::Replaced) => true,
                    Some(Fate::Unstated) => roll.status == Status::Completed,
                    None => roll.status == Status::Completed && roll.scope != Scope::Nodes,
                    Some(_) => false,
                }
        };
        node.facts.created_at.is_some_and(|created_at| self.timeline.is_outdated(created_at))
            && !self.snapshot.rolls.newest_first().any(dealt_with)
    }

    pub fn health(&self, node: &Node) -> Health {
        let is_young =
            node.facts.created_at.is_none_or(|at| self.snapshot.taken_at.duration_since(at) < WARM_UP);
        let not_ready = if is_young { Health::WarmingUp } else { Health::Unhealthy };
        match (node.facts.registration_status, node.facts.node_status.as_deref()) {
            _ if self.fate(node) == Some(Fate::Replaced) => Health::Leaving,
            (Some(Registration::Failed), _) => Health::Unhealthy,
            (Some(Registration::Registering), _) | (_, Some("FALSE")) => not_ready,
            (None, _) | (_, Some("UNKNOWN")) => Health::Unknown,
            (Some(Registration::Registered), _) => Health::Healthy,
        }
    }

    fn member(&self, node: &Node) -> Member {
        let (fate, health) = (self.fate(node), self.health(node));
        let is_running = self.roll.is_some_and(Roll::is_active);
        let is_due = is_running && fate.is_some_and(Fate::is_unreplaced);
        let action = match (fate, health) {
            (Some(Fate::InFlight), _) if is_running => Some("being replaced"),
            (_, Health::Leaving) if is_running => Some("draining"),
            (_, Health::WarmingUp) => Some("registering"),
            _ => None,
        };
        let error = match (health, node.facts.registration_status) {
            (Health::Unhealthy, Some(Registration::Registered)) => Some("not ready"),
            (Health::Unhealthy, _) => Some("did not register with the cluster"),
            _ => fate.filter(|fate| fate.is_refusal()).map(Fate::describe),
        };
        Member {
            zone: node.facts.availability_zone.as_deref().map(Text::shared),
            // Never `OnTarget`: that a node is new is only a hint of what it runs.
            standing: if is_due || self.is_outdated(node) { Standing::Outdated } else { Standing::Unknown },
            health,
            action: action.map(Text::from),
            error: error.map(Text::from),
            created_at: node.facts.created_at,
            ..Member::new(&node.id, &node.id)
        }
    }

    pub fn group(&self) -> Group {
        let Self { snapshot, pool, .. } = *self;
        let mut group = snapshot.cluster.outline(pool);
        let active = snapshot.rolls.active().filter(|roll| !roll.covers(&pool.id));
        group.blocked_by =
            active.map(|roll| format!("roll {} of {}", roll.id, snapshot.reach_of(roll)).into());
        group.rollout = self.roll.map(|roll| Box::new(snapshot.rollout(roll, self.nodes().iter())));
        group.health_signal = HealthSignal::Present;
        set_members(&mut group, self.nodes().iter().map(|node| self.member(node)).collect());
        if pool.image.is_none() {
            return Group { depth: Depth::Named, ..group };
        }
        let previous =
            self.timeline.previous().filter(|_| self.nodes().iter().any(|node| self.is_outdated(node)));
        group.previous =
            previous.map(|target| Target { label: label(&target.reference).into(), ..target.clone() });
        group.findings = findings::of(self, &group);
        group.events = snapshot.events(|roll| roll.covers(&pool.id));
        group.facts = self.facts();
        group
    }

    fn facts(&self) -> Vec<(&'static str, Text)> {
        let cluster = &self.snapshot.cluster;
        let inherits = self.pool.image == Some(Image::Inherited) && !cluster.is_template(self.pool);
        let facts = [
            ("platform", Some(Text::of(cluster.place.flavour))),
            ("image", inherits.then(|| "inherited from the cluster".into())),
            ("roll comment", self.roll.and_then(|roll| roll.comment.clone())),
            ("controller", self.snapshot.heartbeat.as_ref().and_then(|heartbeat| heartbeat.status.clone())),
        ];
        let schedules = cluster.schedules.iter().map(|task| {
            ("scheduled", Some(Text::list(task.task_type.iter().chain(&task.cron_expression), 2)))
        });
        facts.into_iter().chain(schedules).filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// How many nodes are on target is never known, unless there are none.
fn set_members(group: &mut Group, members: Vec<Member>) {
    let is_empty = members.is_empty();
    group.set_members(members);
    group.counts.on_target = is_empty.then_some(0);
}
