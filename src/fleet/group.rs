//! A group, as one read of its cloud describes it.

use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{
    Capabilities, CloudName, ClusterView, Counts, Finding, GroupKind, Member, MemberList, Resource,
    ResourceId, Rollout, RolloutState, Tags, Target, UpdateStatus,
};
use crate::text::Text;

/// A scale set, instance group, Auto Scaling group, Ocean cluster or node group, or node pool.
///
/// One is kept for every row of the fleet, so fields that are usually empty are boxed.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub id: ResourceId,
    pub name: Text,
    pub cloud: CloudName,
    pub kind: GroupKind,
    pub capabilities: &'static Capabilities,
    /// The subscription, project or account.
    pub account: Text,
    pub location: Text,
    /// The cluster that contains it.
    pub parent: Option<Box<Resource>>,
    /// The id of the group's unit: what is read, locked and rolled as one. On Ocean that is the cluster, and
    /// elsewhere the group itself.
    pub unit: ResourceId,
    /// What holds its target, if other groups can use that too, such as a Karpenter class. Groups that share it are
    /// repointed as one.
    pub shared_target: Option<Box<ResourceId>>,
    pub owner: Option<Owner>,
    pub tags: Tags,
    /// The groups beneath a node pool, such as its scale set. They have no row of their own.
    pub covers: Vec<Resource>,
    pub depth: ReadDepth,

    pub target: Option<Target>,
    /// When the configuration that contains the target was last saved, if the cloud says.
    pub saved_at: Option<Timestamp>,
    /// The target that outdated members run. A healthy member's is preferred.
    pub previous: Option<Box<Target>>,
    /// Some clouds save a new target only once its rollout has succeeded. On those, this is the saved target while
    /// the last rollout was heading for another one and has not succeeded.
    pub fallback: Option<Box<Target>>,
    /// In a group with a canary, `target` is the canary and this is what the other members run.
    pub stable_target: Option<Box<Target>>,
    pub desired: Option<u32>,
    pub activity: Activity,
    pub counts: Counts,
    /// `Outdated` if any member is.
    pub update_status: UpdateStatus,
    pub health_signal: HealthSignal,
    /// The cloud reports a fault of the whole group, whatever its members' health, such as being unable to launch new
    /// ones.
    pub impaired: bool,
    /// When the oldest member was created. It is `None` unless every member's age is known.
    pub oldest_member: Option<Timestamp>,
    pub members: MemberList,
    /// The Kubernetes cluster that its members are Nodes of, and what that cluster showed.
    pub cluster: Option<Box<ClusterView>>,

    pub rollout: Option<Box<Rollout>>,
    /// An operation elsewhere that keeps a rollout from starting here, such as another node group's roll in the same
    /// cluster.
    pub blocked_by: Option<Text>,
    /// A label that is shown beside the phase, such as `canary 10%`. No rule reads it.
    pub label: Option<Text>,
    pub findings: Vec<Finding>,
    /// Oldest first.
    pub events: Vec<GroupEvent>,
    /// Settings to show on the group's page, such as `("mode", "Rolling")`.
    pub facts: Vec<(&'static str, Text)>,
}

impl Group {
    /// Creates a group of which only the identity is known. Every other field starts as unknown, so it cannot look
    /// settled.
    pub fn new(
        resource: Resource,
        cloud: CloudName,
        kind: GroupKind,
        capabilities: &'static Capabilities,
        location: impl AsRef<str>,
    ) -> Self {
        Self {
            unit: resource.id.clone(),
            id: resource.id,
            name: resource.name,
            cloud,
            kind,
            capabilities,
            account: Text::new(&resource.account),
            location: Text::new(location.as_ref()),
            parent: None,
            shared_target: None,
            owner: None,
            tags: Tags::default(),
            covers: Vec::new(),
            depth: ReadDepth::Named,
            target: None,
            saved_at: None,
            previous: None,
            fallback: None,
            stable_target: None,
            desired: None,
            activity: Activity::Unknown,
            counts: Counts::default(),
            update_status: UpdateStatus::Unknown,
            health_signal: HealthSignal::Unknown,
            impaired: false,
            oldest_member: None,
            members: MemberList::NotRead,
            cluster: None,
            rollout: None,
            blocked_by: None,
            label: None,
            findings: Vec::new(),
            events: Vec::new(),
            facts: Vec::new(),
        }
    }

