//! Reads instance refreshes, scaling activities and EKS updates. None of them names its caller.

use jiff::Timestamp;

use super::asg::{self, Refresh, ScalingActivity};
use super::client::Client;
use super::eks::{self, Update};
use super::ids::{AsgId, AwsId};
use crate::clouds::shared::event_log::merge;
use crate::clouds::{CloudEvent, EventLog};
use crate::fleet::{EventLevel, Group, ResourceId, RolloutState};

pub async fn read(client: &Client, groups: &[&Group], since: Timestamp) -> EventLog {
    merge(groups.iter().map(|group| read_group(client, group, since)).collect()).await
}

async fn read_group(client: &Client, group: &Group, since: Timestamp) -> EventLog {
    let (mut log, name) = (EventLog::default(), &group.name);
    match AwsId::parse(group.id.as_str()) {
        Ok(AwsId::Asg(id)) => {
            let refreshes = asg::api::refreshes_since(client, &id, since).await;
            let refreshes = log.or_gap(format!("the instance refreshes of {name}"), refreshes);
            log.events.extend(refreshes.iter().flat_map(|refresh| refresh_events(refresh, &group.id)));
        }
        Ok(AwsId::NodeGroup(id)) => {
            let updates = log.or_gap(format!("the updates of {name}"), eks::api::updates(client, &id).await);
            log.events.extend(updates.iter().filter_map(|update| update_event(update, &group.id)));
        }
        Err(error) => log.add_gap(format!("the events of {name}"), error),
    }
    let ids = group.covers.iter().map(|covered| &covered.id).chain([&group.id]);
    for id in Vec::from_iter(ids.filter_map(|id| AsgId::parse(id.as_str()))) {
        let activities = asg::api::activities_since(client, &id, since).await;
        let activities = log.or_gap(format!("the scaling activities of {name}"), activities);
        // AWS lists the newest first, and many share a timestamp.
        log.events.extend(activities.iter().rev().filter_map(|activity| activity_event(activity, &group.id)));
    }
    log
}

fn severity(state: RolloutState) -> EventLevel {
    match state {
        RolloutState::Running | RolloutState::Completed => EventLevel::Info,
        RolloutState::Failed | RolloutState::Stopped | RolloutState::Unrecognised => EventLevel::Error,
    }
}

fn refresh_events(refresh: &Refresh, group: &ResourceId) -> Vec<CloudEvent> {
    let (id, rollback) = (&refresh.id, &refresh.rollback_details);
    let reason = rollback.rollback_reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let events = [
        (refresh.start_time, EventLevel::Info, "started".to_owned()),
        (rollback.rollback_start_time, EventLevel::Error, format!("began to roll back{reason}")),
        (refresh.end_time, severity(refresh.state()), format!("ended: {}", refresh.describe())),
    ];
    let event = |(at, severity, what): (Option<_>, _, _)| {
        Some(CloudEvent::new(at?, group, severity, &format!("instance refresh {id} {what}")))
    };
    events.into_iter().filter_map(event).collect()
}

/// EKS does not say when an update ended, so its status is given with its start.
fn update_event(update: &Update, group: &ResourceId) -> Option<CloudEvent> {
    let summary = format!("update started; {}", update.describe());
    Some(CloudEvent::new(update.created_at()?, group, severity(update.state()), &summary))
}

fn activity_event(activity: &ScalingActivity, group: &ResourceId) -> Option<CloudEvent> {
    let mut summary = activity.description.clone();
    // A failed launch repeats its reason in its description.
    if activity.has_failed() && !summary.contains(activity.failure_reason()) {
        summary += &format!(" failed: {}", activity.failure_reason());
    }
    if let Some(cause) = first_cause(&activity.cause) {
        summary += &format!(" ({cause})");
    }
    let has_failed = activity.has_failed() || activity.is_instance_failure();
    let severity = if has_failed { EventLevel::Error } else { EventLevel::Info };
    Some(CloudEvent::new(activity.start_time?, group, severity, &summary))
}

/// A cause is a chain of sentences, each of the form `At TIME something happened.` The first is the root.
fn first_cause(cause: &str) -> Option<&str> {
    let first = cause.split(" At ").next()?.trim().trim_end_matches('.');
    let without_time = first.strip_prefix("At ").and_then(|rest| Some(rest.split_once(' ')?.1));
    Some(without_time.unwrap_or(first)).filter(|cause| !cause.is_empty())
}

#[cfg(test)]
mod tests {
    use super::first_cause;

    #[test]
    fn only_the_root_of_a_cause_is_kept() {
        let chain =
            "At 2026-01-01T03:05:00Z a user changed the size.  At 2026-01-01T03:05:09Z an instance started.";
        assert_eq!(first_cause(chain), Some("a user changed the size"));
        assert_eq!([first_cause("Some other form."), first_cause("")], [Some("Some other form"), None]);
    }
}
