//! Finds a Blob Storage account and signs in to it.

use std::sync::Arc;

use async_trait::async_trait;
use url::{Host, Url};

use super::cli::CliTokenSource;
use super::{AuthContext, IdentityTokenSource};
use crate::bucket::{StorageCredential, StorageLogin, StorageService};
use crate::clouds::shared::auth::{configured, variable};
use crate::config::{Auth, AuthMethod, SourceConfig};
use crate::http::{Error, Result, TokenSource, Trust, is_loopback};

/// It is the same in every Azure cloud.
const AUDIENCE: &str = "https://storage.azure.com";
const KEY_VARIABLES: [&str; 2] = ["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"];

pub struct BlobLogin {
    account: String,
    endpoint: Option<Url>,
    auth: Arc<AuthContext>,
    tokens: Box<dyn TokenSource>,
}

impl BlobLogin {
    pub fn new(account: &str, access: &SourceConfig) -> Self {
        let auth = Arc::new(AuthContext { audience: Some(AUDIENCE), ..AuthContext::new(access) });
        let tokens: Box<dyn TokenSource> = match configured(&access.auth) {
            Some(tokens) => tokens,
            None if auth.uses_cli() => Box::new(CliTokenSource { arm: AUDIENCE, account: None }),
            None => Box::new(IdentityTokenSource(Arc::clone(&auth))),
        };
        Self { account: account.to_owned(), endpoint: access.endpoint.clone(), auth, tokens }
    }

    /// A key that was left in the environment may be another account's, so by default the account must be named too.
    fn account_key(&self) -> Option<String> {
        let is_ours = variable("AZURE_STORAGE_ACCOUNT").map(|name| name.eq_ignore_ascii_case(&self.account));
        let may_use = match self.auth.auth {
            Auth::Method(AuthMethod::Environment) => is_ours != Some(false),
            Auth::Ambient => is_ours == Some(true),
            _ => false,
        };
        KEY_VARIABLES.into_iter().find_map(variable).filter(|_| may_use)
    }
}

#[async_trait]
impl StorageLogin for BlobLogin {
    async fn service(&self, _: Option<&str>) -> Result<StorageService> {
        self.auth.load_endpoints().await;
        let [domain, _] = self.auth.endpoints().blob_domains;
        let url = match &self.endpoint {
            // Where the host cannot name the account, the path does.
            Some(endpoint) if is_loopback(endpoint) || !matches!(endpoint.host(), Some(Host::Domain(_))) => {
                endpoint.join(&self.account)
            }
            Some(endpoint) => Ok(endpoint.clone()),
            None => Url::parse(&format!("https://{}{domain}", self.account)),
        };
        let url = url.map_err(|error| Error::malformed(error.to_string()))?;
        Ok(StorageService { url, region: None, trust: Trust::of(self.auth.ca_file.as_deref(), None) })
    }

    async fn credential(&self, _: &StorageService) -> Result<StorageCredential> {
        match self.account_key() {
            Some(key) => Ok(StorageCredential::AzureAccountKey(key.into())),
            None => self.tokens.fetch().await.map(StorageCredential::Bearer),
        }
    }

    fn fix(&self) -> String {
        if self.account_key().is_some() { "check AZURE_STORAGE_KEY".into() } else { self.tokens.fix() }
    }
}
