//! Translates a NodePool and its NodeClaims into a group and its members.

use std::collections::BTreeSet;

use super::{ClassState, PoolState};
use crate::clouds::karpenter::ids::PoolId;
use crate::clouds::karpenter::image::Image;
use crate::clouds::karpenter::node_pool::wire::{NodeClaim, NodeClass, NodePool};
use crate::fleet::{
    Activity, Capabilities, CloudName, ClusterLink, EventLevel, Group, GroupEvent, GroupKind, Health,
    HealthSignal, Member, Resource, ResourceId, Rollout, RolloutState, Support, Tags, Target,
};
use crate::text::Text;

const KARPENTER_PACES: &str =
    "Karpenter replaces drifted nodes itself, at the pace of the NodePool's disruption budgets";
const PROVIDER_CHOOSES: &str = "its provider chooses the image; rolltop can set only an EC2NodeClass's";

static CAPABILITIES: Capabilities = Capabilities {
    paced: Support::No(KARPENTER_PACES),
    include_current: Support::No("Karpenter replaces only nodes that have drifted"),
    member: Support::No(
        "Karpenter chooses which nodes to replace; to replace one, delete its NodeClaim with kubectl",
    ),
    canary: Support::No(
        "every node of a class drifts at once, and a budget limits how many go at a time, not how many go in all; \
         give a small NodePool a class of its own, and deploy to it first with --waves",
    ),
    ignore_pdb: Support::No(
        "Karpenter passes a disruption budget only after the NodePool's terminationGracePeriod",
    ),
    ..Capabilities::COMMON
};

static MANAGED_CAPABILITIES: Capabilities = Capabilities {
    repoint: Support::No(PROVIDER_CHOOSES),
    rollback: Support::No(PROVIDER_CHOOSES),
    ..CAPABILITIES
};

/// Returns the group as far as the NodePool alone describes it.
pub fn named_group(id: &PoolId, pool: &NodePool) -> Group {
    let class = pool.class_ref();
    let capabilities = if class.is_ec2() { &CAPABILITIES } else { &MANAGED_CAPABILITIES };
    // The context that the AWS CLI writes is an ARN, which ends in the cluster's name.
    let cluster = id.context.rsplit('/').next().unwrap_or_default();
    let cluster_id = format!("karpenter/{}", id.context);
    let of_nodes = Tags::from_iter(&pool.spec.template.metadata.labels);
    Group {
        tags: of_nodes.overridden_by(&Tags::from_iter(&pool.metadata.labels)),
        shared_target: class
            .is_ec2()
            .then(|| Box::new(ResourceId::new(&format!("{cluster_id}/class:{}", class.name)))),
        parent: Some(Box::new(Resource {
            id: ResourceId::new(&cluster_id),
            name: cluster.into(),
            account: (&id.context).into(),
        })),
        ..Group::new(
            id.resource(),
            CloudName::Kubernetes,
            GroupKind::KarpenterNodePool,
            capabilities,
            cluster,
        )
    }
}

impl PoolState {
    pub fn group(&self) -> Group {
        let mut group = named_group(&self.id, &self.pool);
        group.target = self.class().and_then(NodeClass::target);
        group.previous = self.previous().map(Box::new);
        group.desired = self.pool.spec.replicas;
        group.activity = match self.pool.metadata.deletion_timestamp {
            Some(_) => Activity::Deleting,
            None if self.is_resolving() => Activity::Busy,
            None => Activity::Idle,
        };
        group.health_signal = HealthSignal::Present;
        group.impaired = self.fault().is_some();
        group
            .set_members(self.claims.iter().map(|claim| self.member(claim, group.target.as_ref())).collect());
        group.rollout = self.rollout().map(Box::new);
        group.label = self.pool.pause().map(|_| "drift paused".into());
        group.facts = self.facts();
        group.events = (self.events.iter())
            .filter_map(|event| {
                let severity = if event.kind == "Warning" { EventLevel::Error } else { EventLevel::Info };
                let text =
                    format!("{} {}: {}", event.involved_object.name, event.reason, event.message).into();
                Some(GroupEvent { at: event.at()?, severity, text })
            })
            .collect();
        group.set_cluster(self.link());
        group
    }

    fn link(&self) -> ClusterLink {
        let has_deadline = |claim: &NodeClaim| claim.spec.termination_grace_period.is_some();
        ClusterLink {
            context: Some((&self.id.context).into()),
            forces_drains: !self.claims.is_empty() && self.claims.iter().all(has_deadline),
            ..ClusterLink::of_pool(&self.id.context, ClusterLink::KARPENTER_LABEL, &self.id.name)
        }
    }

