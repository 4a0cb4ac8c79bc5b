//! The routes of the Compute API, below `projects/{project}`.

use http::Method;
use serde::Deserialize;

use super::errors::ApiError;
use super::group::{Group, UpdateType, VmEventKind};
use super::operations::{self, Notice, Outcome};
use super::paging::{self, Page};
use super::patch::Patch;
use super::project::Project;
use super::render::raw;
use super::scenario::Coverage;
use super::templates::{self, Templates};
use super::{Call, backend_services, create, images, machine_types, names, quotas, serial_port};
use crate::exchange::Reply;

/// The quota metric that a call counts against, and the divisor to apply to the usual limit.
pub fn quota_metric(method: &Method, path: &[&str]) -> (String, u32) {
    let place = match path {
        ["zones" | "regions", location, ..] => names::region_of(location),
        _ => "global",
    };
    // Listing a group's VMs or errors counts as a write, so polling can use up the quota that a cancel needs.
    let (metric, share) = match (method.as_str(), path) {
        (_, ["aggregated", ..] | [.., "wait"]) => ("Heavy-weight read requests", 2),
        ("GET", [.., "operations", _]) => ("Operation read requests", 1),
        ("GET", [.., "instanceGroupManagers" | "instanceTemplates" | "operations"]) => ("List requests", 1),
        ("GET", [.., last]) if *last != "listErrors" => ("Read requests", 1),
        _ => ("Queries", 1),
    };
    (format!("{metric} ({place})"), share)
}

pub fn answer(project: &mut Project, path: &[&str], call: &Call) -> Result<Reply, ApiError> {
    let method = call.request.method.as_str();
    let is_auxiliary =
        matches!(path.last(), Some(&("listErrors" | "operations" | "instanceTemplates" | "backendServices")))
            || matches!(path, ["regions", _] | ["global", "images", ..] | [_, _, "machineTypes", _]);
    if call.settings.serves == Coverage::MainCalls && method == "GET" && is_auxiliary {
        return Err(ApiError::no_route(call.request));
    }
    let (scope, rest) = match path {
        ["aggregated", collection] if method == "GET" => return list(project, None, collection, call),
        ["global", rest @ ..] => ("global".to_owned(), rest),
        [_, location, ..] if call.settings.unreachable.iter().any(|unreachable| unreachable == location) => {
            return Err(ApiError::backend());
        }
        ["regions", region] if method == "GET" => return Ok(quotas::get_region(project, region, call)),
        [kind @ ("zones" | "regions"), location, rest @ ..] => (format!("{kind}/{location}"), rest),
        _ => return Err(ApiError::no_route(call.request)),
    };
    let key = format!("{scope}/{}", rest.iter().take(2).copied().collect::<Vec<_>>().join("/"));
    match (method, rest) {
        ("GET", [collection]) => list(project, Some(&key), collection, call),
        ("GET", ["operations", _]) | ("POST", ["operations", _, "wait"]) => {
            operations::get(project, &key, call)
        }
        ("GET", ["instances", _]) => super::instances::get(project, &key, call),
        ("GET", ["instances", _, "serialPort"]) => serial_port::get(project, &key, call),
        ("GET", ["images", path @ ..]) => images::get(project, path),
        ("GET", ["machineTypes", name]) => Ok(machine_types::get(project, &scope, name)),
        ("POST", ["backendServices", _, "getHealth"]) => backend_services::get_health(project, &key, call),
        ("GET", ["instanceTemplates", name]) => {
            let template = project.templates.get(&scope, name).ok_or_else(|| project.missing(&key))?;
            Ok(Reply::json(200, &template.render(call.clock)))
        }
        ("POST", ["instanceTemplates"]) => {
            let insert = |project: &mut Project| templates::insert(project, &scope, call);
            operations::perform(project, &format!("{key}/"), "compute.instanceTemplates.insert", call, insert)
        }
        ("DELETE", ["instanceTemplates", name]) => {
            operations::perform(project, &key, "delete", call, |project| {
                templates::delete(project, &scope, name, call)
            })
        }
        ("POST", ["instanceGroupManagers"]) => {
            let insert = |project: &mut Project| create::insert(project, &scope, call);
            operations::perform(
                project,
                &format!("{key}/"),
                "compute.instanceGroupManagers.insert",
                call,
                insert,
            )
        }
        ("DELETE", ["instanceGroupManagers", _]) => {
            let delete = |project: &mut Project| create::delete(project, &key);
            operations::perform(project, &key, "compute.instanceGroupManagers.delete", call, delete)
        }
        (_, ["instanceGroupManagers", _, verb @ ..]) => answer_group(project, &key, verb, call),
        _ => Err(ApiError::no_route(call.request)),
    }
}

