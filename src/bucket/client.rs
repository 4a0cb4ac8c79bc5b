//! Builds the `object_store` client on first use, and turns its errors into rolltop's own.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::{ObjectStore, RetryConfig};
use tokio::sync::Mutex;

use super::StorageLogin;
use super::login::Credentials;
use super::transport::{StoreClock, Transport};
use crate::config::{BucketUrl, StoreKind, TeamConfig};
use crate::http::{Error, ErrorKind, Result, client_with_trust};

const RETRY_DELAY: Duration = Duration::from_millis(100);

pub trait Store: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Store for T {}

pub struct Client {
    url: BucketUrl,
    login: Arc<dyn StorageLogin>,
    clock: Arc<StoreClock>,
    state: Mutex<State>,
}

struct State {
    region: Option<String>,
    connection: Option<Arc<Connection>>,
}

struct Connection {
    store: Box<dyn Store>,
    credentials: Arc<Credentials>,
    transport: Transport,
}

impl Client {
    pub fn new(config: &TeamConfig, login: Arc<dyn StorageLogin>) -> Self {
        let state = Mutex::new(State { region: config.region.clone(), connection: None });
        Self { url: config.url.clone(), login, clock: Arc::default(), state }
    }

    pub fn clock(&self) -> &StoreClock {
        &self.clock
    }

    /// Like [`Self::call`], but tries once more after a transient error that came quickly.
    pub async fn read<T>(&self, read: impl AsyncFn(&dyn Store) -> object_store::Result<T>) -> Result<T> {
        let began = std::time::Instant::now();
        match self.call(&read).await {
            Err(error) if error.is_transient() && began.elapsed() < Duration::from_secs(1) => {
                tokio::time::sleep(RETRY_DELAY).await;
                self.call(&read).await
            }
            result => result,
        }
    }

    /// Makes a call. It is repeated only if the store rejected the credential or named another region, since it
    /// then had no effect.
    pub async fn call<T>(&self, call: impl AsyncFn(&dyn Store) -> object_store::Result<T>) -> Result<T> {
        let mut may_repeat = true;
        loop {
            let connection = self.connection().await?;
            let error = match call(&*connection.store).await {
                Ok(value) => return Ok(value),
                Err(error) => self.unwrapped(&error, &connection.credentials),
            };
            let region = connection.transport.take_other_region();
            let was_rejected = error.kind == ErrorKind::SignedOut && error.status.is_some();
            if !(was_rejected || region.is_some()) || !std::mem::take(&mut may_repeat) {
                return Err(error);
            }
            let mut state = self.state.lock().await;
            *state = State { region: region.or(state.region.take()), connection: None };
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let mut state = self.state.lock().await;
        if let Some(connection) = &state.connection {
            return Ok(Arc::clone(connection));
        }
        let connection = Arc::new(self.connect(state.region.as_deref()).await?);
        Ok(Arc::clone(state.connection.insert(connection)))
    }

    async fn connect(&self, region: Option<&str>) -> Result<Connection> {
        fn boxed(store: impl Store) -> Box<dyn Store> {
            Box::new(store)
        }
        let service = self.login.service(region).await?;
        let http = client_with_trust(Some(&service.url), &service.trust).await?;
        let transport = Transport::new(http, Arc::clone(&self.clock), service.region.clone());
        let credentials = Arc::new(Credentials::new(Arc::clone(&self.login), service.clone()));
        // A conditional write that is sent twice would be refused by its own first copy.
        let no_retries = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let (endpoint, bucket) = (service.url.as_str().trim_end_matches('/'), &self.url.bucket);
        let store = match &self.url.store {
            StoreKind::S3 => AmazonS3Builder::new()
                .with_endpoint(endpoint)
                .with_region(service.region.unwrap_or_default())
                .with_bucket_name(bucket)
                .with_allow_http(true)
                .with_credentials(credentials.provider())
                .with_http_connector(transport.clone())
                .with_retry(no_retries)
                .build()
                .map(boxed),
            StoreKind::Gcs => GoogleCloudStorageBuilder::new()
                .with_base_url(endpoint)
                .with_bucket_name(bucket)
                .with_credentials(credentials.provider())
                .with_http_connector(transport.clone())
                .with_retry(no_retries)
                .build()
                .map(boxed),
            StoreKind::AzureBlob { account } => MicrosoftAzureBuilder::new()
                .with_endpoint(endpoint.to_owned())
                .with_account(account)
                .with_container_name(bucket)
                .with_allow_http(true)
                .with_credentials(credentials.provider())
                .with_http_connector(transport.clone())
                .with_retry(no_retries)
                .build()
                .map(boxed),
        };
        let store = store.map_err(|error| Error::new(ErrorKind::Rejected, error.to_string()))?;
        Ok(Connection { store, credentials, transport })
    }

    /// Finds the error that the transport or the login raised, among the causes of `object_store`'s.
    fn unwrapped(&self, error: &object_store::Error, credentials: &Credentials) -> Error {
        let causes =
            || std::iter::successors(Some(error as &(dyn StdError + 'static)), |&cause| cause.source());
        let mut error = match causes().find_map(|cause| cause.downcast_ref::<Error>()) {
            Some(own) => own.clone(),
            None => Error::malformed(causes().last().map(ToString::to_string).unwrap_or_default()),
        };
        error.message = credentials.redact(&error.message);
        if error.kind == ErrorKind::SignedOut && error.fix.is_none() {
            error.fix = Some(self.login.fix());
        }
        error
    }
}

pub fn wrapped(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "bucket", source: Box::new(error) }
}

pub fn timed_out() -> object_store::Error {
    wrapped(Error::new(ErrorKind::Interrupted, "the download timed out"))
}
