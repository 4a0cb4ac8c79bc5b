//! Chooses where a source's credentials come from, and tells the operator how to renew them.

use std::path::Path;

use aws_credential_types::Credentials;

use super::chain::{BaseCredentials, Chain, MetadataService, WebIdentityEnv};
use super::fetch::{Fetcher, from_command, from_environment, from_json};
use crate::clouds::aws::ids::Region;
use crate::clouds::aws::shared_config::{self, SharedConfig};
use crate::clouds::shared::auth::variable;
use crate::config::{Auth, AuthMethod, SourceConfig};
use crate::http::{Error, Result};
use crate::text::quoted;

/// Where a source gets its credentials.
pub enum KeySource {
    Environment,
    Profile {
        name: String,
        web_identity_env: WebIdentityEnv,
        may_use_metadata: bool,
    },
    Cli {
        profile: String,
    },
    Metadata {
        profile: String,
    },
    /// This variant and `Command` supply credentials in `credential_process` format.
    JsonVariable(String),
    Command(Vec<String>),
}

impl KeySource {
    pub fn of(config: &SourceConfig) -> Self {
        let (name, is_named) =
            (shared_config::selected_profile_name(config.profile.as_deref()), config.profile.is_some());
        match &config.auth {
            Auth::TokenEnv(variable) => Self::JsonVariable(variable.clone()),
            Auth::TokenCommand(command) => Self::Command(command.clone()),
            Auth::Method(AuthMethod::Environment) => Self::Environment,
            Auth::Method(AuthMethod::Cli) => Self::Cli { profile: name },
            Auth::Method(AuthMethod::Metadata) if is_named => {
                Self::Profile { name, web_identity_env: WebIdentityEnv::Ignored, may_use_metadata: true }
            }
            Auth::Method(AuthMethod::Metadata) => Self::Metadata { profile: name },
            // A profile named in the source takes precedence, so that keys left in the environment cannot switch the
            // account.
            Auth::Ambient if !is_named && shared_config::has_keys_in_environment() => Self::Environment,
            Auth::Ambient if !is_named => {
                Self::Profile { name, web_identity_env: WebIdentityEnv::Read, may_use_metadata: false }
            }
            Auth::Ambient | Auth::Method(AuthMethod::File) => {
                Self::Profile { name, web_identity_env: WebIdentityEnv::Ignored, may_use_metadata: false }
            }
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Environment => "the keys in AWS_ACCESS_KEY_ID".into(),
            Self::Profile { name, web_identity_env: WebIdentityEnv::Read, .. }
                if shared_config::has_web_identity() =>
            {
                format!("profile {name} or the web identity")
            }
            Self::Profile { name, .. } | Self::Cli { profile: name } => format!("profile {name}"),
            Self::Metadata { .. } => "this machine's role".into(),
            Self::JsonVariable(name) => format!("the keys in {name}"),
            Self::Command(_) => "the keys from token_command".into(),
        }
    }

    /// Says how to get valid credentials. `config` is `None` if the files are unreadable or have not been read.
    pub fn fix(&self, config: Option<&SharedConfig>) -> String {
        match self {
            Self::Environment => {
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to valid keys and start rolltop again".into()
            }
            Self::Profile { name, web_identity_env, .. } => fix_profile(config, name, *web_identity_env),
            Self::Cli { profile } => fix_profile(config, profile, WebIdentityEnv::Ignored),
            Self::Metadata { .. } => "give this machine or task a role".into(),
            Self::JsonVariable(name) => format!("set {name} to valid keys and start rolltop again"),
            Self::Command(_) => "run the source's token_command yourself, and sign in if it asks".into(),
        }
    }

    /// Fetches credentials. A role is assumed through STS in `region`. An error in `config` matters only to sources
    /// that need the files.
    pub async fn fetch(
        &self,
        config: Result<&SharedConfig, &Error>,
        region: &Region,
        ca_file: Option<&Path>,
    ) -> Result<Credentials> {
        let fix = self.fix(config.ok());
        let fetched = match self {
            Self::Environment => from_environment(),
            Self::Profile { name, web_identity_env, may_use_metadata } => {
                let profiles = config.map_err(Error::clone)?;
                let chain = Chain::of(profiles, name, *web_identity_env)
                    .map_err(|why| Error::signed_out(why, fix.clone()))?;
                if matches!(chain.base, BaseCredentials::Metadata(_)) && !may_use_metadata {
                    return Err(Error::signed_out(
                        format!("profile {} gets its keys from a metadata address", chain.base_profile),
                        "allow that with `auth = \"metadata\"` beside the source's `profile`",
                    ));
                }
                Fetcher { profiles, profile: name, region, ca_file }.chain(&chain).await
            }
            Self::Metadata { profile } => {
                let is_set = |kind| variable(&format!("AWS_CONTAINER_CREDENTIALS_{kind}_URI")).is_some();
                let metadata = if is_set("RELATIVE") || is_set("FULL") {
                    MetadataService::Container
                } else {
                    MetadataService::Instance
                };
                Fetcher { profiles: config.map_err(Error::clone)?, profile, region, ca_file }
                    .metadata(metadata)
                    .await
            }
            Self::Cli { profile } => {
                let command =
                    ["aws", "configure", "export-credentials", "--format", "process", "--profile", profile];
                from_command(&command.map(str::to_owned)).await
            }
            Self::JsonVariable(name) => {
                variable(name).map_or_else(|| Err("it is not set".into()), |json| from_json(&json))
            }
            Self::Command(command) => from_command(command).await,
        };
        fetched.map_err(|why| Error::signed_out(format!("{}: {why}", self.describe()), fix))
    }
}

fn fix_profile(config: Option<&SharedConfig>, name: &str, web_identity_env: WebIdentityEnv) -> String {
    let flag = |name: &str| format!("--profile {}", quoted(name));
    // The error that this fix goes with already says what is wrong with the profile.
    let Some(Ok(chain)) = config.map(|config| Chain::of(config, name, web_identity_env)) else {
        return format!("run `aws configure {}`, or edit the AWS config file", flag(name));
    };
    let base = &chain.base_profile;
    match chain.base {
        _ if chain.roles.iter().any(|role| role.mfa_serial.is_some()) => {
            format!("run `aws sts get-caller-identity {}`, and enter the MFA code", flag(name))
        }
        BaseCredentials::Sso(_) => format!("run `aws sso login {}`", flag(base)),
        BaseCredentials::Login { .. } => format!("run `aws login {}`", flag(base)),
        BaseCredentials::Process(_) => format!("run the credential_process of profile {base} yourself"),
        BaseCredentials::WebIdentity { token_file, role, .. } => {
            format!("check that the token in {token_file} may assume {role}")
        }
        BaseCredentials::Keys(_) => format!("run `aws configure {}`", flag(base)),
        BaseCredentials::Environment => KeySource::Environment.fix(config),
        BaseCredentials::Metadata(_) => "give this machine or task a role".into(),
    }
}
