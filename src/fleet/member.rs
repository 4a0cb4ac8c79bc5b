//! A member of a group, which is one instance, VM or node, and the counts over all of a group's members.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use strum::Display;

use super::Node;
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The id that the cloud's API uses for it.
    pub id: Text,
    pub name: Text,
    pub zone: Option<Text>,
    /// The label of the target that it runs.
    pub version: Option<Text>,
    pub update_status: UpdateStatus,
    pub health: Health,
    /// What the cloud is doing to it, in the cloud's own word. A member with an action counts as in flight.
    pub action: Option<Text>,
    /// Rolls skip it.
    pub protected: bool,
    /// An operator has taken it out of its load balancer, so it takes no traffic whatever its health.
    pub drained: bool,
    /// The cloud keeps repairing it, or replacing the members in its place, so a healthy read says nothing of it.
    pub in_repair_loop: bool,
    pub error: Option<Text>,
    pub created_at: Option<Timestamp>,
    /// When the cloud last reimaged or restarted it. Only a node pool's members have it.
    pub updated_at: Option<Timestamp>,
    /// Its Node's `providerID`, or the last path segments of that. Without it, its `id` is the last segment.
    pub provider_id: Option<Text>,
    pub node: Option<Arc<Node>>,
}

impl Member {
    /// Creates a member of which only the name is known.
    pub fn new(id: impl Into<Text>, name: impl Into<Text>) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            zone: None,
            version: None,
            update_status: UpdateStatus::Unknown,
            health: Health::Unknown,
            action: None,
            protected: false,
            drained: false,
            in_repair_loop: false,
            error: None,
            created_at: None,
            updated_at: None,
            provider_id: None,
            node: None,
        }
    }

    /// Whether taking it down would cost capacity. A member with no health check is assumed to be serving.
    pub fn is_serving(&self) -> bool {
        !self.drained && matches!(self.health, Health::Healthy | Health::Unknown)
    }

    /// Whether it is unhealthy, or the cloud reports an error for it.
    pub fn is_failing(&self) -> bool {
        self.health == Health::Unhealthy || self.error.is_some()
    }

    /// A member in a repair loop looks healthy between two repairs.
    pub fn is_unhealthy_or_looping(&self) -> bool {
        self.health == Health::Unhealthy || self.in_repair_loop
    }

    /// Whether it suggests that the target itself is bad.
    pub fn is_unhealthy_on_target(&self) -> bool {
        self.update_status == UpdateStatus::OnTarget && self.health == Health::Unhealthy
    }
}

/// A group's members, or the reason why it has no list of them.
#[derive(Clone, Debug, PartialEq)]
pub enum MemberList {
    NotRead,
    /// They were read and then dropped to save memory. The group's counts still reflect them.
    Dropped,
    Loaded(Vec<Member>),
}

impl MemberList {
    pub fn loaded(&self) -> Option<&[Member]> {
        match self {
            Self::Loaded(members) => Some(members),
            Self::NotRead | Self::Dropped => None,
        }
    }

    pub fn loaded_mut(&mut self) -> Option<&mut Vec<Member>> {
        match self {
            Self::Loaded(members) => Some(members),
            Self::NotRead | Self::Dropped => None,
        }
    }

    /// Frees the members' memory, if they are loaded.
    pub fn drop_loaded(&mut self) {
        if let Self::Loaded(_) = self {
            *self = Self::Dropped;
        }
    }
}

/// Whether a member runs the group's target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum UpdateStatus {
    OnTarget,
    Outdated,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Healthy,
    Unhealthy,
    /// It is being created or replaced, or is still within its warm-up time.
    WarmingUp,
    /// It is being scaled in or deleted.
    Leaving,
    /// It was stopped on purpose.
    Stopped,
    /// It is running, and has no health check.
    Unknown,
}

/// How many of a group's members are in each state. `None` means that the cloud does not say, and is never treated as
/// zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub total: Option<u32>,
    pub on_target: Option<u32>,
    pub healthy: Option<u32>,
    pub in_flight: Option<u32>,
    /// Members that are unhealthy, or have an error of their own.
    pub failed: Option<u32>,
    pub unhealthy: Option<u32>,
    /// Members that are warming up, leaving or stopped on purpose, and so are neither healthy nor unhealthy.
    #[serde(rename = "apart")]
    pub transitional: Option<u32>,
    pub starting: Option<u32>,
    pub leaving: Option<u32>,
    pub stopped: Option<u32>,
}

pub fn count(items: impl Iterator) -> u32 {
    u32::try_from(items.count()).unwrap_or(u32::MAX)
}

impl Counts {
    pub fn of(members: &[Member]) -> Self {
        let count = |matches: &dyn Fn(&Member) -> bool| {
            u32::try_from(members.iter().filter(|member| matches(member)).count()).unwrap_or(u32::MAX)
        };
        let healthy = count(&|member| member.health == Health::Healthy);
        let health_is_known = healthy > 0 || count(&|member| member.health == Health::Unknown) == 0;
        let update_status_is_known = count(&|member| member.update_status == UpdateStatus::Unknown) == 0;
        Self {
            total: Some(count(&|_| true)),
            on_target: update_status_is_known
                .then(|| count(&|member| member.update_status == UpdateStatus::OnTarget)),
            healthy: health_is_known.then_some(healthy),
            in_flight: Some(count(&|member| member.action.is_some())),
            failed: Some(count(&Member::is_failing)),
            unhealthy: Some(count(&|member| member.health == Health::Unhealthy)),
            transitional: Some(count(&|m| {
                matches!(m.health, Health::WarmingUp | Health::Leaving | Health::Stopped)
            })),
            starting: Some(count(&|member| member.health == Health::WarmingUp)),
            leaving: Some(count(&|member| member.health == Health::Leaving)),
            stopped: Some(count(&|member| member.health == Health::Stopped)),
        }
    }
}
