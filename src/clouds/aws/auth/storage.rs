//! Finds S3 and signs in to it, as the AWS CLI would.

use async_trait::async_trait;
use jiff::Timestamp;

use super::source::KeySource;
use crate::bucket::{StorageCredential, StorageLogin, StorageService};
use crate::clouds::aws::ids::Region;
use crate::clouds::aws::shared_config::{self, ServiceName, SharedConfig};
use crate::config::SourceConfig;
use crate::http::{Error, Result, Trust};

/// S3 answers here for every bucket, if only to name the bucket's own region.
const DEFAULT_REGION: &str = "us-east-1";

pub struct S3Login {
    access: SourceConfig,
    keys: KeySource,
}

impl S3Login {
    pub fn new(access: &SourceConfig) -> Self {
        Self { access: access.clone(), keys: KeySource::of(access) }
    }
}

#[async_trait]
impl StorageLogin for S3Login {
    async fn service(&self, region: Option<&str>) -> Result<StorageService> {
        let profile = shared_config::selected_profile_name(self.access.profile.as_deref());
        let config = SharedConfig::load().await;
        let files = config.as_ref().ok();
        let region = region.map(str::to_owned).or_else(|| files?.region(&profile));
        let region = region.unwrap_or_else(|| DEFAULT_REGION.into());
        let url = match &self.access.endpoint {
            // A compatible store may have regions of its own.
            Some(endpoint) => endpoint.clone(),
            None => {
                let region =
                    Region::parse(&region).map_err(|error| error.with_fix("correct the team's `region`"))?;
                config.as_ref().map_err(Error::clone)?.endpoint(&profile, ServiceName::S3, &region)?
            }
        };
        let bundle = files.and_then(|files| files.ca_bundle(&profile));
        Ok(StorageService {
            url,
            region: Some(region),
            trust: Trust::of(self.access.ca_file.as_deref(), bundle),
        })
    }

    async fn credential(&self, service: &StorageService) -> Result<StorageCredential> {
        let region = Region::parse(service.region.as_deref().unwrap_or_default());
        let region = region.or_else(|_| Region::parse(DEFAULT_REGION))?;
        let config = SharedConfig::load().await;
        let keys =
            Box::pin(self.keys.fetch(config.as_ref(), &region, self.access.ca_file.as_deref())).await?;
        Ok(StorageCredential::AwsKeys {
            id: keys.access_key_id().to_owned(),
            secret: keys.secret_access_key().into(),
            session: keys.session_token().map(Into::into),
            expires_at: keys.expiry().and_then(|at| Timestamp::try_from(at).ok()),
        })
    }

    fn fix(&self) -> String {
        self.keys.fix(None)
    }
}
