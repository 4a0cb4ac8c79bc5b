//! Instance templates: immutable, global or regional, and not deletable while a group names them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Call;
use super::errors::Fault;
use super::fleet::{Boots, InUseError, TemplateSpec};
use super::group::Disruption;
use super::names::{self, LINKS};
use super::operations::{Failure, Outcome};
use super::project::Project;
use super::render::without_nulls;
use crate::sim::clock::{Clock, Moment, Span};

const IMAGE: &str = "/disks/0/initializeParams/sourceImage";

#[derive(Debug)]
pub struct Template {
    pub id: u64,
    project: Arc<str>,
    pub key: String,
    created: Moment,
    description: String,
    /// As JSON text, which keeps a large fleet small.
    properties: String,
    pub boots: Boots,
    pub starts_in: Span,
    held_by: Option<String>,
}

impl Template {
    pub fn name(&self) -> &str {
        names::last_segment(&self.key)
    }

    pub fn link(&self) -> String {
        format!("{LINKS}/projects/{}/{}", self.project, self.key)
    }

    pub fn properties(&self) -> Value {
        serde_json::from_str(&self.properties).unwrap_or_default()
    }

    pub fn network(&self) -> Option<Value> {
        self.properties().pointer("/networkInterfaces/0/network").cloned()
    }

    /// The least that must happen to a VM of this template for it to match `other`.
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
            "region": (scope != "global").then(|| format!("{LINKS}/projects/{}/{scope}", self.project)),
        }))
    }
}

pub struct Templates {
    project: Arc<str>,
    pub by_key: BTreeMap<String, Arc<Template>>,
    made: u64,
}

impl Templates {
    pub fn new(project: Arc<str>) -> Self {
        Self { project, by_key: BTreeMap::new(), made: 0 }
    }

    /// Adds a scenario's template, unless it is there already. Those added later are newer.
    pub fn seed(&mut self, spec: &TemplateSpec) -> Arc<Template> {
        let scope = spec.region.as_ref().map_or("global".to_owned(), |region| format!("regions/{region}"));
        let key = format!("{scope}/instanceTemplates/{}", spec.name);
        if let Some(template) = self.by_key.get(&key) {
            return template.clone();
        }
        let age = Span::seconds(7 * 86_400 - i64::try_from(self.made).unwrap_or_default().min(600_000));
        let template = Template {
            boots: spec.boots,
            starts_in: spec.starts_in,
            held_by: spec.held_by.clone(),
            ..self.blank(key, &seeded_properties(&self.project, spec), Moment::START - age)
        };
        self.add(template)
    }

    fn blank(&mut self, key: String, properties: &Value, created: Moment) -> Template {
        self.made += 1;
        Template {
            id: names::digest((&key, self.made)),
            project: self.project.clone(),
            key,
            created,
            description: String::new(),
            properties: properties.to_string(),
            boots: Boots::Healthy,
            starts_in: Span::default(),
            held_by: None,
        }
    }

    fn add(&mut self, template: Template) -> Arc<Template> {
        let template = Arc::new(template);
        self.by_key.insert(template.key.clone(), template.clone());
        template
    }

    /// By name or numeric id.
    pub fn get(&self, scope: &str, name: &str) -> Option<&Arc<Template>> {
        match name.parse::<u64>() {
            Ok(id) => self.by_key.values().find(|template| template.id == id),
            Err(_) => self.by_key.get(&format!("{scope}/instanceTemplates/{name}")),
        }
    }

    /// By any of the spellings that a request body may use.
    pub fn resolve(&self, reference: &str) -> Result<Arc<Template>, Fault> {
        let segments: Vec<&str> = reference.split('/').collect();
        let malformed = || Fault::invalid("resource.instanceTemplate", reference, "The URL is malformed.");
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
        (self.get(&scope, name).filter(|_| ours).cloned())
            .ok_or_else(|| Fault::not_found(&format!("projects/{project}/{scope}/instanceTemplates/{name}")))
    }
}

fn seeded_properties(project: &str, spec: &TemplateSpec) -> Value {
    let network = spec.network.as_deref().unwrap_or("default");
    let script = spec.startup_script.as_deref().unwrap_or("#!/bin/sh\nsystemctl start app\n");
    let labels =
        if spec.name.starts_with("gke-") { json!({ "goog-gke-node": "" }) } else { json!({ "env": "prod" }) };
    json!({
        "machineType": "e2-standard-4",
        "labels": labels,
        "disks": [{
            "kind": "compute#attachedDisk", "index": 0, "boot": true, "autoDelete": true, "type": "PERSISTENT",
            "mode": "READ_WRITE", "deviceName": "persistent-disk-0",
            "initializeParams": {
                "diskSizeGb": "20", "diskType": "pd-balanced",
                "sourceImage": format!("projects/{project}/global/images/{}", spec.name),
            },
        }],
        "networkInterfaces": [{
            "kind": "compute#networkInterface", "name": "nic0",
            "network": format!("{LINKS}/projects/{project}/global/networks/{network}"),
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

pub fn insert(project: &mut Project, scope: &str, call: &Call) -> Result<Outcome, Fault> {
    let new: NewTemplate = call.body()?;
    if !names::is_legal(&new.name) {
        let why = "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'";
        return Err(Fault::invalid("resource.name", &new.name, why));
    }
    let properties = (new.properties)
        .ok_or_else(|| Fault::invalid("resource.properties", "", "Instance properties must be provided."))?;
    let key = format!("{scope}/instanceTemplates/{}", new.name);
    let templates = &mut project.templates;
    if templates.by_key.contains_key(&key) {
        let message = format!("The resource 'projects/{}/{key}' already exists", project.id);
        return Err(Fault::new(409, "alreadyExists", message));
    }
    // VMs behave as their image does, so a copy boots like its original and an unknown image does not boot.
    let (boots, starts_in) = (templates.by_key.values())
        .find(|known| known.properties().pointer(IMAGE) == properties.pointer(IMAGE))
        .map_or((Boots::Unhealthy, Span::default()), |known| (known.boots, known.starts_in));
    let blank = templates.blank(key, &properties, call.now);
    let template = templates.add(Template { description: new.description, boots, starts_in, ..blank });
    Ok(Outcome::on(&template.key, template.id))
}

pub fn delete(project: &mut Project, scope: &str, name: &str, call: &Call) -> Result<Outcome, Fault> {
    let template = (project.templates.get(scope, name).cloned())
        .ok_or_else(|| project.missing(&format!("{scope}/instanceTemplates/{name}")))?;
    let outcome = Outcome::on(&template.key, template.id);
    // However many groups hold it, the refusal names one.
    let group = project.groups.iter_mut().find_map(|(key, group)| {
        group.advance(call.now);
        group.targets.iter().any(|target| target.version.template.id == template.id).then_some(key)
    });
    let Some(holder) = group.or(template.held_by.as_ref()) else {
        project.templates.by_key.remove(&template.key);
        return Ok(outcome);
    };
    let message = format!(
        "The instance_template resource 'projects/{0}/{1}' is already being used by 'projects/{0}/{holder}'",
        project.id, template.key
    );
    match call.settings.in_use_error {
        InUseError::AtOnce => Err(Fault::new(400, "resourceInUseByAnotherResource", message)),
        InUseError::InOperation => {
            let code = "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE".to_owned();
            Ok(Outcome { failure: Some(Failure { code, message }), ..outcome })
        }
    }
}
