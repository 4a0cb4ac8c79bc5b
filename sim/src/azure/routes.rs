//! Routes each request to the resource that handles it.

use serde_json::{Value, json};

use super::activity::ActivityEntry;
use super::aks::{CLUSTERS, Cluster};
use super::call::{Call, in_scope, set_field};
use super::error::{ApiError, RouteResult};
use super::operation::{Completion, Outcome};
use super::scenario::ProtectionRead;
use super::set::{Extension, Instance, Orchestration, SCALE_SETS, ScaleSet};
use super::vm::{DeleteMode, NICS, VMS};
use super::{Azure, quota};
use crate::exchange::Reply;

const COMPUTE: &str = "Microsoft.Compute";

/// A resource in a request path, with the segments that follow it.
struct ResourcePath<'a> {
    /// The resource's id in lower case.
    key: String,
    resource_group: &'a str,
    name: &'a str,
    rest: &'a [&'a str],
}

impl ResourcePath<'_> {
    fn missing(&self, kind: &str) -> ApiError {
        ApiError::resource_not_found(kind, self.name, self.resource_group)
    }
}

fn ok(body: &Value) -> RouteResult {
    Ok(Reply::json(200, body))
}

impl Azure {
    pub(super) fn route(&mut self, call: &Call) -> RouteResult {
        if call.request.param("api-version").is_none() {
            let message = "The api-version query parameter (?api-version=) is required for all requests.";
            return Err(ApiError::new(400, "MissingApiVersionParameter", message));
        }
        match (call.method(), &call.segments()[..]) {
            ("GET", ["subscriptions"]) => {
                Ok(call.page(self.subscriptions.iter(), |id| render_subscription(id)))
            }
            ("POST", ["providers", "microsoft.resourcegraph", "resources"]) => self.query_graph(call),
            (_, ["subscriptions", id, ..]) if !self.subscriptions.contains(*id) => Err(ApiError::new(
                404,
                "SubscriptionNotFound",
                format!("The subscription '{id}' could not be found."),
            )),
            ("GET", ["subscriptions", id]) => ok(&render_subscription(id)),
            ("GET", ["subscriptions", _, "providers", _, "locations", _, "operations", name]) => {
                if let Some(set) = self.operations.set_of(name).and_then(|key| self.sets.get_mut(key)) {
                    set.advance(call.now);
                }
                self.operations.poll(call, name)
            }
            (
                "GET",
                [
                    "subscriptions",
                    _,
                    "providers",
                    "microsoft.compute",
                    "locations",
                    location,
                    "publishers",
                    publisher,
                    "artifacttypes",
                    "vmimage",
                    "offers",
                    offer,
                    "skus",
                    sku,
                    "versions",
                    version @ ..,
                ],
            ) => {
                let urn = format!("{publisher}:{offer}:{sku}");
                self.catalog.marketplace_versions(call, &urn, location, version.first().copied())
            }
            ("GET", ["subscriptions", _, "providers", "microsoft.compute", "skus"]) => {
                Ok(quota::list_skus(call))
            }
            (
                "GET",
                ["subscriptions", id, "providers", "microsoft.compute", "locations", location, "usages"],
            ) => Ok(self.list_usages(call, id, location)),
            ("GET", ["subscriptions", id, "providers", _, "locations", _, "operationresults", group]) => {
                Ok(self.rule_health(call, &format!("/subscriptions/{id}/resourcegroups/{group}")))
            }
            (
                _,
                [
                    "subscriptions",
                    id,
                    "resourcegroups",
                    group,
                    "providers",
                    _,
                    "loadbalancers",
                    "lb",
                    rest @ ..,
                ],
            ) => self.load_balancer(call, &format!("/subscriptions/{id}/resourcegroups/{group}"), rest),
            (
                "GET",
                [
                    "subscriptions",
                    id,
                    "providers",
                    "microsoft.insights",
                    "eventtypes",
                    "management",
                    "values",
                ],
            ) => self.activity_log(call, id),
            ("GET", ["subscriptions", id, "providers", _, kind]) => {
                self.list(call, &format!("/subscriptions/{id}"), kind)
            }
            ("GET", ["subscriptions", id, "resourcegroups", group, "providers", _, kind]) => {
                self.list(call, &format!("/subscriptions/{id}/resourcegroups/{group}"), kind)
            }
            (
                _,
                [
                    "subscriptions",
                    id,
                    "resourcegroups",
                    resource_group,
                    "providers",
                    provider,
                    kind,
                    name,
                    rest @ ..,
                ],
            ) => {
                let key = format!(
                    "/subscriptions/{id}/resourcegroups/{resource_group}/providers/{provider}/{kind}/{name}"
                );
                self.resource(call, kind, &ResourcePath { key, resource_group, name, rest })
            }
            _ => Err(call.no_route()),
        }
    }

