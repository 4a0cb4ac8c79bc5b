//! Parses and formats Resource Manager ids.

use std::fmt;

use crate::fleet::{Group, Resource, ResourceId};
use crate::http::{Error, ErrorKind, Result};
use crate::text::quoted;

/// The id of a resource that rolltop works with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArmId {
    pub subscription: String,
    pub resource_group: String,
    pub kind: ArmKind,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArmKind {
    ScaleSet,
    Vm,
    Nic,
    Cluster,
    Pool { cluster: String },
}

impl ArmKind {
    /// The provider and resource type. A pool uses its cluster's.
    pub fn path(&self) -> &'static str {
        match self {
            Self::ScaleSet => "Microsoft.Compute/virtualMachineScaleSets",
            Self::Vm => "Microsoft.Compute/virtualMachines",
            Self::Nic => "Microsoft.Network/networkInterfaces",
            Self::Cluster | Self::Pool { .. } => "Microsoft.ContainerService/managedClusters",
        }
    }
}

impl ArmId {
    /// Parses an id, or an API or portal URL that contains one. The id of an instance or an extension is
    /// rejected, so that it is never mistaken for its scale set.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let start = text.to_ascii_lowercase().find("/subscriptions/")?;
        let (before, path) = text.split_at_checked(start)?;
        if !before.is_empty() && !before.starts_with("https://") && !before.starts_with("http://") {
            return None;
        }
        let segments: Vec<_> = path.split('?').next()?.trim_matches('/').split('/').collect();
        let [_, subscription, groups, resource_group, _, provider, kind, name, rest @ ..] = &segments[..]
        else {
            return None;
        };
        let written = format!("{provider}/{kind}");
        let kinds = [ArmKind::ScaleSet, ArmKind::Vm, ArmKind::Nic, ArmKind::Cluster];
        let kind = kinds.into_iter().find(|kind| kind.path().eq_ignore_ascii_case(&written))?;
        // The portal adds the name of a page, such as `overview`.
        let page = usize::from(before.contains('#'));
        let (kind, name) = match (kind, rest) {
            (ArmKind::Cluster, [pools, pool]) if pools.eq_ignore_ascii_case("agentPools") => {
                (ArmKind::Pool { cluster: (*name).into() }, pool)
            }
            (kind, _) if rest.len() <= page => (kind, name),
            _ => return None,
        };
        groups.eq_ignore_ascii_case("resourceGroups").then(|| Self {
            subscription: (*subscription).into(),
            resource_group: (*resource_group).into(),
            kind,
            name: (*name).into(),
        })
    }

    /// Another resource of the same resource group.
    pub fn sibling(&self, kind: ArmKind, name: &str) -> Self {
        Self { kind, name: name.into(), ..self.clone() }
    }

    pub fn cluster(&self) -> Option<Self> {
        let ArmKind::Pool { cluster } = &self.kind else { return None };
        Some(self.sibling(ArmKind::Cluster, cluster))
    }

    /// The options with which `az` names this resource.
    pub fn az_options(&self) -> String {
        let cluster = self.cluster().map(|cluster| format!(" --cluster-name {}", quoted(&cluster.name)));
        format!(
            "--subscription {} -g {}{} -n {}",
            quoted(&self.subscription),
            quoted(&self.resource_group),
            cluster.unwrap_or_default(),
            quoted(&self.name)
        )
    }

    pub fn id(&self) -> ResourceId {
        ResourceId::new(&self.to_string())
    }

    pub fn resource(&self) -> Resource {
        Resource { id: self.id(), name: (&self.name).into(), account: (&self.subscription).into() }
    }
}

impl fmt::Display for ArmId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&collection(&self.subscription, Some(&self.resource_group), &self.kind))?;
        match &self.kind {
            ArmKind::Pool { cluster } => write!(f, "/{cluster}/agentPools/{}", self.name),
            _ => write!(f, "/{}", self.name),
        }
    }
}

/// The path that lists one kind of resource.
pub fn collection(subscription: &str, resource_group: Option<&str>, kind: &ArmKind) -> String {
    let group = resource_group.map(|name| format!("/resourceGroups/{name}")).unwrap_or_default();
    format!("/subscriptions/{subscription}{group}/providers/{}", kind.path())
}

/// The subscription that a request's path is about.
pub fn subscription_of(path: &str) -> Option<&str> {
    let mut segments = path.split('/').skip(1);
    segments.next().filter(|first| first.eq_ignore_ascii_case("subscriptions")).and(segments.next())
}

/// A pool's nodes are the instances of the scale set that it covers.
pub fn scale_set_of(group: &Group) -> Result<ArmId> {
    let set = group.covers.first().map_or(&group.id, |set| &set.id);
    ArmId::parse(set.as_str())
        .filter(|id| id.kind == ArmKind::ScaleSet)
        .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{} has no scale set", group.name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET: &str =
        "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/web";

    #[test]
    fn every_spelling_of_a_set_is_one_id() {
        let spellings = [
            SET.to_lowercase(),
            format!("{SET}/"),
            format!("https://management.azure.com{SET}?api-version=2024-11-01"),
            format!("https://portal.azure.com/#@example.com/resource{SET}/overview"),
        ];
        for spelling in spellings {
            assert_eq!(ArmId::parse(&spelling).unwrap().to_string(), SET, "{spelling}");
        }
    }

    #[test]
    fn az_is_given_a_pools_cluster_and_quoted_names() {
        let set = ArmId::parse(&SET.replace("/rg/", "/rg(1)/")).unwrap();
        assert_eq!(set.az_options(), "--subscription s -g 'rg(1)' -n web");
        let pool = set.sibling(ArmKind::Pool { cluster: "prod".into() }, "apps");
        assert_eq!(pool.az_options(), "--subscription s -g 'rg(1)' --cluster-name prod -n apps");
    }

    #[test]
    fn a_part_of_a_set_is_not_the_set() {
        assert_eq!(ArmId::parse(&format!("{SET}/virtualMachines/3")), None);
        assert_eq!(ArmId::parse(&format!("{SET}/extensions/health")), None);
    }
}
