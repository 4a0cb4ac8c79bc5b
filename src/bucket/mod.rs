//! Reads and writes the objects under one prefix of an S3, Google Cloud Storage or Azure Blob Storage bucket.
//!
//! The methods block, as those of the state folder do, and must not be called on the runtime.

mod client;
mod login;
mod transport;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{GetOptions, PutMode};
use tokio::runtime::Runtime;

use client::Client;
pub use login::{StorageCredential, StorageLogin, StorageService};

use crate::config::TeamConfig;
use crate::http::{Error, ErrorKind, Result};

const READ_CONCURRENCY: usize = 16;
/// A download gets this long once its first byte has come.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The calls have a runtime of their own, so that a lease is renewed however busy the main one is, and released after
/// that has ended.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// Keys are relative to the configured prefix.
pub struct Bucket {
    client: Client,
    prefix: String,
}

pub struct Object {
    /// This is `None` if the object is larger than the caller allowed.
    pub bytes: Option<Bytes>,
    /// By the store's clock.
    pub stored_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    Created,
    /// The key was taken, or another write to it was under way.
    Refused,
}

/// One page of keys, in lexical order.
pub struct Page {
    pub keys: Vec<String>,
    pub next: Option<String>,
}

impl Bucket {
    /// Touches neither the disk nor the network.
    pub fn new(config: &TeamConfig, login: Arc<dyn StorageLogin>) -> Self {
        Self { client: Client::new(config, login), prefix: config.url.prefix.clone() }
    }

    /// The time that the store gave in its latest reply, to the second.
    pub fn time_of_last_reply(&self) -> Timestamp {
        self.client.clock().last_reply()
    }

    /// The present by the store's clock, as far as its replies have shown it.
    pub fn now(&self) -> Timestamp {
        self.client.clock().now()
    }

    /// Returns `None` if there is no such object.
    pub fn get(&self, key: &str, max_bytes: u64) -> Result<Option<Object>> {
        block_on(self.download(key, max_bytes))
    }

    /// Reads several objects at once, and returns them in the order of the keys.
    pub fn get_all(&self, keys: &[String], max_bytes: u64) -> Result<Vec<Option<Object>>> {
        let downloads = keys.iter().map(|key| self.download(key, max_bytes));
        block_on(stream::iter(downloads).buffered(READ_CONCURRENCY).try_collect())
    }

    /// Writes an object only if the key is free. After an error, the object may or may not have been written.
    pub fn create(&self, key: &str, bytes: Bytes) -> Result<Creation> {
        self.upload(key, bytes, PutMode::Create)
    }

    pub fn overwrite(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.upload(key, bytes, PutMode::Overwrite).map(drop)
    }

    /// Lists the keys that start with `folder`. `page` is the `next` of the page before.
    pub fn list(&self, folder: &str, max_keys: usize, page: Option<String>) -> Result<Page> {
        let prefix = format!("{}{folder}", self.prefix);
        let options =
            PaginatedListOptions { max_keys: Some(max_keys), page_token: page, ..Default::default() };
        let listed = block_on(self.client.read(async |store| {
            let listing = store.list_paginated(Some(&prefix), options.clone());
            tokio::time::timeout(DOWNLOAD_TIMEOUT, listing).await.unwrap_or_else(|_| Err(client::timed_out()))
        }))?;
        let keys =
            listed.result.objects.iter().filter_map(|it| it.location.as_ref().strip_prefix(&self.prefix));
        Ok(Page {
            keys: keys.map(str::to_owned).collect(),
            next: listed.page_token.filter(|it| !it.is_empty()),
        })
    }

    fn path(&self, key: &str) -> Path {
        Path::from(format!("{}{key}", self.prefix))
    }

    async fn download(&self, key: &str, max_bytes: u64) -> Result<Option<Object>> {
        let path = self.path(key);
        let download = async |store: &dyn client::Store| {
            let found = match store.get_opts(&path, GetOptions::default()).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(None),
                found => found?,
            };
            let stated = Timestamp::from_second(found.meta.last_modified.timestamp()).ok();
            let stored_at =
                stated.filter(|at| at.as_second() > 0).unwrap_or_else(|| self.time_of_last_reply());
            if found.meta.size > max_bytes {
                return Ok(Some(Object { bytes: None, stored_at }));
            }
            let bytes = tokio::time::timeout(DOWNLOAD_TIMEOUT, found.bytes()).await;
            Ok(Some(Object { bytes: Some(bytes.map_err(|_| client::timed_out())??), stored_at }))
        };
        self.client.read(download).await
    }

    fn upload(&self, key: &str, bytes: Bytes, mode: PutMode) -> Result<Creation> {
        let path = self.path(key);
        block_on(self.client.call(async |store| {
            match store.put_opts(&path, bytes.clone().into(), mode.clone().into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(Creation::Refused),
                written => written.map(|_| Creation::Created),
            }
        }))
    }
}

fn block_on<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    match &*RUNTIME {
        Ok(runtime) => runtime.block_on(Box::pin(call)),
        Err(error) => Err(Error::new(ErrorKind::Unreachable, format!("cannot start a thread: {error}"))),
    }
}
