//! Plans changes to a node group. The only change is a version update, and every version that the operator did not
//! name is pinned.

use super::action::UpdateAction;
use super::model::NodeGroupState;
use super::read;
use super::wire::NodeVersions;
use crate::clouds::PlanError;
use crate::clouds::aws::action::Action;
use crate::clouds::aws::asg::{AsgState, InstanceCounts, ReadDetail, Replace};
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::NodeGroupId;
use crate::clouds::aws::launch_template;
use crate::clouds::aws::preflight::{self, InstanceTypes, Launch};
use crate::fleet::{Feature, Group, RolloutState};
use crate::http::Result;
use crate::plan::{
    Disruption, GroupRequest, GuardId, Hint, Intent, Proposal, RollOptions, Step, TargetChange, TargetSpec,
    TimeoutKind, Undo, Violation,
};
use crate::text::quoted;

// These are the keys of a plan's preconditions. They are stored in the journal, and must keep their spelling.
const TARGET_KEY: &str = "target";
const DESTINATION_KEY: &str = "destination";

/// Whether `reference` is an AMI release, such as `1.32.9-20260120`, rather than a launch template version.
pub fn is_release(reference: &str) -> bool {
    reference.starts_with(|c: char| c.is_ascii_digit()) && reference.contains('.') && !reference.contains(':')
}

pub async fn plan(
    client: &Client,
    id: &NodeGroupId,
    request: &GroupRequest,
    to: Option<&TargetSpec>,
) -> Result<Proposal, PlanError> {
    let detail = if request.intent.policy().preempts_plans { ReadDetail::Urgent } else { ReadDetail::Cached };
    let state = read::fetch(client, id, detail).await?;
    let (group, name) = (read::assemble(&state), &id.name);
    let mut proposal = Proposal::about(vec![group.clone()]);
    let options = match &request.intent {
        Intent::Cancel if state.running_update().is_none() => {
            return Ok(proposal.nothing_to_do(format!("No update of {name} is running.")));
        }
        Intent::Cancel => {
            let why = format!(
                "EKS cannot stop an update of {name}; wait for it to end, then run `rolltop rollback`"
            );
            return Ok(proposal.refused(GuardId::Unsupported, why));
        }
        Intent::Recover { .. } | Intent::Restore | Intent::Delete { .. } => {
            return Ok(proposal.nothing_to_do(format!("There is nothing to do for {name}.")));
        }
        Intent::Repoint { roll: None } => {
            let why = format!(
                "EKS replaces every node of {name} as soon as it is repointed, so the repoint must include a roll"
            );
            proposal.refuse_with_hint(GuardId::StartsRollout, why, Hint::Enable(Feature::Roll));
            return Ok(proposal);
        }
        Intent::Roll(options) | Intent::Rollback(options) | Intent::Repoint { roll: Some(options) } => {
            options
        }
    };
    let (own, effective) = (state.node_group.versions(), state.effective_versions());
    let is_rollback = matches!(request.intent, Intent::Rollback(_));
    if is_rollback && (own.template.is_none() || to.is_some_and(|to| is_release(to.reference()))) {
        let why = format!(
            "EKS cannot downgrade a node group to an earlier release; {name} can only go to an earlier version of its own launch template"
        );
        return Ok(proposal.refused(GuardId::Unsupported, why));
    }
    if let Some(why) = batch_too_small(&state, options) {
        proposal.refuse_with_hint(GuardId::Unsupported, why, Hint::Disable(Feature::Batch));
        return Ok(proposal);
    }
    // A queued plan pins the versions that the running update will leave.
    let base = if state.running_update().is_some() { &effective } else { &own };
    let versions = match to {
        Some(to) => requested_versions(client, &state, base, to).await?,
        None => effective.clone(),
    };
    if let Some(why) = unsupported_release(&state, base, &versions) {
        return Ok(proposal.refused(GuardId::Unsupported, why));
    }
    proposal.require(TARGET_KEY, effective.describe());
    proposal.require(DESTINATION_KEY, versions.describe());
    let has_failed = state.latest_update().is_some_and(|update| update.state() == RolloutState::Failed);
    let needs_update = match state.asgs {
        Some(_) => state.outdated_count() > 0 || state.may_run_failed_versions(),
        None => has_failed,
    };
    if versions == effective && versions == own && !needs_update {
        return Ok(proposal.nothing_to_do(format!("Every node of {name} has {}.", versions.describe())));
    }
    if let Some(why) = state.asgs().iter().find_map(AsgState::suspension_error) {
        return Ok(proposal.refused(GuardId::Unsupported, why));
    }
    if !is_rollback {
        proposal.violations.extend(known_to_fail(&state, &versions));
    }

    // A retry replaces only the nodes that the failed update left outdated.
    let replace =
        if versions == effective && state.outdated_count() > 0 { Replace::Outdated } else { Replace::All };
    let disruption = disruption(&state, &group, replace);
    let target_changes = match versions.target() {
        Some(to) if is_rollback || versions != effective => {
            vec![TargetChange { group: group.id.clone(), from: group.target.clone(), to }]
        }
        _ => Vec::new(),
    };
    let summary = format!(
        "update to {}{}",
        versions.describe(),
        if options.ignore_pdb { ", ignoring disruption budgets" } else { "" }
    );
    if versions.template.is_some() && versions.release != base.release {
        proposal.transition = Some((base.describe().into(), versions.describe().into()));
    }
    describe_outcome(&mut proposal, &state, &versions, options);
    let after = state.latest_update().map(|update| update.id.clone());
    let launched = versions.template.clone();
    let action = UpdateAction {
        node_group: id.clone(),
        versions,
        force: options.ignore_pdb,
        token: request.idempotency_keys().next_key(),
        after,
    };
    let step = Action::NodeGroup(action).into_step(client, summary)?;
    let before = Some(own.describe().into());
    proposal.steps.push(Step {
        timeout_kind: TimeoutKind::Rollout,
        before,
        disrupts: vec![disruption],
        target_changes,
        ..step
    });
    // Without a custom AMI, EKS chooses an image that suits the node group.
    if state.node_group.has_custom_ami()
        && let Some(version) = &launched
    {
        let overrides = state.asgs().iter().flat_map(|state| state.asg.launch.overrides());
        let instance_types = InstanceTypes::TemplateOr(overrides.filter_map(|it| it.instance_type).collect());
        let launch = Launch { group: name, region: &id.arn.region, version, instance_types };
        preflight::check(client, launch, &mut proposal).await;
    }
    if options.ignore_pdb {
        let why = format!("forcing the update of {name} deletes pods that their disruption budgets protect");
        proposal.refuse(GuardId::DisruptionBudget, why);
    }
    Ok(proposal)
}

