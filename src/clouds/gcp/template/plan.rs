//! Plans moving groups off a template to an exact copy, and deleting the template.

use futures::future::join_all;

use super::CAPABILITIES;
use super::action::{CheckUnused, CopyTemplate, DeleteTemplate, TemplateAction};
use super::api::get_template;
use super::model::{COPY_INFIX, is_named};
use super::wire::Template;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::{PlanBuilder, check_step};
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::{Id, TemplateId};
use crate::clouds::gcp::mig::model::{Mig, Release, Version};
use crate::clouds::gcp::mig::plan::{patch_step, require_settings, without_rolling};
use crate::clouds::gcp::mig::read::{
    ReadDetail, assemble_group, complete_snapshot, get_mig, group_summary, groups_using,
};
use crate::clouds::shared::optional::if_found;
use crate::fleet::GroupHistory;
use crate::plan::{GuardId, Intent, Step, Undo};
use crate::text::Text;

/// This precondition key is stored in the journal, so its spelling must not change.
const TEMPLATE_ID_KEY: &str = "template id";

/// Plans a request for a template.
pub async fn plan(builder: &mut PlanBuilder<'_>, id: &TemplateId) -> Result<(), PlanError> {
    builder.proposal.resources.push(id.resource());
    builder.proposal.capabilities = Some(&CAPABILITIES);
    match &builder.request.intent {
        Intent::Delete { .. } | Intent::Recover { .. } => free_template(builder, id).await,
        // A template's capabilities refuse these, and it has no setting to restore.
        Intent::Cancel | Intent::Roll(_) | Intent::Repoint { .. } | Intent::Rollback(_) | Intent::Restore => {
            Ok(())
        }
    }
}

async fn free_template(builder: &mut PlanBuilder<'_>, asked: &TemplateId) -> Result<(), PlanError> {
    let Some(template) = if_found(get_template(builder.client, asked).await)? else {
        builder.proposal.note(format!("{} no longer exists.", asked.name));
        return Ok(());
    };
    let id = template.canonical(asked);
    let deletes = matches!(builder.request.intent, Intent::Delete { .. });
    builder.proposal.require(TEMPLATE_ID_KEY, &template.id);
    let users = groups_using(builder.client, &id, &template.id).await?;
    if let Some(gap) = users.gaps.first() {
        let reason = format!("{} may be used by groups that could not be listed: {gap}", id.name);
        if deletes || users.found.is_empty() {
            builder.proposal.refuse(GuardId::Unreadable, reason)
        } else {
            builder.proposal.warn(reason)
        }
    } else if users.found.is_empty() {
        builder.proposal.note(format!("{} is free: no instance group uses it.", id.name));
    }
    if !users.found.is_empty() {
        move_to_copy(builder, &id, &template, users.found).await?;
        let summary = if users.gaps.is_empty() {
            format!("check that {} is free: no instance group uses it", id.name)
        } else {
            format!("check that no group that can be listed uses {}", id.name)
        };
        let check = TemplateAction::CheckUnused(CheckUnused {
            template: id.clone(),
            numeric_id: template.id.clone(),
        });
        builder.proposal.steps.push(check_step(&id.id(), summary, check));
    }
    if deletes {
        let deletion = DeleteTemplate {
            template: id.clone(),
            numeric_id: template.id,
            idempotency_key: builder.idempotency_keys.next_key(),
        };
        let request = deletion.request(&builder.client.request_ids)?;
        let step = builder.write_step(
            &id.id(),
            format!("delete the template {}", id.name),
            TemplateAction::Delete(deletion),
            &request,
        );
        builder.proposal.steps.push(Step { deletes: Some((&id.name).into()), ..step });
        builder.proposal.undo = Undo::Impossible("a deleted template cannot be recovered".into());
    }
    Ok(())
}

