//! Plans a change of a group's template.

use super::patch::{patch_step, without_rolling};
use super::preflight::check_new_vms;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::ids::{Scope, TemplateId};
use crate::clouds::gcp::mig::model::{
    Flexibility, Mig, MigSnapshot, Release, Version, describe_versions, same_versions,
};
use crate::clouds::gcp::template::api::get_template;
use crate::clouds::gcp::template::model::{candidates, is_copy_name};
use crate::clouds::gcp::template::read::choices;
use crate::clouds::gcp::template::wire::Template;
use crate::clouds::shared::optional::{if_found, optional};
use crate::plan::{GuardId, TargetSpec, Undo};
use crate::text::Text;

/// This precondition key is stored in the journal, so its spelling must not change.
const TEMPLATE_KEY: &str = "template";

pub async fn plan_repoint(builder: &mut PlanBuilder<'_>, snapshot: &MigSnapshot) -> Result<(), PlanError> {
    let (mig, name) = (&snapshot.mig, &snapshot.mig.id.name);
    let Some(versions) = new_versions(builder, snapshot).await? else {
        builder.proposal.note(format!("{name} already uses {}.", describe_versions(mig.versions())));
        return Ok(());
    };
    let summary = format!("point {name} at {}, replacing no VM", describe_versions(&versions));
    let added = versions.iter().filter(|version| !mig.has_version(&version.release));
    let templates: Vec<_> = added.map(|version| version.release.template.clone()).collect();
    let step = patch_step(builder, mig, without_rolling(Some(versions)), summary)?;
    builder.proposal.steps.push(step);
    check_new_vms(builder, snapshot, &templates).await;
    let who = if mig.updates_on_repair { "New VMs, and every VM that is repaired," } else { "Only new VMs" };
    builder.proposal.end_state.push(format!("{who} get the template, until `rolltop roll {name}`.").into());
    if mig.policy().is_proactive() {
        builder
            .proposal
            .end_state
            .push("The policy stays OPPORTUNISTIC while any VM is on another version.".into());
        builder.add_drift("update_policy.type");
    }
    Ok(())
}

/// The versions that the request asks for, or `None` if the group already has them.
pub async fn new_versions(
    builder: &mut PlanBuilder<'_>,
    snapshot: &MigSnapshot,
) -> Result<Option<Vec<Version>>, PlanError> {
    let mig = &snapshot.mig;
    let to =
        builder.change.to.as_ref().ok_or_else(|| PlanError::usage("no template was given to repoint to"))?;
    let (id, template) = resolve_template(builder, to.reference(), mig).await?;
    builder.proposal.require(TEMPLATE_KEY, format!("{} (id {})", id.name, template.id));
    check_compatible(builder, mig, &id, &template).await;

    // A rollback ends a canary, unless it undoes a change of only one version.
    let keeps_one_version = builder.is_rollback() && builder.change.from.is_none();
    let follows_canary = builder.request.intent.roll_options().is_some_and(|options| options.after_canary);
    let changed = match mig.versions() {
        // The canary has replaced the version that `from` names.
        versions
            if follows_canary
                && versions.len() > 1
                && versions.iter().any(|it| it.release.template == id)
                && builder.change.from.is_some()
                && version_to_change(builder, mig).is_err() =>
        {
            return Ok(None);
        }
        [first, ..] if keeps_one_version => mig.main_version().unwrap_or(first),
        [only] if builder.change.from.is_none() || only.release.template == id => only,
        _ => version_to_change(builder, mig)?,
    };
    // VMs that already run the template are left alone only if the version also gets their version name.
    let saved = mig.versions().iter().map(|version| &version.release);
    let mut in_use =
        saved.chain(snapshot.previous()).chain(snapshot.vms.iter().filter_map(|vm| vm.release.as_ref()));
    let name = match (in_use.find(|release| release.template == id), to) {
        (Some(release), _) => release.name.clone(),
        (None, TargetSpec::Remembered { target, .. }) => Release::version_name_of(target),
        (None, TargetSpec::Named(_)) => changed.release.name.clone(),
    };
    let release = Release { template: id, name };
    let mut kept = mig.versions().iter().filter(|version| *version != changed);
    let versions = if keeps_one_version || kept.all(|version| version.release.template == release.template) {
        if mig.versions().len() > 1 {
            builder
                .proposal
                .warn(format!("This ends the canary: {} becomes the only version.", release.template.name));
        }
        vec![Version { release, size: None }]
    } else {
        let swap = |version: &Version| Version {
            release: if version == changed { &release } else { &version.release }.clone(),
            size: version.size,
        };
        mig.versions().iter().map(swap).collect()
    };
    if same_versions(&versions, mig.versions()) {
        return Ok(None);
    }
    if mig.flexibility == Some(Flexibility::Disks) {
        builder.proposal.warn(format!(
            "The instance selections of {} have their own disks, which override the template's. To change those images, edit instanceFlexibilityPolicy.",
            mig.id.name
        ));
    }
    let old_templates = mig.versions().iter().map(|version| &version.release.template);
    for copy in
        old_templates.filter(|id| is_copy_name(id) && versions.iter().all(|it| it.release.template != **id))
    {
        let reminder = format!(
            "Once no group uses the copy {0}, delete it with `rolltop delete template/{0}`.",
            copy.name
        );
        builder.proposal.end_state.push(reminder.into());
    }
    builder.add_drift("version.instance_template");
    builder.proposal.undo =
        Undo::By(format!("rolltop repoint {} --to {}", mig.id.name, changed.release.template.name).into());
    Ok(Some(versions))
}

