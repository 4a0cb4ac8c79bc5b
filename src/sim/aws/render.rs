//! Groups, refreshes and activities as Auto Scaling shows them, and the truth as tests see it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::group::{Activity, Group, Instance};
use super::pool::Pool;
use super::refresh::{Refresh, Status, Treatment};
use super::region::Region;
use super::template::Templates;
use super::{ACCOUNT, eks, uuid};
use crate::sim::clock::{Clock, Moment, Span};

const ZONES: [&str; 3] = ["a", "b", "c"];

fn time(moment: Moment, clock: &Clock) -> String {
    format!("{:.3}", clock.stamp(moment))
}

fn legacy_name(group: &Group) -> Option<String> {
    group.spec.launch_configuration.then(|| format!("{}-launch-configuration", group.spec.name))
}

pub fn group(group: &Group, with_instances: bool, templates: &Templates, clock: &Clock) -> Value {
    let (spec, legacy) = (&group.spec, legacy_name(group));
    let (template, mixed) = if legacy.is_some() { Default::default() } else { group.launch.shown(templates) };
    // EKS makes room for new nodes by raising the group's size.
    let is_updating = group.active().is_some_and(|refresh| refresh.node_batch.is_some());
    let surge = group.instances.iter().filter(|it| is_updating && it.doomed).count() as u32;
    let desired = (spec.size + surge) * spec.weight.unwrap_or(1);
    let tag = |(key, value)| json!({ "ResourceId": spec.name, "ResourceType": "auto-scaling-group", "Key": key, "Value": value, "PropagateAtLaunch": true });
    let suspended = |process| json!({ "ProcessName": process, "SuspensionReason": "User suspended" });
    let target_group =
        format!("arn:aws:elasticloadbalancing:{}:{ACCOUNT}:targetgroup/app/73e2d6bc24d8a067", spec.region);
    let instances =
        group.instances.iter().filter(|_| with_instances).map(|it| instance(group, it, templates));
    json!({
        "AutoScalingGroupName": spec.name,
        "AutoScalingGroupARN": format!(
            "arn:aws:autoscaling:{}:{ACCOUNT}:autoScalingGroup:{}:autoScalingGroupName/{}",
            spec.region, uuid(&group.seed("arn")), spec.name
        ),
        "LaunchConfigurationName": legacy, "LaunchTemplate": template, "MixedInstancesPolicy": mixed,
        "MinSize": 0, "MaxSize": desired * 2, "DesiredCapacity": desired, "DefaultCooldown": 300,
        "AvailabilityZones": ZONES.map(|zone| format!("{}{zone}", spec.region)),
        "LoadBalancerNames": [], "TargetGroupARNs": Value::from_iter(spec.load_balanced.then_some(target_group)),
        "HealthCheckType": if spec.load_balanced { "ELB" } else { "EC2" }, "HealthCheckGracePeriod": spec.warmup,
        "Instances": Value::from_iter(instances), "CreatedTime": time(Moment::START - Span::seconds(90 * 86_400), clock),
        "SuspendedProcesses": Value::from_iter(spec.suspended.iter().map(suspended)),
        "Tags": Value::from_iter(spec.tags.iter().map(tag)), "TerminationPolicies": ["Default"],
        "NewInstancesProtectedFromScaleIn": false,
        "InstanceMaintenancePolicy": spec.terminate_first.then(|| json!({ "MinHealthyPercentage": 90, "MaxHealthyPercentage": 100 })),
        "Operator": spec.operator.as_ref().map(|principal| json!({ "Principal": principal })),
    })
}

fn instance(group: &Group, instance: &Instance, templates: &Templates) -> Value {
    let state = match instance.standby {
        true => "Standby",
        false if group.is_booted(instance) => "InService",
        false => "Pending",
    };
    let (zone, legacy) =
        (ZONES.get(instance.serial as usize % ZONES.len()).unwrap_or(&"a"), legacy_name(group));
    let template = templates.get(&instance.template).filter(|_| legacy.is_none());
    json!({
        "InstanceId": instance.id, "InstanceType": instance.kind, "LifecycleState": state,
        "AvailabilityZone": format!("{}{zone}", group.spec.region), "ProtectedFromScaleIn": instance.protected,
        "HealthStatus": if group.is_unhealthy(instance) { "Unhealthy" } else { "Healthy" },
        "LaunchTemplate": template.map(|template| template.specification(&instance.version.to_string())),
        "LaunchConfigurationName": legacy, "WeightedCapacity": group.spec.weight,
    })
}

