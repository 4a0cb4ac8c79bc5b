//! Instance templates. They are immutable, global or regional, and cannot be deleted while a group uses them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Call;
use super::errors::ApiError;
use super::group::Disruption;
use super::images::Image;
use super::machine_types::{DEFAULT_MACHINE_TYPE, MachineType};
use super::names::{self, LINK_BASE};
use super::operations::{Notice, Outcome};
use super::project::Project;
use super::render::without_nulls;
use super::scenario::{Boots, InUseError, TemplateSpec, WhileStarting};
use crate::clock::{Clock, Moment, Span};

const IMAGE: &str = "/disks/0/initializeParams/sourceImage";
const DEFAULT_DISK_SIZE: u32 = 20;

#[derive(Debug)]
pub struct Template {
    pub id: u64,
    project: Arc<str>,
    pub key: String,
    created: Moment,
    description: String,
    /// The properties are stored as JSON text, which saves memory in a large fleet.
    properties: String,
    pub boots: Boots,
    pub starts_in: Span,
    pub while_starting: WhileStarting,
    pub fails_after: Option<Span>,
    pub fails_load_balancer: bool,
    pub machine_type: MachineType,
    /// Why its image cannot boot on its disk or machine type, if it cannot.
    pub image_error: Option<String>,
    held_by: Option<String>,
}

impl Template {
    pub fn name(&self) -> &str {
        names::last_segment(&self.key)
    }

    pub fn link(&self) -> String {
        format!("{LINK_BASE}/projects/{}/{}", self.project, self.key)
    }

    pub fn can_create_vms(&self) -> bool {
        self.image_error.is_none() && !matches!(self.boots, Boots::Stockout | Boots::OverQuota)
    }

    pub fn properties(&self) -> Value {
        serde_json::from_str(&self.properties).unwrap_or_default()
    }

    pub fn network(&self) -> Option<Value> {
        self.properties().pointer("/networkInterfaces/0/network").cloned()
    }

    /// The least disruptive action that updates a VM from this template to `other`.
    pub fn disruption_to(&self, other: &Self) -> Disruption {
        let (ours, theirs) = (self.properties(), other.properties());
        let keys = [&ours, &theirs].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
        keys.filter(|key| ours.get(key) != theirs.get(key))
            .map(|key| match key.as_str() {
                "metadata" | "labels" | "tags" => Disruption::Refresh,
                "machineType" => Disruption::Restart,
                _ => Disruption::Replace,
            })
            .max()
            .unwrap_or(Disruption::None)
    }

    pub fn render(&self, clock: &Clock) -> Value {
        let scope = names::scope_in(&self.key);
        without_nulls(json!({
            "kind": "compute#instanceTemplate",
            "id": self.id.to_string(),
            "creationTimestamp": names::timestamp(clock, self.created),
            "name": self.name(),
            "description": self.description,
            "properties": self.properties(),
            "selfLink": self.link(),
            "region": (scope != "global").then(|| format!("{LINK_BASE}/projects/{}/{scope}", self.project)),
        }))
    }
}

pub struct Templates {
    project: Arc<str>,
    pub by_key: BTreeMap<String, Arc<Template>>,
    /// The images that the scenario's templates boot. They outlive those templates.
    pub images: Vec<Image>,
    made: u64,
}

impl Templates {
    pub fn new(project: Arc<str>) -> Self {
        Self { project, by_key: BTreeMap::new(), images: Vec::new(), made: 0 }
    }

    /// Adds a scenario's template, unless it is there already. Those added later are newer.
    pub fn seed(&mut self, spec: &TemplateSpec) -> Arc<Template> {
        let scope = spec.region.as_ref().map_or("global".to_owned(), |region| format!("regions/{region}"));
        let key = format!("{scope}/instanceTemplates/{}", spec.name);
        if let Some(template) = self.by_key.get(&key) {
            return template.clone();
        }
        let age = Span::seconds(7 * 86_400 - i64::try_from(self.made).unwrap_or_default().min(600_000));
        let image = Image::of(spec);
        let machine_type = MachineType::named(spec.machine_type.as_deref().unwrap_or(DEFAULT_MACHINE_TYPE));
        let image_error = image.error_on(spec.disk_size.unwrap_or(DEFAULT_DISK_SIZE), machine_type);
        self.images.push(image);
        let template = Template {
            image_error,
            fails_load_balancer: spec.fails_load_balancer,
            boots: spec.boots,
            starts_in: spec.starts_in,
            while_starting: spec.while_starting,
            fails_after: spec.fails_after,
            held_by: spec.held_by.clone(),
            ..self.new_template(key, &seeded_properties(&self.project, spec), Moment::START - age)
        };
        self.add(template)
    }

