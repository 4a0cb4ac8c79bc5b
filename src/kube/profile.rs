//! The request budget and the error format of a Kubernetes API server.

use async_trait::async_trait;
use serde::Deserialize;
use url::Url;

use crate::http::{ApiProfile, BucketCost, Error, ErrorKind, Limit, Reply, Request, Result, Signer};

/// API servers publish no rate. This refills as fast as kubectl's own limit of 50 requests a second.
const LIMIT: Limit = Limit { capacity: 600, refill_per_minute: 3000 };

pub(super) struct ApiServer;

/// Kubernetes' error envelope.
#[derive(Deserialize)]
struct Status {
    message: String,
    reason: Option<String>,
}

impl ApiProfile for ApiServer {
    /// The connection itself knows its one server.
    fn is_api(&self, _: &Url) -> bool {
        false
    }

    fn costs(&self, request: &Request) -> Vec<BucketCost> {
        vec![BucketCost { bucket: format!("kubernetes {}", request.url.authority()), limit: LIMIT }]
    }

    fn error(&self, _: &Request, reply: &Reply) -> Option<Error> {
        let Status { message, reason } = reply.json().ok()?;
        let mut error = Error::new(ErrorKind::of_status(reply.status), message);
        error.code = reason.filter(|reason| !reason.is_empty());
        if error.kind == ErrorKind::Forbidden {
            error.fix = Some("bind this user to the ClusterRole in docs/kubernetes.md".into());
        }
        Some(error)
    }

    fn request_id(&self, _: &Reply) -> Option<String> {
        None
    }
}

/// The profile and the signer of a source that has clusters, but no API of its own.
pub struct NoApi;

impl ApiProfile for NoApi {
    fn is_api(&self, _: &Url) -> bool {
        false
    }

    fn costs(&self, _: &Request) -> Vec<BucketCost> {
        Vec::new()
    }

    fn error(&self, _: &Request, _: &Reply) -> Option<Error> {
        None
    }

    fn request_id(&self, _: &Reply) -> Option<String> {
        None
    }
}

#[async_trait]
impl Signer for NoApi {
    async fn sign(&self, _: &mut reqwest::Request, _: &Url) -> Result<()> {
        Err(Error::new(ErrorKind::Rejected, "this source has no API of its own"))
    }

    async fn invalidate(&self, _: &reqwest::Request) {}

    fn fix(&self) -> String {
        "sign in to the cluster again".into()
    }

    fn identity(&self) -> Option<String> {
        None
    }
}
