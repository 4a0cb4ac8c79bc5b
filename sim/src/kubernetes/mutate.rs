//! Applies changes that someone other than the client makes, such as `{"action": "delete-budget", "name": "web"}`.

use serde::Deserialize;
use serde_json::Value;

use super::cluster::{Cluster, NodeState};
use super::scenario::{BudgetSpec, WorkloadSpec};
use super::workload::POD_AGE;
use crate::clock::Moment;

#[derive(Deserialize)]
struct Change {
    /// This is needed only if there are several clusters.
    cluster: Option<String>,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case", deny_unknown_fields)]
enum Action {
    SetBudget {
        budget: BudgetSpec,
    },
    DeleteBudget {
        name: String,
    },
    SetWorkload {
        workload: WorkloadSpec,
    },
    DeleteWorkload {
        name: String,
    },
    SetNode {
        node: String,
        state: Option<NodeState>,
        cordoned: Option<bool>,
    },
    Forbid {
        resources: Vec<String>,
    },
    /// A merge patch. An empty one changes only the `resourceVersion`, as an update of the status does.
    PatchNodePool {
        name: String,
        patch: Value,
    },
    PatchClass {
        name: String,
        patch: Value,
    },
    DeleteNodePool {
        name: String,
    },
}

pub fn apply(clusters: &mut [Cluster], change: Value, now: Moment) -> Result<(), String> {
    let Change { cluster, action } = serde_json::from_value(change).map_err(|error| error.to_string())?;
    let mut matching = clusters.iter_mut().filter(|it| cluster.as_ref().is_none_or(|name| *name == it.name));
    let cluster = match (matching.next(), matching.next()) {
        (Some(cluster), None) => cluster,
        (None, _) => return Err("there is no such cluster".to_owned()),
        (Some(_), Some(_)) => return Err("there are several clusters: name one with \"cluster\"".to_owned()),
    };
    cluster.is_edited = true;
    match action {
        Action::SetBudget { budget } => drop(cluster.budgets.insert(budget.key(), budget)),
        Action::DeleteBudget { name } => cluster.budgets.retain(|_, budget| budget.name != name),
        Action::SetWorkload { workload } => {
            cluster.workloads.remove(&workload.name);
            cluster.add_workload(workload, Moment::START - POD_AGE)?;
        }
        Action::DeleteWorkload { name } => cluster.workloads.remove(&name),
        Action::SetNode { node, state, cordoned } => {
            let change = cluster.change_of(&node)?;
            if let Some(state) = state {
                (change.state, change.at) = (state, now);
            }
            change.cordoned = cordoned.unwrap_or(change.cordoned);
        }
        Action::Forbid { resources } => cluster.forbidden = resources,
        Action::PatchNodePool { name, patch } => cluster.karpenter.edit_pool(&name, patch, now)?,
        Action::PatchClass { name, patch } => cluster.karpenter.edit_class(&name, patch, now)?,
        Action::DeleteNodePool { name } => cluster.karpenter.delete_pool(&name),
    }
    Ok(())
}
