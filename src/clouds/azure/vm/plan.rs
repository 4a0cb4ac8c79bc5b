//! Plans finishing a VM's deletion, and detaching the NICs that it leaves behind.

use http::Method;

use super::action::Action;
use super::api::{get_nic, get_vm};
use super::wire::{Nic, Vm};
use super::{CAPABILITIES, NIC_CAPABILITIES};
use crate::clouds::azure::action::{PlanResult, empty_proposal, wait_step, write_step};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::{ArmId, ArmKind};
use crate::clouds::azure::wire::Provisioning;
use crate::clouds::{PlanError, preview};
use crate::plan::{GuardId, Intent, Proposal, Step, Undo};
use crate::text::Text;

/// This precondition key is stored in the journal, so it must not change.
const VM_ID_KEY: &str = "the VM's id";

#[derive(Clone, Copy, PartialEq, Eq)]
enum DeleteMode {
    Normal,
    Forced,
}

pub async fn plan(client: &Client, id: &ArmId, intent: &Intent) -> PlanResult {
    let capabilities = if id.kind == ArmKind::Vm { &CAPABILITIES } else { &NIC_CAPABILITIES };
    match (&id.kind, intent) {
        (ArmKind::Vm, Intent::Recover { .. }) => recover_vm(client, id).await,
        (ArmKind::Vm, Intent::Delete { extensions, force }) if extensions.is_empty() => {
            delete_vm(client, id, if *force { DeleteMode::Forced } else { DeleteMode::Normal }).await
        }
        (ArmKind::Nic, Intent::Recover { .. }) => recover_nic(client, id).await,
        (_, Intent::Restore) => {
            Ok(empty_proposal(id, capabilities)
                .nothing_to_do(format!("{} has no setting to restore.", id.name)))
        }
        // The capabilities refuse everything else.
        _ => Ok(empty_proposal(id, capabilities)),
    }
}

async fn recover_vm(client: &Client, id: &ArmId) -> PlanResult {
    let Some(vm) = get_vm(client, id).await?.filter(Vm::is_marked_for_deletion) else {
        return Ok(empty_proposal(id, &CAPABILITIES)
            .nothing_to_do(format!("{} is deleted, or is not marked for deletion.", id.name)));
    };
    let mut proposal = finish_deletion(client, id, &vm, DeleteMode::Normal)?;
    for nic_id in vm.retained_nics() {
        if let Some(nic) = get_nic(client, &nic_id).await? {
            add_detach_step(client, &nic_id, &nic, &mut proposal)?;
        }
    }
    Ok(proposal)
}

async fn delete_vm(client: &Client, id: &ArmId, mode: DeleteMode) -> PlanResult {
    match get_vm(client, id).await? {
        None => {
            Ok(empty_proposal(id, &CAPABILITIES).nothing_to_do(format!("{} is already deleted.", id.name)))
        }
        Some(vm) if vm.is_marked_for_deletion() => finish_deletion(client, id, &vm, mode),
        Some(_) => {
            let message = format!(
                "{} is not marked for deletion, and rolltop only finishes one that has begun; use `az vm delete {}`",
                id.name,
                id.az_options()
            );
            Ok(empty_proposal(id, &CAPABILITIES).refused(GuardId::Unsupported, message))
        }
    }
}

fn finish_deletion(client: &Client, id: &ArmId, vm: &Vm, mode: DeleteMode) -> PlanResult {
    let mut proposal = empty_proposal(id, &CAPABILITIES);
    let force = mode == DeleteMode::Forced;
    let action = Action::DeleteVm { identity: vm.properties.vm_id.clone(), force };
    proposal.steps.push(match vm.state() {
        Provisioning::Deleting if !force => {
            wait_step(id, format!("wait until {} is deleted", id.name), &Action::AwaitVmGone)
        }
        _ => {
            let summary = format!("delete {} {}", id.name, if force { "by force" } else { "again" });
            Step {
                deletes: Some((&id.name).into()),
                before: vm.deletion_failure(),
                ..write_step(client, id, summary, &action)?
            }
        }
    });
    if force {
        proposal.warn("A forced deletion is for disks that will not be reused, and the MAC address stays taken for up to 10 minutes.");
    }
    proposal.require(VM_ID_KEY, vm.properties.vm_id.as_deref().unwrap_or("unknown"));
    proposal
        .end_state
        .push("Disks and NICs whose deleteOption is Delete are deleted with the VM. The others stay.".into());
    proposal.undo = Undo::Impossible("a VM that is marked for deletion cannot be unmarked".into());
    Ok(proposal)
}

async fn recover_nic(client: &Client, id: &ArmId) -> PlanResult {
    let mut proposal = empty_proposal(id, &NIC_CAPABILITIES);
    if let Some(nic) = get_nic(client, id).await?.filter(|nic| nic.vm().is_none()) {
        add_detach_step(client, id, &nic, &mut proposal)?;
    }
    Ok(if proposal.steps.is_empty() {
        proposal.nothing_to_do(format!("{} does not need to be detached.", id.name))
    } else {
        proposal
    })
}

fn add_detach_step(client: &Client, id: &ArmId, nic: &Nic, proposal: &mut Proposal) -> Result<(), PlanError> {
    let memberships = Text::list(nic.memberships(), 6);
    if !memberships.is_empty() {
        let request = client.resource_request(Method::PUT, id, "")?.json(&nic.without_memberships())?;
        let mut step =
            write_step(client, id, format!("remove {} from {memberships}", id.name), &Action::DetachNic)?
                .with_preview(preview(&client.reader, &request));
        step.before = Some(format!("in {memberships}").into());
        proposal.steps.push(step);
        proposal
            .drift
            .push(format!("{}'s backend pool and application security group associations", id.name).into());
    }
    Ok(())
}
