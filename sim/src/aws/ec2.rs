//! Serves the EC2 calls that describe launch templates and instances, and dispatches the others.

use serde_json::{Value, json};

use super::protocol::{ApiError, Call, caller, page, text, texts};
use super::region::Region;
use super::template::{INSTANCE_TYPE, Image, Template};
use super::{console, image, nodes};
use crate::clock::{Clock, Moment, Span};

pub fn handle_call(
    region: &mut Region,
    call: &Call,
    page_size: usize,
    clock: &Clock,
) -> Result<Value, ApiError> {
    match call.action() {
        "DescribeLaunchTemplateVersions" => versions(region, &call.input, page_size, clock),
        "DescribeInstances" => instances(region, &call.input, page_size, clock),
        "DescribeImages" => image::describe_images(region, &call.input),
        "DescribeInstanceTypes" => Ok(image::describe_instance_types(&call.input)),
        "GetConsoleOutput" => console::output(region, &call.input, clock),
        _ => Err(ApiError::unknown_action(call)),
    }
}

fn invalid_page() -> ApiError {
    ApiError::new(400, "InvalidParameterValue", "The page size or token is not valid.")
}

/// Supports one filter only: the tag that Auto Scaling puts on each instance of a group.
fn instances(region: &mut Region, input: &Value, page_size: usize, clock: &Clock) -> Result<Value, ApiError> {
    let (name, only) = match (text(input, "/Filter/0/Name"), text(input, "/Filter/0/Value/0")) {
        (Some("tag:aws:autoscaling:groupName"), Some(name)) => (name.to_owned(), None),
        (Some("instance-id"), Some(id)) => (
            region.group_of(id, clock.now()).map(|group| group.spec.name.clone()).unwrap_or_default(),
            Some(id),
        ),
        _ => {
            let message = "The simulator lists one instance, or those of one group.";
            return Err(ApiError::new(400, "InvalidParameterValue", message));
        }
    };
    region.advance_group(&name, clock.now());
    let all =
        region.groups.get(&name).into_iter().flat_map(|group| group.instances.iter().chain(&group.warm));
    let all = all.filter(|instance| only.is_none_or(|id| instance.id == id));
    let (instances, next) =
        page(all.collect(), text(input, "/NextToken"), page_size).ok_or_else(invalid_page)?;
    let reservations = instances.into_iter().map(|it| {
        let image = region.templates.get(&it.template).map(|template| template.ami(it.image));
        let instance = json!({
            "instanceId": it.id, "imageId": image, "instanceType": it.kind, "privateIpAddress": nodes::address(it),
        });
        json!({ "instancesSet": [instance] })
    });
    Ok(json!({ "reservationSet": Value::from_iter(reservations), "nextToken": next }))
}

fn versions(region: &Region, input: &Value, page_size: usize, clock: &Clock) -> Result<Value, ApiError> {
    let wanted = texts(input, "/LaunchTemplateVersion");
    let mut versions = Vec::new();
    for template in select_templates(region, input, &wanted)? {
        let mut numbers = if wanted.is_empty() { (1..=template.latest).collect() } else { Vec::new() };
        for version in &wanted {
            // Invented: the wording.
            let message =
                format!("Could not find launch template version {version} for template {}.", template.id);
            let missing = ApiError::new(400, "InvalidLaunchTemplateId.VersionNotFound", message);
            numbers.push(template.resolve(version).ok_or(missing)?);
        }
        numbers.sort_unstable();
        numbers.dedup();
        versions.extend(numbers.into_iter().rev().map(|number| (template, number)));
    }
    let size = text(input, "/MaxResults")
        .map_or(Some(200), |size| size.parse().ok())
        .filter(|size| (1..=200).contains(size));
    let paged = size.and_then(|size: usize| page(versions, text(input, "/NextToken"), size.min(page_size)));
    let (versions, next) = paged.ok_or_else(invalid_page)?;
    let resolves = text(input, "/ResolveAlias") == Some("true");
    let versions = Value::from_iter(versions.into_iter().map(|(template, number)| {
        let image = match template.image {
            Image::Parameter if resolves => Some(template.ami(template.parameter)),
            _ => template.image_of(number),
        };
        render_version(template, number, image, clock)
    }));
    Ok(json!({ "launchTemplateVersionSet": versions, "nextToken": next }))
}

fn select_templates<'a>(
    region: &'a Region,
    input: &Value,
    versions: &[&str],
) -> Result<Vec<&'a Template>, ApiError> {
    let missing = |code, how: String| {
        ApiError::new(
            400,
            code,
            format!("The specified launch template, with template {how}, does not exist."),
        )
    };
    let template = match (text(input, "/LaunchTemplateId"), text(input, "/LaunchTemplateName")) {
        (Some(id), None) => region
            .templates
            .get(id)
            .ok_or_else(|| missing("InvalidLaunchTemplateId.NotFound", format!("ID {id}"))),
        (None, Some(name)) => (region.templates.values().find(|template| template.name == name))
            .ok_or_else(|| missing("InvalidLaunchTemplateName.NotFoundException", format!("name {name}"))),
        (None, None) if !versions.is_empty() && versions.iter().all(|version| version.starts_with('$')) => {
            return Ok(region.templates.values().collect());
        }
        // Invented: the wording.
        _ => Err(ApiError::new(
            400,
            "InvalidParameterCombination",
            "Name one launch template, by ID or by name.",
        )),
    };
    Ok(vec![template?])
}

fn render_version(template: &Template, number: u32, image: Option<String>, clock: &Clock) -> Value {
    let age = Span::seconds(i64::from(template.latest - number) * 5 * 86_400 + 7200);
    json!({
        "launchTemplateId": template.id, "launchTemplateName": template.name, "versionNumber": number,
        "createTime": format!("{:.3}", clock.timestamp(Moment::START - age)), "createdBy": caller(),
        "defaultVersion": number == template.default,
        "launchTemplateData": {
            "imageId": image, "instanceType": INSTANCE_TYPE,
            "blockDeviceMappingSet": [{ "deviceName": image::ROOT_DEVICE, "ebs": { "volumeSize": image::ROOT_VOLUME_GIB } }],
            "securityGroupIdSet": ["sg-0a1b2c3d4e5f60718"], "userData": "IyEvYmluL3NoCmV4cG9ydCBQQVNTPWh1bnRlcjIK",
        },
    })
}
