//! Parses and validates one `[[source]]`.

use std::path::PathBuf;
use std::time::Duration;

use strum::IntoEnumIterator;
use url::Url;

use super::names::NamePatterns;
use super::table::{Setting, Table, looks_secret};
use super::{
    Auth, AuthMethod, AzureEnvironment, GroupFilter, InvalidSetting, KubernetesConfig, SourceConfig,
};
use crate::fleet::CloudName::{self, Aws, Azure, Gcp, Kubernetes, Spot};
use crate::fleet::{Percent, TimeScale};
use crate::http::is_loopback;

const ALL_CLOUDS: &[CloudName] = &[Azure, Gcp, Spot, Aws, Kubernetes];
/// A `kubernetes` source gets its address, its login and its certificates from the kubeconfig instead.
const VENDORS: &[CloudName] = &[Azure, Gcp, Spot, Aws];

/// Each key, and the clouds that accept it.
pub(super) const KEYS: [(&str, &[CloudName]); 27] = [
    ("name", ALL_CLOUDS),
    ("cloud", ALL_CLOUDS),
    ("subscriptions", &[Azure]),
    ("projects", &[Gcp]),
    ("accounts", &[Spot]),
    ("regions", VENDORS),
    ("contexts", &[Kubernetes]),
    ("profile", &[Spot, Aws]),
    ("guard", ALL_CLOUDS),
    ("min_healthy", ALL_CLOUDS),
    ("stall_after", ALL_CLOUDS),
    ("auth", VENDORS),
    ("token_env", VENDORS),
    ("token_command", VENDORS),
    ("endpoint", VENDORS),
    ("ca_file", VENDORS),
    ("call_timeout", ALL_CLOUDS),
    ("time_scale", ALL_CLOUDS),
    ("resource_groups", &[Azure]),
    ("locations", &[Azure, Gcp, Spot]),
    ("clusters", VENDORS),
    ("names", ALL_CLOUDS),
    ("environment", &[Azure]),
    ("quota_project", &[Gcp]),
    ("kubeconfig", ALL_CLOUDS),
    ("kube_contexts", VENDORS),
    ("kubernetes", VENDORS),
];

pub(super) fn is_key(word: &str) -> bool {
    KEYS.iter().any(|(key, _)| *key == word)
}

/// The key that lists what a source of this cloud covers.
pub fn accounts_key(cloud: CloudName) -> &'static str {
    match cloud {
        Azure => "subscriptions",
        Gcp => "projects",
        Spot => "accounts",
        Aws => "regions",
        Kubernetes => "contexts",
    }
}

pub(super) fn read(table: &Table, stall_after: Option<Duration>) -> Result<SourceConfig, InvalidSetting> {
    if let Some(secret) = ["token", "password", "client_secret"].iter().find_map(|key| table.get(key)) {
        return Err(
            secret.invalid("is unknown: no secret goes in this file; use `token_env` or `token_command`")
        );
    }
    table.deny_unknown_keys(&KEYS.map(|(key, _)| key))?;
    let cloud = one_of(table.require("cloud")?)?;
    check_keys_apply(table, cloud)?;

    let defaults = SourceConfig::new(table.require("name")?.string()?, cloud);
    let auth = auth(table)?;
    let endpoint = table.read("endpoint", |setting| endpoint(setting, &auth))?;
    let mut timing = defaults.timing;
    timing.stall_after =
        table.read("stall_after", Setting::duration)?.or(stall_after).unwrap_or(timing.stall_after);
    // A cluster's address is in the kubeconfig, so it is checked on connecting.
    let may_scale = cloud == Kubernetes || endpoint.as_ref().is_some_and(is_loopback);
    timing.scale =
        table.read("time_scale", |setting| time_scale(setting, may_scale))?.unwrap_or(timing.scale);
    let text = |key| table.read(key, |setting| setting.string().map(str::to_owned));
    Ok(SourceConfig {
        accounts: match cloud {
            Kubernetes => table.require("contexts")?.names()?,
            _ => table.read(accounts_key(cloud), accounts)?.unwrap_or_default(),
        },
        profile: text("profile")?,
        guard: table.read("guard", one_of)?.unwrap_or(defaults.guard),
        min_healthy: table.read("min_healthy", percent)?.unwrap_or(defaults.min_healthy),
        auth,
        endpoint,
        ca_file: text("ca_file")?.map(PathBuf::from),
        call_timeout: table.read("call_timeout", Setting::duration)?.unwrap_or(defaults.call_timeout),
        timing,
        filter: filter(table, cloud)?,
        environment: table.read("environment", environment)?,
        quota_project: text("quota_project")?,
        kubernetes: KubernetesConfig::read(table)?,
        ..defaults
    })
}

