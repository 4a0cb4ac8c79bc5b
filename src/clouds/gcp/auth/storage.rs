//! Finds Google Cloud Storage and signs in to it.

use async_trait::async_trait;
use url::Url;

use super::chain::FileQuota;
use crate::bucket::{StorageCredential, StorageLogin, StorageService};
use crate::config::SourceConfig;
use crate::http::{Error, Result, TokenSource, Trust};

pub struct GcsLogin {
    access: SourceConfig,
    tokens: Box<dyn TokenSource>,
}

impl GcsLogin {
    pub fn new(access: &SourceConfig) -> Self {
        Self { access: access.clone(), tokens: super::token_source(access, FileQuota::default()) }
    }
}

#[async_trait]
impl StorageLogin for GcsLogin {
    async fn service(&self, _: Option<&str>) -> Result<StorageService> {
        let url =
            self.access.endpoint.clone().map_or_else(|| Url::parse("https://storage.googleapis.com"), Ok);
        let url = url.map_err(|error| Error::malformed(error.to_string()))?;
        Ok(StorageService { url, region: None, trust: Trust::of(self.access.ca_file.as_deref(), None) })
    }

    async fn credential(&self, _: &StorageService) -> Result<StorageCredential> {
        self.tokens.fetch().await.map(StorageCredential::Bearer)
    }

    fn fix(&self) -> String {
        self.tokens.fix()
    }
}
