//! The steps on an instance group as they are stored in the journal, and the requests that they send.

use std::collections::HashSet;

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::model::{Mig, MigSnapshot, Release, Settings, SettingsChange, Version, Vm};
use super::wire::{UpdatePolicy, UpdateType};
use crate::clouds::gcp::api::compute;
use crate::clouds::gcp::ids::{GroupId, last_segment};
use crate::clouds::gcp::operation::RequestIds;
use crate::clouds::gcp::wire::{RECREATE_VERB, UPDATE_VERB, UpdateAction};
use crate::fleet::UpdateStatus;
use crate::http::{Request, Result};
use crate::plan::GuardId;
use crate::text::{Text, counted};

/// Compute accepts a percentage for `maxSurge` or `maxUnavailable` only with at least this many VMs.
const MIN_SIZE_FOR_PERCENTAGE: u32 = 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum MigAction {
    Stop(Stop),
    /// Always fails, so that a cancel that cannot stop the updates does not report success.
    Unstoppable {
        group: GroupId,
        why: Text,
    },
    Patch(Box<Patch>),
    Restore(Restore),
    /// Waits for Compute's updater to finish.
    AwaitRoll(RollTarget),
    /// Waits for VMs that are starting on a version that has had no healthy VM yet.
    AwaitWarmUp(RollTarget),
    UpdateBatch(Batch),
    Recreate(Recreate),
}

impl MigAction {
    pub fn group(&self) -> &GroupId {
        match self {
            Self::Stop(Stop { group, .. })
            | Self::Unstoppable { group, .. }
            | Self::Restore(Restore { group, .. })
            | Self::AwaitRoll(RollTarget { group, .. })
            | Self::AwaitWarmUp(RollTarget { group, .. })
            | Self::Recreate(Recreate { group, .. })
            | Self::UpdateBatch(Batch { group, .. }) => group,
            Self::Patch(patch) => &patch.group,
        }
    }
}

/// The fingerprint makes Compute reject the patch if the group has changed since `mig` was read.
fn patch_request(
    ids: &RequestIds,
    mig: &Mig,
    change: &SettingsChange,
    idempotency_key: Uuid,
) -> Result<Request> {
    let body = change.body(mig.policy(), mig.fingerprint.as_deref());
    Ok(ids.add_to(compute(Method::PATCH, &mig.id.to_string())?.json(&body)?, idempotency_key))
}

/// Stops a rollout. Compute has no cancel call, so this sets the policy to `OPPORTUNISTIC`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    pub group: GroupId,
    #[serde(rename = "mark")]
    pub idempotency_key: Uuid,
}

impl Stop {
    /// The request has no fingerprint, so that a concurrent change cannot block it.
    pub fn request(&self, ids: &RequestIds) -> Result<Request> {
        let change = SettingsChange::of_policy(UpdatePolicy::of_kind(UpdateType::Opportunistic));
        let request = compute(Method::PATCH, &self.group.to_string())?
            .json(&change.body(&UpdatePolicy::default(), None))?;
        Ok(ids.add_to(request, self.idempotency_key))
    }
}

/// Changes a group's settings.
#[derive(Debug, Serialize, Deserialize)]
pub struct Patch {
    pub group: GroupId,
    #[serde(rename = "mark")]
    pub idempotency_key: Uuid,
    pub before: Settings,
    pub change: SettingsChange,
    /// The group's fingerprint when the plan was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

impl Patch {
    pub fn request(&self, ids: &RequestIds, mig: &Mig) -> Result<Request> {
        patch_request(ids, mig, &self.change, self.idempotency_key)
    }
}

/// Restores policy fields. It may run long after the plan that changed them, so it checks the group again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Restore {
    pub group: GroupId,
    #[serde(rename = "mark")]
    pub idempotency_key: Uuid,
    pub policy: UpdatePolicy,
}

impl Restore {
    pub fn request(&self, ids: &RequestIds, mig: &Mig) -> Result<Request> {
        patch_request(ids, mig, &SettingsChange::of_policy(self.policy.clone()), self.idempotency_key)
    }

    /// Why the original percentage cannot be restored, if the group is now too small for one.
    pub fn percentage_blocker(&self, mig: &Mig) -> Option<String> {
        let (name, size) = (&self.group.name, mig.size);
        (self.policy.has_percentage() && size < MIN_SIZE_FOR_PERCENTAGE).then(|| {
            format!(
                "{name} has {}, and Compute accepts a percentage only with {MIN_SIZE_FOR_PERCENTAGE} or more; restore its limits once it has grown, or keep them with `rolltop restore {name} --keep`",
                counted(size, "VM")
            )
        })
    }

