//! Plans a roll: checks that the group allows it, and chooses whether Compute or rolltop paces it.

use std::collections::HashSet;

use futures::future::join_all;

use super::paced::plan_paced;
use super::patch::{patch_step, without_rolling};
use super::platform::plan_by_platform;
use super::policy::add_restore_steps;
use super::preflight::{check_new_vms, check_zones};
use super::projected::ProjectedGroup;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::ids::TemplateId;
use crate::clouds::gcp::mig::model::{MigSnapshot, Version, describe_versions};
use crate::clouds::gcp::template::api::get_template;
use crate::clouds::gcp::wire::UpdateAction;
use crate::clouds::shared::batches::MemberFilter;
use crate::clouds::shared::optional::optional;
use crate::fleet::{Feature, Group};
use crate::plan::{GuardId, Hint, RollOptions, TargetChange, Undo, Violation};

pub async fn plan_roll(
    builder: &mut PlanBuilder<'_>,
    snapshot: &MigSnapshot,
    group: &Group,
    versions: Option<Vec<Version>>,
    options: &RollOptions,
) -> Result<(), PlanError> {
    let (mig, name) = (&snapshot.mig, &group.name);
    builder.proposal.handles_running = builder.is_rollback();
    let projected = ProjectedGroup::of(snapshot, versions);
    warn_of_image_family(builder, &projected).await;
    let replaces_all = options.include_current || mig.has_pending_config && !builder.is_rollback();
    if projected.outdated().next().is_none() && (!replaces_all || projected.vms.is_empty()) {
        let Some(versions) = projected.new_versions else {
            builder
                .proposal
                .note(format!("Every VM of {name} already runs {}.", describe_versions(mig.versions())));
            // The canary left the updater off, even if it took every VM.
            return if options.after_canary { add_restore_steps(builder, mig) } else { Ok(()) };
        };
        let summary = format!("point {name} at {}; no VM needs replacing", describe_versions(&versions));
        let step = patch_step(builder, mig, without_rolling(Some(versions)), summary)?;
        builder.proposal.steps.push(step);
        return add_restore_steps(builder, mig);
    }
    check_max_action(builder, &projected, options).await;
    if mig.policy().minimal_action < Some(UpdateAction::Restart) && !options.include_current {
        builder.proposal.warn(format!(
            "{name} updates a VM without a restart where it can, and a changed startup script then does not run. To replace the VMs, run `rolltop roll {name} --include-current`."
        ));
    }
    let templates = templates_of_new_vms(builder, &projected, options).await;
    let is_paced = options.paced || options.canary.is_some();
    if options.canary.is_some() && mig.updates_on_repair {
        builder.proposal.warn(format!(
            "{name} has forceUpdateOnRepair, so a VM that is repaired while the canary is held is updated too."
        ));
    }
    let keeps_two_versions = projected.versions().len() > 1;
    if is_paced || mig.flexibility.is_some() {
        if !is_paced {
            builder.proposal.note(format!(
                "Compute does not update a group with instance flexibility by itself, so rolltop paces the roll of {name}."
            ));
        }
        let filter = if replaces_all { MemberFilter::All } else { MemberFilter::Outdated };
        plan_paced(builder, &projected, group, filter, options).await?;
    } else {
        if !snapshot.services.is_empty() {
            builder.proposal.note(format!(
                "Compute's updater does not wait for the load balancer of {name}. A paced roll does."
            ));
        }
        plan_by_platform(builder, snapshot, projected, options)?;
    }
    check_zones(builder, snapshot);
    check_new_vms(builder, snapshot, &templates).await;
    let old = mig.newest().map(|release| release.template.name.as_str()).unwrap_or_default();
    let changes_target =
        builder.is_rollback() || builder.proposal.steps.iter().any(|step| !step.target_changes.is_empty());
    let to = if changes_target { format!(" --to {old}") } else { String::new() };
    // A rollback would put every VM on one version.
    let command = match builder.proposal.steps.iter().flat_map(|step| &step.target_changes).next() {
        Some(TargetChange { from: Some(from), to, .. }) if keeps_two_versions && !from.is_same(to) => {
            format!("repoint {name} --from {} --to {} --roll", to.label, from.label)
        }
        _ => format!("rollback {name}{to}"),
    };
    builder.proposal.undo = Undo::By(format!("rolltop {command}, which replaces the VMs again").into());
    add_restore_steps(builder, mig)
}

