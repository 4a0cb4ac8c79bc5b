//! Turns a request for an instance group into steps.

mod cancel;
mod members;
mod paced;
mod patch;
mod platform;
mod policy;
mod preflight;
mod projected;
mod recover;
mod repoint;
mod roll;

use self::cancel::plan_cancel;
use self::members::plan_members;
pub use self::patch::{patch_step, require_settings, without_rolling};
use self::policy::plan_restore;
use self::recover::plan_recover;
use self::repoint::{new_versions, plan_repoint};
use self::roll::plan_roll;
use super::model::{MigSnapshot, Version};
use super::read::{ReadDetail, assemble_group, read_snapshot_with_progress};
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::ids::GroupId;
use crate::clouds::gcp::template::api::get_template;
use crate::clouds::shared::canary;
use crate::clouds::shared::optional::optional;
use crate::fleet::Group;
use crate::plan::{Goal, Intent};

/// Plans a request for an instance group.
pub async fn plan(builder: &mut PlanBuilder<'_>, id: &GroupId) -> Result<(), PlanError> {
    builder.proposal.resources.push(id.resource());
    let intent = &builder.request.intent;
    if *intent == Intent::Cancel {
        return plan_cancel(builder, id).await;
    }
    let snapshot =
        read_snapshot_with_progress(builder.client, id, ReadDetail::IfBusy, &builder.history).await?;
    let group = group_with_owner(builder, &snapshot).await;
    builder.proposal.groups.push(group.clone());
    require_settings(builder, &snapshot.mig, "");
    let planned = match intent {
        Intent::Roll(options) if !options.members.is_empty() => {
            plan_members(builder, &snapshot, &group, options).await
        }
        Intent::Roll(options) => plan_roll(builder, &snapshot, &group, None, options).await,
        Intent::Repoint { roll: None } => plan_repoint(builder, &snapshot).await,
        Intent::Repoint { roll: Some(options) } | Intent::Rollback(options) => {
            let versions = new_versions(builder, &snapshot).await?;
            let is_new = |version: &&Version| !snapshot.mig.has_version(&version.release);
            let changed = versions.iter().flatten().find(is_new).map(|version| version.release.target());
            let keeps_canary = versions.as_ref().is_some_and(|versions| versions.len() > 1);
            plan_roll(builder, &snapshot, &group, versions, options).await?;
            // With a canary, the version that changes may not be the group's target.
            if keeps_canary && let Some(changed) = changed {
                let goals = Goal::all(builder.request, &builder.proposal.steps, &builder.proposal.groups);
                let (target, version) = (Some(changed.reference), Some(changed.label));
                let for_changed = |goal| Goal { target: target.clone(), version: version.clone(), ..goal };
                builder.proposal.goals = goals.into_iter().map(for_changed).collect();
            }
            Ok(())
        }
        Intent::Restore => plan_restore(builder, &snapshot),
        Intent::Recover { finding } => plan_recover(builder, &snapshot, finding),
        // A cancel was planned above, and the group's capabilities refuse a deletion.
        Intent::Cancel | Intent::Delete { .. } => Ok(()),
    };
    if intent.canary().is_some() {
        canary::describe(&mut builder.proposal);
    }
    planned
}

/// A group's name does not always show its owner, but its template's labels do.
async fn group_with_owner(builder: &PlanBuilder<'_>, snapshot: &MigSnapshot) -> Group {
    let mut group = assemble_group(snapshot, &builder.history);
    if group.owner.is_none()
        && let Some(release) = snapshot.mig.newest()
    {
        group.owner = optional(get_template(builder.client, &release.template))
            .await
            .and_then(|template| template.owner());
    }
    group
}
