//! Builds the steps that patch a group, and the preconditions that they depend on.

use super::policy::temporary_changes;
use crate::clouds::PlanError;
use crate::clouds::gcp::builder::PlanBuilder;
use crate::clouds::gcp::mig::action::{MigAction, Patch};
use crate::clouds::gcp::mig::model::{Mig, Release, SettingsChange, Version, describe_versions};
use crate::clouds::gcp::mig::wire::{UpdatePolicy, UpdateType};
use crate::plan::{Intent, Step, TargetChange};
use crate::text::Text;

// These precondition keys are stored in the journal, so their spelling must not change.
pub const TARGET_KEY: &str = "target";
const POLICY_KEY: &str = "policy";

/// Makes the plan depend on the group's versions and policy. `prefix` tells several groups apart.
pub fn require_settings(builder: &mut PlanBuilder<'_>, mig: &Mig, prefix: &str) {
    builder.proposal.require(format!("{prefix}{TARGET_KEY}"), describe_versions(mig.versions()));
    // A queued plan cannot depend on the policy, because the rollout ahead of it may restore the policy
    // when it ends.
    if !builder.request.intent.queues() {
        builder.proposal.require(format!("{prefix}{POLICY_KEY}"), Text::of(mig.policy()));
    }
}

/// Builds a step that patches the group. Any change to the policy is recorded as temporary.
pub fn patch_step(
    builder: &mut PlanBuilder<'_>,
    mig: &Mig,
    change: SettingsChange,
    summary: impl Into<Text>,
) -> Result<Step, PlanError> {
    let temporary_changes = temporary_changes(builder, mig, &change.policy);
    let mut target_changes = target_changes(mig, &change);
    if target_changes.is_empty() && matches!(builder.request.intent, Intent::Repoint { .. }) {
        target_changes.extend(main_version_change(mig, &change));
    }
    let before = format!("{}; policy {}", describe_versions(mig.versions()), mig.policy());
    let patch = Patch {
        group: mig.id.clone(),
        idempotency_key: builder.idempotency_keys.next_key(),
        before: mig.settings.clone(),
        change,
        fingerprint: mig.fingerprint.clone(),
    };
    let request = patch.request(&builder.client.request_ids, mig)?;
    let step = builder.write_step(&mig.id.id(), summary, MigAction::Patch(Box::new(patch)), &request);
    Ok(Step { before: Some(before.into()), temporary_changes, target_changes, ..step })
}

/// The change of target that `change` causes, if there is one.
pub fn target_changes(mig: &Mig, change: &SettingsChange) -> Vec<TargetChange> {
    let after = Mig { settings: change.applied_to(&mig.settings), ..mig.clone() };
    let to = after.newest().filter(|to| Some(*to) != mig.newest());
    let target_change = |to: &Release| TargetChange {
        group: mig.id.id(),
        from: mig.newest().map(Release::target),
        to: to.target(),
    };
    to.map(target_change).into_iter().collect()
}

/// In a group with two versions, the one without a size is not the group's target. A change of it is still a deploy,
/// which the plan must show and the journal must record.
fn main_version_change(mig: &Mig, change: &SettingsChange) -> Option<TargetChange> {
    let after = Mig { settings: change.applied_to(&mig.settings), ..mig.clone() };
    let (from, to) = (&mig.main_version()?.release, &after.main_version()?.release);
    (from.template != to.template).then(|| TargetChange {
        group: mig.id.id(),
        from: Some(from.target()),
        to: to.target(),
    })
}

/// Sets new versions and turns the updater off. Both must be in one patch, or a `PROACTIVE` group would start
/// to roll.
pub fn without_rolling(versions: Option<Vec<Version>>) -> SettingsChange {
    SettingsChange { versions, ..SettingsChange::of_policy(UpdatePolicy::of_kind(UpdateType::Opportunistic)) }
}
