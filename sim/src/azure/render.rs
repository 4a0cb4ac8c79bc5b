//! Scale sets, their instances and their upgrades, as the API shows them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::actions::extension_timeout;
use super::call::{Call, set_field};
use super::error::ApiError;
use super::operation::Outcome;
use super::quota::SIZE;
use super::scenario::ProtectionRead;
use super::set::{
    Instance, InstanceFault, InstanceOperation, Orchestration, Policy, Role, SCALE_SETS, ScaleSet,
};
use super::upgrade::{Status, Upgrade};
use super::vm::{VMS, failed_deletion};
use crate::clock::Moment;

/// A placeholder key, for which no private key exists.
const PUBLIC_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

/// The provisioning state of a resource.
pub enum Provisioning {
    Succeeded,
    InProgress(&'static str),
    Failed(ApiError),
}

impl Provisioning {
    pub fn state(&self) -> &'static str {
        match self {
            Self::Succeeded => "Succeeded",
            Self::InProgress(what) => what,
            Self::Failed(_) => "Failed",
        }
    }

    pub fn status(&self, time: Option<String>) -> Value {
        let mut status = match self {
            Self::Succeeded => info("ProvisioningState/succeeded", "Provisioning succeeded"),
            Self::InProgress(what) => info(&format!("ProvisioningState/{}", what.to_lowercase()), what),
            // Invented: no recording shows a failed status.
            Self::Failed(fault) => json!({
                "code": format!("ProvisioningState/failed/{}", fault.code),
                "level": "Error",
                "displayStatus": "Provisioning failed",
                "message": fault.message,
            }),
        };
        if let Some(time) = time {
            set_field(&mut status, "time", json!(time));
        }
        status
    }
}

pub fn info(code: &str, display: &str) -> Value {
    json!({ "code": code, "level": "Info", "displayStatus": display })
}

pub fn rolling_policy(policy: Policy) -> Value {
    json!({
        "maxBatchInstancePercent": policy.batch_percent,
        "maxUnhealthyInstancePercent": policy.max_unhealthy,
        "maxUnhealthyUpgradedInstancePercent": policy.max_unhealthy_upgraded,
        "pauseTimeBetweenBatches": format!("PT{}S", policy.pause.as_seconds()),
        "prioritizeUnhealthyInstances": policy.unhealthy_first,
        "maxSurge": policy.max_surge,
        "rollbackFailedInstancesOnPolicyBreach": false,
    })
}

fn progress(upgrade: &Upgrade) -> Value {
    json!({
        "successfulInstanceCount": upgrade.succeeded,
        "failedInstanceCount": upgrade.failed.len(),
        "inProgressInstanceCount": upgrade.batch.len(),
        "pendingInstanceCount": upgrade.pending.len(),
    })
}

impl ScaleSet {
    fn provisioning(&self, now: Moment) -> Provisioning {
        match self.last_write.as_ref().map(|completion| completion.outcome(now)) {
            _ if self.deleted_at.is_some() => Provisioning::InProgress("Deleting"),
            Some(None) => Provisioning::InProgress("Updating"),
            Some(Some(Outcome::Failed(fault))) => Provisioning::Failed(fault.clone()),
            _ => Provisioning::Succeeded,
        }
    }

    pub fn render(&self, call: &Call) -> Value {
        let (address, profile) = (&self.address, &self.profile);
        let mut storage = json!({ "osDisk": profile.os_disk, "imageReference": profile.image.render(None) });
        if !profile.data_disks.is_empty() {
            set_field(&mut storage, "dataDisks", json!(profile.data_disks));
        }
        let key = json!({ "path": "/home/azureuser/.ssh/authorized_keys", "keyData": PUBLIC_KEY });
        let mut vm_profile = json!({
            "osProfile": {
                "computerNamePrefix": address.name,
                "adminUsername": "azureuser",
                "linuxConfiguration": {
                    "disablePasswordAuthentication": true,
                    "ssh": { "publicKeys": [key] },
                    "provisionVMAgent": true,
                },
                "secrets": [],
                "allowExtensionOperations": true,
            },
            "storageProfile": storage,
            "networkProfile": profile.network,
            "diagnosticsProfile": { "bootDiagnostics": { "enabled": self.options.boot_diagnostics } },
            "extensionProfile": { "extensions": profile.extensions },
            "timeCreated": call.time(self.saved),
        });
        if self.options.spot {
            set_field(&mut vm_profile, "priority", json!("Spot"));
            set_field(&mut vm_profile, "evictionPolicy", json!("Deallocate"));
        }
        let mut model = json!({
            "name": address.name,
            "id": self.id(),
            "type": SCALE_SETS,
            "location": address.location,
            "tags": self.tags,
            "sku": { "name": SIZE, "tier": "Standard", "capacity": self.capacity() },
            "etag": self.etag(),
            "properties": {
                "singlePlacementGroup": false,
                "orchestrationMode": self.orchestration,
                "upgradePolicy": {
                    "mode": self.policy.mode,
                    "rollingUpgradePolicy": rolling_policy(self.policy),
                    "automaticOSUpgradePolicy": {
                        "enableAutomaticOSUpgrade": self.policy.auto_os_upgrade,
                        "disableAutomaticRollback": self.policy.disable_automatic_rollback,
                    },
                },
                "virtualMachineProfile": vm_profile,
                "provisioningState": self.provisioning(call.now).state(),
                "overprovision": self.options.overprovision,
            },
        });
        if let Some((repairs, properties)) = self.repairs.zip(model.get_mut("properties")) {
            let grace = format!("PT{}S", repairs.grace_period.as_seconds());
            let policy = json!({ "enabled": true, "gracePeriod": grace, "repairAction": repairs.action });
            set_field(properties, "automaticRepairsPolicy", policy);
        }
        model
    }

