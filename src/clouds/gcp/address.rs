//! Reads the internal IP address of a VM or a node.

use std::net::IpAddr;

use serde::Deserialize;

use super::api::compute_get;
use super::client::Client;
use crate::fleet::Member;
use crate::http::Result;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Instance {
    network_interfaces: Vec<Interface>,
}

#[derive(Deserialize)]
struct Interface {
    #[serde(rename = "networkIP")]
    address: Option<IpAddr>,
}

/// A member's id is its VM's path below the project.
pub async fn read(client: &Client, project: &str, member: &Member) -> Result<Option<IpAddr>> {
    // The rest of the VM includes its metadata, which can hold secrets.
    let request =
        compute_get(&format!("projects/{project}/{}", member.id))?.query("fields", "networkInterfaces");
    let vm: Instance = client.reader.json(&request).await?;
    Ok(vm.network_interfaces.first().and_then(|interface| interface.address))
}
