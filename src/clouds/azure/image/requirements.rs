//! Reads what an image requires of a VM: the size of its OS disk, and its CPU architecture.

use serde::Deserialize;

use super::{GALLERY_API_VERSION, Image, Kind, latest_version};
use crate::clouds::azure::api::COMPUTE_API_VERSION;
use crate::clouds::azure::client::Client;
use crate::http::lenient::or_default;
use crate::http::{Result, lookup};

/// An image, an image definition or an image version. Each has only some of these fields.
#[derive(Deserialize)]
struct ImageResource {
    #[serde(default, deserialize_with = "or_default")]
    properties: Properties,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    architecture: Option<String>,
    storage_profile: Option<StorageProfile>,
}

#[derive(Deserialize)]
struct StorageProfile {
    #[serde(rename = "osDiskImage", alias = "osDisk")]
    os_disk: Option<Disk>,
}

#[derive(Deserialize)]
struct Disk {
    #[serde(rename = "sizeInGB", alias = "diskSizeGB")]
    size_gb: Option<u32>,
}

/// The size of the image's OS disk in GB. Azure does not report it for a marketplace image.
pub async fn disk_size_gb(
    client: &Client,
    image: &Image,
    subscription: &str,
    location: &str,
) -> Result<Option<u32>> {
    let properties = match image.kind {
        Kind::Marketplace => None,
        Kind::Managed => Some(get(client, image, &image.path(subscription, location)).await?),
        Kind::Gallery | Kind::Shared | Kind::Community => {
            get_version(client, image, subscription, location).await?
        }
    };
    Ok(properties.and_then(|properties| properties.storage_profile?.os_disk?.size_gb))
}

/// `x64` or `Arm64`. Azure does not report it for a managed image.
pub async fn architecture(
    client: &Client,
    image: &Image,
    subscription: &str,
    location: &str,
) -> Result<Option<String>> {
    let properties = match image.kind {
        Kind::Managed => None,
        Kind::Marketplace => get_version(client, image, subscription, location).await?,
        Kind::Gallery | Kind::Shared | Kind::Community => {
            Some(get(client, image, &image.path(subscription, location)).await?)
        }
    };
    Ok(properties.and_then(|properties| properties.architecture))
}

async fn get_version(
    client: &Client,
    image: &Image,
    subscription: &str,
    location: &str,
) -> Result<Option<Properties>> {
    let version = match &image.version {
        Some(version) => Some(version.clone()),
        None => {
            latest_version(client, image, subscription, location).await?.and_then(|latest| latest.version)
        }
    };
    let Some(version) = version else { return Ok(None) };
    get(client, image, &format!("{}/versions/{version}", image.path(subscription, location))).await.map(Some)
}

async fn get(client: &Client, image: &Image, path: &str) -> Result<Properties> {
    let api_version = match image.kind {
        Kind::Marketplace | Kind::Managed => COMPUTE_API_VERSION,
        Kind::Gallery | Kind::Shared | Kind::Community => GALLERY_API_VERSION,
    };
    let resource: ImageResource = lookup(client.reader.json(&client.get(path, api_version)?)).await?;
    Ok(resource.properties)
}
