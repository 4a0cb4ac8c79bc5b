//! What is on this machine: the shared config and credentials files, and the variables that override them.

use std::path::PathBuf;

use ini::{Ini, ParseOption};

use super::ids::Service;
use crate::clouds::Login;
use crate::clouds::credentials::variable;
use crate::config::{Auth, AuthMethod, SourceConfig, read_text};
use crate::fleet::CloudName;

/// A profile with any of these can yield keys.
const SIGN_IN_KEYS: [&str; 5] =
    ["aws_access_key_id", "role_arn", "sso_account_id", "credential_process", "login_session"];

pub fn has_keys_in_variables() -> bool {
    variable("AWS_ACCESS_KEY_ID").is_some()
}

pub fn has_web_identity() -> bool {
    variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some()
}

/// The profile that AWS's own tools would use.
pub fn selected(configured: Option<&str>) -> String {
    let named = configured.map(str::to_owned).or_else(|| variable("AWS_PROFILE"));
    named.or_else(|| variable("AWS_DEFAULT_PROFILE")).unwrap_or_else(|| "default".into())
}

/// One of the two files. A missing one is empty.
pub struct File {
    pub text: String,
    sections: Ini,
}

impl File {
    fn read(override_variable: &str, name: &str) -> Self {
        let home =
            directories::BaseDirs::new().map(|folders| folders.home_dir().to_owned()).unwrap_or_default();
        let path = match variable(override_variable) {
            Some(path) => {
                path.strip_prefix("~/").map_or_else(|| PathBuf::from(&path), |rest| home.join(rest))
            }
            None => home.join(".aws").join(name),
        };
        let text = read_text(path).unwrap_or_default();
        let literally = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
        // If it is malformed, signing in says where.
        Self { sections: Ini::load_from_str_opt(&text, literally).unwrap_or_default(), text }
    }

    /// The keys, in order, of the sections whose heading has these words.
    fn section(&self, heading: &[&str]) -> Vec<(&str, &str)> {
        let fits = |name: &str| name.split_whitespace().eq(heading.iter().copied());
        let sections = self.sections.iter().filter(|(name, _)| name.is_some_and(fits));
        sections.flat_map(|(_, keys)| keys.iter()).collect()
    }
}

pub struct Profiles {
    pub config: File,
    pub credentials: File,
}

impl Profiles {
    pub fn read() -> Self {
        Self {
            config: File::read("AWS_CONFIG_FILE", "config"),
            credentials: File::read("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        }
    }

    pub fn get(&self, profile: &str, key: &str) -> Option<String> {
        let mut keys = if profile == "default" { self.config.section(&[profile]) } else { Vec::new() };
        keys.extend(self.config.section(&["profile", profile]));
        keys.extend(self.credentials.section(&[profile]));
        let (_, value) = keys.into_iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key))?;
        let value = value.split(" #").next()?.trim();
        (!value.is_empty()).then(|| value.to_owned())
    }

    fn can_sign_in(&self, profile: &str) -> bool {
        SIGN_IN_KEYS.iter().any(|key| self.get(profile, key).is_some())
    }

    fn names(&self) -> Vec<String> {
        let in_config =
            self.config.sections.sections().flatten().filter_map(|name| name.strip_prefix("profile "));
        let all = in_config.chain(self.credentials.sections.sections().flatten());
        let mut names: Vec<_> = all.map(|name| name.trim().to_owned()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The profile at the foot of a chain of assumed roles.
    pub fn base(&self, profile: &str) -> String {
        let below = |name: &String| self.get(name, "role_arn").and(self.get(name, "source_profile"));
        // A loop is cut short here, and reported when signing in.
        std::iter::successors(Some(profile.to_owned()), below).take(16).last().unwrap_or_default()
    }

    pub fn region(&self, profile: &str) -> Option<String> {
        variable("AWS_REGION")
            .or_else(|| variable("AWS_DEFAULT_REGION"))
            .or_else(|| self.get(profile, "region"))
    }

    /// Where AWS's own tools would send this service's calls, if not to AWS.
    pub fn endpoint(&self, profile: &str, service: Service) -> Option<String> {
        let ignored = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
            .or_else(|| self.get(profile, "ignore_configured_endpoint_urls"));
        if ignored.is_some_and(|ignored| ignored.eq_ignore_ascii_case("true")) {
            return None;
        }
        let id = if service == Service::AutoScaling { "auto_scaling".into() } else { service.to_string() };
        let in_services = || {
            // `eks =` opens a block of indented keys, which lasts until the next key with no value.
            let keys = self.config.section(&["services", &self.get(profile, "services")?]);
            let block = keys.into_iter().skip_while(|(key, _)| *key != id).skip(1);
            let mut block = block.take_while(|(_, value)| !value.is_empty());
            block.find(|(key, _)| *key == "endpoint_url").map(|(_, url)| url.to_owned())
        };
        variable(&format!("AWS_ENDPOINT_URL_{}", id.to_ascii_uppercase()))
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .or_else(in_services)
            .or_else(|| self.get(profile, "endpoint_url"))
    }
}

/// The login that AWS's own tools would use. Where there is none, every profile that has a region.
pub fn discover() -> Login {
    let (profiles, chosen) = (Profiles::read(), selected(None));
    let source = |name: &str, profile: &str| {
        let accounts = vec![profiles.region(profile)?];
        Some(SourceConfig { accounts, ..SourceConfig::new(name, CloudName::Aws) })
    };
    let of_profile = |name: &str, profile: &str| {
        Some(SourceConfig { profile: Some(profile.into()), ..source(name, profile)? })
    };
    let found: Vec<_> = if has_keys_in_variables() {
        let auth = Auth::Method(AuthMethod::Environment);
        vec![source("aws", &chosen).map(|source| SourceConfig { auth, ..source })]
    } else if has_web_identity() {
        vec![source("aws", &chosen)]
    } else if chosen != "default" || profiles.can_sign_in(&chosen) {
        vec![of_profile("aws", &chosen)]
    } else {
        let usable = profiles.names().into_iter().filter(|name| profiles.can_sign_in(name));
        usable.map(|name| of_profile(&format!("aws-{name}"), &name)).collect()
    };
    let looked_for = match found.is_empty() {
        true => {
            "AWS_ACCESS_KEY_ID, a web identity and the profiles in ~/.aws; run `aws configure` or `aws configure sso`"
        }
        false => "a region to go with the AWS login; set AWS_REGION, or `region` in the profile",
    };
    let sources: Vec<_> = found.into_iter().flatten().collect();
    if sources.is_empty() { Login::Missing { looked_for: looked_for.into() } } else { Login::Found(sources) }
}