pub fn refresh(group: &Group, refresh: &Refresh, templates: &Templates, clock: &Clock) -> Value {
    let it = &refresh.preferences;
    let has_begun = refresh.status != Status::Pending;
    let desired = refresh.desired.as_ref().map(|desired| desired.shown(templates));
    json!({
        "InstanceRefreshId": refresh.id, "AutoScalingGroupName": group.spec.name, "Strategy": "Rolling",
        "Status": refresh.status.to_string(), "StatusReason": refresh.reason,
        "StartTime": has_begun.then(|| time(refresh.began, clock)), "EndTime": refresh.ended.map(|at| time(at, clock)),
        "PercentageComplete": has_begun.then_some(refresh.percent), "InstancesToUpdate": has_begun.then_some(refresh.due.len()),
        "DesiredConfiguration": desired.map(|(template, mixed)| json!({ "LaunchTemplate": template, "MixedInstancesPolicy": mixed })),
        "Preferences": {
            "MinHealthyPercentage": it.min_healthy.unwrap_or(90), "MaxHealthyPercentage": it.max_healthy,
            "InstanceWarmup": it.warmup.unwrap_or(group.spec.warmup), "BakeTime": it.bake,
            "CheckpointPercentages": Some(&it.checkpoints).filter(|all| !all.is_empty()), "CheckpointDelay": it.checkpoint_delay,
            "SkipMatching": it.skip_matching, "AutoRollback": it.auto_rollback,
            "ScaleInProtectedInstances": it.protected.to_string(),
            "StandbyInstances": if it.standby == Treatment::Refresh { "Terminate".to_owned() } else { it.standby.to_string() },
            "AlarmSpecification": (!it.alarms.is_empty()).then(|| json!({ "Alarms": it.alarms })),
        },
        "RollbackDetails": refresh.rollback.as_ref().map(|rollback| json!({
            "RollbackReason": rollback.reason, "RollbackStartTime": time(rollback.began, clock),
            "PercentageCompleteOnRollback": rollback.percent, "InstancesToUpdateOnRollback": rollback.due,
        })),
    })
}

pub fn activity(group: &Group, activity: &Activity, clock: &Clock) -> Value {
    let at = time(activity.at, clock);
    json!({
        "ActivityId": activity.id, "AutoScalingGroupName": group.spec.name, "Description": activity.description,
        // Invented: one cause for all.
        "Cause": format!("At {at} the group acted in response to a difference between desired and actual capacity."),
        "StartTime": at, "EndTime": at, "Progress": 100, "StatusMessage": activity.failure,
        "StatusCode": if activity.failure.is_some() { "Failed" } else { "Successful" },
    })
}

/// `{"groups": {NAME: {…}}, "pools": {NAME: {…}}}`.
pub fn truth<'a>(regions: impl Iterator<Item = &'a Region>) -> Value {
    let (mut groups, mut pools) = (BTreeMap::new(), BTreeMap::new());
    for region in regions {
        for (name, group) in &region.groups {
            match region.pools.iter().find(|pool| pool.group == *name) {
                Some(pool) => pools.insert(&pool.spec.name, pool_truth(pool, group)),
                None => groups.insert(name, group_truth(group)),
            };
        }
    }
    json!({ "groups": groups, "pools": pools })
}

fn group_truth(group: &Group) -> Value {
    let mut instances = BTreeMap::<String, u32>::new();
    group.instances.iter().for_each(|it| *instances.entry(it.version.to_string()).or_default() += 1);
    let refreshes = group.refreshes.iter().map(|refresh| refresh.status.to_string());
    json!({
        "version": group.launch.version, "instances": instances, "launched": group.launched,
        "unhealthy": group.instances.iter().filter(|it| group.is_unhealthy(it)).count(),
        "refreshes": Value::from_iter(refreshes), "suspended": group.spec.suspended,
        "mixed": group.launch.mixed.as_ref().map(|it| json!({ "overrides": it.overrides, "distribution": it.distribution })),
    })
}

fn pool_truth(pool: &Pool, group: &Group) -> Value {
    let updates =
        pool.updates.iter().map(|update| json!({ "status": eks::status(update), "force": update.force }));
    json!({
        "kubernetes": pool.build.kubernetes, "release": pool.build.release, "version": pool.build.template_version,
        "outdated": group.instances.iter().filter(|it| it.version.to_string() != group.launch.version).count(),
        "launched": group.launched, "updates": Value::from_iter(updates),
    })
}