async fn requested_versions(
    client: &Client,
    state: &NodeGroupState,
    base: &NodeVersions,
    to: &TargetSpec,
) -> Result<NodeVersions, PlanError> {
    let (name, reference) = (&state.id.name, to.reference());
    match &base.template {
        _ if is_release(reference) && state.node_group.has_custom_ami() => Err(PlanError::usage(format!(
            "{name} has a custom AMI, so give a version of its launch template"
        ))),
        _ if is_release(reference) => {
            Ok(NodeVersions { release: Some(reference.to_string()), ..base.clone() })
        }
        None => Err(PlanError::usage(format!(
            "{name} has no launch template, so give an AMI release such as {}",
            base.release.as_deref().unwrap_or("1.32.9-20260120")
        ))),
        Some(own) => {
            match launch_template::resolve_destination(client, &state.id.arn.region, Some(&own.template), to)
                .await?
            {
                (spec, _) if spec.template != own.template => Err(PlanError::usage(format!(
                    "EKS lets {name} use only the launch template {} that it was created with",
                    own.template
                ))),
                (_, resolved) => Ok(NodeVersions { template: Some(resolved.numbered), ..base.clone() }),
            }
        }
    }
}

/// Explains why EKS would reject a change from the release of `from` to that of `to`.
fn unsupported_release(state: &NodeGroupState, from: &NodeVersions, to: &NodeVersions) -> Option<String> {
    let (name, current, wanted) = (&state.id.name, from.release.as_ref()?, to.release.as_ref()?);
    let numbers =
        |text: &str| -> Vec<u64> { text.split(['.', '-']).map_while(|asg| asg.parse().ok()).collect() };
    // A Bottlerocket release is its own version and a commit. Other releases start with the Kubernetes version.
    let is_bottlerocket = state.node_group.has_bottlerocket();
    let rank = |release: &str| match release.split_once('-') {
        Some((version, _commit)) if is_bottlerocket => numbers(version),
        _ => numbers(release),
    };
    let is_other = |kubernetes: &&String| {
        let minor = numbers(kubernetes);
        !is_bottlerocket && rank(current).starts_with(&minor) && !rank(wanted).starts_with(&minor)
    };
    if let Some(kubernetes) = to.kubernetes.as_ref().filter(is_other) {
        return Some(format!(
            "{wanted} is not a release of Kubernetes {kubernetes}, which {name} runs and rolltop does not change; give one like {current}"
        ));
    }
    (rank(wanted) < rank(current))
        .then(|| format!("EKS cannot downgrade a node group to an earlier release, and {name} has {current}"))
}

