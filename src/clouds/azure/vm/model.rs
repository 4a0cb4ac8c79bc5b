//! Interprets a VM's state, health, image and disks, and a NIC's memberships.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::wire::{Nic, Status, Storage, Traffic, Vm};
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::image::Image;
use crate::clouds::azure::wire::Provisioning;
use crate::fleet::Health;
use crate::text::{Text, redact_text};

const HEALTH_STATES: [&str; 4] = ["healthy", "unhealthy", "initializing", "unknown"];
const POWER_STATES: [&str; 4] = ["running", "starting", "stop", "deallocat"];
const PROVISIONING_PREFIX: &str = "ProvisioningState/";
const PROVISIONING_STATES: [&str; 5] = ["succeeded", "creating", "updating", "deleting", "failed"];

const MEMBERSHIP_FIELDS: [&str; 3] =
    ["loadBalancerBackendAddressPools", "applicationGatewayBackendAddressPools", "applicationSecurityGroups"];

impl Vm {
    /// The id that scale set calls use: a number, or a Flexible instance's name.
    pub fn member_id(&self) -> Option<&str> {
        self.instance_id
            .as_deref()
            .or_else(|| self.id.as_deref()?.rsplit('/').next())
            .or(self.name.as_deref())
    }

    pub fn is_in(&self, members: &[Text]) -> bool {
        members.iter().any(|id| self.member_id() == Some(id))
    }

    pub fn has_status(&self, prefix: &str) -> bool {
        self.properties.instance_view.statuses.iter().any(|status| has_prefix(&status.code, prefix))
    }

    /// Either the VM's properties or its instance view can be the more recent, so both are checked.
    pub fn state(&self) -> Provisioning {
        let states = [
            (Provisioning::Deleting, "deleting"),
            (Provisioning::Creating, "creating"),
            (Provisioning::Updating, "updating"),
            (Provisioning::Failed, "failed"),
        ];
        let own = self.properties.provisioning_state;
        let words = self.properties.instance_view.statuses.iter().filter_map(|status| {
            status
                .code
                .get(PROVISIONING_PREFIX.len()..)
                .filter(|_| has_prefix(&status.code, PROVISIONING_PREFIX))
        });
        let viewed = words.filter_map(|word| states.iter().position(|(_, known)| has_prefix(word, known)));
        let worst = viewed.chain(states.iter().position(|(state, _)| own == *state)).min();
        worst.and_then(|position| states.get(position)).map_or(own, |(state, _)| *state)
    }

    /// Whether the VM's state or health has an unknown value.
    pub fn is_unrecognised(&self) -> bool {
        let view = &self.properties.instance_view;
        let is_unknown = |status: &Status, kind: &str, known: &[&str]| {
            let word = status.code.get(kind.len()..);
            has_prefix(&status.code, kind)
                && word.is_some_and(|word| !known.iter().any(|known| has_prefix(word, known)))
        };
        let health = view.vm_health.as_ref().and_then(|health| health.status.as_ref());
        self.properties.provisioning_state == Provisioning::Unknown
            || health.is_some_and(|status| is_unknown(status, "HealthState/", &HEALTH_STATES))
            || view.statuses.iter().any(|status| {
                is_unknown(status, "PowerState/", &POWER_STATES)
                    || is_unknown(status, PROVISIONING_PREFIX, &PROVISIONING_STATES)
            })
    }

