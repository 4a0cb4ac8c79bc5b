//! Getting keys. The chain is built here, because aws-config's own ends at a metadata address.

use std::error::Error as _;
use std::time::UNIX_EPOCH;

use aws_config::Region;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use jiff::Timestamp;
use serde::Deserialize;

use super::profiles::{self, Profiles};
use crate::clouds::credentials::{run_helper, variable};
use crate::config::{Auth, AuthMethod, SourceConfig};
use crate::fleet::elapsed;
use crate::http::{Error, Result, redact_text};

pub enum KeySource {
    Variables,
    WebIdentity,
    Profile {
        name: String,
        may_use_metadata: bool,
    },
    Cli {
        profile: String,
    },
    Metadata,
    /// These two give keys as a `credential_process` does.
    JsonVariable(String),
    Command(Vec<String>),
}

impl KeySource {
    pub fn of(config: &SourceConfig) -> Self {
        let (name, is_named) = (profiles::selected(config.profile.as_deref()), config.profile.is_some());
        match &config.auth {
            Auth::TokenEnv(variable) => Self::JsonVariable(variable.clone()),
            Auth::TokenCommand(command) => Self::Command(command.clone()),
            Auth::Method(AuthMethod::Environment) => Self::Variables,
            Auth::Method(AuthMethod::Cli) => Self::Cli { profile: name },
            Auth::Method(AuthMethod::Metadata) if is_named => Self::Profile { name, may_use_metadata: true },
            Auth::Method(AuthMethod::Metadata) => Self::Metadata,
            // A profile in the source comes first, or stray keys would send it to another account.
            Auth::Ambient if !is_named && profiles::has_keys_in_variables() => Self::Variables,
            Auth::Ambient if !is_named && profiles::has_web_identity() => Self::WebIdentity,
            Auth::Ambient | Auth::Method(AuthMethod::File) => Self::Profile { name, may_use_metadata: false },
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Variables => "the keys in AWS_ACCESS_KEY_ID".into(),
            Self::WebIdentity => "the web identity".into(),
            Self::Profile { name, .. } | Self::Cli { profile: name } => format!("profile {name}"),
            Self::Metadata => "this machine's role".into(),
            Self::JsonVariable(name) => format!("the keys in {name}"),
            Self::Command(_) => "the keys from token_command".into(),
        }
    }

    pub fn fix(&self) -> String {
        match self {
            Self::Variables => {
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to valid keys and start rolltop again".into()
            }
            Self::WebIdentity => "check AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE".into(),
            Self::Profile { name, .. } | Self::Cli { profile: name } => {
                let profiles = Profiles::read();
                let base = profiles.base(name);
                let has = |key| profiles.get(&base, key).is_some();
                match () {
                    () if has("sso_account_id") => format!("run `aws sso login --profile {base}`"),
                    () if has("login_session") => format!("run `aws login --profile {base}`"),
                    () if has("credential_process") => {
                        format!("run the credential_process of profile {base} yourself")
                    }
                    () => format!("run `aws configure --profile {base}`"),
                }
            }
            Self::Metadata => "give this machine or task a role".into(),
            Self::JsonVariable(name) => format!("set {name} to valid keys and start rolltop again"),
            Self::Command(_) => "run the source's token_command yourself, and sign in if it asks".into(),
        }
    }

    /// A role is assumed through the STS of `region`.
    pub async fn fetch(&self, region: &str) -> Result<Credentials> {
        let settings = || ProviderConfig::without_region().with_region(Some(Region::new(region.to_owned())));
        let in_container = ["RELATIVE", "FULL"]
            .iter()
            .any(|it| variable(&format!("AWS_CONTAINER_CREDENTIALS_{it}_URI")).is_some());
        match self {
            Self::Variables => self.ask(EnvironmentVariableCredentialsProvider::new()).await,
            Self::WebIdentity => {
                self.ask(WebIdentityTokenCredentialsProvider::builder().configure(&settings()).build()).await
            }
            Self::Profile { name, may_use_metadata } => {
                self.ask(self.profile(name, *may_use_metadata, settings()).await?).await
            }
            Self::Metadata if in_container => {
                self.ask(EcsCredentialsProvider::builder().configure(&settings()).build()).await
            }
            Self::Metadata => {
                self.ask(ImdsCredentialsProvider::builder().configure(&settings()).build()).await
            }
            Self::Cli { profile } => {
                let command =
                    ["aws", "configure", "export-credentials", "--format", "process", "--profile", profile];
                self.run(&command.map(str::to_owned)).await
            }
            Self::JsonVariable(name) => {
                self.parse(&variable(name).ok_or_else(|| self.failure(format!("{name} is not set")))?)
            }
            Self::Command(command) => self.run(command).await,
        }
    }

