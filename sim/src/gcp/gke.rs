//! The routes of the Kubernetes Engine API, below `projects/{project}`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::ApiError;
use super::pool::{Direction, Pool, Upgrade, UpgradeResult, UpgradeStatus};
use super::project::Project;
use super::render::without_nulls;
use super::scenario::{Coverage, PoolError};
use super::{Call, names, populate};
use crate::clock::{Moment, Span};
use crate::exchange::Reply;

const LINK_BASE: &str = "https://container.googleapis.com/v1";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolRequest {
    node_version: Option<String>,
    respect_pdb: bool,
}

pub fn answer(project: &mut Project, path: &[&str], call: &Call) -> Result<Reply, ApiError> {
    match call.settings.serves {
        Coverage::Everything => {}
        Coverage::NoGke => return Err(ApiError::disabled("Kubernetes Engine API", &project.id)),
        Coverage::MainCalls => return Err(ApiError::no_route(call.request)),
    }
    let ["locations" | "zones", location, rest @ ..] = path else {
        return Err(ApiError::no_route(call.request));
    };
    let is_unreachable = |pool: &Pool| call.settings.unreachable.contains(&pool.zone);
    let here = project
        .pools
        .iter()
        .filter(|pool| ["-", pool.zone.as_str()].contains(location) && !is_unreachable(pool));
    let missing_zones = Some(&call.settings.unreachable).filter(|zones| !zones.is_empty());
    let listing = |field: &str, items: Vec<Value>| {
        without_nulls(json!({ field: (!items.is_empty()).then_some(items), "missingZones": missing_zones }))
    };
    let body = match (call.request.method.as_str(), rest) {
        ("GET", ["clusters"]) => listing("clusters", clusters(project, here)),
        ("GET", ["clusters", name]) => (clusters(project, here.filter(|pool| pool.cluster == *name)).pop())
            .ok_or_else(|| not_found("cluster", name))?,
        ("GET", ["operations"]) => {
            let project = &*project;
            let of_pool = |pool| operations(project, pool, call);
            listing("operations", here.flat_map(of_pool).collect())
        }
        (method, ["operations", name]) => answer_operation(project, method, name, call)?,
        (method, ["clusters", cluster, "nodePools", name]) => {
            let (name, verb) = name.split_once(':').unwrap_or((name, ""));
            let is_requested =
                |pool: &Pool| pool.zone == *location && pool.cluster == *cluster && pool.name == name;
            let index =
                project.pools.iter().position(is_requested).ok_or_else(|| not_found("node pool", name))?;
            answer_pool(project, index, (method, verb), call)?
        }
        _ => return Err(ApiError::no_route(call.request)),
    };
    Ok(Reply::json(200, &body))
}

fn not_found(kind: &str, name: &str) -> ApiError {
    ApiError::new(404, "notFound", format!("Not found: {kind} \"{name}\" not found.")).canonical("NOT_FOUND")
}

fn precondition(message: String) -> ApiError {
    ApiError::new(400, "failedPrecondition", message).canonical("FAILED_PRECONDITION")
}

// Invented: no cancel, rollback, refusal or blue-green upgrade was recorded. They follow the specification.
fn answer_operation(project: &mut Project, method: &str, name: &str, call: &Call) -> Result<Value, ApiError> {
    let (name, verb) = name.split_once(':').unwrap_or((name, ""));
    let find = |pool: &Pool| (0..pool.upgrades.len()).find(|index| operation_name(pool, *index) == name);
    match (method, verb) {
        ("GET", "") => (project.pools.iter())
            .find_map(|pool| Some(render_operation(project, pool, find(pool)?, call)))
            .ok_or_else(|| not_found("operation", name)),
        ("POST", "cancel") => {
            let (drain_time, upgrade) = (project.pools.iter_mut())
                .find_map(|pool| {
                    find(pool).and_then(|index| Some((pool.drain_time, pool.upgrades.get_mut(index)?)))
                })
                .ok_or_else(|| not_found("operation", name))?;
            match upgrade.status {
                UpgradeStatus::Running => {
                    (upgrade.status, upgrade.next) = (UpgradeStatus::Aborting, Some(call.now + drain_time))
                }
                UpgradeStatus::Aborting => {}
                UpgradeStatus::DeletingBluePool => {
                    return Err(precondition(format!("Operation {name} cannot be cancelled in this phase.")));
                }
                UpgradeStatus::Ended(..) => {
                    return Err(precondition(format!("Operation {name} is not running.")));
                }
            }
            Ok(json!({}))
        }
        _ => Err(ApiError::no_route(call.request)),
    }
}

