//! Renders groups, refreshes and activities in the format of the Auto Scaling API.

use serde_json::{Value, json};

use super::group::{Activity, Cause, Group, Instance, Termination};

use super::refresh::{InstanceHandling, Refresh, Status};

use super::template::Templates;
use super::{ACCOUNT, elb, uuid};
use crate::clock::{Clock, Moment, Span};

const ZONES: [&str; 3] = ["a", "b", "c"];

fn time(moment: Moment, clock: &Clock) -> String {
    format!("{:.3}", clock.timestamp(moment))
}

pub fn zone(group: &Group, instance: &Instance) -> String {
    format!("{}{}", group.spec.region, ZONES.get(instance.serial as usize % ZONES.len()).unwrap_or(&"a"))
}

fn launch_configuration_name(group: &Group) -> Option<String> {
    group.spec.launch_configuration.then(|| format!("{}-launch-configuration", group.spec.name))
}

/// The `IncludeInstances` parameter.
#[derive(Clone, Copy)]
pub enum Detail {
    WithInstances,
    WithoutInstances,
}

pub fn group(group: &Group, detail: Detail, templates: &Templates, clock: &Clock) -> Value {
    let (spec, legacy) = (&group.spec, launch_configuration_name(group));
    let (template, mixed) =
        if legacy.is_some() { Default::default() } else { group.launch.render(templates) };
    // During an update, EKS raises the desired capacity to make room for new nodes.
    let is_updating = group.active().is_some_and(|refresh| refresh.node_batch.is_some());
    let surge = group.instances.iter().filter(|it| is_updating && it.is_being_replaced).count() as u32;
    let desired = (spec.size + surge) * spec.weight.unwrap_or(1);
    let tag = |(key, value)| json!({ "ResourceId": spec.name, "ResourceType": "auto-scaling-group", "Key": key, "Value": value, "PropagateAtLaunch": true });
    let suspended = |process| json!({ "ProcessName": process, "SuspensionReason": "User suspended" });
    let target_group = (spec.load_balanced && !spec.classic).then(|| elb::target_group(group));
    let classic = (spec.load_balanced && spec.classic).then_some(spec.name.as_str());
    let staying = group.instances.iter().map(|it| (it, lifecycle_state(group, it)));
    let terminating = group.terminating.iter().map(|(it, end)| (it, terminating_state(group, *end)));
    let instances = staying.chain(terminating).map(|(it, state)| instance(group, it, state, templates));
    let instances: Vec<_> = match detail {
        Detail::WithInstances => instances.collect(),
        Detail::WithoutInstances => Vec::new(),
    };
    let policy = |(min, max)| json!({ "MinHealthyPercentage": min, "MaxHealthyPercentage": max });
    json!({
        "AutoScalingGroupName": spec.name,
        "AutoScalingGroupARN": format!(
            "arn:aws:autoscaling:{}:{ACCOUNT}:autoScalingGroup:{}:autoScalingGroupName/{}",
            spec.region, uuid(&group.seed("arn")), spec.name
        ),
        "LaunchConfigurationName": legacy, "LaunchTemplate": template, "MixedInstancesPolicy": mixed,
        "MinSize": 0, "MaxSize": desired * 2, "DesiredCapacity": desired, "DefaultCooldown": 300,
        "AvailabilityZones": ZONES.map(|zone| format!("{}{zone}", spec.region)),
        "LoadBalancerNames": Value::from_iter(classic), "TargetGroupARNs": Value::from_iter(target_group),
        "HealthCheckType": if spec.uses_load_balancer_health() { "ELB" } else { "EC2" },
        "HealthCheckGracePeriod": spec.grace.unwrap_or(spec.warmup), "DefaultInstanceWarmup": spec.grace.map(|_| spec.warmup),
        "WarmPoolConfiguration": warm_pool(group), "WarmPoolSize": (spec.warm > 0).then_some(group.warm.len()),
        "Instances": instances, "CreatedTime": time(Moment::START - Span::seconds(90 * 86_400), clock),
        "SuspendedProcesses": Value::from_iter(spec.suspended.iter().map(suspended)),
        "Tags": Value::from_iter(spec.tags.iter().map(tag)), "TerminationPolicies": ["Default"],
        "NewInstancesProtectedFromScaleIn": spec.protect_new,
        "InstanceMaintenancePolicy": spec.maintenance_policy().map(policy),
        "Operator": spec.operator.as_ref().map(|principal| json!({ "Principal": principal })),
    })
}

pub fn warm_pool(group: &Group) -> Option<Value> {
    (group.spec.warm > 0).then(|| json!({ "MinSize": group.spec.warm, "PoolState": "Stopped" }))
}

pub fn hooks(group: &Group) -> Value {
    let spec = &group.spec;
    let hooks = [(spec.launch_hook, "install", "LAUNCHING"), (spec.terminate_hook, "drain", "TERMINATING")];
    let hook = |(_, name, transition)| {
        json!({
            "LifecycleHookName": name, "AutoScalingGroupName": spec.name, "DefaultResult": "CONTINUE",
            "LifecycleTransition": format!("autoscaling:EC2_INSTANCE_{transition}"),
            "HeartbeatTimeout": spec.hook_timeout, "GlobalTimeout": spec.hook_global_timeout(),
        })
    };
    hooks.into_iter().filter(|(time, ..)| time.is_some()).map(hook).collect()
}

