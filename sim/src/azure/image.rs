//! Image references, and the catalog of versions that exist.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, set_field};
use super::error::{ApiError, RouteResult};
use crate::clock::{Moment, Span};
use crate::exchange::Reply;

/// An image without its version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Family {
    Marketplace { publisher: String, offer: String, sku: String },
    Gallery(String),
    Shared(String),
    Community(String),
    Managed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub family: Family,
    /// `None` means the latest version.
    pub version: Option<String>,
    /// The id ends in `/Versions/latest`. Invented: dropping that is a change to the model.
    has_latest_suffix: bool,
}

/// The exact image version that a disk was created from.
#[derive(Debug, PartialEq, Eq)]
pub struct Build {
    pub version: String,
    pub health: BuildHealth,
}

/// Whether instances that boot a build pass their health checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildHealth {
    Good,
    Bad,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reference {
    id: Option<String>,
    shared_gallery_image_id: Option<String>,
    community_gallery_image_id: Option<String>,
    publisher: Option<String>,
    offer: Option<String>,
    sku: Option<String>,
    version: Option<String>,
}

impl Family {
    pub fn key(&self) -> String {
        match self {
            Self::Marketplace { publisher, offer, sku } => format!("{publisher}:{offer}:{sku}"),
            Self::Gallery(id) | Self::Shared(id) | Self::Community(id) | Self::Managed(id) => id.clone(),
        }
        .to_lowercase()
    }

    pub fn is_marketplace(&self) -> bool {
        matches!(self, Self::Marketplace { .. })
    }

    pub fn at(&self, version: &str) -> Image {
        let version = (!version.eq_ignore_ascii_case("latest")).then(|| version.to_owned());
        Image { family: self.clone(), version, has_latest_suffix: false }
    }

    /// Parses an id, a URN, or a bare version of this family.
    pub fn parse(&self, text: &str) -> Image {
        match text.split(':').collect::<Vec<_>>()[..] {
            [publisher, offer, sku, version] => {
                Self::Marketplace { publisher: publisher.into(), offer: offer.into(), sku: sku.into() }
                    .at(version)
            }
            _ if text.starts_with('/') => Image::from_id(text),
            _ => self.at(text),
        }
    }
}

impl Image {
    fn from_id(id: &str) -> Self {
        let parts = id.split_once("/versions/").or_else(|| id.split_once("/Versions/"));
        let (definition, version) = parts.unwrap_or((id, "latest"));
        let family = match definition.to_lowercase() {
            lower if lower.starts_with("/sharedgalleries/") => Family::Shared,
            lower if lower.starts_with("/communitygalleries/") => Family::Community,
            lower if lower.contains("/galleries/") => Family::Gallery,
            _ => Family::Managed,
        };
        let image = family(definition.to_owned()).at(version);
        Self { has_latest_suffix: parts.is_some() && image.version.is_none(), ..image }
    }

    /// The image that `reference` names. Marketplace fields that it leaves out stay as they are.
    pub fn changed_to(&self, reference: Reference) -> Result<Self, ApiError> {
        let Reference { id, shared_gallery_image_id, community_gallery_image_id, .. } = reference;
        let changes_type =
            || ApiError::not_allowed("The Image type for a Virtual Machine Scale Set may not be changed.");
        match (id.or(shared_gallery_image_id).or(community_gallery_image_id), &self.family) {
            (Some(_), Family::Marketplace { .. }) => Err(changes_type()),
            // Invented: the wording.
            (Some(_), _) if reference.version.is_some() => {
                Err(ApiError::invalid("Parameter 'imageReference.version' is not allowed with an image id."))
            }
            (Some(id), _) => Ok(Self::from_id(&id)),
            (None, Family::Marketplace { publisher, offer, sku }) => {
                if reference.publisher.is_some_and(|new| !new.eq_ignore_ascii_case(publisher)) {
                    let message = "Changing property 'imageReference.publisher' is not allowed.";
                    return Err(ApiError::new(409, "PropertyChangeNotAllowed", message));
                }
                let family = Family::Marketplace {
                    publisher: publisher.clone(),
                    offer: reference.offer.unwrap_or_else(|| offer.clone()),
                    sku: reference.sku.unwrap_or_else(|| sku.clone()),
                };
                Ok(family.at(reference.version.as_deref().unwrap_or(self.version_name())))
            }
            (None, _) => Err(changes_type()),
        }
    }

