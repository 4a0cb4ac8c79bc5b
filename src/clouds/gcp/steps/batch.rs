//! One batch of a paced roll. `applyUpdatesToInstances` takes no `requestId`, so the VMs themselves must show
//! whether it was sent.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::group::{failures, has_failed, is_well, progress, retargeted};
use super::operation::Verdict;
use crate::clouds::gcp::api::compute;
use crate::clouds::gcp::client::Gcp;
use crate::clouds::gcp::ids::GroupId;
use crate::clouds::gcp::read::{Extras, Snapshot};
use crate::clouds::gcp::settings::{Disturbance, Release, Version};
use crate::clouds::gcp::vm::Vm;
use crate::clouds::gcp::wire::{Operation, OperationStatus, UPDATE_VERB};
use crate::clouds::{Observation, PlanError, Prepared};
use crate::fleet::{Recollection, Standing, Text, count, elapsed};
use crate::http::{Request, Result};
use crate::plan::GuardId;

/// By this long after its operation, an update has visibly begun if it ever will.
const SURELY_BEGUN: Duration = Duration::from_secs(120);

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub group: GroupId,
    pub versions: Vec<Version>,
    pub vms: Vec<Chosen>,
    pub minimal: Disturbance,
    pub cap: Disturbance,
    /// VMs on the target that were unhealthy beforehand, and have not had their turn.
    pub excused: Vec<String>,
    /// The group's size, and the outdated VMs of later batches. Fewer of those means that someone else is at work.
    pub size: u32,
    pub outdated_after: u32,
}

/// A VM as it was before its turn.
#[derive(Debug, Serialize, Deserialize)]
pub struct Chosen {
    pub path: String,
    pub release: Option<Release>,
    /// Set for a VM that is on its target already, whose version will not show that it was replaced.
    pub id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    instances: Vec<String>,
    minimal_action: &'a Disturbance,
    most_disruptive_allowed_action: &'a Disturbance,
}

impl Chosen {
    /// The VM, if it is still as it was. Its successor may have the same name or another.
    fn untouched<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Vm> {
        let is_same = |vm: &Vm| self.id.is_none() || vm.id == self.id && (vm.is_idle() || vm.fails_probe());
        (snapshot.vms.iter()).find(|vm| {
            vm.path() == self.path && !vm.is_leaving() && vm.release == self.release && is_same(vm)
        })
    }
}

impl Batch {
    pub fn request<'a>(&self, paths: impl Iterator<Item = &'a String>) -> Result<Request> {
        let link =
            |path| format!("https://www.googleapis.com/compute/v1/projects/{}/{path}", self.group.project);
        let body = Body {
            instances: paths.map(link).collect(),
            minimal_action: &self.minimal,
            most_disruptive_allowed_action: &self.cap,
        };
        compute(Method::POST, &format!("{}/{UPDATE_VERB}", self.group))?.json(&body)
    }

    fn untouched(&self, snapshot: &Snapshot) -> Vec<&Chosen> {
        self.vms.iter().filter(|chosen| chosen.untouched(snapshot).is_some()).collect()
    }

    fn interference(&self, snapshot: &Snapshot) -> Option<(GuardId, Text)> {
        let manager = &snapshot.manager;
        if let Some(why) = retargeted(manager, &self.versions) {
            return Some((GuardId::Changed, why));
        }
        let is_ours = |vm: &&Vm| self.vms.iter().any(|chosen| chosen.path == vm.path());
        let others = count(snapshot.having(Standing::Outdated).filter(|vm| !is_ours(vm)));
        let scaled_in = self.size.saturating_sub(manager.size);
        let is_overtaken =
            manager.versions().len() == 1 && others.saturating_add(scaled_in) < self.outdated_after;
        let why =
            format!("someone else is updating {}'s VMs; roll again when they have finished", self.group.name);
        (manager.is_updating() || is_overtaken).then(|| (GuardId::Busy, why.into()))
    }

    pub async fn prepare(&self, gcp: &Gcp) -> Result<Prepared, PlanError> {
        let snapshot = gcp.snapshot(&self.group, Extras::None).await?;
        if let Some((guard, why)) = self.interference(&snapshot) {
            return Err(PlanError::refused(guard, why));
        }
        let untouched = self.untouched(&snapshot);
        if untouched.is_empty() {
            return Ok(Prepared::Skip("these VMs have been updated or removed already".into()));
        }
        let request = self.request(untouched.into_iter().map(|chosen| &chosen.path))?;
        Ok(Prepared::send(request, vec![snapshot.group(&Recollection::default())]))
    }

    pub async fn observe(&self, gcp: &Gcp, verdict: &Verdict) -> Result<Observation> {
        let snapshot = gcp.snapshot(&self.group, Extras::Needed).await?;
        if let Some((_, why)) = self.interference(&snapshot) {
            return Ok(Observation::Trouble(why));
        }
        let mut untouched = self.untouched(&snapshot);
        if matches!(verdict, Verdict::Succeeded(Some(at)) if gcp.scale.nominal(elapsed(*at, Timestamp::now())) > SURELY_BEGUN)
        {
            // A VM that is recreated under its own name may keep its id too.
            untouched.retain(|chosen| chosen.id.is_none());
        }
        if untouched.len() == self.vms.len() {
            // A batch whose reply was lost may be queued still, and sending it again would replace VMs twice.
            let is_queued = |change: &Operation| {
                change.verb() == UPDATE_VERB && change.status != Some(OperationStatus::Done)
            };
            if matches!(verdict, Verdict::Unseen)
                && gcp.story.changes(&gcp.api, &snapshot.manager).await.iter().flatten().any(is_queued)
            {
                return Ok(Observation::running("an update of its VMs is queued"));
            }
            return Ok(verdict.without_trace());
        }
        let is_lost = |vm: &&Vm| {
            let is_untouched = untouched.iter().any(|chosen| chosen.path == vm.path());
            let cannot_be_made =
                vm.error.is_some() && vm.complaint().is_some() && !self.excused.contains(&vm.name);
            !is_untouched && (cannot_be_made || has_failed(&snapshot, vm, UPDATE_VERB, &self.excused))
        };
        let lost: Vec<_> = snapshot.having(Standing::OnTarget).filter(is_lost).collect();
        let is_lingering =
            |vm: &Vm| vm.is_leaving() && self.vms.iter().any(|chosen| chosen.path == vm.path());
        Ok(if !lost.is_empty() {
            Observation::Trouble(failures(&lost).into())
        } else if !is_well(&snapshot, &self.excused) || snapshot.vms.iter().any(is_lingering) {
            Observation::Running(progress(&snapshot))
        } else if untouched.is_empty() {
            Observation::Done(Vec::new())
        } else {
            verdict.without_trace()
        })
    }
}
