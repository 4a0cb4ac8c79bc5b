//! Plans a roll of the VMs that the operator has named. It changes none of the group's settings.

use std::num::NonZeroU32;

use super::policy::{batch_within, owners_limits};
use super::preflight::{check_new_vms, check_zones};
use super::projected::ProjectedGroup;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::mig::action::{MigAction, NamedVm, Recreate};
use crate::clouds::gcp::mig::model::{MigSnapshot, Vm};
use crate::clouds::gcp::wire::UpdateAction;
use crate::clouds::shared::batches::{MemberFilter, Retry, batches};
use crate::fleet::Group;
use crate::plan::{BatchSize, Disruption, DrivenBy, GuardId, RollOptions, Step, TimeoutKind, Undo};
use crate::text::Text;

/// This uses `recreateInstances`, which unlike `applyUpdatesToInstances` keeps each VM's name and takes a
/// `requestId`. The step can therefore follow exactly these VMs, and is never applied twice.
pub async fn plan_members(
    builder: &mut PlanBuilder<'_>,
    snapshot: &MigSnapshot,
    group: &Group,
    options: &RollOptions,
) -> Result<(), PlanError> {
    let mig = &snapshot.mig;
    let named: Vec<_> =
        snapshot.vms.iter().filter(|vm| options.members.contains(&vm.path().into())).collect();
    check_allowed(builder, snapshot, &named);
    let limit = owners_limits(builder, mig).map(|limits| limits.unavailable);
    let size = NonZeroU32::new(batch_within(builder, mig, options, "maxUnavailable", limit));
    let options = RollOptions { batch: size.map(BatchSize::Count), ..options.clone() };
    for members in batches(group, MemberFilter::All, &options, Retry::Never, 0).batches {
        let is_in_batch = |vm: &&Vm| members.iter().any(|member| member.name == vm.name.as_str());
        let vms: Vec<_> = named.iter().copied().filter(is_in_batch).collect();
        let step = recreate_step(builder, snapshot, &vms)?;
        builder.proposal.steps.push(step);
    }
    builder.proposal.driven_by = DrivenBy::Rolltop;
    builder.proposal.undo =
        Undo::Impossible("a recreated VM keeps only its name and its stateful configuration".into());
    check_zones(builder, snapshot);
    let projected = ProjectedGroup::of(snapshot, None);
    check_new_vms(builder, snapshot, &projected.templates_for(named.into_iter())).await;
    Ok(())
}

fn check_allowed(builder: &mut PlanBuilder<'_>, snapshot: &MigSnapshot, named: &[&Vm]) {
    let name = &snapshot.mig.id.name;
    if let Some(max_action) = &snapshot.mig.policy().most_disruptive_allowed_action
        && *max_action != UpdateAction::Replace
    {
        let why = format!(
            "{name} has mostDisruptiveAllowedAction {max_action}, but recreating a VM needs REPLACE; raise that limit in its update policy first"
        );
        builder.proposal.refuse(GuardId::Unsupported, why);
    }
    if let Some(vm) = named.iter().find(|vm| vm.is_standby()) {
        let why = format!(
            "{} is in the standby pool of {name}, so its replacement could not be shown to be healthy; `rolltop roll {name}` updates standby VMs too",
            vm.name
        );
        builder.proposal.refuse(GuardId::Unsupported, why);
    }
}

fn recreate_step(
    builder: &mut PlanBuilder<'_>,
    snapshot: &MigSnapshot,
    vms: &[&Vm],
) -> Result<Step, PlanError> {
    let (mig, id) = (&snapshot.mig, snapshot.mig.id.id());
    let recreate = Recreate {
        group: mig.id.clone(),
        idempotency_key: builder.idempotency_keys.next_key(),
        versions: mig.versions().to_vec(),
        vms: vms.iter().map(|vm| NamedVm { name: vm.name.clone(), id: vm.id.clone() }).collect(),
    };
    let request = recreate.request(&builder.client.request_ids, vms)?;
    let summary = format!("recreate {}", Text::list(vms.iter().map(|vm| &vm.name), 4));
    let step = builder.write_step(&id, summary, MigAction::Recreate(recreate), &request);
    let disruption =
        Disruption::Named { group: id, members: vms.iter().map(|vm| vm.path().into()).collect() };
    Ok(Step { timeout_kind: TimeoutKind::Batch, disrupts: vec![disruption], ..step })
}
