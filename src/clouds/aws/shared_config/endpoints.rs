//! Resolves a service's endpoint as the AWS CLI does.

use url::Url;

use super::SharedConfig;
use crate::clouds::aws::ids::{Region, Service};
use crate::clouds::shared::auth::variable;
use crate::http::{Error, ErrorKind, Result, is_loopback};

/// Each partition's standard domain and its dual-stack domain.
const DUAL_STACK_DOMAINS: [(&str, &str); 7] = [
    ("amazonaws.com", "api.aws"),
    ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("amazonaws.eu", "api.amazonwebservices.eu"),
    ("c2s.ic.gov", "api.aws.ic.gov"),
    ("sc2s.sgov.gov", "api.aws.scloud"),
    ("cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
    ("csp.hci.ic.gov", "api.aws.hci.ic.gov"),
];

/// The names of a service in the config and in its host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ServiceName {
    /// The name used in a `services` section and in `AWS_ENDPOINT_URL_*`.
    id: &'static str,
    host: &'static str,
}

impl ServiceName {
    pub const S3: Self = Self { id: "s3", host: "s3" };
    pub const SSO: Self = Self { id: "sso", host: "portal.sso" };
    pub const SSO_OIDC: Self = Self { id: "sso_oidc", host: "oidc" };

    pub fn of(service: Service) -> Self {
        let (id, host) = match service {
            Service::AutoScaling => ("auto_scaling", "autoscaling"),
            Service::Ec2 => ("ec2", "ec2"),
            Service::Eks => ("eks", "eks"),
            Service::Elb => ("elastic_load_balancing_v2", "elasticloadbalancing"),
            Service::Sts => ("sts", "sts"),
        };
        Self { id, host }
    }
}

impl SharedConfig {
    pub fn is_enabled(&self, profile: &str, name: &str) -> bool {
        self.overridable(profile, name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn endpoint(&self, profile: &str, api: ServiceName, region: &Region) -> Result<Url> {
        let configured = self.configured_endpoint(profile, api)?;
        let url = configured.unwrap_or_else(|| format!("https://{}", self.host(profile, api, region)));
        let is_usable = |url: &Url| {
            (url.scheme() == "https" || url.scheme() == "http" && is_loopback(url))
                && url.username().is_empty()
        };
        Url::parse(&url).ok().filter(is_usable).ok_or_else(|| {
            let why = format!("the endpoint set for {} must be https, or http on loopback", api.id);
            Error::new(ErrorKind::Rejected, why)
                .with_fix("check AWS_ENDPOINT_URL and the profile's endpoint_url")
        })
    }

    /// These settings must be honoured. Otherwise calls that the operator meant for an emulator would reach the real
    /// AWS.
    fn configured_endpoint(&self, profile: &str, api: ServiceName) -> Result<Option<String>> {
        if self.is_enabled(profile, "ignore_configured_endpoint_urls") {
            return Ok(None);
        }
        let own_variable = variable(&format!("AWS_ENDPOINT_URL_{}", api.id.to_ascii_uppercase()));
        if let Some(url) = own_variable.or_else(|| variable("AWS_ENDPOINT_URL")) {
            return Ok(Some(url));
        }
        let section = |name| {
            self.services.get(name).ok_or_else(|| {
                let why = format!("profile {profile} uses [services {name}], which does not exist");
                Error::new(ErrorKind::Rejected, why).with_fix("add that section to the AWS config file")
            })
        };
        let services = self.get(profile, "services").map(section).transpose()?;
        let own = services.and_then(|services| services.nested(api.id, "endpoint_url"));
        Ok(own.or_else(|| self.get(profile, "endpoint_url")).map(str::to_owned))
    }

    fn host(&self, profile: &str, api: ServiceName, region: &Region) -> String {
        let (host, domain) = (api.host, region.domain());
        let uses_fips = self.is_enabled(profile, "use_fips_endpoint");
        let suffix = if uses_fips { "-fips" } else { "" };
        if self.is_enabled(profile, "use_dualstack_endpoint") {
            let domain =
                DUAL_STACK_DOMAINS.iter().find(|(usual, _)| *usual == domain).map_or(domain, |it| it.1);
            format!("{host}{suffix}.{region}.{domain}")
        } else if region.as_str().starts_with("us-gov-") {
            // GovCloud's standard hosts are already FIPS endpoints.
            format!("{host}.{region}.{domain}")
        } else if uses_fips && api == ServiceName::of(Service::Eks) && domain == "amazonaws.com" {
            format!("fips.{host}.{region}.{domain}")
        } else {
            format!("{host}{suffix}.{region}.{domain}")
        }
    }
}
