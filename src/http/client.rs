//! Implements one source's connection: it checks each request's destination, applies the budget, and retries.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::future::BoxFuture;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::Url;

use super::budget::Budget;
use super::download::{SignedUrl, Tail, download_tail};
use super::lookups::shared_answer;
use super::redact::{redact_error, redact_messages};
use super::request::HTML_PAGE;
use super::transport::{Trust, client_with_trust, exchange, is_loopback, load_certificates, rebased};
use super::{
    ApiProfile, Error, ErrorKind, Priority, Reply, Request, Result, Server, Settings, Signer, Usage,
};

const MAX_READ_RETRIES: usize = 2;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(300);

struct Connection {
    settings: Settings,
    profile: Arc<dyn ApiProfile>,
    signer: Arc<dyn Signer>,
    /// This is shared with the connections that are attached to this one.
    budget: Arc<Budget>,
    /// The one host of an attached connection.
    server: Option<Server>,
    clients: Clients,
    /// A cancel has its own connections, because polls that hang can occupy every stream of a shared one.
    urgent_clients: Clients,
}

/// Each client is built on first use, so that loading certificates does not delay startup. One source can need
/// several, because AWS's settings give each service its own endpoint, and no proxy applies to loopback.
#[derive(Default)]
struct Clients {
    remote: OnceCell<reqwest::Client>,
    loopback: OnceCell<reqwest::Client>,
    loopback_tls: OnceCell<reqwest::Client>,
}

/// The handle that sends a source's reads. It is cheap to clone.
#[derive(Clone)]
pub struct Reader(Arc<Connection>);

/// The only handle that can send a write. It cannot be cloned.
pub struct Writer(Arc<Connection>);

pub fn connect(
    settings: Settings,
    profile: Box<dyn ApiProfile>,
    signer: Arc<dyn Signer>,
) -> (Reader, Writer) {
    let budget = Arc::new(Budget::new(settings.time_scale));
    let profile = Arc::from(profile);
    let (clients, urgent_clients) = Default::default();
    let connection =
        Arc::new(Connection { settings, profile, signer, budget, server: None, clients, urgent_clients });
    (Reader(Arc::clone(&connection)), Writer(connection))
}

impl Reader {
    /// Opens a connection to another server on behalf of the same source, such as a cluster's API server. It has its
    /// own login and certificates, and no writer: the source's [`Writer`] sends a request that is [`Request::via`] it.
    pub fn attach(&self, server: Server, profile: Box<dyn ApiProfile>, signer: Arc<dyn Signer>) -> Self {
        let mut settings = Settings { endpoint: None, ..self.0.settings.clone() };
        let mut budget = Arc::clone(&self.0.budget);
        // A time scale is for a simulator, and must not multiply the requests to a real server.
        if settings.time_scale > 1.0 && !is_loopback(&server.url) {
            (settings.time_scale, budget) = (1.0, Arc::new(Budget::new(1.0)));
        }
        Self(Arc::new(Connection {
            settings,
            profile: Arc::from(profile),
            signer,
            budget,
            server: Some(server),
            clients: Clients::default(),
            urgent_clients: Clients::default(),
        }))
    }

    /// Sends a request that changes nothing, and retries transient errors. Any status but 2xx is an error.
    pub async fn fetch(&self, request: &Request) -> Result<Reply> {
        self.fetch_as(request, Ok).await
    }