    /// Why restoring now would be unsafe or would fail, if it would.
    pub fn blocker(&self, snapshot: &MigSnapshot) -> Option<(GuardId, String)> {
        let name = &self.group.name;
        if snapshot.mig.policy().satisfies(&self.policy) {
            None
        } else if snapshot.mig.is_updating() {
            Some((
                GuardId::Busy,
                format!("{name} is still rolling under these settings; restore them when it has ended"),
            ))
        } else if let Some(why) = self.percentage_blocker(&snapshot.mig) {
            Some((GuardId::Unsupported, why))
        } else if self.policy.is_proactive() && snapshot.has_differing_vm() {
            // A plain roll skips VMs whose template was copied exactly.
            let first = if snapshot.vms_with(UpdateStatus::Outdated).next().is_none()
                && !snapshot.mig.has_pending_config
            {
                format!("`rolltop roll {name} --paced --include-current` first")
            } else {
                // A failed canary leaves the group like this, and a roll would spread its version.
                format!(
                    "`rolltop rollback {name}` if the new version is bad, `rolltop roll {name}` if it is good"
                )
            };
            let why = format!(
                "{name} has VMs on another version, which PROACTIVE would replace; run {first}, or `rolltop restore {name} --keep` to leave the policy as it is"
            );
            Some((GuardId::StartsRollout, why))
        } else {
            None
        }
    }
}

/// What a wait step waits for: VMs that are ready on `versions`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RollTarget {
    pub group: GroupId,
    pub versions: Vec<Version>,
    /// The up-to-date VMs that were unhealthy before the plan. The roll does not replace them.
    #[serde(rename = "excused")]
    pub already_unhealthy: Vec<String>,
}

/// One batch of a paced roll.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub group: GroupId,
    pub versions: Vec<Version>,
    pub vms: Vec<BatchVm>,
    #[serde(rename = "minimal")]
    pub min_action: UpdateAction,
    #[serde(rename = "cap")]
    pub max_action: UpdateAction,
    /// The up-to-date VMs that were unhealthy before the plan, and are in no batch so far.
    #[serde(rename = "excused")]
    pub already_unhealthy: Vec<String>,
    /// The group's size when the plan was made.
    pub size: u32,
    /// How many outdated VMs are left for later batches. If there are fewer, something else is updating the
    /// group.
    pub outdated_after: u32,
    #[serde(default)]
    pub kind: BatchKind,
    /// The batch's position in the plan, starting at 1.
    #[serde(default)]
    pub number: u32,
    /// When VMs were last updated by name before the plan, by the cloud's clock, if the operations could be
    /// read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updates_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BatchKind {
    #[default]
    Running,
    /// Unhealthy VMs that are already up to date.
    Retry,
    Standby,
}

/// A VM as it was before its batch.
#[derive(Debug, Serialize, Deserialize)]
pub struct BatchVm {
    pub path: String,
    pub release: Option<Release>,
    /// This is set for a VM that is already up to date, because its version will not show that it was
    /// replaced.
    pub id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    instances: Vec<String>,
    minimal_action: &'a UpdateAction,
    most_disruptive_allowed_action: &'a UpdateAction,
}

impl BatchVm {
    /// A repair may move a VM to another zone, but does not change its name.
    pub fn name(&self) -> &str {
        last_segment(&self.path)
    }

    /// Whether `vm`, which has this name, has not been replaced. A replacement may or may not keep the name.
    pub fn is_untouched(&self, vm: &Vm) -> bool {
        self.id.is_none() || vm.id == self.id && (vm.is_idle() || vm.fails_health_check())
    }
}

impl Batch {
    pub fn request(&self, paths: impl Iterator<Item = String>) -> Result<Request> {
        let body = Body {
            instances: paths.map(|path| vm_link(&self.group, &path)).collect(),
            minimal_action: &self.min_action,
            most_disruptive_allowed_action: &self.max_action,
        };
        compute(Method::POST, &format!("{}/{UPDATE_VERB}", self.group))?.json(&body)
    }

    pub fn names(&self) -> HashSet<&str> {
        self.vms.iter().map(BatchVm::name).collect()
    }
}

/// Recreates VMs that the operator has named. They keep their names, and get the group's saved version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recreate {
    pub group: GroupId,
    pub idempotency_key: Uuid,
    pub versions: Vec<Version>,
    pub vms: Vec<NamedVm>,
}

/// A VM as it was before it was recreated.
#[derive(Debug, Serialize, Deserialize)]
pub struct NamedVm {
    pub name: String,
    /// This is `None` for a VM that the group had failed to create.
    pub id: Option<String>,
}

impl Recreate {
    pub fn request(&self, ids: &RequestIds, vms: &[&Vm]) -> Result<Request> {
        let instances: Vec<_> = vms.iter().map(|vm| vm_link(&self.group, &vm.path())).collect();
        let request = compute(Method::POST, &format!("{}/{RECREATE_VERB}", self.group))?;
        Ok(ids.add_to(request.json(&json!({ "instances": instances }))?, self.idempotency_key))
    }
}

fn vm_link(group: &GroupId, path: &str) -> String {
    format!("https://www.googleapis.com/compute/v1/projects/{}/{path}", group.project)
}