fn batch(state: &NodeGroupState) -> u32 {
    state.node_group.update_config.batch(state.size().unwrap_or(1))
}

/// Only a smaller batch is refused, because EKS already stays within a larger one.
fn batch_too_small(state: &NodeGroupState, options: &RollOptions) -> Option<String> {
    let (name, size, at_once) = (&state.id.name, state.size().unwrap_or(1), batch(state));
    let wanted = options.batch?.of(size);
    (wanted < at_once.min(size)).then(|| {
        format!(
            "EKS updates {name} {at_once} at a time, which is more than the batch size; lower it with `aws eks \
             update-nodegroup-config --region {} --cluster-name {} --nodegroup-name {} --update-config maxUnavailable={wanted}`",
            state.id.arn.region,
            quoted(&state.id.cluster),
            quoted(name)
        )
    })
}

/// Nodes that never joined the cluster look healthy to Auto Scaling, so the failed update is the only evidence.
fn known_to_fail(state: &NodeGroupState, versions: &NodeVersions) -> Option<Violation> {
    let own = state.node_group.versions();
    let last =
        state.updates.iter().find(|update| update.replaces_nodes() && update.versions(&own) == *versions)?;
    (last.has_error("NodeCreationFailure") && state.node_group.update_config.terminates_first()).then(|| {
        let message = format!(
            "{}: EKS would terminate healthy nodes first, and nodes of {} did not join the cluster last time; fix that first, or deploy another version",
            state.id.name,
            versions.describe()
        );
        Violation::new(GuardId::UnhealthyTarget, message)
    })
}

fn disruption(state: &NodeGroupState, group: &Group, replace: Replace) -> Disruption {
    let replaced = group.members().iter().filter(|it| replace.includes(it));
    let size = group.desired.unwrap_or(1);
    let replaced = if state.asgs.is_some() {
        InstanceCounts::of(replaced)
    } else {
        InstanceCounts { total: size, serving: size }
    };
    let at_once = batch(state);
    let surge = if state.node_group.update_config.terminates_first() { 0 } else { at_once };
    // Surge nodes are removed when an update ends, and are not replaced.
    let total = group.desired.map_or(replaced.total, |size| replaced.total.min(size.max(1)));
    Disruption::Platform {
        group: group.id.clone(),
        total,
        serving: replaced.serving.min(total),
        at_once,
        surge,
    }
}

fn describe_outcome(
    proposal: &mut Proposal,
    state: &NodeGroupState,
    versions: &NodeVersions,
    options: &RollOptions,
) {
    let own = state.node_group.versions();
    proposal.warn("An update cannot be cancelled once it has started.");
    match &versions.kubernetes {
        Some(version) if versions.kubernetes != own.kubernetes => {
            proposal.warn(format!("The nodes go to Kubernetes {version}, as the previous update requested."));
        }
        Some(version) => proposal.note(format!("Kubernetes stays at {version}.")),
        None => {}
    }
    if !options.ignore_pdb
        && state.latest_update().is_some_and(|update| update.has_error("PodEvictionFailure"))
    {
        let warning = "The last update could not drain a node, and this one will also fail unless the pods can now be evicted. \
                       Ignoring disruption budgets would force them out.";
        proposal.warn(warning);
    }
    let issues = state.node_group.health.issues.iter();
    proposal.warnings.extend(
        issues.map(|issue| {
            format!("A health issue may make EKS reject the update: {}", issue.describe()).into()
        }),
    );
    let changes = [
        ("launch_template.version", versions.template != own.template),
        ("release_version", versions.release != own.release),
        ("version", versions.kubernetes != own.kubernetes),
    ];
    proposal.drift =
        changes.into_iter().filter(|(_, differs)| *differs).map(|(attribute, _)| attribute.into()).collect();
    proposal.undo = match own.template.filter(|spec| Some(spec) != versions.template.as_ref()) {
        _ if versions.release != own.release => {
            Undo::Impossible("EKS cannot downgrade a node group to an earlier release".into())
        }
        Some(spec) => Undo::By(format!("rolltop rollback {} --to {}", state.id.name, spec.version).into()),
        None => Undo::Impossible("replaced nodes are terminated".into()),
    };
}
