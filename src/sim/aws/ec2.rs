//! The part of the EC2 API that describes launch templates.

use serde_json::{Value, json};

use super::protocol::{Call, Fault, caller, page, text, texts};
use super::region::Region;
use super::template::Template;
use crate::sim::clock::{Clock, Moment, Span};

pub fn answer(region: &Region, call: &Call, page_size: usize, clock: &Clock) -> Result<Value, Fault> {
    if call.action() != "DescribeLaunchTemplateVersions" {
        return Err(Fault::no_action(call));
    }
    let input = &call.input;
    let wanted = texts(input, "/LaunchTemplateVersion");
    let mut versions = Vec::new();
    for template in chosen(region, input, &wanted)? {
        let mut numbers: Vec<_> = (1..=template.latest).filter(|_| wanted.is_empty()).collect();
        for version in &wanted {
            // Invented: the wording.
            let message =
                format!("Could not find launch template version {version} for template {}.", template.id);
            let missing = Fault::new(400, "InvalidLaunchTemplateId.VersionNotFound", message);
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
    let (versions, next) = paged
        .ok_or_else(|| Fault::new(400, "InvalidParameterValue", "The page size or token is not valid."))?;
    let versions =
        Value::from_iter(versions.into_iter().map(|(template, number)| shown(template, number, clock)));
    Ok(json!({ "launchTemplateVersionSet": versions, "nextToken": next }))
}

fn chosen<'a>(region: &'a Region, input: &Value, versions: &[&str]) -> Result<Vec<&'a Template>, Fault> {
    let missing = |code, how: String| {
        Fault::new(400, code, format!("The specified launch template, with template {how}, does not exist."))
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
        _ => {
            Err(Fault::new(400, "InvalidParameterCombination", "Name one launch template, by ID or by name."))
        }
    };
    Ok(vec![template?])
}

fn shown(template: &Template, number: u32, clock: &Clock) -> Value {
    let age = Span::seconds(i64::from(template.latest - number) * 5 * 86_400 + 7200);
    json!({
        "launchTemplateId": template.id, "launchTemplateName": template.name, "versionNumber": number,
        "createTime": format!("{:.3}", clock.stamp(Moment::START - age)), "createdBy": caller(),
        "defaultVersion": number == template.default,
        "launchTemplateData": {
            "imageId": template.image_of(number), "instanceType": "m6i.large",
            "securityGroupIdSet": ["sg-0a1b2c3d4e5f60718"], "userData": "IyEvYmluL3NoCmV4cG9ydCBQQVNTPWh1bnRlcjIK",
        },
    })
}
