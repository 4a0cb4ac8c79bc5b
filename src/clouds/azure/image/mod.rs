//! Parses and formats the five kinds of image reference, and lists an image's versions.

pub mod requirements;

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::api::{COMPUTE_API_VERSION, with_optional_timeout};
use super::client::Client;
use super::wire::ImageReference;
use crate::fleet::{Target, TargetChoice};
use crate::http::lenient::or_default;
use crate::http::{Error, Result, lookup};
use crate::text::Text;

const GALLERY_API_VERSION: &str = "2024-03-03";
const LATEST: &str = "latest";

/// A reference to an image. It is journalled, so its fields keep their spelling.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    kind: Kind,
    /// `publisher:offer:sku`, or an id without its version.
    family: String,
    /// `None` means `latest`. A managed image has no versions.
    version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Marketplace,
    Gallery,
    Shared,
    Community,
    Managed,
}

impl PartialEq for Image {
    fn eq(&self, other: &Self) -> bool {
        self.is_same_family(other) && self.version == other.version
    }
}

impl Image {
    fn new(kind: Kind, family: String, version: &str) -> Self {
        let pins = kind != Kind::Managed && !version.eq_ignore_ascii_case(LATEST);
        Self { kind, family, version: pins.then(|| version.to_owned()) }
    }

    pub fn from_wire(reference: &ImageReference) -> Option<Self> {
        let ids = [&reference.id, &reference.shared_gallery_image_id, &reference.community_gallery_image_id];
        if let Some(id) = ids.into_iter().flatten().find(|id| !id.is_empty()) {
            return Self::from_id(id);
        }
        let ImageReference { publisher, offer, sku, version, .. } = reference;
        let family = format!("{}:{}:{}", publisher.as_ref()?, offer.as_ref()?, sku.as_ref()?);
        Some(Self::new(Kind::Marketplace, family, version.as_deref().unwrap_or(LATEST)))
    }

    fn from_id(id: &str) -> Option<Self> {
        let segments: Vec<_> = id.trim_end_matches('/').split('/').collect();
        let (family, version) = match &segments[..] {
            [family @ .., versions, version] if versions.eq_ignore_ascii_case("versions") => {
                (family, *version)
            }
            family => (family, LATEST),
        };
        let is = |segment: &str, word: &str| segment.eq_ignore_ascii_case(word);
        let kind = match family {
            ["", root, _, images, _] if is(root, "sharedGalleries") && is(images, "images") => Kind::Shared,
            ["", root, _, images, _] if is(root, "communityGalleries") && is(images, "images") => {
                Kind::Community
            }
            ["", .., galleries, _, images, _] if is(galleries, "galleries") && is(images, "images") => {
                Kind::Gallery
            }
            ["", .., provider, images, _]
                if is(provider, "Microsoft.Compute") && is(images, "images") && version == LATEST =>
            {
                Kind::Managed
            }
            _ => return None,
        };
        Some(Self::new(kind, family.join("/"), version))
    }

    /// Parses an id, a URN, or a bare version of `current`.
    pub fn parse(text: &str, current: Option<&Self>) -> Result<Self, Text> {
        let text = text.trim();
        let is_version = |text: &str| {
            text.eq_ignore_ascii_case(LATEST)
                || text.contains('.')
                    && text
                        .split('.')
                        .all(|part| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit()))
        };
        let parsed = match text.split(':').collect::<Vec<_>>()[..] {
            _ if text.contains(|c: char| c.is_whitespace() || c.is_control()) => None,
            _ if text.starts_with('/') => Self::from_id(text),
            [publisher, offer, sku, version]
                if is_version(version) && ![publisher, offer, sku].contains(&"") =>
            {
                Some(Self::new(Kind::Marketplace, format!("{publisher}:{offer}:{sku}"), version))
            }
            _ if is_version(text) => {
                let versioned = current.filter(|image| image.kind != Kind::Managed);
                let whole = || {
                    format!(
                        "the scale set's image has no versions, so {text} cannot be resolved; give a full image id"
                    )
                };
                Some(versioned.ok_or_else(whole)?.at(text))
            }
            _ => None,
        };
        parsed.ok_or_else(|| {
            format!("{text:?} is not an Azure image: give an image id, publisher:offer:sku:version, or a version such as 1.2.3").into()
        })
    }

    pub fn at(&self, version: &str) -> Self {
        Self::new(self.kind, self.family.clone(), version)
    }

    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    pub fn follows_latest(&self) -> bool {
        self.kind != Kind::Managed && self.version.is_none()
    }

    pub fn is_marketplace(&self) -> bool {
        self.kind == Kind::Marketplace
    }

    pub fn is_same_family(&self, other: &Self) -> bool {
        self.family.eq_ignore_ascii_case(&other.family)
    }

    /// A key that sorts versions numerically, part by part.
    pub fn sort_key(&self) -> Vec<u64> {
        self.version
            .iter()
            .flat_map(|version| version.split('.'))
            .map(|part| part.parse().unwrap_or(0))
            .collect()
    }

    pub fn reference(&self) -> String {
        match (self.kind, &self.version) {
            (Kind::Marketplace, version) => {
                format!("{}:{}", self.family, version.as_deref().unwrap_or(LATEST))
            }
            (_, Some(version)) => format!("{}/versions/{version}", self.family),
            (_, None) => self.family.clone(),
        }
    }

    pub fn label(&self) -> String {
        let name = self.family.rsplit(['/', ':']).next().unwrap_or_default();
        match &self.version {
            Some(version) => version.clone(),
            None if self.kind == Kind::Managed => name.to_owned(),
            None => format!("{name}:{LATEST}"),
        }
    }

    pub fn target(&self) -> Target {
        Target::new(self.reference(), self.label())
    }

    /// The API path of the image without its version, as a set in this subscription and region sees it.
    fn path(&self, subscription: &str, location: &str) -> String {
        let region =
            format!("/subscriptions/{subscription}/providers/Microsoft.Compute/locations/{location}");
        match (self.kind, &self.family.split(':').collect::<Vec<_>>()[..]) {
            (Kind::Marketplace, [publisher, offer, sku]) => {
                format!("{region}/publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}")
            }
            (Kind::Shared | Kind::Community, _) => format!("{region}{}", self.family),
            _ => self.family.clone(),
        }
    }

    /// A marketplace image is sent with all four fields, and any other image with only its id.
    pub fn to_wire(&self) -> ImageReference {
        let (id, none) = (Some(self.reference()), ImageReference::default());
        let mut parts = self.family.split(':').map(str::to_owned);
        match self.kind {
            Kind::Gallery | Kind::Managed => ImageReference { id, ..none },
            Kind::Shared => ImageReference { shared_gallery_image_id: id, ..none },
            Kind::Community => ImageReference { community_gallery_image_id: id, ..none },
            Kind::Marketplace => ImageReference {
                publisher: parts.next(),
                offer: parts.next(),
                sku: parts.next(),
                version: Some(self.version().unwrap_or(LATEST).into()),
                ..none
            },
        }
    }
}