fn answer_pool(
    project: &mut Project,
    index: usize,
    route: (&str, &str),
    call: &Call,
) -> Result<Value, ApiError> {
    let no_route = || ApiError::no_route(call.request);
    let pool = project.pools.get(index).ok_or_else(no_route)?;
    let request: PoolRequest = call.body()?;
    let (release, direction) = match route {
        ("GET", "") => return Ok(render_pool(project, pool)),
        ("PUT", "") => {
            let version = request.node_version.unwrap_or_else(|| pool.release.name.clone());
            (populate::release(&mut project.templates, &pool.group, &version), Direction::Forward)
        }
        ("POST", "rollback") if pool.wait_for_drain.is_some() => {
            let why = "Rollback is not supported for autoscaled blue-green upgrades.";
            return Err(ApiError::new(400, "badRequest", why).canonical("INVALID_ARGUMENT"));
        }
        // A completed upgrade leaves no previous version, so the rollback changes nothing.
        ("POST", "rollback") => (
            pool.previous.clone().unwrap_or_else(|| pool.release.clone()),
            Direction::Back { respects_budgets: request.respect_pdb },
        ),
        _ => return Err(no_route()),
    };
    let same_cluster = |other: &&Pool| other.cluster == pool.cluster && other.zone == pool.zone;
    if let Some(busy) = project.pools.iter().filter(same_cluster).find(|other| other.active().is_some()) {
        return Err(precondition(format!(
            "Operation {} is currently upgrading cluster {}. Please wait and try again once it is done.",
            operation_name(busy, busy.upgrades.len() - 1),
            busy.cluster
        )));
    }
    let is_blocking =
        |other: &&Pool| other.repair.is_some_and(|repair| repair.blocks && repair.ends > call.now);
    if let Some(repaired) = project.pools.iter().filter(same_cluster).find(is_blocking) {
        return Err(precondition(format!(
            "Cluster is running incompatible operation {}.",
            repair_name(repaired)
        )));
    }
    let pool = project.pools.get_mut(index).ok_or_else(no_route)?;
    pool.begin(release, direction, project.groups.get_mut(&pool.group).ok_or_else(no_route)?, call.now);
    let pool = project.pools.get(index).ok_or_else(no_route)?;
    Ok(render_operation(project, pool, pool.upgrades.len() - 1, call))
}

fn clusters<'a>(project: &Project, pools: impl Iterator<Item = &'a Pool>) -> Vec<Value> {
    let mut clusters: BTreeMap<_, Vec<&Pool>> = BTreeMap::new();
    for pool in pools {
        clusters.entry((&pool.zone, &pool.cluster)).or_default().push(pool);
    }
    let render = |((zone, name), pools): ((&String, &String), Vec<&Pool>)| {
        json!({
            "name": name,
            "zone": zone,
            "location": zone,
            "locations": [zone],
            "selfLink": format!("{LINK_BASE}/projects/{}/zones/{zone}/clusters/{name}", project.id),
            "status": if pools.iter().any(|pool| pool.active().is_some()) { "RECONCILING" } else { "RUNNING" },
            "currentMasterVersion": pools.iter().map(|pool| &pool.release.name).max(),
            "endpoint": pools.first().map(|pool| &pool.endpoint),
            "masterAuth": { "clusterCaCertificate": "c2ltdWxhdGVk" },
            "nodePools": pools.iter().map(|pool| render_pool(project, pool)).collect::<Value>(),
        })
    };
    clusters.into_iter().map(render).collect()
}

fn pool_link(project: &str, pool: &Pool) -> String {
    format!(
        "{LINK_BASE}/projects/{project}/zones/{}/clusters/{}/nodePools/{}",
        pool.zone, pool.cluster, pool.name
    )
}

// Invented: `version` shows the new version from the start of an upgrade.
fn render_pool(project: &Project, pool: &Pool) -> Value {
    let status = pool.upgrades.last().map(|upgrade| upgrade.status);
    let phase = |upgrade: &Upgrade| match upgrade.direction {
        Direction::Back { .. } => "ROLLBACK_STARTED",
        Direction::Forward if upgrade.status == UpgradeStatus::DeletingBluePool => "DELETING_BLUE_POOL",
        Direction::Forward if upgrade.done == 0 && pool.wait_for_drain.is_some() => "CORDONING_BLUE_POOL",
        Direction::Forward if upgrade.done == 0 => "CREATING_GREEN_POOL",
        Direction::Forward if upgrade.done < upgrade.total => "DRAINING_BLUE_POOL",
        Direction::Forward => "NODE_POOL_SOAKING",
    };
    // Invented: the wording of both conditions.
    let condition = pool.error.map(|error| match error {
        PoolError::Stockout => ("GCE_STOCKOUT", "Instance creation failed: The zone does not have enough resources available to fulfill the request."),
        PoolError::ServiceAccountDeleted => ("GKE_SERVICE_ACCOUNT_DELETED", "The service account of the cluster was deleted."),
    });
    let blue_green = if pool.blue_green && pool.previous.is_some() { pool.upgrades.last() } else { None };
    without_nulls(json!({
        "name": pool.name,
        "config": { "machineType": "e2-standard-4", "imageType": "COS_CONTAINERD", "resourceLabels": pool.labels },
        "locations": [pool.zone],
        "selfLink": pool_link(&project.id, pool),
        "version": pool.release.name,
        "instanceGroupUrls": [project.link(&pool.group)],
        "status": match status {
            Some(UpgradeStatus::Running | UpgradeStatus::DeletingBluePool | UpgradeStatus::Aborting) => "RECONCILING",
            Some(UpgradeStatus::Ended(_, UpgradeResult::NodesNotJoining | UpgradeResult::Stockout)) => "ERROR",
            _ if pool.error.is_some() => "RUNNING_WITH_ERROR",
            _ => "RUNNING",
        },
        "statusMessage": condition.map(|(_, message)| message),
        "conditions": condition.map(|(code, message)| json!([{ "code": code, "message": message }])),
        "management": without_nulls(json!({ "autoRepair": true, "autoUpgrade": pool.auto_upgrade.then_some(true) })),
        "upgradeSettings": upgrade_settings(pool),
        "updateInfo": blue_green.map(|upgrade| json!({
            "blueGreenInfo": { "phase": phase(upgrade), "greenPoolVersion": pool.release.name },
        })),
    }))
}

