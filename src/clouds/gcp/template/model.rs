//! Compares and copies templates, and resolves the references that users give for them.

use serde::Serialize;
use serde_json::Value;

use super::wire::Template;
use crate::clouds::gcp::ids::{GroupId, Scope, TemplateId, is_name, is_number, last_segment};
use crate::clouds::gcp::wire::UpdateAction;
use crate::fleet::{Owner, Target};
use crate::text::{Text, redact};

pub const COPY_INFIX: &str = "-copy-";
/// Existing copies are recognised by this description, so its wording must not change.
const COPY_DESCRIPTION: &str = "Made by rolltop as an exact copy of ";

/// The properties that Compute's specification marks as output only. A path applies to every item of a list.
const OUTPUT_ONLY: [&str; 15] = [
    "disks.architecture",
    "disks.diskEncryptionKey.sha256",
    "disks.index",
    "disks.initializeParams.sourceImageEncryptionKey.sha256",
    "disks.initializeParams.sourceSnapshotEncryptionKey.sha256",
    "disks.kind",
    "disks.licenses",
    "disks.savedState",
    "disks.shieldedInstanceInitialState",
    "metadata.kind",
    "networkInterfaces.accessConfigs.kind",
    "networkInterfaces.ipv6AccessConfigs.kind",
    "networkInterfaces.ipv6AccessType",
    "networkInterfaces.kind",
    "networkInterfaces.name",
];

fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => {
            for item in items {
                remove(item, path);
            }
        }
        (Value::Object(fields), Some((name, rest))) => {
            if let Some(field) = fields.get_mut(name) {
                remove(field, rest);
            }
        }
        (Value::Object(fields), None) => {
            fields.remove(path);
        }
        _ => {}
    }
}

/// The templates that `reference` could mean for `group`. A bare name may be regional or global.
pub fn candidates(reference: &str, group: &GroupId) -> Result<Vec<TemplateId>, Text> {
    let reference = reference.trim();
    let name = reference.strip_prefix("template/").unwrap_or(reference);
    if is_name(name) {
        return Ok([Scope::Global, group.scope.region()]
            .map(|scope| TemplateId::new(&group.project, scope, name))
            .into());
    }
    let template = TemplateId::from_reply(reference, &group.project);
    template
        .map(|id| vec![id])
        .ok_or_else(|| format!("{reference:?} is not an instance template's name, path or URL").into())
}

/// Whether `reference` refers to `target`, which is one of the templates of `group`.
pub fn refers_to_target(reference: &str, target: &Target, group: &GroupId) -> Result<bool, Text> {
    let candidates = candidates(reference, group)?;
    if candidates.iter().any(|candidate| is_number(&candidate.name)) {
        return Err(format!("{reference} is a template's numeric id; give its name here").into());
    }
    let is_match = |saved: TemplateId| {
        let is_here =
            |candidate: &TemplateId| candidate.project == saved.project || is_number(&candidate.project);
        candidates.iter().any(|candidate| {
            is_here(candidate) && (&candidate.scope, &candidate.name) == (&saved.scope, &saved.name)
        })
    };
    Ok(TemplateId::parse(&target.reference).is_some_and(is_match))
}

impl Template {
    /// The template's id as Compute spells it, even if `asked` used a project number or a numeric id.
    pub fn canonical(&self, asked: &TemplateId) -> TemplateId {
        let linked = self.self_link.as_deref().and_then(TemplateId::parse);
        TemplateId::new(&linked.as_ref().unwrap_or(asked).project, asked.scope.clone(), &self.name)
    }

    pub fn network(&self) -> Option<&str> {
        self.properties.pointer("/networkInterfaces/0/network")?.as_str().map(last_segment)
    }

    pub fn image_family(&self) -> Option<&str> {
        let disks = self.properties.get("disks")?.as_array()?;
        let mut images =
            disks.iter().filter_map(|disk| disk.pointer("/initializeParams/sourceImage")?.as_str());
        images.find_map(|image| image.split_once("/family/")).map(|(_, family)| family)
    }

    pub fn owner(&self) -> Option<Owner> {
        let has = |label| self.properties.get("labels").is_some_and(|labels| labels.get(label).is_some());
        if has("goog-gke-node") {
            Some(Owner::Gke)
        } else if has("goog-dataproc-cluster-name") {
            Some(Owner::Other("dataproc".into()))
        } else if has("dataflow_job_id") {
            Some(Owner::Other("dataflow".into()))
        } else {
            None
        }
    }

