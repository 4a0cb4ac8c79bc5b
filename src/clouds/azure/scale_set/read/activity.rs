//! Finds who wrote to a scale set, from the activity log. No phase or plan depends on it.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::clouds::azure::api::{log_failure, with_optional_timeout};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::event_log::{LogEntry, log_request};
use crate::clouds::azure::finding_kinds as kinds;
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::scale_set::model::group::MANUAL_UPDATE_ID;
use crate::clouds::azure::wire::Page;
use crate::fleet::{EventLevel, Group, GroupEvent};
use crate::http::Result;
use crate::text::Text;

/// The activity log is slow and lags by minutes, so caching it loses little.
pub const ACTIVITY_LOG_TTL: Duration = Duration::from_secs(120);
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(1);

/// An upgrade that begins this close to a write is attributed to that write.
const MAX_START_DELAY: SignedDuration = SignedDuration::from_secs(60);
const MAX_EVENTS: usize = 10;

/// A write to a scale set, as the activity log records it.
pub struct LoggedWrite {
    at: Timestamp,
    caller: Text,
    /// `write`, `manualUpgrade`, `extensions/delete`.
    operation: Text,
}

impl LogEntry {
    /// Each call is logged several times as it progresses. Only its `Started` entry is used.
    fn into_write(self) -> Option<LoggedWrite> {
        let operation = self.operation_name.value.splitn(3, '/').nth(2)?.trim_end_matches("/action");
        let write = LoggedWrite {
            at: self.event_timestamp?,
            caller: self.caller?.into(),
            operation: operation.into(),
        };
        (self.status.value == "Started").then_some(write)
    }
}

/// Returns the writes since shortly before `around`, newest first. Only the first page is read.
pub async fn recent_writes(client: &Client, id: &ArmId, around: Timestamp) -> Result<Vec<LoggedWrite>> {
    let from = around.saturating_sub(LOOK_BACK).unwrap_or(around);
    let request = log_request(client, &id.subscription, from, &format!("resourceUri eq '{id}'"))?;
    let page: Page<LogEntry> = with_optional_timeout(client.reader.json(&request)).await?;
    let mut logged_writes: Vec<_> = page.value.into_iter().filter_map(LogEntry::into_write).collect();
    logged_writes.sort_by_key(|write| std::cmp::Reverse(write.at));
    Ok(logged_writes)
}

pub async fn add_callers(client: &Client, id: &ArmId, group: &mut Group) {
    let Some(rollout) = &mut group.rollout else { return };
    let logged_writes = cached_writes(client, id, rollout.started_at.unwrap_or_else(Timestamp::now)).await;
    let is_cause = |write: &&LoggedWrite| match rollout.started_at {
        Some(at) => {
            at.duration_since(write.at).abs() < MAX_START_DELAY
                && !write.operation.starts_with("rollingUpgrades")
        }
        None if rollout.id == MANUAL_UPDATE_ID => write.operation.eq_ignore_ascii_case("manualUpgrade"),
        None => write.operation == "write",
    };
    let distance = |write: &&LoggedWrite| rollout.started_at.map(|at| at.duration_since(write.at).abs());
    if let Some(cause) = logged_writes.iter().filter(is_cause).min_by_key(distance) {
        rollout.started_by = Some(cause.caller.clone());
        for finding in group.findings.iter_mut().filter(|finding| finding.kind == &kinds::MANUAL_MODE_ROLLED)
        {
            finding.evidence.push(format!("the last manualUpgrade came from {}", cause.caller).into());
        }
    }
    group.events.extend(logged_writes.iter().take(MAX_EVENTS).map(|write| GroupEvent {
        at: write.at,
        severity: EventLevel::Info,
        text: format!("{} by {}", write.operation, write.caller).into(),
    }));
}

async fn cached_writes(client: &Client, id: &ArmId, around: Timestamp) -> Arc<[LoggedWrite]> {
    let fetch = async {
        Arc::<[LoggedWrite]>::from(
            log_failure("activity log", recent_writes(client, id, around).await).unwrap_or_default(),
        )
    };
    client.logged_writes.get(id.id(), fetch).await
}