    pub fn render_view(&self, now: Moment) -> Value {
        let mut counts = BTreeMap::new();
        for instance in &self.instances {
            *counts.entry(self.instance_provisioning(instance, now).state().to_lowercase()).or_insert(0) += 1;
        }
        let summary = counts
            .iter()
            .map(|(state, count)| json!({ "code": format!("ProvisioningState/{state}"), "count": count }));
        json!({
            "virtualMachine": { "statusesSummary": summary.collect::<Vec<_>>() },
            "statuses": [self.provisioning(now).status(None)],
        })
    }

    /// The reply has no id or name, and keeps describing a run after it ends.
    pub fn render_latest(&self, call: &Call) -> Result<Value, ApiError> {
        let upgrade = self.upgrades.last().ok_or_else(ApiError::entity_not_found)?;
        let mut properties = json!({
            "policy": rolling_policy(upgrade.policy),
            "runningStatus": {
                "code": upgrade.status,
                "startTime": call.time(upgrade.started),
                "lastAction": if upgrade.cancelled.is_some() { "Cancel" } else { "Start" },
                "lastActionTime": call.time(upgrade.cancelled.unwrap_or(upgrade.started)),
            },
            "progress": progress(upgrade),
        });
        if let Some(error) = &upgrade.error {
            // Invented: no recording shows a faulted upgrade.
            set_field(&mut properties, "error", error.body());
        }
        Ok(self.upgrade_resource(properties))
    }

    pub fn render_history(&self, call: &Call) -> Value {
        let entry = |upgrade: &Upgrade| {
            let image = upgrade.os_image.as_ref()?;
            let mut status = json!({ "code": upgrade.status, "startTime": call.time(upgrade.started) });
            if upgrade.status != Status::RollingForward {
                set_field(&mut status, "completedTime", json!(call.time(upgrade.due)));
            }
            Some(self.upgrade_resource(json!({
                "runningStatus": status,
                "progress": progress(upgrade),
                "startedBy": "User",
                "targetImageReference": image.render(None),
            })))
        };
        json!({ "value": self.upgrades.iter().rev().filter_map(entry).take(5).collect::<Vec<_>>() })
    }

    fn upgrade_resource(&self, properties: Value) -> Value {
        let kind = format!("{SCALE_SETS}/rollingUpgrades");
        json!({ "type": kind, "location": self.address.location, "properties": properties })
    }

    fn instance_provisioning(&self, instance: &Instance, now: Moment) -> Provisioning {
        match (instance.is_busy(now).then_some(instance.operation), instance.fault) {
            (Some(InstanceOperation::Creating), _) => Provisioning::InProgress("Creating"),
            (Some(InstanceOperation::Updating), _) => Provisioning::InProgress("Updating"),
            (Some(InstanceOperation::Deleting), _) => Provisioning::InProgress("Deleting"),
            (None, Some(InstanceFault::AllocationFailed)) => {
                Provisioning::Failed(ApiError::allocation_failed())
            }
            (None, Some(InstanceFault::DeleteFailed)) => Provisioning::Failed(failed_deletion()),
            (None, Some(InstanceFault::ExtensionFailed | InstanceFault::ExtensionBroken)) => {
                Provisioning::Failed(extension_timeout(self.failing_extension()))
            }
            (None, Some(InstanceFault::Unhealthy) | None) => Provisioning::Succeeded,
        }
    }