    /// Sets the members and the counts that follow from them, and marks the group as fully read.
    pub fn set_members(&mut self, members: Vec<Member>) {
        let any = |status| members.iter().any(|member| member.update_status == status);
        self.update_status = [UpdateStatus::Outdated, UpdateStatus::Unknown]
            .into_iter()
            .find(|&s| any(s))
            .unwrap_or(UpdateStatus::OnTarget);
        self.counts = Counts::of(&members);
        self.oldest_member = members.iter().map(|member| member.created_at).min().flatten();
        self.members = MemberList::Loaded(members);
        self.depth = ReadDepth::Full;
    }

    /// What operators call this group's members.
    pub fn member_noun(&self) -> &'static str {
        self.kind.member_noun()
    }

    pub fn members(&self) -> &[Member] {
        self.members.loaded().unwrap_or_default()
    }

    /// Returns the target, and the stable target too if there is a canary.
    pub fn saved_targets(&self) -> impl Iterator<Item = &Target> {
        self.target.iter().chain(self.stable_target.as_deref())
    }

    /// Groups for which this is the same are repointed by one write.
    pub fn repoint_unit(&self) -> &ResourceId {
        self.shared_target.as_deref().unwrap_or(&self.unit)
    }

    pub fn resource(&self) -> Resource {
        Resource { id: self.id.clone(), name: self.name.clone(), account: self.account.clone() }
    }

    pub fn running(&self) -> Option<&Rollout> {
        self.rollout.as_deref().filter(|rollout| rollout.state == RolloutState::Running)
    }

    /// Returns what keeps a new rollout from starting now, if anything does.
    pub fn busy_with(&self) -> Option<Text> {
        match self.rollout.as_ref().map(|rollout| rollout.state) {
            Some(RolloutState::Running) => Some("a rollout".into()),
            Some(RolloutState::Unrecognised) => {
                Some("a rollout in a state that rolltop does not know".into())
            }
            _ => self.blocked_by.clone(),
        }
    }

    /// Returns progress from 0 to 1: the running rollout's own figure, or else the share of members that are on
    /// target.
    pub fn progress(&self) -> Option<f64> {
        let share = match (self.counts.on_target, self.counts.total) {
            (Some(on_target), Some(total @ 1..)) => Some(f64::from(on_target) / f64::from(total)),
            _ => None,
        };
        let unfinished = self.rollout.as_ref().filter(|rollout| rollout.state != RolloutState::Completed);
        let progress =
            self.running().and_then(|r| r.progress).or(share).or(unfinished.and_then(|r| r.progress));
        progress.filter(|progress| progress.is_finite()).map(|progress| progress.clamp(0.0, 1.0))
    }
}

/// How much of a group has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadDepth {
    /// A list call returned only its name. Its phase needs a read of its own.
    Named,
    /// As `Named`, but the list suggests a rollout or a failure, so this group is read first.
    LikelyActive,
    /// A list call returned enough to work out its phase, but not its members.
    Summary,
    Full,
}

/// What the cloud is doing to a group, apart from a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// The cloud did not say, or used a word that rolltop does not know. Such a group is never settled.
    Unknown,
    /// Nothing is running that would change its members. If the members were not read, the cloud's own record must
    /// also say that the group is at its size.
    Idle,
    /// It is being created, resized or updated, so members that are missing are on their way.
    Busy,
    Deleting,
}

/// Whether the group has a health check that rolltop can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HealthSignal {
    Present,
    Absent,
    Unknown,
}

/// The service that manages a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Aks,
    Gke,
    Eks,
    /// In lower case with hyphens, such as `service-fabric`.
    Other(Text),
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Aks => "aks",
            Self::Gke => "gke",
            Self::Eks => "eks",
            Self::Other(name) => name,
        })
    }
}

impl Serialize for Owner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A line of the cloud's own log for a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GroupEvent {
    pub at: Timestamp,
    pub severity: EventLevel,
    pub text: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EventLevel {
    Info,
    #[serde(rename = "trouble")]
    Error,
}
