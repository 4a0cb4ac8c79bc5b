//! Prepares and observes the steps that act on an agent pool.

use super::action::Action;
use super::api::reconcile_request;
use super::model::PoolState;
use super::read::{pool_group, read_pool_snapshot};
use super::wire::AgentPool;
use crate::clouds::azure::action::{DONE, not_ready, send, skip};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::operation::{OperationStatus, interpret_cancel_or_delete, interpret_write};
use crate::clouds::{ActionEffect, Observation, PlanError, Prepared, Progress, WriteOutcome};
use crate::fleet::{Group, Health, NoHistory, UpdateStatus};
use crate::http::{Error, Reply, Result};
use crate::text::{Text, counted};

pub async fn prepare(client: &Client, id: &ArmId, action: &Action) -> Result<Prepared, PlanError> {
    match action {
        Action::Upgrade { before } | Action::Reconcile { before } => {
            let pool = read_pool_snapshot(client, id).await?;
            if pool.agent_pool.fingerprint() != *before {
                return Err(PlanError::changed(format!(
                    "{} went from {before} to {}",
                    id.name,
                    pool.agent_pool.fingerprint()
                )));
            }
            let groups = vec![pool_group(&pool, &NoHistory)];
            if matches!(action, Action::Reconcile { .. }) {
                return Ok(Prepared::send(reconcile_request(client, id).await?, groups));
            }
            send(client, id, action, groups)
        }
        Action::Follow => skip("a wait sends nothing"),
        // An abort stops whatever runs, so it is sent only while that is still the upgrade.
        Action::Abort => {
            let pool: AgentPool = client.get_resource(id, "").await?;
            if pool.properties.provisioning_state == "Canceling" {
                not_ready("the upgrade is already being aborted")
            } else if pool.state() == PoolState::Upgrading {
                send(client, id, action, Vec::new())
            } else {
                skip("the upgrade has ended")
            }
        }
    }
}

pub fn interpret(action: &Action, answer: Result<&Reply, &Error>) -> WriteOutcome {
    match action {
        Action::Abort => interpret_cancel_or_delete(answer),
        _ => interpret_write(answer),
    }
}

pub async fn observe(
    client: &Client,
    id: &ArmId,
    action: &Action,
    operation: OperationStatus,
) -> Result<Observation> {
    if matches!(action, Action::Follow) {
        return follow_pool(client, id).await;
    }
    let pool: AgentPool = client.get_resource(id, "").await?;
    Ok(match action {
        Action::Upgrade { before } | Action::Reconcile { before } => match operation {
            _ if pool.fingerprint() != *before => DONE,
            OperationStatus::Succeeded => DONE,
            OperationStatus::Failed(why) => Observation::RolloutFailed(why),
            operation => operation.without_visible_effect(),
        },
        _ if pool.properties.provisioning_state == "Canceling" => Observation::running("stopping"),
        _ if pool.state() == PoolState::Upgrading => operation.without_visible_effect(),
        _ => DONE,
    })
}

async fn follow_pool(client: &Client, id: &ArmId) -> Result<Observation> {
    let snapshot = read_pool_snapshot(client, id).await?;
    let group = pool_group(&snapshot, &NoHistory);
    let rollout = match group.rollout.clone() {
        Some(rollout) if snapshot.agent_pool.state() != PoolState::Idle => rollout,
        _ => return Ok(check_all_upgraded(&group)),
    };
    let message = rollout.message.unwrap_or_default();
    Ok(match (snapshot.agent_pool.state(), group.members.loaded().map(<[_]>::len)) {
        (PoolState::Canceled, _) => Observation::RolloutFailed(
            "the upgrade ended as Canceled: someone stopped it, or nodes could not be drained".into(),
        ),
        (PoolState::Failed, _) => Observation::RolloutFailed(format!("the upgrade failed: {message}").into()),
        (_, total) => {
            let note = total.map_or(message, |total| {
                format!("{} of {total} nodes upgraded", rollout.progress_counter).into()
            });
            Observation::Running(Progress {
                note,
                progress_counter: rollout.progress_counter,
                grace: rollout.grace,
            })
        }
    })
}

/// AKS can leave a node that it could not drain on the old image, and still call the pool `Succeeded`.
fn check_all_upgraded(group: &Group) -> Observation {
    let nodes = group.members().iter();
    let left: Vec<_> = nodes
        .filter(|node| node.update_status == UpdateStatus::Outdated && node.health != Health::Leaving)
        .collect();
    if left.is_empty() {
        return DONE;
    }
    let message = format!(
        "the upgrade ended with {} still on the old image: {}; look for nodes that could not be drained with \
         `kubectl get nodes -l kubernetes.azure.com/upgrade-status=Quarantined`",
        counted(left.len(), "node"),
        Text::list(left.iter().map(|node| &node.name), 10),
    );
    Observation::RolloutFailed(message.into())
}

pub fn effect(action: &Action) -> ActionEffect {
    match action {
        Action::Upgrade { .. } | Action::Reconcile { .. } => ActionEffect::Replaces { at_least: 0 },
        Action::Abort | Action::Follow => ActionEffect::Changes,
    }
}
