//! Serves the EKS API for managed node groups. Error messages are invented, except the one for a missing node group.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::node_group::{CLUSTER_VERSION, NodeGroup, NodeVersions, Outcome, Update, newest_release};
use super::protocol::{ApiError, page};
use super::region::Region;
use super::template::Templates;
use super::{ACCOUNT, uuid};
use crate::clock::{Clock, Moment, Span};
use crate::exchange::Request;

const NON_BLOCKING_ISSUES: [&str; 4] =
    ["AsgInstanceLaunchFailures", "InstanceLimitExceeded", "InsufficientFreeAddresses", "ClusterUnreachable"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateRequest {
    version: Option<String>,
    release_version: Option<String>,
    launch_template: Option<Specification>,
    force: bool,
    client_request_token: Option<String>,
}

#[derive(Deserialize)]
struct Specification {
    id: Option<String>,
    name: Option<String>,
    version: Option<String>,
}

fn missing(message: String) -> ApiError {
    ApiError::new(404, "ResourceNotFoundException", message)
}

fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(400, "InvalidParameterException", message)
}

pub fn handle_call(
    region: &mut Region,
    request: &Request,
    page_size: usize,
    clock: &Clock,
) -> Result<Value, ApiError> {
    region.advance_node_groups(clock.now());
    let list = |key: &str, mut names: Vec<&String>| {
        names.sort();
        names.dedup();
        let size = request.param("maxResults").map_or(Some(100), |size| size.parse().ok());
        let size = size.filter(|size| (1..=100).contains(size));
        let paged = size.and_then(|size: usize| page(names, request.param("nextToken"), size.min(page_size)));
        let (names, next) = paged.ok_or_else(|| invalid("The page size or token is not valid."))?;
        Ok(json!({ key: names, "nextToken": next }))
    };
    let segments = request.segments();
    let ["clusters", cluster, rest @ ..] = segments.as_slice() else {
        return list(
            "clusters",
            region.node_groups.iter().map(|node_group| &node_group.spec.cluster).collect(),
        );
    };
    let mut node_groups =
        region.node_groups.iter_mut().filter(|node_group| node_group.spec.cluster == *cluster).peekable();
    let first =
        node_groups.peek().ok_or_else(|| missing(format!("No cluster found for name: {cluster}.")))?;
    if rest.is_empty() && request.method == Method::GET {
        return Ok(json!({ "cluster": {
            "name": cluster, "arn": format!("arn:aws:eks:{}:{ACCOUNT}:cluster/{cluster}", first.spec.region),
            "endpoint": first.endpoint, "version": CLUSTER_VERSION, "status": "ACTIVE",
        } }));
    }
    let name = match (rest, request.param("nodegroupName")) {
        (["node-groups"], _) => {
            return list("nodegroups", node_groups.map(|node_group| &node_group.spec.name).collect());
        }
        (["node-groups", name, ..], _) => *name,
        (["updates", ..], Some(name)) => name,
        // Without a node group's name, the call lists the cluster's own updates, and there are none.
        (["updates"], None) => return list("updateIds", Vec::new()),
        _ => return Err(missing(format!("No resource found at {}.", request.path))),
    };
    let node_group = node_groups.find(|node_group| node_group.spec.name == name);
    let node_group = node_group.ok_or_else(|| missing(format!("No node group found for name: {name}.")))?;
    match (&request.method, rest) {
        (&Method::GET, ["node-groups", _]) => {
            Ok(json!({ "nodegroup": render_node_group(node_group, &region.templates, clock) }))
        }
        // The list is sorted by id, so it is not in chronological order.
        (&Method::GET, ["updates"]) => {
            list("updateIds", node_group.updates.iter().map(|update| &update.id).collect())
        }
        (&Method::GET, ["updates", id]) => {
            let update = node_group.updates.iter().find(|update| update.id == *id);
            Ok(render_update(
                node_group,
                update.ok_or_else(|| missing(format!("No update found for ID: {id}")))?,
                clock,
            ))
        }
        (&Method::POST, ["node-groups", _, "update-version"]) => {
            let input: UpdateRequest =
                serde_json::from_slice(&request.body).map_err(|error| invalid(error.to_string()))?;
            let token = &input.client_request_token;
            if let Some(update) =
                node_group.updates.iter().find(|update| token.is_some() && update.token == *token)
            {
                return Ok(render_update(node_group, update, clock));
            }
            let build = requested_versions(&input, node_group, &region.templates)?;
            let group = region
                .groups
                .get_mut(&node_group.group)
                .ok_or_else(|| invalid("Its Auto Scaling group is gone."))?;
            let update = node_group.begin(group, build, &mut region.templates)?;
            (update.token, update.force) = (input.client_request_token, input.force);
            Ok(node_group
                .running()
                .map(|update| render_update(node_group, update, clock))
                .unwrap_or_default())
        }
        _ => Err(ApiError::new(
            404,
            "UnknownOperationException",
            "The simulator does not have this operation.",
        )),
    }
}

