//! Cancelling a node upgrade and rolling it back. GKE has no `requestId`; its list of operations shows what was sent.

use http::Method;
use serde::{Deserialize, Serialize};

use super::row::{NODE_TIME, PoolRecord, describe};
use super::wire::{Operation, Status};
use super::{PoolId, container};
use crate::clouds::gcp::client::Gcp;
use crate::clouds::{Observation, PlanError, Prepared, Progress, Receipt, Sent};
use crate::fleet::{RolloutState, Text};
use crate::http::{Error, Reply, Request, Result};

#[derive(Debug, Serialize, Deserialize)]
pub struct PoolAction {
    pub pool: PoolId,
    /// The upgrade that the plan is about.
    pub upgrade: String,
    pub task: Task,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Cancel,
    AwaitStop,
    RollBack {
        respect_pdb: bool,
    },
    /// Follows the operation that came after the upgrade.
    AwaitRollback,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    respect_pdb: Option<bool>,
}

impl PoolAction {
    pub fn request(&self) -> Result<Request> {
        let (name, verb, respect_pdb) = match self.task {
            // Left out, it is false, and pods are evicted whatever their budgets say.
            Task::RollBack { respect_pdb } => (self.pool.to_string(), "rollback", Some(respect_pdb)),
            _ => (format!("{}/operations/{}", self.pool.place(), self.upgrade), "cancel", None),
        };
        container(Method::POST, &format!("{name}:{verb}"))?.json(&Body { name, respect_pdb })
    }

    fn upgrade<'a>(&self, record: &'a PoolRecord) -> Option<&'a Operation> {
        record.upgrades().find(|upgrade| upgrade.name == self.upgrade)
    }

    fn successor<'a>(&self, record: &'a PoolRecord) -> Option<&'a Operation> {
        record.upgrades().skip_while(|upgrade| upgrade.name != self.upgrade).nth(1)
    }

    pub async fn prepare(&self, gcp: &Gcp) -> Result<Prepared, PlanError> {
        if matches!(self.task, Task::Cancel) {
            return Ok(match self.upgrade(&gcp.pool_record(&self.pool).await?) {
                Some(upgrade) if upgrade.can_be_cancelled() => Prepared::send(self.request()?, Vec::new()),
                _ => Prepared::Skip(format!("{} is no longer running", self.upgrade).into()),
            });
        }
        let pool = gcp.pool(&self.pool).await?;
        let (record, name) = (&pool.record, &self.pool.name);
        match (record.upgrade(), record.active()) {
            (Some(last), _) if last.name != self.upgrade => {
                Err(PlanError::changed(format!("{name} has had another operation since: {}", describe(last))))
            }
            (Some(last), _) if last.state() == RolloutState::Completed => Err(PlanError::changed(format!(
                "the upgrade of {name} completed, and GKE cannot roll that back"
            ))),
            (_, Some(other)) => {
                Ok(Prepared::Later(format!("the cluster is running {}", describe(other)).into()))
            }
            _ => Ok(Prepared::send(self.request()?, vec![pool.group])),
        }
    }

    pub fn interpret(&self, answer: Result<&Reply, &Error>) -> Sent {
        match answer {
            Ok(_) => Sent::Observe(Some(Receipt::pack(&self.upgrade))),
            // The upgrade may have ended, or another operation begun, since the read. The next read tells.
            Err(error) if error.has_code("failedPrecondition") || error.has_code("FAILED_PRECONDITION") => {
                Sent::Again { back: 0, why: Text::of(error) }
            }
            Err(error) => Sent::Failed(Text::of(error)),
        }
    }

    pub async fn observe(&self, gcp: &Gcp, receipt: Option<&Receipt>) -> Result<Observation> {
        let record = gcp.pool_record(&self.pool).await?;
        let done = Observation::Done(Vec::new());
        let unseen = || match receipt {
            Some(_) => Observation::running("waiting for GKE to show it"),
            None => Observation::NotStarted,
        };
        Ok(match (self.task, self.upgrade(&record), self.successor(&record)) {
            (Task::Cancel, Some(upgrade), _) if upgrade.can_be_cancelled() => unseen(),
            (Task::Cancel, Some(upgrade), _) if upgrade.state() == RolloutState::Completed => {
                Observation::Done(vec!["The upgrade completed before it could be stopped.".into()])
            }
            (Task::RollBack { .. }, _, None) => unseen(),
            (Task::AwaitStop, Some(upgrade), _) if upgrade.status != Some(Status::Done) => {
                Observation::running("GKE is finishing the node in hand")
            }
            (Task::Cancel | Task::AwaitStop | Task::RollBack { .. }, ..) => done,
            (Task::AwaitRollback, _, None) => Observation::Trouble("GKE started no rollback".into()),
            (Task::AwaitRollback, _, Some(rollback)) => match rollback.state() {
                RolloutState::Completed => done,
                RolloutState::Running => Observation::Running(Progress {
                    note: describe(rollback).into(),
                    advance: rollback.metric("NODES_DONE").unwrap_or(0),
                    allowance: NODE_TIME,
                }),
                state => Observation::Trouble(
                    format!(
                        "the rollback is {state}: {}",
                        rollback.complaint().unwrap_or("GKE gave no reason")
                    )
                    .into(),
                ),
            },
        })
    }
}