/// Finds the version that the request's `from` refers to. A stale `from` must not turn a change of the canary
/// into a change of every VM.
fn version_to_change<'m>(builder: &PlanBuilder<'_>, mig: &'m Mig) -> Result<&'m Version, PlanError> {
    let (group, versions) = (&mig.id.name, mig.versions());
    let Some(from) = &builder.change.from else {
        return Err(PlanError::WhichVersion {
            group: group.into(),
            versions: versions.iter().map(|version| Text::of(&version.release.template)).collect(),
        });
    };
    let matching = candidates(from, &mig.id).map_err(PlanError::Usage)?;
    versions.iter().find(|version| matching.contains(&version.release.template)).ok_or_else(|| {
            PlanError::usage(format!(
                "{group} does not use {from}; it uses {}. If an earlier run changed it, finish with `rolltop roll {group}`",
                describe_versions(versions)
            ))
        })
}

/// Finds the one template that `reference` refers to.
async fn resolve_template(
    builder: &PlanBuilder<'_>,
    reference: &str,
    mig: &Mig,
) -> Result<(TemplateId, Template), PlanError> {
    let mut found = Vec::new();
    for id in candidates(reference, &mig.id).map_err(PlanError::Usage)? {
        match if_found(get_template(builder.client, &id).await) {
            Ok(template) => found.extend(template.map(|template| (template.canonical(&id), template))),
            Err(error) if found.is_empty() || error.is_transient() => return Err(error.into()),
            // A global template was found, and this login may not be allowed to read regional ones.
            Err(error) => tracing::debug!("cannot read {id}: {error}"),
        }
    }
    found.dedup_by(|(_, one), (_, other)| one.self_link.is_some() && one.self_link == other.self_link);
    if found.len() > 1 {
        let both = Text::list(found.iter().map(|(id, _)| id), 2);
        return Err(PlanError::usage(format!(
            "{reference} is both a global and a regional template; choose one of {both}"
        )));
    }
    if let Some(only) = found.pop() {
        return Ok(only);
    }
    let known = optional(choices(builder.client, &mig.id)).await.unwrap_or_default();
    let similar = known
        .iter()
        .map(|choice| &choice.target.label)
        .filter(|name| strsim::jaro_winkler(name, reference) > 0.85);
    let similar = Text::list(similar, 3);
    let mut message = format!("{} has no instance template {reference}", mig.id.project);
    if !similar.is_empty() {
        message += &format!("; did you mean {similar}?");
    }
    Err(PlanError::NoSuchTarget(message.into()))
}

/// Refuses a template that Compute would reject for this group.
async fn check_compatible(builder: &mut PlanBuilder<'_>, mig: &Mig, id: &TemplateId, template: &Template) {
    if id.scope != Scope::Global && id.scope != mig.id.scope.region() {
        let (there, here) = (id.scope.location(), mig.id.scope.location());
        builder.proposal.refuse(
            GuardId::Unsupported,
            format!("{} is for groups in {there}, and {} is in {here}", id.name, mig.id.name),
        );
    }
    let Some(current) = mig.main_version() else { return };
    let current = optional(get_template(builder.client, &current.release.template)).await;
    if let Some((old, new)) =
        current.as_ref().and_then(Template::network).zip(template.network()).filter(|(old, new)| old != new)
    {
        builder.proposal.refuse(
            GuardId::Unsupported,
            format!("{} is on the network {new}, but a group cannot move from the network {old}", id.name),
        );
    }
}
