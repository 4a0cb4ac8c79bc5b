//! Signs in to a cluster as its context says: with a token, a client certificate or a credential plugin.

use std::time::Duration;

use ::kube::config::{ExecAuthCluster, ExecConfig};
use async_trait::async_trait;
use http::{HeaderName, HeaderValue};
use jiff::Timestamp;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::kubeconfig::{Context, identity, invalid};
use crate::config::{Auth, AuthMethod, SourceConfig};
use crate::http::{Credential, Error, HelperError, Result, Signer, Token, TokenCache, run_helper_with};
use crate::text::quoted;

/// A plugin that failed is not run again for this long, because some open a browser each time.
const PLUGIN_RETRY_DELAY: Duration = Duration::from_secs(30);
const DEFAULT_PLUGIN_API: &str = "client.authentication.k8s.io/v1beta1";
/// These keep the AWS CLI and gcloud from asking a metadata service for credentials.
const NO_METADATA: [(&str, &str); 2] =
    [("AWS_EC2_METADATA_DISABLED", "true"), ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false")];

/// The login of one context.
pub(super) struct Login {
    context: Context,
    may_use_metadata: bool,
    retry_delay: Duration,
    cache: TokenCache<Issued>,
    plugin_failure: Mutex<Option<(Instant, Error)>>,
}

/// What the kubeconfig or its plugin gave. It is empty if the kubeconfig's own certificate is the login.
#[derive(Clone, Default)]
struct Issued {
    token: Option<Token>,
    certificate: Option<SecretString>,
    expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Credential for Issued {
    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }

    fn is_used_by(&self, request: &reqwest::Request) -> bool {
        self.token.as_ref().is_none_or(|token| token.is_used_by(request))
    }
}

impl Issued {
    fn token(secret: &str) -> Self {
        let token = Token { secret: secret.trim().into(), expires_at: None, identity: None };
        Self { token: Some(token).filter(|_| !secret.trim().is_empty()), ..Self::default() }
    }
}

impl Login {
    pub fn new(context: Context, source: &SourceConfig) -> Self {
        Self {
            context,
            may_use_metadata: source.auth == Auth::Method(AuthMethod::Metadata),
            retry_delay: source.timing.scale.real(PLUGIN_RETRY_DELAY),
            cache: TokenCache::default(),
            plugin_failure: Mutex::default(),
        }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Returns the client certificate that the plugin issued, if it issues one.
    pub async fn certificate(&self) -> Result<Option<SecretString>> {
        Ok(self.cache.get(self.issue()).await?.certificate)
    }

    async fn issue(&self) -> Result<Issued> {
        let user = &self.context.user;
        if let Some(path) = &user.token_file {
            let unreadable = |error| Error::signed_out(format!("tokenFile {path}: {error}"), self.fix());
            return Ok(Issued::token(&crate::text::decode(
                &tokio::fs::read(path).await.map_err(unreadable)?,
            )));
        }
        match (&user.token, &user.exec, &user.auth_provider) {
            (Some(token), ..) if !token.expose_secret().is_empty() => {
                Ok(Issued::token(token.expose_secret()))
            }
            (_, Some(plugin), _) => self.ask_plugin(plugin).await,
            (.., Some(provider)) => match provider.config.get("id-token") {
                Some(token) => Ok(Issued::token(token)),
                None => Err(Error::signed_out(
                    format!("the auth-provider {} is not supported", provider.name),
                    "write the context again with the cloud's CLI, so that it uses a credential plugin",
                )),
            },
            _ => Ok(Issued::default()),
        }
    }

    async fn ask_plugin(&self, plugin: &ExecConfig) -> Result<Issued> {
        let failure = self.plugin_failure.lock().clone();
        if let Some((_, error)) = failure.filter(|(at, _)| at.elapsed() < self.retry_delay) {
            return Err(error);
        }
        let issued = self.run_plugin(plugin).await;
        *self.plugin_failure.lock() = issued.as_ref().err().map(|error| (Instant::now(), error.clone()));
        issued
    }

    async fn run_plugin(&self, plugin: &ExecConfig) -> Result<Issued> {
        let program =
            plugin.command.as_deref().ok_or_else(|| invalid("the credential plugin has no command"))?;
        let arguments = plugin.args.as_deref().unwrap_or_default();
        let output =
            run_helper_with(program, arguments, &self.variables(plugin).await).await.map_err(|error| {
                let hint =
                    plugin.install_hint.clone().filter(|_| matches!(error, HelperError::NotInstalled(_)));
                let hint = hint.map(|hint| crate::text::Text::new(&hint).to_string());
                Error::signed_out(
                    format!("the credential plugin {error}"),
                    hint.unwrap_or_else(|| self.fix()),
                )
            })?;
        // The output is never quoted, since it may be a credential in another format.
        let nothing = || {
            Error::signed_out(format!("the credential plugin {program} printed no credential"), self.fix())
        };
        let ExecCredential { status } = serde_json::from_str(&output).map_err(|_| nothing())?;
        let pair =
            status.client_certificate_data.zip(status.client_key_data).filter(|(it, _)| !it.is_empty());
        let issued = Issued {
            certificate: pair.map(|(certificate, key)| identity(&certificate, &key)),
            expires_at: status.expiration_timestamp,
            ..Issued::token(&status.token.unwrap_or_default())
        };
        if issued.token.is_none() && issued.certificate.is_none() { Err(nothing()) } else { Ok(issued) }
    }

    /// The plugin's own variables come last, so that a kubeconfig can allow the metadata service.
    async fn variables(&self, plugin: &ExecConfig) -> Vec<(String, String)> {
        let mut spec = serde_json::Map::from_iter([("interactive".to_owned(), json!(false))]);
        if plugin.provide_cluster_info {
            let cluster = self.context.cluster.clone();
            let described =
                tokio::task::spawn_blocking(move || ExecAuthCluster::try_from(&cluster).ok()).await;
            spec.insert("cluster".to_owned(), json!(described.ok().flatten()));
        }
        let api = plugin.api_version.as_deref().unwrap_or(DEFAULT_PLUGIN_API);
        let info = json!({ "apiVersion": api, "kind": "ExecCredential", "spec": spec });
        let is_needed =
            |(name, _): &&(&str, &str)| !self.may_use_metadata && std::env::var_os(name).is_none();
        let defaults = NO_METADATA.iter().filter(is_needed).map(|&(name, value)| (name.into(), value.into()));
        let own = plugin.env.iter().flatten();
        let own = own.filter_map(|entry| Some((entry.get("name")?.clone(), entry.get("value")?.clone())));
        defaults.chain(own).chain([("KUBERNETES_EXEC_INFO".to_owned(), info.to_string())]).collect()
    }

    /// A context that acts as a less privileged user must not be used with the login's own rights.
    fn impersonate(&self, request: &mut reqwest::Request) -> Result<()> {
        let user = &self.context.user;
        let header = |name: &str, value| (format!("impersonate-{name}"), value);
        let extras = user.impersonate_user_extra.iter().flatten().flat_map(|(key, values)| {
            let key: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
            values.iter().map(move |value| header(&format!("extra-{key}"), value))
        });
        let headers = (user.impersonate.iter().map(|name| header("user", name)))
            .chain(user.impersonate_uid.iter().map(|uid| header("uid", uid)))
            .chain(user.impersonate_groups.iter().flatten().map(|group| header("group", group)))
            .chain(extras);
        for (name, value) in headers.filter(|(_, value)| !value.is_empty()) {
            let pair = HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value).ok());
            let (name, value) = pair.ok_or_else(|| invalid("the context's `as` settings cannot be sent"))?;
            request.headers_mut().append(name, value);
        }
        Ok(())
    }
}

#[async_trait]
impl Signer for Login {
    async fn sign(&self, request: &mut reqwest::Request, _: &url::Url) -> Result<()> {
        if let Some(token) = self.cache.get(self.issue()).await?.token {
            token.authorize(request)?;
        }
        self.impersonate(request)
    }

    async fn invalidate(&self, request: &reqwest::Request) {
        self.cache.invalidate(request).await;
    }

    fn fix(&self) -> String {
        let context = quoted(&self.context.name);
        format!("run `kubectl --context {context} get nodes`, and sign in if it asks")
    }

    fn identity(&self) -> Option<String> {
        self.context.user_name.clone()
    }
}