/// Lists the collection at `within`, or that collection in every scope.
fn list(
    project: &mut Project,
    within: Option<&str>,
    collection: &str,
    call: &Call,
) -> Result<Reply, ApiError> {
    let prefix = within.map(|key| format!("{key}/")).unwrap_or_default();
    let keys = paging::start(call, &prefix)?;
    let (kind, page) = match collection {
        "instanceGroupManagers" => {
            let page = Page::take(call, &prefix, project.groups.range_mut(keys), |group| {
                group.advance(call.now);
                group.render(call.clock)
            });
            let is_regional = prefix.starts_with("regions/");
            (if is_regional { "regionInstanceGroupManager" } else { "instanceGroupManager" }, page)
        }
        "instanceTemplates" => {
            let templates = project.templates.by_key.range(keys);
            (
                "instanceTemplate",
                Page::take(call, &prefix, templates, |template| raw(&template.render(call.clock))),
            )
        }
        "operations" => {
            ("operation", Page::take(call, &prefix, operations::history(project, call)?.range(keys), raw))
        }
        "backendServices" => {
            ("backendService", Page::take(call, &prefix, backend_services::all(project).range(keys), raw))
        }
        // gcloud also requests these two collections when it lists groups.
        "instanceGroups" => {
            ("instanceGroup", Page::take(call, &prefix, std::iter::empty::<(&str, _)>(), raw))
        }
        "autoscalers" => ("autoscaler", Page::take(call, &prefix, std::iter::empty::<(&str, _)>(), raw)),
        _ => return Err(ApiError::no_route(call.request)),
    };
    match within {
        Some(_) => Ok(page?.list(kind, call)),
        None => page?.aggregated(kind, collection, call),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetTemplate {
    instance_template: String,
}

fn answer_group(project: &mut Project, key: &str, verb: &[&str], call: &Call) -> Result<Reply, ApiError> {
    let group = project.group(key, call.now)?;
    match (call.request.method.as_str(), verb) {
        ("GET", []) => Ok(Reply::json(200, &group.render(call.clock))),
        ("POST", ["listManagedInstances"]) => {
            let render = |(slot, vm)| raw(&group.render_vm(slot, vm));
            let page = if group.paginated {
                Page::take(call, "", numbered(group.vms(), call)?, render)?
            } else {
                Page::of_size(usize::MAX, group.vms().map(|vm| ("", vm)), render)
            };
            Ok(page.bare("managedInstances"))
        }
        ("GET", ["listErrors"]) => {
            let errors = group.events.iter().filter(|event| event.kind == VmEventKind::CreationFailed);
            let render = |event| raw(&group.render_error(event, call.clock));
            Ok(Page::take(call, "", numbered(errors, call)?, render)?.bare("items"))
        }
        ("PATCH", []) => change(project, key, "patch", call, |group, templates| {
            group.patch(call.body()?, templates, call.now).map(|()| None)
        }),
        ("POST", ["resize"]) => {
            let size = call.request.param("size").unwrap_or_default();
            let size: u16 =
                size.parse().map_err(|_| ApiError::invalid("size", size, "Must be a whole number."))?;
            change(project, key, "compute.instanceGroupManagers.resize", call, |group, templates| {
                group.patch(Patch::resize(size.into()), templates, call.now).map(|()| None)
            })
        }
        ("POST", ["setInstanceTemplate"]) => change(
            project,
            key,
            "compute.instanceGroupManagers.setInstanceTemplate",
            call,
            |group, templates| {
                let was_proactive = group.policy.kind == UpdateType::Proactive;
                group.patch(
                    Patch::set_template(call.body::<SetTemplate>()?.instance_template),
                    templates,
                    call.now,
                )?;
                Ok(was_proactive.then(|| Notice {
                    code: "FIELD_VALUE_OVERRIDEN".to_owned(),
                    message: "Update policy type was set to OPPORTUNISTIC. Please use patch to preserve the policy."
                        .to_owned(),
                }))
            },
        ),
        ("POST", ["applyUpdatesToInstances"]) => {
            change(project, key, "compute.instanceGroupManagers.applyUpdatesToInstances", call, |group, _| {
                group.apply_updates(&call.body()?, call.now).map(|()| None)
            })
        }
        ("POST", ["recreateInstances"]) => {
            change(project, key, "compute.instanceGroupManagers.recreateInstances", call, |group, _| {
                group.recreate_instances(&call.body()?, call.now).map(|()| None)
            })
        }
        _ => Err(ApiError::no_route(call.request)),
    }
}

/// Uses each entry's position as its key, and skips the entries of earlier pages.
fn numbered<T>(
    entries: impl Iterator<Item = T>,
    call: &Call,
) -> Result<impl Iterator<Item = (String, T)>, ApiError> {
    let keys = paging::start(call, "")?;
    let keyed = entries.enumerate().map(|(index, entry)| (format!("{index:08}"), entry));
    Ok(keyed.skip_while(move |(key, _)| !keys.contains(key)))
}

/// Performs a write on a group. The write may return a warning for its operation.
fn change(
    project: &mut Project,
    key: &str,
    kind: &'static str,
    call: &Call,
    write: impl FnOnce(&mut Group, &Templates) -> Result<Option<Notice>, ApiError>,
) -> Result<Reply, ApiError> {
    operations::perform(project, key, kind, call, |project| {
        let missing = project.missing(key);
        let group = project.groups.get_mut(key).ok_or(missing)?;
        Ok(Outcome { warning: write(group, &project.templates)?, ..Outcome::on(key, group.id()) })
    })
}
