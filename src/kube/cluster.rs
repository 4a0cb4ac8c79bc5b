//! The connection to one cluster's API server.

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::http::lenient::null_as_default;
use crate::http::{Error, ErrorKind, Pages, Reader, Request, Result};
use crate::text::Text;

/// kubectl's own page size.
const PAGE_SIZE: &str = "500";
/// The status of a page token that has expired.
const GONE: u16 = 410;

/// One context's cluster. It can only read: a write is a [`Request`] that the executor sends.
pub struct Cluster {
    context: Text,
    server: Url,
    reader: Reader,
}

/// Narrows a list on the server.
#[derive(Clone, Copy)]
pub struct Selector<'a> {
    labels: &'a str,
    fields: &'a str,
}

impl<'a> Selector<'a> {
    pub const ALL: Self = Self { labels: "", fields: "" };

    pub fn labels(labels: &'a str) -> Self {
        Self { labels, fields: "" }
    }

    pub fn fields(fields: &'a str) -> Self {
        Self { labels: "", fields }
    }
}

/// `metadata` is required, so that a reply from something else is never taken for an empty list.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Page<T> {
    metadata: PageMetadata,
    #[serde(deserialize_with = "null_as_default")]
    items: Vec<T>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Cluster {
    pub(super) fn new(context: Text, server: Url, reader: Reader) -> Self {
        Self { context, server, reader }
    }

    pub fn context(&self) -> &Text {
        &self.context
    }

    pub fn server(&self) -> &Url {
        &self.server
    }

    /// Builds a request for a path such as `api/v1/nodes`. Any reader or writer of the source can send it.
    pub fn request(&self, method: Method, path: &str) -> Result<Request> {
        Request::to(method, self.server.as_str(), path)?
            .via(&self.reader)
            .header("accept", "application/json")
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.json(&self.request(Method::GET, path)?).await
    }

    /// Reads every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, selector: Selector<'_>) -> Result<Vec<T>> {
        self.list_where(path, selector, |_| true).await
    }

    /// Reads every page of a list, and keeps only the items that `keep` accepts.
    pub async fn list_where<T: DeserializeOwned>(
        &self,
        path: &str,
        selector: Selector<'_>,
        keep: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut request = self.request(Method::GET, path)?.query("limit", PAGE_SIZE);
        for (name, value) in [("labelSelector", selector.labels), ("fieldSelector", selector.fields)] {
            if !value.is_empty() {
                request = request.query(name, value);
            }
        }
        match self.all_pages(&request, &keep).await {
            Err(error) if error.status == Some(GONE) => self.all_pages(&request, &keep).await,
            items => items,
        }
    }

    /// Checks that a list may be read, by asking for one item.
    pub(super) async fn try_list(&self, path: &str) -> Result<()> {
        let request = self.request(Method::GET, path)?.query("limit", "1");
        self.json::<Page<serde::de::IgnoredAny>>(&request).await.map(drop)
    }

    async fn all_pages<T: DeserializeOwned>(
        &self,
        first: &Request,
        keep: &impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let (mut items, mut pages, mut request) = (Vec::new(), Pages::default(), first.clone());
        loop {
            let page: Page<T> = self.json(&request).await?;
            items.extend(page.items.into_iter().filter(keep));
            match pages.next(page.metadata.next)? {
                Some(token) => request = first.clone().query("continue", &token),
                None => return Ok(items),
            }
        }
    }

    async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.reader.json(request).await.map_err(|error: Error| match error.kind {
            ErrorKind::Certificate => error.with_fix("check the context's certificates in the kubeconfig"),
            _ => error,
        })
    }
}
