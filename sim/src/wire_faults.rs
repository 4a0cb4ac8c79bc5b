//! Turns replies into HTTP responses, either intact or damaged as networks and proxies damage them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::{Map, Value};

use super::exchange::{Reply, Request};

/// Marks the page tokens that a paging fault invents, which the cloud itself would reject.
const FAKE_PAGE_PREFIX: &str = "false-page-";

/// An extension on a response that must not be sent. It tells the connection what to do instead.
#[derive(Clone, Copy, Debug)]
pub enum NoReply {
    Reset,
    Hang,
}

pub fn is_sent(response: &Response) -> bool {
    response.extensions().get::<NoReply>().is_none()
}

pub fn intact(reply: Reply) -> Response {
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = (status, Body::from(reply.body)).into_response();
    for (name, value) in &reply.headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(*name), HeaderValue::try_from(value)) {
            response.headers_mut().append(name, value);
        }
    }
    response
}

pub fn reset() -> Response {
    (axum::Extension(NoReply::Reset), ()).into_response()
}

pub fn hang() -> Response {
    (axum::Extension(NoReply::Hang), ()).into_response()
}

pub fn proxy_page(status: u16) -> Response {
    let page = "<!DOCTYPE html>\n<html><head><title>Proxy error</title></head>\n\
                <body><h1>The proxy could not complete your request</h1></body></html>\n";
    intact(Reply::text(status, "text/html", page))
}

pub fn canned(status: u16, body: &str, headers: &BTreeMap<String, String>) -> Response {
    let mut response = intact(Reply::text(status, "application/json", body.to_owned()));
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

/// Sends half of the body, in a reply that is otherwise well formed.
pub fn truncated(mut reply: Reply) -> Response {
    reply.body.truncate(reply.body.len() / 2);
    intact(reply)
}

/// Sends the whole body and then white space forever, often enough that the connection never looks idle.
pub fn trickle(reply: Reply) -> Response {
    let body = stream::iter([reply.body.clone()]).chain(stream::repeat(()).then(|()| async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Bytes::from_static(b" ")
    }));
    intact(reply).map(|_| Body::from_stream(body.map(Ok::<_, Infallible>)))
}

/// Sends endless white space as fast as the client reads it.
pub fn flood() -> Response {
    let body = stream::repeat(Bytes::from(vec![b' '; 1 << 20])).map(Ok::<_, Infallible>);
    intact(Reply::text(200, "application/json", "")).map(|_| Body::from_stream(body))
}

pub fn replaced(mut reply: Reply, from: &str, to: &str) -> Response {
    reply.body = String::from_utf8_lossy(&reply.body).replace(from, to).into();
    for (_, value) in &mut reply.headers {
        *value = value.replace(from, to);
    }
    intact(reply)
}

pub fn remove_fake_page_token(request: &mut Request) {
    request.query.retain(|(_, value)| !value.starts_with(FAKE_PAGE_PREFIX));
    let form = String::from_utf8_lossy(&request.body);
    let fields: Vec<_> = form.split('&').filter(|field| !field.contains(FAKE_PAGE_PREFIX)).collect();
    request.body = fields.join("&").into();
}

/// Adds a link or token for a next page, in the format of the reply's own API.
pub fn with_next_page(mut reply: Reply, request: &Request, page: u64) -> Response {
    let token = format!("{FAKE_PAGE_PREFIX}{page}");
    let Ok(mut body) = serde_json::from_slice::<Map<String, Value>>(&reply.body) else {
        reply.body = with_next_token(&String::from_utf8_lossy(&reply.body), &token).into();
        return intact(reply);
    };
    if request.param("api-version").is_some() {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs(&request.query).append_pair("$skiptoken", &token).finish();
        body.insert("nextLink".into(), format!("{}{}?{query}", request.origin, request.path).into());
    } else if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut)
        && request.path.starts_with("/api")
    {
        metadata.insert("continue".into(), token.into());
    } else {
        body.insert("nextPageToken".into(), token.into());
    }
    reply.body = Value::Object(body).to_string().into();
    intact(reply)
}

/// In AWS's XML the token is a child of the element whose name ends in `Result`.
fn with_next_token(xml: &str, token: &str) -> String {
    let own = xml
        .split_once("<NextToken>")
        .and_then(|(before, rest)| Some((before, rest.split_once("</NextToken>")?.1)));
    match own.or_else(|| xml.split_at_checked(xml.find("Result>")? + "Result>".len())) {
        Some((before, after)) => format!("{before}<NextToken>{token}</NextToken>{after}"),
        None => xml.to_owned(),
    }
}
