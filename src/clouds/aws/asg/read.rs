//! Makes the calls that describe an Auto Scaling group, and assembles the result.

use std::collections::HashMap;
use std::time::Duration;

use super::api;
use super::findings::findings;
use super::model::{AsgState, Images, WarmPool};
use super::wire::{Activities, AutoScalingGroup, LifecycleStage, TargetHealth};
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::AsgId;
use crate::clouds::aws::launch_template::{self, TemplateSpec};
use crate::clouds::shared::optional::{not_gone, optional, within};
use crate::fleet::Group;
use crate::http::{Error, ErrorKind, Result};

const URGENT_TIMEOUT: Duration = Duration::from_secs(4);

/// Which optional requests are made, besides those for the group and its refreshes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadDetail {
    /// Skips the activities and load balancers if the group is unchanged since they last showed nothing notable.
    Cached,
    Full,
    /// Makes all requests with a short timeout, so that none delays a cancel, a rollback or a step for long.
    Urgent,
}

impl ReadDetail {
    async fn with_timeout<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        if self == Self::Urgent { within(URGENT_TIMEOUT, request).await } else { request.await }
    }
}

/// Reads a group, and fails if a request that is needed to assess it has failed.
pub async fn read(client: &Client, id: &AsgId, detail: ReadDetail) -> Result<Group> {
    let state = fetch(client, id, detail).await?;
    match state.read_error {
        Some(error) => Err(error),
        None => Ok(assemble(&state)),
    }
}

/// Builds the group with its findings.
pub fn assemble(state: &AsgState) -> Group {
    let mut group = state.to_group();
    group.findings = findings(state, &group);
    group
}

pub async fn fetch(client: &Client, id: &AsgId, detail: ReadDetail) -> Result<AsgState> {
    // The refreshes are read first, so that a finished refresh is never paired with instances from before it ended.
    let refreshes = match api::refreshes(client, id).await {
        Err(error) if error.is_transient() || error.kind == ErrorKind::SignedOut => return Err(error),
        refreshes => refreshes,
    };
    // Any other error waits until now, because only this call can tell that the group is gone.
    let listed = api::group(client, id).await?;
    let mut state = AsgState::new(listed, refreshes.map_err(not_gone)?);
    fetch_details(client, &mut state, detail).await;
    Ok(state)
}

/// Makes the optional requests. A failure is recorded in `state`, or leaves its fact unverified.
pub async fn fetch_details(client: &Client, state: &mut AsgState, detail: ReadDetail) {
    fetch_templates(client, state, detail).await;
    fetch_warm_pool(client, state, detail).await;
    if state.instances_in_hooks().next().is_some() {
        state.hooks = optional(api::hooks(client, &state.id)).await.unwrap_or_default();
    }
    // Where Auto Scaling ignores the load balancer, an instance can fail its check while the group looks unchanged.
    if detail != ReadDetail::Cached || state.asg.ignores_load_balancer() {
        return fetch_health(client, state, detail).await;
    }
    // The cache stores only successes, so a group with anything notable is read again next time.
    let key = state.fingerprint();
    let check = async {
        fetch_health(client, state, detail).await;
        if state.is_uneventful() { Ok(()) } else { Err(()) }
    };
    if client.uneventful_groups.try_get(key, check).await.is_ok() {
        state.activities = Some(Activities::default());
    }
}

async fn fetch_templates(client: &Client, state: &mut AsgState, detail: ReadDetail) {
    let specs: Vec<_> = state.asg.launch.specs().chain(state.effective_launch().specs()).collect();
    for spec in specs {
        if state.resolved.contains_key(&spec) {
            continue;
        }
        match launch_template::resolve(client, &state.id.arn.region, &spec).await {
            Ok(resolved) => {
                state.resolved.insert(spec, resolved);
            }
            Err(error) if state.effective_launch().specs().any(|it| it == spec) => {
                state.read_error = Some(not_gone(error))
            }
            Err(error) => record_optional_error(state, error),
        }
    }
    let with_parameter = state.resolved.values().filter(|it| it.image_parameter.is_some());
    let versions: Vec<_> = with_parameter.map(|it| it.numbered.clone()).collect();
    if !versions.is_empty() {
        match detail.with_timeout(fetch_images(client, &state.id, versions)).await {
            Ok(images) => state.images = images,
            Err(error) => record_optional_error(state, error),
        }
    }
}

