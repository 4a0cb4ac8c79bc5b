//! Reads a scale set as a group, with its findings and history.

pub mod activity;
pub mod load_balancer;
pub mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use jiff::Timestamp;

use self::activity::add_callers;
use self::load_balancer::{add_traffic_and_reasons, is_worth_checking};
use self::snapshot::{read_protection, read_snapshot, read_snapshot_with_model};
use super::api::get_model;
use super::findings::errors::of_error;
use super::findings::{of_set, read_throttled};
use super::model::snapshot::SetSnapshot;
use super::wire::{ScaleSet, Upgrade, UpgradeCode};
use crate::clouds::ReadOptions;
use crate::clouds::azure::api::{log_failure, with_optional_timeout};
use crate::clouds::azure::client::Client;
use crate::clouds::azure::ids::ArmId;
use crate::clouds::azure::image::{Image, image_choices};
use crate::clouds::azure::vm::model::failure_in;
use crate::clouds::azure::vm::wire::InstanceView;
use crate::clouds::azure::wire::Provisioning;
use crate::clouds::shared::optional::if_found;
use crate::fleet::{EventLevel, Finding, Group, GroupEvent, History, TargetChoice, UpdateStatus, elapsed};
use crate::http::{Priority, Result};

/// How long a model from a list or an earlier poll may be reused for one poll.
const MODEL_TTL: Duration = Duration::from_secs(20);

/// The clock skew to allow when checking whether an upgrade began after a cached model was read.
const CLOCK_SKEW: Duration = Duration::from_secs(5);
const MAX_CACHED_MODELS: usize = 300;

/// How long a throttled request is shown as a finding.
const THROTTLE_FINDING_TTL: Duration = Duration::from_secs(300);

pub async fn read(client: &Client, id: &ArmId, reading: ReadOptions<'_>) -> Result<Group> {
    let mut snapshot = poll_snapshot(client, id).await?;
    // Protection costs a request per instance, so background polls skip it.
    if snapshot.running().is_none() && Priority::current() >= Priority::Operator {
        read_protection(client, &mut snapshot, |set, vm| set.update_status(vm) != UpdateStatus::OnTarget)
            .await?;
    }
    if reading.detailed || is_worth_checking(client, &snapshot) {
        add_traffic_and_reasons(client, &mut snapshot).await;
    }
    snapshot.load_local_rollout(reading.history);
    let mut group = set_group(&snapshot, reading.history);
    if snapshot.model.state() == Provisioning::Failed
        && !snapshot.model.is_flexible()
        && group.findings.is_empty()
    {
        group.findings.extend(last_write_failure(client, id).await);
    }
    if reading.detailed
        && (snapshot.model.has_automatic_os_upgrade()
            || snapshot.image.as_ref().is_some_and(Image::follows_latest))
    {
        add_os_upgrade_history(client, id, &mut group).await;
    }
    if reading.detailed {
        add_callers(client, id, &mut group).await;
        group.events.sort_by_key(|event| event.at);
    }
    let throttle = client.throttles.lock().get(&group.id).cloned();
    if let Some((_, policy)) = throttle.filter(|(at, _)| at.elapsed() < THROTTLE_FINDING_TTL) {
        group.findings.push(read_throttled(&policy));
    }
    Ok(group)
}

/// The scale set's group, with its findings.
pub fn set_group(set: &SetSnapshot, history: &dyn History) -> Group {
    let mut group = set.to_group(history);
    group.findings = of_set(set, &group, history);
    group
}

/// The versions of the set's image, newest first.
pub async fn choices(client: &Client, id: &ArmId) -> Result<Vec<TargetChoice>> {
    let model = get_model(client, id).await?;
    let (Some(image), Some(location)) = (model.image(), &model.location) else { return Ok(Vec::new()) };
    Ok(if_found(image_choices(client, &image, &id.subscription, location).await)?.unwrap_or_default())
}

/// Keeps as many of a list's models as there is room for. The other sets cost one more request.
pub fn cache_models(client: &Client, sets: Vec<(ArmId, ScaleSet)>) {
    let (ttl, mut cache) = (client.config.timing.scale.real(MODEL_TTL), client.cache.lock());
    cache.models.retain(|_, (at, _)| at.elapsed() < ttl);
    // The list is newer than what is cached, so no older model may outlive it.
    for (id, _) in &sets {
        cache.models.remove(&id.id());
    }
    let kept = sets.into_iter().take(MAX_CACHED_MODELS.saturating_sub(cache.models.len()));
    cache.models.extend(kept.map(|(id, model)| (id.id(), (Instant::now(), Arc::new(model)))));
}

/// Uses a cached model, unless the instances or the upgrade show that it may be stale.
async fn poll_snapshot(client: &Client, id: &ArmId) -> Result<SetSnapshot> {
    let ttl = client.config.timing.scale.real(MODEL_TTL);
    let cached = client.cache.lock().models.remove(&id.id());
    if let Some((read_at, model)) = cached
        && Priority::current() <= Priority::Active
        && read_at.elapsed() < ttl
    {
        let snapshot = read_snapshot_with_model(client, id, model).await?;
        let began = snapshot.latest.as_ref().and_then(Upgrade::started_at);
        let is_newer = |began| elapsed(began, Timestamp::now()) < read_at.elapsed() + CLOCK_SKEW;
        if !snapshot.is_below_capacity() && !began.is_some_and(is_newer) {
            return Ok(snapshot);
        }
        return Ok(snapshot.with_model(get_model(client, id).await?));
    }
    let snapshot = read_snapshot(client, id).await?;
    // The model cannot change during an upgrade, and it shares a small rate limit with the upgrade's
    // status. So it is requested only on every other poll.
    if snapshot.running().is_some() {
        client.cache.lock().models.insert(id.id(), (Instant::now(), Arc::clone(&snapshot.model)));
    }
    Ok(snapshot)
}

async fn last_write_failure(client: &Client, id: &ArmId) -> Option<Finding> {
    let view: InstanceView = log_failure(
        "scale set instance view",
        with_optional_timeout(client.get_resource(id, "/instanceView")).await,
    )?;
    Some(of_error("The last write to the scale set failed.", Some(failure_in(&view.statuses)?)))
}

async fn add_os_upgrade_history(client: &Client, id: &ArmId, group: &mut Group) {
    let history = with_optional_timeout(async {
        client.all_pages::<Upgrade>(client.resource_request(Method::GET, id, "/osUpgradeHistory")?).await
    });
    for upgrade in log_failure("OS upgrade history", history.await).unwrap_or_default() {
        let Some(at) = upgrade.properties.running_status.start_time else { continue };
        let image = upgrade.properties.target_image_reference.as_ref().and_then(Image::from_wire);
        let text =
            format!("OS upgrade to {}: {}", image.map_or("?".into(), |image| image.label()), upgrade.code());
        let severity =
            if upgrade.code() == UpgradeCode::Faulted { EventLevel::Error } else { EventLevel::Info };
        group.events.push(GroupEvent { at, severity, text: text.into() });
        if let Some(rollout) = group.rollout.as_mut().filter(|rollout| rollout.started_at == Some(at)) {
            rollout.started_by = upgrade.properties.started_by.map(Into::into);
        }
    }
}
