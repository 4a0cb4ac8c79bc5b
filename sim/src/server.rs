//! Serves every cloud of a scenario on loopback.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::response::Response;
use axum::{Extension, Router};
use bytes::Bytes;
use http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use toml::Value;

use super::bucket::{self, Bucket};
use super::clock::Clock;
use super::dispatch::Dispatcher;
use super::exchange::Request;
use super::node_host::ApiServer;
use super::wire_faults::{self, NoReply};
use super::{Error, Scenario, Speed, control, kubernetes};

/// The first line of a config that the simulator wrote. Only such a file may be overwritten.
const CONFIG_HEADER: &str = "# Written by `rolltop sim`, for the simulator that was running then.\n";

/// A running simulator. Dropping it stops the server.
pub struct Simulator {
    dispatcher: Arc<Dispatcher>,
    speed: Speed,
    api_servers: Vec<ApiServer>,
    bucket_origin: Option<String>,
    server: JoinSet<()>,
}

/// The `http://127.0.0.1:PORT` at which a request arrived.
#[derive(Clone)]
struct Origin(String);

impl Simulator {
    /// Starts serving the scenario. Port 0 chooses a free port. Each Kubernetes cluster gets a free port of its own,
    /// because a client tells clusters apart by their address.
    pub async fn start(scenario: Scenario, port: u16) -> Result<Self, Error> {
        let speed = scenario.speed;
        let (listener, authority) = listen(port).await?;
        let origin = format!("http://{authority}");
        let (mut listeners, mut api_servers) = (vec![(listener, authority)], Vec::new());
        for context in scenario.contexts().map(str::to_owned).collect::<Vec<_>>() {
            let (listener, authority) = listen(0).await?;
            api_servers.push(ApiServer { authority: authority.clone(), context });
            listeners.push((listener, authority));
        }
        let clouds = scenario.into_clouds(&api_servers)?;
        let dispatcher = Arc::new(Dispatcher::new(clouds, Clock::start(speed.times().into()), origin));
        let router = Router::new().nest("/_sim", control::routes()).fallback(answer);
        let mut server = JoinSet::new();
        for (listener, authority) in listeners {
            let router = router.clone().layer(Extension(Origin(format!("http://{authority}"))));
            server.spawn(accept(listener, router.with_state(Arc::clone(&dispatcher))));
        }
        Ok(Self { dispatcher, speed, api_servers, bucket_origin: None, server })
    }

    /// Also serves a bucket, and adds a `[team]` table for it to the config. It has a port and a control API of its
    /// own, so that its requests and faults stay apart from the clouds'.
    pub async fn with_bucket(mut self) -> Result<Self, Error> {
        let (listener, authority) = listen(0).await?;
        let origin = format!("http://{authority}");
        let dispatcher =
            Dispatcher::new(vec![Box::<Bucket>::default()], Clock::start(1_u32.into()), origin.clone());
        let router = Router::new().nest("/_sim", control::routes()).fallback(answer);
        let router = router.layer(DefaultBodyLimit::disable()).layer(Extension(Origin(origin.clone())));
        self.server.spawn(accept(listener, router.with_state(Arc::new(dispatcher))));
        self.bucket_origin = Some(origin);
        Ok(self)
    }

