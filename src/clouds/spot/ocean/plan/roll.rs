//! Plans one roll for everything that is selected in the cluster.

use super::builder::PlanBuilder;
use super::canary;
use crate::clouds::PlanError;
use crate::clouds::spot::ocean::action::{Action, RollSelection, RollSpec};
use crate::clouds::spot::ocean::model::{COMMENT_PREFIX, NAMED_NODES_VERB, Node, NodeGroup, SizeLimits};
use crate::fleet::{Feature, Health, Percent, UpdateStatus};
use crate::plan::{BatchSize, Disruption, GuardId, Hint, RollOptions, Step, TimeoutKind, Undo};
use crate::text::{Text, counted};

const MAX_COMMENT_LENGTH: usize = 256;

/// Nodes do not report their image, so this replaces every node of the selected groups, unless some are named.
pub fn plan(builder: &mut PlanBuilder, options: &RollOptions) -> Result<(), PlanError> {
    if !options.members.is_empty() {
        return plan_named_nodes(builder, options);
    }
    if let Some(size) = options.canary {
        return canary::plan(builder, size, options);
    }
    if options.after_canary
        && let Some(rest) = canary::select_rest(builder)
    {
        return add_roll_steps(builder, rest, options);
    }
    if !builder.is_cluster_selected() {
        let ids = builder.selected_node_groups().map(|node_group| node_group.id.clone()).collect();
        return add_roll_steps(builder, RollSelection::Groups(ids), options);
    }
    let node_groups = &builder.snapshot.node_groups;
    if node_groups.iter().any(|node_group| !builder.is_selected(&node_group.id)) {
        let names = Text::list(node_groups.iter().map(|node_group| &node_group.name), 50);
        builder
            .proposal
            .warn(format!("Rolling the cluster replaces the nodes of every node group in it: {names}."));
    }
    add_roll_steps(builder, RollSelection::Cluster, options)
}

/// The guards refuse the plan if a named node is gone or leaving.
fn plan_named_nodes(builder: &mut PlanBuilder, options: &RollOptions) -> Result<(), PlanError> {
    let snapshot = builder.snapshot;
    let (mut of, mut updates_serving_node) = (Vec::new(), false);
    for node_group in snapshot.all_node_groups() {
        let is_named = |node: &&Node| options.members.contains(&node.id);
        let named: Vec<_> = snapshot.nodes_of(&node_group.id).iter().filter(is_named).collect();
        if named.is_empty() || !(builder.is_cluster_selected() || builder.is_selected(&node_group.id)) {
            continue;
        }
        of.push(node_group.id.clone());
        let view = builder.view(node_group);
        updates_serving_node |= named
            .into_iter()
            .map(|node| view.member(node))
            .any(|member| member.is_serving() && member.update_status != UpdateStatus::OnTarget);
    }
    // The guard assumes that Ocean may pick any node of the group, but these nodes cannot spread a bad image.
    if !updates_serving_node {
        builder.proposal.waived.push(GuardId::UnhealthyTarget);
    }
    let ids = options.members.iter().cloned().collect();
    add_roll_steps(builder, RollSelection::Named { of, ids }, options)
}

