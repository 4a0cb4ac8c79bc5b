//! Renders Karpenter's objects and events. The wording of every message is invented.

use serde_json::{Value, json};

use super::class::Class;
use super::object::CREATED_AGO;
use super::pool::{Boot, Claim, Pool, Surroundings, hold_on};
use super::scenario::ClassKind;
use crate::clock::{Clock, Moment};
use crate::kubernetes::list::{merge_patch, without_nulls};
use crate::kubernetes::render::{condition, time, uid};
use crate::node_host::HoldCause;

const LAUNCH_ERROR: (&str, &str) = (
    "LaunchFailed",
    "InvalidBlockDeviceMapping: Volume of size 20GB is smaller than snapshot 'snap-0a1b2c3d4e5f60718', expect size >= 100GB",
);

/// A condition that is true unless there is a `problem`, which is a reason and a message.
fn verdict(kind: &str, problem: Option<(&str, &str)>, generation: u32, since: String) -> Value {
    let mut condition = condition(kind, Some(problem.is_none()), problem.unwrap_or((kind, "")), since);
    merge_patch(&mut condition, json!({ "observedGeneration": generation }));
    condition
}

pub fn class(class: &Class, clock: &Clock) -> Value {
    let problem = class.ami.is_none().then_some(("AMINotFound", "AMISelector did not match any AMIs"));
    let not_ready = problem.map(|_| ("UnhealthyDependents", "AMIsReady=False"));
    let conditions = [("AMIsReady", problem), ("Ready", not_ready)]
        .map(|(kind, problem)| verdict(kind, problem, class.observed, time(class.resolved, clock)));
    let amis = class.ami.as_ref().filter(|_| class.kind == ClassKind::Ec2).map(|id| {
        let name = match class.selected.split_once('@') {
            Some((family, version)) => format!("amazon-eks-node-{family}-x86_64-standard-1.33-{version}"),
            None => format!("custom-node-{id}"),
        };
        let requirement = json!({ "key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"] });
        json!([{ "id": id, "name": name, "requirements": [requirement] }])
    });
    class.object.render(json!({ "amis": amis, "conditions": conditions }), clock)
}

pub fn pool(pool: &Pool, class: Option<&Class>, clock: &Clock) -> Value {
    let long_ago = Moment::START - CREATED_AGO;
    let class_problem = match class {
        Some(class) => class.ami.is_none().then_some(("UnhealthyDependents", "AMIsReady=False")),
        None => Some(("NodeClassNotFound", "NodeClass not found on cluster")),
    };
    let (registration, failed) = match pool.failure {
        Some((_, Boot::NeverRegisters, at)) => (Some(("RegistrationFailed", "Failed to register node")), at),
        Some((_, Boot::LaunchFails, at)) => (Some(LAUNCH_ERROR), at),
        _ => (None, long_ago),
    };
    let resolved = class.map_or(long_ago, |class| class.resolved);
    let conditions = [
        ("NodeClassReady", class_problem, resolved),
        ("NodeRegistrationHealthy", registration, failed),
        ("Ready", class_problem.map(|_| ("UnhealthyDependents", "NodeClassReady=False")), resolved),
    ]
    .map(|(kind, problem, since)| verdict(kind, problem, pool.object.generation, time(since, clock)));
    pool.object.render(json!({ "nodes": pool.claims.len(), "conditions": conditions }), clock)
}

pub fn claims(pool: &Pool, clock: &Clock) -> Vec<Value> {
    pool.claims.iter().map(|it| claim(pool, it, clock)).collect()
}

fn claim(pool: &Pool, claim: &Claim, clock: &Clock) -> Value {
    let is_launched = claim.boot != Boot::LaunchFails;
    let stage = |kind, reached: Option<Moment>, waiting| match reached {
        Some(at) => condition(kind, Some(true), (kind, ""), time(at, clock)),
        None => condition(kind, None, waiting, time(claim.created, clock)),
    };
    let no_node = ("NodeNotFound", "Node not registered with cluster");
    let mut conditions = vec![
        stage("Launched", is_launched.then_some(claim.created), LAUNCH_ERROR),
        stage("Registered", claim.registered, no_node),
        stage("Initialized", claim.registered, no_node),
        stage("Ready", claim.registered, ("ReconcilingDependents", "Initialized=Unknown")),
    ];
    conditions.extend(
        claim.drifted.map(|at| condition("Drifted", Some(true), ("AMIDrift", "AMIDrift"), time(at, clock))),
    );
    if claim.replacement.is_some() {
        let since = time(claim.drifted.unwrap_or(claim.created), clock);
        conditions.push(condition("DisruptionReason", Some(true), ("Drifted", "Drifted"), since));
    }
    without_nulls(json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
        "metadata": {
            "name": claim.name, "uid": uid(&claim.name), "generation": 1, "resourceVersion": "1",
            "creationTimestamp": time(claim.created, clock),
            "deletionTimestamp": claim.deleted.map(|at| time(at, clock)),
            "finalizers": ["karpenter.sh/termination"],
            "labels": {
                "karpenter.sh/nodepool": pool.spec.name,
                "topology.kubernetes.io/zone": is_launched.then_some("us-east-1a"),
            },
        },
        "spec": pool.object.get("/spec/template/spec"),
        "status": {
            "nodeName": claim.registered.map(|_| &claim.node), "providerID": is_launched.then_some(&claim.provider_id),
            "imageID": is_launched.then_some(&claim.ami), "conditions": conditions,
        },
    }))
}

pub fn events(pool: &Pool, surroundings: &Surroundings, clock: &Clock) -> Vec<Value> {
    let event = |claim: &str, kind: &str, reason: &str, message: String, at: Moment| {
        json!({
            "metadata": { "name": format!("{claim}.{}", reason.to_lowercase()), "namespace": "default" },
            "involvedObject": { "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": claim },
            "type": kind, "reason": reason, "message": message, "count": 1,
            "firstTimestamp": time(at, clock), "lastTimestamp": time(at, clock), "source": { "component": "karpenter" },
        })
    };
    let mut events = Vec::new();
    if let Some((claim, Boot::NoCapacity, at)) = &pool.failure {
        let message = format!(
            "NodeClaim {claim} event: creating instance, insufficient capacity, with fleet error(s), \
             InsufficientInstanceCapacity: We currently do not have sufficient capacity in the Availability Zone"
        );
        events.push(event(claim, "Warning", "InsufficientCapacityError", message, *at));
    }
    for claim in pool.claims.iter().filter(|claim| claim.drifted.is_some()) {
        let message = match hold_on(claim, &pool.spec, surroundings).map(|hold| (&hold.cause, &hold.pod)) {
            Some((HoldCause::Budget(budget), _)) => {
                format!("Pdb prevents pod evictions (PodDisruptionBudget={budget})")
            }
            Some((HoldCause::DoNotDisrupt, pod)) => {
                format!("Pod has \"karpenter.sh/do-not-disrupt\" annotation (Pod={pod})")
            }
            Some((HoldCause::Terminating, _)) | None => continue,
        };
        events.push(event(&claim.name, "Normal", "DisruptionBlocked", message, clock.now()));
    }
    events
}
