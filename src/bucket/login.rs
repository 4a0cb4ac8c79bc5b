//! Gives `object_store` credentials from rolltop's own logins. Its default chains fall back to a metadata address.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::azure::{AzureAccessKey, AzureCredential};
use object_store::gcp::GcpCredential;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::http::{Credential, Error, Result, Token, TokenCache, Trust};

/// How one cloud finds its object store and signs in to it.
#[async_trait]
pub trait StorageLogin: Send + Sync {
    /// `region` is set if the config names one, or if the store has said that the bucket is there.
    async fn service(&self, region: Option<&str>) -> Result<StorageService>;

    async fn credential(&self, service: &StorageService) -> Result<StorageCredential>;

    /// Says how to sign in again.
    fn fix(&self) -> String;
}

#[derive(Clone)]
pub struct StorageService {
    /// The URL that the bucket's name is appended to.
    pub url: Url,
    pub region: Option<String>,
    pub trust: Trust,
}

#[derive(Clone)]
pub enum StorageCredential {
    Bearer(Token),
    AwsKeys { id: String, secret: SecretString, session: Option<SecretString>, expires_at: Option<Timestamp> },
    AzureAccountKey(SecretString),
}

impl StorageCredential {
    fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Bearer(token) => vec![token.secret.expose_secret()],
            Self::AzureAccountKey(key) => vec![key.expose_secret()],
            Self::AwsKeys { id, secret, session, .. } => [id, secret.expose_secret()]
                .into_iter()
                .chain(session.iter().map(|it| it.expose_secret()))
                .collect(),
        }
    }
}

impl Credential for StorageCredential {
    fn expires_at(&self) -> Option<Timestamp> {
        match self {
            Self::Bearer(token) => token.expires_at,
            Self::AwsKeys { expires_at, .. } => *expires_at,
            Self::AzureAccountKey(_) => None,
        }
    }

    /// A rejected credential is dropped together with its whole cache.
    fn is_used_by(&self, _: &reqwest::Request) -> bool {
        true
    }
}

/// Caches a login's credential.
pub(super) struct Credentials {
    login: Arc<dyn StorageLogin>,
    service: StorageService,
    cache: TokenCache<StorageCredential>,
    latest: Mutex<Option<StorageCredential>>,
}

impl Credentials {
    pub fn new(login: Arc<dyn StorageLogin>, service: StorageService) -> Self {
        Self { login, service, cache: TokenCache::default(), latest: Mutex::default() }
    }

    pub async fn get(&self) -> Result<StorageCredential> {
        let credential = self.cache.get(self.login.credential(&self.service)).await?;
        if !credential.secrets().iter().all(|secret| secret.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::signed_out("the credential is not one line of text", self.login.fix()));
        }
        *self.latest.lock() = Some(credential.clone());
        Ok(credential)
    }

    /// Removes the credential from a store's message, which may quote it.
    pub fn redact(&self, message: &str) -> String {
        let latest = self.latest.lock();
        let secrets = latest.iter().flat_map(StorageCredential::secrets).filter(|secret| secret.len() >= 8);
        secrets.fold(crate::text::redact_text(message).to_string(), |message, secret| {
            message.replace(secret, crate::text::REDACTED)
        })
    }

    /// Returns the credentials in the form that one store's client takes.
    pub fn provider<T: FromLogin>(self: &Arc<Self>) -> Arc<dyn CredentialProvider<Credential = T>> {
        Arc::new(Provider { credentials: Arc::clone(self), convert: T::from_login })
    }
}

pub(super) trait FromLogin: Sized + Send + Sync + 'static {
    fn from_login(credential: StorageCredential) -> Option<Self>;
}

impl FromLogin for AwsCredential {
    fn from_login(credential: StorageCredential) -> Option<Self> {
        let StorageCredential::AwsKeys { id, secret, session, .. } = credential else { return None };
        let token = session.map(|token| token.expose_secret().to_owned());
        Some(Self { key_id: id, secret_key: secret.expose_secret().to_owned(), token })
    }
}

impl FromLogin for GcpCredential {
    fn from_login(credential: StorageCredential) -> Option<Self> {
        let StorageCredential::Bearer(token) = credential else { return None };
        Some(Self { bearer: token.secret.expose_secret().to_owned() })
    }
}

impl FromLogin for AzureCredential {
    fn from_login(credential: StorageCredential) -> Option<Self> {
        match credential {
            StorageCredential::Bearer(token) => {
                Some(Self::BearerToken(token.secret.expose_secret().to_owned()))
            }
            StorageCredential::AzureAccountKey(key) => {
                AzureAccessKey::try_new(key.expose_secret()).ok().map(Self::AccessKey)
            }
            StorageCredential::AwsKeys { .. } => None,
        }
    }
}

struct Provider<T> {
    credentials: Arc<Credentials>,
    convert: fn(StorageCredential) -> Option<T>,
}

impl<T> fmt::Debug for Provider<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("rolltop's login")
    }
}

#[async_trait]
impl<T: Send + Sync> CredentialProvider for Provider<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let unusable =
            || Error::signed_out("the credential is not valid for this store", self.credentials.login.fix());
        let converted = self.credentials.get().await.and_then(|it| (self.convert)(it).ok_or_else(unusable));
        converted.map(Arc::new).map_err(super::client::wrapped)
    }
}
