//! How sources, groups and other resources are named.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use crate::text::Text;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CloudName {
    Azure,
    Gcp,
    Spot,
    Aws,
    Kubernetes,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GroupKind {
    ScaleSet,
    InstanceGroup,
    OceanCluster,
    OceanNodeGroup,
    AutoScalingGroup,
    NodePool,
    KarpenterNodePool,
}

impl GroupKind {
    /// What operators call the members of such a group.
    pub fn member_noun(self) -> &'static str {
        match self {
            Self::ScaleSet | Self::AutoScalingGroup => "instance",
            Self::InstanceGroup => "VM",
            Self::OceanCluster | Self::OceanNodeGroup | Self::NodePool | Self::KarpenterNodePool => "node",
        }
    }
}

/// The name of a source in the config.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceName(Text);

impl SourceName {
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The cloud's own id of a group, template or VM. Compared without regard to case, because Azure spells
/// one id differently from call to call.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Text", into = "Text")]
pub struct ResourceId {
    text: Text,
    /// A hash of the text in lower case. Ids are long, and each is looked up many times for every snapshot.
    digest: u64,
}

impl From<Text> for ResourceId {
    fn from(text: Text) -> Self {
        Self::new(&text)
    }
}

impl From<ResourceId> for Text {
    fn from(id: ResourceId) -> Self {
        id.text
    }
}

impl fmt::Debug for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

impl ResourceId {
    pub fn new(id: &str) -> Self {
        let (text, mut hasher) = (Text::new(id), DefaultHasher::new());
        hasher.write(text.to_ascii_lowercase().as_bytes());
        Self { text, digest: hasher.finish() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn folded(&self) -> impl Iterator<Item = u8> {
        self.text.bytes().map(|byte| byte.to_ascii_lowercase())
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
            && (self.text == other.text || self.text.eq_ignore_ascii_case(&other.text))
    }
}

impl Eq for ResourceId {}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.folded().cmp(other.folded())
    }
}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.text, f)
    }
}

/// A group, template, VM or cluster, with the name that the operator knows it by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    pub id: ResourceId,
    /// The bare name, as it is typed to confirm.
    pub name: Text,
    /// The subscription, project or account that contains it.
    pub account: Text,
}

impl Resource {
    /// Returns one short name for resources that are changed together.
    pub fn title(all: &[Self]) -> Text {
        Text::list(all.iter().map(|resource| &resource.name), 4)
    }

    /// Creates a resource of which only the id is known.
    pub fn unread(id: ResourceId) -> Self {
        Self { name: id.as_str().rsplit('/').next().unwrap_or_default().into(), id, account: "?".into() }
    }
}

/// A row's identity. Two sources may see one group, under different logins and guards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey {
    pub source: SourceName,
    pub id: ResourceId,
}

/// Whether a source may write, and what confirmation its writes need. The strictest level sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, EnumIter, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GuardLevel {
    ReadOnly,
    Production,
    Relaxed,
}
