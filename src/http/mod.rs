//! The HTTP client for every cloud. It handles timeouts, retries, request budgets, size limits and redaction.
//!
//! A connection has two handles. A cloud holds the [`Reader`], and only the executor is given the [`Writer`].

mod auth;
mod bucket;
mod budget;
mod client;
mod download;
mod error;
mod helper;
pub mod lenient;
mod lookups;
mod paging;
mod pollers;
mod priority;
mod profile;
mod redact;
mod request;
mod server;
mod transport;

pub use auth::{Bearer, Credential, Signer, Token, TokenCache, TokenSource};
pub use bucket::Limit;
pub use budget::{BucketCost, Quota, Usage};
pub use client::{Reader, Writer, connect};
pub use download::{SignedUrl, Tail};
pub use error::{Error, ErrorKind, Result};
pub use helper::{HelperError, run_helper, run_helper_with};
pub use lookups::{lookup, share_lookups};
pub use paging::Pages;
pub use priority::Priority;
pub use profile::ApiProfile;
pub use request::{Reply, Request};
pub use server::{Server, ServerTrust};
pub use transport::{Settings, Trust, client_with_trust, exchange, is_loopback, plain_client, rebased};
