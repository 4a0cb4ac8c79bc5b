//! Diagnoses a NodePool from one read. What is wrong with its Nodes and pods is found when they are joined to it.

use serde_json::json;

use super::model::{BlockingBudget, PoolState};
use crate::causes::diagnose;
use crate::clouds::karpenter::finding_kinds::{BUDGET_BLOCKS, LAUNCH_FAILED};
use crate::fleet::{CloudName, Family, Finding, FindingKind, FixAction, Visibility, count, tally};
use crate::text::{Text, counted};

pub fn all(state: &PoolState) -> Vec<Finding> {
    [launch_failed(state), paused(state), budget_blocks(state)].into_iter().flatten().collect()
}

fn drifted(state: &PoolState) -> String {
    counted(count(state.outdated()), "drifted node")
}

fn paused(state: &PoolState) -> Option<Finding> {
    let (_, mark) = state.pool.pause().filter(|_| state.has_drift())?;
    let when = mark.at.map(|at| format!(" at {}", at.strftime("%Y-%m-%d %H:%M UTC"))).unwrap_or_default();
    let summary = format!("`rolltop cancel` paused the drift{when}, with {} left.", drifted(state));
    Some(Finding::new(FindingKind::STOPPED, summary).visible(Visibility::WhenAttentionNeeded))
}

fn budget_blocks(state: &PoolState) -> Option<Finding> {
    let budget = state.blocking_budget().filter(|_| state.has_drift())?;
    let until =
        budget.until.map(|at| format!(" until {}", at.strftime("%Y-%m-%d %H:%M UTC"))).unwrap_or_default();
    let summary =
        format!("A disruption budget of 0 keeps Karpenter from replacing {}{until}.", drifted(state));
    let applied = state
        .pool
        .metadata
        .applied_by()
        .map(|tool| format!("{tool} applies this NodePool, and may put it back"));
    let unproven = state.pool.is_unproven_pause(budget.index).then(|| {
        "rolltop paused this pool, but someone has rewritten its budgets since, so this one may be theirs"
            .to_owned()
    });
    Some(
        Finding::new(&BUDGET_BLOCKS, summary)
            .with_evidence([format!("spec.disruption.budgets[{}] is {}", budget.index, budget.raw)])
            .with_evidence(unproven)
            .with_evidence(applied)
            .with_commands([
                state.kubectl.command(&["get", "nodepool", &state.id.name, "-o", "yaml"]),
                command_to_lift(state, &budget),
            ]),
    )
}

/// The patch fails if the list has changed meanwhile. The last budget becomes the default, since none means no limit.
pub fn command_to_lift(state: &PoolState, budget: &BlockingBudget) -> Text {
    let path = format!("/spec/disruption/budgets/{}", budget.index);
    let change = match state.pool.without_pause().unwrap_or_default().len() {
        0 | 1 => json!({ "op": "replace", "path": path, "value": { "nodes": "10%" } }),
        _ => json!({ "op": "remove", "path": path }),
    };
    let patch = json!([{ "op": "test", "path": path, "value": budget.raw }, change]).to_string();
    state.kubectl.command(&["patch", "nodepool", &state.id.name, "--type", "json", "-p", &patch])
}

pub fn launch_failed(state: &PoolState) -> Option<Finding> {
    let (id, class) = (&state.id, state.pool.class_ref());
    let staying = state.claims.iter().filter(|claim| !claim.is_leaving());
    let failed: Vec<_> =
        staying.filter_map(|it| Some((&it.metadata.name, it.launch_error()?.describe()))).collect();
    let unregistered = state.pool.status.conditions.if_false("NodeRegistrationHealthy");

    let (summary, evidence, family, command) = if let Some(fault) = state.fault() {
        let has_no_ami = state.class().is_some_and(|it| it.status.conditions.if_false("AMIsReady").is_some());
        let family = if has_no_ami { Family::NotFound } else { Family::InvalidSetting };
        let selector = state.class().map(|class| format!("the class selects {}", class.selector()).into());
        let command = state.kubectl.command(&["describe", &class.kind.to_lowercase(), &class.name]);
        (format!("Karpenter can launch no node: {fault}."), Vec::from_iter(selector), Some(family), command)
    } else if let Some((claim, error)) = failed.first() {
        let summary = format!("{} failed to launch.", counted(failed.len(), "node"));
        let (family, command) = (family_of(error), state.kubectl.command(&["describe", "nodeclaim", claim]));
        (summary, tally(failed), family, command)
    } else if let Some(event) = state.capacity_shortage() {
        let command = state.kubectl.command(&[
            "get",
            "events",
            "-n",
            "default",
            "--field-selector",
            &format!("reason={}", event.reason),
        ]);
        let family = family_of(&event.message).or(Some(Family::Capacity));
        (
            "The cloud had no capacity for a new node.".to_owned(),
            vec![(&event.message).into()],
            family,
            command,
        )
    } else {
        let why = unregistered?.describe();
        let summary = "The last node that Karpenter tried to launch never joined the cluster.".to_owned();
        (
            summary,
            vec![(&why).into()],
            family_of(&why),
            state.kubectl.command(&["describe", "nodepool", &id.name]),
        )
    };
    let finding = Finding::new(&LAUNCH_FAILED, summary).with_evidence(evidence);
    let finding = Finding { family_override: family, ..finding.with_commands([command]) };
    let follows_new_image = match family {
        Some(Family::NotFound) => true,
        Some(Family::Image | Family::Bootstrap) | None => state.has_drift() && state.class().is_some(),
        Some(_) => false,
    };
    Some(if follows_new_image {
        finding.with_fix(FixAction::Rollback, vec![id.resource_id()], "roll back to the last good AMI")
    } else {
        finding
    })
}

/// Karpenter passes on EC2's own errors.
fn family_of(error: &str) -> Option<Family> {
    diagnose(CloudName::Aws, error)?.family()
}