pub fn add_roll_steps(
    builder: &mut PlanBuilder,
    selection: RollSelection,
    options: &RollOptions,
) -> Result<(), PlanError> {
    let snapshot = builder.snapshot;
    let cluster = &snapshot.cluster;
    let node_groups: Vec<_> =
        selection.node_group_ids(snapshot).iter().filter_map(|id| snapshot.node_group(id)).collect();
    for node_group in &node_groups {
        builder.require_same_image(node_group);
    }
    let nodes = selection.node_ids(snapshot);
    if nodes.is_empty() {
        let names = builder.selected_names();
        builder
            .proposal
            .note(format!("There is no node to replace in {names}. New nodes use the saved image."));
        return Ok(());
    }
    let spec = roll_spec(builder, selection, &node_groups, options);
    let batch = spec.batch_percent(nodes.len());
    let disrupts: Vec<_> = node_groups
        .iter()
        .filter_map(|node_group| disruption(builder, &spec.selection, node_group, batch))
        .collect();
    for disruption in &disrupts {
        builder.add_affected_group(disruption.group());
    }
    check_options(builder, options, nodes.len());
    warn_of_resource_limits(builder, &spec.selection, batch);
    warn_of_obstacles(builder, &node_groups);
    describe_roll(builder, options);

    let names = match spec.selection {
        RollSelection::Cluster => format!("all of {}", cluster.name()).into(),
        RollSelection::Named { .. } => Text::list(nodes.iter().copied(), 6),
        RollSelection::Groups(_) | RollSelection::Nodes { .. } => {
            Text::list(node_groups.iter().map(|node_group| &node_group.name), 6)
        }
    };
    let summary = format!("start one roll of {names}: {}, {batch} at a time", counted(nodes.len(), "node"));
    let request = spec.request(&cluster.reference, &nodes)?;
    let start = builder.write_step(cluster.id(), summary, Action::StartRoll(spec.clone()), &request);
    let wait = builder.wait_step("wait for the roll to finish", Action::WaitForRoll(spec));
    builder.proposal.steps.push(Step { disrupts, ..start });
    builder.proposal.steps.push(Step { timeout_kind: TimeoutKind::Rollout, ..wait });
    Ok(())
}

fn roll_spec(
    builder: &PlanBuilder,
    selection: RollSelection,
    node_groups: &[&NodeGroup],
    options: &RollOptions,
) -> RollSpec {
    let (snapshot, request) = (builder.snapshot, builder.request);
    let key = format!("{:016x}", request.idempotency_keys().next_key().as_u64_pair().1);
    let image = |node_group: &&NodeGroup| {
        let reference = builder.planned_target(node_group).map(|target| target.reference);
        (node_group.id.clone(), reference.unwrap_or_default())
    };
    RollSpec {
        comment: comment(request.intent.verb(), &key, &selection).into(),
        idempotency_key: key.into(),
        previous_roll: snapshot.rolls.latest().map(|roll| roll.id.clone()),
        selection,
        images: node_groups.iter().map(image).collect(),
        batch: options.batch(),
        // By default, Ocean continues after a batch in which half of the nodes have failed.
        min_healthy: Some(Percent::new(100)),
        respect_pdb: !options.ignore_pdb,
        queue: request.intent.queues(),
        batch_timeout: snapshot.cluster.batch_timeout(node_groups.iter().copied()),
    }
}

/// The comment also lists the node groups if they fit, because Spot does not return them for a roll on AKS or
/// a roll of selected nodes.
fn comment(verb: &str, idempotency_key: &str, selection: &RollSelection) -> String {
    let verb = if selection.is_named() { NAMED_NODES_VERB } else { verb };
    let short = format!("{COMMENT_PREFIX} {verb} {idempotency_key}");
    let ids = match selection {
        RollSelection::Cluster => return short,
        RollSelection::Groups(of) | RollSelection::Nodes { of, .. } | RollSelection::Named { of, .. } => of,
    };
    let full = ids.iter().fold(short.clone(), |comment, id| format!("{comment} {id}"));
    if full.len() <= MAX_COMMENT_LENGTH { full } else { short }
}

/// Ocean launches each batch's new nodes before it drains the old ones, so the surge equals the batch.
fn disruption<'a>(
    builder: &PlanBuilder<'a>,
    selection: &RollSelection,
    node_group: &'a NodeGroup,
    batch: Percent,
) -> Option<Disruption> {
    let nodes = selection.nodes_of(builder.snapshot, &node_group.id);
    if nodes.is_empty() {
        return None;
    }
    let view = builder.view(node_group);
    let serving = nodes.iter().filter(|node| matches!(view.health(node), Health::Healthy | Health::Unknown));
    let [total, serving] =
        [nodes.len(), serving.count()].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
    let at_once = batch.of_rounded_up(total);
    Some(Disruption::Platform { group: node_group.id.clone(), total, serving, at_once, surge: at_once })
}

