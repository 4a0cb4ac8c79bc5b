//! Finds the names of Azure resources in a pasted error.

use crate::causes::Pattern;
use crate::clouds::{PastedError, ResourceKind, ResourceRef};

/// Matches a quoted name after one of the keywords, or the name after a segment of an id. A name may have letters
/// and combining accents of any script, and a URL has those percent-encoded.
macro_rules! name {
    ($keywords:literal, $segment:literal) => {
        Pattern::new(concat!(
            "(?i-u)(?:",
            $keywords,
            r#")(?:Name)?:?["']((?u-i:[\w*][\w.()*-]*))["']|/"#,
            $segment,
            r"/((?:(?u-i:[\w.*-])|%[89a-f][0-9a-f])+)"
        ))
    };
}

/// These patterns run on text with its white space removed.
static NAMES: [(ResourceKind, Pattern); 8] = [
    (ResourceKind::ScaleSet, name!("ScaleSet|VMSS", "virtualMachineScaleSets")),
    (ResourceKind::Vm, name!("onVM", r"Microsoft\.Compute/virtualMachines")),
    (ResourceKind::Nic, name!("NIC|NetworkInterface", "networkInterfaces")),
    (ResourceKind::NodePool, name!("AgentPool|NodePool", "agentPools")),
    (ResourceKind::NodePool, Pattern::new(r"agentpooloperation\(([a-z0-9]+)-")),
    (ResourceKind::Cluster, name!("ManagedCluster|KubernetesCluster|KubernetesService", "managedClusters")),
    (ResourceKind::ResourceGroup, name!("ResourceGroup", "resourceGroups")),
    (ResourceKind::Subscription, name!("Subscription", "subscriptions")),
];

/// Words that tools print directly after an unquoted id.
const WORDS_AFTER_ID: &[&str] = &[
    "--",
    "failed",
    "with",
    "was",
    "has",
    "returned",
    "error",
    "code",
    "status",
    "response",
    "message",
    "operation",
    "badrequest",
    "conflict",
    "vmssupdates",
];

pub fn resources_in(error: &PastedError) -> Vec<ResourceRef> {
    let mut resources: Vec<ResourceRef> = Vec::new();
    for (kind, pattern) in &NAMES {
        for groups in pattern.captures(error.without_spaces()) {
            let name = match (groups.get(1), groups.get(2)) {
                (Some(quoted), _) => quoted.as_str(),
                (None, Some(in_id)) => error.unquoted_name(in_id.range(), WORDS_AFTER_ID),
                (None, None) => continue,
            };
            let name = percent_decoded(name.trim_end_matches('.'));
            let is_known =
                resources.iter().any(|known| known.kind == *kind && known.name.eq_ignore_ascii_case(&name));
            if !name.is_empty() && !is_known {
                resources.push(ResourceRef { kind: *kind, name: name.into() });
            }
        }
    }
    resources
}

/// A name has no `&`, `=` or `+`, so it reads as the one key of a query.
fn percent_decoded(name: &str) -> String {
    url::form_urlencoded::parse(name.as_bytes()).map(|(key, _)| key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_letters_of_any_script() {
        let names = |text: String| -> Vec<_> {
            resources_in(&PastedError::new(&text)).iter().map(|it| it.name.to_string()).collect()
        };
        let in_id = |group| format!("/resourceGroups/{group}/providers/x/virtualMachineScaleSets/web failed");
        for group in ["rg-café-1", "rg-cafe\u{301}-1", "Évry", "支付"] {
            assert_eq!(names(format!(r#"Scale Set "web" (Resource Group "{group}")"#)), ["web", group]);
            assert_eq!(names(in_id(group)), ["web", group]);
        }
        assert_eq!(names(in_id("rg-caf%C3%A9-1")), ["web", "rg-café-1"]);
    }

    #[test]
    fn each_tool_names_the_set_its_own_way() {
        let refusal = "VMSS updates are not allowed while there is a Rolling Upgrade in progress";
        let wrappers = [
            r#"Linux Virtual Machine Scale Set "web" (Resource Group "rg"):"#,
            r#"Extension "log" (Virtual Machine Scale Set "web" / Resource Group "rg"):"#,
            "Virtual Machine Scale Set (Resource Group Name: \"rg\"\nVirtual Machine Scale Set Name: \"web\"):",
            "DELETE /resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/web?api-version=1",
            "DELETE /resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/web\n-----\nRESPONSE 409:",
            "/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/w\neb failed with Code=",
        ];
        for wrapper in wrappers {
            let found = resources_in(&PastedError::new(&format!("{wrapper} {refusal}")));
            let names: Vec<_> = found.iter().map(|it| format!("{} {}", it.kind, it.name)).collect();
            assert_eq!(names, ["scale set web", "resource group rg"], "{wrapper}");
        }
    }
}
