//! The network interfaces of a scale set's instances.

use serde_json::{Value, json};

use super::Azure;
use super::call::Call;
use super::set::{Instance, Orchestration, ScaleSet};
use super::vm::NICS;

impl Instance {
    pub fn address(&self) -> String {
        format!("10.0.{}.{}", self.id / 250, 4 + self.id % 250)
    }
}

impl ScaleSet {
    /// A Uniform instance's interface is part of the set, and a Flexible member's is a resource of its own.
    pub fn nic_id(&self, instance: &Instance) -> String {
        let id = self.instance_id(instance);
        match self.orchestration {
            Orchestration::Uniform => format!("{}/virtualMachines/{id}/networkInterfaces/nic", self.id()),
            Orchestration::Flexible => self.address.sibling_id(NICS, &format!("{id}-nic")),
        }
    }

    pub fn render_nic(&self, instance: &Instance) -> Value {
        let id = self.nic_id(instance);
        let configuration = json!({
            "name": "ipconfig1",
            "id": format!("{id}/ipConfigurations/ipconfig1"),
            "properties": { "primary": true, "privateIPAddress": instance.address(), "privateIPAllocationMethod": "Dynamic" },
        });
        let properties =
            json!({ "provisioningState": "Succeeded", "primary": true, "ipConfigurations": [configuration] });
        json!({ "name": id.rsplit('/').next(), "id": id, "properties": properties })
    }
}

impl Azure {
    /// Renders the interface at the call's path, if it is a Flexible member's.
    pub fn flexible_nic(&self, call: &Call) -> Option<Value> {
        let mut sets = self.sets.values().filter(|set| set.orchestration == Orchestration::Flexible);
        sets.find_map(|set| {
            let instance = set.instances.iter().find(|it| set.nic_id(it).eq_ignore_ascii_case(&call.path))?;
            Some(set.render_nic(instance))
        })
    }
}
