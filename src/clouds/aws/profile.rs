//! Describes AWS to the HTTP client: its hosts, its rate limits and its three error formats.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use url::Url;

use super::ids::Service;
use super::shared_config::SelectedProfile;
use super::xml;

use crate::http::{ApiProfile, BucketCost, Error, ErrorKind, Limit, Reply, Request, Result};

/// The assumed limit for each service and region. Auto Scaling and EKS publish no numbers.
const DEFAULT_LIMIT: Limit = Limit { capacity: 100, refill_per_minute: 1200 };
const LOAD_BALANCER_LIMIT: Limit = Limit { capacity: 40, refill_per_minute: 600 };

pub struct AwsProfile {
    profile: Arc<SelectedProfile>,
}

impl AwsProfile {
    pub fn new(profile: Arc<SelectedProfile>) -> Self {
        Self { profile }
    }
}

impl ApiProfile for AwsProfile {
    fn is_api(&self, url: &Url) -> bool {
        Service::at(url).is_some()
    }

    fn endpoint(&self, url: &Url) -> Result<Option<Url>> {
        let Some((service, region)) = Service::at(url) else { return Ok(None) };
        self.profile.endpoint(service, &region).map(Some)
    }

    fn ca_bundle(&self) -> Result<Option<PathBuf>> {
        self.profile.ca_bundle()
    }

    fn costs(&self, request: &Request) -> Vec<BucketCost> {
        let charge = |(service, region)| BucketCost {
            bucket: format!("{region}/{service}"),
            limit: if service == Service::Elb { LOAD_BALANCER_LIMIT } else { DEFAULT_LIMIT },
        };
        Service::at(&request.url).map(charge).into_iter().collect()
    }

    fn error(&self, request: &Request, reply: &Reply) -> Option<Error> {
        let (service, _) = Service::at(&request.url)?;
        let (code, message) = if service == Service::Eks { json_error(reply)? } else { xml_error(reply)? };
        let mut error = Error::new(error_kind(&code, &message, reply.status), &message).with_code(code);
        if error.kind == ErrorKind::Forbidden {
            error.fix = Some(match request.field("Action") {
                _ if message.contains("not authorized to use launch template") => {
                    "grant ec2:RunInstances, and iam:PassRole and ec2:CreateTags if the template has a profile or tags".into()
                }
                Some(action) => format!("grant {service}:{action}"),
                None => format!("grant eks:{}", eks_action(&request.url)),
            });
        }
        Some(error)
    }

    fn request_id(&self, reply: &Reply) -> Option<String> {
        reply.header("x-amzn-requestid").map(str::to_owned)
    }
}

/// Classifies by error code, because the services throttle with 400, 429 or 503, and reject expired credentials with
/// 400, 401 or 403.
fn error_kind(code: &str, message: &str, status: u16) -> ErrorKind {
    match code.trim_end_matches("Exception") {
        "Throttling" | "RequestLimitExceeded" | "TooManyRequests" => ErrorKind::Throttled,
        "ExpiredToken"
        | "RequestExpired"
        | "InvalidClientTokenId"
        | "UnrecognizedClient"
        | "AuthFailure"
        | "SignatureDoesNotMatch"
        | "InvalidSignature" => ErrorKind::SignedOut,
        "AccessDenied" | "UnauthorizedOperation" => ErrorKind::Forbidden,
        "InstanceRefreshInProgress" | "ScalingActivityInProgress" | "ResourceInUse" => ErrorKind::Conflict,
        "ValidationError" if message.contains("name not found") => ErrorKind::NotFound,
        code if code.starts_with("InvalidLaunchTemplate") && code.ends_with("NotFound") => {
            ErrorKind::NotFound
        }
        _ => ErrorKind::of_status(status),
    }
}

fn xml_error(reply: &Reply) -> Option<(String, String)> {
    let document = xml::Document::parse(&reply.body)?;
    let root = document.root();
    let error = root.child("Errors").unwrap_or(root).child("Error")?;
    let text = |name| error.child(name)?.text().map(str::to_owned);
    Some((text("Code")?, without_request(text("Message").unwrap_or_default())))
}

fn json_error(reply: &Reply) -> Option<(String, String)> {
    #[derive(Default, Deserialize)]
    struct Body {
        #[serde(alias = "Message")]
        message: Option<String>,
        #[serde(alias = "__type")]
        code: Option<String>,
    }
    let body: Body = reply.json().unwrap_or_default();
    let code = reply.header("x-amzn-errortype").or(body.code.as_deref())?.split(':').next()?;
    Some((code.to_owned(), without_request(body.message.unwrap_or_default())))
}

/// Removes the copy of the request from a signature error, because it includes the session token.
fn without_request(message: String) -> String {
    message.split("The Canonical String").next().unwrap_or_default().trim().to_owned()
}

fn eks_action(url: &Url) -> &'static str {
    match url.path().split('/').skip(3).collect::<Vec<_>>().as_slice() {
        [] => "ListClusters",
        ["node-groups"] => "ListNodegroups",
        ["node-groups", _] => "DescribeNodegroup",
        ["updates"] => "ListUpdates",
        ["updates", _] => "DescribeUpdate",
        _ => "UpdateNodegroupVersion",
    }
}
