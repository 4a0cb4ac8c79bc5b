//! Makes the read calls for an Auto Scaling group: to Auto Scaling, the load balancers and EC2.

use std::collections::HashMap;
use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::wire::{
    Activities, AutoScalingGroup, HealthReply, Instance, LifecycleHook, ListedAsg, Refresh, ScalingActivity,
};
use crate::clouds::aws::api::{Operation, call, operation};
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::{AsgId, Region, Service};
use crate::clouds::aws::xml;
use crate::clouds::shared::paging;
use crate::http::{Reply, Result};

/// This is enough to find a plan's own refresh, even if a few others have followed it.
const MAX_REFRESHES: u32 = 10;
const MAX_ACTIVITIES: u32 = 30;
const HISTORY_PAGE_SIZE: u32 = 100;
/// Each group comes with all of its instances, and a page takes several times its size to parse.
const GROUPS_PAGE_SIZE: u32 = 25;
const WARM_POOL_PAGE_SIZE: u32 = 50;
const INSTANCES_PAGE_SIZE: u32 = 1000;

/// The reply of the other Auto Scaling describe calls. Each call fills one of the lists.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct DescribeReply {
    instance_refreshes: Vec<Refresh>,
    activities: Vec<ScalingActivity>,
    instances: Vec<Instance>,
    lifecycle_hooks: Vec<LifecycleHook>,
    next_token: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeAutoScalingGroups<'a> {
    auto_scaling_group_names: Option<&'a [&'a str]>,
    max_records: u32,
    next_token: Option<String>,
}

impl Operation for DescribeAutoScalingGroups<'_> {
    const SERVICE: Service = Service::AutoScaling;
    const ACTION: &'static str = "DescribeAutoScalingGroups";
    type Output = paging::Page<Result<ListedAsg>>;

    fn decode(reply: &Reply) -> Result<Self::Output> {
        xml::result_with(reply, Self::ACTION, |result| {
            let groups = match result.child("AutoScalingGroups") {
                Some(groups) => groups.items()?.map(ListedAsg::parse).collect(),
                None => Vec::new(),
            };
            Some((groups, DescribeReply::deserialize(result).ok()?.next_token))
        })
    }
}

/// Describes the groups with these names, or all groups. An error is one item, so that it hides no other group.
pub async fn groups(client: &Client, region: &Region, names: Option<&[&str]>) -> Vec<Result<ListedAsg>> {
    groups_as(client, region, names, |listed| listed).await
}

/// Like [`groups`], but converts each page as it arrives, so that a region's instances are never in memory together.
pub async fn groups_as<T>(
    client: &Client,
    region: &Region,
    names: Option<&[&str]>,
    convert: fn(ListedAsg) -> T,
) -> Vec<Result<T>> {
    // The API would treat an empty list as a request for all groups.
    if names.is_some_and(<[_]>::is_empty) {
        return Vec::new();
    }
    let outcome = paging::until_error(|next_token| async move {
        let input = DescribeAutoScalingGroups {
            auto_scaling_group_names: names,
            max_records: GROUPS_PAGE_SIZE,
            next_token,
        };
        let (groups, next_token) = call(client, region, &input).await?;
        Ok((groups.into_iter().map(|group| group.map(convert)).collect(), next_token))
    })
    .await;
    match outcome {
        Ok((groups, later_error)) => groups.into_iter().chain(later_error.map(Err)).collect(),
        Err(error) => vec![Err(error)],
    }
}