    fn writable_properties(&self) -> Value {
        let mut properties = self.properties.clone();
        for path in OUTPUT_ONLY {
            remove(&mut properties, path);
        }
        properties
    }

    /// The least disruptive action that could update a VM from this template to `other`. Compute may need
    /// more.
    pub fn least_action_to(&self, other: &Self) -> UpdateAction {
        if self.boot_image() != other.boot_image() {
            UpdateAction::Replace
        } else if self.properties.get("machineType") != other.properties.get("machineType") {
            UpdateAction::Restart
        } else {
            UpdateAction::None
        }
    }

    pub fn boot_disk(&self) -> Option<&Value> {
        let mut disks = self.properties.get("disks")?.as_array()?.iter();
        disks.find(|disk| disk.get("boot").and_then(Value::as_bool) == Some(true))
    }

    fn boot_image(&self) -> Option<&str> {
        self.boot_disk()?.pointer("/initializeParams/sourceImage")?.as_str().map(last_segment)
    }

    /// Whether rolltop created this template as a copy.
    pub fn is_copy(&self) -> bool {
        self.copied_from().next().is_some()
    }

    /// Whether the two templates create identical VMs. Compute generates the metadata's fingerprint, so it is
    /// ignored.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        let comparable = |template: &Self| {
            let mut properties = template.writable_properties();
            remove(&mut properties, "metadata.fingerprint");
            properties
        };
        self.properties.is_object() && comparable(self) == comparable(other)
    }

    /// The id for a copy of this template. It is deterministic, so that a second run finds the first run's
    /// copy. A later template with the same name has another numeric id, and so gets another copy.
    pub fn copy_id(&self, id: &TemplateId) -> TemplateId {
        let stem: String = self.name.chars().take(50).collect();
        let digits =
            self.id.get(self.id.len().saturating_sub(6)..).filter(|digits| is_number(digits)).unwrap_or("0");
        TemplateId::new(
            &id.project,
            id.scope.clone(),
            &format!("{}{COPY_INFIX}{digits}", stem.trim_end_matches('-')),
        )
    }

    /// The request body that creates the copy. Its description lists the originals, which may soon be
    /// deleted.
    pub fn copy_body<'a>(&'a self, copy_id: &'a TemplateId) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Body<'a> {
            name: &'a str,
            description: String,
            properties: Value,
        }
        let copied_from = Text::list([self.name.as_str()].into_iter().chain(self.copied_from()), usize::MAX);
        Body {
            name: &copy_id.name,
            description: format!("{COPY_DESCRIPTION}{copied_from}"),
            properties: self.writable_properties(),
        }
    }

    /// The names of the templates that this one was copied from.
    pub fn copied_from(&self) -> impl Iterator<Item = &str> {
        self.description
            .iter()
            .filter_map(|text| text.strip_prefix(COPY_DESCRIPTION))
            .flat_map(|names| names.split(", "))
    }

    /// The template as `field: value` lines, with secrets redacted. A changed script still shows in the
    /// metadata's fingerprint.
    pub fn lines(&self) -> Vec<Text> {
        fn flatten(path: &str, value: &Value, lines: &mut Vec<Text>) {
            match value {
                Value::Object(fields) => {
                    for (name, field) in fields.iter().filter(|(name, _)| *name != "kind") {
                        flatten(format!("{path}.{name}").trim_start_matches('.'), field, lines);
                    }
                }
                Value::Array(items) => {
                    for (index, item) in items.iter().enumerate() {
                        flatten(&format!("{path}[{index}]"), item, lines);
                    }
                }
                Value::String(text) => lines.push(format!("{path}: {text}").into()),
                other => lines.push(format!("{path}: {other}").into()),
            }
        }
        let mut properties = self.properties.clone();
        redact(&mut properties);
        let mut lines = vec![format!("template: {}", self.name).into()];
        flatten("", &properties, &mut lines);
        lines
    }
}

/// Whether the template's name has the form that rolltop gives to copies.
pub fn is_copy_name(template: &TemplateId) -> bool {
    template.name.rsplit_once(COPY_INFIX).is_some_and(|(_, digits)| is_number(digits))
}

/// Whether `named`, from a group's versions, refers to this template by name or by numeric id.
pub fn is_named(named: &TemplateId, id: &TemplateId, numeric_id: &str) -> bool {
    named.project == id.project
        && named.scope == id.scope
        && [id.name.as_str(), numeric_id].contains(&named.name.as_str())
}
