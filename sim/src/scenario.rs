//! Reads scenario files, which describe an incident and the fleet that each cloud starts with.

use std::io::ErrorKind;
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use toml::Value;

use super::cloud::Cloud;
use super::node_host::ApiServer;
use super::{Error, aws, azure, gcp, kubernetes, spot};

/// The contents of a scenario file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "version")]
    _version: Version,
    #[serde(default)]
    pub title: String,
    /// A description of the incident.
    #[serde(default, rename = "story")]
    pub description: String,
    /// What the user could try.
    #[serde(default, rename = "try")]
    pub suggestion: String,
    /// The error that a deploy tool printed, so that the user can practise pasting it.
    pub error: Option<String>,
    #[serde(default)]
    pub speed: Speed,
    azure: Option<azure::Fleet>,
    gcp: Option<gcp::Fleet>,
    spot: Option<spot::Fleet>,
    aws: Option<aws::Fleet>,
    kubernetes: Option<kubernetes::Fleet>,
}

impl Scenario {
    /// Reads a scenario file, or returns `None` if there is no file at `path`.
    pub fn from_file(path: &str) -> Result<Option<Self>, Error> {
        let bytes = match std::fs::read(path) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            Err(cause) => return Err(invalid(path, cause)),
        };
        // A byte order mark, if there is one, overrides the encoding.
        let (text, encoding, had_errors) = UTF_8.decode(&bytes);
        if had_errors {
            check_values(&text, encoding).map_err(|problem| invalid(path, problem.trim_end()))?;
        }
        Self::parse(path, &text.replace("\r\n", "\n")).map(Some)
    }

    /// Parses a scenario. Errors call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let scenario = toml::from_str(text).map_err(|cause| invalid(name, describe(text, &cause)))?;
        Ok(Self { name: name.to_owned(), ..scenario })
    }

    /// The context of each Kubernetes cluster.
    pub(super) fn contexts(&self) -> impl Iterator<Item = &str> {
        self.kubernetes.iter().flat_map(kubernetes::Fleet::contexts)
    }

    pub(super) fn into_clouds(self, servers: &[ApiServer]) -> Result<Vec<Box<dyn Cloud>>, Error> {
        let sections = [
            ("azure", self.azure.map(azure::build)),
            ("gcp", self.gcp.map(gcp::build)),
            ("spot", self.spot.map(spot::build)),
            ("aws", self.aws.map(aws::build)),
        ];
        let mut clouds = Vec::new();
        for (section, built) in sections {
            let built = built.transpose();
            clouds.extend(built.map_err(|problem| invalid(&self.name, format!("[{section}]: {problem}")))?);
        }
        if let Some(fleet) = self.kubernetes {
            let built = kubernetes::build(fleet, servers, &mut clouds);
            clouds.push(built.map_err(|problem| invalid(&self.name, format!("[kubernetes]: {problem}")))?);
        }
        Ok(clouds)
    }
}

/// The parser's own message does not help if the fault is a character that cannot be seen.
fn describe(text: &str, error: &toml::de::Error) -> String {
    let Some((before, after)) = error.span().and_then(|span| text.split_at_checked(span.start)) else {
        return error.to_string().trim_end().to_owned();
    };
    let line = before.matches('\n').count() + 1;
    if before.ends_with('\r') {
        format!("line {line} ends with a carriage return alone; save the file with LF or CRLF line ends")
    } else if after.starts_with(['\u{a0}', '\u{202f}']) {
        format!("line {line} has a no-break space; replace it with a plain space")
    } else {
        error.to_string().trim_end().to_owned()
    }
}

/// Rejects a file that has undecodable bytes anywhere but in its comments. Decoding has turned each such byte
/// into a replacement character.
fn check_values(text: &str, encoding: &'static Encoding) -> Result<(), String> {
    let advice = format!("bytes that are not valid {}; save the file as UTF-8", encoding.name());
    let table: toml::Table = text.parse().map_err(|cause| format!("the file contains {advice}\n{cause}"))?;
    match table.iter().find_map(|(key, value)| undecodable_key(key, value)) {
        Some(key) => Err(format!("the value of `{key}` contains {advice}")),
        None => Ok(()),
    }
}

/// Returns the innermost key whose value contains a replacement character.
fn undecodable_key<'a>(key: &'a str, value: &'a Value) -> Option<&'a str> {
    match value {
        Value::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => Some(key),
        Value::Array(items) => items.iter().find_map(|item| undecodable_key(key, item)),
        Value::Table(table) => table.iter().find_map(|(key, value)| undecodable_key(key, value)),
        _ => None,
    }
}

fn invalid(name: &str, problem: impl ToString) -> Error {
    Error::Scenario { name: name.to_owned(), problem: problem.to_string() }
}

#[derive(Deserialize)]
#[serde(try_from = "i64")]
struct Version;

impl TryFrom<i64> for Version {
    type Error = &'static str;

    fn try_from(version: i64) -> Result<Self, Self::Error> {
        if version == 1 { Ok(Self) } else { Err("this rolltop reads scenarios of version 1") }
    }
}

/// How many times faster than the wall clock simulated time runs.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Speed(u32);

impl Speed {
    const EXPECTED: &str = "a speed is a whole number from 1 to 10000";

    pub fn times(self) -> u32 {
        self.0
    }
}

impl Default for Speed {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<i64> for Speed {
    type Error = &'static str;

    fn try_from(times: i64) -> Result<Self, Self::Error> {
        u32::try_from(times).ok().filter(|times| (1..=10_000).contains(times)).map(Self).ok_or(Self::EXPECTED)
    }
}

impl FromStr for Speed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<i64>().map_err(|_| Self::EXPECTED)?.try_into()
    }
}
