//! Parses and validates `[team]` and `ROLLTOP_TEAM_URL`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::table::{Setting, Table};
use super::{InvalidSetting, SourceConfig, read_source};
use crate::fleet::CloudName::{self, Aws, Azure, Gcp};
use crate::http::is_loopback;

pub const URL_VARIABLE: &str = "ROLLTOP_TEAM_URL";

const KEYS: [&str; 10] = [
    "url",
    "region",
    "profile",
    "environment",
    "auth",
    "token_env",
    "token_command",
    "endpoint",
    "ca_file",
    "time_scale",
];

/// The bucket that a team shares, and how to sign in to it.
#[derive(Clone, Debug)]
pub struct TeamConfig {
    pub url: BucketUrl,
    /// S3 only.
    pub region: Option<String>,
    /// The sign-in and network settings, which mean what they mean on a source.
    pub access: SourceConfig,
}

/// `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://ACCOUNT/CONTAINER/PREFIX`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BucketUrl {
    pub store: StoreKind,
    /// The bucket, or Azure's container.
    pub bucket: String,
    /// It is empty, or ends with a slash.
    pub prefix: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreKind {
    S3,
    Gcs,
    AzureBlob { account: String },
}

impl StoreKind {
    pub fn cloud(&self) -> CloudName {
        match self {
            Self::S3 => Aws,
            Self::Gcs => Gcp,
            Self::AzureBlob { .. } => Azure,
        }
    }
}

impl FromStr for BucketUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "must be s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://ACCOUNT/CONTAINER/PREFIX";
        let (scheme, path) = text.trim().split_once("://").ok_or(FORMS)?;
        let mut segments = path.trim_end_matches('/').split('/');
        // The names become parts of a host and a path. This also keeps out a query, which could be a signature.
        let is_plain = |segment: &str| {
            !segment.trim_matches('.').is_empty()
                && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_.=".contains(c))
        };
        if !segments.clone().all(is_plain) {
            return Err(
                "must name a bucket, and may have only letters, digits and - _ . = between its slashes",
            );
        }
        let store = match scheme.to_ascii_lowercase().as_str() {
            "s3" => StoreKind::S3,
            "gs" => StoreKind::Gcs,
            "az" => {
                let account = segments.next().filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric()));
                let account =
                    account.ok_or("takes the storage account's bare name, as in az://ACCOUNT/CONTAINER")?;
                StoreKind::AzureBlob { account: account.to_ascii_lowercase() }
            }
            _ => return Err(FORMS),
        };
        let bucket = segments.next().ok_or(FORMS)?.to_owned();
        Ok(Self { store, bucket, prefix: segments.map(|segment| format!("{segment}/")).collect() })
    }
}

impl fmt::Display for BucketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.store {
            StoreKind::S3 => f.write_str("s3://"),
            StoreKind::Gcs => f.write_str("gs://"),
            StoreKind::AzureBlob { account } => write!(f, "az://{account}/"),
        }?;
        f.write_str(format!("{}/{}", self.bucket, self.prefix).trim_end_matches('/'))
    }
}

impl TeamConfig {
    /// Uses the logins that are found on this machine.
    pub fn new(url: BucketUrl) -> Self {
        Self { access: SourceConfig::new("team", url.store.cloud()), region: None, url }
    }

    /// `from_variable` replaces the table's `url`, and leaves its other keys as they are.
    pub(super) fn read(
        top: &Table,
        from_variable: Option<BucketUrl>,
    ) -> Result<Option<Self>, InvalidSetting> {
        let Some(table) = top.read("team", Setting::table)? else { return Ok(from_variable.map(Self::new)) };
        table.deny_unknown_keys(&KEYS)?;
        let parse =
            |setting: Setting| setting.string()?.parse::<BucketUrl>().map_err(|why| setting.invalid(why));
        let url = match from_variable.or(table.read("url", parse)?) {
            Some(url) => url,
            None => parse(table.require("url")?)?,
        };
        for (key, cloud, scheme) in
            [("region", Aws, "s3"), ("profile", Aws, "s3"), ("environment", Azure, "az")]
        {
            if let Some(setting) = table.get(key).filter(|_| url.store.cloud() != cloud) {
                return Err(setting.invalid(&format!("applies only to an {scheme}:// bucket")));
            }
        }
        let text = |key| table.read(key, |setting| setting.string().map(str::to_owned));
        let mut team = Self { region: text("region")?, ..Self::new(url) };
        let access = &mut team.access;
        access.auth = read_source::auth(&table)?;
        access.endpoint = table.read("endpoint", |setting| read_source::endpoint(setting, &access.auth))?;
        access.profile = text("profile")?;
        access.ca_file = text("ca_file")?.map(PathBuf::from);
        access.environment = table.read("environment", read_source::environment)?;
        let is_on_loopback = access.endpoint.as_ref().is_some_and(is_loopback);
        let scale = table.read("time_scale", |it| read_source::time_scale(it, is_on_loopback))?;
        access.timing.scale = scale.unwrap_or(access.timing.scale);
        Ok(Some(team))
    }
}

/// Returns the URL in `ROLLTOP_TEAM_URL`, unless that is unset or blank.
pub(super) fn url_from_variable() -> Result<Option<BucketUrl>, &'static str> {
    let value = std::env::var_os(URL_VARIABLE).unwrap_or_default();
    Some(value.to_string_lossy()).filter(|url| !url.trim().is_empty()).map(|url| url.parse()).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn a_url_is_normalised_or_refused() {
        let cases = [
            ("s3://acme/prod/eu/", Some("s3://acme/prod/eu")),
            (" GS://acme ", Some("gs://acme")),
            ("az://Acme/rolltop/prod", Some("az://acme/rolltop/prod")),
            ("az://acme", None),
            ("az://evil.example/rolltop", None),
            ("az://acme/rolltop?sig=secret", None),
            ("s3://", None),
            ("s3://key:secret@acme", None),
            ("s3://acme/../other", None),
            ("s3://acme//prod", None),
            ("https://acme.s3.amazonaws.com", None),
            ("acme/prod", None),
        ];
        for (text, expected) in cases {
            assert_eq!(
                text.parse::<BucketUrl>().ok().map(|url| url.to_string()).as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_bad_table_is_refused_with_the_key_at_fault() {
        let cases = [
            ("region = 'eu-west-1'", "`url` is missing"),
            ("url = 'gs://a'\nregion = 'eu-west-1'", "`region` applies only"),
            ("url = 's3://a'\nendpoint = 'http://127.0.0.1:9'", "`endpoint` needs"),
            ("url = 's3://a'\nauth = 'file'\nendpoint = 'http://store.example'", "loopback only"),
            ("url = 's3://a'\ntime_scale = 50", "`time_scale` needs"),
            ("url = 's3://a'\nregoin = 'x'", "did you mean `region`"),
        ];
        for (table, expected) in cases {
            let error = Config::parse(&format!("[team]\n{table}")).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
