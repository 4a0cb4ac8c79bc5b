//! A source's connections to its clusters, one for each context.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use super::Cluster;
use super::credentials::Login;
use super::kubeconfig::{Contexts, invalid};
use super::profile::ApiServer;
use crate::config::SourceConfig;
use crate::fleet::TimeScale;
use crate::http::{Reader, Result, is_loopback};
use crate::text::Text;

/// The kubeconfig is read again after this long, so that a new login takes effect in a running console.
const KUBECONFIG_TTL: Duration = Duration::from_secs(10);

/// Cloning is cheap.
#[derive(Clone)]
pub struct Clusters(Arc<Shared>);

struct Shared {
    config: SourceConfig,
    reader: Reader,
    kubeconfig: tokio::sync::Mutex<Option<(Instant, Result<Arc<Contexts>>)>>,
    /// Each context has its own lock, so that a plugin which hangs holds up no other cluster.
    sessions: Mutex<HashMap<Text, Arc<tokio::sync::Mutex<Option<Session>>>>>,
}

struct Session {
    login: Arc<Login>,
    /// The connection, with the client certificate that a plugin issued for it.
    connection: Option<(Arc<Cluster>, Option<SecretString>)>,
}

impl Clusters {
    /// Touches neither the disk nor the network. Calls count against the budget of the source's `reader`.
    pub fn new(config: &SourceConfig, reader: Reader) -> Self {
        let (kubeconfig, sessions) = Default::default();
        Self(Arc::new(Shared { config: config.clone(), reader, kubeconfig, sessions }))
    }

    pub async fn contexts(&self) -> Result<Arc<Contexts>> {
        let (config, mut cached) = (&self.0.config, self.0.kubeconfig.lock().await);
        if let Some((at, contexts)) = &*cached
            && at.elapsed() < config.timing.scale.real(KUBECONFIG_TTL)
        {
            return contexts.clone();
        }
        let path = config.kubernetes.kubeconfig.clone();
        let contexts = blocking(move || Contexts::load(path.as_deref())).await.map(Arc::new);
        *cached = Some((Instant::now(), contexts.clone()));
        contexts
    }

    /// Returns the connection of a context, after running its credential plugin if that is due.
    pub async fn connect(&self, name: &str) -> Result<Arc<Cluster>> {
        let Shared { config, reader, sessions, .. } = &*self.0;
        let context = self.contexts().await?.get(name)?;
        // With an `endpoint`, the time scale is that of the cloud's API, and the cluster keeps real time.
        if !is_loopback(&context.url()?)
            && config.timing.scale != TimeScale::REAL
            && config.endpoint.is_none()
        {
            return Err(invalid(format!(
                "`time_scale` needs the server of the context {name} to be on loopback"
            )));
        }

        let slot = Arc::clone(sessions.lock().entry(context.name.clone()).or_default());
        let mut slot = slot.lock().await;
        slot.take_if(|session| !session.login.context().is_same(&context));
        let new_session =
            || Session { login: Arc::new(Login::new(context.clone(), config)), connection: None };
        let session = slot.get_or_insert_with(new_session);
        let issued = session.login.certificate().await?;
        if let Some((cluster, used)) = &session.connection
            && used.as_ref().map(ExposeSecret::expose_secret)
                == issued.as_ref().map(ExposeSecret::expose_secret)
        {
            return Ok(Arc::clone(cluster));
        }

        let mut server = blocking(move || context.server()).await?;
        server.identity = issued.clone().or(server.identity);
        let url = server.url.clone();
        let reader = reader.attach(server, Box::new(ApiServer), session.login.clone());
        let cluster = Arc::new(Cluster::new(name.into(), url, reader));
        session.connection = Some((Arc::clone(&cluster), issued));
        Ok(cluster)
    }
}

async fn blocking<T: Send + 'static>(read: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(read).await.map_err(|_| invalid("the kubeconfig cannot be read"))?
}
