//! The steps that patch a group, and the wait for the platform's updater.

use http::Method;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::operation::Verdict;
use crate::clouds::gcp::api::compute;
use crate::clouds::gcp::client::Gcp;
use crate::clouds::gcp::ids::GroupId;
use crate::clouds::gcp::manager::Manager;
use crate::clouds::gcp::read::{Extras, Snapshot};
use crate::clouds::gcp::settings::{Change, Policy, Settings, UpdateType, Version, describe, same_versions};
use crate::clouds::gcp::vm::Vm;
use crate::clouds::{Observation, PlanError, Prepared, Progress};
use crate::fleet::{Recollection, Standing, Text, counted, tally};
use crate::http::{Request, Result};
use crate::plan::GuardId;

/// The fingerprint makes the cloud refuse the patch if the group has changed since `manager` was read.
fn patch_request(gcp: &Gcp, manager: &Manager, change: &Change, mark: Uuid) -> Result<Request> {
    let body = change.body(manager.policy(), manager.fingerprint.as_deref());
    Ok(gcp.request_ids.put_on(compute(Method::PATCH, &manager.id.to_string())?.json(&body)?, mark))
}

/// Compute has no cancel: switching the policy to `OPPORTUNISTIC` is the stop button.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    pub group: GroupId,
    pub mark: Uuid,
}

impl Stop {
    /// With no fingerprint, so that nothing can stand in its way.
    pub fn request(&self, gcp: &Gcp) -> Result<Request> {
        let change = Change::of_policy(Policy::of_kind(UpdateType::Opportunistic));
        let request =
            compute(Method::PATCH, &self.group.to_string())?.json(&change.body(&Policy::default(), None))?;
        Ok(gcp.request_ids.put_on(request, self.mark))
    }

