//! The load balancer `lb` that each resource group has, and the health status of its one rule.

use serde_json::{Value, json};

use super::Azure;
use super::call::{Call, in_scope};
use super::error::{ApiError, RouteResult};
use super::set::{Instance, Role, ScaleSet};
use crate::exchange::Reply;

const LOAD_BALANCERS: &str = "Microsoft.Network/loadBalancers";

impl ScaleSet {
    /// Whether the application answers the load balancer's probe, once the instance has started.
    pub(super) fn serves_traffic(&self, instance: &Instance) -> bool {
        let options = &self.options;
        !instance.is_unhealthy()
            && !options.probe_fails_on.contains(&instance.build.version)
            && (instance.replaced > 0 || !options.probe_fails.contains(&instance.id))
    }

    /// A set with no health source is behind a rule with no probe, unless the scenario makes a probe fail.
    fn is_probed(&self) -> bool {
        let options = &self.options;
        self.profile.has_health_source()
            || !options.probe_fails.is_empty()
            || !options.probe_fails_on.is_empty()
    }

    fn render_backend(&self, call: &Call, instance: &Instance) -> Value {
        let nic = self.nic_id(instance);
        let (state, reason) = if self.options.admin_down.contains(&instance.id) {
            ("Down", "Down_Admin")
        } else if call.now < instance.until + self.warm_up {
            ("Down", "Down_Probe_TcpProbeTimeout")
        } else if self.serves_traffic(instance) {
            ("Up", "Up_Probe_Success")
        } else {
            ("Down", "Down_Probe_HttpStatusCodeError")
        };
        json!({
            "ipAddress": instance.address(),
            "networkInterfaceIPConfigurationId": format!("{nic}/ipConfigurations/ipconfig1"),
            "state": state,
            "reason": reason,
        })
    }
}

impl Azure {
    /// `scope` is the resource group's id in lower case, and `rest` is the path after the load balancer's.
    pub(super) fn load_balancer(&mut self, call: &Call, scope: &str, rest: &[&str]) -> RouteResult {
        let is_probed = in_scope(&mut self.sets, scope).any(|set| set.is_probed());
        let set = in_scope(&mut self.sets, scope).next().ok_or_else(ApiError::entity_not_found)?;
        let (address, id) = (&set.address, set.address.sibling_id(LOAD_BALANCERS, "lb"));
        match (call.method(), rest) {
            ("GET", []) => {
                let rule = json!({
                    "name": "http",
                    "id": format!("{id}/loadBalancingRules/http"),
                    "properties": {
                        "protocol": "Tcp",
                        "frontendPort": 80,
                        "backendPort": 80,
                        "backendAddressPool": { "id": format!("{id}/backendAddressPools/backend") },
                        "probe": is_probed.then(|| json!({ "id": format!("{id}/probes/http") })),
                    },
                });
                let properties = json!({ "provisioningState": "Succeeded", "loadBalancingRules": [rule] });
                Ok(Reply::json(
                    200,
                    &json!({ "name": "lb", "id": id, "type": LOAD_BALANCERS, "properties": properties }),
                ))
            }
            ("POST", ["loadbalancingrules", "http", "health"]) if is_probed => {
                // Invented: the operation's id, which here names the resource group.
                let link = format!(
                    "{}/subscriptions/{}/providers/Microsoft.Network/locations/{}/operationResults/{}?api-version={}",
                    call.request.origin,
                    address.subscription,
                    address.location,
                    address.resource_group,
                    call.request.param("api-version").unwrap_or_default(),
                );
                Ok(Reply::empty(202).with_header("location", link))
            }
            _ => Err(call.no_route()),
        }
    }

    /// The result of a rule's `health` call. It has nothing about an instance that is turned off.
    pub(super) fn rule_health(&mut self, call: &Call, scope: &str) -> Reply {
        let mut backends = Vec::new();
        for set in in_scope(&mut self.sets, scope).filter(|set| set.is_probed()) {
            set.advance(call.now);
            let running = set.instances.iter().filter(|it| it.role == Role::Member && !it.stopped);
            backends.extend(running.map(|instance| set.render_backend(call, instance)));
        }
        let up = backends.iter().filter(|backend| backend.get("state") == Some(&json!("Up"))).count();
        Reply::json(
            200,
            &json!({ "up": up, "down": backends.len() - up, "loadBalancerBackendAddresses": backends }),
        )
    }
}
