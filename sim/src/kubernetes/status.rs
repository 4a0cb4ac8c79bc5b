//! The API server's refusals, which are `Status` objects.

use http::Method;
use serde_json::json;

use super::api::Route;
use crate::cloud::InjectedError;
use crate::exchange::{Reply, Request};

/// Every caller that has a token is treated as this user.
pub const USER: &str = "on-call";

pub fn failure(code: u16, reason: &str, message: impl Into<String>) -> Reply {
    let body = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message.into(), "reason": reason, "code": code,
    });
    Reply::json(code, &body)
}

pub fn bad_request(message: impl Into<String>) -> Reply {
    failure(400, "BadRequest", message)
}

/// An unknown path, which includes that of a custom resource that is not installed.
pub fn no_route() -> Reply {
    Reply::text(404, "text/plain; charset=utf-8", "404 page not found\n")
}

pub fn not_found(route: &Route) -> Reply {
    failure(
        404,
        "NotFound",
        format!("{} \"{}\" not found", route.qualified(), route.name.unwrap_or_default()),
    )
}

pub fn forbidden(user: &str, request: &Request) -> Reply {
    let Some(route) = Route::parse(request) else {
        let message = format!("forbidden: User \"{user}\" cannot get path \"{}\"", request.path);
        return failure(403, "Forbidden", message);
    };
    let verb = match route.name {
        _ if request.method == Method::PATCH => "patch",
        Some(_) => "get",
        None => "list",
    };
    let name = route.name.map(|name| format!(" \"{name}\"")).unwrap_or_default();
    let scope =
        route.namespace.map_or("at the cluster scope".to_owned(), |it| format!("in the namespace \"{it}\""));
    let message = format!(
        "{}{name} is forbidden: User \"{user}\" cannot {verb} resource \"{}\" in API group \"{}\" {scope}",
        route.qualified(),
        route.resource,
        route.group
    );
    failure(403, "Forbidden", message)
}

pub fn injected(error: InjectedError, request: &Request) -> Reply {
    match error {
        InjectedError::Unauthorized => failure(401, "Unauthorized", "Unauthorized"),
        InjectedError::Forbidden => forbidden(USER, request),
        // Invented: no recording shows either of these.
        InjectedError::Throttled => {
            failure(429, "TooManyRequests", "Too many requests, please try again later.")
                .with_header("retry-after", 1)
        }
        InjectedError::ServerError => failure(500, "InternalError", "etcdserver: request timed out"),
    }
}
