//! Interprets a scale set's model, which is Azure's term for its configuration.

mod facts;
pub mod group;
pub mod snapshot;
mod upgrade;

use std::time::Duration;

use jiff::Timestamp;

use super::wire::{Extension, Mode, RollingPolicy, ScaleSet};
use crate::clouds::azure::image::Image;
use crate::clouds::azure::vm::model::has_prefix;
use crate::clouds::azure::vm::wire::{Storage, Vm};
use crate::clouds::azure::wire::Provisioning;
use crate::fleet::{Owner, Target};
use crate::plan::Upgrade as UpgradeKind;
use crate::text::Text;

const ORCHESTRATOR_TAG: &str = "aks-managed-orchestrator";

impl ScaleSet {
    /// A Flexible set may have no upgrade policy. Nothing updates its instances then, as in Manual mode.
    pub fn mode(&self) -> Mode {
        self.properties.upgrade_policy.mode.unwrap_or(if self.is_flexible() {
            Mode::Manual
        } else {
            Mode::Unknown
        })
    }

    pub fn is_flexible(&self) -> bool {
        self.properties.orchestration_mode.as_ref().is_some_and(|mode| mode.eq_ignore_ascii_case("Flexible"))
    }

    pub fn state(&self) -> Provisioning {
        self.properties.provisioning_state
    }

    /// Whether a field that rolltop relies on has an unknown value.
    pub fn is_unrecognised(&self) -> bool {
        let is_unknown = |mode: &String| !self.is_flexible() && !mode.eq_ignore_ascii_case("Uniform");
        matches!(self.state(), Provisioning::Absent | Provisioning::Unknown)
            || self.properties.upgrade_policy.mode == Some(Mode::Unknown)
            || self.properties.orchestration_mode.as_ref().is_some_and(is_unknown)
    }

    /// When the part of the model that instances are made from last changed.
    pub fn saved_at(&self) -> Option<Timestamp> {
        self.properties.virtual_machine_profile.time_created
    }

    pub fn is_spot(&self) -> bool {
        is_spot(self.properties.virtual_machine_profile.priority.as_deref())
    }

    /// What automatic repairs do to an unhealthy instance, if they are on.
    pub fn repair_action(&self) -> Option<&str> {
        let policy = &self.properties.automatic_repairs_policy;
        (policy.enabled == Some(true)).then(|| policy.repair_action.as_deref().unwrap_or("Replace"))
    }

    /// Whether Azure itself restarts or reimages instances, which then read as `Updating`.
    pub fn repairs_in_place(&self) -> bool {
        self.repair_action().is_some_and(|action| !action.eq_ignore_ascii_case("Replace"))
    }

    /// How long the model lets an instance take to be updated and become healthy.
    pub fn warm_up(&self) -> Duration {
        let profile = &self.properties.virtual_machine_profile;
        let events = &profile.scheduled_events_profile;
        let waits = [
            self.health_extension().map(|extension| extension.properties.settings.grace_period()),
            Some(events.os_image_notification_profile.delay()),
            Some(events.terminate_notification_profile.delay()),
        ];
        waits.into_iter().flatten().fold(Duration::ZERO, Duration::saturating_add)
    }

    pub fn rolling_policy(&self) -> &RollingPolicy {
        &self.properties.upgrade_policy.rolling_upgrade_policy
    }

    /// Automatic OS upgrade may use Azure's default batch size, so the larger of the two sizes is assumed.
    pub fn upgrade_policy_for(&self, kind: UpgradeKind) -> RollingPolicy {
        let mut policy = self.rolling_policy().clone();
        let uses_own = self.properties.upgrade_policy.os_policy.use_rolling_upgrade_policy == Some(true);
        if kind == UpgradeKind::Os && self.has_automatic_os_upgrade() && !uses_own {
            let default = RollingPolicy::default().batch_percent();
            policy.max_batch_instance_percent = Some(policy.batch_percent().max(default));
        }
        policy
    }