    pub fn version_name(&self) -> &str {
        self.version.as_deref().unwrap_or("latest")
    }

    pub fn render(&self, build: Option<&Build>) -> Value {
        let id = |definition: &str| match &self.version {
            Some(version) => format!("{definition}/versions/{version}"),
            None if self.has_latest_suffix => format!("{definition}/Versions/latest"),
            None => definition.to_owned(),
        };
        let mut reference = match &self.family {
            Family::Marketplace { publisher, offer, sku } => {
                json!({ "publisher": publisher, "offer": offer, "sku": sku, "version": self.version_name() })
            }
            Family::Gallery(definition) => json!({ "id": id(definition) }),
            Family::Shared(definition) => json!({ "sharedGalleryImageId": id(definition) }),
            Family::Community(definition) => json!({ "communityGalleryImageId": id(definition) }),
            Family::Managed(image) => return json!({ "id": image }),
        };
        if let Some(build) = build {
            set_field(&mut reference, "exactVersion", json!(build.version));
        }
        reference
    }
}

const DEFAULT_SIZE_GB: u32 = 30;

/// Every image that exists. Each collection is keyed by [`Family::key`].
#[derive(Debug, Default)]
pub struct Catalog {
    /// Oldest first.
    builds: HashMap<String, Vec<Arc<Build>>>,
    /// The size in GB of each version whose OS disk does not have the default.
    sizes: HashMap<(String, String), u32>,
    arm64: HashSet<String>,
}

impl Catalog {
    /// Publishing a version that already exists has no effect.
    pub fn publish(&mut self, image: &Image, health: BuildHealth) {
        let version = match (&image.family, &image.version) {
            (Family::Managed(id), _) => id.rsplit('/').next().unwrap_or(id),
            (_, Some(version)) => version,
            (_, None) => return,
        };
        let builds = self.builds.entry(image.family.key()).or_default();
        if builds.iter().all(|build| build.version != version) {
            builds.push(Arc::new(Build { version: version.to_owned(), health }));
            builds.sort_by_cached_key(|build| {
                build.version.split('.').map(|part| part.parse::<u64>().unwrap_or(0)).collect::<Vec<_>>()
            });
        }
    }

    pub fn set_size(&mut self, image: &Image, size_gb: u32) {
        self.publish(image, BuildHealth::Good);
        if let Ok(build) = self.resolve(image) {
            self.sizes.insert((image.family.key(), build.version.clone()), size_gb);
        }
    }

    pub fn set_arm64(&mut self, image: &Image) {
        self.publish(image, BuildHealth::Good);
        self.arm64.insert(image.family.key());
    }

    fn size_gb(&self, family: &str, build: &Build) -> u32 {
        self.sizes.get(&(family.to_owned(), build.version.clone())).copied().unwrap_or(DEFAULT_SIZE_GB)
    }