    pub async fn observe(&self, gcp: &Gcp, verdict: &Verdict) -> Result<Observation> {
        match (gcp.api.group(&self.group).await, verdict) {
            (Ok(manager), _) if manager.policy().kind == Some(UpdateType::Opportunistic) => {
                Ok(Observation::Done(Vec::new()))
            }
            (Ok(_), _) => Ok(verdict.without_trace()),
            (Err(error), Verdict::Succeeded(_)) => Ok(Observation::Done(vec![
                format!("the stop succeeded, but could not be read back: {error}").into(),
            ])),
            (Err(error), _) => Err(error),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Patch {
    pub group: GroupId,
    pub mark: Uuid,
    pub before: Settings,
    pub change: Change,
}

impl Patch {
    pub fn request(&self, gcp: &Gcp, manager: &Manager) -> Result<Request> {
        patch_request(gcp, manager, &self.change, self.mark)
    }

    pub async fn prepare(&self, gcp: &Gcp) -> Result<Prepared, PlanError> {
        let manager = gcp.api.group(&self.group).await?;
        if self.change.is_made(&manager.settings) {
            return Ok(Prepared::Skip(format!("{} has these settings already", self.group.name).into()));
        }
        if let Some(difference) = self.before.differences(&manager.settings).first() {
            let message = format!("{}: {difference} since the plan was made", self.group.name);
            return Err(PlanError::changed(message));
        }
        let request = self.request(gcp, &manager)?;
        if !self.change.policy.is_proactive() {
            return Ok(Prepared::send(request, Vec::new()));
        }
        let snapshot = gcp.snapshot_of(manager, Extras::None).await?;
        Ok(Prepared::send(request, vec![snapshot.group(&Recollection::default())]))
    }

    pub async fn observe(&self, gcp: &Gcp, verdict: &Verdict) -> Result<Observation> {
        let now = gcp.api.group(&self.group).await?.settings;
        let unasked = self.change.applied_to(&self.before).differences(&now);
        let name = &self.group.name;
        Ok(match verdict {
            _ if self.change.is_made(&now) => Observation::Done(
                unasked.iter().map(|what| format!("{name} changed unasked: {what}").into()).collect(),
            ),
            Verdict::Succeeded(_) if !self.before.differences(&now).is_empty() => Observation::Trouble(
                format!("{name} was changed by someone else: {}", Text::list(unasked, 3)).into(),
            ),
            _ => verdict.without_trace(),
        })
    }
}

/// Puts policy fields back. It may run long after the plan that changed them, so it judges the group afresh.
#[derive(Debug, Serialize, Deserialize)]
pub struct Restore {
    pub group: GroupId,
    pub mark: Uuid,
    pub policy: Policy,
}

impl Restore {
    pub fn request(&self, gcp: &Gcp, manager: &Manager) -> Result<Request> {
        patch_request(gcp, manager, &Change::of_policy(self.policy.clone()), self.mark)
    }

    pub fn objection(&self, snapshot: &Snapshot) -> Option<(GuardId, String)> {
        let name = &self.group.name;
        if snapshot.manager.policy().satisfies(&self.policy) {
            None
        } else if snapshot.manager.is_updating() {
            Some((
                GuardId::Busy,
                format!("{name} is still rolling under these settings; restore them when it has ended"),
            ))
        } else if self.policy.is_proactive() && snapshot.has_differing_vm() {
            // A plain roll leaves alone the VMs that were made from the original of an exact copy.
            let flags = if snapshot.having(Standing::Outdated).next().is_none()
                && !snapshot.manager.has_pending_config
            {
                " --paced --include-current"
            } else {
                ""
            };
            let why = format!(
                "{name} has VMs on another version, which PROACTIVE would replace; run `rolltop roll {name}{flags}` first, or `rolltop restore {name} --keep` to leave the policy as it is"
            );
            Some((GuardId::StartsRollout, why))
        } else {
            None
        }
    }

    pub async fn prepare(&self, gcp: &Gcp) -> Result<Prepared, PlanError> {
        let snapshot = gcp.snapshot(&self.group, Extras::None).await?;
        match self.objection(&snapshot) {
            Some((guard, why)) => Err(PlanError::refused(guard, why)),
            None if snapshot.manager.policy().satisfies(&self.policy) => {
                Ok(Prepared::Skip("it is as it was".into()))
            }
            None => Ok(Prepared::send(self.request(gcp, &snapshot.manager)?, Vec::new())),
        }
    }

    pub async fn observe(&self, gcp: &Gcp, verdict: &Verdict) -> Result<Observation> {
        let is_back = gcp.api.group(&self.group).await?.policy().satisfies(&self.policy);
        Ok(if is_back { Observation::Done(Vec::new()) } else { verdict.without_trace() })
    }
}

/// Follows the platform's updater until every VM is up on `versions`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Roll {
    pub group: GroupId,
    pub versions: Vec<Version>,
    /// VMs on the target that were unhealthy beforehand, which the roll does not touch.
    pub excused: Vec<String>,
}

impl Roll {
    pub async fn observe(&self, gcp: &Gcp) -> Result<Observation> {
        let snapshot = gcp.snapshot(&self.group, Extras::Needed).await?;
        let manager = &snapshot.manager;
        if let Some(why) = retargeted(manager, &self.versions) {
            return Ok(Observation::Trouble(why));
        }
        let is_behind = snapshot.has_differing_vm() || snapshot.having(Standing::Outdated).any(Vm::is_wanted);
        let progress = progress(&snapshot);
        if is_behind && !manager.policy().is_proactive() {
            return Ok(Observation::Trouble(format!("the rollout was stopped at {}", progress.note).into()));
        }
        if !is_behind && is_well(&snapshot, &self.excused) && !snapshot.vms.iter().any(Vm::is_leaving) {
            return Ok(Observation::Done(Vec::new()));
        }
        // The updater never gives up, so a first batch that is beyond hope is reported before the stall would be.
        let lost: Vec<_> =
            snapshot.on_newest().filter(|vm| has_failed(&snapshot, vm, "patch", &self.excused)).collect();
        if lost.is_empty() || snapshot.on_newest().any(|vm| vm.is_ready(manager)) {
            return Ok(Observation::Running(progress));
        }
        Ok(Observation::Trouble(
            format!("{}. The group keeps trying until it is cancelled or rolled back", failures(&lost))
                .into(),
        ))
    }
}

pub fn retargeted(manager: &Manager, versions: &[Version]) -> Option<Text> {
    let (name, now) = (&manager.id.name, manager.versions());
    (!same_versions(versions, now))
        .then(|| format!("{name}'s target went from {} to {}", describe(versions), describe(now)).into())
}

/// Whether the group is at full size, and every VM on its target is ready.
pub fn is_well(snapshot: &Snapshot, excused: &[String]) -> bool {
    let manager = &snapshot.manager;
    let mut on_target = snapshot.having(Standing::OnTarget).filter(|vm| vm.is_wanted());
    snapshot.vms.iter().filter(|vm| vm.is_wanted()).count() >= manager.size as usize
        && on_target.all(|vm| vm.is_ready(manager) || excused.contains(&vm.name))
}

/// Whether a VM has had its warm-up time, since the last write of kind `verb`, and is still not healthy.
pub fn has_failed(snapshot: &Snapshot, vm: &Vm, verb: &str, excused: &[String]) -> bool {
    let began = snapshot.last_change(verb).and_then(|change| change.insert_time);
    let was_repaired = vm.repairs.iter().flatten().any(|at| began.is_some_and(|began| *at > began));
    // With repairs off nothing tells how long it has been failing, and the step's time limit decides.
    !excused.contains(&vm.name)
        && (was_repaired || vm.is_idle() && vm.fails_probe() && snapshot.manager.repairs)
}

pub fn failures(vms: &[&Vm]) -> String {
    let reasons = tally(vms.iter().filter_map(|vm| Some((&vm.name, vm.complaint()?))));
    format!("{} did not get healthy: {}", counted(vms.len(), "new VM"), Text::list(reasons, 3))
}

pub fn progress(snapshot: &Snapshot) -> Progress {
    let (done, size) = (snapshot.done(), snapshot.manager.size);
    Progress {
        note: format!("{done} of {size} VMs ready on target").into(),
        advance: done,
        allowance: snapshot.manager.initial_delay(),
    }
}
