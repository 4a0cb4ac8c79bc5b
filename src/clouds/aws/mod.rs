//! Amazon Web Services: Auto Scaling groups with their instance refreshes, and EKS managed node groups.
//!
//! | Module | Job |
//! |---|---|
//! | `client` | Implements `Cloud`, and dispatches to a kind of group |
//! | `asg`, `eks` | The two kinds of group. `eks` reads a node group's nodes through `asg` |
//! | `launch_template` | Launch template versions, which both kinds use |
//! | `preflight`, `boot_log` | Checking that a version's image can launch, and an instance's console output |
//! | `api`, `xml`, `profile` | Typed calls, their encoding, and AWS's hosts, rate limits and errors |
//! | `auth`, `shared_config` | Credentials and request signing, and the files in `~/.aws` |
//! | `ids`, `action` | Regions and ARNs, and the payload that a step stores in the journal |
//! | `list`, `probe` | Listing a region, and the permission checks of `doctor` |
//! | `pasted`, `investigate`, `finding_kinds` | Recognising pasted errors, looking them up, and the finding kinds |

mod action;
mod api;
mod asg;
mod auth;
mod boot_log;
mod client;
mod eks;
mod event_log;
mod finding_kinds;
mod ids;
mod investigate;
mod launch_template;
mod list;
mod pasted;
mod preflight;
mod probe;
mod profile;
mod shared_config;
mod xml;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::auth::S3Login;
use self::client::Client;
use self::ids::AwsId;
use self::shared_config::SelectedProfile;
use super::{Connection, Login, PastedError, Provider, ResourceRef};
use crate::config::SourceConfig;
use crate::fleet::{CloudName, FindingKind, Group};

pub struct AwsProvider;

#[async_trait]
impl Provider for AwsProvider {
    fn name(&self) -> CloudName {
        CloudName::Aws
    }

    fn connect(&self, config: &SourceConfig) -> Connection {
        let signer = Arc::new(auth::SigV4::new(config));
        let selected = Arc::new(SelectedProfile::load(config.profile.as_deref()));
        let api_profile = profile::AwsProfile::new(selected.clone());
        Connection::open(config, api_profile, signer.clone(), |reader| {
            Client::new(config, reader, signer, selected)
        })
    }

    async fn discover(&self) -> Login {
        auth::discover().await
    }

    fn resources_in(&self, error: &PastedError) -> Vec<ResourceRef> {
        pasted::resources_in(error)
    }

    fn finding_kinds(&self) -> &'static [&'static FindingKind] {
        finding_kinds::ALL
    }

    fn portal(&self, _: &SourceConfig, group: &Group) -> Option<String> {
        let encoded = |name: &str| {
            url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
        };
        let id = AwsId::parse(group.id.as_str()).ok()?;
        let (service, page) = match &id {
            AwsId::Asg(id) => ("ec2", format!("AutoScalingGroupDetails:id={}", encoded(&id.name))),
            AwsId::NodeGroup(id) => {
                ("eks", format!("/clusters/{}/nodegroups/{}", encoded(&id.cluster), encoded(&id.name)))
            }
        };
        let region = &id.arn().region;
        Some(format!("https://{}/{service}/home?region={region}#{page}", region.console_host()))
    }
}
