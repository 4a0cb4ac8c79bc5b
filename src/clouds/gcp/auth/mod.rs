//! Signs requests to Google, and finds the logins on this machine.

mod chain;
mod gcloud;
mod login;
mod storage;

use async_trait::async_trait;
use http::HeaderValue;
use url::Url;

use self::chain::{Chain, FileQuota};
pub use self::login::{default_project, discover};
pub use self::storage::GcsLogin;
use crate::clouds::shared::auth::{self, variable};
use crate::config::{Auth, SourceConfig};
use crate::http::{Bearer, Error, Result, Signer, TokenSource};

/// Signs requests with a bearer token and the quota project.
pub struct GoogleSigner {
    bearer: Bearer,
    quota_project: Option<String>,
    file_quota: FileQuota,
}

impl GoogleSigner {
    pub fn new(config: &SourceConfig) -> Self {
        let file_quota = FileQuota::default();
        let source = token_source(config, file_quota.clone());
        let quota_project = config.quota_project.clone().or_else(|| variable("GOOGLE_CLOUD_QUOTA_PROJECT"));
        Self { bearer: Bearer::new(source), quota_project, file_quota }
    }
}

fn token_source(config: &SourceConfig, file_quota: FileQuota) -> Box<dyn TokenSource> {
    let method = match config.auth {
        Auth::Method(method) => Some(method),
        _ => None,
    };
    auth::configured(&config.auth).unwrap_or_else(|| Box::new(Chain { method, file_quota }))
}

#[async_trait]
impl Signer for GoogleSigner {
    async fn sign(&self, request: &mut reqwest::Request, vendor_url: &Url) -> Result<()> {
        self.bearer.sign(request, vendor_url).await?;
        let from_file = || self.file_quota.lock().clone();
        if let Some(project) = self.quota_project.clone().or_else(from_file) {
            let value = HeaderValue::from_str(&project).map_err(|_| {
                Error::signed_out(format!("{project:?} is not a project"), "check the quota project")
            })?;
            request.headers_mut().insert("x-goog-user-project", value);
        }
        Ok(())
    }

    async fn invalidate(&self, request: &reqwest::Request) {
        self.bearer.invalidate(request).await;
    }

    fn fix(&self) -> String {
        self.bearer.fix()
    }

    fn identity(&self) -> Option<String> {
        self.bearer.identity()
    }
}