fn check_options(builder: &mut PlanBuilder, options: &RollOptions, nodes: usize) {
    let smallest = nodes.div_ceil(100);
    if let Some(BatchSize::Count(count)) = options.batch
        && (count.get() as usize) < smallest
    {
        let message = format!(
            "Ocean's smallest batch is 1%, which is {smallest} of these {nodes} nodes. Use a batch of \
             {smallest} or more"
        );
        builder.proposal.refuse(GuardId::Unsupported, message);
    }
    if options.ignore_pdb && builder.snapshot.cluster.flavour().has_disruption_budgets() {
        let names = builder.selected_names();
        let message = format!("this roll of {names} would evict pods that their disruption budgets protect");
        builder.proposal.refuse_with_hint(
            GuardId::DisruptionBudget,
            message,
            Hint::Disable(Feature::IgnorePdb),
        );
    }
}

fn describe_roll(builder: &mut PlanBuilder, options: &RollOptions) {
    let proposal = &mut builder.proposal;
    proposal.note(
        "Ocean launches new nodes before it drains old ones. It forms batches by node size, so counts are \
         estimates.",
    );
    proposal.note("Ocean runs the roll itself, and stops it at the first batch in which a new node fails.");
    if builder.snapshot.cluster.flavour().has_disruption_budgets() && !options.ignore_pdb {
        proposal
            .end_state
            .push("A node is not replaced if draining it would violate a pod disruption budget.".into());
    }
    if proposal.undo == Undo::NotNeeded {
        proposal.undo = Undo::Impossible("replaced nodes are gone; cancelling stops further batches".into());
    }
}

/// Warns of the settings and conditions that may make the roll fail, or that it does not respect.
fn warn_of_obstacles(builder: &mut PlanBuilder, node_groups: &[&NodeGroup]) {
    let snapshot = builder.snapshot;
    let cluster = &snapshot.cluster;
    if let Some(problem) = snapshot.controller_problem() {
        builder.proposal.warn(format!("{problem} A roll fails without the controller."));
    }
    warn_if_full(builder, cluster.name(), snapshot.all_nodes().count(), cluster.settings.limits);
    for node_group in node_groups {
        let (name, nodes) = (&node_group.name, snapshot.nodes_of(&node_group.id).len());
        if nodes == 0 {
            continue;
        }
        if !cluster.is_template(node_group) {
            warn_if_full(builder, name, nodes, node_group.settings.limits);
        }
        if node_group.settings.restricts_scale_down {
            builder
                .proposal
                .warn(format!("{name} restricts scale-down, but a roll still replaces its nodes."));
        }
        if cluster.is_shut_down(node_group, snapshot.taken_at) {
            builder
                .proposal
                .warn(format!("{name} is in its shutdown hours, so Ocean may not launch new nodes."));
        }
    }
}

/// Spot does not document whether a roll may exceed a maximum size, so the plan warns and does not refuse.
fn warn_if_full(builder: &mut PlanBuilder, name: &str, nodes: usize, limits: SizeLimits) {
    if let Some(maximum) = limits.maximum
        && nodes >= maximum as usize
    {
        builder.proposal.warn(format!(
            "{name} is at its maximum of {}, so the roll may fail for lack of room. Raise the maximum first.",
            counted(maximum, "node")
        ));
    }
}

/// Spot does not document whether a roll may exceed these limits either.
fn warn_of_resource_limits(builder: &mut PlanBuilder, selection: &RollSelection, batch: Percent) {
    let snapshot = builder.snapshot;
    for limit in &snapshot.cluster.settings.resource_limits {
        if !limit.has_room_for_batch(snapshot.all_nodes(), selection.nodes(snapshot).into_iter(), batch) {
            builder.proposal.warn(format!(
                "{} uses {}, so the roll may fail for lack of room for a batch of new nodes. Raise \
                 autoScaler.resourceLimits first.",
                snapshot.cluster.name(),
                limit.describe(snapshot.all_nodes())
            ));
        }
    }
}
