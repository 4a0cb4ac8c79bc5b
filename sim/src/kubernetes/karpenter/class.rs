//! A node class, whose status follows its spec after a delay.

use serde_json::json;

use super::object::Object;
use super::pool::Images;
use super::scenario::{ClassKind, ClassSpec};
use crate::clock::{Moment, Span};
use crate::kubernetes::hex_digits;

/// Invented: how long the controller takes to resolve an edited class.
const RESOLVE_TIME: Span = Span::seconds(10);

pub struct Class {
    pub kind: ClassKind,
    pub object: Object,
    /// The generation that `selected` and `ami` are for, and when they were worked out.
    pub observed: u32,
    pub resolved: Moment,
    /// The alias or id of the spec.
    pub selected: String,
    /// `None` if nothing matches.
    pub ami: Option<String>,
}

/// Returns the id of the AMI that an alias or id stands for.
pub fn ami_of(image: &str) -> String {
    if image.starts_with("ami-") { image.to_owned() } else { format!("ami-0{}", hex_digits(image, 16)) }
}

impl Class {
    pub fn new(spec: &ClassSpec, images: &Images) -> Self {
        let is_id = spec.ami.starts_with("ami-");
        let is_ec2 = spec.kind == ClassKind::Ec2;
        let discovery = json!([{ "tags": { "karpenter.sh/discovery": "simulated" } }]);
        let tracking = spec.argo_app.as_ref().map(|app| {
            json!({ "argocd.argoproj.io/tracking-id": format!("{app}:karpenter.k8s.aws/EC2NodeClass:/{}", spec.name) })
        });
        let object = Object::new(json!({
            "apiVersion": spec.kind.api_version(), "kind": spec.kind.name(),
            "metadata": { "name": spec.name, "annotations": tracking },
            "spec": {
                "role": "KarpenterNodeRole", "subnetSelectorTerms": discovery, "securityGroupSelectorTerms": discovery,
                "amiFamily": spec.family.as_deref().or(is_id.then_some("AL2023")).filter(|_| is_ec2),
                "amiSelectorTerms": is_ec2.then(|| json!([{ (if is_id { "id" } else { "alias" }): spec.ami }])),
            },
        }));
        let (ami, resolved) = (images.resolve(&spec.ami), object.edited);
        Self {
            kind: spec.kind,
            observed: object.generation,
            object,
            resolved,
            selected: spec.ami.clone(),
            ami,
        }
    }

    pub fn advance(&mut self, now: Moment, images: &Images) {
        let due = self.object.edited + RESOLVE_TIME;
        if self.observed == self.object.generation || now < due {
            return;
        }
        let term = self.object.get("/spec/amiSelectorTerms/0");
        if let Some(image) = term.as_object().and_then(|term| term.values().next()) {
            self.selected = image.as_str().map_or_else(|| image.to_string(), str::to_owned);
        }
        (self.ami, self.observed, self.resolved) =
            (images.resolve(&self.selected), self.object.generation, due);
        self.object.resource_version += 1;
    }
}