    /// Renders an entry of the set's instance list. A Flexible member has no properties there, except its
    /// protection.
    pub fn render_instance(&self, call: &Call, instance: &Instance) -> Value {
        let instance_id = self.instance_id(instance);
        let mut entry = json!({
            "name": instance_id,
            "id": format!("{}/virtualMachines/{instance_id}", self.id()),
            "type": format!("{SCALE_SETS}/virtualMachines"),
            "location": self.address.location,
            "instanceId": instance_id,
        });
        let protection = json!({ "protectFromScaleIn": true, "protectFromScaleSetActions": true });
        if self.orchestration == Orchestration::Flexible {
            set_field(&mut entry, "zones", json!([null]));
            // Invented: no recording shows a protected Flexible member.
            let is_list = call.path.ends_with("/virtualmachines");
            if instance.protected && is_list == (self.options.protection_in == ProtectionRead::List) {
                set_field(&mut entry, "properties", json!({ "protectionPolicy": protection }));
            }
            return entry;
        }
        let mut properties = self.vm_properties(call, instance);
        let was_edited =
            self.pool.as_ref().is_some_and(|pool| pool.load_balancer_edit && instance.replaced == 0);
        set_field(&mut properties, "latestModelApplied", json!(self.is_current(instance) && !was_edited));
        if instance.protected {
            set_field(&mut properties, "protectionPolicy", protection);
        }
        set_field(&mut entry, "name", json!(format!("{}_{instance_id}", self.address.name)));
        set_field(&mut entry, "properties", properties);
        entry
    }

    /// Renders a Flexible member. It is an ordinary VM, and does not report whether it matches the model.
    pub fn render_member(&self, call: &Call, instance: &Instance) -> Value {
        let name = self.instance_id(instance);
        let nic = self.nic_id(instance);
        let nics = json!([{ "id": nic, "properties": { "primary": true, "deleteOption": "Delete" } }]);
        let mut properties = self.vm_properties(call, instance);
        set_field(&mut properties, "virtualMachineScaleSet", json!({ "id": self.id() }));
        set_field(&mut properties, "networkProfile", json!({ "networkInterfaces": nics }));
        let id = self.address.sibling_id(VMS, &name);
        if self.options.spot && instance.role != Role::Attached {
            set_field(&mut properties, "priority", json!("Spot"));
        }
        let mut vm = json!({ "name": name, "id": id, "type": VMS, "location": self.address.location, "properties": properties });
        if instance.role != Role::Attached {
            let time =
                call.clock.timestamp(instance.tag).strftime("%-m/%-d/%Y %-I:%M:%S %p +00:00").to_string();
            set_field(&mut vm, "tags", json!({ "VirtualMachineProfileTimeCreated": time }));
        }
        vm
    }

    fn vm_properties(&self, call: &Call, instance: &Instance) -> Value {
        let mut properties = json!({
            "provisioningState": self.instance_provisioning(instance, call.now).state(),
            "vmId": format!("00000000-0000-4000-8000-{:012x}", instance.id),
            "hardwareProfile": { "vmSize": SIZE },
            "osProfile": { "computerName": format!("{}{:06}", self.address.name, instance.id) },
            "storageProfile": {
                "imageReference": instance.profile.image.render(Some(&instance.build)),
                "osDisk": instance.profile.os_disk,
                "dataDisks": instance.profile.data_disks,
            },
        });
        if call.expands("instanceView") {
            set_field(&mut properties, "instanceView", self.render_instance_view(call, instance));
        }
        properties
    }

    pub fn render_instance_view(&self, call: &Call, instance: &Instance) -> Value {
        let provisioning = self.instance_provisioning(instance, call.now);
        let time = (!instance.is_busy(call.now)).then(|| call.time(instance.until));
        let power = if instance.stopped {
            info("PowerState/deallocated", "VM deallocated")
        } else {
            info("PowerState/running", "VM running")
        };
        let mut view = json!({ "statuses": [provisioning.status(time), power] });
        if matches!(instance.fault, Some(InstanceFault::ExtensionFailed | InstanceFault::ExtensionBroken)) {
            let failed = json!({ "name": self.failing_extension(), "statuses": [provisioning.status(None)] });
            set_field(&mut view, "extensions", json!([failed]));
        }
        if instance.role == Role::Standby {
            set_field(&mut view, "isVMInStandbyPool", json!(true));
        }
        let omits_health = !self.options.lists_health && call.path.ends_with("/virtualmachines");
        if instance.profile.has_health_source() && !instance.stopped && !omits_health {
            // Invented: only the healthy status is on record.
            let status = if call.now < instance.until + self.warm_up {
                info("HealthState/initializing", "The VM is initializing")
            } else if instance.is_unhealthy() {
                json!({ "code": "HealthState/unhealthy", "level": "Error", "displayStatus": "The VM is reporting itself as unhealthy" })
            } else {
                info("HealthState/healthy", "The VM is reporting itself as healthy")
            };
            set_field(&mut view, "vmHealth", json!({ "status": status }));
        }
        view
    }
}