/// Describes one group. A group with the same name but another ARN does not count.
pub async fn group(client: &Client, id: &AsgId) -> Result<ListedAsg> {
    let mut candidates = groups(client, &id.arn.region, Some(&[&id.name])).await.into_iter();
    let found = candidates.find(|it| !it.as_ref().is_ok_and(|it| it.id != *id));
    found.unwrap_or_else(|| Err(id.arn.not_found()))?.validated()
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeInstanceRefreshes<'a> {
    auto_scaling_group_name: &'a str,
    max_records: u32,
    next_token: Option<String>,
}
operation!(AutoScaling, DescribeInstanceRefreshes<'_> => DescribeReply);

/// Returns the latest refreshes, newest first.
pub async fn refreshes(client: &Client, id: &AsgId) -> Result<Vec<Refresh>> {
    let input = DescribeInstanceRefreshes {
        auto_scaling_group_name: &id.name,
        max_records: MAX_REFRESHES,
        next_token: None,
    };
    Ok(call(client, &id.arn.region, &input).await?.instance_refreshes)
}

/// Pages until it reaches a refresh that had ended by `since`.
pub async fn refreshes_since(client: &Client, id: &AsgId, since: Timestamp) -> Result<Vec<Refresh>> {
    paging::all(|next_token| async move {
        let input = DescribeInstanceRefreshes {
            auto_scaling_group_name: &id.name,
            max_records: HISTORY_PAGE_SIZE,
            next_token,
        };
        let page = call(client, &id.arn.region, &input).await?;
        let is_enough =
            page.instance_refreshes.last().and_then(|it| it.end_time).is_some_and(|at| at < since);
        Ok((page.instance_refreshes, page.next_token.filter(|_| !is_enough)))
    })
    .await
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeScalingActivities<'a> {
    auto_scaling_group_name: &'a str,
    max_records: u32,
    next_token: Option<String>,
}
operation!(AutoScaling, DescribeScalingActivities<'_> => DescribeReply);

pub async fn activities(client: &Client, id: &AsgId) -> Result<Activities> {
    let input = DescribeScalingActivities {
        auto_scaling_group_name: &id.name,
        max_records: MAX_ACTIVITIES,
        next_token: None,
    };
    let page = call(client, &id.arn.region, &input).await?;
    let mut listed = page.activities;
    listed.sort_by_key(|activity| std::cmp::Reverse(activity.start_time));
    Ok(Activities { listed, is_truncated: page.next_token.is_some() })
}

/// Pages until it reaches an activity that started before `since`. Running activities come first whatever their age.
pub async fn activities_since(client: &Client, id: &AsgId, since: Timestamp) -> Result<Vec<ScalingActivity>> {
    paging::all(|next_token| async move {
        let input = DescribeScalingActivities {
            auto_scaling_group_name: &id.name,
            max_records: HISTORY_PAGE_SIZE,
            next_token,
        };
        let page = call(client, &id.arn.region, &input).await?;
        let oldest = page.activities.last().filter(|it| !it.is_running()).and_then(|it| it.start_time);
        Ok((page.activities, page.next_token.filter(|_| oldest.is_none_or(|at| at >= since))))
    })
    .await
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeLifecycleHooks<'a> {
    auto_scaling_group_name: &'a str,
}
operation!(AutoScaling, DescribeLifecycleHooks<'_> => DescribeReply);

pub async fn hooks(client: &Client, id: &AsgId) -> Result<Vec<LifecycleHook>> {
    let input = DescribeLifecycleHooks { auto_scaling_group_name: &id.name };
    Ok(call(client, &id.arn.region, &input).await?.lifecycle_hooks)
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeWarmPool<'a> {
    auto_scaling_group_name: &'a str,
    max_records: u32,
    next_token: Option<String>,
}
operation!(AutoScaling, DescribeWarmPool<'_> => DescribeReply);

pub async fn warm_pool(client: &Client, id: &AsgId) -> Result<Vec<Instance>> {
    paging::all(|next_token| async move {
        let input = DescribeWarmPool {
            auto_scaling_group_name: &id.name,
            max_records: WARM_POOL_PAGE_SIZE,
            next_token,
        };
        let page = call(client, &id.arn.region, &input).await?;
        Ok((page.instances, page.next_token))
    })
    .await
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeTargetHealth<'a> {
    target_group_arn: &'a str,
}
operation!(Elb, DescribeTargetHealth<'_> => HealthReply);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeInstanceHealth<'a> {
    load_balancer_name: &'a str,
}

impl Operation for DescribeInstanceHealth<'_> {
    const SERVICE: Service = Service::Elb;
    const ACTION: &'static str = "DescribeInstanceHealth";
    // Classic load balancers share a host with the newer kinds, but have their own API version.
    const API_VERSION: &'static str = "2012-06-01";
    type Output = HealthReply;

    fn decode(reply: &Reply) -> Result<HealthReply> {
        xml::result(reply, Self::ACTION)
    }
}

/// Returns one reply for each of the group's target groups and classic load balancers.
pub async fn load_balancer_health(
    client: &Client,
    region: &Region,
    asg: &AutoScalingGroup,
) -> Result<Vec<HealthReply>> {
    let mut replies = Vec::new();
    for target_group_arn in asg.target_groups() {
        replies.push(call(client, region, &DescribeTargetHealth { target_group_arn }).await?);
    }
    for load_balancer_name in asg.classic_load_balancers() {
        replies.push(call(client, region, &DescribeInstanceHealth { load_balancer_name }).await?);
    }
    Ok(replies)
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeInstances<'a> {
    #[serde(rename = "Filter.1.Name")]
    filter_name: &'a str,
    #[serde(rename = "Filter.1.Value.1")]
    filter_value: &'a str,
    max_results: u32,
    next_token: Option<String>,
}
operation!(Ec2, DescribeInstances<'_> => InstancesPage);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InstancesPage {
    reservation_set: Vec<Reservation>,
    next_token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reservation {
    instances_set: Vec<Ec2Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ec2Instance {
    instance_id: String,
    image_id: Option<String>,
    private_ip_address: Option<String>,
}

/// Returns the private IP address of an instance. One that has been terminated has none.
pub async fn instance_address(client: &Client, region: &Region, instance_id: &str) -> Result<Option<IpAddr>> {
    let input = DescribeInstances {
        filter_name: "instance-id",
        filter_value: instance_id,
        max_results: INSTANCES_PAGE_SIZE,
        next_token: None,
    };
    let reservations = call(client, region, &input).await?.reservation_set;
    let mut instances = reservations.into_iter().flat_map(|reservation| reservation.instances_set);
    Ok(instances.find_map(|instance| instance.private_ip_address?.parse().ok()))
}

/// Returns the AMI of each instance in the group, keyed by instance id.
pub async fn instance_images(client: &Client, id: &AsgId) -> Result<HashMap<String, String>> {
    let reservations = paging::all(|next_token| async move {
        let input = DescribeInstances {
            filter_name: "tag:aws:autoscaling:groupName",
            filter_value: &id.name,
            max_results: INSTANCES_PAGE_SIZE,
            next_token,
        };
        let page = call(client, &id.arn.region, &input).await?;
        Ok((page.reservation_set, page.next_token))
    })
    .await?;
    let instances = reservations.into_iter().flat_map(|reservation| reservation.instances_set);
    Ok(instances.filter_map(|it| Some((it.instance_id, it.image_id?))).collect())
}
