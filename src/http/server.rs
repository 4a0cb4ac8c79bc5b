//! A server that a source reaches besides its cloud's API, with TLS settings of its own.

use std::path::PathBuf;

use reqwest::{Certificate, Client, ClientBuilder, Identity, Proxy};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::transport::{causes, certificates, client_builder, is_loopback, load_certificates};
use super::{Error, ErrorKind, Result};

const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

/// Where a server is, how to recognise it, and the certificate to show it.
#[derive(Clone)]
pub struct Server {
    pub url: Url,
    pub trust: ServerTrust,
    /// The name in its certificate, if that is not the URL's host.
    pub tls_name: Option<String>,
    /// A client certificate and its private key, in PEM.
    pub identity: Option<SecretString>,
    /// Replaces the proxy that the environment names.
    pub proxy: Option<Url>,
}

#[derive(Clone)]
pub enum ServerTrust {
    /// The system's certificate authorities, and those in the source's `ca_file`.
    System,
    /// Only the authorities in this PEM bundle.
    Only(Vec<u8>),
    /// The operator has turned verification off.
    Unverified,
}

impl Server {
    /// Refuses any URL that is not this server's, so that its credentials go nowhere else.
    pub(super) fn destination(&self, url: &Url) -> Result<Url> {
        if url.origin() != self.url.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(Error::new(ErrorKind::ForeignLink, format!("{origin} is not this cluster's server")));
        }
        // reqwest verifies the URL's host, so the name goes there and resolves to the real address.
        let mut url = url.clone();
        if let Some(name) = self.other_name() {
            url.set_host(Some(name)).map_err(|_| unusable(format!("{name:?} is not a host name")))?;
        }
        Ok(url)
    }

    pub(super) async fn client(&self, ca_file: Option<PathBuf>) -> Result<Client> {
        let server = self.clone();
        load_certificates(move || server.build_client(ca_file)).await
    }

    fn other_name(&self) -> Option<&str> {
        self.tls_name
            .as_deref()
            .filter(|name| self.url.scheme() == "https" && Some(*name) != self.url.host_str())
    }

    fn build_client(&self, ca_file: Option<PathBuf>) -> Result<Client> {
        let builder = self.with_route(client_builder(Some(&self.url)))?;
        let mut builder = match (&self.trust, ca_file) {
            _ if self.url.scheme() == "http" => builder.tls_certs_only([]),
            (ServerTrust::Unverified, _) => builder.tls_certs_only([]).tls_danger_accept_invalid_certs(true),
            (ServerTrust::System, None) => builder,
            (ServerTrust::System, Some(path)) => builder.tls_certs_merge(certificates("ca_file", &path)?),
            (ServerTrust::Only(pem), _) => match Certificate::from_pem_bundle(pem) {
                Ok(found) if !found.is_empty() => builder.tls_certs_only(found),
                _ => return Err(unusable("the cluster's certificate authority is not a PEM certificate")),
            },
        };
        if let Some(pem) = &self.identity {
            let identity = Identity::from_pem(pem.expose_secret().as_bytes());
            builder = builder
                .identity(identity.map_err(|_| unusable("the client certificate or its key is not in PEM"))?);
        }
        builder.build().map_err(|error| unusable(causes(&error)))
    }

    fn with_route(&self, builder: ClientBuilder) -> Result<ClientBuilder> {
        let has_proxy_variable = || {
            PROXY_VARIABLES.iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
        };
        match (self.other_name(), &self.proxy) {
            (None, None) => Ok(builder),
            (None, Some(proxy)) => match Proxy::all(proxy.clone()) {
                Ok(proxy) => Ok(builder.proxy(proxy)),
                Err(_) => Err(Error::new(ErrorKind::Proxy, "the cluster's proxy-url is not usable")),
            },
            // A proxy would connect to the name itself, which is another host.
            (Some(name), None) if is_loopback(&self.url) || !has_proxy_variable() => {
                let addresses = self.url.socket_addrs(|| None).map_err(|error| {
                    Error::new(ErrorKind::Unreachable, format!("{}: {error}", self.url.authority()))
                })?;
                if name.parse::<std::net::IpAddr>().is_ok() {
                    return Err(unusable("tls-server-name must be a host name, and not an address"));
                }
                Ok(builder.resolve_to_addrs(name, &addresses))
            }
            (Some(_), _) => {
                Err(Error::new(ErrorKind::Rejected, "tls-server-name cannot be used through a proxy"))
            }
        }
    }
}

fn unusable(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Certificate, why)
}