    fn list(&mut self, call: &Call, scope: &str, kind: &str) -> RouteResult {
        let now = call.now;
        match kind {
            "virtualmachinescalesets" => {
                let sets = in_scope(&mut self.sets, scope)
                    .filter(|set| set.is_listed() && set.deleted_at.is_none_or(|at| now < at));
                Ok(call.page(sets, |set| {
                    set.advance(now);
                    let mut entry = set.render(call);
                    if !scope.contains("/resourcegroups/") {
                        let group = format!("/resourceGroups/{}/", set.address.resource_group);
                        let upper_case =
                            format!("/resourceGroups/{}/", set.address.resource_group.to_uppercase());
                        set_field(&mut entry, "id", json!(set.id().replacen(&group, &upper_case, 1)));
                    }
                    entry
                }))
            }
            "virtualmachines" => self.list_vms(call, scope),
            "managedclusters" => {
                Ok(call.page(in_scope(&mut self.clusters, scope), |cluster| cluster.render()))
            }
            _ => Err(call.no_route()),
        }
    }

    fn list_vms(&mut self, call: &Call, scope: &str) -> RouteResult {
        let Some(filter) = call.request.param("$filter") else {
            if call.expands("instanceView") {
                // Invented: the wording.
                return Err(ApiError::bad_request("$expand=instanceView can only be used with a $filter."));
            }
            let vms = in_scope(&mut self.vms, scope).filter(|vm| vm.exists(call.now));
            let mut vms: Vec<Value> = vms.map(|vm| vm.render(call)).collect();
            for set in
                in_scope(&mut self.sets, scope).filter(|set| set.orchestration == Orchestration::Flexible)
            {
                set.advance(call.now);
                vms.extend(set.instances.iter().map(|instance| set.render_member(call, instance)));
            }
            return Ok(call.page(vms.into_iter(), |vm| vm));
        };
        let filter = filter.to_lowercase().replace('\'', "");
        let key = filter
            .strip_prefix("virtualmachinescaleset/id eq ")
            .ok_or_else(|| ApiError::bad_request("The $filter is not valid."))?;
        let set = self.sets.get_mut(key).filter(|set| set.orchestration == Orchestration::Flexible);
        let Some(set) = set else { return ok(&json!({ "value": [] })) };
        set.advance(call.now);
        Ok(call.page(set.instances.iter(), |instance| set.render_member(call, instance)))
    }

    fn resource(&mut self, call: &Call, kind: &str, resource: &ResourcePath) -> RouteResult {
        match (kind, call.method(), resource.rest) {
            ("virtualmachinescalesets", ..) => self.scale_set(call, resource),
            ("virtualmachines", ..) => self.vm(call, resource),
            ("networkinterfaces", _, []) => self.nic(call, resource),
            ("managedclusters", ..) => self.cluster(call, resource),
            ("images", "GET", []) => self.catalog.managed_image(call, resource.name),
            ("galleries", "GET", ["images", image]) => self.catalog.gallery_image(call, image),
            ("galleries", "GET", ["images", image, "versions", version @ ..]) => {
                self.catalog.gallery_versions(
                    call,
                    &format!("{}/images/{image}", resource.key),
                    version.first().copied(),
                )
            }
            _ => Err(call.no_route()),
        }
    }

