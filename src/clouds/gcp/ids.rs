//! The identity of groups and templates. One resource has many spellings, so links are never compared as text.

use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::fleet::{Resource, ResourceId};

/// The most that a reply's links have. Two are taken apart for every VM in every poll.
const SEGMENTS_OF_A_LINK: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Global,
    Zone(String),
    Region(String),
}

impl Scope {
    /// `global`, `zones/z` or `regions/r`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('/') {
            None if text == "global" => Some(Self::Global),
            Some(("zones", zone)) if is_name(zone) => Some(Self::Zone(zone.to_owned())),
            Some(("regions", region)) if is_name(region) => Some(Self::Region(region.to_owned())),
            _ => None,
        }
    }

    pub fn location(&self) -> &str {
        match self {
            Self::Global => "global",
            Self::Zone(location) | Self::Region(location) => location,
        }
    }

    /// The region that holds it.
    pub fn region(&self) -> Self {
        match self {
            Self::Zone(zone) => {
                Self::Region(zone.rsplit_once('-').map_or(&**zone, |(region, _)| region).to_owned())
            }
            other => other.clone(),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global => f.write_str("global"),
            Self::Zone(zone) => write!(f, "zones/{zone}"),
            Self::Region(region) => write!(f, "regions/{region}"),
        }
    }
}

pub trait Collection: Clone {
    const SEGMENT: &'static str;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Groups {}

impl Collection for Groups {
    const SEGMENT: &'static str = "instanceGroupManagers";
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Templates {}

impl Collection for Templates {
    const SEGMENT: &'static str = "instanceTemplates";
}

pub type GroupId = Address<Groups>;
pub type TemplateId = Address<Templates>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String", bound = "C: Collection")]
pub struct Address<C> {
    pub project: String,
    pub scope: Scope,
    pub name: String,
    collection: PhantomData<C>,
}

impl<C: Collection> Address<C> {
    pub fn new(project: &str, scope: Scope, name: &str) -> Self {
        Self { project: project.to_owned(), scope, name: name.to_owned(), collection: PhantomData }
    }

    /// From a path or a URL, whatever its host, API version and query.
    pub fn parse(link: &str) -> Option<Self> {
        Self::parse_in(link, "").filter(|address| !address.project.is_empty())
    }

    /// The same, where the project may be left out.
    pub fn parse_in(link: &str, project: &str) -> Option<Self> {
        let segments = segments(link);
        let (head, scope, name) = match segments.as_slice() {
            [.., collection, _] if *collection != C::SEGMENT => return None,
            [head @ .., "global", _, name] => (head, Scope::Global, *name),
            [head @ .., kind, location, _, name] => {
                (head, Scope::parse(&format!("{kind}/{location}"))?, *name)
            }
            _ => return None,
        };
        let project = match head {
            [] => project,
            [.., "projects", project] => project,
            _ => return None,
        };
        is_name(name).then(|| Self::new(project, scope, name))
    }

    /// From a link in a reply about `project`, which may be named there by its number.
    pub fn from_reply(link: &str, project: &str) -> Option<Self> {
        let address = Self::parse_in(link, project)?;
        Some(if is_number(&address.project) {
            Self { project: project.to_owned(), ..address }
        } else {
            address
        })
    }

    /// The path of the collection that holds it.
    pub fn collection(&self) -> String {
        format!("projects/{}/{}/{}", self.project, self.scope, C::SEGMENT)
    }

    /// As the API's own replies spell it.
    pub fn link(&self) -> String {
        format!("https://www.googleapis.com/compute/v1/{self}")
    }

    pub fn id(&self) -> ResourceId {
        ResourceId::new(&self.to_string())
    }

    pub fn resource(&self) -> Resource {
        Resource { id: self.id(), name: (&self.name).into(), account: (&self.project).into() }
    }
}

impl<C: Collection> fmt::Display for Address<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects/{}/{}/{}/{}", self.project, self.scope, C::SEGMENT, self.name)
    }
}

impl<C: Collection> From<Address<C>> for String {
    fn from(address: Address<C>) -> Self {
        address.to_string()
    }
}

impl<C: Collection> TryFrom<String> for Address<C> {
    type Error = String;

    fn try_from(link: String) -> Result<Self, String> {
        Self::parse(&link).ok_or_else(|| format!("{link:?} is not a path to one of the {}", C::SEGMENT))
    }
}

/// The segments of a path or URL, without its query.
pub fn segments(link: &str) -> Vec<&str> {
    let path = link.trim();
    let path = path.split_once('?').map_or(path, |(path, _)| path);
    let path = path.split_once('#').map_or(path, |(path, _)| path);
    let mut segments = Vec::with_capacity(SEGMENTS_OF_A_LINK);
    segments.extend(path.split('/').filter(|segment| !segment.is_empty()));
    segments
}

pub fn last_segment(link: &str) -> &str {
    link.rsplit('/').next().unwrap_or(link)
}

/// A resource's name, or the numeric id that may stand for it.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether two spellings could be one project. An id cannot be told from a number without asking.
pub fn may_be_project(one: &str, other: &str) -> bool {
    one == other || is_number(one) != is_number(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_template_is_the_same_template() {
        for link in [
            "https://www.googleapis.com/compute/v1/projects/p/global/instanceTemplates/t",
            "https://compute.googleapis.com/compute/beta/projects/p/global/instanceTemplates/t?uniqueId=12",
            "projects/123456/global/instanceTemplates/t",
            "global/instanceTemplates/t",
        ] {
            assert_eq!(
                TemplateId::from_reply(link, "p"),
                Some(TemplateId::new("p", Scope::Global, "t")),
                "{link}"
            );
        }
    }

    #[test]
    fn scope_project_and_collection_tell_namesakes_apart() {
        let global = TemplateId::parse("projects/p/global/instanceTemplates/t");
        assert_ne!(TemplateId::parse("projects/p/regions/us-east1/instanceTemplates/t"), global);
        assert_ne!(TemplateId::parse("projects/example.com:p/global/instanceTemplates/t"), global);
        assert_eq!(TemplateId::parse("projects/p/global/images/t"), None);
        assert_eq!(TemplateId::parse("global/instanceTemplates/t"), None);
    }
}