    pub fn has_automatic_os_upgrade(&self) -> bool {
        self.properties.upgrade_policy.os_policy.enabled == Some(true)
    }

    /// Whether an instance that fails an OS upgrade keeps the new OS disk.
    pub fn disables_os_rollback(&self) -> bool {
        self.properties.upgrade_policy.os_policy.disable_automatic_rollback == Some(true)
    }

    pub fn storage(&self) -> &Storage {
        &self.properties.virtual_machine_profile.storage_profile
    }

    pub fn image(&self) -> Option<Image> {
        Image::from_wire(self.storage().image_reference.as_ref()?)
    }

    pub fn extensions(&self) -> &[Extension] {
        &self.properties.virtual_machine_profile.extension_profile.extensions
    }

    pub fn extension(&self, name: &str) -> Option<&Extension> {
        self.extensions().iter().find(|extension| extension.name.eq_ignore_ascii_case(name))
    }

    pub fn probe(&self) -> Option<&str> {
        self.properties.virtual_machine_profile.network_profile.health_probe.as_ref()?.id.as_deref()
    }

    /// The ids, in lower case, of the load balancer backend pools that the instances join.
    pub fn backend_pools(&self) -> Vec<String> {
        let nics = &self.properties.virtual_machine_profile.network_profile.network_interface_configurations;
        let addresses = nics.iter().flat_map(|nic| &nic.properties.ip_configurations);
        let pools = addresses.flat_map(|address| &address.properties.load_balancer_backend_address_pools);
        pools.filter_map(|pool| Some(pool.id.as_ref()?.to_lowercase())).collect()
    }

    pub fn vm_size(&self) -> Option<&str> {
        self.sku.as_ref()?.name.as_deref()
    }

    pub fn health_extension(&self) -> Option<&Extension> {
        self.extensions().iter().find(|extension| has_prefix(&extension.properties.kind, "ApplicationHealth"))
    }

    pub fn has_health_source(&self) -> bool {
        self.probe().is_some() || self.health_extension().is_some()
    }

    /// The AKS pool that the set belongs to.
    pub fn pool_name(&self) -> Option<&str> {
        self.tags.get("aks-managed-poolName")
    }

    /// The Kubernetes version that AKS created the set for.
    pub fn kubernetes(&self) -> Option<&str> {
        self.tags.get(ORCHESTRATOR_TAG)?.strip_prefix("Kubernetes:")
    }

    /// The owner is detected by tags and extensions, because anyone can name a set `aks-…`.
    pub fn owner(&self) -> Option<Owner> {
        let published_by = |publisher: &str| {
            self.extensions().iter().any(|e| e.properties.publisher.eq_ignore_ascii_case(publisher))
        };
        if self.pool_name().is_some()
            || self.tags.get(ORCHESTRATOR_TAG).is_some()
            || published_by("Microsoft.AKS")
        {
            return Some(Owner::Aks);
        }
        published_by("Microsoft.Azure.ServiceFabric").then(|| Owner::Other("service-fabric".into()))
    }
}

impl Vm {
    /// Azure evicts a Spot VM by deallocating it. That cannot be distinguished from an operator deallocating
    /// it.
    pub fn is_evicted(&self, model: &ScaleSet) -> bool {
        let own = self.properties.priority.as_deref();
        // A Flexible set may mix priorities.
        (is_spot(own) || own.is_none() && model.is_spot() && !model.is_flexible())
            && self.has_status("PowerState/deallocat")
    }
}

fn is_spot(priority: Option<&str>) -> bool {
    priority.is_some_and(|priority| ["Spot", "Low"].iter().any(|word| priority.eq_ignore_ascii_case(word)))
}

/// Whether `reference` names this target, or the exact version that it resolves to.
pub fn is_target(target: &Target, reference: &str) -> Result<bool, Text> {
    let current = Image::parse(&target.reference, None)?;
    let wanted = Image::parse(reference, Some(&current))?;
    Ok(wanted == current || target.exact().eq_ignore_ascii_case(&wanted.reference()))
}