    fn failure(&self, why: impl Into<String>) -> Error {
        Error::signed_out(why, self.fix())
    }

    async fn ask(&self, provider: impl ProvideCredentials) -> Result<Credentials> {
        provider.provide_credentials().await.map_err(|error| {
            // The outer errors only say that something failed.
            let causes =
                std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string);
            let cause = causes
                .filter(|cause| !cause.starts_with("Error {"))
                .last()
                .unwrap_or_else(|| error.to_string());
            self.failure(format!("{}: {}", self.describe(), redact_text(&cause)))
        })
    }

    /// The files are read anew each time, so that signing in again is noticed.
    #[expect(deprecated, reason = "aws-config has no other name for these types")]
    async fn profile(
        &self,
        name: &str,
        may_use_metadata: bool,
        settings: ProviderConfig,
    ) -> Result<ProfileFileCredentialsProvider> {
        use aws_config::profile::profile_file::{ProfileFileKind, ProfileFiles};
        let profiles = Profiles::read();
        let base = profiles.base(name);
        if let Some(source) = profiles
            .get(&base, "credential_source")
            .filter(|it| !it.eq_ignore_ascii_case("Environment") && !may_use_metadata)
        {
            let why = format!("profile {base} gets its keys from a metadata address ({source})");
            return Err(Error::signed_out(
                why,
                "allow that with `auth = \"metadata\"` beside the source's `profile`",
            ));
        }
        let mut provider = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(name);
        if !may_use_metadata {
            // Should aws-config read the files otherwise than the check above, it still gets no further.
            for source in ["Ec2InstanceMetadata", "EcsContainer"] {
                let refuse = || async {
                    Err(CredentialsError::not_loaded("a metadata address needs `auth = \"metadata\"`"))
                };
                provider = provider.with_custom_provider(source, provide_credentials_fn(refuse));
            }
        }
        let mut files = ProfileFiles::builder()
            .with_contents(ProfileFileKind::Config, &profiles.config.text)
            .with_contents(ProfileFileKind::Credentials, &profiles.credentials.text);
        // Run by aws-config, a helper would share the console's keyboard, and live on if it hung.
        if let Some(line) =
            profiles.get(&base, "credential_process").filter(|_| profiles.get(&base, "role_arn").is_none())
        {
            let shell = if cfg!(windows) { ["cmd.exe", "/C"] } else { ["/bin/sh", "-c"] };
            let keys = self.run(&[shell.map(str::to_owned).as_slice(), &[line]].concat()).await?;
            provider = provider.with_custom_provider("helper", keys);
            files = files.with_contents(
                ProfileFileKind::Credentials,
                format!("[{base}]\ncredential_source = helper\n"),
            );
        }
        Ok(provider.profile_files(files.build()).build())
    }

    async fn run(&self, command: &[String]) -> Result<Credentials> {
        let (program, arguments) =
            command.split_first().ok_or_else(|| self.failure("the command is empty"))?;
        let output = run_helper(program, arguments).await;
        self.parse(&output.map_err(|error| self.failure(format!("{}: {error}", self.describe())))?)
    }

    fn parse(&self, json: &str) -> Result<Credentials> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Keys {
            access_key_id: String,
            secret_access_key: String,
            session_token: Option<String>,
            expiration: Option<Timestamp>,
        }
        let keys: Keys = serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|_| {
            self.failure("AWS takes no bearer token, but JSON with AccessKeyId and SecretAccessKey, as from a credential_process")
        })?;
        let expiry = keys.expiration.map(|at| UNIX_EPOCH + elapsed(Timestamp::UNIX_EPOCH, at));
        Ok(Credentials::new(
            keys.access_key_id,
            keys.secret_access_key,
            keys.session_token,
            expiry,
            "rolltop",
        ))
    }
}