fn upgrade_settings(pool: &Pool) -> Value {
    let seconds = |span: Span| format!("{}s", span.as_seconds());
    let policy = match pool.wait_for_drain {
        _ if !pool.blue_green => return json!({ "strategy": "SURGE", "maxSurge": 1 }),
        Some(wait) => json!({ "autoscaledRolloutPolicy": { "waitForDrainDuration": seconds(wait) } }),
        None => {
            json!({ "standardRolloutPolicy": { "batchNodeCount": 1, "batchSoakDuration": seconds(pool.batch_soak) } })
        }
    };
    json!({ "strategy": "BLUE_GREEN", "blueGreenSettings": policy })
}

fn operations(project: &Project, pool: &Pool, call: &Call) -> Vec<Value> {
    let repair = pool.repair.map(|repair| {
        let is_done = repair.ends <= call.now;
        without_nulls(json!({
            "name": repair_name(pool),
            "zone": pool.zone,
            "operationType": "AUTO_REPAIR_NODES",
            "status": if is_done { "DONE" } else { "RUNNING" },
            "targetLink": pool_link(&project.number, pool),
            "startTime": call.clock.timestamp(Moment::START),
            "endTime": is_done.then(|| call.clock.timestamp(repair.ends)),
        }))
    });
    (0..pool.upgrades.len()).map(|index| render_operation(project, pool, index, call)).chain(repair).collect()
}

fn repair_name(pool: &Pool) -> String {
    format!("operation-1690000000000-{:x}", names::stable_hash(&pool.group))
}

fn operation_name(pool: &Pool, index: usize) -> String {
    format!("operation-{}-{:x}", 1_700_000_000_000 + index, names::stable_hash((&pool.group, index)))
}

fn render_operation(project: &Project, pool: &Pool, index: usize, call: &Call) -> Value {
    let Some(upgrade) = pool.upgrades.get(index) else { return Value::Null };
    let name = operation_name(pool, index);
    let (status, ended, result) = match upgrade.status {
        UpgradeStatus::Running | UpgradeStatus::DeletingBluePool => ("RUNNING", None, None),
        UpgradeStatus::Aborting => ("ABORTING", None, None),
        UpgradeStatus::Ended(at, result) => ("DONE", Some(at), Some(result)),
    };
    let error = match result {
        Some(UpgradeResult::Aborted) => {
            Some(json!({ "code": 10, "message": format!("Operation was aborted: {name}.") }))
        }
        Some(UpgradeResult::NodesNotJoining) => Some(json!({
            "code": 13,
            "message": "All cluster resources were brought up, but: only 0 nodes out of 1 have registered; \
                        cluster may be unhealthy.",
        })),
        // Invented: the wording, which follows users' reports.
        Some(UpgradeResult::Stockout) => Some(json!({
            "code": 8,
            "message": "Not all instances running in IGM. Current errors: [GCE_STOCKOUT]: Instance creation failed: \
                        The zone does not have enough resources available to fulfill the request.",
        })),
        Some(UpgradeResult::Completed) | None => None,
    };
    let is_blocked = upgrade.is_active() && upgrade.next.is_none();
    let blocked_since = upgrade.held_since.or(is_blocked.then_some(upgrade.began));
    let metrics = [
        ("NODES_TOTAL", upgrade.total),
        (
            "NODES_FAILED",
            usize::from(matches!(result, Some(UpgradeResult::NodesNotJoining | UpgradeResult::Stockout))),
        ),
        ("NODES_COMPLETE", upgrade.done),
        ("NODES_DONE", upgrade.done),
        ("NODE_PDB_DELAY_SECONDS", blocked_since.map_or(0, |since| (call.now - since).as_seconds() as usize)),
    ]
    .map(|(name, value)| json!({ "name": name, "intValue": value.to_string() }));
    without_nulls(json!({
        "name": name,
        "zone": pool.zone,
        "operationType": "UPGRADE_NODES",
        "status": status,
        "selfLink": format!("{LINK_BASE}/projects/{}/zones/{}/operations/{name}", project.number, pool.zone),
        "targetLink": pool_link(&project.number, pool),
        "startTime": call.clock.timestamp(upgrade.began),
        "endTime": ended.map(|at| call.clock.timestamp(at)),
        "progress": (call.now > upgrade.began).then(|| json!({ "metrics": metrics })),
        "error": error,
    }))
}