    fn new_template(&mut self, key: String, properties: &Value, created: Moment) -> Template {
        self.made += 1;
        let machine_type = properties.get("machineType").and_then(Value::as_str);
        Template {
            id: names::stable_hash((&key, self.made)),
            project: self.project.clone(),
            key,
            created,
            description: String::new(),
            properties: properties.to_string(),
            boots: Boots::Healthy,
            starts_in: Span::default(),
            while_starting: WhileStarting::default(),
            fails_after: None,
            fails_load_balancer: false,
            machine_type: MachineType::named(machine_type.unwrap_or(DEFAULT_MACHINE_TYPE)),
            image_error: None,
            held_by: None,
        }
    }

    fn add(&mut self, template: Template) -> Arc<Template> {
        let template = Arc::new(template);
        self.by_key.insert(template.key.clone(), template.clone());
        template
    }

    /// Finds a template by name or numeric id.
    pub fn get(&self, scope: &str, name: &str) -> Option<&Arc<Template>> {
        match name.parse::<u64>() {
            Ok(id) => self.by_key.values().find(|template| template.id == id),
            Err(_) => self.by_key.get(&format!("{scope}/instanceTemplates/{name}")),
        }
    }

    /// Finds a template by any form of URL that a request body may use.
    pub fn resolve(&self, reference: &str) -> Result<Arc<Template>, ApiError> {
        let segments: Vec<&str> = reference.split('/').collect();
        let malformed = || ApiError::invalid("resource.instanceTemplate", reference, "The URL is malformed.");
        let (head, scope, name) = match segments.as_slice() {
            [.., name] if name.contains('?') => return Err(malformed()),
            [head @ .., "global", "instanceTemplates", name] => (head, "global".to_owned(), name),
            [head @ .., "regions", region, "instanceTemplates", name] => {
                (head, format!("regions/{region}"), name)
            }
            _ => return Err(malformed()),
        };
        let project = head.last().copied().unwrap_or(&self.project);
        let ours = project == &*self.project || project == names::project_number(&self.project);
        match self.get(&scope, name) {
            Some(template) if ours => Ok(template.clone()),
            _ => Err(ApiError::not_found(&format!("projects/{project}/{scope}/instanceTemplates/{name}"))),
        }
    }
}

fn seeded_properties(project: &str, spec: &TemplateSpec) -> Value {
    let network = spec.network.as_deref().unwrap_or("default");
    let script = spec.startup_script.as_deref().unwrap_or("#!/bin/sh\nsystemctl start app\n");
    let labels = match &spec.labels {
        Some(labels) => json!(labels),
        None if spec.name.starts_with("gke-") => json!({ "goog-gke-node": "" }),
        None => json!({ "env": "prod" }),
    };
    let image = spec.image_family.as_ref().map_or(spec.name.clone(), |family| format!("family/{family}"));
    json!({
        "machineType": spec.machine_type.as_deref().unwrap_or(DEFAULT_MACHINE_TYPE),
        "labels": labels,
        "disks": [{
            "kind": "compute#attachedDisk", "index": 0, "boot": true, "autoDelete": true, "type": "PERSISTENT",
            "mode": "READ_WRITE", "deviceName": "persistent-disk-0",
            "initializeParams": {
                "diskSizeGb": spec.disk_size.unwrap_or(DEFAULT_DISK_SIZE).to_string(), "diskType": "pd-balanced",
                "sourceImage": format!("projects/{project}/global/images/{image}"),
            },
        }],
        "networkInterfaces": [{
            "kind": "compute#networkInterface", "name": "nic0",
            "network": format!("{LINK_BASE}/projects/{project}/global/networks/{network}"),
        }],
        "metadata": {
            "kind": "compute#metadata", "fingerprint": "cc9idZffRtk=",
            "items": [{ "key": "startup-script", "value": script }],
        },
        "shieldedInstanceConfig": { "enableSecureBoot": true, "enableVtpm": true },
    })
}

