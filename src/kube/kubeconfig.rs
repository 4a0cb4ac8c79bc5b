//! Reads the kubeconfig, and finds the contexts that lead to a cluster. Nothing here contacts a server.

use std::path::{Path, PathBuf};

use ::kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use directories::BaseDirs;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::http::{Error, ErrorKind, Result, Server, ServerTrust, is_loopback};
use crate::text::{Text, read_text};

const MAX_LISTED_CONTEXTS: usize = 8;

/// The merged kubeconfig files.
pub struct Contexts {
    merged: Kubeconfig,
    /// The files, for messages.
    origin: Text,
}

/// One context, with its cluster and its user.
#[derive(Clone)]
pub(super) struct Context {
    pub name: Text,
    pub cluster: Cluster,
    pub user_name: Option<String>,
    pub user: AuthInfo,
}

impl Contexts {
    /// Reads `named`, or else the files that `kubectl` would. It blocks.
    pub(super) fn load(named: Option<&Path>) -> Result<Self> {
        let paths = named.map_or_else(default_paths, |path| vec![path.to_owned()]);
        let mut merged = None;
        // Like kubectl, this skips a file that does not exist, and the first to define a name wins.
        for path in paths.iter().filter(|path| path.exists()) {
            // The files need not agree on these two, as they would have to for `merge`.
            let file = Kubeconfig { kind: None, api_version: None, ..read_file(path)? };
            let earlier: Kubeconfig = merged.take().unwrap_or_default();
            merged = Some(earlier.merge(file).map_err(|_| invalid("the kubeconfig files cannot be merged"))?);
        }
        let origin = Text::list(paths.iter().map(|path| path.display()), 3);
        let missing = || {
            invalid(format!("there is no kubeconfig at {origin}"))
                .with_fix("create one with the cloud's CLI, or name one in `kubeconfig`")
        };
        Ok(Self { merged: merged.ok_or_else(missing)?, origin })
    }

    pub fn origin(&self) -> &Text {
        &self.origin
    }

    pub(super) fn get(&self, name: &str) -> Result<Context> {
        let Kubeconfig { contexts, clusters, auth_infos, .. } = &self.merged;
        let named = contexts.iter().find(|named| named.name == name);
        let context = named.and_then(|named| named.context.as_ref()).ok_or_else(|| {
            let known = Text::list(contexts.iter().map(|named| &named.name), MAX_LISTED_CONTEXTS);
            let known = if known.is_empty() { "none" } else { &known };
            invalid(format!("{} has no context {name:?}; it has {known}", self.origin))
        })?;
        let lacks = |what: &str, entry: &str| {
            invalid(format!("the context {name} names the {what} {entry:?}, which {} lacks", self.origin))
        };
        let cluster = clusters.iter().find(|named| named.name == context.cluster);
        let cluster = cluster.and_then(|named| named.cluster.clone());
        let user_name = context.user.clone().filter(|user| !user.is_empty());
        let user = match &user_name {
            None => None,
            Some(user) => {
                let named = auth_infos.iter().find(|named| named.name == *user);
                named.ok_or_else(|| lacks("user", user))?.auth_info.clone()
            }
        };
        Ok(Context {
            name: name.into(),
            cluster: cluster.ok_or_else(|| lacks("cluster", &context.cluster))?,
            user_name,
            user: user.unwrap_or_default(),
        })
    }

    /// Returns the contexts whose server has the host and port of one of `endpoints`, the current context first.
    pub fn matching(&self, endpoints: &[String]) -> Vec<Text> {
        let wanted: Vec<_> = endpoints.iter().filter_map(|endpoint| address(endpoint)).collect();
        let is_wanted = |cluster: &str| {
            let named = self.merged.clusters.iter().find(|named| named.name == cluster);
            let server = named.and_then(|named| address(named.cluster.as_ref()?.server.as_ref()?));
            server.is_some_and(|server| wanted.contains(&server))
        };
        let contexts = self.merged.contexts.iter();
        let contexts =
            contexts.filter(|named| named.context.as_ref().is_some_and(|it| is_wanted(&it.cluster)));
        let mut names: Vec<_> = contexts.map(|named| &named.name).collect();
        names.sort_by_key(|name| Some(*name) != self.merged.current_context.as_ref());
        names.into_iter().map(Text::from).collect()
    }
}

impl Context {
    pub fn url(&self) -> Result<Url> {
        let url = self.cluster.server.as_deref().and_then(parse_server);
        let why = match url {
            None => "is not a URL",
            Some(url) if !url.username().is_empty() || url.password().is_some() => "contains a user name",
            Some(url) if url.scheme() == "http" && !is_loopback(&url) => {
                "uses plain http, which is allowed on loopback only"
            }
            Some(url) => return Ok(url),
        };
        Err(invalid(format!("the server of the context {} {why}", self.name)))
    }

