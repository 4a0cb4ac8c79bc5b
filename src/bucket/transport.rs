//! Sends `object_store`'s requests through rolltop's own HTTP client, so that its rules on proxies, certificates and
//! redirects apply. It also reads the store's clock from each reply.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use http::HeaderValue;
use http::header::{ACCEPT_ENCODING, DATE};
use jiff::{SignedDuration, Timestamp};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use parking_lot::Mutex;

use crate::http::{Error, ErrorKind};

/// How long the store gets to begin its reply. An upload gets a second more for each `UPLOAD_BYTES_PER_SECOND`.
const REPLY_TIMEOUT: Duration = Duration::from_secs(4);
const UPLOAD_BYTES_PER_SECOND: usize = 200_000;
const MAX_ERROR_BYTES: usize = 16 << 10;
/// A `Date` header has whole seconds and takes time to arrive, so a smaller difference may not be real.
const MIN_CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);

/// The store's clock, which is the one clock that all machines share.
#[derive(Debug, Default)]
pub struct StoreClock(Mutex<Option<Reading>>);

#[derive(Clone, Copy, Debug)]
struct Reading {
    stated: Timestamp,
    ahead_by: SignedDuration,
}

impl StoreClock {
    pub fn last_reply(&self) -> Timestamp {
        self.0.lock().map_or_else(Timestamp::now, |reading| reading.stated)
    }

    pub fn now(&self) -> Timestamp {
        let (now, ahead_by) = (Timestamp::now(), self.0.lock().map(|reading| reading.ahead_by));
        let skew = ahead_by.filter(|skew| skew.abs() >= MIN_CLOCK_SKEW);
        skew.and_then(|skew| now.checked_add(skew).ok()).unwrap_or(now)
    }

    fn read(&self, date: Option<&HeaderValue>) {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(stated) = date.and_then(|date| parser.parse_timestamp(date.as_bytes()).ok()) {
            let mut reading = self.0.lock();
            let measured = stated.duration_since(Timestamp::now());
            // The earlier measurement is kept while it holds, so that rounding cannot make the time go backwards.
            let known =
                reading.map(|it| it.ahead_by).filter(|known| (*known - measured).abs() < MIN_CLOCK_SKEW);
            *reading = Some(Reading { stated, ahead_by: known.unwrap_or(measured) });
        }
    }
}

#[derive(Clone, Debug)]
pub struct Transport {
    http: reqwest::Client,
    clock: Arc<StoreClock>,
    region: Option<String>,
    other_region: Arc<Mutex<Option<String>>>,
}

impl Transport {
    pub fn new(http: reqwest::Client, clock: Arc<StoreClock>, region: Option<String>) -> Self {
        Self { http, clock, region, other_region: Arc::default() }
    }

    /// Returns the bucket's region, if S3 has refused a call because it went to another.
    pub fn take_other_region(&self) -> Option<String> {
        self.other_region.lock().take()
    }

    async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, Error> {
        // A compressed reply has no length, which is what tells an oversized object before it is downloaded.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let response = HttpService::call(&self.http, request).await.map_err(|error| {
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |&cause| cause.source());
            let message = causes.last().map(ToString::to_string).unwrap_or_default();
            let is_unsent = error.kind() == HttpErrorKind::Connect;
            Error::new(if is_unsent { ErrorKind::Unreachable } else { ErrorKind::Interrupted }, message)
        })?;
        self.clock.read(response.headers().get(DATE));
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let (mut chunks, mut bytes) = (body.bytes_stream(), Vec::new());
        while bytes.len() < MAX_ERROR_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            bytes.extend_from_slice(&chunk);
        }
        let text = String::from_utf8_lossy(&bytes);
        let (code, message) = (element(&text, "Code"), element(&text, "Message"));
        let status = head.status.as_u16();
        let kind = match (status, code.as_deref()) {
            (_, Some("NoSuchBucket" | "ContainerNotFound")) => ErrorKind::NotFound,
            (_, Some("ExpiredToken" | "InvalidAccessKeyId" | "InvalidToken" | "SignatureDoesNotMatch")) => {
                ErrorKind::SignedOut
            }
            (_, Some("AuthenticationFailed")) => ErrorKind::SignedOut,
            // A proxy's 404 must not pass for the end of the log.
            (404, None) if text.to_ascii_lowercase().contains("<html") => ErrorKind::Proxy,
            // These are answers, which `object_store` interprets.
            (404 | 409 | 412, _) => return Ok(HttpResponse::from_parts(head, bytes.into())),
            _ => ErrorKind::of_status(status),
        };
        let region = head.headers.get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        if let Some(region) =
            region.filter(|region| self.region.as_deref().is_some_and(|used| used != *region))
        {
            *self.other_region.lock() = Some(region.to_owned());
        }
        let message = message.as_deref().and_then(|message| message.lines().next());
        let mut error = Error::new(kind, message.unwrap_or("the reply gives no reason"));
        (error.status, error.code) = (Some(status), code);
        Err(error)
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let upload = Duration::from_secs((request.body().content_length() / UPLOAD_BYTES_PER_SECOND) as u64);
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let sent = tokio::time::timeout(REPLY_TIMEOUT + upload, self.send(request)).await;
        let result = sent.unwrap_or_else(|_| Err(Error::new(ErrorKind::Interrupted, "timed out")));
        match &result {
            Ok(response) => {
                tracing::debug!(%method, path, status = response.status().as_u16(), "bucket call")
            }
            Err(error) => {
                tracing::warn!(%method, path, status = error.status, kind = error.kind.label(), "bucket call")
            }
        }
        result.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

/// Returns the text of an element of the XML in which all three stores give their errors.
fn element(xml: &str, name: &str) -> Option<String> {
    let (text, _) = xml.split_once(&format!("<{name}>"))?.1.split_once('<')?;
    quick_xml::escape::unescape(text).ok().map(Into::into)
}