fn check_keys_apply(table: &Table, cloud: CloudName) -> Result<(), InvalidSetting> {
    for (key, _) in KEYS.iter().filter(|(_, clouds)| !clouds.contains(&cloud)) {
        if let Some(setting) = table.get(key) {
            let instead = match *key {
                "subscriptions" | "projects" | "accounts" | "locations" => {
                    format!("; did you mean `{}`?", accounts_key(cloud))
                }
                "kube_contexts" => "; did you mean `contexts`?".to_owned(),
                "contexts" => "; did you mean `kube_contexts`?".to_owned(),
                _ => String::new(),
            };
            return Err(setting.invalid(&format!("does not apply where the cloud is {cloud}{instead}")));
        }
    }
    Ok(())
}

fn one_of<T: IntoEnumIterator + Into<&'static str> + Copy>(setting: Setting) -> Result<T, InvalidSetting> {
    setting.choice(&T::iter().map(|choice| (choice.into(), choice)).collect::<Vec<_>>())
}

/// Account ids go into URLs, where a slash or a question mark would name something else.
fn accounts(setting: Setting) -> Result<Vec<String>, InvalidSetting> {
    let accounts = setting.names()?;
    let is_plain = |id: &String| {
        id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    if accounts.iter().all(is_plain) {
        Ok(accounts)
    } else {
        Err(setting.invalid("takes bare ids, not display names or paths"))
    }
}

fn percent(setting: Setting) -> Result<Percent, InvalidSetting> {
    let text = setting.string()?;
    // `1.0` is refused, because it could mean 100%.
    let whole = text.strip_suffix(".0").filter(|whole| *whole != "1").unwrap_or(text);
    whole.parse().map_err(|_| setting.invalid("must be a whole percentage from 0 to 100, such as \"50%\""))
}

pub(super) fn environment(setting: Setting) -> Result<AzureEnvironment, InvalidSetting> {
    use AzureEnvironment::{China, Public, UsGovernment};
    // The last three are the names that `az cloud list` gives.
    setting.choice(&[
        ("public", Public),
        ("us-government", UsGovernment),
        ("china", China),
        ("AzureCloud", Public),
        ("AzureUSGovernment", UsGovernment),
        ("AzureChinaCloud", China),
    ])
}

fn filter(table: &Table, cloud: CloudName) -> Result<GroupFilter, InvalidSetting> {
    let names = |key| table.read(key, Setting::names).map(Option::unwrap_or_default);
    let regions = if accounts_key(cloud) == "regions" { Vec::new() } else { names("regions")? };
    Ok(GroupFilter {
        resource_groups: names("resource_groups")?,
        locations: [regions, names("locations")?].concat(),
        clusters: names("clusters")?,
        names: NamePatterns::new(&names("names")?),
    })
}

pub(super) fn auth(table: &Table) -> Result<Auth, InvalidSetting> {
    use AuthMethod::{Cli, Environment, File, Metadata};
    let mut methods =
        table.settings().filter(|setting| matches!(setting.key(), "auth" | "token_env" | "token_command"));
    let Some(setting) = methods.next() else { return Ok(Auth::Ambient) };
    if let Some(second) = methods.next() {
        return Err(second.invalid(&format!("and `{}` both say how to sign in; keep one", setting.key())));
    }
    match setting.key() {
        "token_env" => variable_name(setting).map(Auth::TokenEnv),
        "token_command" => setting.command().map(Auth::TokenCommand),
        _ => setting
            .choice(&[("cli", Cli), ("environment", Environment), ("file", File), ("metadata", Metadata)])
            .map(Auth::Method),
    }
}

fn variable_name(setting: Setting) -> Result<String, InvalidSetting> {
    let name = setting.string()?;
    let name = name.strip_prefix('$').map_or(name, |name| name.trim_matches(['{', '}']));
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name && !looks_secret(name) {
        Ok(name.to_owned())
    } else {
        Err(setting.invalid("takes the name of a variable, such as \"MY_TOKEN\", and not the token itself"))
    }
}

pub(super) fn endpoint(setting: Setting, auth: &Auth) -> Result<Url, InvalidSetting> {
    let url = Url::parse(setting.string()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| setting.invalid("must be a URL, such as \"https://gateway.example.com\""))?;
    let reason = if !url.username().is_empty() || url.password().is_some() {
        "must not contain a user name or password"
    } else if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
        "takes a scheme, a host and a port, with no path"
    } else if url.scheme() == "http" && !is_loopback(&url) {
        "may use plain http on loopback only; use https"
    } else if *auth == Auth::Ambient {
        "needs `token_env`, `token_command` or `auth` beside it, so that credentials are only sent to it on purpose"
    } else {
        return Ok(url);
    };
    Err(setting.invalid(reason))
}

pub(super) fn time_scale(setting: Setting, may_scale: bool) -> Result<TimeScale, InvalidSetting> {
    if !may_scale {
        return Err(setting.invalid("needs an `endpoint` on loopback: a real cloud would be flooded"));
    }
    let scale = setting.string()?.parse().ok().and_then(TimeScale::new);
    scale.ok_or_else(|| setting.invalid("must be a number from 0.001 to 1000000"))
}
