//! Builds reqwest's client, reads replies up to a size limit, and classifies transport errors.

use std::error::Error as StdError;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::BytesMut;
use reqwest::{Certificate, Client, ClientBuilder};
use tokio::sync::Semaphore;
use url::{Host, Url};

use super::{Error, ErrorKind, Reply, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// This applies to calls that fetch tokens. API calls use their source's `call_timeout`.
const CALL_TIMEOUT: Duration = Duration::from_secs(25);
/// Polls start in bursts. Over HTTP/1, each request of a burst beyond this number costs a TLS handshake, and each
/// connection that is kept costs a buffer of up to 400 KiB. HTTP/2 needs only one connection.
const MAX_IDLE_CONNECTIONS: usize = 12;
/// The limit applies after decompression.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// Only one reply at a time grows past this, so that many endless ones cannot exhaust memory together.
const LARGE_REPLY_BYTES: usize = 16 << 20;
static LARGE_REPLY_PERMIT: Semaphore = Semaphore::const_new(1);

/// The network settings of one source.
#[derive(Clone, Debug)]
pub struct Settings {
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    pub call_timeout: Duration,
    pub time_scale: f64,
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.eq_ignore_ascii_case("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Which certificate authorities a client trusts.
#[derive(Clone, Debug)]
pub enum Trust {
    System,
    /// The system's, and those in this PEM file.
    Also(PathBuf),
    Only(PathBuf),
}

impl Trust {
    /// The source's `ca_file` takes precedence over the bundle that the vendor's own tools are configured to use.
    pub fn of(ca_file: Option<&Path>, vendor_bundle: Option<PathBuf>) -> Self {
        ca_file
            .map(|path| Self::Also(path.to_owned()))
            .or(vendor_bundle.map(Self::Only))
            .unwrap_or(Self::System)
    }
}

/// Appends the path and query of `url` to `endpoint`, which may have a path of its own.
pub fn rebased(url: &Url, endpoint: &Url) -> Url {
    let mut moved = endpoint.clone();
    if url.path() != "/" {
        moved.set_path(&format!("{}{}", endpoint.path().trim_end_matches('/'), url.path()));
    }
    moved.set_query(url.query());
    moved
}

/// Like [`client_with_trust`], with the system's certificates and those in `ca_file`.
pub async fn plain_client(destination: Option<&Url>, ca_file: Option<&Path>) -> Result<Client> {
    client_with_trust(destination, &Trust::of(ca_file, None)).await
}

/// Builds a client that follows no redirects, for calls to `destination` or, without one, to the vendors.
pub async fn client_with_trust(destination: Option<&Url>, trust: &Trust) -> Result<Client> {
    let (destination, trust) = (destination.cloned(), trust.clone());
    load_certificates(move || build_client(destination.as_ref(), &trust)).await
}

/// Runs `load` on a blocking thread, because it reads certificates or their settings from files.
pub(super) async fn load_certificates<T: Send + 'static>(
    load: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(load)
        .await
        .map_err(|error| Error::new(ErrorKind::Certificate, format!("cannot load certificates: {error}")))?
}

/// The settings that every client has.
pub(super) fn client_builder(destination: Option<&Url>) -> ClientBuilder {
    // Google compresses only for agents that name gzip.
    let builder = Client::builder()
        .user_agent(concat!("rolltop/", env!("CARGO_PKG_VERSION"), " (gzip)"))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(CALL_TIMEOUT);
    if destination.is_some_and(is_loopback) { builder.no_proxy() } else { builder }
}

fn build_client(destination: Option<&Url>, trust: &Trust) -> Result<Client> {
    let builder = client_builder(destination);
    let builder = match trust {
        // Loading the system's roots is slow, and fails on a host that has none.
        _ if destination.is_some_and(|url| url.scheme() == "http") => builder.tls_certs_only([]),
        Trust::System => builder,
        Trust::Also(path) => builder.tls_certs_merge(certificates("ca_file", path)?),
        Trust::Only(path) => builder.tls_certs_only(certificates("the CA bundle", path)?),
    };
    builder.build().map_err(|error| Error::new(ErrorKind::Certificate, causes(&error)))
}

pub(super) fn certificates(what: &str, path: &Path) -> Result<Vec<Certificate>> {
    let unusable =
        |why: String| Error::new(ErrorKind::Certificate, format!("{what} {}: {why}", path.display()));
    let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let found = Certificate::from_pem_bundle(&pem).map_err(|error| unusable(causes(&error)))?;
    if found.is_empty() { Err(unusable("it contains no PEM certificate".into())) } else { Ok(found) }
}

/// Sends a request and reads its whole reply, whatever the status.
pub async fn exchange(client: &Client, request: reqwest::Request) -> Result<Reply> {
    let host = request.url().authority().to_owned();
    let mut response = client.execute(request).await.map_err(|error| transport_error(error, &host))?;
    let too_large = || {
        Error::new(ErrorKind::TooLarge, format!("a reply from {host} is over {} MiB", MAX_REPLY_BYTES >> 20))
    };
    if response.content_length().is_some_and(|length| length > MAX_REPLY_BYTES as u64) {
        return Err(too_large());
    }
    let content_length = response.content_length().and_then(|length| usize::try_from(length).ok());
    let mut body = BytesMut::with_capacity(content_length.unwrap_or_default().min(LARGE_REPLY_BYTES));
    let mut permit = None;
    while let Some(chunk) = response.chunk().await.map_err(|error| transport_error(error, &host))? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        if body.len() > LARGE_REPLY_BYTES && permit.is_none() {
            permit = Some(LARGE_REPLY_PERMIT.acquire().await);
        }
        body.extend_from_slice(&chunk);
        // A compressed reply can expand for seconds without waiting for the network, and must not stall other calls.
        tokio::task::coop::consume_budget().await;
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Reply { status: response.status().as_u16(), headers, body: body.freeze(), request_id: None })
}

pub(super) fn transport_error(error: reqwest::Error, host: &str) -> Error {
    // The URL may be a signed link.
    let error = error.without_url();
    let cause = causes(&error);
    let (kind, fix) = if !error.is_connect() {
        (ErrorKind::Interrupted, None)
    } else if error_chain(&error).any(is_certificate_error) {
        (
            ErrorKind::Certificate,
            Some("if a company CA signed it, name its PEM file in `ca_file` or SSL_CERT_FILE"),
        )
    } else if error_chain(&error).any(is_tunnel_error) {
        (ErrorKind::Proxy, Some("check HTTPS_PROXY and NO_PROXY"))
    } else {
        (ErrorKind::Unreachable, Some("check the network, and HTTPS_PROXY if you need one"))
    };
    let cause = if error.is_timeout() { "timed out".into() } else { cause };
    let mut error = Error::new(kind, format!("{host}: {cause}"));
    error.fix = fix.map(Into::into);
    error
}

/// Iterates over an error and its causes.
fn error_chain(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |error| direct_cause(*error))
}

/// `io::Error::source` skips the error that it wraps, which is where a TLS error is.
fn direct_cause<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}

fn is_certificate_error(error: &(dyn StdError + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented)
    )
}

/// hyper-util does not export the error type of a proxy's CONNECT tunnel, so only its message identifies it.
fn is_tunnel_error(error: &(dyn StdError + 'static)) -> bool {
    error.to_string().starts_with("tunnel error")
}

/// Joins the messages of an error's causes, because the outermost only says "error sending request".
pub(super) fn causes(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(error.source(), |&cause| StdError::source(cause));
    let mut causes: Vec<_> =
        chain.map(ToString::to_string).filter(|cause| !cause.starts_with("client error")).collect();
    causes.dedup();
    if causes.is_empty() { error.to_string() } else { causes.join(": ") }
}
