//! Reads AMIs and instance types from EC2.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clouds::aws::api::{call, operation};
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::Region;
use crate::clouds::aws::xml::parsed;
use crate::http::{Result, lookup};

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeImages<'a> {
    #[serde(rename = "ImageId.1")]
    image: &'a str,
    include_deprecated: bool,
    include_disabled: bool,
}
operation!(Ec2, DescribeImages<'_> => DescribeReply);

/// EC2 numbers the items of a list without the word `member`, so the fields are named one by one.
#[derive(Serialize)]
struct DescribeInstanceTypes<'a>(BTreeMap<String, &'a String>);
operation!(Ec2, DescribeInstanceTypes<'_> => DescribeReply);

/// The reply of either call, which fills one of the lists.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DescribeReply {
    images_set: Vec<Image>,
    instance_type_set: Vec<InstanceType>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    pub image_state: String,
    pub architecture: Option<String>,
    pub block_device_mapping: Vec<BlockDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BlockDevice {
    pub device_name: String,
    pub ebs: Volume,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    /// The size in GiB.
    #[serde(deserialize_with = "parsed")]
    pub volume_size: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstanceType {
    #[serde(rename = "instanceType")]
    pub name: String,
    pub processor_info: Processor,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Processor {
    pub supported_architectures: Vec<String>,
}

/// Returns `None` if the account has no such image to launch. EC2 says so with an empty list at first, and later
/// with an error.
pub async fn image(client: &Client, region: &Region, image: &str) -> Result<Option<Image>> {
    let input = DescribeImages { image, include_deprecated: true, include_disabled: true };
    match lookup(call(client, region, &input)).await {
        Err(error)
            if error.has_code("InvalidAMIID.NotFound") || error.has_code("InvalidAMIID.Unavailable") =>
        {
            Ok(None)
        }
        reply => Ok(reply?.images_set.into_iter().next()),
    }
}

pub async fn instance_types(client: &Client, region: &Region, names: &[String]) -> Result<Vec<InstanceType>> {
    // The API would treat an empty list as a request for all types.
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let fields = names.iter().zip(1..).map(|(name, number)| (format!("InstanceType.{number}"), name));
    Ok(lookup(call(client, region, &DescribeInstanceTypes(fields.collect()))).await?.instance_type_set)
}