/// The templates that the roll creates VMs from. It creates none if it can update them in place.
async fn templates_of_new_vms(
    builder: &PlanBuilder<'_>,
    projected: &ProjectedGroup<'_>,
    options: &RollOptions,
) -> Vec<TemplateId> {
    if options.include_current {
        projected.templates_for(projected.vms.iter().map(|(vm, _)| *vm))
    } else if projected.mig.policy().minimal_action == Some(UpdateAction::Replace)
        || least_action(builder, projected).await == UpdateAction::Replace
    {
        projected.templates_for(projected.outdated())
    } else {
        Vec::new()
    }
}

/// Compute treats all VMs of one template as identical, whichever image of a family they booted.
async fn warn_of_image_family(builder: &mut PlanBuilder<'_>, projected: &ProjectedGroup<'_>) {
    for id in projected.versions().iter().map(|version| &version.release.template) {
        let template = optional(get_template(builder.client, id)).await;
        if let Some(family) = template.as_ref().and_then(|template| template.image_family()) {
            builder.proposal.warn(format!(
                "{} boots the newest image of the family {family}, on a rollback too. VMs that already use it may run an older one; `rolltop roll {} --include-current` replaces them.",
                id.name, projected.mig.id.name
            ));
        }
    }
}

/// Checks `mostDisruptiveAllowedAction`. The group's owner set that limit, so rolltop never raises it.
async fn check_max_action(
    builder: &mut PlanBuilder<'_>,
    projected: &ProjectedGroup<'_>,
    options: &RollOptions,
) {
    let name = &projected.mig.id.name;
    let max_action = match &projected.mig.policy().most_disruptive_allowed_action {
        None | Some(UpdateAction::Replace) => return,
        Some(max_action) => max_action,
    };
    let needed = least_action(builder, projected).await;
    let refusal = |what: &str| {
        let why = format!(
            "{name} has mostDisruptiveAllowedAction {max_action}, but {what}; raise that limit in its update policy first"
        );
        Violation::new(GuardId::Unsupported, why)
    };
    if options.include_current {
        let violation = refusal("replacing up-to-date VMs needs REPLACE");
        builder.proposal.violations.push(violation.with_hint(Hint::Disable(Feature::IncludeCurrent)));
    } else if needed > *max_action {
        builder.proposal.violations.push(refusal(&format!("this update needs {needed}")));
    } else {
        builder
            .proposal
            .warn(format!("{name} allows at most {max_action}, so an update that needs more will fail."));
    }
}

/// The least disruptive action that can update every outdated VM, judging by the templates that can be read.
async fn least_action(builder: &PlanBuilder<'_>, projected: &ProjectedGroup<'_>) -> UpdateAction {
    let read = |ids: HashSet<TemplateId>| async move {
        let templates = join_all(ids.iter().map(|id| optional(get_template(builder.client, id)))).await;
        templates.into_iter().flatten().collect::<Vec<_>>()
    };
    let old = projected.outdated().filter_map(|vm| Some(vm.release.as_ref()?.template.clone()));
    let new = projected.versions().iter().map(|version| version.release.template.clone());
    let (old, new) = tokio::join!(read(old.collect()), read(new.collect()));
    let is_single = projected.versions().len() == 1;
    let needs = old.iter().filter_map(|old| {
        let others = new.iter().filter(|new| is_single || new.id != old.id);
        others.map(|new| old.least_action_to(new)).min()
    });
    needs.max().unwrap_or(UpdateAction::None)
}
