//! Plans the fix for an autohealing loop.

use super::patch::patch_step;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::finding_kinds;
use crate::clouds::gcp::ids::Scope;
use crate::clouds::gcp::mig::findings;
use crate::clouds::gcp::mig::model::{MigSnapshot, SettingsChange};
use crate::clouds::gcp::mig::wire::AutoHealingPolicy;
use crate::plan::{GuardId, Undo};

/// This precondition key is stored in the journal, so its spelling must not change.
const INITIAL_DELAY_KEY: &str = "initial delay";

pub fn plan_recover(
    builder: &mut PlanBuilder<'_>,
    snapshot: &MigSnapshot,
    finding: &str,
) -> Result<(), PlanError> {
    let (mig, name) = (&snapshot.mig, &snapshot.mig.id.name);
    if finding != finding_kinds::AUTOHEAL_LOOP.id {
        return Err(PlanError::usage(format!(
            "rolltop has no automatic fix for {finding} on an instance group"
        )));
    }
    if findings::autoheal_loop(snapshot).is_none() {
        builder.proposal.note(format!("Autohealing is no longer recreating the VMs of {name}."));
        return Ok(());
    }
    let Some(delay) = findings::longer_delay(mig) else {
        builder.proposal.refuse(
            GuardId::Unsupported,
            format!("{name} already has the maximum initial delay; check the health check and the firewall"),
        );
        return Ok(());
    };
    let was = mig.initial_delay().as_secs();
    let longer =
        |healing: &AutoHealingPolicy| AutoHealingPolicy { initial_delay_sec: Some(delay), ..healing.clone() };
    let change = SettingsChange {
        healing: Some(mig.settings.healing.iter().map(longer).collect()),
        ..SettingsChange::default()
    };
    let step =
        patch_step(builder, mig, change, format!("raise the initial delay from {was} s to {delay} s"))?;
    builder.proposal.steps.push(step);
    builder.proposal.handles_running = true;
    builder.proposal.require(INITIAL_DELAY_KEY, format!("{was} s"));
    builder.proposal.end_state.push(
        format!(
            "New VMs get {delay} s to pass their health check. If they still fail, the cause is elsewhere."
        )
        .into(),
    );
    let location = match &mig.id.scope {
        Scope::Zone(zone) => format!(" --zone {zone}"),
        Scope::Region(region) => format!(" --region {region}"),
        Scope::Global => String::new(),
    };
    let project = &mig.id.project;
    builder.proposal.undo = Undo::By(
        format!("gcloud compute instance-groups managed update {name}{location} --project {project} --initial-delay {was}").into(),
    );
    builder.add_drift("auto_healing_policies.initial_delay_sec");
    Ok(())
}