#[derive(Deserialize)]
struct Version {
    name: String,
    #[serde(default, deserialize_with = "or_default")]
    properties: VersionProperties,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionProperties {
    published_date: Option<Timestamp>,
    exclude_from_latest: Option<bool>,
    publishing_profile: Option<Box<VersionProperties>>,
}

/// The versions of `image` that a set in this subscription and region could use, newest first.
pub async fn image_choices(
    client: &Client,
    image: &Image,
    subscription: &str,
    location: &str,
) -> Result<Vec<TargetChoice>> {
    let choice = |Version { name, properties }| TargetChoice {
        target: image.at(&name).target(),
        created_at: properties
            .published_date
            .or(properties.publishing_profile.and_then(|p| p.published_date)),
    };
    Ok(list_versions(client, image, subscription, location).await?.into_iter().map(choice).collect())
}

/// The version that `latest` currently resolves to.
pub async fn latest_version(
    client: &Client,
    image: &Image,
    subscription: &str,
    location: &str,
) -> Result<Option<Image>> {
    let is_eligible = |Version { properties, .. }: &Version| {
        properties.publishing_profile.as_deref().unwrap_or(properties).exclude_from_latest != Some(true)
    };
    let versions = list_versions(client, image, subscription, location).await?;
    Ok(versions.into_iter().find(is_eligible).map(|version| image.at(&version.name)))
}

async fn list_versions(
    client: &Client,
    image: &Image,
    subscription: &str,
    location: &str,
) -> Result<Vec<Version>> {
    let path = format!("{}/versions", image.path(subscription, location));
    let listed = async {
        match image.kind {
            Kind::Marketplace => client.reader.json(&client.get(&path, COMPUTE_API_VERSION)?).await,
            Kind::Gallery | Kind::Shared | Kind::Community => {
                client.all_pages(client.get(&path, GALLERY_API_VERSION)?).await
            }
            Kind::Managed => Ok::<Vec<Version>, Error>(Vec::new()),
        }
    };
    let mut versions = with_optional_timeout(lookup(listed)).await?;
    versions.sort_by_cached_key(|version| Reverse(image.at(&version.name).sort_key()));
    Ok(versions)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GALLERY: &str =
        "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/galleries/g/images/web";
    const MANAGED: &str = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/images/web-7";

    #[test]
    fn each_kind_is_sent_in_its_own_field_and_read_back_alike() {
        let cases = [
            ("Canonical:ubuntu:server:latest", "publisher"),
            (&format!("{GALLERY}/versions/1.2.3"), "id"),
            (GALLERY, "id"),
            (MANAGED, "id"),
            ("/SharedGalleries/g/Images/web/versions/1.0.0", "sharedGalleryImageId"),
            ("/communityGalleries/g/images/web", "communityGalleryImageId"),
        ];
        for (text, field) in cases {
            let wire = Image::parse(text, None).unwrap().to_wire();
            assert!(serde_json::to_value(&wire).unwrap().get(field).is_some(), "{text}");
            assert_eq!(Image::from_wire(&wire).unwrap().reference(), text);
        }
    }

    #[test]
    fn a_bare_version_needs_an_image_that_has_versions() {
        let [gallery, managed] = [GALLERY, MANAGED].map(|id| Image::parse(id, None).unwrap());
        assert_eq!(
            Image::parse("2.0.0", Some(&gallery)).unwrap().reference(),
            format!("{GALLERY}/versions/2.0.0")
        );
        assert_eq!(Image::parse("Latest", Some(&gallery.at("1.0.0"))).unwrap().reference(), GALLERY);
        assert!(Image::parse("2.0.0", Some(&managed)).is_err());
        for nonsense in ["", "web-2", "a:b:c", "a::c:1.0.0", "/subscriptions/s", "1..2"] {
            assert!(Image::parse(nonsense, Some(&gallery)).is_err(), "{nonsense}");
        }
    }
}