async fn fetch_images(client: &Client, id: &AsgId, versions: Vec<TemplateSpec>) -> Result<Images> {
    let mut current = HashMap::new();
    for version in versions {
        if let Some(image) = launch_template::current_image(client, &id.arn.region, &version).await? {
            current.insert(version, image);
        }
    }
    Ok(Images { current, by_instance: api::instance_images(client, id).await? })
}

async fn fetch_warm_pool(client: &Client, state: &mut AsgState, detail: ReadDetail) {
    let listed: Vec<_> =
        state.asg.instances.extract_if(.., |it| it.stage() == LifecycleStage::Warm).collect();
    if state.asg.has_warm_pool() {
        state.warm_pool = match detail.with_timeout(api::warm_pool(client, &state.id)).await {
            Ok(instances) => WarmPool::Listed(instances),
            // Once a refresh has covered the pool, this failure must not fail the rollback that started it.
            Err(error) if state.is_warm_pool_refreshed() => {
                tracing::info!("cannot read the warm pool of {}: {error}", state.id.name);
                WarmPool::Unreadable
            }
            Err(error) => {
                record_optional_error(state, error);
                WarmPool::Unreadable
            }
        };
    }
    if state.warm_pool.instances().is_empty() && !listed.is_empty() {
        state.warm_pool = WarmPool::Listed(listed);
    }
}

async fn fetch_health(client: &Client, state: &mut AsgState, detail: ReadDetail) {
    let (id, asg) = (&state.id, &state.asg);
    // If this fails, Auto Scaling's own health status is used, so a network that blocks the service hides no group.
    let targets = async {
        if asg.has_health_check() && asg.has_health_check_type("ELB") || asg.ignores_load_balancer() {
            optional(target_health(client, id, asg)).await.unwrap_or_default()
        } else {
            HashMap::new()
        }
    };
    let (activities, targets) = tokio::join!(detail.with_timeout(api::activities(client, id)), targets);
    state.target_health = targets;
    match activities {
        Ok(activities) => state.activities = Some(activities),
        // Without the activities, a group that cannot launch instances would look as if it were scaling out.
        Err(error) if state.asg.is_below_capacity() && state.active_refresh().is_none() => {
            state.read_error = Some(not_gone(error))
        }
        Err(error) => record_optional_error(state, error),
    }
    state.replacement_loop = state.find_replacement_loop();
}

/// Returns the health of each instance in service over all of the group's load balancers.
///
/// The worst counts if Auto Scaling acts on it. Otherwise the best does, because such a group may have a target group
/// for each role, such as primary and replica.
pub async fn target_health(
    client: &Client,
    id: &AsgId,
    asg: &AutoScalingGroup,
) -> Result<HashMap<String, TargetHealth>> {
    let combine = if asg.has_health_check() { Ord::max } else { Ord::min };
    let mut combined = HashMap::new();
    for reply in api::load_balancer_health(client, &id.arn.region, asg).await? {
        let mut by_instance = reply.by_instance();
        for instance in in_service(asg) {
            let health = by_instance.remove(instance).unwrap_or(TargetHealth::Unregistered);
            let health = match (combined.remove(instance), health) {
                (None | Some(TargetHealth::Unchecked), only) | (Some(only), TargetHealth::Unchecked) => only,
                (Some(known), health) => combine(known, health),
            };
            combined.insert(instance.clone(), health);
        }
    }
    // An instance that left the group after it was read also looks unregistered or draining, so the group is read
    // again. It may have left because it failed, so it counts as not yet checked: neither an alarm nor a pass.
    if combined.values().any(|health| matches!(health, TargetHealth::Unregistered | TargetHealth::Draining)) {
        let now = api::group(client, id).await?.asg;
        let remaining: Vec<_> = in_service(&now).collect();
        for (_, health) in combined.iter_mut().filter(|(instance, _)| !remaining.contains(instance)) {
            *health = TargetHealth::Initial;
        }
    }
    Ok(combined)
}

fn in_service(asg: &AutoScalingGroup) -> impl Iterator<Item = &String> {
    asg.instances.iter().filter(|it| it.stage() == LifecycleStage::InService).map(|it| &it.instance_id)
}

/// A denied request leaves its fact unverified. A transient error makes the group unknown, except during a refresh,
/// when the group cannot be settled whatever the reply would have been.
fn record_optional_error(state: &mut AsgState, error: Error) {
    let is_transient =
        (error.is_transient() || error.kind == ErrorKind::SignedOut) && !error.is_unavailable();
    if is_transient && state.active_refresh().is_none() {
        state.read_error = Some(error);
    } else {
        tracing::info!("an optional request for {} failed: {error}", state.id.name);
    }
}
