//! Makes a simulator answer as a distant API does: over TLS, compressed, and late.

use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use regex::bytes::{NoExpand, Regex};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::Result;
use crate::quotas::RequestCounts;
use crate::simulator::BACKGROUND_NICENESS;

const LATENCY: Duration = Duration::from_millis(50);

pub struct Proxy {
    runtime: Runtime,
    tls: ServerConfig,
    /// The PEM certificate of the authority that a client must trust.
    pub authority: String,
    pub counts: Arc<RequestCounts>,
}

/// One listener, which serves one source.
struct Route {
    cloud: String,
    origin: String,
    upstream: String,
    /// Finds the simulator's own address in a reply, such as in the link to a next page.
    upstream_links: Regex,
    client: reqwest::Client,
    counts: Arc<RequestCounts>,
}

impl Proxy {
    pub fn start() -> Result<Self> {
        let mut authority = CertificateParams::new([])?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Benchmark CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let leaf = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
        let tls = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![leaf.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        // On Linux each thread has its own niceness. A failure only makes the results worse.
        let lower_priority = || {
            rustix::process::nice(BACKGROUND_NICENESS).ok();
        };
        let runtime = Builder::new_multi_thread().enable_all().on_thread_start(lower_priority).build()?;
        Ok(Self { runtime, tls, authority: authority.pem(), counts: Arc::default() })
    }

    /// Serves the simulator at `upstream` on a new port, and returns that port's `https://` origin.
    pub fn serve(&self, cloud: &str, upstream: &str) -> Result<String> {
        let listener = self.runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let origin = format!("https://{}", listener.local_addr()?);
        let mut tls = self.tls.clone();
        // The other two clouds are served over HTTP/1.1, so that both protocols are measured.
        if matches!(cloud, "azure" | "gcp") {
            tls.alpn_protocols = vec![b"h2".to_vec()];
        }
        let acceptor = TlsAcceptor::from(Arc::new(tls));
        let route = Arc::new(Route {
            cloud: cloud.to_owned(),
            origin: origin.clone(),
            upstream: upstream.to_owned(),
            upstream_links: Regex::new(&regex::escape(upstream))?,
            client: reqwest::Client::builder().no_proxy().no_gzip().tls_certs_only([]).build()?,
            counts: Arc::clone(&self.counts),
        });
        self.runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                // A connection fails when its console is killed. The console itself shows any other failure.
                tokio::spawn(Arc::clone(&route).serve(stream, acceptor.clone()));
            }
        });
        Ok(origin)
    }
}

impl Route {
    async fn serve(self: Arc<Self>, stream: TcpStream, acceptor: TlsAcceptor) -> Result<()> {
        stream.set_nodelay(true)?;
        let stream = acceptor.accept(stream).await?;
        let service = service_fn(move |request| Arc::clone(&self).forward(request));
        if stream.get_ref().1.alpn_protocol().is_some() {
            http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await?;
        } else {
            http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?;
        }
        Ok(())
    }

    async fn forward(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (mut head, body) = request.into_parts();
        self.counts.add(&self.cloud, &head);
        let body = body.collect().await?.to_bytes();
        tokio::time::sleep(LATENCY).await;
        head.headers.remove(HOST);
        let encodings = head.headers.remove(ACCEPT_ENCODING);
        let url = format!("{}{}", self.upstream, head.uri.path_and_query().ok_or("no path")?);
        let reply = self.client.request(head.method, url).headers(head.headers).body(body).send().await?;

        let mut response = Response::new(Full::default());
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        for header in [CONTENT_LENGTH, TRANSFER_ENCODING] {
            response.headers_mut().remove(header);
        }
        let body = reply.bytes().await?;
        let body = self.upstream_links.replace_all(&body, NoExpand(self.origin.as_bytes()));
        *response.body_mut() = if encodings.is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("gzip")))
        {
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            encoder.finish()?.into()
        } else {
            body.into_owned().into()
        };
        Ok(response)
    }
}
