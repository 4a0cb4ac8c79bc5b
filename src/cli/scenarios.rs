//! The scenarios that are built into `rolltop demo` and `rolltop sim`.

use rolltop_sim::{Error, Scenario};

use super::exit::Failure;

pub const DEFAULT: &str = "demo";

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../assets/scenarios/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "demo",
    "deploy",
    "bad-canary",
    "blocked-destroy",
    "image-update-refused",
    "marked-for-deletion",
    "template-in-use",
    "two-rolls",
    "stuck-refresh",
    "ocean-flavours",
    "gke-upgrades",
    "blocked-drain",
    "karpenter-drift",
];

pub fn built_in() -> Result<Vec<Scenario>, Error> {
    BUILT_IN.iter().map(|(name, text)| Scenario::parse(name, text)).collect()
}

/// Loads the built-in scenario of that name, or else the file at that path.
pub async fn load(name: &str) -> Result<Scenario, Failure> {
    let name = name.to_owned();
    Ok(tokio::task::spawn_blocking(move || load_blocking(&name)).await??)
}

fn load_blocking(name: &str) -> Result<Scenario, Error> {
    if let Some((_, text)) = BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
        return Scenario::parse(name, text);
    }
    Scenario::from_file(name)?.ok_or_else(|| Error::NoSuchScenario {
        name: name.to_owned(),
        built_in: BUILT_IN.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "),
    })
}