    /// When the model that a Flexible instance was created from was saved, in whole seconds.
    pub fn profile_time(&self) -> Option<Timestamp> {
        Timestamp::strptime("%m/%d/%Y %I:%M:%S %p %:z", self.tags.profile_time.as_ref()?).ok()
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.state(), Provisioning::Creating | Provisioning::Updating)
    }

    /// When the last operation on the VM ended.
    pub fn provisioned_at(&self) -> Option<Timestamp> {
        let mut statuses = self.properties.instance_view.statuses.iter();
        statuses.find(|status| status.code.starts_with(PROVISIONING_PREFIX))?.time
    }

    pub fn is_protected(&self) -> bool {
        self.properties
            .protection_policy
            .as_ref()
            .is_some_and(|policy| policy.protect_from_scale_set_actions == Some(true))
    }

    pub fn is_updatable(&self) -> bool {
        !self.is_protected() && self.state() != Provisioning::Deleting
    }

    /// The VM's own health, unless a load balancer is known to send it no traffic.
    pub fn health(&self) -> Health {
        match (self.own_health(), &self.traffic) {
            (Health::Healthy | Health::Unknown, Some(Traffic::Down(_))) => Health::Unhealthy,
            (Health::Healthy | Health::Unknown, Some(Traffic::Starting(_))) => Health::WarmingUp,
            (health, _) => health,
        }
    }

    /// The load balancer's reason for an unhealthy VM.
    pub fn probe_failure(&self) -> Option<Text> {
        match &self.traffic {
            Some(Traffic::Down(reason) | Traffic::Starting(Some(reason)))
                if self.health() == Health::Unhealthy =>
            {
                Some(format!("down at the load balancer: {reason}").into())
            }
            _ => None,
        }
    }

    /// The health that Azure's upgrades go by.
    pub fn own_health(&self) -> Health {
        let reported =
            self.properties.instance_view.vm_health.as_ref().and_then(|health| health.status.as_ref());
        let reported = reported.map(|status| status.code.to_ascii_lowercase());
        match (self.state(), reported.as_deref()) {
            (Provisioning::Deleting, _) => Health::Leaving,
            (Provisioning::Creating | Provisioning::Updating, _) => Health::WarmingUp,
            (Provisioning::Failed, _) => Health::Unhealthy,
            _ if self.has_status("PowerState/stop") || self.has_status("PowerState/deallocat") => {
                Health::Stopped
            }
            _ if self.has_status("PowerState/starting") => Health::WarmingUp,
            (_, Some("healthstate/healthy")) if !self.is_unrecognised() => Health::Healthy,
            // `unknown` means that the probe got no valid response. Azure's upgrades count that as unhealthy.
            (_, Some("healthstate/unhealthy" | "healthstate/unknown")) => Health::Unhealthy,
            (_, Some("healthstate/initializing")) => Health::WarmingUp,
            _ => Health::Unknown,
        }
    }

    /// [`Self::health`] reports an updating VM as warming up even if it is deallocated. An update never
    /// deallocates a VM itself, so the power state is checked too.
    pub fn is_stopped(&self) -> bool {
        self.health() == Health::Stopped || self.has_status("PowerState/deallocated")
    }

    pub fn error(&self) -> Option<Text> {
        let failed = || (self.state() == Provisioning::Failed).then(|| "provisioning failed".into());
        failure_in(&self.properties.instance_view.statuses)
            .or_else(|| self.extension_failure())
            .or_else(failed)
    }

    pub fn extension_failure(&self) -> Option<Text> {
        let view = &self.properties.instance_view;
        let own = view.extensions.iter().find_map(|extension| {
            Some(format!("{}: {}", extension.name, failure_in(&extension.statuses)?).into())
        });
        own.or_else(|| {
            view.statuses
                .iter()
                .find(|status| has_prefix(&status.code, "ProvisioningState/failed/VMExtension"))
                .map(Status::description)
        })
    }

    /// The error of a failed deletion. `Failed` alone does not show that anyone tried to delete the VM.
    /// Extension messages are ignored, because they can contain any script's output.
    pub fn deletion_failure(&self) -> Option<Text> {
        const PHRASES: [&str; 5] = [
            "marked for deletion",
            "while deleting",
            "delete operation",
            "deletion failed",
            "failed to delete",
        ];
        let is_about_deletion = |status: &&Status| {
            let (code, message) = (
                status.code.to_ascii_lowercase(),
                status.message.as_deref().unwrap_or_default().to_ascii_lowercase(),
            );
            !code.contains("extension")
                && (code.contains("delet") || PHRASES.iter().any(|phrase| message.contains(phrase)))
        };
        if self.state() != Provisioning::Failed {
            return None;
        }
        let mut failures = self.properties.instance_view.statuses.iter().filter(|status| status.is_failure());
        failures.find(is_about_deletion).map(Status::description)
    }

    /// The image reference that the VM was created from, which may be `latest`.
    pub fn image(&self) -> Option<Image> {
        Image::from_wire(self.properties.storage_profile.image_reference.as_ref()?)
    }

    /// The exact image version on the VM's disk.
    pub fn build(&self) -> Option<Image> {
        let image = self.image()?;
        let exact = self.properties.storage_profile.image_reference.as_ref()?.exact_version.as_ref();
        Some(match exact {
            Some(version) if image.follows_latest() => image.at(version),
            _ => image,
        })
    }

    pub fn is_marked_for_deletion(&self) -> bool {
        self.state() == Provisioning::Deleting || self.deletion_failure().is_some()
    }

    /// The NICs that are not deleted with the VM.
    pub fn retained_nics(&self) -> Vec<ArmId> {
        let retained = self.properties.network_profile.network_interfaces.iter().filter(|nic| {
            nic.properties
                .as_ref()
                .is_none_or(|attachment| attachment.delete_option.as_deref() != Some("Delete"))
        });
        retained.filter_map(|nic| ArmId::parse(nic.id.as_ref()?)).collect()
    }
}

