//! `rolltop init` writes a config from the logins on this machine.

use std::io;
use std::path::Path;

use serde::Serialize;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use toml::Value;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::output;
use crate::cli::session::{Session, require_sources};
use crate::config::{self, Auth, AuthMethod, AzureEnvironment, SourceConfig, accounts_key};
use crate::engine;
use crate::fleet::SourceName;
use crate::text::{Text, counted};

const PREAMBLE: &str = "\
# Written by `rolltop init` from the logins on this machine. It contains no secrets.
# `rolltop doctor` checks it. A misspelt key or value is an error.

# How long a rollout may make no progress, beyond its own pauses, before it is `stalled`.
# stall_after = \"10m\"
";

#[derive(clap::Args)]
#[command(after_help = "\
It writes to --config, else ROLLTOP_CONFIG, else the platform's config folder, and never overwrites a file.

Example:
  rolltop init --dry-run")]
pub struct Args {
    /// Print the config, and write no file
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct InitJson<'a> {
    path: String,
    sources: &'a [&'a SourceName],
}

pub async fn run(session: &Session, Args { dry_run }: Args) -> CommandResult {
    let path = session.global.config_file().or_else(config::default_path);
    let path = path.ok_or_else(|| Failure::usage("there is no home folder; name the file with --config"))?;
    let exists = || {
        Failure::usage(format!(
            "{} already exists and was not changed; --dry-run prints a new one",
            path.display()
        ))
    };
    if !dry_run && fs::symlink_metadata(&path).await.is_ok() {
        return Err(exists());
    }
    let mut discovery = engine::discover().await;
    let mut named = config::Config::default();
    named.add_kube_contexts(&session.global.kube_contexts);
    discovery.missing.retain(|(cloud, _)| named.sources.iter().all(|source| source.cloud != *cloud));
    discovery.sources.extend(named.sources);
    let missing: String =
        discovery.missing.iter().map(|(cloud, place)| format!("\n# No {cloud} login: {place}")).collect();
    let sources = require_sources(discovery)?;
    let text = format!("{PREAMBLE}{}{missing}", sources.iter().map(source_table).collect::<String>());
    let text = text.trim_end();
    if dry_run {
        output::print(text);
        return Ok(Exit::Success);
    }
    let unwritable = |error| Failure::failed(format!("cannot write {}: {error}", path.display()));
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).await.map_err(unwritable)?;
    }
    match create_new(&path, text).await {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(exists()),
        result => result.map_err(unwritable)?,
    }
    let names: Vec<_> = sources.iter().map(|source| &source.name).collect();
    if session.wants_json() {
        output::print_json(&InitJson { path: path.display().to_string(), sources: &names });
    } else {
        output::print(format!(
            "Wrote {} with {}: {}.",
            path.display(),
            counted(names.len(), "source"),
            Text::list(&names, 10)
        ));
        output::eprint("Check it with `rolltop doctor`, or open the console with `rolltop`.");
    }
    Ok(Exit::Success)
}

async fn create_new(path: &Path, text: &str) -> io::Result<()> {
    let mut file = fs::File::create_new(path).await?;
    file.write_all(format!("{text}\n").as_bytes()).await?;
    file.flush().await
}

fn source_table(source: &SourceConfig) -> String {
    let auth = match &source.auth {
        Auth::Ambient => None,
        Auth::TokenEnv(name) => Some(("token_env", name.as_str().into())),
        Auth::TokenCommand(command) => Some(("token_command", command.clone().into())),
        Auth::Method(AuthMethod::Cli) => Some(("auth", "cli".into())),
        Auth::Method(AuthMethod::Environment) => Some(("auth", "environment".into())),
        Auth::Method(AuthMethod::File) => Some(("auth", "file".into())),
        Auth::Method(AuthMethod::Metadata) => Some(("auth", "metadata".into())),
    };
    let environment = source.environment.map(|environment| match environment {
        AzureEnvironment::Public => "public",
        AzureEnvironment::UsGovernment => "us-government",
        AzureEnvironment::China => "china",
    });
    let keys: [Option<(&str, Value)>; 7] = [
        Some(("name", source.name.as_str().into())),
        Some(("cloud", source.cloud.to_string().into())),
        (!source.accounts.is_empty()).then(|| (accounts_key(source.cloud), source.accounts.clone().into())),
        source.profile.as_deref().map(|profile| ("profile", profile.into())),
        environment.map(|environment| ("environment", environment.into())),
        source.quota_project.as_deref().map(|project| ("quota_project", project.into())),
        auth,
    ];
    let keys: String = keys.into_iter().flatten().map(|(key, value)| format!("{key} = {value}\n")).collect();
    format!(
        "\n[[source]]\n{keys}guard = \"{}\"   # read-only | production | relaxed\n\
         min_healthy = \"{}\"    # the share of a group that must keep serving\n\
         # names = [\"web-*\"]    # only groups with these names\n",
        source.guard, source.min_healthy
    )
}