    /// Like [`Self::fetch`], but parses the reply. A truncated reply counts as a transient error.
    pub async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.fetch_as(request, |reply| reply.json()).await
    }

    pub async fn fetch_as<T>(&self, request: &Request, parse: impl Fn(Reply) -> Result<T>) -> Result<T> {
        if !matches!(request.method, Method::GET | Method::POST) {
            return Err(Error::new(ErrorKind::Rejected, format!("{} is not a read", request.method)));
        }
        let first_delay = FIRST_RETRY_DELAY.div_f64(self.0.settings.time_scale);
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(first_delay)
            .with_jitter()
            .with_max_times(MAX_READ_RETRIES)
            .build();
        // A read that has taken this long is not retried, so that a dead API costs only one timeout.
        let (began, retry_window) = (Instant::now(), self.0.settings.call_timeout / 2);
        let connection = self.0.for_request(request);
        // Only the first attempt is shared, so that a retry does not get the same bad answer.
        let mut shared = shared_answer(std::ptr::from_ref(connection).addr(), request);
        loop {
            let answer = match shared.take() {
                Some(answer) => answer.get_or_init(|| connection.call(request)).await.clone(),
                None => connection.call(request).await,
            };
            let error = match answer.and_then(&parse) {
                Ok(parsed) => return Ok(parsed),
                Err(error) => error,
            };
            match delays.next() {
                Some(delay) if error.is_transient() && began.elapsed() < retry_window => {
                    tokio::time::sleep(delay).await
                }
                _ => return Err(error),
            }
        }
    }

    /// Makes a request for a paging or operation link from a reply. It fails if the link leads to another host.
    pub fn follow(&self, link: &str) -> Result<Request> {
        let url =
            Url::parse(link).map_err(|_| Error::malformed("the reply contains a link that is not a URL"))?;
        self.0.destination(&url)?;
        Ok(Request::get(url))
    }

    /// Downloads at most the last `max_bytes` of a file, from the vendor's storage or the source's `endpoint`.
    ///
    /// No credentials are sent, no redirect is followed, and no error or log line contains the URL's path or query.
    pub async fn download_tail(&self, link: &SignedUrl, max_bytes: usize) -> Result<Tail> {
        let Connection { settings, profile, .. } = &*self.0;
        let url = link.checked(settings.endpoint.as_ref(), |host| profile.is_storage(host))?;
        download_tail(self.0.client_for(&url).await?, &url, settings, max_bytes).await
    }

    /// Returns the URL that `request` would be sent to, with any `endpoint` setting applied.
    pub fn destination(&self, request: &Request) -> Result<Url> {
        self.0.for_request(request).destination(&request.url)
    }

    pub fn identity(&self) -> Option<String> {
        self.0.signer.identity()
    }

    pub fn usage(&self) -> Usage {
        self.0.budget.usage()
    }

    /// How many processes shared the polling budget at the last poll, this one included.
    pub fn pollers(&self) -> u32 {
        self.0.budget.pollers()
    }

    /// Divides the polling budget among the processes that give the same path. Lock files are created beside it.
    pub fn share_polling(&self, path: PathBuf) {
        self.0.budget.share_polling(path);
    }
}

impl Writer {
    /// Sends the request once and never retries, so that every attempt has its own journal record.
    pub async fn send(&self, request: &Request) -> Result<Reply> {
        self.0.for_request(request).attempt(request).await
    }
}

impl Connection {
    fn for_request<'a>(&'a self, request: &'a Request) -> &'a Self {
        request.via.as_ref().map_or(self, |reader| &reader.0)
    }

    fn destination(&self, url: &Url) -> Result<Url> {
        if let Some(server) = &self.server {
            return server.destination(url);
        }
        let is_api = url.scheme() == "https" && url.port().is_none() && self.profile.is_api(url);
        let has_login = !url.username().is_empty() || url.password().is_some();
        let endpoint = match &self.settings.endpoint {
            None if is_api => self.profile.endpoint(url)?,
            configured => configured.clone(),
        };
        match endpoint {
            Some(endpoint) if !has_login && (is_api || url.origin() == endpoint.origin()) => {
                Ok(rebased(url, &endpoint))
            }
            None if !has_login && is_api => Ok(url.clone()),
            _ => {
                let origin = url.origin().ascii_serialization();
                Err(Error::new(ErrorKind::ForeignLink, format!("{origin} is not this source's API host")))
            }
        }
    }

    /// Sends the request, and sends it once more with a new token if the cloud rejects the first.
    async fn call(&self, request: &Request) -> Result<Reply> {
        match self.attempt(request).await {
            // Only a rejection by the cloud has a status. A failure to get a token has none.
            Err(error) if error.kind == ErrorKind::SignedOut && error.status.is_some() => {
                self.attempt(request).await
            }
            outcome => outcome,
        }
    }