/// Copies the template, and points every group that uses it at the copy.
async fn move_to_copy(
    builder: &mut PlanBuilder<'_>,
    id: &TemplateId,
    template: &Template,
    users: Vec<Mig>,
) -> Result<(), PlanError> {
    let copy_id = template.copy_id(id);
    let action = CopyTemplate {
        original: id.clone(),
        numeric_id: template.id.clone(),
        copy_id: copy_id.clone(),
        idempotency_key: builder.idempotency_keys.next_key(),
    };
    match if_found(get_template(builder.client, &copy_id).await)? {
        Some(existing) if existing.is_identical_to(template) => {
            builder.proposal.note(format!("{} already exists and is an exact copy.", copy_id.name))
        }
        Some(_) => builder.proposal.refuse(GuardId::Unsupported, action.mismatch()),
        None => {
            let request = action.request(&builder.client.request_ids, template)?;
            let summary = format!("copy {} exactly, as {}", id.name, copy_id.name);
            let step = builder.write_step(&id.id(), summary, TemplateAction::Copy(action), &request);
            builder.proposal.steps.push(step);
        }
    }
    // The patches need only the groups' settings. The VMs are read just for display, so a failure is only
    // logged.
    let reads = users.iter().map(|mig| complete_snapshot(builder.client, mig.clone(), ReadDetail::Minimal));
    for (mig, snapshot) in users.iter().zip(join_all(reads).await) {
        let mut group = match snapshot {
            Ok(snapshot) => assemble_group(&snapshot, &GroupHistory::default()),
            Err(error) => {
                tracing::debug!("cannot list the VMs of {}: {error}", mig.id);
                group_summary(mig)
            }
        };
        group.owner = group.owner.or_else(|| template.owner());
        if !builder.client.filter.matches(&group) {
            builder.proposal.refuse(
                GuardId::Unsupported,
                format!("{} uses {}, but is excluded by this source's filter", group.name, id.name),
            );
        }
        builder.proposal.groups.push(group);
        repoint_to_copy(builder, mig, |named| is_named(named, id, &template.id), &copy_id)?;
    }

    let proactive =
        Text::list(users.iter().filter(|user| user.policy().is_proactive()).map(|user| &user.id.name), 8);
    if !proactive.is_empty() {
        builder.proposal.warn(format!(
            "The policy of {proactive} stays OPPORTUNISTIC. A deploy that sets PROACTIVE again replaces their VMs."
        ));
        builder.add_drift("update_policy.type");
    }
    if let Some(family) = template.image_family() {
        builder.proposal.warn(format!(
            "The template boots the image family {family}, so new VMs get its newest image, as they did before."
        ));
    }
    builder.add_drift("version.instance_template");
    builder.proposal.handles_running = true;
    builder.proposal.end_state.push(
        format!(
            "No VM is replaced. Refresh the deploy tool's state, run it again, and then delete {}.",
            copy_id.name
        )
        .into(),
    );
    builder.proposal.undo = Undo::By(format!("repoint the groups to {}, while it exists", id.name).into());
    Ok(())
}

/// Every version is sent with its name and size. Otherwise a canary would be lost, or a roll would start.
fn repoint_to_copy(
    builder: &mut PlanBuilder<'_>,
    mig: &Mig,
    is_old: impl Fn(&TemplateId) -> bool,
    copy_id: &TemplateId,
) -> Result<(), PlanError> {
    let name = &mig.id.name;
    let swap = |version: &Version| match &version.release {
        release if is_old(&release.template) => Version {
            release: Release { template: copy_id.clone(), name: release.name.clone() },
            size: version.size,
        },
        _ => version.clone(),
    };
    let change = without_rolling(Some(mig.versions().iter().map(swap).collect()));
    let step =
        patch_step(builder, mig, change, format!("point {name} ({}) at the copy", mig.id.scope.location()))?;
    builder.proposal.steps.push(step);
    require_settings(builder, mig, &format!("{name} in {}: ", mig.id.scope.location()));
    if mig.is_updating() {
        builder.proposal.warn(format!("{name} is rolling, and this stops its rollout."));
    }
    Ok(())
}

/// Whether `other` is the template under its own name, or a group that uses the template or its copy.
pub async fn may_write_for(client: &Client, asked: &TemplateId, other: Id) -> Result<bool, PlanError> {
    // The plan's last write may have deleted it already.
    let template = if_found(get_template(client, asked).await)?;
    Ok(match other {
        Id::Template(other) => match template {
            Some(template) => template.canonical(asked).id() == other.id(),
            None => if_found(get_template(client, &other).await)?.is_none(),
        },
        Id::Group(group) => get_mig(client, &group).await?.versions().iter().any(|version| {
            let used = &version.release.template;
            template.as_ref().map_or_else(
                || used.name.contains(COPY_INFIX),
                |template| {
                    let id = template.canonical(asked);
                    is_named(used, &id, &template.id) || used.id() == template.copy_id(&id).id()
                },
            )
        }),
        Id::Pool(_) => false,
    })
}
