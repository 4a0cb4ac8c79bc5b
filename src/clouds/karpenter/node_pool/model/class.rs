//! What an EC2NodeClass selects, and whether its status has caught up with that.

use serde_json::Value;

use crate::clouds::karpenter::image::Image;
use crate::clouds::karpenter::node_pool::wire::{Condition, Metadata, NodeClass};
use crate::fleet::Target;

impl NodeClass {
    /// Returns `None` if the class selects AMIs by name, tags or a parameter.
    pub fn image(&self) -> Option<Image> {
        let terms = &self.spec.ami_selector_terms;
        let all = |key| terms.iter().map(|term| term.get(key)?.as_str()).collect::<Option<Vec<_>>>();
        match (all("alias").as_deref(), all("id")) {
            (Some([alias]), _) => {
                let (family, version) = alias.split_once('@')?;
                Some(Image::Alias { family: family.to_owned(), version: version.to_owned() })
            }
            (_, Some(ids)) if !ids.is_empty() => Some(Image::of_ids(ids.into_iter())),
            _ => None,
        }
    }

    /// The selector in words, as a plan shows and journals it.
    pub fn selector(&self) -> String {
        let terms = || Value::from_iter(self.spec.ami_selector_terms.iter().cloned().map(Value::from_iter));
        self.image().map_or_else(|| terms().to_string(), |image| image.to_string())
    }

    /// The family that decides a node's user data, whether it is set or implied by an alias.
    pub fn ami_family(&self) -> Option<&str> {
        self.spec.ami_family.as_deref().or_else(|| self.image()?.ami_family())
    }

    /// Returns the ids that the present spec resolves to. After an edit the status lists the old ones for a while, and
    /// every old node would seem to be on target.
    pub fn resolved(&self) -> Option<Vec<&str>> {
        let amis = &self.status.amis;
        let condition = ["AMIsReady", "Ready"].iter().find_map(|kind| self.status.conditions.get(kind));
        let has_seen_spec =
            condition.and_then(|it| it.observed_generation).map(|it| it >= self.metadata.generation);
        let is_current = match self.image() {
            Some(Image::Ids(ids)) => amis.iter().all(|ami| ids.contains(&ami.id)),
            Some(Image::Alias { version, .. }) if version != "latest" => {
                amis.iter().all(|ami| ami.name.contains(&version))
                    || has_seen_spec.unwrap_or_else(|| amis.iter().all(|ami| ami.name.is_empty()))
            }
            _ => has_seen_spec.unwrap_or(true),
        };
        (is_current && !amis.is_empty()).then(|| amis.iter().map(|ami| ami.id.as_str()).collect())
    }

    /// Returns why Karpenter launches nothing from the present spec.
    pub fn fault(&self) -> Option<&Condition> {
        let is_current =
            |it: &&Condition| it.observed_generation.is_none_or(|it| it >= self.metadata.generation);
        ["Ready", "AMIsReady"]
            .iter()
            .filter_map(|kind| self.status.conditions.if_false(kind))
            .find(is_current)?;
        self.status.conditions.failing().next()
    }

    /// The target's `variant` is the ids that it resolves to.
    pub fn target(&self) -> Option<Target> {
        let resolved = self.resolved().map(|ids| Image::of_ids(ids.into_iter()));
        let image = self.image().or_else(|| resolved.clone())?;
        let pinned = match &image {
            Image::Alias { family, version } if version == "latest" => resolved.as_ref().map(|ids| {
                self.release().map_or_else(|| ids.to_string(), |release| format!("{family}@{release}"))
            }),
            _ => None,
        };
        let variant = resolved.map(|ids| ids.to_string().into());
        Some(Target { pinned: pinned.map(Into::into), variant, ..image.target() })
    }

    /// The release in the AMIs' names, such as `v20260801` or `v1.20.0`, if they all agree on it.
    fn release(&self) -> Option<&str> {
        let is_release = |part: &&str| {
            part.strip_prefix('v').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
        };
        let mut releases = self.status.amis.iter().map(|ami| ami.name.rsplit('-').find(is_release));
        let first = releases.next()??;
        releases.all(|release| release == Some(first)).then_some(first)
    }
}

impl Metadata {
    /// The tool that applies this object from a repository, and so may undo a change to it.
    pub fn applied_by(&self) -> Option<&'static str> {
        let has = |key: &str| self.labels.contains_key(key) || self.annotations.contains_key(key);
        [
            ("argocd.argoproj.io/tracking-id", "Argo CD"),
            ("argocd.argoproj.io/instance", "Argo CD"),
            ("kustomize.toolkit.fluxcd.io/name", "Flux"),
            ("helm.toolkit.fluxcd.io/name", "Flux"),
            ("meta.helm.sh/release-name", "Helm"),
        ]
        .into_iter()
        .find_map(|(key, tool)| has(key).then_some(tool))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn class(term: &Value, observed: Option<i64>) -> NodeClass {
        let class = json!({
            "metadata": { "name": "default", "resourceVersion": "1", "generation": 2 },
            "spec": { "amiSelectorTerms": [term] },
            "status": {
                "amis": [{ "id": "ami-0b", "name": "amazon-eks-node-al2023-x86_64-standard-1.34-v20260801" }],
                "conditions": [{ "type": "AMIsReady", "status": "True", "observedGeneration": observed }],
            },
        });
        serde_json::from_value(class).unwrap()
    }

    #[test]
    fn a_status_counts_only_once_it_describes_the_present_spec() {
        for (term, observed, is_resolved, exact) in [
            (json!({ "alias": "al2023@v20260801" }), Some(1), true, Some("al2023@v20260801")),
            (json!({ "alias": "al2023@v20260901" }), Some(1), false, Some("al2023@v20260901")),
            (json!({ "alias": "al2023@v20260901" }), None, false, Some("al2023@v20260901")),
            (json!({ "alias": "al2023@latest" }), Some(2), true, Some("al2023@v20260801")),
            (json!({ "alias": "al2023@latest" }), Some(1), false, Some("al2023@latest")),
            (json!({ "id": "ami-0b" }), Some(1), true, Some("ami-0b")),
            (json!({ "id": "ami-0c" }), Some(2), false, Some("ami-0c")),
            (json!({ "tags": { "team": "a" } }), Some(2), true, Some("ami-0b")),
            (json!({ "tags": { "team": "a" } }), Some(1), false, None),
        ] {
            let class = class(&term, observed);
            assert_eq!(class.resolved().is_some(), is_resolved, "{term} {observed:?}");
            assert_eq!(class.target().as_ref().map(|it| it.exact().as_str()), exact, "{term} {observed:?}");
        }
    }
}