    fn member(&self, claim: &NodeClaim, target: Option<&Target>) -> Member {
        let (name, conditions) = (&claim.metadata.name, &claim.status.conditions);
        let error = claim.launch_error().filter(|_| !claim.is_leaving());
        let (health, action) = match error {
            _ if claim.is_leaving() => (Health::Leaving, Some("draining")),
            Some(_) => (Health::Unhealthy, Some("launching")),
            // A claim's conditions do not follow its Node after this, so only the Node can show that it is healthy.
            None if claim.is_initialized() => (Health::Unknown, None),
            None if conditions.if_true("Registered").is_some() => (Health::WarmingUp, Some("initializing")),
            None if conditions.if_true("Launched").is_some() => (Health::WarmingUp, Some("registering")),
            None => (Health::WarmingUp, Some("launching")),
        };
        let image = claim.status.image_id.as_deref();
        let is_resolved =
            image.zip(self.class().and_then(NodeClass::resolved)).is_some_and(|(id, all)| all.contains(&id));
        Member {
            zone: claim.metadata.labels.get("topology.kubernetes.io/zone").map(Text::from),
            version: target.filter(|_| is_resolved).map(|it| it.label.clone()).or(image.map(Text::from)),
            update_status: self.update_status(claim),
            health,
            action: action.map(Text::from),
            error: error.map(|condition| condition.describe().into()),
            created_at: claim.metadata.creation_timestamp,
            provider_id: claim.status.provider_id.as_ref().map(Into::into),
            ..Member::new(name, name)
        }
    }

    /// One AMI can stand for the old target only if the pool's nodes are all of one architecture.
    fn previous(&self) -> Option<Target> {
        let resolved = self.class()?.resolved().unwrap_or_default();
        let images = self.claims.iter().filter_map(|claim| claim.status.image_id.as_deref());
        let old: BTreeSet<_> = images.filter(|image| !resolved.contains(image)).collect();
        let architectures: BTreeSet<_> =
            self.claims.iter().map(|it| it.metadata.labels.get("kubernetes.io/arch")).collect();
        (old.len() == 1 && architectures.iter().flatten().count() <= 1)
            .then(|| Image::of_ids(old.into_iter()).target())
    }

    /// Nothing records when a drift last moved or was last let go, so it is rolltop that times a stall.
    fn rollout(&self) -> Option<Rollout> {
        if !self.has_drift() {
            return None;
        }
        let marked = || self.outdated().filter_map(|claim| claim.drifted()?.last_transition_time);
        let rollout = match self.pool.pause() {
            Some((_, mark)) => Rollout {
                progressed_at: mark.at,
                message: Some("rolltop has paused the drift".into()),
                ..Rollout::new(format!("pause-{}", mark.at.unwrap_or_default()), RolloutState::Stopped)
            },
            None if self.blocking_budget().is_some() => return None,
            None => {
                let (pool, class) =
                    (self.pool.metadata.generation, self.class().map_or(0, |it| it.metadata.generation));
                let id = format!("drift-{pool}-{class}-{}", marked().max().unwrap_or_default().as_second());
                let message =
                    self.obstacle().map(|it| format!("{}: {}", it.involved_object.name, it.message).into());
                Rollout { message, ..Rollout::new(id, RolloutState::Running) }
            }
        };
        Some(Rollout {
            started_at: marked().min(),
            progress_counter: self.progress_counter(),
            grace: self.grace(),
            ..rollout
        })
    }

    fn facts(&self) -> Vec<(&'static str, Text)> {
        let (class, template) = (self.pool.class_ref(), &self.pool.spec.template.spec);
        let reasons: BTreeSet<_> =
            self.claims.iter().filter_map(|claim| Some(&claim.drifted()?.reason)).collect();
        let unread = match &self.class {
            ClassState::Forbidden(why) => format!(", which cannot be read: {why}"),
            _ => String::new(),
        };
        let budgets = match self.pool.budgets() {
            [] => "none, so there is no limit".into(),
            budgets => Text::list(budgets, usize::MAX),
        };
        [
            ("class", Some(format!("{} {}{unread}", class.kind, class.name).into())),
            ("AMIs", self.class().and_then(NodeClass::resolved).map(|ids| Text::list(ids, 4))),
            ("drift reason", (!reasons.is_empty()).then(|| Text::list(reasons, 4))),
            ("budgets", Some(budgets)),
            ("expire after", template.expire_after.as_ref().map(Text::from)),
            ("drain deadline", template.termination_grace_period.as_ref().map(Text::from)),
            ("applied by", self.pool.metadata.applied_by().map(Text::from)),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
    }
}