    fn architecture(&self, family: &str) -> &'static str {
        if self.arm64.contains(family) { "Arm64" } else { "x64" }
    }

    /// Rejects an image that is larger than the OS disk, or that the VM size cannot boot.
    pub fn check_fits(&self, image: &Image, os_disk: &Value) -> Result<(), ApiError> {
        let family = image.family.key();
        let needed = self.size_gb(&family, &*self.resolve(image)?);
        match os_disk.get("diskSizeGB").and_then(Value::as_u64) {
            Some(size) if size < needed.into() => Err(ApiError::not_allowed(format!(
                "The specified disk size {size} GB is smaller than the size of the corresponding disk in the VM \
                 image: {needed} GB. This is not allowed. Please choose equal or greater size or do not specify \
                 an explicit size."
            ))),
            // Invented: the code and the wording.
            _ if self.arm64.contains(&family) => Err(ApiError::bad_request(
                "The VM size only supports the CPU architecture 'x64', but the image has the architecture 'Arm64'.",
            )),
            _ => Ok(()),
        }
    }

    pub fn withdraw(&mut self, image: &Image) {
        if let Some(builds) = self.builds.get_mut(&image.family.key()) {
            builds.retain(|build| Some(&build.version) != image.version.as_ref());
        }
    }

    pub fn resolve(&self, image: &Image) -> Result<Arc<Build>, ApiError> {
        let mut builds = self.builds.get(&image.family.key()).into_iter().flatten();
        let found =
            builds.rfind(|build| image.version.as_ref().is_none_or(|version| *version == build.version));
        // Invented: the wording.
        found.cloned().ok_or_else(|| {
            let code =
                if image.family.is_marketplace() { "PlatformImageNotFound" } else { "GalleryImageNotFound" };
            let name = format!("{} version {}", image.family.key(), image.version_name());
            ApiError::new(404, code, format!("The image '{name}' is not available in this region."))
        })
    }

    // Invented: no recording shows these replies; they follow the vendor's SDK models.
    pub fn gallery_image(&self, call: &Call, name: &str) -> RouteResult {
        self.builds.get(&call.path).ok_or_else(ApiError::entity_not_found)?;
        let properties = json!({ "osType": "Linux", "osState": "Generalized", "architecture": self.architecture(&call.path) });
        let location = super::scenario::DEFAULT_LOCATION;
        Ok(Reply::json(
            200,
            &json!({ "id": call.request.path, "name": name, "location": location, "properties": properties }),
        ))
    }

    pub fn gallery_versions(&self, call: &Call, definition: &str, version: Option<&str>) -> RouteResult {
        let builds = self.builds.get(definition).ok_or_else(ApiError::entity_not_found)?;
        let render = |build: &Arc<Build>| {
            // Invented: the versions were published a week apart, in the order of their numbers.
            let newer = builds.iter().rev().take_while(|other| *other != build).count();
            let published = call.time(Moment::START - Span::seconds(86_400 * (1 + 7 * newer as i64)));
            json!({
                "name": build.version,
                "id": format!("{definition}/versions/{}", build.version),
                "type": "Microsoft.Compute/galleries/images/versions",
                "location": super::scenario::DEFAULT_LOCATION,
                "properties": {
                    "provisioningState": "Succeeded",
                    "publishingProfile": { "excludeFromLatest": false, "publishedDate": published },
                    "storageProfile": { "osDiskImage": { "sizeInGB": self.size_gb(definition, build) } },
                },
            })
        };
        let Some(version) = version else { return Ok(call.page(builds.iter(), render)) };
        let build =
            builds.iter().find(|build| build.version == version).ok_or_else(ApiError::entity_not_found)?;
        Ok(Reply::json(200, &render(build)))
    }

    // Invented: no recording shows this reply. It is a bare array with no paging, as in the vendor's SDK.
    pub fn marketplace_versions(
        &self,
        call: &Call,
        urn: &str,
        location: &str,
        version: Option<&str>,
    ) -> RouteResult {
        let mut builds = self.builds.get(urn).ok_or_else(ApiError::entity_not_found)?.iter();
        if let Some(version) = version {
            builds.find(|build| build.version == version).ok_or_else(ApiError::entity_not_found)?;
            // The specification gives a marketplace image no disk size.
            let properties = json!({ "architecture": self.architecture(urn), "osDiskImage": { "operatingSystem": "Linux" } });
            let image = json!({ "name": version, "location": location, "id": call.request.path, "properties": properties });
            return Ok(Reply::json(200, &image));
        }
        let id = |build: &Build| format!("{}/{}", call.request.path, build.version);
        let versions =
            builds.map(|build| json!({ "name": build.version, "location": location, "id": id(build) }));
        Ok(Reply::json(200, &versions.collect::<Vec<_>>()))
    }

    pub fn managed_image(&self, call: &Call, name: &str) -> RouteResult {
        let build = self.builds.get(&call.path).and_then(|builds| builds.first());
        let size = self.size_gb(&call.path, build.ok_or_else(ApiError::entity_not_found)?);
        let disk = json!({ "osType": "Linux", "osState": "Generalized", "diskSizeGB": size });
        let (location, properties) =
            (super::scenario::DEFAULT_LOCATION, json!({ "storageProfile": { "osDisk": disk } }));
        Ok(Reply::json(
            200,
            &json!({ "id": call.request.path, "name": name, "location": location, "properties": properties }),
        ))
    }
}