    fn scale_set(&mut self, call: &Call, resource: &ResourcePath) -> RouteResult {
        let now = call.now;
        let Some(set) = self.sets.get_mut(&resource.key).and_then(|set| set.advance(now).then_some(set))
        else {
            return match (call.method(), resource.rest) {
                ("DELETE", []) => Ok(Reply::empty(204)),
                (_, ["virtualmachines" | "extensions", ..]) => {
                    let message = format!("The parent resource '{}' could not be found.", resource.key);
                    Err(ApiError::new(404, "ParentResourceNotFound", message))
                }
                _ => Err(resource.missing(SCALE_SETS)),
            };
        };
        let (completion, reply) = match (call.method(), resource.rest) {
            ("GET", rest) => return read_set(set, call, rest),
            ("POST", ["virtualmachines", name, "retrievebootdiagnosticsdata"]) => {
                return set.boot_diagnostics(call, instance(set, name)?);
            }
            ("PATCH" | "PUT", []) => {
                call.check_etag(&set.etag())?;
                let completion = set.update(call.body()?, &self.catalog, now)?;
                (completion, Reply::json(200, &set.render(call)).with_header("etag", set.etag()))
            }
            ("DELETE", []) => (set.delete(now)?, Reply::empty(202)),
            ("POST", action) => (set.post_action(call, action, &self.catalog)?, Reply::empty(202)),
            ("DELETE", ["extensions", name]) if extension(set, name).is_err() => {
                return Ok(Reply::empty(204));
            }
            ("DELETE", ["extensions", name]) => {
                (set.write_extension(name, None, &self.catalog, now)?, Reply::empty(202))
            }
            ("PUT", ["extensions", name]) => {
                let sent = call.request.segments().last().map(|name| (*name).to_owned()).unwrap_or_default();
                let completion = set.write_extension(
                    name,
                    Some(Extension { name: sent, ..call.body()? }),
                    &self.catalog,
                    now,
                )?;
                (completion, Reply::json(200, &extension(set, name)?))
            }
            ("DELETE", ["virtualmachines", name]) => {
                let id = instance(set, name)?.id;
                (set.delete_instances(&[id], now), Reply::empty(202))
            }
            ("PUT", ["virtualmachines", name]) => {
                let (id, sent) =
                    (set.find(name).ok_or_else(ApiError::entity_not_found)?.id, call.body::<Value>()?);
                if let Some(instance) = set.instance_mut(id) {
                    instance.protected = sent
                        .pointer("/properties/protectionPolicy/protectFromScaleSetActions")
                        == Some(&json!(true));
                }
                (
                    Completion::ending(now, Outcome::Succeeded),
                    Reply::json(
                        200,
                        &set.render_instance(call, set.find(name).ok_or_else(ApiError::entity_not_found)?),
                    ),
                )
            }
            _ => return Err(call.no_route()),
        };
        set.activity.push(ActivityEntry::of(call, &completion));
        Ok(self.operations.accept(call, COMPUTE, &set.address, Some(resource.key.clone()), completion, reply))
    }

    fn vm(&mut self, call: &Call, resource: &ResourcePath) -> RouteResult {
        let Some(vm) = self.vms.get_mut(&resource.key).filter(|vm| vm.exists(call.now)) else {
            return self.flexible_member(call, resource);
        };
        match (call.method(), resource.rest) {
            ("GET", []) => ok(&vm.render(call)),
            ("GET", ["instanceview"]) => ok(&vm.render_view(call.now)),
            ("DELETE", []) => {
                let force = call
                    .request
                    .param("forceDeletion")
                    .is_some_and(|force| force.eq_ignore_ascii_case("true"));
                let completion =
                    vm.delete(if force { DeleteMode::Forced } else { DeleteMode::Normal }, call.now);
                Ok(self.operations.accept(call, COMPUTE, &vm.address, None, completion, Reply::empty(202)))
            }
            _ => Err(call.no_route()),
        }
    }

