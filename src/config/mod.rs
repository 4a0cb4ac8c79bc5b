//! Finds, parses and validates the config file.

mod console;
mod kubernetes;
mod names;
mod paths;
mod read_source;
mod source;
mod spelling;
mod syntax;
mod table;
mod team;
mod view;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

pub use console::{ConsoleConfig, KeyBinding};
pub use kubernetes::KubernetesConfig;
pub use paths::{default_path, state_dir};
pub use read_source::accounts_key;
pub use source::{Auth, AuthMethod, AzureEnvironment, GroupFilter, SourceConfig};
pub use spelling::{closest_match, parse_duration};
pub use syntax::InvalidSetting;
use syntax::LineIndex;
use table::{Setting, Table};
pub use team::{BucketUrl, StoreKind, TeamConfig};
pub use view::{Selection, View, Views};

use crate::fleet::CloudName;
use crate::text::read_text;

/// The validated config, with defaults filled in.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// This is `None` when there is no file.
    pub path: Option<PathBuf>,
    /// If there are none, the logins found on this machine are used.
    pub sources: Vec<SourceConfig>,
    pub console: ConsoleConfig,
    pub team: Option<TeamConfig>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the config {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}, {problem}", path.display())]
    Invalid { path: PathBuf, problem: InvalidSetting },
    #[error("{variable} {0}", variable = team::URL_VARIABLE)]
    TeamUrl(&'static str),
}

impl Config {
    /// Loads the `explicit` file, which must exist, or else the one in the platform's config folder if there is one.
    pub fn load(explicit: Option<&Path>) -> Result<Self, Error> {
        let team_url = team::url_from_variable().map_err(Error::TeamUrl)?;
        let without_file = || Self { team: team_url.clone().map(TeamConfig::new), ..Self::default() };
        let Some(path) = explicit.map(Path::to_owned).or_else(default_path) else {
            return Ok(without_file());
        };
        let text = match read_text(&path) {
            Ok(text) => text,
            // A dangling symlink is an error, because ignoring it would silently drop the guards that it sets.
            Err(cause)
                if explicit.is_none() && cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() =>
            {
                return Ok(without_file());
            }
            Err(cause) => return Err(Error::Unreadable { path, cause }),
        };
        let mut config = match Self::parse_with(&text, team_url) {
            Ok(config) => config,
            Err(problem) => return Err(Error::Invalid { path, problem }),
        };
        for source in &mut config.sources {
            for file in source.ca_file.iter_mut().chain(&mut source.kubernetes.kubeconfig) {
                *file = paths::resolve(&path, file);
            }
        }
        if let Some(file) = config.team.as_mut().and_then(|team| team.access.ca_file.as_mut()) {
            *file = paths::resolve(&path, file);
        }
        Ok(Self { path: Some(path), ..config })
    }

    /// Adds a source for the Karpenter NodePools of these contexts. A context that a source already has stays with
    /// that one, so that its guard level holds.
    pub fn add_kube_contexts(&mut self, contexts: &[String]) {
        let mut accounts: Vec<String> = Vec::new();
        for context in contexts {
            let has_it =
                |it: &SourceConfig| it.cloud == CloudName::Kubernetes && it.accounts.contains(context);
            if !self.sources.iter().any(has_it) && !accounts.contains(context) {
                accounts.push(context.clone());
            }
        }
        let is_free =
            |name: &String| !self.sources.iter().any(|it| it.name.as_str().eq_ignore_ascii_case(name));
        let mut names =
            std::iter::once("karpenter".to_owned()).chain((2..).map(|n| format!("karpenter-{n}")));
        if let Some(name) = names.find(is_free).filter(|_| !accounts.is_empty()) {
            self.sources.push(SourceConfig { accounts, ..SourceConfig::new(&name, CloudName::Kubernetes) });
        }
    }

    /// Loads only the team. The journal can be read with a config that is broken, unless that config names a team.
    pub fn load_team(explicit: Option<&Path>) -> Result<Option<TeamConfig>, Error> {
        let names_a_team = |path: &Path| {
            let is_team = |line: &str| line.trim_start_matches([' ', '\t', '[']).starts_with("team");
            read_text(path).is_ok_and(|text| text.lines().any(is_team))
        };
        match Self::load(explicit) {
            Err(Error::Unreadable { path, .. } | Error::Invalid { path, .. })
                if !names_a_team(&path) && team::url_from_variable() == Ok(None) =>
            {
                Ok(None)
            }
            loaded => loaded.map(|config| config.team),
        }
    }

    pub fn parse(text: &str) -> Result<Self, InvalidSetting> {
        Self::parse_with(text, None)
    }

    fn parse_with(text: &str, team_url: Option<BucketUrl>) -> Result<Self, InvalidSetting> {
        let text = syntax::with_plain_spaces(text);
        let document = syntax::parse(&text)?;
        let lines = LineIndex::of(&text);
        let top = Table::new(&lines, &document, 1);
        if top.settings().next().is_none() {
            return Err(InvalidSetting::new(
                1,
                "the file has no settings; add a [[source]], or delete the file",
            ));
        }
        for setting in top.settings().filter(|setting| setting.key() != "stall_after") {
            if read_source::is_key(setting.key()) {
                return Err(setting.invalid("belongs under a [[source]] line"));
            }
        }
        top.deny_unknown_keys(&["source", "stall_after", "console", "keys", "view", "team"])?;

        let stall_after = top.read("stall_after", Setting::duration)?;
        let (mut sources, mut names) = (Vec::new(), HashSet::new());
        for table in top.read("source", Setting::tables)?.unwrap_or_default() {
            let source = read_source::read(&table, stall_after)?;
            if !names.insert(source.name.as_str().to_ascii_lowercase()) {
                return Err(table.require("name")?.invalid("is the same as an earlier source's"));
            }
            sources.push(source);
        }
        let console = ConsoleConfig { views: Views::read(&top, &sources)?, ..ConsoleConfig::read(&top)? };
        Ok(Self { path: None, sources, console, team: TeamConfig::read(&top, team_url)? })
    }
}

#[cfg(test)]
mod tests;
