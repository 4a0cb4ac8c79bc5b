//! Shows each draining node with the pods that hold it.

use super::pane::{LABEL_WIDTH, PaneText};
use crate::fleet::{Blocker, Group, Member, Node, PodCoverage, Row};
use crate::present::Tone;
use crate::present::cluster::{distinct, marker, node_state};
use crate::text::{Text, counted};
use crate::tui::theme::ToneStyle;

/// The Drains tab has the rest.
const MAX_SUMMARY_NODES: usize = 2;
const MAX_SUMMARY_PODS: usize = 3;

/// Writes the Drains tab: the draining nodes first, and then the others that a pod would hold.
pub fn write(out: &mut PaneText, group: &Group) {
    write_error(out, group);
    let (draining, others): (Vec<_>, Vec<_>) = nodes(group).partition(|node| node.draining);
    if draining.is_empty() && group.kube_context().is_some() {
        out.text(Tone::Plain, "No node is cordoned or draining.");
        out.gap();
    }
    for node in draining {
        write_node(out, group, node);
    }
    let held: Vec<_> = others.into_iter().filter(|node| !blockers_on(group, node).is_empty()).collect();
    if !held.is_empty() {
        out.text(Tone::Plain, format!("{} would be held if drained now:", counted(held.len(), "node")));
        out.gap();
    }
    for node in held {
        write_node(out, group, node);
    }
    match group.blockers() {
        Some([]) => out.text(Tone::Plain, "No disruption budget or pod would hold a drain now."),
        None if group.cluster_error().is_none() => out.text(Tone::Faint, "Loading the pods…"),
        _ => {}
    }
}

/// Writes a line for each of the first draining nodes that a pod holds.
pub fn write_summary(out: &mut PaneText, row: &Row) {
    let group = &row.group;
    if group.cluster_error().is_some() {
        out.text(Tone::Faint, "Its cluster was not read. The Drains tab says why.");
    }
    // A finding says the same with its reason, and must not be pushed out of a small pane.
    if group.known_blockers().is_empty() || row.findings().iter().any(|it| !it.commands.is_empty()) {
        return;
    }
    let draining = nodes(group).filter(|node| node.draining).map(|node| (node, blockers_on(group, node)));
    let held = draining.filter(|(_, blockers)| !blockers.is_empty()).take(MAX_SUMMARY_NODES);
    let line = |(node, blockers): (&Node, Vec<&Blocker>)| {
        format!(
            "{} waits for {}",
            node.name,
            Text::list(blockers.iter().map(|it| it.subject()), MAX_SUMMARY_PODS)
        )
    };
    out.field("draining", Tone::Warning, held.map(line));
}

/// Adds the selected member's Node, and the pods that would hold it.
pub fn write_member(out: &mut PaneText, group: &Group, member: &Member) {
    let Some(node) = member.node.as_deref() else { return };
    let state = node_state(node);
    let kubelet = node.kubelet.as_ref().map(|version| vec![format!("kubelet {version}").into()]);
    let parts = [vec![format!("node {}", node.name).into()], vec![state.tone.span(state.text)]];
    out.parts(parts.into_iter().chain(kubelet), " · ");
    if let Some(problem) = &node.problem {
        out.text(Tone::Bad, problem);
    }
    write_blockers(out, &blockers_on(group, node));
}

fn write_error(out: &mut PaneText, group: &Group) {
    if let Some(error) = group.cluster_error() {
        out.text(Tone::Warning, format!("The cluster was not read: {error}"));
        out.gap();
    }
}

fn write_node(out: &mut PaneText, group: &Group, node: &Node) {
    let (state, blockers) = (node_state(node), blockers_on(group, node));
    out.parts([vec![Tone::Strong.span(&node.name)], vec![state.tone.span(state.text)]], "  ");
    write_blockers(out, &blockers);
    let are_pods_read = group.cluster.as_ref().is_some_and(|it| it.pods_read != PodCoverage::NoNode);
    match blockers.first() {
        Some(first) => out.field("run", Tone::Key, [&first.command]),
        None if are_pods_read => out.text(Tone::Faint, "No pod holds it."),
        None => out.text(Tone::Faint, "Its pods were not read."),
    }
    out.gap();
}

fn write_blockers(out: &mut PaneText, blockers: &[&Blocker]) {
    for blocker in blockers {
        let (marker, text) = (marker(blocker), format!("{}: {}", blocker.subject(), blocker.reason));
        out.prefixed(marker.tone.span(format!("{:<LABEL_WIDTH$}", marker.text)), Tone::Plain, text);
    }
}

fn nodes(group: &Group) -> impl Iterator<Item = &Node> {
    group.members().iter().filter_map(|member| member.node.as_deref())
}

fn blockers_on<'g>(group: &'g Group, node: &Node) -> Vec<&'g Blocker> {
    distinct(group.known_blockers().iter().filter(|blocker| blocker.node == node.name))
}