fn lifecycle_state(group: &Group, instance: &Instance) -> &'static str {
    if instance.standby {
        "Standby"
    } else if group.is_booted(instance) {
        "InService"
    } else if group.is_in_launch_hook(instance) {
        "Pending:Wait"
    } else {
        "Pending"
    }
}

fn terminating_state(group: &Group, termination: Termination) -> &'static str {
    if group.now < termination.drained {
        "Terminating"
    } else if group.now < termination.released {
        "Terminating:Wait"
    } else if termination.drained < termination.released {
        "Terminating:Proceed"
    } else {
        "Terminating"
    }
}

pub fn instance(group: &Group, instance: &Instance, state: &str, templates: &Templates) -> Value {
    let is_unhealthy = group.is_unhealthy(instance) && !state.starts_with("Warmed");
    let legacy = launch_configuration_name(group);
    let template = if legacy.is_some() { None } else { templates.get(&instance.template) };
    json!({
        "InstanceId": instance.id, "InstanceType": instance.kind, "LifecycleState": state,
        "AvailabilityZone": zone(group, instance), "ProtectedFromScaleIn": instance.protected,
        "HealthStatus": if is_unhealthy { "Unhealthy" } else { "Healthy" },
        "LaunchTemplate": template.map(|template| template.specification(&instance.version.to_string())),
        "LaunchConfigurationName": legacy, "WeightedCapacity": group.spec.weight,
    })
}

pub fn refresh(group: &Group, refresh: &Refresh, templates: &Templates, clock: &Clock) -> Value {
    let it = &refresh.preferences;
    let has_begun = refresh.status != Status::Pending;
    let desired = refresh.desired.as_ref().map(|desired| desired.render(templates));
    json!({
        "InstanceRefreshId": refresh.id, "AutoScalingGroupName": group.spec.name, "Strategy": "Rolling",
        "Status": refresh.status.to_string(), "StatusReason": refresh.reason,
        "StartTime": has_begun.then(|| time(refresh.began, clock)), "EndTime": refresh.ended.map(|at| time(at, clock)),
        "PercentageComplete": has_begun.then_some(refresh.percent), "InstancesToUpdate": has_begun.then_some(refresh.remaining.len()),
        "DesiredConfiguration": desired.map(|(template, mixed)| json!({ "LaunchTemplate": template, "MixedInstancesPolicy": mixed })),
        "Preferences": {
            "MinHealthyPercentage": it.min_healthy.unwrap_or(90), "MaxHealthyPercentage": it.max_healthy,
            "InstanceWarmup": it.warmup.unwrap_or(group.spec.warmup), "BakeTime": it.bake,
            "CheckpointPercentages": Some(&it.checkpoints).filter(|all| !all.is_empty()), "CheckpointDelay": it.checkpoint_delay,
            "SkipMatching": it.skip_matching, "AutoRollback": it.auto_rollback,
            "ScaleInProtectedInstances": it.protected.to_string(),
            "StandbyInstances": if it.standby == InstanceHandling::Refresh { "Terminate".to_owned() } else { it.standby.to_string() },
            "AlarmSpecification": (!it.alarms.is_empty()).then(|| json!({ "Alarms": it.alarms })),
        },
        "RollbackDetails": refresh.rollback.as_ref().map(|rollback| json!({
            "RollbackReason": rollback.reason, "RollbackStartTime": time(rollback.began, clock),
            "PercentageCompleteOnRollback": rollback.percent, "InstancesToUpdateOnRollback": rollback.remaining,
        })),
    })
}

pub fn activity(group: &Group, activity: &Activity, clock: &Clock) -> Value {
    let at = time(activity.at, clock);
    let what =
        if activity.description.starts_with("Launching") { "launched" } else { "taken out of service" };
    let why = match (activity.cause, what) {
        (Cause::Refresh, _) => "an instance refresh",
        (Cause::Health, "launched") => "an unhealthy instance needing to be replaced",
        (Cause::Health, _) => "an ELB system health check failure",
        (Cause::UserRequest, _) => "a user request",
        // Invented: the wording is shortened.
        (Cause::Capacity, _) => "a difference between desired and actual capacity",
    };
    let launched = group.instances.iter().find(|it| activity.launches.as_ref() == Some(&it.id));
    let (status, ended) = match launched {
        _ if activity.failure.is_some() => ("Failed", Some(activity.at)),
        Some(it) if group.is_in_launch_hook(it) => ("MidLifecycleAction", None),
        Some(it) if !group.is_booted(it) => ("PreInService", None),
        Some(_) => ("Successful", Some(group.ready_at(activity.at))),
        None => match activity.termination {
            Some(it) if group.now < it.drained => ("WaitingForELBConnectionDraining", None),
            Some(it) if group.now < it.released => ("MidLifecycleAction", None),
            Some(it) if group.now < it.ended => ("InProgress", None),
            Some(it) => ("Successful", Some(it.ended)),
            None => ("Successful", Some(activity.at)),
        },
    };
    json!({
        "ActivityId": activity.id, "AutoScalingGroupName": group.spec.name, "Description": activity.description,
        "Cause": format!("At {at} an instance was {what} in response to {why}."),
        "StartTime": at, "EndTime": ended.map(|at| time(at, clock)), "Progress": if ended.is_some() { 100 } else { 30 },
        "StatusCode": status, "StatusMessage": activity.failure,
    })
}