    fn flexible_member(&mut self, call: &Call, resource: &ResourcePath) -> RouteResult {
        let set_key = resource
            .key
            .rsplit_once('_')
            .map(|(key, _)| key.replace("/virtualmachines/", "/virtualmachinescalesets/"));
        let set = set_key
            .and_then(|key| self.sets.get_mut(&key))
            .and_then(|set| set.advance(call.now).then_some(set));
        let found = set.and_then(|set| set.find(resource.name).cloned().map(|instance| (set, instance)));
        match (call.method(), resource.rest, found) {
            ("DELETE", [], None) => Ok(Reply::empty(204)),
            (_, _, None) => Err(resource.missing(VMS)),
            ("GET", [], Some((set, instance))) => ok(&set.render_member(call, &instance)),
            ("GET", ["instanceview"], Some((set, instance))) => {
                ok(&set.render_instance_view(call, &instance))
            }
            ("POST", ["retrievebootdiagnosticsdata"], Some((set, instance))) => {
                set.boot_diagnostics(call, &instance)
            }
            ("DELETE", [], Some((set, instance))) => {
                let completion = set.delete_instances(&[instance.id], call.now);
                Ok(self.operations.accept(call, COMPUTE, &set.address, None, completion, Reply::empty(202)))
            }
            _ => Err(call.no_route()),
        }
    }

    fn nic(&mut self, call: &Call, resource: &ResourcePath) -> RouteResult {
        if let Some(nic) = self.flexible_nic(call).filter(|_| call.method() == "GET") {
            return ok(&nic);
        }
        let vm = self.nics.get(&resource.key).and_then(|vm| self.vms.get_mut(vm));
        let vm = vm.filter(|vm| vm.has_nic(call.now)).ok_or_else(|| resource.missing(NICS))?;
        let (completion, reply) = match call.method() {
            "GET" => {
                return Ok(Reply::json(200, &vm.render_nic(call.now)).with_header("etag", vm.nic_etag()));
            }
            "PUT" => (vm.write_nic(call)?, Reply::json(200, &vm.render_nic(call.now))),
            "DELETE" => (vm.delete_nic(call.now)?, Reply::empty(202)),
            _ => return Err(call.no_route()),
        };
        Ok(self.operations.accept(call, "Microsoft.Network", &vm.address, None, completion, reply))
    }

    fn cluster(&mut self, call: &Call, resource: &ResourcePath) -> RouteResult {
        let cluster = self.clusters.get(&resource.key).ok_or_else(|| resource.missing(CLUSTERS))?;
        let Cluster { address, pools, .. } = cluster;
        for (_, key) in pools {
            if let Some(set) = self.sets.get_mut(key) {
                set.advance(call.now);
            }
        }
        let (name, action) = match (call.method(), resource.rest) {
            ("GET", []) => return ok(&cluster.render()),
            ("GET", ["agentpools"]) => {
                return Ok(
                    call.page(pools.iter().filter_map(|(_, key)| self.sets.get(key)), ScaleSet::render_pool)
                );
            }
            (_, ["agentpools", name, action @ ..]) => (name, action),
            _ => return Err(call.no_route()),
        };
        let (_, key) = pools.iter().find(|(pool, _)| pool == name).ok_or_else(ApiError::entity_not_found)?;
        let set = self.sets.get_mut(key).ok_or_else(ApiError::entity_not_found)?;
        if matches!((call.method(), action), ("PUT", []) | ("POST", ["upgradenodeimageversion"])) {
            cluster.check_accepts_operations()?;
        }
        let (completion, status) = match (call.method(), action) {
            ("GET", []) => return ok(&set.render_pool()),
            ("GET", ["upgradeprofiles", "default"]) => return ok(&set.render_upgrade_profile(&self.catalog)?),
            ("PUT", []) => (set.reconcile_pool(call.now)?, 200),
            ("POST", ["upgradenodeimageversion"]) => (set.upgrade_node_image(&self.catalog, call.now)?, 202),
            ("POST", ["abort"]) => (set.abort_pool(call.now)?, 202),
            _ => return Err(call.no_route()),
        };
        set.activity.push(ActivityEntry::of(call, &completion));
        let reply = Reply::json(status, &set.render_pool());
        Ok(self.operations.accept(
            call,
            "Microsoft.ContainerService",
            address,
            Some(key.clone()),
            completion,
            reply,
        ))
    }
}