    /// `http://127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        &self.dispatcher.origin
    }

    /// Writes a config whose sources are this simulator's clouds, and returns its text. If the scenario has clusters,
    /// their kubeconfig is written next to it. Neither is ever written over a file of the user's own.
    pub fn write_config(&self, path: &Path) -> Result<String, Error> {
        let cannot_write = |cause| Error::WriteConfig { path: path.to_owned(), cause };
        let kubeconfig = std::path::absolute(path).map_err(cannot_write)?.with_extension("kubeconfig");
        let kubeconfig = Some(kubeconfig.as_path()).filter(|_| !self.api_servers.is_empty());
        let config = self.config(kubeconfig)?;
        let mut files = vec![(path, config.clone())];
        files.extend(
            kubeconfig
                .map(|path| (path, format!("{CONFIG_HEADER}{}", kubernetes::kubeconfig(&self.api_servers)))),
        );
        if let Some((path, _)) = files.iter().find(|(path, _)| is_foreign(path)) {
            return Err(Error::ForeignConfig(path.to_path_buf()));
        }
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(cannot_write)?;
        }
        for (path, text) in files {
            std::fs::write(path, text)
                .map_err(|cause| Error::WriteConfig { path: path.to_owned(), cause })?;
        }
        Ok(config)
    }

    fn config(&self, kubeconfig: Option<&Path>) -> Result<String, Error> {
        let program = std::env::current_exe().map_err(Error::OwnPath)?;
        let mut config = CONFIG_HEADER.to_owned();
        for cloud in &self.dispatcher.state().clouds {
            for source in cloud.sources() {
                let mut keys: Vec<(&str, Value)> = vec![
                    ("name", source.name.into()),
                    ("cloud", cloud.name().into()),
                    (source.accounts_key, source.accounts.into()),
                    ("time_scale", self.speed.times().into()),
                ];
                keys.extend(cloud.connection_keys(self.address(), &program.to_string_lossy()));
                keys.extend(kubeconfig.map(|path| ("kubeconfig", path.to_string_lossy().as_ref().into())));
                config.push_str("\n[[source]]\n");
                config.extend(keys.iter().map(|(key, value)| format!("{key} = {value}\n")));
            }
        }
        if let Some(origin) = &self.bucket_origin {
            let keys: [(&str, Value); 3] = [
                ("url", format!("s3://{}/team", bucket::NAME).into()),
                ("endpoint", origin.as_str().into()),
                ("token_command", vec![&*program.to_string_lossy(), "sim", "--print-keys"].into()),
            ];
            config.push_str("\n[team]\n");
            config.extend(keys.map(|(key, value)| format!("{key} = {value}\n")));
        }
        Ok(config)
    }

    /// Serves until the process ends.
    pub async fn served(mut self) {
        self.server.join_next().await;
    }
}

/// Returns a listener on loopback, and its `127.0.0.1:PORT`.
async fn listen(port: u16) -> Result<(TcpListener, String), Error> {
    let cannot_listen = |cause| Error::Listen { port, cause };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot_listen)?;
    let authority = listener.local_addr().map_err(cannot_listen)?.to_string();
    Ok((listener, authority))
}

fn is_foreign(path: &Path) -> bool {
    let has_content = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    has_content && !std::fs::read(path).is_ok_and(|old| old.starts_with(CONFIG_HEADER.trim_end().as_bytes()))
}

async fn accept(listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                connections.spawn(serve_connection(stream, router.clone()));
            }
            // The process is most likely out of file descriptors, which is transient.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

/// Drives hyper by hand, since `axum::serve` gives a handler no way to reset its connection.
async fn serve_connection(mut stream: TcpStream, router: Router) {
    // This only lowers latency, so a failure does not matter.
    stream.set_nodelay(true).ok();
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let routed = router.call(request);
        async move {
            let Ok(response) = routed.await;
            match response.extensions().get().copied() {
                None => Ok(response),
                Some(NoReply::Reset) => Err(io::Error::from(io::ErrorKind::ConnectionReset)),
                Some(NoReply::Hang) => std::future::pending().await,
            }
        }
    });
    if http1::Builder::new().serve_connection(TokioIo::new(&mut stream), service).await.is_err() {
        // This makes the close send a TCP reset. It fails only if the client has already gone.
        stream.set_zero_linger().ok();
    }
}

async fn answer(
    State(dispatcher): State<Arc<Dispatcher>>,
    Extension(Origin(origin)): Extension<Origin>,
    head: Parts,
    body: Bytes,
) -> Response {
    let query = head.uri.query().unwrap_or_default().to_owned();
    let request = Request {
        method: head.method,
        origin,
        path: head.uri.path().to_owned(),
        query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        headers: head.headers,
        body,
    };
    // A separate task lets a request that has arrived take effect even if its sender disconnects.
    let answered = tokio::spawn(async move { dispatcher.answer(request, &query).await });
    answered.await.unwrap_or_else(|_| wire_faults::reset())
}
