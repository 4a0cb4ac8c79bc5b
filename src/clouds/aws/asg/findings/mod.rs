//! Explains why an Auto Scaling group is stuck or unhealthy.

mod health;
mod launches;

pub use self::health::replacement_loop;
use self::health::{failing_instances, grace_period, outage, unhealthy_replacements};
pub use self::launches::launch_failures;
use self::launches::refresh_failure;
use super::model::AsgState;
use super::wire::RefreshStatus;
use crate::clouds::aws::finding_kinds;
use crate::fleet::{
    Family, Finding, FixAction, Group, Health, Member, RolloutState, UpdateStatus, Visibility, tally,
};
use crate::text::{Text, counted, quoted};

fn names<'a>(members: impl IntoIterator<Item = &'a &'a Member>) -> Text {
    Text::list(members.into_iter().map(|member| &member.name), 6)
}

fn label(group: &Group) -> &str {
    group.target.as_ref().map_or("its launch template", |target| &target.label)
}

fn with_rollback(finding: Finding, group: &Group) -> Finding {
    match group.fallback.as_deref().or(group.previous.as_deref()) {
        Some(_) => finding.with_fix(
            FixAction::Rollback,
            vec![group.id.clone()],
            "roll back to the last good version",
        ),
        None => finding,
    }
}

pub fn findings(state: &AsgState, group: &Group) -> Vec<Finding> {
    let causes = [
        same_version_rollback(state, group),
        launch_failures(state).map(|finding| with_rollback_if_at_fault(state, finding, group)),
        replacement_loop(state).map(|finding| with_rollback_if_at_fault(state, finding, group)),
        protected_instances(state, group),
        suspension(state, group),
        hooks(state),
    ];
    let mut findings: Vec<_> = causes.into_iter().flatten().collect();
    if findings.is_empty() {
        findings.extend(unhealthy_replacements(state, group).or_else(|| unfinished(state, group)));
    }
    if findings.iter().all(|finding| finding.visibility != Visibility::Always) {
        findings.extend(saved_not_rolling(state, group));
    }
    if findings.is_empty() || state.asg.ignores_load_balancer() {
        findings.extend(failing_instances(state, group));
    }
    findings.extend(outage(state));
    findings.extend(grace_period(state, group));
    findings
}

/// Offers a rollback, unless it cannot fix the cause, one is already running, or the launches failed before the
/// running refresh started.
fn with_rollback_if_at_fault(state: &AsgState, finding: Finding, group: &Group) -> Finding {
    let last_failure = state.failed_launches().first().and_then(|launch| launch.start_time);
    match state.active_refresh() {
        _ if !finding.family().is_some_and(Family::is_fixed_by_rollback) => finding,
        Some(refresh) if !refresh.is_going_forward() => finding,
        Some(refresh)
            if state.replacement_loop.is_none()
                && refresh.start_time.is_none_or(|at| last_failure < Some(at)) =>
        {
            finding
        }
        _ => with_rollback(finding, group),
    }
}

fn same_version_rollback(state: &AsgState, group: &Group) -> Option<Finding> {
    let refresh = state.latest_refresh()?;
    let tense = match refresh.status() {
        RefreshStatus::RollbackInProgress => "is launching",
        RefreshStatus::RollbackFailed => "launched",
        _ => return None,
    };
    let desired = state.numbered(&refresh.desired_configuration.as_ref()?.spec()?)?;
    if Some(desired) != state.saved_version() {
        return None;
    }
    let summary =
        format!("The rollback {tense} {}, the same version that the refresh was rolling out.", label(group));
    Some(
        Finding::new(&finding_kinds::ROLLBACK_TO_SAME_VERSION, summary)
            .with_evidence([format!("the group and the refresh both use {}", state.asg.launch.describe())])
            .with_evidence([refresh.describe()])
            .with_fix(
                FixAction::Rollback,
                vec![group.id.clone()],
                "cancel it, and refresh to the last good version",
            )
            .visible(if refresh.is_active() { Visibility::Always } else { Visibility::WhenAttentionNeeded }),
    )
}

fn protected_instances(state: &AsgState, group: &Group) -> Option<Finding> {
    let refresh = state.latest_refresh()?;
    let is_named = refresh.reason_contains("is protected");
    let instances = state.asg.instances.iter().zip(group.members());
    let protected = instances.filter(|(it, member)| {
        it.is_protected() && (is_named || member.update_status == UpdateStatus::Outdated)
    });
    let protected: Vec<_> = protected.map(|(_, member)| member).collect();
    let (count, others) = (counted(protected.len(), "protected instance"), replaceable(group).count());
    let (summary, visibility) = match refresh.state() {
        _ if protected.is_empty() => return None,
        RolloutState::Running if refresh.waits_for_protected() && (is_named || others == 0) => {
            (format!("The refresh is waiting for {count}, and fails after an hour."), Visibility::Always)
        }
        RolloutState::Failed if is_named => {
            (format!("The refresh failed, waiting for {count}."), Visibility::WhenAttentionNeeded)
        }
        RolloutState::Completed if others == 0 => {
            (format!("Only {count} kept the old version."), Visibility::Always)
        }
        _ => return None,
    };
    let evidence = [format!("protected from scale-in: {}", names(&protected)), refresh.describe()];
    let command = protected.first().map(|first| {
        let options = format!("--instance-ids {} --no-protected-from-scale-in", quoted(&first.id));
        format!("to unprotect the first: {} {options}", state.cli_command("set-instance-protection"))
    });
    Some(
        Finding::new(&finding_kinds::PROTECTED_INSTANCES, summary)
            .with_evidence(evidence)
            .with_evidence(command)
            .visible(visibility),
    )
}

