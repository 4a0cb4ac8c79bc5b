//! Renders clusters, node groups, nodes and rolls as each flavour's JSON.

use serde_json::{Value, json};

use super::cluster::{Cluster, Group, Image, Node, Registration};
use super::flavour::Flavour;
use super::roll::{NodeRollStatus, Roll, Status, Targets};
use super::settings::{overlay, shutdown_hours};
use crate::clock::{Clock, Moment};

pub fn timestamp(clock: &Clock, moment: Moment) -> String {
    format!("{:.3}", clock.timestamp(moment))
}

/// Adds the fields of `more` to `object`. Unset fields are left out, as the API does.
pub fn merge(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
        fields.retain(|_, value| !value.is_null());
    }
    object
}

pub fn cluster(cluster: &Cluster, clock: &Clock) -> Value {
    let Cluster { name, region, image, .. } = cluster;
    let capacity = json!({ "minimum": 0, "maximum": 1000, "target": cluster.nodes.len() });
    let aws_compute = json!({
        "subnetIds": ["subnet-0a1b2c3d"],
        "launchSpecification": { "imageId": image, "securityGroupIds": ["sg-0a1b2c3d"] },
    });
    let mut own = match cluster.flavour {
        Flavour::Aws => json!({
            "controllerClusterId": name, "region": region, "capacity": capacity, "compute": aws_compute,
            "strategy": { "spotPercentage": 100 },
        }),
        Flavour::Ecs => {
            json!({ "clusterName": name, "region": region, "capacity": capacity, "compute": aws_compute })
        }
        Flavour::Gke => json!({
            "controllerClusterId": name, "capacity": capacity,
            "gke": { "clusterName": name, "masterLocation": region },
            "compute": {
                "subnetName": "default", "availabilityZones": [format!("{region}-a")],
                "networkInterfaces": [{ "network": "default" }],
                "launchSpecification": {
                    "sourceImage": image, "serviceAccount": "default", "metadata": [], "tags": [],
                },
            },
        }),
        Flavour::Aks => json!({
            "controllerClusterId": name,
            "aks": {
                "clusterName": name, "resourceGroupName": format!("{name}-rg"), "region": region,
                "infrastructureResourceGroupName": format!("MC_{name}-rg_{name}_{region}"),
            },
            "virtualNodeGroupTemplate": { "nodePoolProperties": { "kubernetesVersion": image } },
        }),
    };
    overlay(&mut own, cluster.settings.clone());
    overlay(&mut own, shutdown_hours(cluster.shutdown, clock));
    let (created, updated) = (timestamp(clock, cluster.created), timestamp(clock, cluster.updated));
    merge(own, json!({ "id": cluster.id, "name": name, "createdAt": created, "updatedAt": updated }))
}

pub fn group(cluster: &Cluster, group: &Group, clock: &Clock) -> Value {
    let image = match (&group.image, cluster.flavour) {
        (Image::Inherited, _) => json!({}),
        (Image::One(version), Flavour::Aks) => {
            json!({ "nodePoolProperties": { "kubernetesVersion": version } })
        }
        (Image::One(image), flavour) => json!({ flavour.image_key(): image }),
        (Image::PerArchitecture(images), _) => {
            json!({ "images": Value::from_iter(images.iter().map(|id| json!({ "id": id }))) })
        }
    };
    let identity = json!({
        "id": group.id, "oceanId": cluster.id, "name": group.name,
        "createdAt": timestamp(clock, cluster.created), "updatedAt": timestamp(clock, group.updated),
    });
    let mut settings = group.settings.clone().into();
    overlay(&mut settings, shutdown_hours(group.shutdown, clock));
    merge(merge(settings, image), identity)
}

// Invented: a node of the cluster's template names no node group.
pub fn node(cluster: &Cluster, node: &Node, clock: &Clock) -> Value {
    let group = node.group.and_then(|number| cluster.group(number));
    let (group_id, group_name) = (group.map(|group| &group.id), group.map(|group| &group.name));
    let (id, region) = (cluster.node_id(node.serial), &cluster.region);
    let zone = char::from(b'a' + (node.serial % 3) as u8);
    let host = || cluster.node_name(node.serial);
    let registration = match (node.registration, cluster.flavour) {
        (Registration::Registered | Registration::NotReporting, _) => "Registered",
        (_, Flavour::Aks) => "Unregistered",
        (Registration::Registering, _) => "Registering",
        (Registration::Failed, _) => "Failed",
    };
    let own = match cluster.flavour {
        Flavour::Aws | Flavour::Ecs => json!({
            "instanceId": id, "nodeName": (cluster.flavour == Flavour::Aws).then(host),
            "instanceType": "m6i.xlarge", "availabilityZone": format!("{region}{zone}"),
            "launchSpecId": group_id, "launchSpecName": group_name,
        }),
        Flavour::Gke => json!({
            "instanceName": id, "nodeName": id,
            "instanceType": "n2-standard-4", "availabilityZone": format!("{region}-{zone}"),
            "launchSpecId": group_id, "launchSpecName": group_name,
        }),
        Flavour::Aks => json!({
            "nodeName": id, "nodePoolName": group_name,
            "ipAddress": format!("10.224.{}.{}", node.serial / 250 % 256, 4 + node.serial % 250),
            "vmSize": "Standard_D4as_v6", "availabilityZone": (1 + node.serial % 3).to_string(),
            "virtualNodeGroupId": group_id, "virtualNodeGroupName": group_name,
            "nodeStatus": if node.registration == Registration::Registered { "TRUE" } else { "UNKNOWN" },
        }),
    };
    // Invented: how much of its 4 vCPUs and 16 GiB a node reserves for the system.
    let size = match cluster.flavour {
        Flavour::Ecs => json!({ "registeredCpuUnit": 4096, "registeredMemoryInMiB": 15360 }),
        _ => json!({ "allocatableMilliCpu": 3920, "allocatableMemoryInMiB": 15360 }),
    };
    let created = timestamp(clock, node.created);
    merge(
        merge(own, size),
        json!({ "lifeCycle": "Spot", "registrationStatus": registration, "createdAt": created }),
    )
}

