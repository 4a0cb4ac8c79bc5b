//! Reads launch template versions from EC2.

use serde::{Deserialize, Serialize};

use super::version::{ResolvedVersion, TemplateSpec, TemplateVersion, Version, VersionReference};
use crate::clouds::PlanError;
use crate::clouds::aws::api::{call, operation};
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::Region;
use crate::clouds::shared::optional::{if_found, optional};
use crate::clouds::shared::paging;
use crate::fleet::{Target, TargetChoice};
use crate::http::{Error, ErrorKind, Result, lookup};
use crate::plan::TargetSpec;
use crate::text::Text;

const PAGE_SIZE: u32 = 200;

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeLaunchTemplateVersions<'a> {
    launch_template_id: Option<&'a str>,
    launch_template_name: Option<&'a str>,
    #[serde(rename = "LaunchTemplateVersion.1")]
    version: Option<Version>,
    resolve_alias: Option<bool>,
    max_results: Option<u32>,
    next_token: Option<String>,
}
operation!(Ec2, DescribeLaunchTemplateVersions<'_> => VersionsPage);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VersionsPage {
    launch_template_version_set: Vec<TemplateVersion>,
    next_token: Option<String>,
}

/// Describes one version. `template` is an id or a name.
pub async fn describe_version(
    client: &Client,
    region: &Region,
    template: &str,
    version: Version,
) -> Result<TemplateVersion> {
    let mut input = DescribeLaunchTemplateVersions { version: Some(version), ..Default::default() };
    if template.strip_prefix("lt-").is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        input.launch_template_id = Some(template);
    } else {
        input.launch_template_name = Some(template);
    }
    let versions = lookup(call(client, region, &input)).await?.launch_template_version_set;
    let is_wanted =
        |it: &TemplateVersion| version.number().is_none_or(|number| it.version_number == Some(number));
    let missing = || Error::new(ErrorKind::NotFound, format!("{template} has no version {version}"));
    versions.into_iter().find(is_wanted).ok_or_else(missing)
}

/// Resolves `spec` to a number. This fails only for an alias.
pub async fn resolve(client: &Client, region: &Region, spec: &TemplateSpec) -> Result<ResolvedVersion> {
    let read = describe_version(client, region, &spec.template, spec.version);
    if spec.version.number().is_some() {
        // A version is immutable, so it can be cached. Its number is known even if the call fails.
        let parameter = async { read.await.map(|version| version.image_parameter()) };
        let parameter = optional(client.image_parameters.try_get(spec.clone(), parameter)).await;
        return Ok(ResolvedVersion { numbered: spec.clone(), image_parameter: parameter.flatten() });
    }
    ResolvedVersion::of(&read.await?).ok_or_else(|| Error::malformed(format!("{spec} has no version number")))
}

/// Resolves the version that a plan goes to. Returns it as it was spelled, and by number. A reference with no
/// template means the template `current`.
pub async fn resolve_destination(
    client: &Client,
    region: &Region,
    current: Option<&str>,
    to: &TargetSpec,
) -> Result<(TemplateSpec, ResolvedVersion), PlanError> {
    let reference = VersionReference::parse(to.reference()).map_err(|why| match to {
        TargetSpec::Named(_) => PlanError::Usage(why),
        TargetSpec::Remembered { .. } => PlanError::NoSuchTarget(why),
    })?;
    // A stored alias that was never resolved may point to a different version by now.
    if matches!(to, TargetSpec::Remembered { .. }) && reference.version.number().is_none() {
        return Err(PlanError::NoSuchTarget(
            format!("the version that {} pointed to is not known", reference.version).into(),
        ));
    }
    let template = reference.template.as_deref().or(current);
    let template = template
        .ok_or_else(|| PlanError::usage("the group has no launch template; give one, as in TEMPLATE:3"))?;
    let found = if_found(describe_version(client, region, template, reference.version).await)?;
    let resolved = found.as_ref().and_then(ResolvedVersion::of).ok_or_else(|| {
        PlanError::NoSuchTarget(
            format!("there is no version {} of the launch template {template}", reference.version).into(),
        )
    })?;
    Ok((resolved.numbered.at(reference.version), resolved))
}

/// Returns the AMI that the image parameter of `spec` contains now.
pub async fn current_image(client: &Client, region: &Region, spec: &TemplateSpec) -> Result<Option<String>> {
    let input = DescribeLaunchTemplateVersions {
        launch_template_id: Some(&spec.template),
        version: Some(spec.version),
        resolve_alias: Some(true),
        ..Default::default()
    };
    let versions = call(client, region, &input).await?.launch_template_version_set;
    let version = versions.iter().find(|it| it.version_number == spec.version.number());
    Ok(version.and_then(TemplateVersion::image).filter(|image| image.starts_with("ami-")).map(str::to_owned))
}

/// Lists the versions of a template, newest first.
pub async fn choices(client: &Client, region: &Region, template: &str) -> Result<Vec<TargetChoice>> {
    let mut versions = paging::all(|next_token| async move {
        let input = DescribeLaunchTemplateVersions {
            launch_template_id: Some(template),
            max_results: Some(PAGE_SIZE),
            next_token,
            ..Default::default()
        };
        let page = call(client, region, &input).await?;
        Ok((page.launch_template_version_set, page.next_token))
    })
    .await?;
    versions.sort_by_key(|version| std::cmp::Reverse(version.version_number));
    let choice = |it: TemplateVersion| {
        Some(TargetChoice { target: it.numbered()?.target(it.version_number), created_at: it.create_time })
    };
    Ok(versions.into_iter().filter_map(choice).collect())
}

/// Returns the settings of `target`, one on each line, for comparing two versions.
pub async fn diff_lines(client: &Client, region: &Region, target: Option<&Target>) -> Result<Vec<Text>> {
    let Some(target) = target else { return Ok(Vec::new()) };
    let Some(spec) = TemplateSpec::of(target) else { return Ok(vec![target.reference.clone()]) };
    let mut lines = match if_found(describe_version(client, region, &spec.template, spec.version).await)? {
        Some(version) => version.lines(),
        None => vec![format!("version: {spec} (deleted)").into()],
    };
    lines.extend(target.variant.as_ref().map(|release| format!("release: {release}").into()));
    Ok(lines)
}

/// Checks the permission to read launch templates.
pub async fn probe(client: &Client, region: &Region) -> Result<()> {
    let input = DescribeLaunchTemplateVersions {
        version: Some(Version::Latest),
        max_results: Some(1),
        ..Default::default()
    };
    call(client, region, &input).await?;
    Ok(())
}