    /// The future is boxed because it is large, and would otherwise be part of every future that makes a call.
    fn attempt<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(self.sign_and_send(request))
    }

    async fn sign_and_send(&self, request: &Request) -> Result<Reply> {
        let mut outgoing = self.outgoing(request)?;
        let priority = Priority::current();
        let client = self.client_for(outgoing.url()).await?;
        let costs = self.profile.costs(request);
        self.budget.acquire(&costs, priority).await?;
        self.signer.sign(&mut outgoing, &request.url).await.map_err(|mut error| {
            // Whatever went wrong with the token, the request itself was never sent.
            error.status = None;
            if error.may_have_applied() {
                error.kind = ErrorKind::Unreachable;
            }
            redact_error(&mut error, None, &request.body);
            error
        })?;
        let signed = outgoing.try_clone();

        let outcome = exchange(client, outgoing).await;
        // The query is not logged, because operation links are signed.
        let (method, path) = (&request.method, request.url.path());
        let mut reply = outcome.inspect_err(|error| tracing::warn!(%method, path, %error, "no reply"))?;
        reply.request_id = self.profile.request_id(&reply);
        tracing::debug!(%method, path, status = reply.status, request_id = reply.request_id, "call");
        let quotas = self.profile.quotas(request, &reply);
        self.budget.apply_quotas(&costs, &quotas);
        if (200..300).contains(&reply.status) {
            self.budget.record_success(&costs);
            redact_messages(&mut reply);
            return Ok(reply);
        }

        let mut error = self.api_error(request, &reply);
        redact_error(&mut error, signed.as_ref(), &request.body);
        // A 401 that asks for more than a new token, such as MFA, has a fix of its own.
        if let Some(signed) = &signed
            && (error.kind == ErrorKind::SignedOut || reply.status == 401)
        {
            self.signer.invalidate(signed).await;
        }
        if error.kind == ErrorKind::SignedOut {
            error.fix = Some(self.signer.fix());
        }
        if error.kind == ErrorKind::Throttled
            || error.kind == ErrorKind::Server && error.retry_after.is_some()
        {
            self.budget.block(&costs, &quotas, &error);
        }
        Err(error)
    }

    async fn client_for(&self, url: &Url) -> Result<&reqwest::Client> {
        let clients =
            if Priority::current() == Priority::Urgent { &self.urgent_clients } else { &self.clients };
        if let Some(server) = &self.server {
            return clients.remote.get_or_try_init(|| server.client(self.settings.ca_file.clone())).await;
        }
        let local = Some(url).filter(|url| is_loopback(url));
        let client = match local.map(Url::scheme) {
            None => &clients.remote,
            Some("http") => &clients.loopback,
            Some(_) => &clients.loopback_tls,
        };
        client.get_or_try_init(|| self.new_client(local)).await
    }

    async fn new_client(&self, loopback: Option<&Url>) -> Result<reqwest::Client> {
        let uses_tls = loopback.is_none_or(|url| url.scheme() == "https");
        let profile = Arc::clone(&self.profile);
        let bundle = if uses_tls { load_certificates(move || profile.ca_bundle()).await? } else { None };
        client_with_trust(loopback, &Trust::of(self.settings.ca_file.as_deref(), bundle)).await
    }

    fn outgoing(&self, request: &Request) -> Result<reqwest::Request> {
        let mut outgoing = reqwest::Request::new(request.method.clone(), self.destination(&request.url)?);
        *outgoing.timeout_mut() = Some(self.settings.call_timeout);
        outgoing.headers_mut().clone_from(&request.headers);
        if let Some((content_type, body)) = request.body.encode() {
            outgoing.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
            *outgoing.body_mut() = Some(body.into());
        } else if matches!(request.method, Method::POST | Method::PUT) {
            // Without it a bodiless POST gets 411 from some front ends.
            outgoing.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        Ok(outgoing)
    }

    fn api_error(&self, request: &Request, reply: &Reply) -> Error {
        let mut error = self.profile.error(request, reply).unwrap_or_else(|| {
            let kind = ErrorKind::of_status(reply.status);
            match kind {
                ErrorKind::ForeignLink => {
                    Error::new(kind, "the reply is a redirect, and those are never followed")
                }
                // A proxy's 403 or 404 says nothing about the resource.
                ErrorKind::Forbidden | ErrorKind::NotFound | ErrorKind::Rejected if reply.is_html() => {
                    Error::new(ErrorKind::Proxy, HTML_PAGE)
                }
                _ if reply.is_html() => Error::new(kind, HTML_PAGE),
                _ => Error::new(kind, "the reply gives no reason"),
            }
        });
        error.status = Some(reply.status);
        error.retry_after = error.retry_after.or(reply.header("retry-after").and_then(retry_after));
        error.request_id = error.request_id.take().or_else(|| reply.request_id.clone());
        error
    }
}

/// Parses a `Retry-After` header, which is a number of seconds or a date.
fn retry_after(header: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header.trim()).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    header.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}
