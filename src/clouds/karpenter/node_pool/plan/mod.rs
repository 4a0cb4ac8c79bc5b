//! Plans changes to NodePools. A request has several only if they share a class that it repoints.

mod cancel;
mod repoint;

use super::action::{self, Action};
use super::model::PoolState;
use super::wire::{NodeClass, NodePool};
use super::{findings, read};
use crate::clouds::karpenter::client::Client;
use crate::clouds::{PlanError, preview};
use crate::fleet::{Feature, count};
use crate::kube::Cluster;
use crate::plan::{Disruption, GroupRequest, GuardId, Hint, Intent, Proposal, Step, StepKind, TimeoutKind};
use crate::text::{Text, counted};

pub async fn plan(client: &Client, request: &GroupRequest) -> Result<Proposal, PlanError> {
    let ids: Vec<_> = request.changes.iter().map(|it| client.pool_id(&it.id)).collect::<Result<_, _>>()?;
    let first = ids.first().ok_or_else(|| PlanError::usage("no NodePool is named"))?;
    let cluster = client.cluster(&first.context).await?;
    if request.intent == Intent::Cancel {
        return cancel::plan(client, &cluster, first).await;
    }
    let pools = read::fetch_all(client, &ids).await?;
    let mut proposal = Proposal::about(pools.iter().map(read::assemble).collect());
    let name = &first.name;
    match &request.intent {
        Intent::Cancel | Intent::Recover { .. } | Intent::Restore | Intent::Delete { .. } => {
            return Ok(proposal.nothing_to_do(format!("There is nothing to do for {name}.")));
        }
        Intent::Repoint { roll: None } => {
            let why = format!(
                "Karpenter replaces every node of {name} as soon as its class changes, so the repoint must include a roll"
            );
            proposal.refuse_with_hint(GuardId::StartsRollout, why, Hint::Enable(Feature::Roll));
            return Ok(proposal);
        }
        Intent::Roll(_) | Intent::Rollback(_) | Intent::Repoint { roll: Some(_) } => {}
    }
    // A drift has no identity: it simply continues towards whatever the class selects.
    proposal.handles_running = true;
    let selector = pools.first().and_then(PoolState::class).map(NodeClass::selector);
    let mut builder =
        Builder { client, cluster: &cluster, pools: &pools, proposal, selector, new_image: None };
    if !matches!(request.intent, Intent::Roll(_)) {
        builder.repoint(request).await?;
    } else if let Some(selector) = builder.selector.clone() {
        builder.proposal.require(repoint::TARGET_KEY, selector);
    }
    builder.roll(&request.intent)?;
    Ok(builder.proposal)
}

struct Builder<'a> {
    client: &'a Client,
    cluster: &'a Cluster,
    /// The pools that the request names.
    pools: &'a [PoolState],
    proposal: Proposal,
    /// What their class selects once the steps so far have run.
    selector: Option<String>,
    /// Set if a step changes the class. It has the AMIs that the new selector is known to resolve to.
    new_image: Option<Vec<String>>,
}