fn read_set(set: &ScaleSet, call: &Call, path: &[&str]) -> RouteResult {
    let flexible = set.orchestration == Orchestration::Flexible;
    let not_on_flexible = |operation: &str| {
        let name = &set.address.name;
        ApiError::bad_request(format!(
            "Operation '{operation}' is not allowed on Virtual Machine Scale Set '{name}'."
        ))
    };
    match path {
        [] => Ok(Reply::json(200, &set.render(call)).with_header("etag", set.etag())),
        ["instanceview"] if flexible => Err(not_on_flexible("VirtualMachineScaleSets.instanceView.GET")),
        ["instanceview"] => ok(&set.render_view(call.now)),
        ["rollingupgrades", "latest"] => ok(&set.render_latest(call)?),
        ["osupgradehistory"] => ok(&set.render_history(call)),
        ["extensions"] => Ok(call.page(set.profile.extensions.iter(), render_extension)),
        ["extensions", name] => ok(&extension(set, name)?),
        ["virtualmachines"] if flexible && call.expands("instanceView") => {
            Err(not_on_flexible("VirtualMachineScaleSets.virtualMachines.GET"))
        }
        ["virtualmachines"] => {
            let outdated_only =
                call.request.param("$filter") == Some("properties/latestModelApplied eq false");
            let instances =
                set.instances.iter().filter(|instance| !outdated_only || !set.is_current(instance));
            let page = call.page(instances, |instance| set.render_instance(call, instance));
            Ok(page.with_header("x-ms-request-charge", set.instances.len().min(call.paging.size)))
        }
        ["virtualmachines", name] if flexible && set.options.protection_in == ProtectionRead::Member => {
            ok(&set.render_instance(call, set.find(name).ok_or_else(ApiError::entity_not_found)?))
        }
        ["virtualmachines", name] => ok(&set.render_instance(call, instance(set, name)?)),
        ["virtualmachines", name, "networkinterfaces"] => {
            ok(&json!({ "value": [set.render_nic(instance(set, name)?)] }))
        }
        ["virtualmachines", name, "instanceview"] => {
            ok(&set.render_instance_view(call, instance(set, name)?))
        }
        _ => Err(call.no_route()),
    }
}

fn instance<'a>(set: &'a ScaleSet, name: &str) -> Result<&'a Instance, ApiError> {
    if set.orchestration == Orchestration::Flexible {
        return Err(ApiError::invalid("Virtual Machine Scale Set VM instanceId must be a number."));
    }
    set.find(name).ok_or_else(ApiError::entity_not_found)
}

fn extension(set: &ScaleSet, name: &str) -> Result<Value, ApiError> {
    let found = set.profile.extensions.iter().find(|extension| extension.name.eq_ignore_ascii_case(name));
    found.map(render_extension).ok_or_else(ApiError::entity_not_found)
}

fn render_extension(extension: &Extension) -> Value {
    let mut properties = extension.properties.clone();
    set_field(&mut properties, "provisioningState", json!("Succeeded"));
    json!({ "name": extension.name, "type": format!("{SCALE_SETS}/extensions"), "properties": properties })
}

// Invented: no recording shows a subscription; the fields are the vendor's SDK's.
fn render_subscription(id: &str) -> Value {
    json!({
        "id": format!("/subscriptions/{id}"),
        "subscriptionId": id,
        "tenantId": "00000000-0000-0000-0000-0000000000aa",
        "displayName": format!("Subscription {}", id.trim_start_matches(['0', '-'])),
        "state": "Enabled",
    })
}