/// The call whose reply contains the roll. The fields differ between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RollReply {
    List,
    One,
    Stop,
}

pub fn roll(cluster: &Cluster, roll: &Roll, reply: RollReply, clock: &Clock) -> Value {
    let flavour = cluster.flavour;
    let nodes = Value::from_iter(roll.nodes.iter().map(|&(serial, of_node)| {
        json!({ flavour.node_key(): cluster.node_id(serial), "status": node_status(of_node, roll.status, flavour) })
    }));
    let progress = match flavour {
        Flavour::Aks => {
            json!({ "progressPercentage": roll.percent(), "detailedStatus": { "rollNodes": nodes } })
        }
        _ => {
            json!({ "unit": "percentage", "value": roll.percent(), "detailedStatus": { "oldInstances": nodes } })
        }
    };
    let (id_key, batch_key) = match (flavour, reply) {
        (Flavour::Gke, RollReply::One | RollReply::Stop) => ("rollId", "batchNumber"),
        _ => ("id", "currentBatch"),
    };
    let common = json!({
        id_key: roll.id, batch_key: roll.batch.max(1), "numOfBatches": roll.batches(),
        "oceanId": cluster.id, "scope": scope(&roll.request.targets, flavour),
        "status": status(roll.status, flavour), "progress": progress,
        "type": (flavour == Flavour::Aks).then_some("manual"),
        "comment": roll.request.comment.as_ref().filter(|_| reply != RollReply::Stop),
        "respectPdb": (flavour != Flavour::Ecs).then_some(roll.request.respect_pdb),
        "reportPartialCompletion": (flavour == Flavour::Aws && reply != RollReply::Stop).then_some(roll.request.report_partial),
        "batchMinHealthyPercentage": roll.request.min_healthy_percent,
        "createdAt": timestamp(clock, roll.created), "updatedAt": timestamp(clock, roll.updated),
    });
    let targets = match (&roll.request.targets, flavour, reply) {
        (Targets::Cluster, ..) | (_, Flavour::Aks, _) | (.., RollReply::Stop) => json!({}),
        (Targets::Nodes(_), Flavour::Gke, RollReply::List) => json!({}),
        (Targets::Groups(groups), ..) => {
            let ids =
                groups.iter().filter_map(|&number| cluster.group(number)).map(|group| group.id.as_str());
            json!({ flavour.groups_key(): Value::from_iter(ids) })
        }
        (Targets::Nodes(serials), ..) => {
            json!({ flavour.nodes_key(): Value::from_iter(serials.iter().map(|&node| cluster.node_id(node))) })
        }
    };
    merge(common, targets)
}

pub fn status(status: Status, flavour: Flavour) -> &'static str {
    match status {
        Status::InProgress => "IN_PROGRESS",
        Status::Completed => "COMPLETED",
        Status::Partial if flavour == Flavour::Aks => "PARTLY_COMPLETED",
        Status::Partial => "PARTIALLY_COMPLETED",
        Status::Failed => "FAILED",
        Status::Stopped => "STOPPED",
    }
}

fn node_status(node_status: NodeRollStatus, status: Status, flavour: Flavour) -> &'static str {
    match node_status {
        NodeRollStatus::InFlight(_) if flavour == Flavour::Aks => "IN_PROGRESS",
        NodeRollStatus::Waiting if flavour == Flavour::Aks && status == Status::Stopped => "DID_NOT_REPLACE",
        NodeRollStatus::Waiting | NodeRollStatus::InFlight(_) => "TO_BE_REPLACED",
        NodeRollStatus::Replaced => "REPLACED",
        NodeRollStatus::Failed => "COULD_NOT_BE_REPLACED",
        NodeRollStatus::BlockedByBudget => "NOT_REPLACED_DUE_TO_PDB",
    }
}

fn scope(targets: &Targets, flavour: Flavour) -> &'static str {
    match targets {
        Targets::Cluster => "Cluster",
        Targets::Groups(groups) if groups.len() == 1 || flavour == Flavour::Aks => "Vng",
        Targets::Groups(_) => "Vngs",
        Targets::Nodes(_) if flavour == Flavour::Aks => "Node",
        Targets::Nodes(nodes) if nodes.len() == 1 => "Instance",
        Targets::Nodes(_) => "Instances",
    }
}
