//! Plans a roll, a repoint or a rollback. All three have the same stages: an optional cancel, an optional write
//! to the model, the kind of roll that the upgrade mode allows, and restoring any temporary settings.

mod members;
mod paced;
mod planner;
mod platform;
mod preflight;

use self::planner::RollPlanner;
use self::preflight::run_preflight;
use super::{LAST_UPGRADE_KEY, OS_UPGRADE_KEY};
use crate::clouds::PlanError;
use crate::clouds::azure::action::PlanResult;
use crate::clouds::azure::client::Client;
use crate::clouds::azure::image::{Image, image_choices, latest_version};
use crate::clouds::azure::scale_set::action::change::preserved_fields;
use crate::clouds::azure::scale_set::model::snapshot::SetSnapshot;
use crate::clouds::azure::scale_set::wire::Mode;
use crate::clouds::shared::canary;
use crate::fleet::Feature;
use crate::plan::{GroupChange, GuardId, Hint, Intent, Proposal, Undo};
use crate::text::{Text, counted};

pub async fn plan_roll(
    client: &Client,
    set: &SetSnapshot,
    intent: &Intent,
    change: &GroupChange,
    mut proposal: Proposal,
) -> PlanResult {
    let name = &set.id.name;
    let Some(current) = &set.image else {
        return Ok(proposal.refused(
            GuardId::Unsupported,
            format!("{name} has no image in its model; its VMs are created and changed individually"),
        ));
    };
    let to = match &change.to {
        Some(destination) => {
            Image::parse(destination.reference(), Some(current)).map_err(PlanError::Usage)?
        }
        None => current.clone(),
    };
    if to.is_marketplace() != current.is_marketplace() {
        let message = format!(
            "Azure cannot switch {name} between a marketplace image and a custom one; create a new scale set instead"
        );
        return Ok(proposal.refused(GuardId::Unsupported, message));
    }
    if to != *current {
        check_image_exists(client, set, &to, &mut proposal).await?;
        describe_repoint(set, current, &to, &mut proposal);
    }

    if !intent.queues()
        && let Some(run) = set.start_id()
    {
        proposal.require(LAST_UPGRADE_KEY, run);
    }
    let updates_automatically = set.model.mode() != Mode::Manual && set.updatable().next().is_some();
    if intent.roll_options().is_none() && to == *current {
        return Ok(proposal.nothing_to_do(format!("{name} already uses {}.", to.label())));
    }
    if intent.roll_options().is_none() && updates_automatically {
        let message = format!(
            "{name} is in {} mode, where changing the image upgrades all {}",
            set.model.mode(),
            counted(set.updatable().count(), "instance")
        );
        proposal.refuse_with_hint(GuardId::StartsRollout, message, Hint::Enable(Feature::Roll));
        return Ok(proposal);
    }
    let names_latest = matches!(intent, Intent::Repoint { .. }) && to == *current && to.follows_latest();
    let has_newer_build = names_latest && check_for_newer_build(client, set, &to, &mut proposal).await;
    let earlier_changes = &change.pending_restores;
    let mut proposal = RollPlanner {
        client,
        set,
        from: current,
        to: &to,
        intent,
        earlier_changes,
        has_newer_build,
        proposal,
    }
    .plan()?;
    if intent.canary().is_some() {
        canary::describe(&mut proposal);
    }
    Box::pin(run_preflight(client, set, &to, &mut proposal)).await;
    if let outdated_count @ 1.. = set.standby_behind(&to) {
        let warning = format!(
            "The standby pool has {} on an image other than {}, and a scale-out may put those into service. Replace them first.",
            counted(outdated_count, "VM"),
            to.label()
        );
        proposal.warn(warning);
    }
    if !set.attached.is_empty() && intent.roll_options().is_some() {
        let (vms, names) = (counted(set.attached.len(), "attached VM"), Text::list(&set.attached, 10));
        proposal.note(format!("Skips {vms}, not created from the model: {names}."));
    }
    Ok(proposal)
}

/// Whether `latest` now resolves to a version that no instance runs.
async fn check_for_newer_build(
    client: &Client,
    set: &SetSnapshot,
    image: &Image,
    proposal: &mut Proposal,
) -> bool {
    let (Some(newest), Some(location)) = (&set.newest_build, &set.model.location) else { return false };
    match latest_version(client, image, &set.id.subscription, location).await {
        Ok(latest) => latest.is_some_and(|latest| latest.sort_key() > newest.sort_key()),
        Err(error) => {
            let warning = format!(
                "Could not check for a version newer than {} ({}). `rolltop roll {} --upgrade os` upgrades to the newest.",
                newest.label(),
                error.kind.label(),
                set.id.name
            );
            proposal.warn(warning);
            false
        }
    }
}

/// An empty or unreadable list proves nothing, so Azure is left to validate the write.
async fn check_image_exists(
    client: &Client,
    set: &SetSnapshot,
    image: &Image,
    proposal: &mut Proposal,
) -> Result<(), PlanError> {
    let (Some(version), Some(location)) = (image.version(), &set.model.location) else { return Ok(()) };
    match image_choices(client, image, &set.id.subscription, location).await {
        Ok(known) if known.is_empty() || known.iter().any(|choice| choice.target.label == version) => Ok(()),
        Ok(known) => {
            let versions = Text::list(known.iter().map(|choice| &choice.target.label), 6);
            Err(PlanError::NoSuchTarget(
                format!("{} does not exist; the versions are {versions}", image.reference()).into(),
            ))
        }
        Err(error) => {
            proposal.warn(format!("Could not check that {version} exists ({}).", error.kind.label()));
            Ok(())
        }
    }
}

fn describe_repoint(set: &SetSnapshot, from: &Image, to: &Image, proposal: &mut Proposal) {
    for (field, value) in preserved_fields(&set.model) {
        proposal.require(field, value);
    }
    proposal.require(OS_UPGRADE_KEY, if set.model.has_automatic_os_upgrade() { "on" } else { "off" });
    proposal
        .drift
        .push(if to.is_marketplace() { "source_image_reference" } else { "source_image_id" }.into());
    let back = if from.is_same_family(to) {
        from.version().unwrap_or("latest").to_owned()
    } else {
        from.reference()
    };
    let roll = if proposal.groups.iter().any(|group| group.members().is_empty()) { "" } else { " --roll" };
    proposal.undo = Undo::By(format!("rolltop repoint {} --to {back}{roll}", set.id.name).into());
    if to.is_marketplace() && !from.is_same_family(to) {
        proposal.warn("Azure does not always allow a change of publisher, offer or SKU. If it refuses, no instance is updated.");
    }
}