impl Storage {
    pub fn os_type(&self) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Disk {
            os_type: String,
        }
        serde_json::from_str(self.os_disk.as_ref()?.get()).ok().map(|disk: Disk| disk.os_type.to_lowercase())
    }

    pub fn os_disk_size_gb(&self) -> Option<u32> {
        #[derive(Deserialize)]
        struct Disk {
            #[serde(rename = "diskSizeGB")]
            size_gb: u32,
        }
        serde_json::from_str(self.os_disk.as_ref()?.get()).ok().map(|disk: Disk| disk.size_gb)
    }

    pub fn os_disk_type(&self) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Disk {
            managed_disk: Managed,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Managed {
            storage_account_type: String,
        }
        serde_json::from_str(self.os_disk.as_ref()?.get())
            .ok()
            .map(|disk: Disk| disk.managed_disk.storage_account_type)
    }

    /// Counts the data disks that come from the model, and not those attached to a single VM.
    pub fn data_disk_count(&self) -> usize {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Disk {
            create_option: Option<String>,
        }
        let disks: Option<Vec<Disk>> =
            self.data_disks.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok());
        disks.iter().flatten().filter(|disk| disk.create_option.as_deref() != Some("Attach")).count()
    }
}

impl Status {
    fn is_failure(&self) -> bool {
        has_prefix(&self.code, "ProvisioningState/failed")
    }

    /// The message is redacted, because it can contain a script's output.
    fn description(&self) -> Text {
        let code = self.code.rsplit('/').next().unwrap_or_default();
        self.message
            .as_ref()
            .map_or_else(|| code.into(), |message| format!("{code}: {}", redact_text(message)).into())
    }
}

pub fn failure_in(statuses: &[Status]) -> Option<Text> {
    statuses.iter().find(|status| status.is_failure()).map(Status::description)
}

/// Azure varies the case of status codes and extension types.
pub fn has_prefix(text: &str, prefix: &str) -> bool {
    // The case nearly always matches, and that comparison is much faster.
    text.get(..prefix.len()).is_some_and(|start| start == prefix || start.eq_ignore_ascii_case(prefix))
}

impl Nic {
    pub fn vm(&self) -> Option<ArmId> {
        ArmId::parse(self.0.pointer("/properties/virtualMachine/id")?.as_str()?)
    }

    pub fn etag(&self) -> Option<&str> {
        self.0.get("etag")?.as_str()
    }

    pub fn is_busy(&self) -> bool {
        matches!(
            self.0.pointer("/properties/provisioningState").and_then(Value::as_str),
            Some("Updating" | "Deleting")
        )
    }

    /// The names of the backend pools and application security groups that the NIC is in.
    pub fn memberships(&self) -> Vec<&str> {
        let configurations =
            self.0.pointer("/properties/ipConfigurations").and_then(Value::as_array).into_iter().flatten();
        let lists = configurations.flat_map(|configuration| {
            MEMBERSHIP_FIELDS.iter().filter_map(|key| configuration.get("properties")?.get(key)?.as_array())
        });
        lists.flatten().filter_map(|entry| entry.get("id")?.as_str()?.rsplit('/').next()).collect()
    }

    /// The NIC's JSON without those memberships.
    pub fn without_memberships(&self) -> Value {
        let mut nic = self.0.clone();
        let configurations = nic
            .pointer_mut("/properties/ipConfigurations")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for properties in
            configurations.filter_map(|configuration| configuration.get_mut("properties")?.as_object_mut())
        {
            for (_, list) in
                properties.iter_mut().filter(|(key, _)| MEMBERSHIP_FIELDS.contains(&key.as_str()))
            {
                *list = Value::Array(Vec::new());
            }
        }
        nic
    }
}
