//! Plans a cancel, which pauses drift with a disruption budget of 0.

use std::time::Duration;

use super::describe_budgets;
use crate::clouds::karpenter::client::Client;
use crate::clouds::karpenter::ids::PoolId;
use crate::clouds::karpenter::node_pool::action::{self, Action};
use crate::clouds::karpenter::node_pool::model::{ClassState, named_group};
use crate::clouds::karpenter::node_pool::{api, read};
use crate::clouds::shared::optional::within;
use crate::clouds::{PlanError, preview};
use crate::fleet::count;
use crate::kube::Cluster;
use crate::plan::{Proposal, Step, StepKind, Undo};
use crate::text::counted;

/// The pause needs only the NodePool. Its claims and class merely tell whether there is anything to pause.
const DRIFT_READ_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn plan(client: &Client, cluster: &Cluster, id: &PoolId) -> Result<Proposal, PlanError> {
    let (pool, name) = (api::pool(cluster, &id.name).await?, &id.name);
    let state = within(DRIFT_READ_TIMEOUT, read::complete(client, id, pool.clone())).await;
    let mut proposal =
        Proposal::about(vec![state.as_ref().map_or_else(|_| named_group(id, &pool), read::assemble)]);
    if pool.pause().is_some() {
        return Ok(proposal.nothing_to_do(format!("The drift of {name} is already paused.")));
    }
    match &state {
        Ok(state) if state.has_drift() || state.is_resolving() => {
            let leaving = count(state.claims.iter().filter(|claim| claim.is_leaving()));
            if leaving > 0 {
                proposal.note(format!("{} already draining will still go.", counted(leaving, "node")));
            }
        }
        Ok(state) => {
            if let ClassState::Forbidden(why) = &state.class {
                proposal.warn(format!(
                    "The class of {name} cannot be read, so a drift may be about to begin: {why}"
                ));
            }
            return Ok(proposal.nothing_to_do(format!("No node of {name} has drifted.")));
        }
        Err(error) => {
            proposal.warn(format!(
                "The NodeClaims or the class of {name} cannot be read, so it is paused whether or not it drifts: {error}"
            ));
        }
    }
    let summary = format!("pause the drift of {name} with a budget of 0");
    let step = Step::new(StepKind::Write, &id.resource_id(), summary, &Action::Pause { pool: id.clone() });
    proposal.steps.push(Step {
        before: Some(describe_budgets(&pool)),
        preview: preview(&client.reader, &action::pause(cluster, &pool)?),
        ..step
    });
    if let Some(tool) = pool.metadata.applied_by() {
        proposal.warn(format!(
            "{tool} applies {name}, and its next sync may remove the pause; suspend the sync too."
        ));
    }
    proposal.handles_running = true;
    proposal.end_state.push(
        "Karpenter starts on no more drifted nodes. It still expires and consolidates nodes, and new ones get the class's \
         present AMI."
            .into(),
    );
    proposal.undo = Undo::By(format!("rolltop roll {name}").into());
    Ok(proposal)
}
