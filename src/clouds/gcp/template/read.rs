//! Finds, lists, inspects and compares templates.

use super::api::{get_template, list_template_names, list_templates};
use super::findings;
use super::wire::Template;
use crate::clouds::Inspection;
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::{GroupId, Scope, TemplateId, is_name};
use crate::clouds::gcp::mig::model::Release;
use crate::clouds::gcp::mig::read::groups_using;
use crate::clouds::shared::optional::if_found;
use crate::fleet::{Group, Target, TargetChoice, TargetDiff};
use crate::http::{Error, Result};
use crate::text::{Text, counted};

/// Finds the global and regional templates with this name in all of the source's projects.
pub async fn find_by_name(client: &Client, name: &str) -> Result<Vec<TemplateId>> {
    let projects = client.projects().await?;
    if !is_name(name) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for project in projects {
        let global = TemplateId::new(project, Scope::Global, name);
        let exists = if_found(get_template(client, &global).await)?.is_some();
        if exists {
            found.push(global);
        }
        let listed = match if_found(list_template_names(client, project).await) {
            Ok(Some(listed)) => listed,
            Ok(None) => continue,
            // A login that may read templates but not list them can still use the global one.
            Err(error) if exists => {
                tracing::debug!("cannot list the templates of {project}: {error}");
                continue;
            }
            Err(error) => return Err(error),
        };
        let regional =
            listed.found.into_iter().filter(|(scope, named)| *scope != Scope::Global && named.name == name);
        found.extend(regional.map(|(scope, _)| TemplateId::new(project, scope, name)));
        if found.is_empty()
            && let Some(gap) = listed.gaps.into_iter().next()
        {
            return Err(gap);
        }
    }
    Ok(found)
}

/// The templates that `group` could use, most likely first.
pub async fn choices(client: &Client, group: &GroupId) -> Result<Vec<TargetChoice>> {
    let in_scope = |scope: Scope| async move {
        let templates = if_found(list_templates(client, &group.project, &scope).await)?.unwrap_or_default();
        let choice = |template: Template| {
            let id = template.canonical(&TemplateId::new(&group.project, scope.clone(), &template.name));
            TargetChoice {
                target: Target::new(id.to_string(), &id.name),
                created_at: template.creation_timestamp,
            }
        };
        Ok::<Vec<_>, Error>(
            templates.into_iter().filter(|t| !t.name.starts_with("gke-")).map(choice).collect(),
        )
    };
    let (global, regional) = tokio::join!(in_scope(Scope::Global), in_scope(group.scope.region()));
    // Regional templates need a permission of their own, and the global ones are still worth offering.
    let regional = regional.inspect_err(|error| tracing::debug!("cannot list regional templates: {error}"));
    let mut choices = [global?, regional.unwrap_or_default()].concat();
    // A project contains every service's templates, so those named like the group come first, newest first.
    let family = group.name.split('-').next().unwrap_or_default();
    choices.sort_by_key(|choice| {
        (!choice.target.label.starts_with(family), std::cmp::Reverse(choice.created_at))
    });
    Ok(choices)
}

/// Compares a group's previous template with its current one.
pub async fn diff(client: &Client, group: &Group) -> Result<TargetDiff> {
    let (old, new) = tokio::try_join!(
        template_lines(client, group.previous.as_deref()),
        template_lines(client, group.target.as_ref())
    )?;
    Ok(TargetDiff { old, new })
}

async fn template_lines(client: &Client, target: Option<&Target>) -> Result<Vec<Text>> {
    let Some(target) = target else { return Ok(Vec::new()) };
    let Some(id) = TemplateId::parse(&target.reference) else {
        return Ok(vec![target.reference.clone()]);
    };
    let lines = if_found(get_template(client, &id).await)?.map(|template| template.lines());
    let mut lines = lines.unwrap_or_else(|| vec![format!("template: {} (deleted)", id.name).into()]);
    lines.extend(Release::version_name_of(target).map(|name| format!("version name: {name}").into()));
    Ok(lines)
}

/// Reports which groups use a template. `reported_users` are the users that a pasted error listed.
pub async fn inspect_template(
    client: &Client,
    id: &TemplateId,
    reported_users: Vec<&Text>,
) -> Result<Inspection> {
    let inspection = |state: String, findings| Inspection {
        resource: id.resource(),
        state: state.into(),
        findings,
        retargeted: Vec::new(),
    };
    let Some(template) = if_found(get_template(client, id).await)? else {
        return Ok(inspection(format!("{} no longer exists.", id.name), Vec::new()));
    };
    let users = groups_using(client, &template.canonical(id), &template.id).await?;
    let other_users =
        reported_users.into_iter().filter(|user| user.contains('/') && GroupId::parse(user).is_none());
    let other_users: Vec<_> = other_users
        .map(|user| format!("{user} is not an instance group, so rolltop cannot free it"))
        .collect();
    if users.found.is_empty() {
        // If part of the project could not be listed, a group there may still use the template.
        return match (users.gaps.into_iter().next(), other_users.first()) {
            (Some(gap), _) => Err(gap),
            (None, Some(other_user)) => {
                Ok(inspection(format!("No instance group uses {}; {other_user}.", id.name), Vec::new()))
            }
            (None, None) => {
                Ok(inspection(format!("{} is free: no instance group uses it.", id.name), Vec::new()))
            }
        };
    }
    let groups = counted(users.found.len(), "group");
    let state = format!(
        "{} is used by {groups}: {}.",
        id.name,
        Text::list(users.found.iter().map(|g| &g.id.name), 8)
    );
    let finding = findings::in_use(id, &state, &users, other_users);
    Ok(inspection(state, vec![finding]))
}