impl Builder<'_> {
    /// Karpenter brings up each replacement before it drains the old node.
    fn disruption(&self, state: &PoolState) -> Disruption {
        let staying = state.claims.iter().filter(|claim| !claim.is_leaving());
        let due: Vec<_> = match &self.new_image {
            Some(amis) => {
                staying.filter(|it| it.status.image_id.as_ref().is_none_or(|id| !amis.contains(id))).collect()
            }
            None if state.is_resolving() => staying.collect(),
            None => state.outdated().filter(|claim| !claim.is_leaving()).collect(),
        };
        let at_once = state.pool.at_once(state.size(), state.now);
        Disruption::Platform {
            group: state.id.resource_id(),
            total: count(due.iter()),
            serving: count(due.iter().filter(|claim| claim.is_initialized())),
            at_once,
            surge: at_once,
        }
    }

    fn will_drift(&self, state: &PoolState) -> bool {
        self.disruption(state).total() > 0 || self.new_image.is_none() && state.has_drift()
    }

    fn roll(&mut self, intent: &Intent) -> Result<(), PlanError> {
        let pools = self.pools;
        for state in pools {
            if self.will_drift(state) {
                self.check_pace(state, intent);
            }
            if state.pool.pause().is_some() {
                self.resume(state)?;
            }
        }
        let Some(first) = pools.first() else { return Ok(()) };
        let names = Text::list(pools.iter().map(|state| &state.id.name), 4);
        if self.new_image.is_none() && !pools.iter().any(|state| self.will_drift(state)) {
            self.proposal.note(format!("No node of {names} has drifted."));
            return Ok(());
        }
        let is_declared = |state: &&PoolState| {
            let mut declared = self.proposal.steps.iter().flat_map(|step| &step.disrupts);
            declared.any(|disruption| *disruption.group() == state.id.resource_id())
        };
        let disrupts =
            pools.iter().filter(|state| !is_declared(state)).map(|it| self.disruption(it)).collect();
        if self.proposal.steps.is_empty() && self.proposal.violations.is_empty() {
            self.proposal.note(format!("rolltop has not paused {names}, so it only follows the drift."));
        }
        let action = Action::Follow {
            pools: pools.iter().map(|it| it.id.clone()).collect(),
            selector: self.selector.clone(),
        };
        let summary = format!("wait until Karpenter has replaced the drifted nodes of {names}");
        let step = Step::new(StepKind::Wait, &first.id.resource_id(), summary, &action);
        self.proposal.steps.push(Step { timeout_kind: TimeoutKind::Rollout, disrupts, ..step });
        Ok(())
    }

    fn resume(&mut self, state: &PoolState) -> Result<(), PlanError> {
        let (pool, selector) = (state.id.clone(), self.selector.clone());
        let (id, name) = (pool.resource_id(), &state.id.name);
        // Until the class has resolved, Karpenter would go on launching the image that the pause was for.
        if self.new_image.is_some() || state.is_resolving() {
            let action = Action::AwaitClass { pool: pool.clone(), selector: selector.clone() };
            let summary = format!("wait until Karpenter has resolved the class of {name}");
            self.proposal.steps.push(Step::new(StepKind::Wait, &id, summary, &action));
        }
        let summary = format!("remove rolltop's budget of 0 from {name}");
        let step = Step::new(StepKind::Write, &id, summary, &Action::Resume { pool, selector });
        self.proposal.steps.push(Step {
            before: Some(describe_budgets(&state.pool)),
            disrupts: vec![self.disruption(state)],
            preview: preview(&self.client.reader, &action::resume(self.cluster, &state.pool)?),
            ..step
        });
        Ok(())
    }

    fn check_pace(&mut self, state: &PoolState, intent: &Intent) {
        let (name, size) = (&state.id.name, state.size());
        if let Some(budget) = state.blocking_budget() {
            match budget.until {
                Some(until) => self.proposal.warn(format!(
                    "A scheduled budget of 0 holds the drift of {name} until {}.",
                    until.strftime("%Y-%m-%d %H:%M UTC")
                )),
                None => {
                    let (whose, ask) = if state.pool.is_unproven_pause(budget.index) {
                        (
                            "may no longer be rolltop's pause (someone has rewritten the budgets since)",
                            "check that nobody else wants it",
                        )
                    } else {
                        ("rolltop did not add", "ask whoever added it")
                    };
                    let why = format!(
                        "{name} has a disruption budget of 0 that {whose}, so no node would be replaced; {ask}, and lift \
                         it with `{}`",
                        findings::command_to_lift(state, &budget)
                    );
                    // Going back also keeps the bad AMI off new nodes, which no budget may stand in the way of.
                    if matches!(intent, Intent::Rollback(_)) && self.new_image.is_some() {
                        self.proposal.warn(why);
                    } else {
                        self.proposal.refuse(GuardId::Unsupported, why);
                    }
                }
            }
        }
        let at_once = state.pool.at_once(size, state.now);
        if intent
            .roll_options()
            .and_then(|options| options.batch)
            .is_some_and(|batch| batch.of(size) < at_once)
        {
            let why = format!(
                "the budgets of {name} let Karpenter replace {at_once} at a time, which is more than the batch size; \
                 lower them with `{}`",
                state.kubectl.command(&["edit", "nodepool", name])
            );
            self.proposal.refuse_with_hint(GuardId::Unsupported, why, Hint::Disable(Feature::Batch));
        } else if at_once >= size && size > 1 {
            let nodes = counted(size, "node");
            self.proposal
                .warn(format!("No budget of {name} keeps Karpenter from replacing all {nodes} at once."));
        }
    }
}

fn describe_budgets(pool: &NodePool) -> Text {
    format!("budgets {}", serde_json::Value::from(pool.budgets())).into()
}
