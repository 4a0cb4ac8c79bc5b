//! What one read of a NodePool says about its drift.

mod budgets;
mod class;
mod group;

use std::time::Duration;

use jiff::Timestamp;

pub use self::budgets::{BlockingBudget, PAUSE_ANNOTATION};
pub use self::group::named_group;
use super::wire::{ClassRef, Condition, ConditionStatus, Event, NodeClaim, NodeClass, NodePool};
use crate::clouds::karpenter::ids::PoolId;
use crate::fleet::{UpdateStatus, count, elapsed};
use crate::kube::Kubectl;

/// A replacement may take this long to register and the old node to drain, with nothing to show for it meanwhile.
const REPLACEMENT_TIME: Duration = Duration::from_secs(10 * 60);
/// Karpenter retries a launch every few minutes, so an older event is about a shortage that has passed.
const CAPACITY_EVENT_AGE: Duration = Duration::from_secs(10 * 60);

pub struct PoolState {
    pub id: PoolId,
    pub pool: NodePool,
    pub claims: Vec<NodeClaim>,
    pub class: ClassState,
    /// The events of its claims, past and present, oldest first. They are not always read.
    pub events: Vec<Event>,
    pub now: Timestamp,
    pub kubectl: Kubectl,
}

pub enum ClassState {
    Read(Box<NodeClass>),
    Missing,
    /// The user may not read it, for this reason.
    Forbidden(String),
    /// It is of a kind whose provider chooses the image, so only `Drifted` tells which claims are outdated.
    Managed,
}

impl NodePool {
    pub fn class_ref(&self) -> &ClassRef {
        &self.spec.template.spec.node_class_ref
    }
}

impl NodeClaim {
    pub fn drifted(&self) -> Option<&Condition> {
        self.status.conditions.if_true("Drifted")
    }

    pub fn is_leaving(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_initialized(&self) -> bool {
        ["Initialized", "Ready"].iter().any(|kind| self.status.conditions.if_true(kind).is_some())
    }

    /// Karpenter leaves `Launched` unknown while it retries, with the cloud's error as the reason.
    pub fn launch_error(&self) -> Option<&Condition> {
        self.status.conditions.get("Launched").filter(|launched| match launched.status {
            ConditionStatus::True => false,
            ConditionStatus::False => true,
            ConditionStatus::Unknown => !matches!(launched.reason.as_str(), "" | "AwaitingReconciliation"),
        })
    }
}

impl PoolState {
    pub fn class(&self) -> Option<&NodeClass> {
        match &self.class {
            ClassState::Read(class) => Some(class),
            ClassState::Missing | ClassState::Forbidden(_) | ClassState::Managed => None,
        }
    }

    /// Whether the class was edited, and Karpenter has yet to say what it now selects.
    pub fn is_resolving(&self) -> bool {
        self.class().is_some_and(|class| class.resolved().is_none() && class.fault().is_none())
    }

    pub fn update_status(&self, claim: &NodeClaim) -> UpdateStatus {
        match (self.class().and_then(NodeClass::resolved), claim.status.image_id.as_deref()) {
            _ if claim.drifted().is_some() => UpdateStatus::Outdated,
            _ if matches!(self.class, ClassState::Managed) => UpdateStatus::OnTarget,
            (Some(amis), Some(image)) if !amis.contains(&image) => UpdateStatus::Outdated,
            // A claim that has yet to launch will get what the class resolves to.
            (Some(_), image) if image.is_some() || !claim.is_initialized() => UpdateStatus::OnTarget,
            _ => UpdateStatus::Unknown,
        }
    }

    /// This includes those that are draining, since a drift has not ended until they are gone.
    pub fn outdated(&self) -> impl Iterator<Item = &NodeClaim> {
        self.claims.iter().filter(|claim| self.update_status(claim) == UpdateStatus::Outdated)
    }

    /// The outdated claims that Karpenter has yet to start on. After a rollback, a claim on the right AMI keeps its
    /// `AMIDrift` for a moment, and is not one of them.
    pub fn due(&self) -> impl Iterator<Item = &NodeClaim> {
        let amis = self.class().and_then(NodeClass::resolved).unwrap_or_default();
        self.outdated().filter(move |claim| {
            let is_back = claim.drifted().is_some_and(|drifted| drifted.reason == "AMIDrift")
                && claim.status.image_id.as_deref().is_some_and(|image| amis.contains(&image));
            !claim.is_leaving() && !is_back
        })
    }

    pub fn has_drift(&self) -> bool {
        self.outdated().next().is_some()
    }

    pub fn size(&self) -> u32 {
        count(self.claims.iter().filter(|claim| !claim.is_leaving()))
    }

    pub fn blocking_budget(&self) -> Option<BlockingBudget<'_>> {
        self.pool.blocking_budget(self.now)
    }

    /// This rises when an outdated claim begins to leave and when it is gone, whatever else is launched.
    pub fn progress_counter(&self) -> u32 {
        self.outdated()
            .fold(u32::MAX, |left, claim| left.saturating_sub(if claim.is_leaving() { 1 } else { 2 }))
    }

    /// How long the drift may make no progress, which includes the rest of a scheduled budget of 0.
    pub fn grace(&self) -> Duration {
        let window = self.blocking_budget().and_then(|budget| budget.until);
        REPLACEMENT_TIME.saturating_add(window.map(|until| elapsed(self.now, until)).unwrap_or_default())
    }

    /// Returns why the pool can launch no node at all.
    pub fn fault(&self) -> Option<String> {
        let ClassRef { kind, name, .. } = self.pool.class_ref();
        let conditions = &self.pool.status.conditions;
        let of_class = match &self.class {
            ClassState::Missing => return Some(format!("its {kind} {name} does not exist")),
            ClassState::Read(class) => class.fault(),
            // The pool's copy of the verdict lags, so it is used only in place of the class's own.
            ClassState::Forbidden(_) | ClassState::Managed => conditions.if_false("NodeClassReady"),
        };
        let invalid = conditions.if_false("ValidationSucceeded");
        of_class
            .map(|condition| format!("its {kind} {name} is not ready ({})", condition.describe()))
            .or_else(|| invalid.map(|condition| format!("its spec is invalid ({})", condition.describe())))
    }

    /// Karpenter deletes a claim for which the cloud has no capacity, so only an event tells of it.
    pub fn capacity_shortage(&self) -> Option<&Event> {
        let launched = self.claims.iter().filter(|claim| claim.status.provider_id.is_some());
        let last_launch = launched.filter_map(|claim| claim.metadata.creation_timestamp).max();
        self.events.iter().rfind(|event| event.reason == "InsufficientCapacityError").filter(|event| {
            event.at() >= last_launch
                && event.at().is_some_and(|at| elapsed(at, self.now) < CAPACITY_EVENT_AGE)
        })
    }

    /// Karpenter's latest word on why an outdated claim stays.
    pub fn obstacle(&self) -> Option<&Event> {
        self.events.iter().rfind(|event| {
            matches!(event.reason.as_str(), "DisruptionBlocked" | "FailedDraining")
                && self.outdated().any(|claim| claim.metadata.name == event.involved_object.name)
        })
    }
}
