//! Sends typed calls in AWS's query protocol, which every service but EKS uses.

use http::Method;
use serde::Serialize;

use super::auth::Caller;
use super::client::Client;
use super::ids::{Region, Service};
use super::xml;
use crate::http::{Error, ErrorKind, Reply, Request, Result};

/// The input of one API action. Its fields serialise to the request's form fields, and `None` is omitted.
pub trait Operation: Serialize {
    const SERVICE: Service;
    const ACTION: &'static str;
    const API_VERSION: &'static str = api_version(Self::SERVICE);
    type Output;

    fn request(&self, region: &Region) -> Result<Request> {
        let input = serde_json::to_value(self).map_err(|error| {
            Error::new(ErrorKind::Rejected, format!("cannot encode {}: {error}", Self::ACTION))
        })?;
        let mut fields =
            vec![("Action".into(), Self::ACTION.into()), ("Version".into(), Self::API_VERSION.into())];
        fields.extend(xml::fields(&input));
        Ok(region.request(Self::SERVICE, Method::POST, "")?.form(fields))
    }

    fn decode(reply: &Reply) -> Result<Self::Output>;
}

const fn api_version(service: Service) -> &'static str {
    match service {
        Service::AutoScaling => "2011-01-01",
        Service::Ec2 => "2016-11-15",
        Service::Eks => "2017-11-01",
        Service::Elb => "2015-12-01",
        Service::Sts => "2011-06-15",
    }
}

/// Implements [`Operation`] for a struct that is named after its action.
macro_rules! operation {
    ($service:ident, $action:ident $(<$lifetime:lifetime>)? => $output:ty) => {
        impl $crate::clouds::aws::api::Operation for $action $(<$lifetime>)? {
            const SERVICE: $crate::clouds::aws::ids::Service = $crate::clouds::aws::ids::Service::$service;
            const ACTION: &'static str = stringify!($action);
            type Output = $output;

            fn decode(reply: &$crate::http::Reply) -> $crate::http::Result<$output> {
                $crate::clouds::aws::xml::result(reply, Self::ACTION)
            }
        }
    };
}
pub(super) use operation;

/// Sends a read, and decodes its reply.
pub async fn call<O: Operation>(client: &Client, region: &Region, input: &O) -> Result<O::Output> {
    client.profile.reload_if_failed().await;
    client.reader.fetch_as(&input.request(region)?, |reply| O::decode(&reply)).await
}

#[derive(Serialize)]
struct GetCallerIdentity;
operation!(Sts, GetCallerIdentity => Caller);

/// Asks STS whose credentials these are, unless that is already known.
pub async fn identify(client: &Client, region: &Region) -> Result<()> {
    if client.signer.caller().is_none() {
        let caller = call(client, region, &GetCallerIdentity).await?;
        client.signer.set_caller(caller);
    }
    Ok(())
}