#[derive(Deserialize)]
struct NewTemplate {
    #[serde(default)]
    name: String,
    #[serde(default)]
    description: String,
    properties: Option<Value>,
}

/// Compute fills in the output-only fields, and answers with full URLs whichever form it was sent.
fn complete(properties: &mut Value, project: &str) {
    let mut each = |list: &str, fill: &dyn Fn(usize, &mut Map<String, Value>)| {
        let items = properties.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for (index, item) in items.filter_map(Value::as_object_mut).enumerate() {
            fill(index, item);
        }
    };
    each("disks", &|index, disk| {
        disk.insert("kind".to_owned(), "compute#attachedDisk".into());
        disk.insert("index".to_owned(), index.into());
    });
    each("networkInterfaces", &|index, interface| {
        interface.insert("kind".to_owned(), "compute#networkInterface".into());
        interface.insert("name".to_owned(), format!("nic{index}").into());
        if !interface.contains_key("subnetwork") {
            interface.entry("network").or_insert("global/networks/default".into());
        }
        for (_, link) in
            interface.iter_mut().filter(|(name, _)| ["network", "subnetwork"].contains(&name.as_str()))
        {
            if let Some(reference) = link.as_str() {
                *link = match reference.split_once("projects/") {
                    Some((_, path)) => format!("{LINK_BASE}/projects/{path}").into(),
                    None => format!("{LINK_BASE}/projects/{project}/{reference}").into(),
                };
            }
        }
    });
    if let Some(metadata) = properties.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("kind".to_owned(), "compute#metadata".into());
    }
}

fn image(properties: &Value) -> Option<&str> {
    properties.pointer(IMAGE)?.as_str().map(names::last_segment)
}

pub fn insert(project: &mut Project, scope: &str, call: &Call) -> Result<Outcome, ApiError> {
    let new: NewTemplate = call.body()?;
    if !names::is_valid(&new.name) {
        return Err(ApiError::invalid_name(&new.name));
    }
    let mut properties = (new.properties).ok_or_else(|| {
        ApiError::invalid("resource.properties", "", "Instance properties must be provided.")
    })?;
    let key = format!("{scope}/instanceTemplates/{}", new.name);
    let templates = &mut project.templates;
    if templates.by_key.contains_key(&key) {
        return Err(ApiError::already_exists(&project.id, &key));
    }
    complete(&mut properties, &project.id);
    let created =
        Template { description: new.description, ..templates.new_template(key, &properties, call.now) };
    // A VM's behaviour depends on its image, so a copy boots like its original. Only a scenario can define a
    // bad image.
    let same_image = templates.by_key.values().find(|known| image(&known.properties()) == image(&properties));
    let template = templates.add(match same_image {
        Some(known) => Template {
            boots: known.boots,
            starts_in: known.starts_in,
            while_starting: known.while_starting,
            fails_after: known.fails_after,
            fails_load_balancer: known.fails_load_balancer,
            ..created
        },
        None => created,
    });
    Ok(Outcome::on(&template.key, template.id))
}

pub fn delete(project: &mut Project, scope: &str, name: &str, call: &Call) -> Result<Outcome, ApiError> {
    let template = (project.templates.get(scope, name).cloned())
        .ok_or_else(|| project.missing(&format!("{scope}/instanceTemplates/{name}")))?;
    let outcome = Outcome::on(&template.key, template.id);
    // The error names only one group, however many use the template.
    let group = project.groups.iter_mut().find_map(|(key, group)| {
        group.advance(call.now);
        group.targets.iter().any(|target| target.version.template.id == template.id).then_some(key)
    });
    let Some(user) = group.or(template.held_by.as_ref()) else {
        project.templates.by_key.remove(&template.key);
        return Ok(outcome);
    };
    let message = format!(
        "The instance_template resource 'projects/{0}/{1}' is already being used by 'projects/{0}/{user}'",
        project.id, template.key
    );
    match call.settings.in_use_error {
        InUseError::AtOnce => Err(ApiError::new(400, "resourceInUseByAnotherResource", message)),
        InUseError::InOperation => {
            let code = "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE".to_owned();
            Ok(Outcome { failure: Some(Notice { code, message }), ..outcome })
        }
    }
}
