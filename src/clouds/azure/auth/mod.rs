//! Authentication: which Azure cloud a source is in, and where its tokens come from.

mod cli;
mod identity;
mod storage;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use url::Url;

use self::cli::Account;
use self::identity::IdentityTokenSource;
pub use self::storage::BlobLogin;
use super::ids::subscription_of;
use crate::clouds::Login;
use crate::clouds::shared::auth::{configured, variable};
use crate::config::{Auth, AuthMethod, AzureEnvironment, SourceConfig};
use crate::fleet::CloudName;
use crate::http::{Bearer, Result, Signer};

pub struct Endpoints {
    environment: AzureEnvironment,
    /// What `az` calls this cloud.
    name: &'static str,
    source_name: &'static str,
    pub arm: &'static str,
    login: &'static str,
    pub portal: &'static str,
    /// The domains of Blob Storage: the standard one, and the one that managed storage uses.
    pub blob_domains: [&'static str; 2],
}

const PUBLIC: Endpoints = Endpoints {
    environment: AzureEnvironment::Public,
    name: "AzureCloud",
    source_name: "azure",
    arm: "https://management.azure.com",
    login: "https://login.microsoftonline.com",
    portal: "https://portal.azure.com",
    blob_domains: [".blob.core.windows.net", ".blob.storage.azure.net"],
};

static CLOUDS: [Endpoints; 3] = [
    PUBLIC,
    Endpoints {
        environment: AzureEnvironment::UsGovernment,
        name: "AzureUSGovernment",
        source_name: "azure-government",
        arm: "https://management.usgovcloudapi.net",
        login: "https://login.microsoftonline.us",
        portal: "https://portal.azure.us",
        blob_domains: [".blob.core.usgovcloudapi.net", ".blob.storage.usgovcloudapi.net"],
    },
    Endpoints {
        environment: AzureEnvironment::China,
        name: "AzureChinaCloud",
        source_name: "azure-china",
        arm: "https://management.chinacloudapi.cn",
        login: "https://login.chinacloudapi.cn",
        portal: "https://portal.azure.cn",
        blob_domains: [".blob.core.chinacloudapi.cn", ".blob.storage.chinacloudapi.cn"],
    },
];

/// A source's login settings. Its endpoints and accounts are resolved on first use.
pub struct AuthContext {
    auth: Auth,
    environment: Option<AzureEnvironment>,
    ca_file: Option<PathBuf>,
    /// The service that the tokens are for, if it is not Resource Manager.
    audience: Option<&'static str>,
    endpoints: OnceLock<&'static Endpoints>,
    accounts: OnceCell<Vec<Account>>,
}

impl AuthContext {
    pub fn new(config: &SourceConfig) -> Self {
        Self {
            auth: config.auth.clone(),
            environment: config.environment,
            ca_file: config.ca_file.clone(),
            audience: None,
            endpoints: OnceLock::new(),
            accounts: OnceCell::new(),
        }
    }

    fn uses_cli(&self) -> bool {
        self.auth == Auth::Method(AuthMethod::Cli)
            || self.auth == Auth::Ambient && !identity::is_in_environment()
    }

    pub fn endpoints(&self) -> &'static Endpoints {
        self.endpoints.get_or_init(|| {
            let found = match self.environment {
                Some(environment) => CLOUDS.iter().find(|cloud| cloud.environment == environment),
                None if self.uses_cli() => cli::saved_accounts().as_deref().and_then(cli::active_cloud),
                None => authority_cloud(),
            };
            found.unwrap_or(&PUBLIC)
        })
    }

    /// Resolves the endpoints on a blocking thread, because that may read the `az` profile.
    pub async fn load_endpoints(self: &Arc<Self>) {
        let this = Arc::clone(self);
        if let Err(error) = tokio::task::spawn_blocking(move || this.endpoints()).await {
            // The first request resolves them instead.
            tracing::warn!(%error, "the Azure endpoints were not resolved");
        }
    }

    /// The `az` login's subscriptions in this cloud, over all its tenants.
    async fn accounts(&self) -> &[Account] {
        let in_this_cloud = || async {
            let mut accounts = cli::accounts().await;
            accounts.retain(|account| account.is_in(self.endpoints()));
            // An empty list is not cached, so that signing in later works.
            if accounts.is_empty() { Err(()) } else { Ok(accounts) }
        };
        self.accounts.get_or_try_init(in_this_cloud).await.map(Vec::as_slice).unwrap_or_default()
    }

