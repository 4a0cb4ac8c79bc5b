//! Spot's API has no boot logs, so this gives the command that reads one from the node's own cloud.

use super::locate;
use crate::clouds::shared::optional::optional;
use crate::clouds::spot::client::Client;
use crate::clouds::spot::flavour::Flavour;
use crate::clouds::spot::ocean::{api, wire};
use crate::fleet::{Group, Member};
use crate::http::{Error, ErrorKind, Result};
use crate::text::quoted;

/// An AKS node's name is that of its scale set, followed by its instance id as this many digits in base 36.
const INSTANCE_ID_DIGITS: usize = 6;

/// Always fails, with the command to run in the error's fix.
pub async fn boot_log(client: &Client, group: &Group, member: &Member) -> Result<String> {
    let cluster = locate(client, &group.id).await?;
    let advice = match cluster.flavour {
        Flavour::Aws | Flavour::Ecs => ec2_advice(&member.id, &group.location),
        Flavour::Gke => compute_engine_advice(&member.id, member.zone.as_deref().unwrap_or("ZONE")),
        Flavour::Aks => {
            let details = optional(api::cluster(&client.reader, &cluster)).await;
            let resource_group = details.as_ref().and_then(wire::Cluster::node_resource_group);
            scale_set_advice(&member.id, resource_group.map_or("NODE_RESOURCE_GROUP", |name| name.as_str()))
        }
    };
    let fix = format!("{advice}. For Ocean's own log, run `rolltop show {}`", quoted(group.id.as_str()));
    Err(Error::new(ErrorKind::Rejected, "Spot's API has no boot logs").with_fix(fix))
}

fn ec2_advice(instance: &str, region: &str) -> String {
    format!(
        "in the cluster's AWS account, run `aws ec2 get-console-output --instance-id {} --region {} --output text`",
        quoted(instance),
        quoted(region)
    )
}

fn compute_engine_advice(instance: &str, zone: &str) -> String {
    format!(
        "in the cluster's project, run `gcloud compute instances get-serial-port-output {} --zone {}`",
        quoted(instance),
        quoted(zone)
    )
}

/// `az rest` fills in the current subscription.
fn scale_set_advice(node: &str, resource_group: &str) -> String {
    let Some((scale_set, instance)) = scale_set_instance(node) else {
        return format!(
            "in the cluster's subscription, run `az vm boot-diagnostics get-boot-log --name {} --resource-group {}`",
            quoted(node),
            quoted(resource_group)
        );
    };
    let url = format!(
        "/subscriptions/{{subscriptionId}}/resourceGroups/{resource_group}/providers/Microsoft.Compute/\
         virtualMachineScaleSets/{scale_set}/virtualMachines/{instance}/retrieveBootDiagnosticsData\
         ?api-version=2022-11-01"
    );
    format!(
        "in the cluster's subscription, run `az rest --method post --url {} --query serialConsoleLogBlobUri` \
         and download the URL that it prints",
        quoted(&url)
    )
}

fn scale_set_instance(node: &str) -> Option<(&str, u32)> {
    let (scale_set, digits) = node.split_at_checked(node.len().checked_sub(INSTANCE_ID_DIGITS)?)?;
    Some((scale_set, u32::from_str_radix(digits, 36).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_aks_node_name_gives_its_scale_set_and_instance_id() {
        for (node, expected) in [
            ("aks-web-12345678-vmss000000", Some(("aks-web-12345678-vmss", 0))),
            ("aks-web-12345678-vmss00001a", Some(("aks-web-12345678-vmss", 46))),
            ("akswin00000z", Some(("akswin", 35))),
            ("aks-web-12345678-1", None),
            ("vm", None),
        ] {
            assert_eq!(scale_set_instance(node), expected, "{node}");
        }
    }

    #[test]
    fn a_name_stays_one_word_of_the_command() {
        assert!(ec2_advice("i-1; ls", "us-east-1").contains("--instance-id 'i-1; ls' --region us-east-1"));
    }
}
