//! Writes the `kubectl` commands that rolltop suggests. It never runs one.

use std::path::Path;

use crate::text::{Text, quoted};

/// The start of a command line that reaches the same cluster as rolltop did.
pub struct Kubectl(String);

impl Kubectl {
    pub fn new(kubeconfig: Option<&Path>, context: &str) -> Self {
        let file = kubeconfig.map(|path| format!(" --kubeconfig {}", quoted(&path.to_string_lossy())));
        Self(format!("kubectl{} --context {}", file.unwrap_or_default(), quoted(context)))
    }

    pub fn prefix(&self) -> Text {
        Text::new(&self.0)
    }

    pub fn command(&self, words: &[&str]) -> Text {
        let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
        format!("{} {}", self.0, words.join(" ")).into()
    }

    pub(super) fn in_namespace(&self, namespace: &str, words: &[&str]) -> Text {
        self.command(&[&["-n", namespace], words].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_is_free_text_and_stays_one_word() {
        let command = Kubectl::new(None, "it's $(prod)").in_namespace("shop", &["get", "pdb"]);
        let words = ["kubectl", "--context", "it's $(prod)", "-n", "shop", "get", "pdb"];
        assert_eq!(shlex::split(&command).unwrap(), words);
    }
}
