//! The rules for VMs that exist, but are not healthy.

use super::rollback::{can_roll_back, describe_rollback};
use crate::causes::kinds::general;
use crate::clouds::gcp::finding_kinds;
use crate::clouds::gcp::ids::last_segment;
use crate::clouds::gcp::mig::model::{Mig, MigSnapshot, Vm};
use crate::clouds::gcp::mig::wire::VmAction;
use crate::fleet::{Finding, FixAction, Group, GroupHistory, Health, Visibility, tally};
use crate::text::{Text, counted};

/// Each VM's reason for being unhealthy, with VMs that share one on the same line.
fn reasons(vms: &[&Vm]) -> Vec<Text> {
    tally(vms.iter().filter_map(|vm| Some((&vm.name, vm.error_message()?))))
}

pub fn failing_health_checks(snapshot: &MigSnapshot, group: &Group) -> Option<Finding> {
    let is_failing = |vm: &&Vm| vm.health() == Health::Unhealthy && !vm.is_down();
    let failing: Vec<_> = snapshot.vms.iter().filter(is_failing).collect();
    let (count, total) = (failing.len(), snapshot.vms.iter().filter(|vm| vm.is_wanted()).count());
    let summary = if failing.is_empty() {
        return None;
    } else if failing.iter().all(|vm| vm.fails_only_load_balancer()) {
        format!(
            "The load balancer's health check fails on {count} of {total} VMs. Autohealing does not act on that check."
        )
    } else {
        format!("A health check fails on {count} of {total} VMs.")
    };
    let finding = Finding::new(&general::HEALTH_CHECK_FAILING, summary)
        .with_evidence(reasons(&failing))
        .visible(Visibility::WhenAttentionNeeded);
    let is_template_at_fault = group.previous.is_some()
        && snapshot.on_newest().any(|vm| is_failing(&vm))
        && !snapshot.on_newest().any(|vm| vm.is_ready(&snapshot.mig));
    Some(if is_template_at_fault {
        finding.with_fix(FixAction::Rollback, vec![group.id.clone()], describe_rollback(group))
    } else {
        finding
    })
}

pub fn vms_not_running(snapshot: &MigSnapshot) -> Option<Finding> {
    let down: Vec<_> = snapshot.vms.iter().filter(|vm| vm.is_down()).collect();
    if down.is_empty() {
        return None;
    }
    let summary = format!("{} of {} VMs stopped running.", down.len(), snapshot.mig.size);
    let finding = Finding::new(&finding_kinds::VM_NOT_RUNNING, summary).with_evidence(reasons(&down));
    Some(finding.visible(Visibility::WhenAttentionNeeded))
}

pub fn broken_template(snapshot: &MigSnapshot, group: &Group, history: &GroupHistory) -> Option<Finding> {
    let failing: Vec<_> =
        snapshot.on_newest().filter(|vm| vm.health() == Health::Unhealthy && vm.error.is_none()).collect();
    if failing.is_empty()
        || snapshot.mig.is_stable
        || snapshot.on_newest().any(|vm| vm.is_ready(&snapshot.mig))
    {
        return None;
    }
    let label = &group.target.as_ref()?.label;
    let summary = format!(
        "{label} has {} and none is healthy. New VMs will also use it.",
        counted(failing.len(), "VM")
    );
    let (action, fix) = if can_roll_back(group, history) {
        (FixAction::Rollback, describe_rollback(group))
    } else {
        (FixAction::RepointAndRoll, "repoint to a good template and roll".to_owned())
    };
    let finding = Finding::new(&finding_kinds::BROKEN_GROUP, summary).with_evidence(reasons(&failing));
    // Once autohealing has recreated a VM, there is no need to wait for the rollout to stall.
    let visibility = match group.running() {
        _ if failing.iter().any(|vm| vm.times_repaired() > 0) => Visibility::Always,
        Some(_) => Visibility::WhenStalled,
        None => Visibility::WhenAttentionNeeded,
    };
    Some(finding.with_fix(action, vec![group.id.clone()], fix).visible(visibility))
}

pub fn autoheal_loop(snapshot: &MigSnapshot) -> Option<Finding> {
    // Without the repair history, a loop shows as failing VMs in both RECREATING and VERIFYING at once.
    let fails_while = |action| {
        snapshot.vms.iter().any(|vm| vm.repairs.is_none() && vm.action == action && vm.fails_health_check())
    };
    let is_cycling = fails_while(VmAction::Recreating) && fails_while(VmAction::Verifying);
    let is_looping = |vm: &&Vm| {
        vm.may_be_in_repair() && (vm.times_repaired() >= 2 || is_cycling && vm.fails_health_check())
    };
    let looping: Vec<_> = snapshot.vms.iter().filter(is_looping).collect();
    let most = looping.iter().map(|vm| vm.times_repaired()).max()?;
    let summary = format!(
        "Autohealing keeps recreating {} that never become healthy within the initial delay of {} s.",
        counted(looping.len(), "VM"),
        snapshot.mig.initial_delay().as_secs()
    );
    let mut finding = Finding::new(&finding_kinds::AUTOHEAL_LOOP, summary);
    if most > 0 {
        finding = finding.with_evidence([format!("recreated up to {most} times recently")]);
    }
    Some(finding.with_evidence(reasons(&looping)))
}

pub fn flapping(snapshot: &MigSnapshot) -> Option<Finding> {
    let flapping: Vec<_> = snapshot.flapping().collect();
    let repairs: usize = flapping.iter().map(|vm| vm.times_repaired()).sum();
    let check = snapshot.mig.settings.healing.first()?.health_check.as_deref().map(last_segment)?;
    let summary = format!(
        "Autohealing has recently recreated {} {repairs} times. Each passes the health check {check} for a while, and then fails.",
        counted(flapping.len(), "VM")
    );
    let evidence = [Text::list(flapping.iter().map(|vm| &vm.name), 5)];
    (!flapping.is_empty())
        .then(|| Finding::new(&finding_kinds::AUTOHEAL_LOOP, summary).with_evidence(evidence))
}

/// Doubles the initial delay, to at least five minutes. Returns `None` if it is already at Compute's limit of
/// an hour.
pub fn longer_delay(mig: &Mig) -> Option<u32> {
    let now = u32::try_from(mig.initial_delay().as_secs()).ok()?;
    Some(now.saturating_mul(2).clamp(300, 3600)).filter(|longer| *longer > now)
}
