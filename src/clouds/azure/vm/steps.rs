//! Prepares and observes the steps that act on a VM or a NIC.

use http::Method;

use super::action::Action;
use super::api::{get_nic, get_vm};
use super::wire::Vm;
use crate::clouds::azure::action::{DONE, PrepareResult, deletion_status, not_ready, send, skip};
use crate::clouds::azure::api::if_match;
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::operation::{OperationStatus, interpret_cancel_or_delete, interpret_write};
use crate::clouds::azure::wire::Provisioning;
use crate::clouds::{ActionEffect, Observation, PlanError, Prepared, WriteOutcome};
use crate::http::{Error, Reply, Result};

pub async fn prepare(client: &Client, id: &ArmId, action: &Action) -> PrepareResult {
    match action {
        Action::DeleteVm { identity, .. } => match get_vm(client, id).await? {
            Some(vm) if vm.is_marked_for_deletion() && vm.properties.vm_id == *identity => {
                send(client, id, action, Vec::new())
            }
            Some(_) => Err(PlanError::changed(format!(
                "{} is no longer the VM that was marked for deletion",
                id.name
            ))),
            None => skip("the VM is already deleted"),
        },
        Action::DetachNic => prepare_nic(client, id).await,
        Action::AwaitVmGone => skip("a wait sends nothing"),
    }
}

/// A write to a NIC also updates its VM, which fails while the VM is being deleted.
async fn prepare_nic(client: &Client, id: &ArmId) -> PrepareResult {
    let Some(nic) = get_nic(client, id).await?.filter(|nic| !nic.memberships().is_empty()) else {
        return skip("the NIC is already detached, or deleted");
    };
    if let Some(owner) = nic.vm() {
        match get_vm(client, &owner).await? {
            Some(vm) if vm.is_marked_for_deletion() => return not_ready("the VM is still being deleted"),
            Some(_) => {
                return Err(PlanError::changed(format!(
                    "{} now belongs to the live VM {}",
                    id.name, owner.name
                )));
            }
            None => {}
        }
    }
    if nic.is_busy() {
        return not_ready("another operation on the NIC is running");
    }
    Ok(Prepared::send(
        if_match(
            client.resource_request(Method::PUT, id, "")?.json(&nic.without_memberships())?,
            nic.etag(),
        )?,
        Vec::new(),
    ))
}

pub fn interpret(action: &Action, answer: Result<&Reply, &Error>) -> WriteOutcome {
    match action {
        Action::DeleteVm { .. } => interpret_cancel_or_delete(answer),
        Action::DetachNic | Action::AwaitVmGone => interpret_write(answer),
    }
}

pub async fn observe(
    client: &Client,
    id: &ArmId,
    action: &Action,
    operation: OperationStatus,
) -> Result<Observation> {
    Ok(match action {
        Action::DeleteVm { force, .. } => {
            match deletion_status(get_vm(client, id).await?.as_ref().map(Vm::state), operation) {
                Observation::Failed(why) if !force => {
                    Observation::Failed(format!("{why}; {}", force_advice(id)).into())
                }
                observation => observation,
            }
        }
        Action::AwaitVmGone => match get_vm(client, id).await? {
            None => DONE,
            Some(vm) if vm.state() == Provisioning::Deleting => Observation::running("deleting"),
            Some(vm) => {
                let error = vm.error().unwrap_or_default();
                Observation::Failed(
                    format!("the deletion failed ({error}); recover again to retry it").into(),
                )
            }
        },
        // The NIC shows no result until the operation ends.
        Action::DetachNic if operation == OperationStatus::Running => Observation::running("in progress"),
        Action::DetachNic => match get_nic(client, id).await? {
            _ if matches!(operation, OperationStatus::Failed(_)) => operation.without_visible_effect(),
            Some(nic) if nic.is_busy() => Observation::running("updating"),
            Some(nic) if !nic.memberships().is_empty() => operation.without_visible_effect(),
            _ => DONE,
        },
    })
}

fn force_advice(vm: &ArmId) -> String {
    format!("if its disks will not be reused, `rolltop delete vm/{} --force` is the last resort", vm.name)
}

pub fn effect(action: &Action) -> ActionEffect {
    match action {
        Action::DeleteVm { .. } => ActionEffect::Deletes,
        Action::AwaitVmGone | Action::DetachNic => ActionEffect::Changes,
    }
}
