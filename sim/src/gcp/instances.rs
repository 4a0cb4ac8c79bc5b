//! A VM of a group, as far as its network interface.

use serde_json::json;

use super::Call;
use super::errors::ApiError;
use super::group::Stage;
use super::project::Project;
use crate::exchange::Reply;

pub fn get(project: &mut Project, key: &str, call: &Call) -> Result<Reply, ApiError> {
    let serial =
        project.groups.values_mut().filter(|group| key.contains(group.base_name())).find_map(|group| {
            group.advance(call.now);
            let (_, vm) = group.vms().find(|(slot, vm)| group.vm_key(*slot, vm) == key)?;
            (vm.stage != Stage::CreationFailed).then_some(vm.serial)
        });
    let serial = serial.ok_or_else(|| project.missing(key))?;
    let address = format!("10.128.{}.{}", serial / 250 % 256, 2 + serial % 250);
    let interface = json!({ "kind": "compute#networkInterface", "name": "nic0", "networkIP": address });
    let vm = json!({ "kind": "compute#instance", "selfLink": project.link(key), "networkInterfaces": [interface] });
    Ok(Reply::json(200, &vm))
}
