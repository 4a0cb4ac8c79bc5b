//! Lays out what a group's cluster shows: its Nodes, and the pods that would hold a drain.

use super::{Block, Blocks, Styled, Tone};
use crate::fleet::{Blocker, Group, Member, Node};
use crate::text::{counted, or_unknown};

/// `-o json` has the rest.
const MAX_BLOCKERS: usize = 20;

/// The context through which the cluster was read, or why it was not.
pub fn access(group: &Group) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.field("context", Tone::Plain, group.kube_context());
    blocks.field("not read", Tone::Warning, group.cluster_error());
    blocks
}

/// Everything that would hold a drain of the group. It is empty if the pods were not read.
pub fn blockers(group: &Group) -> Blocks {
    let mut blocks = Blocks::default();
    match group.blockers() {
        None => {}
        Some([]) => blocks.paragraph(Tone::Plain, "No disruption budget or pod would hold a drain now."),
        Some(blockers) => {
            let distinct = distinct(blockers.iter());
            blocks.paragraph(
                Tone::Strong,
                format!("{} would hold a drain now:", counted(distinct.len(), "blocker")),
            );
            for blocker in distinct.iter().take(MAX_BLOCKERS) {
                let body = format!("{} on {}: {}", blocker.subject(), blocker.node, blocker.reason);
                blocks.push(Block::Item { marker: marker(blocker), body: Tone::Plain.text(body) });
            }
            if let Some(more @ 1..) = distinct.len().checked_sub(MAX_BLOCKERS) {
                blocks.paragraph(Tone::Faint, format!("and {more} more, which `-o json` lists"));
            }
        }
    }
    blocks
}

/// Leaves out the repeats of a pod that several budgets cover, since one reason names them all.
pub fn distinct<'a>(blockers: impl Iterator<Item = &'a Blocker>) -> Vec<&'a Blocker> {
    let mut distinct: Vec<_> = blockers.collect();
    distinct.dedup_by(|one, next| one.reason == next.reason && one.pod == next.pod && one.node == next.node);
    distinct
}

/// Says in one word whether waiting can help.
pub fn marker(blocker: &Blocker) -> Styled {
    if blocker.permanent { Tone::Bad.text("blocked") } else { Tone::Warning.text("waiting") }
}

/// The state of a Node, such as `Ready, cordoned`.
pub fn node_state(node: &Node) -> Styled {
    let (tone, ready) = if node.ready { (Tone::Plain, "Ready") } else { (Tone::Bad, "NotReady") };
    match (node.cordoned, node.draining) {
        (true, _) => tone.text(format!("{ready}, cordoned")),
        (false, true) => tone.text(format!("{ready}, draining")),
        (false, false) => tone.text(ready),
    }
}

/// The name, the state and the kubelet version of a member's Node.
pub fn node_cells(member: &Member) -> [Styled; 3] {
    match member.node.as_deref() {
        Some(node) => [
            Tone::Plain.text(&node.name),
            node_state(node),
            Tone::Plain.text(or_unknown(node.kubelet.as_ref())),
        ],
        None => ["-", "no Node", "-"].map(|cell| Tone::Plain.text(cell)),
    }
}
