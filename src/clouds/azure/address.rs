//! Reads an instance's private IP address from its primary network interface.

use std::net::IpAddr;

use serde::Deserialize;

use super::client::Client;
use super::ids::{ArmId, ArmKind, scale_set_of};
use super::scale_set::api::get_model;
use super::vm::wire::{Configuration, Vm};
use crate::fleet::{Group, Member};
use crate::http::Result;

/// The interfaces of a Uniform set's instances have an API version of their own.
const SCALE_SET_NIC_API_VERSION: &str = "2018-10-01";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Nic {
    primary: Option<bool>,
    ip_configurations: Vec<Configuration<IpConfiguration>>,
}

#[derive(Deserialize)]
struct IpConfiguration {
    primary: Option<bool>,
    #[serde(rename = "privateIPAddress")]
    address: Option<IpAddr>,
}

pub async fn read(client: &Client, group: &Group, member: &Member) -> Result<Option<IpAddr>> {
    let set = scale_set_of(group)?;
    let nics: Vec<Configuration<Nic>> = if get_model(client, &set).await?.is_flexible() {
        let vm: Vm = client.get_resource(&set.sibling(ArmKind::Vm, &member.id), "").await?;
        let attached = vm.properties.network_profile.network_interfaces;
        let ids: Vec<_> = attached.iter().filter_map(|nic| ArmId::parse(nic.id.as_ref()?)).collect();
        futures::future::try_join_all(ids.iter().map(|id| client.get_resource(id, ""))).await?
    } else {
        let path = format!("{set}/virtualMachines/{}/networkInterfaces", member.id);
        client.all_pages(client.get(&path, SCALE_SET_NIC_API_VERSION)?).await?
    };
    let nic = nics.iter().map(|nic| &nic.properties).min_by_key(|nic| nic.primary != Some(true));
    let configurations = nic.into_iter().flat_map(|nic| &nic.ip_configurations).map(|it| &it.properties);
    Ok(configurations.min_by_key(|it| it.primary != Some(true)).and_then(|it| it.address))
}
