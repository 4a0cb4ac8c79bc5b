//! The id of a NodePool, which is `karpenter/CONTEXT/NAME`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fleet::{Resource, ResourceId};

/// This is stored in the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolId {
    pub context: String,
    pub name: String,
}

impl PoolId {
    /// A context's name is free text, and an EKS one has a slash in it. A pool's name has none.
    pub fn parse(text: &str) -> Option<Self> {
        let (context, name) = text.strip_prefix("karpenter/")?.rsplit_once('/')?;
        is_object_name(name).then(|| Self { context: context.to_owned(), name: name.to_owned() })
    }

    pub fn resource_id(&self) -> ResourceId {
        ResourceId::new(&self.to_string())
    }

    pub fn resource(&self) -> Resource {
        Resource { id: self.resource_id(), name: (&self.name).into(), account: (&self.context).into() }
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "karpenter/{}/{}", self.context, self.name)
    }
}

/// Whether Kubernetes allows this name, which makes it safe in a path and in a selector.
pub fn is_object_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_may_contain_slashes() {
        let text = "karpenter/arn:aws:eks:us-east-1:123456789012:cluster/prod/general";
        let id = PoolId::parse(text).unwrap();
        assert_eq!((id.name.as_str(), id.to_string().as_str()), ("general", text));
        for bad in
            ["general", "karpenter/general", "karpenter/prod/", "karpenter/prod/..", "karpenter/prod/gen*"]
        {
            assert_eq!(PoolId::parse(bad), None, "{bad}");
        }
    }
}