    /// Reads the certificates that the context names. It blocks.
    pub fn server(&self) -> Result<Server> {
        let (cluster, user) = (&self.cluster, &self.user);
        let authority = cluster.certificate_authority_data.as_deref();
        let trust = match pem("certificate-authority", authority, cluster.certificate_authority.as_deref())? {
            Some(authority) => ServerTrust::Only(authority.into_bytes()),
            None if cluster.insecure_skip_tls_verify == Some(true) => ServerTrust::Unverified,
            None => ServerTrust::System,
        };
        let certificate = user.client_certificate_data.as_deref();
        let certificate = pem("client-certificate", certificate, user.client_certificate.as_deref())?;
        let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let key = pem("client-key", key, user.client_key.as_deref())?;
        let proxy = cluster.proxy_url.as_deref().filter(|url| !url.is_empty()).map(Url::parse).transpose();
        Ok(Server {
            url: self.url()?,
            trust,
            tls_name: cluster.tls_server_name.clone().filter(|name| !name.is_empty()),
            identity: certificate.zip(key).map(|(certificate, key)| identity(&certificate, &key)),
            proxy: proxy.map_err(|_| invalid("the cluster's proxy-url is not a URL"))?,
        })
    }

    /// Whether the kubeconfig still says the same, so that a connection can be kept.
    pub fn is_same(&self, other: &Self) -> bool {
        let settings = |it: &Self| serde_json::to_value((&it.cluster, &it.user)).ok();
        settings(self) == settings(other)
    }
}

pub(super) fn identity(certificate: &str, key: &str) -> SecretString {
    // `openssl ecparam` writes the curve in a section of its own, which the key repeats.
    let key = key.split_once("-----END EC PARAMETERS-----").map_or(key, |(_, key)| key);
    format!("{certificate}\n{key}\n").into()
}

fn default_paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<_> = std::env::split_paths(&listed).filter(|path| *path != Path::new("")).collect();
    if paths.is_empty() {
        paths.extend(BaseDirs::new().map(|dirs| dirs.home_dir().join(".kube").join("config")));
    }
    paths
}

fn read_file(path: &Path) -> Result<Kubeconfig> {
    // The crate's decoder panics on UTF-16 that ends in half a character.
    let is_cut_utf16 =
        |bytes: Vec<u8>| matches!(*bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) && bytes.len() % 2 == 1;
    let unusable = |why: &str| invalid(format!("the kubeconfig {} {why}", path.display()));
    if std::fs::read(path).is_ok_and(is_cut_utf16) {
        return Err(unusable("is truncated"));
    }
    Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => unusable(&format!("cannot be read: {cause}")),
        // The parser's message quotes the file, which contains secrets.
        _ => unusable("is not valid").with_fix("`kubectl config view` shows where"),
    })
}

/// Returns a PEM text that is given inline in base64, or else in a file.
fn pem(key: &str, inline: Option<&str>, file: Option<&str>) -> Result<Option<String>> {
    if let Some(inline) = inline.filter(|inline| !inline.is_empty()) {
        let bytes = STANDARD.decode(inline.split_whitespace().collect::<String>());
        let bytes = bytes.map_err(|_| invalid(format!("the kubeconfig's {key}-data is not base64")))?;
        return Ok(Some(crate::text::decode(&bytes)));
    }
    let read = |file| read_text(Path::new(file)).map_err(|error| invalid(format!("{key} {file}: {error}")));
    file.filter(|file| !file.is_empty()).map(read).transpose()
}

fn parse_server(text: &str) -> Option<Url> {
    let text = text.trim();
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
    url.ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The host, in lower case, and the port of a URL or a bare host.
fn address(text: &str) -> Option<(String, u16)> {
    let url = parse_server(text)?;
    Some((url.host_str()?.trim_end_matches('.').to_owned(), url.port_or_known_default()?))
}

/// A mistake in the kubeconfig. It is not `NotFound`, which would mean that a group is gone.
pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Rejected, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\
current-context: admin
clusters:
- {name: prod, cluster: {server: 'https://AB12.eks.example:443'}}
- {name: tunnel, cluster: {server: 'https://ab12.eks.example:8443'}}
- {name: plain, cluster: {server: 'http://10.0.0.1'}}
contexts:
- {name: viewer, context: {cluster: prod}}
- {name: admin, context: {cluster: prod, user: me}}
- {name: prod, context: {cluster: tunnel, user: gone}}
- {name: plain, context: {cluster: plain}}
users:
- {name: me, user: {token: hunter22}}
";

    fn load(bytes: &[u8]) -> Result<Contexts> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Contexts::load(Some(file.path()))
    }

    #[test]
    fn a_context_matches_by_host_and_port_and_never_by_name() {
        let contexts = load(FILE.as_bytes()).unwrap();
        let cases: [(&str, &[&str]); 5] = [
            ("https://ab12.EKS.example", &["admin", "viewer"]),
            ("ab12.eks.example", &["admin", "viewer"]),
            ("ab12.eks.example:8443", &["prod"]),
            ("eks.example", &[]),
            ("", &[]),
        ];
        for (endpoint, expected) in cases {
            assert_eq!(contexts.matching(&[endpoint.to_owned()]), expected, "{endpoint}");
        }
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let text = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert!(load(bytes).unwrap().get("admin").unwrap().user.token.is_some());
        }
        assert!(load(&utf16[..utf16.len() - 1]).is_err());
    }

    #[test]
    fn a_mistake_is_named_without_quoting_the_file() {
        let contexts = load(FILE.as_bytes()).unwrap();
        let error = |name| contexts.get(name).and_then(|it| it.url()).unwrap_err().to_string();
        assert!(error("absent").contains("viewer, admin"));
        assert!(error("prod").contains("the user \"gone\""));
        assert!(error("plain").contains("loopback only"));
        let broken = load(FILE.replace("hunter22}}", "hunter22").as_bytes()).err().unwrap().to_string();
        assert!(broken.contains("is not valid") && !broken.contains("hunter22"), "{broken}");
    }
}
