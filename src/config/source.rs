//! Defines the settings of one `[[source]]`.

use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::KubernetesConfig;
use super::Selection;
use super::names::NamePatterns;
use crate::fleet::{CloudName, Group, GuardLevel, Percent, SourceName, TimeScale, Timing};

/// One `[[source]]`, validated and with its defaults filled in.
#[derive(Clone, Debug)]
pub struct SourceConfig {
    pub name: SourceName,
    pub cloud: CloudName,
    /// Subscriptions, projects, Spot accounts, AWS regions or kubeconfig contexts. If there are none, the login's defaults apply.
    pub accounts: Vec<String>,
    /// The profile in AWS's or Spot's credentials file.
    pub profile: Option<String>,
    pub guard: GuardLevel,
    pub min_healthy: Percent,
    pub auth: Auth,
    /// Replaces scheme, host and port of every API call.
    pub endpoint: Option<Url>,
    /// Certificates in PEM to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// This covers the whole call, so that a reply that trickles in forever still ends.
    pub call_timeout: Duration,
    pub timing: Timing,
    pub filter: GroupFilter,
    /// What `--tag` and `--view` narrow this run to. The file never sets it.
    pub selection: Selection,
    /// Azure only. The default is the login's environment, or else the public cloud.
    pub environment: Option<AzureEnvironment>,
    /// GCP only: the project that is billed for quota.
    pub quota_project: Option<String>,
    pub kubernetes: KubernetesConfig,
}

impl SourceConfig {
    pub fn new(name: &str, cloud: CloudName) -> Self {
        Self {
            name: SourceName::new(name),
            cloud,
            accounts: Vec::new(),
            profile: None,
            guard: GuardLevel::Production,
            min_healthy: Percent::new(50),
            auth: Auth::Ambient,
            endpoint: None,
            ca_file: None,
            call_timeout: Duration::from_secs(25),
            timing: Timing { stall_after: Duration::from_secs(600), scale: TimeScale::REAL },
            filter: GroupFilter::default(),
            selection: Selection::default(),
            environment: None,
            quota_project: None,
            kubernetes: KubernetesConfig::default(),
        }
    }

    /// Scores how specifically this source selects a group that it covers.
    pub fn specificity(&self, group: &Group) -> Specificity {
        let GroupFilter { resource_groups, locations, clusters, names } = &self.filter;
        let of_list = |list: &[String]| if list.is_empty() { 0 } else { usize::MAX - list.len() };
        Specificity([
            of_list(&self.accounts),
            of_list(resource_groups),
            of_list(locations),
            of_list(clusters),
            names.specificity(&group.name).unwrap_or(0),
        ])
    }
}

/// A score for each way in which a source can be narrowed. Higher is narrower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Specificity([usize; 5]);

impl Specificity {
    /// Whether this is narrower in at least one way, and wider in none.
    pub fn is_narrower_than(self, other: Self) -> bool {
        self != other && self.0.iter().zip(other.0).all(|(ours, theirs)| *ours >= theirs)
    }

    /// Whether this is narrower in at least one way. Its guard then counts, even if it is wider in another way.
    pub fn competes_with(self, other: Self) -> bool {
        self != other && !other.is_narrower_than(self)
    }
}

/// How a source signs in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Auth {
    /// The first login that is found. A metadata service is never tried.
    Ambient,
    Method(AuthMethod),
    /// A bearer token from this variable.
    TokenEnv(String),
    /// A bearer token from this program's output.
    TokenCommand(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthMethod {
    Cli,
    Environment,
    File,
    Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AzureEnvironment {
    Public,
    UsGovernment,
    China,
}

/// Selects the groups that a source covers within its accounts. An empty list matches everything.
#[derive(Clone, Debug, Default)]
pub struct GroupFilter {
    /// Azure only. Only these are listed, so permissions on them are enough.
    pub resource_groups: Vec<String>,
    /// A region includes its zones.
    pub locations: Vec<String>,
    /// Names or ids.
    pub clusters: Vec<String>,
    pub names: NamePatterns,
}

impl GroupFilter {
    pub fn matches(&self, group: &Group) -> bool {
        let region =
            group.location.rsplit_once('-').filter(|(_, zone)| zone.len() == 1).map(|(region, _)| region);
        let (cluster_name, cluster_id) =
            group.parent.as_ref().map_or((&group.name, &group.id), |p| (&p.name, &p.id));
        matches_any(&self.locations, [group.location.as_str(), region.unwrap_or(&group.location)])
            && matches_any(&self.clusters, [cluster_name.as_str(), cluster_id.as_str()])
            && self.names.matches(&group.name)
    }
}

fn matches_any(list: &[String], values: [&str; 2]) -> bool {
    list.is_empty() || list.iter().any(|item| values.iter().any(|value| item.eq_ignore_ascii_case(value)))
}
