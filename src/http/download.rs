//! Downloads the end of a file from a signed URL, without the source's credentials.

use bytes::{Buf, Bytes, BytesMut};
use http::header::RANGE;
use reqwest::{Client, Response};
use serde::Deserialize;
use url::Url;

use super::transport::transport_error;
use super::{Error, ErrorKind, Result, Settings};

/// A server that ignores `Range` or gives no length is read up to this many times the wanted size.
const MAX_READ_FACTOR: usize = 16;

/// A URL that is itself a credential. It implements neither `Display`, `Debug` nor `Serialize`, so it cannot be
/// printed, logged or stored.
#[derive(Deserialize)]
pub struct SignedUrl(String);

/// The end of a file.
pub struct Tail {
    pub bytes: Bytes,
    /// Whether the start of the file was left out.
    pub is_partial: bool,
}

impl SignedUrl {
    /// Returns the URL if it is on the source's `endpoint`, or on a host that `is_storage` accepts.
    pub(super) fn checked(&self, endpoint: Option<&Url>, is_storage: impl Fn(&str) -> bool) -> Result<Url> {
        let url = Url::parse(&self.0)
            .map_err(|_| Error::malformed("the reply contains a link that is not a URL"))?;
        let is_on_storage =
            url.scheme() == "https" && url.port().is_none() && url.domain().is_some_and(is_storage);
        let is_on_endpoint = endpoint.is_some_and(|endpoint| endpoint.origin() == url.origin());
        let has_login = !url.username().is_empty() || url.password().is_some();
        if has_login || !(is_on_storage || is_on_endpoint) {
            let origin = url.origin().ascii_serialization();
            return Err(Error::new(
                ErrorKind::ForeignLink,
                format!("{origin} is not one of this cloud's storage hosts"),
            ));
        }
        Ok(url)
    }
}

/// Returns at most the last `max_bytes` of the file.
pub(super) async fn download_tail(
    client: &Client,
    url: &Url,
    settings: &Settings,
    max_bytes: usize,
) -> Result<Tail> {
    let request = || client.get(url.clone()).timeout(settings.call_timeout);
    let failed = |error| transport_error(error, url.authority());
    let mut response = check_status(request().send().await.map_err(failed)?)?;
    // Azure's storage has no range that counts from the end, so the first reply is needed for the length.
    if let Some(start @ 1..) =
        response.content_length().and_then(|length| length.checked_sub(max_bytes as u64))
    {
        drop(response);
        response =
            check_status(request().header(RANGE, format!("bytes={start}-")).send().await.map_err(failed)?)?;
    }
    let (mut bytes, mut received) = (BytesMut::new(), 0);
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        received += chunk.len();
        if received > max_bytes * MAX_READ_FACTOR {
            let message =
                format!("{} sent over {} MiB", url.authority(), (max_bytes * MAX_READ_FACTOR) >> 20);
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        bytes.extend_from_slice(&chunk);
        bytes.advance(bytes.len().saturating_sub(max_bytes));
        // A compressed file can expand without waiting for the network, and must not stall other calls.
        tokio::task::coop::consume_budget().await;
    }
    Ok(Tail { is_partial: response.status() == 206 || received > max_bytes, bytes: bytes.freeze() })
}

/// The error has nothing from the reply's body or headers, because those can quote the signature.
fn check_status(response: Response) -> Result<Response> {
    let (status, host) = (response.status(), response.url().authority());
    if status.is_success() {
        return Ok(response);
    }
    let mut error = match ErrorKind::of_status(status.as_u16()) {
        kind @ ErrorKind::ForeignLink => {
            Error::new(kind, format!("{host} sent a redirect, and those are never followed"))
        }
        // No login was sent, so signing in again would not help.
        ErrorKind::SignedOut => Error::new(ErrorKind::Forbidden, format!("{host} did not return the file")),
        kind => Error::new(kind, format!("{host} did not return the file")),
    };
    error.status = Some(status.as_u16());
    Err(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_storage_host_or_the_endpoint_is_accepted() {
        let endpoint = Url::parse("http://127.0.0.1:8000/arm").unwrap();
        let cases = [
            ("https://a.storage.example", true),
            ("http://127.0.0.1:8000", true),
            ("http://127.0.0.1:8001", false),
            ("http://a.storage.example", false),
            ("https://a.storage.example:8443", false),
            ("https://user:planted@a.storage.example", false),
            ("https://a.storage.example@other.example", false),
            ("file://a.storage.example", false),
            ("no URL", false),
        ];
        for (origin, is_accepted) in cases {
            let link = SignedUrl(format!("{origin}/planted.log?sig=planted"));
            let checked = link.checked(Some(&endpoint), |host| host.ends_with(".storage.example"));
            assert_eq!(checked.is_ok(), is_accepted, "{origin}");
            assert!(checked.err().is_none_or(|error| !format!("{error:?}").contains("planted")), "{origin}");
        }
    }
}
