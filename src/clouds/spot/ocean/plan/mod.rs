//! Turns a request into a proposal. All groups of a request are in one cluster, and get at most one roll.

mod builder;
mod canary;
mod cancel;
mod repoint;
mod roll;
mod rollback;

use self::builder::PlanBuilder;
use super::read::{self, SnapshotDetail};
use crate::clouds::PlanError;
use crate::clouds::spot::client::Client;
use crate::fleet::History;
use crate::plan::{GroupRequest, GuardId, Intent, Proposal};

pub async fn plan(
    client: &Client,
    request: &GroupRequest,
    history: &dyn History,
) -> Result<Proposal, PlanError> {
    let ids: Vec<_> = request.changes.iter().map(|change| &change.id).collect();
    let first = ids.first().ok_or_else(|| PlanError::usage("no node group was selected"))?;
    let cluster = read::locate(client, first).await?;
    let (mut snapshot, listing_error) = if request.intent == Intent::Cancel {
        read::snapshot_for_cancel(client, &cluster, &ids).await?
    } else {
        (read::snapshot(client, &cluster).await?, None)
    };
    if request.intent.roll_options().is_some() {
        read::add_detail(client, &mut snapshot, SnapshotDetail::Heartbeat).await;
    }
    let mut builder = PlanBuilder::new(&client.reader, request, history, &snapshot)?;
    let malformed = builder.selected_node_groups().find(|node_group| node_group.image.is_none());
    match (&request.intent, malformed) {
        (Intent::Cancel, _) => cancel::plan(&mut builder, listing_error)?,
        (_, Some(node_group)) => {
            let message =
                format!("Spot returned a description of {} that rolltop cannot parse", node_group.name);
            builder.proposal.refuse(GuardId::Unreadable, message);
        }
        (Intent::Roll(options), _) => roll::plan(&mut builder, options)?,
        (Intent::Repoint { roll }, _) => repoint::plan(&mut builder, roll.as_ref())?,
        (Intent::Rollback(options), _) => rollback::plan(&mut builder, options)?,
        // The capabilities guard refuses this.
        (Intent::Delete { .. }, _) => {}
        (Intent::Recover { .. } | Intent::Restore, _) => builder.proposal.note("There is nothing to fix."),
    }
    Ok(builder.finish())
}