fn suspension(state: &AsgState, group: &Group) -> Option<Finding> {
    let (asg, is_active) = (&state.asg, state.active_refresh().is_some());
    let blocking = asg.blocking_processes();
    let summary = if !blocking.is_empty() && (is_active || state.cannot_launch()) {
        format!("The group is blocked while {} is suspended.", blocking.join(" and "))
    } else if asg.skips_load_balancer() && (is_active || group.counts.unhealthy > Some(0)) {
        "AddToLoadBalancer is suspended, so new instances get no traffic. Resuming it does not register those launched meanwhile.".to_owned()
    } else {
        return None;
    };
    let command = state.resume_command()?;
    Some(
        Finding::new(&finding_kinds::PROCESS_SUSPENDED, summary)
            .with_evidence([format!("to resume: {command}")]),
    )
}

fn hooks(state: &AsgState) -> Option<Finding> {
    let waiting = state.instances_in_hooks();
    let evidence = tally(waiting.map(|it| (&it.instance_id, &it.lifecycle_state)));
    let summary = "A lifecycle hook is holding instances, until it times out or its action is completed.";
    if evidence.is_empty() {
        return None;
    }
    let is_terminating = state.instances_in_hooks().all(|it| it.lifecycle_state.contains("Terminating"));
    Some(
        Finding::new(&finding_kinds::LIFECYCLE_HOOK_WAITING, summary)
            .with_family(if is_terminating { Family::Drain } else { Family::Bootstrap })
            .with_evidence(evidence)
            .with_evidence(state.describe_hooks())
            .with_evidence(state.release_command().map(|command| format!("to release the first: {command}")))
            .visible(Visibility::WhenStalled),
    )
}

/// Reports a refresh that ended and left instances outdated, by its root cause if that is known.
fn unfinished(state: &AsgState, group: &Group) -> Option<Finding> {
    let refresh = state.latest_refresh().filter(|refresh| !refresh.is_active())?;
    let (summary, evidence) = (describe_unfinished(state, group)?, [refresh.describe()]);
    let finding = match refresh_failure(state, refresh) {
        Some(cause) => {
            let is_at_fault = cause.family().is_some_and(Family::is_fixed_by_rollback);
            let finding = Finding { summary: format!("{summary} {}", cause.summary).into(), ..cause };
            if is_at_fault { with_rollback(finding, group) } else { finding }
        }
        None => with_rollback(Finding::new(&finding_kinds::REFRESH_UNFINISHED, summary), group),
    };
    Some(finding.with_evidence(evidence).visible(Visibility::WhenAttentionNeeded))
}

fn describe_unfinished(state: &AsgState, group: &Group) -> Option<String> {
    let Some(unfinished) = state.unfinished_version() else {
        let outdated = replaceable(group).count();
        return (state.latest_refresh()?.state() == RolloutState::Failed && outdated > 0).then(|| {
            format!(
                "The refresh to {} failed, and left {}.",
                label(group),
                counted(outdated, "outdated instance")
            )
        });
    };
    let launched =
        state.asg.instances.iter().filter(|it| it.launch.spec().as_ref() == Some(&unfinished)).count();
    (launched > 0).then(|| {
        format!(
            "The refresh to v{} did not finish. The group still uses {}, which leaves {} on another version.",
            unfinished.version,
            label(group),
            counted(launched, "new instance")
        )
    })
}

fn saved_not_rolling(state: &AsgState, group: &Group) -> Option<Finding> {
    let warm = state.outdated_warm_instances(state.effective_launch());
    let outdated = replaceable(group).count();
    let is_idle = state.latest_refresh().is_none_or(|refresh| refresh.state() == RolloutState::Completed);
    if outdated + warm.len() == 0 || !is_idle || group.owner.is_some() {
        return None;
    }
    let (target, total) = (label(group), counted(group.members().len(), "instance"));
    let image = state.effective_launch().spec().and_then(|spec| state.current_image(&spec));
    let image = image.map(|image| format!(" with {image}")).unwrap_or_default();
    let instances = match (outdated, warm.len()) {
        (_, 0) => format!("{outdated} of its {total}"),
        (0, warm) => format!("{} in its warm pool", counted(warm, "outdated instance")),
        (_, warm) => format!("{outdated} of its {total}, or {warm} in its warm pool,"),
    };
    let summary = format!("The group launches {target}{image}, but no refresh is updating {instances}.");
    let versions =
        replaceable(group).map(|it| (&it.name, it.version.clone().unwrap_or_else(|| "no template".into())));
    Some(
        Finding::new(&finding_kinds::SAVED_NOT_ROLLING, summary)
            .with_evidence([format!("the group uses {}", state.asg.launch.describe())])
            .with_evidence(tally(versions))
            .with_fix(FixAction::Roll, vec![group.id.clone()], format!("roll to {target}")),
    )
}

/// Returns the outdated instances that a refresh may replace.
fn replaceable(group: &Group) -> impl Iterator<Item = &Member> {
    group.members().iter().filter(|it| {
        it.update_status == UpdateStatus::Outdated && !it.protected && it.health != Health::Leaving
    })
}
