//! Makes the read requests, and assembles groups from the replies.

mod boot_log;
mod event_log;
mod list;
mod locate;
mod snapshot;

pub use boot_log::boot_log;
pub use event_log::event_log;
pub use list::{list, probe};
pub use locate::locate;
pub use snapshot::{SnapshotDetail, add_detail, detail_needed, rolls, snapshot, snapshot_for_cancel};

use std::net::IpAddr;

use super::model::{self, ClusterSnapshot, Image, NodeGroupView};
use super::{api, findings};
use crate::clouds::ReadOptions;
use crate::clouds::spot::client::Client;
use crate::fleet::{Group, History, Member, ResourceId, Target};
use crate::http::Result;
use crate::text::Text;

/// Reads the whole cluster that `id` belongs to.
pub async fn read(client: &Client, id: &ResourceId, options: ReadOptions<'_>) -> Result<Vec<Group>> {
    let mut snapshot = snapshot(client, &locate(client, id).await?).await?;
    let detail = if options.detailed {
        SnapshotDetail::HeartbeatAndLog
    } else {
        detail_needed(&snapshot, options.history)
    };
    add_detail(client, &mut snapshot, detail).await;
    Ok(groups(&snapshot, options.history))
}

pub async fn node_address(client: &Client, group: &Group, member: &Member) -> Result<Option<IpAddr>> {
    let nodes = api::nodes(&client.reader, &locate(client, &group.id).await?).await?;
    let node = nodes.into_iter().map(model::Node::from_item).find(|node| node.id == member.id);
    Ok(node.and_then(|node| node.wire.ip_address.or(node.wire.public_ip)))
}

/// Returns a group for each node group, followed by the cluster's.
pub fn groups(snapshot: &ClusterSnapshot, history: &dyn History) -> Vec<Group> {
    let view = |node_group| NodeGroupView::new(snapshot, node_group, history);
    let mut groups: Vec<_> = snapshot.node_groups.iter().map(|node_group| group(&view(node_group))).collect();
    let template = view(&snapshot.cluster.template);
    let mut cluster = model::cluster_group(&template, group(&template), &groups, history);
    findings::add_to_cluster(&mut cluster, &groups);
    groups.push(cluster);
    groups
}

/// Returns the group of one node group, with its findings.
pub fn group(view: &NodeGroupView) -> Group {
    let mut group = model::to_group(view);
    group.findings = findings::of(view, &group);
    group
}

/// Whether `reference`, which an operator typed, means the same image as `target`.
pub fn is_target(client: &Client, group: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
    let Some(cluster) = client.cached_cluster(&group.id) else { return Ok(false) };
    Ok(Image::parse(reference, cluster.flavour, &target.reference)?.matches(&target.reference))
}
