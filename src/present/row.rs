//! Short phrases that describe a group, for table cells and status lines.

use super::Arrow;
use crate::fleet::{GroupKind, Phase, Row, Unverified};
use crate::text::or_unknown;

/// Rounds down, so that 100% means finished.
pub fn percentage(row: &Row) -> Option<String> {
    // The epsilon keeps a product such as 0.29 * 100 from rounding down to 28.
    row.group.progress().map(|progress| format!("{}%", (progress * 100.0 + 1e-9).floor()))
}

/// The share of members that are updated. The cloud's own figure for a rollout counts other things, so it is used
/// only where members report no version.
pub fn updated_share(row: &Row) -> Option<f64> {
    match (row.group.counts.on_target, row.group.counts.total) {
        (Some(updated), Some(total @ 1..)) => Some((f64::from(updated) / f64::from(total)).min(1.0)),
        _ => row.group.progress(),
    }
}

/// `count` out of the group's size, as in `3/12`.
pub fn fraction(row: &Row, count: Option<u32>) -> String {
    format!("{}/{}", or_unknown(count), or_unknown(row.group.counts.total))
}

/// `1.41.0 → 1.42.0`, or only the current version once the group has settled.
pub fn transition(row: &Row, arrow: Arrow) -> String {
    let current = or_unknown(row.group.target.as_ref().map(|target| &target.label));
    match &row.group.previous {
        Some(previous) if row.phase() != Phase::Settled => format!("{} {arrow} {current}", previous.label),
        _ => current,
    }
}

/// `3/12 updated, 9/12 healthy, batch 1 of 4`.
pub fn counts(row: &Row) -> String {
    let counts = row.group.counts;
    let mut parts = vec![
        format!("{} updated", fraction(row, counts.on_target)),
        format!("{} healthy", fraction(row, counts.healthy)),
    ];
    if let Some(batch) = row.batch()
        && row.phase() != Phase::Settled
    {
        parts.push(format!("batch {} of {}", batch.number, batch.of));
    }
    parts.extend(row.hold.map(|hold| hold.to_string()));
    parts.extend(unverified(&row.unverified()));
    parts.join(", ")
}

/// What can be typed as a group's image or template, for a field whose list may lack it.
pub fn reference_forms(kind: GroupKind) -> &'static str {
    match kind {
        GroupKind::ScaleSet => "a version, an image id, or a URN (publisher:offer:sku:version)",
        GroupKind::InstanceGroup => "a template's name, path or URL",
        GroupKind::AutoScalingGroup => "a launch template version, or TEMPLATE:VERSION",
        GroupKind::NodePool => "a version",
        _ => "an image id",
    }
}

/// `health and version unverified`, or `None` if everything is verified.
pub fn unverified(facts: &[Unverified]) -> Option<String> {
    if facts.is_empty() {
        return None;
    }
    let facts: Vec<_> = facts.iter().map(ToString::to_string).collect();
    Some(format!("{} unverified", facts.join(" and ")))
}

/// The vendor's word for what a group's members are made from.
pub fn target_noun(kind: GroupKind) -> &'static str {
    match kind {
        GroupKind::ScaleSet
        | GroupKind::OceanCluster
        | GroupKind::OceanNodeGroup
        | GroupKind::KarpenterNodePool => "image",
        GroupKind::InstanceGroup | GroupKind::AutoScalingGroup => "template",
        GroupKind::NodePool => "version",
    }
}
