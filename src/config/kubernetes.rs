//! A source's settings for looking inside its clusters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::InvalidSetting;
use super::table::{Setting, Table};

#[derive(Clone, Debug)]
pub struct KubernetesConfig {
    /// Whether the source looks inside its clusters at all.
    pub enabled: bool,
    /// The default is `KUBECONFIG`, or else `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// The context of each cluster that its endpoint does not identify, by the cluster's name or id.
    pub contexts: BTreeMap<String, String>,
}

impl Default for KubernetesConfig {
    fn default() -> Self {
        Self { enabled: true, kubeconfig: None, contexts: BTreeMap::new() }
    }
}

impl KubernetesConfig {
    pub(super) fn read(table: &Table) -> Result<Self, InvalidSetting> {
        let kubeconfig = table.read("kubeconfig", |setting| setting.string().map(PathBuf::from))?;
        // The operator's own logins are never used for a gateway or a simulator, unless the source names them.
        let has_kubeconfig = kubeconfig.is_some() || table.get("endpoint").is_none();
        let is_wanted = table.read("kubernetes", Setting::boolean)?.unwrap_or(true);
        let contexts = table.read("kube_contexts", contexts)?.unwrap_or_default();
        Ok(Self { enabled: is_wanted && has_kubeconfig, kubeconfig, contexts })
    }

    /// Returns the context that the config gives for a cluster. Its id takes precedence, since names can repeat.
    pub fn context_of(&self, id: &str, name: &str) -> Option<&str> {
        let named = |wanted: &str| self.contexts.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted));
        named(id).or_else(|| named(name)).map(|(_, context)| context.as_str())
    }
}

fn contexts(setting: Setting) -> Result<BTreeMap<String, String>, InvalidSetting> {
    let table =
        setting.table().map_err(|_| setting.invalid("must be a table, such as { CLUSTER = \"CONTEXT\" }"))?;
    table.settings().map(|entry| Ok((entry.key().to_owned(), entry.string()?.to_owned()))).collect()
}
