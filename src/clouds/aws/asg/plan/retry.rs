//! Prevents a retry from replacing healthy instances with a version that has already failed.
//!
//! The shared guard looks for unhealthy instances. Auto Scaling soon replaces those or rolls them back, so this one
//! uses the group's history.

use super::Planner;
use crate::clouds::aws::asg::model::AsgState;
use crate::clouds::aws::asg::wire::{HealthyRange, LaunchSettings, Refresh, RefreshStatus};
use crate::fleet::{Health, Member, UpdateStatus};
use crate::plan::GuardId;
use crate::text::counted;

impl Planner<'_> {
    pub fn refuse_if_known_to_fail(&mut self, goal: &LaunchSettings, bounds: HealthyRange) {
        let (state, members) = (&self.state, self.state.members(goal));
        let is_at_risk = |it: &Member| it.is_serving() && it.update_status == UpdateStatus::Outdated;
        if members.iter().any(Member::is_unhealthy_on_target) && members.iter().any(is_at_risk) {
            return;
        }
        let (batch_size, surge) = bounds.batch(self.size());
        let terminates_first = batch_size > surge && members.iter().any(Member::is_serving);
        let is_current = state.is_same_version(goal, state.effective_launch());
        let failed = failed_refresh_to(state, goal, &members);
        // A loop says nothing against a canary that was launched after it and is serving.
        let has_canary =
            members.iter().any(|it| it.is_serving() && it.update_status == UpdateStatus::OnTarget);
        let replacement_loop =
            state.replacement_loop.as_ref().filter(|it| it.continues_from.is_some() || !has_canary);
        let why = match (replacement_loop, failed) {
            (Some(replacement_loop), _) if is_current && members.iter().any(is_at_risk) => {
                format!("{} failed recently", counted(replacement_loop.failures, "instance"))
            }
            // After an alarm, the instances may pass their health check, and the new refresh has no alarms to stop
            // it.
            (_, Some(refresh)) if terminates_first || !refresh.alarms().is_empty() => {
                format!("the last refresh to it did not succeed ({})", refresh.describe())
            }
            _ if terminates_first && is_current && !state.failed_launches().is_empty() => {
                "its launches are failing".to_owned()
            }
            _ => return,
        };
        self.refuse_unhealthy_target(goal, &why);
    }

    /// Named instances are terminated first, so a serving one is lost if its replacement fails.
    pub fn refuse_if_replacements_fail(&mut self, goal: &LaunchSettings, named: &[&Member]) {
        let state = &self.state;
        // Failures of the version that the group is leaving say nothing about the one that it is going to.
        let is_current = state.is_same_version(goal, state.effective_launch());
        let mut serving = named.iter().filter(|it| it.is_serving()).peekable();
        let why = if serving.peek().is_none() {
            return;
        } else if is_current && let Some(replacement_loop) = &state.replacement_loop {
            format!("{} failed recently", counted(replacement_loop.failures, "instance"))
        } else if is_current && !state.failed_launches().is_empty() {
            "its launches are failing".to_owned()
        } else if serving.any(|it| it.update_status == UpdateStatus::Outdated)
            && let Some(refresh) = failed_refresh_to(state, goal, &state.members(goal))
        {
            format!("the last refresh to it did not succeed ({})", refresh.describe())
        } else {
            return;
        };
        self.refuse_unhealthy_target(goal, &why);
    }

    fn refuse_unhealthy_target(&mut self, goal: &LaunchSettings, why: &str) {
        let (name, label) =
            (&self.group.name, self.state.target_of(goal).map(|it| it.label).unwrap_or_default());
        let message = format!(
            "{name}: this would replace healthy instances with {label}, and {why}; fix that first, or deploy another version"
        );
        self.proposal.refuse(GuardId::UnhealthyTarget, message);
    }
}

/// Returns the last refresh to `goal`, if its outcome is evidence against that version.
fn failed_refresh_to<'a>(
    state: &'a AsgState,
    goal: &LaunchSettings,
    members: &[Member],
) -> Option<&'a Refresh> {
    // A refresh with no desired configuration leaves the group on its version, and leaves its instances running.
    let is_left_failing = state.is_same_version(goal, &state.asg.launch)
        && members.iter().any(|it| {
            it.update_status != UpdateStatus::Outdated
                && matches!(it.health, Health::Unhealthy | Health::WarmingUp)
        });
    let (_, refresh) = state.refreshes.iter().enumerate().find(|(index, refresh)| {
        let desired = refresh.desired_configuration.as_ref();
        desired.map_or(*index == 0 && is_left_failing, |desired| state.is_same_version(desired, goal))
    })?;
    let (during, joins) = (refresh.start_time..=refresh.end_time, state.join_activities());
    let had_instance_failures = state.activities().iter().any(|it| {
        let launch = it.instance().and_then(|instance| joins.get(instance).copied()).unwrap_or(it);
        (it.has_failed() || it.is_instance_failure()) && during.contains(&launch.start_time)
    });
    let is_evidence = match refresh.status() {
        _ if refresh.reason_contains("is protected") || refresh.reason_contains("standby") => false,
        RefreshStatus::Failed | RefreshStatus::RollbackFailed => true,
        RefreshStatus::RollbackSuccessful => {
            refresh.preferences.auto_rollback == Some(true)
                || refresh.has_replaced_none()
                || had_instance_failures
        }
        RefreshStatus::Cancelled => had_instance_failures,
        _ => false,
    };
    is_evidence.then_some(refresh)
}