    /// The subscriptions that the login names. This makes no call to Azure.
    pub async fn subscriptions(&self) -> Vec<String> {
        if self.uses_cli() {
            return self.accounts().await.iter().map(|account| account.id.clone()).collect();
        }
        variable("AZURE_SUBSCRIPTION_ID").into_iter().collect()
    }
}

fn authority_cloud() -> Option<&'static Endpoints> {
    let authority = variable("AZURE_AUTHORITY_HOST")?;
    CLOUDS.iter().find(|cloud| authority.trim_end_matches('/').eq_ignore_ascii_case(cloud.login))
}

pub fn signer(auth: &Arc<AuthContext>) -> Arc<dyn Signer> {
    match configured(&auth.auth) {
        Some(source) => Arc::new(Bearer::new(source)),
        None if auth.uses_cli() => {
            Arc::new(TenantSigner { auth: Arc::clone(auth), logins: Mutex::default() })
        }
        None => Arc::new(Bearer::new(Box::new(IdentityTokenSource(Arc::clone(auth))))),
    }
}

/// Signs each request with a token for its subscription's tenant. A token is valid for one tenant, and an
/// `az` login may span several.
struct TenantSigner {
    auth: Arc<AuthContext>,
    /// The token caches, keyed by tenant and user.
    logins: Mutex<HashMap<String, Arc<Bearer>>>,
}

impl TenantSigner {
    fn all(&self) -> Vec<Arc<Bearer>> {
        self.logins.lock().values().cloned().collect()
    }
}

#[async_trait]
impl Signer for TenantSigner {
    async fn sign(&self, request: &mut reqwest::Request, vendor_url: &Url) -> Result<()> {
        let (accounts, subscription) = (self.auth.accounts().await, subscription_of(vendor_url.path()));
        let account = accounts
            .iter()
            .find(|account| subscription.is_some_and(|id| id.eq_ignore_ascii_case(&account.id)));
        // A subscription that `az` does not know, such as a shared gallery's, gets the default login's token.
        let account = account.or(accounts.iter().find(|account| account.is_default));
        let new = || {
            Arc::new(Bearer::new(Box::new(cli::CliTokenSource {
                arm: self.auth.endpoints().arm,
                account: account.cloned(),
            })))
        };
        let key = account.map(Account::login).unwrap_or_default();
        let bearer = Arc::clone(self.logins.lock().entry(key).or_insert_with(new));
        bearer.sign(request, vendor_url).await
    }

    async fn invalidate(&self, request: &reqwest::Request) {
        for bearer in self.all() {
            bearer.invalidate(request).await;
        }
    }

    fn fix(&self) -> String {
        cli::FIX.into()
    }

    fn identity(&self) -> Option<String> {
        let mut names: Vec<_> = self.all().iter().filter_map(|bearer| bearer.identity()).collect();
        names.sort();
        names.dedup();
        (!names.is_empty()).then(|| names.join(", "))
    }
}

pub async fn discover() -> Login {
    let source = |cloud: &Endpoints, method, accounts| SourceConfig {
        auth: Auth::Method(method),
        environment: (cloud.environment != AzureEnvironment::Public).then_some(cloud.environment),
        accounts,
        ..SourceConfig::new(cloud.source_name, CloudName::Azure)
    };
    if identity::is_in_environment() {
        let subscriptions = variable("AZURE_SUBSCRIPTION_ID").into_iter().collect();
        return Login::Found(vec![source(
            authority_cloud().unwrap_or(&PUBLIC),
            AuthMethod::Environment,
            subscriptions,
        )]);
    }
    // `az` issues tokens only for its active cloud.
    let accounts = cli::accounts().await;
    let cloud = cli::active_cloud(&accounts).unwrap_or(&PUBLIC);
    let ids: Vec<_> =
        accounts.into_iter().filter(|account| account.is_in(cloud)).map(|account| account.id).collect();
    if ids.is_empty() {
        let looked_for = "an `az login`, or AZURE_TENANT_ID and AZURE_CLIENT_ID with AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE";
        return Login::Missing { looked_for: looked_for.into() };
    }
    Login::Found(vec![source(cloud, AuthMethod::Cli, ids)])
}
