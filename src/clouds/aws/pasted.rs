//! Finds the names of AWS resources in a pasted error.

use crate::causes::Pattern;
use crate::clouds::{PastedError, ResourceKind, ResourceRef};

/// These patterns run on text with its white space removed, so only punctuation can end a name.
static NAMES: [(ResourceKind, Pattern); 4] = [
    (
        ResourceKind::AutoScalingGroup,
        Pattern::new(concat!(
            r"(?i-u:AutoScalingGroup)\(([^()]+)\)",
            r"|foundforAutoScalinggroup([\w*-]+?)(?:statuscode|[^\w*-]|$)",
            r#"|AutoScalingGroupName"?:"([^"]+)""#,
        )),
    ),
    (ResourceKind::Instance, Pattern::new(r"(i-[0-9a-f*]{8,17})isprotected")),
    (ResourceKind::Cluster, Pattern::new(r#"EKSNodeGroup\(([^():]+):[^()]+\)|ClusterName:"([^"]+)""#)),
    (
        ResourceKind::NodeGroup,
        Pattern::new(concat!(
            r#"EKSNodeGroup\([^():]+:([^()]+)\)|NodegroupName:"([^"]+)""#,
            r"|(?:nodesin|joining)nodegroup([A-Za-z0-9_*-]+?)(?:ResourceID|[^A-Za-z0-9_*-]|$)",
        )),
    ),
];

pub fn resources_in(error: &PastedError) -> Vec<ResourceRef> {
    error.find_resources(&NAMES)
}