fn requested_versions(
    input: &UpdateRequest,
    node_group: &NodeGroup,
    templates: &Templates,
) -> Result<NodeVersions, ApiError> {
    if let Some(issue) = node_group.spec.issue.as_deref().filter(|issue| !NON_BLOCKING_ISSUES.contains(issue))
    {
        return Err(ApiError::new(
            400,
            "InvalidRequestException",
            format!("Nodegroup health has issues: {issue}"),
        ));
    }
    let mut build = node_group.build.clone();
    if let Some(Specification { id, name, version }) = &input.launch_template {
        let own = node_group.template.as_ref().and_then(|id| templates.get(id));
        let own = own.filter(|own| {
            matches!((id, name), (Some(id), None) if *id == own.id)
                || matches!((id, name), (None, Some(name)) if *name == own.name)
        });
        let own = own.ok_or_else(|| {
            invalid("Name the launch template that the node group was created with, by ID or by name.")
        })?;
        let version = own.resolve(version.as_deref().unwrap_or("$Default"));
        build.template_version =
            Some(version.ok_or_else(|| invalid("The launch template has no such version."))?);
    }
    if node_group.spec.custom_ami {
        if input.version.is_some() || input.release_version.is_some() {
            return Err(invalid("You cannot specify version or releaseVersion with a custom AMI."));
        }
        return Ok(build);
    }
    // The specification contradicts itself on what an omitted version means. The simulator takes the riskier
    // reading, and upgrades.
    build.kubernetes = input.version.as_deref().unwrap_or(CLUSTER_VERSION).to_owned();
    build.release = input.release_version.clone().unwrap_or_else(|| newest_release(&build.kubernetes));
    if build.kubernetes.as_str() > CLUSTER_VERSION
        || !build.release.starts_with(&format!("{}.", build.kubernetes))
    {
        Err(invalid(format!(
            "Release version {} is not valid for Kubernetes version {}.",
            build.release, build.kubernetes
        )))
    } else if build.release < node_group.build.release {
        Err(invalid("You cannot roll back a node group to an earlier Kubernetes version or AMI version."))
    } else {
        Ok(build)
    }
}

fn epoch_seconds(moment: Moment, clock: &Clock) -> f64 {
    clock.timestamp(moment).as_millisecond() as f64 / 1000.0
}

fn render_node_group(node_group: &NodeGroup, templates: &Templates, clock: &Clock) -> Value {
    let (spec, created) = (&node_group.spec, Moment::START - Span::seconds(30 * 86_400));
    let status = match (node_group.running(), &spec.issue) {
        (Some(_), _) => "UPDATING",
        (None, Some(_)) => "DEGRADED",
        (None, None) => "ACTIVE",
    };
    let issue = |code| {
        // Invented: the default message.
        let message =
            spec.issue_message.clone().unwrap_or_else(|| format!("The node group has the issue {code}."));
        json!({ "code": code, "message": message, "resourceIds": [node_group.group] })
    };
    let template =
        node_group.template.as_ref().and_then(|id| templates.get(id)).zip(node_group.build.template_version);
    let path = format!("{}/{}", spec.cluster, spec.name);
    let mut body = json!({
        "nodegroupName": spec.name, "clusterName": spec.cluster, "status": status, "tags": spec.tags,
        "nodegroupArn": format!("arn:aws:eks:{}:{ACCOUNT}:nodegroup/{path}/{}", spec.region, uuid(&path)),
        "version": node_group.build.kubernetes, "releaseVersion": node_group.build.release, "capacityType": "ON_DEMAND",
        "amiType": if spec.custom_ami { "CUSTOM" } else { "AL2023_x86_64_STANDARD" },
        "createdAt": epoch_seconds(created, clock), "modifiedAt": epoch_seconds(node_group.updates.last().map_or(created, |it| it.began), clock),
        "scalingConfig": { "minSize": 0, "maxSize": spec.size * 2 + 1, "desiredSize": spec.size },
        "resources": { "autoScalingGroups": [{ "name": node_group.group }] },
        "health": { "issues": Value::from_iter(spec.issue.iter().map(issue)) },
        "updateConfig": { "maxUnavailable": spec.max_unavailable, "updateStrategy": if spec.minimal { "MINIMAL" } else { "DEFAULT" } },
        "launchTemplate": template.map(|(it, version)| json!({ "id": it.id, "name": it.name, "version": version.to_string() })),
    });
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    body
}

pub fn status(update: &Update) -> &'static str {
    match update.outcome {
        Outcome::InProgress => "InProgress",
        Outcome::Successful => "Successful",
        Outcome::Failed { .. } => "Failed",
    }
}

fn render_update(node_group: &NodeGroup, update: &Update, clock: &Clock) -> Value {
    let NodeVersions { kubernetes, release, template_version } = update.build.clone();
    let has_eks_ami = !node_group.spec.custom_ami;
    let params = [
        ("Version", has_eks_ami.then_some(kubernetes)),
        ("ReleaseVersion", has_eks_ami.then_some(release)),
        (
            "LaunchTemplateName",
            template_version.map(|_| format!("{}-{}", node_group.spec.cluster, node_group.spec.name)),
        ),
        ("LaunchTemplateVersion", template_version.map(|version| version.to_string())),
    ];
    let params =
        params.into_iter().filter_map(|(kind, value)| Some(json!({ "type": kind, "value": value? })));
    let errors = match &update.outcome {
        Outcome::Failed { code, message, resource } => {
            json!([{ "errorCode": code, "errorMessage": message, "resourceIds": [resource] }])
        }
        _ => json!([]),
    };
    json!({ "update": {
        "id": update.id, "status": status(update), "type": "VersionUpdate", "params": Value::from_iter(params),
        "createdAt": epoch_seconds(update.began, clock), "errors": errors,
    } })
}
